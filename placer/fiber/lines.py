"""Lines on the WGS84 ellipsoid. Between two of its points, a line follows the geodesic."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

Points = NDArray[np.float64]
Position = tuple[float, float]

GEOD = Geod(ellps="WGS84")
SAME_KM = 0.001
"""Points this close are one point."""
_DECIMALS = 7


def position(point: Sequence[float] | Points) -> Position:
    return float(point[0]), float(point[1])


def rounded(points: Points) -> tuple[Position, ...]:
    """To a centimetre."""
    return tuple((lon, lat) for lon, lat in np.round(points, _DECIMALS).tolist())


def distance_km(one: Sequence[float] | Points, other: Sequence[float] | Points) -> float:
    return GEOD.inv(one[0], one[1], other[0], other[1])[2] / 1000


def bearing_degrees(start: Position, end: Position) -> float:
    return GEOD.inv(*start, *end)[0]


def length_km(points: Points) -> float:
    return GEOD.line_length(points[:, 0], points[:, 1]) / 1000 if len(points) > 1 else 0.0


def cartesian(points: Points) -> Points:
    """Kilometres from the Earth's centre, in which neither the poles nor the date line are special."""
    lon, lat = np.radians(points).T
    radius = GEOD.a / 1000 / np.sqrt(1 - GEOD.es * np.sin(lat) ** 2)
    across = radius * np.cos(lat)
    return np.column_stack([across * np.cos(lon), across * np.sin(lon), radius * (1 - GEOD.es) * np.sin(lat)])


def direction_of(vector: Points) -> Position:
    """The place on the ground that lies that way from the Earth's centre."""
    x, y, z = vector
    return float(np.degrees(np.arctan2(y, x))), float(
        np.degrees(np.arctan2(z, np.hypot(x, y) * (1 - GEOD.es)))
    )


class Ruler:
    """A line with the distance along it to each of its points."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self.marks_km = np.concatenate([[0], np.cumsum(GEOD.line_lengths(points[:, 0], points[:, 1])) / 1000])
        self.km = float(self.marks_km[-1])

    def point_at(self, km: float) -> Position:
        if km >= self.km:
            return position(self.points[-1])
        before = int(np.searchsorted(self.marks_km, max(km, 0), side="right")) - 1
        start, end = position(self.points[before]), position(self.points[before + 1])
        if km <= self.marks_km[before]:
            return start
        return position(GEOD.fwd(*start, bearing_degrees(start, end), (km - self.marks_km[before]) * 1000))

    def between(self, start_km: float, end_km: float) -> Points:
        margin_km = SAME_KM / 10
        first, last = np.searchsorted(self.marks_km, [start_km + margin_km, end_km - margin_km])
        return np.vstack([self.point_at(start_km), self.points[first:last], self.point_at(end_km)])

    def cut(self, marks_km: Sequence[float]) -> list[Points]:
        return [self.between(start, end) for start, end in pairwise([0, *marks_km, self.km])]


def oriented(points: Points, start: Position, end: Position) -> Points:
    """The line in the direction that suits these two ends."""
    ahead = distance_km(points[0], start) + distance_km(points[-1], end)
    return points if ahead <= distance_km(points[-1], start) + distance_km(points[0], end) else points[::-1]
