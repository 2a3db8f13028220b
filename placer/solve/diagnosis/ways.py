"""Why there is no plan: the limits whose loosening gives one, and by how much."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import cast

from placer.check import Violation, check
from placer.milp.goals import LeastExcess, Stock
from placer.plan.model import Plan
from placer.plan.rows import Finding
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.solve.clock import Clock, Stop
from placer.solve.diagnosis import findings
from placer.solve.diagnosis.lifts import (
    LIFTS,
    Supply,
    Threshold,
    kinds_in,
    offered_it_mw,
    with_room_for,
    workload_it_mw,
)
from placer.solve.incumbent import Search
from placer.solve.strategy import optimise

ANY_PLAN = 1.0
EXCESS_GAP = 1e-4
MOST_MOVES = 8
PRECISION = 0.005
"""Of a shortfall that is found by trial."""
# Diversity and reach are the cause only if no other limit of the network is.
LAST_RESORTS = {
    "diversity": ("power", "allowed_campuses"),
    "reach": ("power", "allowed_campuses", "diversity"),
}


def diagnose(search: Search) -> list[Finding]:
    """As many findings as there is time for."""
    if cut_off := list(
        dict.fromkeys(each for study in search.horizon.studies.values() for each in findings.cut_off(study))
    ):
        return cut_off
    ways = []
    with suppress(Stop):
        for way in _Diagnosis(search.horizon.scenario, search.clock).ways_out():
            ways.append(way)
    found = findings.numbered([way for way in ways if way])
    # Without a proof, the changes are only known to help.
    return found if found and search.infeasible else [findings.unexplained(search), *found]


class _Diagnosis:
    def __init__(self, scenario: Scenario, clock: Clock) -> None:
        self._scenario, self._clock = scenario, clock
        self._kinds = kinds_in(scenario)

    def ways_out(self) -> Iterator[list[Finding]]:
        """The changes of any one way, made together, give a plan."""
        scenario, alone = self._scenario, False
        short_in_all = any(
            workload_it_mw(each.scenario) > offered_it_mw(each.scenario)
            for each in timeline.moments(scenario)
        )
        for kind in ["power"] if short_in_all else self._kinds:
            if (plan := self._plan(self._lifted([kind]))) and not self._has_better_name(kind):
                alone = True
                yield self._measure(scenario, kind, plan)[0]
        if not alone:
            yield self._together()

    def _has_better_name(self, kind: str) -> bool:
        if kind not in LAST_RESORTS:
            return False
        others = [other for other in self._kinds if other not in (kind, *LAST_RESORTS[kind])]
        return bool(others and self._plan(self._lifted(others)))

    def _together(self) -> list[Finding]:
        """Lift every limit, then put back each that can be."""
        needed, plan = list(self._kinds), self._plan(self._lifted(self._kinds))
        if not plan:
            return []
        for kind in sorted(self._kinds, key=lambda kind: kind not in LAST_RESORTS):
            if simpler := self._plan(self._lifted([other for other in needed if other != kind])):
                needed.remove(kind)
                plan = simpler
        return self._in_turn(needed, plan)

    def _in_turn(self, kinds: Sequence[str], plan: Plan) -> list[Finding]:
        """Each is loosened as little as it can be, given the changes before it, so that all work together."""
        scenario, found = self._scenario, []
        for place, kind in enumerate(kinds):
            later_lifted = _lifted(scenario, kinds[place + 1 :])
            changes, plan = self._measure(later_lifted, kind, plan)
            scenario = with_room_for(scenario, kind, changes)
            found += changes
        return found

    def _lifted(self, kinds: Collection[str]) -> Scenario:
        return _lifted(self._scenario, kinds)

    def _plan(self, scenario: Scenario, goal: LeastExcess | None = None) -> Plan | None:
        self._clock.tick()
        search = Search(scenario, self._clock, EXCESS_GAP if goal else ANY_PLAN, goal=goal)
        with self._clock.share(0.4):
            optimise(search)
        return search.plan

    def _measure(self, scenario: Scenario, kind: str, plan: Plan) -> tuple[list[Finding], Plan]:
        """From a plan that is valid once this kind of limit is lifted: the least changes, and their plan."""
        lift = LIFTS[kind]
        with suppress(Stop):
            if isinstance(lift, Supply):
                plan = self._plan(lift(scenario), LeastExcess(cast(Stock, kind), scenario)) or plan
        if isinstance(lift, Threshold):
            excess, plan = self._least_excess(scenario, kind, lift, plan)
            return [findings.threshold(scenario, kind, lift, *each) for each in excess.items()], plan
        if kind == "diversity":
            return list(findings.no_diversity(scenario, plan)), plan
        return findings.violated(scenario, plan, _violations(scenario, kind, plan)), plan

    def _least_excess(
        self, scenario: Scenario, kind: str, lift: Threshold, plan: Plan
    ) -> tuple[dict[str, float], Plan]:
        """Tighten each subject: to nothing, then by halves, or to just under a plan that needed less."""
        excess = _excess(scenario, kind, lift, plan)
        with suppress(Stop):
            for subject in list(excess):
                too_little, trial, jumped = -math.inf, 0.0, True
                while subject in excess and too_little < _just_under(lift, excess[subject]):
                    if too_little >= 0:
                        halfway = math.inf if jumped or lift.whole else (too_little + excess[subject]) / 2
                        trial, jumped = min(halfway, _just_under(lift, excess[subject])), False
                    if found := self._plan(lift.loosened(scenario, _with_slack(excess) | {subject: trial})):
                        plan, smaller = found, _excess(scenario, kind, lift, found)
                        smaller[subject] = min(smaller.get(subject, trial), trial)
                        jumped = smaller[subject] < _just_under(lift, trial)
                        excess = {each: amount for each, amount in (excess | smaller).items() if amount > 0}
                    else:
                        too_little = trial
        return excess, plan


def _lifted(scenario: Scenario, kinds: Collection[str]) -> Scenario:
    for kind in kinds:
        scenario = LIFTS[kind](scenario)
    return scenario


def _just_under(lift: Threshold, amount: float) -> float:
    return max(0, amount - 1 if lift.whole else amount * (1 - PRECISION) - 1e-6)


def _with_slack(excess: Mapping[str, float]) -> dict[str, float]:
    return {subject: amount * (1 + 1e-9) for subject, amount in excess.items()}


def _violations(scenario: Scenario, kind: str, plan: Plan) -> list[Violation]:
    return [violation for violation in check(scenario, plan).violations if violation.rule == kind]


def _excess(scenario: Scenario, kind: str, lift: Threshold, plan: Plan) -> dict[str, float]:
    """How far each limit must move for this plan. A looser TTFT may slow prefill, and so move again."""
    excess: dict[str, float] = {}
    for _ in range(MOST_MOVES):
        more: dict[str, float] = {}
        for violation in _violations(lift.loosened(scenario, excess), kind, plan):
            more[violation.subject] = max(more.get(violation.subject, 0), violation.excess or 0)
        if not more:
            break
        excess |= {subject: excess.get(subject, 0) + amount for subject, amount in more.items()}
    return excess
