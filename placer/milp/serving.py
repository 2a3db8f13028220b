"""Inference: decode near the users, prefill wherever its KV cache arrives in time, and the GPUs for both."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from placer.milp.campuses import Campuses
from placer.milp.fleet import add_fleet
from placer.milp.model import Expr, Var, total
from placer.scenario.workloads import Demand, Inference

Tier = Callable[[str, str, float], Hashable | None]
"""From a prefill campus, a decode campus and the most RTT that TTFT leaves between them:
a key that is the same where the same paths will do, and None where none will."""


@dataclass(eq=False)
class KvStream:
    """Requests whose KV cache takes one circuit."""

    prefill: str
    decode: str
    requests: list[Var] = field(default_factory=list)
    user_rtts_ms: list[float] = field(default_factory=list)
    """Of the farthest users behind each of `requests`."""
    most_requests_per_s: float = 0


@dataclass
class Audience:
    """Users who decode at one campus and have the same choices for prefill."""

    decode: str
    served: dict[str, Var] = field(default_factory=dict)
    """Requests a second, by demand."""
    prefilled: dict[KvStream | None, Var] = field(default_factory=dict)
    """Requests a second, by the stream that brings their cache; None for those prefilled here."""


class Service:
    def __init__(
        self,
        campuses: Campuses,
        service: Inference,
        hosts: Sequence[str],
        kv_pairs: Sequence[tuple[str, str]],
        tier: Tier,
        pools_users: bool,
    ) -> None:
        """With `pools_users`, those at different distances from a campus may form one audience."""
        self._pools_users = pools_users
        self.service = service
        self._model, self._study = campuses.model, campuses.study
        self.profile = self._study.profiles[service.id]
        self._hosted = {campus: campuses.optional_host(service.id, campus) for campus in hosts}
        self.audiences: list[Audience] = []
        self.streams: dict[tuple[str, str, Hashable], KvStream] = {}
        sources: dict[str, list[str]] = defaultdict(list)
        for prefill, decode in kv_pairs:
            sources[decode].append(prefill)
        for decode in hosts:
            self._add_audiences(decode, sources[decode], tier)
        self._add_demand()
        self.gpus = add_fleet(campuses, service, self._requests(), whole=True)

    def spare_rtt_ms(self, user_rtt_ms: float) -> float:
        return self._study.spare_rtt_ms(self.service, user_rtt_ms)

    def _add_audiences(self, decode: str, sources: Sequence[str], tier: Tier) -> None:
        study = self._study
        alike: dict[tuple[tuple[Hashable | None, ...], float], list[Demand]] = defaultdict(list)
        for demand in study.demand[self.service.id]:
            if study.can_decode(self.service, demand, decode):
                spare_ms = self.spare_rtt_ms(study.user_rtt_ms[demand.id][decode])
                tiers = tuple(tier(prefill, decode, spare_ms) for prefill in sources)
                alike[tiers, 0 if self._pools_users else spare_ms].append(demand)
        for (tiers, _), demands in sorted(alike.items(), key=lambda each: each[0][1]):
            audience = Audience(decode)
            most = sum(demand.requests_per_s for demand in demands)
            audience.served = {
                demand.id: self._model.amount("served", demand.requests_per_s) for demand in demands
            }
            audience.prefilled[None] = self._model.amount("prefilled", most)
            for prefill, key in zip(sources, tiers, strict=True):
                for stream in self._streams_for(prefill, decode, key):
                    stream.requests.append(self._model.amount("prefilled", most))
                    stream.user_rtts_ms.append(max(study.user_rtt_ms[each.id][decode] for each in demands))
                    stream.most_requests_per_s = min(
                        stream.most_requests_per_s + most,
                        study.most_requests_per_s(self.service, [prefill], [decode]),
                    )
                    audience.prefilled[stream] = stream.requests[-1]
            prefilled = total(audience.prefilled.values())
            self._model.require("prefill_matches_decode", prefilled == total(audience.served.values()))
            self.audiences.append(audience)

    def _streams_for(self, prefill: str, decode: str, key: Hashable | None) -> list[KvStream]:
        """Unpooled users come farthest first, so nearer ones may share the faster circuits of those."""
        if key is None:
            return []
        own = self.streams.setdefault((prefill, decode, key), KvStream(prefill, decode))
        if self._pools_users:
            return [own]
        return [each for each in self.streams.values() if (each.prefill, each.decode) == (prefill, decode)]

    def _add_demand(self) -> None:
        for demand in self._study.demand[self.service.id]:
            served = {
                each.decode: each.served[demand.id] for each in self.audiences if demand.id in each.served
            }
            self._model.require("demand_served", total(served.values()) == demand.requests_per_s)
            for campus, requests in served.items():
                self._model.require(
                    "decode_needs_host", requests <= demand.requests_per_s * self._hosted[campus]
                )

    def _requests(self) -> dict[tuple[str, str], Expr]:
        requests: dict[tuple[str, str], list[Var]] = defaultdict(list)
        for audience in self.audiences:
            requests["decode", audience.decode] += audience.served.values()
            for stream, prefilled in audience.prefilled.items():
                requests["prefill", stream.prefill if stream else audience.decode].append(prefilled)
        return {place: total(each) for place, each in requests.items()}
