"""From CSV, or a sheet's cells, to a table: its header among titles, and its data among notes and totals."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, zip_longest
from math import fsum, isclose
from statistics import fmean, median
from typing import Protocol

from placer.errors import ReadError
from placer.readers import limits
from placer.readers.files import LinedMap
from placer.readers.numbers import PLACEHOLDERS, Notation, figure_in, parse_number
from placer.readers.units import parse_unit
from placer.readers.values import spelt_out


@dataclass(frozen=True)
class Header:
    line: int
    columns: tuple[str, ...]
    delimiter: str


@dataclass
class RawTable:
    """A file's rows as text, before its columns have a meaning."""

    rows: list[object] = field(default_factory=list)
    header: Header | None = None
    """Where all the rows share their columns."""
    broken: dict[int, ReadError] = field(default_factory=dict)
    """The rows, by position, whose values cannot be trusted."""
    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    """Each goes on from the file's name."""
    titles: list[tuple[int, str]] = field(default_factory=list)
    """The lines above the header, with their numbers."""
    merged: dict[str, int] = field(default_factory=dict)
    """The columns in which one cell covers several rows, each with the first such line."""

    @property
    def sound_rows(self) -> list[Mapping[str, object]]:
        return [row for at, row in enumerate(self.rows) if isinstance(row, Mapping) and at not in self.broken]

    @property
    def names(self) -> Sequence[str]:
        if self.header:
            return self.header.columns
        return list(dict.fromkeys(str(name) for row in self.sound_rows for name in row))

    def replace_columns(self, old: Sequence[str], new: Sequence[str]) -> None:
        if self.header:
            kept = (name for name in self.header.columns if name not in old)
            self.header = replace(self.header, columns=(*kept, *new))


Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""


class IsColumn(Protocol):
    def __call__(self, header: str, *, exactly: bool = False) -> str | None:
        """The field of a column with this header; `exactly`, only if that is the field's own name."""


TITLE_LINES = 50
# Each test of a summary reads the rows above, so they end once this many rows have proved to be none.
_MOST_MISSES = 20
_SUMMARIES = "(?:sub-?)?totals?|totale|sum|summe|gesamt|averages?|avg|mean|median"
_NAMES_A_SUMMARY = re.compile(rf"\b(?:{_SUMMARIES})\b", re.IGNORECASE)
_IS_A_SUMMARY = re.compile(
    rf"(?:(?:grand|overall|weighted|and|or|min|minimum|max|maximum|count|{_SUMMARIES})\b\W*)+", re.IGNORECASE
)
_ANCHORS = ("lon", "lat", "from", "to", "node", "campus", "along", "routes", "geometry")
"""Fields that say where a row is. Summaries and headings have none."""
_NO_UNIT = re.compile(r"[(\[]?(?:|[-–—]|units?|text|name|id|°|deg|degrees|dd|n/a|y/n)[)\]]?:?", re.IGNORECASE)
_DATE = re.compile(r"(?:FY ?)?(?:19|20|21)[0-9]{2}(?:\W?Q[1-4])?")


def knows_none(header: str, *, exactly: bool = False) -> None:
    return None


def header_score(cells: Sequence[str], is_column: IsColumn) -> tuple[bool, int, bool]:
    """The first row with the highest score is the header."""
    known = sum(bool(is_column(cell)) for cell in set(cells[: limits.COLUMNS]))
    is_plain = any(cells) and not cells[0].startswith("#")
    return known > 1 and is_plain, known, is_plain


def empty() -> ReadError:
    return ReadError("this is empty", "a table starts with a row of column names")


def tabulate(
    lines: list[Line], at: int, delimiter: str, is_column: IsColumn
) -> tuple[RawTable, list[str], list[Line]]:
    """The table whose header is at this position, its names by column, and the lines of its rows."""
    first, last, typed = _whole_header(lines, at, is_column)
    names = _names(typed, lines[first][0], is_column)
    table = RawTable(header=Header(lines[first][0], tuple(name for name in names if name), delimiter))
    table.titles = [(line, " ".join(dict.fromkeys(filter(None, cells)))) for line, cells in lines[:first]]
    if last > first:
        table.assumptions.append(f"has its header on lines {lines[first][0]} to {lines[last][0]}.")
    # A printed list repeats its header on each page.
    rows = [row for row in lines[last + 1 :] if all(row[1] != cells for _, cells in lines[first : last + 1])]
    limits.check_rows(len(rows))
    left_out = [(row, "a note") for row in _take_notes(rows, len(list(filter(None, names))))]
    left_out += _take_other_rows(rows, [is_column(name) for name in names], delimiter, table.warnings)
    for (line, cells), kind in sorted(left_out):
        table.warnings.append(f"line {line} is left out, as {kind}: {_label(cells)[:60]!r}.")
    for line, cells in rows:
        row = LinedMap(line)
        for name, cell in zip(names, cells, strict=False):
            if name:
                row.add(name, cell, line)
        table.rows.append(row)
    return table, names, rows


def _whole_header(lines: list[Line], at: int, is_column: IsColumn) -> tuple[int, int, list[str]]:
    """Its first and last positions, and its names. A row beside it may hold groups, periods or units."""
    first, last, names = at, at, lines[at][1]
    if (
        at
        and lines[at - 1][0] + 1 == lines[at][0]
        and not all(is_column(name, exactly=True) for name in names)
    ):
        above = lines[at - 1][1]
        grouped = _stacked(above, names, is_column)
        is_title = len(set(above) - {""}) == 1 and _indent(above) <= _indent(names)
        if not is_title and _is_units_row(above):
            first, names = at - 1, _stacked(names, above, is_column)
        elif not is_title and _known(grouped, is_column) > _known(names, is_column):
            first, names = at - 1, grouped
    while last + 1 < len(lines) and last - first < 2 and _goes_on(names, lines[last + 1][1], is_column):
        last += 1
        names = _stacked(names, lines[last][1], is_column)
    return first, last, names


def _indent(cells: Sequence[str]) -> int:
    return next((column for column, cell in enumerate(cells) if cell), 0)


def _known(names: Sequence[str], is_column: IsColumn) -> int:
    return header_score(names, is_column)[1]


def _is_unit(cell: str) -> bool:
    return parse_unit(re.sub(r"(?i)^\W*in |['’]?\b000s?\b ?(?=\w)", "", cell)) is not None


def _is_units_row(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not _NO_UNIT.fullmatch(cell)]
    return bool(others) and 2 * sum(map(_is_unit, others)) >= len(others) + (
        len(others) == sum(map(bool, cells))
    )


def _goes_on(names: Sequence[str], cells: Sequence[str], is_column: IsColumn) -> bool:
    """Whether the row under a header is more of it: it has no figure, and mostly names, periods or units."""
    new = [cell for name, cell in zip_longest(names, cells, fillvalue="") if cell and cell != name]
    if not new or any(
        re.match(r"[-+$€£]?[.,]?(?!000)[0-9]", cell) and not _DATE.fullmatch(spelt_out(cell)) for cell in new
    ):
        return False
    column = _indent(names)
    has_no_id = cells[column : column + 1] in ([], [names[column]]) or _NO_UNIT.fullmatch(cells[column])
    # A row of data may have a year, or an id such as MW, but it has an id of its own.
    if not has_no_id and (
        is_column(names[column], exactly=True) or any(_DATE.fullmatch(cell) for cell in new)
    ):
        return False
    telling = [cell for cell in new if _DATE.fullmatch(spelt_out(cell)) or _is_unit(cell) or is_column(cell)]
    return bool(telling) and bool(
        has_no_id or 2 * len(telling) > len([c for c in new if not _NO_UNIT.fullmatch(c)])
    )


def _stacked(upper: Sequence[str], lower: Sequence[str], is_column: IsColumn) -> list[str]:
    """One name from the two in each column. A group's name also covers the empty cells to its right."""
    names, group = [], ""
    for top, bottom in zip_longest(upper, lower, fillvalue=""):
        group = top or (group if bottom else "")
        adds_nothing = _NO_UNIT.fullmatch(bottom) and (is_column(top) or not is_column(bottom))
        if adds_nothing or bottom == top:
            names.append(top)
            continue
        both = (f"{group} {bottom}", f"{bottom} {group}", f"{group} ({bottom})")
        # A group such as Location adds nothing, but one with a unit or a period must not be lost.
        alone = [bottom] if not re.search(r"[0-9(\[$€£]", group) and not (top and _is_unit(bottom)) else []
        plain = both[0] if bottom[0] in "([" or not is_column(group) else both[2]
        names.append(next(filter(is_column, [*both, *alone]), plain).strip() if group else bottom)
    return names


def _label(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")


def _take_other_rows(
    rows: list[Line], fields: Sequence[str | None], delimiter: str, warnings: list[str]
) -> list[tuple[Line, str]]:
    """Remove the comments, the headings of sections and the summaries, each with what it is."""
    anchors = [column for column, field in enumerate(fields) if field in _ANCHORS]
    ids = [column for column, field in enumerate(fields) if field == "id"]

    def has(cells: Sequence[str], columns: Sequence[int]) -> bool:
        return any(cell not in PLACEHOLDERS for at in columns for cell in cells[at : at + 1] if cell)

    is_anchored = any(has(cells, anchors) for _, cells in rows)
    # Where every row starts so, it is part of the ids.
    has_comments = not all(_label(cells).startswith(("#", "//")) for _, cells in rows)
    kept: list[Line] = []
    others, start, misses = [], 0, 0
    for row in rows:
        cells, kind = row[1], None
        label, texts = _label(cells), list(filter(None, cells))
        is_loose = (is_anchored and not has(cells, anchors)) or (bool(ids) and not has(cells, ids))
        if has_comments and label.startswith(("#", "//")) and not re.fullmatch("#[A-Z0/]+[!?]|#N/A", label):
            kind = "a comment"
        elif all(re.fullmatch(r"[-=_*]{3,}", text) for text in texts):
            kind = "a rule"
        elif is_loose and row is rows[-1] and len(texts) == 1 and len(label.split()) > 3:
            kind = "a note"
        elif (
            len(set(texts)) == 1
            and re.search(r"[^\W\d]", label)
            and (len(texts) > 2 or (is_loose and len(texts) == 1 and row is not rows[-1]))
        ):
            kind = "a heading"
        elif _IS_A_SUMMARY.fullmatch(label) or (
            misses < _MOST_MISSES and (is_loose or _names_a_summary(label))
        ):
            groups = (kept[start:], kept) if start else (kept,)
            if any(_is_summary(cells, [each for _, each in group], delimiter, is_loose) for group in groups):
                kind = "a summary"
            elif _IS_A_SUMMARY.fullmatch(label):
                warnings.append(f"line {row[0]} is read as a row, as its figures are no summary: {label!r}.")
            misses += not (kind or _IS_A_SUMMARY.fullmatch(label))
        if kind:
            others.append((row, kind))
        else:
            kept.append(row)
        start = len(kept) if kind in ("a heading", "a summary") else start
    rows[:] = kept
    return others


def _names_a_summary(label: str) -> bool:
    return bool(_NAMES_A_SUMMARY.search(label) or _IS_A_SUMMARY.fullmatch(label))


def _is_summary(cells: list[str], above: list[list[str]], delimiter: str, is_loose: bool) -> bool:
    """Total may also be a name, so the figures must bear it out, unless the row has no place either."""
    label = _label(cells)
    is_named = _names_a_summary(label)
    if (is_named and is_loose) or len(above) < 2 - is_named:
        return is_named and is_loose
    notation = Notation.shown_by((figure_in(cell) for row in (*above, cells) for cell in row), delimiter)
    sums, averages, inside = [], [], []
    for column, cell in enumerate(cells):
        texts = [cell, *(row[column] for row in above if row[column : column + 1] not in ([], [""]))]
        with suppress(ValueError, OverflowError):
            figure, *parts = (parse_number(figure_in(each), notation) for each in texts)
            if figure and parts:
                # A summary is often rounded for show.
                slack = 0.51 * 10.0 ** -len(re.sub(r"^[^.,]*[.,]?", "", figure_in(cell)))
                near = partial(isclose, figure, rel_tol=1e-3)
                sums.append(near(fsum(parts)))
                averages.append(
                    any(near(each(parts), abs_tol=slack) for each in (fmean, median, min, max, len))
                )
                inside.append(sums[-1] or min(parts) <= figure <= max(parts))
    if _IS_A_SUMMARY.fullmatch(label):
        return any(sums) or (any(averages) and not re.fullmatch(r"(?i)\W*(grand |sub-?)?totals?\W*", label))
    if is_named:
        return bool(sums) and all(map(max, sums, averages)) and (any(sums) or len(above) > 1)
    return any(sums) and all(inside)


def unnamed(names: Sequence[str], cells: Sequence[str]) -> int | None:
    """The first column that has a value but no name. Row numbers before the first name are no values."""
    for column, cell in enumerate(cells):
        if cell and (column >= len(names) or not names[column]) and not (column == 0 and cell.isdecimal()):
            return column
    return None


def _names(typed: list[str], line: int, is_column: IsColumn) -> list[str]:
    names = [" ".join(name.split()) for name in typed]
    limits.check_columns(len(list(filter(None, names))), line)
    counts = Counter(filter(None, names))
    if repeated := sorted(name for name, count in counts.items() if count > 1 and is_column(name)):
        raise ReadError(f"more than one column is called {', '.join(map(repr, repeated))}", line=line)
    return [f"{name} (column {at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def _take_notes(rows: list[Line], width: int) -> list[Line]:
    """Remove the notes under the last gap, or that start with #."""
    first = len(rows)
    while first > 1 and width > 2 and len(set(rows[first - 1][1]) - {""}) == 1:
        first -= 1
    starts = (
        at
        for at in range(first, len(rows))
        if rows[at][0] > rows[at - 1][0] + 1 or re.match(r"[#*]|(notes?|sources?):", rows[at][1][0].lower())
    )
    end = next(starts, len(rows))
    notes = rows[end:]
    del rows[end:]
    return notes


_EXCEL_HINT = re.compile(r'"?sep=([,;\t|])')
_HEADER_LINES = 20
_HEAD_CHARACTERS = 200_000


def parse_delimited(text: str, is_column: IsColumn = knows_none) -> RawTable:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell of WKT can be long.
    skipped, delimiter = _find_header(text, is_column)
    lines = list(islice(_split(text, delimiter, skipped), limits.ROWS + 2))
    limits.check_rows(len(lines) - 1)
    if not lines:
        raise empty()
    titles = csv.reader(
        (line.replace('"', "") for line in text.split("\n", skipped)[:skipped]), delimiter=delimiter
    )
    above = [
        (at, [cell.strip() for cell in cells]) for at, cells in enumerate(titles, 1) if "".join(cells).strip()
    ]
    table, names, rows = tabulate([*above, *lines], len(above), delimiter, is_column)
    _check_alignment(table, names, rows)
    return table


def _find_header(text: str, is_column: IsColumn) -> tuple[int, str]:
    """The lines above it, and its delimiter. Each line is tried, as a title need not be valid CSV."""
    head = list(islice(io.StringIO(text[:_HEAD_CHARACTERS]), TITLE_LINES + _HEADER_LINES))
    if head and all(is_column(cell, exactly=True) for cell in head[0].strip().split(",")):
        return 0, ","
    hints = [(at, hint[1]) for at, line in enumerate(head) if (hint := _EXCEL_HINT.match(line))]
    first, delimiters = (hints[0][0] + 1, hints[0][1]) if hints else (0, ",;\t|")

    def score(choice: tuple[int, str]) -> tuple[object, ...]:
        at, delimiter = choice
        cells = next(csv.reader(head[at : at + _HEADER_LINES], delimiter=delimiter, skipinitialspace=True))
        return *header_score([cell.strip() for cell in cells], is_column), -at, len(cells)

    choices = [(at, mark) for at in range(first, min(len(head), TITLE_LINES + 1)) for mark in delimiters]
    return max(choices, key=score, default=(first, ","))


def _split(text: str, delimiter: str, skipped: int) -> Iterator[Line]:
    """The rows that hold anything, each with the line where it starts."""
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, count = skipped + 1, 0
    try:
        for cells in reader:
            count += len(cells) or 1
            limits.check_cells(count)
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield line, stripped
            line = skipped + 1 + reader.line_num
    except csv.Error:
        raise ReadError("a quote is not closed, or text follows a closing quote", line=line) from None


def _check_alignment(table: RawTable, names: list[str], rows: list[Line]) -> None:
    """A delimiter too many or too few shifts cells into the wrong columns, even if the last are empty."""
    named = max(column for column, name in enumerate(names, 1) if name)
    all_alike = len({len(cells) for _, cells in rows}) == 1
    uneven = []
    for position, (line, cells) in enumerate(rows):
        if (column := unnamed(names, cells)) is not None:
            message = f"{cells[column]!r} is in column {column + 1}, which has no name"
            table.broken[position] = _misaligned(message)
        elif len(cells) > len(names) and not all_alike:
            table.broken[position] = _misaligned(
                f"the row has {len(cells)} cells, and the header {len(names)}"
            )
        elif not named <= len(cells) <= len(names):
            uneven.append(line)
    if uneven:
        table.warnings.append(
            f"{len(uneven)} of its rows, the first at line {uneven[0]}, differ in length from the header: "
            "check that no cell is in the wrong column."
        )


def _misaligned(message: str) -> ReadError:
    return ReadError(message, "name every column, and put quotes round a cell that contains the delimiter")
