"""Shortest distances between the places where circuits can end, before and after the worst failure."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from placer.network.graph import FiberGraph, Weights


class Distances:
    """Paths that outlive any one failure exist within a length exactly when `after_failure` is within it.

    With hubs, which every path must meet, both distances are only floors.
    """

    def __init__(
        self,
        graph: FiberGraph,
        weights: Weights,
        terminals: Sequence[str],
        tick: Callable[[], None],
        hubs: Sequence[str] = (),
    ) -> None:
        self._number = {terminal: number for number, terminal in enumerate(terminals)}
        columns = [graph.node_number[terminal] for terminal in terminals]
        shortest = graph.distances(weights, terminals)[:, columns]
        worst = shortest.copy()
        for failure, sources in _sources_hit(graph, weights, terminals).items():
            tick()
            rows = [self._number[source] for source in sources]
            after = graph.distances(graph.without(weights, [failure]), sources)[:, columns]
            if (node := graph.failures[failure].node) in self._number:
                after[:, self._number[node]] = 0  # the loss of an end is not a failure of its circuit
            worst[rows] = np.maximum(worst[rows], after)
        if hubs:
            shortest = np.min(
                [np.add.outer(row, row) for row in shortest[[self._number[hub] for hub in hubs]]], axis=0
            )
            worst = np.maximum(worst, shortest)
        self._shortest: list[list[float]] = shortest.tolist()
        self._worst: list[list[float]] = np.maximum(worst, worst.T).tolist()

    def shortest(self, a: str, b: str) -> float:
        return self._shortest[self._number[a]][self._number[b]]

    def after_failure(self, a: str, b: str) -> float:
        return self._worst[self._number[a]][self._number[b]]


def _sources_hit(graph: FiberGraph, weights: Weights, terminals: Sequence[str]) -> dict[int, list[str]]:
    """For each failure, the terminals with a shortest path through it to a later terminal."""
    arc_weights = np.repeat(weights, 2)
    hit: dict[int, list[str]] = defaultdict(list)
    for number, source in enumerate(terminals):
        _, before = graph.tree(arc_weights, source)
        paths = (graph.arcs_to(arc_weights, before, target) for target in terminals[number + 1 :])
        for failure in frozenset().union(*(graph.failures_of(graph.trail(arcs)) for arcs in paths if arcs)):
            hit[failure].append(source)
    return hit
