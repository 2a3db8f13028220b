"""What does the plan that we drew cost? Its decisions become rules, and the search completes it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from placer import api, setbacks
from placer.loader.decisions import Drawn, read_decisions
from placer.loader.holding import RULE, keeping, overdrawn, plainly_broken
from placer.plan.model import Plan
from placer.plan.rows import Evaluation, Finding
from placer.scenario.model import Scenario
from placer.solver.clock import Stop
from placer.solver.search.incumbent import Search
from placer.solver.search.strategy import is_large
from placer.solver.solve import Solving, diagnosis
from placer.studies.unheld import against, search_freely, unheld

if TYPE_CHECKING:
    from pandas import DataFrame

FOR_COMPLETING, FOR_A_FIRST_PLAN = 0.4, 0.75
"""Shares of the time limit. The rest is for the best plan, or else for the diagnosis."""
NO_CAUSE = ("equipment", "candidates", "time", "unknown")


def evaluate(
    scenario: Scenario,
    decisions: "str | PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any] | DataFrame | Plan",
    *,
    time_limit_s: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    method: Literal["joint", "sequential"] = "joint",
    start: Plan | None = None,
) -> api.PublicPlan:
    """The decisions, completed at least cost. Its `evaluation` sets the best plan beside it.

    They are a file, rows, a mapping with `placements` and `routes`, a DataFrame, or a plan's placements.
    """
    api.require_scenario(scenario)
    options = api.solve_options(time_limit_s, gap, threads, method, start)
    return api.PublicPlan.of(complete_drawn(read_decisions(scenario, _plain(decisions)), **options))


def _plain(decisions: Any) -> object:
    if isinstance(decisions, Plan):
        return {"format_version": 1, "placements": [row.model_dump() for row in decisions.placements]}
    if not hasattr(decisions, "notna"):
        return decisions
    rows = decisions.astype(object).where(decisions.notna(), None).to_dict("records")
    return {"placements": rows} | ({"format_version": 1} if "gpus_by_slice" in decisions else {})


def complete_drawn(drawn: Drawn, **options: Any) -> Plan:
    solving = Solving(drawn.scenario, **options)
    with solving.running():
        for warning in drawn.warnings:
            setbacks.note(warning)
        plan = solving.recorded(drawn.scenario, _evaluated(solving, drawn))
    return plan.model_copy(update={"assumptions": (*drawn.assumptions, *plan.assumptions)})


def _evaluated(solving: Solving, drawn: Drawn) -> Plan:
    scenario, clock = drawn.scenario, solving.clock
    if found := plainly_broken(drawn):
        return _refusal(drawn, "infeasible", [*overdrawn(drawn), *found])
    has_slices = len(scenario.day) > 1 and any(
        row.workload in scenario.index.inference or row.workload in scenario.index.preemptible
        for row, _ in drawn.choices
    )
    held = solving.search(keeping(drawn), None, (lambda _: None) if has_slices else _without_decisions)
    if (found := overdrawn(drawn)) and is_large(held):
        return _refusal(drawn, "infeasible", found)
    gap, near = solving.gap_for(held), None
    with (
        clock.share(FOR_A_FIRST_PLAN),
        clock.softly(FOR_COMPLETING / FOR_A_FIRST_PLAN, lambda: bool(held.plan)),
    ):
        if has_slices:
            held.gap_asked = 1 if is_large(held) else gap
            solving.optimise(held, "joint", refines=False)
            if near := held.plan:
                held = solving.search(keeping(drawn, near=near), near, _without_decisions)
        if near or not has_slices:
            held.gap_asked = gap
            solving.optimise_soon(held, "joint")
    if not held.plan or (has_slices and not near):
        is_proven = held.infeasible and not (solving.in_doubt or near)
        return _refusal(drawn, "infeasible" if is_proven else "no_plan", _causes(solving, drawn, held, near))
    free = search_freely(solving, scenario)
    plan = against(solving, free, held, _without_decisions(held.plan), drawn.routes is None)
    assert plan.cost
    best = free.plan if free.usd < held.usd - held.noise_usd else plan if free.plan else None
    bound_usd = held.horizon.committed_usd + min(held.usd, max(held.bound_usd * (not near), free.bound_usd))
    record = Evaluation(bound_usd_per_year=None if solving.in_doubt else bound_usd, best=unheld(plan, best))
    return plan.model_copy(update={"evaluation": record})


def _without_decisions(plan: Plan) -> Plan:
    return plan.model_copy(update={"rules": tuple(row for row in plan.rules if not row.id.startswith(RULE))})


def _refusal(drawn: Drawn, status: Any, found: Sequence[Finding]) -> Plan:
    return Plan(scenario=drawn.scenario.name, status=status, diagnosis=tuple(found), evaluation=Evaluation())


def _causes(solving: Solving, drawn: Drawn, held: Search, near: Plan | None) -> list[Finding]:
    """What the scenario must give for the decisions to stand; failing that, what the decisions must."""
    found: list[Finding] = []
    for firm in (True, False):
        search = solving.search(keeping(drawn, firm, near, guards=True), None, lambda _: None)
        search.bound_usd = 0 if solving.in_doubt else held.bound_usd
        with suppress(Stop):
            rows = list(_reworded(diagnosis(search, may_shrink=False)))
            found = rows if any(row.limit not in NO_CAUSE for row in rows) or not found else found
        if any(row.limit not in NO_CAUSE for row in found) or not solving.clock.left_s:
            break
    return found


def _reworded(found: Sequence[Finding]) -> Iterator[Finding]:
    """A decision is no row of the scenario, so a way out that changes one has nothing for `--set`."""
    changed = {row.way for row in found if any(RULE in each.subject for each in (row, *row.alternatives))}
    for row in found:
        if row.subject.startswith(RULE):
            name = row.subject.removeprefix(RULE)
            label = row.message.partition(f"rule {RULE}")[0]
            message = (
                f"{label}the decision {name} cannot be kept, and is out by {row.shortfall:,.6g} {row.unit}"
            )
            row = row.model_copy(update={"limit": "decision", "subject": name, "message": message})
        yield (
            row.model_copy(update={"way": None, "changes": (), "alternatives": ()})
            if row.way in changed
            else row
        )
