"""What can be bought and run, each worked by hand.

A `gpu` costs 10,000 USD a year, and its 1 kW 438 more at 50 USD/MWh. A `lean` one costs 12,000
and draws 0.5 kW. A request/s of chat takes 2 GPUs for prefill and 1 for decode.
"""

import pytest
from builders import campus, flow, junction, route, scenario
from solve.support import GPU, LLM, demand, gpus, hosts, job, lit, optimum, rates, service, split, world

import placer
from placer.outputs.formats import FORMATS
from placer.solver.candidates.horizon import Horizon
from placer.solver.clock import Clock
from placer.solver.model import fleet
from placer.solver.search import strategy
from placer.solver.search.incumbent import Search

RUNNING = 10_438
LEAN = {"id": "lean", "system_watts": 500, "capex_usd": 60_000}
BY_DAY = [1] * 12 + [0.2] * 12


def mixed(**tables):
    return scenario(llms=[LLM], accelerators=[GPU, LEAN], **tables)


def chat(*demands, a=None, campuses=(), inference=None, **tables):
    sites = [campus("a", **(a or {})), *campuses]
    return world(campuses=sites, inference=[service(**(inference or {}))], demand=list(demands), **tables)


def owned(plan):
    return {row.id: dict(row.gpus) for row in plan.campuses if row.gpus}


def broken(given, plan, **tables):
    """The rules that a plan breaks, with the first row of some tables changed."""
    changed = {
        name: (getattr(plan, name)[0].model_copy(update=each), *getattr(plan, name)[1:])
        for name, each in tables.items()
    }
    return {each.rule for each in placer.check(given, plan.model_copy(update=changed)).violations}


def test_a_stage_is_whole_instances(solved):
    given = chat(demand("a", 10), inference={"prefill_instance_gpus": 8, "decode_instance_gpus": 4})
    plan = solved(given, (24 + 12) * RUNNING)
    assert (gpus(plan, "prefill"), gpus(plan, "decode")) == ({"a": 24}, {"a": 12})
    assert plan.cost.committed_usd_per_year == 360_000
    assert "whole_instances" in broken(given, plan, placements={"gpus": 25})


def test_whole_racks_are_paid_for_and_their_idle_gpus_draw_power(solved):
    given = chat(demand("a", 10), gpu={"rack_gpus": 72, "idle_draw": 0.1}, policy={"whole_racks": True})
    plan = solved(given, 72 * 10_000 + (30 + 4.2) * 438, tight=False)
    assert owned(plan) == {"a": {"gpu": 72}}
    assert plan.campuses[0].power_mw == pytest.approx(0.0342)
    assert "whole_racks" in broken(given, plan, campuses={"gpus": {"gpu": 30}})


def test_whole_racks_keep_a_service_from_filling_a_corner(solved):
    corner = {"power_mw": 0.006, "energy_usd_per_mwh": 0}
    given = chat(
        demand("a", 24),
        campuses=[campus("b", **corner)],
        routes=[route("ab", "a", "b", 100)],
        gpu={"rack_gpus": 72},
    )
    assert hosts(solved(given, 72 * 10_000 + 66 * 438), "chat") == {"a", "b"}
    assert hosts(
        solved(given.with_changes({"policy.whole_racks": True}), 72 * RUNNING, tight=False), "chat"
    ) == {"a"}


def test_a_service_takes_the_dearer_lean_gpus_only_as_far_as_power_is_short(solved):
    # 30 GPUs in 25 kW: x + y = 30 and x + y / 2 = 25.
    tables = {"inference": [service(accelerator=["gpu", "lean"])], "demand": [demand("a", 10)]}
    plan = solved(
        mixed(campuses=[campus("a", power_mw=0.025)], **tables), 20 * 10_000 + 10 * 12_000 + 25 * 438
    )
    assert owned(plan) == {"a": {"gpu": 20, "lean": 10}}
    assert plan.cost.committed_usd_per_year == 300_000


def test_a_measured_rate_may_differ_by_accelerator(solved):
    row = service(accelerator=["gpu", "lean"], decode_tokens_per_s_per_gpu={"gpu": 100, "lean": 200})
    given = mixed(campuses=[campus("a")], inference=[row], demand=[demand("a", 10)])
    plan = solved(given, 20 * RUNNING + 5 * 12_219)
    assert {(each.stage, each.accelerator, each.gpus) for each in plan.placements} == {
        ("prefill", "gpu", 20),
        ("decode", "lean", 5),
    }
    assert "serving_gpus" in broken(given, plan, serving={"decode_accelerator": "gpu"})


def either_job(**campus_fields):
    """1,000 `gpu` or 500 `lean` make its tokens in the days; at 96% and in replicas of 4, 1,044 or 524."""
    rate = 1_750_000 / 12 / 1000
    row = job(
        accelerator=["gpu", "lean"],
        gpus=None,
        step_s=None,
        tokens=rate * 1000 * 86_400 * 9.999,
        deadline_days=10,
        tokens_per_s_per_gpu={"gpu": rate, "lean": 2 * rate},
    )
    return mixed(campuses=[campus("a", **campus_fields)], training=[row])


def test_a_job_takes_the_accelerator_that_does_its_tokens_cheapest(solved):
    plan = solved(either_job(), 524 * 12_219)
    assert (plan.training[0].accelerator, owned(plan)) == ("lean", {"a": {"lean": 524}})
    assert plan.cost.committed_usd_per_year == 524 * 12_000


def test_a_campus_has_only_what_it_can_house(solved):
    assert solved(either_job(accelerators=["gpu"]), 1044 * RUNNING).training[0].accelerator == "gpu"
    assert "housing" in broken(either_job(accelerators=["gpu"]), placer.solve(either_job()))


def test_buildings_outweigh_cheaper_energy_beyond_those_that_stand(solved):
    # A new MW at a costs 438,000 and 1.5M / 15; one at b 525,600.
    sites = [
        campus("a", build_usd_per_it_mw=1.5e6, built_it_mw=4),
        campus("b", energy_usd_per_mwh=60, power_mw=5),
    ]
    given = world(campuses=sites, loads=[{"id": "x", "it_mw": 10, "splittable": True}])
    plan = solved(given, 5 * 438_000 + 100_000 + 5 * 525_600)
    assert plan.cost.items["buildings"] == pytest.approx(100_000)
    assert plan.cost.committed_usd_per_year == pytest.approx(100_000)
    assert "buildings" in broken(given, plan, campuses={"built_it_mw": 4.5})


def test_buildings_are_paid_for_after_their_load_has_gone(solved):
    given = world(
        periods=[2027, 2028],
        campuses=[campus("a", build_usd_per_it_mw=1.5e6)],
        loads=[{"id": "x", "it_mw": {2027: 10, 2028: 4}}],
    )
    plan = solved(given, 7 * 438_000 + 1_000_000)
    assert [row.built_it_mw for row in plan.campuses] == [10, 10]
    assert [row.capital_usd for row in plan.periods] == [15e6, 0]


def test_a_fleet_is_sized_for_the_busiest_hour_and_pays_for_the_mean(solved):
    plan = solved(chat(demand("a", 10, hourly=BY_DAY)), 30 * 10_000 + 18 * 438)
    assert (plan.campuses[0].power_mw, plan.campuses[0].mean_power_mw) == pytest.approx((0.03, 0.018))


def two_time_zones(**inference):
    """Each has 10 requests/s by its day and 2 by its night."""
    demands = demand("a", 10, hourly=BY_DAY), demand("b", 10, hourly=BY_DAY, utc_offset=12)
    return chat(
        *demands,
        campuses=[campus("b")],
        routes=[route("ab", "a", "b", 1000)],
        day=[0, 12],
        inference=inference,
    )


def test_users_in_two_time_zones_share_a_fleet_where_their_rtt_allows(solved):
    shared = solved(two_time_zones(), 36 * RUNNING)
    assert sum(each["gpu"] for each in owned(shared).values()) == 36
    apart = solved(two_time_zones(ttft_ms=254), 60 * 10_000 + 36 * 438)
    assert {row.gpus_by_slice for row in apart.placements if row.stage == "decode"} == {(10, 2), (2, 10)}
    assert "demand" in broken(
        two_time_zones(), apart, serving={"requests_per_s": 10, "requests_per_s_by_slice": (10, 10)}
    )


def test_preemptible_work_runs_on_the_gpus_that_the_night_leaves_idle(solved):
    def with_hours(hours):
        work = {"id": "batch", "accelerator": "gpu", "gpu_hours_per_day": hours}
        return chat(demand("a", 10, hourly=BY_DAY), day=[0, 12], preemptible=[work])

    plan = solved(with_hours(24 * 12), 30 * RUNNING)
    assert [row.gpus_by_slice for row in plan.placements if row.workload == "batch"] == [
        pytest.approx((0, 24))
    ]
    assert owned(solved(with_hours(24 * 14), 32 * RUNNING)) == {"a": {"gpu": 32}}
    assert "placement" in broken(with_hours(24 * 14), plan)


def test_preemptible_work_takes_the_hours_of_cheap_energy(solved):
    work = {"id": "batch", "accelerator": "gpu", "gpu_hours_per_day": 120}
    site = campus("a", energy_hourly=[1.5] * 12 + [0.5] * 12, installed_gpus={"gpu": 10})
    plan = solved(world(campuses=[site], day=[0, 12], preemptible=[work]), 10 * 438 / 2 * 0.5)
    assert plan.campuses[0].power_mw_by_slice == pytest.approx((0, 0.01))


def test_a_fabric_follows_the_gpus_on_the_smaller_side(solved):
    # At best 596 + 404 GPUs; 404 × 10 Gb/s is 6 wavelengths.
    given = split(job(gbps_per_gpu=10), campuses=[campus("a", power_mw=0.597), campus("b", power_mw=0.59)])
    plan = solved(given, 1000 * RUNNING + 6 * 2000 + 10_000 + 20_000, tight=False)
    assert list(rates(plan, "training").values()) == [pytest.approx(10 * min(gpus(plan).values()))]
    assert "fabric" in broken(given, plan, circuits={"gbps": 3000})


def rollouts():
    """The job takes 145,833 tokens/s, which is 69.4 requests/s: 139 + 70 GPUs. Its weights are 2,000 Gbit."""
    sites = [campus("a", power_mw=1), campus("b", power_mw=0.12), campus("c", power_mw=0.12)]
    routes = [route("ab", "a", "b", 100), route("ac", "a", "c", 100)]
    row = service(rollouts_for="job", max_staleness_s=2, precision="bf16")
    return world(campuses=sites, routes=routes, training=[job(campuses=["a"])], inference=[row])


def test_each_campus_of_rollouts_gets_the_whole_weights_in_time(solved):
    plan = solved(rollouts(), 1209 * RUNNING + 2 * (2 * 2000 + 30_000), tight=False)
    assert rates(plan, "weights") == pytest.approx({("a", "b"): 1000, ("a", "c"): 1000})
    assert "staleness" in broken(rollouts().with_changes({"inference.chat.max_staleness_s": 1}), plan)


def test_a_flow_may_go_whole_to_each_campus(solved):
    def feeding(**fields):
        return world(
            campuses=[campus("a", power_mw=5), campus("b", power_mw=5)],
            junctions=[junction("j")],
            routes=[route("ja", "j", "a", 100), route("jb", "j", "b", 100)],
            loads=[{"id": "x", "it_mw": 10, "splittable": True}],
            flows=[flow("f", "j", "x", 1600, **fields)],
        )

    halves = solved(feeding(), 4_380_000 + 2 * 32_000, tight=False)
    assert rates(
        solved(feeding(each_campus=True), 4_380_000 + 2 * 34_000, tight=False), "flow"
    ) == pytest.approx({("j", "a"): 1600, ("j", "b"): 1600})
    assert "flow" in broken(feeding(each_campus=True), halves)


def abroad(*routes, **fields):
    """The short way from a to b, for 32,000, passes a junction abroad."""
    junctions = [junction("a"), junction("b"), junction("j", tags=["abroad"])]
    short = [route("aj", "a", "j", 50), route("jb", "j", "b", 50)]
    return scenario(junctions=junctions, routes=[*short, *routes], flows=[flow("f", "a", "b", 800, **fields)])


def test_traffic_keeps_off_tagged_nodes_and_routes(solved):
    ways = route("sea", "a", "b", 110, tags=["sea"]), route("home", "a", "b", 190)
    short = solved(abroad(*ways), 32_000, tight=False)
    assert lit(solved(abroad(*ways, avoid_tags=["abroad"]), 38_000, tight=False)) == {"sea"}
    assert lit(solved(abroad(*ways, avoid_tags=["abroad", "sea"]), 46_000, tight=False)) == {"home"}
    assert "residency" in broken(abroad(*ways, avoid_tags=["abroad"]), short)


def test_one_flow_that_stays_at_home_does_not_raise_the_bound_for_another(solved):
    # Of 250 wavelengths, 224 fill 7 pairs on the short way. The rest share the pair at home.
    given = abroad(route("home", "a", "b", 390), avoid_tags=["abroad"])
    given = given.with_changes({"flows.g": {"from": "a", "to": "b", "gbps": 200_000}})
    solved(given, 250 * 2000 + 7 * 30_000 + 39_000 + 20_000 + 15_000 + 2000, tight=False)


@pytest.mark.parametrize("b_usd_per_mwh, b_is_local", [(50, True), (50.5, False)])
def test_at_equal_cost_and_only_then_users_go_to_the_nearer_campus(solved, b_usd_per_mwh, b_is_local):
    far = campus("b", energy_usd_per_mwh=b_usd_per_mwh)
    given = chat(demand("a", 10), demand("b", 20), campuses=[far], routes=[route("ab", "a", "b", 500)])
    served = {(row.demand, row.decode_campus) for row in solved(given, 90 * RUNNING).serving}
    assert served == {("at-a", "a"), ("at-b", "b" if b_is_local else "a")}


def test_users_of_two_full_campuses_do_not_cross(solved):
    far = campus("b", energy_usd_per_mwh=100, power_mw=0.03)
    given = chat(
        demand("a", 10),
        demand("b", 10),
        a={"power_mw": 0.03},
        campuses=[far],
        routes=[route("ab", "a", "b", 500)],
    )
    assert {row.user_rtt_ms for row in solved(given, 60 * RUNNING + 30 * 438).serving} == {0}


def test_the_bound_prices_a_fabric_by_how_far_each_gpu_is_from_the_middle():
    sites = [campus(id, power_mw=0.4) for id in "abc"]
    routes = [route("ab", "a", "b", 10), route("bc", "b", "c", 100)]
    given = split(job(gbps_per_gpu=1000, min_efficiency=0.5), campuses=sites, routes=routes)
    (options,) = next(iter(Horizon(given).jobs.values())).values()
    (sized,) = options.sized.values()
    chain = next(each for each in options.layouts_on("abc") if set(each.links) == {("a", "b"), ("b", "c")})
    near, far = (options.inputs.price_bounds.rate(*ends, options.sla) for ends in ("ab", "bc"))
    near_usd, far_usd = (each.optics_usd + each.fiber_usd for each in (near, far))
    # b and a hold 400 GPUs each, which leaves 200 for c.
    fabric_usd = 1000 * (400 * near_usd + 200 * far_usd)
    delays = chain.delays(options.inputs.price_bounds.rtt_ms.shortest)
    lost_usd = sized.usd_per_s * chain.variant.penalty.latency_s(delays)
    assert far_usd > near_usd
    assert options.lower_bound_usd(chain, 1) == pytest.approx(fabric_usd + lost_usd)


def test_a_mixed_fleet_with_a_day_is_drilled_at_its_peak_and_written_in_every_format():
    rates = {"prefill_tokens_per_s_per_gpu": {"gpu": 500, "lean": 1000}}
    rates["decode_tokens_per_s_per_gpu"] = {"gpu": 100, "lean": 200}
    sites = [campus("a", accelerators=["lean"]), campus("b", accelerators=["gpu"])]
    given = mixed(
        day=[0, 12],
        campuses=sites,
        routes=[route("ab", "a", "b", 100)],
        inference=[service(accelerator=["gpu", "lean"], max_user_rtt_ms=0.5, **rates)],
        demand=[demand("a", 10, hourly=BY_DAY), demand("b", 4, hourly=BY_DAY[::-1])],
        preemptible=[{"id": "spare", "accelerator": "lean", "gpu_hours_per_day": 24}],
    )
    plan = placer.solve(given)
    lost = placer.studies.drill(given, plan).failures.set_index("failure").requests_lost_per_s
    # Until noon, a serves 10 requests/s and b 0.8. The 4 + 1 GPUs that b then runs have room for 0.2 more.
    assert lost["campus a"] == pytest.approx(9.8)
    assert lost["campus b"] == pytest.approx(0.8)
    assert all(FORMATS[name].render(plan) for name in ("summary", "report", "geojson", "xlsx", "kml"))


@pytest.mark.parametrize("most_failovers", [0, 500])
def test_each_slice_outlives_the_loss_of_a_campus(solved, monkeypatch, most_failovers):
    # Any two of three campuses serve 10 requests/s by day, on 15 GPUs each, and 2 by night, on 3.
    monkeypatch.setattr(fleet, "MOST_FAILOVERS", most_failovers)
    sites = {
        "campuses": [campus("b"), campus("c")],
        "routes": [route("ab", "a", "b", 10), route("ac", "a", "c", 10)],
    }
    given = chat(
        demand("a", 10, hourly=BY_DAY), day=[0, 12], inference={"survives_campus_loss": True}, **sites
    )
    solved(given, 45 * 10_000 + (45 + 9) / 2 * 438)


def test_a_job_with_a_choice_of_accelerators_is_told_that_no_route_joins_its_campuses():
    # The leanest takes 0.262 MW.
    given = either_job(power_mw=0.2).with_changes({"campuses.b": campus("b", power_mw=0.2)})
    assert "connectivity" in {each.limit for each in placer.solve(given).diagnosis}


def either_service(**campus_fields):
    tables = {"inference": [service(accelerator=["gpu", "lean"])], "demand": [demand("a", 10)]}
    return mixed(campuses=[campus("a", **campus_fields)], **tables)


def test_a_rule_counts_only_its_stages_and_accelerators(solved):
    given = either_service()
    ruled = given.with_rules({"r": placer.total("gpus", stages="prefill", accelerators="gpu") <= 5})
    assert owned(solved(ruled, 15 * RUNNING + 15 * 12_219)) == {"a": {"gpu": 15, "lean": 15}}
    assert not placer.check(ruled, placer.solve(given)).ok


def test_a_rule_holds_only_in_its_slices(solved):
    sites = {"campuses": [campus("b", energy_usd_per_mwh=60)], "routes": [route("ab", "a", "b", 100)]}
    given = chat(demand("a", 10, hourly=BY_DAY), day=[0, 12], **sites)
    rule = {"terms": [{"quantity": "gpus", "campuses": ["a"]}], "at_most": 6}
    assert owned(solved(given.with_rules({"r": rule | {"slices": [12]}}), 30 * 10_000 + 18 * 438)) == {
        "a": {"gpu": 30}
    }
    assert not placer.check(given.with_rules({"r": rule | {"slices": [0]}}), placer.solve(given)).ok


def test_the_largest_service_takes_the_lean_gpus():
    given = either_service(power_mw=0.03)
    plan = placer.studies.largest(given, "chat")
    assert (plan.largest.size, plan.largest.bound) == pytest.approx((20, 20), rel=1e-4)
    assert owned(plan) == {"a": {"lean": 60}} and placer.check(given, plan).ok


def test_the_largest_service_shares_its_fleet_between_time_zones():
    # Peaks of 20 requests/s in all never come to more than 12 at once, which take 36 GPUs.
    given = two_time_zones().with_changes({"campuses.a.power_mw": 0.036, "campuses.b.power_mw": 0.036})
    plan = placer.studies.largest(given, "chat")
    assert (plan.largest.size, plan.largest.bound) == pytest.approx((40, 40), rel=1e-4)
    assert placer.check(given, plan).ok


def test_a_decision_may_name_the_accelerator_of_a_stage():
    decided = {"workload": "chat", "campus": "a", "stage": "decode", "accelerator": "lean", "gpus": 10}
    plan = placer.studies.evaluate(either_service(), [decided])
    assert plan.cost.total_usd_per_year == pytest.approx(20 * RUNNING + 10 * 12_219)
    assert plan.evaluation.best.total_usd_per_year == pytest.approx(30 * RUNNING)


def test_a_change_of_accelerator_in_place_moves_nothing():
    earlier = placer.solve(either_service())
    given = either_service(power_mw=0.025)
    plan = placer.studies.replan(given, earlier)
    assert owned(plan) == {"a": {"gpu": 20, "lean": 10}} and placer.check(given, plan).ok
    assert plan.moved_it_mw == 0


@pytest.mark.parametrize(
    "fetching",
    [
        {"rollouts_for": "job", "max_staleness_s": 2},
        {"expert_shards_from": "a", "expert_shard_deadline_s": 0.8},
    ],
)
def test_weights_between_pinned_campuses_are_paid_for_once(solved, fetching):
    # 1,000 Gb/s either way, on 2 wavelengths. Rollouts add 209 GPUs.
    given = world(
        llm={"experts": 8, "expert_parameters": 50e9} if "expert_shards_from" in fetching else None,
        campuses=[campus("a"), campus("b")],
        routes=[route("ab", "a", "b", 100)],
        training=[job(campuses=["a"])],
        inference=[service(precision="bf16", campuses=["b"], **fetching)],
        demand=[demand("b", 10)],
    )
    solved(given, (1030 + 209 * ("rollouts_for" in fetching)) * RUNNING + 34_000, tight=False)


def test_the_idle_gpus_of_a_rack_count_towards_a_least_power():
    # 1,000 GPUs draw 1 MW, and the 8 more that fill 14 racks 4 kW.
    given = world(
        gpu={"rack_gpus": 72, "idle_draw": 0.5},
        policy={"whole_racks": True},
        campuses=[campus("a")],
        training=[job()],
    )
    ruled = given.with_rules({"r": placer.total("power_mw") >= 1.003})
    assert optimum(ruled).cost.total_usd_per_year == pytest.approx(1008 * 10_000 + 1004 * 438)
    search = Search(ruled, Clock(30), 0)
    strategy.solve_roughly(search)
    assert search.bound_usd == pytest.approx(1003 * 438)


def test_an_hour_of_one_gpu_makes_a_host(solved):
    work = {"id": "batch", "accelerator": "gpu", "gpu_hours_per_day": 1}
    given = world(campuses=[campus("a")], preemptible=[work])
    solved(given.with_rules({"r": placer.total("hosts") >= 1}), 10_000 + 438 / 24, tight=False)


def test_no_gpus_in_any_slice_make_no_host():
    given = chat(demand("a", 10), campuses=[campus("b")], day=[0, 12])
    plan = placer.solve(given)
    empty = {"campus": "b", "gpus": 1, "it_mw": 0.001, "gpus_by_slice": (0, 0)}
    plan = plan.model_copy(
        update={"placements": (*plan.placements, plan.placements[0].model_copy(update=empty))}
    )
    assert "placement" in broken(given.with_rules({"r": placer.total("hosts") >= 2}), plan)


def test_a_service_that_no_campus_can_house_is_told_so():
    plan = placer.solve(chat(demand("a", 10), a={"accelerators": ["h100"]}))
    assert [each.limit for each in plan.diagnosis] == ["housing"]


def test_the_largest_job_is_on_the_first_accelerator_that_can_be_housed():
    given = either_job(power_mw=0.3, accelerators=["lean"])
    plan = placer.studies.largest(given, "job")
    assert (owned(plan), plan.largest.bound) == ({"a": {"lean": 600}}, 600) and placer.check(given, plan).ok
    assert any("for lean alone" in each for each in plan.warnings)
