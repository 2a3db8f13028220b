"""The relaxation's inputs: groups of campuses, the contracted graph and each job's aggregated layouts."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from placer import prices
from placer.scenario.timeline import TreeNode
from placer.solver.candidates.aggregated_layouts import GROUP_RTT_MS, AggregatedLayouts, Group, group_campuses
from placer.solver.candidates.candidate_hops import CandidateHops
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.ledger import InstalledNetwork, Ledger, charge, installed_network
from placer.solver.candidates.node_inputs import Map, NodeInputs
from placer.solver.graph.fiber import FiberGraph, disjoint_pair, multipliers
from placer.solver.graph.graph import Place, Weights

# Between farther groups the second path is priced as the first, which is quicker and still a lower bound.
NEIGHBOURS_WITH_SECOND_PATH = 16


@dataclass(frozen=True)
class Edge:
    """An edge of the contracted graph: a route at a group's campuses, or a path between two groups."""

    a: Place
    b: Place
    usd: float
    """With one pair."""
    once_usd: float
    """The part that does not grow with traffic."""
    routes: tuple[str, ...]
    """That it stands for."""


@dataclass(frozen=True)
class LagrangianPrices:
    """Other prices for the edges, at which a real network also costs no less, once `refund_usd` comes off."""

    usd: Weights
    once_usd: Weights
    refund_usd: float


class ContractedGraph:
    """The map reduced to its terminals and a hub for each group of campuses.

    Its prices are the routes' lower bounds, or else `route_usd`.
    """

    def __init__(self, inputs: NodeInputs, groups: Sequence[Group], route_usd: Weights | None = None) -> None:
        self._inputs, self._graph = inputs, inputs.graph
        others = [(node,) for node in inputs.terminals if node not in inputs.scenario.index.campuses]
        self._groups = [*groups, *others]
        price_bounds = inputs.price_bounds
        self._usd = (price_bounds.route_usd if route_usd is None else route_usd).copy()
        self._once_usd = self._usd - (price_bounds.pair_usd if route_usd is None else 0)
        self._map = self._graph.merged(self._groups)
        self._lagrangian: dict[object, LagrangianPrices | None] = {}
        self._hub_ends: list[tuple[int, int]] = []
        self.edges = [edge for group in self._groups if len(group) > 1 for edge in self._local_edges(group)]
        self._local_usd = sum(edge.usd for edge in self.edges) / max(len(self.edges), 1)
        self._hub_of = {node: group if len(group) > 1 else node for group in self._groups for node in group}
        self._between: dict[frozenset[Place], list[float]] = defaultdict(list)
        number: dict[Place, int] = {self._hub_of[g[0]]: self._map.node_number[g[0]] for g in self._groups}
        for edge in self._hub_edges(self._map):
            self._hub_ends.append((number[edge.a], number[edge.b]))
            self.edges.append(edge)
            self._between[frozenset((edge.a, edge.b))].append(edge.usd)

    def join_usd(self, a: str, b: str, protected: bool) -> float:
        """About what fiber between two terminals costs, if nothing else shares it."""
        ways, hubs = 2 if protected else 1, frozenset((self._hub_of[a], self._hub_of[b]))
        return ways * self._local_usd + sum(self._between.get(hubs, [])[:ways])

    def lagrangian(self, used: Weights) -> LagrangianPrices | None:
        """Prices with Lagrange multipliers on the routes, as several edges may stand for one cheap route.

        Any multipliers give a lower bound. The best are the duals of routing the edges in use together.
        """
        local, streams = len(self.edges) - len(self._hub_ends), defaultdict[tuple[int, int], float](float)
        for ends, share in zip(self._hub_ends, used[local:], strict=True):
            if share > 1e-3:
                streams[ends] += share
        key = tuple((ends, round(share, 2)) for ends, share in streams.items())
        if key not in self._lagrangian:
            self._lagrangian[key] = self._with_multipliers(streams, local) if streams else None
        return self._lagrangian[key]

    def _with_multipliers(
        self, streams: Mapping[tuple[int, int], float], local: int
    ) -> LagrangianPrices | None:
        multiplier_usd = multipliers(
            self._map, self._usd, streams, max(edge.usd for edge in self.edges) * 1.001 or 1
        )
        if multiplier_usd is None or not multiplier_usd.any():
            return None
        starts, ends = np.array(self._hub_ends).T
        sources, rows = np.unique(starts, return_inverse=True)

        def prices(route_usd: Weights, edge_usd: list[float]) -> Weights:
            far = self._map.distances(route_usd + multiplier_usd, [self._map.nodes[each] for each in sources])
            return np.concatenate([edge_usd, far[rows, ends]])

        return LagrangianPrices(
            prices(self._usd, [edge.usd for edge in self.edges[:local]]),
            prices(self._once_usd, [edge.once_usd for edge in self.edges[:local]]),
            float(multiplier_usd.sum()),
        )

    def _local_edges(self, group: Group) -> Iterator[Edge]:
        """The edges at a group's campuses. Each takes its route's cost off the map, up to a short route's."""
        graph = self._graph
        numbers = sorted({arc // 2 for campus in group for arc in graph.arcs_from[campus]})
        most_usd = max((self._usd[n] for n in numbers if graph.rtt_ms[n] <= GROUP_RTT_MS), default=0)
        for number in numbers:
            route = graph.routes[number]
            a, b = (end if end in group else group for end in (route.from_, route.to))
            within = group not in (a, b) or self._usd[number] <= most_usd
            share = 1 if within else most_usd / self._usd[number]
            yield Edge(
                a, b, share * self._usd[number], share * self._once_usd[number], (route.id,) if within else ()
            )
            self._usd[number] *= 1 - share
            self._once_usd[number] *= 1 - share

    def _hub_edges(self, graph: FiberGraph) -> Iterator[Edge]:
        firsts = [group[0] for group in self._groups]
        columns = [graph.node_number[node] for node in firsts]
        usd, once_usd = (graph.distances(each, firsts)[:, columns] for each in (self._usd, self._once_usd))
        rank = np.argsort(np.argsort(usd, axis=1), axis=1)
        arc_usd: Weights = np.repeat(self._usd, 2)
        trees = [graph.tree(arc_usd, node)[1] for node in columns]
        for g, h in itertools.combinations(range(len(firsts)), 2):
            if usd[g, h] == np.inf:
                continue
            self._inputs.tick()
            a, b = (group if len(group) > 1 else group[0] for group in (self._groups[g], self._groups[h]))
            first = graph.simple_path(graph.arcs_to(arc_usd, trees[g], columns[h]))
            yield Edge(a, b, usd[g, h], once_usd[g, h], first.routes)
            if min(rank[g, h], rank[h, g]) > NEIGHBOURS_WITH_SECOND_PATH:
                yield Edge(a, b, usd[g, h], once_usd[g, h], first.routes)
            elif pair := disjoint_pair(graph, self._usd, firsts[g], firsts[h]):
                both_usd = sum(graph.total(self._usd, simple_path) for simple_path in pair)
                yield Edge(a, b, both_usd - usd[g, h], once_usd[g, h], pair[0].routes + pair[1].routes)


AGGREGATES_IN_ALL = 6000
FEWEST_AGGREGATES_A_JOB = 300


@dataclass(frozen=True, eq=False)
class Aggregation:
    inputs: NodeInputs
    groups: list[Group]
    aggregates: Mapping[str, Sequence[AggregatedLayouts]]
    """By job, for each of its accelerators."""
    contracted: ContractedGraph
    sunk_usd: float


def all_groups(horizon: Horizon) -> list[Group]:
    return group_campuses(horizon.inputs[horizon.tree_nodes[-1]])


def aggregations(horizon: Horizon, only: list[Group] | None = None) -> dict[TreeNode, Aggregation]:
    """By tree node. With `only` some groups, a model can suggest placements but gives no bound."""
    jobs = sum(len(job.sized) for each in horizon.jobs.values() for job in each.values())
    most = max(FEWEST_AGGREGATES_A_JOB, AGGREGATES_IN_ALL // max(jobs, 1))
    sunk_usd, groups = _sunk_usd(horizon), only or all_groups(horizon)
    contracted_graphs: dict[Map, ContractedGraph] = {}
    found, listed = {}, list[AggregatedLayouts]()
    for tree_node, inputs in horizon.inputs.items():
        aggregates = {}
        for job, options in horizon.jobs[tree_node].items():
            aggregates[job] = [
                AggregatedLayouts(each, groups, most, listed) for each in options.sized.values()
            ]
            listed += aggregates[job]
        if inputs.map not in contracted_graphs:
            contracted_graphs[inputs.map] = ContractedGraph(inputs, groups)
        found[tree_node] = Aggregation(
            inputs, groups, aggregates, contracted_graphs[inputs.map], sunk_usd[tree_node]
        )
    return found


def _sunk_usd(horizon: Horizon) -> dict[TreeNode, float]:
    """The credit for existing hops: their annuity as new, as the price bounds treat all capacity as new."""
    existing = installed_network(horizon.scenario, CandidateHops(horizon).existing)
    held, as_new, as_sunk = dict.fromkeys(horizon.tree_nodes, existing), Ledger(horizon), Ledger(horizon)
    charge(as_new, held, InstalledNetwork())
    charge(as_sunk, held, existing)
    leases = horizon.scenario.index.leases
    one_offs_usd = sum(
        count * prices.annuity_usd(horizon.scenario, leases[lease].one_off_usd, leases[lease].term_years)
        for lease, count in existing.leased.items()
    )
    return {m: sum(as_new.terms(m)) - sum(as_sunk.terms(m)) + one_offs_usd for m in horizon.tree_nodes}
