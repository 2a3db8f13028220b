"""A route as far as its place on the ground goes."""

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from placer.fiber.lines import Points, Position, oriented
from placer.physics.geodesy import line_km
from placer.scenario.model import Scenario


class Conduit(NamedTuple):
    id: str
    start: str
    end: str
    start_at: Position
    end_at: Position
    geometry: tuple[Position, ...] | None
    provider: str | None = None

    @property
    def ends(self) -> tuple[str, str]:
        return self.start, self.end

    @property
    def km(self) -> float:
        return line_km(self.geometry or (self.start_at, self.end_at))

    @property
    def points(self) -> Points:
        """From `start` to `end`; straight where it is not drawn."""
        if self.geometry is None:
            return np.array([self.start_at, self.end_at], dtype=float)
        return oriented(np.array(self.geometry, dtype=float), self.start_at, self.end_at)


def conduits_of(scenario: Scenario) -> tuple[Conduit, ...]:
    """Without the offers that are along another route."""
    places = {id: (node.lon, node.lat) for id, node in scenario.index.nodes.items()}
    return tuple(
        Conduit(
            each.id, each.from_, each.to, places[each.from_], places[each.to], each.geometry, each.provider
        )
        for each in scenario.routes
        if not each.along
    )


def pieces(conduits: Sequence[Conduit]) -> list[list[Conduit]]:
    """The connected pieces, the longest first."""
    graph = nx.Graph((each.start, each.end) for each in conduits)
    number = {node: at for at, nodes in enumerate(nx.connected_components(graph)) for node in nodes}
    found: dict[int, list[Conduit]] = {}
    for conduit in conduits:
        found.setdefault(number[conduit.start], []).append(conduit)
    return sorted(found.values(), key=lambda piece: -sum(each.km for each in piece))
