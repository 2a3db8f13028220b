"""What the map alone rules out: ends that no routes join, and traffic that no cut of it can hold."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from placer.loader.changes import setting
from placer.physics.delay import user_access
from placer.physics.fleet import least_it_mw
from placer.physics.geodesy import great_circle_km
from placer.plan.rows import Finding
from placer.solver.candidates.node_inputs import NodeInputs
from placer.solver.candidates.shortcuts import Shortcut
from placer.solver.diagnosis import remedies
from placer.solver.diagnosis.findings import some_of
from placer.solver.graph.fiber import FiberGraph
from placer.solver.search.incumbent import Search

SLACK = 1e-6
NEIGHBOURS = 2


def _places(inputs: NodeInputs, end: str) -> Sequence[str]:
    index = inputs.scenario.index
    if end in index.workloads:
        return inputs.allowed(index.workloads[end])
    return [end] if end in index.nodes else list(index.campuses)


def _must_meet(inputs: NodeInputs) -> Iterator[tuple[str, str, Sequence[str], Sequence[str]]]:
    """A subject, its two ends in words, and where each can be."""
    scenario = inputs.scenario
    for each in inputs.transfers:
        ends = (_places(inputs, each.source), _places(inputs, each.target))
        yield each.sla.owner or "", f"{each.source} to {each.target}", *ends
    for service in inputs.services:
        at_node: dict[str, str] = {}
        for demand in inputs.demand[service.id]:
            if node := user_access(scenario, demand)[0]:
                at_node.setdefault(node, demand.id)
        for node, first in at_node.items():
            yield (
                first,
                f"the users of {first} to a campus open to {service.id}",
                [node],
                inputs.allowed(service),
            )
    for workload in inputs.running if inputs.has_uplinks else ():
        yield (
            workload.id,
            f"a gateway to a campus open to {workload.id}",
            inputs.gateways,
            inputs.allowed(workload),
        )


def _pieces(inputs: NodeInputs) -> dict[str, int]:
    """For each node, the number of its connected piece of the map."""
    graph = FiberGraph(inputs.scenario)
    _, piece = connected_components(graph.matrix(np.repeat(graph.km, 2)), directed=False)
    return dict(zip(graph.nodes, piece.tolist(), strict=True))


def cut_off(inputs: NodeInputs) -> Iterator[Finding]:
    """Ends and users that no chain of routes reaches, whatever the limits."""
    piece = _pieces(inputs)
    for subject, words, one, two in _must_meet(inputs):
        parts = [{piece[node] for node in end} for end in (one, two)]
        # A workload that no campus can house is another matter.
        if all(parts) and not parts[0] & parts[1]:
            a, b = _nearest(inputs, *([node for node in piece if piece[node] in each] for each in parts))
            cause = f"no chain of routes joins {words}"
            yield remedies.options_for("connectivity", subject, cause, [_joining(inputs, [(a, b)])])


def stranded(inputs: NodeInputs) -> Finding | None:
    """The finding for a job that all campuses could hold, but not those of any connected piece of the map."""
    scenario, piece = inputs.scenario, _pieces(inputs)
    for job in scenario.training:
        it_mw = defaultdict[int, dict[str, float]](dict)
        for campus in map(scenario.index.campuses.__getitem__, inputs.allowed(job)):
            it_mw[piece[campus.id]][campus.id] = campus.power_mw / campus.pue
        groups = sorted(it_mw.values(), key=lambda group: -sum(group.values()))
        offered = [sum(group.values()) for group in groups]
        needed_mw = least_it_mw(scenario, job)
        if groups and job.max_campuses > 1 and offered[0] < needed_mw <= sum(offered):
            cause = (
                f"no chain of routes joins {some_of(list(groups[0]))} to "
                f"{some_of([campus for group in groups[1:] for campus in group])}: {job.id} needs "
                f"{needed_mw:,.6g} IT MW, and campuses that are joined offer at most {offered[0]:,.6g}"
            )
            links = list(_links(inputs, piece, [list(group) for group in groups]))
            return remedies.options_for("connectivity", job.id, cause, [_joining(inputs, links)])
    return None


def unmapped(inputs: NodeInputs) -> Finding | None:
    """With no routes at all, jobs that each fit on one campus may have to be split to fit together."""
    scenario = inputs.scenario
    splittable = [job.id for job in scenario.training if job.max_campuses > 1]
    if scenario.routes or len(scenario.campuses) < 2 or not splittable:
        return None
    cause = "no route joins any two campuses, so no job can be split"
    return remedies.options_for("connectivity", splittable[0], cause, [_joining(inputs, [])])


def _links(
    inputs: NodeInputs, piece: Mapping[str, int], groups: list[list[str]]
) -> Iterator[tuple[str, str]]:
    """The nearest two nodes of each two pieces that their minimum spanning tree joins."""
    nodes = [[node for node in piece if piece[node] == piece[group[0]]] for group in groups]
    nearest = [[_nearest(inputs, one, two) for two in nodes[:at]] for at, one in enumerate(nodes)]
    km = [[_km(inputs, *ends) + 1 for ends in row] + [0] * (len(nodes) - len(row)) for row in nearest]
    return (nearest[max(pair)][min(pair)] for pair in zip(*minimum_spanning_tree(km).nonzero(), strict=True))


def _joining(inputs: NodeInputs, links: Sequence[tuple[str, str]]) -> remedies.Change:
    """A planner with no map is offered candidate routes, and any other the routes that are missing."""
    scenario = inputs.scenario
    if scenario.routes or any(end not in scenario.index.campuses for link in links for end in link):
        names = [remedies.new_id(f"{a}-{b}", scenario.index.routes) for a, b in links]
        texts = (
            setting(f"routes.{name}", {"from": a, "to": b, "assumption": True})
            for name, (a, b) in zip(names, links, strict=True)
        )
        ends = some_of([f"from {a} to {b}" for a, b in links])
        return f"a route is added {ends} (its length and price are assumptions)", tuple(texts)
    alone = [[campus.id] for campus in scenario.campuses]
    longest_km = max(_km(inputs, *link) for link in _links(inputs, _pieces(inputs), alone))
    changes = [setting("candidate_routes.neighbours", NEIGHBOURS)]
    # The loader measures on the ellipsoid.
    if (needed_km := math.ceil(1.01 * longest_km)) > scenario.candidate_routes.max_km:
        changes.append(setting("candidate_routes.max_km", needed_km))
    words = (
        "new routes are built between near campuses (candidate_routes.neighbours, whose lengths and prices "
        "are assumptions; candidate_routes.backbone offers a reference backbone)"
    )
    return words, tuple(changes)


def _km(inputs: NodeInputs, a: str, b: str) -> float:
    one, two = inputs.scenario.index.nodes[a], inputs.scenario.index.nodes[b]
    return great_circle_km(one.lon, one.lat, two.lon, two.lat)


def _nearest(inputs: NodeInputs, one: Sequence[str], two: Sequence[str]) -> tuple[str, str]:
    return min(((a, b) for a in one for b in two), key=lambda ends: _km(inputs, *ends))


def rule_out(search: Search) -> None:
    """Proves a scenario infeasible at once if one stream alone overfills a cut."""
    inputs = search.horizon.inputs.values() if Shortcut.CUT_CAPACITY.is_on else ()
    if any(map(_overfills, inputs)):
        search.prove(math.inf)


def _overfills(inputs: NodeInputs) -> bool:
    for transfer in inputs.transfers:
        steady_gbps = (transfer.gbps - transfer.burst_gbps) * (1 - SLACK)
        one, two = _places(inputs, transfer.source), _places(inputs, transfer.target)
        if steady_gbps > inputs.cut_sets.narrowest_gbps and set(one).isdisjoint(two):
            for cut in inputs.cut_sets.between(one, two):
                if steady_gbps * cut.least_share(one, two, transfer.sla) > cut.most_gbps:
                    return True
    return False
