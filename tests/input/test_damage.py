"""However an input is damaged, loading gives a Scenario or a ScenarioError that can be shown."""

import copy
import json

import pytest
from builders import campus, flow, junction, mapping, route
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from input.sheets import archive, members, workbook

from placer.api import from_mapping, load
from placer.errors import ScenarioError
from placer.loader.overrides import parse_settings
from placer.loader.sources import FILE_KEYS
from placer.readers.schema import MODELS, SETTINGS, specs

seeded = settings(
    max_examples=90,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

GPUS = {"llm": "llama-3.1-8b", "accelerator": "h100"}
GOOD = mapping(
    campuses=[campus("a"), campus("b")],
    zones=[{"id": "z", "power_mw": 9, "geometry": [[-98, 31], [-96, 31], [-97, 34]]}],
    junctions=[junction("j")],
    routes=[
        route("aj", "a", "j", 5, srlg=["t"], geometry=[[-97, 32], [-97, 32.01]]),
        route("jb", "j", "b", 5),
    ],
    leases=[{"id": "w", "routes": ["aj", "jb"], "gbps": 1, "usd_per_year": 1}],
    accelerators=[{"id": "h100"}],
    llms=[{"id": "llama-3.1-8b"}],
    training=[
        {"id": "t", **GPUS, "gpus": 64, "batch_tokens": 2**22, "sequence_tokens": 8192},
        {
            "id": "u",
            **GPUS,
            "tokens": 1e11,
            "deadline_days": 9,
            "batch_tokens": 2**22,
            "sequence_tokens": 8192,
        },
    ],
    inference=[{"id": "s", **GPUS, "prompt_tokens": 9, "output_tokens": 9, "ttft_ms": 99, "tpot_ms": 99}],
    demand=[{"id": "d", "service": "s", "node": "a", "requests_per_s": 1}],
    loads=[{"id": "x", "it_mw": 1, "usd_per_year_at": {"a": 1}}],
    flows=[flow("f", "x", "t", 1)],
)
DATED = {
    **GOOD,
    "periods": [2027, 2028],
    "future_known_from": 2028,
    "economics": {"orders_from": "2026-01"},
    "campuses": [campus("a", installed_gpus={"h100": 8}), campus("b", power_mw={2028: 5}, tags=["x"])],
    "routes": [*GOOD["routes"], {"id": "offer", "along": "aj"}],
    "burst_rights": [{"id": "r", "routes": ["aj"]}],
    "existing_hops": [
        {"id": "e", "lease": "w", "wavelengths": 1, "until": 2027},
        {"id": "h", "routes": ["aj", "jb"], "optic": "o800", "line_system": "c", "wavelengths": 1},
    ],
    "loads": [{"id": "x", "it_mw": 1, "end": 2027}, {"id": "y", "it_mw": 1, "after": "x", "move_gb": 1}],
    "futures": [{"id": "a", "probability": 1, "changes": {"loads.x.it_mw": 2}}],
}
POINT = {"type": "Feature", "properties": {"id": "j"}, "geometry": {"type": "Point", "coordinates": [0, 0]}}
FILES = {
    "s.yaml": "extends: base.yaml\nperiods: [2027]\n"
    "routes: r.csv\njunctions: j.geojson\nllms:\n- &m {id: m, config: c.json}",
    "base.yaml": "version: 1\ncampuses:\n- {id: a, lon: 0, lat: 1, power_mw: 1, energy_usd_per_mwh: 2}\n",
    "r.csv": (
        "id,from,to,length_km,srlg,geometry,fiber_pairs_2027\n"
        'r,a,j,200.5,x;y,"LINESTRING (0 0, 0 1)",4\nq,j,a,,,,\n'
    ),
    "j.geojson": json.dumps({"type": "FeatureCollection", "features": [POINT]}),
    "c.json": json.dumps({"n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 9}),
}

words = st.sampled_from(
    ["", "a", "j", "t", "x", "aj", "h100", "C", "a;b", "a:1", "1,5", "null", "\0", "\ud800"]
)
numbers = st.sampled_from([0, 1, -1, 2, 3, 0.5, 1e-18, 1e12, 1e18, 10**400]) | st.floats()
scalars = st.none() | st.booleans() | numbers | words | st.text(max_size=4)
junk = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2)
)
fields = st.sampled_from([(part, key) for part in MODELS if part in GOOD for key in specs(part)])
dated_fields = st.sampled_from([(part, key) for part in MODELS if part in DATED for key in specs(part)])
dates = st.sampled_from([2026, 2027, 2028, 2029, "2027-Q3", "2027", 2027.0, 27])
names = st.sampled_from(["a", "b", "x", "y", "w", "aj", "jb", "offer", "banned", "required"])
dated_junk = dates | names | st.lists(names | dates, max_size=3) | st.dictionaries(dates, scalars, max_size=2)
marks = [bytes([byte]) for byte in b"\0\xff\n\t \"',;:.-[]{}#!%&9"]
scraps = st.sampled_from([b"", b"null", b"[]", b"*m", *marks])


def survives(function, *args):
    try:
        assert function(*args).model_dump_json()
    except ScenarioError as error:
        assert error.faults
        assert all(fault.message and str(fault).encode() for fault in error.faults)


def test_the_undamaged_inputs_load(write):
    paths = [write(name, text) for name, text in FILES.items()]
    assert len(load(paths[0]).routes) == len(from_mapping(GOOD).routes) == 2
    assert len(from_mapping(DATED).snapshots) == 2


@seeded
@given(st.lists(st.tuples(fields, numbers | junk), min_size=1, max_size=3))
def test_damaged_fields(damage):
    data = copy.deepcopy(GOOD)
    for (part, key), value in damage:
        (data[part] if isinstance(data[part], dict) else data[part][-1])[key] = value
    survives(from_mapping, data)


@seeded
@given(st.sampled_from([*GOOD, "extends", "workbook"]), junk)
def test_damaged_tables(key, value):
    survives(from_mapping, {**GOOD, key: value})


@seeded
@given(fields, words, words, junk)
def test_damaged_changes(field, id, entry, value):
    path = ".".join(filter(None, (field[0], id, field[1], entry)))
    survives(from_mapping(GOOD).with_changes, {path: value})
    survives(lambda: from_mapping(GOOD).with_changes(parse_settings([f"{field[0]}.{id}={value}"])))


@seeded
@given(st.lists(st.tuples(dated_fields, dated_junk | numbers | junk), min_size=1, max_size=2))
def test_damaged_fields_with_periods(damage):
    data = copy.deepcopy(DATED)
    for (part, key), value in damage:
        (data[part] if isinstance(data[part], dict) else data[part][-1])[key] = value
    survives(from_mapping, data)


@settings(seeded, max_examples=seeded.max_examples // 2)
@given(dated_fields, st.sampled_from(["", ".2028", "_2027", ".x"]), dated_junk | junk)
def test_damaged_futures(field, suffix, value):
    part, key = field
    row = "" if isinstance(DATED[part], dict) else f".{DATED[part][-1]['id']}"
    future = {"id": "f", "probability": 1, "changes": {f"{part}{row}.{key}{suffix}": value}}
    survives(from_mapping, {**DATED, "futures": [future]})


@settings(seeded, max_examples=seeded.max_examples // 3)
@given(st.sampled_from([*SETTINGS, "futures"]), dated_junk | junk)
def test_damaged_settings(key, value):
    survives(from_mapping, {**DATED, key: value})


@pytest.mark.parametrize("name", FILES)
@settings(seeded, max_examples=seeded.max_examples // 3)
@given(edits=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 6), scraps), min_size=1, max_size=3))
def test_damaged_files(write, name, edits):
    paths = [write(other, text) for other, text in FILES.items()]
    write(name, spoilt(FILES[name].encode(), edits))
    survives(load, paths[0])


TYPED = [
    ["Our sites"],
    ["Site", "Latitude", "Long", "Power (GW)", "Price", "Take or pay fraction (%)", "State", "Notes"],
    ["a", "32°30'36\"N", -97.5, "1,200.5 kW", "$5/MWh", "50%", "z", "=A1"],
    ["b", 32, "97 W", 1, 50, 80, "", ""],
]
AREA = {"type": "Polygon", "coordinates": [[[-98, 31], [-96, 31], [-97, 34], [-98, 31]]]}
SAVED = {
    "c.csv": "\n".join(";".join(str(cell) for cell in row) for row in TYPED).encode(),
    "c.xlsx": archive(
        {name: part for name, part in members(workbook(s=TYPED)).items() if "core" not in name}
    ),
    "z.geojson": json.dumps({**POINT, "properties": {"name": "z", "cap": 1}, "geometry": AREA}).encode(),
}
PARTS = ["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"]
edits = st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 6), scraps), min_size=1, max_size=3)
pieces = st.sampled_from(
    [
        *"0159.,-e %$°'\"()/_NWM€²٣\n",
        "1e999",
        "GW",
        "per",
        "2027",
        "Power",
        "id",
        "power_mw",
        "extra",
        "Total",
    ]
)
typings = st.lists(pieces, max_size=6).map("".join)


def spoilt(content, edits):
    for position, length, scrap in edits:
        start = position % len(content)
        content = content[:start] + scrap + content[start + length :]
    return content


def with_files(write, changed, campuses="c.csv"):
    (folder,) = {write(name, content).parent for name, content in (SAVED | changed).items()}
    return from_mapping(mapping(campuses=campuses, zones="z.geojson"), folder)


def test_the_undamaged_tables_load(write):
    for name in ("c.csv", "c.xlsx"):
        assert [(row.power_mw, row.zones) for row in with_files(write, {}, name).campuses] == [
            (1.2005, ("z",)),
            (1000, ("z",)),
        ]


@pytest.mark.parametrize("name", SAVED)
@settings(seeded, max_examples=seeded.max_examples // 3)
@given(edits=edits)
def test_damaged_saved_tables(write, name, edits):
    survives(with_files, write, {name: spoilt(SAVED[name], edits)}, name.replace("z.geojson", "c.csv"))


@settings(seeded, max_examples=seeded.max_examples // 3)
@given(part=st.sampled_from(PARTS), edits=edits)
def test_damaged_parts_of_a_workbook(write, part, edits):
    parts = members(SAVED["c.xlsx"])
    survives(with_files, write, {"c.xlsx": archive(parts | {part: spoilt(parts[part], edits)})}, "c.xlsx")


@seeded
@given(cells=st.dictionaries(st.tuples(st.integers(1, 3), st.integers(0, 7)), typings, max_size=3))
def test_mistyped_cells_and_headers(write, cells):
    rows = [line.split(";") for line in SAVED["c.csv"].decode().splitlines()]
    for (row, column), text in cells.items():
        rows[row][column] = text
    survives(with_files, write, {"c.csv": "\n".join(map(";".join, rows))})


@settings(seeded, max_examples=seeded.max_examples // 2)
@given(
    key=st.sampled_from(FILE_KEYS),
    value=junk | st.dictionaries(typings | st.sampled_from([*specs("campuses")]), st.sampled_from(TYPED[1])),
)
def test_damaged_options_of_a_file(write, key, value):
    survives(with_files, write, {}, {"file": "c.csv", key: value})
