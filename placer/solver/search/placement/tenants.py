"""What a negotiation places: its tenants, their traffic, and the sets of campuses open to each."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from placer.physics.fleet import least_it_mw
from placer.physics.traffic import ServiceLevel
from placer.physics.transport import goodput_fraction
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Load
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.layouts import JobOptions, Layout
from placer.solver.search.incumbent import Search
from placer.solver.search.network.links import Commodity
from placer.solver.search.network.loading import Floats, Numbers
from placer.solver.search.tuning import Building, Negotiating


@dataclass(eq=False)
class Tenant:
    """A job, a load, or users who reach the same campuses."""

    name: str
    it_mw: Floats
    """By tree node."""
    allowed: Numbers
    is_whole: bool = False
    """Whether it is a job or a load that has a home, or else spreads over any of its campuses."""
    options: JobOptions | None = None
    pieces: int = 0
    """Of a job, in its finest mode."""
    least_share: float = 0
    """At each of its campuses."""
    required: Sequence[int] = ()
    shares: Floats = field(default_factory=lambda: np.zeros(0))
    """By campus."""
    links: list[Commodity] = field(default_factory=list)

    def room(self, it_mw: Floats) -> Floats:
        """By campus: its share that so much power holds throughout its life, in whole pieces."""
        alive = self.it_mw > 0
        share = np.clip((it_mw[alive] / self.it_mw[alive, None]).min(axis=0), 0, 1)
        return np.floor(share * self.pieces + 1e-6) / self.pieces if self.pieces else share


@dataclass(eq=False)
class Talk:
    """A transfer, at the most that it needs in any tree node."""

    ends: tuple[str, str]
    sla: ServiceLevel
    to_each: bool
    gbps: float = 0
    tree_nodes: frozenset[TreeNode] = frozenset()
    circuits: list[Commodity] = field(default_factory=list)


def list_tenants(horizon: Horizon, number: Mapping[str, int]) -> list[Tenant]:
    """Jobs and whole loads first, and the largest first. `number` is each campus's."""
    found: dict[object, Tenant] = {}

    def add(key: object, name: str, row: int, it_mw: float, allowed: Sequence[str], whole: bool) -> Tenant:
        numbers = np.array([number[campus] for campus in allowed], dtype=int)
        tenant = found.setdefault(key, Tenant(name, np.zeros(len(horizon.tree_nodes)), numbers, whole))
        tenant.it_mw[row] += it_mw
        tenant.allowed = np.intersect1d(tenant.allowed, numbers)
        return tenant

    for row, (tree_node, inputs) in enumerate(horizon.inputs.items()):
        scenario, jobs = tree_node.scenario, horizon.jobs[tree_node]
        for each in (*(options.job for options in jobs.values()), *scenario.loads):
            if isinstance(each, Load):
                tenant = add(each.id, each.id, row, each.it_mw, inputs.allowed(each), not each.splittable)
            else:
                it_mw = least_it_mw(scenario, each)
                tenant = add(each.id, each.id, row, it_mw, jobs[each.id].campuses, True)
                finest = max(
                    next(iter(jobs[each.id].sized.values())).modes,
                    key=lambda mode: mode.units,
                    default=None,
                )
                if finest:
                    tenant.pieces, tenant.least_share = finest.units, finest.min_units / finest.units
                tenant.options = jobs[each.id]
            tenant.required = [number[campus] for campus in each.required_campuses]
        for service in inputs.services:
            pools, allowed = inputs.users[service.id].pools, set(inputs.allowed(service))
            mw_a_request = least_it_mw(scenario, service) / sum(pool.requests_per_s for pool in pools)
            for pool in pools:
                near = tuple(campus for campus in pool.campuses if campus in allowed)
                add((row, near), service.id, row, pool.requests_per_s * mw_a_request, near, False)
    tenants = (each for each in found.values() if len(each.allowed) and each.it_mw.any())
    return sorted(tenants, key=lambda each: (not each.is_whole, -each.it_mw.max()))


def list_talks(horizon: Horizon, whole: Container[str]) -> list[Talk]:
    """Those among nodes and the `whole` tenants."""
    found: dict[object, Talk] = {}
    for tree_node, inputs in horizon.inputs.items():
        for each in inputs.transfers:
            a, b, gbps = each.source, each.target, each.gbps - each.burst_gbps
            if gbps and all(end in whole or end in inputs.graph.node_number for end in (a, b)):
                talk = found.setdefault((a, b, each.sla), Talk((a, b), each.sla, each.to_each))
                talk.gbps, talk.tree_nodes = max(talk.gbps, gbps), talk.tree_nodes | {tree_node}
    return list(found.values())


class CampusSets:
    """The sets of campuses that each job and whole load could take, and a job's links on each."""

    def __init__(self, search: Search, number: Mapping[str, int], all_mw: Floats) -> None:
        self._search, self._number, self._campuses, self._all_mw = search, number, list(number), all_mw
        self._sets: dict[Tenant, Numbers] = {}
        self._links: dict[tuple[str, tuple[int, ...]], list[Commodity] | None] = {}

    def of(self, tenant: Tenant) -> Numbers:
        """A load's campuses one by one; or for a job, each campus with any few of those nearest to it."""
        if tenant not in self._sets:
            options, most = tenant.options, np.append(tenant.room(self._all_mw), 0)
            size = min(options.job.max_campuses, len(tenant.allowed)) if options else 1
            sets = self._near(tenant, size)[:, _subsets(size)].reshape(-1, size)
            for campus in tenant.required:
                sets = sets[(sets == campus).any(axis=1)]
            self._sets[tenant] = np.unique(np.sort(sets[most[sets].sum(axis=1) >= 1 - 1e-9]), axis=0)
        return self._sets[tenant]

    def drop(self, tenant: Tenant, campuses: Numbers) -> None:
        self._sets[tenant] = self._sets[tenant][(self._sets[tenant] != campuses).any(axis=1)]

    def _near(self, tenant: Tenant, size: int) -> Numbers:
        """Each allowed campus, the required ones, and the nearest that it can be linked to. -1 pads."""
        near = np.full((len(tenant.allowed), max(size, Negotiating.NEAR_CAMPUSES) + 1), -1)
        near[:, 0] = tenant.allowed
        if (options := tenant.options) and size > 1:
            bounds, names = options.inputs.price_bounds, [self._campuses[each] for each in tenant.allowed]
            for row, first in zip(near, names, strict=True):
                others = sorted(
                    (each for each in names if each != first),
                    key=lambda each, first=first: (  # type: ignore[misc]
                        self._number[each] not in tenant.required,
                        bounds.rtt_ms.after_failure(first, each) + bounds.rtt_ms.shortest(first, each),
                    ),
                )[: len(row) - 2]
                linked = [self._number[each] for each in others if bounds.reachable(first, each, options.sla)]
                row[1 : 1 + len(linked)] = linked
        return near

    def links_on(self, tenant: Tenant, campuses: Sequence[int]) -> list[Commodity] | None:
        """Those of a job's cheapest layout, at their least rate. None if it has no layout there."""
        if not (options := tenant.options):
            return []
        if (key := (tenant.name, tuple(sorted(campuses)))) not in self._links:
            self._search.clock.work_s += Negotiating.LAYOUT_S * len(campuses) ** 2
            layout = min(
                options.layouts_on([self._campuses[campus] for campus in key[1]]),
                key=lambda each: options.lower_bound_usd(each, Building.FIBER_WEIGHT),
                default=None,
            )
            alive = frozenset(itertools.compress(self._search.horizon.tree_nodes, tenant.it_mw))
            self._links[key] = _least_links(options, layout, alive) if layout else None
        return self._links[key]


def _subsets(size: int) -> Numbers:
    """Places in a list of near campuses: the first with a few others, or with the next so many. -1 pads."""
    others = range(1, Negotiating.NEAR_CAMPUSES)
    few = (
        each
        for count in range(min(size, Negotiating.NEAR_CAMPUSES))
        for each in itertools.combinations(others, count)
    )
    many = (range(1, count) for count in range(Negotiating.NEAR_CAMPUSES + 1, size + 1))
    return np.array([[0, *each, *[-1] * (size - 1 - len(each))] for each in (*few, *many)])


def _least_links(options: JobOptions, layout: Layout, tree_nodes: frozenset[TreeNode]) -> list[Commodity]:
    """At the rate that leaves room for a detour, if any rate does."""
    rtt_ms, variant = options.inputs.price_bounds.rtt_ms.shortest, layout.variant
    for detour_ms in Negotiating.DETOURS_MS if layout.links else ():
        delays = layout.delays(lambda a, b, more_ms=detour_ms: rtt_ms(a, b) + more_ms)  # type: ignore[misc]
        gbps = variant.penalty.least_gbps(delays, options.of(variant).budget_s)
        gbps /= goodput_fraction(variant.transport, delays.longest_ms)
        if gbps <= Negotiating.FOR_A_DETOUR * options.least_link_gbps(0) or (
            not detour_ms and gbps < math.inf
        ):
            return [
                Commodity(a, b, gbps, options.sla, tree_nodes, rtt_ms(a, b) + (detour_ms or math.inf))
                for a, b in layout.links
            ]
    return []
