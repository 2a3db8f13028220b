"""What failures leave of circuits, against figures worked by hand."""

from itertools import product
from math import prod

import pytest
from builders import campus, flow, junction, mapping, route
from check.buildouts import contracts, futures
from check.examples import circuit, hop, loads, network, path, plan, protected
from drill.drilling import ONLY_CUTS, built, chance, cut, drilled, row
from pytest import approx

from placer import ScenarioError
from placer.studies import drill

BRIDGE = {"routes.0.srlg": ["bridge"], "routes.1.srlg": ["bridge"]}


def test_every_route_risk_node_and_campus_fails_in_turn():
    found = drilled(network, None, BRIDGE | {"routes.+": route("unused", "a", "b", 5)}).failures
    assert dict(found[found.kind != "pair"][["failure", "outcome"]].values) == {
        **dict.fromkeys(["route ab", "route as", "route sb", "node s"], "absorbed"),
        **dict.fromkeys(["shared risk bridge", "campus a", "campus b"], "outage"),
        **dict.fromkeys(["route unused", "node a", "node b"], "untouched"),
    }


def test_a_spare_path_takes_over_at_its_own_rtt():
    found = drilled(network)
    effect = row(found.circuit_effects, failure="route ab")
    assert (effect.gbps_left, effect.rtt_ms) == (1600, approx(2.45))
    failure = row(found.failures, failure="route ab")
    assert (failure.hops_down, failure.capacity_left, failure.in_policy) == (("direct",), 1, True)
    assert failure.hours_per_year == approx(8760 * cut(80))


def test_two_paths_are_down_only_together():
    found = drilled(network, **ONLY_CUTS)
    round_down = 1 - (1 - cut(100)) * (1 - cut(150))
    only = row(found.circuits)
    assert 1 - only.availability == approx(cut(80) * round_down)
    assert only.down_minutes_per_year == approx(cut(80) * round_down * 525_600)
    assert only.outages_per_year == approx(
        cut(80) * (1 - round_down) * 0.5 + round_down * (1 - cut(80)) * 0.16
    )


def test_the_likeliest_pairs_are_those_that_take_both_paths():
    found = drill(*built(network), pairs=2).failures
    pairs = found[found.kind == "pair"]
    assert list(pairs.failure) == ["route ab + route sb", "route ab + route as"]
    assert list(pairs.capacity_left) == [0, 0] and not pairs.in_policy.any()
    assert pairs.hours_per_year.iloc[0] == approx(8760 * cut(80) * cut(150))


def test_an_accepted_risk_still_strikes():
    found = drilled(network, None, BRIDGE | {"policy.accepted_srlgs": ["bridge"]}, cuts_per_1000_km_year=0)
    failure = row(found.failures, failure="shared risk bridge")
    assert (failure.outcome, failure.in_policy, failure.routes) == ("outage", False, ("ab", "as"))
    assert 1 - row(found.circuits).availability == approx(chance(0.1, 12))


def test_a_protected_hop_needs_both_of_its_lines_cut():
    found = drilled(protected, **ONLY_CUTS)
    assert row(found.failures, failure="route short").hops_down == ()
    assert row(found.failures, kind="pair").hops_down == ("both",)
    assert 1 - row(found.circuits).availability == approx(cut(80) * cut(120))


def test_a_lease_is_cut_with_its_route_and_a_dark_campus_stops_the_hops_that_end_there():
    found = drilled(loads, cuts_per_1000_km_year=0)
    assert row(found.failures, failure="route bc").gbps_lost == 400 + 160 + 140
    assert row(found.failures, failure="campus b").it_mw_lost == 4
    # Only the circuits that pass through it fall with the node.
    assert set(found.circuit_effects.query("failure == 'node b'").circuit) == {"f-ac", "up-a"}
    assert row(found.circuits, circuit="f-ac").availability == approx(
        (1 - chance(0.2, 8)) * (1 - chance(0.1, 4))
    )
    assert row(found.circuits, circuit="f-ab").availability == 1


def test_fiber_spliced_through_a_dark_campus_stays_lit():
    found = drilled(network, None, {"junctions": [], "campuses.+": campus("s")}).failures
    assert (row(found, failure="campus s").circuits_hit, row(found, failure="node s").circuits_hit) == (0, 1)


def test_a_conduit_is_cut_once_however_many_offers_are_in_it():
    offer = {"id": "iru", "along": "ab", "pair_usd_per_km_year": 1}
    found = drilled(network, None, {"routes.+": offer}, **ONLY_CUTS)
    assert row(found.failures, failure="shared risk conduit:ab").hours_per_year == approx(8760 * cut(80))
    assert row(found.circuits).availability == approx(
        row(drilled(network, **ONLY_CUTS).circuits).availability, abs=1e-14
    )


def test_a_route_may_have_its_own_rate_and_repair_time():
    own = {"routes.0.cuts_per_year": 3, "routes.0.repair_hours": 100, "routes.1.cuts_per_year": 0}
    found = drilled(network, None, own, **ONLY_CUTS)
    assert 1 - row(found.circuits).availability == approx(chance(3, 100) * cut(150))


def test_a_burst_right_has_no_spare():
    found = drilled(contracts, **ONLY_CUTS)
    assert row(found.circuits, kind="burst").availability == approx((1 - cut(50)) ** 2, abs=1e-12)
    assert row(found.failures, failure="route jb").gbps_lost == 800 + 1200


def test_providers_fail_where_a_rate_or_the_policy_asks():
    assert "provider" not in set(drilled(contracts).failures.kind)
    assert (
        row(drilled(contracts, provider_outages_per_year=1).failures, failure="provider q").gbps_lost == 800
    )
    assert row(
        drilled(contracts, None, {"policy.provider_diverse": True}).failures, failure="provider q"
    ).in_policy


def sharing():
    """Two flows of 800 Gb/s share one wavelength: one works on it, and the other has it spare."""
    scenario = mapping(
        policy={"frontend_oversubscription": 2},
        campuses=[campus("a"), campus("b")],
        routes=[route("fast", "a", "b", 10), route("slow", "a", "b", 20)],
        flows=[flow("f", "a", "b", 800), flow("g", "a", "b", 800)],
    )
    return scenario, plan(
        {},
        hops=[hop("fast", "a", "b", ["fast"], 10), hop("slow", "a", "b", ["slow"], 20)],
        circuits=[
            circuit("f", "f", "a", "b", 800, path(["fast"], 800, 10), path(["slow"], 800, 20, "spare")),
            circuit("g", "g", "a", "b", 800, path(["slow"], 800, 20)),
        ],
    )


def test_traffic_that_moves_to_an_oversubscribed_hop_squeezes_its_neighbours():
    found = drilled(sharing)
    assert list(found.circuits.gbps_if_all_send) == [800, 800]
    effects = found.circuit_effects.query("failure == 'route fast'")
    assert sorted(effects[["circuit", "gbps_left", "gbps_if_all_send"]].values.tolist()) == [
        ["f", 800, 400],
        ["g", 800, 400],
    ]
    assert row(found.failures, failure="route fast").outcome == "degraded"


def mesh():
    """Three paths of half the rate. One is protected, and a risk joins its second line to another path."""
    scenario = mapping(
        policy={"protection_switch": "switch"},
        campuses=[campus("a"), campus("b")],
        junctions=[junction("j")],
        routes=[
            route("main", "a", "b", 90),
            route("second", "a", "b", 70, srlg=["duct"]),
            route("aj", "a", "j", 60, srlg=["duct"]),
            route("jb1", "j", "b", 50),
            route("jb2", "j", "b", 40),
        ],
        switches=[{"id": "switch", "loss_db": 1, "capex_usd": 1}],
        flows=[flow("f", "a", "b", 800)],
    )
    hops = [
        hop("main", "a", "b", ["main"], 90, protection_routes=["second"]),
        hop("aj", "a", "j", ["aj"], 60),
    ]
    hops += [hop(id, "j", "b", [id], 50) for id in ("jb1", "jb2")]
    paths = [path(ids, 400, 100) for ids in (["main"], ["aj", "jb1"], ["aj", "jb2"])]
    return scenario, plan({}, hops=hops, circuits=[circuit("c", "f", "a", "b", 800, *paths)])


def test_availability_agrees_with_a_count_of_every_state():
    rates = {"cuts_per_1000_km_year": 3000, "shared_risk_cuts_per_year": 100, "node_outages_per_year": 500}
    chances = [chance(3 * km, 12) for km in (90, 70, 60, 50, 40)] + [chance(100, 12), chance(500, 4)]
    some = full = 0
    for state in product((False, True), repeat=7):
        main, second, aj, jb1, jb2, duct, j = state
        paths = (main or (second and duct)) + (aj and duct and j) * (jb1 + jb2)
        weight = prod(1 - down if up else down for up, down in zip(state, chances, strict=True))
        some, full = some + weight * (paths >= 1), full + weight * (paths >= 2)
    found = row(drilled(mesh, **rates).circuits)
    assert (found.availability, found.full_rate_availability) == approx((some, full))


def test_each_period_of_each_future_is_drilled():
    found = drilled(futures)
    cuts = found.failures.query("failure == 'route ab'")
    assert cuts[["future", "period", "gbps_lost"]].values.tolist() == [
        ["flat", 2027, 800],
        ["flat", 2028, 800],
        ["boom", 2027, 800],
        ["boom", 2028, 2400],
    ]
    assert list(found.totals.probability) == [0.75, 0.75, 0.25, 0.25]


@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), True, None, "soon"])
def test_a_bad_rate_is_refused(value):
    with pytest.raises(ScenarioError, match="repair_hours: must be a number"):
        drilled(network, repair_hours=value)


def test_a_plan_for_another_scenario_is_refused():
    with pytest.raises(ScenarioError, match=r"cannot be drilled.*'sb'"):
        drilled(network, None, {"routes.2.id": "renamed"})
