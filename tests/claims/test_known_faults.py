"""Scenarios that once gave a false `optimal`, bound or `infeasible`, or a plan that cheats."""

from pathlib import Path

import pytest

import placer

CASES = Path(__file__).parent / "cases"
# The totals of checked plans.
BEST_USD = {
    "exactly-full-campus/scenario.yaml": 1_463_277,
    "existing-hop-goodput-cap/scenario.yaml": 125_100_009,
    "oversubscribed-flow-in-pieces/scenario.yaml": 92_000,
    "protection-switch-false-bound/pinned.yaml": 3_251_400,
    "protection-switch-false-bound/scenario.yaml": 3_251_400,
    "required-campus-false-infeasible/scenario.yaml": 13_145_638,
    "upgrade-negative-cost/scenario.yaml": 446_000,
    "upgrade-negative-cost/silent.yaml": 470_000,
    "upgrade-path-dropped/scenario.yaml": 138_000,
    "upgrade-path-dropped/late.yaml": 138_000,
    "upgrade-path-dropped/builtin.yaml": 181_863,
}


@pytest.mark.parametrize(("name", "usd"), BEST_USD.items())
def test_a_case_gives_its_right_value(name, usd):
    scenario = placer.load(CASES / name)
    plan = placer.solve(scenario, threads=1)
    assert placer.check(scenario, plan).ok
    assert plan.cost.total_usd_per_year == pytest.approx(usd, abs=1)


def test_the_bound_allows_for_a_switch_that_protects_only_the_narrow_end():
    plan = placer.solve(placer.load(CASES / "protection-switch-false-bound"), threads=1)
    assert 2_700_000 < plan.cost.bound_usd_per_year <= 3_251_400


def test_a_flow_listed_in_pieces_must_fit_its_hop_whole():
    case = CASES / "oversubscribed-flow-in-pieces"
    (violation,) = placer.check(placer.load(case), placer.load_plan(case / "witness.json")).violations
    assert (violation.rule, violation.excess) == ("hop_capacity", 25_600 - 6_400)
