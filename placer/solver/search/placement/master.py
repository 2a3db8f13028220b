"""The master problem: the relaxation at realistic prices, whose solutions are tentative placements.

The first comes by diving. Better ones come by large neighbourhood search (Shaw), in which each move frees a
few jobs among the places that the incumbent or the linear relaxation uses (Danna's RINS).
"""

import heapq
import itertools
import logging
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from placer.scenario.timeline import TreeNode
from placer.solver.candidates.aggregated_layouts import Group
from placer.solver.candidates.aggregation import Aggregation
from placer.solver.mip.highs import Outcome, Solver, Values
from placer.solver.mip.linear import UNTIL_NONE, Fixed, Linear
from placer.solver.mip.tree import Decisions, dive
from placer.solver.model.goals import LeastExcess
from placer.solver.model.model import Constraint, Decision, Var
from placer.solver.model.relaxed import Placed, PowerModel, RelaxedModel, TentativePlacement
from placer.solver.model.relaxed_training import RelaxedJob
from placer.solver.search.incumbent import Search
from placer.solver.search.restricted.building import Attempt
from placer.solver.search.tuning import Moves

log = logging.getLogger("placer.solve")

LASTING = (
    Constraint.LAGRANGIAN_BOUND,
    Constraint.LAYOUT_PRICE,
    Constraint.NO_LAYOUT,
    Constraint.NOT_BUILDABLE,
    Constraint.BOTTLENECK,
    Constraint.HEADROOM,
)
ROUNDING = (
    (Decision.ACCELERATOR, False),
    (Decision.LOAD_AT, False),
    (Decision.HOSTS, False),
    (Decision.CAMPUS_OPEN, False),
    (Decision.KV_JOINED, True),
    (Decision.OTHER_AGGREGATE, False),
    (Decision.GROUP_USED, False),
    (Decision.UNITS, False),
    (Decision.GATEWAY, False),
    (Decision.GROUP_CONNECTED, False),
    (Decision.CAMPUS_USED, False),
    (Decision.POWER_BLOCKS, False),
)


class Master:
    """The master problem's model and its best solution."""

    def __init__(
        self,
        search: Search,
        aggregations: Mapping[TreeNode, Aggregation],
        hasty: bool = False,
        cap_weight: float = 0,
    ) -> None:
        """With `hasty`, each circuit is priced as if it shared no fiber, which needs no cuts."""
        relaxed = self._relaxed = RelaxedModel(search.horizon, aggregations, heuristic=True, hasty=hasty)
        self.cap_weight = cap_weight
        if cap_weight:
            relaxed.price_capped_fiber(cap_weight)
        objective_usd = search.objective_usd(relaxed, False)
        self._solver = Solver(relaxed.model, objective_usd, search.clock)
        self._linear = Linear(self._solver, relaxed.separate, LASTING)
        self._relax, self._jobs = self._linear.solve_fixed, relaxed.jobs
        self._has_cuts = any(each.has_cuts for each in relaxed.tree_nodes.values())
        self._regrouping = None if self._has_cuts or not self._jobs else Regrouping(relaxed, self._solver)
        self._names = list(dict.fromkeys(job.job.id for job in self._jobs))
        self._groups = list(
            dict.fromkeys(group for aggregation in aggregations.values() for group in aggregation.groups)
        )
        self.campuses = {campus for group in self._groups for campus in group}
        self._seconds = Moves.SECONDS * math.sqrt(len(aggregations))
        self._random = random.Random(0)
        self._best: Values | None = None
        self.best: TentativePlacement | None = None
        self._search, self._rounds = search, int(hasty)
        self._moves, self._size, self._idle_regroupings = 0, 3, 0

    @property
    def usd(self) -> float:
        return self.best.usd if self.best else math.inf

    def adopt(self, placed: Sequence[Placed]) -> TentativePlacement | None:
        """A placement from elsewhere, tree node by tree node. None if it does not fit this model."""
        fixed: Fixed = {}
        for each, there in zip(self._relaxed.tree_nodes.values(), placed, strict=True):
            for workload in (*each.jobs, *each.whole_loads):
                if not (hosts := self._as_in(there, each.campuses.hosts[workload], workload)):
                    return None
                fixed |= hosts
        return self._rounded(fixed)

    def _as_in(self, placed: Placed, hosts: Mapping[str, Var], workload: str) -> Fixed:
        campuses = placed.job_campuses.get(workload) or placed.campuses.get(workload) or ()
        if not (campuses and hosts.keys() >= set(campuses)):
            return {}
        return self._solver.numbered((hosted, campus in campuses) for campus, hosted in hosts.items())

    def _rounded(self, fixed: Fixed) -> TentativePlacement | None:
        order = [Decisions(self._solver.named(name), optional) for name, optional in ROUNDING]
        limits = {column: (number, number) for column, number in fixed.items()}
        values = dive(self._linear, order, limits, self._rounds).values
        if values is None:
            return None
        whole, gateways = self._solver.integers(values), self._solver.named(Decision.GATEWAY)
        if self._has_cuts and gateways:
            # Which gateway is cheapest depends on the fiber that it shares, and only cuts show that.
            rest = {column: (whole[column],) * 2 for column in whole.keys() - set(gateways)}
            values = dive(self._linear, [Decisions(gateways)], rest, UNTIL_NONE).values
        return self._price(whole if values is None else self._solver.integers(values))

    def _price(self, fixed: Mapping[int, float]) -> TentativePlacement | None:
        """Prices an integral solution with all its cuts. Moves start from it if it is the best."""
        outcome = self._relax(fixed, UNTIL_NONE)
        log.debug("%.1f s: a tentative placement at %.0f", self._solver.clock.elapsed_s, outcome.usd)
        if outcome.values is None:
            return None
        self._solver.load(outcome.values)
        tentative = self._relaxed.tentative(outcome.usd)
        if outcome.usd < self.usd:
            self._best, self.best = outcome.values, tentative
            if self._regrouping:
                self._regrouping.follow(outcome.values)
        return tentative

    def learn(self, tentative: TentativePlacement, attempt: Attempt) -> None:
        """Adds cuts for a placement that could not be built. They are no proof, so the bound has none."""
        self._relaxed.learn(tentative, attempt.short_mw, attempt.bottlenecks)
        if attempt.cap_weight:
            self.cap_weight = attempt.cap_weight
            self._relaxed.price_capped_fiber(self.cap_weight)
        self._linear.pool_new_rows()
        if self._regrouping:
            self._regrouping = Regrouping(self._relaxed, self._solver)
        if self._best is not None:
            best, self.best = np.pad(self._best, (0, len(self._solver.columns) - len(self._best))), None
            self._price(self._solver.integers(best))

    def first(self) -> TentativePlacement | None:
        """Each job in turn takes its best groups, and the rest is rounded; or else HiGHS searches."""
        fixed = dict.fromkeys(self._solver.named(Decision.OTHER_AGGREGATE, Decision.KV_JOINED), 0.0)
        grouped = self._regrouping.first(fixed) if self._regrouping else None
        if grouped and (tentative := self._settle(grouped, math.inf)):
            return tentative
        dived = JobDive(self._relaxed, self._solver, self._linear).run(fixed)
        tentative = None if dived is None else self._rounded(dived)
        return tentative if tentative or self._rounds else self._settle({}, math.inf)

    def _settle(self, fixed: Fixed, cutoff_usd: float) -> TentativePlacement | None:
        first = cutoff_usd == math.inf
        gap = 10 * Moves.GAP if first else Moves.GAP
        found = self._solver.search(
            self._seconds,
            gap,
            fixed=fixed,
            cutoff_usd=cutoff_usd,
            patience=1 if fixed and not first else 10 if fixed else math.inf,
            quick=not first,
        )
        if not first:
            self._size = max(2, min(len(self._names), self._size + (-1 if found.status == "stopped" else 1)))
        return None if found.values is None else self._price(self._solver.integers(found.values))

    def move(self) -> TentativePlacement | None:
        """One move of the search. Regrouping gains most, so moves within groups come only as it fails."""
        if not self.best:
            return self.first()
        if self._regrouping and self._idle_regroupings <= 1 + self._moves / Moves.FINE_A_REGROUPING:
            before_usd, tentative = self.usd, self._regroup(self._regrouping)
            self._idle_regroupings += self.usd >= before_usd
            return tentative
        return self._move_a_few()

    def _regroup(self, regrouping: "Regrouping") -> TentativePlacement | None:
        if not regrouping.move():
            return None
        for _ in range(Moves.REGROUPINGS_IN_A_ROW - 1):
            if not regrouping.move():
                break
        return self._within_groups(regrouping.choices())

    def _within_groups(self, fixed: Fixed) -> TentativePlacement | None:
        """The campuses of the jobs in each group that a job has joined or left."""
        best = self._best
        assert best is not None
        used = [
            (group, self._solver.column(each))
            for job in self._jobs
            for group, (_, each) in job.groups_used.items()
        ]
        changed = {group for group, column in used if fixed[column] != round(best[column])}
        for job in self._jobs:
            columns = [self._solver.column(each) for g, (_, each) in job.groups_used.items() if g in changed]
            if not any(fixed[column] or round(best[column]) for column in columns):
                fixed |= {column: round(best[column]) for column in self._solver.numbers(job.hosts.values())}
        fractional = self._relax(fixed)
        if fractional.values is None:
            return None
        unused = (
            c
            for c in self._solver.named(Decision.KV_JOINED, Decision.GATEWAY)
            if max(best[c], fractional.values[c]) < Moves.UNUSED
        )
        found = self._solver.search(
            self._seconds, Moves.GAP / 2, fixed=fixed | dict.fromkeys(unused, 0), patience=4, quick=True
        )
        return None if found.values is None else self._price(self._solver.integers(found.values))

    def _move_a_few(self) -> TentativePlacement | None:
        """Free a few jobs, among the groups that they or the linear relaxation use."""
        assert self._best is not None
        self._moves += 1
        best = self._solver.integers(self._best)
        free = self._pick_jobs()
        staying = (hosted for job in self._jobs if job not in free for hosted in job.hosts.values())
        fixed = {column: best[column] for column in self._solver.numbers(staying)}
        fixed |= {column: 0 for column in self._solver.named(Decision.OTHER_AGGREGATE) if not best[column]}
        if self._moves % Moves.FOR_LOADS:
            fixed |= {column: best[column] for column in self._solver.named(Decision.LOAD_AT)}
        fractional = self._relax(fixed, 2)
        if fractional.values is None or fractional.usd >= self.usd * (1 - Moves.GAP):
            self._size = min(len(self._names), self._size + 1)
            return None
        fixed |= dict.fromkeys(self._unpromising(free, fractional.values), 0)
        return self._settle(fixed, self.usd * (1 - Moves.GAP / 10))

    def _pick_jobs(self) -> Sequence[RelaxedJob]:
        """Every other time, those near one picked at random come first, as they can trade places."""
        assert self._best is not None
        self._solver.load(self._best)
        jobs = self._random.sample(self._jobs, len(self._names))
        if jobs and self._moves % 2:
            near = {
                campus
                for group in self._groups
                if set(group) & set(jobs[0].chosen_campuses())
                for campus in group
            }
            jobs.sort(key=lambda job: near.isdisjoint(job.chosen_campuses()))
        names = list(dict.fromkeys(job.job.id for job in jobs))[: self._size]
        return [job for job in jobs if job.job.id in names]

    def _unpromising(self, free: Sequence[RelaxedJob], fractional: Values) -> list[int]:
        best, numbers, tree_nodes = self._best, self._solver.numbers, self._relaxed.campuses.values()
        assert best is not None

        def unused(variables: Iterable[Var]) -> bool:
            return all(max(best[column], fractional[column]) < Moves.UNUSED for column in numbers(variables))

        columns = [
            column
            for column in self._solver.named(Decision.KV_JOINED, Decision.GATEWAY)
            if max(best[column], fractional[column]) < Moves.UNUSED
        ]
        for group in self._groups:
            hosts = [job.hosts[campus] for job in free for campus in group if campus in job.hosts]
            campuses = [each.open[campus] for each in tree_nodes for campus in group if campus in each.open]
            if unused(campuses):
                columns += numbers(campuses)
            elif unused(hosts) and len(self._groups) > Moves.MANY_GROUPS:
                columns += numbers(hosts)
        return columns


ABOUT_HOSTS = (
    Constraint.UNITS_ON_LAYOUT,
    Constraint.AGGREGATE_HOSTS,
    Constraint.HOST_OPENS_CAMPUS,
    Constraint.MAX_CAMPUSES,
    Constraint.ALONE_IS_ALL,
    Constraint.ALONE_IS_SINGLE,
    Constraint.HOST_HAS_NEIGHBOUR,
)


class Regrouping:
    """Moves on a coarse copy: which groups each job takes, with the campuses within them left for later.

    That leaves a fifth of the model, so many jobs can move at once. They must, as most campuses are full.
    """

    def __init__(self, relaxed: RelaxedModel, fine: Solver) -> None:
        self._relaxed, self._fine, self._solver = relaxed, fine, fine.without(ABOUT_HOSTS)
        self._linear = Linear(self._solver)
        self._groups: dict[str, list[int]] = {job.job.id: [] for job in relaxed.jobs}
        for job in relaxed.jobs:
            self._groups[job.job.id] += fine.numbers(used for _, used in job.groups_used.values())
        self._loads = fine.named(Decision.LOAD_AT)
        self._seconds = Moves.SECONDS * math.sqrt(len(relaxed.tree_nodes))
        self._random = random.Random(0)
        self._best: Values | None = None
        self._usd, self._size, self._moves = math.inf, Moves.ENOUGH_JOBS + 1, 0

    def first(self, fixed: Fixed) -> Fixed | None:
        return JobDive(self._relaxed, self._fine, self._linear).run(fixed)

    def follow(self, values: Values) -> None:
        """Go on from a whole placement, if it is better than its own."""
        outcome = self._linear.solve_fixed(self._fine.integers(values))
        if outcome.usd < self._usd:
            self._best, self._usd = outcome.values, outcome.usd

    def choices(self) -> Fixed:
        """The best so far, as each job's groups and each load's campus."""
        assert self._best is not None
        columns = (*self._loads, *(column for each in self._groups.values() for column in each))
        return {column: round(self._best[column]) for column in columns}

    def move(self) -> bool:
        """Free some jobs. Says whether that saved anything."""
        best, named = self._best, self._fine.named
        if best is None:
            return False
        self._moves += 1
        free = self._random.sample(list(self._groups), min(self._size, len(self._groups)))
        fixed = self.choices()
        for column in (
            *(c for job in free for c in self._groups[job]),
            *(() if self._moves % Moves.FOR_LOADS else self._loads),
        ):
            del fixed[column]
        fixed |= {column: 0 for column in named(Decision.OTHER_AGGREGATE) if best[column] < 0.5}
        fractional = self._linear.solve_fixed(fixed)
        if fractional.values is None or fractional.usd >= self._usd * (1 - Moves.COARSE_GAP):
            self._size += 1
            return False
        fixed |= {
            c: 0
            for c in named(Decision.KV_JOINED, Decision.GATEWAY)
            if max(best[c], fractional.values[c]) < Moves.UNUSED
        }
        fixed |= {c: 1 for c in named(Decision.CAMPUS_OPEN) if min(best[c], fractional.values[c]) > 1 - 1e-6}
        fixed |= dict.fromkeys(self._unpromising_aggregates(best), 0)
        cutoff_usd = self._usd * (1 - Moves.COARSE_GAP / 10)
        found = self._solver.search(
            self._seconds,
            Moves.COARSE_GAP,
            fixed=fixed,
            fractional=named(Decision.HOSTS),
            cutoff_usd=cutoff_usd,
            quick=True,
        )
        log.debug(
            "%.1f s: %d jobs regrouped: %.0f, %s",
            self._solver.clock.elapsed_s,
            len(free),
            found.usd,
            found.status,
        )
        if found.status == "stopped" and len(free) <= Moves.ENOUGH_JOBS:
            self._seconds *= Moves.LONGER
        self._size = max(3, len(free) + (-1 if found.status == "stopped" else 1))
        if found.values is None or found.usd > cutoff_usd:
            return False
        self._best, self._usd = found.values, found.usd
        return True

    def _unpromising_aggregates(self, best: Values) -> list[int]:
        """The columns of the aggregated layouts with the highest reduced costs in the last linear program."""
        reduced, columns = self._linear.reduced_costs(), []
        for job in self._relaxed.jobs:
            aggregates = np.array(self._fine.numbers(job.taken.values()), dtype=int)
            dear = aggregates[np.argsort(reduced[aggregates], kind="stable")[Moves.AGGREGATES_A_JOB :]]
            columns += dear[best[dear] < 1e-6].tolist()
        return columns


class JobDive:
    """Loads, then each job in turn, take the places that the linear relaxation likes best.

    `linear` may be of a coarser copy of the solver's model.
    """

    def __init__(self, relaxed: RelaxedModel, solver: Solver, linear: Linear) -> None:
        self._relaxed, self._solver, self._linear = relaxed, solver, linear

    def run(self, fixed: Fixed) -> Fixed | None:
        relax = self._linear.solve_fixed
        outcome = relax(fixed, 2)
        for choices in self._steps():
            if outcome.values is None:
                return None
            self._solver.load(outcome.values)
            before_usd, best, outcome = outcome.usd, {}, Outcome("stopped")
            for choice in itertools.islice(choices(), Moves.CHOICES_TO_TRY):
                if (tried := relax(choice | fixed, 1)).usd < outcome.usd:
                    best, outcome = choice, tried
                if outcome.usd < before_usd * (1 + Moves.GOOD_ENOUGH_STEP):
                    break
            fixed = best | fixed
            outcome = outcome if best else relax(fixed, 0)
        return None if outcome.values is None else fixed

    def _steps(self) -> Iterator[Callable[[], list[Fixed]]]:
        """The dive's steps, largest job first. GPUs cannot move, so a job first tries one place for life."""
        for each in self._relaxed.tree_nodes.values():
            for load in each.whole_loads[: Moves.CHOICES_TO_TRY]:
                yield partial(self._load_choices, each.campuses.hosts[load])
        jobs = self._relaxed.jobs
        for name in dict.fromkeys(job.job.id for job in sorted(jobs, key=lambda job: -job.total_it_mw)):
            life = [job for job in jobs if job.job.id == name]
            yield partial(self._job_choices, life)
            yield from (partial(self._job_choices, [job]) for job in life if len(life) > 1)

    def _load_choices(self, hosts: Mapping[str, Var]) -> list[Fixed]:
        return [
            {self._solver.column(hosted): 1}
            for hosted in sorted(hosts.values(), key=lambda each: -each.value)
        ]

    def _job_choices(self, jobs: Sequence[RelaxedJob]) -> list[Fixed]:
        """Sets of groups, most probable first."""
        weights, column = [job.likelihoods() for job in jobs], self._solver.column
        shared = [groups for groups in weights[0] if all(groups in each for each in weights)]
        best = heapq.nlargest(
            Moves.CHOICES_TO_TRY, shared, key=lambda groups: sum(each[groups] for each in weights)
        )
        return [
            {column(used): group in groups for job in jobs for group, (_, used) in job.groups_used.items()}
            for groups in best
        ]


def shortlisted(search: Search, groups: list[Group], also: Iterable[str]) -> list[Group]:
    """The groups, less the campuses that stay empty even if the cheaper ones are only partly filled."""
    horizon = search.horizon
    if len(horizon.scenario.campuses) <= Moves.MOST_CAMPUSES_TO_KEEP_ALL or isinstance(
        search.goal, LeastExcess
    ):
        return groups
    power = PowerModel(horizon, Moves.SHARE_OF_POWER)
    solver = Solver(power.model, power.model.cost(), search.clock)
    values = Linear(solver).solve({}).values
    if values is None:
        return groups
    solver.load(values)
    kept = power.in_use() | set(also)
    for inputs in horizon.inputs.values():
        kept.update(inputs.named_terminals)
        for workload in inputs.scenario.index.workloads.values():
            kept.update(allowed if len(allowed := inputs.allowed(workload)) <= Moves.FEW_CAMPUSES else ())
    return [part for group in groups if (part := tuple(campus for campus in group if campus in kept))]
