"""The field to change, for each rule that is either kept or dropped and so has no shortfall."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from placer.check import Violation
from placer.plan.rows import Finding
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.solve.diagnosis.lifts import EQUIPMENT

MOST_NAMES = 4

Remedy = Callable[[Scenario, Sequence[Violation]], list[Finding]]
"""From the violations of one rule by a plan that was made without it."""


def some_of(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def sooner(scenario: Scenario, row: Any) -> str:
    """The loader has already pushed `available_from` back to what the row's lead time can meet."""
    if scenario.economics.orders_from is not None and row.lead_time_months:
        return (
            f"to be available before {row.available_from} (see its available_from, "
            f"its lead_time_months of {row.lead_time_months:g} and economics.orders_from)"
        )
    return f"available_from brought forward from {row.available_from}"


def _for_each_subject(change: Callable[[Scenario, str], str]) -> Remedy:
    def remedy(scenario: Scenario, violations: Sequence[Violation]) -> list[Finding]:
        return [
            Finding(limit=rule, subject=subject, message=f"there is a plan if {change(scenario, subject)}")
            for rule, subject in dict.fromkeys((each.rule, each.subject) for each in violations)
        ]

    return remedy


def _optional_route(_: Scenario, route: str) -> str:
    return f"route {route} has use changed from required to optional"


def _optional_campus(scenario: Scenario, subject: str) -> str:
    if subject in scenario.index.campuses:
        return f"campus {subject} has use changed from required to optional"
    return f"{subject} has its required_campuses left out"


def _no_standby(_: Scenario, service: str) -> str:
    return f"{service} has survives_campus_loss set to false"


def _no_hubs(scenario: Scenario, _: Sequence[Violation]) -> list[Finding]:
    message = (
        "there is a plan if policy.hubs is left out, "
        f"so that paths need not stop at {' or '.join(scenario.policy.hubs)}"
    )
    return [Finding(limit="hubs", subject="policy", message=message)]


def _earlier_equipment(scenario: Scenario, violations: Sequence[Violation]) -> list[Finding]:
    found: dict[str, Finding] = {}
    taken = {(each.period, each.future, each.subject) for each in violations}
    for moment in sorted(timeline.moments(scenario), key=lambda each: each.month):
        for row in (row for table in EQUIPMENT for row in getattr(moment.scenario, table)):
            if (moment.period, moment.future, row.id) in taken and not moment.can_buy(row.available_from):
                message = f"{row.id} needs {sooner(scenario, row)}, to be had in {moment.period}"
                found.setdefault(row.id, Finding(limit="not_yet_available", subject=row.id, message=message))
    return list(found.values())


def _later_orders(scenario: Scenario, violations: Sequence[Violation]) -> list[Finding]:
    periods = list(dict.fromkeys(str(each.period) for each in violations))
    message = (
        f"no one set of orders for {some_of(periods)} suits every future, and there is a plan if they can "
        f"wait until it is known: bring future_known_from forward from {scenario.future_known_from}, "
        "or shorten lead_time_months"
    )
    return [Finding(limit="same_in_all_futures", subject=scenario.name, message=message)]


REMEDIES: Mapping[str, Remedy] = {
    "hubs": _no_hubs,
    "required_route": _for_each_subject(_optional_route),
    "required_campus": _for_each_subject(_optional_campus),
    "campus_loss": _for_each_subject(_no_standby),
    "not_yet_available": _earlier_equipment,
    "same_in_all_futures": _later_orders,
}
