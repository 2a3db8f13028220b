"""Routers give each circuit its lanes: all there are, or a few chosen around the fiber likely to be lit."""

import itertools
import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from placer.candidates.lanes import Lane, Stretch, build_lane
from placer.candidates.offers import Offer, shortlist
from placer.candidates.study import Study
from placer.network import trails as find
from placer.network.graph import Trail, Weights
from placer.scenario.traffic import Rules

Lines = tuple[Trail, ...]
"""A trail, then the second line of each optically protected hop on it."""


class TooLarge(Exception):
    """There are too many candidates to list them all."""


class Router(ABC):
    def __init__(self, study: Study) -> None:
        self.study, self.graph = study, study.graph
        self._stretches: dict[tuple[Trail, Trail | None], list[Stretch]] = {}
        self._lanes: dict[tuple[str, str, bool, float, float], list[Lane]] = {}

    @abstractmethod
    def _trails(self, a: str, b: str, protected: bool, max_rtt_ms: float) -> Sequence[Trail]: ...

    @abstractmethod
    def _protected(self, trails: Sequence[Trail], max_rtt_ms: float) -> Iterator[Lines]:
        """The ways to give hops of these trails a second line."""

    def _stops(self, trail: Trail) -> list[str]:
        return [node for node in trail.nodes if node not in self.graph.splices]

    def _hop_ends(self, trail: Trail) -> Collection[tuple[str, str]] | None:
        """The ends that a hop on this trail may have; any, if None."""
        return None

    def _offers(self, trail: Trail, protection: Trail | None) -> Sequence[Offer]:
        return self.study.market.offers(trail, protection)

    def lanes(self, a: str, b: str, rules: Rules, working_rtt_ms: float = math.inf) -> list[Lane]:
        """From `a` to `b`, fastest first. Each lies wholly within `working_rtt_ms`, or serves only as a spare."""
        protected, max_rtt_ms = rules.survive_fraction > 0, rules.max_rtt_ms or math.inf
        key = (a, b, protected, max_rtt_ms, working_rtt_ms)
        if key not in self._lanes:
            self.study.tick()
            trails = self._trails(a, b, protected, max_rtt_ms)
            lines: list[Lines] = [(trail,) for trail in trails]
            if self.study.scenario.policy.protection_switch:
                lines += dict.fromkeys(self._protected(trails, max_rtt_ms))
            lanes = [lane for each in lines for lane in self._lanes_along(each, max_rtt_ms, working_rtt_ms)]
            self._lanes[key] = sorted(lanes, key=lambda lane: lane.fastest_ms)
        return self._lanes[key]

    def _lanes_along(self, lines: Lines, max_rtt_ms: float, working_rtt_ms: float) -> Iterator[Lane]:
        lane = self._lane(lines, max_rtt_ms)
        if lane:
            yield lane
            straddles = lane.fastest_ms <= working_rtt_ms + find.SLACK_MS < lane.slowest_ms
            if straddles and (fast := self._lane(lines, working_rtt_ms)):
                yield fast

    def _lane(self, lines: Lines, max_rtt_ms: float) -> Lane | None:
        trail = lines[0]
        place = {node: number for number, node in enumerate(trail.nodes)}
        seconds = {(place[line.nodes[0]], place[line.nodes[-1]]): line for line in lines[1:]}

        def stretches(ends: Collection[tuple[str, str]] | None, a: str, b: str) -> Sequence[Stretch]:
            first, last = place[a], place[b]
            overlaps = (first, last) not in seconds and any(
                first < end and start < last for start, end in seconds
            )
            if overlaps or (ends is not None and (a, b) not in ends):
                return ()
            return self._between(trail.part(first, last), seconds.get((first, last)))

        failures, stops = self._failures(trail, seconds), self._stops(trail)
        ends = None if seconds else self._hop_ends(trail)
        lane = build_lane(lines, stops, partial(stretches, ends), failures, max_rtt_ms)
        if lane or ends is None:
            return lane
        return build_lane(lines, stops, partial(stretches, None), failures, max_rtt_ms)

    def _failures(self, trail: Trail, seconds: Mapping[tuple[int, int], Trail]) -> frozenset[int]:
        """A protected hop is lost only with both of its lines."""
        graph, ends = self.graph, sorted({0, len(trail.routes), *itertools.chain(*seconds)})
        failures = graph.failures_at(trail.nodes[end] for end in ends[1:-1])
        for section in itertools.pairwise(ends):
            hit = graph.failures_of(trail.part(*section))
            failures |= hit & graph.failures_of(seconds[section]) if section in seconds else hit
        return frozenset(failures)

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

    def _protected(self, trails: Sequence[Trail], max_rtt_ms: float) -> Iterator[Lines]:
        for trail in trails:
            for seconds in self._second_lines(trail, self._stops(trail), max_rtt_ms):
                if seconds:
                    self._spend(1)
                    yield (trail, *seconds)

    def _second_lines(self, trail: Trail, stops: Sequence[str], max_rtt_ms: float) -> Iterator[Lines]:
        """For the hops from the first of these stops on."""
        if len(stops) < 2:
            yield ()
            return
        yield from self._second_lines(trail, stops[1:], max_rtt_ms)
        for number, stop in enumerate(stops[1:], start=1):
            own = trail.part(trail.nodes.index(stops[0]), trail.nodes.index(stop))
            for second in self._trails(stops[0], stop, True, max_rtt_ms):
                if second != own and self._between(own, second):
                    yield from (
                        (second, *more) for more in self._second_lines(trail, stops[number:], max_rtt_ms)
                    )

    def _lane(self, lines: Lines, max_rtt_ms: float) -> Lane | None:
        lane = super()._lane(lines, max_rtt_ms)
        self._spend(len(lane.steps) if lane else 0)
        return lane

    def _spend(self, steps: int) -> None:
        self.study.tick()
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooLarge


class GuidedRouter(Router):
    """A few trails for each circuit, which favour the routes in `lit` (route to how surely it is lit)."""

    def __init__(
        self,
        study: Study,
        lit: Mapping[str, float],
        ends: Collection[str],
        most_trails: int,
        known: Collection[Lines] = (),
        most_gbps: float = math.inf,
        known_hops: Collection[tuple[Stretch, Offer]] = (),
    ) -> None:
        super().__init__(study)
        self._most_trails, self._most_gbps = most_trails, most_gbps
        self._known_offers = {offer for _, offer in known_hops}
        self._known_hops = {frozenset((each.trail.nodes[0], each.trail.nodes[-1])) for each, _ in known_hops}
        self._known: dict[tuple[str, str], list[Lines]] = defaultdict(list)
        for lines in known:
            self._known[lines[0].nodes[0], lines[0].nodes[-1]].append(lines)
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

        found = dict.fromkeys(filter(within, (lines[0] for lines in self._known[a, b])))
        for number, proposed in enumerate(self._proposals(a, b, protected)):
            if number >= 2 and len(found) >= self._most_trails:
                break
            found |= dict.fromkeys(filter(within, proposed))
        if fastest := self.graph.shortest(self.graph.rtt_ms, a, b):
            found[fastest] = None
        trails = list(filter(within, found))
        if protected:
            trails += filter(within, find.detours(self.graph, trails, a, b))
        return sorted(trails, key=lambda trail: self.graph.total(self.graph.rtt_ms, trail))

    def _protected(self, trails: Sequence[Trail], max_rtt_ms: float) -> Iterator[Lines]:
        """Each trail with a slower, diverse one beside it: from end to end, and between the nodes that they share."""
        for trail in trails[:1]:
            yield from (lines for lines in self._known[trail.nodes[0], trail.nodes[-1]] if len(lines) > 1)
        for one, two in itertools.combinations(trails, 2):
            if not self.graph.failures_of(one) & self.graph.failures_of(two):
                yield one, two
                shared = [two.nodes.index(node) for node in self._stops(one) if node in two.nodes]
                if shared == sorted(shared):
                    yield (one, *(two.part(*section) for section in itertools.pairwise(shared)))

    def _proposals(self, a: str, b: str, protected: bool) -> Iterator[list[Trail]]:
        """The best trails by likely cost, by their own cost and by delay, then ever further from those."""
        weights = [self._guided.copy(), self.study.floors.route_usd + self.graph.km, self.graph.rtt_ms.copy()]
        for _ in range(self._most_trails):
            for each in weights:
                trails = find.diverse_trails(self.graph, each, a, b) if protected else []
                trails = trails or list(filter(None, [self.graph.shortest(each, a, b)]))
                yield trails
                each[[self.graph.route_number[route] for trail in trails for route in trail.routes]] *= 1.5

    def _hop_ends(self, trail: Trail) -> Collection[tuple[str, str]] | None:
        """From hub to hub, and chains that regenerate as seldom as they can, for the whole trail or between hubs."""
        last = len(trail.routes)
        hubs = [place for place, node in enumerate(trail.nodes) if place in (0, last) or node in self._hubs]
        ends = {(trail.nodes[a], trail.nodes[b]) for a, b in itertools.combinations(hubs, 2)}
        for first, second in {(0, last), *itertools.pairwise(hubs)}:
            part = trail.part(first, second)
            for reach_km in self.study.floors.regeneration_km:
                stops = {part.nodes[0], part.nodes[-1], *self._regenerators(part, reach_km)}
                ends.update(itertools.pairwise(node for node in part.nodes if node in stops))
        return ends | {
            pair for pair in itertools.combinations(trail.nodes, 2) if frozenset(pair) in self._known_hops
        }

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
