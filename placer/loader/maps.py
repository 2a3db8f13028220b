"""Map files in a scenario: fiber maps to join into routes and junctions, and tables drawn on a map."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from placer.errors import Fault, ReadError, ScenarioError
from placer.loader.draft import Draft, Imports
from placer.readers import headers, values
from placer.readers.files import load_json, read_text
from placer.readers.grid import RawTable
from placer.readers.numbers import POINT
from placer.readers.records import InputRecord, Place
from placer.readers.table_files import is_map, names_wgs84, read_shapes
from placer.scenario.base import WORKLOADS
from placer.wording import counted, number

if TYPE_CHECKING:
    from placer.fiber.importing import Imported, ImportedNetwork

SHAPES = {"zones": "polygons", "hazards": "polygons", "routes": "lines"} | dict.fromkeys(
    ("campuses", "junctions", "demand"), "points"
)
JOINING_KEYS = ("snap_m", "junction_every_km", "planned")
MAP_KEYS = ("layer", "crs", "encoding", "join", *JOINING_KEYS)
_JSON = (".json", ".geojson")
_RANGES = {"snap_m": (0, 50_000), "junction_every_km": (1, 40_000)}


@dataclass(frozen=True)
class MapFile:
    path: Path
    layers: tuple[str, ...]
    crs: str | None
    encoding: str | None
    joining: Mapping[str, Any] | None
    """The options for a fiber map. None for a table, which has one feature for each row."""


def map_file(draft: Draft, table: str, path: Path, given: Mapping[str, Any]) -> MapFile | None:
    """None for a file that is not read as a map. Raises ReadError for an option that would have no effect."""
    is_json = path.suffix.lower() in _JSON
    document = _peek(path) if is_json and table in SHAPES else None
    is_drawn = (
        table == "routes" and path.suffix.lower() == ".csv" and _option("join", given.get("join", False))
    )
    if table not in SHAPES or not (is_map(path) or is_drawn) or isinstance(document, list):
        for key in filter(given.__contains__, MAP_KEYS):
            raise ReadError(f"{key} is for a map, and {path.name} is not read as one")
        return None
    options = {key: _option(key, given[key]) for key in ("join", *JOINING_KEYS) if key in given}
    if table != "routes" and options:
        raise ReadError(f"{min(options)} is for a map of routes")
    is_table = table != "routes" or "columns" in given or (is_json and _is_route_table(draft, document))
    join = options.pop("join", bool(options) or not is_table)
    for key in given.keys() & ({"columns", "extra"} if join else set(JOINING_KEYS)):
        raise ReadError(f"{key} has no effect where the lines are {'' if join else 'not '}joined")
    is_esri = isinstance(document, dict) and not {"geometryType", "spatialReference", "objects"}.isdisjoint(
        document
    )
    is_plain = (
        is_json
        and not is_esri
        and given.keys().isdisjoint(("layer", "crs", "encoding"))
        and names_wgs84((document or {}).get("crs"))
    )
    if is_plain and not join and SHAPES[table] != "polygons":
        return None  # The reader of tables knows the lines of its faults.
    layers = given.get("layer", ())
    names = tuple(map(values.text, layers if isinstance(layers, list | tuple) else [layers]))
    crs, encoding = (values.text(given[key]) if key in given else None for key in ("crs", "encoding"))
    return MapFile(path, names, crs, encoding, options if join else None)


def _option(key: str, value: object) -> Any:
    try:
        read = values.converter(float if key in _RANGES else bool, key)(value, POINT)
    except ReadError as error:
        raise ReadError(f"{key} {error.message}", error.hint) from None
    if key in _RANGES and not _RANGES[key][0] <= read <= _RANGES[key][1]:
        raise ReadError(f"{key} must be from {_RANGES[key][0]:,} to {_RANGES[key][1]:,}, not {read:g}")
    return read


def _peek(path: Path) -> Any:
    """None where it cannot be read, which its reader then reports."""
    try:
        document = load_json(read_text(path))
    except ReadError:
        return None
    return document if isinstance(document, dict | list) else None


def _is_route_table(draft: Draft, document: Any) -> bool:
    """Whether its features name their nodes, or add to routes that are already given."""
    if document is None:
        return True
    if not {"networks", "spans", "elements", "objects"}.isdisjoint(document):
        return False
    features = document.get("features", [document])
    members = [each for each in features if isinstance(each, dict)] if isinstance(features, list) else []
    rows = [
        {"id": each.get("id"), **row}
        for each in members
        if isinstance(row := each.get("properties", each.get("attributes")), dict)
    ]
    names = {name for row in rows for name, value in row.items() if not isinstance(value, dict)}
    fields = {column.key for name in names if (column := headers.column_for("routes", name[:200]))}
    is_known = any(str(row.get("id")) in draft.tables.get("routes", {}) for row in rows)
    return not features or is_known or "along" in fields or _names_ends(names, fields)


def _names_ends(names: Collection[str], fields: Collection[str]) -> bool:
    """One synonym alone names no node: a map's Source is where its data came from."""
    return ("from" in fields and "to" in fields) or "from" in names or "to" in names


def read_as_table(table: str, file: MapFile) -> RawTable:
    content = read_shapes(file.path, SHAPES[table], file.layers, file.crs, file.encoding)
    if table == "hazards":
        _name_hazards(content.rows, file.path.stem)
    return content


def _name_hazards(rows: Sequence[Any], stem: str) -> None:
    """A flood map has thousands of polygons, with no names or the same few."""
    names = [next((row[key] for key in ("id", "name", "Name", "NAME") if row.get(key)), stem) for row in rows]
    times, seen = Counter(map(str, names)), Counter[str]()
    for row, name in zip(rows, map(str, names), strict=True):
        seen[name] += 1
        row["id"] = name if times[name] == 1 else f"{name}-{seen[name]}"


def add_fiber_maps(
    draft: Draft, files: Sequence[tuple[MapFile, InputRecord | None]], faults: list[Fault]
) -> None:
    """Join these maps, each with its defaults, in place of any that the draft has."""
    from placer.fiber.gathering import MapSource, map_id
    from placer.fiber.importing import (
        JUNCTION_EVERY_KM,  # Slow to import.
        import_network,  # Slow to import.
    )

    draft.forget_imports()
    sources: dict[str, MapSource] = {}
    defaults = {}
    for file, record in files:
        id, options = map_id(file.path, sources), file.joining or {}
        sources[id] = MapSource(
            id,
            file.path,
            file.layers,
            file.crs,
            snap_m=options.get("snap_m"),
            encoding=file.encoding,
            planned=options.get("planned", False),
            terms=repr(sorted(record.values.items())) if record else "",
        )
        defaults[id] = record
    spacings = [km for file, _ in files if (km := (file.joining or {}).get("junction_every_km"))]
    taken = {id for table in ("campuses", *WORKLOADS) for id in draft.tables.get(table, ())}
    try:
        network = import_network(list(sources.values()), min(spacings, default=JUNCTION_EVERY_KM), taken)
    except ScenarioError as error:
        faults += error.faults
        draft.unread.update(("routes", "junctions"))
        return
    junctions = draft.tables.setdefault("junctions", {})
    new = frozenset(each.fields["id"] for each in network.junctions) - junctions.keys()
    for junction in network.junctions:
        id, record = junction.fields["id"], _record("junctions", junction)
        junctions[id] = junctions[id].over(record) if id in junctions else record
    for route in network.routes:
        draft.add_row(
            "routes", route.fields["id"], _record("routes", route).with_defaults(defaults[route.origin.map])
        )
    routes = frozenset(route.fields["id"] for route in network.routes)
    draft.imports = Imports({"routes": routes, "junctions": new}, *_notes(network))


def _record(table: str, row: "Imported") -> InputRecord:
    fields = {key: value for key, value in row.fields.items() if key != "extra"}
    fields |= {f"extra.{name}": text for name, text in row.fields.get("extra", {}).items()}
    return InputRecord(f"{table}.{fields['id']} ({row.origin.where})", Place(row.origin.file), fields)


def _notes(network: "ImportedNetwork") -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The warnings and the assumptions."""
    from placer.fiber.network import describe, grouped

    warnings = [
        f"In the maps, {action}: {describe(kind, changes)}"
        for action in ("repaired", "dropped", "disconnected")
        for kind, changes in grouped(network.changes, action).items()
    ]
    joins = sum(change.action == "joined" for change in network.changes)
    assumptions = [
        f"The maps give {counted(len(network.routes), 'route')} of {number(network.length_km)} km, after "
        f"{counted(joins, 'join')}: placer import fiber lists and draws them."
    ]
    for change in network.changes:
        if change.action == "assumed":
            (assumptions if change.kind != "file" else warnings).append(f"{change.origin}: {change.detail}")
    return tuple(warnings), tuple(assumptions)
