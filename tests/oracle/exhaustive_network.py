"""Every way to light a tiny map, cheapest first. Written from the rules alone, for tests.

A design is a count of wavelengths and of pairs on every possible hop. One that cannot carry the
traffic has a bottleneck, which the duals of a routing LP name, and any design that does better must add to
one of the bottleneck's counts. The search tries each of those in turn, so it leaves nothing out.
"""

import heapq
import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from oracle.offers import offers
from scipy.optimize import linprog


@dataclass(frozen=True)
class Need:
    """A circuit."""

    start: str
    end: str
    gbps: float
    survive: float
    max_rtt_ms: float | None = None
    growth: float = 1
    working_rtt_ms: float = math.inf
    weight: float = 1
    min_rtt_ms: float = 0


class Map:
    def __init__(self, scenario):
        self.scenario = scenario
        self.offers = list(offers(scenario))

    def paths(self, need, visited=None, hops=()):
        """(offer numbers, RTT) of every path that a circuit may take."""
        visited = visited or (need.start,)
        rtt_ms = sum(self.offers[hop].rtt_ms for hop in hops)
        if rtt_ms > (need.max_rtt_ms or math.inf):
            return
        if visited[-1] == need.end:
            if rtt_ms >= need.min_rtt_ms:
                yield hops, rtt_ms
            return
        for hop, offer in enumerate(self.offers):
            for nodes in (offer.nodes, offer.nodes[::-1]):
                if nodes[0] == visited[-1] and not set(nodes[1:]) & set(visited):
                    yield from self.paths(need, visited + nodes[1:], (*hops, hop))

    def working_rtts_ms(self, need):
        return sorted({round(rtt_ms, 9) for _, rtt_ms in self.paths(need)})

    def _risks(self, need, hops):
        fatal = [set.intersection(*(self._line_risks(*line) for line in self.offers[h].lines)) for h in hops]
        return set().union(*fatal) - {("node", need.start), ("node", need.end)}

    def _line_risks(self, nodes, routes):
        policy = self.scenario.policy
        risks = {("route", route.id) for route in routes}
        risks |= {("srlg", id_) for route in routes for id_ in route.srlg if id_ not in policy.accepted_srlgs}
        return risks | {("node", node) for node in nodes if policy.node_diverse}

    def _routing(self, needs):
        """Rows over (each path's Gb/s, the scale of all traffic): what hops carry, and what circuits need."""
        paths = [(n, *path) for n, need in enumerate(needs) for path in self.paths(need)]
        risks = [self._risks(needs[n], hops) for n, hops, _ in paths]
        # One layer for all circuits together, and one for each alone.
        loads = np.zeros((1 + len(needs), 2 * len(self.offers), len(paths) + 1))
        for column, (n, hops, _) in enumerate(paths):
            for hop in hops:
                loads[0, 2 * hop, column] = needs[n].weight
                loads[0, 2 * hop + 1, column] = (
                    needs[n].weight * needs[n].growth * bool(self.offers[hop].channels)
                )
                loads[1 + n, 2 * hop, column] = 1
        asks = []
        for n, need in enumerate(needs):
            working = [-1.0 * (m == n and rtt_ms <= need.working_rtt_ms + 1e-8) for m, _, rtt_ms in paths]
            asks.append([*working, need.gbps])
            for risk in sorted(set().union(*risks)) if need.survive else ():
                left = [
                    -1.0 * (path[0] == n and risk not in hit) for path, hit in zip(paths, risks, strict=True)
                ]
                asks.append([*left, need.survive * need.gbps])
        return loads[:1] if all(need.weight == 1 for need in needs) else loads, np.array(asks)

    def designs(self, needs, spare_it_mw, budget_usd=lambda: math.inf):
        """(cost, multiple of the traffic carried) of each design that carries more than any cheaper one."""
        loads, asks = self._routing(needs)
        # Counts come in twos, wavelengths and then pairs; this is what one more of each adds in Gb/s.
        adds = np.array([(offer.gbps, offer.gbps * (offer.channels or 0)) for offer in self.offers]).ravel()
        bottlenecks = np.zeros((0, len(adds)))
        wanted, order = 1 - 1e-9, itertools.count()
        heap = [(0.0, next(order), np.zeros(len(adds)), np.ones(len(adds), bool))]
        while heap and heap[0][0] < budget_usd():
            usd, _, counts, free = heapq.heappop(heap)
            if not (bottlenecks @ counts < wanted).any():
                bottleneck = _prices(loads, asks, adds * counts) * adds
                bottlenecks = np.vstack([bottlenecks, bottleneck])
                if bottleneck @ counts >= wanted:
                    yield usd, bottleneck @ counts
                    wanted = bottleneck @ counts * (1 + 1e-6)
            choices = (bottlenecks[bottlenecks @ counts < wanted] > 0) & free
            free = free.copy()
            for place in np.flatnonzero(choices[choices.sum(axis=1).argmin()]):
                more = self._add(counts, free, place)
                if more is not None and (cost := self._cost(more, spare_it_mw)) < budget_usd():
                    heapq.heappush(heap, (cost, next(order), more, free.copy()))
                # Designs with more of this count are all under the branch just made.
                free[place] = False

    def cheapest(self, needs, spare_it_mw, budget_usd=math.inf):
        if not needs:
            return 0
        return next(self.designs(needs, spare_it_mw, lambda: budget_usd), (math.inf,))[0]

    def _add(self, counts, free, place):
        """One more of a count, with the pairs that it takes; None if this branch may add no pairs there."""
        more = counts.copy()
        more[place] += 1
        hop = place // 2
        offer, wavelengths = self.offers[hop], more[2 * hop]
        pairs = wavelengths * offer.pairs_per_link
        if offer.channels:
            pairs = math.ceil(
                wavelengths / offer.channels / (1 - self.scenario.policy.spectrum_reserve) - 1e-9
            )
        if pairs > more[2 * hop + 1]:
            if not free[2 * hop + 1]:
                return None
            more[2 * hop + 1] = pairs
        return more

    def _cost(self, counts, spare_it_mw):
        """Infinite where the design takes more fiber, racks, leases or power than there is."""
        usd, taken, limits, fixed_usd = 0, Counter(), {}, {}
        for hop in set(np.flatnonzero(counts) // 2):
            offer, wavelengths, pairs = self.offers[hop], counts[2 * hop], counts[2 * hop + 1]
            racks = math.ceil(pairs / offer.pairs_per_rack)
            routes = [route for _, routes in offer.lines for route in routes if pairs]
            usd += wavelengths * offer.wavelength_usd + pairs * offer.pair_usd
            usd += racks * sum(route.rack_usd_per_year for sites in offer.sites for route in sites)
            fixed_usd |= {route.id: route.fixed_usd_per_year for route in routes}
            uses = [(hop, wavelengths, offer.most)]
            uses += [(("pairs", route.id), pairs, route.fiber_pairs) for route in routes]
            uses += [(("racks", r.id), racks, r.hut_racks) for sites in offer.sites for r in set(sites)]
            for end in (offer.nodes[0], offer.nodes[-1]):
                uses.append((end, wavelengths * offer.watts / 1e6, spare_it_mw.get(end)))
            for what, amount, limit in uses:
                taken[what] += amount
                limits[what] = math.inf if limit is None else limit
        fits = all(amount <= limits[what] + 1e-9 for what, amount in taken.items())
        return usd + sum(fixed_usd.values()) if fits else math.inf


def _prices(loads, asks, room_gbps):
    """Prices such that no design carries a greater multiple of the traffic than its priced room."""
    layers, places, columns = loads.shape
    scale = np.zeros(columns)
    scale[-1] = -1
    # A little room everywhere keeps the price off hops that are no part of the bottleneck.
    limits = np.concatenate([np.tile(room_gbps + 1e-3, layers), np.zeros(len(asks))])
    result = linprog(scale, A_ub=np.vstack([*loads, asks]), b_ub=limits, method="highs-ds")
    assert result.status == 0, result.message
    prices = -result.ineqlin.marginals[: layers * places].reshape(layers, places).sum(axis=0)
    return np.where(prices > 1e-12, prices, 0)
