"""A first plan, soon: a greedy placement, and repairs from there until it can be built."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from placer import prices
from placer.physics.fleet import least_it_mw
from placer.scenario.envelope import envelope
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Load, Training
from placer.solver.candidates.aggregation import all_groups
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.layouts import JobOptions
from placer.solver.model.relaxed import Placed, TentativePlacement
from placer.solver.search.incumbent import Search
from placer.solver.search.placement.master import Master, shortlisted
from placer.solver.search.placement.negotiation import Negotiation
from placer.solver.search.placement.repacking import Homes, Repacking, homes_of, movable
from placer.solver.search.restricted.building import Lessons, build
from placer.solver.search.restricted.mip import solve_restricted
from placer.solver.search.tuning import Budget, Building, FirstPlan, Moves, Negotiating

log = logging.getLogger("placer.solve")


class Construction:
    """The search for a first plan. It starts with one future that covers all, and restarts with a dive."""

    def __init__(self, search: Search) -> None:
        self._search, self._steps, self._restarts = search, 0, 0
        self._attempts = self._failures = 0
        """Failures are the attempts that lacked room, which a broken cap on fiber does not show."""
        self.tentative: TentativePlacement | None = None
        """The tentative placement that it last tried to build."""
        self._planner = (
            search.on(envelope(search.horizon.scenario)) if len(search.horizon.futures) > 1 else search
        )
        self._repacking = Repacking(self._planner, {})
        self._negotiation: Negotiation | None = None
        self._has_met_a_bottleneck = False

    def place_greedily(self) -> None:
        """Places the workloads by the price of power, and then negotiates away what overflows."""
        search = self._search
        search.begin("placing")
        homes = Greedy(self._planner.horizon).place(search.start.placed if search.start else {})
        self._negotiation = Negotiation(self._planner, homes)
        self._negotiation.take_turn()
        self._repacking = self._repacking.at(self._negotiation.homes)

    def _negotiate(self, negotiation: Negotiation) -> None:
        """Gives the negotiation a turn, and takes its placement if that also keeps the other rules."""
        self._negotiation = negotiation
        negotiation.take_turn()
        if negotiation.fits:
            settled = self._repacking.at(negotiation.homes)
            self._repacking = settled if settled.best and not settled.best.overflows else self._repacking

    def place_by_diving(self, work_s: float) -> None:
        """Places by a dive in the master problem, and then by moves until a few have failed."""
        planner, idle_moves, cap_weight = self._planner, 0, self._repacking.cap_weight
        self._search.begin("placing")
        groups = all_groups(planner.horizon)
        master = Master(
            planner,
            planner.aggregations(groups if self._restarts else shortlisted(planner, groups, ())),
            hasty=True,
            cap_weight=cap_weight,
        )
        master.first()
        with planner.clock.allow(work_s):
            while idle_moves < Moves.MOST_IDLE_IN_HASTE:
                before_usd = master.usd
                master.move()
                idle_moves = 0 if master.usd < before_usd else idle_moves + 1
        homes = homes_of(master.best) if master.best else {}
        self._repacking = Repacking(planner, homes, self._restarts, cap_weight)
        self._repacking.best = master.best

    def repaired(self, most_moves: int) -> TentativePlacement | None:
        """A placement in which nothing overflows."""
        repacking = self._repacking
        for _ in range(most_moves):
            if not repacking.best or repacking.best.overflows:
                self._search.begin("repairing the placement")
                repacking.move()
        return (
            self._in_every_future(repacking.best) if repacking.best and not repacking.best.overflows else None
        )

    def step(self) -> None:
        search, self._steps = self._search, self._steps + 1
        if self._steps > FirstPlan.STEPS_BEFORE_A_RESTART * 2**self._restarts * math.sqrt(
            len(search.horizon.scenario.campuses)
        ):
            self._restarts, self._planner = self._restarts + 1, search
            self.place_by_diving(0)
            self._negotiation = None
        negotiation = self._negotiation
        if negotiation and not negotiation.fits and self._steps % Negotiating.STEPS_BETWEEN_TURNS == 0:
            self._negotiate(negotiation)
        before = self._repacking.best
        if self.repaired(1) and (best := self._repacking.best):
            if best is not before and (self._has_met_a_bottleneck or (negotiation and negotiation.routing)):
                self._negotiate(Negotiation(self._planner, homes_of(best), self._steps))
            if tentative := self.repaired(0):
                self._build(tentative)

    def _build(self, tentative: TentativePlacement) -> None:
        """Builds a placement, falling back on the restricted MIP for switches, upgrades and budgets."""
        search, self.tentative = self._search, tentative
        search.begin("routing")
        negotiation = self._negotiation
        is_tight = bool(self._failures or (negotiation and negotiation.has_moved))
        lessons = Lessons(negotiation.routing if negotiation else {}, is_tight, self._repacking.cap_weight)
        repair_s = (1 + self._failures / 4) * FirstPlan.REPAIR_S
        attempt = build(search, tentative, FirstPlan.NETWORK_S, repair_s, lessons)
        if attempt.built:
            return
        self._attempts, self._failures = self._attempts + 1, self._failures + (not attempt.cap_weight)
        self._has_met_a_bottleneck |= bool(attempt.bottlenecks)
        if self._attempts % FirstPlan.EVERY_FEW_FAILURES == 0 or not attempt.names_a_cause:
            with search.clock.share(Budget.FOR_A_FIRST_MIP):
                solve_restricted(search, tentative, min(self._failures // 2, Building.ANY_CAMPUS), math.inf)
        self._repacking.learn(attempt)

    def _in_every_future(self, tentative: TentativePlacement) -> TentativePlacement:
        if self._planner is self._search:
            return tentative
        by_period = {tree_node.period: placed for tree_node, placed in tentative.tree_nodes.items()}
        inputs = self._search.horizon.inputs
        return replace(
            tentative,
            tree_nodes={m: _of(by_period[m.period], set(m.scenario.index.workloads)) for m in inputs},
        )


def _of(placed: Placed, workloads: set[str]) -> Placed:
    return replace(
        placed, job_campuses={job: each for job, each in placed.job_campuses.items() if job in workloads}
    )


class Greedy:
    """Largest first, each job and load takes the best campuses that have room, and keeps them for life."""

    def __init__(self, horizon: Horizon) -> None:
        self._horizon = horizon
        self._free_mw = {
            m: {c: inputs.it_mw(c) for c in m.scenario.index.campuses} for m, inputs in horizon.inputs.items()
        }
        self._at: dict[str, Sequence[str]] = {}
        self.homes: Homes = {}

    def place(self, earlier: Mapping[TreeNode, Placed]) -> Homes:
        """An earlier place is kept if it still fits. What fits nowhere goes where it overflows least."""
        lives: dict[str, dict[TreeNode, Training | Load]] = {}
        for tree_node in self._horizon.tree_nodes:
            for each in movable(tree_node):
                lives.setdefault(each.id, {})[tree_node] = each

        def urgency(name: str) -> tuple[bool, float]:
            tree_node, each = list(lives[name].items())[-1]
            return len(each.campuses or tree_node.scenario.campuses) > FirstPlan.FEW_CAMPUSES, -self._it_mw(
                tree_node, each
            )

        for name in sorted(lives, key=urgency):
            self._horizon.tick()
            before = [each.job_campuses.get(name) or each.campuses.get(name) for each in earlier.values()]
            if campuses := self._best(lives[name], next(filter(None, before), None)):
                self._take(lives[name], campuses)
        return self.homes

    @staticmethod
    def _it_mw(tree_node: TreeNode, each: Training | Load) -> float:
        return least_it_mw(tree_node.scenario, each)

    def _best(self, life: Mapping[TreeNode, Training | Load], earlier: Sequence[str] | None) -> Sequence[str]:
        tree_node, workload = max(life.items(), key=lambda each: self._it_mw(*each))
        options = [
            jobs[workload.id] for m, jobs in self._horizon.jobs.items() if m in life and workload.id in jobs
        ]
        lists = [each.campuses for each in options] or [
            self._horizon.inputs[m].allowed(each) for m, each in life.items()
        ]
        allowed = [campus for campus in lists[0] if all(campus in each for each in lists)]
        free_mw = {campus: min(self._free_mw[m][campus] for m in life) for campus in allowed}
        it_mw = self._it_mw(tree_node, workload)
        sets = list(self._sets(options[0], it_mw, free_mw)) if options else [(campus,) for campus in allowed]
        sets = [each for each in sets if set(workload.required_campuses) <= set(each)]

        def rank(campuses: Sequence[str]) -> tuple[float, bool, float]:
            short_mw = max(0, it_mw - sum(free_mw[campus] for campus in campuses))
            return short_mw, campuses is not earlier, self._usd(tree_node, workload, campuses, free_mw)

        sets += [earlier] if earlier and free_mw.keys() >= set(earlier) else []
        for campuses in sorted(sets, key=rank)[: FirstPlan.SETS_TO_LAY_OUT]:
            if all(next(each.layouts_on(campuses), None) for each in options):
                return campuses
        return ()

    def _sets(
        self, options: JobOptions, it_mw: float, free_mw: Mapping[str, float]
    ) -> Iterator[Sequence[str]]:
        """Around each campus: the nearest that have room, and the roomiest of the near ones."""
        price_bounds, job, seen = options.inputs.price_bounds, options.job, set[frozenset[str]]()
        roomy = [campus for campus, mw in free_mw.items() if mw > 0.02 * it_mw] or list(free_mw)
        for first in roomy:
            near = sorted(roomy, key=lambda campus: price_bounds.rtt_ms.shortest(first, campus))[
                : FirstPlan.NEAR_CAMPUSES
            ]
            near = [
                campus
                for campus in near
                if campus != first and price_bounds.reachable(first, campus, options.sla)
            ]
            for order in (near, sorted(near, key=lambda campus: -free_mw[campus])):
                chosen = list(
                    dict.fromkeys((first, *(each for each in job.required_campuses if each in free_mw)))
                )
                for campus in order:
                    if (
                        sum(map(free_mw.__getitem__, chosen)) < FirstPlan.SPARE * it_mw
                        and len(chosen) < job.max_campuses
                    ):
                        chosen += [campus] * (campus not in chosen)
                if frozenset(chosen) not in seen and len(chosen) <= job.max_campuses:
                    seen.add(frozenset(chosen))
                    yield tuple(chosen)

    def _usd(
        self,
        tree_node: TreeNode,
        workload: Training | Load,
        campuses: Sequence[str],
        free_mw: Mapping[str, float],
    ) -> float:
        inputs, scenario, it_mw = (
            self._horizon.inputs[tree_node],
            tree_node.scenario,
            self._it_mw(tree_node, workload),
        )
        rtt_ms, room_mw = inputs.price_bounds.rtt_ms.shortest, sum(free_mw[campus] for campus in campuses)
        usd = sum(
            FirstPlan.LINK_USD + FirstPlan.LINK_USD_PER_MS * rtt_ms(campuses[0], campus)
            for campus in campuses[1:]
        )
        for each in inputs.transfers:
            for own, other in ((each.source, each.target), (each.target, each.source)):
                ends = self._at.get(other) or ([other] if other in scenario.index.nodes else [])
                if own == workload.id and ends:
                    usd += (
                        FirstPlan.USD_PER_GBPS_MS
                        * each.gbps
                        * min(min(rtt_ms(campuses[0], end) for end in ends), 1e3)
                    )
        usd *= self._horizon.price_scale
        for campus in map(scenario.index.campuses.__getitem__, campuses):
            mw_usd = prices.it_mw_usd(scenario, campus)
            usd += it_mw * mw_usd * (free_mw[campus.id] / room_mw if room_mw > 0 else 1)
            usd += campus.fixed_usd_per_year * (free_mw[campus.id] >= inputs.it_mw(campus.id))
            usd += workload.usd_per_year_at.get(campus.id, 0) if isinstance(workload, Load) else 0
        return usd

    def _take(self, life: Mapping[TreeNode, Training | Load], campuses: Sequence[str]) -> None:
        """Takes a workload's power, from the roomiest campus last, so that what is left is in one place."""
        for tree_node, workload in life.items():
            free_mw, left_mw = self._free_mw[tree_node], self._it_mw(tree_node, workload)
            for campus in sorted(campuses, key=free_mw.__getitem__):
                taken_mw = min(left_mw, free_mw[campus])
                free_mw[campus], left_mw = free_mw[campus] - taken_mw, left_mw - taken_mw
            self.homes[tree_node, workload.id] = self._at[workload.id] = tuple(campuses)
