"""A plan and its scenario as they stand in each period of each future."""

from dataclasses import dataclass

from placer.export.buildout import likeliest
from placer.plan import slices
from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.scenario.timeline import moments


@dataclass(frozen=True, eq=False)
class State:
    plan: Plan
    scenario: Scenario | None
    future: str | None = None
    period: int | str | None = None

    @property
    def when(self) -> str:
        """Such as ` in 2028 (late)`, to end a title with."""
        if self.period is None:
            return ""
        return f" in {self.period} ({self.future})" if self.future else f" in {self.period}"


def states_of(plan: Plan, scenario: Scenario | None) -> list[State]:
    if not plan.periods:
        return [State(plan, scenario)]
    then = {(each.future, each.period): each.scenario for each in moments(scenario)} if scenario else {}
    whens = [(row.future, row.period) for row in plan.periods]
    return [State(slices.at(plan, *when), then.get(when), *when) for when in whens]


def final_state(plan: Plan, states: list[State]) -> State:
    """The last period of the likeliest future."""
    future = likeliest(plan)
    return next((state for state in reversed(states) if state.future == future), states[-1])
