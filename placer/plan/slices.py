"""One period of one future, as a plan of its own."""

from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.scenario.timeline import Moment, moments

_LISTS = (
    "campuses",
    "placements",
    "training",
    "serving",
    "hops",
    "circuits",
    "bursts",
    "periods",
    "orders",
    "requirements",
)


def at(plan: Plan, future: str | None, period: int | str | None) -> Plan:
    """The plan with only the rows that hold then. Its `cost` is still that of the whole."""
    return plan.model_copy(
        update={
            name: tuple(
                row for row in getattr(plan, name) if row.period == period and row.future in (future, None)
            )
            for name in _LISTS
        }
    )


def states(scenario: Scenario, plan: Plan) -> dict[Moment, Plan]:
    return {moment: at(plan, moment.future, moment.period) for moment in moments(scenario)}
