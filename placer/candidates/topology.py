"""A cheap set of routes for all circuits together, by ripping up and rerouting a few at a time.

Each circuit's own best paths miss the ring on which several could protect each other. Each step must save
something, so a ring that pays only once several circuits have moved can still be missed.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from placer.candidates.study import Study
from placer.network.graph import Trail
from placer.network.trails import SLACK_MS, diverse_trails
from placer.scenario.traffic import Rules

ROUNDS = 150


@dataclass(frozen=True, eq=False)
class Need:
    study: Study
    a: str
    b: str
    rules: Rules
    gbps: float


Routing = Mapping[Need, Sequence[Trail]]


def improved(routing: Routing) -> Routing:
    """It counts only routes and the traffic's share of their pairs. The model judges the rest."""
    chance, best_usd = random.Random(0), _usd(routing)
    for _ in range(ROUNDS if routing else 0):
        next(iter(routing)).study.tick()
        route_usd = _route_usd(routing)
        (dropped,) = chance.choices(list(route_usd), [usd + 1 for usd in route_usd.values()])
        moving = [
            need for need, trails in routing.items() if any(dropped in trail.routes for trail in trails)
        ]
        trial = {need: trails for need, trails in routing.items() if need not in moving}
        for need in chance.sample(moving, len(moving)):
            trial[need] = _reroute(need, _route_usd(trial), dropped) or routing[need]
        if (usd := _usd(trial)) < best_usd:
            routing, best_usd = trial, usd
    return routing


def _numbered(routing: Routing) -> Iterator[tuple[Need, str, int]]:
    for need, trails in routing.items():
        yield from (
            (need, route, need.study.graph.route_number[route]) for trail in trails for route in trail.routes
        )


def _route_usd(routing: Routing) -> dict[str, float]:
    return {route: need.study.floors.route_usd[number] for need, route, number in _numbered(routing)}


def _usd(routing: Routing) -> float:
    traffic_usd = sum(
        need.gbps * need.study.floors.lit_usd_per_gbps[number] for need, _, number in _numbered(routing)
    )
    return sum(_route_usd(routing).values()) + traffic_usd


def _reroute(need: Need, lit: Mapping[str, float], dropped: str) -> list[Trail]:
    graph, floors = need.study.graph, need.study.floors
    weights = np.where([route.id in lit for route in graph.routes], 0, floors.route_usd)
    weights = weights + need.gbps * floors.lit_usd_per_gbps + graph.km
    weights[graph.route_number[dropped]] = np.inf
    if need.rules.survive_fraction:
        trails = diverse_trails(graph, weights, need.a, need.b)
    else:
        trails = list(filter(None, [graph.shortest(weights, need.a, need.b)]))
    limit_ms = (need.rules.max_rtt_ms or math.inf) + SLACK_MS
    return trails if all(graph.total(graph.rtt_ms, trail) <= limit_ms for trail in trails) else []
