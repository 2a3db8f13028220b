"""Whether a variant of a scenario has any plan, whatever it costs."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from placer.candidates.router import TooLarge
from placer.check import Violation, check
from placer.milp.goals import LeastExcess
from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.solve.clock import Clock
from placer.solve.diagnosis.outline import Outline
from placer.solve.incumbent import Search
from placer.solve.realise import realise
from placer.solve.whole import Whole

log = logging.getLogger("placer.solve")

ANY_PLAN = 1.0
EXCESS_GAP = 1e-4
SHARE_OF_TIME = 0.4
BREADTHS = (0, 2)
UNSEEN = (
    "fiber_pairs",
    "hut_racks",
    "lease_count",
    "efficiency_after_failure",
    "delay_spread",
    "hubs",
    "required_route",
    "reach",
    "not_yet_available",
    "capital_budget",
    "same_in_all_futures",
)
"""The limits that an outline knows only in part, or not at all."""
# A plan repeats some of its input, such as the MW on offer. That is no limit.
ECHOES = ("reported", "total", "cost_items")


def breaches(scenario: Scenario, plan: Plan, rule: str | None = None) -> list[Violation]:
    """The rules of a scenario that the decisions of a plan, made for a variant of it, break."""
    found: Iterable[Violation] = check(scenario, plan).violations
    return [each for each in found if each.rule not in ECHOES and rule in (None, each.rule)]


def fewest(
    names: Sequence[str], suffice: Callable[[list[str]], bool], given: Sequence[str] = ()
) -> list[str]:
    """Of names that suffice together, where none does not, a part that has none to spare.

    This is Junker's QuickXplain. One name of n takes about log n trials, and earlier names are preferred.
    """
    if len(names) <= 1:
        return list(names)
    first, second = names[: len(names) // 2], names[len(names) // 2 :]
    if suffice([*given, *first]):
        return fewest(first, suffice, given)
    later = fewest(second, suffice, [*given, *first])
    return later if suffice([*given, *later]) else [*fewest(first, suffice, [*given, *later]), *later]


class Trials:
    """A small scenario gets the whole model, which is sure. A large one gets an outline, then its network."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last: tuple[Scenario, Plan | None] | None = None

    def plan(self, scenario: Scenario, goal: LeastExcess | None = None) -> Plan | None:
        if self._last and self._last[0] is scenario and not goal:
            return self._last[1]
        search = self._search(scenario, goal)
        with self._clock.share(SHARE_OF_TIME):
            _find(search, _whole(search))
        log.debug("%.1f s: a trial has %s plan", self._clock.elapsed_s, "a" if search.plan else "no")
        return search.plan

    def may_have_plan(self, scenario: Scenario) -> bool:
        """Far quicker than `plan` for a large scenario, but blind to what is UNSEEN."""
        search, outlined = self._search(scenario), False
        with self._clock.share(SHARE_OF_TIME):
            if whole := _whole(search):
                _find(search, whole)
                self._last = scenario, search.plan
            else:
                outlined = bool(Outline(search).sketch(any_will_do=True))
                log.debug("%.1f s: a trial has %s outline", self._clock.elapsed_s, "an" if outlined else "no")
        return outlined or bool(search.plan)

    def excess_mw(self, scenario: Scenario, goal: LeastExcess) -> dict[str, float]:
        """By an outline: roughly where power is short."""
        with self._clock.share(SHARE_OF_TIME):
            outline = Outline(self._search(scenario, goal))
            return outline.excess_mw() if outline.sketch() else {}
        return {}

    def is_large(self, scenario: Scenario) -> bool:
        return not _whole(self._search(scenario))

    def _search(self, scenario: Scenario, goal: LeastExcess | None = None) -> Search:
        self._clock.tick()
        return Search(scenario, self._clock, EXCESS_GAP if goal else ANY_PLAN, goal=goal)


def _whole(search: Search) -> Whole | None:
    with suppress(TooLarge):
        return Whole(search)
    return None


def _find(search: Search, whole: Whole | None) -> None:
    if not (whole and whole.is_tiny) and (sketch := Outline(search).sketch()):
        # More paths may spare pairs, racks and leases.
        spares = search.goal and search.goal.limit in UNSEEN
        for breadth in BREADTHS:
            if realise(search, sketch, breadth, math.inf) and not spares:
                break
    if whole and not search.finished:
        whole.solve()
