"""Workbooks. A cell is read as its value, with what its format adds: a %, a unit, leading zeros.

calamine reads the values and the merges. It gives no formats or formulas, and openpyxl refuses a whole
workbook for one odd style, so those two are taken from an .xlsx file's XML.
"""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from zipfile import ZipFile

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from placer.errors import ReadError
from placer.readers import grid, limits
from placer.readers.files import read_bytes
from placer.readers.grid import IsColumn, Line, RawTable
from placer.readers.numbers import Exact
from placer.readers.units import Unit, currency_in, parse_unit
from placer.wording import listed

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_ZIP_MARK, _XLS_MARK = b"PK", b"\xd0\xcf\x11\xe0"
_BUILT_IN_FORMATS = {"2": "0.00", "9": "0%", "10": "0.00%"}
# Quoted text, an escaped letter, a currency and its locale as in [$kr-414], a colour or a space, or a sign.
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)-?([^\]]*)\]|\[[^\]]*\]|[_*].|(.)')
_US_DOLLARS = ("409", "540A", "500A", "300A", "440A", "475", "45C", "EN-US", "ES-US")
_OTHER_DOLLARS = {
    **{"1009": "CAD", "C0C": "CAD", "CA": "CAD", "C09": "AUD", "AU": "AUD", "1409": "NZD", "NZ": "NZD"},
    **{"80A": "MXN", "MX": "MXN", "1004": "SGD", "4809": "SGD", "SG": "SGD", "C04": "HKD", "3C09": "HKD"},
    **{"2C0A": "ARS", "340A": "CLP", "240A": "COP"},
}
_YES = ("1", "true")
_DAMAGED = "this is not an Excel workbook, or it is damaged", "save it again"

Cell = tuple[int, int]
"""A row and a column, from 0."""


class _NoValue(str):
    """An error such as #REF!, or a formula that was never worked out."""


class Workbook:
    """The sheets of a file, each parsed when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self._data = read_bytes(path, limits.TABLE_BYTES)
        if not self._data.startswith((_ZIP_MARK, _XLS_MARK)):
            raise ReadError("this is not an Excel workbook", "if it is text, give its name the ending .csv")
        self._is_xlsx = self._is_ods = False
        self._sheets: dict[str, tuple[list[Line], Any, set[int]]] = {}
        with _reading():
            if self._data.startswith(_ZIP_MARK):
                with limits.open_archive(self._data) as archive:
                    self._is_xlsx = "xl/workbook.xml" in archive.namelist()
                    if "content.xml" in archive.namelist():
                        self._is_ods = not self._is_xlsx
                        _check_ods(archive)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(self._data))

    @property
    def names(self) -> list[str]:
        return self._book.sheet_names

    def filled(self, names: Iterable[str]) -> list[str]:
        """Those of these sheets that hold anything."""
        return [name for name in names if self._sheet(name)[0]]

    def has_header(self, name: str, is_column: IsColumn) -> bool:
        top = self._sheet(name)[0][: grid.TITLE_LINES + 1]
        return any(grid.header_score(cells, is_column)[1] > 1 for _, cells in top)

    def table(self, name: str, is_column: IsColumn) -> RawTable:
        lines, merged, set_aside = self._sheet(name)
        top = range(min(len(lines), grid.TITLE_LINES + 1))
        header = max(top, key=lambda at: grid.header_score(lines[at][1], is_column))
        lines = [(number, list(cells)) for number, cells in lines]
        _fill_merged(dict(lines), merged)
        # Text in a sheet could have been typed with either decimal mark.
        table, names, rows = grid.tabulate(lines, header, "\t", is_column)
        _check_cells(table, names, rows, is_column)
        by_line = dict(rows)
        for (first, left), (last, _) in sorted(merged):
            if last > first and any(by_line.get(first + 1, [])[left : left + 1]):
                table.merged.setdefault(names[left], first + 1)
        if odd := [str(line) for line in by_line if line in set_aside]:
            table.warnings.append(
                f"hidden or struck-out rows are read like any other: line {listed(odd, 5)}."
            )
        if not self._is_xlsx:
            table.warnings.append(
                "only an .xlsx file is read in full: save it as one if a cell is merged, holds an error, or "
                "has a unit or a currency in its format."
            )
        return table

    def _sheet(self, name: str) -> tuple[list[Line], Any, set[int]]:
        """Its rows that hold anything, its merged ranges, and the lines that are hidden or struck out."""
        if name not in self._sheets:
            with _reading():
                styles, unknown, set_aside = (
                    _xlsx_cells(self._data, name) if self._is_xlsx else ({}, {}, set())
                )
                # calamine cannot read the merges of an .ods file.
                sheet = self._book.get_sheet_by_name(name, load_merged_cells=not self._is_ods)
                merged = () if self._is_ods else sheet.merged_cell_ranges
                rows = [
                    [_text(value, styles.get((row, column), "")) for column, value in enumerate(values)]
                    for row, values in enumerate(sheet.to_python(skip_empty_area=False))
                ]
            width = max([len(rows[0]) if rows else 0, *(column + 1 for _, column in unknown)])
            rows += [[] for _ in range(len(rows), max((row + 1 for row, _ in unknown), default=0))]
            rows = [cells + [""] * (width - len(cells)) for cells in rows]
            for (row, column), text in unknown.items():
                rows[row][column] = text
            lines = [(number, cells) for number, cells in enumerate(rows, 1) if any(cells)]
            self._sheets[name] = lines, merged, set_aside
        return self._sheets[name]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ReadError:
        raise
    except PasswordError:
        raise ReadError("this workbook has a password", "save it without one") from None
    except (CalamineError, OSError, LookupError, ValueError, OverflowError):
        raise ReadError(*_DAMAGED) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # From Rust; the class cannot be imported.
            raise
        raise ReadError(*_DAMAGED) from None


def _elements(archive: ZipFile, member: str, *tags: str) -> Iterator[tuple[str, Element]]:
    """As each ends, and with no namespaces, which differ in Strict Open XML. Rows are not kept."""
    try:
        for _, element in iterparse(archive.open(member)):
            element.tag = element.tag.rpartition("}")[2]
            if element.tag in tags:
                element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
                yield element.tag, element
            if element.tag in ("row", "table-row"):
                element.clear()
    except (ParseError, DefusedXmlException):
        raise ReadError(*_DAMAGED) from None


def _check_extent(rows: int, columns: int) -> None:
    """Before calamine, which makes room for every cell up to the last."""
    limits.check_rows(rows - grid.TITLE_LINES - 1)
    limits.check_cells(rows * columns)


def _check_ods(archive: ZipFile) -> None:
    """A few bytes may repeat a row or a cell millions of times."""
    row = column = width = before = height = 0
    is_filled = False
    for tag, element in _elements(
        archive, "content.xml", "table", "table-row", "table-cell", "covered-table-cell"
    ):
        if tag == "table":
            before, row, width, height = before + height * width, 0, 0, 0
        elif tag == "table-row":
            row += int(element.get("number-rows-repeated", 1))
            height, column, is_filled = row if is_filled else height, 0, False
            _check_extent(height, width)
            limits.check_cells(before + height * width)
        else:
            column += int(element.get("number-columns-repeated", 1))
            if len(element) or "value-type" in element.attrib:
                width, is_filled = max(width, column), True


def _xlsx_cells(data: bytes, name: str) -> tuple[dict[Cell, str], dict[Cell, _NoValue], set[int]]:
    """The number formats of a sheet's cells, the cells that have no value, and the lines set aside."""
    styles, unknown, set_aside = {}, {}, set()
    with limits.open_archive(data) as archive:
        (formats, struck), (member, zero_is_unknown) = _formats(archive), _sheet_member(archive, name)
        row, column, height, width = 0, -1, 0, 0
        for tag, cell in _elements(archive, member, "row", "c"):
            if tag == "row":
                row, column = int(cell.get("r", row + 1)), -1
                if cell.get("hidden") in _YES:
                    set_aside.add(row)
                continue
            row, column = _address(cell.get("r", "")) or (row, column + 1)
            if not len(cell):
                continue
            height, width = max(height, row + 1), max(width, column + 1)
            _check_extent(height, width)
            if cell.get("s") in struck:
                set_aside.add(row + 1)
            value, kind, formula = cell.findtext("v") or "", cell.get("t", "n"), cell.findtext("f")
            if kind == "e":
                unknown[row, column] = _NoValue(value or "#N/A")
            elif formula is not None and kind == "n" and (not value or (value == "0" and zero_is_unknown)):
                unknown[row, column] = _NoValue(f"={formula}")
            elif style := formats.get(cell.get("s", "")):
                styles[row, column] = style
    return styles, unknown, set_aside


def _address(reference: str) -> Cell | None:
    if not (match := re.fullmatch(r"([A-Z]+)([0-9]+)", reference.upper())):
        return None
    column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(match[1][::-1]))
    return int(match[2]) - 1, column - 1


def _formats(archive: ZipFile) -> tuple[dict[str, str], set[str]]:
    """By a cell's style number, its number format; and the styles that strike their text out."""
    codes, found, fonts, struck = dict(_BUILT_IN_FORMATS), {}, set(), set()
    has_styles = "xl/styles.xml" in archive.namelist()
    for tag, element in (
        _elements(archive, "xl/styles.xml", "numFmt", "fonts", "cellXfs") if has_styles else ()
    ):
        if tag == "numFmt":
            codes[element.get("numFmtId", "")] = element.get("formatCode", "")
        elif tag == "fonts":
            marks = enumerate(font.find("strike") for font in element)
            fonts = {
                str(number) for number, mark in marks if mark is not None and mark.get("val", "1") in _YES
            }
        else:
            struck = {str(number) for number, xf in enumerate(element) if xf.get("fontId") in fonts}
            found = {str(number): codes.get(xf.get("numFmtId", ""), "") for number, xf in enumerate(element)}
    return found, struck


def _sheet_member(archive: ZipFile, name: str) -> tuple[str, bool]:
    """Also whether Excel is asked to work out the formulas, as by a program that saved 0 for each."""
    book = [element for _, element in _elements(archive, "xl/workbook.xml", "sheet", "calcPr")]
    id = {each.get("name"): each.get("id") for each in book}[name]
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    target = {link.get("Id"): link.get("Target", "") for _, link in links}[id]
    member = str(PurePosixPath("/" if target.startswith("xl/") else "/xl", target)).lstrip("/")
    return member, any(each.get("fullCalcOnLoad") in _YES for each in book)


def _text(value: object, style: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return Exact(_shown(value, style))
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value).strip()


def _shown(value: float, styles: str) -> str:
    """With the unit that its format shows. Never rounded, though the sheet may round it."""
    style = re.sub("(?i)general", "#", styles.split(";")[value < 0 and ";" in styles])
    text = f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel's own precision.
    digits = re.sub(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].', "", style).strip()
    if "%" in digits:
        return f"{Decimal(text).scaleb(2):f}%"
    if re.fullmatch(r"0{1,20}(\.0{1,15})?", style):
        padded = f"{value:0{len(style)}.{len(style.partition('.')[2])}f}"
        return padded if float(padded) == value else text
    label = _label(style)
    # Each comma after the digits shows the value in thousands.
    thousands = len(re.sub(r"^.*[0#?]|[^,]", "", digits))
    if label in ("", "$", "x") or (thousands and label.casefold() in ("k", "m", "mm", "mn", "b", "bn")):
        return text
    if thousands and parse_unit(label) != Unit("money"):
        text = f"{Decimal(text).scaleb(-3 * thousands):f}"
    return f"{text} {label}"


def _label(style: str) -> str:
    """The text that a format puts round a number. Of that before it, only money counts."""
    parts = []
    is_after = False
    for quoted, escaped, sign, locale, bare in _FORMAT_PART.findall(style):
        is_after |= bool(bare) and bare in "0#?"
        if sign == "$" and locale and locale.upper().lstrip("0") not in _US_DOLLARS:
            sign = _OTHER_DOLLARS.get(locale.upper().lstrip("0")) or _OTHER_DOLLARS.get(locale[-2:], "XXX")
        text = quoted or escaped or sign or (bare if currency_in(bare) else "")
        parts.append(f"{text} " if sign else text if is_after or currency_in(text) else "")
    return " ".join("".join(parts).strip(" ()-").split())


def _fill_merged(rows: dict[int, list[str]], merged: list[tuple[Cell, Cell]]) -> None:
    """A merged cell is saved in its first row and column alone, and meant for all."""
    count, last = 0, max(rows, default=0)
    for (top, left), (bottom, right) in merged:
        for value in rows.get(top + 1, [])[left : left + 1]:
            for number in range(top + 1, min(bottom + 1, last) + 1):
                cells = rows.get(number, [])
                cells[left : right + 1] = [value] * len(cells[left : right + 1])
                limits.check_cells(count := count + 1 + len(cells))


def _check_cells(table: RawTable, names: list[str], rows: list[Line], is_column: IsColumn) -> None:
    for position, (_, cells) in enumerate(rows):
        for name, cell in zip(names, cells, strict=False):
            if isinstance(cell, _NoValue) and is_column(name):
                hint = (
                    "open the workbook in a spreadsheet and save it" if cell[0] == "=" else "mend the formula"
                )
                table.broken.setdefault(position, ReadError(f"{name} holds {cell}, which has no value", hint))
    if beside := [line for line, cells in rows if grid.unnamed(names, cells) is not None]:
        table.warnings.append(f"cells in columns with no name are left out, the first at line {beside[0]}.")
