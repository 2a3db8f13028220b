"""Rules of one's own, worked by hand. One MW costs 438,000 a year at a, 525,600 at b and 613,200 at c."""

import pickle

import pytest
from builders import campus, flow, junction, route, scenario
from solve.support import demand, gpus, hosts, job, lit, network_usd, service, split, world

import placer
from placer import total
from placer.solver.search import strategy

A, B, C = 438_000, 525_600, 613_200
SWEDEN_40 = total("it_mw", tags="se") <= 0.4 * total("it_mw")
HALF_FROM_ACME = total("pair_km", providers="acme") <= total("pair_km") / 2


def three(*loads, a=None, **tables):
    campuses = [
        campus("a", tags=["se"], **(a or {})),
        campus("b", energy_usd_per_mwh=60, carbon_kg_per_mwh=100),
        campus("c", energy_usd_per_mwh=70),
    ]
    return world(campuses=campuses, loads=list(loads), **tables)


def load(id, it_mw, **fields):
    return {"id": id, "it_mw": it_mw, **fields}


def divisible(**fields):
    return three(load("x", 100, splittable=True), **fields)


def carriers(*routes, **tables):
    """800 Gb/s over acme's 100 km costs 10,000 for the pair, 20,000 for terminals and 2,000 for optics."""
    return scenario(
        junctions=[junction(each) for each in "abj"],
        routes=[route("ab", "a", "b", 100, provider="acme"), *routes],
        flows=[flow("f", "a", "b", 800)],
        **tables,
    )


SPUR = route("aj", "a", "j", 50, provider="zeta")
DETOUR = (SPUR, route("jb", "j", "b", 70, provider="zeta"))
WAVES = {"id": "waves", "routes": ["ab"], "gbps": 400, "usd_per_year": 9000}


def test_not_both_of_two_campuses(solved):
    given = three(load("x", 60), load("y", 50)).with_rules(
        {"not-both": total("hosts", campuses=["a", "b"]) <= 1}
    )
    plan = solved(given, 60 * A + 50 * C)
    assert [(row.id, row.value, row.at_most, row.at_least) for row in plan.rules] == [
        ("not-both", 1, 1, None)
    ]


def test_a_share_of_the_power_in_one_country(solved):
    plan = solved(divisible().with_rules({"sweden-40": SWEDEN_40}), 40 * A + 60 * B)
    assert plan.rules[0].value == pytest.approx(0, abs=1e-6)


def test_a_count_of_hosts_is_of_the_workloads_named(solved):
    # y must be at b, which leaves x free to use a and b only if the count overlooks who hosts what.
    loads = load("x", 150, splittable=True), load("y", 10, campuses=["b"])
    given = three(*loads).with_rules({"off-b": total("hosts", campuses="b", workloads="x") <= 0})
    solved(given, 100 * A + 50 * C + 10 * B)


def test_a_least_count_of_hosts_spreads_the_work(solved):
    given = three(load("x", 30), load("y", 20), load("z", 10)).with_rules({"spread": total("hosts") >= 3})
    solved(given, 30 * A + 20 * B + 10 * C)


def test_a_limit_on_gpus_leaves_whole_replicas():
    sites = [campus("a"), campus("b", energy_usd_per_mwh=500)]
    plan = placer.solve(split(job(), campuses=sites).with_rules({"few": total("gpus", campuses="a") <= 702}))
    assert (plan.status, gpus(plan)) == ("optimal", {"a": 700, "b": 300})


def test_power_is_at_the_meter(solved):
    given = divisible(a={"pue": 1.1}).with_rules({"feeder": total("power_mw", campuses="a") <= 55})
    solved(given, 55 * A + 50 * B)


def test_carbon_is_for_a_year(solved):
    # One MW at b emits 876 tonnes.
    given = divisible(a={"power_mw": 0}).with_rules({"clean": total("carbon_tonnes") <= 8760})
    solved(given, 10 * B + 90 * C)


def test_a_service_buys_idle_gpus_where_only_that_keeps_a_rule(solved):
    # 10 requests/s take 30 GPUs, each 10,000 a year and 1 kW.
    given = world(campuses=[campus("a")], inference=[service()], demand=[demand("a", 10)])
    plan = solved(given.with_rules({"floor": total("gpus") >= 100}), 100 * (10_000 + A / 1000))
    assert sum(row.gpus for row in plan.placements) == 100


def test_half_of_the_fiber_from_one_carrier_takes_the_detour(solved):
    # 120 km need an amplifier: 12,000 + 20,000 + 5,000 + 2,000.
    plan = solved(carriers(*DETOUR).with_rules({"half": HALF_FROM_ACME}), 39_000, proven=False)
    assert lit(plan) == {"aj", "jb"}


def test_idle_fiber_is_lit_where_only_that_keeps_a_rule(solved):
    # Two pairs on the spur, with one wavelength: 2 × (5,000 + 20,000) + 2,000.
    plan = solved(carriers(SPUR).with_rules({"half": HALF_FROM_ACME}), 32_000 + 52_000, proven=False)
    assert {hop.routes: hop.fiber_pairs for hop in plan.hops} == {("ab",): 1, ("aj",): 2}


def far_or_near(**tables):
    """800 Gb/s costs 22,000 and 100 a km. Power is cheapest at a, but only c is within 50 km of j."""
    return three(
        load("x", 10),
        junctions=[junction("j")],
        routes=[route("aj", "a", "j", 100), route("bj", "b", "j", 80), route("cj", "c", "j", 40)],
        flows=[flow("f", "x", "j", 800)],
        **tables,
    )


@pytest.mark.parametrize(
    ("price", "usd"), [({}, 10 * C + 26_000), ({"usd_per_unit_year": 1000}, 10 * A + 32_000 + 50_000)]
)
def test_the_placement_and_its_bound_foresee_a_limit_on_fiber(price, usd, monkeypatch):
    monkeypatch.setattr(strategy, "_whole", lambda search: None)
    given = far_or_near().with_rules({"short": total("pair_km") <= 50}, **price)
    plan = placer.solve(given, gap=0.005, threads=1)
    # The optics at the campus draw a little power too.
    assert plan.status == "optimal" and plan.cost.total_usd_per_year == pytest.approx(usd, abs=100)


def test_a_running_lease_that_breaks_a_rule_carries_nothing_to_move(monkeypatch):
    monkeypatch.setattr(strategy, "_whole", lambda search: None)
    running = {"id": "old", "lease": "waves", "wavelengths": 1}
    given = far_or_near(leases=[WAVES | {"routes": ["bj"], "usd_per_year": 1}], existing_hops=[running])
    plan = placer.solve(given.with_rules({"none": total("leased_gbps") <= 0}), threads=1, time_limit_s=1)
    assert plan.cost is None


def test_a_lease_keeps_a_far_campus_within_a_limit_on_fiber(solved):
    given = far_or_near(leases=[WAVES | {"routes": ["aj"]}]).with_rules({"short": total("pair_km") <= 50})
    assert hosts(solved(given, 10 * A + 18_000, proven=False), "x") == {"a"}


def test_what_one_rule_takes_unused_is_offset_for_another():
    acme = total("leased_gbps", providers="acme")
    given = carriers(SPUR, leases=[WAVES, WAVES | {"id": "spur", "routes": ["aj"]}])
    rules = {"half": acme <= total("leased_gbps") / 2, "signed": acme >= 4000}
    plan = placer.solve(given.with_rules(rules), gap=0.01)
    assert (plan.status, network_usd(plan)) == ("optimal", 20 * 9000)


def test_each_future_has_the_bound_of_its_own_rule(monkeypatch, brief_rerouting):
    monkeypatch.setattr(strategy, "_whole", lambda search: None)
    futures = [
        {"id": "barred", "probability": 0.5, "changes": {"rules.acme.at_most": 0}},
        {"id": "open", "probability": 0.5},
    ]
    rule = {"id": "acme", "terms": [{"quantity": "lit_routes", "providers": ["acme"]}], "at_most": 1}
    given = carriers(*DETOUR, rules=[rule], periods=[2027], future_known_from=2027, futures=futures)
    plan = placer.solve(given.with_changes({"routes.aj.pair_usd_per_km_year": 1000}), threads=1, gap=0.3)
    assert 57_000 / 2 <= plan.cost.bound_usd_per_year <= (84_000 + 32_000) / 2


def test_a_limit_on_lit_routes_takes_the_dear_direct_one(solved):
    given = carriers(*DETOUR).with_changes({"routes.ab.pair_usd_per_km_year": 1000})
    assert network_usd(placer.solve(given)) == 39_000
    solved(given.with_rules({"one": total("lit_routes") <= 1}), 122_000, proven=False)


def test_a_limit_on_leased_capacity_lights_fiber(solved):
    given = carriers(leases=[WAVES])
    assert network_usd(placer.solve(given)) == 18_000
    solved(given.with_rules({"own": total("leased_gbps", providers="acme") <= 400}), 32_000, proven=False)


def test_a_commitment_to_lease_is_taken_unused(solved):
    solved(
        carriers(leases=[WAVES]).with_rules({"signed": total("leased_gbps") >= 2000}), 45_000, proven=False
    )


def test_the_bound_of_a_large_network_counts_a_rule(monkeypatch):
    monkeypatch.setattr(strategy, "_whole", lambda search: None)
    given = carriers(*DETOUR).with_changes({"routes.aj.pair_usd_per_km_year": 1000})
    plan = placer.solve(given.with_rules({"no-acme": total("lit_routes", providers="acme") <= 0}), threads=1)
    assert network_usd(plan) == 84_000
    assert 57_000 <= plan.cost.bound_usd_per_year <= 84_000  # the detour's rent, where ab costs 32,000 in all


@pytest.mark.parametrize(("usd", "at_a"), [(80_000, 100), (90_000, 40)])
def test_a_rule_with_a_price_is_broken_where_that_pays(solved, usd, at_a):
    # Each MW moved to a saves 87,600, and adds 1 to the rule's value.
    given = divisible().with_rules({"sweden-40": SWEDEN_40}, usd_per_unit_year=usd)
    plan = solved(given, at_a * A + (100 - at_a) * B + (at_a - 40) * usd)
    assert plan.cost.items["rules"] == pytest.approx((at_a - 40) * usd, abs=1)
    assert plan.rules[0].usd_per_year == plan.cost.items["rules"]


def test_a_rule_holds_only_in_its_periods(solved):
    given = divisible(periods=[2027, 2028]).with_rules({"sweden-40": SWEDEN_40}, periods=[2028])
    plan = solved(given, (100 * A + 40 * A + 60 * B) / 2)
    assert [row.period for row in plan.rules] == [2028]


def test_the_checker_finds_a_broken_rule_and_a_misreported_value():
    free, given = divisible(), divisible().with_rules({"sweden-40": SWEDEN_40})
    (broken,) = placer.check(given, placer.solve(free)).violations
    assert (broken.rule, broken.subject, broken.excess, broken.unit) == (
        "rule",
        "sweden-40",
        pytest.approx(60),
        "MW",
    )
    plan = placer.solve(given)
    false = plan.model_copy(update={"rules": (plan.rules[0].model_copy(update={"value": -5}),)})
    assert [each.rule for each in placer.check(given, false).violations] == ["reported"]


@pytest.mark.parametrize(
    ("rule", "shortfall", "change"),
    [
        (total("it_mw", campuses=["b", "c"]) <= 20, 30, "rules.r.at_most=50"),
        (total("it_mw", tags="se") >= 120, 20, "rules.r.at_least=100"),
        (total("hosts") <= 1, 1, "rules.r.at_most=2"),
    ],
)
def test_the_diagnosis_names_the_rule_and_a_change_that_works(rule, shortfall, change):
    given = three(load("x", 150, splittable=True)).with_rules({"r": rule, "idle": total("hosts") <= 3})
    plan = placer.solve(given)
    (found,) = [row for row in plan.diagnosis if row.limit == "rule"]
    assert (plan.status, found.subject, found.shortfall, found.changes) == (
        "infeasible",
        "r",
        shortfall,
        (change,),
    )
    assert found.way


def test_the_diagnosis_leaves_a_firm_rule_alone():
    rule = {"terms": [{"quantity": "hosts"}], "at_most": 1, "firm": True}
    plan = placer.solve(three(load("x", 150, splittable=True)).with_rules({"r": rule}))
    assert "power" in {row.limit for row in plan.diagnosis} and all(
        row.limit != "rule" for row in plan.diagnosis
    )


def test_the_diagnosis_names_a_rule_on_the_network():
    plan = placer.solve(carriers().with_rules({"short": total("pair_km") <= 70}))
    assert [(row.limit, row.subject, row.shortfall, row.unit) for row in plan.diagnosis] == [
        ("rule", "short", 30, "pair-km")
    ]


def test_explain_prices_a_rule():
    given = divisible().with_rules({"sweden-40": SWEDEN_40})
    found = placer.studies.explain(given, placer.solve(given))
    (row,) = found.worth[found.worth.limit == "rule"].itertuples()
    assert row.binds and row.changes == {"rules.sweden-40.at_most": "1"}
    assert (row.choices_fixed_usd_per_year, row.re_solved_usd_per_year) == pytest.approx(
        (B - A, B - A), abs=1
    )


def test_a_share_can_be_swept():
    given = divisible().with_rules({"sweden-40": SWEDEN_40})
    runs = placer.studies.sweep(
        given, {"rules.sweden-40.terms.2.factor": [-0.2, -0.7]}, workers=1, progress=False
    )
    assert list(runs.total_usd_per_year) == pytest.approx([20 * A + 80 * B, 70 * A + 30 * B])


def test_rules_are_saved_with_the_plan(tmp_path):
    given = pickle.loads(pickle.dumps(divisible().with_rules({"sweden-40": SWEDEN_40})))
    placer.solve(given).save(tmp_path / "plan.json")
    plan = placer.load_plan(tmp_path / "plan.json")
    assert plan.input["rules"][0]["terms"][1] == {"quantity": "it_mw", "factor": -0.4}
    assert list(plan.table("rules").id) == ["sweden-40"]
    assert hosts(plan, "x") == {"a", "b"}


def test_algebra_gives_the_rule_that_a_file_would():
    terms = [{"quantity": "it_mw", "tags": ["se"]}, {"quantity": "it_mw", "factor": -0.4}]
    typed = divisible(rules=[{"id": "sweden-40", "terms": terms, "at_most": 0}])
    assert divisible().with_rules({"sweden-40": SWEDEN_40}).rules == typed.rules
    assert divisible().with_changes({"rules.sweden-40": SWEDEN_40}).rules == typed.rules
    (rule,) = divisible().with_rules({"r": 10 - sum([total("hosts"), total("hosts")]) / 2 == 8}).rules
    assert ([term.factor for term in rule.terms], rule.at_most, rule.at_least) == ([-0.5, -0.5], -2, -2)


def test_a_chain_of_comparisons_and_a_product_are_refused():
    with pytest.raises(TypeError, match="two rules"):
        divisible().with_rules({"r": 1 <= total("hosts") <= 2})
    with pytest.raises(TypeError, match="linear"):
        total("hosts") * total("it_mw")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (total("it_mw", tags="sw") <= 1, "no campus has the tag 'sw'; choose from se"),
        (total("it_mw", campuses="aa") <= 1, "'aa' is not in campuses; did you mean 'a'?"),
        (total("it_mw", workloads="xx") <= 1, "did you mean 'x'?"),
        (total("it_mw", campuses="b", tags="se") <= 1, "no campus passes its campuses and tags"),
        (total("pair_km", providers="acme") <= 1, "no route or lease has the provider 'acme'"),
        (total("leased_gbps") <= 1, "the scenario has no lease"),
        (total("gpus") <= 1, "for a load, count it_mw"),
        (total("power_mw", workloads="x") <= 1, "power_mw has no filter workloads"),
        (total("it_mw") <= total("it_mw"), "they cancel out"),
        (total("itmw") <= 1, "it_mw"),
        (total("it_mw", stages="decode") <= 1, "has the stage decode"),
        (total("hosts", stages="load") <= 1, "hosts has no filter stages"),
        (total("it_mw", accelerators="h100") <= 1, "runs on h100"),
        (
            {"terms": [{"quantity": "hosts"}], "at_most": 1, "slices": [12]},
            "no slice of the day starts at 12",
        ),
        (
            {"terms": [{"quantity": "hosts"}], "at_most": 1, "firm": True, "usd_per_unit_year": 1},
            "cannot be given with usd_per_unit_year",
        ),
        ({"terms": [{"quantity": "hosts"}]}, "give at_most, at_least or both"),
        ({"terms": [{"quantity": "hosts"}], "at_least": 2, "at_most": 1}, "must be at most at_most"),
        (
            {"terms": [{"quantity": "hosts"}], "at_most": 1, "periods": [2030]},
            "2030 is not one of the periods",
        ),
    ],
)
def test_a_rule_that_names_nothing_is_a_fault_with_a_hint(rule, words):
    with pytest.raises(placer.ScenarioError) as error:
        divisible().with_rules({"r": rule})
    (fault,) = error.value.faults
    assert "rules.r" in fault.row and words in str(fault)
