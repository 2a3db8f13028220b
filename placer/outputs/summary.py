"""A plan at a glance, in 100 columns, however large it is."""

from collections.abc import Iterator
from io import StringIO

from rich.console import Console, Group, RenderableType

from placer.errors import ScenarioError
from placer.loader.standalone import currency_of, scenario_of
from placer.outputs import questions, sections
from placer.outputs.answer import capital, gap_base, saving, total_cost, warnings
from placer.outputs.blocks import Blocks, bullets, line, section
from placer.plan.model import Plan
from placer.plan.slices import State, state_of
from placer.wording import exchange_note, money_in, percent, usd

WIDTH = 100
DEFAULT_METHOD = "joint"
WHY_IT_STOPPED = {
    "stall": "The search stopped when neither plan nor bound had moved usefully for a while. "
    "To search on, give --time-limit or --gap, and this plan as --start.",
    "time_limit": "The search stopped at its time limit. "
    "To search on, give a longer --time-limit, and this plan as --start.",
    "exhaustion": "The search stopped with nothing left to try. More time would not narrow the gap.",
}


def renderable(plan: Plan) -> RenderableType:
    with money_in(currency_of(plan)):
        return Group(*_headline(plan), *sections.in_brief(final_state(plan)), *_notes(plan))


def final_state(plan: Plan) -> State:
    """With its scenario, if that can be read. The section on failures says why not."""
    try:
        return state_of(plan, scenario_of(plan))
    except ScenarioError:
        return state_of(plan)


def text(plan: Plan) -> str:
    page = StringIO()
    Console(file=page, width=WIDTH, color_system=None, force_jupyter=False).print(renderable(plan))
    return "".join(f"{row.rstrip()}\n" for row in page.getvalue().splitlines())


def files(plan: Plan) -> dict[str, str]:
    return {"summary.txt": text(plan)}


def _headline(plan: Plan) -> Blocks:
    if words := questions.opening(plan):
        yield line(f"{words}\n", "bold")
    stopped = " (interrupted)" if plan.interrupted else ""
    if plan.status == "infeasible":
        # With decisions or a budget, the scenario itself may well have a plan.
        why = "" if words else " No plan meets every limit."
        yield line(f"{plan.scenario}: infeasible{stopped}.{why}", "bold red")
    elif plan.status == "no_plan":
        advice = "" if plan.interrupted else " That does not prove that none exists."
        yield line(f"{plan.scenario}: no plan found{stopped}.{advice}", "bold red")
    else:
        total = f", {total_cost(plan, plan.cost)}" if plan.cost else ""
        style = "bold green" if plan.status == "optimal" else "bold yellow"
        yield line(f"{plan.scenario}: {plan.status} plan{stopped}{total}", style)
        yield from map(line, filter(None, (_cash(plan), exchange_note(), *_gaps(plan))))
    method = plan.provenance.settings.get("method") if plan.provenance else None
    if method not in (None, DEFAULT_METHOD):
        yield line(f"Method: {method}, which is not the default.")
    if plan.solve_s is not None:
        first = "" if plan.first_plan_s is None else f"; first plan after {plan.first_plan_s:.1f} s"
        yield line(f"Searched for {plan.solve_s:.1f} s{first}.")


def _cash(plan: Plan) -> str | None:
    if not (plan.cost and (spent := capital(plan))):
        return None
    if plan.periods:
        return f"It takes {spent} in all, of which the present value counts only these periods' annuities."
    return f"It takes {spent}, and {usd(plan.cost.opex_usd_per_year)} a year in cash to run."


def _gaps(plan: Plan) -> Iterator[str]:
    if plan.cost and plan.gap is not None and (most := saving(plan.cost)):
        asked = "" if plan.gap_asked is None else f" (asked for {percent(plan.gap_asked)})"
        network = "" if plan.network_gap is None else f" Network gap {percent(plan.network_gap)}."
        yield f"Gap {percent(plan.gap)}{asked}: no plan can save more than {most}.{network}"
        if plan.cost.committed_usd_per_year:
            yield f"The gap is a share of {gap_base(plan.cost)}."
    if plan.status == "feasible" and plan.stopped_by in WHY_IT_STOPPED:
        yield WHY_IT_STOPPED[plan.stopped_by]


def _notes(plan: Plan) -> Blocks:
    if plan.candidates:
        yield section("Candidates", line(plan.candidates))
    if shown := warnings(plan):
        yield section("Warnings", bullets(shown, most=8))
    if plan.assumptions:
        yield section("Assumptions", bullets(plan.assumptions, most=5))
