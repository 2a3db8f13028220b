"""Records: rows and sections whose keys are known, whose values are typed, and that know their place.

A value by period is held under a key such as `power_mw.2027` until one period is picked.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from placer.errors import Fault, ReadError, nearest, suggestion
from placer.readers import values as values
from placer.readers.columns import ColumnMap, mapping_line
from placer.readers.files import LinedMap
from placer.readers.grid import Header, RawTable
from placer.readers.headers import shares_words
from placer.readers.huggingface import read_llm
from placer.readers.numbers import POINT, Notation
from placer.readers.schema import cannot_vary, field_key, marked, specs, varies
from placer.readers.units import currency_in, foreign_money
from placer.scenario.base import ByPeriod
from placer.scenario.periods import first_month, from_text

UNREADABLE = object()
"""Stands for a value whose fault is already reported, so that nothing more is said of it."""


@dataclass(frozen=True)
class Place:
    file: str | None
    line: int | None = None
    column: str | None = None
    """The field as it was typed, such as `power_mw_2027`, where that is not its key."""

    def fault(self, subject: str | None, key: str | None, message: str, hint: str | None = None) -> Fault:
        row = subject
        if self.line:
            row = f"line {self.line} ({subject})" if subject else f"line {self.line}"
        return Fault(self.file, row, self.column or key, message, hint)

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.file, f"line {self.line}" if self.line else None)))


@dataclass(frozen=True)
class Heading:
    """Where a file names its columns, the fields that they give, and the names of the others."""

    place: Place
    fields: frozenset[str]
    others: tuple[str, ...]


@dataclass(frozen=True)
class InputRecord:
    """One row or section. A value of None unsets; a key such as `bands_ghz.C` sets one entry of a mapping."""

    subject: str
    place: Place
    values: Mapping[str, Any] = field(default_factory=dict)
    places: Mapping[str, Place] = field(default_factory=dict)
    header: Heading | None = None
    parent: "InputRecord | None" = None
    """The row that it inherits from."""

    def giver(self, key: str | None) -> "InputRecord":
        """The row in which a field was typed."""
        typed = {name.partition(".")[0] for name in self.places}
        return self.parent.giver(key) if self.parent and key and key not in typed else self

    def fault(self, key: str | None, message: str, hint: str | None = None) -> Fault:
        return self.places.get(key or "", self.place).fault(self.subject, key, message, hint)

    def setting(self, values: Mapping[str, Any]) -> Self:
        return replace(self, values={**self.values, **values})

    def over(self, lower: "InputRecord | None") -> "InputRecord":
        """This record's values laid over another's."""
        if lower is None:
            return self
        replaced = {key for key in lower.values if key in self.values or key.partition(".")[0] in self.values}
        kept = {key: value for key, value in lower.values.items() if key not in replaced}
        places = {key: place for key, place in lower.places.items() if key not in replaced}
        return replace(lower, values={**kept, **self.values}, places={**places, **self.places})

    def with_defaults(self, defaults: "InputRecord | None") -> "InputRecord":
        merged = self.over(defaults)
        return replace(self, values=merged.values, places=merged.places)


@dataclass(frozen=True)
class Source:
    """The file being read, and the list that takes its faults."""

    file: str | None
    folder: Path
    faults: list[Fault]
    layout: ColumnMap | None = None
    """In a table's own file, what its columns are."""
    notation: Notation = POINT
    header: Header | None = None
    line: int | None = None
    """For values that have no lines of their own."""

    @cached_property
    def heading(self) -> Heading | None:
        if not (self.header and self.layout):
            return None
        fields = frozenset(key.partition(".")[0] for key in self.layout.keys)
        others = tuple(name for name in self.header.columns if name not in self.layout.read)
        return Heading(Place(self.file, self.header.line), fields, others)

    def place(self, mapping: object = None, key: object = None) -> Place:
        if isinstance(mapping, LinedMap):
            return Place(self.file, mapping.lines.get(str(key), mapping.line))
        return Place(self.file, self.line)

    def path(self, name: str) -> Path:
        """A file that this one names. Scenarios travel between systems, so either slash will do."""
        return self.folder / name.replace("\\", "/")

    def report_repeats(self, mapping: object, subject: str | None) -> None:
        if isinstance(mapping, LinedMap):
            for key, line in mapping.repeats:
                hint = f"the first is at line {mapping.lines[key]}"
                self.faults.append(Place(self.file, line).fault(subject, key, "is given twice", hint))


def is_id(text: str) -> bool:
    return bool(text) and not any(letter < " " for letter in text)


def missing(record: InputRecord, key: str, hint: str | None = None) -> Fault:
    """The fault is the same for all the rows of a file that lacks the column, and so is shown once."""
    if not record.header or key in record.header.fields or key in record.places:
        return record.fault(key, "is missing", hint)
    table = record.subject.replace(".", " ").partition(" ")[0]
    if alike := [name for name in record.header.others if shares_words(table, key, name)]:
        hint = f"if it is {alike[0]!r}, say so with {table}: {{file: ..., {mapping_line(key, alike[0])}}}"
    if table == "routes" and "geometry" in record.header.fields and key in ("from", "to"):
        hint = "if this is a map whose lines are to be joined, give it join: true"
    default = "" if key == "id" else ", or give one value under defaults,"
    hint = hint or f"name it under columns{default} in {table}: {{file: ...}}"
    return record.header.place.fault(table, key, "this column is missing", hint)


def read_record(part: str, subject: str, mapping: Mapping[Any, object], source: Source) -> InputRecord:
    source.report_repeats(mapping, subject)
    found: dict[str, Any] = {}
    places: dict[str, Place] = {}
    for typed, key, value, notation in _cells(part, mapping, source):
        place = source.place(mapping, typed)
        try:
            if not _is_known(part, key):
                found.update(dict.fromkeys(_meant(part, key, mapping), UNREADABLE))
                raise _unknown(part, key)
            if not values.is_blank(value):
                fields = _convert(part, key, value, notation)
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
    return _with_config(InputRecord(subject, source.place(mapping), found, places, source.heading), source)


def _cells(
    part: str, mapping: Mapping[Any, object], source: Source
) -> Iterator[tuple[str, str, object, Notation]]:
    """Each value to read, after its name as typed and its key."""
    currency = source.layout.currency_of(mapping) if source.layout else None
    for name, value in mapping.items():
        typed = str(name)
        if source.layout is None:
            key, own = _in_usd(part, typed)
            yield typed, key, value, replace(source.notation, currency=own) if own else source.notation
        elif value is not None:  # In a table's own file, null is an empty cell, and unsets nothing.
            for column in source.layout.read.get(typed, ()):
                yield typed, column.key, value, replace(source.notation, unit=column.unit, currency=currency)


def _in_usd(part: str, typed: str) -> tuple[str, str | None]:
    """A field's key, and the currency of one that is typed like `energy_eur_per_mwh`."""
    key, words = field_key(part, typed), typed.split("_")
    for at, word in () if _is_known(part, key) else enumerate(words):
        meant = field_key(part, "_".join([*words[:at], "usd", *words[at + 1 :]]))
        if foreign_money(word) == word and _is_known(part, meant) and meant.split(".")[0] != "usd_per":
            return meant, currency_in(word)
    return key, None


def _entry_places(key: str, value: object, source: Source) -> dict[str, Place]:
    entries = value if isinstance(value, Mapping) else ()
    return {f"{key}.{entry}": source.place(value, entry) for entry in entries}


def _is_known(part: str, key: str) -> bool:
    name, dot, entry = key.partition(".")
    spec = specs(part).get(name)
    return spec is not None and (not dot or bool(entry and (spec.entry or varies(part, name))))


def _unknown(part: str, key: str) -> ReadError:
    name, _, entry = key.partition(".")
    if name in specs(part) and entry[:4].isdigit():
        return cannot_vary(part)
    if (match := re.fullmatch(r"(.+?)[ _-]*[0-9]{2,4}.{0,4}", key)) and varies(part, match[1]):
        return ReadError("unknown field", f"for one period, write {match[1]}_2027 or {match[1]}_2027-Q3")
    return ReadError("unknown field", _key_hint(part, key))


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
        raise cannot_vary(part)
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


def _with_config(record: InputRecord, source: Source) -> InputRecord:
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


def read_rows(table: str, content: RawTable, source: Source) -> dict[str, InputRecord]:
    """The records by id. A row with no id gets a key that no id can equal, and is still checked."""
    records: dict[str, InputRecord] = {}
    id_column = source.layout.header_of("id") if source.layout else "id"
    for position, row in enumerate(content.rows):
        id = _id(row, id_column)
        subject = f"{table}.{id}" if id else f"{table} row {position + 1}"
        record = read_row(table, subject, row, content.broken.get(position), source)
        record = record.setting({"id": id}) if id else _without_id(record, source)
        if id in records:
            hint = f"the first is at {records[id].place}" if records[id].place.line else None
            source.faults.append(record.fault("id", f"another row of {table} has this id", hint))
        else:
            records[id or f"\n{source.file}\n{position}"] = record
    return records


def read_row(table: str, subject: str, row: object, broken: ReadError | None, source: Source) -> InputRecord:
    if not isinstance(row, Mapping):
        broken = ReadError(f"a row must be a mapping of fields, not {values.shown(row)}")
    elif not broken:
        record = read_record(table, subject, row, source)
        return _with_extra(record, row, source.layout, source) if source.layout else record
    source.faults.append(source.place(row).fault(subject, None, broken.message, broken.hint))
    return InputRecord(subject, source.place(row), dict.fromkeys(specs(table), UNREADABLE))


def _with_extra(
    record: InputRecord, row: Mapping[object, object], layout: ColumnMap, source: Source
) -> InputRecord:
    """Each is an entry of its own, so that a later file adds to them."""
    found: dict[str, object] = dict.fromkeys(layout.lost - record.values.keys(), UNREADABLE)
    for name, cell in row.items():
        if name in layout.read or name in layout.refused or cell is None:
            continue
        for key, item in cell.items() if name == "extra" and isinstance(cell, Mapping) else [(name, cell)]:
            text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
            if (label := _clean(str(key))) and (note := _clean(text)):
                found[f"extra.{label}"] = note
    return record.setting(found)


def _clean(text: str) -> str:
    return values.text(text.encode(errors="replace").decode())


def _id(row: object, column: str | None) -> str | None:
    try:
        id = values.text(row.get(column)) if isinstance(row, Mapping) else ""
    except ReadError:
        return None
    return id if is_id(id) else None


def _without_id(record: InputRecord, source: Source) -> InputRecord:
    id = record.values.get("id")
    if id is None:
        source.faults.append(missing(record, "id"))
    elif id is not UNREADABLE:
        message = f"{values.shown(id)} has a line break or a control character"
        source.faults.append(record.fault("id", message))
    return record.setting({"id": UNREADABLE})


class Mark(Enum):
    BY_PERIOD = auto()
    """A field's own value where a map replaced it, so that nothing of a lower layer shows through."""


def month_of(key: str) -> int:
    """Of a key such as `power_mw.2027`."""
    return first_month(from_text(key.partition(".")[2]))


def dated_keys(part: str, record: InputRecord) -> dict[str, list[str]]:
    """For each field that is given by period, its keys that hold a value, in order of time."""
    found: dict[str, list[str]] = defaultdict(list)
    for key, value in record.values.items():
        name, dot, _ = key.partition(".")
        if (dot and varies(part, name)) or value is Mark.BY_PERIOD:
            found[name] += [key] if dot and value is not None else []
    return {name: sorted(keys, key=month_of) for name, keys in found.items()}


def at_period(part: str, record: InputRecord, period: int | str | None, faults: list[Fault]) -> InputRecord:
    """The record with plain values. Without a period, which is a fault of its own, the last values stand."""
    dated = dated_keys(part, record)
    if not dated:
        return record
    values = {key: value for key, value in record.values.items() if key.partition(".")[0] not in dated}
    places = dict(record.places)
    for name, keys in dated.items():
        begun = [key for key in keys if period is None or month_of(key) <= first_month(period)]
        if any(record.values.get(key) is UNREADABLE for key in (name, *keys)):
            values[name] = UNREADABLE
            continue
        key, values[name] = (
            (begun[-1], record.values[begun[-1]]) if begun else _before(part, record, name, keys, faults)
        )
        if key != name and key in places:
            places[name] = replace(places[key], column=places[key].column or key)
    return replace(record, values=values, places=places)


def _before(
    part: str, record: InputRecord, name: str, keys: list[str], faults: list[Fault]
) -> tuple[str, Any]:
    """The key to blame, and the value before the first key."""
    plain = record.values.get(name)
    if plain is not None and plain is not Mark.BY_PERIOD:
        return name, plain
    typed = {**record.giver(name).places, **record.places}
    is_series = plain is Mark.BY_PERIOD or any(typed[key].column for key in keys if key in typed)
    # A path such as `fiber_pairs.2029` changes things from then on, and leaves the default before.
    if not keys or not is_series:
        return name, None
    rule = marked(part, ByPeriod)[name]
    if rule is ByPeriod.REFUSED:
        hint = "give the first period too, as it could mean 0 or no limit"
        faults.append(record.fault(name, f"has no value before {keys[0].partition('.')[2]}", hint))
        return name, UNREADABLE
    if rule is ByPeriod.FIRST:
        return keys[0], record.values[keys[0]]
    return name, 0 if rule is ByPeriod.ZERO else None
