"""What a plan means for buyers: orders, requirements for providers, and the options for bursts."""

from placer.plan import slices
from placer.plan.model import WITH_A_PLAN, Plan
from placer.procurement.bursts import burst_options
from placer.procurement.orders import orders
from placer.procurement.requirements import requirements
from placer.scenario.model import Scenario


def complete(scenario: Scenario, plan: Plan) -> Plan:
    """A copy of a valid plan, with the three lists filled."""
    if plan.status not in WITH_A_PLAN:
        return plan
    states = slices.states(scenario, plan)
    schedule = orders(states)
    return plan.model_copy(
        update={
            "orders": schedule,
            "requirements": requirements(states, schedule),
            "burst_options": burst_options(states),
        }
    )
