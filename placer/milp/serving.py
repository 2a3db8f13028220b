"""Inference: decode near the users, prefill wherever its KV cache arrives in time, and the GPUs for both."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from placer.candidates import prices
from placer.milp.campuses import Campuses
from placer.milp.model import Expr, Var, total
from placer.physics import serving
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
    most_requests_per_s: float = 0


@dataclass
class Audience:
    """Users who decode at one campus and have the same choices for prefill."""

    decode: str
    served: dict[str, Var] = field(default_factory=dict)
    """Requests a second, by demand."""
    prefilled: dict[str, tuple[Var, KvStream | None]] = field(default_factory=dict)
    """Requests a second, by prefill campus."""


class Service:
    def __init__(
        self,
        campuses: Campuses,
        service: Inference,
        hosts: Sequence[str],
        kv_pairs: Sequence[tuple[str, str]],
        tier: Tier,
        whole_gpus: bool,
    ) -> None:
        self.service, self._campuses, self._whole_gpus = service, campuses, whole_gpus
        self._model, self._study = campuses.model, campuses.study
        self.profile = self._study.profiles[service.id]
        self._hosted = {campus: campuses.optional_host(service.id, campus) for campus in hosts}
        self.audiences: list[Audience] = []
        self.streams: dict[tuple[str, str, Hashable], KvStream] = {}
        self.gpus: dict[tuple[str, str], Var] = {}
        """By stage and campus."""
        sources: dict[str, list[str]] = defaultdict(list)
        for prefill, decode in kv_pairs:
            sources[decode].append(prefill)
        for decode in hosts:
            self._add_audiences(decode, sources[decode], tier)
        self._add_demand()
        self._add_gpus()
        if service.id in campuses.has_traffic:
            self._add_shares()

    def spare_rtt_ms(self, user_rtt_ms: float) -> float:
        """The KV cache travels one way, so each ms left of TTFT allows two of RTT."""
        return 2 * (self.service.ttft_ms - serving.ttft_ms(self.profile, user_rtt_ms))

    def _add_audiences(self, decode: str, sources: Sequence[str], tier: Tier) -> None:
        study = self._study
        alike: dict[tuple[Hashable | None, ...], list[Demand]] = defaultdict(list)
        for demand in study.demand[self.service.id]:
            if study.can_decode(self.service, demand, decode):
                spare_ms = self.spare_rtt_ms(study.user_rtt_ms[demand.id][decode])
                alike[tuple(tier(prefill, decode, spare_ms) for prefill in sources)].append(demand)
        for tiers, demands in alike.items():
            audience = Audience(decode)
            most = sum(demand.requests_per_s for demand in demands)
            audience.served = {
                demand.id: self._model.amount("served", demand.requests_per_s) for demand in demands
            }
            audience.prefilled[decode] = (self._model.amount("prefilled", most), None)
            for prefill, key in zip(sources, tiers, strict=True):
                if key is not None:
                    stream = self.streams.setdefault((prefill, decode, key), KvStream(prefill, decode))
                    stream.requests.append(self._model.amount("prefilled", most))
                    stream.user_rtts_ms += [study.user_rtt_ms[demand.id][decode] for demand in demands]
                    stream.most_requests_per_s = min(
                        stream.most_requests_per_s + most, self._most(prefill, decode)
                    )
                    audience.prefilled[prefill] = (stream.requests[-1], stream)
            prefilled = total(requests for requests, _ in audience.prefilled.values())
            self._model.require("prefill_matches_decode", prefilled == total(audience.served.values()))
            self.audiences.append(audience)

    def _most(self, prefill: str, decode: str) -> float:
        return min(
            self._study.most_gpus(self.service, prefill) / self.profile.prefill_gpus_per_request_s,
            self._study.most_gpus(self.service, decode) / self.profile.decode_gpus_per_request_s,
        )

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

    def _add_gpus(self) -> None:
        model, scenario, service = self._model, self._study.scenario, self.service
        needed: dict[tuple[str, str], list[Expr]] = defaultdict(list)
        for audience in self.audiences:
            needed["decode", audience.decode] += [
                self.profile.decode_gpus_per_request_s * r for r in audience.served.values()
            ]
            for campus, (requests, _) in audience.prefilled.items():
                needed["prefill", campus].append(self.profile.prefill_gpus_per_request_s * requests)
        least = dict(zip(("prefill", "decode"), serving.least_gpus(scenario, service), strict=True))
        for (stage, campus), need in needed.items():
            most = min(least[stage] + 1, self._study.most_gpus(service, campus))
            gpus = self.gpus[stage, campus] = (model.count if self._whole_gpus else model.amount)(
                "gpus", most
            )
            model.require("gpus_meet_requests", gpus >= total(need))
            model.require("gpus_need_host", gpus <= most * self._hosted[campus])
            self._campuses.workload_mw[campus].append(prices.gpu_mw(scenario, service) * gpus)
        for stage, fewest in least.items():
            placed = total(gpus for (each, _), gpus in self.gpus.items() if each == stage)
            model.require("committed_gpus", placed >= fewest)
            model.pay("accelerators", prices.gpu_usd(scenario, service) * (placed - fewest))

    def _add_shares(self) -> None:
        """A share is GPUs here over GPUs in all, and rounding up at each campus makes that total a choice."""
        model, shares = self._model, self._campuses.shares[self.service.id]
        fewest = sum(serving.least_gpus(self._study.scenario, self.service))
        totals = range(fewest, fewest + 2 * len(self._hosted) + 1)
        here = {c: self.gpus.get(("prefill", c), 0) + self.gpus.get(("decode", c), 0) for c in self._hosted}
        if not self._whole_gpus:
            for campus, gpus in here.items():
                shares[campus] = model.amount("share", 1)
                model.require("share_of_gpus", fewest * shares[campus] <= gpus)
                model.require("share_of_gpus", totals[-1] * shares[campus] >= gpus)
            model.require("shares_add_up", total(shares.values()) == 1)
            return
        parts = {campus: [model.amount("share", 1) for _ in totals] for campus in here}
        for number, chosen in enumerate(model.one_of("gpu_total", len(totals))):
            model.require("shares_add_up", total(part[number] for part in parts.values()) == chosen)
        for campus, part in parts.items():
            model.require(
                "share_of_gpus", total(gpus * p for gpus, p in zip(totals, part, strict=True)) == here[campus]
            )
            shares[campus] = total(part)
