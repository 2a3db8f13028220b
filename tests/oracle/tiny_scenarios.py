"""Seeded random scenarios, small enough to search exhaustively."""

import itertools
import random

from builders import campus, flow, junction, route, scenario

from placer.scenario.timeline import edited

# A narrow band, so that a few wavelengths fill a pair.
C_BAND = {
    "id": "c",
    "bands_ghz": {"C": 450},
    "max_span_km": 100,
    "terminal_capex_usd": 20000,
    "amplifier_capex_usd": 10000,
}
C_AND_L = {**C_BAND, "id": "cl", "bands_ghz": {"C": 450, "L": 450}, "terminal_capex_usd": 32000}
PLAIN = {
    "id": "plain",
    "capex_usd_per_gbps": 0,
    "goodput_fraction": 0.9,
    "half_goodput_rtt_ms": 2,
    "jitter_us_per_rtt_ms": 100,
}
TUNED = {"id": "tuned", "capex_usd_per_gbps": 8, "goodput_fraction": 0.95, "jitter_us": 5}


def _maybe(rng, chance, **fields):
    return fields if rng.random() < chance else {}


def _campus(rng, id, **fields):
    return campus(
        id,
        energy_usd_per_mwh=rng.randint(40, 70),
        pue=rng.choice([1, 1.25]),
        **_maybe(rng, 0.3, carbon_kg_per_mwh=rng.randint(50, 500)),
        **_maybe(rng, 0.3, capacity_usd_per_it_mw_year=rng.randint(1, 50) * 1000),
        **_maybe(rng, 0.4, fixed_usd_per_year=rng.randint(1, 30) * 1000),
        **fields,
    )


def _routes(rng, nodes, extra, pairs=(1, 2, 4, 8), lengths=(4, 9, 40, 90, 130, 220)):
    """A ring, or a chain on two nodes, and some more routes, which may run beside others."""
    ring = rng.sample(nodes, len(nodes))
    ends = list(itertools.pairwise(ring + ring[:1] if len(ring) > 2 else ring))
    ends += [rng.sample(nodes, 2) for _ in range(extra)]
    return [
        route(
            f"r{number}",
            *pair,
            rng.choice(lengths) + rng.randint(0, 9) / 10,
            fiber_pairs=rng.choice(pairs),
            pair_usd_per_km_year=rng.choice([50, 100, 150]),
            **_maybe(rng, 0.4, fixed_usd_per_year=rng.randint(1, 9) * 1000),
            **_maybe(rng, 0.25, srlg=[rng.choice(["bridge", "tunnel"])]),
        )
        for number, pair in enumerate(ends)
    ]


def _coherent(rng, **fields):
    return {
        "id": "coherent",
        "gbps": 800,
        "spacing_ghz": 150,
        "reach_km": rng.choice([150, 250, 600]),
        "capex_usd": rng.randint(8, 20) * 1000,
        "latency_us": rng.choice([0, 0, 25]),
        **fields,
    }


def _equipment(rng, routes):
    grey = {
        "id": "grey",
        "gbps": 400,
        "reach_km": 15,
        "fiber_pairs": rng.choice([1, 2]),
        "capex_usd": 2000,
        "watts": 15,
    }
    leases = [
        {
            "id": f"lease-{row['id']}",
            "routes": [row["id"]],
            "gbps": rng.choice([400, 800]),
            "usd_per_year": rng.randint(8, 25) * 1000,
            "max_count": rng.choice([1, 2, 3]),
            **_maybe(rng, 0.5, port_capex_usd=1500, watts=20),
        }
        for row in routes
        if rng.random() < 0.2
    ]
    return {
        "optics": [_coherent(rng, watts=rng.choice([0, 30]), port_capex_usd=700)]
        + [grey] * rng.randint(0, 1),
        "line_systems": [C_BAND] + [C_AND_L] * (rng.random() < 0.4),
        "leases": leases,
    }


def _economics(rng):
    return {"discount_rate": rng.choice([0, 0.08]), "carbon_usd_per_tonne": rng.choice([0, 80])}


def _policy(rng, **fields):
    return {
        "survive_fraction": rng.choice([0, 0.5, 1]),
        "node_diverse": rng.random() < 0.4,
        "spectrum_reserve": rng.choice([0, 0.25, 0.4]),
        **fields,
    }


def _flow(rng, id, ends, rates):
    return flow(
        id,
        *ends,
        rng.choice(rates),
        **_maybe(rng, 0.3, max_rtt_ms=rng.choice([1, 1.5, 2.5, 4])),
        **_maybe(rng, 0.3, growth_factor=rng.choice([2, 3])),
        **_maybe(rng, 0.2, survive_fraction=rng.choice([0, 1])),
    )


def network(seed):
    rng = random.Random(f"network {seed}")
    sites = list("abc"[: rng.randint(2, 3)])
    others = list("jk"[: rng.randint(3, 4) - len(sites)])
    routes = _routes(rng, sites + others, rng.randint(1, 2) if len(sites + others) == 3 else 1)
    count = rng.randint(1, 2)
    rates = [300, 800, 1200, 1600, 2400] if count == 1 else [200, 400, 700, 1000]
    accepted = [
        risk for risk in ["bridge"] if any(risk in r.get("srlg", ()) for r in routes) and rng.random() < 0.3
    ]
    splices = {id for id in others if rng.random() < 0.4}
    return scenario(
        economics=_economics(rng),
        policy=_policy(rng, accepted_srlgs=accepted),
        campuses=[_campus(rng, id) for id in sites],
        junctions=[junction(id, terminates=id not in splices) for id in others],
        routes=routes,
        flows=[_flow(rng, f"f{n}", rng.sample(sites, 2), rates) for n in range(count)],
        **_equipment(rng, [row for row in routes if not splices & {row["from"], row["to"]}]),
    )


def long_haul(seed):
    """Huts, protection switches, single-span systems and oversubscription."""
    rng = random.Random(f"long haul {seed}")
    routes = [
        {
            **row,
            "rack_usd_per_year": rng.choice([0, 4000, 12000]),
            **_maybe(rng, 0.3, hut_racks=rng.randint(0, 2)),
        }
        for row in _routes(rng, ["a", "b", "c"], 1, pairs=(2, 4, 8), lengths=(41, 73, 127, 211))
    ]
    # Keeps in-line sites off the nodes, where either route could be said to hold them.
    routes = [{**row, "length_km": row["length_km"] + 0.003 * 3**n} for n, row in enumerate(routes)]
    switched = _maybe(rng, 0.6, protection_switch="switch")
    one_span = {**C_BAND, "id": "near", "max_span_km": 150, "max_spans": 1, "terminal_capex_usd": 26000}
    return scenario(
        economics=_economics(rng),
        policy=_policy(rng, frontend_oversubscription=rng.choice([1, 2]), **switched),
        campuses=[_campus(rng, id) for id in "abc"],
        routes=routes,
        optics=[_coherent(rng, reach_km=rng.choice([300, 600]), capex_usd=rng.choice([15000, 40000]))],
        line_systems=[{**C_BAND, "pairs_per_rack": rng.randint(1, 2)}] + [one_span] * (rng.random() < 0.3),
        switches=[{"id": "switch", "loss_db": 4, "capex_usd": 5000}],
        flows=[_flow(rng, f"f{n}", rng.sample("abc", 2), [500, 800, 1500]) for n in range(rng.randint(1, 2))],
    )


def loads(seed):
    rng = random.Random(f"loads {seed}")
    sites = list("abc"[: rng.randint(2, 3)])
    routes = _routes(rng, [*sites, "j"], 4 - len(sites) - 1)
    blocks = [
        {
            "id": id,
            "it_mw": rng.choice([0.2, 0.3, 0.4]),
            **_maybe(rng, 0.25, campuses=rng.sample(sites, len(sites) - 1)),
            **_maybe(rng, 0.4, usd_per_year_at={rng.choice(sites): rng.randint(1, 40) * 1000}),
        }
        for id in "xy"
    ]
    uplink = _maybe(rng, 0.7, uplink_gbps=200, background_gbps_per_mw=rng.choice([0, 500]))
    return scenario(
        economics=_economics(rng),
        policy=_policy(rng, **uplink),
        # 0.5 MW holds some loads exactly, with nothing left for their optics.
        campuses=[
            _campus(rng, id, power_mw=rng.choice([0.45, 0.5, 0.6, 0.9]), gateway=rng.random() < 0.25)
            for id in sites
        ],
        junctions=[junction("j", gateway=True)],
        routes=routes,
        loads=blocks,
        flows=[_flow(rng, "f", rng.sample(["x", rng.choice(["y", "y", "a"])], 2), [200, 500, 900])],
        **_equipment(rng, routes),
    )


def training(seed, **limits):
    rng = random.Random(f"training {seed}")
    sites = list("abc"[: rng.randint(2, 3)])
    two = len(sites) == 2
    job = {
        "id": "job",
        "llm": "llama-3.1-8b",
        "accelerator": "h100",
        "gpus": 128,
        "tensor_parallel": 8,
        "pipeline_parallel": 4,
        "sequence_tokens": 4096,
        "batch_tokens": 4096 * rng.choice([64, 128]),
        "strategies": rng.choice([["data"], ["pipeline"], ["data", "pipeline"]]),
        "schedules": rng.choice([["1f1b"], ["1f1b", "latency_hiding"]]),
        "min_efficiency": rng.choice([0.8, 0.9, 0.95]),
        "gpu_value_usd_per_year": rng.choice([2000, 6000]),
        **_maybe(rng, 0.2, max_rtt_ms=1.5),
        **_maybe(rng, 0.15, max_campuses=2),
        **_maybe(rng, 0.4, transports=["plain", "tuned"], max_jitter_us=rng.choice([60, 1000])),
    }
    # A replica or a stage is 32 GPUs, or 0.04 MW.
    powers_mw = [0.11, 0.13, 0.16, 0.17] if two else [0.055, 0.09, 0.11, 0.13]
    return scenario(
        economics=_economics(rng),
        policy={"survive_fraction": rng.choice([0, 0.5, 1]) if two else 0},
        accelerators=[{"id": "h100", "system_watts": 1250, "capex_usd": 30000}],
        campuses=[_campus(rng, id, power_mw=rng.choice(powers_mw)) for id in sites],
        routes=_routes(rng, sites, rng.randint(1, 2) if two else 0, pairs=(2, 4)),
        optics=[_coherent(rng)],
        line_systems=[C_BAND],
        transports=[PLAIN, TUNED],
        training=[{**job, **limits}],
    )


def even_training(seed):
    """A job whose paths must be of much the same length."""
    return training(1000 + seed, max_delay_spread_ms=[0, 0.1, 0.6][seed % 3])


def inference(seed):
    rng = random.Random(f"inference {seed}")
    service = {
        "id": "chat",
        "llm": "llama-3.1-70b",
        "accelerator": "h100",
        "prompt_tokens": 8000,
        "output_tokens": 500,
        "prefill_tokens_per_s_per_gpu": 8000 * rng.choice([1, 2]),
        "decode_tokens_per_s_per_gpu": 500 * rng.choice([1, 2, 3]),
        "ttft_ms": rng.choice([130, 200, 400, 5000]),
        "tpot_ms": 100,
        "max_user_rtt_ms": rng.choice([0.1, 0.5, 1]),
    }
    routes = _routes(rng, ["a", "b", "j"], 0, lengths=(20, 60, 90, 130))
    homes = rng.choice(["a", "a", "aa", "ab", "aj"])
    # The GPUs are 50 kW each, so that the price of power outweighs a hop.
    return scenario(
        economics=_economics(rng),
        policy=_policy(rng),
        accelerators=[{"id": "h100", "system_watts": 50000, "capex_usd": 30000}],
        campuses=[_campus(rng, id, power_mw=rng.choice([0.22, 0.33, 0.45, 0.8])) for id in "ab"],
        junctions=[junction("j")],
        routes=routes,
        optics=[_coherent(rng, gbps=rng.choice([50, 100]), watts=30, capex_usd=2000)],
        line_systems=[{**C_BAND, "terminal_capex_usd": 5000}],
        inference=[service],
        demand=[
            {"id": f"d{n}", "service": "chat", "node": home, "requests_per_s": rng.randint(2, 4)}
            for n, home in enumerate(homes)
        ],
    )


def with_a_dead_end(tiny):
    """The same optimum on a map too large to try whole: a grid hangs from campus a by one route."""
    cells = {cell: "z{}{}".format(*cell) for cell in itertools.product(range(6), repeat=2)}
    ends = [("a", "z00")]
    ends += [(cells[x, y], cells[far]) for x, y in cells for far in ((x + 1, y), (x, y + 1)) if far in cells]
    grid = scenario(
        campuses=[campus("a")],
        junctions=[junction(id) for id in cells.values()],
        routes=[route(f"{a}-{b}", a, b, 10) for a, b in ends],
    )
    return edited(
        tiny,
        lambda each: each.model_copy(
            update={"junctions": each.junctions + grid.junctions, "routes": each.routes + grid.routes}
        ),
    )
