"""Offers of capacity between two nodes: leases, and dark fiber with each optic and line system that works."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from placer.candidates import prices
from placer.network.graph import Trail
from placer.physics import optics
from placer.physics.delay import equipment_rtt_ms
from placer.scenario.catalog import LineSystem, Optic
from placer.scenario.model import Scenario
from placer.scenario.sites import Lease

LOADS_GBPS = tuple(400 * 2**step for step in range(11))


@dataclass(frozen=True, eq=False)
class Plant:
    """The fiber and line system under a dark hop, priced for one pair."""

    line_system: LineSystem | None
    fiber_usd: float
    line_usd: float = 0
    switch_usd: float = 0
    site_routes: tuple[str, ...] = ()
    """The route that holds each in-line site."""
    rack_usd: float = 0
    """One rack at every in-line site."""
    racks_count: bool = False
    """Whether any of its sites prices or limits racks."""

    @property
    def pair_usd(self) -> float:
        return self.fiber_usd + self.line_usd + self.switch_usd

    @property
    def racks_per_pair(self) -> float:
        return 1 / self.line_system.pairs_per_rack if self.line_system and self.racks_count else 0


@dataclass(frozen=True, eq=False)
class Offer:
    gbps: float
    wavelength_usd: float
    watts: float
    equipment_rtt_ms: float = 0
    lease: Lease | None = None
    optic: Optic | None = None
    plant: Plant | None = None
    channels: int = 0
    """In one pair; 0 where there is no line system."""
    wavelengths_per_pair: float = math.inf
    """That may be lit."""

    def pairs_for(self, wavelengths: int) -> int:
        return math.ceil(wavelengths / self.wavelengths_per_pair - 1e-9)

    def usd_for(self, gbps: float) -> float:
        wavelengths = math.ceil(gbps / self.gbps)
        usd = wavelengths * self.wavelength_usd
        if self.plant:
            pairs = self.pairs_for(wavelengths)
            usd += (
                pairs * self.plant.pair_usd
                + math.ceil(pairs * self.plant.racks_per_pair) * self.plant.rack_usd
            )
        return usd

    @cached_property
    def _burdens(self) -> tuple[float, ...]:
        assert self.plant
        racks = self.plant.racks_per_pair
        return (
            -self.gbps,
            -self.wavelengths_per_pair,
            self.wavelength_usd,
            self.watts,
            self.equipment_rtt_ms,
            self.plant.pair_usd,
            racks,
            self.plant.rack_usd,
            bool(self.channels),  # only amplified hops must hold growth
        )

    def beats(self, other: "Offer") -> bool:
        """Whether this dark offer could replace the other in any plan at no more cost."""
        assert self.plant and other.plant
        return all(mine <= theirs for mine, theirs in zip(self._burdens, other._burdens, strict=True)) and (
            not self.plant.racks_count or set(self.plant.site_routes) <= set(other.plant.site_routes)
        )


class Market:
    """Finds the offers along any trail, once."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        offered = scenario.index.offered_optics
        self.reach_km = {optic.id: optics.longest_reach_km(scenario, optic) for optic in offered}
        self.longest_km = max(self.reach_km.values(), default=0)
        self.leases = [lease for lease in scenario.leases if lease.max_count != 0]
        self.wavelength_usd = {optic.id: prices.wavelength_usd(scenario, optic) for optic in offered}
        # The strongest first, so that those they beat need no noise estimate.
        self._optics = sorted(
            offered, key=lambda optic: (-optic.gbps, self.wavelength_usd[optic.id], optic.watts)
        )
        self.channels = {
            (optic.id, line.id): sum(optics.channels(optic, line).values())
            for optic in offered
            if optic.spacing_ghz
            for line in scenario.line_systems
        }
        self._leases_along: dict[tuple[str, ...], list[Lease]] = defaultdict(list)
        for lease in self.leases:
            for routes in {lease.routes, lease.routes[::-1]}:
                self._leases_along[routes].append(lease)
        self._offers: dict[tuple[Trail, Trail | None], list[Offer]] = {}

    def unusable_routes(self) -> set[str]:
        """Routes that no optic can light and no lease covers."""
        leased = {route for lease in self.leases for route in lease.routes}
        return {route.id for route in self.scenario.routes if not self.can_light(route.id)} - leased

    def can_light(self, route_id: str) -> bool:
        route = self.scenario.index.routes[route_id]
        return route.fiber_pairs != 0 and route.length_km <= self.longest_km + 1e-9

    def offers(self, trail: Trail, protection: Trail | None = None) -> list[Offer]:
        if (trail, protection) not in self._offers:
            leased = (
                []
                if protection
                else [self._leased(lease) for lease in self._leases_along.get(trail.routes, ())]
            )
            self._offers[trail, protection] = leased + self._dark(
                [trail, protection] if protection else [trail]
            )
        return self._offers[trail, protection]

    def _leased(self, lease: Lease) -> Offer:
        return Offer(lease.gbps, prices.lease_usd(self.scenario, lease), lease.watts, lease=lease)

    def _dark(self, lines: Sequence[Trail]) -> list[Offer]:
        routes = self.scenario.index.routes
        km = max(sum(routes[route].length_km for route in line.routes) for line in lines)
        if km > self.longest_km + 1e-9 or any(
            routes[r].fiber_pairs == 0 for line in lines for r in line.routes
        ):
            return []
        plants = sorted(self._plants(lines), key=lambda plant: plant.pair_usd)
        kept: list[Offer] = []
        for optic in self._optics:
            for plant in plants if km <= self.reach_km[optic.id] + 1e-9 else ():
                offer = self._lit(optic, plant)
                if offer and not any(other.beats(offer) for other in kept) and self._works(offer, lines):
                    kept = [other for other in kept if not offer.beats(other)] + [offer]
        return kept

    def _plants(self, lines: Sequence[Trail]) -> Iterator[Plant]:
        scenario, routes = self.scenario, self.scenario.index.routes
        used = [routes[route] for line in lines for route in line.routes]
        fiber_usd = sum(route.length_km * route.pair_usd_per_km_year for route in used)
        switch_usd = 0.0
        if len(lines) == 1:
            yield Plant(None, fiber_usd)
        else:
            switch = scenario.index.switches[scenario.policy.protection_switch or ""]
            switch_usd = 2 * prices.annuity_usd(scenario, switch.capex_usd, switch.life_years)
        for system in scenario.line_systems:
            if any(optics.spans(scenario, line.nodes[0], line.routes, system) is None for line in lines):
                continue
            sites = [
                r for line in lines for r in optics.site_routes(scenario, line.nodes[0], line.routes, system)
            ]
            capex_usd = 2 * len(lines) * system.terminal_capex_usd + len(sites) * system.amplifier_capex_usd
            rack_usd = sum(routes[route].rack_usd_per_year for route in sites)
            counted = rack_usd > 0 or any(routes[route].hut_racks is not None for route in sites)
            line_usd = prices.annuity_usd(scenario, capex_usd, system.life_years)
            yield Plant(system, fiber_usd, line_usd, switch_usd, tuple(sites), rack_usd, counted)

    def _lit(self, optic: Optic, plant: Plant) -> Offer | None:
        if bool(optic.spacing_ghz) != bool(plant.line_system):
            return None
        channels = self.channels[optic.id, plant.line_system.id] if plant.line_system else 0
        if plant.line_system and not channels:
            return None
        per_pair = (
            channels * (1 - self.scenario.policy.spectrum_reserve) if channels else 1 / optic.fiber_pairs
        )
        usd, rtt_ms = self.wavelength_usd[optic.id], equipment_rtt_ms(optic)
        return Offer(optic.gbps, usd, optic.watts, rtt_ms, None, optic, plant, channels, per_pair)

    def _works(self, offer: Offer, lines: Sequence[Trail]) -> bool:
        assert offer.optic and offer.plant
        scenario, system = self.scenario, offer.plant.line_system
        loss_db = (
            scenario.index.switches[scenario.policy.protection_switch or ""].loss_db if len(lines) > 1 else 0
        )
        return not any(
            optics.assess(scenario, offer.optic, system, line.nodes[0], line.routes, loss_db).refusal
            for line in lines
        )


def shortlist(offers: Sequence[Offer], most_gbps: float) -> list[Offer]:
    """Every lease, the cheapest dark offer at a ladder of loads, and those that spare pairs or racks."""
    dark = [offer for offer in offers if offer.plant]
    if not dark:
        return list(offers)
    loads = [gbps for gbps in LOADS_GBPS if gbps < 2 * most_gbps] or [most_gbps]
    kept = {min(dark, key=lambda offer: offer.usd_for(gbps)) for gbps in loads}
    kept.add(
        min(dark, key=lambda offer: (offer.plant and offer.plant.racks_per_pair, offer.usd_for(most_gbps)))
    )
    if any(offer.gbps * offer.wavelengths_per_pair < most_gbps for offer in kept):
        kept.add(
            max(dark, key=lambda offer: (offer.gbps * offer.wavelengths_per_pair, -offer.usd_for(most_gbps)))
        )
    return [offer for offer in offers if offer.lease or offer in kept]
