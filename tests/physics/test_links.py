import pytest
from builders import campus, junction, route, scenario

from placer.physics import delay, transport
from placer.scenario.workloads import Demand


def test_a_route_s_rtt_is_its_fiber_s_unless_measured():
    kinds = [{}, {"fiber": "hollow-core"}, {"rtt_ms": 2.1}]
    routes = [route(f"r{i}", "a", "b", 100, **fields) for i, fields in enumerate(kinds)]
    built = scenario(campuses=[campus("a"), campus("b")], routes=routes, optics=None)
    assert [delay.route_rtt_ms(built, each) for each in built.routes] == pytest.approx([0.98, 0.66, 2.1])
    assert delay.equipment_rtt_ms(built.index.optics["800zr"]) == pytest.approx(0.014)


def test_users_join_at_the_nearest_node_that_has_a_route():
    nodes = [junction(id, lon=0, lat=lat) for id, lat in (("alone", 0), ("near", 1), ("far", 2))]
    users = Demand(id="users", service="chat", lon=0, lat=0, requests_per_s=1)
    built = scenario(junctions=nodes, routes=[route("r", "near", "far", 150)])
    assert delay.user_access(built, users) == ("near", pytest.approx(111 * 1.3 * 0.0098, rel=0.005))
    assert delay.user_access(scenario(junctions=nodes), users) == ("alone", 0)
    assert delay.user_access(built, users.model_copy(update={"node": "far"})) == ("far", 0)


def test_transports():
    rows = scenario().index.transports
    at_10_km = {id: transport.goodput_fraction(row, 0.098) for id, row in rows.items()}
    assert at_10_km["distance-aware"] / at_10_km["roce"] == pytest.approx(1.9, abs=0.02)
    assert transport.goodput_fraction(rows["distance-aware"], 100) == 0.95 / 2
    assert transport.goodput_fraction(rows["rdma-otn"], 100) == 0.96
    assert transport.jitter_us(rows["deep-buffer"], 2) == 700
    assert (transport.goodput_fraction(None, 9), transport.jitter_us(None, 9)) == (1, 0)


def test_a_lossless_link_buffers_what_is_in_flight():
    assert transport.bdp_mb(400, 21) == transport.buffer_mb(None, 400, 21) == 1050
    assert transport.buffer_mb(scenario().index.transports["distance-aware"], 400, 21) == 105


def test_every_built_in_row_names_its_source_and_real_fields():
    built = scenario(optics=None, line_systems=None)
    tables = ("optics", "line_systems", "switches", "fibers", "transports", "accelerators", "llms")
    for row in (row for table in tables for row in getattr(built, table)):
        assert row.source
        assert set(row.assumed) <= type(row).model_fields.keys()
