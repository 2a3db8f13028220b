"""Other forms of what `test_files.py` has: rows that are no data, units, dates, coordinates and money."""

import json
import re

import pytest
from builders import campus, mapping, scenario
from input.sheets import archive, members, workbook
from openpyxl.styles import Font

from placer.api import from_mapping
from placer.loader.standalone import digest, document, from_document
from placer.readers import limits
from placer.studies.variants import scaled, targets

HEAD = "Site,Latitude,Longitude,Power (MW),Price ($/MWh)\n"
ALDER, BIRCH = "Alder,32.1,-97.1,100,50\n", "Birch,32.6,-96.4,200,60\n"
CLEAN = [("Alder", -97.1, 32.1, 100, 50), ("Birch", -96.4, 32.6, 200, 60)]
ENDS = [campus("A", lon=-97, lat=32), campus("B", lon=-96.5, lat=32)]


@pytest.fixture
def read(write):
    def read(content, table="campuses", name="t.csv", keys=None, **options):
        others = {"campuses": ENDS} if table != "campuses" else {}
        data = mapping(**{table: {"file": name, **options}}, **others, **keys or {})
        return from_mapping(data, write(name, content).parent)

    return read


def figures(loaded):
    return [(row.id, row.lon, row.lat, row.power_mw, row.energy_usd_per_mwh) for row in loaded.campuses]


def said(loaded):
    return [each.partition(": ")[2] for each in loaded.warnings if re.search(r"\bt\.\w+(\[\w+\])?: ", each)]


def site(header, cell):
    return f'{HEAD.strip()},"{header}"\n{ALDER.strip()},"{cell}"\n'


def route(header, cell):
    return f'id,from,to,"{header}"\nr,A,B,"{cell}"\n'


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [
        (ALDER + BIRCH + ",,,300,55", ["summary"]),
        (ALDER + BIRCH + "Portfolio,,,300,57", ["summary"]),
        (ALDER + BIRCH + "TOTAL,,,280,", ["summary"]),
        (ALDER + BIRCH + "Total,-,-,280,-", ["summary"]),
        (ALDER + BIRCH + "Total,,,300,\nMean,32.4,-96.8,150,55\nMax,32.6,-96.4,200,60", ["summary"] * 3),
        (ALDER + BIRCH + "Texas average,32.35,-96.75,150,55", ["summary"]),
        ("Total,,,300,\n" + ALDER + BIRCH, ["summary"]),
        ("North,,,,\n" + ALDER + "South,,,,\n" + BIRCH, ["heading"] * 2),
        (ALDER + "// Cedar,32.9,-96.1,500,20\n" + BIRCH, ["comment"]),
        ("---,---,---,---,---\n" + ALDER + BIRCH + "Prices do not include VAT", ["rule", "note"]),
        ("# to be checked\n" + ALDER + BIRCH, ["comment"]),
    ],
)
def test_rows_that_are_not_data_are_left_out_with_a_warning(read, rows, kinds):
    loaded = read(HEAD + rows)
    assert figures(loaded) == CLEAN
    assert [re.search(r"as a (\w+)", each)[1] for each in said(loaded)] == kinds


def test_rows_that_only_look_like_others_are_data(read, faults):
    loaded = read(HEAD + ALDER + BIRCH + "Max Center,33,-96,300,55\nMW,33,-95,300,55")
    assert (len(loaded.campuses), said(loaded)) == (4, [])
    assert [row.id for row in read(f"{HEAD}#{ALDER}#{BIRCH}").campuses] == ["#Alder", "#Birch"]
    assert {each.field for each in faults(read, HEAD + ALDER + BIRCH + "Cedar,,,500,20")} == {"lon", "lat"}


@pytest.mark.parametrize(
    "header",
    [
        "Site,Latitude,Longitude,Power,Price\n,,,MW,$/MWh\n",
        "Site,Latitude,Longitude,Power,Price\nUnit,°N,°E,[MW],(USD/MWh)\n",
        "Site,Latitude,Longitude,Power,Price\ntext,deg,deg,'000 kW,$/MWh\n",
        ",deg,deg,MW,$/MWh\nSite,Latitude,Longitude,Power,Price\n",
        "Our sites\nUnits,,,MW,$/MWh\nSite,Latitude,Longitude,Power,Price\n",
        "Site,Location,,Power,Energy\n,Latitude,Longitude,(MW),price ($/MWh)\n",
        ",Location,,Grid,\nSite,Latitude,Longitude,Power (MW),Price ($/MWh)\n",
    ],
)
def test_a_header_may_take_two_rows(read, header):
    loaded = read(header + ALDER + BIRCH)
    assert (figures(loaded), said(loaded)) == (CLEAN, [])


@pytest.mark.parametrize(
    "header",
    [
        ",,,,Power (GW),\nSite,Lat,Lon,$/MWh,2027,2028\n",
        "Site,Lat,Lon,$/MWh,Power (GW),\n,,,,FY27,FY28\n",
        ",,,,2027,2028\nSite,Lat,Lon,$/MWh,Power (GW),Power (GW)\n",
        "Site,Lat,Lon,Price,Power,\n,,,,2027,2028\n,,,$/MWh,GW,GW\n",
    ],
)
def test_periods_may_be_in_either_row_of_a_header(read, header):
    loaded = read(header + "a,32,-97,50,1,2", keys={"periods": [2027, 2028]})
    assert [each.scenario.campuses[0].power_mw for each in loaded.snapshots] == [1000, 2000]


@pytest.mark.parametrize("order", [1, -1])
def test_a_row_of_units_with_an_unknown_one_is_a_fault(read, fault, order):
    header = ["Site,Latitude,Longitude,Power,Price\n", ",deg,deg,MVA,$/MWh\n"][::order]
    assert fault(read, "".join(header) + ALDER).field == "Power (MVA)"


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Coordinates", '"32.5, -97.25"'),
        ("Lon/Lat", "-97.25 32.5"),
        ("GPS", '"(-97.25,32.5)"'),
        ("Shape", "POINT (-97.25 32.5)"),
        ("Location", "32°30'N 97°15'W"),
        ("LatLng", "N 32.5 W 97.25"),
        ("Lat Long", '"32,5; -97,25"'),
        ("Lat,Lat hemisphere,Lon,Lon hemisphere", "32.5,North,97.25,West"),
        ("Lat,Lon,NS,EW", "32.5,97.25,n,w"),
        ("Lat deg,Lat min,Lat sec,Lon deg,Lon min,Lon sec,Dir", "32,30,0,97,15,0,W"),
    ],
)
def test_coordinates_as_people_write_them(read, header, cell):
    loaded = read(f"Site,MW,$/MWh,{header}\na,1,50,{cell}")
    assert (figures(loaded), said(loaded), loaded.campuses[0].extra) == ([("a", -97.25, 32.5, 1, 50)], [], {})


def test_coordinates_in_one_column_may_be_named_and_are_doubted_in_no_known_order(read):
    loaded = read('Site,MW,$/MWh,Where\na,1,50,"50.1, 8.7"', columns={"lat": "Where", "lon": "Where"})
    assert (loaded.campuses[0].lat, loaded.campuses[0].lon) == (50.1, 8.7)
    assert "latitude first" in said(loaded)[0]


def test_a_region_called_west_is_no_hemisphere(read):
    assert read("Site,MW,$/MWh,Lat,Lon,Region\na,1,50,50.1,8.7,West").campuses[0].lon == 8.7


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([(97.1, 32.1), (96.4, 32.6)], "has lon the wrong sign?"),
        ([(77.5, 39), (83, 40)], "has lon the wrong sign?"),
        ([(50.1, 8.7), (52.4, 4.9)], "swapped?"),
        ([(151.2, 33.9), (145, 37.8)], "has lat the wrong sign?"),
        ([(-21.9, 64.1), (-18.1, 65.7)], None),
        ([(103.8, 1.3), (8.7, 50.1), (-46.6, -23.5)], None),
    ],
)
def test_a_whole_table_that_is_swapped_or_mirrored_gets_a_warning(points, words):
    loaded = scenario(campuses=[campus(f"c{at}", lon=lon, lat=lat) for at, (lon, lat) in enumerate(points)])
    found = [each for each in loaded.warnings if each.startswith("The points of campuses")]
    assert [words in each for each in found] == [True] * bool(words)


@pytest.mark.parametrize("header", ["Route km", "Total miles", "Route mileage", "OTDR km", "Footage", "kft"])
def test_a_length_is_read_under_its_usual_names(read, header):
    km = {"km": 60, "Footage": 60.96, "kft": 60.96}.get(header.split()[-1], 96.56064)
    cell = {"Footage": 200_000, "kft": 200}.get(header, 60)
    assert read(route(header, cell), "routes").routes[0].length_km == km


@pytest.mark.parametrize(
    ("table", "header", "cell", "field", "value"),
    [
        ("routes", "Aerial miles", "60", "length_km", 96.56064),
        ("routes", "Measured, end to end", "60 mi", "length_km", 96.56064),
        ("routes", "Fiber miles", "60", "length_km", 96.56064),
        ("routes", "Fibers", "48", "fiber_pairs", 24),
        ("routes", "Monthly cost", "10", "fixed_usd_per_year", 120),
        ("campuses", "Water use (gal/kWh)", "1", "water_l_per_kwh", 3.785411784),
        ("routes", "MRC", "10", "fixed_usd_per_year", 120),
        ("routes", "Annual charge ($)", "10", "fixed_usd_per_year", 10),
        ("routes", "Install ($)", "10", "one_off_usd", 10),
        ("campuses", "Annual fixed cost ($)", "10", "fixed_usd_per_year", 10),
        ("routes", "NRC", "10", "one_off_usd", 10),
        ("routes", "Strands", "25", "fiber_pairs", 12),
        ("routes", "One-way delay (µs)", "400", "rtt_ms", 0.8),
        ("routes", "Rate ($/strand-km/yr)", "100", "pair_usd_per_km_year", 200),
        ("routes", "Attenuation (dB)", "14", "loss_db", 14),
        ("routes", "Contract", "IRU", "kind", "iru"),
        ("campuses", "Grid factor (kg/kWh)", "0.4", "carbon_kg_per_mwh", 400),
        ("campuses", "Shell fee (k$/MW/yr)", "2", "capacity_usd_per_it_mw_year", 2000),
        ("campuses", "Go live", "Q1 2027", "available_from", 2027),
    ],
)
def test_a_column_that_fits_a_field_gets_the_line_that_reads_it(read, table, header, cell, field, value):
    text = (route if table == "routes" else site)(header, cell.replace("Q1 ", ""))
    keys = {"periods": [2027]} if field == "available_from" else {}
    (warning,) = said(read(text, table, keys=keys))
    key, name = re.search(r'add columns: \{(\w+): "?(.*?)"?\}', warning).groups()
    assert getattr(getattr(read(text, table, keys=keys, columns={key: name}), table)[0], field) == value


def test_every_column_that_is_passed_over_is_listed(read):
    loaded = read(f"{HEAD.strip()},Owner,Notes,Updated\n{ALDER.strip()},me,,2026-03-01", extra=["Notes"])
    assert "t.csv has columns that are only passed on: 'Owner', 'Notes', 'Updated'." in loaded.assumptions
    assert said(loaded) == []


@pytest.mark.parametrize(
    ("key", "header", "value"),
    [
        ("block_mw", "Step (thousand kW)", 5),
        ("block_mw", "Step kW (000s)", 5),
        ("block_mw", "Step in thousands (W)", 0.005),
        ("block_mw", "Step (kW) (firm)", 0.005),
        ("fixed_usd_per_year", "Fee in millions ($/yr)", 5e6),
        ("fixed_usd_per_year", "Fee ($000)", 5000),
        ("fixed_usd_per_year", "Fee per month", 60),
        ("fixed_usd_per_year", "$k fee", 5000),
        ("pue", "Ratio (design)", 5),
    ],
)
def test_a_mapped_header_keeps_its_unit_and_its_scale(read, key, header, value):
    assert getattr(read(site(header, 5), columns={key: header}).campuses[0], key) == value


@pytest.mark.parametrize(
    ("key", "header"),
    [
        *(("block_mw", each) for each in ("Step MVA", "Step (10^3 kW)", "Step (100 kW)", "Step (hp)")),
        ("fixed_usd_per_year", "Fee (lakh USD)"),
        ("carbon_kg_per_mwh", "CO2 oz/kWh"),
        ("pue", "Ratio (%)"),
    ],
)
def test_a_unit_that_is_not_understood_is_a_fault_until_the_key_states_one(read, fault, key, header):
    stated = fault(read, site(header, 5), columns={key: header}).hint.rpartition("as in ")[2]
    assert getattr(read(site(header, 5), columns={stated: header}).campuses[0], key) == 5


def test_a_count_may_be_in_thousands(read):
    text = "id,from,to,Pairs (thousands)\nr,A,B,1.5"
    assert read(text, "routes").routes[0].fiber_pairs == 1500


@pytest.mark.parametrize("edit", ["hidden", "struck"])
def test_a_row_that_a_sheet_shows_as_gone_gets_a_warning(read, edit):
    def set_aside(book):
        book["s"].row_dimensions[3].hidden = edit == "hidden"
        book["s"]["A3"].font = Font(strike=edit == "struck")
        book["s"]["A2"].font = Font(strike=False, bold=True)

    rows = [each.strip().split(",") for each in (HEAD, ALDER, BIRCH)]
    loaded = read(workbook(set_aside, s=rows), name="t.xlsx")
    assert figures(loaded) == CLEAN
    assert said(loaded) == ["hidden or struck-out rows are read like any other: line 3."]


def sheet(power, price=50):
    return workbook(s=[HEAD.strip().split(","), ["a", 32, -97, power, price]])


@pytest.mark.parametrize(
    ("cell", "mw"),
    [
        ((5, '0 "GW"'), 5000),
        ((5000, '#,##0.0, "MW"'), 5),
        ((5, r"0\ \k\W"), 0.005),
        ((5, '"ca. "0'), 5),
        ((5, 'General "kW"'), 0.005),
    ],
)
def test_a_unit_in_a_format_counts_even_beside_an_odd_style(read, cell, mw):
    files = members(sheet(cell))
    files["xl/styles.xml"] = files["xl/styles.xml"].replace(b"<fill>", b"<fill/><fill>", 1)
    assert read(archive(files), name="t.xlsx").campuses[0].power_mw == mw


def test_a_format_that_is_not_understood_is_a_fault(read, fault):
    assert "'MVA' is not a unit" in fault(read, sheet((5, '0 "MVA"')), name="t.xlsx").message
    for style, code in (("[$$-C09]0", "AUD"), ("[$$-en-CA]0", "CAD"), ("[$$-2009]0", "other than the US")):
        assert code in fault(read, sheet(5, (50, style)), name="t.xlsx").message


def test_a_heading_merged_across_a_sheet_is_left_out(read):
    rows = [HEAD.strip().split(","), ["Texas"], ["a", 32, -97, 5, 50]]
    loaded = read(workbook(lambda book: book["s"].merge_cells("A2:E2"), s=rows), name="t.xlsx")
    assert ([row.id for row in loaded.campuses], said(loaded)) == (
        ["a"],
        ["line 2 is left out, as a heading: 'Texas'."],
    )


def ods(rows, repeat=1):
    names = "".join(
        f' xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="{repeat}">{{}}</table:table-row>'
    body = "".join(row.format("".join(map(cell.format, each.strip().split(",")))) for each in rows)
    body = f'<office:spreadsheet><table:table table:name="s">{body}</table:table></office:spreadsheet>'
    body = f"<office:document-content{names}><office:body>{body}</office:body></office:document-content>"
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": body})


def test_an_open_document_is_read_with_a_warning_of_its_formats(read):
    loaded = read(ods([HEAD, ALDER, BIRCH]), name="t.ods")
    assert figures(loaded) == CLEAN
    assert "only an .xlsx file" in said(loaded)[0]


def test_sizes_are_checked_before_parsing(read, fault, monkeypatch):
    monkeypatch.setattr("json.loads", None)
    monkeypatch.setattr("placer.readers.workbooks.CalamineWorkbook", None)
    assert "limit of" in fault(read, ods([HEAD], 10**9), name="t.ods").message
    monkeypatch.setattr(limits, "CELLS", 10)
    assert "limit of 10 values" in fault(read, f"[{'0,' * 10}0]", name="t.json").message


def test_a_far_cell_is_refused_before_room_is_made_for_it(read, fault):
    data = workbook(lambda book: book["s"].cell(900_000, 16_000, 1), s=[["id"]])
    assert "limit of 20,000,000 cells" in fault(read, data, name="t.xlsx").message


QUARTERS = [f"2027-Q{number}" for number in range(1, 5)]


@pytest.mark.parametrize(
    "text",
    [
        "2027-07-01",
        "2027-07-01 00:00:00",
        "2027-07",
        "Jul-27",
        "01.07.2027",
        "July 2027",
        "1 Jul 2027",
        "07/2027",
        "1st July 2027",
        "2027-07-01T00:00:00+02:00",
        "H2 2027",
        "3Q27",
        "Q3'27",
        "Q3/2027",
    ],
)
def test_a_date_stands_for_its_period(text):
    loaded = scenario(periods=QUARTERS, campuses=[campus("a", available_from=text)])
    assert loaded.campuses[0].available_from == "2027-Q3"
    assert not any("start of its period" in each for each in loaded.warnings)


def test_a_date_inside_a_period_gets_a_warning_and_an_ambiguous_one_a_fault(fault):
    loaded = scenario(periods=[2027, 2028], campuses=[campus("a", available_from="31.07.2028")])
    assert loaded.campuses[0].available_from == 2028
    assert any("campuses.a (2028-07-31 as 2028)" in each for each in loaded.warnings)
    assert digest(from_document(json.loads(json.dumps(document(loaded))))) == digest(loaded)
    found = fault(scenario, periods=QUARTERS, campuses=[campus("a", available_from="7/1/2027")])
    assert found.hint == "write 2027-01-07 or 2027-07-01"


def test_a_table_of_routes_that_are_not_built_gets_a_warning(read):
    assert (
        "1 row may not be in service ('Planned' in Status)"
        in said(read(route("Status", "Planned"), "routes"))[0]
    )
    assert said(read(route("Status", "Active"), "routes")) == []
    assert "'Cancelled' in Status" in said(read(site("Status", "Cancelled")))[0]
    assert said(read(site("Status", "Planned"))) == []
    assert "'No' in Include?" in said(read(site("Include?", "No")))[0]
    assert said(read(site("Include?", "Yes"))) == []


def test_drawn_lines_in_a_csv_file_are_joined_if_asked(read, faults):
    text = 'WKT,Owner\n"LINESTRING (-97 32, -96.5 32)",Acme\n'
    assert any("join: true" in each.hint for each in faults(read, text, "routes"))
    (found,) = read(text, "routes", join=True).routes
    assert (found.provider, round(found.length_km)) == ("Acme", 47)


RATES = {"economics": {"usd_per": {"EUR": 1.1, "CAD": 0.7, "SEK": 0.1, "GBP": 1.25}}}


@pytest.mark.parametrize(
    ("header", "cell", "usd"),
    [
        ("Price (€/MWh)", "50", 55),
        ("energy_eur_per_mwh", "50", 55),
        ("Price (€ct/kWh)", "5", 55),
        ("Price (c€/kWh)", "5", 55),
        ("Price (p/kWh)", "12", 150),
        ("Price (GBp/kWh)", "12", 150),
        ("Price", "12 pence per kWh", 150),
        ("Price (öre/kWh)", "45", 45),
        ("Price (EUR/MWh)", "$50", 50),
        ("Price (CAD/MWh)", "$50", 35),
        ("Price ($/MWh)", "€50", 55),
        ("Price per MWh", "C$50", 35),
        ("Price", "0.05 EUR/kWh", 55),
        ("Price per MWh", "500 kr", 50),
        ("Price per MWh,Currency", "50,EUR", 55),
        ("Price ($/MWh),Currency", "50,CAD", 35),
    ],
)
def test_other_money_is_converted_at_the_scenarios_rate(read, header, cell, usd):
    loaded = read(f"Site,Lat,Lon,MW,{header}\na,32,-97,1,{cell}", keys=RATES)
    assert loaded.campuses[0].energy_usd_per_mwh == usd


def test_money_keeps_its_currency_under_a_scale_and_two_currencies_are_a_fault(read, fault):
    for header, cell in (
        ("Fixed cost (€M/yr)", "2"),
        ("Fixed cost (kEUR)", "2000"),
        ("Fixed cost (€/yr)", "2M"),
    ):
        assert read(site(header, cell), keys=RATES).campuses[0].fixed_usd_per_year == 2.2e6
    assert "its row EUR" in fault(read, site("Currency", "EUR"), keys=RATES).message


def test_a_change_of_rate_reaches_every_price_and_a_plan_carries_them():
    loaded = scenario(
        **RATES,
        periods=[2027, 2028],
        campuses=[campus("a", energy_usd_per_mwh={2027: "50 EUR", 2028: "€60"})],
        loads=[{"id": "x", "it_mw": 1, "usd_per_year_at": {"a": "€1k"}}],
        futures=[{"id": "f", "probability": 1, "changes": {"campuses.a.fixed_usd_per_year": "10 EUR"}}],
    )
    assert "Money in EUR counts at 1.1 USD each." in loaded.assumptions
    saved = from_document(json.loads(json.dumps(document(loaded))))
    assert digest(saved) == digest(loaded)
    changed = loaded.with_changes({"economics.usd_per.EUR": 2})
    states = [each.scenario for each in changed.snapshots]
    assert [each.campuses[0].energy_usd_per_mwh for each in states] == [100, 120]
    assert (states[0].campuses[0].fixed_usd_per_year, states[0].loads[0].usd_per_year_at) == (20, {"a": 2000})


def test_a_sweep_scales_a_price_in_other_money():
    loaded = scenario(**RATES, campuses=[campus("a", energy_usd_per_mwh="50 EUR")])
    doubled = scaled(loaded, targets(loaded, "campuses.a.energy_usd_per_mwh"), 2)
    assert doubled.campuses[0].energy_usd_per_mwh == 110


@pytest.mark.parametrize(
    ("rates", "words"),
    [({"eur": 1}, "code such as EUR"), ({"USD": 2}, "rate of USD"), ({"EUR": 0}, "above 0")],
)
def test_a_bad_rate_is_a_fault(fault, rates, words):
    assert words in fault(scenario, economics={"usd_per": rates}).message
