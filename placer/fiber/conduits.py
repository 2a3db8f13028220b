"""A route as far as its place on the ground goes."""

from typing import NamedTuple

import numpy as np

from placer.fiber.lines import Points, Position, oriented


class Conduit(NamedTuple):
    id: str
    start: str
    end: str
    start_at: Position
    end_at: Position
    geometry: tuple[Position, ...] | None
    provider: str | None = None

    @property
    def points(self) -> Points:
        """From `start` to `end`; straight where it is not drawn."""
        if self.geometry is None:
            return np.array([self.start_at, self.end_at], dtype=float)
        return oriented(np.array(self.geometry, dtype=float), self.start_at, self.end_at)
