"""What an earlier plan had signed for by a date, what a new plan owes on that, and how their orders differ.

An order is signed once its month has come. It is installed once its period has begun, unless it is for a
campus that then turns out to have no power. What is signed is paid for, used or not, unless it is cancelled
before it is installed, at the charge that its row gives. GPUs that are not installed can go to any campus.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

from placer.plan import slices
from placer.plan.model import Plan
from placer.plan.rows import Order, OrderChange
from placer.plan.slices import When, grouped
from placer.prices import annuity_usd
from placer.procurement.stocks import ends, existing, history
from placer.procurement.tariffs import LEASED, Article, Stock
from placer.scenario.model import Scenario
from placer.scenario.periods import first_month
from placer.scenario.timeline import TreeNode, tree_nodes

OF_A_CAMPUS = ("campus", "power", "building")
DARK = ("dark_lease", "iru", "build")
_ROWS = {"optics": "optics", "line_system": "line_systems", "switches": "switches", "transport": "transports"}
_NEVER_SIGNED = ("racks", "site", "burst_right")
NOISE = 1e-4


class Thing(NamedTuple):
    """An article, as two scenarios both know it. With no subject: GPUs at any campus."""

    kind: str
    subject: str | None
    item: str | None = None
    routes: tuple[str, ...] = ()

    @classmethod
    def of(cls, article: Article | Order | OrderChange) -> "Thing":
        return cls(article.kind, article.subject, article.item, article.routes)


Amounts = Mapping[When, float]


@dataclass(frozen=True)
class Commitment:
    thing: Thing
    signed: Amounts
    installed: Amounts
    usd_per_year: float
    """For each unit."""
    fixed_usd_per_year: float
    """For having any."""
    cancellation_usd: float | None

    def due(self, when: When, cancelled: float) -> float:
        return max(self.installed[when], self.signed[when] - cancelled)

    def fixed_usd(self, when: When) -> float:
        """What is owed where the plan has none. A cancellation ends it."""
        is_bound = self.installed[when] or (self.signed[when] and self.cancellation_usd is None)
        return self.fixed_usd_per_year if is_bound else 0


class Owed(NamedTuple):
    cancelled: Mapping[Thing, float]
    cancellation_usd: float
    unused_usd_per_year: float
    usd_per_year: float
    """Both, as a level yearly amount."""


@dataclass(frozen=True)
class OrderBook:
    month: int
    commitments: Sequence[Commitment]
    """The GPUs at each campus come before those at any."""
    weights: Amounts
    """Of each tree node in a level yearly cost."""
    years: float

    def owed(self, scenario: Scenario, plan: Plan) -> Owed:
        """With the cancellations that cost least."""
        held, cancelled, charges_usd, unused_usd = _holdings(scenario, plan), {}, 0.0, 0.0
        for each in self.commitments:
            has = {when: held[when].get(each.thing, 0) for when in self.weights}

            def idle_usd(count: float, each: Commitment = each, has: Amounts = has) -> float:
                return sum(
                    weight * each.usd_per_year * max(0, each.due(when, count) - has[when])
                    + weight * each.fixed_usd(when) * (not has[when])
                    for when, weight in self.weights.items()
                )

            charge, corners = each.cancellation_usd, [0.0]
            if charge is not None:
                corners += sorted(
                    max(0, each.signed[w] - max(has[w], each.installed[w])) for w in self.weights
                )
            count = cancelled[each.thing] = min(
                corners, key=lambda n: idle_usd(n) + n * (charge or 0) / self.years
            )
            charges_usd, unused_usd = charges_usd + count * (charge or 0), unused_usd + idle_usd(count)
            if each.thing.kind == "gpus" and each.thing.subject:
                for when in self.weights:
                    # Those that stand idle are counted here, so the pool must not count them again.
                    held[when][each.thing._replace(subject=None)] += max(0, each.installed[when] - has[when])
        return Owed(cancelled, charges_usd, unused_usd, unused_usd + charges_usd / self.years)


def _holdings(scenario: Scenario, plan: Plan) -> dict[When, dict[Thing, float]]:
    found = {}
    for tree_node, state, stocks in history(slices.states(scenario, plan)):
        held: dict[Thing, float] = defaultdict(float)
        for article, stock in stocks.items():
            held[Thing.of(article)] += stock.tariff.billed(stock.quantity)
            held[Thing("gpus", None, article.item)] += stock.quantity * (article.kind == "gpus")
        for row in state.campuses:
            # Energy that is taken meets a larger contract than the plan would sign by itself.
            if fraction := scenario.index.campuses[row.id].take_or_pay_fraction:
                thing = Thing("power", row.id)
                held[thing] = max(held[thing], (row.mean_power_mw or 0) / fraction)
        found[When.of(tree_node)] = held
    return found


def order_book(scenario: Scenario, earlier_scenario: Scenario, earlier: Plan, month: int) -> OrderBook:
    """For the periods and futures of `scenario`, at the prices of the earlier plan."""
    past = {tree_node: stocks for tree_node, _, stocks in history(slices.states(earlier_scenario, earlier))}
    nodes = {When.of(each): each for each in tree_nodes(scenario)}
    chains = {when: _chain(past, tree_node) for when, tree_node in nodes.items()}
    sunk, commitments = existing(earlier_scenario), []
    articles = {article: stock for stocks in past.values() for article, stock in stocks.items()}
    for article, stock in articles.items():
        if article.kind in _NEVER_SIGNED:
            continue
        signed, installed = {}, {}
        for when, tree_node in nodes.items():
            series = [(then.month, stocks.get(article)) for then, stocks in chains[when]]
            ordered = _by(series, month + ceil(article.lead_time_months), tree_node.month, article, stock)
            there = _by(series, month, tree_node.month, article, stock)
            is_late = _is_late(scenario, article, month)
            is_void = article.kind in OF_A_CAMPUS and _is_dark(tree_node.scenario, article.subject)
            signed[when] = 0 if is_void else ordered
            installed[when] = (
                0
                if is_void
                else min(there, sunk[article].quantity if article in sunk else 0)
                if is_late
                else there
            )
        commitments.append(_commitment(scenario, stock, signed, installed))
    years = sum(each.probability * each.discounted_years for each in nodes.values())
    weights = {when: each.probability * each.discounted_years / years for when, each in nodes.items()}
    return OrderBook(
        month, [each for each in _with_pools(commitments) if any(each.signed.values())], weights, years
    )


def _chain(
    past: Mapping[TreeNode, Mapping[Article, Stock]], now: TreeNode
) -> list[tuple[TreeNode, Mapping[Article, Stock]]]:
    """The earlier plan's periods so far, in the same future or else its likeliest."""
    future = max(past, key=lambda each: (each.future == now.future, each.probability)).future
    return [
        (then, stocks) for then, stocks in past.items() if then.future == future and then.month <= now.month
    ]


def _by(
    series: Sequence[tuple[int, Stock | None]], month: int, now: int, article: Article, stock: Stock
) -> float:
    """Of what the earlier plan holds now, as much as it held in the last period that begins by this month."""
    amounts = [(start, each.tariff.billed(each.quantity) if each else 0) for start, each in series]
    begun = [(start, amount) for start, amount in amounts if start <= month]
    if not begun:
        return 0
    if article.kind not in LEASED:
        return min(begun[-1][1], amounts[-1][1])
    term_months, before = 12 * (stock.tariff.life_years or 0), [0, *(amount for _, amount in begun)]
    running = (
        max(0, amount - had)
        for (start, amount), had in zip(begun, before, strict=False)
        if now < start + term_months
    )
    return min(amounts[-1][1], begun[-1][1] if begun[-1][0] == now else sum(running))


def _is_dark(scenario: Scenario, node: str) -> bool:
    campus = scenario.index.campuses.get(node)
    return node not in scenario.index.nodes or bool(campus and not campus.power_mw)


def _is_late(scenario: Scenario, article: Article | Order, month: int) -> bool:
    """Whether it was to stand at a campus that has had no power by this month."""
    places: Iterable[str] = [article.subject] if article.kind in (*OF_A_CAMPUS, "gpus") else []
    if article.kind in _ROWS and article.routes and scenario.index.routes.keys() >= set(article.routes):
        places = ends(scenario, article.routes)
    so_far = [
        each.scenario
        for each in tree_nodes(scenario)
        if each.month <= max(month, first_month(scenario.periods[0]))
    ]
    return any(all(_is_dark(then, place) for then in so_far) for place in places)


def _commitment(scenario: Scenario, stock: Stock, signed: Amounts, installed: Amounts) -> Commitment:
    tariff, thing = stock.tariff, Thing.of(stock.article)
    unit_usd = tariff.unit_usd_per_year + annuity_usd(scenario, tariff.unit_one_off_usd, tariff.life_years)
    fixed_usd = tariff.fixed_usd_per_year + annuity_usd(scenario, tariff.first_one_off_usd, tariff.life_years)
    if thing.kind == "campus":
        unit_usd, fixed_usd = fixed_usd, 0
    return Commitment(thing, signed, installed, unit_usd, fixed_usd, _charge_usd(scenario, thing))


def _charge_usd(scenario: Scenario, thing: Thing) -> float | None:
    """A campus's charge covers its power and its buildings, and a lease's its ports."""
    index, row = scenario.index, None
    if thing.kind in (*OF_A_CAMPUS, *DARK, *LEASED, "ports"):
        table = (
            index.campuses
            if thing.kind in OF_A_CAMPUS
            else index.routes
            if thing.kind in DARK
            else index.leases
        )
        row = table.get(thing.subject or "")
    else:
        row = getattr(index, _ROWS.get(thing.kind, "accelerators")).get(thing.item)
    charge: float | None = getattr(row, "cancellation_usd", None)
    return 0 if charge and thing.kind in ("power", "building", "ports") else charge


def _with_pools(commitments: Sequence[Commitment]) -> Iterator[Commitment]:
    gpus = [each for each in commitments if each.thing.kind == "gpus"]
    yield from (each for each in commitments if each.thing.kind != "gpus")
    yield from (replace(each, signed=each.installed) for each in gpus)
    for item, alike in grouped(gpus, lambda each: each.thing.item).items():
        yield replace(
            alike[0],
            thing=Thing("gpus", None, item),
            signed={when: sum(each.signed[when] for each in alike) for when in alike[0].signed},
            installed={when: sum(each.installed[when] for each in alike) for when in alike[0].signed},
        )


@dataclass
class _Unmatched:
    order: Order
    left: float


def order_changes(
    scenario: Scenario, earlier_scenario: Scenario | None, earlier: Plan, plan: Plan, book: OrderBook | None
) -> tuple[OrderChange, ...]:
    """Each order of either plan, once. One that every future has is listed with none."""
    futures: list[str | None] = [each.id for each in plan.futures] or [None]
    cancelled = book.owed(scenario, plan).cancelled if book else {}
    there, found = _existing(scenario) - (_existing(earlier_scenario) if earlier_scenario else Counter()), []
    for future in futures:
        alike = max(earlier.futures, key=lambda each: (each.id == future, each.probability), default=None)
        old = [row for row in earlier.orders if row.future in (None, alike and alike.id)]
        new = [row for row in plan.orders if row.future in (None, future)]
        found.append(list(_Matching(scenario, old, new, book, dict(cancelled), there).changes()))
    common = [row for row in found[0] if all(row in each for each in found)]
    own = (
        row.model_copy(update={"future": future})
        for future, rows in zip(futures, found, strict=True)
        for row in rows
        if row not in common
    )
    return (*common, *own)


def _existing(scenario: Scenario) -> Counter[Thing]:
    return Counter({Thing.of(article): stock.quantity for article, stock in existing(scenario).items()})


class _Matching:
    """Like for like first, then GPUs to another campus, then the same thing at another date."""

    def __init__(
        self,
        scenario: Scenario,
        old: Sequence[Order],
        new: Sequence[Order],
        book: OrderBook | None,
        cancelled: dict[Thing, float],
        there: Mapping[Thing, float],
    ) -> None:
        self._scenario, self._book, self._cancelled = scenario, book, cancelled
        self._old, self._new = ([_Unmatched(row, row.quantity) for row in each] for each in (old, new))
        self._there = dict(there)

    def _was(self, order: Order) -> str | None:
        if not (self._book and order.period and order.order_by):
            return None
        month = self._book.month
        if first_month(order.period) <= month and not _is_late(self._scenario, order, month):
            return "installed"
        is_signed = first_month(order.period) - ceil(order.lead_time_months) <= month
        return "signed" if is_signed and order.kind not in _NEVER_SIGNED else "planned"

    def changes(self) -> Iterator[OrderChange]:
        def anywhere(order: Order) -> object:
            return (order.kind, order.item) if order.kind == "gpus" else Thing.of(order)

        yield from self._pair("keep", lambda order: (Thing.of(order), order.period))
        yield from self._past()
        yield from self._pair("change", lambda order: (anywhere(order), order.period))
        yield from self._pair("change", Thing.of)
        yield from self._pair("change", anywhere)
        for line in self._old:
            yield from self._dropped(line)
        for line in (line for line in self._new if line.left > NOISE):
            yield _row("add", line.order, line.left, late_months=self._late_months(line.order))

    def _pair(self, action: str, key: Any) -> Iterator[OrderChange]:
        waiting = grouped(self._new, lambda line: key(line.order))
        for old in self._old:
            was = self._was(old.order)
            for new in waiting.get(key(old.order), ()):
                is_moved = new.order.subject != old.order.subject
                if (quantity := min(old.left, new.left)) > NOISE and not (is_moved and was == "installed"):
                    old.left, new.left = old.left - quantity, new.left - quantity
                    is_sooner = action == "change" and (new.order.order_by or "") < (old.order.order_by or "")
                    if was == "installed" and not is_sooner:
                        yield _row("keep", old.order, quantity, was=was)
                        continue
                    yield _row(
                        action,
                        new.order,
                        quantity,
                        was=was,
                        earlier_subject=old.order.subject if is_moved else None,
                        earlier_period=old.order.period if old.order.period != new.order.period else None,
                        late_months=self._late_months(new.order) if is_sooner else None,
                    )

    def _past(self) -> Iterator[OrderChange]:
        """What the scenario says is there already needs no order."""
        for old in self._old:
            thing = Thing.of(old.order)
            if (quantity := min(old.left, self._there.get(thing, 0))) > NOISE:
                old.left, self._there[thing] = old.left - quantity, self._there[thing] - quantity
                yield _row("keep", old.order, quantity, was="installed")

    def _dropped(self, line: _Unmatched) -> Iterator[OrderChange]:
        order, was, left = line.order, self._was(line.order), line.left
        thing = Thing("gpus", None, order.item) if order.kind == "gpus" else Thing.of(order)
        is_void = order.kind in OF_A_CAMPUS and all(
            _is_dark(m.scenario, order.subject) for m in tree_nodes(self._scenario)
        )
        if was in (None, "planned") or is_void:
            yield from [_row("cancel", order, left, was=was)] * (left > NOISE)
            return
        if was == "signed" and (quantity := min(left, self._cancelled.get(thing, 0))) > NOISE:
            left, self._cancelled[thing] = left - quantity, self._cancelled[thing] - quantity
            charge_usd = quantity * (_charge_usd(self._scenario, thing) or 0)
            yield _row("cancel", order, quantity, was=was, cancellation_usd=charge_usd)
        if left > NOISE:
            yield _row("keep", order, left, was=was, is_unused=True)

    def _late_months(self, order: Order) -> int | None:
        if not (self._book and order.period):
            return None
        return max(0, self._book.month - first_month(order.period) + ceil(order.lead_time_months)) or None


def _row(action: Any, order: Order, quantity: float, **more: Any) -> OrderChange:
    same = {
        name: getattr(order, name)
        for name in ("period", "kind", "subject", "item", "routes", "unit", "order_by")
    }
    return OrderChange(action=action, quantity=round(quantity, 4), **same, **more)
