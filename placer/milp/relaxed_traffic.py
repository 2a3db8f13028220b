"""Traffic in the relaxation: each Gb/s pays a floor price, and each circuit ties its ends together."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyomo.core import value

from placer.candidates.families import Group
from placer.milp.campuses import Campuses
from placer.milp.connectivity import FAINT, Side, Tie
from placer.milp.model import Expr, Var, total
from placer.milp.serving import KvStream, Service
from placer.milp.traffic import needs_uplink, pair_shares, uplink_gbps
from placer.scenario.traffic import Feed, Rules, Transfer, kv_rules, uplink_rules


class RelaxedTraffic:
    def __init__(self, campuses: Campuses, rules: Rules) -> None:
        self.rules, self._model, self._floors = rules, campuses.model, campuses.study.floors
        self._fiber_usd: list[Expr] = []

    def _carry(self, a: str, b: str, gbps: Expr) -> None:
        rate = self._floors.rate(a, b, self.rules)
        self._model.pay("optics", rate.optics_usd * gbps)
        self._fiber_usd.append(rate.fiber_usd * gbps)

    @property
    def fiber_usd(self) -> Expr:
        return total(self._fiber_usd)


class RelaxedTransfer(RelaxedTraffic):
    def __init__(self, campuses: Campuses, transfer: Transfer) -> None:
        super().__init__(campuses, transfer.rules)
        self._pairs = {
            pair: share for pair, share in pair_shares(campuses, transfer).items() if pair[0] != pair[1]
        }
        for pair, share in self._pairs.items():
            self._carry(*pair, transfer.gbps * share)
        ends = (transfer.source, transfer.target)
        self._shares = [campuses.shares_of(end) for end in ends]
        self._hosts = [campuses.hosts_of(end) for end in ends]

    def ties(self) -> Iterator[Tie]:
        for (a, b), share in self._pairs.items():
            if share.value > FAINT:
                yield Tie([a], [b], share, (a, b))
        # A host, however small its share, is tied to wherever the other end is.
        for side, (hosts, others) in enumerate(itertools.permutations(self._hosts)):
            present = [node for node, hosted in others.items() if value(hosted) > FAINT]
            for node, hosted in hosts.items():
                if node not in present and value(hosted) > FAINT:
                    elsewhere = total(each for other, each in others.items() if other not in present)
                    yield Tie([node], present, hosted - elsewhere, (side, node, *present))

    def crossings(self, inside: Side) -> Iterator[Expr]:
        sent, received = (
            total(share for node, share in end.items() if node in inside) for end in self._shares
        )
        yield sent - received
        yield received - sent


class RelaxedFeed(RelaxedTraffic):
    def __init__(self, campuses: Campuses, feed: Feed) -> None:
        super().__init__(campuses, feed.rules)
        self._source = feed.source
        self._hosts = {c: hosted for c, hosted in campuses.hosts[feed.workload].items() if c != feed.source}
        for campus, hosted in self._hosts.items():
            if self._floors.reachable(feed.source, campus, self.rules):
                self._carry(feed.source, campus, feed.gbps * hosted)
            else:
                self._model.require("out_of_reach", hosted <= 0)

    def ties(self) -> Iterator[Tie]:
        return (Tie([campus], [self._source], hosted, campus) for campus, hosted in self._hosts.items())

    def crossings(self, inside: Side) -> Iterator[Expr]:
        return (
            hosted for campus, hosted in self._hosts.items() if (campus in inside) != (self._source in inside)
        )


class RelaxedUplinks(RelaxedTraffic):
    def __init__(self, campuses: Campuses) -> None:
        study = campuses.study
        super().__init__(campuses, uplink_rules(study.scenario))
        self.gateways: dict[str, dict[str, Expr]] = {}
        for campus in needs_uplink(campuses):
            near = [
                gateway for gateway in study.gateways if self._floors.reachable(campus, gateway, self.rules)
            ]
            chosen = self._model.one_of("gateway", len(near), campuses.open[campus])
            self.gateways[campus] = dict(zip(near, chosen, strict=True))
            rates = [self._model.amount("uplink_rate") for _ in near]
            self._model.require("uplink", total(rates) == uplink_gbps(campuses, campus))
            for gateway, gbps, active in zip(near, rates, chosen, strict=True):
                self._model.require("uplink", gbps >= study.scenario.policy.uplink_gbps * active)
                self._carry(campus, gateway, gbps)

    def ties(self) -> Iterator[Tie]:
        for campus, gateways in self.gateways.items():
            if gateways:
                yield Tie([campus], list(gateways), total(gateways.values()), campus)
            for gateway, chosen in gateways.items():
                yield Tie([campus], [gateway], chosen, (campus, gateway))

    def crossings(self, inside: Side) -> Iterator[Expr]:
        for campus, gateways in self.gateways.items():
            if campus in inside:
                yield total(chosen for gateway, chosen in gateways.items() if gateway not in inside)


class RelaxedKv(RelaxedTraffic):
    """Any KV traffic at all between two groups, or out of a campus, ties them."""

    def __init__(
        self, campuses: Campuses, service: Service, groups: Sequence[Group], shared: dict[object, Var]
    ) -> None:
        super().__init__(campuses, kv_rules(campuses.study.scenario, service.service))
        self._study, self._service, self._shared = campuses.study, service, shared
        group_of = {campus: group for group in groups for campus in group}
        self._joined: dict[tuple[Group, Group], Var] = {}
        between: dict[tuple[Group, Group], list[KvStream]] = defaultdict(list)
        for stream in service.streams.values():
            self._carry(
                stream.prefill, stream.decode, service.profile.kv_gbps_per_request_s * total(stream.requests)
            )
            if group_of[stream.prefill] != group_of[stream.decode]:
                between[group_of[stream.prefill], group_of[stream.decode]].append(stream)
        for (one, two), streams in between.items():
            self._add_switch(one, two, streams)
        self._others = {c: tuple(other for other in group_of if other != c) for c in group_of}
        for end in ("prefill", "decode"):
            at: dict[str, list[KvStream]] = defaultdict(list)
            for stream in service.streams.values():
                at[getattr(stream, end)].append(stream)
            for campus, streams in at.items():
                self._add_switch((campus,), self._others[campus], streams)

    def _add_switch(self, one: Group, two: Group, streams: Sequence[KvStream]) -> None:
        sides = (min(one, two), max(one, two))
        key = (sides, self.rules.survive_fraction > 0)
        if key not in self._shared:
            self._shared[key] = self._model.choice("kv_joined")
        self._joined[sides] = self._shared[key]
        requests = total(each for stream in streams for each in stream.requests)
        self._model.require("kv_needs_tie", requests <= self._most(streams) * self._joined[sides])

    def _most(self, streams: Sequence[KvStream]) -> float:
        study, service, profile = self._study, self._service.service, self._service.profile
        prefills, decodes = {stream.prefill for stream in streams}, {stream.decode for stream in streams}
        users = {
            demand for each in self._service.audiences if each.decode in decodes for demand in each.served
        }
        return min(
            sum(demand.requests_per_s for demand in study.demand[service.id] if demand.id in users),
            sum(study.most_gpus(service, campus) for campus in prefills) / profile.prefill_gpus_per_request_s,
            sum(study.most_gpus(service, campus) for campus in decodes) / profile.decode_gpus_per_request_s,
        )

    def ties(self) -> Iterator[Tie]:
        return (Tie(*sides, joined, sides) for sides, joined in self._joined.items() if joined.value > FAINT)

    def crossings(self, inside: Side) -> Iterator[Expr]:
        for (one, two), joined in self._joined.items():
            for near, far in ((one, two), (two, one)):
                if inside.issuperset(near) and inside.isdisjoint(far):
                    yield joined
