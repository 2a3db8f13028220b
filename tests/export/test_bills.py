"""The bill of materials, the channel plan and the costs, as CSV and as a workbook."""

from collections import defaultdict

import openpyxl
import pandas as pd
import pytest
from check.buildouts import BUILDOUTS, futures, years
from check.examples import EXAMPLES, network
from check.test_buildouts import VARIANTS
from export.plans import made, pacific, rows
from oracle.tiny_buildouts import two_periods

import placer
from placer.export import bills
from placer.export.outputs import export
from placer.plan.inputs import scenario_of
from placer.procurement.materials import COST_ITEMS

CASES = [*((example, {}, {}) for example in (*EXAMPLES, *BUILDOUTS)), *VARIANTS.values()]


def assert_the_bill_adds_up(plan):
    billed, spent = defaultdict(float), defaultdict(float)
    for row in bills.bill(plan).records:
        billed[row["future"], row["period"], row["cost_item"]] += row["usd_per_year"]
        if row["kind"] not in ("wavelength", "mofn", "transport"):
            spent[row["future"], row["period"]] += row["one_off_usd"]
    costs = [((row.future, row.period), row.items) for row in plan.periods]
    if not scenario_of(plan).periods:
        costs = [((None, None), plan.cost.items)]
    for when, items in costs:
        found = {item: billed[*when, item] for item in COST_ITEMS.values()}
        assert found == pytest.approx({item: items.get(item, 0) for item in found}, abs=0.1)
    for row in (row for row in plan.periods if row.capital_usd is not None):
        assert spent[row.future, row.period] == pytest.approx(row.capital_usd, abs=0.1)


@pytest.mark.parametrize("case", [case for case in CASES if "periods" not in case[1]])
def test_the_bill_adds_up_to_each_cost_item_of_a_checked_plan(case):
    plan = made(*case)
    assert placer.check(scenario_of(plan), plan).ok
    assert_the_bill_adds_up(plan)


@pytest.mark.parametrize("seed", range(3))
def test_the_bill_adds_up_for_solved_build_outs(seed):
    plan = placer.solve(two_periods(seed), threads=1)
    assert plan.periods
    assert_the_bill_adds_up(plan)


def test_the_bill_lists_what_a_vendor_quotes(tmp_path):
    export(made(pacific, {}, {"optics.0.extra": {"SKU": "007"}}), tmp_path, ["csv"])
    keys = ("unit", "item", "quantity", "unit_one_off_usd", "unit_usd_per_year", "usd_per_year", "SKU")
    assert [tuple(row[key] for key in keys) for row in rows(tmp_path / "bom.csv")] == [
        ("pairs", "", "1", "0", "12000", "12000", ""),
        ("pairs", "", "1", "0", "18000", "18000", ""),
        ("transceivers", "o800", "2", "5000", "0", "2000", "007"),
        ("ports", "o800", "2", "0", "0", "0", "007"),
        ("terminals", "c", "2", "50000", "0", "20000", ""),
        ("amplifiers", "c", "3", "25000", "0", "15000", ""),
    ]


@pytest.mark.parametrize("example", [network, years, futures])
def test_the_totals_of_the_csv_and_the_workbook_are_the_plans(example, tmp_path):
    plan = made(example)
    export(plan, tmp_path, ["csv", "xlsx"])
    book = pd.read_excel(tmp_path / "plan.xlsx", sheet_name=None)
    totals = [row.total_usd_per_year for row in plan.periods] or [plan.cost.total_usd_per_year]
    assert list(book["Totals"].total_usd_per_year) == pytest.approx(totals)
    added = book["Totals"].materials_usd_per_year + book["Totals"].running_usd_per_year
    assert list(added) == pytest.approx(totals, abs=0.1)
    for costs in (book["Costs"], pd.read_csv(tmp_path / "costs.csv")):
        assert costs.usd_per_year.sum() == pytest.approx(sum(totals))
        weighted = (costs.present_value_usd * costs.probability.fillna(1)).sum()
        assert weighted == pytest.approx(plan.cost.present_value_usd or 0)
    for bill in (book["Bill of materials"], book["Parts"], pd.read_csv(tmp_path / "bom.csv")):
        assert bill.usd_per_year.sum() == pytest.approx(book["Totals"].materials_usd_per_year.sum())
    for channels in (book["Channel plan"], pd.read_csv(tmp_path / "channels.csv")):
        assert channels.gbps.sum() == sum(hop.gbps for hop in plan.hops if hop.channels)
        assert list(channels.centre_nm * channels.centre_thz) == pytest.approx(
            [299_792.458] * len(channels), 1e-5
        )


@pytest.mark.parametrize("name", ["=SUM(A1)", "+1", "@x", "#N/A", "007"])
def test_a_name_stays_text_in_every_cell(name, tmp_path):
    changes = {"routes.0.provider": name, "routes.0.extra": {name: f"{name}\x02"}}
    export(made(pacific, {"scenario": name}, changes), tmp_path, ["csv", "xlsx"])
    cells = [cell for page in openpyxl.load_workbook(tmp_path / "plan.xlsx") for row in page for cell in row]
    assert {cell.data_type for cell in cells} <= {"s", "n", "b"}
    assert sum(cell.value == name for cell in cells) >= 5 and f"{name}\\x02" in {cell.value for cell in cells}
    texts = {text for file in tmp_path.rglob("*.csv") for row in rows(file) for text in (*row, *row.values())}
    assert not any(text.startswith(("=", "+", "@")) for text in texts if text)
    assert texts & {name, f"'{name}"}
