"""The goal of a plan that follows an earlier one: the IT MW that it moves, and what it owes on orders."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from placer import prices
from placer.limits import Part
from placer.physics import day
from placer.physics.fleet import least_mean_it_mw
from placer.plan import slices
from placer.plan.model import Plan
from placer.plan.moves import by_place, mean_it_mw, moved_it_mw
from placer.plan.rows import Placement
from placer.plan.slices import When, grouped
from placer.procurement.signed import DARK, OrderBook, Thing
from placer.procurement.tariffs import LEASED
from placer.scenario.model import Scenario
from placer.scenario.workloads import Inference, Load, Preemptible, Training, Workload
from placer.solver.candidates.horizon import Horizon
from placer.solver.model.campuses import Campuses
from placer.solver.model.exact import ExactModel
from placer.solver.model.formulation import Formulation
from placer.solver.model.goals import Goal, uncommitted_usd
from placer.solver.model.investment import Variables
from placer.solver.model.model import Expr, total

STEERING_USD = 1e8
"""For one IT MW moved, in a model. It outweighs a campus, and a MW of overflow outweighs it."""
RANKING_USD = 1e13
"""The same between finished plans, where one GPU outweighs any cost."""
SAME_MW = 1e-6


@dataclass(frozen=True)
class Stability(Goal):
    """The least cost plus `priced` moves; or first the least `moves`, and then their least `cost`."""

    earlier: Plan
    shrunk: Collection[str]
    """The workloads that ask for less than they did."""
    book: OrderBook | None
    aim: Literal["priced", "moves", "cost"]
    usd_per_mw: float = 0
    allowed_mw: float = 0
    """The moves that do not count: as many as no plan can avoid, or as the best plan has."""
    network_weight = 1.0

    def make_room(self, horizon: Horizon) -> None:
        """Lets the horizon's models keep a service's GPUs where they were, even if it has no use for them."""
        for tree_node, inputs in horizon.inputs.items():
            before = grouped(slices.nearest(self.earlier, tree_node).placements, lambda row: row.workload)
            inputs.earlier_mw = {
                (name, *place): mw for name, rows in before.items() for place, mw in by_place(rows).items()
            }

    def score_usd(self, plan: Plan, horizon: Horizon) -> float:
        usd_per_mw = self.usd_per_mw if self.aim == "priced" else RANKING_USD * horizon.price_scale
        beyond_mw = self.moved_mw(plan, horizon.scenario) - self.allowed_mw
        owed_usd = self.book.owed(horizon.scenario, plan).usd_per_year if self.book else 0
        return uncommitted_usd(plan, horizon) + owed_usd + usd_per_mw * beyond_mw * (beyond_mw > 2 * SAME_MW)

    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        model = formulation.model
        steering_usd = STEERING_USD * model.horizon.price_scale
        beyond_mw = model.continuous("moved_beyond_mw", 0 if proves and self.aim == "cost" else None)
        model.require("moves", beyond_mw >= self._moved_mw(formulation, proves) - self.allowed_mw - SAME_MW)
        if proves and self.aim == "moves":
            return steering_usd * beyond_mw
        usd = (self.usd_per_mw if self.aim == "priced" else steering_usd) * beyond_mw
        return model.cost() + usd + (total(_owed_usd(formulation, self.book)) if self.book else 0)

    def least_moved_mw(self, bound_usd: float, horizon: Horizon) -> float:
        """From a bound on the aim `moves`."""
        return self.allowed_mw + bound_usd / (STEERING_USD * horizon.price_scale)

    def moved_mw(self, plan: Plan, scenario: Scenario) -> float:
        return moved_it_mw(self.earlier, plan, day.shares(scenario))

    def _moved_mw(self, formulation: Formulation, proves: bool) -> Expr:
        model, most = formulation.model, dict[str, Expr]()
        for tree_node, campuses in formulation.campuses.items():
            before = grouped(slices.nearest(self.earlier, tree_node).placements, lambda row: row.workload)
            for workload in (each for each in campuses.inputs.running if each.id in before):
                if workload.id not in most:
                    most[workload.id] = model.continuous("moved_mw")
                lost_mw = _lost_mw(formulation, campuses, workload, before[workload.id], proves)
                shrank_mw = _shrank_mw(
                    campuses, workload, before[workload.id], proves, workload.id in self.shrunk
                )
                model.require("moves", most[workload.id] >= lost_mw - shrank_mw)
        return total(most.values())


def _lost_mw(
    formulation: Formulation, campuses: Campuses, workload: Workload, rows: Sequence[Placement], proves: bool
) -> Expr:
    """A row's IT MW is that of its busiest slice, which a model for plans takes to be the one that it was."""
    model, views, losses = campuses.model, campuses.slices, []
    busiest: dict[tuple[str, str], int] = {
        (r.stage, r.campus): r.gpus_by_slice.index(max(r.gpus_by_slice)) for r in rows if r.gpus_by_slice
    }
    for (stage, campus), before_mw in by_place(rows).items():
        is_open = (
            proves and campus in campuses.hosts[workload.id] and not isinstance(workload, Training | Load)
        )
        own = views if is_open else [views[busiest.get((stage, campus), 0) % len(views)]]
        placed = [each.workload_mw(campus, (workload.id,), Part((stage,))) for each in own]
        if is_open and isinstance(workload, Preemptible):
            # A plan counts a GPU that it uses in part.
            gpu_mw = prices.gpu_mw(campuses.scenario, workload)
            new = model.integer if isinstance(formulation, ExactModel) else model.continuous
            touched = [new("gpus_touched") for _ in placed]
            for gpus, mw in zip(touched, placed, strict=True):
                model.require("moves", gpus <= mw / gpu_mw + 1 - 1e-4)
            placed = [gpu_mw * gpus for gpus in touched]
        chosen = zip(placed, model.one_of("busiest_slice_of", len(placed)), strict=True)
        shortfalls = (before_mw * is_busiest - mw for mw, is_busiest in chosen)
        losses.append(Variables(model, whole=False).highest("lost_mw", 0, *shortfalls))
    return total(losses)


def _shrank_mw(
    campuses: Campuses, workload: Workload, rows: Sequence[Placement], proves: bool, has_shrunk: bool
) -> Expr:
    """Whether a service shrinks depends on its GPUs. A model for plans goes by its demand."""
    model, scenario = campuses.model, campuses.scenario
    before_mw, before_mean_mw = sum(row.it_mw for row in rows), mean_it_mw(rows, day.shares(scenario))
    most_mw = before_mw * (1 - least_mean_it_mw(scenario, workload) / before_mean_mw) if before_mean_mw else 0
    if most_mw <= 0 or not (
        isinstance(workload, Inference) or len(getattr(workload, "accelerators", ())) > 1
    ):
        return max(0, most_mw)
    hosts = campuses.hosts[workload.id]
    by_mw = before_mw * (
        1 - total(campuses.workload_mw(each, (workload.id,)) for each in hosts) / before_mean_mw
    )
    if not proves:
        return by_mw if has_shrunk else 0
    shrank_mw, shrinks = model.continuous("shrank_mw", most_mw), model.binary("shrinks")
    growth_mw = before_mw / before_mean_mw * sum(map(campuses.inputs.it_mw, hosts))
    model.require("moves", shrank_mw <= most_mw * shrinks)
    model.require("moves", shrank_mw <= by_mw + growth_mw * (1 - shrinks))
    return shrank_mw


def _owed_usd(formulation: Formulation, book: OrderBook) -> Iterator[Expr]:
    """As `OrderBook.owed`, for the things that the model has."""
    model, least = formulation.model, Variables(formulation.model, whole=False)
    idle_gpus: dict[tuple[When, str | None], list[Expr]] = {}
    for each in book.commitments:
        thing, charge_usd = each.thing, each.cancellation_usd
        cancelled = 0 if charge_usd is None else model.continuous("cancelled", max(each.signed.values()))
        yield cancelled * (charge_usd or 0) / book.years
        for tree_node, campuses in formulation.campuses.items():
            when = When.of(tree_node)
            if not each.signed.get(when) or (held := _held(formulation, campuses, thing)) is None:
                continue
            count, any_held = held
            if thing.kind == "gpus" and not thing.subject:
                count = count + total(idle_gpus.get((when, thing.item), ()))
            unused = least.highest(
                "unused", 0, each.installed[when] - count, each.signed[when] - cancelled - count
            )
            if thing.kind == "gpus" and thing.subject:
                idle_gpus.setdefault((when, thing.item), []).append(unused)
            usd = each.usd_per_year * unused + each.fixed_usd(when) * (1 - any_held)
            yield book.weights[when] * usd


def _held(formulation: Formulation, campuses: Campuses, thing: Thing) -> tuple[Expr, Expr] | None:
    """How much of it, and 1 if any. None where the model cannot tell."""
    kind, subject, network, tree_node = thing.kind, thing.subject or "", campuses.network, campuses.tree_node
    if kind == "gpus":
        owned = (each for campus, each in campuses.owned_gpus.items() if subject in ("", campus))
        return total(each.get(thing.item or "", 0) for each in owned), 1
    if kind == "campus":
        return campuses.opened_so_far.get(subject, 0), 1
    if kind in ("power", "building"):
        series = (
            formulation.investments.contracts_mw if kind == "power" else formulation.investments.built_it_mw
        )
        return (series[subject][tree_node], 1) if subject in series else None
    if not isinstance(formulation, ExactModel):
        return None
    if kind in DARK:
        return network.billed_pairs.get(subject, 0), network.route_lit.get(subject, 0)
    if kind in LEASED:
        return network.billed_wavelengths.get(subject, 0), network.lease_taken.get(subject, 0)
    if kind == "ports":
        return 2 * network.ports.get(subject, 0), 1
    routes = {*thing.routes}
    if kind == "optics":
        counts = (
            n
            for (line, _, optic), n in network.wavelengths.items()
            if (optic, {*line.routes}) == (thing.item, routes)
        )
        return 2 * total(counts), 1
    if kind == "line_system":
        lit = (
            (line, pairs)
            for ((*lines, _), plant), pairs in network.pairs.items()
            if plant.line_system and plant.line_system.id == thing.item
            for line in filter(None, lines)
        )
        return total(pairs for line, pairs in lit if {*line.routes} == routes), 1
    return None
