"""What the map alone rules out: ends that no routes join, and traffic that no cut of it can hold."""

import math
from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import connected_components

from placer.candidates.shortcuts import Shortcut
from placer.candidates.study import Study
from placer.network.graph import FiberGraph
from placer.physics.delay import user_access
from placer.plan.rows import Finding
from placer.solve.diagnosis import mending
from placer.solve.diagnosis.changes import setting
from placer.solve.incumbent import Search

SLACK = 1e-6


def _places(study: Study, end: str) -> Sequence[str]:
    index = study.scenario.index
    if end in index.workloads:
        return study.allowed(index.workloads[end])
    return [end] if end in index.nodes else list(index.campuses)


def _must_meet(study: Study) -> Iterator[tuple[str, str, Sequence[str], Sequence[str]]]:
    """A subject, its two ends in words, and where each can be."""
    scenario = study.scenario
    for each in study.transfers:
        ends = (_places(study, each.source), _places(study, each.target))
        yield each.rules.owner or "", f"{each.source} to {each.target}", *ends
    for service in study.services:
        at_node: dict[str, str] = {}
        for demand in study.demand[service.id]:
            at_node.setdefault(user_access(scenario, demand)[0], demand.id)
        for node, first in at_node.items():
            yield (
                first,
                f"the users of {first} to a campus open to {service.id}",
                [node],
                study.allowed(service),
            )
    for workload in (*scenario.training, *study.services, *scenario.loads) if study.has_uplinks else ():
        yield (
            workload.id,
            f"a gateway to a campus open to {workload.id}",
            study.gateways,
            study.allowed(workload),
        )


def cut_off(study: Study) -> Iterator[Finding]:
    """Ends and users that no chain of routes reaches, whatever the limits."""
    graph = FiberGraph(study.scenario)
    _, part = connected_components(graph.matrix(np.repeat(graph.km, 2)), directed=False)
    for subject, words, one, two in _must_meet(study):
        parts = [{part[graph.node_number[node]] for node in end} for end in (one, two)]
        if not parts[0] & parts[1]:
            sides = [np.flatnonzero(np.isin(part, list(each))) for each in parts]
            a, b = _nearest(study, *([graph.nodes[number] for number in side] for side in sides))
            name = mending.new_id(f"{a}-{b}", study.scenario.index.routes)
            route = setting(f"routes.{name}", {"from": a, "to": b})
            option = (f"a route is added from {a} to {b} (its length and price are assumptions)", (route,))
            yield mending.options_for("connectivity", subject, f"no chain of routes joins {words}", [option])


def _nearest(study: Study, one: Sequence[str], two: Sequence[str]) -> tuple[str, str]:
    nodes = study.scenario.index.nodes

    def degrees(pair: tuple[str, str]) -> float:
        a, b = nodes[pair[0]], nodes[pair[1]]
        return math.hypot((a.lon - b.lon) * math.cos(math.radians(a.lat)), a.lat - b.lat)

    return min(((a, b) for a in one for b in two), key=degrees)


def rule_out(search: Search) -> None:
    """Proves a scenario infeasible if one stream alone overfills a cut, however well its pairs are filled.

    The relaxation counts no pairs or leases, so it would never find out.
    """
    for study in search.horizon.studies.values() if Shortcut.CUT_CAPACITY.is_on else ():
        limited = any(route.fiber_pairs is not None for route in study.scenario.routes)
        if limited and not study.scenario.existing_hops and _overfills(study):
            search.prove(math.inf)
            return


def _overfills(study: Study) -> bool:
    gbps = _most_gbps(study)
    least_gbps = min((each for each in gbps.values() if each), default=0)
    for transfer in study.transfers:
        need_gbps = (transfer.gbps - transfer.burst_gbps) * transfer.rules.weight
        one, two = _places(study, transfer.source), _places(study, transfer.target)
        if need_gbps > least_gbps and set(one).isdisjoint(two):
            held_gbps, cut = _least_cut(study, gbps, one, two)
            largest = max(cut, key=gbps.__getitem__, default="")
            left_gbps, _ = _least_cut(study, gbps | {largest: 0}, one, two)
            if held_gbps < need_gbps * (1 - SLACK):
                return True
            if left_gbps < transfer.rules.survive_fraction * need_gbps * (1 - SLACK):
                return True
    return False


def _most_gbps(study: Study) -> dict[str, float]:
    """By route."""
    market, usable = study.market, 1 - study.scenario.policy.spectrum_reserve
    lines = study.scenario.line_systems
    on_a_pair = {
        optic.id: optic.gbps * usable * max((market.channels[optic.id, line.id] for line in lines), default=0)
        if optic.spacing_ghz
        else optic.gbps / optic.fiber_pairs
        for optic in market.optics
    }
    densest_first = sorted(on_a_pair, key=on_a_pair.__getitem__, reverse=True)

    def held_gbps(count: int | None, gbps: float) -> float:
        return gbps and (math.inf if count is None else count) * gbps

    found = {}
    for route in study.scenario.routes:
        reaching = (on_a_pair[o] for o in densest_first if route.length_km <= market.reach_km[o] + SLACK)
        found[route.id] = held_gbps(route.fiber_pairs, next(reaching, 0))
    for lease in market.leases:
        for route_id in set(lease.routes):
            found[route_id] += held_gbps(lease.max_count, lease.gbps)
    return found


def _least_cut(
    study: Study, gbps: dict[str, float], one: Sequence[str], two: Sequence[str]
) -> tuple[float, list[str]]:
    routes, graph, source, sink = study.scenario.routes, nx.Graph(), 0, 1
    graph.add_edges_from([*((source, node) for node in one), *((node, sink) for node in two)])
    for route in routes:
        beside = graph.get_edge_data(route.from_, route.to, {"capacity": 0})["capacity"]
        # Whole numbers keep the flow exact, and rounding up keeps the proof true.
        graph.add_edge(route.from_, route.to, capacity=beside + math.ceil(min(gbps[route.id], 1e15)))
    held_gbps, (near, _) = nx.minimum_cut(graph, source, sink)
    return held_gbps, [route.id for route in routes if (route.from_ in near) != (route.to in near)]
