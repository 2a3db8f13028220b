"""Repair by fix-and-optimise (Helber and Sahling): a few jobs and loads move, until nothing overflows.

Each move is a small model of power, siting rules and bottlenecks. It has none of the master problem's prices
for layouts and fiber, which make tight packing slow.
"""

import copy
import itertools
import logging
import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pyomo.core import value

from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Load, Training
from placer.solver.candidates.aggregated_layouts import Group
from placer.solver.candidates.aggregation import all_groups
from placer.solver.candidates.cut_sets import Bottleneck
from placer.solver.candidates.layouts import JobOptions, link
from placer.solver.mip.highs import Solver
from placer.solver.model.bottlenecks import OVERFILL_USD, Bottlenecks
from placer.solver.model.campuses import OVERFLOW_USD_PER_MW, Campuses
from placer.solver.model.connectivity import unshared_usd
from placer.solver.model.formulation import Formulation
from placer.solver.model.model import Constraint, Decision, Expr, Model, total
from placer.solver.model.relaxed import RELAPSE_USD, Placed, RelaxedWork, TentativePlacement, overflows
from placer.solver.model.relaxed_traffic import RelaxedTraffic
from placer.solver.model.relaxed_training import add_shares
from placer.solver.search.incumbent import Search
from placer.solver.search.restricted.building import Attempt
from placer.solver.search.tuning import FirstPlan, Repairing

log = logging.getLogger("placer.solve")

Region = tuple[str, ...]
"""Campuses of which a job can link any two, nearest to the first first."""


Homes = dict[tuple[TreeNode, str], tuple[str, ...]]
"""The campuses of each job and whole load, by tree node."""


def movable(tree_node: TreeNode) -> list[Training | Load]:
    return [*tree_node.scenario.training, *(load for load in tree_node.scenario.loads if not load.splittable)]


def homes_of(tentative: TentativePlacement) -> Homes:
    return {
        (tree_node, each.id): placed.job_campuses.get(each.id) or placed.campuses[each.id]
        for tree_node, placed in tentative.tree_nodes.items()
        for each in movable(tree_node)
    }


class _Packing:
    """One tree node of a move's model, with fiber at `scarcity` times its price.

    What rules count of it costs `cap_weight` more. Up to `partners` groups may prefill for each.
    """

    def __init__(
        self,
        campuses: Campuses,
        groups: Sequence[Group],
        regions: Mapping[str, Sequence[Region]],
        staying: set[str],
        link_gbps: Mapping[tuple[str, str, str], float],
        partners: int,
        scarcity: float,
        cap_weight: float,
    ) -> None:
        self.campuses, model, inputs = campuses, campuses.model, campuses.inputs
        self._link_gbps, self._cap_weight = link_gbps, cap_weight
        self._caps = inputs.fiber_caps if cap_weight else []
        self._choices: list[tuple[str, str, bool, Expr]] = []
        """Each job's or load's choice of a campus, and whether that is in its own region."""
        jobs = model.horizon.jobs[model.tree_node]
        traffic = [self._add_job(options, regions[job], job in staying) for job, options in jobs.items()]
        whole = {load.id: regions[load.id][0] for load in inputs.scenario.loads if not load.splittable}
        self._work = RelaxedWork(campuses, groups, {}, partners, whole)
        self._choices += [(w, c, True, hosted) for w in whole for c, hosted in campuses.hosts[w].items()]
        traffic += self._work.traffic
        model.pay("fiber", scarcity * total(each.fiber_usd + each.optics_usd for each in traffic))
        model.pay(
            "fiber", cap_weight * total(unshared_usd(cap.join_usd, self._work.traffic) for cap in self._caps)
        )
        self.bottlenecks = Bottlenecks(
            model, inputs, [s for each in traffic for s in each.streams], (), soft=True
        )
        campuses.allow_overflow(of_every_limit=True)

    def _add_job(self, options: JobOptions, regions: Sequence[Region], stays: bool) -> RelaxedTraffic:
        campuses, model, job = self.campuses, self.campuses.model, options.job
        links, parts = RelaxedTraffic(campuses, options.sla), defaultdict[str, list[Expr]](list)
        for region, chosen in zip(regions, model.one_of("region", len(regions)), strict=True):
            hosts = {campus: 1 if stays else model.binary(Decision.HOSTS) for campus in region}
            for campus, hosted in hosts.items():
                model.require("host_in_region", hosted <= chosen)
                parts[campus].append(hosted)
                self._choices.append((job.id, campus, region is regions[0], hosted))
            self._add_tree(options, links, hosts, chosen)
        add_shares(campuses, options, {campus: total(each) for campus, each in parts.items()})
        model.require(Constraint.MAX_CAMPUSES, total(map(total, parts.values())) <= job.max_campuses)
        return links

    def _add_tree(
        self, options: JobOptions, links: RelaxedTraffic, hosts: Mapping[str, Expr], chosen: Expr
    ) -> None:
        """Each host but one is linked to an earlier one."""
        model, price_bounds, roots = self.campuses.model, options.inputs.price_bounds, []
        for place, (campus, hosted) in enumerate(hosts.items()):
            roots.append(model.continuous("root", 1))
            linked = {other: model.continuous("linked", 1) for other in list(hosts)[:place]}
            model.require("host_linked", total(linked.values()) + roots[-1] == hosted)
            for other, each in linked.items():
                rtt_ms, (a, b) = price_bounds.rtt_ms.shortest(campus, other), link(campus, other)
                model.require("host_linked", each <= hosts[other])
                link_usd = FirstPlan.LINK_USD + FirstPlan.LINK_USD_PER_MS * min(rtt_ms, 1e3)
                capped_usd = sum(cap.join_usd(a, b, options.sla.survive_fraction > 0) for cap in self._caps)
                model.pay(
                    "fiber", (model.horizon.price_scale * link_usd + self._cap_weight * capped_usd) * each
                )
                gbps = self._link_gbps.get((options.job.id, a, b)) or options.least_link_gbps(rtt_ms)
                links.carry(a, b, gbps * each)
        model.require("host_linked", total(roots) <= chosen)

    def as_at(self, tree_node: TreeNode, homes: Homes) -> Iterator[tuple[Expr, float]]:
        """The values of its choices for these homes, as a start for HiGHS."""
        for name, campus, is_own, hosted in self._choices:
            if (tree_node, name) in homes and not isinstance(hosted, int):
                yield hosted, is_own and campus in homes[tree_node, name]
        yield from ((each, 1) for each in self.campuses.open.values())

    def placed(self) -> Placed:
        return self._work.placed()


class Repacking:
    """The fix-and-optimise search: its placement so far, and the weights of the limits that it breaks."""

    def __init__(self, search: Search, homes: Homes, seed: int = 0, cap_weight: float = 0) -> None:
        self._search, self._horizon, self._random = search, search.horizon, random.Random(seed)
        self._homes, self._groups = homes, all_groups(search.horizon)
        self.best: TentativePlacement | None = None
        """Its homes, with the rest placed around them."""
        self._usd, self._size, self._idle = math.inf, Repairing.FIRST_SIZE, 0
        self._bottlenecks: dict[TreeNode, dict[Bottleneck, None]] = {
            tree_node: dict(inputs.cut_sets.overfilled) for tree_node, inputs in self._horizon.inputs.items()
        }
        self._scarcity: float = Repairing.SCARCITY
        self.cap_weight = cap_weight
        self._weights: dict[Hashable, float] = defaultdict(lambda: Repairing.FIRST_WEIGHT)
        """Of each campus's overflow, each bottleneck's and, under None, that of a relapse."""
        self._penalties_usd: dict[Hashable, float] = {}
        self._link_gbps: dict[tuple[str, str, str], float] = {}
        self._kept_mw: Counter = Counter()
        self._ruled_out: list[Homes] = []
        self._troubled: set[str] = set()
        """The campuses that overflow, or whose traffic does."""
        self._spare_mw: dict[str, float] = {}
        self._linked: dict[tuple[str, str, str], bool] = {}

    @staticmethod
    def _movable(tree_node: TreeNode) -> list[str]:
        return [each.id for each in movable(tree_node)]

    @property
    def penalty_usd(self) -> float:
        return sum(self._penalties_usd.values()) if self.best else math.inf

    def settle(self) -> None:
        """Place the services and the amounts around the homes as they are."""
        if all((m, name) in self._homes for m in self._horizon.tree_nodes for name in self._movable(m)):
            self._solve(self._homes, set())

    def at(self, homes: Homes) -> "Repacking":
        """A copy that has settled on other homes, with all that this one has learnt."""
        other = copy.copy(self)
        other._homes, other._usd, other.best = homes, math.inf, None
        other.settle()
        return other

    def learn(self, attempt: Attempt) -> None:
        """Rules out its best placement, which could not be built, and keeps room for what that lacked."""
        self._kept_mw.update(attempt.short_mw)
        self._link_gbps |= attempt.link_gbps
        self.cap_weight = attempt.cap_weight or self.cap_weight
        for each in self._bottlenecks.values():
            each |= dict.fromkeys(attempt.bottlenecks)
        if attempt.bottlenecks:
            self._scarcity = min(
                2 * max(self._scarcity, Repairing.SCARCITY_AT_BOTTLENECKS), Repairing.HEAVIEST / 4
            )
        self._ruled_out.append(self._homes)
        self._usd = math.inf
        if self.best:
            self.best = replace(self.best, overflows=True, is_ruled_out=True)

    def move(self) -> None:
        homes = self._homes
        if any(self._bottlenecks.values()) and self._scarcity == Repairing.SCARCITY:
            self._scarcity, self._usd = Repairing.SCARCITY_AT_BOTTLENECKS, math.inf
        if self._usd == math.inf:
            self.settle()
        free, before = self._pick(homes), sum(self._penalties_usd.values())
        stopped = self._solve(homes, free)
        self._idle = 0 if sum(self._penalties_usd.values()) < before * Repairing.PROGRESS else self._idle + 1
        if self._idle:
            self._size += (
                -1
                if stopped and self._size > Repairing.ENOUGH_JOBS
                else not stopped or self._size < Repairing.ENOUGH_JOBS
            )
            # What stays violated weighs ever more, which leads out of a local minimum (Morris's breakout).
            for limit, usd in self._penalties_usd.items():
                growth = min(Repairing.BREAKOUT, Repairing.HEAVIEST / self._weights[limit])
                self._weights[limit] *= growth
                self._usd, self._penalties_usd[limit] = self._usd + (growth - 1) * usd, growth * usd
        log.debug("%.1f s: %d moved, to %.4g", self._search.clock.elapsed_s, len(free), self._usd)

    def _pick(self, homes: Homes) -> set[str]:
        """The workloads to free: some that overflow, and their neighbours. More loads than jobs."""
        chance, tree_nodes = self._random, self._horizon.tree_nodes
        names = list(dict.fromkeys(name for tree_node in tree_nodes for name in self._movable(tree_node)))
        at = {name: [c for m in tree_nodes for c in homes.get((m, name), ())] for name in names}
        troubled = [name for name in names if self._troubled.intersection(at[name])]
        rtt_ms = self._horizon.inputs[tree_nodes[-1]].price_bounds.rtt_ms.shortest
        centre = chance.choice(at[chance.choice(troubled or names)] or [None]) if names else None

        def remoteness(name: str) -> float:
            near_ms = min(rtt_ms(centre, campus) for campus in at[name]) if centre and at[name] else 0
            return (
                (min(near_ms, 1e3) + 1) * chance.random() / (Repairing.FOR_TROUBLE if name in troubled else 1)
            )

        names.sort(key=remoteness)
        jobs = {job for each in self._horizon.jobs.values() for job in each}
        homeless = (name for m in tree_nodes for name in self._movable(m) if (m, name) not in homes)
        loads = [name for name in names if name not in jobs]
        index = self._horizon.scenario.index
        choices = itertools.accumulate(
            min(len(index.loads[each].campuses or index.campuses), Repairing.CAMPUSES_A_LOAD)
            for each in loads
        )
        cheap = sum(
            count <= Repairing.LOAD_CHOICES_A_JOB * (self._size + self._idle) / 2 for count in choices
        )
        return {*[name for name in names if name in jobs][: self._size], *loads[:cheap], *homeless}

    def _can_link(self, options: JobOptions, a: str, b: str) -> bool:
        if (key := (options.job.id, min(a, b), max(a, b))) not in self._linked:
            self._linked[key] = options.can_link(a, b)
        return self._linked[key]

    def _region(self, options: JobOptions, core: Region) -> Region:
        rtt_ms, region = options.inputs.price_bounds.rtt_ms.shortest, list(core)

        def remoteness(campus: str) -> float:
            roomy = 1 + Repairing.FOR_ROOM * (self._spare_mw.get(campus, 0) > 0)
            return rtt_ms(core[0], campus) * self._random.uniform(1, 1 + self._idle) / roomy

        for campus in sorted(options.campuses, key=remoteness)[: 3 * Repairing.CAMPUSES_A_REGION]:
            if len(region) < max(Repairing.CAMPUSES_A_REGION, len(core) + 2) and campus not in region:
                region += [campus] if all(self._can_link(options, campus, each) for each in region) else []
        return tuple(region)

    def _regions(
        self, tree_node: TreeNode, name: str, homes: Homes, free: set[str], anchors: list[str]
    ) -> list[Region]:
        """The regions that a workload may take: its own, and where there is room or others are leaving."""
        home, inputs = homes.get((tree_node, name)), self._horizon.inputs[tree_node]
        if home and name not in free:
            return [home]
        workload = inputs.scenario.index.workloads[name]
        options = self._horizon.jobs[tree_node].get(name)
        allowed = options.campuses if options else inputs.allowed(workload)
        wanted = list(dict.fromkeys((*workload.required_campuses, *(c for c in anchors if c in allowed))))
        if not options:
            return [tuple(dict.fromkeys((*(home or ()), *wanted)))[: Repairing.CAMPUSES_A_LOAD]]
        cores = [*([home] if home else []), *((each,) for each in wanted if each not in (home or ()))]
        return list(
            dict.fromkeys(
                self._region(options, core)
                for core in cores[: Repairing.REGIONS if home else 3 * Repairing.REGIONS]
            )
        )

    def _anchors(self, homes: Homes, free: set[str]) -> list[str]:
        leaving = {campus for (_, name), each in homes.items() if name in free for campus in each}
        mw = {each.id: each.power_mw for each in self._horizon.tree_nodes[-1].scenario.campuses}
        room_mw = {c: self._spare_mw.get(c, mw[c]) + mw[c] * Repairing.HOPED_FOR[c in leaving] for c in mw}
        return sorted(mw, key=lambda campus: -room_mw[campus] * self._random.random() ** 2)

    def _solve(self, homes: Homes, free: set[str]) -> bool:
        """Solves one move with these workloads free. Says whether HiGHS was stopped short."""
        search, formulation = self._search, Formulation(self._horizon)
        model, campuses, tree_nodes = formulation.model, formulation.campuses, dict[TreeNode, _Packing]()
        anchors = {name: self._anchors(homes, free) for name in sorted(free)}
        needs_kv = self._idle > Repairing.IDLE_BEFORE_KV or any(
            any(each.kv_pairs.values()) for each in (self.best.tree_nodes.values() if self.best else ())
        )
        for tree_node, each in campuses.items():
            regions = {
                n: self._regions(tree_node, n, homes, free, anchors.get(n, []))
                for n in self._movable(tree_node)
            }
            tree_nodes[tree_node] = _Packing(
                each,
                self._groups,
                regions,
                regions.keys() - free,
                self._link_gbps,
                Repairing.KV_PARTNERS if needs_kv else 0,
                self._scarcity,
                self.cap_weight,
            )
            for bottleneck in self._bottlenecks[tree_node]:
                tree_nodes[tree_node].bottlenecks.add(bottleneck)
            each.keep_free(self._kept_mw)
        relapse = model.continuous(Decision.RELAPSE, 1)
        for failed in self._ruled_out:
            model.require(
                Constraint.NOT_BUILDABLE,
                total(campuses[m].moves_from(n, c) for (m, n), c in failed.items()) + relapse >= 1,
            )
        formulation.complete(whole=False)
        cost_usd = search.objective_usd(formulation, False)
        for _ in range(Repairing.MOST_CUT_ROUNDS):
            penalties_usd = self._penalties(tree_nodes.values(), relapse)
            solver = Solver(model, cost_usd + total(penalties_usd.values()), search.clock)
            seconds = (
                Repairing.MOVE_S
                * math.sqrt(len(tree_nodes))
                * (1 + min(self._idle, Repairing.MOST_LENGTHENINGS))
            )
            start = solver.numbered(each for m, part in tree_nodes.items() for each in part.as_at(m, homes))
            found = solver.search(
                seconds, Repairing.GAP, start=start, quick=True, patience=2 if homes else 20
            )
            if found.values is None or found.usd > Repairing.WORSE * self._usd:
                break
            solver.load(found.values)
            if not sum(self._separate(tree_node, each, free) for tree_node, each in tree_nodes.items()):
                self._penalties_usd = {
                    key: usd for key, each in penalties_usd.items() if (usd := value(each)) > search.noise_usd
                }
                self._accept(found.usd, model, tree_nodes, value(relapse) > 0.5)
                break
        return found.status == "stopped"

    def _penalties(self, tree_nodes: Iterable[_Packing], relapse: Expr) -> dict[Hashable, Expr]:
        usd: dict[Hashable, Expr] = defaultdict(int, {None: RELAPSE_USD * relapse})
        for each in tree_nodes:
            for campus, mw in each.campuses.overflow_mw.items():
                usd[campus] += OVERFLOW_USD_PER_MW * mw
            for limit, excess in each.campuses.excesses.items():
                usd[limit] += OVERFLOW_USD_PER_MW * excess
            for bottleneck, share in each.bottlenecks.overfills.items():
                usd[bottleneck] += OVERFILL_USD * share
        return {limit: self._weights[limit] * self._horizon.price_scale * each for limit, each in usd.items()}

    def _separate(self, tree_node: TreeNode, solved: _Packing, free: set[str]) -> bool:
        """Add what the solution violates: cut-sets, and sets of campuses that have no layout."""
        violated = solved.bottlenecks.separate()
        self._bottlenecks[tree_node] |= solved.bottlenecks.added
        for job, options in self._horizon.jobs[tree_node].items():
            chosen = solved.campuses.chosen(job)
            if job in free and not next(options.layouts_on(chosen), None):
                solved.campuses.model.require(
                    Constraint.NO_LAYOUT, solved.campuses.moves_from(job, chosen) >= 1
                )
                violated = True
        return violated

    def _accept(
        self, usd: float, model: Model, tree_nodes: Mapping[TreeNode, _Packing], is_ruled_out: bool
    ) -> None:
        self._usd = usd
        self.best = TentativePlacement(
            usd,
            {tree_node: each.placed() for tree_node, each in tree_nodes.items()},
            overflows(model),
            is_ruled_out,
        )
        self._homes = homes_of(self.best)
        self._troubled, self._spare_mw = set(), {}
        for each in tree_nodes.values():
            campuses = each.campuses
            self._troubled |= {campus for campus, mw in campuses.overflow_mw.items() if mw.value > 1e-6}
            self._troubled |= {name for (_, name), excess in campuses.excesses.items() if excess.value > 1e-6}
            self._troubled |= each.bottlenecks.overfilling()
            for campus in campuses.inputs.scenario.index.campuses:
                spare_mw = campuses.inputs.it_mw(campus) - campuses.busiest_mw_now(campus)
                self._spare_mw[campus] = max(spare_mw - 1e-6, self._spare_mw.get(campus, 0))
