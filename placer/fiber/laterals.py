"""Where a campus's laterals meet the fiber."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from placer.fiber.conduits import Conduit
from placer.fiber.index import LONGEST_CHORD_KM, LineIndex
from placer.fiber.lines import GEOD, SAME_KM, Position, Ruler, bearing_degrees, distance_km, length_km

ENTRANCES_APART_DEGREES = 30
AT_FENCE_KM = 0.05
"""The least length of a lateral. A tap this close to a node is made at the node."""
_FIRST_REACH_KM = 1.0
_SAMPLES = 40


class Tap(NamedTuple):
    route: str
    at: Position
    km: float
    """From the campus, in a straight line."""
    node: str | None
    """None where the route must be cut."""
    along_km: float = 0
    """From the route's start."""


class Fiber:
    """The routes that a lateral may meet: those in `cuttable` anywhere, and the others at their nodes."""

    def __init__(
        self, conduits: Sequence[Conduit], cuttable: Collection[str], barred: Collection[str]
    ) -> None:
        """No lateral ends at a node that is `barred`."""
        self._lines = [each for each in conduits if each.id in cuttable and length_km(each.points) > SAME_KM]
        self._rulers = [Ruler(each.points) for each in self._lines]
        self._index = LineIndex([ruler.points for ruler in self._rulers]) if self._lines else None
        self.provider = {each.id: each.provider for each in conduits}
        self._nodes = [
            (each.id, node, at)
            for each in conduits
            for node, at in ((each.start, each.start_at), (each.end, each.end_at))
            if node not in barred
        ]

    def taps(
        self, campus: Position, count: int, most_km: float, apart_km: float, *, two_providers: bool
    ) -> list[Tap]:
        """The nearest point, then the nearest that is apart from it and reached by another entrance."""
        first = next((tap for taps in self._rings(campus, most_km) for tap in taps), None)
        if first is None or count == 1:
            return [first] if first else []
        for wants_other in (True, False) if two_providers else (False,):
            for taps in self._rings(campus, most_km, apart_km):
                for tap in taps:
                    is_other = self.provider[tap.route] != self.provider[first.route]
                    if (is_other or not wants_other) and _are_apart(campus, first, tap, apart_km):
                        return [first, tap]
        return [first]

    def _rings(self, campus: Position, most_km: float, apart_km: float | None = None) -> Iterator[list[Tap]]:
        """The points within ever wider circles, nearest first."""
        nodes = self._at_nodes(campus)
        reach_km = _FIRST_REACH_KM / 2
        while reach_km < most_km:
            reach_km = min(2 * reach_km, most_km)
            step_km = None if apart_km is None else reach_km / _SAMPLES
            taps = [*(tap for tap in nodes if tap.km <= reach_km), *self._on_lines(campus, reach_km, step_km)]
            yield sorted((tap for tap in taps if tap.km <= reach_km), key=lambda tap: round(tap.km, 3))

    def _at_nodes(self, campus: Position) -> list[Tap]:
        lons, lats = ([at[axis] for _, _, at in self._nodes] for axis in (0, 1))
        metres = GEOD.inv([campus[0]] * len(lons), [campus[1]] * len(lons), lons, lats)[2]
        return [
            Tap(route, at, m / 1000, node) for (route, node, at), m in zip(self._nodes, metres, strict=True)
        ]

    def _on_lines(self, campus: Position, reach_km: float, step_km: float | None) -> Iterator[Tap]:
        """The nearest point of each chord and, given a step, points that far apart around it."""
        if self._index is None:
            return
        feet = self._index.feet(np.array([campus]), reach_km)
        marks = set(zip(feet.line.tolist(), feet.at_km.tolist(), strict=True))
        if step_km:
            around = range(-(steps := int(min(LONGEST_CHORD_KM, reach_km) / step_km) + 1), steps + 1)
            marks = {
                (line, (round(km / step_km) + at) * step_km) for line, km in marks for at in around
            } | marks
        for line, km in sorted(marks):
            conduit, ruler = self._lines[line], self._rulers[line]
            if AT_FENCE_KM < km < ruler.km - AT_FENCE_KM:
                at = ruler.point_at(km)
                yield Tap(conduit.id, at, distance_km(campus, at), None, km)


def _are_apart(campus: Position, first: Tap, second: Tap, apart_km: float) -> bool:
    if distance_km(first.at, second.at) < max(apart_km, 2 * AT_FENCE_KM):
        return False
    turn = abs(bearing_degrees(campus, first.at) - bearing_degrees(campus, second.at))
    return first.km < AT_FENCE_KM or min(turn, 360 - turn) >= ENTRANCES_APART_DEGREES


def pieces(conduits: Sequence[Conduit]) -> list[list[Conduit]]:
    """The connected pieces, the longest first."""
    graph = nx.Graph((each.start, each.end) for each in conduits)
    number = {node: at for at, nodes in enumerate(nx.connected_components(graph)) for node in nodes}
    found: dict[int, list[Conduit]] = {}
    for conduit in conduits:
        found.setdefault(number[conduit.start], []).append(conduit)
    return sorted(found.values(), key=lambda piece: -sum(length_km(each.points) for each in piece))
