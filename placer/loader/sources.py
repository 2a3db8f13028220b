"""Where a table's rows come from: a list, a file, a workbook's sheet, or several laid over one another."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from placer.errors import Fault, ReadError, nearest, suggestion
from placer.loader.draft import Draft
from placer.loader.maps import MAP_KEYS, MapFile, add_fiber_maps, map_file, read_as_table
from placer.readers import columns, limits, values, workbooks
from placer.readers.columns import Choices, ColumnMap, lay_out
from placer.readers.coordinates import gather_coordinates
from placer.readers.grid import RawTable
from placer.readers.headers import EXACT, SHEETS, Column, squashed, words
from placer.readers.numbers import Exact, Notation, figure_in
from placer.readers.records import InputRecord, Place, Source, read_record, read_rows
from placer.readers.schema import REPLACING, TABLES, specs
from placer.readers.status import unbuilt_rows
from placer.readers.table_files import MAP_SUFFIXES, SUFFIXES, read_table

FILE_KEYS = ("file", "sheet", "columns", "defaults", "extra", *MAP_KEYS)
_FILE_SUFFIXES = (*SUFFIXES, *MAP_SUFFIXES, *workbooks.SUFFIXES)


@dataclass(frozen=True)
class TableFile:
    path: Path
    part: str | None = None
    """A sheet."""
    choices: Choices = field(default_factory=Choices)
    defaults: InputRecord | None = None
    map: MapFile | None = None


def file_name(value: object) -> str:
    if not isinstance(value, str | Path):
        raise ReadError(f"must be the path of one file, not {values.shown(value)}")
    return str(value).strip()


def file_fault(error: ReadError, path: object, named_at: Place, key: str) -> Fault:
    """At the line of the file that has the fault, else where the file is named."""
    if path and error.line:
        return Place(str(path), error.line).fault(None, None, error.message, error.hint)
    return named_at.fault(None, key, f"{path}: {error.message}" if path else error.message, error.hint)


def add_table(draft: Draft, table: str, value: object, source: Source, place: Place) -> None:
    """A list's files are laid in order over its fiber maps, and its own rows over them."""
    had_rows = bool(draft.tables.get(table))
    items = [value] if isinstance(value, str | Path) or is_file(value) else value
    try:
        if not isinstance(items, list | tuple):
            raise ReadError(
                f"must be a list of rows or the path of a file, not {values.shown(value)}", _hint(value)
            )
        limits.check_rows(len(items))
        named = [item for item in items if item is value or is_file(item)]
        files = [table_file(draft, table, item, source) for item in named]
    except ReadError as error:
        source.faults.append(file_fault(error, None, place, table))
        draft.unread.add(table)
        return
    rows = RawTable(rows=[] if items is not value else [item for item in items if not is_file(item)])
    maps = {
        at: (file.map, file.defaults)
        for at, file in enumerate(files)
        if file.map and file.map.joining is not None
    }
    if maps:
        add_fiber_maps(draft, list(maps.values()), source.faults)
    found = [_read_file(draft, table, file, source, place) for at, file in enumerate(files) if at not in maps]
    found.append(read_rows(table, rows, source))
    if had_rows and not (maps or any(found)) and table not in draft.unread:
        draft.warnings.append(
            f"An empty {table} table keeps the base's rows: write {table}: null to drop them."
        )
    if table in REPLACING and None not in found:
        draft.replaced.add(table)
    for records in found:
        for key, record in (records or {}).items():
            draft.add_row(table, key, record)


def is_file(value: object) -> bool:
    if isinstance(value, str | Path):
        return Path(value).suffix.lower() in _FILE_SUFFIXES
    return isinstance(value, Mapping) and "file" in value


def _hint(value: object) -> str | None:
    if not isinstance(value, Mapping):
        return None
    is_file = "id" not in value and any(nearest(str(key), FILE_KEYS) for key in value)
    return "name the file as file" if is_file else "start each row with a dash, and give it an id field"


def table_file(draft: Draft, table: str, value: Any, source: Source) -> TableFile:
    if not isinstance(value, Mapping):
        value = {"file": value}
    source.report_repeats(value, table)
    for key in value:
        if key not in FILE_KEYS:
            raise ReadError(f"{key!r} is not an option of a table's file", suggestion(str(key), FILE_KEYS))
    given = {key: item for key, item in value.items() if item is not None and not values.is_blank(item)}
    path = source.path(file_name(value["file"]))
    if "sheet" in given and path.suffix.lower() not in workbooks.SUFFIXES:
        raise ReadError(f"sheet is for a workbook, and {path.name} is not one")
    part = given.get("sheet")
    columns, defaults = (_mapping(given, key, table, source) for key in ("columns", "defaults"))
    extra = given.get("extra", ())
    choices = Choices(
        {str(key): values.text(header) for key, header in columns.items()},
        [values.text(header) for header in (extra if isinstance(extra, list | tuple) else [extra])],
    )
    if "id" in defaults:
        raise ReadError("defaults cannot give an id")
    record = read_record(table, f"{table}.defaults", defaults, source) if defaults else None
    drawn = map_file(draft, table, path, given)
    return TableFile(path, None if part is None else values.text(part), choices, record, drawn)


def _mapping(given: Mapping[str, Any], key: str, table: str, source: Source) -> Mapping[Any, object]:
    found = given.get(key, {})
    if not isinstance(found, Mapping):
        raise ReadError(f"{key} must be a mapping by field, not {values.shown(found)}")
    source.report_repeats(found, f"{table}.{key}")
    return found


def _read_file(
    draft: Draft, table: str, file: TableFile, named_in: Source, place: Place
) -> dict[str, InputRecord] | None:
    """None if the file cannot be read."""
    if not (opened := open_table(table, file, named_in, place)):
        draft.unread.add(table)
        return None
    content, source, part = opened
    name = str(source.file)
    assert source.layout, "a file's columns are laid out"
    _number_rows(table, content, source.layout, "-".join(words(part or file.path.stem)) or table)
    short = name.removeprefix(f"{file.path.parent}{os.sep}")
    draft.warnings += [f"{name}: {warning}" for warning in content.warnings]
    draft.assumptions += [f"{short} {assumption}" for assumption in content.assumptions]
    if not content.rows and not draft.tables.get(table):
        draft.warnings.append(f"{name} has no rows.")
    records = read_rows(table, content, source)
    return {key: record.with_defaults(file.defaults) for key, record in records.items()}


def open_table(
    table: str, file: TableFile, named_in: Source, place: Place
) -> tuple[RawTable, Source, str | None] | None:
    """Its cells, what its columns are, and its sheet. None, with a fault, if it cannot be read."""
    name, part = str(file.path), file.part
    try:
        if file.path.suffix.lower() in workbooks.SUFFIXES:
            book = workbooks.Workbook(file.path)
            part = _choose_sheet(table, file, book)
            name = f"{name}[{part}]"
            content = book.table(part, file.choices.knows(table))
        elif file.map:
            content = read_as_table(table, file.map)
        else:
            content = read_table(file.path, file.choices.knows(table))
        source = Source(name, file.path.parent, named_in.faults)
        return content, _with_columns(table, content, file.choices, source), part
    except ReadError as error:
        named_in.faults.append(file_fault(error, name, place, table))
        return None


def _sheets_for(table: str, sheets: Sequence[str]) -> list[str]:
    for names in ((table,), SHEETS.get(table, ())):
        if found := [sheet for sheet in sheets if squashed(sheet) in map(squashed, names)]:
            return found
    return []


def _choose_sheet(table: str, file: TableFile, book: workbooks.Workbook) -> str:
    if (asked := file.part) is not None:
        found = book.filled(sheet for sheet in book.names if sheet.strip().casefold() == asked.casefold())
        if not found:
            raise ReadError(f"there is no sheet {asked!r}, or it is empty", suggestion(asked, book.names))
        return found[0]
    found = book.filled(_sheets_for(table, book.names))
    if not found:
        # Another table's sheet may have the same columns, as campuses have those of junctions.
        sheets = book.filled(book.names)
        taken = {sheet for other in TABLES for sheet in _sheets_for(other, sheets)}
        free = [sheet for sheet in sheets if sheet not in taken]
        if sheets and not free:
            raise ReadError(f"there is no sheet of {table}", f"name one as sheet: {', '.join(sheets)}")
        found = [sheet for sheet in free if book.has_header(sheet, file.choices.knows(table))] or free
    if len(found) != 1:
        message = f"which sheet holds the {table} is not clear" if found else "every sheet is empty"
        raise ReadError(message, f"name one as sheet: {', '.join(found)}" if found else None)
    return found[0]


def add_workbook(draft: Draft, document: Mapping[Any, object], source: Source) -> None:
    """Each sheet that is named after a table, unless the scenario says how to read that table from it."""
    place, path = source.place(document, "workbook"), None
    try:
        path = source.path(name := file_name(document["workbook"]))
        book = workbooks.Workbook(path)
        sheets = book.filled(book.names)
        if not any(_sheets_for(table, sheets) for table in TABLES):
            raise ReadError("no sheet is named after a table", "name the sheets campuses, routes and so on")
    except ReadError as error:
        source.faults.append(file_fault(error, path, place, "workbook"))
        draft.unread.update(TABLES)
        return
    unused = dict.fromkeys(sheets)
    for table in TABLES:
        own = list(_sheets_named(document.get(table), path, source))
        found = [] if own and None not in own else _sheets_for(table, sheets)
        if found and not own:
            add_table(draft, table, name, source, place)
        read = {sheet.casefold() for sheet in (*found, *own) if sheet}
        unused = {sheet: None for sheet in unused if sheet.casefold() not in read}
    for sheet in unused:
        meant = nearest(sheet, TABLES)
        draft.warnings.append(
            f"{path}: the sheet {sheet!r} is not read{f'; did you mean {meant!r}?' if meant else '.'}"
        )


def _sheets_named(value: Any, path: Path, source: Source) -> Iterator[str | None]:
    """The sheets of this workbook that a table's value asks for. None is the one named after the table."""
    for item in value if isinstance(value, list | tuple) else [value]:
        options = item if isinstance(item, Mapping) else {"file": item}
        if isinstance(options.get("file"), str | Path) and source.path(file_name(options["file"])) == path:
            yield str(options["sheet"]) if options.get("sheet") else None


def _with_columns(table: str, content: RawTable, choices: Choices, source: Source) -> Source:
    """The source, once it knows what a table file's columns are. Those that it cannot read are reported."""
    header = content.header
    limits.check_columns(len(content.names))
    if "lon" in specs(table):
        choices = gather_coordinates(table, content, choices)
    names, rows = content.names, content.sound_rows
    if header and not _names_columns(table, names, choices):
        usual = ", ".join(list(specs(table))[:3])
        hint = f"a row near the top must hold names such as {usual}, or those that are given under columns"
        raise ReadError(f"this row does not name the columns of {table}", hint, header.line)
    layout = lay_out(table, names, rows, choices if names else Choices())
    if not header:
        _check_shapes(table, names, layout)
    columns.read_unit_columns(table, rows, layout)
    for name, error in layout.refused.items():
        first = next((row for row in rows if name in row), None)
        place = Place(source.file, header.line) if header else source.place(first, name)
        source.faults.append(place.fault(table, name, error.message, error.hint))
    content.assumptions += columns.assumptions(names, layout)
    content.warnings += [
        *layout.warnings,
        *columns.title_warnings(table, content.titles, layout),
        *columns.unit_warnings(table, content, rows, layout),
        *(unbuilt_rows(table, rows, layout) if table in ("routes", "leases", "campuses") else ()),
    ]
    source = replace(source, header=content.header, layout=layout)
    if not header:
        return source
    numeric = [name for name, each in layout.read.items() if _is_numeric(table, each[0].field)]
    cells = (row.get(name, "") for row in rows for name in numeric)
    typed = (figure_in(str(cell)) for cell in cells if not isinstance(cell, Exact))
    return replace(source, notation=Notation.shown_by(typed, header.delimiter))


def _number_rows(table: str, content: RawTable, layout: ColumnMap, stem: str) -> None:
    """Ids for a file that has none, where its rows are told apart by what they join."""
    is_told_apart = not layout.keys.isdisjoint(("from", "routes", "service"))
    if is_told_apart and not ({"id"} & (layout.keys | layout.lost)) and "id" not in content.names:
        for number, row in enumerate(content.rows, 1):
            if isinstance(row, dict):
                row["id"] = f"{stem}-{number}"
        layout.read["id"].append(Column("id", rank=EXACT))
        content.assumptions.append(f"has no ids, so its {table} are numbered from {stem}-1.")


def _names_columns(table: str, names: Sequence[str], choices: Choices) -> bool:
    """A word such as Name alone on its row is a title."""
    is_title = len(names) == 1 and names[0].casefold() != "id" and not choices.columns
    return not is_title and any(map(choices.knows(table), names))


def _is_numeric(table: str, field: str) -> bool:
    spec = specs(table)[field.partition(".")[0]]
    return spec.is_number or ("." in field and spec.unit is not None)


def _check_shapes(table: str, names: Sequence[str], layout: ColumnMap) -> None:
    if "geometry" in names and "lon" in specs(table):
        layout.refuse("geometry", "lon", ReadError(f"a row of {table} is a point, with lon and lat"))
        layout.lost.add("lat")
    elif "lon" in names and "geometry" not in names and table == "routes":
        layout.refuse("lon", None, ReadError("a route is a line, not a point"))
