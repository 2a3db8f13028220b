"""The exhaustive search itself, on answers worked out by hand."""

import math

import pytest
from builders import C_BAND, campus, flow, junction, route, scenario
from oracle.exhaustive_placement import best_for_loads

# A pair of 80 km with its terminals is 28,000 a year, and a wavelength 2,000.
THREE = [route(f"r{n}", "a", "b", 80) for n in range(3)]
BRIDGED = [{**row, "srlg": ["bridge"]} for row in THREE]
VIA_J = [route(f"{end}{n}", end, "j", 40) for end in "ab" for n in range(2)]
LEASE = {"id": "wave", "routes": ["r0"], "gbps": 400, "usd_per_year": 12000}
WORKED = {
    "one route": (THREE, 1000, {}, 28000 + 4000),
    "two routes": (THREE, 1600, {"policy": {"survive_fraction": 1}}, 56000 + 8000),
    "half survives": (THREE, 1600, {"policy": {"survive_fraction": 0.5}}, 56000 + 4000),
    "three routes beat two": (
        THREE,
        3200,
        {"policy": {"survive_fraction": 1}, "line_systems": [{**C_BAND, "bands_ghz": {"C": 300}}]},
        84000 + 12000,
    ),
    "the reserve takes a pair": (THREE[:1], 1600, {"policy": {"spectrum_reserve": 0.95}}, 56000 + 4000),
    "leases": (THREE, 800, {"leases": [LEASE]}, 24000),
    "too few leases": (THREE, 800, {"leases": [{**LEASE, "max_count": 1}]}, 30000),
    "one bridge": (BRIDGED, 800, {"policy": {"survive_fraction": 1}}, math.inf),
    "a switch halves the optics": (
        THREE,
        3200,
        {
            "policy": {"survive_fraction": 1, "protection_switch": "s"},
            "switches": [{"id": "s", "loss_db": 4, "capex_usd": 5000}],
        },
        56000 + 8000 + 2000,
    ),
    "a hut": ([route("far", "a", "b", 150, rack_usd_per_year=900)], 800, {}, 40000 + 2000 + 900),
    "no hut": ([route("far", "a", "b", 150, hut_racks=0)], 800, {}, math.inf),
    "one circuit cannot oversubscribe": (THREE, 1600, {"policy": {"frontend_oversubscription": 2}}, 32000),
    "spliced": (VIA_J, 800, {"policy": {"survive_fraction": 1}}, 60000),
    "one node": (VIA_J, 800, {"policy": {"survive_fraction": 1, "node_diverse": True}}, math.inf),
}


@pytest.mark.parametrize(("routes", "gbps", "tables", "usd"), WORKED.values(), ids=WORKED)
def test_the_search_gives_a_worked_answer(routes, gbps, tables, usd):
    nodes = {"campuses": [campus("a"), campus("b")], "junctions": [junction("j")]}
    tiny = scenario(**nodes, routes=routes, flows=[flow("f", "a", "b", gbps)], **tables)
    assert best_for_loads(tiny) == pytest.approx(usd)
