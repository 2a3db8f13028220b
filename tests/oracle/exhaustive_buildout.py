"""Every two-period build-out of one load, one route and one lease. Written from the rules alone, for tests.

The load runs at a or b, and has a flow to b. Everything in the first period is ordered blind.
"""

import itertools
import math
from typing import NamedTuple

from oracle.offers import annuity

MOST_WAVELENGTHS = 4


class State(NamedTuple):
    host: str | None
    a_is_open: bool
    c_pairs: int
    cl_pairs: int
    wavelengths: int
    leased: int

    @property
    def pairs(self):
        return self.c_pairs + self.cl_pairs


def best_for_two_periods(scenario):
    """The least present value."""
    chances = {future.id: future.probability for future in scenario.futures} or {None: 1}
    years = {id: [each.scenario for each in scenario.snapshots if each.future == id] for id in chances}
    start, best = _existing(scenario), math.inf
    later = {id: list(_states(second)) for id, (_, second) in years.items()}
    # The futures of these scenarios differ only in their second period.
    first_year = next(iter(years.values()))[0]
    for first, running_usd in _states(first_year):
        too_soon = first.cl_pairs and first_year.line_systems[1].available_from == scenario.periods[1]
        if too_soon or (bought_usd := _bought_usd(first_year, start, first)) == math.inf:
            continue
        first_usd = running_usd + bought_usd + _site_usd(first_year, first, first)
        options = [_sequels(years[id][1], first, later[id]) for id in chances]
        for blind in set.intersection(*map(set, options)):
            each = [
                first_usd + (bought_usd + by_order[blind]) / (1 + scenario.economics.discount_rate)
                for by_order in options
            ]
            expected = sum(chance * usd for chance, usd in zip(chances.values(), each, strict=True))
            best = min(best, max(each) if scenario.policy.objective == "worst_case" else expected)
    return best


def _existing(scenario):
    lit = sum(hop.wavelengths for hop in scenario.existing_hops)
    return State(None, scenario.campuses[0].already_open, min(lit, 1), 0, lit, 0)


def _states(year):
    """Each state that meets the year's own rules, with its recurring charges."""
    pairs, leased = range(year.routes[0].fiber_pairs + 1), range(year.leases[0].max_count + 1)
    counts = itertools.product("ab", (False, True), pairs, pairs, range(MOST_WAVELENGTHS + 1), leased)
    for state in itertools.starmap(State, counts):
        # Each band holds two wavelengths, and a hop has at least one.
        hops, room = bool(state.c_pairs) + bool(state.cl_pairs), 2 * state.c_pairs + 4 * state.cl_pairs
        fits = state.pairs in pairs and hops <= state.wavelengths <= room
        if fits and (state.a_is_open or state.host == "b"):
            usd = _campus_usd(year, state) + _rent_usd(year, state) + _burst_usd(year, state)
            if usd < math.inf:
                yield state, usd


def _campus_usd(year, state):
    host, it_mw = year.index.campuses[state.host], year.loads[0].it_mw
    if it_mw > host.power_mw:
        return math.inf
    return it_mw * 8760 * host.energy_usd_per_mwh + state.a_is_open * year.campuses[0].fixed_usd_per_year


def _billed_pairs(year, state):
    return state.pairs and max(state.pairs, year.routes[0].min_pairs)


def _rent_usd(year, state):
    route, lease = year.routes[0], year.leases[0]
    usd = _billed_pairs(year, state) * route.length_km * route.pair_usd_per_km_year
    if state.leased:
        usd += max(state.leased, lease.min_count) * lease.usd_per_year + lease.fixed_usd_per_year
    return usd


def _burst_usd(year, state):
    flow, right = year.flows[0], year.burst_rights[0]
    gbps = state.wavelengths * year.optics[0].gbps + state.leased * year.leases[0].gbps
    if state.host == "b":
        return 0
    return math.inf if gbps < flow.gbps else max(0, (flow.peak_gbps or 0) - gbps) * right.usd_per_gbps_year


def _site_usd(year, first, state):
    a = year.campuses[0]
    in_use = a.already_open or "a" in (first.host, state.host)
    return a.site_usd_per_year if (state.wavelengths or state.leased) and not in_use else 0


def _bought_usd(year, before, state):
    """The yearly cost of the step from one state to the next; infinite where the rules forbid it."""
    optic, (c, cl), route = year.optics[0], year.line_systems, year.routes[0]
    kept = ("a_is_open", "pairs", "cl_pairs", "wavelengths")
    if any(getattr(state, name) < getattr(before, name) for name in kept):
        return math.inf
    capex = 2 * (state.wavelengths - before.wavelengths) * optic.capex_usd
    capex += 2 * (state.c_pairs - before.c_pairs) * c.terminal_capex_usd
    capex += 2 * (state.cl_pairs - before.cl_pairs) * cl.terminal_capex_usd
    capex += 2 * max(0, state.leased - before.leased) * year.leases[0].port_capex_usd
    pair_km = (_billed_pairs(year, state) - _billed_pairs(year, before)) * route.length_km
    capex += pair_km * route.pair_one_off_usd_per_km + (state.pairs > 0 == before.pairs) * route.one_off_usd
    budget = year.economics.capital_budget_usd
    return math.inf if budget is not None and capex > budget else annuity(year, capex)


def _sequels(year, first, states):
    """The least that the second period adds, for each set of blind orders."""
    least = {}
    for state, running_usd in states:
        if state.leased >= first.leased or (year.leases[0].term_years or 0) <= 1:
            usd = running_usd + _bought_usd(year, first, state) + _site_usd(year, first, state)
            blind = _blind(year, state)
            if usd < least.get(blind, math.inf):
                least[blind] = usd
    return least


def _blind(year, state):
    orders = (
        (year.campuses[0], state.a_is_open),
        (year.routes[0], state.pairs),
        (year.line_systems[0], state.c_pairs),
        (year.line_systems[1], state.cl_pairs),
        (year.optics[0], state.wavelengths),
        (year.leases[0], state.leased),
    )
    return tuple(size for row, size in orders if row.lead_time_months)
