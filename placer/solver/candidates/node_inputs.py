"""What every model of one tree node needs, worked out once."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

from placer import limits, prices
from placer.physics import day, fleet, traffic
from placer.physics.delay import route_rtt_ms
from placer.physics.traffic import Transfer
from placer.scenario.model import Scenario
from placer.scenario.sites import BurstRight
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Demand, Inference, OnGpus, Workload
from placer.solver.candidates.cut_sets import CutSets
from placer.solver.candidates.fiber_caps import FiberCap, fiber_caps
from placer.solver.candidates.price_bounds import PriceBounds
from placer.solver.candidates.transmissions import Market
from placer.solver.candidates.users import ServiceNeeds, UserRtts, Users, user_rtts
from placer.solver.graph.distances import Distances
from placer.solver.graph.fiber import FiberGraph

ANY_IT_MW = 1e-4
"""The least of a load or of preemptible work that a model counts as hosting it, unless it is tiny."""
OFF_THE_MAP = frozenset(
    (
        *("name", "solver", "futures", "snapshots", "warnings", "assumptions", "campuses", "zones"),
        *(
            "accelerators",
            "llms",
            "training",
            "inference",
            "demand",
            "loads",
            "flows",
            "handovers",
            "rules",
            "preemptible",
            "daily_shapes",
        ),
    )
)
"""The fields of a scenario on which neither its graph nor its price bounds depend, but for its terminals."""


class Map:
    """A fiber graph and its price bounds, shared by tree nodes that differ only in campuses and work."""

    def __init__(self, market: Market, terminals: Sequence[str], tick: Callable[[], None]) -> None:
        self._market, self._terminals, self._tick = market, terminals, tick
        self.graph = FiberGraph(market.scenario, market.unusable_routes())

    def serves(self, market: Market, terminals: Sequence[str]) -> bool:
        mine, theirs = self._market.scenario, market.scenario
        parts = (part for part in Scenario.model_fields if part not in OFF_THE_MAP)
        return (
            terminals == self._terminals
            and len(mine.campuses) == len(theirs.campuses)
            and all(getattr(mine, part) == getattr(theirs, part) for part in parts)
        )

    @cached_property
    def cut_sets(self) -> CutSets:
        return CutSets(self._market, self.graph)

    @cached_property
    def price_bounds(self) -> PriceBounds:
        return PriceBounds(self._market, self.graph, self._terminals, self._tick)


class NodeInputs:
    """One tree node of a scenario. `moving` names the workloads from which a later one takes over."""

    def __init__(
        self,
        tree_node: TreeNode,
        market: Market,
        tick: Callable[[], None],
        maps: list[Map],
        moving: Collection[str] = (),
    ) -> None:
        scenario = self.scenario = tree_node.scenario
        self.tick = tick
        """Called during long work; it raises when the work must stop."""
        self.market = market
        self.demand: dict[str, list[Demand]] = {service.id: [] for service in scenario.inference}
        for row in scenario.demand:
            if any(rate.peak for rate in day.rates(scenario, row)):
                self.demand[row.service].append(row)
        self.services = [service for service in scenario.inference if self.demand[service.id]]
        idle = {service.id for service in scenario.inference if not self.demand[service.id]}
        self.transfers = [
            each for each in traffic.transfers(scenario) if not {each.source, each.target} & idle
        ]
        self.running: list[Workload] = [
            *scenario.training,
            *self.services,
            *scenario.loads,
            *scenario.preemptible,
        ]
        self.divisible: list[Workload] = [
            *self.services,
            *(each for each in scenario.loads if each.splittable),
            *scenario.preemptible,
        ]
        self.inequalities = limits.inequalities(tree_node)
        self.rule_sides = list(limits.rule_sides(tree_node))
        counted = [each for _, factors in self.rule_sides for each in factors.items()]
        self.rewarded = dict.fromkeys(summand for summand, factor in counted if factor < 0)
        """The quantities that help to keep a rule, of which a plan may want more than any work needs."""
        draws_idle = scenario.routes or any(each.idle_draw for each in scenario.accelerators)
        self.gains_by_idle_power = bool(draws_idle) and any(
            each.quantity in limits.AT_THE_METER for each in self.rewarded
        )
        self.earlier_mw: dict[tuple[str, str, str], float] = {}
        """By workload, stage and campus: what an earlier plan had, and a later one may keep idle."""
        self.counted_hosts = {
            w for each, _ in counted if each.quantity == "hosts" for w in each.workloads or ()
        }
        self.has_shares = {
            *moving,
            *(each.source for each in self.transfers),
            *(each.target for each in self.transfers if not each.to_each),
        }
        """The workloads whose traffic is divided among their campuses."""
        self.has_traffic = self.has_shares | {each.target for each in self.transfers}
        self.providers = sorted(
            filter(None, {*(r.provider for r in scenario.routes), *(r.provider for r in scenario.leases)})
        )
        policy = scenario.policy
        self.has_uplinks = bool(policy.uplink_gbps or policy.background_gbps_per_mw)
        self.gateways = [
            node.id for node in scenario.index.nodes.values() if node.gateway and self.has_uplinks
        ]
        self.needs = {service.id: ServiceNeeds(scenario, service) for service in self.services}
        growth_factor = max(
            (row.growth_factor for row in (*scenario.index.workloads.values(), *scenario.flows)), default=1
        )
        oversubscription = max(policy.backend_oversubscription, policy.frontend_oversubscription)
        # Growth and oversubscription are limits on each hop, which pooled capacity would blur.
        self.pools_capacity = growth_factor == 1 and oversubscription == 1
        if not (known := next((each for each in maps if each.serves(market, self.terminals)), None)):
            maps.append(known := Map(market, self.terminals, tick))
        self.map: Map = known
        self.graph = known.graph

    @cached_property
    def terminals(self) -> list[str]:
        """The nodes where a circuit can end."""
        return list(dict.fromkeys((*self.scenario.index.campuses, *self.named_terminals)))

    @cached_property
    def named_terminals(self) -> list[str]:
        """The nodes where a circuit can end even if they host nothing: gateways, hubs and flows' ends."""
        ends = [end for each in self.transfers for end in (each.source, each.target)]
        named = [*self.gateways, *self.scenario.policy.hubs, *ends]
        return [node for node in dict.fromkeys(named) if node in self.scenario.index.nodes]

    @cached_property
    def least_hosted_mw(self) -> float:
        """Over the day: no more than one GPU for a slice, nor than an even part of any workload."""
        scenario = self.scenario
        gpus_mw = (prices.gpu_mw(scenario, each) for service in self.services for each in service.options)
        parts_mw = (fleet.least_mean_it_mw(scenario, each) / len(scenario.campuses) for each in self.running)
        return min([ANY_IT_MW, *(mw * min(day.shares(scenario)) for mw in gpus_mw), *parts_mw])

    @cached_property
    def price_bounds(self) -> PriceBounds:
        return self.map.price_bounds

    @property
    def cut_sets(self) -> CutSets:
        return self.map.cut_sets

    @cached_property
    def fiber_caps(self) -> list[FiberCap]:
        if not self.rule_sides:
            return []
        distances = partial(Distances, self.graph, terminals=self.terminals, tick=self.tick)
        all_routes_usd = float(self.price_bounds.route_usd.sum())
        return list(fiber_caps(self.scenario, self.rule_sides, self.graph, all_routes_usd, distances))

    @cached_property
    def user_rtt_ms(self) -> dict[str, UserRtts]:
        """By demand and campus."""
        return user_rtts(self.scenario)

    @cached_property
    def users(self) -> dict[str, Users]:
        """By service."""
        return {name: self._users(needs, needs.by_speed[0]) for name, needs in self.needs.items()}

    @cached_property
    def standby_users(self) -> dict[str, Users]:
        """By service: its users after a campus is lost, when its slowest accelerator may have to prefill."""
        return {name: self._users(needs, needs.by_speed[-1]) for name, needs in self.needs.items()}

    def _users(self, needs: ServiceNeeds, accelerator: str) -> Users:
        return Users(needs, accelerator, self.demand[needs.service.id], self.user_rtt_ms)

    def ends_of(self, routes: Sequence[str]) -> list[str]:
        """The two ends of a chain of routes."""
        rows = [self.scenario.index.routes[route] for route in routes]
        touches = Counter(end for route in rows for end in (route.from_, route.to))
        return [node for node, count in touches.items() if count == 1]

    def burst_rights(self, transfer: Transfer, a: str, b: str) -> list[BurstRight]:
        """The burst rights that can carry a transfer's peak between two nodes."""
        routes, limit_ms = self.scenario.index.routes, transfer.sla.max_rtt_ms or math.inf
        return [
            right
            for right in (self.scenario.burst_rights if transfer.burst_gbps else ())
            if set(self.ends_of(right.routes)) == {a, b}
            and self.price_bounds.avoided(transfer.sla).isdisjoint(right.routes)
            and sum(route_rtt_ms(self.scenario, routes[route]) for route in right.routes) <= limit_ms + 1e-9
        ]

    def allowed(self, workload: Workload) -> list[str]:
        named = (c for c in self.scenario.campuses if workload.campuses is None or c.id in workload.campuses)
        return [
            c.id
            for c in named
            if not isinstance(workload, OnGpus) or any(map(c.houses, workload.accelerators))
        ]

    def it_mw(self, campus_id: str) -> float:
        campus = self.scenario.index.campuses[campus_id]
        return campus.power_mw / campus.pue

    def most_gpus(self, on: OnGpus, campus_id: str) -> int:
        """The most GPUs of a workload on one accelerator that a campus has the power for."""
        if not self.scenario.index.campuses[campus_id].houses(on.only_accelerator):
            return 0
        return math.floor(self.it_mw(campus_id) / prices.gpu_mw(self.scenario, on) + 1e-6)

    def most_requests_per_s(
        self, service: Inference, prefills: Collection[str], decodes: Collection[str]
    ) -> float:
        """The most requests a second that some campuses have the power to prefill, and others to decode."""
        needs = self.needs[service.id]

        def most(stage: str, campus: str) -> float:
            sizings = needs.sizings[stage].items()
            mixed = len(sizings) - 1  # a mix can use what whole GPUs of one kind leave over
            return max(
                (self.most_gpus(needs.options[name], campus) + mixed) / each.gpus_per_request_s
                for name, each in sizings
            )

        return min(
            sum(most("prefill", each) for each in prefills), sum(most("decode", each) for each in decodes)
        )
