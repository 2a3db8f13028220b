"""A chain of routes as the light sees it: its fibers, its amplifier sites and the spans between them."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from placer.physics.gn_model import Glass, Stretches
from placer.scenario.catalog import LineSystem
from placer.scenario.model import Index
from placer.scenario.sites import Route

SLACK_KM = 1e-9
Interval = tuple[float, float]


@dataclass(frozen=True)
class Span:
    length_km: float
    loss_db: float
    """Of the fiber, without connectors."""
    stretches: Stretches


def glass_of(index: Index, route: Route) -> Glass:
    """A measured loss is spread evenly along its route."""
    fiber = index.fibers[route.fiber]
    loss_db_per_km = route.loss_db / route.length_km if route.loss_db else fiber.loss_db_per_km
    return Glass(loss_db_per_km, fiber.dispersion_ps_per_nm_km, fiber.gamma_per_w_km)


class Line:
    """Always laid out from the same one of its two ends, so that no result depends on the direction asked."""

    def __init__(self, index: Index, start_node: str, route_ids: tuple[str, ...]) -> None:
        self._legs = _legs(index, start_node, route_ids)
        self._ends_km = list(accumulate(route.length_km for route, _ in self._legs))
        self._glass = [glass_of(index, route) for route, _ in self._legs]
        self._is_uniform = len(set(self._glass)) == 1
        self.length_km = self._ends_km[-1]
        self.dispersion_ps_per_nm = sum(
            route.length_km * glass.dispersion_ps_per_nm_km
            for (route, _), glass in zip(self._legs, self._glass, strict=True)
        )

    def sites_km(self, line_system: LineSystem) -> list[float] | None:
        """Every known site, and the fewest more that keep the spans short enough; None if none do.

        A system of one span passes all sites by. New sites go at nodes, or on routes with no known ones.
        """
        known, free = self._places
        stops = [0.0, *([] if line_system.max_spans == 1 else known), self.length_km]
        sites = []
        for low, high in pairwise(stops):
            added = _fill(low, high, free, line_system.max_span_km)
            if added is None:
                return None
            sites += [*added, high]
        return sites[:-1] if len(sites) <= (line_system.max_spans or math.inf) else None

    def route_at(self, km: float) -> str:
        return self._legs[bisect.bisect_left(self._ends_km, km - SLACK_KM)][0].id

    def spans(self, sites_km: Sequence[float]) -> tuple[Span, ...]:
        return tuple(self._span(low, high) for low, high in pairwise([0.0, *sites_km, self.length_km]))

    def _span(self, low: float, high: float) -> Span:
        if self._is_uniform:
            km, glass = round(high - low, 9), self._glass[0]
            return Span(km, km * glass.loss_db_per_km, ((km, glass),))
        merged: list[tuple[float, Glass]] = []
        at, leg = low, bisect.bisect_right(self._ends_km, low)
        while at < high:
            reached, glass = min(high, self._ends_km[leg]), self._glass[leg]
            before_km = merged.pop()[0] if merged and merged[-1][1] == glass else 0
            merged.append((before_km + reached - at, glass))
            at, leg = reached, leg + 1
        # Rounded, so that equal spans are equal keys in the noise cache.
        stretches = tuple((round(km, 9), glass) for km, glass in merged)
        return Span(
            round(high - low, 9), sum(km * glass.loss_db_per_km for km, glass in stretches), stretches
        )

    @cached_property
    def _places(self) -> tuple[list[float], list[Interval]]:
        """The known sites, and where a new one may stand."""
        known: set[float] = set()
        free = []
        for (route, forward), (low, high) in zip(self._legs, pairwise([0.0, *self._ends_km]), strict=True):
            sites = route.amplifier_sites_km
            free.append((low, high) if sites is None else (high, high))
            known.update(round(low + km if forward else high - km, 9) for km in sites or ())
        return sorted(km for km in known if SLACK_KM < km < self.length_km - SLACK_KM), free


def _legs(index: Index, start_node: str, route_ids: tuple[str, ...]) -> list[tuple[Route, bool]]:
    """Each route, and whether the line runs along it from its `from`."""
    if not route_ids:
        raise ValueError("a line needs at least one route")
    legs, node = [], start_node
    for route in (index.routes[route_id] for route_id in route_ids):
        if node not in (route.from_, route.to):
            raise ValueError(f"route {route.id} does not end at {node}, so the routes form no chain")
        legs.append((route, node == route.from_))
        node = route.to if node == route.from_ else route.from_
    if (start_node, route_ids) > (node, route_ids[::-1]):
        return [(route, not forward) for route, forward in reversed(legs)]
    return legs


def _fill(low: float, high: float, free: list[Interval], max_span_km: float) -> list[float] | None:
    """The fewest sites between two stops, as evenly spaced as they can be.

    Where even spacing fails, the best sites include some nodes, and are even between those.
    """
    if (even := _even(low, high, free, max_span_km)) is not None:
        return even
    ways = {low: [low]}
    for node in [*sorted({km for ends in free for km in ends if low < km < high}), high]:
        onward = ((way, _even(start, node, free, max_span_km)) for start, way in ways.items())
        if found := [[*way, *sites, node] for way, sites in onward if sites is not None]:
            ways[node] = min(found, key=lambda way: (len(way), sum((b - a) ** 2 for a, b in pairwise(way))))
    return ways[high][1:-1] if high in ways else None


def _even(low: float, high: float, free: list[Interval], max_span_km: float) -> list[float] | None:
    count = max(1, math.ceil((high - low - SLACK_KM) / max_span_km))
    sites = [low + (high - low) * number / count for number in range(1, count)]
    # Both rise, so one pass finds each site's interval.
    intervals = iter(free)
    start, end = next(intervals)
    for km in sites:
        while km > end + SLACK_KM:
            start, end = next(intervals)
        if km < start - SLACK_KM:
            return None
    return sites
