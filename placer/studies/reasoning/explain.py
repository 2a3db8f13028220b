"""Why a plan is as it is: the limits that bind, and what more of each is worth."""

from dataclasses import dataclass

from pandas import DataFrame, Series

from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.studies.arguments import refusal
from placer.studies.reasoning.findings import findings
from placer.studies.row_frames import frames


@dataclass(frozen=True, eq=False)
class Explanation:
    limits: DataFrame
    """What the plan uses of each limit, in each period and future, and whether it binds."""
    worth: DataFrame
    """What one step more saves: with the plan's whole-number choices fixed, and by solving again."""
    notes: tuple[str, ...]


def explain(
    scenario: Scenario,
    plan: Plan,
    *,
    quick: bool = False,
    time_limit_s: float | None = None,
    gap: float | None = None,
) -> Explanation:
    """`quick` solves nothing again. `time_limit_s` is for all the re-solves together.

    Raises ScenarioError if the plan fails its check.
    """
    if gap is not None and quick:
        raise refusal("gap", "is for the re-solves, which quick=True leaves out")
    found = findings(scenario, plan, quick, time_limit_s, gap)
    tables = frames(found.tables)
    changes = [row.changes for row in found.tables.worth]
    worth = tables["worth"].assign(changes=Series(changes, dtype=object))
    return Explanation(tables["limits"], worth, found.notes)
