"""Distances on the Earth, from WGS84 degrees."""

from collections.abc import Sequence
from math import asin, cos, radians, sin, sqrt

EARTH_RADIUS_KM = 6371.0088  # The IUGG mean radius.


def great_circle_km(lon1: float, lat1: float, lon2: float, lat2: float) -> float:
    """On a sphere, by the haversine formula: within 0.6% of the geodesic."""
    north = sin(radians(lat2 - lat1) / 2) ** 2
    east = cos(radians(lat1)) * cos(radians(lat2)) * sin(radians(lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * asin(min(1.0, sqrt(north + east)))


def line_km(points: Sequence[tuple[float, float]]) -> float:
    """The length of a line of (lon, lat) points on the ellipsoid, as a GIS measures it."""
    from pyproj import Geod  # Slow to import, and most scenarios have no geometry.

    lons, lats = zip(*points, strict=True)
    return Geod(ellps="WGS84").line_length(lons, lats) / 1000
