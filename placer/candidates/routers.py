"""Routers give each circuit its lanes: all there are, or a few chosen around the fiber likely to be lit."""

import itertools
import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from placer.candidates.lanes import Lane, Stretch, build_lane
from placer.candidates.offers import Offer, shortlist
from placer.candidates.study import Study
from placer.network import trails as find
from placer.network.graph import Trail, Weights
from placer.scenario.traffic import Rules


class TooLarge(Exception):
    """There are too many candidates to list them all."""


class Router(ABC):
    def __init__(self, study: Study) -> None:
        self.study, self.graph = study, study.graph
        self._stretches: dict[tuple[Trail, Trail | None], list[Stretch]] = {}
        self._lanes: dict[tuple[str, str, bool, float, float], list[Lane]] = {}

    @abstractmethod
    def _trails(self, a: str, b: str, protected: bool, max_rtt_ms: float) -> Sequence[Trail]: ...

    def _stops(self, trail: Trail) -> list[str]:
        return [node for node in trail.nodes if node not in self.graph.splices]

    def _offers(self, trail: Trail, protection: Trail | None) -> Sequence[Offer]:
        return self.study.market.offers(trail, protection)

    def lanes(self, a: str, b: str, rules: Rules, working_rtt_ms: float = math.inf) -> list[Lane]:
        """From `a` to `b`, fastest first. Each lies wholly within `working_rtt_ms`, or serves only as a spare."""
        protected, max_rtt_ms = rules.survive_fraction > 0, rules.max_rtt_ms or math.inf
        key = (a, b, protected, max_rtt_ms, working_rtt_ms)
        if key not in self._lanes:
            self.study.tick()
            trails = self._trails(a, b, protected, max_rtt_ms)
            lines: list[tuple[Trail, ...]] = [(trail,) for trail in trails]
            if protected and self.study.scenario.policy.protection_switch:
                lines += self._diverse_pairs(trails)
            lanes = [lane for each in lines for lane in self._lanes_along(each, max_rtt_ms, working_rtt_ms)]
            self._lanes[key] = sorted(lanes, key=lambda lane: lane.fastest_ms)
        return self._lanes[key]

    def _diverse_pairs(self, trails: Sequence[Trail]) -> list[tuple[Trail, ...]]:
        failures = {trail: self.graph.failures_of(trail) for trail in trails}
        return [
            (one, two) for one, two in itertools.combinations(trails, 2) if not failures[one] & failures[two]
        ]

    def _lanes_along(
        self, lines: tuple[Trail, ...], max_rtt_ms: float, working_rtt_ms: float
    ) -> Iterator[Lane]:
        lane = self._lane(lines, max_rtt_ms)
        if lane:
            yield lane
            straddles = lane.fastest_ms <= working_rtt_ms + find.SLACK_MS < lane.slowest_ms
            if straddles and (fast := self._lane(lines, working_rtt_ms)):
                yield fast

    def _lane(self, lines: tuple[Trail, ...], max_rtt_ms: float) -> Lane | None:
        places = [{node: place for place, node in enumerate(line.nodes)} for line in lines]

        def stretches(a: str, b: str) -> Sequence[Stretch]:
            if places[-1][a] > places[-1][b]:
                return ()
            return self._between(*(line.part(at[a], at[b]) for line, at in zip(lines, places, strict=True)))

        anywhere = [node for node in lines[0].nodes if node in places[-1] and node not in self.graph.splices]
        if len(lines) > 1:
            return build_lane(lines, anywhere, stretches, frozenset(), max_rtt_ms)
        failures, stops = self.graph.failures_of(lines[0]), self._stops(lines[0])
        lane = build_lane(lines, stops, stretches, failures, max_rtt_ms)
        return (
            lane
            if lane or stops == anywhere
            else build_lane(lines, anywhere, stretches, failures, max_rtt_ms)
        )

    def _between(self, trail: Trail, protection: Trail | None = None) -> list[Stretch]:
        if trail.nodes[0] > trail.nodes[-1]:
            trail, protection = trail.reversed(), protection and protection.reversed()
        if (trail, protection) not in self._stretches:
            pools: dict[tuple[float, Offer | None], list[Offer]] = defaultdict(list)
            for offer in self._offers(trail, protection):
                pools[offer.equipment_rtt_ms, None if self.study.pools_capacity else offer].append(offer)
            fiber_ms = max(self.graph.total(self.graph.rtt_ms, line) for line in (trail, protection) if line)
            self._stretches[trail, protection] = [
                Stretch(trail, protection, fiber_ms + equipment_ms, tuple(offers))
                for (equipment_ms, _), offers in pools.items()
            ]
        return self._stretches[trail, protection]


class FullRouter(Router):
    """Every trail, every place to end a hop and every offer."""

    def __init__(self, study: Study, most_trails: int, most_steps: int) -> None:
        super().__init__(study)
        self._most_trails, self._steps_left = most_trails, most_steps

    def _trails(self, a: str, b: str, protected: bool, max_rtt_ms: float) -> Sequence[Trail]:
        trails = find.every_trail(self.graph, a, b, max_rtt_ms, self._most_trails)
        if trails is None:
            raise TooLarge
        return trails

    def _lane(self, lines: tuple[Trail, ...], max_rtt_ms: float) -> Lane | None:
        lane = super()._lane(lines, max_rtt_ms)
        self._steps_left -= len(lane.steps) if lane else 0
        if self._steps_left < 0:
            raise TooLarge
        return lane


class GuidedRouter(Router):
    """A few trails for each circuit, which favour the routes in `lit` (route to how surely it is lit)."""

    def __init__(
        self,
        study: Study,
        lit: Mapping[str, float],
        ends: Collection[str],
        most_trails: int,
        known: Collection[Trail] = (),
        most_gbps: float = math.inf,
        known_offers: Collection[Offer] = (),
    ) -> None:
        super().__init__(study)
        self._most_trails, self._most_gbps, self._known_offers = most_trails, most_gbps, known_offers
        self._known: dict[tuple[str, str], list[Trail]] = defaultdict(list)
        for trail in known:
            self._known[trail.nodes[0], trail.nodes[-1]].append(trail)
        unlit = np.array([1 - lit.get(route.id, 0) for route in self.graph.routes])
        self._guided: Weights = study.floors.route_usd * unlit + study.floors.pair_usd * 0.3 + self.graph.km
        degree = Counter(
            end
            for route in self.graph.routes
            if lit.get(route.id, 0) > 0.25
            for end in (route.from_, route.to)
        )
        self._hubs = {*ends, *(node for node, routes in degree.items() if routes > 2), *_lease_ends(study)}
        self._hubs -= self.graph.splices

    def _trails(self, a: str, b: str, protected: bool, max_rtt_ms: float) -> Sequence[Trail]:
        def within(trail: Trail) -> bool:
            return self.graph.total(self.graph.rtt_ms, trail) <= max_rtt_ms + find.SLACK_MS

        found = dict.fromkeys(filter(within, self._known[a, b]))
        for trail in filter(within, self._proposals(a, b, protected)):
            found[trail] = None
            if len(found) >= self._most_trails:
                break
        if fastest := self.graph.shortest(self.graph.rtt_ms, a, b):
            found[fastest] = None
        trails = list(filter(within, found))
        if protected:
            trails += filter(within, find.detours(self.graph, trails, a, b))
        return sorted(trails, key=lambda trail: self.graph.total(self.graph.rtt_ms, trail))

    def _proposals(self, a: str, b: str, protected: bool) -> Iterator[Trail]:
        """The best trails by likely cost, by delay and by cost alone, then ever further from those."""
        weights = [self._guided.copy(), self.graph.rtt_ms.copy(), self.study.floors.route_usd + self.graph.km]
        for _ in range(self._most_trails):
            for each in weights:
                trails = list(find.diverse_trails(self.graph, each, a, b)) if protected else []
                trails += filter(None, [self.graph.shortest(each, a, b)])
                yield from trails
                each[[self.graph.route_number[route] for trail in trails for route in trail.routes]] *= 1.5

    def _stops(self, trail: Trail) -> list[str]:
        """The ends, the hubs, and places to regenerate both for the whole trail and from hub to hub."""
        last = len(trail.routes)
        hubs = [place for place, node in enumerate(trail.nodes) if place in (0, last) or node in self._hubs]
        stops = {trail.nodes[place] for place in hubs}
        for first, second in {(0, last), *itertools.pairwise(hubs)}:
            for reach_km in self.study.floors.regeneration_km:
                stops.update(self._regenerators(trail.part(first, second), reach_km))
        return [node for node in trail.nodes if node in stops]

    def _regenerators(self, trail: Trail, reach_km: float) -> Iterator[str]:
        if trail.nodes[0] > trail.nodes[-1]:
            trail = trail.reversed()
        run_km = 0.0
        for node, route in zip(trail.nodes, trail.routes, strict=False):
            km = self.graph.km[self.graph.route_number[route]]
            if run_km + km > reach_km and node not in self.graph.splices:
                yield node
                run_km = 0
            run_km += km

    def _offers(self, trail: Trail, protection: Trail | None) -> Sequence[Offer]:
        offers = super()._offers(trail, protection)
        best = shortlist(offers, self._most_gbps)
        return [offer for offer in offers if offer in best or offer in self._known_offers]


def _lease_ends(study: Study) -> Iterator[str]:
    for lease in study.market.leases:
        routes = [study.scenario.index.routes[route] for route in lease.routes]
        touches = Counter(end for route in routes for end in (route.from_, route.to))
        yield from (node for node, count in touches.items() if count == 1)
