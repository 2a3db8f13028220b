"""The order schedule in batches, and how bursts are bought."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from placer.outputs.blocks import Cell, Grid, Grids, Row
from placer.plan.rows import BurstOption, Order, OrderChange, OrderKind
from placer.plan.slices import State, grouped
from placer.procurement.orders import month_text
from placer.scenario.periods import first_month
from placer.wording import (
    MISSING,
    amount,
    counted,
    currency,
    in_series,
    listed,
    number,
    significant,
    usd,
    whole_money,
)

MOST_BATCHES = 14
MOST_TICKS = 5

NAMES: Mapping[OrderKind, str] = {
    "campus": "campuses",
    "power": "power",
    "building": "buildings",
    "gpus": "GPUs",
    "optics": "optics",
    "line_system": "line systems",
    "switches": "switches",
    "ports": "ports",
    "transport": "transport",
    "racks": "hut racks",
    "site": "sites",
    "wavelength": "wavelengths",
    "mofn": "MOFN",
    "dark_lease": "dark fiber",
    "iru": "IRU",
    "build": "new conduit",
    "burst_right": "burst rights",
}


@dataclass(frozen=True)
class Batch:
    """Orders of one kind that are due together."""

    orders: list[Order]

    @property
    def first(self) -> Order:
        return self.orders[0]

    @property
    def months(self) -> tuple[int, int]:
        """When it is ordered and when it is needed. Without periods, service starts in month 0."""
        needed = 0 if self.first.period is None else first_month(self.first.period)
        return needed - ceil(self.first.lead_time_months), needed

    @property
    def one_off_usd(self) -> float:
        return sum(order.one_off_usd or 0 for order in self.orders)

    @property
    def usd_per_year(self) -> float:
        return sum(order.usd_per_year or 0 for order in self.orders)

    @property
    def what(self) -> str:
        kind, unit = self.first.kind, self.first.unit
        subjects = list(dict.fromkeys(order.subject for order in self.orders))
        if kind in ("campus", "site"):
            return f"{NAMES[kind]}: {listed(subjects, most=2)}"
        label = "" if NAMES[kind] == unit else f"{NAMES[kind]}: "
        if kind == "gpus":
            unit = f"{in_series(sorted({order.item or '' for order in self.orders}))} {unit}"
        where, count = ", ".join(subjects), len({(order.subject, order.routes) for order in self.orders})
        if count > len(subjects) or (count > 1 and len(where) > 30):
            on_routes = kind in ("dark_lease", "iru", "build", "racks")
            places = f"on {count} {'routes' if on_routes else 'links'}"
            where = f"at {count} campuses" if kind in ("gpus", "power", "building") else places
        return f"{label}{amount(sum(order.quantity for order in self.orders), unit)} ({where})"


def batches(orders: Sequence[Order]) -> list[Batch]:
    """The earliest first."""
    alike = grouped(
        orders,
        lambda row: (
            row.period,
            row.order_by,
            ceil(row.lead_time_months),
            row.kind,
            row.future,
            row.critical,
        ),
    )
    return sorted(map(Batch, alike.values()), key=lambda batch: batch.months)


class Timeline:
    """An axis of months that holds some batches."""

    def __init__(self, orders: Sequence[Order]) -> None:
        self.batches = batches(orders)
        end = max(batch.months[1] for batch in self.batches)
        self.start = min(self.batches[0].months[0], end - 1)
        self.months = end - self.start
        least = self.months / MOST_TICKS
        step = next((step for step in (1, 3, 6, 12, 24) if step >= least), 60 * ceil(least / 60))
        self.ticks = {
            month: str(-month) if orders[0].period is None else month_text(month)[: 4 if step >= 12 else None]
            for month in range(self.start + -self.start % step, end + 1, step)
        }


def first_to_sign(state: State) -> Grids:
    plan = state.whole
    if plan.periods and plan.orders:
        shared = batches([order for order in plan.orders if order.future is None])
        kept = sorted(shared, key=lambda batch: not batch.first.critical)[:MOST_BATCHES]
        shown = [batch for batch in shared if batch in kept]
        yield Grid(
            f"What to sign first{', in every future' if plan.futures else ''} (* is on the critical path)",
            [_batch_row(batch) for batch in shown],
            notes=list(_left_out(plan.orders, sum(len(batch.orders) for batch in shown))),
            most=MOST_BATCHES,
        )


def longest_lead(state: State) -> Grids:
    plan = state.whole
    if not plan.periods and (critical := [order for order in plan.orders if order.critical]):
        kinds = " and ".join(dict.fromkeys(NAMES[order.kind] for order in critical))
        months = amount(ceil(critical[0].lead_time_months), "months")
        rest = f"orders.csv lists {counted(len(plan.orders), 'order')}"
        words = f"{kinds[0].upper()}{kinds[1:]}, {months} before service; {rest}."
        yield Grid("What to sign first", [], notes=[words])


def _left_out(orders: Sequence[Order], shown: int) -> Iterator[str]:
    waiting = [order for order in orders if order.future]
    if rest := len(orders) - len(waiting) - shown:
        yield f"and {counted(rest, 'more order')} in orders.csv"
    if waiting:
        first = min(order.order_by or "" for order in waiting)
        yield f"Depending on the future: {counted(len(waiting), 'order')} in orders.csv, the first by {first}"


def _batch_row(batch: Batch) -> Row:
    return {
        "": "*" if batch.first.critical else "",
        "Order by": batch.first.order_by or MISSING,
        "For": str(batch.first.period),
        "What": batch.what,
        ">One-off": usd(batch.one_off_usd or None),
        ">A year": usd(batch.usd_per_year or None),
    }


def one_by_one(timeline: Timeline) -> Grid:
    rows: list[Row] = [
        {
            "For": Cell(order.subject, "\n".join(filter(None, (via(order), order.note)))),
            "Order by": order.order_by,
            "Lead time": amount(order.lead_time_months, "months"),
            "Kind": NAMES[order.kind],
            "Item": order.item,
            "Provider": order.provider,
            ">Quantity": amount(order.quantity, order.unit),
            f">One-off, {currency().code}": whole_money(order.one_off_usd or None),
            f">{currency().code} a year": whole_money(order.usd_per_year or None),
        }
        for batch in timeline.batches
        for order in batch.orders
    ]
    return Grid(f"{counted(len(rows), 'order')}, one by one", rows, most=0)


def via(order: Order | OrderChange) -> str | None:
    """Parallel hops have the same two ends, and only their routes tell them apart."""
    return f"via {', '.join(order.routes)}" if order.routes not in ((), (order.subject,)) else None


def bursts(state: State) -> Grids:
    future = state.when.future
    if options := [option for option in state.whole.burst_options if option.future == future]:
        latest = [_p95(option) for option in {option.flow: option for option in options}.values()]
        title = f"Bursts{f' ({future})' if future else ''}, in Gb/s and {currency().code} a year"
        yield Grid(title, [_burst_row(option) for option in options], notes=latest[:4])


def _label(option: BurstOption) -> str:
    return option.flow if option.period is None else f"{option.flow}, {option.period}"


def _burst_row(option: BurstOption) -> Row:
    return {
        "Flow": _label(option),
        ">Steady": number(option.steady_gbps),
        ">Peak": number(option.peak_gbps),
        ">Owned": number(option.owned_gbps),
        ">Its cost": whole_money(option.owned_usd_per_year),
        ">Rights": number(option.rights_gbps),
        ">Their cost": whole_money(option.rights_usd_per_year),
        ">95th-pct\nbilled": number(option.p95_billed_gbps),
        ">Its bill": whole_money(option.p95_usd_per_year),
    }


def _p95(option: BurstOption) -> str:
    peaks = f"{_label(option)}: at {significant(option.peak_hours_per_month)} h of peak a month"
    if not option.p95_uncarried_tb_per_month:
        return f"{peaks}, 95th-percentile billing charges only the steady rate."
    steady = (
        "the steady rate" if option.p95_steady_usd_per_year is None else usd(option.p95_steady_usd_per_year)
    )
    lost = number(option.p95_uncarried_tb_per_month)
    return f"{peaks}, keeping the 95th-percentile bill at {steady} leaves {lost} TB a month uncarried."
