"""The sections on what is spent: on each run, on each million tokens, and in cash by period."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from placer.outputs.answer import warnings
from placer.outputs.blocks import Cell, CellBar, Grid, Grids, Row
from placer.outputs.orders import NAMES
from placer.outputs.pictures import palette
from placer.physics.training import WASTES
from placer.plan.model import Plan
from placer.plan.rows import ServiceCost, TrainingRun
from placer.plan.slices import State, grouped, rows_at
from placer.scenario.periods import months
from placer.wording import compact, in_series, number, percent, unit_price, usd

SHARES = "Each pays for its GPUs and buildings as annuities, for its power, and for its share of the network."

NO_BUILDINGS = (
    "Nothing is counted for buildings, rent or staff. To count buildings, give build_usd_per_it_mw."
)


def latest_runs(state: State) -> list[TrainingRun]:
    """A job that has ended is shown as it last ran."""
    so_far = state.timeline[: state.timeline.index(state) + 1]
    return list({run.id: run for each in so_far for run in each.plan.training}.values())


def runs(state: State) -> Grids:
    if found := [run for run in latest_runs(state) if run.tokens_per_s]:
        about = (
            "Tokens/s and MFU are while a job runs. MFU is of the dense peak at its precision. "
            f"Useful time is what interruptions leave. {SHARES} A run pays only for its days."
        )
        yield Grid(
            "What each run takes",
            [_run_row(state, run) for run in found],
            about,
            list(_run_notes(state, found)),
        )


def _run_row(state: State, run: TrainingRun) -> Row:
    gpus = sum(row.gpus for row in rows_at(state.whole.placements, run) if row.workload == run.id)
    return {
        "Job": run.id,
        ">GPUs": f"{gpus:,} {run.accelerator or ''}".strip(),
        ">Tokens/s": compact(run.tokens_per_s),
        ">MFU": None if run.mfu is None else f"{run.mfu:.1%}",
        ">Useful time": None if run.useful_fraction is None else f"{run.useful_fraction:.1%}",
        "+>Checkpoint every, s": number(run.checkpoint_interval_s) if run.checkpoint_interval_s else None,
        ">Days": None if run.days is None else number(run.days, 1),
        ">The run": None if run.run_usd is None else usd(run.run_usd),
        ">A year": usd(run.usd_per_year),
    }


def _run_notes(state: State, found: list[TrainingRun]) -> Iterator[str]:
    wasteful = [each for each in warnings(state.whole) if WASTES in each]
    for run in found:
        if any(each.startswith((f"training.{run.id}:", f"training.{run.id} on ")) for each in wasteful):
            yield f"{run.id} {WASTES}: see the warnings."
    if not any(run.days for run in found):
        yield "Give a job its tokens for the days and the cost of its run."
    elif any(run.days and run.useful_fraction is None for run in found):
        yield "Days count interruptions only where a job gives interruptions_per_1000_gpu_days."
    learners = {row.rollouts_for for row in state.scenario.inference} if state.scenario else set()
    if names := [run.id for run in found if run.id in learners]:
        yield f"Rollouts count in the cost of {in_series(names)}."


def tokens(state: State) -> Grids:
    if state.plan.services:
        about = f"Tokens are those of prompts and output, over the day. {SHARES}"
        yield Grid("What a million tokens cost", [_service_row(row) for row in state.plan.services], about)


def _service_row(row: ServiceCost) -> Row:
    return {
        "Service": row.id,
        ">Tokens/s": compact(row.tokens_per_s),
        ">A year": usd(row.usd_per_year),
        ">A million tokens": unit_price(row.usd_per_million_tokens),
        ">If only output counts": unit_price(row.usd_per_million_output_tokens),
    }


def cash(state: State) -> Grids:
    """Nothing for a plan that does not state it, such as one from an earlier release."""
    cost = state.whole.cost
    if cost and cost.capex_usd is not None and cost.opex_usd_per_year is not None:
        plan = state.whole
        grid = _by_period(state) if plan.periods else _at_once(plan, cost.capex_usd, cost.opex_usd_per_year)
        is_priced = not plan.placements or any(map(cost.items.get, ("buildings", "capacity", "campus")))
        yield grid if is_priced else replace(grid, notes=[*grid.notes, NO_BUILDINGS])


def _at_once(plan: Plan, capex_usd: float, opex_usd: float) -> Grid:
    kinds = grouped(plan.orders, lambda order: NAMES[order.kind])
    spent = {name: sum(order.one_off_usd or 0 for order in orders) for name, orders in kinds.items()}
    rows: list[Row] = [
        {
            "Capital for": name,
            "+": Cell("", bars=[CellBar([(1, palette.BLUE)], amount / max(spent.values()))]),
            ">Amount": usd(amount),
        }
        for name, amount in sorted(spent.items(), key=lambda each: -each[1])
        if amount >= 1
    ]
    note = "The yearly cost adds capital as an annuity, and any lost efficiency. Neither is cash."
    return Grid(
        f"Cash: {usd(capex_usd)} of capital, then {usd(opex_usd)} a year to run", rows, notes=[note], most=20
    )


def _by_period(state: State) -> Grid:
    costs = [each.plan.periods[0] for each in state.timeline]
    capex = [row.capex_usd or 0 for row in costs]
    opex = [(row.opex_usd_per_year or 0) * months(row.period or 0) / 12 for row in costs]
    totals = [one + other for one, other in zip(capex, opex, strict=True)]
    rows: list[Row] = [
        {
            "Period": str(row.period),
            ">Capital": usd(capital),
            ">Running": usd(running),
            ">Cash out": usd(total),
            "+": Cell(
                "",
                bars=[
                    CellBar(
                        [(capital / total, palette.BLUE), (running / total, palette.ORANGE)],
                        total / max(totals),
                    )
                ]
                * (total > 0),
            ),
            ">So far": usd(so_far),
        }
        for row, capital, running, total, so_far in zip(
            costs, capex, opex, totals, accumulate(totals), strict=True
        )
    ]
    return Grid(
        "Cash flow" + f" ({state.when.future})" * bool(state.when.future),
        rows,
        "Nothing here is discounted. Capital falls in the period of first use, and orders are due earlier.",
        [present_value_note(state)],
        most=len(rows),
        legend=[(palette.BLUE, "Capital"), (palette.ORANGE, "Running")],
    )


def present_value_note(state: State) -> str:
    first, last = state.timeline[0].when.period, state.timeline[-1].when.period
    rate = f" at {percent(state.scenario.economics.discount_rate)}" if state.scenario else ""
    return (
        f"The present value is not this cash. It counts running costs, lost efficiency, and capital only as "
        f"annuities to the end of {last}, discounted{rate} to the start of {first}. It leaves out later "
        "annuities, what is already owned, resale, tax and revenue."
    )
