"""One xlsx workbook for procurement. Its cells are values, so a name is never taken for a formula."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from placer.export import bills
from placer.export.gis.layers import layer
from placer.export.tables import TABLES, Cells, Sheet, flat
from placer.export.wording import xml_safe
from placer.pictures import palette
from placer.plan.model import Plan

FILE = "plan.xlsx"

_BOLD, _SHADED = Font(bold=True), PatternFill("solid", fgColor=palette.GRID[1:])
_WIDEST = 60
_PART = ("period", "future", "cost_item", "kind", "item", "provider", "unit")
_SUMMED = ("quantity", "added", "one_off_usd", "usd_per_year")


def files(plan: Plan) -> dict[str, bytes]:
    book, page = Workbook(write_only=True), BytesIO()
    bill = bills.bill(plan) if plan.input else None
    _add_summary(book, list(_summary(plan)))
    for title, sheet in _sheets(plan, bill):
        _add_table(book, title, sheet)
    book.save(page)
    return {FILE: page.getvalue()}


def _sheets(plan: Plan, bill: Sheet | None) -> Iterator[tuple[str, Sheet]]:
    if plan.diagnosis:
        yield "Diagnosis", TABLES["diagnosis"].of(plan)
    if bill:
        yield "Totals", _totals(plan, bill)
    yield "Costs", bills.costs(plan)
    if bill:
        yield "Parts", _parts(bill)
        yield "Bill of materials", bill
    yield "Channel plan", bills.channels(plan)
    yield "Orders", TABLES["orders"].of(plan)
    campuses = layer(plan, "campuses")
    yield "Campuses", Sheet(campuses.dtypes, campuses.records)
    yield "Placements", TABLES["placements"].of(plan)
    yield "Hops", TABLES["hops"].of(plan)


def _summary(plan: Plan) -> Iterator[tuple[str, object]]:
    yield from (("scenario", plan.scenario), ("status", plan.status))
    yield from (("gap", plan.gap), ("network_gap", plan.network_gap))
    if plan.cost:
        yield from plan.cost.model_dump(exclude={"items"}).items()
    if plan.provenance:
        yield from plan.provenance.model_dump(exclude={"settings"}).items()
        yield from plan.provenance.settings.items()
    yield from (("assumption", sentence) for sentence in plan.assumptions)
    yield from (("warning", sentence) for sentence in plan.warnings)


def _totals(plan: Plan, bill: Sheet) -> Sheet:
    """The bill, added up by itself, beside the plan's own total."""
    stated = {(row.period, row.future): row.total_usd_per_year for row in plan.periods}
    if plan.cost and not stated:
        stated[None, None] = plan.cost.total_usd_per_year
    running = [row for row in TABLES["costs"].records(plan) if row["item"] not in bills.COST_ITEMS.values()]
    columns = ("one_off_usd", "materials_usd_per_year", "running_usd_per_year", "total_usd_per_year")
    records = []
    for time, total_usd in stated.items():
        sums = [(bill.records, "one_off_usd"), (bill.records, "usd_per_year"), (running, "usd_per_year")]
        usd = [sum(row[key] for row in rows if (row["period"], row["future"]) == time) for rows, key in sums]
        records.append(dict(zip(("period", "future", *columns), (*time, *usd, total_usd), strict=True)))
    return Sheet({"period": "object", "future": "string"} | dict.fromkeys(columns, "float64"), records)


def _parts(bill: Sheet) -> Sheet:
    """The bill by product and provider, wherever it goes."""
    groups: dict[tuple[object, ...], list[Cells]] = defaultdict(list)
    for row in bill.records:
        groups[tuple(row[key] for key in _PART)].append(row)
    records = [
        {key: rows[0][key] for key in _PART} | {key: sum(row[key] for row in rows) for key in _SUMMED}
        for rows in groups.values()
    ]
    return Sheet({key: bill.dtypes[key] for key in (*_PART, *_SUMMED)}, records)


def _add_summary(book: Workbook, pairs: Sequence[tuple[str, object]]) -> None:
    page = book.create_sheet("Summary")
    page.column_dimensions["A"].width, page.column_dimensions["B"].width = 32, 24
    for key, value in pairs:
        if value is not None:
            page.append([_heading(page, key), _cell(page, key, value)])


def _add_table(book: Workbook, title: str, sheet: Sheet) -> None:
    page, records = book.create_sheet(title), [flat(cells) for cells in sheet.records]
    for number, column in enumerate(sheet.dtypes, 1):
        values = [cells[column] for cells in records]
        width = max([len(column) + 2, *(len(value) for value in values if isinstance(value, str))])
        dimensions = page.column_dimensions[get_column_letter(number)]
        dimensions.width = min(max(width + 2, 16 if "usd" in column else 0), _WIDEST)
        # The columns are the same for every plan, but only a build-out has anything in these.
        dimensions.hidden = column in ("period", "future") and not any(values)
    page.freeze_panes = "A2"
    page.auto_filter.ref = f"A1:{get_column_letter(len(sheet.dtypes))}{len(records) + 1}"
    page.append([_heading(page, column) for column in sheet.dtypes])
    for cells in records:
        page.append([_cell(page, column, cells[column]) for column in sheet.dtypes])


def _heading(page: Any, words: str) -> Any:
    cell = _cell(page, "", words)
    cell.font, cell.fill = _BOLD, _SHADED
    return cell


def _cell(page: Any, column: str, value: object) -> Any:
    if isinstance(value, int | float) or value is None:
        is_money, is_gap = "usd" in column, column.endswith("gap")
        if not (is_money or is_gap):
            return value
        cell = WriteOnlyCell(page, value)
        cell.number_format = "#,##0" if is_money else "0.00%"
        return cell
    cell = WriteOnlyCell(page, xml_safe(str(value)))
    if cell.data_type != "s" or cell.value.startswith(("=", "+", "-", "@")):
        cell.data_type, cell.quotePrefix = "s", True  # the prefix keeps it text when the cell is edited
    return cell
