"""A table file's columns: the field and the unit that each is read in, and which are only passed on."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_origin

from placer.errors import ReadError, suggestion
from placer.readers import headers, values
from placer.readers.grid import IsColumn, RawTable
from placer.readers.headers import EXACT, MAPPED, REGION_COLUMNS, SYNONYM, Column, words
from placer.readers.numbers import PLACEHOLDERS, POINT, has_unit
from placer.readers.schema import DATED_COLUMN, ROWS, cannot_vary, specs, varies
from placer.readers.units import Unit, currency_in, foreign_money, parse_unit, split_name

Rows = Sequence[Mapping[str, object]]
_SAMPLE_ROWS = 200
_UNKNOWN = "unknown column"
_RECORD_KEEPING = (
    "updated",
    "update",
    "created",
    "modified",
    "edited",
    "checked",
    "seen",
    "as",
    "built",
    "last",
)


@dataclass(frozen=True)
class Choices:
    """What a scenario says of a file's columns."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """By field, the header to read it from."""
    extra: Sequence[str] = ()
    """Headers to pass on, whatever they look like."""

    def knows(self, table: str) -> IsColumn:
        named = {name: key for key, header in self.columns.items() if (name := headers.squashed(header))}
        passed = {headers.squashed(header) for header in self.extra}

        def field_of(header: str, *, exactly: bool = False) -> str | None:
            name = headers.squashed(header[:200])
            if name in named:
                return named[name]
            column = name not in passed and (own_column if exactly else _automatic)(table, header)
            return column.field if column else None

        return field_of


@dataclass
class ColumnMap:
    read: dict[str, list[Column]] = field(default_factory=lambda: defaultdict(list))
    """By header. One column may be both the id and something else."""
    refused: dict[str, ReadError] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    """The fields that refused columns stand for, which must not also be reported as missing."""
    warnings: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """The headers that are passed on, though the scenario does not ask for it."""
    currency: str | None = None
    """The header of a column that gives each row's currency."""

    def currency_of(self, row: Mapping[Any, object]) -> str | None:
        return currency_in(str(row.get(self.currency) or "")) if self.currency else None

    @property
    def keys(self) -> set[str]:
        return {column.key for columns in self.read.values() for column in columns}

    def header_of(self, key: str) -> str | None:
        return next((name for name, each in self.read.items() if key in (one.key for one in each)), None)

    def refuse(self, header: str, key: str | None, error: ReadError) -> None:
        self.refused[header] = error
        if key:
            self.lost.add(key.partition(".")[0])


def lay_out(table: str, names: Sequence[str], rows: Rows, choices: Choices) -> ColumnMap:
    """Raises ReadError where the choices do not suit the file."""
    layout = ColumnMap()
    passed = {_find(header, names) for header in choices.extra}
    offers: dict[str, list[tuple[str, Column]]] = defaultdict(list)
    for key, header in choices.columns.items():
        header = _find(header, names)
        column = _mapped(table, key, header)
        offers[column.key].append((header, column))
        passed.add(header)
    for header in names:
        if header not in passed and (found := _automatic(table, header)):
            offers[found.key].append((header, found))
    for rivals in offers.values():
        _settle(table, sorted(rivals, key=lambda rival: rival[1].rank), layout)
    passed |= {header for rivals in offers.values() for header, _ in rivals}
    if "lon" in layout.keys and "id" not in offers and table != "demand":
        free = (name for name in names if name not in passed and name.casefold() not in REGION_COLUMNS)
        for header in [name for name in free if _tells_apart(rows, name)][:1]:
            layout.read[header].append(Column("id", rank=SYNONYM))
            passed.add(header)
    for header in names:
        if header not in passed and not (table == "campuses" and header.casefold() in REGION_COLUMNS):
            layout.unknown.append(header)
            _flag(table, header, _sample(rows, header), layout)
    return layout


def _tells_apart(rows: Rows, header: str) -> bool:
    """Whether each row has a name of its own there, as under City or Facility."""
    cells = {cell for row in rows if isinstance(cell := row.get(header), str)}
    return len(cells) == len(rows) > 0 and all(re.match(r"[^\W\d]", cell) for cell in cells)


def _find(header: str, names: Sequence[str]) -> str:
    alike = [name for name in names if headers.squashed(name) == headers.squashed(header)]
    if header not in names and len(alike) != 1:
        raise ReadError(f"there is no column {header!r}", suggestion(header, names))
    return header if header in names else alike[0]


def own_column(table: str, header: str) -> Column | None:
    """Where a header is exactly a field's name, with or without a period or an entry."""
    name, dot, entry = header.partition(".")
    spec = specs(table).get(name)
    if spec and (spec.entry and entry if dot else name != "extra"):
        return Column(header, rank=EXACT)
    dated = DATED_COLUMN.fullmatch(header)
    return Column(dated[1], dated[2], rank=EXACT) if dated and varies(table, dated[1]) else None


def _automatic(table: str, header: str) -> Column | None:
    is_dotted = header.partition(".")[0] in specs(table)
    return own_column(table, header) or headers.column_for(
        table, header.replace(".", " ") if is_dotted else header
    )


def _mapped(table: str, key: str, header: str) -> Column:
    """A key such as `length_mi` states the column's unit. Under a field's own name, the header may."""
    column = _automatic(table, key)
    if column is None:
        raise ReadError(f"columns: {key!r} is not a field of {table}", _map_hint(table, key, header))
    name = column.field.partition(".")[0]
    unit = specs(table)[name].unit if column.rank == EXACT else column.unit
    if "(" not in key and (unit is None or key.startswith(name)):
        try:
            unit = headers.unit_in(table, name, header) or unit
        except ReadError as error:
            hint = (
                error.hint or f"to overrule the header, state the unit in the key, as in {_with_unit(name)}"
            )
            raise ReadError(f"columns: {header!r} cannot be {key}: {error.message}", hint) from None
    return replace(column, unit=unit, rank=MAPPED)


def _map_hint(table: str, key: str, header: str) -> str | None:
    if header in specs(table):
        return f"the field comes first: {header}: {key}"
    return suggestion(key, specs(table))


def _settle(table: str, rivals: list[tuple[str, Column]], layout: ColumnMap) -> None:
    (header, column), *others = rivals
    if column.period and not varies(table, column.field):
        layout.refuse(header, None, cannot_vary(table))
    elif others and others[0][1].rank == column.rank:
        hint = f"choose with {mapping_line(column.key, header)}"
        layout.refuse(others[0][0], column.key, ReadError(f"this and {header!r} are both {column.key}", hint))
    else:
        layout.read[header].append(column)
        layout.warnings += [
            f"{column.key} is read from {header!r}, and {other!r} is only passed on."
            for other, rival in others
            if column.rank != MAPPED and (rival.rank < SYNONYM or column.key != "id")
        ]


def _flag(table: str, header: str, cells: Sequence[str], layout: ColumnMap) -> None:
    taken = layout.keys
    odd_period = re.fullmatch(r"(.+?)[ _.-]*[0-9]{2,4}.{0,4}", header[:200])
    if odd_period and varies(table, name := odd_period[1]):
        hint = f"for one period, write {name}_2027 or {name}_2027-Q3"
        layout.refuse(header, name, ReadError(_UNKNOWN, hint))
    elif key := headers.slip_for(table, header, taken):
        hint = f"did you mean {key.replace('.', '_')!r}? Name it under columns, or under extra to pass it on"
        layout.refuse(header, key, ReadError(_why_unknown(table, key, header), hint))
    elif alike := _resembled(table, header, cells, {key.partition(".")[0] for key in taken}):
        line = mapping_line(headers.key_for(alike, header), header)
        layout.warnings.append(
            f"the column {header!r} looks like {alike}, but is only passed on: to read it, add {line}."
        )


def _resembled(table: str, header: str, cells: Sequence[str], taken: set[str]) -> str | None:
    """The field that a column's name suggests, or that the file lacks and its unit or its values fit."""
    alike = headers.likeness(table, header, taken)
    if alike and specs(table)[alike].is_number and _why_unknown(table, alike, header) == _UNKNOWN:
        return alike
    fitting = headers.fitting_unit(table, header, cells) or _fitting_values(table, header, cells)
    is_amiss = alike and specs(table)[alike].is_number
    return fitting if fitting and (is_amiss or fitting not in taken) else alike


def _fitting_values(table: str, header: str, cells: Sequence[str]) -> str | None:
    """Dates, shapes and a field's own choices show what they are under any header."""
    if not cells:
        return None
    is_past = not set(words(header)).isdisjoint(_RECORD_KEEPING)
    for name, info in ROWS[table].model_fields.items():
        is_choice = get_origin(values.bare(info.annotation)) is Literal
        if is_choice or name == "geometry" or (values.is_period(info.annotation) and not is_past):
            with suppress(ReadError):
                for cell in cells:
                    specs(table)[name].convert(cell, POINT)
                return name
    is_fiber = table == "routes" and all(re.match(r"(?i)g\.?65[0-9]|hollow", cell) for cell in cells)
    return "fiber" if is_fiber else None


def _sample(rows: Rows, header: str) -> list[str]:
    cells = (str(cell).strip() for row in rows[:_SAMPLE_ROWS] if (cell := row.get(header)) is not None)
    return [cell for cell in dict.fromkeys(cells) if cell and cell.casefold() not in PLACEHOLDERS]


def mapping_line(key: str, header: str) -> str:
    """As it can be pasted into a scenario."""
    is_plain = re.fullmatch(r"[^\W\d][\w ()/$%.-]*", header)
    return f"columns: {{{key}: {header if is_plain else json.dumps(header, ensure_ascii=False)}}}"


def _with_unit(name: str) -> str:
    stem = split_name(name)[0]
    return (
        f"{stem} ({name.removeprefix(stem).strip('_').replace('_', ' ')})" if stem != name else f"{name} ()"
    )


def _why_unknown(table: str, key: str, header: str) -> str:
    try:
        headers.unit_in(table, key.partition(".")[0], header)
    except ReadError as error:
        return error.message
    return _UNKNOWN


_SCALE = re.compile(r"\b(?:thousands|millions|billions)\b|[$'’]000|\$ ?[km]m?\b", re.IGNORECASE)
_NOT_ADDED_UP = ("share", "time", "longitude", "latitude", "length")
_HINT = "or name this column under extra if it is about something else"


def read_unit_columns(table: str, rows: Rows, layout: ColumnMap) -> None:
    """A column of currencies applies to its rows. One of units is refused unless the headers agree."""
    for header in layout.unknown:
        named = set(words(header))
        is_currency = not named.isdisjoint(("currency", "ccy"))
        if not is_currency and named.isdisjoint(("unit", "units", "uom")):
            continue
        units = _units_read(table, layout)
        for cell in dict.fromkeys(str(row.get(header) or "") for row in rows):
            if error := _conflict(cell, units, is_currency=is_currency):
                layout.refuse(header, None, error)
                break
        else:
            layout.currency = header if is_currency else layout.currency


def title_warnings(table: str, titles: Sequence[tuple[int, str]], layout: ColumnMap) -> Iterator[str]:
    units = _units_read(table, layout).values() if titles else ()
    has_money = any(unit.kind == "money" for unit in units)
    for line, title in titles:
        stated = (parse_unit(word) for word in re.findall(r"\bin ([^\s,;)]+)", title))
        if (has_money and (foreign_money(title) or _SCALE.search(title))) or any(
            unit and unit not in units and any(map(unit.fits, units)) for unit in stated
        ):
            shown = title.strip(",; \t")[:60]
            yield f"line {line} may give a unit or a currency, but a title is not read: {shown!r}."


def _units_read(table: str, layout: ColumnMap) -> dict[str, Unit]:
    """By header, that of its bare numbers."""
    return {
        header: unit
        for header, columns in layout.read.items()
        for column in columns
        if (unit := column.unit or specs(table)[column.field.partition(".")[0]].unit)
    }


def _conflict(cell: str, units: Mapping[str, Unit], *, is_currency: bool) -> ReadError | None:
    if is_currency:
        is_known = currency_in(cell) or cell.casefold() in ("", "dollar", "dollars")
        has_money = any(unit.kind == "money" for unit in units.values())
        return (
            None
            if is_known or not has_money
            else ReadError(f"{cell[:40]!r} is not a known currency", f"write its code, {_HINT}")
        )
    stated = parse_unit(cell)
    alike = {
        header: unit
        for header, unit in units.items()
        if stated and (stated.fits(unit) or stated.meant_as(unit))
    }
    currency = foreign_money(cell) and currency_in(cell)
    if (
        stated
        and alike
        and not any(
            stated.meant_as(unit) == unit and currency in (None, unit.currency) for unit in alike.values()
        )
    ):
        message = f"it says {cell!r}, which is not the unit that {next(iter(alike))!r} is read in"
        return ReadError(message, f"put the unit in that column's header or cells, {_HINT}")
    return None


def unit_warnings(table: str, content: RawTable, rows: Rows, layout: ColumnMap) -> Iterator[str]:
    """Of numbers with no unit or currency, and of a quantity that a merged cell repeats."""
    for name, (column, *_) in layout.read.items():
        if "usd" in column.field and not (column.unit and column.unit.currency):
            named = {
                currency_in(str(cell)) or layout.currency_of(row) for row in rows if (cell := row.get(name))
            }
            if None in named and (others := sorted(filter(None, named - {"$", "USD"}))):
                yield f"some cells of {name!r} are in {others[0]}, and those with no currency count as USD."
            elif None in named and column.unit and column.rank > EXACT and not re.search("(?i)usd|¢", name):
                yield f"the column {name!r} names no currency, and is read as USD."
        is_unstated = column.rank != EXACT and column.unit is None
        if not (is_unstated or name in content.merged) or not (
            own := specs(table)[column.field.partition(".")[0]].unit
        ):
            continue
        if is_unstated and not all(has_unit(str(cell)) for row in rows if (cell := row.get(name))):
            yield f"the column {name!r} gives no unit, and is read as {column.field}."
        if name in content.merged and set(own.per) <= {"time"} and own.kind not in _NOT_ADDED_UP:
            yield (
                f"the cell of {name!r} at line {content.merged[name]} is merged over several rows, and each "
                "gets the whole of it: if they share it, give each its part."
            )


def assumptions(names: Sequence[str], layout: ColumnMap) -> Iterator[str]:
    """The columns that were read under another name, and those that were not read."""
    read = ((name, column) for name, each in layout.read.items() for column in each)
    if guessed := [f"{name!r} as {column.key}" for name, column in read if column.rank >= SYNONYM]:
        yield f"is read with {', '.join(guessed)}."
    if others := [
        repr(name) for name in names if name not in (*layout.read, *layout.refused, layout.currency, "extra")
    ]:
        yield f"has columns that are only passed on: {', '.join(others)}."
