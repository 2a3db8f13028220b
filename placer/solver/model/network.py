"""The network over time: every tree node has the same candidate hops, and what is lit on them stays lit."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from placer.limits import Summand
from placer.scenario.sites import Lease
from placer.scenario.timeline import TreeNode
from placer.solver.candidates.candidate_hops import CandidateHop, CandidateHops
from placer.solver.candidates.ledger import (
    Bundle,
    InstalledNetwork,
    charge,
    installed_network,
    under_contract,
)
from placer.solver.candidates.shortcuts import Shortcut
from placer.solver.candidates.transmissions import Plant
from placer.solver.model import investment
from placer.solver.model.campuses import Campuses
from placer.solver.model.capacity import Capacity, Room, Use, tighten
from placer.solver.model.circuits import CircuitVars
from placer.solver.model.investment import Series, Variables
from placer.solver.model.model import Expr, Model, Var, total
from placer.solver.model.usage import Usage

MOST_IDLE_PAIRS = 100_000
MOST_A_MW = 1e4
"""No campus has more GPUs, or emits more tonnes a year, for each MW."""


class Network:
    """The hops of all tree nodes, the constraints that link them over time, and their cost."""

    def __init__(
        self,
        model: Model,
        campuses: Mapping[TreeNode, Campuses],
        circuits: Mapping[TreeNode, Sequence[CircuitVars]],
        candidate_hops: CandidateHops,
    ) -> None:
        self._model, self._scenario = model, model.horizon.scenario
        self.circuits = [circuit for each in circuits.values() for circuit in each]
        self.existing = candidate_hops.existing
        uses = {tree_node: _uses(each) for tree_node, each in circuits.items()}
        rooms = _padded(_rooms(uses, candidate_hops), [*campuses.values()], candidate_hops.padded_routes)
        rewarded = (
            each for one in campuses.values() for each in one.inputs.rewarded if each.is_of_the_network
        )
        self.may_light_idle_hops = bool(
            len(campuses) > 1 or next(candidate_hops.always(), None) or any(rewarded)
        )
        self.capacity = {
            tree_node: Capacity(each, rooms, uses[tree_node]) for tree_node, each in campuses.items()
        }
        for tree_node, capacity in self.capacity.items():
            for circuit in circuits[tree_node]:
                model.horizon.tick()
                tighten(model, capacity, circuit)
        self._held = {tree_node: capacity.held for tree_node, capacity in self.capacity.items()}
        self._before = installed_network(self._scenario, candidate_hops.existing)
        any_tree_node = next(iter(self._held.values()))
        self._add_bundles(any_tree_node)
        for lease in any_tree_node.leased:
            self._add_lease(self._scenario.index.leases[lease])
        self._add_routes()
        charge(model.ledger, self._held, self._before)

    def _series(self, part: str, key: object) -> Series:
        return {tree_node: getattr(held, part).get(key, 0) for tree_node, held in self._held.items()}

    def _add_bundles(self, held: InstalledNetwork) -> None:
        model, scenario = self._model, self._scenario
        plants: dict[Bundle, list[Plant]] = defaultdict(list)
        for bundle, plant in held.pairs:
            plants[bundle].append(plant)
        switch = scenario.index.switches.get(scenario.policy.protection_switch or "")
        for bundle, each in plants.items():
            optic, wavelengths = scenario.index.optics[bundle[2]], self._series("wavelengths", bundle)
            at_first = self._before.wavelengths.get(bundle, 0)
            investment.keep(model, wavelengths, at_first)
            investment.non_anticipativity(model, wavelengths, optic.lead_time_months)
            pairs = {plant: self._series("pairs", (bundle, plant)) for plant in each if plant.line_system}
            for plant in (plant for plant in each if not plant.line_system):
                pairs_at_first = self._before.pairs.get((bundle, plant), 0)
                investment.keep(model, self._series("pairs", (bundle, plant)), pairs_at_first)
            for tree_node in self._held:
                # An optic that is no longer sold may stay where it is.
                on_offer = optic.id in {each.id for each in tree_node.scenario.index.offered_optics}
                if not (
                    on_offer and tree_node.can_buy(tree_node.scenario.index.optics[optic.id].available_from)
                ):
                    model.require(
                        "not_yet_available", investment.added(wavelengths, tree_node, at_first) <= 0
                    )
                self._keep_pairs(tree_node, bundle, pairs, switch.id if switch and bundle[1] else None)
            for plant, series in pairs.items():
                assert plant.line_system
                investment.non_anticipativity(model, series, plant.line_system.lead_time_months)

    def _keep_pairs(
        self, tree_node: TreeNode, bundle: Bundle, pairs: Mapping[Plant, Series], switch: str | None
    ) -> None:
        """Each pair stays on its line system, or gains a band."""
        model, index = self._model, tree_node.scenario.index
        added = {
            p: investment.added(each, tree_node, self._before.pairs.get((bundle, p), 0))
            for p, each in pairs.items()
        }
        for plant, more in added.items():
            assert plant.line_system
            if not tree_node.can_buy(index.line_systems[plant.line_system.id].available_from):
                model.require("not_yet_available", more <= 0)
        if switch and not tree_node.can_buy(index.switches[switch].available_from):
            model.require("not_yet_available", total(added.values()) <= 0)
        if tree_node.previous or bundle in self._before.wavelengths:
            moves: dict[Plant, list[Expr]] = defaultdict(list)
            for old, new in (
                (old, new) for old in pairs for new in pairs if old.upgrades_to(new, tree_node.scenario)
            ):
                upgraded = model.continuous("pairs_upgraded")
                moves[old].append(upgraded)
                moves[new].append(-upgraded)
                if usd := old.write_off_usd(new, tree_node.scenario):
                    self._held[tree_node].write_offs_usd.append(usd * upgraded)
            for plant, more in added.items():
                model.require("kept", more + total(moves[plant]) >= 0)

    def _add_lease(self, lease: Lease) -> None:
        model, counts = self._model, self._series("leased", lease.id)
        at_first = self._before.leased.get(lease.id, 0)
        investment.non_anticipativity(model, counts, lease.lead_time_months)
        signed: dict[TreeNode, Var] = {}
        for tree_node in counts:
            if lease.term_years and len(counts) > 1:
                signed[tree_node] = model.continuous("wavelengths_signed")
                model.require(
                    "signed_for", signed[tree_node] >= investment.added(counts, tree_node, at_first)
                )
            earlier = (each for each in model.horizon.so_far(tree_node) if each in signed)
            running = total(
                signed[each]
                for each in earlier
                if tree_node.month - each.month < 12 * (lease.term_years or 0)
            )
            model.require("lease_term", counts[tree_node] >= running + under_contract(tree_node, lease.id))
        self._add_ports(lease.id, counts, at_first)

    def _add_ports(self, lease: str, counts: Series, at_first: int) -> None:
        """Ports are kept, and bought only for wavelengths: they are the most taken so far."""
        model = self._model
        ports = Variables(model, whole=False).installed(
            "idle_ports", {m: [each] for m, each in counts.items()}, at_first, -math.inf
        )
        for tree_node, held in self._held.items():
            held.ports[lease] = ports[tree_node]
            if len(counts) > 1:
                grows, most = model.binary("ports_grow"), counts[tree_node].ub
                model.require(
                    "ports_follow_count", investment.added(ports, tree_node, at_first) <= most * grows
                )
                model.require(
                    "ports_follow_count", ports[tree_node] - counts[tree_node] <= most * (1 - grows)
                )

    def _add_routes(self) -> None:
        model = self._model
        for route in self._scenario.routes:
            investment.non_anticipativity(
                model, self._series("route_pairs", route.id), route.lead_time_months
            )
            for tree_nodes in model.horizon.futures.values() if route.use == "required" else ():
                model.require("required_route", self._held[tree_nodes[-1]].route_pairs.get(route.id, 0) >= 1)


def _uses(circuits: Sequence[CircuitVars]) -> dict[CandidateHop, Use]:
    uses: dict[CandidateHop, dict[CircuitVars, list[Var]]] = defaultdict(lambda: defaultdict(list))
    for circuit in circuits:
        for step, gbps in circuit.on_step.items():
            uses[step.candidate][circuit].append(gbps)
    return dict(uses)


def _rooms(
    uses: Mapping[TreeNode, Mapping[CandidateHop, Use]], candidate_hops: CandidateHops
) -> dict[CandidateHop, Room]:
    most_gbps, likely_gbps = (
        dict.fromkeys((*candidate_hops.always(), *candidate_hops.idle()), 0.0),
        defaultdict[CandidateHop, float](float),
    )
    for each in uses.values():
        for candidate, use in each.items():
            rates = {circuit: circuit.most_gbps * circuit.sla.growth_factor for circuit in use}
            # Several of a protected circuit's paths can share a hop, each with the full rate.
            gbps = sum(rates[c] * (len(held) if c.has_spares else 1) for c, held in use.items())
            most_gbps[candidate] = max(most_gbps.get(candidate, 0), gbps)
            likely_gbps[candidate] = max(likely_gbps[candidate], sum(rates.values()))
    rooms = {}
    for candidate, gbps in most_gbps.items():
        sunk = [hop for hop in candidate_hops.existing if hop.candidate.lines == candidate.lines]
        transmissions = candidate_hops.transmissions_for(candidate, max(likely_gbps[candidate], 1))
        gbps = Shortcut.EQUIPMENT_CAP.widened(gbps + sum(hop.gbps for hop in sunk))
        idle_pairs = sum(max(0, hop.pairs - hop.transmission.pairs_for(hop.wavelengths)) for hop in sunk)
        rooms[candidate] = Room(gbps, sum(hop.pairs for hop in sunk), transmissions, idle_pairs)
    return rooms


def _padded(
    rooms: Mapping[CandidateHop, Room], campuses: Sequence[Campuses], ordered_early: Collection[str]
) -> dict[CandidateHop, Room]:
    """The bounds, widened for pairs that match another future's and for what a rule rewards."""
    needed, index = InstalledNetwork(), campuses[0].scenario.index
    for candidate, room in rooms.items():
        counts = {each: max(1, math.ceil(room.gbps / each.gbps)) for each in room.transmissions}
        pairs = max((each.pairs_for(count) for each, count in counts.items()), default=0)
        for route in candidate.routes:
            needed.route_pairs[route] += pairs + room.pairs_at_first
            needed.route_lit[route] = 1
        needed.leased |= {each.lease.id: count for each, count in counts.items() if each.lease}
    pairs_on = defaultdict(int, {route: needed.route_pairs[route] for route in ordered_early})
    gbps_of: dict[str, float] = defaultdict(float)
    # What one rule adds, another may have to offset, so there is a round for each.
    for _ in range(max(map(_rules_that_reward, campuses))):
        most = InstalledNetwork(route_lit=needed.route_lit)
        for route, pairs in needed.route_pairs.items():
            most.route_pairs[route] = pairs + pairs_on[route]
        for lease, count in needed.leased.items():
            most.leased[lease] = max(count, math.ceil(gbps_of[lease] / index.leases[lease].gbps))
        wanted = (amounts for each in campuses for amounts in _enough_for_rules(each, most))
        for (quantity, subject, *_), amount in wanted:
            if quantity == "pair_km":
                pairs = math.ceil(amount / index.routes[subject].length_km)
                pairs_on[subject] = max(pairs_on[subject], min(pairs, MOST_IDLE_PAIRS))
            elif quantity == "leased_gbps":
                gbps_of[subject] = max(gbps_of[subject], amount)
    return {
        candidate: replace(
            room,
            gbps=max([room.gbps, *(gbps_of[each.lease.id] for each in room.transmissions if each.lease)]),
            spare_pairs=room.spare_pairs + max(pairs_on[route] for route in candidate.routes),
        )
        for candidate, room in rooms.items()
    }


def _rules_that_reward(campuses: Campuses) -> int:
    sides = (factors.items() for _, factors in campuses.inputs.rule_sides)
    return sum(any(each.is_of_the_network and factor < 0 for each, factor in side) for side in sides)


def _enough_for_rules(campuses: Campuses, needed: InstalledNetwork) -> Iterator[tuple[Summand, float]]:
    """For each quantity that a rule rewards: enough of it to offset all else that the rule counts."""
    most = Usage(campuses.tree_node)
    most.network, index = needed, campuses.scenario.index

    def largest(each: Summand) -> float:
        return each.of(most) if each.is_of_the_network else MOST_A_MW * index.campuses[each.subject].power_mw

    for side, factors in campuses.inputs.rule_sides:
        against = sum(factor * largest(each) for each, factor in factors.items() if factor > 0)
        against -= side.limit.sign * side.allowed
        yield from ((each, max(0, against) / -factor) for each, factor in factors.items() if factor < 0)
