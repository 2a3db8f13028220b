"""The bill of materials, the channel plan and the costs, as CSV and as a workbook."""

from collections import defaultdict

import openpyxl
import pandas as pd
import pytest
from builders import campus, flow, route, scenario
from check.buildouts import BUILDOUTS, futures, years
from check.examples import EXAMPLES, network
from check.test_buildouts import PRICES, VARIANTS
from export.plans import made, pacific, rows
from oracle.tiny_buildouts import two_periods

import placer
from placer.loader.standalone import scenario_of
from placer.outputs import bills
from placer.outputs.writing import export
from placer.procurement.materials import COST_ITEMS
from placer.scenario.timeline import tree_nodes

CASES = {
    **{example.__name__: (example, {}, {}) for example in (*EXAMPLES, *BUILDOUTS)},
    **VARIANTS,
    **{name: case[:3] for name, case in PRICES.items() if "policy.objective" not in case[2]},
}


def assert_the_bill_adds_up(plan):
    """To the checker's cost of each item, levelled over the periods, and to its capital, as the orders do."""
    given = scenario_of(plan)
    weights = {
        (each.future, each.period): each.probability * each.discounted_years for each in tree_nodes(given)
    }
    billed, spent = dict.fromkeys(COST_ITEMS.values(), 0), defaultdict(float)
    for row in bills.bill(plan).records:
        when = row["future"], row["period"]
        billed[row["cost_item"]] += row["usd_per_year"] * weights[when] / sum(weights.values())
        spent[when] += row["one_off_usd"] if row["kind"] not in ("wavelength", "mofn", "transport") else 0
    checked = placer.check(given, plan)
    assert billed == pytest.approx({item: checked.items[item] for item in billed}, abs=0.1)
    for row in (row for row in plan.periods if checked.ok and row.capital_usd is not None):
        assert spent[row.future, row.period] == pytest.approx(row.capital_usd, abs=0.1)
    chances = {row.id: row.probability for row in given.futures}
    ordered_usd = sum(row.one_off_usd * chances.get(row.future, 1) for row in plan.orders)
    stated = plan.model_copy(update={"cost": plan.cost.model_copy(update={"capex_usd": ordered_usd})})
    assert not [each for each in placer.check(given, stated).violations if "capex_usd" in each.message]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_bill_adds_up_to_each_cost_item(case):
    assert_the_bill_adds_up(made(*case))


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


def test_l_band_transceivers_are_another_part_and_an_assumption():
    """A pair has 32 channels in the C band, so of 36 and then 40 wavelengths, 4 and then 8 are in L."""
    plan = placer.solve(
        scenario(
            periods=[2027, 2028],
            campuses=[campus("a"), campus("b")],
            routes=[route("ab", "a", "b", 80, fiber_pairs=1)],
            optics=[{"id": "zr", "base": "800zr"}],
            line_systems=[{"id": "wide", "base": "c-l"}],
            flows=[flow("f", "a", "b", {2027: 36 * 800, 2028: 40 * 800})],
        ),
        threads=1,
    )
    parts = [row for row in bills.bill(plan).records if row["unit"] == "transceivers"]
    assert [(row["band"], row["quantity"], row["added"], "bands" in row["assumed"]) for row in parts] == [
        *(("C", 64, 64, False), ("L", 8, 8, True)),
        *(("C", 64, 0, False), ("L", 16, 8, True)),
    ]
    orders = [(row.quantity, row.note) for row in plan.orders if row.kind == "optics"]
    assert orders == [(72, "8 of them for the L band"), (8, "8 of them for the L band")]
    assert_the_bill_adds_up(plan)


@pytest.mark.parametrize("example", [network, years, futures])
def test_the_totals_of_the_csv_and_the_workbook_are_the_plans(example, tmp_path):
    plan = made(example)
    export(plan, tmp_path, ["csv", "xlsx"])
    book = pd.read_excel(tmp_path / "plan.xlsx", sheet_name=None, engine="openpyxl")
    totals = [row.total_usd_per_year for row in plan.periods] or [plan.cost.total_usd_per_year]
    assert list(book["Totals"].total_usd_per_year) == pytest.approx(totals)
    # The example with futures gives no items, and has no running costs.
    added = book["Totals"].materials_usd_per_year + book["Totals"].running_usd_per_year.fillna(0)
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
