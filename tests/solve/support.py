"""A job and a service with round numbers, so that each optimum can be worked out on paper.

Over the builders' base, a year costs: 438,000 USD for one MW; 10,000 for one GPU; 2,000 for one 800 Gb/s
wavelength; and for one pair 100 a km, 20,000 for its terminals and 5,000 for each in-line site.
"""

import time

from builders import campus, route, scenario

import placer

GPU = {"id": "gpu", "system_watts": 1000, "capex_usd": 50_000}
LLM = {"id": "llm", "parameters": 125e9, "layers": 16, "hidden_size": 10_000, "heads": 10}


def job(**fields):
    """1 MW: 250 replicas of 4 stages. A step of 12 s is 7 + 3 microbatch times of 1.2 s, and may lose 0.5 s.

    Split by data, it sends 2,000 Gbit, hides 1.6 s of that and waits for one RTT.
    Split in two by pipeline, it sends (7 + 2) × 40 Gbit and waits for 4.5 RTTs.
    Lost time is free, so the least goodput that meets `min_efficiency` is the best.
    """
    row = {
        "id": "job",
        "llm": "llm",
        "accelerator": "gpu",
        "gpus": 1000,
        "tensor_parallel": 1,
        "pipeline_parallel": 4,
        "sequence_tokens": 1000,
        "batch_tokens": 1_750_000,
        "step_s": 12,
        "min_efficiency": 0.96,
        "gpu_value_usd_per_year": 0,
        "strategies": ["data"],
        **fields,
    }
    return {key: value for key, value in row.items() if value is not None}


def service(**fields):
    """Each request/s takes 2 GPUs for a prefill of 250 ms, 1 for decode and 10.24 Gb/s of KV cache."""
    return {
        "id": "chat",
        "llm": "llm",
        "accelerator": "gpu",
        "prompt_tokens": 2000,
        "output_tokens": 100,
        "prefill_tokens_per_s_per_gpu": 1000,
        "decode_tokens_per_s_per_gpu": 100,
        "ttft_ms": 1000,
        "tpot_ms": 50,
        **fields,
    }


def demand(node, requests_per_s, **fields):
    return {"id": f"at-{node}", "service": "chat", "node": node, "requests_per_s": requests_per_s, **fields}


def world(llm=None, gpu=None, **tables):
    return scenario(llms=[LLM | (llm or {})], accelerators=[GPU | (gpu or {})], **tables)


def split(job, **tables):
    """Two campuses of 0.6 MW, 100 km and 0.98 ms apart, so that the job needs both."""
    sites = {
        "campuses": [campus("a", power_mw=0.6), campus("b", power_mw=0.6)],
        "routes": [route("ab", "a", "b", 100)],
    }
    return world(training=[job], **sites | tables)


def optimum(scenario):
    plan = placer.solve(scenario)
    assert plan.status == "optimal", (plan.status, plan.gap, plan.diagnosis)
    # The network's own bound sees only part of a job's limits on its spare paths.
    if not any(job.min_efficiency_after_failure or job.max_delay_spread_ms for job in scenario.training):
        assert plan.network_gap <= 1e-4
    assert placer.check(scenario, plan).ok
    return plan


def gpus(plan, stage="train"):
    return {row.campus: row.gpus for row in plan.placements if row.stage == stage}


def hosts(plan, workload):
    return {row.campus for row in plan.placements if row.workload == workload}


def wavelengths(plan):
    return sum(hop.wavelengths for hop in plan.hops)


def lit(plan):
    return {route for hop in plan.hops for route in (*hop.routes, *hop.protection_routes)}


def rates(plan, kind):
    return {(each.from_, each.to): each.gbps for each in plan.circuits if each.kind == kind}


def network_usd(plan):
    return round(plan.cost.network_usd_per_year, 2)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
