"""What exists already, and what cannot be had in time."""

import pytest
from builders import campus, flow, route, scenario
from buildout.worked import HOURS, THREE, TWO, best, hosted, lease, link, lit_already, load, priced, taken
from solve.support import job, world


def test_installed_gpus_draw_a_job_to_dearer_power():
    # At b, 400 GPUs are bought and the energy costs double: 4,876,000 against 10,438,000 at a.
    sites = [campus("a"), priced("b", 100, installed_gpus={"gpu": 600})]
    plan = best(world(campuses=sites, training=[job()]), 4e6 + 100 * HOURS)
    assert hosted(plan) == {"b": 1}
    assert plan.cost.committed_usd_per_year == pytest.approx(4e6)


@pytest.mark.parametrize(("is_open", "site", "usd"), [(False, "b", 494_200), (True, "a", 938_000)])
def test_an_open_campus_is_paid_for_anyway(is_open, site, usd):
    # Once a's 500,000 is due in any case, b would save 43,800 in energy for 100,000 more.
    sites = [
        campus("a", fixed_usd_per_year=500_000, already_open=is_open),
        priced("b", 45, fixed_usd_per_year=100_000),
    ]
    assert hosted(best(scenario(campuses=sites, loads=[load(1)]), usd)) == {site: 1}


def test_a_lit_hop_is_filled_before_a_shorter_route_is_lit():
    # Its rent of 10,000 and one more wavelength; its terminals, first wavelength and one-off charge are sunk.
    routes = [route("ab", "a", "b", 100, one_off_usd=1e6), route("short", "a", "b", 20)]
    assert taken(best(link(1600, routes=routes, existing_hops=[lit_already()]), 12_000)) == {"ab": 2}


def test_a_running_contract_is_used_until_it_ends():
    # Two years at 50,000, which are due anyway, and then dark fiber at 30,000.
    signed = {"id": "signed", "lease": "wave", "wavelengths": 1, "until": 2028}
    plan = best(link(800, periods=THREE, leases=[lease("wave", 50_000)], existing_hops=[signed]), 130_000)
    assert [taken(plan, year) for year in THREE] == [{"wave": 1}, {"wave": 1}, {"ab": 1}]


def test_a_plan_is_the_start_of_the_next(tmp_path):
    def year(period, b_usd_per_mwh, gbps, **tables):
        sites = [campus("a", fixed_usd_per_year=1000), priced("b", b_usd_per_mwh)]
        network = {"routes": [route("ab", "a", "b", 80)], "flows": [flow("f", "a", "b", gbps)]}
        return world(periods=[period], campuses=sites, training=[job()], **network, **tables)

    best(year(2027, 60, 800), 10e6 + 438_000 + 1000 + 30_000).save(tmp_path / "plan.json")
    # b is cheaper now, but the GPUs stand at a. The network costs only its rent and a second wavelength.
    plan = best(year(2028, 10, 1600, start_from=str(tmp_path / "plan.json")), 438_000 + 1000 + 8000 + 2000)
    assert (hosted(plan, 2028), taken(plan, 2028)) == ({"a": 1}, {"ab": 2})


@pytest.mark.parametrize(
    ("orders_from", "usd", "first"), [("2025-07", 60_000, {"new": 1}), ("2025-08", 80_000, {"wave": 1})]
)
def test_fiber_comes_no_sooner_than_its_lead_time(orders_from, usd, first):
    # 18 months from July 2025 is January 2027. A month later, a lease at 50,000 must bridge the first year.
    routes = [route("ab", "a", "b", 80, fiber_pairs=0), route("new", "a", "b", 80, lead_time_months=18)]
    tables = {"routes": routes, "leases": [lease("wave", 50_000, lead_time_months=3)]}
    plan = best(link(800, periods=TWO, economics={"orders_from": orders_from}, **tables), usd)
    assert [taken(plan, year) for year in TWO] == [first, {"new": 1}]
