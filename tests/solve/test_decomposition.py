"""The search for large scenarios, run alone on some that the whole model can also solve."""

import math
import random
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import highspy
import pytest
from builders import campus, flow, junction, route
from solve import second_processes
from solve.support import demand, job, service, wait_for, world

import placer
from placer.solver.candidates import aggregated_layouts, aggregation
from placer.solver.candidates.horizon import Horizon
from placer.solver.clock import Clock, Stop
from placer.solver.errors import SolverFault
from placer.solver.mip import tree
from placer.solver.mip.highs import Solver
from placer.solver.mip.linear import Linear
from placer.solver.mip.tree import Decisions, dive
from placer.solver.model import relaxed
from placer.solver.model.model import Model
from placer.solver.search import strategy
from placer.solver.search.incumbent import Search
from placer.solver.search.placement import second_core
from placer.solver.search.placement.branch_and_cut import BranchAndCut
from placer.solver.search.placement.master import shortlisted
from placer.solver.search.placement.second_core import RemoteBranchAndCut
from placer.solver.search.tuning import Budget, Moves
from placer.solver.search.whole import Whole

SEEDS = range(4)
CENT = 0.01
# Each search ends by its gap. This only keeps a broken one from hanging.
AMPLE_S = 120


@cache
def region(seed):
    """A ring of 4 or 5 campuses and a gateway. The job fits no one campus, and fiber's cost matters."""
    rng = random.Random(seed)
    names = list("abcde"[: 4 + seed % 2])
    ring = [*names, "gate"]
    return world(
        policy={"survive_fraction": rng.choice([0, 0.5, 1]), "uplink_gbps": 400},
        campuses=[
            campus(
                name,
                power_mw=rng.choice([0.6, 0.7, 0.9]),
                energy_usd_per_mwh=rng.randint(30, 90),
                fixed_usd_per_year=rng.choice([0, 30_000]),
            )
            for name in names
        ],
        junctions=[junction("gate", gateway=True)],
        routes=[
            route(f"{a}-{b}", a, b, rng.randint(30, 180), fixed_usd_per_year=rng.choice([0, 20_000]))
            for a, b in zip(ring, ring[1:] + ring[:1], strict=True)
        ],
        training=[job(max_campuses=2, gpu_value_usd_per_year=rng.choice([0, 2000]))],
        inference=[service(max_user_rtt_ms=2, campuses=names[:3])],
        demand=[demand(node, rng.randint(10, 30)) for node in rng.sample(names[:3], 2)],
        loads=[{"id": "lake", "it_mw": 0.1, "campuses": rng.sample(names, 2)}],
        flows=[flow("feed", "lake", "job", rng.choice([200, 1200]))],
    )


@cache
def optimum_usd(seed):
    search = Search(region(seed), Clock(AMPLE_S), 1e-4)
    Whole(search).solve()
    assert search.gap <= 1e-4
    return search.usd


def staged(scenario, gap, threads):
    search = Search(scenario, Clock(AMPLE_S), gap, threads=threads)
    with (
        suppress(Stop),
        ExitStack() as background,
        patch.object(Budget, "LEAST_CHOICES_FOR_A_SECOND_CORE", 0),
    ):
        strategy.decompose(search, background)
    return search


@pytest.mark.parametrize(("seed", "threads"), [*((seed, 1) for seed in SEEDS), (0, 2), (1, 2)])
def test_the_staged_search_comes_within_a_hundredth_of_the_optimum_with_a_true_bound(seed, threads):
    search = staged(region(seed), 0.01, threads)
    assert placer.check(region(seed), search.plan).ok
    assert {"training", "flow", "uplink"} <= {circuit.kind for circuit in search.plan.circuits}
    # The relaxation has no whole wavelengths, which are up to a tenth of the cost here.
    assert 0.88 * optimum_usd(seed) <= search.bound_usd <= optimum_usd(seed) + CENT
    assert (1 - 1e-4) * optimum_usd(seed) <= search.usd <= 1.01 * optimum_usd(seed)


@pytest.mark.parametrize("coarse", [False, True], ids=["as-it-is", "grouped-with-few-families"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_bound_is_true_with_no_plan_to_stop_it(seed, coarse, monkeypatch):
    if coarse:
        monkeypatch.setattr(aggregated_layouts, "MOST_UNGROUPED_CAMPUSES", 0)
        monkeypatch.setattr(aggregation, "AGGREGATES_IN_ALL", 2)
        monkeypatch.setattr(aggregation, "FEWEST_AGGREGATES_A_JOB", 2)
    search = Search(region(seed), Clock(AMPLE_S), 0)
    found = aggregation.aggregations(search.horizon)
    assert any(len(group) > 1 for group in next(iter(found.values())).groups) == coarse
    BranchAndCut(search).advance(40)
    assert 0.6 * optimum_usd(seed) < search.bound_usd <= optimum_usd(seed) + CENT


@pytest.mark.parametrize("threads", [1, 2])
def test_the_relaxation_proves_a_lack_of_power(threads):
    search = staged(region(0).with_changes({"loads.lake.it_mw": 0.95}), 0.25, threads)
    assert search.infeasible and not search.plan


@pytest.mark.parametrize("seed", range(2))
def test_rounds_of_cuts_at_a_large_root_keep_the_bound_true(seed, monkeypatch):
    monkeypatch.setattr(tree, "MOST_ROWS_TO_BRANCH_AT_ONCE", 0)
    search = Search(region(seed), Clock(math.inf), 0)
    branch_and_cut = BranchAndCut(search)
    branch_and_cut.advance(tree.ROOT_ROUNDS)
    root_usd = search.bound_usd
    assert not search.pseudocosts
    branch_and_cut.advance(40)
    assert search.pseudocosts and 0 < root_usd <= search.bound_usd <= optimum_usd(seed) + CENT


def test_an_optimum_that_highs_flags_as_not_quite_feasible_closes_no_node(monkeypatch):
    get_info = highspy.Highs.getInfo

    def flagged(highs):
        info = get_info(highs)
        fields = {
            name: getattr(info, name) for name in ("objective_function_value", "simplex_iteration_count")
        }
        return SimpleNamespace(
            primal_solution_status=highspy.SolutionStatus.kSolutionStatusInfeasible, **fields
        )

    best_usd, search = optimum_usd(0), Search(region(0), Clock(math.inf), 0)
    monkeypatch.setattr(highspy.Highs, "getInfo", flagged)
    BranchAndCut(search).step(cutoff_usd=2 * best_usd)
    assert 0 < search.bound_usd <= best_usd + CENT


@pytest.mark.parametrize("seed", range(2))
def test_tentatives_without_cuts_also_give_good_plans(seed, monkeypatch):
    monkeypatch.setattr(relaxed, "MOST_GROUPS_FOR_TENTATIVES_WITH_CUTS", 0)
    search = staged(region(seed), 0.01, 1)
    assert optimum_usd(seed) - CENT <= search.usd <= 1.01 * optimum_usd(seed)


def test_a_dive_does_not_creep_along_two_counts():
    model = Model(Horizon(region(0)))
    one, two = model.integer("units", 5000), model.integer("units", 5000)
    slack = model.continuous("share", 1)
    model.require("power", one + two + slack == 4000.5)
    solver = Solver(model, 1000 * slack + one, Clock(AMPLE_S))
    linear, solves = Linear(solver), []
    solve = linear.solve
    linear.solve = lambda *arguments: solves.append(1) or solve(*arguments)
    outcome = dive(linear, [Decisions(solver.named("units"), optional=True)], {})
    assert outcome.usd == pytest.approx(500, abs=5) and len(solves) < 20


def test_a_dive_lights_a_circuit_that_only_a_sliver_of_carries_the_traffic():
    """1 Gb/s of 100,000 needs 0.00001 of the circuit, which is near enough to 0 to pass for whole."""
    model = Model(Horizon(region(0)))
    lit, gbps = model.binary("lit"), model.continuous("gbps")
    model.require("rate", gbps <= 100_000 * lit)
    model.require("traffic", gbps >= 1)
    solver = Solver(model, 1000 * lit + gbps, Clock(AMPLE_S))
    outcome = dive(Linear(solver), [Decisions(solver.named("lit"), optional=True)], {})
    assert outcome.usd == pytest.approx(1001)


def test_the_bound_does_not_use_one_cheap_route_for_both_ways():
    """Once contracted, a-m and m-b are a second way from a to b. On the map they are the first way again."""
    ends = [route(f"{end}-{n}", end, f"j{end}", 1) for end in "amb" for n in range(2)]
    scenario = world(
        policy={"survive_fraction": 1},
        campuses=[campus(name) for name in "amb"],
        junctions=[junction(f"j{name}") for name in "amb"],
        routes=[
            *ends,
            route("west", "ja", "jm", 40),
            route("east", "jm", "jb", 40),
            route("detour", "ja", "jb", 80, fixed_usd_per_year=500_000),
        ],
        flows=[flow("f", "a", "b", 400)],
    )
    search = Search(scenario, Clock(AMPLE_S), 0)
    BranchAndCut(search).advance(5)
    assert 500_000 < search.bound_usd <= placer.solve(scenario).cost.total_usd_per_year


@pytest.fixture
def shortlisting(monkeypatch):
    monkeypatch.setattr(Moves, "MOST_CAMPUSES_TO_KEEP_ALL", 0)
    monkeypatch.setattr(Moves, "FEW_CAMPUSES", 0)


def three_prices(**more):
    """A load of 0.9 MW, and campuses of 1 MW in rising order of price. Only `c` is near the gateway."""
    return world(
        campuses=[campus(name, power_mw=1, energy_usd_per_mwh=50 + n) for n, name in enumerate("abc")],
        junctions=[junction("gate")],
        routes=[route(name, name, "gate", km) for name, km in zip("abc", (150, 150, 10), strict=True)],
        loads=[{"id": "x", "it_mw": 0.9}],
        **more,
    )


def test_the_shortlist_has_the_cheapest_campus_and_the_runner_up(shortlisting):
    search = Search(three_prices(), Clock(AMPLE_S), 0)
    groups = aggregation.all_groups(search.horizon)
    assert shortlisted(search, groups, ()) == [("a",), ("b",)]
    assert shortlisted(search, groups, ["c"]) == groups


@pytest.mark.parametrize("max_rtt_ms", [None, 0.5], ids=["dearer", "impossible"])
def test_a_shortlist_without_the_best_campus_misleads_neither_the_bound_nor_the_search(
    shortlisting, max_rtt_ms
):
    scenario = three_prices(flows=[flow("out", "x", "gate", 400, max_rtt_ms=max_rtt_ms)])
    search, best = staged(scenario, 0, 1), placer.solve(scenario)
    assert [row.campus for row in best.placements] == ["c"]
    assert search.bound_usd <= best.cost.total_usd_per_year + CENT
    assert [row.campus for row in search.plan.placements] == ["c"]


def test_a_failure_of_the_second_process_is_a_fault(monkeypatch):
    monkeypatch.setattr(second_core, "serve", second_processes.exiting)
    remote = RemoteBranchAndCut(Search(region(0), Clock(AMPLE_S), 0))
    wait_for(lambda: remote.done)
    with pytest.raises(SolverFault, match="code 7"):
        remote.close()


def test_a_second_process_that_ends_ahead_of_its_answers_is_no_fault(monkeypatch):
    monkeypatch.setattr(second_core, "serve", second_processes.hasty)
    search = Search(region(0), Clock(AMPLE_S), 0)
    with closing(RemoteBranchAndCut(search)) as remote:
        wait_for(lambda: remote.done)
    assert search.bound_usd == 7


def test_one_thread_gives_the_same_checked_plan_every_time():
    scenario = placer.load(Path(__file__).parents[2] / "benchmarks/small/scenario.yaml")
    one, two = (placer.solve(scenario, gap=0.01, threads=1, time_limit_s=10 * AMPLE_S) for _ in range(2))
    assert one.hops and (one.placements, one.hops, one.cost) == (two.placements, two.hops, two.cost)
    assert one.status == "optimal" and placer.check(scenario, one).ok
    assert one.cost.committed_usd_per_year < one.cost.bound_usd_per_year < one.cost.total_usd_per_year
