"""Values by year, dates, and what one period leaves to the next."""

import pytest
from builders import C_BAND, O800, campus, route, scenario
from buildout.worked import HOURS, THREE, TWO, best, during, hosted, lease, link, load, priced, taken, yearly
from solve.support import demand, job, service, split, world


def test_values_by_year_are_discounted_to_the_first():
    # a has no power before 2028, and b's first price holds in 2027 too. The load stays at 4 MW in 2028.
    # So b at 50, a at 40, b at 30; at 25%, 4 × 50 + 0.8 × 4 × 40 + 0.64 × 8 × 30 = 481.6.
    sites = [priced("a", 40, power_mw={2028: 10}), priced("b", {2028: 50, 2029: 30})]
    loads = [load({2027: 4, 2029: 8})]
    plan = best(
        scenario(periods=THREE, economics={"discount_rate": 0.25}, campuses=sites, loads=loads), 481.6 * HOURS
    )
    assert [hosted(plan, year) for year in THREE] == [{"b": 4}, {"a": 4}, {"b": 8}]
    assert yearly(plan) == [200 * HOURS, 160 * HOURS, 240 * HOURS]
    assert plan.cost.total_usd_per_year == pytest.approx(481.6 * HOURS / 2.44)


@pytest.mark.parametrize(("rate", "site", "usd_per_mwh"), [(0, "b", 105), (0.5, "a", 40 + 70 / 1.5)])
def test_discounting_favours_the_campus_that_is_cheap_first(rate, site, usd_per_mwh):
    # Only one may open. Undiscounted, 40 + 70 loses to 60 + 45; at 50%, 86.67 beats 90.
    sites = [priced("a", {2027: 40, 2028: 70}), priced("b", {2027: 60, 2028: 45})]
    settings = {"economics": {"discount_rate": rate}, "policy": {"max_campuses": 1}}
    plan = best(scenario(periods=TWO, campuses=sites, loads=[load(1)], **settings), usd_per_mwh * HOURS)
    assert hosted(plan, 2027) == hosted(plan, 2028) == {site: 1}


def test_a_workload_runs_from_start_to_end_and_its_campus_stays_open():
    # Nothing in 2027; energy and the fixed cost in 2028; the fixed cost alone in 2029.
    sites = [campus("a", fixed_usd_per_year=100_000)]
    plan = best(scenario(periods=THREE, campuses=sites, loads=[load(1, start=2028, end=2028)]), 638_000)
    assert yearly(plan) == [0, 538_000, 100_000]
    assert [row.open for row in plan.campuses] == [False, True, True]


def test_a_campus_waits_for_its_date():
    # One year at b for 50, then one at a for 40.
    sites = [priced("a", 40, available_from=2028), priced("b", 50)]
    plan = best(scenario(periods=TWO, campuses=sites, loads=[load(1)]), 90 * HOURS)
    assert [hosted(plan, year) for year in TWO] == [{"b": 1}, {"a": 1}]


def test_a_route_waits_for_its_date():
    # A lease on another route bridges 2027 for 50,000; then dark fiber costs 30,000.
    routes = [route("ab", "a", "b", 80, fiber_pairs=0), route("new", "a", "b", 80, available_from=2028)]
    plan = best(link(800, periods=TWO, routes=routes, leases=[lease("wave", 50_000)]), 80_000)
    assert [taken(plan, year) for year in TWO] == [{"wave": 1}, {"new": 1}]


def test_a_lease_waits_for_its_date():
    # 25,000, then 10,000. Dark fiber would be 2 × 30,000.
    leases = [lease("dear", 25_000), lease("cheap", 10_000, available_from=2028)]
    plan = best(link(800, periods=TWO, leases=leases), 35_000)
    assert [taken(plan, year) for year in TWO] == [{"dear": 1}, {"cheap": 1}]


def test_an_optic_waits_for_its_date():
    # With its pair of 2 km, a link of 400 Gb/s costs 600 a year and one of 800 costs 800.
    # 2027 needs two slow ones, and 2028 adds a fast one: 1,200 + 2,000.
    slow = {"id": "slow", "gbps": 400, "reach_km": 2, "capex_usd": 1000}
    fast = {**slow, "id": "fast", "gbps": 800, "capex_usd": 1500, "available_from": 2028}
    tables = {"routes": [route("ab", "a", "b", 2)], "optics": [slow, fast]}
    plan = best(link({2027: 800, 2028: 1600}, periods=TWO, **tables), 3200)
    assert {hop.optic: hop.wavelengths for hop in during(plan.hops, 2028)} == {"slow": 2, "fast": 1}


@pytest.mark.parametrize(
    ("lease_usd", "usd", "held"),
    [(70_000, 70_000, [{"wave": 1}, {}, {}]), (100_000, 90_000, [{"ab": 1}] * 3)],
)
def test_a_lit_pair_is_paid_for_after_its_traffic_ends(lease_usd, usd, held):
    # The flow lasts a year, but dark fiber is 3 × 30,000, where a lease can be given back.
    plan = best(link(800, f={"end": 2027}, periods=THREE, leases=[lease("wave", lease_usd)]), usd)
    assert [taken(plan, year) for year in THREE] == held


@pytest.mark.parametrize(("later_usd", "costs"), [(2500, [30_000, 31_000]), (20_000, [32_000, 32_000])])
def test_equipment_keeps_the_price_of_its_year(later_usd, costs):
    # The second wavelength is needed in 2028. It costs 1,000 a year if the price has halved, and the first
    # still 2,000. At four times the price it would cost 8,000, so it is bought early, for 2 × 2,000.
    optics = [{**O800, "capex_usd": {2027: 5000, 2028: later_usd}}]
    assert yearly(best(link({2027: 800, 2028: 1600}, periods=TWO, optics=optics), sum(costs))) == costs


def test_a_later_job_reuses_gpus_where_they_stand():
    # b saves 40 USD/MWh in 2028, but new GPUs there cost 10 million; both years at b cost 110 against 100.
    sites = [priced("a", 50), priced("b", {2027: 100, 2028: 10})]
    jobs = [job(end=2027), job(id="next", start=2028)]
    plan = best(world(periods=TWO, campuses=sites, training=jobs), 20e6 + 100 * HOURS)
    assert hosted(plan, 2027) == hosted(plan, 2028) == {"a": 1}
    assert [row.capital_usd for row in plan.periods] == pytest.approx([50e6, 0])
    assert plan.cost.committed_present_value_usd == pytest.approx(20e6)


def test_inference_takes_over_gpus_and_wavelengths_between_campaigns():
    # Each job needs both campuses and 2,000 Gbit / 2.099 s = 953 Gb/s: a 100 km pair and two wavelengths,
    # 34,000 a year. In between, the service's 900 GPUs need both campuses too, and the 300 or more at b send
    # 3 Gb/s each to a. Nothing more is bought, and each quarter counts for a quarter of a year.
    quarters = ["2027-Q1", "2027-Q2", "2027-Q3"]
    chat = service(start="2027-Q2", end="2027-Q2", telemetry_to="a", telemetry_gbps_per_1000_gpus=3000)
    tables = {"campuses": [campus(id, power_mw=0.6) for id in "ab"], "routes": [route("ab", "a", "b", 100)]}
    jobs = [job(end="2027-Q1"), job(id="next", start="2027-Q3")]
    campaigns = world(periods=quarters, training=jobs, inference=[chat], demand=[demand("a", 300)], **tables)
    plan = best(campaigns, (3 * 10_034_000 + 2.9 * 438_000) / 4)
    assert [taken(plan, quarter) for quarter in quarters] == [{"ab": 2}] * 3
    assert during(plan.hops, "2027-Q2")[0].held_gbps >= 900 - 1e-3
    assert [row.capital_usd for row in plan.periods[1:]] == [0, 0]


def test_a_pair_gets_its_l_band_later():
    # Each band holds two wavelengths. 2027: 8,000 + 20,000 + 4,000. 2028: the L band adds 8,000, where a
    # second pair would add 28,000. Having it from the start would waste 8,000.
    narrow = {**C_BAND, "bands_ghz": {"C": 300}}
    both = {**C_BAND, "id": "cl", "bands_ghz": {"C": 300, "L": 300}, "terminal_capex_usd": 70_000}
    plan = best(link({2027: 1600, 2028: 3200}, periods=TWO, line_systems=[narrow, both]), 32_000 + 44_000)
    assert [(hop.line_system, hop.fiber_pairs) for hop in plan.hops] == [("c", 1), ("cl", 1)]
    assert plan.hops[0].id == plan.hops[1].id


def test_the_best_build_out_is_not_the_best_of_its_single_years():
    # Alone, 2027 opens the small campus and 2028 the large one. In turn they would cost 1 + 2.5 million,
    # since the small one stays open; the large one from the start costs 2 × 1.5 million.
    sites = [
        campus("small", power_mw=10, fixed_usd_per_year=1e6),
        campus("large", power_mw=30, fixed_usd_per_year=1.5e6),
    ]

    def needing(it_mw, **tables):
        return scenario(campuses=sites, loads=[load(it_mw, splittable=True)], **tables)

    assert hosted(best(needing(10), 1e6 + 10 * 438_000)) == {"small": 10}
    assert hosted(best(needing(30), 1.5e6 + 30 * 438_000)) == {"large": 30}
    plan = best(needing({2027: 10, 2028: 30}, periods=TWO), 3e6 + 40 * 438_000)
    assert [hosted(plan, year) for year in TWO] == [{"large": 10}, {"large": 30}]


def test_a_scenario_without_periods_is_one_undated_year():
    # The job's GPUs and energy, and a pair of 100 km with two wavelengths.
    plain, dated = (best(split(job(), **tables), 10_472_000) for tables in ({}, {"periods": [2027]}))
    assert plain.cost.items == pytest.approx(dated.cost.items)
    assert (plain.cost.present_value_usd, plain.periods, plain.futures) == (None, (), ())
    assert {row.period for row in (*plain.campuses, *plain.placements, *plain.hops, *plain.circuits)} == {
        None
    }


@pytest.mark.parametrize(("hours", "site", "usd"), [(1, "a", 876_000), (2, "b", 876_000 - 660)])
def test_a_move_must_meet_its_deadline(hours, site, usd):
    # b saves 3.5 × 8,760 = 30,660. Moving 720 TB there takes 1,600 Gb/s for an hour, which costs 32,000,
    # or 800 Gb/s for two, which costs 30,000.
    loads = [
        load(1, "first", campuses=["a"], end=2027),
        load(1, "second", after="first", move_gb=720_000, move_deadline_hours=hours),
    ]
    tables = {"campuses": [campus("a"), priced("b", 46.5)], "routes": [route("ab", "a", "b", 80)]}
    assert hosted(best(scenario(periods=TWO, loads=loads, **tables), usd), 2028) == {site: 1}


def test_weights_follow_a_model_from_training_through_tuning_to_serving():
    # GPUs at a for three years and at b for two, 2.03 MW-years, and one wavelength from the first move on.
    # The service reuses the GPUs at a. The weights are 250 GB, and have a day.
    jobs = [job(campuses=["a"], end=2027), job(id="tune", campuses=["b"], after="job", end=2028)]
    tables = {"campuses": [campus("a"), campus("b")], "routes": [route("ab", "a", "b", 80)]}
    tables |= {"inference": [service(after="tune", campuses=["a"])], "demand": [demand("a", 10)]}
    plan = best(world(periods=THREE, training=jobs, **tables), 50e6 + 2.03 * 438_000 + 60_000)
    moves = [(row.period, row.kind, row.workload, row.from_, row.to) for row in plan.circuits]
    assert moves == [(2028, "move", "tune", "a", "b"), (2029, "move", "chat", "b", "a")]
    assert min(row.gbps for row in plan.circuits) >= 2000 / 86_400 - 1e-4
