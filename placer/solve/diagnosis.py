"""Why there is no plan: the limits whose loosening gives one, and by how much."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import cast, get_args

from placer.check import Violation, check
from placer.milp.goals import LeastExcess, Stock
from placer.plan.model import Plan
from placer.plan.rows import Finding
from placer.scenario.model import Scenario
from placer.solve import findings
from placer.solve.clock import Clock, Stop
from placer.solve.incumbent import Search
from placer.solve.lifts import LIFTS, Threshold, workload_it_mw
from placer.solve.strategy import optimise

ANY_PLAN = 1.0
EXCESS_GAP = 1e-4
# Diversity and reach are the cause only if no other limit of the network is.
LAST_RESORTS = {
    "diversity": ("power", "allowed_campuses"),
    "reach": ("power", "allowed_campuses", "diversity"),
}


def diagnose(search: Search) -> list[Finding]:
    """As many findings as there is time for."""
    scenario, found = search.study.scenario, list(findings.cut_off(search.study))
    if not found:
        with suppress(Stop):
            for finding in _Diagnosis(scenario, search.clock).findings():
                found.append(finding)
    return found or [findings.unexplained(search)]


class _Diagnosis:
    def __init__(self, scenario: Scenario, clock: Clock) -> None:
        self._scenario, self._clock = scenario, clock
        self._kinds = [
            kind
            for kind, lift in LIFTS.items()
            if lift(scenario) != scenario.model_copy(update={"name": scenario.name})
        ]

    def findings(self) -> Iterator[Finding]:
        scenario = self._scenario
        short_in_all = workload_it_mw(scenario) > sum(
            campus.power_mw / campus.pue for campus in scenario.campuses
        )
        alone = False
        for kind in ["power"] if short_in_all else self._kinds:
            if (plan := self._plan(self._lifted([kind]))) and not self._has_better_name(kind):
                alone = True
                yield from self._measure(scenario, kind, plan)
        if not alone:
            yield from self._together()

    def _has_better_name(self, kind: str) -> bool:
        if kind not in LAST_RESORTS:
            return False
        others = [other for other in self._kinds if other not in (kind, *LAST_RESORTS[kind])]
        return bool(others and self._plan(self._lifted(others)))

    def _together(self) -> Iterator[Finding]:
        """Lift every limit, then put back each that can be."""
        needed, plan = list(self._kinds), self._plan(self._lifted(self._kinds))
        if not plan:
            return
        for kind in sorted(self._kinds, key=lambda kind: kind not in LAST_RESORTS):
            if simpler := self._plan(self._lifted([other for other in needed if other != kind])):
                needed.remove(kind)
                plan = simpler
        for kind in needed:
            others = [other for other in needed if other != kind]
            for finding in self._measure(self._lifted(others), kind, plan):
                yield findings.together_with(finding, others)

    def _lifted(self, kinds: Collection[str]) -> Scenario:
        scenario = self._scenario
        for kind in kinds:
            scenario = LIFTS[kind](scenario)
        return scenario

    def _plan(self, scenario: Scenario, goal: LeastExcess | None = None) -> Plan | None:
        self._clock.tick()
        search = Search(scenario, self._clock, EXCESS_GAP if goal else ANY_PLAN, goal=goal)
        with self._clock.share(0.4):
            optimise(search)
        return search.plan

    def _measure(self, scenario: Scenario, kind: str, plan: Plan) -> list[Finding]:
        """`plan` is valid once this one kind of limit is lifted from `scenario`."""
        lift = LIFTS[kind]
        with suppress(Stop):
            if kind in get_args(Stock):
                plan = self._plan(lift(scenario), LeastExcess(cast(Stock, kind), scenario)) or plan
        if isinstance(lift, Threshold):
            excess = self._least_excess(scenario, kind, lift, _excess(scenario, kind, plan))
            return [
                findings.threshold(scenario, kind, lift, subject, amount)
                for subject, amount in excess.items()
            ]
        if kind == "diversity":
            return list(findings.no_diversity(scenario, plan))
        return [findings.violated(scenario, violation) for violation in _violations(scenario, kind, plan)]

    def _least_excess(
        self, scenario: Scenario, kind: str, lift: Threshold, excess: dict[str, float]
    ) -> dict[str, float]:
        """Tighten each subject in turn: to nothing, then by turns to just under the last plan's and by halves."""
        with suppress(Stop):
            for subject in list(excess):
                too_little, attempts = -math.inf, 0
                while subject in excess and too_little < (just_under := _just_under(lift, excess[subject])):
                    halfway = (max(too_little, 0) + just_under) / 2
                    trial = 0 if not attempts else just_under if attempts % 2 or lift.whole else halfway
                    attempts += 1
                    if plan := self._plan(lift.loosened(scenario, _with_slack(excess) | {subject: trial})):
                        smaller = _excess(scenario, kind, plan)
                        smaller[subject] = min(smaller.get(subject, trial), trial)
                        excess = {each: amount for each, amount in (excess | smaller).items() if amount > 0}
                    else:
                        too_little = trial
        return excess


def _just_under(lift: Threshold, amount: float) -> float:
    return max(0, amount - 1 if lift.whole else amount * (1 - 1e-3) - 1e-6)


def _with_slack(excess: Mapping[str, float]) -> dict[str, float]:
    return {subject: amount * (1 + 1e-9) for subject, amount in excess.items()}


def _violations(scenario: Scenario, kind: str, plan: Plan) -> list[Violation]:
    return [violation for violation in check(scenario, plan).violations if violation.rule == kind]


def _excess(scenario: Scenario, kind: str, plan: Plan) -> dict[str, float]:
    excess: dict[str, float] = {}
    for violation in _violations(scenario, kind, plan):
        excess[violation.subject] = max(excess.get(violation.subject, 0), violation.excess or 0)
    return excess
