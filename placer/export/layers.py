"""Campuses and hops as map layers: RFC 7946 GeoJSON, and GeoDataFrames."""

from typing import TYPE_CHECKING, Any

from placer.export import tables
from placer.plan.files import json_by_row
from placer.plan.model import Plan
from placer.plan.rows import CampusUse, Hop

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Geometry = dict[str, Any] | None


def geojson(plan: Plan, name: str) -> str:
    features = [
        {"type": "Feature", "id": _feature_id(cells), "properties": tables.flat(cells), "geometry": geometry}
        for geometry, cells in zip(_geometries(plan, name), tables.TABLES[name].records(plan), strict=True)
    ]
    return json_by_row({"type": "FeatureCollection", "features": features})


def frame(plan: Plan, name: str) -> "GeoDataFrame":
    from geopandas import GeoDataFrame
    from shapely.geometry import shape

    shapes = [shape(geometry) if geometry else None for geometry in _geometries(plan, name)]
    return GeoDataFrame(tables.frame(plan, name), geometry=shapes, crs="EPSG:4326")


def _geometries(plan: Plan, name: str) -> list[Geometry]:
    if name == "campuses":
        return [_point(campus) for campus in plan.campuses]
    if name == "hops":
        return [_line(hop) for hop in plan.hops]
    raise ValueError(f"a plan has no layer {name!r}; choose from campuses, hops")


def _point(campus: CampusUse) -> Geometry:
    if campus.lon is None or campus.lat is None:
        return None
    return {"type": "Point", "coordinates": (campus.lon, campus.lat)}


def _line(hop: Hop) -> Geometry:
    return {"type": "LineString", "coordinates": hop.geometry} if len(hop.geometry) > 1 else None


def _feature_id(cells: tables.Cells) -> str:
    """A campus or a hop has a feature in each period of each future."""
    return "/".join(str(cells[key]) for key in ("future", "period", "id") if cells[key] is not None)
