"""The most of one workload that fits: a bound from the siting relaxation, and plans from trials of sizes.

A job may fit at a size although it does not at a smaller one. So a trial that fails lowers the bound only
where every larger size is ruled out too, or where any plan is known to hold for less of the workload.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from pyomo.core import value

from placer import prices
from placer.errors import ScenarioError
from placer.limits import rule_sides
from placer.loader.resizing import Resizing
from placer.physics import fleet
from placer.plan.model import Plan
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.scenario.workloads import Inference, Training
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.layouts import MOST_CAMPUSES_FOR_EVERY_TREE, Layout, SizedJob
from placer.solver.candidates.node_inputs import Map, NodeInputs
from placer.solver.clock import Clock, Stop
from placer.solver.mip.highs import Solver, Values
from placer.solver.mip.linear import Linear
from placer.solver.model.campuses import Campuses
from placer.solver.model.model import Constraint
from placer.solver.model.relaxed import Placed, TentativePlacement
from placer.solver.model.siting import Growth, kv_senders
from placer.solver.search.incumbent import Built, Search
from placer.solver.search.restricted.building import build
from placer.solver.search.sizes import LEAST, Fractions, Replicas
from placer.solver.search.start import WarmStart
from placer.solver.search.strategy import is_large, optimise, solve_roughly
from placer.solver.search.tuning import FirstPlan, Sizes

log = logging.getLogger("placer.solve")


class SizeSearch:
    """`size` has the checked plan of `best`, and no plan has more than `bound`."""

    def __init__(
        self,
        resizing: Resizing,
        clock: Clock,
        maps: list[Map],
        budget_usd: float | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.resizing, self.budget_usd = resizing, budget_usd
        self._clock, self._maps, self._on_step = clock, maps, on_step
        self.sizes = Replicas(resizing) if resizing.is_job else Fractions()
        self.size: float = 0
        self.best: Search | None = None
        self._top = self._power_allows()
        """The bound before it is rounded up."""
        self.bound = self.sizes.bound(self._top)
        self.failed: dict[float, bool] = {}
        """The sizes tried in vain, each with whether it is proven to have no plan."""
        self.duals: dict[tuple[str, str], float] = {}
        """By limit and subject: the size that one more of its unit adds in the relaxation."""
        self.relaxed_size = math.inf
        """What those limits alone allow."""
        self.is_over_budget = False
        """Whether a size failed for its cost alone."""
        self._advice: Plan | None = None
        self._advice_usd = 0.0
        self._guesses: list[float] = []
        self._most_on: dict[tuple[object, ...], int] = {}
        self._trial_s = Sizes.LEAST_TRIAL_S * math.sqrt(len(timeline.tree_nodes(resizing.scenario)))

    def _power_allows(self) -> float:
        """If it had every campus to itself."""
        resizing, found = self.resizing, []
        for tree_node in filter(resizing.holds_in, timeline.tree_nodes(resizing.scenario)):
            scenario = tree_node.scenario
            if not (row := scenario.index.workloads.get(resizing.workload)):
                continue
            if isinstance(row, Inference):
                own = scenario.model_copy(update={"demand": tuple(filter(resizing.owns, scenario.demand))})
                profiles = fleet.profiles(scenario, row).items()
                request_mw = sum(
                    min(
                        fleet.sizing(each, stage).gpus_per_request_s * prices.gpu_mw(scenario, row.on(name))
                        for name, each in profiles
                    )
                    for stage in fleet.STAGES
                )
                mw = request_mw * max(fleet.peak_requests_per_s(own, row)) / resizing.given
            else:
                mw = prices.gpu_mw(scenario, row.on(None)) if isinstance(row, Training) else 1
            found += [sum(each.power_mw / each.pue for each in scenario.campuses) / mw] if mw else []
        return min(found, default=0)

    @cached_property
    def _base(self) -> Horizon:
        size = self.resizing.given if self.resizing.is_job else LEAST
        return Horizon(self.resizing.at(size), self._clock.tick, self._maps)

    @cached_property
    def is_large(self) -> bool:
        """At the most that it could be, where it has the most layouts."""
        return is_large(self.search_at(self.sizes.at_most(self.bound) or self.sizes.least))

    def search_at(self, size: float) -> Search:
        scenario = self.resizing.at(size)
        return Search(
            scenario, self._clock, 1, threads=1, horizon=Horizon(scenario, self._clock.tick, self._maps)
        )

    @property
    def gap(self) -> float:
        return (self.bound - self.size) / self.bound if self.bound else 0

    @property
    def is_starved(self) -> bool:
        """Whether a job's batch could feed no more replicas."""
        return isinstance(self.sizes, Replicas) and self.size + self.sizes.step > self.sizes.most_fed

    def next_size(self) -> float:
        """The least above `size` that is worth asking about."""
        larger = (self.sizes.at_most(self.size * (1 + 1e-3 * 2**n) + self.sizes.step) for n in range(12))
        return next((each for each in larger if each > self.size), self.size)

    def prove(self, gap: float) -> None:
        """Lower the bound to the relaxation's, with cuts on the jobs' hosts (logic-based Benders)."""
        if self.bound < self.sizes.least:
            return
        with self._clock.share(Sizes.FOR_THE_BOUND):
            base = self.resizing.given if self.resizing.is_job else LEAST
            growth = Growth(self._base, self.resizing, base, self.bound, self.budget_usd, self._pace())
            unit_usd = 1000 * growth.model.unit_usd / growth.most
            for _ in range(Sizes.MOST_CUT_ROUNDS):
                solver = Solver(growth.model, -unit_usd * growth.size, self._clock)
                found = solver.search(
                    Sizes.BOUND_S,
                    gap / 10,
                    on_bound=lambda usd: self._lower(-usd / unit_usd),
                    patience=math.inf,
                )
                self._lower(-found.bound_usd / unit_usd)
                log.debug("%.1f s: the size is at most %g", self._clock.elapsed_s, self.bound)
                if found.values is None:
                    break
                solver.load(found.values)
                self._advice, self._advice_usd = growth.advice(), value(growth.model.cost())
                self._read_duals(growth, solver, found.values, unit_usd)
                if not sum(
                    (growth.rule_out_jobs(), *(self._cut(growth, each, gap) for each in growth.grown))
                ):
                    break
        self._on_step()

    def _lower(self, size: float) -> None:
        self._top = min(self._top, size)
        if size < self.bound:
            self.bound = max(self.size, self.sizes.bound(max(size, 0)))

    def _pace(self) -> float:
        has_rollouts = any(
            each.rollouts_for == self.resizing.workload for each in self.resizing.scenario.inference
        )
        return self.sizes.least_pace(self.bound) if has_rollouts and isinstance(self.sizes, Replicas) else 1

    def _read_duals(self, growth: Growth, solver: Solver, values: Values, unit_usd: float) -> None:
        """With the hosts as they are, and no whole replicas."""
        linear = Linear(solver.without([Constraint.NO_LAYOUT]))
        choices = {c: number for c, number in solver.integers(values).items() if solver.columns[c].ub == 1}
        if (outcome := linear.solve_fixed(choices)).values is None:
            return
        reduced = linear.reduced_costs() * solver.unit_usd / unit_usd
        gains = {
            key: sum(
                max(0, -reduced[column]) / scale
                for each, scale in (*slacks, *growth.capped.get(key, ()))
                for column in solver.numbers([each])
            )
            for key, slacks in growth.slacks.items()
        }
        self.relaxed_size = -outcome.usd / unit_usd
        self.duals = {key: float(gain) for key, gain in gains.items() if gain > 1e-13 * growth.most}

    def _cut(self, growth: Growth, campuses: Campuses, gap: float) -> bool:
        """On exactly these hosts, the job is no larger than the largest size that has a layout there."""
        name, step = self.resizing.workload, self.sizes.step
        hosts, job = campuses.chosen(name), campuses.scenario.index.training[name]
        if len(hosts) > MOST_CAMPUSES_FOR_EVERY_TREE:
            return False
        room = sum(campuses.inputs.most_gpus(job, campus) for campus in hosts)
        key = campuses.tree_node, hosts
        most = min(self._most_on.get(key, room), int(self.bound)) // step * step
        for _ in range(Sizes.MOST_TO_LAY_OUT):
            self._clock.tick()
            if most <= self.size or _has_layout(campuses, self.resizing.job(job, most), hosts):
                break
            most -= step
        self._most_on[key] = most
        if most >= self.sizes.bound(growth.size.value * (1 - gap / 2)):
            return False
        growth.model.require(
            Constraint.NO_LAYOUT, growth.size <= most + growth.size.ub * campuses.moves_from(name, hosts)
        )
        return True

    def find(self, gap: float, start: Plan | None = None) -> None:
        """Until the size is within `gap` of the bound, nothing is left to try, or the time is up."""
        with suppress(Stop):
            if start and (size := self.sizes.at_most(self._size_of(start))) >= self.sizes.least:
                self._try(min(size, self.sizes.at_most(self.bound)), start)
            for size in self._trials(gap):
                self._clock.tick()
                if self.size < size <= self.bound and size >= self.sizes.least and size not in self.failed:
                    self._try(size, self._advice)

    def _size_of(self, plan: Plan) -> float:
        largest = plan.largest
        return largest.size if largest and largest.workload == self.resizing.workload else self.resizing.given

    def _trials(self, gap: float) -> Iterator[float]:
        """From the top in ever longer strides until one fits, then by halves, then those passed over."""
        sizes = self.sizes
        if self.bound < sizes.least:
            return
        margin, fine = (Sizes.MARGIN, gap / 4) if self.is_large else (0, gap / 2)
        if self._fills_all:
            margin, self._trial_s = max(margin, 0.9 * gap), max(self._trial_s, Sizes.FULL_TRIAL_S)
        top = self.bound if sizes.step else min(self.bound, self._top)
        while top * (1 - margin) > self.size and self.gap > gap and margin < 1:
            yield sizes.at_most(top * (1 - margin))
            yield from self._by_cost(gap, fine)
            margin = min(4 * margin, (1 + margin) / 2 + 0.01) or Sizes.MARGIN
        if not (self.best or self.size):
            yield sizes.least
        while self.size and self.gap > gap:
            ceiling = min((each for each in self.failed if each > self.size), default=self.bound + sizes.step)
            size = sizes.at_most((self.size + ceiling) / 2)
            if size <= self.size or ceiling - self.size <= fine * ceiling:
                break
            yield size
            if size != self.size and size not in self.failed:
                break
        yield from self._passed_over(gap)

    def _by_cost(self, gap: float, fine: float) -> Iterator[float]:
        """Newton's steps towards the size that spends the budget."""
        for _ in range(Sizes.MOST_NEWTON_STEPS):
            if not self._guesses or self.gap <= gap:
                return
            guess = min(self._guesses.pop() * (1 - Sizes.MARGIN / 4 * self.is_large), self.bound)
            yield self.sizes.at_most(max(guess, self.size * (1 + fine) + self.sizes.step * bool(self.size)))

    def _passed_over(self, gap: float) -> Iterator[float]:
        """Of a small scenario's job: each size from the top if they are few, and otherwise some."""
        sizes = self.sizes
        if self.is_large or not isinstance(sizes, Replicas):
            return
        if self.bound - self.size > Sizes.MOST_TO_SWEEP * sizes.step:
            for part in range(Sizes.SAMPLES - 1, 0, -1):
                yield sizes.at_most(self.size + (self.bound - self.size) * part / Sizes.SAMPLES)
        while gap < self.gap and self.bound - self.size <= Sizes.MOST_TO_SWEEP * sizes.step:
            before = self.bound
            if sizes.at_most(before) == before:
                yield before
            self._settle()
            if self.bound == before:
                return

    def _try(self, size: float, start: Plan | None) -> None:
        try:
            search = self.search_at(size)
        except ScenarioError:
            self.failed[size] = False
            return
        clock, began_s = self._clock, self._clock.spent_s
        left_usd = math.inf if self.budget_usd is None else self.budget_usd - search.horizon.committed_usd
        most_usd = left_usd + search.noise_usd / 2
        search.start = WarmStart(search.horizon, start) if start else None
        search.gap_asked = 1 if self.budget_usd is None or self.is_large else Sizes.BUDGET_GAP
        with (
            clock.allow(self._trial_s),
            clock.until(lambda: search.usd <= most_usd < math.inf or search.bound_usd > most_usd),
        ):
            rough = self._rough(search)
            if not (rough and rough.usd <= most_usd):
                with suppress(Stop):
                    optimise(search)
            if rough:
                search.offer(rough.designs)
        log.debug("%.1f s: at a size of %g, %.0f of %.0f", clock.elapsed_s, size, search.usd, left_usd)
        if search.plan and search.usd <= most_usd:
            self.size, self.best, self.bound = size, search, max(size, self.bound)
            self._trial_s = max(self._trial_s, Sizes.PATIENCE * (clock.spent_s - began_s))
        elif search.plan or search.infeasible or clock.left_s:
            self.failed[size] = search.infeasible or search.bound_usd > most_usd + search.noise_usd
            self.is_over_budget |= bool(search.plan) or (self.failed[size] and not search.infeasible)
            self._trial_s *= 1 if search.plan or self.failed[size] or self.size else Sizes.MORE_PATIENCE
        usd = search.usd if search.plan else search.bound_usd
        if (
            (gain := self.duals.get(("budget", search.horizon.scenario.name)))
            and usd < math.inf
            and (search.plan or usd > left_usd)
        ):
            self._guesses = [size + gain * (left_usd - usd)]
        self._settle()
        self._on_step()

    @property
    def _fills_all(self) -> bool:
        """Whether it takes what is left at every campus, where the usual first placements fail slowly."""
        return self.is_large and self.budget_usd is None and isinstance(self.resizing.row, Inference)

    def _rough(self, search: Search) -> Built | None:
        if self._fills_all and self._advice and (self.best or len(self.failed) < Sizes.MOST_FULL_FAILURES):
            side, start = search.towards(None), WarmStart(search.horizon, self._advice)
            placed = {m: _spread(search.horizon.inputs[m], each) for m, each in start.placed.items()}
            tentative = TentativePlacement(self._advice_usd, placed)
            return build(side, tentative, FirstPlan.NETWORK_S, FirstPlan.REPAIR_S).built
        return solve_roughly(search) if self.is_large and self.budget_usd is not None else None

    def _settle(self) -> None:
        """Lower the bound past the sizes that are proven to have no plan."""
        sizes = self.sizes
        if isinstance(sizes, Replicas):
            while self.bound > self.size and (
                self.failed.get(self.bound) or not sizes.layout(int(self.bound))
            ):
                self.bound -= sizes.step
        elif self._holds_for_less:
            self.bound = min(
                [self.bound, *(size for size, proven in self.failed.items() if proven and size > self.size)]
            )

    @cached_property
    def _holds_for_less(self) -> bool:
        """Whether a plan for a service or a load is one for less of it too, at no more cost.

        A load shrinks at each campus in proportion. A service keeps its GPUs and circuits.
        """
        for tree_node in timeline.tree_nodes(self.resizing.scenario):
            scenario = tree_node.scenario
            rewards = any(factor < 0 for _, factors in rule_sides(tree_node) for factor in factors.values())
            if (
                rewards
                or _asks_for_a_least(scenario)
                or (self._minds_energy(scenario) and self._rests(scenario))
            ):
                return False
        return True

    def _rests(self, scenario: Scenario) -> bool:
        """GPUs rest in step with the requests, so with fewer of those the same GPUs count as drawing more."""
        return any(each.hourly for each in scenario.demand if self.resizing.owns(each))

    def _minds_energy(self, scenario: Scenario) -> bool:
        limits = (self.budget_usd, scenario.policy.carbon_cap_tonnes_per_year)
        water = (each.water_m3_per_year for each in scenario.campuses)
        return bool(scenario.rules) or any(each is not None for each in (*limits, *water))


def _spread(inputs: NodeInputs, placed: Placed) -> Placed:
    """Divisible work may run anywhere, and a campus that some users cannot do without may have help."""
    campuses = {**placed.campuses, **{each.id: tuple(inputs.allowed(each)) for each in inputs.divisible}}
    rtt_ms, kv_pairs = inputs.price_bounds.rtt_ms.shortest, {}
    pools = (pool.campuses for each in inputs.services for pool in inputs.users[each.id].pools)
    needed = {each[0] for each in pools if len(each) == 1}
    for service in inputs.services:
        senders = kv_senders(inputs, service, campuses[service.id])
        kv_pairs[service.id] = tuple(
            (min(others, key=partial(rtt_ms, campus)), campus)
            for campus in sorted(needed)
            if (others := [each for each in senders.get(campus, ()) if each != campus])
        )
    used = {campus for each in (*placed.job_campuses.values(), *campuses.values()) for campus in each}
    return replace(placed, campuses=campuses, open_campuses=tuple(sorted(used)), kv_pairs=kv_pairs)


def _asks_for_a_least(scenario: Scenario) -> bool:
    required = (each.required_campuses for each in scenario.index.workloads.values())
    return bool(
        scenario.policy.min_campuses or any(required) or any(c.use == "required" for c in scenario.campuses)
    )


def _has_layout(campuses: Campuses, job: Training, hosts: Sequence[str]) -> bool:
    try:
        sized = SizedJob(campuses.inputs, job, campuses.tree_node.can_buy)
    except ValueError:
        return False
    return any(_passes_the_cuts(sized, layout) for layout in sized.layouts_on(hosts))


def _passes_the_cuts(sized: SizedJob, layout: Layout) -> bool:
    """Whether the least rate that its links need fits every narrow cut between their ends."""
    if not layout.links:
        return True
    cut_sets, delays = sized.inputs.cut_sets, layout.delays(sized.inputs.price_bounds.rtt_ms.shortest)
    gbps = layout.variant.penalty.least_gbps(delays, sized.budget_s) * (1 - 1e-6)
    cuts = (cut for a, b in layout.links for cut in cut_sets.between([a], [b]))
    return gbps * len(layout.links) <= cut_sets.narrowest_gbps or all(
        gbps * sum(cut.share(a, b, sized.sla) for a, b in layout.links) <= cut.most_gbps for cut in cuts
    )
