"""A plan comes whenever an easy one exists."""

import math
from pathlib import Path

import pytest
from builders import campus, flow, route, scenario
from solve.support import job, world

import placer
from benchmarks.generate import generate
from placer.api import from_mapping
from placer.scenario.envelope import envelope
from placer.solver.candidates.horizon import Horizon
from placer.solver.clock import Clock
from placer.solver.mip.highs import Solver
from placer.solver.mip.linear import UNTIL_NONE, Linear
from placer.solver.model.relaxed import RelaxedModel
from placer.solver.search.incumbent import Search
from placer.solver.search.placement.branch_and_cut import BranchAndCut
from placer.solver.search.placement.construction import Construction, Greedy
from placer.solver.search.placement.negotiation import Negotiation
from placer.solver.search.placement.repacking import Repacking
from placer.solver.search.restricted.building import Lessons, build

FAULTS = Path(__file__).parent / "faults"
ROOT = Path(__file__).parents[2]


def constructed(given, most_steps):
    search = Search(given, Clock(math.inf, repeatable=True), 1, threads=1)
    construction = Construction(search)
    construction.place_greedily()
    for _ in range(most_steps):
        if not search.plan:
            construction.step()
    assert placer.check(given, search.plan).ok
    return search.plan


@pytest.mark.parametrize(
    "kind", ["ordinary", "full", "few-pairs", "protected", "leases", "periods", "futures"]
)
def test_a_planted_scenario_gets_a_plan(kind):
    constructed(from_mapping(generate(12, 1, kind=kind)), most_steps=3)


@pytest.mark.parametrize(
    ("kind", "campuses", "seed"),
    [("few-pairs", 12, 2), ("few-pairs", 30, 2), ("full", 30, 1), ("leases", 30, 16)],
)
def test_scarce_pairs_or_power_need_no_long_repair(kind, campuses, seed):
    constructed(from_mapping(generate(campuses, seed, kind=kind)), most_steps=3)


@pytest.mark.parametrize(
    "path", [ROOT / "benchmarks/large-b", FAULTS / "futures-20.json"], ids=lambda path: path.name
)
def test_a_large_scenario_gets_a_plan_at_once(path):
    constructed(placer.load(path), most_steps=2)


@pytest.mark.parametrize(("name", "usd"), [("three", 12_476_600), ("five", 22_988_600)])
def test_only_as_many_loads_cross_a_one_pair_route_as_it_holds(name, usd):
    plan = placer.solve(placer.load(FAULTS / f"bottleneck-{name}.yaml"), threads=1, gap=0.005)
    assert plan.status == "optimal" and plan.cost.total_usd_per_year == pytest.approx(usd, abs=1)


def behind_one_pair(**load):
    """A pair holds 32 × 800 = 25,600 Gb/s, so one of the two loads can have b's cheap power."""
    return scenario(
        campuses=[campus("a"), campus("b", energy_usd_per_mwh=10), campus("c", energy_usd_per_mwh=10)],
        routes=[route("ab", "a", "b", 80, fiber_pairs=1), route("bc", "b", "c", 10)],
        loads=[{"id": name, "it_mw": 1, **load} for name in "xy"],
        flows=[flow(f"to-{name}", "a", name, 16_000) for name in "xy"],
    )


def test_the_bound_counts_pairs():
    search = Search(behind_one_pair(), Clock(math.inf), 0)
    BranchAndCut(search).advance(20)
    # 438,000 at a and 87,600 at b; a pair is 28,000, and 20 wavelengths are 40,000.
    assert 438_000 + 87_600 + 40_000 <= search.bound_usd <= 438_000 + 87_600 + 68_000 + 0.01


def test_the_first_bound_lights_a_route_to_each_campus_that_split_jobs_fill():
    """Two jobs of 1 MW fill four campuses of 0.5 MW. Half of each on each would light half of each route."""

    def first_bound_usd(route_usd):
        given = world(
            campuses=[campus(name, power_mw=0.5) for name in "abcd"],
            junctions=[{"id": "hub", "lon": -97, "lat": 32}],
            routes=[route(name * 2, name, "hub", 10, fixed_usd_per_year=route_usd) for name in "abcd"],
            training=[job(id=name, max_campuses=2) for name in "xy"],
        )
        search = Search(given, Clock(math.inf), 0)
        relaxed = RelaxedModel(search.horizon, search.aggregations(), heuristic=False)
        solver = Solver(relaxed.model, search.objective_usd(relaxed, True), search.clock)
        return Linear(solver, relaxed.separate).solve({}, rounds=UNTIL_NONE).usd

    assert first_bound_usd(200_000) - first_bound_usd(100_000) == pytest.approx(400_000, abs=10)


def test_flows_that_overfill_a_cut_only_together_are_proven_infeasible():
    search = Search(behind_one_pair(campuses=["b", "c"]), Clock(math.inf), 0)
    BranchAndCut(search).advance(20)
    assert search.infeasible


def test_a_repair_moves_a_load_from_behind_a_bottleneck():
    search = Search(behind_one_pair(), Clock(math.inf, repeatable=True), 0)
    (tree_node,) = search.horizon.tree_nodes
    repacking = Repacking(search, {(tree_node, "x"): ("b",), (tree_node, "y"): ("c",)})
    repacking.settle()
    assert repacking.best.overflows
    repacking.move()
    assert not repacking.best.overflows and ("a",) in repacking.best.tree_nodes[tree_node].campuses.values()


def negotiated(given, homes=None):
    search = Search(given, Clock(math.inf, repeatable=True), 1)
    (tree_node,) = search.horizon.tree_nodes
    start = (
        {(tree_node, name): at for name, at in homes.items()} if homes else Greedy(search.horizon).place({})
    )
    negotiation = Negotiation(search, start)
    negotiation.take_turn()
    return {name: at for (_, name), at in negotiation.homes.items()} if negotiation.fits else None


def test_negotiation_packs_what_the_cheapest_power_does_not():
    tight = scenario(
        campuses=[campus("cheap", power_mw=6, energy_usd_per_mwh=10), campus("dear", power_mw=4)],
        loads=[{"id": name, "it_mw": mw} for name, mw in (("x", 4), ("y", 3), ("z", 3))],
    )
    horizon = Horizon(tight)
    assert Greedy(horizon).place({})[horizon.tree_nodes[0], "x"] == ("cheap",)
    assert negotiated(tight) == {"x": ("dear",), "y": ("cheap",), "z": ("cheap",)}


def test_negotiation_moves_nothing_that_fits_and_claims_nothing_that_does_not():
    assert negotiated(behind_one_pair(), {"x": ("c",), "y": ("a",)}) == {"x": ("c",), "y": ("a",)}
    assert negotiated(behind_one_pair(campuses=["b", "c"])) is None


def test_negotiation_brings_loads_to_the_end_of_their_flows():
    # Two flows of 10,000 Gb/s fit the one pair out of a, and three do not.
    homes = negotiated(placer.load(FAULTS / "bottleneck-five.yaml"))
    assert list(homes.values()).count(("a",)) >= 3


def test_two_loads_that_share_a_campus_leave_it_together():
    """40,000 Gb/s must leave b on its one pair of 25,600 as long as either x or y is there."""
    given = scenario(
        campuses=[campus("a"), campus("b"), campus("c")],
        routes=[route("ab", "a", "b", 80, fiber_pairs=1), route("ac", "a", "c", 80)],
        loads=[{"id": name, "it_mw": 1, "campuses": ["b", "c"]} for name in "xy"],
        flows=[flow("in", "a", "x", 40_000), flow("on", "x", "y", 80_000)],
    )
    assert negotiated(given, {"x": ("b",), "y": ("b",)}) == {"x": ("c",), "y": ("c",)}


def test_a_job_that_fills_its_campuses_makes_room_for_its_optics():
    """a and b hold the job's 1 MW exactly, and nothing for the optics between them."""
    campuses = [
        campus("a", power_mw=0.5),
        campus("b", power_mw=0.5),
        campus("c", power_mw=0.6, energy_usd_per_mwh=90),
    ]
    given = world(
        campuses=campuses,
        routes=[route("ab", "a", "b", 10), route("bc", "b", "c", 10)],
        optics=[
            {"id": "o", "gbps": 800, "spacing_ghz": 150, "reach_km": 1000, "capex_usd": 5000, "watts": 30}
        ],
        training=[job(max_campuses=2)],
    )
    assert "c" in constructed(given, most_steps=6).training[0].campuses


def test_the_envelope_has_the_least_power_and_the_most_work_of_any_future():
    futures = [
        {"id": "short", "probability": 0.6, "changes": {"campuses.a.power_mw": 20}},
        {"id": "busy", "probability": 0.4, "changes": {"loads.x.it_mw": 9}},
    ]
    given = scenario(
        periods=[2027, 2028], futures=futures, campuses=[campus("a")], loads=[{"id": "x", "it_mw": 5}]
    )
    hardest = envelope(given).snapshots[-1].scenario
    assert (hardest.campuses[0].power_mw, hardest.loads[0].it_mw) == (20, 9)


def first_attempt(given):
    search = Search(given, Clock(math.inf, repeatable=True), 1, threads=1)
    construction, negotiation = Construction(search), Negotiation(search, {})
    construction.place_greedily()
    negotiation.take_turn()
    return build(search, construction.repaired(1), 0.05, 0.1, Lessons(negotiation.routing))


def test_early_traffic_passes_by_a_campus_that_has_no_power_yet():
    # The hops at b would be the cheapest way from a to c, but their optics draw power.
    given = scenario(
        periods=[2027, 2028],
        optics=[
            {"id": "o", "gbps": 800, "spacing_ghz": 150, "reach_km": 1000, "capex_usd": 5000, "watts": 30}
        ],
        campuses=[campus("a"), campus("b", power_mw={2027: 0, 2028: 10}), campus("c")],
        routes=[route("ab", "a", "b", 80), route("bc", "b", "c", 80), route("ac", "a", "c", 400)],
        flows=[flow("early", "a", "c", 400), flow("late", "a", "b", {2027: 0, 2028: 400})],
    )
    assert first_attempt(given).built


def test_optics_may_grow_with_the_power_of_their_campus():
    """b has 100 W in 2027, for one 30 W optic. The twenty of 2028 would not fit that."""
    given = scenario(
        periods=[2027, 2028],
        optics=[
            {"id": "o", "gbps": 800, "spacing_ghz": 150, "reach_km": 1000, "capex_usd": 5000, "watts": 30}
        ],
        campuses=[campus("a"), campus("b", power_mw={2027: 1e-4, 2028: 10})],
        routes=[route("ab", "a", "b", 80, fiber_pairs=1)],
        flows=[flow("f", "a", "b", {2027: 400, 2028: 16_000})],
    )
    assert [hop.wavelengths for hop in first_attempt(given).built.plan.hops] == [1, 20]


def test_a_first_plan_counts_each_path_at_its_peak_over_the_periods():
    """Chasing cheap power would hold 10,000 Gb/s to each of b and c. With 14,000 more, a pair lacks room."""
    given = scenario(
        periods=[2027, 2028],
        campuses=[
            campus("a"),
            campus("b", energy_usd_per_mwh={2027: 10, 2028: 90}),
            campus("c", energy_usd_per_mwh={2027: 90, 2028: 10}),
        ],
        routes=[route("ab", "a", "b", 80, fiber_pairs=1), route("bc", "b", "c", 10)],
        loads=[{"id": "x", "it_mw": 1, "splittable": True, "campuses": ["b", "c"]}],
        flows=[flow("steady", "a", "b", 14_000), flow("feed", "a", "x", 10_000)],
    )
    assert first_attempt(given).built
