"""Damage to the rules of contracts, siting, periods and futures, for `test_damage`."""

from builders import C_BAND
from check.buildouts import C_AND_L, LEASED, contracts, during, futures, standby, years
from check.damage import Damage, limit
from check.examples import DROP, hop, loads, network, protected, training

SITING = [
    limit("water", "a", contracts, {"campuses.0.water_m3_per_year": 70000}, 80, "m3"),
    limit("floor_space", "a", contracts, {"campuses.0.floor_m2": 799}, 1, "m2"),
    limit("zone_power", "grid", contracts, {"zones.0.power_mw": 9}, 1, "MW"),
    limit("carbon_cap", "policy", contracts, {"policy.carbon_cap_tonnes_per_year": 17500}, 20, "tonnes"),
    limit("capital_budget", "economics", contracts, {"economics.capital_budget_usd": 229999}, 1, "USD"),
    # Power follows the peak, whatever the mean.
    limit("power", "a", contracts, {"campuses.0.power_mw": 9}, 1, "MW"),
    Damage(
        "max_open_campuses",
        "policy",
        contracts,
        {"campuses.+": {"id": "b", "power_mw": 0, "open": True}},
        None,
        (1, "campuses"),
    ),
    limit("min_used_campuses", "policy", contracts, {"policy.min_campuses": 2}, 1, "campuses"),
    limit("min_used_campuses", "policy", standby, {"policy.min_campuses": 2}, 2, "campuses"),
    limit("required_campus", "a", contracts, {"policy.min_hosted_it_mw": 9}, 1, "MW"),
    limit("required_campus", "x", contracts, {"loads.0.required_campuses": ["c"]}, 1, "campuses"),
    limit("required_campus", "x", loads, {"loads.0.required_campuses": ["a", "c"]}, 1, "MW"),
    # Half of the load's 8 MW is less than the policy's least.
    limit(
        "required_campus",
        "x",
        loads,
        {"loads.0.required_campuses": ["a", "b"], "policy.min_hosted_it_mw": 5},
        2,
        "MW",
    ),
    limit("required_route", "ac", contracts, {"routes.2.use": "required"}, 1, "pairs"),
    limit("required_route", "jb", contracts, {"routes.1.use": "required"}, 1, "pairs"),
    Damage("campus_open", "a", contracts, {"campuses.0.open": False}),
    Damage("kept", "c", contracts, {"campuses.1.open": False}),
    Damage("power_contract", "a", contracts, {"campuses.0.contracted_mw": 9}, None, (1, "MW")),
    Damage("power_contract", "a", contracts, {"campuses.0.contracted_mw": 12}),
    limit("kept", "a", contracts, {"campuses.0.contracted_mw": 17}, 4, "MW"),
    Damage("owned_gpus", "a", standby, {"campuses.0.gpus.gpu": 29}, None, (1, "GPUs")),
    Damage("owned_gpus", "a", standby, {"campuses.0.gpus": {}}, None, (30, "GPUs")),
    Damage("campus_loss", "chat", standby, {"placements.0.gpus": 17}, None, (1.5, "requests/s")),
    Damage("campus_loss", "chat", standby, {"placements.1": DROP}, None, (10, "requests/s")),
    limit("campus_loss", "chat", standby, {"inference.0.max_user_rtt_ms": 0.9}, 10, "requests/s"),
    limit("campus_loss", "chat", standby, {"inference.0.ttft_ms": 250.9}, 10, "requests/s"),
]

EXPRESS = hop("express", "a", "b", ["aj", "jb"], 100)
PROVIDER = {"routes.0.provider": "p", "routes.1.provider": "p"}

MARKET = [
    *(
        Damage("unknown_id", "nowhere", contracts, {f"bursts.0.{field}": "nowhere"})
        for field in ("flow", "right", "to")
    ),
    Damage("unknown_id", "nowhere", standby, {"campuses.0.gpus.nowhere": 1}),
    Damage("number", "a", standby, {"campuses.0.gpus.gpu": -1}),
    Damage("number", "f", contracts, {"bursts.0.gbps": -1}),
    Damage("burst_ends", "surge", contracts, {}, {"burst_rights.0.routes": ["aj"]}),
    limit("burst_right", "surge", contracts, {"burst_rights.0.max_gbps": 1000}, 200, "Gb/s"),
    Damage("flow", "f", contracts, {"bursts.0.gbps": 1100}, None, (100, "Gb/s")),
    # The peak is covered, but the circuit holds only four fifths of the steady rate.
    limit("flow", "f", contracts, {"flows.0.gbps": 1000}, 400, "Gb/s"),
    Damage("rtt", "f", contracts, {"circuits": []}, {"flows.0.max_rtt_ms": 0.9}, (0.08, "ms")),
    Damage("hubs", "f", contracts, {}, {"policy.hubs": ["c"]}),
    Damage("hubs", "express", contracts, {"hops.+": EXPRESS}),
    Damage(
        "hubs",
        "express",
        contracts,
        {"hops.+": EXPRESS, "circuits.0.paths.0.hops": ["express"]},
        {"existing_hops": [{k: v for k, v in EXPRESS.items() if k not in ("to", "length_km", "gbps")}]},
    ),
    limit("diversity", "f", network, {**PROVIDER, "policy.provider_diverse": True}, 1600, "Gb/s"),
    limit("diversity", "f", protected, {**PROVIDER, "flows.0.provider_diverse": True}, 800, "Gb/s"),
]


def in_years(rule, subject, plan, scenario, excess, period):
    return Damage(rule, subject, years, plan, scenario, excess, period)


def in_2027(example):
    """The same plan, as the only period of a scenario."""
    scenario, plan = example()
    dated = {table: during(2027, *rows) for table, rows in plan.items() if isinstance(rows, list)}
    return lambda: (scenario | {"periods": [2027]}, plan | dated)


RUNNING = {"id": "signed", "lease": "wave", "wavelengths": 1, "until": 2027}

PERIODS = [
    Damage("period", "hops", years, {"hops.0.period": 2030}),
    Damage("period", "placements", years, {"placements.0.period": DROP}),
    Damage("period", "circuits", years, {"circuits.0.future": "boom"}),
    Damage("period", "circuits", futures, {"circuits.0.future": DROP}),
    Damage("period", "periods", futures, {"periods.0.future": "bust"}),
    Damage("period", "bursts", contracts, {"bursts.0.period": 2027}),
    in_years("duplicate", "2027", {"periods.1.period": 2027}, None, None, 2027),
    in_years("unknown_id", "job", {"placements.0.period": 2028}, None, None, 2028),
    limit("power", "b", years, {"campuses.1.power_mw": {2027: 1, 2029: 0.05}}, 0.01, "MW", 2029),
    limit("power", "b", years, {"campuses.1.available_from": 2029}, 0.03, "MW", 2028),
    limit("lease_count", "wave", years, {"leases.0.available_from": 2029}, 1, "wavelengths", 2028),
    limit(
        "capital_budget",
        "economics",
        years,
        {"economics.capital_budget_usd": {2027: 5e7, 2029: 1.2e6}},
        48000,
        "USD",
        2029,
    ),
    in_years("flow", "chat", {"circuits.2.gbps": 60}, None, (40, "Gb/s"), 2028),
    in_years("kept", "a", {"campuses.1.open": False}, None, None, 2028),
    in_years("kept", "a", {"campuses.3.gpus.gpu": 999}, None, (1, "GPUs"), 2029),
    limit("kept", "a", years, {"campuses.0.installed_gpus": {"gpu": 1001}}, 1, "GPUs", 2027),
    in_years("kept", "ab", {"hops.0.wavelengths": 3}, None, (1, "wavelengths"), 2028),
    in_years("kept", "ab", {"hops.1.fiber_pairs": 2}, None, (1, "pairs"), 2029),
    limit("kept", "old", years, {"existing_hops.0.wavelengths": 3}, 1, "wavelengths", 2027),
    limit("kept", "old", years, {"existing_hops.0.fiber_pairs": 2}, 1, "pairs", 2027),
    in_years("kept", "ab", {"hops.3.id": "leased", "hops.4.id": "ab"}, None, None, 2029),
    # None of these is an upgrade: the same bands, a cheaper system, and another in-line site.
    *(
        limit("kept", "ab", years, {"line_systems.1": {**C_AND_L, **change}}, 1, "pairs", 2029)
        for change in ({"bands_ghz": C_BAND["bands_ghz"]}, {"terminal_capex_usd": 49999}, {"max_span_km": 60})
    ),
    in_years("lease_term", "wave", {"hops.4": DROP}, None, (1, "wavelengths"), 2029),
    limit("lease_term", "wave", years, {"existing_hops.+": RUNNING}, 1, "wavelengths", 2027),
    in_years("not_yet_available", "cl", {"hops.1.line_system": "cl"}, None, None, 2028),
    in_years("not_yet_available", "o800", {}, {"optics.0.available_from": 2028}, None, 2027),
    in_years("not_yet_available", "gpu", {}, {"accelerators.0.available_from": 2028}, None, 2027),
    in_years(
        "not_yet_available",
        "o800",
        {},
        {"optics.0.lead_time_months": 8, "economics.orders_from": "2026-06"},
        None,
        2027,
    ),
    Damage(
        "not_yet_available", "switch", in_2027(protected), {}, {"switches.0.available_from": 2028}, None, 2027
    ),
    Damage(
        "not_yet_available", "wan", in_2027(training), {}, {"transports.0.available_from": 2028}, None, 2027
    ),
    Damage("total", "test", years, {"cost.present_value_usd": 3e7}),
    Damage("total", "test", years, {"cost.present_value_usd": DROP}),
    in_years("total", "test", {"periods.1.total_usd_per_year": 1}, None, None, 2028),
    in_years("total", "test", {"periods.2": DROP}, None, None, 2029),
    in_years("cost_items", "leases", {"periods.2.items.leases": 12000}, None, None, 2029),
]


def blind(subject, plan, scenario, excess, unit, period=2027):
    return Damage("same_in_all_futures", subject, futures, plan, scenario, (excess, unit), period)


def in_future(rule, future, plan, excess=None):
    return Damage(rule, future, futures, plan, None, excess and (excess, "USD"), None, future)


LATE_LEASE = during(2028, hop("leased", "a", "b", ["ab"], 80, gbps=400, **LEASED), future="boom")[0]

FUTURES = [
    Damage("unknown_id", "bust", futures, {"futures.0.id": "bust"}),
    Damage("duplicate", "boom", futures, {"futures.0.id": "boom"}),
    Damage("hop_capacity", "ab", futures, {"hops.3.wavelengths": 2}, None, (800, "Gb/s"), 2028, "boom"),
    blind("ab", {"hops.2.wavelengths": 3}, None, 2, "wavelengths"),
    blind("ab", {}, {"optics.0.lead_time_months": 1}, 2, "wavelengths", 2028),
    blind("ab", {"hops.3.fiber_pairs": 2}, {"routes.0.lead_time_months": 1}, 1, "pairs", 2028),
    blind("ab", {"hops.3.fiber_pairs": 2}, {"line_systems.0.lead_time_months": 1}, 1, "pairs", 2028),
    blind("wave", {"hops.+": LATE_LEASE}, {"leases.0.lead_time_months": 1}, 1, "wavelengths", 2028),
    blind("a", {"campuses.2.open": True}, None, 1, "campuses"),
    blind("a", {"campuses.2.contracted_mw": 5}, None, 5, "MW"),
    blind("a", {"campuses.3.gpus": {"gpu": 8}}, {"accelerators.0.lead_time_months": 1}, 8, "GPUs", 2028),
    limit("total", "test", futures, {"policy.objective": "worst_case"}, 1500, "USD"),
    in_future("total", "boom", {"futures.1.present_value_usd": 63000}, 1000),
    in_future("total", "boom", {"futures.1": DROP}),
    in_future("bound", "boom", {"futures.1.hindsight_present_value_usd": 64001}, 1),
    in_future("bound", "flat", {"futures.0.hindsight_bound_usd": 48001}, 1),
]

BUILDOUT_DAMAGE = SITING + MARKET + PERIODS + FUTURES
