"""A plan that follows an earlier one. One MW costs 438,000 USD a year at 50 USD/MWh, and one GPU 10,000."""

import pytest
from builders import campus, flow, route, scenario
from solve.support import GPU, LLM, demand, gpus, hosts, job, lit, service, world

import placer
from placer.plan.model import Plan
from placer.plan.moves import moved_it_mw

QUARTERS = ["2027-Q1", "2027-Q2"]


def replan(given, changes, **options):
    changed = given.with_changes(changes)
    plan = placer.studies.replan(changed, placer.solve(given, threads=1), threads=1, **options)
    assert placer.check(changed, plan).total_usd_per_year == pytest.approx(plan.cost.total_usd_per_year)
    assert placer.check(changed, plan).ok
    return plan


def at(plan, workload="x"):
    return {row.campus: row.it_mw for row in plan.placements if row.workload == workload}


def orders(plan, *kinds):
    rows = (row for row in plan.replanning.orders if row.kind in kinds)
    return {(row.action, row.subject, row.period, row.quantity, row.is_unused) for row in rows}


def loads():
    """x has 30 MW at a and 10 at b."""
    prices = {"a": 50, "b": 60, "c": 70, "d": 80}
    campuses = [campus(name, power_mw=30, energy_usd_per_mwh=usd) for name, usd in prices.items()]
    return scenario(campuses=campuses, loads=[{"id": "x", "it_mw": 40, "splittable": True}])


CHEAPER = {"campuses.c.energy_usd_per_mwh": 40, "campuses.a.power_mw": 25}


def test_only_what_must_move_does_and_to_the_cheapest_place():
    plan = replan(loads(), CHEAPER)
    assert (plan.moved_it_mw, plan.replanning.moved_bound_it_mw) == (
        pytest.approx(5),
        pytest.approx(5, abs=1e-5),
    )
    assert at(plan) == pytest.approx({"a": 25, "b": 10, "c": 5}, abs=1e-5)
    fresh = plan.replanning.fresh
    # A fresh plan has 30 MW at c and 10 at a.
    assert plan.cost.total_usd_per_year - fresh.total_usd_per_year == pytest.approx(350 * 8760, rel=1e-5)
    assert plan.replanning.fresh_moved_it_mw == pytest.approx(30)
    assert (plan.status, plan.cost.bound_usd_per_year) == (
        "feasible",
        pytest.approx(fresh.total_usd_per_year),
    )


@pytest.mark.parametrize(
    ("price", "moved", "usd_per_mwh"), [(0, 30, 1700), (15 * 8760, 15, 1850), (25 * 8760, 5, 2050)]
)
def test_with_a_price_work_moves_where_it_saves_more_than_that(price, moved, usd_per_mwh):
    plan = replan(loads(), CHEAPER, move_usd_per_it_mw=price)
    assert (plan.moved_it_mw, plan.cost.total_usd_per_year) == (
        pytest.approx(moved),
        pytest.approx(usd_per_mwh * 8760),
    )


@pytest.mark.parametrize(("it_mw", "placed"), [(15, {"a": 15}), (70, {"a": 30, "b": 10, "c": 30})])
def test_to_shrink_or_grow_is_no_move(it_mw, placed):
    plan = replan(loads(), {"loads.x.it_mw": it_mw, "campuses.c.energy_usd_per_mwh": 40})
    assert plan.moved_it_mw == pytest.approx(0, abs=1e-5)
    assert {row.campus: round(row.it_mw, 4) for row in plan.placements if row.it_mw > 1e-4} == placed


def test_the_least_move_comes_first_at_any_cost():
    campuses = [
        campus("a", power_mw=10.001),
        campus("b", fixed_usd_per_year=1e8),
        campus("c", energy_usd_per_mwh=60),
    ]
    rows = [{"id": "x", "it_mw": 10}, {"id": "y", "it_mw": 0.001, "campuses": ["a", "b"]}]
    plan = replan(scenario(campuses=campuses, loads=rows), {"campuses.a.power_mw": 10})
    assert (plan.moved_it_mw, hosts(plan, "y")) == (0.001, {"b"})
    assert plan.replanning.fresh_moved_it_mw == 10


def test_a_service_whose_demand_falls_keeps_its_place_and_no_idle_gpus():
    sites = {
        "campuses": [campus("a"), campus("b", energy_usd_per_mwh=60)],
        "routes": [route("ab", "a", "b", 100)],
    }
    given = world(**sites, inference=[service()], demand=[demand("a", 100)])
    plan = replan(given, {"demand.at-a.requests_per_s": 50, "campuses.b.energy_usd_per_mwh": 10})
    assert (plan.moved_it_mw, gpus(plan, "prefill"), gpus(plan, "decode")) == (0, {"a": 100}, {"a": 50})


@pytest.mark.parametrize(("price", "moved", "at_a"), [(None, 0, {"a": 20}), (1e6, 0.015, {})])
def test_a_fleet_that_its_users_have_left_stays_unless_moves_have_a_price(price, moved, at_a):
    sites = {"campuses": [campus("a"), campus("b")], "routes": [route("ab", "a", "b", 1000, fiber_pairs=0)]}
    given = world(**sites, inference=[service(max_user_rtt_ms=1)], demand=[demand("a", 10)])
    plan = replan(given, {"demand.at-a.node": "b", "demand.at-a.requests_per_s": 5}, move_usd_per_it_mw=price)
    assert (plan.moved_it_mw, gpus(plan, "prefill")) == (moved, {**at_a, "b": 10})
    assert plan.replanning.moved_bound_it_mw == 0


def test_peaks_that_come_to_coincide_are_not_a_smaller_service():
    def plan(*rows):
        each = [
            {
                "workload": "chat",
                "stage": "decode",
                "campus": c,
                "gpus": max(n),
                "it_mw": max(n),
                "gpus_by_slice": n,
            }
            for c, n in rows
        ]
        return Plan(scenario="test", status="feasible", placements=each)

    assert moved_it_mw(plan(("a", (8, 0)), ("b", (0, 8))), plan(("a", (8, 8))), [0.5, 0.5]) == 8


def test_a_scenario_with_no_plan_is_diagnosed():
    given = loads()
    plan = placer.studies.replan(given.with_changes({"loads.x.it_mw": 130}), placer.solve(given))
    assert (plan.status, plan.diagnosis[0].limit, plan.moved_it_mw) == ("infeasible", "power", None)


def build_out(gpu=None, **fields):
    """The job is at a, whose GPUs take six months to come."""
    campuses = [campus("a", power_mw=2), campus("b", power_mw=2, energy_usd_per_mwh=60)]
    accelerators = [GPU | {"lead_time_months": 6} | (gpu or {})]
    rate = {"step_s": None, "tokens_per_s_per_gpu": 100}
    return scenario(
        periods=QUARTERS,
        campuses=campuses,
        llms=[LLM],
        accelerators=accelerators,
        training=[job(**rate, **fields)],
    )


def test_the_gpus_of_a_late_campus_go_to_the_one_that_takes_over_and_stay_there():
    plan = replan(build_out(), {"campuses.a.power_mw": {"2027-Q2": 2}}, as_of="2027-02-01")
    assert (plan.moved_it_mw, hosts(plan, "job"), plan.replanning.owed_usd_per_year) == (1, {"b"}, 0)
    assert orders(plan, "gpus") == {("change", "b", "2027-Q1", 1000, False)}
    assert plan.cost.total_usd_per_year == pytest.approx(1e7 + 525_600)


@pytest.mark.parametrize(("as_of", "moved"), [("2026-12", 1), ("2027-01", 0)])
def test_installed_gpus_stay_where_they_are(as_of, moved):
    plan = replan(build_out(), {"campuses.b.energy_usd_per_mwh": 10}, as_of=as_of, move_usd_per_it_mw=0)
    assert (plan.moved_it_mw, plan.replanning.owed_usd_per_year) == (moved, 0)


@pytest.mark.parametrize(
    ("as_of", "charge", "rest", "cancellation_usd", "unused_usd"),
    [
        ("2026-06", 100, "cancel", 0, 0),
        ("2026-07", 100, "cancel", 40_000, 0),
        ("2026-07", None, "keep", 0, 4e6),
        # Half a year's annuity is under 5,000.
        ("2026-07", 6000, "keep", 0, 4e6),
    ],
)
def test_signed_gpus_are_cancelled_at_their_charge_or_else_paid_for(
    as_of, charge, rest, cancellation_usd, unused_usd
):
    given = build_out({"cancellation_usd": charge})
    plan = replan(given, {"training.job.gpus": 600}, as_of=as_of)
    assert orders(plan, "gpus") == {
        ("keep", "a", "2027-Q1", 600, False),
        (rest, "a", "2027-Q1", 400, rest == "keep"),
    }
    found = plan.replanning
    assert (found.cancellation_usd, found.unused_usd_per_year) == (
        cancellation_usd,
        pytest.approx(unused_usd),
    )
    assert plan.cost.total_usd_per_year == pytest.approx(600 * 10_438)


def two_routes(**first):
    routes = [
        route("old", "a", "b", 100, lead_time_months=6, **first),
        route("new", "a", "b", 100, pair_usd_per_km_year=200, lead_time_months=6),
    ]
    return scenario(
        periods=QUARTERS, campuses=[campus("a"), campus("b")], routes=routes, flows=[flow("f", "a", "b", 800)]
    )


@pytest.mark.parametrize(
    ("charge", "route_lit", "usd"), [(None, "old", 0), (4000, "old", 0), (1000, "new", 1000)]
)
def test_signed_fiber_is_kept_unless_cancelling_it_pays(charge, route_lit, usd):
    # The new route now saves 5,000 a year, which is 2,500 over the two quarters.
    plan = replan(
        two_routes(cancellation_usd=charge), {"routes.new.pair_usd_per_km_year": 50}, as_of="2026-09"
    )
    assert (lit(plan), plan.replanning.cancellation_usd) == ({route_lit}, usd)
    late = [(row.subject, row.late_months) for row in plan.replanning.orders if row.late_months]
    assert late == [("new", 2)] * bool(usd) and bool(usd) == any("fell due" in each for each in plan.warnings)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"as_of": "2027"}, "as_of: needs periods"),
        ({"as_of": "soon"}, "as_of: must be a date"),
        ({"move_usd_per_it_mw": -1}, "0 or more"),
    ],
)
def test_a_bad_question_is_refused(options, words):
    with pytest.raises(placer.ScenarioError, match=words):
        placer.studies.replan(loads(), placer.solve(loads()), **options)
