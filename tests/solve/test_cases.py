"""Tiny scenarios with answers worked out by hand: each file opens with its working."""

import json
from pathlib import Path

import pytest

import placer

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name, answer in EXPECTED.items() if "infeasible" not in answer])
def test_a_case_has_its_least_cost(name):
    scenario = placer.load(CASES / f"{name}.yaml")
    plan = placer.solve(scenario)
    assert plan.status == "optimal"
    assert plan.cost.total_usd_per_year == pytest.approx(EXPECTED[name]["total_usd_per_year"], abs=0.01)
    assert plan.network_gap <= 1e-4
    assert placer.check(scenario, plan).ok


@pytest.mark.parametrize("name", [name for name, answer in EXPECTED.items() if "infeasible" in answer])
def test_an_infeasible_case_names_its_limit(name):
    plan, answer = placer.solve(placer.load(CASES / f"{name}.yaml")), EXPECTED[name]
    assert plan.status == "infeasible"
    assert {finding.limit for finding in plan.diagnosis} == {answer["infeasible"]}
    if "shortfall" in answer:
        assert sum(finding.shortfall for finding in plan.diagnosis) == pytest.approx(answer["shortfall"])
        assert {finding.unit for finding in plan.diagnosis} == {answer["unit"]}
