"""From the rows of a file or a list to records: every key known, every value of its field's type."""

import re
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
from placer.scenario.varying import VARYING, Mark, varies

_DATED_COLUMN = re.compile(r"(.+)_([0-9]{4}(?:-Q[1-4])?)")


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
    line: int | None = None
    """For values that have no lines of their own."""

    def place(self, mapping: object = None, key: object = None) -> Place:
        if isinstance(mapping, Map):
            return Place(self.file, mapping.lines.get(str(key), mapping.line))
        return Place(self.file, self.line)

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
    numeric = []
    for column in header.columns:
        key = field_key(table, column)
        if not _is_known(table, key):
            error = _unknown(table, key, "column")
            place = Place(source.file, header.line)
            source.faults.append(place.fault(table, column, error.message, error.hint))
        elif fields[key.partition(".")[0]].is_number:
            numeric.append(column)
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
    table = record.subject.replace(".", " ").partition(" ")[0]
    columns = {field_key(table, name).partition(".")[0] for name in record.header[1]} if record.header else ()
    if record.header and key not in columns and key not in record.places:
        return record.header[0].fault(table, key, "this column is missing", hint)
    return record.fault(key, "is missing", hint)


def read_record(part: str, subject: str, mapping: Mapping[Any, object], source: Source) -> Record:
    source.report_repeats(mapping, subject)
    found: dict[str, Any] = {}
    places: dict[str, Place] = {}
    for name, value in mapping.items():
        typed, place = str(name), source.place(mapping, name)
        key = field_key(part, typed)
        try:
            if not _is_known(part, key):
                found.update(dict.fromkeys(_meant(part, key, mapping), UNREADABLE))
                if not source.header:
                    raise _unknown(part, key, "field")
            elif not (values.is_blank(value) or (value is None and source.is_table_file)):
                fields = _convert(part, key, value, source.notation)
                if twice := fields.keys() & places.keys():
                    raise ReadError(f"{min(twice)} is given twice")
                found |= fields
                places |= dict.fromkeys(fields, replace(place, column=typed) if key != typed else place)
                places |= _entry_places(key, value, source)
        except ReadError as error:
            source.faults.append(place.fault(subject, typed, error.message, error.hint))
            if _is_known(part, key):
                key = key.partition(".")[0] if varies(part, key.partition(".")[0]) else key
                found[key], places[key] = UNREADABLE, place
    header = (Place(source.file, source.header.line), source.header.columns) if source.header else None
    return _with_config(Record(subject, source.place(mapping), found, places, header), source)


def field_key(part: str, typed: str) -> str:
    """A column such as `power_mw_2027` stands for the entry `power_mw.2027`."""
    match = _DATED_COLUMN.fullmatch(typed)
    return f"{match[1]}.{match[2]}" if match and match[1] in specs(part) else typed


def _entry_places(key: str, value: object, source: Source) -> dict[str, Place]:
    entries = value if isinstance(value, Mapping) else ()
    return {f"{key}.{entry}": source.place(value, entry) for entry in entries}


def _is_known(part: str, key: str) -> bool:
    name, dot, entry = key.partition(".")
    spec = specs(part).get(name)
    return spec is not None and (not dot or bool(entry and (spec.entry or varies(part, name))))


def _unknown(part: str, key: str, noun: str) -> ReadError:
    name, _, entry = key.partition(".")
    if name in specs(part) and entry[:4].isdigit():
        return _constant(part)
    if (match := re.fullmatch(r"(.+?)[ _-]*[0-9]{2,4}.{0,4}", key)) and varies(part, match[1]):
        return ReadError(f"unknown {noun}", f"for one period, write {match[1]}_2027 or {match[1]}_2027-Q3")
    return ReadError(f"unknown {noun}", _key_hint(part, key))


def _constant(part: str) -> ReadError:
    others = ", ".join(VARYING.get(part, ()))
    return ReadError("cannot vary by period", f"these can: {others}" if others else None)


def _convert(part: str, key: str, value: object, notation: Notation) -> dict[str, Any]:
    """The keys that a value sets: several for a map by period, else one."""
    name, _, entry = key.partition(".")
    spec = specs(part)[name]
    convert = spec.convert
    if entry and varies(part, name):
        key = f"{name}.{values.period(entry)}"
    elif entry:
        convert_key, convert = spec.entry
        convert_key(entry, notation)
    elif varies(part, name) and values.is_by_period(value):
        series = values.by_period(convert, value, notation)
        return {name: Mark.BY_PERIOD} | {f"{name}.{period}": item for period, item in series.items()}
    elif not spec.entry and isinstance(value, Mapping) and any(str(at)[:4].isdigit() for at in value):
        raise _constant(part)
    return {key: None if value is None else convert(value, notation)}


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
