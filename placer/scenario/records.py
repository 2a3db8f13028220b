"""From the rows of a file or a list to records: every key known, every value of its field's type."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from placer.readers.documents import Map
from placer.readers.files import ReadError
from placer.readers.huggingface import read_llm
from placer.readers.numbers import POINT, Notation
from placer.readers.table import Header, Table
from placer.scenario import values
from placer.scenario.draft import UNREADABLE, Place, Record
from placer.scenario.faults import Fault, nearest, suggestion
from placer.scenario.schema import specs


@dataclass(frozen=True)
class Source:
    """The file being read, and the list that takes its faults."""

    file: str | None
    folder: Path
    faults: list[Fault]
    is_table_file: bool = False
    """In a table's own file, null is how programs write an empty cell, and unsets nothing."""
    notation: Notation = POINT
    header: Header | None = None

    def place(self, mapping: object = None, key: object = None) -> Place:
        if isinstance(mapping, Map):
            return Place(self.file, mapping.lines.get(str(key), mapping.line))
        return Place(self.file)

    def path(self, name: str) -> Path:
        """A file that this one names. Scenarios travel between systems, so either slash will do."""
        return self.folder / name.replace("\\", "/")

    def report_repeats(self, mapping: object, subject: str | None) -> None:
        if isinstance(mapping, Map):
            for key, line in mapping.repeats:
                hint = f"the first is at line {mapping.lines[key]}"
                self.faults.append(Place(self.file, line).fault(subject, key, "is given twice", hint))


def read_rows(table: str, content: Table, source: Source) -> dict[str, Record]:
    """The records by id. A row with no id gets a key that no id can equal, and is still checked."""
    if content.header:
        source = _with_header(table, content, content.header, source)
    records: dict[str, Record] = {}
    for position, row in enumerate(content.rows):
        record = _read_row(table, row, position, content.broken.get(position), source)
        id = record.values["id"]
        if id in records:
            hint = f"the first is at {records[id].place}" if records[id].place.line else None
            source.faults.append(record.fault("id", f"another row of {table} has this id", hint))
        else:
            records[f"\n{source.file}\n{position}" if id is UNREADABLE else id] = record
    return records


def _with_header(table: str, content: Table, header: Header, source: Source) -> Source:
    fields = specs(table)
    if not any(column in fields or nearest(column, fields) for column in header.columns) or (
        len(header.columns) == 1 and header.columns[0] != "id"
    ):
        hint = f"the first row must hold names such as {', '.join(list(fields)[:3])}; start a title with #"
        raise ReadError(f"this row does not name the columns of {table}", hint, header.line)
    for column in header.columns:
        if not _is_known(table, column):
            place = Place(source.file, header.line)
            source.faults.append(place.fault(table, column, "unknown column", _key_hint(table, column)))
    numeric = [column for column in header.columns if column in fields and fields[column].is_number]
    rows = [row for at, row in enumerate(content.rows) if isinstance(row, Map) and at not in content.broken]
    cells = (row.get(column, "") for row in rows for column in numeric)
    return replace(source, header=header, notation=Notation.shown_by(cells, header.delimiter))


def _read_row(table: str, row: object, position: int, broken: ReadError | None, source: Source) -> Record:
    id = _id(row)
    subject = f"{table}.{id}" if id else f"{table} row {position + 1}"
    if not isinstance(row, Mapping):
        broken = ReadError(f"a row must be a mapping of fields, not {values.shown(row)}")
    elif not broken:
        record = read_record(table, subject, row, source)
        return record.setting({"id": id}) if id else _without_id(record, source)
    source.faults.append(source.place(row).fault(subject, None, broken.message, broken.hint))
    return Record(
        subject, source.place(row), {**dict.fromkeys(specs(table), UNREADABLE), "id": id or UNREADABLE}
    )


def _id(row: object) -> str | None:
    try:
        id = values.text(row.get("id")) if isinstance(row, Mapping) else ""
    except ReadError:
        return None
    return id if is_id(id) else None


def is_id(text: str) -> bool:
    return bool(text) and not any(letter < " " for letter in text)


def _without_id(record: Record, source: Source) -> Record:
    id = record.values.get("id")
    if id is None:
        source.faults.append(missing(record, "id"))
    elif id is not UNREADABLE:
        source.faults.append(
            record.fault("id", f"{values.shown(id)} has a line break or a control character")
        )
    return record.setting({"id": UNREADABLE})


def missing(record: Record, key: str, hint: str | None = None) -> Fault:
    """The fault is the same for all the rows of a file that lacks the column, and so is shown once."""
    if record.header and key not in record.header[1] and key not in record.places:
        table = record.subject.replace(".", " ").partition(" ")[0]
        return record.header[0].fault(table, key, "this column is missing", hint)
    return record.fault(key, "is missing", hint)


def read_record(part: str, subject: str, mapping: Mapping[Any, object], source: Source) -> Record:
    source.report_repeats(mapping, subject)
    found: dict[str, Any] = {}
    places: dict[str, Place] = {}
    for name, value in mapping.items():
        key, place = str(name), source.place(mapping, name)
        try:
            if not _is_known(part, key):
                found.update(dict.fromkeys(_meant(part, key, mapping), UNREADABLE))
                if not source.header:
                    raise ReadError("unknown field", _key_hint(part, key))
            elif not (values.is_blank(value) or (value is None and source.is_table_file)):
                found[key], places[key] = UNREADABLE, place
                found[key] = None if value is None else _convert(part, key, value, source.notation)
        except ReadError as error:
            source.faults.append(place.fault(subject, key, error.message, error.hint))
    header = (Place(source.file, source.header.line), source.header.columns) if source.header else None
    return _with_config(Record(subject, source.place(mapping), found, places, header), source)


def _is_known(part: str, key: str) -> bool:
    name, dot, entry = key.partition(".")
    spec = specs(part).get(name)
    return spec is not None and (not dot or bool(entry and spec.entry))


def _convert(part: str, key: str, value: object, notation: Notation) -> object:
    name, _, entry = key.partition(".")
    spec = specs(part)[name]
    if not entry:
        return spec.convert(value, notation)
    convert_key, convert_value = spec.entry
    convert_key(entry, notation)
    return convert_value(value, notation)


def _meant(part: str, key: str, given: Iterable[object]) -> list[str]:
    """The field that an unknown key stands for, which must not then be reported as missing."""
    if key == "geometry" and "lon" in specs(part):
        return ["lon", "lat"]
    match = nearest(key, specs(part))
    return [match] if match and match not in given else []


def _key_hint(part: str, key: str) -> str | None:
    fields = specs(part)
    if key.isdigit():
        return "inside { } a comma ends a value, so write numbers without commas"
    if ":" in key and key.partition(":")[0] in fields:
        return "put a space after the colon"
    if key == "geometry" and "lon" in fields:
        return f"a row of {part} is a point, with lon and lat"
    if key in ("lon", "lat") and "geometry" in fields:
        return "a route is a line, not a point"
    return suggestion(key, fields) or f"the fields are {', '.join(fields)}"


def _with_config(record: Record, source: Source) -> Record:
    """An LLM's `config` file gives the fields that its row leaves out."""
    name = record.values.get("config")
    if name is None:
        return record
    shape = dict.fromkeys(specs("llms").keys() - {"id", "base"}, UNREADABLE)
    if name is not UNREADABLE:
        try:
            shape = {**read_llm(source.path(name)), "source": f"Counted from {name}"}
        except ReadError as error:
            where = Place(str(source.path(name)), error.line)
            source.faults.append(record.fault("config", f"{where}: {error.message}", error.hint))
    return replace(record, values={**shape, **record.values, "config": None})
