"""Something has changed. Which plan moves the least, and what does that stability cost?"""

import math
from functools import partial
from typing import Any, Literal

from placer import api, setbacks
from placer.checker import check
from placer.errors import Fault, ReadError, ScenarioError
from placer.loader.standalone import scenario_of
from placer.physics.fleet import least_it_mw
from placer.plan import slices
from placer.plan.model import WITH_A_PLAN, Plan
from placer.plan.rows import Replanning
from placer.plan.slices import When
from placer.procurement.orders import month_text
from placer.procurement.signed import OrderBook, order_book, order_changes
from placer.readers import values
from placer.scenario.model import Scenario
from placer.solver.model.stability import Stability
from placer.solver.search.incumbent import Progress, Search
from placer.solver.search.staying import Staying
from placer.solver.solve import Solving, keeping_the_plan, without_a_plan
from placer.studies.arguments import refusal, require_money
from placer.studies.unheld import against, relocations, search_freely, unheld
from placer.wording import SAME_USD, counted

FOR_STAYING, FOR_A_FIRST_PLAN = 0.55, 0.85
"""Shares of the time limit. The rest is for a fresh plan, or else for the diagnosis."""


def replan(
    scenario: Scenario,
    plan: Plan,
    *,
    move_usd_per_it_mw: float | str | None = None,
    as_of: int | str | None = None,
    time_limit_s: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    method: Literal["joint", "sequential"] = "joint",
    start: Plan | None = None,
) -> api.PublicPlan:
    """The plan that moves the least IT MW from an earlier one, or with a price the least cost plus moves.

    Its `replanning` has the moves, a fresh plan's cost, and what becomes of each order.
    """
    api.require_scenario(scenario)
    api.require_plan(plan)
    options = api.solve_options(time_limit_s, gap, threads, method, start)
    price = require_money(scenario, "move_usd_per_it_mw", move_usd_per_it_mw)
    return api.PublicPlan.of(follow(scenario, stability(scenario, plan, price, as_of), **options))


def stability(
    scenario: Scenario, earlier: Plan, usd_per_mw: float | None, as_of: object, file: str | None = None
) -> Stability:
    """Raises ScenarioError where the question cannot be asked of this plan."""
    if earlier.status not in WITH_A_PLAN:
        raise refusal("status", f"is {earlier.status}, so there is no plan to follow", file=file)
    names = {row.workload for row in earlier.placements}
    if names and names.isdisjoint(scenario.index.workloads):
        raise refusal(
            "placements", f"none of its workloads is in {scenario.name}", "is it another study's plan?", file
        )
    for number, row in enumerate(earlier.placements, 1):
        if row.it_mw < 0:
            raise ScenarioError(
                [Fault(file, f"placements row {number}", "it_mw", f"must be at least 0, not {row.it_mw:g}")]
            )
    before = scenario_of(earlier)
    shrunk = {
        name
        for name, row in scenario.index.workloads.items()
        if least_it_mw(scenario, row) < _least_before_mw(before, earlier, name) - 1e-9
    }
    book = None if as_of is None else _book(scenario, before, earlier, as_of, file)
    return Stability(earlier, shrunk, book, "moves" if usd_per_mw is None else "priced", usd_per_mw or 0)


def _least_before_mw(before: Scenario | None, earlier: Plan, name: str) -> float:
    if before and (row := before.index.workloads.get(name)):
        return least_it_mw(before, row)
    return sum(row.it_mw for row in slices.nearest(earlier, When()).placements if row.workload == name)


def _book(
    scenario: Scenario, before: Scenario | None, earlier: Plan, as_of: object, file: str | None
) -> OrderBook:
    try:
        month = values.month(as_of)
    except ReadError as error:
        raise refusal(
            "as_of",
            f"must be a date such as 2027-03-01, 2027-03 or 2027-Q1, not {values.shown(as_of)}",
            error.hint,
        ) from None
    if not (scenario.periods and earlier.periods):
        raise refusal("as_of", "needs periods in the scenario and in the plan, or no order has a date")
    if not before:
        raise refusal("input", "is missing, so what the plan has signed for is not known", file=file)
    if violations := check(before, earlier).violations:
        raise refusal(
            None,
            f"the plan fails its check against its own input: {str(violations[0]).rstrip('.')}",
            file=file,
        )
    return order_book(scenario, before, earlier, month)


def follow(scenario: Scenario, goal: Stability, **options: Any) -> Plan:
    solving, earlier = Solving(scenario, **options), goal.earlier
    with solving.running():
        if (before := scenario_of(earlier)) and (violations := check(before, earlier).violations):
            setbacks.note(f"The earlier plan fails its check against its own input: {violations[0]}")
        first = solving.search(scenario, earlier, lambda _: None)
        gap, clock = solving.gap_for(first), solving.clock
        staying = Staying(first, goal, gap, solving.may_stall, partial(_show, solving))
        with (
            clock.share(FOR_A_FIRST_PLAN),
            clock.softly(FOR_STAYING / FOR_A_FIRST_PLAN, lambda: bool(staying.search.plan)),
            keeping_the_plan(lambda: staying.search.plan),
        ):
            staying.solve()
        if staying.search.infeasible:
            first.prove(math.inf)
            return solving.recorded(scenario, without_a_plan(first, solving.in_doubt, []))
        free = search_freely(solving, scenario, first)
        if free.best:
            staying.search.offer(free.best.designs)
        if not (held := staying.search).plan:
            return solving.recorded(scenario, without_a_plan(free, solving.in_doubt, []))
        plan = solving.recorded(scenario, against(solving, free, held, held.plan, True))
        return _explained(scenario, goal, plan, free, None if solving.in_doubt else staying.least_moved_mw)


def _show(solving: Solving, search: Search, stage: str) -> None:
    plan = search.plan
    total_usd = plan.cost.total_usd_per_year if plan and plan.cost else None
    solving.show(
        Progress(solving.clock.elapsed_s, stage or "looking for the least cost", total_usd, None, None), plan
    )


def _explained(scenario: Scenario, goal: Stability, plan: Plan, free: Search, least_mw: float | None) -> Plan:
    earlier, book, moved_mw = goal.earlier, goal.book, goal.moved_mw(plan, scenario)
    assert plan.cost
    fresh = free.plan
    if fresh and fresh.cost and fresh.cost.total_usd_per_year >= plan.cost.total_usd_per_year - SAME_USD:
        fresh = plan
    orders = order_changes(scenario, scenario_of(earlier), earlier, plan, book) if earlier.orders else ()
    owed = book and book.owed(scenario, plan)
    record = Replanning(
        moved_bound_it_mw=None if least_mw is None else min(round(least_mw, 6), moved_mw),
        move_usd_per_it_mw=goal.usd_per_mw if goal.aim == "priced" else None,
        moves=relocations(earlier, plan),
        as_of=month_text(book.month) if book else None,
        cancellation_usd=owed.cancellation_usd if owed else 0,
        unused_usd_per_year=owed.unused_usd_per_year if owed else 0,
        owed_usd_per_year=owed.usd_per_year if owed else 0,
        orders=orders,
        fresh=unheld(plan, fresh),
        fresh_moved_it_mw=goal.moved_mw(fresh, scenario) if fresh else None,
        fresh_owed_usd_per_year=book.owed(scenario, fresh).usd_per_year if book and fresh else 0,
    )
    warnings = plan.warnings
    if late := [row for row in orders if row.late_months]:
        months = counted(max(row.late_months or 0 for row in late), "month")
        warnings = (
            f"{counted(len(late), 'new order')} fell due up to {months} before {record.as_of}. "
            "The plan counts on their arriving in time: confirm that, or give their rows an available_from.",
            *warnings,
        )
    return plan.model_copy(update={"moved_it_mw": moved_mw, "replanning": record, "warnings": warnings})
