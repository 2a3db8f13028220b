"""What carriers' maps say beside their lines."""

import json

import pytest
from fiber.sketches import at, campus, feature, imported, kinds, kml, lengths, line, ofds, placemark, save

from placer.api import from_mapping
from placer.errors import ScenarioError
from placer.studies import audit

EAST, NORTH = ((0, 0), (40, 0)), ((0, 0), (0, 30))


@pytest.fixture
def drawn(tmp_path):
    return lambda *features: imported(save(tmp_path / "m.geojson", *features), snap_m=10)


def assumed(network):
    return " ".join(change.detail for change in network.changes if change.kind == "file")


@pytest.mark.parametrize(
    ("name", "value", "key", "read"),
    [
        ("Fiber Pairs", 2, "fiber_pairs", 2),
        ("fibre_pairs", 2, "fiber_pairs", 2),
        ("USE", "Banned", "use", "banned"),
        ("Kind", "IRU", "kind", "iru"),
    ],
)
def test_a_field_is_read_in_any_spelling(drawn, name, value, key, read):
    assert drawn(line(*EAST, **{name: value})).routes[0].fields[key] == read


def test_two_attributes_that_disagree_on_a_field_are_refused(drawn):
    with pytest.raises(ScenarioError, match="another attribute is also fiber_pairs"):
        drawn(line(*EAST, fiber_pairs=2, FibrePairs=3))


@pytest.mark.parametrize("name", ["FIBERCOUNT", "Strands", "Pairs", "fiber_piars", "pair_usd_per_km_month"])
def test_a_near_miss_of_a_limit_or_a_price_is_flagged(drawn, name):
    assert f"{name!r} looks like" in assumed(drawn(line(*EAST, **{name: 4})))
    assert not assumed(drawn(line(*EAST, Length=4, Name="x", Owner="y", Shape_Leng=1, status="Active")))


def test_the_attributes_that_are_passed_over_are_listed(drawn):
    (note,) = drawn(line(*EAST, Length=4, Name="x", Owner="y", Shape_Leng=1, status="Active")).changes
    assert note.detail == "These attributes are only passed on: 'Length', 'Shape_Leng'."


@pytest.mark.parametrize("status", ["Planned 2028", "In construction", "underConstruction", "Out of service"])
def test_a_line_that_is_not_in_service_is_dropped(drawn, status):
    assert lengths(drawn(line(*EAST), line(*NORTH, status=status))) == [40]


@pytest.mark.parametrize(
    ("name", "value", "fate"),
    [
        ("Class", "To be constructed", "dropped"),
        ("Type", "Conceptual", "dropped"),
        ("Typ", "Planerad", "dropped"),
        ("Exists", "No", "dropped"),
        ("Status", "Being built", "dropped"),
        ("Status", "Available 2099", "flagged"),
        ("BuildYear", 2099, "flagged"),
        ("ETA", "Q3 99", "flagged"),
        ("Opens", "2099-05-01", "flagged"),
        ("RFS", 4070908800000, "flagged"),
        ("RFS", "TBD", "flagged"),
        ("PCT_COMPLETE", 40, "flagged"),
        ("proposed:communication", "line", "flagged"),
        ("Status", "Construction complete", "kept"),
        ("BuildYear", 2019, "kept"),
        ("PCT_COMPLETE", 100, "kept"),
        ("IRU_END", "2099-01-01", "kept"),
        ("OBJECTID", 2099, "kept"),
    ],
)
def test_any_attribute_may_show_that_a_line_is_still_to_come(drawn, name, value, fate):
    network = drawn(line(*EAST), line(*NORTH, **{name: value}))
    assert lengths(network) == [40 if fate == "dropped" else 70]
    assert (f"in service, on 1 line: {str(value)!r}" in assumed(network)) == (fate == "flagged")


def test_an_unknown_status_and_a_planned_layer_are_flagged(drawn, tmp_path):
    assert "on 1 line: 'Phase 2'" in assumed(drawn(line(*EAST, status="Phase 2")))
    (file := tmp_path / "k.kml").write_text(kml(f"<Folder><name>Planned</name>{placemark(EAST)}</Folder>"))
    assert "The layer 'Planned', with 1 line" in assumed(imported(file))
    assert "layer" not in assumed(imported(file, planned=True))


@pytest.mark.parametrize(("name", "other"), [("Status", ""), ("State", "Approved")])
def test_what_marks_some_lines_as_built_casts_doubt_on_the_others(drawn, name, other):
    network = drawn(line(*EAST, **{name: "Active"}), line(*NORTH, **{name: other}))
    assert f"on 1 line: {other!r} in {name}" in assumed(network)
    assert "in service" not in assumed(drawn(line(*EAST, State="TX"), line(*NORTH, State="OK")))


def test_a_layer_of_existing_fiber_casts_doubt_on_the_others(tmp_path):
    folders = {"Existing fiber": EAST, "Expansion": NORTH}
    text = "".join(f"<Folder><name>{name}</name>{placemark(way)}</Folder>" for name, way in folders.items())
    (file := tmp_path / "k.kml").write_text(kml(text))
    assert "The layer 'Expansion', with 1 line" in assumed(imported(file))
    assert "Existing fiber" not in assumed(imported(file))


def test_attributes_are_read_from_the_table_in_a_description(tmp_path):
    cells = {"Owner": "AT&amp;T", "fiber_pairs": "6", "srlg": "&lt;Null&gt;"}
    rows = "".join(
        f'<tr bgcolor="#D4E4F3">\n<td>{key}</td>\n<td>{cell}</td>\n</tr>' for key, cell in cells.items()
    )
    description = f"<description><![CDATA[<table>{rows}</table>]]></description>"
    (file := tmp_path / "k.kml").write_text(kml(placemark(EAST, data=description)))
    fields = imported(file).routes[0].fields
    assert (fields["provider"], fields["fiber_pairs"], fields.get("srlg")) == ("AT&T", 6, None)


def test_a_point_at_zero_is_missing_unless_the_map_is_there(drawn):
    network = drawn(
        feature("LineString", [at(0, 0), [0, 0], at(10, 0), at(20, 0), at(40, 0)]),
        feature("LineString", [[0, 0], [0, 0]]),
    )
    assert (lengths(network), kinds(network, "repaired")) == ([40], ["point at zero"] * 2)
    assert lengths(drawn(feature("LineString", [[0, 0], [1, 0]]))) == [111.3]


@pytest.mark.parametrize(("other", "providers"), [("B", ["A", "B"]), ("A", ["A"])])
def test_two_carriers_on_one_line_are_two_routes_in_one_trench(tmp_path, other, providers):
    files = [
        {"file": save(tmp_path / name, line(*EAST)).name, "defaults": {"provider": provider}}
        for name, provider in (("m.geojson", "A"), ("n.geojson", other))
    ]
    routes = from_mapping({"version": 1, "routes": files, "shared_risk": {"within_m": 100}}, tmp_path).routes
    assert [route.provider for route in routes] == providers
    assert {route.srlg for route in routes} == {("shared:m-1+n-1",) if other == "B" else ()}


@pytest.fixture
def load(tmp_path):
    def load(*features, options=None, **keys):
        routes = {"file": save(tmp_path / "m.geojson", *features).name, **(options or {})}
        return from_mapping({"version": 1, "routes": routes, **keys}, tmp_path)

    return load


def test_a_source_attribute_does_not_make_a_map_a_table(load):
    assert load(line(*EAST, source="Survey")).routes[0].extra == {"source": "Survey"}


def test_towns_as_from_and_to_lead_to_the_join_option(load):
    towns = line(*EAST, From="Waco", To="Tyler")
    with pytest.raises(ScenarioError, match="join: true"):
        load(towns)
    assert load(towns, options={"join": True}).routes[0].length_km == pytest.approx(40, abs=0.01)


def test_an_option_may_have_a_unit(load):
    assert len(load(line(*EAST), options={"junction_every_km": "10 mi", "snap_m": "0.1 km"}).routes) == 3


def test_a_drawn_length_in_metres_is_flagged(load):
    assert "is it in metres?" in " ".join(load(line((0, 0), (2, 0), length_km=2000)).warnings)


@pytest.mark.parametrize(
    ("fields", "is_dead"), [({"fiber_pairs": 0}, True), ({"use": "banned"}, True), ({}, False)]
)
def test_a_lateral_to_fiber_that_cannot_be_had_is_flagged(load, fields, is_dead):
    loaded = load(line(*EAST, **fields), campuses=[campus("a", 20, 1)], laterals={"count": 1})
    assert ("banned or has no pairs: a (m-1)" in " ".join(loaded.warnings)) == is_dead


def test_trenches_that_were_not_looked_for_are_an_assumption(load):
    assert "Without shared_risk" in " ".join(load(line(*EAST), line((0, 5), (9, 5))).assumptions)
    looked = load(line(*EAST), line((0, 5), (9, 5)), shared_risk={"within_m": 100})
    assert "Without shared_risk" not in " ".join(looked.assumptions)


def test_an_ofds_owner_may_be_given_by_its_id_alone(tmp_path):
    network = ofds(
        {"a": (0, 0), "b": (40, 0)}, [("a", "b", EAST, {"physicalInfrastructureProvider": {"id": "2"}})]
    )
    network["organisations"] = [{"id": "1", "name": "Other"}, {"id": "2", "name": "Acme"}]
    (file := tmp_path / "net.json").write_text(json.dumps({"networks": [network]}))
    assert imported(file).routes[0].fields["provider"] == "Acme"


def test_a_tap_close_to_a_node_is_made_at_the_node(load):
    loaded = load(line(*EAST), campuses=[campus("a", 0.08, 1)], laterals={"count": 1})
    assert [(route.id, route.to) for route in loaded.routes] == [("m-1", "m-j2"), ("a-lateral-1", "m-j1")]


def test_the_audit_refuses_bad_arguments_as_other_studies_do(load):
    with pytest.raises(TypeError, match=r"placer\.load"):
        audit("scenario.yaml")
    for name, value in (("within_m", -1), ("min_km", "far")):
        with pytest.raises(ScenarioError, match=name):
            audit(load(line(*EAST)), **{name: value})
