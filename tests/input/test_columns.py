"""Headers as people write them, and what a scenario may say of them."""

import json

import pytest
from builders import campus, mapping, route, scenario

from placer.api import from_mapping
from placer.loader.standalone import digest, document, from_document

SITE = {"id": "a", "lon": "-97", "lat": "32", "power_mw": "100", "energy_usd_per_mwh": "50"}


@pytest.fixture
def read(write):
    def read(text, table="campuses", others=None, name="t.csv", **options):
        data = mapping(**{table: {"file": name, **options}}, **others or {})
        return from_mapping(data, write(name, text).parent)

    return read


def site(without="", **cells):
    row = {key: value for key, value in SITE.items() if key != without} | cells
    return "\t".join(row) + "\n" + "\t".join(row.values())


def about_the_file(loaded):
    return [warning.partition(": ")[2] for warning in loaded.warnings if "t.csv" in warning]


@pytest.mark.parametrize(
    ("header", "cell", "field", "value"),
    [
        ("Power (MW)", "80", "power_mw", 80),
        ("PowerMW", "80", "power_mw", 80),
        ("power [kW]", "80", "power_mw", 0.08),
        ("Power, in GW", "80 MW", "power_mw", 80),
        ("power_gw", "1.1", "power_mw", 1100),
        ("MW", "80", "power_mw", 80),
        ("Capacity (MW)", "80", "power_mw", 80),
        ("Available capacity (MW)", "80", "power_mw", 80),
        ("Grid connection (kW) [1]", "80", "power_mw", 0.08),
        ("Avg. power price ($/MWh excl. VAT)", "55", "energy_usd_per_mwh", 55),
        ("GPS Long", "–0.59", "lon", -0.59),
        ("Fixed cost ($ pcm)", "4", "fixed_usd_per_year", 48),
        ("Facility", "Slough", "id", "Slough"),
        ("Power", "1 GW", "power_mw", 1000),
        ("Capacity ($/kW-month)", "100", "capacity_usd_per_it_mw_year", 1.2e6),
        ("Electricity price (¢/kWh)", "5.5", "energy_usd_per_mwh", 55),
        ("Price per MWh", "$55", "energy_usd_per_mwh", 55),
        ("Fixed cost ($M/yr)", "$4", "fixed_usd_per_year", 4e6),
        ("Fixed cost ($M/yr)", "$400k", "fixed_usd_per_year", 4e5),
        ("Fixed cost (2025 USD millions)", "4", "fixed_usd_per_year", 4e6),
        ("CO₂ (g/kWh)", "400", "carbon_kg_per_mwh", 400),
        ("Take or pay fraction (%)", "80", "take_or_pay_fraction", 0.8),
        ("Latitude (°N)", "33", "lat", 33),
        ("LNG", "-96", "lon", -96),
        ("Gateway (Y/N)", "Y", "gateway", True),
        ("Site name", "NA", "id", "NA"),
        ("installed_gpus.h100", "8", "installed_gpus", {"h100": 8}),
    ],
)
def test_a_usual_header_is_read(read, header, cell, field, value):
    loaded = read(site(field, **{header: cell}))
    assert getattr(loaded.campuses[0], field) == value
    assert (loaded.campuses[0].extra, about_the_file(loaded)) == ({}, [])


def test_routes_and_flows(read):
    text = "Route,A End,Z End,Miles,Fibre Pairs,Carrier\n007,a,b,50,12,Acme\n"
    loaded = read(text, "routes", {"campuses": [campus("a"), campus("b")]})
    (found,) = loaded.routes
    assert (found.id, found.to, found.length_km, found.fiber_pairs) == ("007", "b", 80.4672, 12)
    assert "'Carrier' as provider" in loaded.assumptions[0]
    text = "Name,Source,Destination,Bandwidth (Tb/s)\nf,a,b,1.6\n"
    assert read(text, "flows", {"campuses": [campus("a"), campus("b")]}).flows[0].gbps == 1600


def test_periods_in_headers(read):
    cells = {"2028 Power (MW)": "5", "Power (GW) Q3 2028": "1"}
    loaded = read(site("power_mw", **cells), others={"periods": ["2028-Q2", "2028-Q3"]})
    assert [each.scenario.campuses[0].power_mw for each in loaded.snapshots] == [5, 1000]


@pytest.mark.parametrize(
    ("without", "cells", "said"),
    [
        ("power_mw", {"Power (MVA)": "1"}, "did you mean 'power_mw'"),
        ("power_mw", {"Power (MWh)": "1"}, "this column is in units of energy"),
        ("power_mw", {"Peak power (MW)": "1"}, "columns: {power_mw: Peak power (MW)}"),
        ("energy_usd_per_mwh", {"Price (€/MWh)": "1"}, "all money here is in USD"),
        ("", {"Fixed cost (EUR)": "1"}, "all money here is in USD"),
        ("energy_usd_per_mwh", {"Grid tariff ($/MWh)": "1"}, "this column is missing"),
        ("id", {"State": "TX"}, "this column is missing"),
        ("", {"gatway": "yes"}, "did you mean 'gateway'"),
        ("", {"powr_mw_2028": "1"}, "did you mean 'power_mw_2028'"),
        ("power_mw", {"Power (kW)": "1", "Power (MW)": "1"}, "are both power_mw"),
        ("", {"Take or pay fraction (%)": "0.8"}, "write 0.8% or 80%"),
    ],
)
def test_a_column_that_could_be_misread_is_one_fault(read, fault, without, cells, said):
    assert said in str(fault(read, site(without, **cells)))


@pytest.mark.parametrize(
    ("without", "header", "said"),
    [
        ("", "Design PUE", "looks like pue"),
        ("", "peu", "looks like pue"),
        ("", "powr_mw", "looks like power_mw"),
        ("", "Power (kW)", "'Power (kW)' is only passed on"),
        ("", "Block", "looks like block_mw"),
        ("", "Grid connection (MW)", "'Grid connection (MW)' is only passed on"),
        ("", "Grid fee ($/MWh)", "looks like energy_usd_per_mwh"),
        ("energy_usd_per_mwh", "Price per MWh", "names no currency, and is read as USD"),
        ("energy_usd_per_mwh", "Price (ct/kWh)", "names no currency, and is read as USD"),
        ("", "Capacity (MW)", "power_mw is read from 'power_mw', and 'Capacity (MW)' is only passed on"),
        ("power_mw", "Power", "gives no unit, and is read as power_mw"),
    ],
)
def test_a_doubtful_column_is_flagged(read, without, header, said):
    (warning,) = about_the_file(read(site(without, **{header: "2"})))
    assert said in warning


def test_strands_are_not_read_as_pairs(read):
    loaded = read(
        "id,from,to,length_km,Strands\nr,a,b,5,24", "routes", {"campuses": [campus("a"), campus("b")]}
    )
    assert loaded.routes[0].fiber_pairs is None
    assert about_the_file(loaded) == [
        "the column 'Strands' looks like fiber_pairs, but is only passed on: "
        "to read it, add columns: {fiber_pairs: Strands}."
    ]


def test_extra_columns_are_kept_as_typed(read):
    notes = {"Name": "=SUM(A1)", "Parcel no.": "007", "Owner": "", "Users": "<b>", "extra": "x"}
    loaded = read(site(**notes))
    assert loaded.campuses[0].extra == {name: cell for name, cell in notes.items() if cell}
    assert about_the_file(loaded) == []
    assert digest(from_document(json.loads(json.dumps(document(loaded))))) == digest(loaded)


def test_extra_columns_may_share_a_name(read):
    text = site(Notes="x").replace("\n", "\tNotes\n") + "\ty"
    assert read(text).campuses[0].extra == {"Notes (column 6)": "x", "Notes (column 7)": "y"}


def test_extra_properties_of_any_type_become_text(read):
    rows = [{**SITE, "open": True, "codes": ["x"], "none": None, "extra": {"owner": "me"}}]
    found = read(json.dumps(rows), name="t.json").campuses[0].extra
    assert found == {"open": "true", "codes": '["x"]', "owner": "me"}


def test_a_column_listed_as_extra_is_not_read(read):
    (found,) = read(site(Use="offices", gatway="x"), extra=["use", "gatway"]).campuses
    assert (found.use, found.extra) == ("optional", {"Use": "offices", "gatway": "x"})


@pytest.mark.parametrize(
    ("key", "header", "mw"),
    [("power_mw", "Anschluss", 2), ("power_mw", "Grid tie (GW)", 2000), ("power_kw", "Anschluss", 0.002)],
)
def test_the_column_map_wins_and_either_side_may_give_the_unit(read, key, header, mw):
    loaded = read(site(**{header: "2"}), columns={key: header.lower()})
    assert (loaded.campuses[0].power_mw, loaded.campuses[0].extra) == (mw, {"power_mw": "100"})
    assert about_the_file(loaded) == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"columns": {"power_mw": "Tie (kWh)"}}, "units of energy"),
        ({"columns": {"power_mw": "Ty (kWh)"}}, "did you mean 'Tie (kWh)'"),
        ({"columns": {"Tie (kWh)": "power_mw"}}, "the field comes first"),
        ({"colums": {}}, "did you mean 'columns'"),
        ({"sheet": "x"}, "is for a workbook"),
        ({"layer": "x"}, "is for a map"),
        ({"defaults": {"pue": "x"}}, "campuses.defaults, pue"),
    ],
)
def test_bad_options(read, fault, options, said):
    assert said in str(fault(read, site(**{"Tie (kWh)": "1"}), **options))


def test_defaults_fill_only_what_is_empty(read):
    text = "id,lon,lat,power_mw,pue\na,0,0,1,1.1\nb,0,0,1,\n"
    found = read(text, defaults={"pue": 1.3, "energy_usd_per_mwh": "$40"}).campuses
    assert [(row.pue, row.energy_usd_per_mwh) for row in found] == [(1.1, 40), (1.3, 40)]


def test_files_and_rows_in_one_list_are_laid_over_one_another(write):
    write("sites.csv", site(Owner="me"))
    folder = write("prices.csv", "Site,Price ($/MWh),Utility\na,70,them\n").parent
    layers = [{"id": "a", "pue": 1.5}, {"file": "sites.csv"}, {"file": "prices.csv"}]
    (found,) = from_mapping(mapping(campuses=layers), folder).campuses
    assert (found.power_mw, found.energy_usd_per_mwh, found.pue) == (100, 70, 1.5)
    assert found.extra == {"Owner": "me", "Utility": "them"}


@pytest.mark.parametrize(
    ("footer", "ids", "warnings"),
    [("Total,30,\n\nSource: us,,\n", "xy", 2), ("Total,31,\n", ["x", "y", "Total"], 1), ("# draft", "xy", 1)],
)
def test_totals_and_notes_are_left_out_with_a_warning(read, footer, ids, warnings):
    loaded = read(f"id,it_mw,splittable\nx,10,\ny,20,\n{footer}", "loads", {"campuses": [campus("a")]})
    assert [load.id for load in loaded.loads] == list(ids)
    assert len(about_the_file(loaded)) == warnings


EUROPE = [campus("a", lon=8.68, lat=50.11), campus("b", lon=4.9, lat=52.37), campus("c", lon=48.86, lat=2.35)]


@pytest.mark.parametrize(
    "tables",
    [
        {"campuses": [campus("a", lon=39.04, lat=-77.49)]},
        {"campuses": EUROPE, "routes": [route("ac", "a", "c", None)]},
        {"campuses": EUROPE, "routes": [route("ac", "a", "c", 600)]},
    ],
)
def test_swapped_coordinates_that_are_in_range(fault, tables):
    assert "swapped?" in fault(scenario, **tables).hint


def test_a_far_node_stands_where_a_route_bears_it_out():
    assert any("swapped?" in warning for warning in scenario(campuses=EUROPE).warnings)
    far = scenario(campuses=EUROPE, routes=[route("ac", "a", "c", 8000)])
    assert not any("swapped?" in warning for warning in far.warnings)


def test_miles_typed_as_km_are_too_short(read, fault):
    ends = {"campuses": [campus("a", lon=-97.001, lat=32.001), campus("b", lon=-97.001, lat=33.001)]}
    assert "straight line" in fault(read, "id,from,to,length_km\nr,a,b,75\n", "routes", ends).message
    assert read("id,from,to,Length (mi)\nr,a,b,75\n", "routes", ends).routes[0].length_km == 120.7008
