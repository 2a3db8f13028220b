"""Joins lines whose ends meet, or nearly meet, another line. Lines that merely cross stay apart."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from placer.fiber.chains import merge_chains
from placer.fiber.index import LineIndex
from placer.fiber.lines import SAME_KM, Ruler, cartesian, distance_km
from placer.fiber.parts import Node, Span, Web

# These are in tolerances. Two places that the network already links by so short a way need no join.
_LINKED = 3
# A piece this short that runs on into another is part of a longer line, and has no end there.
_PIECE = 5
# How far a series of joins may move an end.
_DRIFT = 2
_NEIGHBOURS = 12


def join_lines(web: Web) -> None:
    """Exact meetings come first, so that a near miss cannot pull a line off one."""
    _Joiner(web).unite_same_places()
    merge_chains(web, lambda one, other: min(one.km, other.km) < _PIECE * one.tolerance_km)
    _Joiner(web).join_midway(exactly=True)
    _Joiner(web).join_ends()
    _Joiner(web).join_midway(exactly=False)
    for node in web.loose:
        web.note("dropped", "point off the lines", node.origin, "no line reaches it", node.at)
    web.loose = []


def _may_unite(one: Node, other: Node) -> bool:
    """A file's own word on what is joined stands. A marker does not swallow another."""
    if one.networks and other.networks:
        return one.networks.isdisjoint(other.networks)
    return not (one.is_site and other.is_site and not one.networks and not other.networks)


class _Joiner:
    def __init__(self, web: Web) -> None:
        self.web = web
        self.degree = {node: len(spans) for node, spans in web.spans_at().items()} | dict.fromkeys(
            web.loose, 0
        )
        self.nodes = list(self.degree)
        self.places = np.array([node.at for node in self.nodes])
        self.reach_km = np.array([max(node.tolerance_km, SAME_KM) for node in self.nodes])
        self._into: dict[Node, Node] = {}
        self._links: dict[Node, list[tuple[Node, float]]] = defaultdict(list)
        self._cuts: dict[Span, list[tuple[float, Node]]] = defaultdict(list)
        self._rulers: dict[Span, Ruler] = {}
        for span in web.spans:
            self._link(span.start, span.end, span.km)

    def unite_same_places(self) -> None:
        for one, other, _ in self._close_pairs(np.full(len(self.nodes), SAME_KM)):
            one, other = self._root(one), self._root(other)
            if one is not other and _may_unite(one, other):
                self._unite(one, other)
        self._apply()

    def join_ends(self) -> None:
        for first, second, gap_km in self._close_pairs(self.reach_km):
            one, other = self._root(first), self._root(second)
            tolerance_km = max(first.tolerance_km, second.tolerance_km)
            if (
                (self.degree[one] or self.degree[other])
                and _may_unite(one, other)
                and distance_km(one.at, other.at) <= _DRIFT * tolerance_km
                and second not in self._ways_km(first, _LINKED * tolerance_km)
            ):
                detail = f"it was joined to an end of {second.origin}"
                self.web.note("joined", "end to end", first.origin, detail, first.at, second.at, km=gap_km)
                self._link(first, second, gap_km)
                self._unite(one, other)
        self._apply()

    def join_midway(self, *, exactly: bool) -> None:
        spans = [span for span in self.web.spans if span.is_drawn and span.km > SAME_KM]
        if not spans:
            return
        feet = LineIndex([span.points for span in spans]).feet(
            self.places, SAME_KM if exactly else self.reach_km
        )
        for point, line, at_km, gap_km in zip(*(column.tolist() for column in feet), strict=True):
            node, span = self.nodes[point], spans[line]
            if span.network not in node.networks and not self._is_linked(node, span, at_km, exactly):
                self._tap(node, span, at_km, gap_km)
        self._apply()

    def _close_pairs(self, reach_km: np.ndarray) -> Iterator[tuple[Node, Node, float]]:
        """Nearest first. Each node offers only its nearest few, so that a wide tolerance stays quick."""
        spots = cartesian(self.places)
        gaps, others = KDTree(spots).query(spots, _NEIGHBOURS, distance_upper_bound=reach_km.max() * 1.001)
        one, rank = np.nonzero((gaps <= reach_km[:, None]) & (others != np.arange(len(spots))[:, None]))
        order = np.argsort(np.round(gaps[one, rank], 6), kind="stable")
        one, rank = one[order], rank[order]
        for first, second, gap_km in zip(
            one.tolist(), others[one, rank].tolist(), gaps[one, rank].tolist(), strict=True
        ):
            yield self.nodes[first], self.nodes[second], gap_km

    def _root(self, node: Node) -> Node:
        while node in self._into:
            node = self._into[node]
        return node

    def _unite(self, one: Node, other: Node) -> Node:
        """The node that fewer lines would have to follow is the one that moves."""
        moved, kept = sorted((other, one), key=lambda node: (bool(node.networks), self.degree[node]))
        self._into[moved] = kept
        self.degree[kept] += self.degree[moved]
        kept.name = kept.name or moved.name
        kept.fields = {**moved.fields, **kept.fields}
        kept.networks |= moved.networks
        kept.tolerance_km = max(kept.tolerance_km, moved.tolerance_km)
        return kept

    def _link(self, one: Node, other: Node, km: float) -> None:
        self._links[one].append((other, km))
        self._links[other].append((one, km))

    def _ways_km(self, source: Node, most_km: float) -> Mapping[Node, float]:
        """The nodes that the network already reaches within this distance."""
        found: dict[Node, float] = {}
        turn = count()
        queue = [(0.0, next(turn), source)]
        while queue:
            km, _, node = heapq.heappop(queue)
            if node not in found:
                found[node] = km
                for other, step_km in self._links[node]:
                    if km + step_km <= most_km and other not in found:
                        heapq.heappush(queue, (km + step_km, next(turn), other))
        return found

    def _stops(self, span: Span) -> list[tuple[float, Node]]:
        return [(0.0, span.start), (span.km, span.end), *self._cuts.get(span, ())]

    def _is_linked(self, node: Node, span: Span, at_km: float, exactly: bool) -> bool:
        most_km = _LINKED * (SAME_KM if exactly else max(node.tolerance_km, SAME_KM))
        near = [(stop, abs(km - at_km)) for km, stop in self._stops(span) if abs(km - at_km) <= most_km]
        if not near or any(stop is node for stop, _ in near):
            return bool(near)
        ways_km = self._ways_km(node, most_km)
        return any(stop in ways_km and ways_km[stop] + rest_km <= most_km for stop, rest_km in near)

    def _tap(self, node: Node, span: Span, at_km: float, gap_km: float) -> None:
        stops = self._stops(span)
        stop_km, stop = min(stops, key=lambda each: abs(each[0] - at_km))
        if abs(stop_km - at_km) > 2 * SAME_KM:
            if span not in self._rulers:
                self._rulers[span] = Ruler(span.points)
            stop = Node(self._rulers[span].point_at(at_km), span.origin, span.tolerance_km)
            self.degree[stop] = 2
            self._cuts[span].append((at_km, stop))
            for km, other in stops:
                self._link(stop, other, abs(km - at_km))
        one, other = self._root(node), self._root(stop)
        if one is other or not _may_unite(one, other):
            return
        kind = "end to line" if self.degree[one] else "point to line"
        detail = f"it was joined to {span.origin}"
        self.web.note("joined", kind, node.origin, detail, node.at, stop.at, km=gap_km)
        self._link(node, stop, gap_km)
        self._unite(other, one)

    def _apply(self) -> None:
        spans = []
        for span in self.web.spans:
            cuts = sorted(self._cuts.get(span, ()), key=lambda cut: cut[0])
            spans += span.cut([km for km, _ in cuts], [node for _, node in cuts]) if cuts else [span]
        for span in spans:
            span.start, span.end = self._root(span.start), self._root(span.end)
        self.web.spans = spans
        self.web.loose = [node for node in self.web.loose if node not in self._into and not self.degree[node]]
        self.web.reach_nodes()
