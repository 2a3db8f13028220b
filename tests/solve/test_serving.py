"""Inference: where decode and prefill run, and the KV circuits between them."""

import pytest
from builders import campus, junction, route
from pytest import approx
from solve.support import demand, gpus, lit, optimum, rates, service, wavelengths, world

import placer


def served(service, requests_per_s=100, **tables):
    """Users at a dear campus, 10 ms from one where each GPU costs 1,752 USD less to run."""
    sites = {
        "campuses": [campus("city", energy_usd_per_mwh=250), campus("dam")],
        "routes": [route("long", "city", "dam", 100, rtt_ms=10)],
        "demand": [demand("city", requests_per_s)],
    }
    return world(inference=[service], **sites | tables)


def stages(plan):
    return gpus(plan, "prefill"), gpus(plan, "decode")


def test_with_no_limit_on_reach_all_goes_to_cheap_power():
    plan = optimum(served(service()))
    assert (stages(plan), plan.hops) == (({"dam": 200}, {"dam": 100}), ())
    assert (plan.serving[0].user_rtt_ms, plan.serving[0].ttft_ms) == (10, approx(260))


def test_decode_stays_in_reach_and_prefill_sends_its_cache():
    # Prefill at the dam saves 350,400 USD, and its 1,024 Gb/s cost 34,000.
    plan = optimum(served(service(max_user_rtt_ms=5)))
    assert stages(plan) == ({"dam": 200}, {"city": 100})
    assert rates(plan, "kv") == {("dam", "city"): approx(1024)}
    # Prefill, the way there, and the last of 16 layers of a 10 ms transfer.
    (row,) = plan.serving
    assert (row.ttft_ms, row.circuit) == (approx(250 + 5 + 10 / 16), plan.circuits[0].id)


def test_too_little_prefill_to_pay_for_a_circuit_stays_with_decode():
    # It would save 17,520 USD.
    assert stages(optimum(served(service(max_user_rtt_ms=5), 5))) == ({"city": 10}, {"city": 5})


@pytest.mark.parametrize(
    ("ttft_ms", "prefill_at", "count"), [(256, "dam", 2), (255.1, "dam", 8), (254, "city", 0)]
)
def test_a_tight_ttft_buys_a_faster_circuit_and_then_keeps_prefill_local(ttft_ms, prefill_at, count):
    # With 0.1 ms to spare, a layer's 0.64 Gbit need 6,400 Gb/s.
    plan = optimum(served(service(ttft_ms=ttft_ms + 1e-6)))
    assert (stages(plan), wavelengths(plan)) == (({prefill_at: 200}, {"city": 100}), count)


def two_ways(fast_usd):
    fast = route("short", "city", "dam", 100, rtt_ms=6, fixed_usd_per_year=fast_usd)
    return [route("long", "city", "dam", 100, rtt_ms=10), fast]


@pytest.mark.parametrize(("fast_usd", "used", "count"), [(10_000, "short", 2), (14_000, "long", 8)])
def test_ttft_weighs_a_shorter_route_against_a_faster_circuit(fast_usd, used, count):
    plan = optimum(served(service(ttft_ms=255.100001, max_user_rtt_ms=5), routes=two_ways(fast_usd)))
    assert (lit(plan), wavelengths(plan)) == ({used}, count)


def test_a_spare_kv_path_may_be_too_slow_for_the_ttft():
    protected = service(ttft_ms=254, max_user_rtt_ms=5, survive_fraction=1)
    paths = optimum(served(protected, routes=two_ways(0))).circuits[0].paths
    assert [(path.rtt_ms, path.role) for path in paths] == [(6, "working"), (10, "spare")]


@pytest.mark.parametrize(("far_requests_per_s", "count"), [(1, 2), (20, 8)])
def test_users_with_little_ttft_to_spare_prefill_locally_unless_they_are_many(far_requests_per_s, count):
    # The suburb's users would need 6 more wavelengths, or 12,000 USD; each request/s saves 3,504.
    tables = {
        "junctions": [junction("suburb")],
        "routes": [route("long", "city", "dam", 100, rtt_ms=10), route("s", "suburb", "city", 10, rtt_ms=2)],
        "demand": [demand("city", 100), demand("suburb", far_requests_per_s)],
    }
    plan = optimum(served(service(ttft_ms=257.100001, max_user_rtt_ms=5), **tables))
    assert wavelengths(plan) == count
    assert gpus(plan, "prefill").get("city", 0) == (2 if far_requests_per_s == 1 else 0)


def test_near_users_share_the_fast_circuit_that_far_users_need():
    # The suburb can use only the short route, at 6,400 Gb/s, which has room for the city's 1,024 too.
    tables = {
        "junctions": [junction("suburb")],
        "routes": [*two_ways(0), route("s", "suburb", "city", 10, rtt_ms=2)],
        "demand": [demand("city", 100), demand("suburb", 20)],
    }
    plan = optimum(served(service(ttft_ms=255.100001, max_user_rtt_ms=5), **tables))
    assert (gpus(plan, "prefill"), len(plan.circuits), wavelengths(plan)) == ({"dam": 240}, 1, 8)


def test_cache_hits_leave_too_little_prefill_to_move():
    # 10 GPUs are left, and the whole cache would still have to cross.
    plan = optimum(served(service(max_user_rtt_ms=5, prefix_cache_hit=0.95)))
    assert stages(plan) == ({"city": 10}, {"city": 100})


def test_utilisation_adds_gpus_bandwidth_and_a_queue():
    # At half load the mean wait is half a prefill.
    plan = optimum(served(service(max_user_rtt_ms=5, utilisation=0.5)))
    assert stages(plan) == ({"dam": 400}, {"city": 200})
    assert rates(plan, "kv") == {("dam", "city"): approx(2048)}
    (row,) = plan.serving
    assert row.tail_ttft_ms > row.ttft_ms == approx(125 + 250 + 5 + 5 / 16)


def test_demand_is_split_when_the_cheap_campus_is_full():
    campuses = [campus("city", energy_usd_per_mwh=250), campus("dam", power_mw=0.18)]
    plan = optimum(served(service(), campuses=campuses))
    assert {row.decode_campus: row.requests_per_s for row in plan.serving} == approx({"dam": 60, "city": 40})


def test_gpus_are_rounded_up_on_each_campus():
    # 0.2 and 0.1 of a GPU at each campus are four GPUs, of which two are committed.
    plan = optimum(served(service(max_user_rtt_ms=5), demand=[demand("city", 0.1), demand("dam", 0.1)]))
    assert (plan.cost.items["accelerators"], plan.cost.committed_usd_per_year) == (40_000, 20_000)


def test_estimated_rates_need_more_gpus_for_a_tighter_tpot():
    estimated = {"id": "chat", "llm": "llama-3.1-70b", "accelerator": "h100", "ttft_ms": 1000}
    estimated |= {"prompt_tokens": 2000, "output_tokens": 500}
    easy, tight = (optimum(served(estimated | {"tpot_ms": ms})) for ms in (50, 12))
    assert tight.serving[0].tpot_ms <= 12 < easy.serving[0].tpot_ms <= 50
    assert gpus(tight, "decode")["dam"] > gpus(easy, "decode")["dam"]


def test_a_campus_too_small_for_the_least_gpus_is_left_out():
    # The dam has room for 6 GPUs, which serve 2 requests a second unless a stage needs 8.
    sites = [campus("city", energy_usd_per_mwh=250), campus("dam", power_mw=0.006)]
    loose = served(service(), campuses=sites)
    sliver = optimum(loose)
    strict = loose.with_changes({"inference.chat.min_gpus_per_campus": 8})
    assert stages(sliver) == ({"city": 196, "dam": 4}, {"city": 98, "dam": 2})
    assert stages(optimum(strict)) == ({"city": 200}, {"city": 100})
    assert {violation.rule for violation in placer.check(strict, sliver).violations} == {"serving_gpus"}
