"""The solver against exhaustive search, on seeded tiny scenarios."""

import math

import pytest
from oracle import tiny_scenarios
from oracle.exhaustive_placement import best_for_loads, best_for_serving, best_for_training

from placer.solver.solve import solve

CENT = 0.01
# Scenarios, their search, seeds, and how far above the optimum a plan may be, as a share of what it decides.
# The model follows a job's convex lost time by tangents, so only training has an allowance.
# The seeds listed singly are rare kinds: a mix of protected and plain hops, and links with room to spare.
FAMILIES = [
    (tiny_scenarios.network, best_for_loads, range(30), 0),
    (tiny_scenarios.long_haul, best_for_loads, [*range(15), 93, 143, 198], 0),
    (tiny_scenarios.loads, best_for_loads, range(15), 0),
    (tiny_scenarios.training, best_for_training, [*range(15), 106, 235], 1e-4),
    (tiny_scenarios.even_training, best_for_training, range(10), 1e-4),
    (tiny_scenarios.inference, best_for_serving, range(20), 0),
]


@pytest.mark.parametrize(
    ("family", "search", "seed", "allowance"),
    [
        pytest.param(family, search, seed, allowance, id=f"{family.__name__}-{seed}")
        for family, search, seeds, allowance in FAMILIES
        for seed in seeds
    ],
)
def test_the_solver_finds_the_optimum(family, search, seed, allowance):
    scenario = family(seed)
    optimum, plan = search(scenario), solve(scenario, gap=0)
    if math.isinf(optimum):
        assert plan.status == "infeasible"
        return
    assert plan.status in ("optimal", "feasible")
    allowed = allowance * (optimum - plan.cost.committed_usd_per_year)
    assert optimum - CENT <= plan.cost.total_usd_per_year <= optimum + allowed + CENT
    assert plan.cost.bound_usd_per_year <= optimum + CENT


@pytest.mark.parametrize(
    ("family", "search", "seed"),
    [
        pytest.param(family, search, seed, id=f"{family.__name__}-{seed}")
        for family, search, seeds, _ in FAMILIES
        for seed in seeds[:3]
    ],
)
def test_the_bound_holds_where_candidates_are_limited(family, search, seed, brief_rerouting):
    tiny = family(seed)
    optimum, large = search(tiny), tiny_scenarios.with_a_dead_end(tiny)
    if math.isinf(optimum):
        # The relaxation leaves out some limits, so it cannot always prove that there is no plan.
        assert solve(large, time_limit_s=1).status in ("infeasible", "no_plan")
        return
    plan = solve(large, gap=0.01)
    assert plan.status in ("optimal", "feasible")
    assert plan.cost.bound_usd_per_year - CENT <= optimum <= plan.cost.total_usd_per_year + CENT
