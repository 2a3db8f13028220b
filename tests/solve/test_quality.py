"""How good the search is. Budgets are in work, not time, so that every machine gets the same answers."""

import math
from pathlib import Path

import pytest
from solve.test_staged import region

import placer
from placer.solve.clock import Clock
from placer.solve.incumbent import Search
from placer.solve.sequential import in_sequence
from placer.solve.strategy import optimise

ROOT = Path(__file__).parents[2]
# Without committed GPUs: the least that any run has found, the work allowed, and the gap that must be proven.
BEST_KNOWN = {
    "benchmarks/small": (670_900_000, 5, 0.01),
    "benchmarks/petabit-small": (714_000_000, 8, 0.025),
    "benchmarks/mesh-small": (28_900_000, 8, 0.2),
    "scenarios/us": (820_100_000, 5, 0.02),
}


def searched(path, work_s):
    search = Search(placer.load(ROOT / path), Clock(math.inf, repeatable=True), 1e-4, threads=1)
    with search.clock.allow(work_s):
        optimise(search)
    return search


@pytest.mark.parametrize("path", BEST_KNOWN)
def test_a_budget_of_work_comes_within_a_hundredth_of_the_best_known_cost(path):
    usd, work_s, gap = BEST_KNOWN[path]
    search = searched(path, work_s)
    assert search.usd <= 1.01 * usd
    assert usd * (1 - gap) <= search.bound_usd <= usd


def test_many_protected_flows_improve_on_their_first_plan_early():
    # The exact model on a few paths a circuit needed a minute for 2,940,000.
    assert searched("tests/solve/faults/flows-30.json", 4).usd < 2_940_000


def test_the_joint_search_meets_the_very_plan_of_the_sequential_method(monkeypatch):
    given = placer.load(ROOT / "benchmarks/small")
    usual = Search(given, Clock(math.inf), 1e-4)
    in_sequence(usual)
    met, offer = [], Search.offer

    def noting(search, *arguments, **more):
        built = offer(search, *arguments, **more)
        met.append(built and built.usd)
        return built

    monkeypatch.setattr(Search, "offer", noting)
    plan = placer.solve(given, gap=0.05)
    assert usual.usd in met and plan.cost.total_usd_per_year - plan.cost.committed_usd_per_year <= usual.usd


@pytest.fixture(scope="module")
def stalled():
    return placer.solve(
        placer.load(ROOT / "benchmarks/mesh-small").with_changes({"flows.f000.gbps": 801}), threads=1
    )


def test_a_stalled_search_says_so_and_how_to_go_on(stalled):
    assert (stalled.status, stalled.stopped_by) == ("feasible", "stall")
    assert "--time-limit" in stalled.summary()


@pytest.mark.parametrize("asked", [{"gap": 1e-4}, {"time_limit_s": 600}])
@pytest.mark.parametrize("in_the_scenario", [False, True])
def test_a_gap_or_a_limit_that_is_asked_for_is_pursued(asked, in_the_scenario, monkeypatch):
    monkeypatch.setattr(Search, "has_stalled", lambda search: bool(search.plan))
    given = region(0)
    assert placer.solve(given).status == "feasible"
    if in_the_scenario:
        given, asked = given.with_changes({f"solver.{name}": each for name, each in asked.items()}), {}
    assert placer.solve(given, **asked).stopped_by == "gap"
