"""Every hop that could be bought on a tiny map, priced from the rules alone."""

import itertools
import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Offer:
    lines: tuple
    """The nodes and the routes of each: the main line, and a second if it is protected."""
    rtt_ms: float
    gbps: float
    watts: float
    wavelength_usd: float
    pair_usd: float = 0
    channels: int | None = None
    pairs_per_link: int = 0
    most: float = math.inf
    sites: tuple = ()
    """For each line, the route of each in-line site."""
    pairs_per_rack: int = 1

    @property
    def nodes(self):
        return self.lines[0][0]


def annuity(scenario, capex):
    rate, years = scenario.economics.discount_rate, round(scenario.economics.equipment_life_years)
    return capex / sum((1 + rate) ** -year for year in range(1, years + 1))


def usd_per_it_mw(scenario, campus):
    carbon = (campus.carbon_kg_per_mwh or 0) / 1000 * scenario.economics.carbon_usd_per_tonne
    return campus.pue * 8760 * (campus.energy_usd_per_mwh + carbon) + campus.capacity_usd_per_it_mw_year


def chains(scenario, nodes, routes=()):
    """Every chain of routes that goes on from these nodes and repeats none."""
    for route in scenario.routes:
        for here, there in ((route.from_, route.to), (route.to, route.from_)):
            if here == nodes[-1] and there not in nodes:
                longer = (*nodes, there), (*routes, route)
                yield longer
                yield from chains(scenario, *longer)


def fiber_rtt_ms(routes):
    return sum(route.length_km for route in routes) * 2 * 4.9e-3


def offers(scenario):
    ends = [c.id for c in scenario.campuses] + [j.id for j in scenario.junctions if j.terminates]
    for start, end in itertools.combinations(ends, 2):
        lines = [line for line in chains(scenario, (start,)) if line[0][-1] == end]
        for line in lines:
            yield from _leased(scenario, line)
            yield from _dark(scenario, (line,))
        for both in itertools.permutations(lines, 2) if scenario.policy.protection_switch else ():
            yield from _dark(scenario, both)


def _running_usd(scenario, nodes, watts):
    at_ends = [campus for campus in scenario.campuses if campus.id in (nodes[0], nodes[-1])]
    return sum(usd_per_it_mw(scenario, campus) for campus in at_ends) * watts / 1e6


def _leased(scenario, line):
    nodes, routes = line
    for lease in scenario.leases:
        if set(lease.routes) == {route.id for route in routes}:
            usd = lease.usd_per_year + annuity(scenario, 2 * lease.port_capex_usd)
            usd += _running_usd(scenario, nodes, lease.watts)
            most = math.inf if lease.max_count is None else lease.max_count
            yield Offer((line,), fiber_rtt_ms(routes), lease.gbps, lease.watts, usd, most=most)


def _km(routes):
    return sum(route.length_km for route in routes)


def _dark(scenario, lines):
    longest = max((routes for _, routes in lines), key=_km)
    glass_usd = sum(route.length_km * route.pair_usd_per_km_year for _, routes in lines for route in routes)
    for optic in (optic for optic in scenario.optics if _km(longest) <= optic.reach_km):
        usd = annuity(scenario, 2 * (optic.capex_usd + optic.port_capex_usd))
        usd += _running_usd(scenario, lines[0][0], optic.watts)
        bare = Offer(
            lines, fiber_rtt_ms(longest) + 4e-3 * optic.latency_us, optic.gbps, optic.watts, usd, glass_usd
        )
        if optic.spacing_ghz:
            yield from _amplified(scenario, bare, optic)
        elif len(lines) == 1:
            yield replace(bare, pairs_per_link=optic.fiber_pairs)


def _amplified(scenario, bare, optic):
    for system in scenario.line_systems:
        sites = tuple(_sites(routes, system.max_span_km) for _, routes in bare.lines)
        channels = sum(int(system.bands_ghz.get(band, 0) // optic.spacing_ghz) for band in optic.bands)
        if channels and max(map(len, sites)) < (system.max_spans or math.inf):
            capex = sum(
                2 * system.terminal_capex_usd + len(each) * system.amplifier_capex_usd for each in sites
            )
            if len(sites) == 2:
                capex += 2 * scenario.index.switches[scenario.policy.protection_switch].capex_usd
            usd = bare.pair_usd + annuity(scenario, capex)
            yield replace(
                bare, pair_usd=usd, channels=channels, sites=sites, pairs_per_rack=system.pairs_per_rack
            )


def _sites(routes, max_span_km):
    spans = math.ceil(_km(routes) / max_span_km)
    places_km = [_km(routes) * number / spans for number in range(1, spans)]
    return tuple(next(r for n, r in enumerate(routes, 1) if _km(routes[:n]) >= km) for km in places_km)
