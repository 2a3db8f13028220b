"""Power contracts, and the limits on where things go. Most costs are MW × USD/MWh, for each hour."""

import pytest
from builders import campus, route, scenario
from buildout.worked import HOURS, TWO, best, hosted, lease, link, load, priced, taken, yearly
from solve.support import demand, service, world


def test_take_or_pay_fills_one_block_and_no_more():
    # One block at a and the rest at b: 400 + 100. Two blocks would cost 800, and b alone 600.
    sites = [priced("a", 40, block_mw=10, take_or_pay_fraction=1), campus("b")]
    plan = best(scenario(campuses=sites, loads=[load(12, splittable=True)]), 500 * HOURS)
    assert hosted(plan) == {"a": 10, "b": 2}
    assert plan.campuses[0].contracted_mw == pytest.approx(10)


@pytest.mark.parametrize(("fraction", "site", "usd"), [(0.4, "a", 560), (0.6, "b", 580)])
def test_a_power_contract_outlasts_its_load(fraction, site, usd):
    # The load falls from 10 MW to 2. At a, 400 is followed by 4 MW × 40 or 6 MW × 40; b costs 500 + 100.
    # With the larger share, moving to a for the second year alone contracts 2 MW, and costs 500 + 80.
    sites = [priced("a", 40, take_or_pay_fraction=fraction), campus("b")]
    plan = best(scenario(periods=TWO, campuses=sites, loads=[load({2027: 10, 2028: 2})]), usd * HOURS)
    assert [hosted(plan, year) for year in TWO] == [{site: 10}, {"a": 2}]


def test_the_steadier_load_gets_the_cheap_power():
    # Each peaks at 10 MW, so a holds only one, though their means would fit: 10 × 40 + 5 × 50.
    sites = [priced("a", 40, power_mw=15), campus("b")]
    plan = best(scenario(campuses=sites, loads=[load(10, "spiky", average_draw=0.5), load(10)]), 650 * HOURS)
    assert {row.workload: row.campus for row in plan.placements} == {"x": "a", "spiky": "b"}


@pytest.mark.parametrize(
    ("a", "policy", "draw", "mw"),
    [
        # 70,080 m³ is 4 MW for a year at 2 l/kWh, or a peak of 8 MW at half draw.
        ({"water_l_per_kwh": 2, "water_m3_per_year": 70_080}, {}, 1, 4),
        ({"water_l_per_kwh": 2, "water_m3_per_year": 70_080}, {}, 0.5, 8),
        # Floor space follows the peak.
        ({"floor_m2_per_it_mw": 100, "floor_m2": 300}, {}, 0.5, 3),
        # 0.5 × 5 MW + 0.1 × 5 MW is 3 tonnes an hour.
        ({}, {"carbon_cap_tonnes_per_year": 3 * HOURS}, 1, 5),
    ],
    ids=["water", "water at half draw", "floor space", "carbon"],
)
def test_a_limit_sends_the_rest_to_dearer_power(a, policy, draw, mw):
    sites = [priced("a", 40, carbon_kg_per_mwh=500, **a), campus("b", carbon_kg_per_mwh=100)]
    limited = scenario(campuses=sites, policy=policy, loads=[load(10, splittable=True, average_draw=draw)])
    assert hosted(best(limited, draw * (40 * mw + 50 * (10 - mw)) * HOURS)) == {"a": mw, "b": 10 - mw}


@pytest.mark.parametrize(("budget", "offer", "usd"), [(110_000, "ab", 30_000), (109_000, "wave", 50_000)])
def test_a_small_capital_budget_leases(budget, offer, usd):
    # Dark fiber needs two terminals at 50,000 and two optics at 5,000.
    plan = best(link(800, leases=[lease("wave", 50_000)], economics={"capital_budget_usd": budget}), usd)
    assert taken(plan) == {offer: 1}


def test_a_capital_budget_brings_purchases_forward():
    # 2028 needs 120,000 of equipment. Lighting the pair a year early costs 30,000 + 32,000;
    # one wavelength and a lease in 2028 would cost 80,000.
    tables = {"leases": [lease("wave", 50_000)], "economics": {"capital_budget_usd": 110_000}}
    plan = best(link(1600, f={"start": 2028}, periods=TWO, **tables), 62_000)
    assert yearly(plan) == [30_000, 32_000]
    assert [row.capital_usd for row in plan.periods] == pytest.approx([110_000, 10_000])


# 10 MW fill a at 40, b at 45 and c at 50 in that order, as far as each rule allows. A campus in use has 1 MW.
CHOICES = {
    "free": ({}, {"a": 6, "b": 4}),
    "at most one campus": ({"policy.max_campuses": 1}, {"c": 10}),
    "at least three": ({"policy.min_campuses": 3}, {"a": 6, "b": 3, "c": 1}),
    "at least three of 3 MW": (
        {"policy.min_campuses": 3, "policy.min_hosted_it_mw": 3},
        {"a": 4, "b": 3, "c": 3},
    ),
    "residency": ({"loads.x.campus_tags": ["eu"]}, {"b": 6, "c": 4}),
    "two tags": ({"loads.x.campus_tags": ["eu", "secure"]}, {"c": 10}),
    "a required campus": ({"campuses.c.use": "required"}, {"a": 6, "b": 3, "c": 1}),
    "a banned campus": ({"campuses.a.use": "banned"}, {"b": 6, "c": 4}),
    "a pinned workload": ({"loads.x.required_campuses": ["c"]}, {"a": 6, "b": 3, "c": 1}),
    "a workload kept away": ({"loads.x.banned_campuses": ["b"]}, {"a": 6, "c": 4}),
}


@pytest.mark.parametrize(("changes", "mw"), CHOICES.values(), ids=CHOICES)
def test_a_choice_of_campuses(changes, mw):
    sites = [
        priced("a", 40, power_mw=6),
        priced("b", 45, power_mw=6, tags=["eu"]),
        priced("c", 50, tags=["eu", "secure"]),
    ]
    free = scenario(campuses=sites, loads=[load(10, splittable=True)])
    usd = sum(mw.get(site["id"], 0) * site["energy_usd_per_mwh"] for site in sites) * HOURS
    assert hosted(best(free.with_changes(changes), usd)) == mw


@pytest.mark.parametrize("changes", [{"routes.ab.use": "banned"}, {"routes.long.use": "required"}], ids=str)
def test_a_choice_of_routes(changes):
    # The longer route costs 2,000 more, and once it is lit there is no call for the other.
    free = link(800, routes=[route("ab", "a", "b", 80), route("long", "a", "b", 100)])
    assert taken(best(free.with_changes(changes), 32_000)) == {"long": 1}


@pytest.mark.parametrize(
    ("limit_ms", "mw"), [(2, dict.fromkeys("abc", 0.015)), (1, dict.fromkeys("ab", 0.03))]
)
def test_inference_survives_the_loss_of_a_campus(limit_ms, mw):
    # 10 requests a second take 30 GPUs, at 10,438 each with their energy. Any two of three campuses must have
    # them: 3 × 15. With c out of the users' reach, each of the other two needs them all.
    tables = {
        "campuses": [campus(id) for id in "abc"],
        "routes": [route("ab", "a", "b", 80), route("ac", "a", "c", 150)],
        "inference": [service(survives_campus_loss=True, max_user_rtt_ms=limit_ms)],
    }
    assert hosted(best(world(demand=[demand("a", 10)], **tables), sum(mw.values()) * 1000 * 10_438)) == mw
