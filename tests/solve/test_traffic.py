"""The traffic that a placement causes, and how it shares hops."""

import pytest
from builders import campus, flow, junction, route, scenario
from pytest import approx
from solve.support import demand, hosts, job, network_usd, optimum, rates, service, split, wavelengths, world

PAIR = {"campuses": [campus("a"), campus("b")], "routes": [route("ab", "a", "b", 100)]}
# One MW costs 43,800 USD less at b.
CHEAP_B = PAIR | {"campuses": [campus("a"), campus("b", energy_usd_per_mwh=45)]}


@pytest.mark.parametrize(
    ("policy", "count"),
    [
        ({}, 8),
        ({"frontend_oversubscription": 2}, 5),  # 4,800 / 2 + 1,600
        ({"backend_oversubscription": 2}, 7),  # 4,800 + 1,600 / 2
        ({"frontend_oversubscription": 100, "backend_oversubscription": 100}, 3),  # the largest circuit
    ],
)
def test_each_class_has_its_own_oversubscription(policy, count):
    flows = [flow(f"front{n}", "a", "b", 2400) for n in (1, 2)]
    flows += [flow(f"back{n}", "a", "b", 800, traffic_class="backend") for n in (1, 2)]
    assert wavelengths(optimum(scenario(**PAIR, flows=flows, policy=policy))) == count


@pytest.mark.parametrize(("deadline_s", "at"), [(10, "b"), (1, "a")])
def test_a_checkpoint_burst_keeps_a_job_by_its_replica(deadline_s, at):
    # 8,000 Gbit in 10 s cost 32,000 USD, and in 1 s 50,000.
    saved = job(checkpoint_to="a", checkpoint_gb=1000, checkpoint_interval_s=600)
    plan = optimum(world(**CHEAP_B, training=[saved | {"checkpoint_deadline_s": deadline_s}]))
    assert hosts(plan, "job") == {at}
    assert rates(plan, "checkpoint") == ({("b", "a"): approx(800)} if at == "b" else {})


def test_a_split_job_sends_telemetry_in_proportion():
    campuses = [campus("a", power_mw=0.6), campus("b", power_mw=0.4)]
    plan = optimum(split(job(telemetry_to="a", telemetry_gbps_per_1000_gpus=2000), campuses=campuses))
    assert rates(plan, "telemetry") == {("b", "a"): approx(800)}
    assert wavelengths(plan) == 3  # with the job's own 953 Gb/s


@pytest.mark.parametrize(("deadline_s", "at"), [(2, "b"), (0.1, "a")])
def test_expert_shards_keep_a_service_by_their_store(deadline_s, at):
    # 1.2 MW save 52,560 USD at b. 1,600 Gbit in 2 s cost 32,000, and in 0.1 s 70,000.
    fetching = service(expert_shards_from="a", expert_shard_deadline_s=deadline_s)
    experts = {"experts": 50, "expert_parameters": 100e9}
    plan = optimum(world(**CHEAP_B, llm=experts, inference=[fetching], demand=[demand("a", 400)]))
    assert hosts(plan, "chat") == {at}
    assert rates(plan, "expert_shards") == ({("a", "b"): approx(800)} if at == "b" else {})


@pytest.mark.parametrize(("gbps_per_mw", "at"), [(800, "b"), (8000, "a")])
def test_background_traffic_keeps_a_load_at_the_gateway(gbps_per_mw, at):
    # An uplink of 1,600 Gb/s costs 34,000 USD, and one of 8,800 costs 52,000.
    campuses = [campus("a", gateway=True), campus("b", energy_usd_per_mwh=45)]
    policy = {"uplink_gbps": 800, "background_gbps_per_mw": gbps_per_mw}
    plan = optimum(scenario(**PAIR | {"campuses": campuses}, loads=[{"id": "x", "it_mw": 1}], policy=policy))
    assert hosts(plan, "x") == {at}
    assert rates(plan, "uplink") == ({("b", "a"): approx(1600)} if at == "b" else {})


@pytest.mark.parametrize(("flows", "gateway"), [([], "near"), ([flow("f", "a", "far", 400)], "far")])
def test_an_uplink_takes_the_gateway_that_adds_least(flows, gateway):
    plan = optimum(
        scenario(
            campuses=[campus("a"), campus("idle", energy_usd_per_mwh=60)],
            junctions=[junction("near", gateway=True), junction("far", gateway=True)],
            routes=[route("n", "a", "near", 10), route("f", "a", "far", 90), route("i", "a", "idle", 10)],
            loads=[{"id": "x", "it_mw": 1}],
            flows=flows,
            policy={"uplink_gbps": 400},
        )
    )
    assert rates(plan, "uplink") == {("a", gateway): approx(400)}
    assert wavelengths(plan) == 1


def test_the_shares_of_two_split_loads_pair_up_locally():
    # x is 3 : 1 and y 1 : 1 at best, so that only a quarter of the flow crosses.
    campuses = [campus("a", power_mw=4), campus("b", power_mw=1), campus("c", power_mw=1)]
    loads = [
        {"id": "x", "it_mw": 4, "splittable": True, "campuses": ["a", "b"]},
        {"id": "y", "it_mw": 2, "splittable": True, "campuses": ["a", "c"]},
    ]
    routes = [route("ab", "a", "b", 100), route("bc", "b", "c", 100), route("ac", "a", "c", 100)]
    plan = optimum(scenario(campuses=campuses, routes=routes, loads=loads, flows=[flow("f", "x", "y", 3200)]))
    assert rates(plan, "flow") == approx({("a", "c"): 800, ("b", "c"): 800})
    assert network_usd(plan) == 64_000


def test_a_flow_to_a_service_follows_the_gpus_of_both_stages():
    # Users keep 30 GPUs at a and 90 at b.
    plan = optimum(
        world(
            **PAIR,
            inference=[service(ttft_ms=250.1)],
            demand=[demand("a", 10), demand("b", 30)],
            flows=[flow("f", "a", "chat", 3200)],
        )
    )
    assert rates(plan, "flow") == {("a", "b"): approx(2400)}


def test_a_service_without_demand_has_no_traffic():
    plan = optimum(world(**PAIR, inference=[service()], flows=[flow("f", "a", "chat", 800)]))
    assert (plan.placements, plan.circuits) == ((), ())
