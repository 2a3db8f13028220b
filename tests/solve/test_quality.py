"""How good the search is. Budgets are in work, not time, so that every machine gets the same answers."""

import math
from pathlib import Path

import pytest

import placer
from placer.outputs import summary
from placer.solver.clock import Clock
from placer.solver.search.incumbent import Search
from placer.solver.search.strategy import in_sequence, optimise
from placer.solver.search.tuning import Stall

ROOT = Path(__file__).parents[2]
# Without committed GPUs: the least that any run has found, the work allowed, and the gap that must be proven.
BEST_KNOWN = {
    "benchmarks/small": (670_900_000, 5, 0.01),
    "benchmarks/petabit-small": (714_000_000, 5, 0.025),
    "benchmarks/mesh-small": (28_900_000, 5, 0.2),
    "scenarios/us-dense": (820_100_000, 5, 0.02),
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
    # The exact model on a few paths a circuit finds 2,940,000 in a minute.
    assert searched("tests/solve/faults/flows-30.json", 4).usd < 1.01 * 2_940_000


def test_a_tiny_map_with_many_decisions_gets_a_plan_before_the_whole_model():
    # HiGHS takes a quarter of a minute to find one there.
    search = Search(placer.load(ROOT / "tests/solve/faults/tiny-futures.json"), Clock(math.inf), 1, threads=1)
    optimise(search)
    assert search.plan and not search.is_exhaustive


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
    plan = placer.solve(given, gap=0.05, threads=1)
    assert usual.usd in met and plan.cost.total_usd_per_year - plan.cost.committed_usd_per_year <= usual.usd


def test_a_stalled_search_says_so_and_how_to_go_on(monkeypatch):
    monkeypatch.setattr(Stall, "LONG_PATIENCE_S", 0)
    monkeypatch.setattr(Stall, "PATIENCE", 0.1)
    plan = placer.solve(placer.load(ROOT / "benchmarks/mesh-small"), threads=1)
    assert (plan.status, plan.stopped_by) == ("feasible", "stall")
    assert "--time-limit" in summary.text(plan)


@pytest.mark.parametrize(
    ("asked", "stopped_by"), [({"gap": 0.5}, "gap"), ({"time_limit_s": 2}, "time_limit")]
)
@pytest.mark.parametrize("in_the_scenario", [False, True])
def test_a_gap_or_a_limit_that_is_asked_for_is_pursued(asked, stopped_by, in_the_scenario, monkeypatch):
    monkeypatch.setattr(Search, "has_stalled", lambda search: bool(search.plan))
    given = placer.load(ROOT / "benchmarks/mesh-small")
    if in_the_scenario:
        given, asked = given.with_changes({f"solver.{name}": each for name, each in asked.items()}), {}
    assert placer.solve(given, **asked).stopped_by == stopped_by
