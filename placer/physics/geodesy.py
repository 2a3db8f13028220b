"""Distances on the Earth, from WGS84 degrees."""

from collections.abc import Sequence
from math import asin, cos, radians, sin, sqrt

EARTH_RADIUS_KM = 6371.0088  # The IUGG mean radius.


def great_circle_km(lon1: float, lat1: float, lon2: float, lat2: float) -> float:
    """On a sphere, by the haversine formula: within 0.6% of the geodesic."""
    north = sin(radians(lat2 - lat1) / 2) ** 2
    east = cos(radians(lat1)) * cos(radians(lat2)) * sin(radians(lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * asin(min(1.0, sqrt(north + east)))


class Places:
    """Named points, as (name, lon, lat), among which to find the nearest to many others."""

    def __init__(self, places: Sequence[tuple[str, float, float]]) -> None:
        import numpy as np  # Slow to import, and reading most scenarios needs none.

        self._places = places
        self._directions = np.array([_direction(lon, lat) for _, lon, lat in places])
        self._found: dict[tuple[float, float], tuple[float, str]] = {}

    def nearest(self, lon: float, lat: float) -> tuple[float, str]:
        """Its distance in km, and its name; of equals, the first by name."""
        if (lon, lat) not in self._found:
            cosines = self._directions.dot(_direction(lon, lat))
            # A cosine is too coarse to choose between points that are almost as near.
            close = (cosines >= cosines[cosines.argmax()] - 1e-14).nonzero()[0].tolist()
            self._found[lon, lat] = min(
                (great_circle_km(lon, lat, east, north), name)
                for name, east, north in map(self._places.__getitem__, close)
            )
        return self._found[lon, lat]


def _direction(lon: float, lat: float) -> tuple[float, float, float]:
    east, north = radians(lon), radians(lat)
    return cos(north) * cos(east), cos(north) * sin(east), sin(north)


def line_km(points: Sequence[tuple[float, float]]) -> float:
    """The length of a line of (lon, lat) points on the ellipsoid, as a GIS measures it."""
    from pyproj import Geod  # Slow to import, and most scenarios have no geometry.

    lons, lats = zip(*points, strict=True)
    return Geod(ellps="WGS84").line_length(lons, lats) / 1000
