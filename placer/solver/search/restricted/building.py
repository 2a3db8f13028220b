"""A constructive heuristic with repair: a tentative placement gets its amounts, and then its network.

Where the network overfills a campus or a cut, the amounts are chosen again with that in mind. What cannot be
repaired so is a lesson for the master problem.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pyomo.core import value

from placer.physics.delay import equipment_rtt_ms
from placer.physics.traffic import ServiceLevel
from placer.scenario.timeline import TreeNode
from placer.solver.assembly.design import Designs, HeldPath, RoutedCircuit
from placer.solver.assembly.reading import NOISE, read_design
from placer.solver.candidates.candidate_hops import (
    CandidateHop,
    LitHop,
    RegenGraph,
    Section,
    Step,
    handoffs,
    providers_along,
)
from placer.solver.candidates.cut_sets import Bottleneck
from placer.solver.candidates.routers import GuidedRouter, Lines
from placer.solver.candidates.transmissions import TransmissionOption
from placer.solver.graph.fiber import SimplePath
from placer.solver.mip.highs import Solver, Values
from placer.solver.mip.linear import UNTIL_NONE, Fixed, Linear
from placer.solver.mip.tree import Decisions, dive
from placer.solver.model.bottlenecks import OVERFILL_USD, Bottlenecks, Stream
from placer.solver.model.campuses import Campuses
from placer.solver.model.circuits import CircuitVars
from placer.solver.model.exact import Workloads
from placer.solver.model.formulation import Formulation
from placer.solver.model.model import LAST_TO_ROUND, Constraint, Decision, Expr, total
from placer.solver.model.relaxed import TentativePlacement
from placer.solver.search.incumbent import Built, Search
from placer.solver.search.network.congestion import MARGIN, route_gbps
from placer.solver.search.network.designer import Designer
from placer.solver.search.network.links import Routing, simple_path_of
from placer.solver.search.restricted.mip import DIVE, expected_network, scope_of, tidy, with_whole_gpus
from placer.solver.search.tuning import Building

log = logging.getLogger("placer.solve")


@dataclass
class Attempt:
    """The result of building a tentative placement: a plan, or what stood in the way."""

    built: Built | None = None
    designer: Designer | None = None
    short_mw: Mapping[str, float] = field(default_factory=dict)
    """By campus: IT MW that whole replicas and optics lacked."""
    bottlenecks: list[Bottleneck] = field(default_factory=list)
    link_gbps: dict[tuple[str, str, str], float] = field(default_factory=dict)
    """By job and ends: what its links still needed at a bottleneck."""
    cap_weight: float = 0
    """The next `Lessons.cap_weight`, if its network fitted the routes but not a rule that limits fiber."""

    @property
    def names_a_cause(self) -> bool:
        """Whether the next placement can learn from it. If not, the restricted MIP may yet build this one."""
        return bool(self.short_mw or self.bottlenecks or self.cap_weight)


def build(
    search: Search,
    tentative: TentativePlacement,
    work_s: float,
    repair_s: float,
    lessons: "Lessons | None" = None,
) -> Attempt:
    """Builds a tentative placement, with `work_s` for a better network and `repair_s` for a feasible one."""
    attempt, lessons, breadth = Attempt(), lessons or Lessons(), 0
    for _ in range(Building.MOST_REPAIRS):
        allocation = Allocation(search, tentative, breadth, lessons)
        designs = allocation.solve()
        attempt.short_mw = allocation.overflow_mw() if designs else {}
        log.debug("%.1f s: allocated, short of %s", search.clock.elapsed_s, designs and attempt.short_mw)
        if designs and allocation.overfills():
            links = (each for each in designs.circuits if each.sla.kind == "training")
            attempt.link_gbps |= {(each.sla.owner or "", each.a, each.b): each.gbps for each in links}
        if not (designs and allocation.workloads_fit()) or (attempt.bottlenecks and allocation.overfills()):
            if breadth >= Building.WIDER:
                break
            breadth = Building.WIDER
            continue
        designer = attempt.designer = Designer(search, designs, attempt.designer)
        # Power for the optics is found afterwards, as avoiding full campuses can cost a network dear.
        designer.construct(
            work_s, repair_s, bool(lessons.optics_mw or lessons.routing), bool(lessons.routing)
        )
        attempt.built = designer.offer()
        if (hops := designer.hops) and hops.loading.breaks_a_cap and not hops.loading.overload:
            heavier = max(lessons.cap_weight, 1) * Building.FOR_A_BROKEN_CAP
            attempt.cap_weight = min(heavier, Building.HEAVIEST_CAP)
        if attempt.built or designer.unroutable or attempt.cap_weight:
            break
        if designer.bottlenecks:
            log.debug("%.1f s: the traffic overfills its routes", search.clock.elapsed_s)
            breadth = max(breadth, Building.WIDER)
            attempt.bottlenecks += designer.bottlenecks
            lessons.bottlenecks += designer.bottlenecks
        elif networked := designer.designs():
            for campus, mw in _optics_mw(networked).items():
                lessons.optics_mw[campus] = max(
                    lessons.optics_mw.get(campus, 0), Building.SPARE_FOR_OPTICS * mw
                )
    return attempt


def _optics_mw(designs: Designs) -> dict[str, float]:
    most: dict[str, float] = defaultdict(float)
    for design in designs.tree_nodes.values():
        drawn: dict[str, float] = defaultdict(float)
        for hop in design.hops:
            for end in hop.candidate.ends:
                drawn[end] += hop.wavelengths * hop.transmission.watts / 1e6
        most |= {end: max(most[end], mw) for end, mw in drawn.items()}
    return most


_UNKNOWN = TransmissionOption(math.inf, 0, 0)


@dataclass
class Lessons:
    """What placements that could not be built have shown. None of it is proof, so no bound rests on it."""

    routing: Routing = field(default_factory=dict)
    """One that fits scarce pairs and leases, for about these circuits."""
    is_tight: bool = False
    """Whether divisible work may need more campuses than it was given."""
    cap_weight: float = 0
    """A Lagrange multiplier on the rules that limit fiber."""
    bottlenecks: list[Bottleneck] = field(default_factory=list)
    optics_mw: dict[str, float] = field(default_factory=dict)
    """By campus: what the optics of the last network drew."""


class _Estimates(GuidedRouter):
    """A router whose paths are one step each, as slow as if they were regenerated at every node."""

    def _protected(self, simple_paths: Sequence[SimplePath], sla: ServiceLevel) -> Iterator[Lines]:
        return iter(())

    def _regen_graphs_along(
        self, lines: Lines, sla: ServiceLevel, working_rtt_ms: float
    ) -> Iterator[RegenGraph]:
        (simple_path,), scenario = lines, self.inputs.scenario
        hop_ms = max(map(equipment_rtt_ms, self.inputs.market.optics), default=0)
        rtt_ms = self.graph.total(self.graph.rtt_ms, simple_path) + hop_ms * (
            len(self._stops(simple_path)) - 1
        )
        rtt_ms = min(rtt_ms, sla.max_rtt_ms or math.inf)
        failures, providers = (
            self._failures(simple_path, {}),
            providers_along(scenario, simple_path, dict[Section, str]()),
        )
        if sla.provider_diverse:
            failures |= self._provider_losses(providers, {})
        step = Step(
            (simple_path.nodes[0], math.inf),
            (simple_path.nodes[-1], math.inf),
            CandidateHop(simple_path, None, rtt_ms, (), None),
        )
        yield RegenGraph(lines, (step,), failures, rtt_ms, rtt_ms, handoffs(providers))


class Allocation(Formulation):
    """The amounts of a tentative placement: whole replicas and GPUs, and each circuit's ends and rate.

    It is the exact model without hops. Each circuit has a few paths, at a price for each Gb/s.
    """

    def __init__(self, search: Search, tentative: TentativePlacement, breadth: int, lessons: Lessons) -> None:
        horizon = search.horizon
        self._search, self._usd, self._links = search, abs(tentative.usd), search.links
        self._lit, ends = expected_network(horizon, tentative)
        super().__init__(horizon)
        self._workloads, self._bottlenecks, self._is_tight = {}, [], lessons.is_tight
        self._overfills: list[Expr] = []
        routers: dict[object, _Estimates] = {}
        known = [simple_path_of(each.a, path) for each, held in lessons.routing.items() for path in held]
        ever_open = tuple({c: None for each in tentative.tree_nodes.values() for c in each.open_campuses})
        for tree_node, campuses in self.campuses.items():
            inputs = campuses.inputs
            if inputs.map not in routers:
                usable = (each for each in known if inputs.graph.route_number.keys() >= set(each.routes))
                lines = [(way,) for each in usable for way in (each, each.reversed())]
                routers[inputs.map] = _Estimates(
                    inputs, self._links.candidate_hops, dict(self._lit), ends, 3 * breadth, lines
                )
            placed = tentative.tree_nodes[tree_node]
            if known and breadth >= Building.WIDER:
                # Work that moves between periods holds scarce routes to both places, so it may stay put.
                placed = replace(placed, open_campuses=ever_open)
            scope = scope_of(search, tree_node, placed, max(breadth, 1), lessons.is_tight)
            workloads = self._workloads[tree_node] = Workloads(campuses, scope, routers[inputs.map], True, {})
            self._price(campuses, workloads.circuits, lessons)
            if known:
                _regenerate_everywhere(campuses, workloads.circuits)
            streams = [Stream([each.a], [each.b], each.gbps, each.sla) for each in workloads.circuits]
            self._bottlenecks.append(Bottlenecks(campuses.model, inputs, streams, (), soft=True))
            for bottleneck in (*lessons.bottlenecks, *inputs.cut_sets.overfilled):
                self._bottlenecks[-1].add(bottleneck)
            campuses.allow_overflow(of_every_limit=False)
            campuses.assume_any_network(draws_power=False)
        if known:
            self._limit_routes()
        self.complete(whole=True)

    def _price(self, campuses: Campuses, circuits: Sequence[CircuitVars], lessons: Lessons) -> None:
        model, graph = campuses.model, campuses.inputs.graph
        route_usd, usd_per_gbps = campuses.inputs.price_bounds.route_usd, self._links.usd_per_gbps
        amplified = (each for each in campuses.inputs.market.technologies if each.line_system)
        ends_usd = Building.SHARE_AT_THE_ENDS * min((each.hop_usd_per_gbps for each in amplified), default=0)
        for circuit in circuits:
            opening_usd = []
            for regen_graph, gbps in circuit.held.items():
                routes = regen_graph.lines[0].routes
                along_usd = Building.OVER_FULL_PAIRS * sum(usd_per_gbps.get(route, 0) for route in routes)
                usd = circuit.sla.weight * (ends_usd + along_usd)
                model.pay("optics", usd * gbps)
                unlit = ((max(Building.SHARE_OF_A_LIT_ROUTE, 1 - self._lit.get(r, 0)), r) for r in routes)
                opening_usd.append(sum(share * route_usd[graph.route_number[r]] for share, r in unlit))
                for end in (circuit.a, circuit.b):
                    if end not in lessons.optics_mw:
                        campuses.optics_mw[end].append(Building.WATTS_PER_GBPS / 1e6 * gbps)
            model.pay("fiber", sum(sorted(opening_usd)[: 1 + circuit.has_spares]) * circuit.active)
            for cap in campuses.inputs.fiber_caps if lessons.cap_weight else ():
                counted_usd = cap.join_usd(circuit.a, circuit.b, circuit.has_spares)
                model.pay("fiber", lessons.cap_weight * counted_usd * circuit.active)
        for campus in campuses.inputs.scenario.campuses:
            if campus.power_mw and campus.id in lessons.optics_mw:
                campuses.optics_mw[campus.id].append(lessons.optics_mw[campus.id])

    def _limit_routes(self) -> None:
        """With enough paths to choose from, the amounts and the routing can fit the routes together.

        The network search gives a circuit the same paths in every tree node, so each path counts its peak.
        """
        held: dict[tuple[ServiceLevel, SimplePath], dict[TreeNode, Expr]] = defaultdict(dict)
        for tree_node, workloads in self._workloads.items():
            for circuit in workloads.circuits:
                for regen_graph, gbps in circuit.held.items():
                    on_path = held[circuit.sla, regen_graph.lines[0]]
                    on_path[tree_node] = on_path.get(tree_node, 0) + gbps
        loads = defaultdict[str, list[Expr]](list)
        for (sla, simple_path), on_path in held.items():
            peak_gbps, *others = on_path.values()
            if others:
                peak_gbps = 1000 * self.model.continuous("peak_tbps")
                for each in on_path.values():
                    self.model.require("peak_on_a_path", (each - peak_gbps) / 1000 <= 0)
            for route in simple_path.routes:
                loads[route].append(sla.weight * peak_gbps)
        for route, most_gbps in route_gbps(self._links).items():
            if route in loads and 0 < most_gbps < math.inf:
                self._overfills.append(over := self.model.continuous(Decision.OVERFILLED))
                self.model.penalise(Building.WEIGHT_OF_A_ROUTE * OVERFILL_USD * over)
                self.model.require(Constraint.BOTTLENECK, total(loads[route]) / most_gbps <= MARGIN + over)

    def solve(self) -> Designs | None:
        """Gives designs that have no hops yet, and may overflow a campus or a bottleneck."""
        search, model = self._search, self.model
        solver = Solver(model, search.objective_usd(self, False), search.clock)
        linear = Linear(solver, self._separate, lasting=(Constraint.BOTTLENECK,))
        if linear.solve({}, rounds=UNTIL_NONE).values is None:
            return None
        circuits = [each for workloads in self._workloads.values() for each in workloads.circuits]
        values = None
        room, overflows = solver.named(Decision.ROOM_TO_ROUND), solver.named(Decision.OVERFLOW_MW)
        roomy = dict.fromkeys(room, 1.0)
        strict = roomy | dict.fromkeys(overflows, 0.0)
        tries = [strict | dict.fromkeys(solver.numbers(self._overfills), 0.0)] if self._overfills else []
        tries.append(strict)
        if self._is_tight:
            # A dive closes campuses until the rest are full, and may then find no room for whole replicas.
            tries.append(strict | dict.fromkeys(solver.named(Decision.CAMPUS_OPEN), 1.0))
        for fixed in (*tries, roomy, dict.fromkeys(room, 0.0)):
            if (found := self._whole(solver, linear, fixed, fixed not in tries)) is not None:
                solver.load(values := found)
                if self.workloads_fit():
                    break
        if values is None:
            return None
        tidy(solver, values, circuits, search.horizon.price_scale)
        tree_nodes = {
            tree_node: read_design(
                workloads, self.investments, tree_node, lambda circuits: ([], list(map(_routed, circuits)))
            )
            for tree_node, workloads in self._workloads.items()
        }
        return Designs(tree_nodes, [])

    def _separate(self) -> None:
        for each in self._bottlenecks:
            each.separate()

    def _whole(self, solver: Solver, linear: Linear, fixed: Fixed, overflows: bool) -> Values | None:
        """A dive, from which HiGHS goes on if it has had to overflow. GPUs are rounded last."""
        order = [Decisions(solver.named(name), optional, Building.BATCHES) for name, optional in DIVE]
        limits = {column: (each, each) for column, each in fixed.items()}
        dived = dive(linear, order, limits).values
        if dived is None and self._is_tight and not overflows:
            # Jobs that share full campuses cannot be rounded one at a time, so HiGHS gets their replicas.
            dived = dive(linear, order := order[:-1], limits).values
        if dived is None and not overflows:
            return None
        start = (
            {}
            if dived is None
            else {column: round(dived[column]) for each in order for column in each.columns}
        )
        seconds, gpus = (Building.ALLOCATION_S * math.sqrt(len(self.campuses)), solver.named(*LAST_TO_ROUND))
        found = solver.search(
            seconds,
            Building.ALLOCATION_GAP if overflows else 0,
            gap_usd=0 if overflows else Building.GAP_FOR_GPUS * self._usd,
            fixed=fixed if overflows else fixed | start,
            fractional=gpus,
            start=start,
            patience=4,
            quick=True,
        )
        if gpus and found.values is not None:
            found = with_whole_gpus(solver, found.values, seconds / 4, Building.GAP_FOR_GPUS * self._usd)
        return found.values

    def overflow_mw(self) -> dict[str, float]:
        """By campus, in IT MW, of the last solution."""
        found: dict[str, float] = {}
        for campuses in self.campuses.values():
            for campus, mw in campuses.overflow_mw.items():
                if value(mw) > 1e-7:
                    found[campus] = max(found.get(campus, 0), value(mw))
        return found

    def overfills(self) -> bool:
        return any(each.value > 2 * (1 - MARGIN) for each in self.model.variables[Decision.OVERFILLED])

    def workloads_fit(self) -> bool:
        """Whether only the estimate for the optics overflows."""
        return all(
            campuses.busiest_mw_now(campus) <= campuses.inputs.it_mw(campus) + 1e-9
            for campuses in self.campuses.values()
            for campus in campuses.overflow_mw
        )


def _regenerate_everywhere(campuses: Campuses, circuits: Sequence[CircuitVars]) -> None:
    """Keeps power for that, as a full route needs the densest optics, which draw most, and its own hop."""
    market = campuses.inputs.market
    watts = max(
        (each.watts / each.gbps for kind in (market.optics, market.leases) for each in kind), default=0
    )
    powered = {each.id for each in campuses.inputs.scenario.campuses if each.power_mw}
    for circuit in circuits:
        for regen_graph, gbps in circuit.held.items():
            for node in filter(powered.__contains__, regen_graph.lines[0].nodes):
                campuses.optics_mw[node].append(2 * watts / 1e6 * gbps)


def _routed(circuit: CircuitVars) -> RoutedCircuit:
    paths = [
        HeldPath(regen_graph, (LitHop(regen_graph.steps[0].candidate, _UNKNOWN, 0, 0),), gbps.value)
        for regen_graph, gbps in circuit.held.items()
        if gbps.value > NOISE
    ]
    return RoutedCircuit(
        circuit.sla,
        circuit.a,
        circuit.b,
        value(circuit.gbps),
        tuple(sorted(paths, key=lambda path: path.rtt_ms)),
    )
