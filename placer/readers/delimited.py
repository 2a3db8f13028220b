"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator

from placer.readers.documents import Map
from placer.readers.files import ReadError
from placer.readers.table import Header, Table

# Comments and blank lines above the header, then Excel's `sep=` line.
_PREAMBLE = re.compile(r"(?:(?:#.*|[ \t]*)\n)*(?:sep=(?P<delimiter>[,;\t|]).*\n)?")


def parse_delimited(text: str) -> Table:
    preamble = _PREAMBLE.match(text)
    assert preamble, "the pattern matches empty text"
    body = text[preamble.end() :]
    delimiter = preamble["delimiter"] or max(",;\t|", key=body.partition("\n")[0].count)
    lines = list(_split(body, delimiter, first_line=preamble[0].count("\n") + 1))
    if not lines:
        raise ReadError("the file is empty", "a table starts with a row of column names")
    (header_line, names), *rows = lines
    table = Table(header=Header(header_line, tuple(name for name in names if name), delimiter))
    _refuse_repeated_columns(names, header_line)
    for line, cells in rows:
        table.rows.append(_row(table, names, cells, line))
    _check_widths(table, names, rows)
    return table


def _split(text: str, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line where it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell of WKT can be long.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield line, stripped
            line = first_line + reader.line_num
    except csv.Error:
        raise ReadError("a quote is not closed, or text follows a closing quote", line=line) from None


def _refuse_repeated_columns(names: list[str], line: int) -> None:
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise ReadError(f"more than one column is called {', '.join(map(repr, repeated))}", line=line)


def _row(table: Table, names: list[str], cells: list[str], line: int) -> Map:
    row = Map(line)
    for name, cell in zip(names, cells, strict=False):
        if name:
            row.add(name, cell, line)
    for column, cell in enumerate(cells):
        if cell and (column >= len(names) or not names[column]):
            table.broken[len(table.rows)] = _misaligned(
                f"{cell!r} is in column {column + 1}, which has no name"
            )
            break
    return row


def _check_widths(table: Table, names: list[str], rows: list[tuple[int, list[str]]]) -> None:
    """A delimiter too many or too few shifts cells into the wrong columns, even if the last are empty."""
    named = max(column for column, name in enumerate(names, 1) if name)
    all_alike = len({len(cells) for _, cells in rows}) == 1
    uneven = []
    for position, (line, cells) in enumerate(rows):
        if len(cells) > len(names) and not all_alike:
            error = _misaligned(f"the row has {len(cells)} cells, and the header {len(names)}")
            table.broken.setdefault(position, error)
        elif not named <= len(cells) <= len(names):
            uneven.append(line)
    if uneven:
        table.doubts.append(
            f"{len(uneven)} of its rows, the first at line {uneven[0]}, differ in length from the header: "
            "check that no cell is in the wrong column."
        )


def _misaligned(message: str) -> ReadError:
    return ReadError(message, "name every column, and put quotes round a cell that contains the delimiter")
