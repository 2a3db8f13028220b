"""A constructive heuristic with repair: a tentative placement gets its amounts, and then its network.

Where the network overfills a campus or a cut, the amounts are chosen again with that in mind. What cannot be
repaired so is a lesson for the master problem.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import networkx as nx
import numpy as np

from placer.candidates.cut_sets import Bottleneck
from placer.milp.relaxed import Sketch
from placer.network.trails import disjoint_pair
from placer.scenario.traffic import Rules
from placer.solve.assembly.design import Designs
from placer.solve.incumbent import Built, Search
from placer.solve.network_design.designer import Designer
from placer.solve.network_design.loading import Loading
from placer.solve.wiring.allocation import Allocation, Lessons

log = logging.getLogger("placer.solve")

MOST_REPAIRS = 3
SPARE_FOR_OPTICS = 1.15
LEAST_RELIEF = 0.02
"""The share of its traffic by which a congested set of routes must be relieved."""


@dataclass
class Attempt:
    built: Built | None = None
    designer: Designer | None = None
    short_mw: Mapping[str, float] = field(default_factory=dict)
    """By campus: IT MW that whole replicas and optics lacked."""
    bottlenecks: list[Bottleneck] = field(default_factory=list)


def build(
    search: Search,
    sketch: Sketch,
    breadth: int,
    work_s: float,
    repair_s: float,
    lit: Mapping[str, float] | None = None,
) -> Attempt:
    """`work_s` goes to a better network, and up to `repair_s` to one that is within its limits."""
    attempt, lessons = Attempt(), Lessons()
    for _ in range(MOST_REPAIRS):
        allocation = Allocation(search, sketch, breadth, lessons, lit)
        designs = allocation.solve()
        attempt.short_mw = allocation.overflow_mw() if designs else {}
        log.debug("%.1f s: allocated, short of %s", search.clock.elapsed_s, designs and attempt.short_mw)
        if not (designs and allocation.workloads_fit()):
            break
        designer = attempt.designer = Designer(search, designs)
        designer.construct(work_s, repair_s)
        attempt.built = designer.offer()
        if attempt.built or designer.unroutable:
            break
        loading = (designer.hops or designer.routes).loading
        log.debug("%.1f s: the network is over its limits by %.1f", search.clock.elapsed_s, loading.excess)
        if full := loading.congested_routes():
            if not (bottleneck := _congestion(designer, loading, full)):
                break
            attempt.bottlenecks.append(bottleneck)
            lessons.bottlenecks.append(bottleneck)
        elif not (networked := designer.designs()):
            break
        else:
            for campus, mw in _optics_mw(networked).items():
                lessons.optics_mw[campus] = max(lessons.optics_mw.get(campus, 0), SPARE_FOR_OPTICS * mw)
    return attempt


def _optics_mw(designs: Designs) -> dict[str, float]:
    most: dict[str, float] = defaultdict(float)
    for design in designs.moments.values():
        drawn: dict[str, float] = defaultdict(float)
        for hop in design.hops:
            for end in hop.stretch.ends:
                drawn[end] += hop.wavelengths * hop.offer.watts / 1e6
        most |= {end: max(most[end], mw) for end, mw in drawn.items()}
    return most


def _congestion(designer: Designer, loading: Loading, full: Mapping[str, float]) -> Bottleneck | None:
    """A metric inequality: less traffic must cross the routes that are full, each crossing counted.

    `full` has the Gb/s by which each is over. None where the traffic need not cross them at all.
    """
    graph = loading.source.graph
    length = np.array([route.id in full for route in graph.routes], dtype=float)
    free = nx.MultiGraph((route.from_, route.to) for route in graph.routes if route.id not in full)
    # Nodes that the other routes join twice over are as one.
    rings = nx.Graph(free)
    rings.remove_edges_from([each for each in nx.bridges(rings) if free.number_of_edges(*each) == 1])
    first = {node: min(part) for part in nx.connected_components(rings) for node in part}

    @cache
    def crossings(a: str, b: str) -> tuple[float, float]:
        """Of the best path, and of the best two together."""
        if a == b or (one := graph.shortest(length, a, b)) is None:
            return 0, 0
        pair = disjoint_pair(graph, length, a, b) or [one, one]
        return graph.total(length, one), sum(graph.total(length, each) for each in pair)

    def share(a: str, b: str, rules: Rules) -> float:
        one, two = crossings(*sorted((first.get(a, a), first.get(b, b))))
        survive = min(rules.survive_fraction, 0.5)
        return rules.weight * ((1 - 2 * survive) * one + survive * two) * max(1, 1.5 * rules.survive_fraction)

    gbps = sum(each.gbps * share(each.a, each.b, each.rules) for each in designer.commodities.all)
    relief_gbps = min(max(sum(full.values()), LEAST_RELIEF * gbps), gbps / 2)
    return Bottleneck(share, gbps - relief_gbps) if 0 < gbps < math.inf else None
