"""A job's links: RTT, transports, jitter, delay spread, and what is left after a failure."""

import pytest
from builders import O800, junction, route
from pytest import approx
from solve.support import job, lit, network_usd, optimum, split, wavelengths

PLAIN = {"id": "plain", "capex_usd_per_gbps": 0, "goodput_fraction": 1, "half_goodput_rtt_ms": 1}
STEADY = {"id": "steady", "capex_usd_per_gbps": 25, "goodput_fraction": 1, "buffer_bdp_fraction": 0.5}


def ways(**rtt_ms):
    """Routes of 100 km from a to b, each 1,000 USD dearer than the last."""
    return [
        route(id, "a", "b", 100, rtt_ms=ms, fixed_usd_per_year=1000 * place)
        for place, (id, ms) in enumerate(rtt_ms.items())
    ]


@pytest.mark.parametrize(("max_rtt_ms", "used"), [(None, "slow"), (5, "fast")])
def test_a_jobs_rtt_limit_picks_the_route(max_rtt_ms, used):
    assert lit(optimum(split(job(max_rtt_ms=max_rtt_ms), routes=ways(slow=10, fast=1)))) == {used}


@pytest.mark.parametrize(("value_usd", "used"), [(120, "slow"), (2400, "fast")])
def test_a_faster_route_is_bought_if_the_time_is_worth_it(value_usd, used):
    # 9 ms a step are worth 90 USD, or 1,800.
    plan = optimum(split(job(gpu_value_usd_per_year=value_usd), routes=ways(slow=10, fast=1)))
    assert lit(plan) == {used}


def test_a_slower_route_needs_more_goodput():
    # The fast route costs more than the 10 − 6 wavelengths that it would save.
    routes = [route("slow", "a", "b", 100, rtt_ms=240), route("fast", "a", "b", 100, fixed_usd_per_year=9000)]
    plan = optimum(split(job(overlap=False), routes=routes))
    assert (lit(plan), wavelengths(plan)) == ({"slow"}, 10)
    assert plan.training[0].least_goodput_gbps == approx(2000 / 0.26)


def test_a_route_that_barely_meets_the_budget_is_still_found():
    # It leaves 5 ms for 200 Gbit: a hundred times the goodput that the fast route, which is full, would need.
    routes = [route("slow", "a", "b", 100, rtt_ms=495), route("fast", "a", "b", 100, fiber_pairs=1)]
    full = {"id": "full", "from": "a", "to": "b", "gbps": 25_600, "max_rtt_ms": 1}
    plan = optimum(split(job(overlap=False), llm={"parameters": 12.5e9}, routes=routes, flows=[full]))
    assert plan.training[0].goodput_gbps == approx(40_000, rel=1e-3)


@pytest.mark.parametrize(("rtt_ms", "transport", "count"), [(1, "plain", 3), (9, "steady", 2)])
def test_a_dear_transport_pays_only_at_a_distance(rtt_ms, transport, count):
    # Steady costs 10 USD on each of 955 Gb/s. Plain needs twice the rate at 1 ms, and ten times at 9.
    either = job(transports=["plain", "steady"])
    plan = optimum(split(either, routes=ways(ab=rtt_ms), transports=[PLAIN, STEADY]))
    assert (plan.training[0].transport, wavelengths(plan)) == (transport, count)
    gbps = 2000 / (2.1 - rtt_ms / 1000)
    assert plan.cost.items["transport"] == approx(10 * gbps if transport == "steady" else 0, rel=1e-3)
    hop = plan.hops[0]
    assert hop.bdp_mb == approx(count * 100 * rtt_ms)
    assert hop.buffer_mb == approx(hop.bdp_mb * (0.5 if transport == "steady" else 1))


@pytest.mark.parametrize(
    ("max_jitter_us", "transport", "used"),
    [(None, "noisy", "slow"), (200, "noisy", "fast"), (50, "steady", "slow")],
)
def test_a_jitter_limit_takes_a_shorter_route_and_then_a_better_transport(max_jitter_us, transport, used):
    noisy = {"id": "noisy", "capex_usd_per_gbps": 0, "goodput_fraction": 1, "jitter_us_per_rtt_ms": 100}
    limited = job(transports=["noisy", "steady"], max_jitter_us=max_jitter_us)
    plan = optimum(split(limited, routes=ways(slow=10, fast=1), transports=[noisy, STEADY]))
    run = plan.training[0]
    assert (run.transport, lit(plan)) == (transport, {used})
    assert run.tail_step_s - run.step_s == approx(2 * run.jitter_us / 1e6, abs=1e-9)


@pytest.mark.parametrize(("spread_ms", "used"), [(None, {"one", "slow"}), (2, {"one", "two"})])
def test_a_delay_spread_limit_picks_the_spare_path(spread_ms, used):
    protected = job(survive_fraction=1, max_delay_spread_ms=spread_ms)
    assert lit(optimum(split(protected, routes=ways(one=1, slow=10, two=2)))) == used


@pytest.mark.parametrize(("spread_ms", "hops"), [(None, 2), (0.1, 3)])
def test_regeneration_counts_towards_the_delay_spread(spread_ms, hops):
    # A hop adds 1 ms, so only regenerating at m matches the fast way to the slow one.
    routes = [route("am", "a", "m", 50, rtt_ms=1), route("mb", "m", "b", 50, rtt_ms=1), *ways(slow=3)]
    tables = {"routes": routes, "junctions": [junction("m")], "optics": [O800 | {"latency_us": 250}]}
    plan = optimum(split(job(survive_fraction=1, max_delay_spread_ms=spread_ms), **tables))
    assert len(plan.hops) == hops


def test_the_latency_of_optics_is_priced_as_lost_time():
    # Its 4 ms would cost 3,333 USD, and the quick optic costs 200 more for each of 4 wavelengths.
    optics = [O800 | {"latency_us": 1000}, O800 | {"id": "quick", "capex_usd": 5500}]
    plan = optimum(split(job(gpu_value_usd_per_year=None), optics=optics))
    assert {hop.optic for hop in plan.hops} == {"quick"}


def test_an_unprotected_job_stops_with_its_link():
    assert optimum(split(job())).training[0].worst_efficiency == 0


def test_efficiency_after_a_failure_buys_a_smaller_second_path():
    # 0.96 needs 4,008 Gb/s in all, and 0.8 needs 667 on each path: still six wavelengths.
    plan = optimum(split(job(overlap=False, min_efficiency_after_failure=0.8), routes=ways(one=1, two=1)))
    assert network_usd(plan) == 2 * 30_000 + 1000 + 6 * 2000
    assert 0.8 - 1e-6 <= plan.training[0].worst_efficiency < 0.96


def test_efficiency_after_a_failure_counts_the_rtt_of_the_spare_path():
    # Alone, the fast path needs 6 wavelengths and the slow one 10.
    strict = job(overlap=False, min_efficiency_after_failure=0.96)
    plan = optimum(split(strict, routes=ways(fast=1, slow=240)))
    assert {hop.routes[0]: hop.wavelengths for hop in plan.hops} == {"fast": 6, "slow": 10}


def test_efficiency_after_a_failure_may_be_the_stricter_limit():
    # 0.1 needs 19 Gb/s, and 0.96 needs 4,008 on each path.
    strict = job(overlap=False, min_efficiency=0.1, min_efficiency_after_failure=0.96)
    assert wavelengths(optimum(split(strict, routes=ways(one=1, two=1)))) == 12
