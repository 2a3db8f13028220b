"""Which reader takes which file."""

from collections.abc import Callable
from pathlib import Path

from placer.readers.delimited import parse_delimited
from placer.readers.documents import read_document
from placer.readers.files import ReadError, read_text
from placer.readers.geojson import is_geojson, parse_features
from placer.readers.table import Table

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_MAPS = (".shp", ".gpkg", ".kml", ".kmz", ".gml", ".graphml", ".gdb", ".zip")


def _delimited(path: Path) -> Table:
    return parse_delimited(read_text(path))


def _structured(path: Path) -> Table:
    document = read_document(path)
    if is_geojson(document):
        return parse_features(document)
    if not isinstance(document, list):
        raise ReadError("a table file must hold a list of rows, or GeoJSON features")
    return Table(rows=document)


_READERS: dict[str, Callable[[Path], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _delimited),
    **dict.fromkeys((".json", ".geojson", ".yaml", ".yml"), _structured),
}


def read_table(path: Path) -> Table:
    suffix = path.suffix.lower()
    if suffix in _READERS:
        return _READERS[suffix](path)
    hint = f"a table is a list of rows, or a file that ends in {', '.join(_READERS)}"
    if suffix in _SPREADSHEETS:
        hint = "save the sheet as CSV"
    elif suffix in _MAPS:
        hint = "export the layer as GeoJSON in WGS84 (EPSG:4326)"
    raise ReadError("this kind of file cannot be read", hint)
