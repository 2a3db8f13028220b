"""From the cells of a sheet to a table: its header among titles, and its rows apart from notes and totals."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from math import fsum, isclose

from placer.readers import limits
from placer.readers.documents import Map
from placer.readers.errors import ReadError
from placer.readers.numbers import Notation, parse_number
from placer.readers.quantities import figure_in
from placer.readers.tables.table import Header, Table

Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""
IsColumn = Callable[[str], bool]
"""Whether the caller knows a column by this name."""

TITLE_LINES = 50
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


def knows_none(_: str) -> bool:
    return False


def header_score(cells: Sequence[str], is_column: IsColumn) -> tuple[bool, int, bool]:
    """The first row with the highest score is the header."""
    known = sum(map(is_column, set(cells[: limits.COLUMNS])))
    is_plain = any(cells) and not cells[0].startswith("#")
    return known > 1 and is_plain, known, is_plain


def empty() -> ReadError:
    return ReadError("this is empty", "a table starts with a row of column names")


def tabulate(header: Line, rows: list[Line], delimiter: str, is_column: IsColumn) -> tuple[Table, list[Line]]:
    """The table, and the lines that its rows came from."""
    line, typed = header
    names = _names(typed, line, is_column)
    table = Table(header=Header(line, tuple(name for name in names if name), delimiter))
    rows = [row for row in rows if row[1] != typed]  # A printed list repeats its header on each page.
    for at, cells in _take_footer(rows, len(list(filter(None, names))), delimiter):
        table.doubts.append(
            f"line {at} is left out, as a note or a total: {next(filter(None, cells))[:60]!r}."
        )
    for at, cells in rows:
        row = Map(at)
        for name, cell in zip(names, cells, strict=False):
            if name:
                row.add(name, cell, at)
        table.rows.append(row)
    return table, rows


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


def _take_footer(rows: list[Line], width: int, delimiter: str) -> list[Line]:
    """Remove the notes under the last gap, or that start with #, and then a row of totals."""
    first = len(rows)
    while first > 1 and width > 2 and len(set(rows[first - 1][1]) - {""}) == 1:
        first -= 1
    starts = (
        at
        for at in range(first, len(rows))
        if rows[at][0] > rows[at - 1][0] + 1 or re.match(r"[#*]|(notes?|sources?):", rows[at][1][0].lower())
    )
    end = next(starts, len(rows))
    if end > 1 and _is_total(rows[end - 1][1], [cells for _, cells in rows[: end - 1]], delimiter):
        end -= 1
    footer = rows[end:]
    del rows[end:]
    return footer


def _is_total(last: list[str], above: list[list[str]], delimiter: str) -> bool:
    """It must add up, as Total may also be a name."""
    if not _TOTAL.fullmatch(next(filter(None, last))):
        return False
    notation = Notation.shown_by((figure_in(cell) for row in (*above, last) for cell in row), delimiter)
    for column, cell in enumerate(last):
        cells = [cell, *(row[column] for row in above if row[column : column + 1] not in ([], [""]))]
        try:
            total, *parts = (parse_number(figure_in(each), notation) for each in cells)
            if total and isclose(total, fsum(parts), rel_tol=1e-3):
                return True
        except (ValueError, OverflowError):
            continue
    return False
