"""What the worked build-outs share.

Over the builders' base, nothing is discounted and a year costs: 8,760 USD for one MW at each USD/MWh, so
438,000 at 50; 10,000 for one GPU; 28,000 for a pair of 80 km with its terminals; and 2,000 for one
800 Gb/s wavelength.
"""

import pytest
from builders import campus, flow, route, scenario

import placer

HOURS = 8760
TWO, THREE = [2027, 2028], [2027, 2028, 2029]


def load(it_mw, id="x", **fields):
    return {"id": id, "it_mw": it_mw, **fields}


def priced(id, usd_per_mwh, **fields):
    return campus(id, energy_usd_per_mwh=usd_per_mwh, **fields)


def lease(id, usd_per_year, **fields):
    return {"id": id, "routes": ["ab"], "gbps": 800, "usd_per_year": usd_per_year, **fields}


def lit_already(wavelengths=1, on="ab"):
    line = {"routes": [on], "optic": "o800", "line_system": "c", "fiber_pairs": 1}
    return {"id": "old", **line, "wavelengths": wavelengths}


def link(gbps, ab=None, f=None, **tables):
    """A flow `f` over a route `ab` of 80 km."""
    base = {
        "campuses": [campus("a"), campus("b")],
        "routes": [route("ab", "a", "b", 80, **(ab or {}))],
        "flows": [flow("f", "a", "b", gbps, **(f or {}))],
    }
    return scenario(**base | tables)


def best(scenario, usd):
    """The plan, once it is proved to cost so much: in present value, or for a year without periods."""
    plan = placer.solve(scenario, gap=0)
    assert plan.status == "optimal", (plan.status, plan.gap, plan.diagnosis)
    assert placer.check(scenario, plan).violations == ()
    cost = plan.cost.present_value_usd if scenario.periods else plan.cost.total_usd_per_year
    assert cost == pytest.approx(usd, rel=1e-8, abs=0.05)
    return plan


def during(rows, period, future=None):
    return [row for row in rows if (row.period, row.future) == (period, future)]


def hosted(plan, period=None, future=None):
    """IT MW by campus."""
    found = {}
    for row in during(plan.placements, period, future):
        found[row.campus] = round(found.get(row.campus, 0) + row.it_mw, 5)
    return found


def taken(plan, period=None, future=None):
    """Wavelengths by lease, or by the routes of dark hops."""
    found = {}
    for hop in during(plan.hops, period, future):
        key = hop.lease or "+".join(sorted(hop.routes))
        found[key] = found.get(key, 0) + hop.wavelengths
    return found


def yearly(plan):
    return [round(row.total_usd_per_year, 2) for row in plan.periods]
