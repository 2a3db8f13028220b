"""Cuts of the fiber map that partly lit routes leave too thin."""

from collections.abc import Collection, Iterator, Sequence

from placer.network.graph import FiberGraph

TOLERANCE = 1e-4


class CutFinder:
    """Augmenting paths, kept between cuts: a library's max-flow would start again for each nested cut."""

    def __init__(self, graph: FiberGraph) -> None:
        self._graph = graph
        self._heads: list[int] = graph.heads.tolist()
        self._arcs_from = [graph.arcs_from[node] for node in graph.nodes]

    def thin_cuts(
        self,
        capacity: Sequence[float],
        left: Collection[str],
        right: Collection[str],
        needed: float,
        most: int,
    ) -> Iterator[tuple[frozenset[int], list[int]]]:
        """Nested cuts around `left` that hold less than `needed`: the nodes inside, and the routes that cross."""
        number = self._graph.node_number
        sources, sinks = [number[node] for node in left], {number[node] for node in right}
        spare = [each for each in capacity for _ in range(2)]
        while needed > TOLERANCE and most:
            arrived_by, sink = self._search(spare, sources, sinks)
            if sink is not None:
                needed -= self._augment(spare, arrived_by, sink)
                continue
            arcs = [
                arc
                for node in arrived_by
                for arc in self._arcs_from[node]
                if self._heads[arc] not in arrived_by
            ]
            yield frozenset(arrived_by), [arc // 2 for arc in arcs]
            most = most - 1 if arcs else 0
            for arc in arcs:
                spare[arc] += needed

    def _search(
        self, spare: list[float], sources: list[int], sinks: set[int]
    ) -> tuple[dict[int, int], int | None]:
        arrived_by = dict.fromkeys(sources, -1)
        queue = list(sources)
        for node in queue:
            for arc in self._arcs_from[node]:
                if spare[arc] > 1e-9 and (head := self._heads[arc]) not in arrived_by:
                    arrived_by[head] = arc
                    if head in sinks:
                        return arrived_by, head
                    queue.append(head)
        return arrived_by, None

    def _augment(self, spare: list[float], arrived_by: dict[int, int], node: int) -> float:
        path = []
        while (arc := arrived_by[node]) >= 0:
            path.append(arc)
            node = self._heads[arc ^ 1]
        flow = min(spare[arc] for arc in path)
        for arc in path:
            spare[arc] -= flow
            spare[arc ^ 1] += flow
        return flow
