"""Why a plan is as it is: the limits that bind, and what more of each is worth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.studies.reasoning.findings import findings
from placer.studies.row_frames import frames

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Explanation:
    limits: "DataFrame"
    """What the plan uses of each limit, in each period and future, and whether it binds."""
    worth: "DataFrame"
    """What one step more saves: with the plan's whole-number choices fixed, and by solving again."""
    notes: tuple[str, ...]


def explain(
    scenario: Scenario,
    plan: Plan,
    *,
    re_solve: bool = True,
    time_limit_s: float | None = None,
    gap: float | None = None,
) -> Explanation:
    """`time_limit_s` is for all the re-solves together. Raises ScenarioError if the plan fails its check."""
    if gap is not None and not re_solve:
        raise ValueError("gap is for the re-solves, so it needs re_solve=True")
    found = findings(scenario, plan, re_solve, time_limit_s, gap)
    return Explanation(notes=found.notes, **frames(found.tables))
