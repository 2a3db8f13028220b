"""The answers of `largest`, `evaluate` and `replan`: a sentence to open with, and the tables behind it."""

from collections.abc import Iterator, Sequence

from placer.outputs.blocks import Grid, Grids, Row
from placer.outputs.orders import NAMES, via
from placer.outputs.tables import csv_text, flat
from placer.plan.fixes import set_options
from placer.plan.model import Plan
from placer.plan.rows import (
    Binding,
    Cost,
    Dated,
    Evaluation,
    Largest,
    OrderChange,
    Relocation,
    Replanning,
    Unheld,
)
from placer.plan.slices import State, grouped
from placer.wording import (
    SAME_USD,
    amount,
    counted,
    in_series,
    listed,
    number,
    percent,
    signed_usd,
    significant,
    span,
    tree_node_name,
    usd,
)

MOST_NAMES, MOST_CHANGES = 4, 6
SAME_MW = 1e-5
_ACTIONS = ("cancel", "change", "add", "keep")


def opening(plan: Plan) -> str | None:
    """None for a plan that answers only what the least cost is."""
    if plan.largest:
        return _largest(plan, plan.largest)
    if plan.evaluation:
        return _evaluated(plan, plan.evaluation)
    return _replanned(plan, plan.cost, plan.replanning) if plan.replanning and plan.cost else None


def section(state: State) -> Grids:
    plan = state.whole
    if plan.cost and plan.largest:
        yield _what_binds(plan.largest)
    if plan.cost and plan.evaluation and plan.evaluation.best:
        yield from _against_the_best(plan.cost, plan.evaluation, plan.evaluation.best)
    if plan.cost and plan.replanning:
        yield from _against_the_earlier(plan.cost, plan.replanning)


def _size(size: float, unit: str) -> str:
    return f"{significant(size, 7 if size % 1 else 15)} {unit}"


def _largest(plan: Plan, found: Largest) -> str:
    name, budget = found.workload, found.budget_usd_per_year
    terms = f" by {found.by}" * bool(found.by) + (
        f" within {usd(budget)} a year" if budget is not None else ""
    )
    if plan.status == "infeasible":
        return f"There is no plan with {name} at any size{terms}."
    if not plan.cost:
        most = _size(found.bound, found.unit)
        return f"No plan was found with {name} at any size{terms}, and none has more than {most}."
    room = (found.bound - found.size) / found.size
    proof = (
        f"no plan has more than {_size(found.bound, found.unit)} (+{percent(room)})"
        if room > 1e-6
        else "no plan has more"
    )
    binds = f" It is held by {_held_by(found.binds)}." if found.binds else ""
    return f"The most of {name} that fits{terms} is {_size(found.size, found.unit)}, and {proof}.{binds}"


def _held_by(binds: Sequence[Binding]) -> str:
    def words(limit: str, subjects: str) -> str:
        plain = {
            "power": f"the power at {subjects}",
            "zone_power": f"the power in {subjects}",
            "rule": f"the rule {subjects}",
        }
        plain |= {"budget": "the budget", "batch": "its batch", "max_campuses": "its max_campuses"}
        return plain.get(limit, f"{limit} ({subjects})")

    kinds = grouped(binds, lambda each: each.limit).items()
    return ", and by ".join(
        words(limit, listed([each.subject for each in rows], MOST_NAMES)) for limit, rows in kinds
    )


def _what_binds(found: Largest) -> Grid:
    def gain(size: float | None) -> str | None:
        return None if size is None else _size(size, found.unit)

    rows = [
        {
            "Limit": each.limit,
            "Of": each.subject,
            ">100 MW more add": gain(each.next_100_mw),
            ">At most": gain(each.next_100_mw_bound),
        }
        for each in found.binds
    ]
    about = "The gain from 100 MW more at one site is that of a checked plan. Its upper limit is proven."
    return Grid("What binds", rows, about, list(_about_the_size(found)))


def _about_the_size(found: Largest) -> Iterator[str]:
    if found.given:
        yield f"The scenario gives {found.workload} {_size(found.given, found.unit)}."
    if (batch := found.batch_tokens) and (given := found.given_batch_tokens):
        if batch == given:
            yield f"The batch stays at {batch:,} tokens."
        else:
            rule = (
                "which is max_batch_tokens"
                if _is_capped(found)
                else "which keeps the tokens for each GPU in a step"
            )
            yield (
                f"The batch grows with the job from {given:,} to {batch:,} tokens, {rule}. "
                "A batch past the critical size wastes tokens: --max-batch-tokens caps it."
            )
    if 0 < len(found.changes) <= MOST_CHANGES:
        yield f"To make it the scenario's own size: {set_options(found.changes)}"
    elif found.changes:
        yield "plan.json has the changes that make it the scenario's own size, under largest."


def _is_capped(found: Largest) -> bool:
    in_proportion = (found.given_batch_tokens or 0) * found.size / (found.given or 1)
    return bool(found.max_batch_tokens and found.max_batch_tokens < in_proportion)


def _a_year(plan: Plan) -> str:
    return "a year, levelled" if plan.periods else "a year"


def _evaluated(plan: Plan, found: Evaluation) -> str:
    if not (cost := plan.cost):
        kinds = grouped(plan.diagnosis, lambda row: row.limit).items()
        limits = [
            f"{limit} ({listed(list(dict.fromkeys(row.subject for row in rows)), MOST_NAMES)})"
            for limit, rows in kinds
        ]
        if plan.status == "infeasible":
            return f"No plan keeps your decisions. In the way: {in_series(limits)}."
        return "No plan that keeps your decisions was found, though none is ruled out."
    own = f"Your decisions cost {usd(cost.total_usd_per_year)} {_a_year(plan)}"
    most_usd = None if cost.bound_usd_per_year is None else cost.total_usd_per_year - cost.bound_usd_per_year
    saving_usd = cost.total_usd_per_year - found.best.total_usd_per_year if found.best else 0
    if most_usd is not None and most_usd < SAME_USD:
        return f"{own}, and no plan costs less."
    is_proven = most_usd is None or most_usd - saving_usd < SAME_USD
    proof = "" if is_proven else f" No plan can save more than {usd(most_usd)}."
    if saving_usd < SAME_USD or not found.best:
        return f"{own}, and no cheaper plan was found.{proof}"
    best = "the best plan" if is_proven else "the best plan found"
    return f"{own}, and {best} saves {usd(saving_usd)}{_how(found.best)}.{proof}"


def _how(best: Unheld) -> str:
    moves = [row for row in best.moves if row.from_ and row.to]
    if not moves:
        return " with the same campuses"
    first, more = moves[0], len({(row.workload, row.stage, row.from_, row.to) for row in moves}) - 1
    others = f", and by {counted(more, 'smaller move')}" * bool(more)
    return (
        f" by running {_mw(first.it_mw)} of {first.workload} at {first.to} and not at {first.from_}{others}"
    )


def _costs(title: str, own: str, cost: Cost, name: str, other: Unheld, notes: Sequence[str]) -> Grid:
    items = [*dict.fromkeys((*cost.items, *other.items))]
    sides = [(item.replace("_", " "), cost.items.get(item, 0), other.items.get(item, 0)) for item in items]
    differing = sorted(
        (each for each in sides if abs(each[2] - each[1]) >= SAME_USD), key=lambda each: each[2] - each[1]
    )
    rows = [
        {"Item": item, f">{own}": usd(one), f">{name}": usd(two), ">Difference": signed_usd(two - one)}
        for item, one, two in (*differing, ("Total", cost.total_usd_per_year, other.total_usd_per_year))
    ]
    return Grid(
        title, rows, "By the year. The items that are the same in both are left out.", notes, len(rows)
    )


def _routes(name: str, other: Unheld) -> Iterator[str]:
    for verb, routes in (("also uses", other.routes_added), ("does without", other.routes_dropped)):
        if routes:
            yield f"{name} {verb} {counted(len(routes), 'route')}: {listed(routes, MOST_CHANGES)}."


def _against_the_best(cost: Cost, found: Evaluation, best: Unheld) -> Grids:
    notes = list(_routes("The best plan", best))
    if (
        found.bound_usd_per_year is not None
        and (open_usd := cost.total_usd_per_year - found.bound_usd_per_year) >= SAME_USD
    ):
        notes.append(f"A better completion of the same decisions could save up to {usd(open_usd)} a year.")
    yield _costs("Against the best plan", "Yours", cost, "Best", best, notes)
    yield from _moves(
        "Work that the best plan runs elsewhere", [row for row in best.moves if row.from_ and row.to]
    )


def _moves(title: str, moves: Sequence[Relocation]) -> Grids:
    """A move that lasts for several periods is one row."""
    alike = grouped(
        moves, lambda row: (row.workload, row.stage, row.from_, row.to, round(row.it_mw, 6), row.future)
    )
    rows = [
        {
            "Workload": row.workload
            if row.stage in ("train", "load", "preemptible")
            else f"{row.workload} ({row.stage})",
            "From": row.from_,
            "To": row.to,
            ">GPUs": number(row.gpus) if row.gpus else None,
            ">IT MW": number(row.it_mw, 1),
            "When": _when(own),
        }
        for own in alike.values()
        for row in own[:1]
    ]
    if rows:
        yield Grid(title, rows)


def _when(rows: Sequence[Dated]) -> str | None:
    periods = sorted((row.period for row in rows if row.period), key=str)
    return tree_node_name(span(periods), rows[0].future) if periods else None


def _mw(it_mw: float) -> str:
    return f"{significant(round(it_mw, 3 if it_mw < 1 else 1))} IT MW"


def _replanned(plan: Plan, cost: Cost, found: Replanning) -> str:
    moved_mw, least_mw = plan.moved_it_mw or 0, found.moved_bound_it_mw
    moves = f"moves {_mw(moved_mw)}" if moved_mw > SAME_MW else "moves nothing"
    if found.move_usd_per_it_mw is not None:
        moves = f"{moves} at {usd(found.move_usd_per_it_mw)} each" if moved_mw > SAME_MW else moves
    elif least_mw is not None and moved_mw > SAME_MW:
        within = f" to within {_mw(moved_mw - least_mw)}" * (moved_mw - least_mw > SAME_MW)
        moves += f", the least possible{within},"
    words = f"The new plan {moves} and costs {usd(cost.total_usd_per_year)} {_a_year(plan)}"
    if found.fresh:
        saving_usd = cost.total_usd_per_year - found.fresh.total_usd_per_year
        fresh = f"{usd(saving_usd)} more than a fresh plan, which moves {_mw(found.fresh_moved_it_mw or 0)}"
        words += f", {fresh}" if saving_usd >= SAME_USD else ", and no fresh plan was found that costs less"
    owed = [
        *[f"{usd(found.cancellation_usd)} once for cancellations"] * (found.cancellation_usd >= SAME_USD),
        *[f"{usd(found.unused_usd_per_year)} a year for signed orders that it does not use"]
        * (found.unused_usd_per_year >= SAME_USD),
    ]
    return f"{words}." + (f" On top come {in_series(owed)}." if owed else "")


def _against_the_earlier(cost: Cost, found: Replanning) -> Grids:
    if fresh := found.fresh:
        notes = list(_routes("The fresh plan", fresh))
        if found.as_of:
            notes.append(
                f"On what was signed, this plan owes {usd(found.owed_usd_per_year)} a year on top, "
                f"and the fresh one {usd(found.fresh_owed_usd_per_year)}."
            )
        yield _costs("The price of stability", "This plan", cost, "Fresh", fresh, notes)
    yield from _moves("Work that moves", [row for row in found.moves if row.from_ and row.to])
    if found.orders:
        by_action = grouped(found.orders, lambda row: row.action)
        counts = in_series(
            [f"{action} {len(by_action[action]):,}" for action in _ACTIONS if action in by_action]
        )
        rows = sorted(
            found.orders, key=lambda row: (_ACTIONS.index(row.action), not row.is_unused, row.kind != "gpus")
        )
        title = f"Orders as of {found.as_of}" if found.as_of else "Orders, against the earlier plan's"
        yield Grid(title, list(map(_order, rows)), notes=[f"In all: {counts}. order-changes.csv lists them."])


def _order(row: OrderChange) -> Row:
    notes = [
        row.earlier_subject and f"was for {row.earlier_subject}",
        row.earlier_period and f"was for {row.earlier_period}",
        row.cancellation_usd and f"for {usd(row.cancellation_usd)}",
        row.is_unused and "unused, but still paid for",
        row.late_months and f"{counted(row.late_months, 'month')} overdue",
    ]
    item = f" ({row.item})" if row.item else ""
    label = "" if NAMES[row.kind] == row.unit or row.kind == "campus" else f"{NAMES[row.kind]}: "
    return {
        "Do": row.action,
        "What": label + amount(row.quantity, row.unit) + item,
        "Where": " ".join(filter(None, (row.subject, via(row)))),
        "For": _when([row]),
        "It is": row.was,
        "Note": "; ".join(str(each) for each in notes if each) or None,
    }


def files(plan: Plan) -> dict[str, str]:
    rows = plan.replanning.orders if plan.replanning else ()
    return {"order-changes.csv": csv_text([flat(row.model_dump()) for row in rows])} if rows else {}
