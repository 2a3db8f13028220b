"""Features of jobs, services, fleets, siting and rules."""

from benchmarks.claims.draft import Draft, Row, feature, periods
from benchmarks.claims.network import futures, leases

A_RATE = {"step_s": None, "tokens_per_s_per_gpu": 145}

# Training


def _hardware(d: Draft) -> None:
    d.add("accelerators", {"id": "gpu", "system_watts": 1000, "capex_usd": d.pick(500, 5000)})
    model = {"parameters": 125e9, "layers": 16, "hidden_size": 10_000, "heads": 10}
    d.add("llms", {"id": "llm", **model, "experts": 8, "expert_parameters": 1e11})


@feature
def training(d: Draft) -> None:
    """1 MW, so that it needs two campuses or three."""
    d.turn_on(_hardware)
    d.job |= {"id": "job", "llm": "llm", "accelerator": "gpu", "gpus": 1000, "step_s": 12}
    d.job |= {
        "tensor_parallel": 1,
        "pipeline_parallel": 4,
        "sequence_tokens": 1000,
        "batch_tokens": 1_750_000,
    }
    d.job |= {"min_efficiency": d.pick(0.9, 0.98), "gpu_value_usd_per_year": d.pick(0, 3000, 30_000)}
    d.job |= {"strategies": [d.pick("data", "data", "pipeline")], "overlap": d.pick(True, False)}
    d.add("training", d.job)
    for campus in d.campuses if len(d.campuses) > 2 and d.pick(True, False, False) else ():
        campus["power_mw"] = 0.49


@feature
def open_degrees(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {"pipeline_parallel": None, "max_campuses": 2, "strategies": ["data", "pipeline"]}


@feature
def transports(d: Draft) -> None:
    d.turn_on(training)
    d.add(
        "transports",
        {"id": "near", "capex_usd_per_gbps": 1, "goodput_fraction": 0.95, "half_goodput_rtt_ms": 2},
    )
    far = {"capex_usd_per_gbps": d.pick(5, 60), "goodput_fraction": 0.8, "jitter_us_per_rtt_ms": 10}
    d.add("transports", {"id": "far", **far})
    d.job |= {"transports": d.pick(["near"], ["near", "far"]), "max_jitter_us": d.pick(12, 100)}


@feature
def efficiency_after_failure(d: Draft) -> None:
    d.turn_on(training)
    d.job["min_efficiency_after_failure"] = d.pick(0.8, 0.9)


@feature
def delay_spread(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {"max_delay_spread_ms": d.pick(0.15, 0.5, 1.5), "survive_fraction": d.pick(0.5, 1)}


@feature
def checkpoints(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {
        "checkpoint_to": d.pick("x", *d.names),
        "checkpoint_interval_s": 30,
        "checkpoint_deadline_s": d.pick(3, 30),
    }


@feature
def changing_job(d: Draft) -> None:
    d.turn_on(training, periods)
    d.job |= d.pick({"start": 2028}, {"end": 2027}, {"gpus": {2027: 500, 2028: 1000}, **A_RATE})


# Inference


@feature
def inference(d: Draft) -> None:
    """Each request a second takes three GPUs."""
    d.turn_on(_hardware)
    d.service |= {
        "id": "chat",
        "llm": "llm",
        "accelerator": "gpu",
        "prompt_tokens": 2000,
        "output_tokens": 100,
    }
    d.service |= {"prefill_tokens_per_s_per_gpu": 1000, "decode_tokens_per_s_per_gpu": 100}
    d.service |= {"ttft_ms": d.pick(1000, 1000, 265), "tpot_ms": 50, "max_user_rtt_ms": d.pick(0.5, 2, 20)}
    d.add("inference", d.service)
    for name in d.random.sample(d.names, d.pick(1, 2)):
        d.add(
            "demand",
            {"id": f"at-{name}", "service": "chat", "node": name, "requests_per_s": d.pick(3.3, 10, 40)},
        )


@feature
def campus_loss(d: Draft) -> None:
    d.turn_on(inference)
    d.service |= {"survives_campus_loss": True, "max_user_rtt_ms": d.pick(4, 20)}


@feature
def instances(d: Draft) -> None:
    d.turn_on(inference)
    d.service["min_gpus_per_campus"] = d.pick(8, 48)


@feature
def utilisation(d: Draft) -> None:
    d.turn_on(inference)
    d.service |= {"utilisation": 0.5, "ttft_ms": 2000}


@feature
def service_traffic(d: Draft) -> None:
    d.turn_on(inference)
    telemetry = {"telemetry_to": d.pick(*d.names), "telemetry_gbps_per_1000_gpus": d.pick(1000, 200_000)}
    d.service |= d.pick(telemetry, telemetry, {"expert_shards_from": "b", "expert_shard_deadline_s": 1})


@feature
def required_for_a_service(d: Draft) -> None:
    d.turn_on(inference)
    d.service["required_campuses"] = d.pick(d.some(d.names), [d.pick(*d.names)])
    d.policy["min_hosted_it_mw"] = d.pick(0.05, 0.3)


@feature
def gpus_over_time(d: Draft) -> None:
    d.turn_on(inference)
    d.pick(*d.campuses)["installed_gpus"] = {"gpu": d.pick(20, 200)}
    d.data["demand"][0]["requests_per_s"] = d.by_period(0, 10, 40)
    d.data["accelerators"][0] |= {"capex_usd": d.by_period(500, 5000), "lead_time_months": d.pick(0, 12)}


@feature
def gpus_by_future(d: Draft) -> None:
    d.turn_on(futures, inference)
    d.service["start"] = 2028
    d.data["accelerators"][0]["available_from"] = d.pick(2028, 2029)
    for future in d.data["futures"]:
        future["changes"] = future["changes"] | {"accelerators.gpu.available_from": d.pick(2027, 2028)}


# Siting


@feature
def campus_charges(d: Draft) -> None:
    for campus in d.campuses:
        campus |= {"fixed_usd_per_year": d.pick(0, 40_000), "capacity_usd_per_it_mw_year": d.pick(0, 90_000)}
    d.campuses[0]["already_open"] = d.pick(True, False)


@feature
def take_or_pay(d: Draft) -> None:
    d.load["average_draw"] = d.pick(0.5, 1)
    for campus in d.some(d.campuses):
        campus |= {
            "take_or_pay_fraction": d.pick(0.6, 1),
            "contracted_mw": d.pick(0, 0.3),
            "block_mw": d.pick(None, 0.3),
        }


@feature
def zones(d: Draft) -> None:
    d.add("zones", {"id": "z", "power_mw": d.pick(0.95, 1.3) if d.job else d.pick(0.08, 0.15)})
    for campus in d.random.sample(d.campuses, 2):
        campus["zones"] = ["z"]


@feature
def water_and_floor(d: Draft) -> None:
    most_mw = 0.5 if d.job else 0.09
    d.pick(*d.campuses).update(water_l_per_kwh=1, water_m3_per_year=8760 * most_mw)
    d.pick(*d.campuses).update(floor_m2_per_it_mw=1000, floor_m2=1200 * most_mw)


@feature
def carbon(d: Draft) -> None:
    for campus in d.campuses:
        campus["carbon_kg_per_mwh"] = d.pick(50, 600)
    d.economics["carbon_usd_per_tonne"] = d.pick(0, 40)
    d.policy["carbon_cap_tonnes_per_year"] = 4500 if d.job else 700


@feature
def campus_counts(d: Draft) -> None:
    d.policy |= d.pick({"max_campuses": 2 if d.job else 1}, {"min_campuses": 2})
    d.load["splittable"] = d.pick(True, not d.service)


@feature
def pinned_campuses(d: Draft) -> None:
    d.pick(*d.campuses)["use"] = d.pick("required", "required", "banned")


@feature
def pinned_workloads(d: Draft) -> None:
    workload, campus = d.pick(*filter(None, (d.load, d.job))), d.pick(*d.campuses)
    campus["tags"] = ["eu"]
    workload[d.pick("required_campuses", "banned_campuses")] = [campus["id"]]
    if "banned_campuses" not in d.load and d.pick(True, False):
        d.load["campus_tags"] = ["eu"]


# Fleets


def _second_accelerator(d: Draft) -> None:
    d.turn_on(_hardware)
    d.add("accelerators", {"id": "lean", "system_watts": d.pick(500, 800), "capex_usd": d.pick(600, 6000)})


@feature
def whole_instances(d: Draft) -> None:
    d.turn_on(inference)
    d.service |= {"prefill_instance_gpus": d.pick(4, 8), "decode_instance_gpus": d.pick(8, 36)}


@feature
def mixed_service(d: Draft) -> None:
    d.turn_on(inference, _second_accelerator)
    d.service["accelerator"] = ["gpu", "lean"]
    d.service["prefill_tokens_per_s_per_gpu"] = {"gpu": 1000, "lean": d.pick(1000, 1500)}


@feature
def job_accelerators(d: Draft) -> None:
    d.turn_on(training, _second_accelerator)
    sizes = {"gpu": 1000, "lean": d.pick(1000, 1400)}
    d.job |= {"accelerator": list(sizes), "gpus": None, "gpus_by_accelerator": sizes}
    d.job |= {"step_s": None, "tokens_per_s_per_gpu": {name: 145_000 / gpus for name, gpus in sizes.items()}}


@feature
def housing(d: Draft) -> None:
    d.turn_on(d.pick(mixed_service, job_accelerators))
    for campus in (each for each in d.some(d.campuses) if "installed_gpus" not in each):
        campus["accelerators"] = [d.pick("gpu", "lean")]


@feature
def racks(d: Draft) -> None:
    d.turn_on(*([] if d.job else [inference]))
    d.policy["whole_racks"] = d.pick(True, True, False)
    for accelerator in d.data["accelerators"]:
        accelerator |= {"rack_gpus": d.pick(8, 72), "idle_draw": d.pick(0, 0.3)}


@feature
def buildings(d: Draft) -> None:
    for campus in d.some(d.campuses):
        campus |= {"build_usd_per_it_mw": d.pick(3e5, 3e6), "built_it_mw": d.pick(0, 0, 0.12)}


@feature
def day_and_night(d: Draft) -> None:
    d.turn_on(inference)
    d.data["day"] = d.pick([], [0, 12], [2, 8, 20])
    for row in d.data["demand"]:
        row |= {"hourly": [d.pick(0, 0.3)] * 10 + [1] * 14, "utc_offset": d.pick(0, -5, 12)}
    d.pick(*d.campuses)["energy_hourly"] = [0.2] * 8 + [1.4] * 16


@feature
def preemptible(d: Draft) -> None:
    d.turn_on(d.pick(_hardware, day_and_night))
    d.add("preemptible", {"id": "batch", "accelerator": "gpu", "gpu_hours_per_day": d.pick(100, 1000)})
    if d.pick(True, False, False):
        d.add("flows", {"id": "data", "from": "a", "to": "batch", "gbps": d.gbps()})


@feature
def rollouts(d: Draft) -> None:
    d.turn_on(training)
    row = {"id": "rollouts", "llm": "llm", "accelerator": "gpu", "prompt_tokens": 2000, "output_tokens": 8000}
    row |= {
        "prefill_tokens_per_s_per_gpu": 2000,
        "decode_tokens_per_s_per_gpu": 2000,
        "ttft_ms": 1000,
        "tpot_ms": 50,
    }
    when = {key: d.job[key] for key in ("start", "end") if key in d.job}
    d.add("inference", row | when | {"rollouts_for": "job", "max_staleness_s": d.pick(0.3, 2)})


@feature
def fabric(d: Draft) -> None:
    d.turn_on(training)
    d.job["gbps_per_gpu"] = d.pick(2, 10, 40)


@feature
def to_each_campus(d: Draft) -> None:
    d.load |= {"splittable": True, "it_mw": d.pick(0.1, 0.4)}
    ends = {
        "from": d.pick("a", *filter(None, [d.job.get("id")])),
        "to": d.pick("x", d.service.get("id", "x")),
    }
    d.add("flows", {"id": "each", "gbps": d.gbps(), "each_campus": True, **ends})


@feature
def residency(d: Draft) -> None:
    d.pick(*d.routes, *d.junctions)["tags"] = ["abroad"]
    d.pick(*filter(None, (d.flow, d.flow, d.job, d.service)))["avoid_tags"] = ["abroad"]


# Rules of one's own


def _rule(d: Draft, name: str, terms: list[Row], **sides: float) -> None:
    price = d.pick({}, {}, {"usd_per_unit_year": d.pick(100, 100_000)})
    d.add("rules", {"id": name, "terms": terms, **sides, **price})


@feature
def placement_rules(d: Draft) -> None:
    quantity, one = d.pick("it_mw", "power_mw", "hosts"), [d.pick(*d.names)]
    share: list[Row] = [
        {"quantity": quantity, "campuses": one},
        {"quantity": quantity, "factor": -d.pick(0.3, 0.6)},
    ]
    _rule(d, "share", share, **{d.pick("at_most", "at_least"): 0})
    d.load["splittable"] = True


@feature
def network_rules(d: Draft) -> None:
    quantity = d.pick("lit_routes", "pair_km", "leased_gbps")
    d.turn_on(*([leases] if quantity == "leased_gbps" else []))
    routes = d.data["leases"][0]["routes"] if quantity == "leased_gbps" else [d.pick(*d.routes)["id"]]
    share: list[Row] = [{"quantity": quantity, "routes": routes}, {"quantity": quantity, "factor": -0.5}]
    _rule(d, "carrier", share, **{d.pick("at_most", "at_least"): 0})


@feature
def fiber_cap(d: Draft) -> None:
    quantity, most = d.pick(("lit_routes", len(d.routes)), ("pair_km", sum(r["length_km"] for r in d.routes)))
    _rule(d, "fiber", [{"quantity": quantity}], at_most=d.pick(0.2, 0.4, 0.7) * most)
