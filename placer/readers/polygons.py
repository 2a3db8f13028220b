"""A map's polygons as rows: their properties, and a `geometry` in WGS84."""

from pathlib import Path
from typing import Any

from placer.readers.documents import Map
from placer.readers.errors import ReadError
from placer.readers.table import Table

SUFFIXES = (".geojson", ".json", ".kml", ".kmz", ".shp", ".gpkg", ".zip")


def read_polygons(path: Path, layer: str | None = None, crs: str | None = None) -> Table:
    from placer.readers.maps import read_map  # Slow to import.

    drawing = read_map(path, [layer] if layer else (), crs)
    table = Table(doubts=list(drawing.doubts))
    for feature in drawing.features:
        if feature.polygons:
            row = Map(None)
            row.update({name: _as_text(value) for name, value in feature.properties.items()})
            row["geometry"] = [[ring.tolist() for ring in rings] for rings in feature.polygons]
            table.rows.append(row)
    if others := [feature.where for feature in drawing.features if not feature.polygons]:
        if not table.rows:
            raise ReadError("this map has no polygons")
        table.doubts.append(
            f"{len(others)} of its features are no polygons and are left out, first {others[0]}."
        )
    return table


def _as_text(value: Any) -> object:
    """A column of whole numbers with an empty cell arrives as floats, and the empty cell as NaN."""
    if isinstance(value, float):
        return str(value).removesuffix(".0") if value == value else None
    return value if value is None or isinstance(value, bool | list | dict) else str(value)
