"""The solver against exhaustive search, on seeded scenarios of two periods."""

import math

import pytest
from builders import C_BAND, campus, flow, route, scenario
from oracle.exhaustive_buildout import best_for_two_periods
from oracle.tiny_buildouts import two_periods
from oracle.tiny_scenarios import with_a_dead_end

from placer.solver.solve import solve

CENT = 0.01


def test_the_search_gives_a_worked_answer():
    # Only a has power. 2027 lights a pair and two wavelengths for 32,000. 2028 adds the L band for 8,000
    # and a wavelength for 2,000, which beats the lease.
    narrow = {**C_BAND, "bands_ghz": {"C": 300}}
    both = {**C_BAND, "id": "cl", "bands_ghz": {"C": 300, "L": 300}, "terminal_capex_usd": 70_000}
    tiny = scenario(
        periods=[2027, 2028],
        campuses=[campus("a"), campus("b", power_mw=0)],
        routes=[route("ab", "a", "b", 80, fiber_pairs=2)],
        line_systems=[narrow, both],
        leases=[{"id": "wave", "routes": ["ab"], "gbps": 800, "usd_per_year": 20_000, "max_count": 1}],
        burst_rights=[{"id": "surge", "routes": ["ab"]}],
        loads=[{"id": "x", "it_mw": 1}],
        flows=[flow("f", "x", "b", {2027: 1600, 2028: 2400})],
    )
    assert best_for_two_periods(tiny) == pytest.approx(2 * 438_000 + 32_000 + 42_000)


@pytest.mark.parametrize("seed", range(30))
def test_the_solver_finds_the_best_build_out(seed):
    tiny = two_periods(seed)
    optimum, plan = best_for_two_periods(tiny), solve(tiny, gap=0)
    if math.isinf(optimum):
        assert plan.status == "infeasible"
    else:
        assert plan.status == "optimal"
        assert plan.cost.present_value_usd == pytest.approx(optimum, abs=CENT)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_bound_of_a_build_out_holds_where_candidates_are_limited(seed, brief_rerouting):
    tiny = two_periods(seed)
    optimum, plan = best_for_two_periods(tiny), solve(with_a_dead_end(tiny), gap=0.01)
    assert plan.status in ("optimal", "feasible")
    assert plan.cost.bound_present_value_usd - CENT <= optimum <= plan.cost.present_value_usd + CENT


def test_limited_candidates_give_no_plan_where_there_is_none():
    tiny = two_periods(5)
    assert math.isinf(best_for_two_periods(tiny))
    # With no proof to be had, the search goes on for as long as it is allowed.
    assert solve(with_a_dead_end(tiny), time_limit_s=1).status in ("infeasible", "no_plan")
