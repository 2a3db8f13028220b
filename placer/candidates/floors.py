"""Prices that no network can undercut. The lower bound of a large scenario rests on them."""

import bisect
import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from placer.candidates import prices
from placer.candidates.offers import Market
from placer.candidates.shortcuts import Shortcut
from placer.network.distances import Distances
from placer.network.graph import FiberGraph, Weights
from placer.scenario.catalog import LineSystem
from placer.scenario.sites import Route
from placer.scenario.traffic import Rules

# A lease's price is split between opening its routes and carrying traffic, so that it is not counted twice.
LEASE_OPENING_SHARE = 0.5


@dataclass(frozen=True)
class Rate:
    """USD a year for 1 Gb/s of a circuit, spare capacity included."""

    optics_usd: float
    fiber_usd: float
    """What its share of perfectly full pairs adds."""


class Floors:
    def __init__(
        self, market: Market, graph: FiberGraph, terminals: Sequence[str], tick: Callable[[], None]
    ) -> None:
        self._market, self._graph, self._scenario = market, graph, market.scenario
        self._terminals, self._tick = terminals, tick
        self._lease_usd_per_km: dict[str, float] = {}
        self._lease_usd_per_gbps_km = math.inf
        for lease in market.leases:
            km = sum(self._scenario.index.routes[route].length_km for route in lease.routes)
            usd = prices.lease_usd(self._scenario, lease) / km
            self._lease_usd_per_gbps_km = min(
                self._lease_usd_per_gbps_km, (1 - LEASE_OPENING_SHARE) * usd / lease.gbps
            )
            for route in lease.routes:
                self._lease_usd_per_km[route] = min(self._lease_usd_per_km.get(route, usd), usd)
        floors = np.array([self._route_floors(route) for route in graph.routes]).reshape(-1, 3)
        self.route_usd: Weights = floors[:, 0]
        """Using a route at all: its fixed cost, one pair and its amplifiers."""
        self.pair_usd: Weights = floors[:, 1]
        """The part of that which more traffic pays again."""
        self.lit_usd_per_gbps: Weights = floors[:, 2]
        """On perfectly full pairs, optics included."""
        self._cuts: dict[str, tuple[Weights, Weights, Weights]] = {}
        self._km_per_ms = float(np.min(graph.km / graph.rtt_ms, initial=math.inf))
        self._optics = [
            (market.reach_km[optic.id], market.wavelength_usd[optic.id] / optic.gbps)
            for optic in market.optics
            if market.reach_km[optic.id] > 0
        ]
        self._covered_km, self._covering_usd = covers(self._optics, float(graph.km.sum()))

    @cached_property
    def rtt_ms(self) -> Distances:
        return Distances(
            self._graph, self._graph.rtt_ms, self._terminals, self._tick, self._scenario.policy.hubs
        )

    @cached_property
    def _lit(self) -> Distances:
        return Distances(
            self._graph, self.lit_usd_per_gbps, self._terminals, self._tick, self._scenario.policy.hubs
        )

    @cached_property
    def regeneration_km(self) -> list[float]:
        """Hop lengths to aim for: safely within the reaches that carry a bit furthest for the money."""
        by_value = sorted(self._optics, key=lambda optic: optic[1] / optic[0])
        reaches = sorted({reach_km for reach_km, _ in by_value[:4]})
        return [0.95 * km for shorter, km in itertools.pairwise([0, *reaches]) if km > 1.2 * shorter]

    def reachable(self, a: str, b: str, rules: Rules) -> bool:
        """False only if no paths can meet the circuit's RTT limit and diversity."""
        if not Shortcut.REACH.is_on:
            rules = replace(rules, max_rtt_ms=None)
        rtt_ms = self.rtt_ms.after_failure(a, b) if rules.survive_fraction else self.rtt_ms.shortest(a, b)
        return rtt_ms < math.inf and rtt_ms <= (rules.max_rtt_ms or math.inf) + 1e-9

    def rate(self, a: str, b: str, rules: Rules) -> Rate:
        """With k routes out of an end, k / (k − 1) times the share that must survive is held.

        It is held from end to end, unless a protection switch lets each hop have spares of its own.
        """
        survive, has_switch = rules.survive_fraction, self._scenario.policy.protection_switch
        ways = min(len(self._graph.arcs_from[a]), len(self._graph.arcs_from[b]))
        held = 1 if has_switch else max(1, survive * ways / max(ways - 1, 1))
        optics_usd = self._optics_usd(self.rtt_ms.shortest(a, b))
        lit_usd = (held - survive) * self._lit.shortest(a, b)
        if survive:
            lit_usd += survive * self._lit.after_failure(a, b)
        if has_switch:
            if survive:
                lit_usd = max(
                    lit_usd, self._cut_by_cut_usd(a, b, survive), self._cut_by_cut_usd(b, a, survive)
                )
            return Rate(rules.weight * optics_usd, rules.weight * lit_usd)
        if survive:
            spare_usd = self._optics_usd(self.rtt_ms.after_failure(a, b))
            optics_usd = (held - survive) * optics_usd + survive * spare_usd
        return Rate(rules.weight * optics_usd, rules.weight * max(0, lit_usd - optics_usd))

    def _cut_by_cut_usd(self, a: str, b: str, survive: float) -> float:
        """The nodes within each price of `a` form a cut, whose k routes hold k / (k − 1) times `survive`."""
        graph = self._graph
        if a not in self._cuts:
            usd = graph.distances(self.lit_usd_per_gbps, [a])[0]
            levels = np.unique(usd[np.isfinite(usd)])
            near, far = np.sort(np.sort(usd[graph.tails].reshape(-1, 2), axis=1), axis=0).T
            ways = np.searchsorted(near, levels[:-1], "right") - np.searchsorted(far, levels[:-1], "right")
            self._cuts[a] = usd, levels, ways / np.maximum(ways - 1, 1)
        usd, levels, spare = self._cuts[a]
        widths = np.diff(np.minimum(levels, usd[graph.node_number[b]]))
        return float(widths @ np.maximum(1, survive * spare))

    def _optics_usd(self, rtt_ms: float) -> float:
        """The least for 1 Gb/s over a distance, were there a place to regenerate everywhere."""
        km = rtt_ms * self._km_per_ms * (1 - 1e-9)
        if self._market.leases:
            return km * min(
                [self._lease_usd_per_gbps_km, *(usd / reach_km for reach_km, usd in self._optics)]
            )
        return self._covering_usd[min(bisect.bisect_left(self._covered_km, km), len(self._covered_km) - 1)]

    def _route_floors(self, route: Route) -> tuple[float, float, float]:
        fixed_usd = prices.route_usd(self._scenario, route)
        pairs = self._pairs(route) if self._market.can_light(route.id) else []
        pair_usd = min((usd for usd, _ in pairs), default=math.inf)
        if route.id in self._lease_usd_per_km:
            lease_usd = LEASE_OPENING_SHARE * self._lease_usd_per_km[route.id] * route.length_km
            return min(fixed_usd + pair_usd, lease_usd), min(pair_usd, lease_usd), 0
        if not pairs:
            return fixed_usd, 0, 0
        return fixed_usd + pair_usd, pair_usd, min(usd for _, usd in pairs)

    def _pairs(self, route: Route) -> list[tuple[float, float]]:
        """For each way to light a pair along a route, the least for the pair and for 1 Gb/s on it.

        The dearest optics fill a pair best, so the second counts both. Protected lines share their optics.
        """
        fiber_usd, km = prices.pair_usd(self._scenario, route), route.length_km
        return [
            (pair_usd := fiber_usd + km * line_usd, (pair_usd / wavelengths + km * optic_usd) / gbps)
            for reach_km, line_usd, wavelengths, optic_usd, gbps in self._lightings
            if km <= reach_km + 1e-9
        ]

    @cached_property
    def _lightings(self) -> list[tuple[float, float, float, float, float]]:
        """Each optic on each line system: its reach, the line's USD a km, the wavelengths on a pair,
        a wavelength's USD a km, and its rate."""
        market, policy, found = self._market, self._scenario.policy, []
        for optic in (optic for optic in market.optics if market.reach_km[optic.id] > 0):
            reach_km = market.reach_km[optic.id]
            optic_usd = 0 if policy.protection_switch else market.wavelength_usd[optic.id] / reach_km
            if not optic.spacing_ghz:
                found.append((reach_km, 0.0, 1 / optic.fiber_pairs, optic_usd, optic.gbps))
                continue
            for line in self._scenario.line_systems:
                if wavelengths := market.channels[optic.id, line.id] * (1 - policy.spectrum_reserve):
                    km = min(reach_km, line.max_span_km * (line.max_spans or math.inf))
                    found.append((km, self._line_usd_per_km(line), wavelengths, optic_usd, optic.gbps))
        return found

    def _line_usd_per_km(self, line: LineSystem) -> float:
        """n spans cost two terminals and n − 1 amplifiers, and cover at most n × `max_span_km`."""
        terminals_usd = 2 * line.terminal_capex_usd
        most = line.max_spans or math.inf
        span_usd = min(
            terminals_usd, line.amplifier_capex_usd + (terminals_usd - line.amplifier_capex_usd) / most
        )
        return prices.annuity_usd(self._scenario, span_usd, line.life_years) / line.max_span_km


def covers(optics: Sequence[tuple[float, float]], most_km: float) -> tuple[list[float], list[float]]:
    """Rising distances, and the least that a chain of optics (reach, price) covering each costs."""
    covered_km, covering_usd = [0.0], [0.0]
    queue = [(usd, -reach_km) for reach_km, usd in optics]
    heapq.heapify(queue)
    # Stopping early only understates the price of longer distances.
    while queue and covered_km[-1] < most_km and len(covered_km) < 2000:
        usd, negative_km = heapq.heappop(queue)
        if -negative_km > covered_km[-1]:
            covered_km.append(-negative_km)
            covering_usd.append(usd)
            for reach_km, more_usd in optics:
                heapq.heappush(queue, (usd + more_usd, negative_km - reach_km))
    return covered_km, covering_usd
