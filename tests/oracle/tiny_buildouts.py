"""Seeded two-period scenarios of the one shape that `exhaustive_buildout` searches."""

import random

from builders import C_BAND, O800, campus, flow, route, scenario


def _maybe(rng, chance, **fields):
    return fields if rng.random() < chance else {}


def _by_year(rng, *values):
    return {2027: rng.choice(values), 2028: rng.choice(values)}


def _lead(rng):
    return {"lead_time_months": rng.choice([0, 6])}


def _campuses(rng):
    a = campus(
        "a",
        power_mw=_by_year(rng, 0.5, 2, 2, 2),
        energy_usd_per_mwh=_by_year(rng, 35, 40, 45),
        fixed_usd_per_year=rng.choice([0, 9000, 30000]),
        already_open=rng.random() < 0.2,
        **_maybe(rng, 0.3, site_usd_per_year=7000),
        **_lead(rng),
    )
    return [a, campus("b", power_mw=_by_year(rng, 0.5, 2, 2), energy_usd_per_mwh=_by_year(rng, 45, 50, 60))]


def _offers(rng):
    dark = {"fiber_pairs": 2, "pair_usd_per_km_year": _by_year(rng, 50, 100, 200), **_lead(rng)}
    dark |= _maybe(rng, 0.3, min_pairs=2) | _maybe(rng, 0.4, one_off_usd=20000, pair_one_off_usd_per_km=150)
    lease = {
        "id": "wave",
        "routes": ["ab"],
        "gbps": rng.choice([400, 800]),
        "max_count": _by_year(rng, 0, 2, 3),
    }
    lease |= {"usd_per_year": _by_year(rng, 5000, 9000, 16000), **_lead(rng)}
    lease |= _maybe(rng, 0.5, term_years=rng.choice([1, 2])) | _maybe(rng, 0.5, port_capex_usd=4000)
    lease |= _maybe(rng, 0.3, min_count=2, fixed_usd_per_year=2000)
    narrow = {**C_BAND, "bands_ghz": {"C": 300}, "terminal_capex_usd": _by_year(rng, 10000, 20000)}
    both = {**C_BAND, "id": "cl", "bands_ghz": {"C": 300, "L": 300}}
    both |= {"terminal_capex_usd": _by_year(rng, 22000, 32000)} | _maybe(rng, 0.3, available_from=2028)
    return {
        "routes": [route("ab", "a", "b", 80, **dark)],
        "leases": [lease],
        "burst_rights": [{"id": "surge", "routes": ["ab"], "usd_per_gbps_year": rng.choice([2, 6, 20])}],
        "optics": [{**O800, "capex_usd": _by_year(rng, 3000, 5000, 14000), **_lead(rng)}],
        "line_systems": [narrow | _lead(rng), both | _lead(rng)],
    }


def _futures(rng, gbps):
    changes = {"flows.f.gbps": {**gbps, 2028: rng.choice([400, 2400, 3000])}}
    changes |= _maybe(rng, 0.4, **{"campuses.a.power_mw.2028": rng.choice([0, 2])})
    chance = rng.choice([0.1, 0.5])
    return [
        {"id": "calm", "probability": 1 - chance},
        {"id": "other", "probability": chance, "changes": changes},
    ]


def two_periods(seed):
    rng = random.Random(f"two periods {seed}")
    gbps = _by_year(rng, 400, 800, 1500, 2400, 3000)
    old = {
        "id": "old",
        "routes": ["ab"],
        "optic": "o800",
        "line_system": "c",
        "fiber_pairs": 1,
        "wavelengths": 1,
    }
    return scenario(
        periods=[2027, 2028],
        economics={"discount_rate": rng.choice([0, 0.1]), **_maybe(rng, 0.3, capital_budget_usd=70000)},
        campuses=_campuses(rng),
        loads=[{"id": "x", "it_mw": 1}],
        flows=[flow("f", "x", "b", gbps, **_maybe(rng, 0.3, peak_gbps=3200, peak_hours_per_month=5))],
        **_offers(rng),
        **_maybe(rng, 0.3, existing_hops=[old]),
        **_maybe(
            rng,
            0.6,
            futures=_futures(rng, gbps),
            policy={"objective": rng.choice(["expected", "worst_case"])},
        ),
    )
