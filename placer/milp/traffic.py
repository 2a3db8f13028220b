"""The circuits that a placement causes, other than training's: flows, feeds, uplinks and KV caches."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from placer.candidates.routers import Router
from placer.milp.campuses import Campuses
from placer.milp.circuits import Circuit, route_circuit
from placer.milp.model import Expr, Var, total
from placer.milp.serving import KvStream, Service, Tier
from placer.network.trails import SLACK_MS
from placer.physics import serving
from placer.scenario.traffic import Feed, Rules, Transfer, kv_rules, uplink_rules
from placer.scenario.workloads import Inference

# A KV cache never needs a faster circuit than this to arrive in time.
MOST_KV_FLOOR_GBPS = 1e6


def pair_shares(campuses: Campuses, transfer: Transfer) -> dict[tuple[str, str], Var]:
    """The share of a transfer between each two nodes, matching the shares of its ends."""
    model, floors = campuses.model, campuses.study.floors
    sources, targets = campuses.shares_of(transfer.source), campuses.shares_of(transfer.target)
    pairs = {
        (a, b): model.amount("pair_share", 1)
        for a in sources
        for b in targets
        if a == b or floors.reachable(a, b, transfer.rules)
    }
    for a, share in sources.items():
        model.require("shares_pair_up", total(pairs[a, b] for b in targets if (a, b) in pairs) == share)
    for b, share in targets.items():
        model.require("shares_pair_up", total(pairs[a, b] for a in sources if (a, b) in pairs) == share)
    return pairs


def uplink_gbps(campuses: Campuses, campus: str) -> Expr:
    policy = campuses.study.scenario.policy
    background_gbps = policy.background_gbps_per_mw * total(campuses.workload_mw[campus])
    return policy.uplink_gbps * campuses.open[campus] + background_gbps


def needs_uplink(campuses: Campuses) -> list[str]:
    study = campuses.study
    return [campus for campus in campuses.open if study.has_uplinks and campus not in study.gateways]


class Traffic:
    def __init__(self, campuses: Campuses, router: Router, safe: bool) -> None:
        self._campuses, self._router, self._safe = campuses, router, safe
        self._model, self._study = campuses.model, campuses.study
        self.circuits: list[Circuit] = []
        self.kv_circuits: dict[KvStream, Circuit] = {}

    def _add(
        self,
        rules: Rules,
        ends: tuple[str, str],
        gbps: Expr,
        most_gbps: float,
        active: Expr,
        serves: str | None = None,
        working_rtt_ms: float = math.inf,
    ) -> Circuit:
        lanes = self._router.lanes(*ends, rules, working_rtt_ms)
        self.circuits.append(Circuit(rules, *ends, lanes, gbps, most_gbps, active, serves))
        route_circuit(self._model, self.circuits[-1], working_rtt_ms)
        return self.circuits[-1]

    def add_transfer(self, transfer: Transfer) -> None:
        pairs = pair_shares(self._campuses, transfer)
        for (a, b), share in pairs.items():
            if a != b:
                active = self._model.choice("circuit_on") if len(pairs) > 1 else 1
                self._add(transfer.rules, (a, b), transfer.gbps * share, transfer.gbps, active)

    def add_feed(self, feed: Feed) -> None:
        for campus, hosted in self._campuses.hosts[feed.workload].items():
            if campus != feed.source:
                self._add(feed.rules, (feed.source, campus), feed.gbps * hosted, feed.gbps, hosted, campus)

    def add_uplinks(self, gateways: Mapping[str, Sequence[str]]) -> None:
        model, study = self._model, self._study
        rules, policy = uplink_rules(study.scenario), study.scenario.policy
        for campus in needs_uplink(self._campuses):
            near = [gateway for gateway in gateways[campus] if study.floors.reachable(campus, gateway, rules)]
            most_gbps = policy.uplink_gbps + policy.background_gbps_per_mw * study.it_mw(campus)
            rates = [model.amount("uplink_rate", most_gbps) for _ in near]
            model.require("uplink", total(rates) == uplink_gbps(self._campuses, campus))
            chosen = model.one_of("gateway", len(near), self._campuses.open[campus])
            for gateway, gbps, active in zip(near, rates, chosen, strict=True):
                model.require("uplink", gbps >= policy.uplink_gbps * active)
                self._add(rules, (campus, gateway), gbps, most_gbps, active, campus)

    def kv_tier(self, service: Inference) -> Tier:
        rules = kv_rules(self._study.scenario, service)

        def tier(prefill: str, decode: str, spare_ms: float) -> Hashable | None:
            lanes = self._router.lanes(prefill, decode, rules)
            possible = sum(lane.fastest_ms < spare_ms for lane in lanes)
            certain = sum(lane.slowest_ms < spare_ms for lane in lanes)
            return None if not possible else certain if possible == certain else (spare_ms,)

        return tier

    def add_kv(self, service: Service) -> None:
        """The working paths, and the time to send one cache, fit into the TTFT of every user of the circuit."""
        rules = kv_rules(self._study.scenario, service.service)
        for stream in service.streams.values():
            spare_ms = service.spare_rtt_ms(max(stream.user_rtts_ms))
            floor_gbps = self._kv_floor_gbps(service, stream, rules, spare_ms)
            per_request_gbps = service.profile.kv_gbps_per_request_s
            most_gbps = max(floor_gbps, per_request_gbps * stream.most_requests_per_s)
            gbps, active = self._model.amount("kv_rate", most_gbps), self._model.choice("circuit_on")
            self._model.require("kv_carried", gbps >= per_request_gbps * total(stream.requests))
            self._model.require("ttft", gbps >= floor_gbps * active)
            ends = (stream.prefill, stream.decode)
            self.kv_circuits[stream] = self._add(
                rules, ends, gbps, most_gbps, active, working_rtt_ms=spare_ms
            )

    def _kv_floor_gbps(self, service: Service, stream: KvStream, rules: Rules, spare_ms: float) -> float:
        lanes = self._router.lanes(stream.prefill, stream.decode, rules)
        if self._safe:
            rtt_ms = max(_within(spare_ms, (lane.slowest_ms for lane in lanes)), default=lanes[0].fastest_ms)
        else:
            rtt_ms = lanes[0].fastest_ms
        user_rtt_ms = (max if self._safe else min)(stream.user_rtts_ms)
        return _least_that(
            lambda gbps: (
                serving.ttft_ms(service.profile, user_rtt_ms, rtt_ms, gbps) <= service.service.ttft_ms
            )
        )


def _within(limit_ms: float, rtts_ms: Iterator[float]) -> Iterator[float]:
    return (rtt_ms for rtt_ms in rtts_ms if rtt_ms <= limit_ms + SLACK_MS)


def _least_that(is_enough: Callable[[float], bool]) -> float:
    low, high = 1e-3, MOST_KV_FLOOR_GBPS
    while high > low * (1 + 1e-8):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
