"""Good plans with contracts, periods and futures, built by hand like those in `examples`."""

from builders import C_BAND, O800, campus, flow, junction, mapping, route
from check.examples import circuit, hop, path, placement, plan
from solve.support import GPU, LLM, demand, job, service

LEASED = {"lease": "wave", "optic": None, "line_system": None, "fiber_pairs": None}
WAVE = {"id": "wave", "gbps": 400, "usd_per_year": 12000}
C_AND_L = {**C_BAND, "id": "cl", "bands_ghz": {"C": 4800, "L": 4800}, "terminal_capex_usd": 70000}


def during(period, *rows, future=None):
    return [{**row, "period": period, "future": future} for row in rows]


def served(site, requests_per_s):
    ends = {"demand": "at-b", "prefill_campus": site, "decode_campus": site}
    return {**ends, "requests_per_s": requests_per_s, "user_rtt_ms": 0, "ttft_ms": 250}


def chat(site, requests_per_s):
    gpus = {"prefill": 2 * requests_per_s, "decode": requests_per_s}
    return [placement("chat", stage, site, count / 1000, count) for stage, count in gpus.items()]


def contracts():
    """A load under take-or-pay, and a bursty flow over an IRU and another provider's lease, through a hub."""
    power = {"pue": 1.25, "take_or_pay_fraction": 0.8, "block_mw": 4, "contracted_mw": 1, "zones": ["grid"]}
    uses = {"water_l_per_kwh": 2, "water_m3_per_year": 70080, "floor_m2_per_it_mw": 100, "floor_m2": 800}
    iru = {"min_pairs": 2, "one_off_usd": 100000, "pair_one_off_usd_per_km": 200, "term_years": 20}
    terms = {"min_count": 3, "one_off_usd": 6000, "term_years": 3, "fixed_usd_per_year": 1000}
    right = {"id": "surge", "routes": ["aj", "jb"], "usd_per_gbps_year": 5, "usd_per_gbps_hour": 0.1}
    scenario = mapping(
        economics={"handoff_usd_per_gbps_year": 2, "capital_budget_usd": 230000},
        policy={"hubs": ["j"], "carbon_cap_tonnes_per_year": 17520, "min_campuses": 1, "max_campuses": 2},
        campuses=[
            campus("a", **power, **uses, carbon_kg_per_mwh=400, site_usd_per_year=1e6, use="required"),
            campus("b", site_usd_per_year=7000, fixed_usd_per_year=1e6, carbon_kg_per_mwh=0),
            campus("c", already_open=True, fixed_usd_per_year=30000, carbon_kg_per_mwh=0),
        ],
        zones=[{"id": "grid", "power_mw": 10}],
        junctions=[junction("j", site_usd_per_year=3000)],
        routes=[
            route("aj", "a", "j", 50, provider="p", use="required", **iru),
            route("jb", "j", "b", 50, provider="p"),
            route("ac", "a", "c", 10),
        ],
        leases=[{**WAVE, **terms, "routes": ["jb"], "provider": "q"}],
        burst_rights=[{**right, "max_gbps": 1200}],
        loads=[{"id": "x", "it_mw": 8, "average_draw": 0.5, "required_campuses": ["a"]}],
        flows=[flow("f", "a", "b", 800, peak_gbps=2000, peak_hours_per_month=10, max_rtt_ms=1)],
    )
    # The peak is 10 MW and the mean 5. The contract is 1 MW and three blocks, and 80% of it is paid for.
    items = {"energy": 5 * 438000, "take_or_pay": (10.4 - 5) * 438000, "campus": 30000, "sites": 10000}
    items |= {"fiber": 2 * 5000 + 120000 / 20, "line_systems": 20000, "optics": 2000}
    items |= {"leases": 3 * (12000 + 2000) + 1000, "handoffs": 1600, "bursts": 1200 * (5 + 12)}
    return scenario, plan(
        items,
        cost={"network_usd_per_year": 16000 + 22000 + 43000 + 10000 + 1600},
        campuses=[
            {"id": "a", "power_mw": 10, "open": True, "contracted_mw": 13},
            {"id": "c", "power_mw": 0, "open": True},
        ],
        placements=[placement("x", "load", "a", 8)],
        hops=[hop("dark", "a", "j", ["aj"], 50), hop("leased", "b", "j", ["jb"], 50, 2, gbps=800, **LEASED)],
        circuits=[circuit("c", "f", "a", "b", 800, {**path(["dark", "leased"], 800, 100), "handoffs": 1})],
        bursts=[{"flow": "f", "right": "surge", "from": "a", "to": "b", "gbps": 1200}],
    )


def standby():
    """A service that runs at b, with as many GPUs again at a in case b is lost."""
    scenario = mapping(
        campuses=[campus("a"), campus("b")],
        routes=[route("ab", "a", "b", 100)],
        llms=[LLM],
        accelerators=[GPU],
        inference=[service(survives_campus_loss=True)],
        demand=[demand("b", 10)],
    )
    return scenario, plan(
        {"energy": 0.06 * 438000, "accelerators": 600000},
        cost={"committed_usd_per_year": 300000},
        campuses=[{"id": id, "power_mw": 0.03, "gpus": {"gpu": 30}} for id in "ab"],
        placements=chat("a", 10) + chat("b", 10),
        serving=[served("b", 10)],
    )


def _years_scenario():
    gpus = {**GPU, "capex_usd": {2027: 50000, 2028: 60000, 2029: 40000}}
    old = {"id": "old", "routes": ["ab"], "optic": "o800", "line_system": "c", "fiber_pairs": 1}
    return mapping(
        periods=[2027, 2028, 2029],
        economics={"discount_rate": 0.1},
        campuses=[campus("a", installed_gpus={"gpu": 200}, fixed_usd_per_year=5000), campus("b")],
        routes=[route("ab", "a", "b", 80, one_off_usd=1e6)],
        leases=[{**WAVE, "routes": ["ab"], "term_years": 2, "port_capex_usd": 1000}],
        existing_hops=[{**old, "wavelengths": 1}],
        optics=[{**O800, "capex_usd": {2027: 5000, 2029: 4000}}],
        line_systems=[C_BAND, {**C_AND_L, "available_from": 2029}],
        llms=[LLM],
        accelerators=[gpus],
        training=[job(end=2027)],
        inference=[service(after="job", move_gb=45000, move_deadline_hours=1)],
        demand=[demand("b", {2028: 10, 2029: 20})],
        flows=[flow("f", "a", "b", {2027: 1600, 2029: 2400})],
    )


def _years_costs():
    """The pair, its C band, one wavelength and 200 GPUs exist, and the fiber's one-off is sunk."""
    five = 0.1 / (1 - 1.1**-5)
    first = {"energy": 438000, "campus": 5000, "fiber": 8000, "accelerators": 40e6 * five}
    first |= {"optics": 10000 * five}
    second = first | {"energy": 13140, "accelerators": 41.8e6 * five, "leases": 12000 + 2000 * five}
    third = second | {"energy": 26280, "accelerators": 43e6 * five}
    third |= {"optics": 18000 * five, "line_systems": 40000 * five}
    capital = 40e6 + 10000, 1.8e6 + 2000, 1.2e6 + 8000 + 40000
    periods = [
        {"period": year, "total_usd_per_year": sum(items.values()), "items": items, "capital_usd": usd}
        for year, items, usd in zip((2027, 2028, 2029), (first, second, third), capital, strict=True)
    ]
    worth = 1 + 1 / 1.1 + 1 / 1.21
    level = {k: (first.get(k, 0) + second.get(k, 0) / 1.1 + third[k] / 1.21) / worth for k in third}
    cost = {"present_value_usd": sum(level.values()) * worth, "committed_usd_per_year": 40e6 * five}
    cost |= {"committed_present_value_usd": 40e6 * five * worth}
    cost |= {"bound_usd_per_year": 11e6, "bound_present_value_usd": 11e6 * worth}
    return level, cost, periods


def years():
    """A job at a hands over to a growing service at b, over a lease that then idles. L band comes last."""
    level, cost, periods = _years_costs()
    run = {"id": "job", "strategy": "single", "tensor_parallel": 1, "pipeline_parallel": 4}
    run |= {"campuses": ["a"], "efficiency": 1, "worst_efficiency": 1, "step_s": 12}
    idle = {"id": "a", "power_mw": 0, "open": True, "gpus": {"gpu": 1000}}
    leased = hop("leased", "a", "b", ["ab"], 80, gbps=400, **LEASED)
    flows = {gbps: circuit("c", "f", "a", "b", gbps, path(["ab"], gbps, 80)) for gbps in (1600, 2400)}
    move = circuit("move", "chat", "a", "b", 100, path(["leased"], 100, 80), kind="move")
    return _years_scenario(), plan(
        level,
        cost=cost,
        periods=periods,
        campuses=during(2027, {**idle, "power_mw": 1})
        + during(2028, idle, {"id": "b", "power_mw": 0.03})
        + during(2029, idle, {"id": "b", "power_mw": 0.06}),
        placements=during(2027, placement("job", "train", "a", 1, 1000))
        + during(2028, *chat("b", 10))
        + during(2029, *chat("b", 20)),
        training=during(2027, run),
        serving=during(2028, served("b", 10)) + during(2029, served("b", 20)),
        hops=during(2027, hop("ab", "a", "b", ["ab"], 80, 2))
        + during(2028, hop("ab", "b", "a", ["ab"], 80, 2), leased)
        + during(2029, hop("ab", "a", "b", ["ab"], 80, 3, line_system="cl"), leased),
        circuits=during(2027, flows[1600]) + during(2028, flows[1600], move) + during(2029, flows[2400]),
    )


def futures():
    """A flow that trebles in its second year, one time in four. Optics come at once, so they can wait."""
    scenario = mapping(
        periods=[2027, 2028],
        futures=[
            {"id": "flat", "probability": 0.75},
            {"id": "boom", "probability": 0.25, "changes": {"flows.f.gbps": {2027: 800, 2028: 2400}}},
        ],
        campuses=[campus("a", block_mw=5), campus("b")],
        routes=[route("ab", "a", "b", 80)],
        leases=[{**WAVE, "routes": ["ab"]}],
        accelerators=[GPU],
        flows=[flow("f", "a", "b", 800)],
    )
    tables = {"campuses": [], "hops": [], "circuits": [], "periods": []}
    for future, year, count in ("flat", 2027, 1), ("flat", 2028, 1), ("boom", 2027, 1), ("boom", 2028, 3):
        rows = {
            "campuses": {"id": "a", "power_mw": 0},
            "hops": hop("ab", "a", "b", ["ab"], 80, count),
            "circuits": circuit("c", "f", "a", "b", 800 * count, path(["ab"], 800 * count, 80)),
            "periods": {"total_usd_per_year": 28000 + 2000 * count},
        }
        for table, row in rows.items():
            tables[table] += during(year, row, future=future)
    hindsight = {"hindsight_present_value_usd": 48000, "hindsight_bound_usd": 47000, "regret_usd": 12000}
    return scenario, plan(
        {"fiber": 8000, "line_systems": 20000, "optics": 2500},
        cost={"present_value_usd": 61000, "network_usd_per_year": 30500},
        futures=[
            {"id": "flat", "probability": 0.75, "present_value_usd": 60000, **hindsight},
            {"id": "boom", "probability": 0.25, "present_value_usd": 64000},
        ],
        **tables,
    )


BUILDOUTS = [contracts, standby, years, futures]
