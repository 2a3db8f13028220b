"""What one hop takes: fiber or a lease, and equipment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from math import ceil

from placer.physics.optics import site_routes
from placer.plan.rows import Hop, OfferKind
from placer.procurement.articles import Article, Holding, Tariff, annuity
from placer.scenario.catalog import LineSystem
from placer.scenario.model import Scenario
from placer.scenario.sites import BurstRight, ExistingHop, Lease, Route
from placer.scenario.upgrades import write_offs_usd

Lines = tuple[tuple[str, ...], ...]
_DARK_KINDS: dict[str, OfferKind] = {"lease": "dark_lease", "iru": "iru", "build": "build"}


def ends(scenario: Scenario, routes: tuple[str, ...]) -> tuple[str, str]:
    """Of a chain that visits no node twice, in the order of its routes."""
    rows = [scenario.index.routes[route] for route in routes]
    visits = Counter(node for row in rows for node in (row.from_, row.to))
    start, end = (node for node, count in visits.items() if count == 1)
    return start, end


def provider_of(scenario: Scenario, offer: Lease | BurstRight) -> str | None:
    named = filter(None, (scenario.index.routes[route].provider for route in offer.routes))
    return offer.provider or " + ".join(dict.fromkeys(named)) or None


def hop_holdings(scenario: Scenario, hop: Hop | ExistingHop) -> Iterator[Holding]:
    if hop.lease:
        yield from _leased(scenario, scenario.index.leases[hop.lease], hop.wavelengths)
        return
    assert hop.optic and hop.fiber_pairs, "a valid dark hop has both"
    yield _optics(scenario, hop.routes, hop.optic, hop.wavelengths)
    if hop.protection_routes:
        yield _switches(scenario, hop.routes, hop.fiber_pairs)
    for line in filter(None, (hop.routes, hop.protection_routes)):
        yield from (_fiber(scenario.index.routes[route], hop.fiber_pairs) for route in line)
        if hop.line_system:
            system = scenario.index.line_systems[hop.line_system]
            yield from _amplified(scenario, line, system, hop.fiber_pairs)


def pair_capex_usd(scenario: Scenario, line: tuple[str, ...], system: LineSystem) -> float:
    return (
        2 * system.terminal_capex_usd
        + len(in_line_sites(scenario, line, system)) * system.amplifier_capex_usd
    )


def write_offs(
    scenario: Scenario, before: Iterable[Hop | ExistingHop], now: Iterable[Hop | ExistingHop]
) -> Iterator[tuple[Article, float]]:
    """Upgraded line systems, each with the part of its annuity that is not given back."""
    families: dict[tuple[Lines, str | None], list[Counter[str]]] = defaultdict(lambda: [Counter(), Counter()])
    for when, hops in enumerate((before, now)):
        for hop in hops:
            if hop.line_system:
                lines = tuple(
                    _stretch(scenario, line)[1] for line in (hop.routes, hop.protection_routes) if line
                )
                families[lines, hop.optic][when][hop.line_system] += hop.fiber_pairs or 0
    for (lines, _), (had, has) in families.items():
        sites = partial(_site_count, scenario, lines)
        for old, usd in write_offs_usd(scenario, had, has, sites, len(lines), _annuity_usd).items():
            yield next(_amplified(scenario, lines[0], scenario.index.line_systems[old], 0)).article, usd


def _site_count(scenario: Scenario, lines: Lines, system: str) -> int:
    return sum(len(in_line_sites(scenario, line, scenario.index.line_systems[system])) for line in lines)


def _annuity_usd(scenario: Scenario, capex_usd: float, life_years: float | None) -> float:
    return capex_usd * annuity(scenario, life_years)


def in_line_sites(scenario: Scenario, line: tuple[str, ...], system: LineSystem) -> tuple[str, ...]:
    return site_routes(scenario, ends(scenario, line)[0], line, system)


def _stretch(scenario: Scenario, routes: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """A name and the routes, the same from whichever end a hop is listed."""
    start, end = ends(scenario, routes)
    return (f"{start} - {end}", routes) if start < end else (f"{end} - {start}", routes[::-1])


def _leased(scenario: Scenario, lease: Lease, count: int) -> Iterator[Holding]:
    lead, provider = lease.lead_time_months, provider_of(scenario, lease)
    tariff = Tariff(
        lease.one_off_usd,
        lease.usd_per_year,
        fixed_usd_per_year=lease.fixed_usd_per_year,
        least=lease.min_count,
        life_years=lease.term_years,
    )
    yield Holding(
        Article(lease.kind, lease.id, "wavelengths", lead, None, lease.routes, provider), count, tariff
    )
    if lease.port_capex_usd:
        ports = Tariff(lease.port_capex_usd, life_years=lease.life_years)
        yield Holding(Article("ports", lease.id, "ports", lead, routes=lease.routes), 2 * count, ports)


def _fiber(route: Route, pairs: int) -> Holding:
    kind = _DARK_KINDS[route.kind]
    article = Article(kind, route.id, "pairs", route.lead_time_months, None, (route.id,), route.provider)
    tariff = Tariff(
        route.pair_one_off_usd_per_km * route.length_km,
        route.pair_usd_per_km_year * route.length_km,
        route.one_off_usd,
        route.fixed_usd_per_year,
        route.min_pairs,
        route.term_years,
    )
    return Holding(article, pairs, tariff)


def _optics(scenario: Scenario, line: tuple[str, ...], optic_id: str, wavelengths: int) -> Holding:
    optic, (name, routes) = scenario.index.optics[optic_id], _stretch(scenario, line)
    article = Article("optics", name, "transceivers", optic.lead_time_months, optic.id, routes)
    tariff = Tariff(optic.capex_usd + optic.port_capex_usd, life_years=optic.life_years)
    return Holding(article, 2 * wavelengths, tariff)


def _switches(scenario: Scenario, line: tuple[str, ...], pairs: int) -> Holding:
    assert scenario.policy.protection_switch, "a valid plan protects no hop without one"
    switch, (name, routes) = (
        scenario.index.switches[scenario.policy.protection_switch],
        _stretch(scenario, line),
    )
    article = Article("switches", name, "switches", switch.lead_time_months, switch.id, routes)
    return Holding(article, 2 * pairs, Tariff(switch.capex_usd, life_years=switch.life_years))


def _amplified(
    scenario: Scenario, line: tuple[str, ...], system: LineSystem, pairs: int
) -> Iterator[Holding]:
    name, routes = _stretch(scenario, line)
    article = Article("line_system", name, "pairs", system.lead_time_months, system.id, routes)
    yield Holding(
        article, pairs, Tariff(pair_capex_usd(scenario, line, system), life_years=system.life_years)
    )
    for route in (scenario.index.routes[site] for site in in_line_sites(scenario, line, system)):
        if route.rack_usd_per_year or route.hut_racks is not None:
            racks = Article("racks", route.id, "racks", routes=(route.id,), provider=route.provider)
            tariff = Tariff(unit_usd_per_year=route.rack_usd_per_year)
            yield Holding(racks, ceil(pairs / system.pairs_per_rack), tariff)
