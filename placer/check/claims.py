"""What a plan says of its cost and of how close it is to the best."""

from collections.abc import Iterator, Mapping

from placer.check import costing
from placer.check.result import Violation
from placer.check.tolerance import amount, at_most, differs, exceeds, misstated, reported, slack
from placer.plan.model import Plan
from placer.plan.rows import Cost
from placer.scenario.model import Scenario


def violations(scenario: Scenario, plan: Plan, items: Mapping[str, float]) -> Iterator[Violation]:
    cost = plan.cost
    if cost is None:
        yield Violation("total", plan.scenario, "The plan states no cost.")
        return
    total = sum(items.values())
    if differs(cost.total_usd_per_year, total, "USD"):
        stated = amount(cost.total_usd_per_year, "USD")
        message = f"The plan states a total of {stated} a year, but it costs {amount(total, 'USD')}."
        yield Violation("total", plan.scenario, message, total - cost.total_usd_per_year, "USD")
    yield from _items(cost, items)
    committed = costing.committed(scenario)
    network = sum(items[name] for name in costing.NETWORK_ITEMS)
    yield from reported(
        "Plan",
        plan.scenario,
        ("committed_usd_per_year", cost.committed_usd_per_year, committed, "USD"),
        ("network_usd_per_year", cost.network_usd_per_year, network, "USD"),
    )
    yield from _gap(plan, "gap", plan.gap, total, cost.bound_usd_per_year, committed)
    yield from _network_gap(plan, network, cost.network_bound_usd_per_year)
    if plan.status == "optimal":
        yield from _optimal(scenario, plan, total, cost.bound_usd_per_year, committed)


def _items(cost: Cost, items: Mapping[str, float]) -> Iterator[Violation]:
    if not cost.items:
        return
    if set(cost.items) <= set(items):
        for name, usd in items.items():
            stated = cost.items.get(name, 0)
            if misstated(stated, usd, "USD"):
                message = (
                    f"The plan states {amount(stated, 'USD')} a year for {name}, not {amount(usd, 'USD')}."
                )
                yield Violation("cost_items", name, message, usd - stated, "USD")
        return
    # Another tool may group its items in any way, so only their sum can be checked.
    stated, total = sum(cost.items.values()), sum(items.values())
    if misstated(stated, total, "USD", len(cost.items)):
        message = f"The cost items add up to {amount(stated, 'USD')} a year, not {amount(total, 'USD')}."
        yield Violation("cost_items", "items", message, total - stated, "USD")


def _gap(
    plan: Plan, name: str, stated: float | None, total: float, bound: float | None, committed: float
) -> Iterator[Violation]:
    if bound is None:
        yield from reported("With no bound, plan", plan.scenario, (name, stated, None, "fraction"))
        return
    yield from at_most("bound", plan.scenario, f"The lower bound behind the {name} is", bound, total, "USD")
    noise_usd = slack(total, "USD")
    decided_usd = total - committed
    gap = max(total - bound, 0) / decided_usd if decided_usd > noise_usd else 0
    # The last cents of the total may count for much of a small denominator.
    if stated is not None and not (decided_usd > noise_usd >= abs(stated - gap) * decided_usd):
        yield from reported("Plan", plan.scenario, (name, stated, gap, "fraction"))


def _network_gap(plan: Plan, network: float, bound: float | None) -> Iterator[Violation]:
    if bound is not None:
        yield from _gap(plan, "network_gap", plan.network_gap, network, bound, 0)
    elif plan.network_gap is not None:
        # The format does not ask for the network's bound, and without it only the range is known.
        nearest = min(max(plan.network_gap, 0), 1)
        yield from reported("Plan", plan.scenario, ("network_gap", plan.network_gap, nearest, "fraction"))


def _optimal(
    scenario: Scenario, plan: Plan, total: float, bound: float | None, committed: float
) -> Iterator[Violation]:
    asked = scenario.solver.gap if plan.gap_asked is None else plan.gap_asked
    if bound is None:
        yield Violation("optimal", plan.scenario, "The plan is called optimal, but states no bound.")
        return
    allowed_usd = asked * (total - committed)
    if exceeds(total, bound + allowed_usd, "USD"):
        message = (
            f"The plan is called optimal, but is {amount(total - bound, 'USD')} a year above its bound, "
            f"and the gap of {asked:g} asked for allows {amount(allowed_usd, 'USD')}."
        )
        yield Violation("optimal", plan.scenario, message)
