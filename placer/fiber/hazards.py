"""Which routes pass through an area."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import shapely

from placer.fiber.conduits import Conduit
from placer.fiber.lines import Points, Position
from placer.scenario.sites import Area


@lru_cache(maxsize=4096)
def shape_of(area: Area) -> shapely.Geometry:
    """Rings that cross themselves are common in real files."""
    polygons = [shapely.make_valid(shapely.Polygon(rings[0], rings[1:])) for rings in area]
    return shapely.union_all(polygons)


def routes_through(conduits: Sequence[Conduit], areas: Sequence[Area]) -> list[list[str]]:
    """For each area. A route that is not drawn is taken to be straight."""
    tree = shapely.STRtree([shapely.MultiLineString(list(_copies(each.points))) for each in conduits])
    return [[conduits[at].id for at in sorted(tree.query(shape_of(area), "intersects"))] for area in areas]


def places_in(area: Area, places: Mapping[str, Position]) -> list[str]:
    shape = shape_of(area)
    return [id for id, at in places.items() if shapely.intersects_xy(shape, *at)]


def _copies(points: Points) -> Iterator[Points]:
    """A line that crosses the date line is drawn whole on both sides of it, and not round the world."""
    whole = np.column_stack([np.unwrap(points[:, 0], period=360), points[:, 1]])
    yield whole
    if np.abs(whole[:, 0]).max() > 180:
        yield whole - (np.sign(whole[0, 0]) * 360, 0)
