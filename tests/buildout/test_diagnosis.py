"""Build-outs with no plan, and the limit that the diagnosis must name."""

import pytest
from builders import O800, campus, junction, route, scenario
from buildout.worked import HOURS, TWO, lease, link, load
from solve.fixing import diagnosis
from solve.support import demand, service, world


def one_campus(policy=None, **fields):
    return scenario(campuses=[campus("a", **fields)], loads=[load(10)], policy=policy)


def two_campuses(policy=None, *, splittable=True, it_mw=10):
    sites = [campus("a", power_mw=6), campus("b", power_mw=6)]
    return scenario(campuses=sites, loads=[load(it_mw, splittable=splittable)], policy=policy)


def small_standby():
    return world(
        campuses=[campus("a"), campus("b", power_mw=0.015)],
        routes=[route("ab", "a", "b", 80)],
        inference=[service(survives_campus_loss=True)],
        demand=[demand("a", 10)],
    )


def small_right():
    return link(
        800,
        ab={"fiber_pairs": 0},
        f={"peak_gbps": 2000, "peak_hours_per_month": 5},
        leases=[lease("wave", 1000, max_count=1)],
        burst_rights=[{"id": "surge", "routes": ["ab"], "max_gbps": 1000}],
    )


def pinned_twice():
    sites = [campus("a", use="required"), campus("b", use="required")]
    return scenario(campuses=sites, loads=[load(10)])


def unlit_route():
    routes = [route("ab", "a", "b", 80), route("far", "a", "b", 2000, use="required")]
    return link(800, routes=routes)


def far_hub():
    routes = [route("ab", "a", "b", 80), route("ah", "a", "h", 200), route("bh", "b", "h", 200)]
    return link(800, f={"max_rtt_ms": 1}, junctions=[junction("h")], routes=routes, policy={"hubs": ["h"]})


# Each has its scenario, and every way out with its shortfall. A rule that can only be dropped has none.
CASES = {
    # 10 MW for a year take 175,200 m³.
    "water": (lambda: one_campus(water_l_per_kwh=2, water_m3_per_year=175_000), {"water": 200}),
    "floor space": (lambda: one_campus(floor_m2_per_it_mw=100, floor_m2=900), {"floor_space": 100}),
    "carbon": (
        lambda: one_campus({"carbon_cap_tonnes_per_year": 4 * HOURS}, carbon_kg_per_mwh=500),
        {"carbon_cap": HOURS},
    ),
    "capital": (lambda: link(800, economics={"capital_budget_usd": 100_000}), {"capital_budget": 10_000}),
    "too few campuses allowed": (
        lambda: two_campuses({"max_campuses": 1}),
        {"max_open_campuses": 1, "power": 4},
    ),
    "too many asked for": (
        lambda: two_campuses({"min_campuses": 2}, splittable=False, it_mw=5),
        {"min_used_campuses": 1},
    ),
    "a load for two required campuses": (pinned_twice, {"required_campus": None}),
    "a required route beyond reach": (unlit_route, {"required_route": None}),
    # b has power for half of the GPUs.
    "a standby that is too small": (small_standby, {"campus_loss": None, "power": 0.015}),
    "a burst right that is too small": (
        small_right,
        {"burst_right": 200, "lease_count": 1, "fiber_pairs": 1},
    ),
    # The way through the hub takes 3.92 ms.
    "a hub too far": (far_hub, {"hubs": None, "rtt": 2.92}),
    "an optic that comes late": (
        lambda: link(800, periods=TWO, optics=[{**O800, "available_from": 2028}]),
        {"not_yet_available": None},
    ),
}


@pytest.mark.parametrize(("build", "shortfalls"), CASES.values(), ids=CASES)
def test_the_diagnosis_names_the_limit(build, shortfalls):
    assert {finding.limit: finding.shortfall for finding in diagnosis(build())} == pytest.approx(shortfalls)


def test_the_diagnosis_says_when():
    slip = {"id": "slip", "probability": 0.5, "changes": {"campuses.a.power_mw": {2027: 10, 2028: 7}}}
    tables = {"campuses": [campus("a")], "loads": [load(10)]}
    (finding,) = diagnosis(
        scenario(periods=TWO, futures=[{"id": "calm", "probability": 0.5}, slip], **tables)
    )
    assert (finding.limit, finding.subject) == ("power", "a")
    assert finding.changes == ("futures.slip.changes.campuses.a.power_mw=10",)
    assert finding.shortfall == pytest.approx(3)
    assert "2028" in finding.message and "slip" in finding.message
