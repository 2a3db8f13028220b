"""The relaxation: every placement, with a network that is never dearer than a real one.

Its optimum is a true lower bound, and its solutions say where to look for plans.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pyomo.core import value

from placer import prices
from placer.scenario.timeline import TreeNode
from placer.solver.candidates.aggregated_layouts import Group
from placer.solver.candidates.aggregation import Aggregation, ContractedGraph
from placer.solver.candidates.cut_sets import Bottleneck
from placer.solver.candidates.fiber_caps import FiberCap
from placer.solver.candidates.horizon import Horizon
from placer.solver.model.bottlenecks import Bottlenecks
from placer.solver.model.campuses import Campuses
from placer.solver.model.connectivity import HEURISTIC_OVER_BOUND, Connectivity, Demander, unshared_usd
from placer.solver.model.formulation import Formulation
from placer.solver.model.model import Constraint, Decision, Expr, Model, total
from placer.solver.model.relaxed_serving import RelaxedService, Switches
from placer.solver.model.relaxed_traffic import RelaxedTransfer, RelaxedUplinks, shared_ends
from placer.solver.model.relaxed_training import RelaxedJob, add_packings, split_jobs

# With more groups, cuts converge too slowly, so the master problem prices each connectivity requirement as if
# it shared no fiber.
MOST_GROUPS_FOR_TENTATIVES_WITH_CUTS = 20
RELAPSE_USD = 1e8
KV_PARTNERS_ON_A_SHORTLIST = 4


@dataclass(frozen=True)
class Placed:
    """Where things run in one tree node of a tentative placement."""

    job_campuses: Mapping[str, tuple[str, ...]]
    campuses: Mapping[str, tuple[str, ...]]
    """By service or load."""
    open_campuses: tuple[str, ...]
    kv_pairs: Mapping[str, tuple[tuple[str, str], ...]]
    gateways: Mapping[str, str]
    lit: Mapping[str, float]
    accelerators: Mapping[str, str] = field(default_factory=dict)
    """By job, where it is decided."""

    @property
    def outline(self) -> tuple[object, ...]:
        loads = (campuses for workload, campuses in self.campuses.items() if workload not in self.kv_pairs)
        ends = (*self.kv_pairs.values(), *self.gateways.items())
        return (*self.job_campuses.values(), *self.accelerators.values(), self.open_campuses, *ends, *loads)


@dataclass(frozen=True)
class TentativePlacement:
    """A solution of the relaxation."""

    usd: float
    tree_nodes: Mapping[TreeNode, Placed]
    overflows: bool = False
    """Whether it exceeds a campus's power or a bottleneck, or is ruled out."""
    is_ruled_out: bool = False

    @property
    def outline(self) -> tuple[object, ...]:
        """The same for two tentative placements that would lead to the same plan."""
        return tuple(placed.outline for placed in self.tree_nodes.values())


class RelaxedWork:
    """The services, loads and traffic of a model with no hops: everything but its jobs.

    Up to `partners` groups may prefill for each. `load_campuses` narrows where some loads may go.
    """

    def __init__(
        self,
        campuses: Campuses,
        groups: Sequence[Group],
        jobs: Mapping[str, RelaxedJob],
        partners: int | None = None,
        load_campuses: Mapping[str, Sequence[str]] | None = None,
        proves: bool = False,
    ) -> None:
        self.campuses, inputs = campuses, campuses.inputs
        self.switches: Switches = {}
        self.services = [
            RelaxedService(campuses, each, groups, self.switches, partners) for each in inputs.services
        ]
        listed = {campus for group in groups for campus in group}
        for load in inputs.scenario.loads:
            allowed = (load_campuses or {}).get(load.id, inputs.allowed(load))
            campuses.add_load(load, [campus for campus in allowed if campus in listed])
        for work in inputs.scenario.preemptible:
            campuses.add_preemptible(work, [campus for campus in inputs.allowed(work) if campus in listed])
        self.uplinks = RelaxedUplinks(campuses)
        transfers = [RelaxedTransfer(campuses, each, jobs) for each in campuses.transfers()]
        self.traffic: list[RelaxedService | RelaxedTransfer | RelaxedUplinks]
        self.traffic = [*self.services, *transfers, self.uplinks]
        campuses.assume_any_network(draws_power=proves)

    def placed(self, lit: Mapping[str, float] | None = None) -> Placed:
        """At the variables' present values."""
        campuses, scenario = self.campuses, self.campuses.scenario
        used = {
            load.id: tuple(
                campus for campus, share in campuses.shares[load.id].items() if value(share) > 1e-9
            )
            if load.splittable
            else campuses.chosen(load.id)
            for load in scenario.loads
        }
        for work in scenario.preemptible:
            used[work.id] = tuple(
                campus for campus, share in campuses.shares[work.id].items() if value(share) > 1e-9
            )
        kv_pairs = {}
        for each in self.services:
            used[each.service.id] = tuple(
                sorted({post.campus for post, gpus in each.gpus.items() if value(gpus) > 1e-6})
            )
            kv_pairs[each.service.id] = each.busy_pairs()
        jobs = {job.id: campuses.chosen(job.id) for job in scenario.training}
        hosting = {campus for each in (*used.values(), *jobs.values()) for campus in each}
        gateways = {
            campus: gateway
            for campus, options in self.uplinks.gateways.items()
            for gateway, chosen in options.items()
            if value(chosen) > 0.5
        }
        taken = {
            job: max(each, key=lambda name: value(each[name])) for job, each in campuses.accelerators.items()
        }
        return Placed(jobs, used, tuple(sorted(hosting)), kv_pairs, gateways, lit or {}, taken)


def overflows(model: Model) -> bool:
    """At the variables' present values."""
    return any(
        each.value > 1e-6
        for name in (Decision.OVERFLOW_MW, Decision.EXCESS, Decision.OVERFILLED, Decision.RELAPSE)
        for each in model.variables[name]
    )


class RelaxedTreeNode:
    """The relaxation's variables and cuts for one tree node."""

    def __init__(self, campuses: Campuses, aggregation: Aggregation, heuristic: bool, hasty: bool) -> None:
        inputs, groups = aggregation.inputs, aggregation.groups
        self.campuses, self.groups, self._contracted = campuses, groups, aggregation.contracted
        options = campuses.model.horizon.jobs[campuses.tree_node]
        self.jobs = {
            job: RelaxedJob(campuses, options[job], aggregates)
            for job, aggregates in aggregation.aggregates.items()
        }
        self.whole_loads = [load.id for load in inputs.scenario.loads if not load.splittable]
        add_packings(campuses, list(self.jobs.values()), groups)
        is_shortlist = sum(map(len, groups)) < len(inputs.scenario.campuses)
        partners = KV_PARTNERS_ON_A_SHORTLIST if is_shortlist else None
        work = self._work = RelaxedWork(campuses, groups, self.jobs, partners, proves=not heuristic)
        fiber_usd = total(each.fiber_usd for each in work.traffic)
        fiber_usd *= HEURISTIC_OVER_BOUND if heuristic else 1
        fiber_usd += total(job.fiber_usd for job in self.jobs.values())
        demanders: list[Demander] = [*self.jobs.values(), *work.traffic]
        demanders += shared_ends(campuses, self.jobs, groups)
        demanders += [] if heuristic else split_jobs(campuses, self.jobs.values())
        streams = [stream for each in work.traffic for stream in each.streams]
        self.bottlenecks = Bottlenecks(
            campuses.model, inputs, streams, list(self.jobs.values()), soft=heuristic
        )
        if heuristic:
            campuses.allow_overflow(of_every_limit=True)
        self._connectivity = None
        if heuristic and (hasty or partners or len(groups) > MOST_GROUPS_FOR_TENTATIVES_WITH_CUTS):
            campuses.model.pay("fiber", fiber_usd + unshared_usd(aggregation.contracted.join_usd, demanders))
        else:
            self._connectivity = Connectivity(campuses.model, inputs, aggregation.contracted, demanders)
            self._connectivity.add_costs(fiber_usd, heuristic)
        campuses.model.pay("fiber", -aggregation.sunk_usd)
        self._cutting = [self._connectivity] if self._connectivity else []
        self.capped_usd: Expr = 0
        """In the master problem: a guess at what the fiber counts against the rules that must be kept."""
        for cap in inputs.fiber_caps:
            self._add_cap(cap, demanders, heuristic)

    def _add_cap(self, cap: FiberCap, demanders: Sequence[Demander], heuristic: bool) -> None:
        """A guess could rule out every plan, so the master problem only prices it."""
        campuses, inputs = self.campuses, self.campuses.inputs
        if not heuristic:
            contracted = ContractedGraph(inputs, self.groups, cap.route_usd)
            self._cutting.append(Connectivity(campuses.model, inputs, contracted, demanders))
            campuses.least_fiber[cap.inequality.side] = self._cutting[-1].least_usd() / cap.usd_per_unit
        elif cap.inequality.usd_per_unit is None:
            self.capped_usd += unshared_usd(cap.join_usd, demanders)
        else:
            campuses.least_fiber[cap.inequality.side] = (
                unshared_usd(cap.join_usd, demanders) / cap.usd_per_unit
            )

    def separate(self) -> None:
        for each in self._cutting:
            each.separate()
        for job in self.jobs.values():
            job.price_choice()
        self.bottlenecks.separate()

    @property
    def has_cuts(self) -> bool:
        return self._connectivity is not None

    def decisions(self) -> Iterator[tuple[str, Expr]]:
        """The main binaries, under names that stay the same when the scenario changes, for pseudocosts."""
        yield from ((f"open {campus}", chosen) for campus, chosen in self.campuses.open.items())
        for workload, hosts in self.campuses.hosts.items():
            for campus, chosen in hosts.items():
                if chosen is not self.campuses.open[campus]:
                    yield f"{workload} at {campus}", chosen
        for job, each in self.jobs.items():
            takes = self.campuses.accelerators[job]
            yield from ((f"{job} on {name}", taken) for name, taken in takes.items() if len(takes) > 1)
            yield from ((f"{job} among {' '.join(group)}", used) for group, used in each.groups_used.values())
        for campus, options in self._work.uplinks.gateways.items():
            if len(options) > 1:
                yield from ((f"{campus} to {gateway}", chosen) for gateway, chosen in options.items())

    def changes_from(self, placed: Placed) -> Iterator[Expr]:
        places = {**placed.job_campuses, **{load: placed.campuses[load] for load in self.whole_loads}}
        yield from (self.campuses.moves_from(workload, campuses) for workload, campuses in places.items())
        # Opening another campus is no change, as it need not be used.
        yield from (1 - self.campuses.open[campus] for campus in placed.open_campuses)

    def placed(self) -> Placed:
        lit: dict[str, float] = {}
        for edge, share in zip(
            self._contracted.edges, self._connectivity.used if self._connectivity else (), strict=False
        ):
            lit |= {route: max(lit.get(route, 0), share.value) for route in edge.routes if share.value > 1e-6}
        return self._work.placed(lit)


class RelaxedModel(Formulation):
    """The relaxation. With `heuristic` it is the master problem, with realistic prices and no bound."""

    def __init__(
        self,
        horizon: Horizon,
        aggregations: Mapping[TreeNode, Aggregation],
        heuristic: bool,
        hasty: bool = False,
    ) -> None:
        super().__init__(horizon)
        self.tree_nodes = {
            tree_node: RelaxedTreeNode(each, aggregations[tree_node], heuristic, hasty)
            for tree_node, each in self.campuses.items()
        }
        self.jobs = [job for each in self.tree_nodes.values() for job in each.jobs.values()]
        self._relapse = self.model.continuous(Decision.RELAPSE, 1 if heuristic else 0)
        """1 in a placement that could not be built."""
        self.model.penalise(RELAPSE_USD * self._relapse)
        self._kept_mw: Counter = Counter()
        if heuristic and any(each.fiber_caps for each in horizon.inputs.values()):
            self._capped_kusd = self.model.continuous("fiber_kusd")
            self.model.penalties.append(self.model.unit_usd * self._capped_kusd)
        self.complete(whole=False)

    def separate(self) -> None:
        """Add constraints that the variables' present values violate."""
        for each in self.tree_nodes.values():
            each.separate()

    def decisions(self) -> Iterator[tuple[str, Expr]]:
        for tree_node, each in self.tree_nodes.items():
            when = "".join(f"{part}: " for part in (tree_node.future, tree_node.period) if part is not None)
            yield from ((when + words, chosen) for words, chosen in each.decisions())

    def learn(
        self, tentative: TentativePlacement, short_mw: Mapping[str, float], bottlenecks: Iterable[Bottleneck]
    ) -> None:
        """Adds a no-good cut for a placement that could not be built, with headroom and the cuts it broke."""
        changes = (
            change
            for m, placed in tentative.tree_nodes.items()
            for change in self.tree_nodes[m].changes_from(placed)
        )
        self.model.require(Constraint.NOT_BUILDABLE, total(changes) + self._relapse >= 1)
        for each, bottleneck in itertools.product(self.tree_nodes.values(), bottlenecks):
            each.bottlenecks.add(bottleneck)
        self._kept_mw.update(short_mw)
        for campuses in self.campuses.values():
            campuses.keep_free({campus: self._kept_mw[campus] for campus in short_mw})

    def price_capped_fiber(self, weight: float) -> None:
        """Steers to placements that need less of the fiber that rules limit."""
        usd = total(each.capped_usd for each in self.tree_nodes.values()) / len(self.tree_nodes)
        self.model.require(Constraint.HEADROOM, self._capped_kusd >= weight * usd / self.model.unit_usd)

    def tentative(self, usd: float) -> TentativePlacement:
        """At the variables' present values."""
        return TentativePlacement(
            usd,
            {tree_node: each.placed() for tree_node, each in self.tree_nodes.items()},
            overflows(self.model),
            self._relapse.value > 0.5,
        )


class PowerModel(Formulation):
    """Where the workloads would go if they could be split at will and the network were free.

    A campus is dear beyond `share` of its power, so a solution takes in the runners-up too.
    """

    def __init__(self, horizon: Horizon, share: float) -> None:
        super().__init__(horizon)
        for each in self.campuses.values():
            self._add_workloads(each)
            self._add_crowding(each, share)
        self.complete(whole=False)

    def in_use(self) -> set[str]:
        """At the variables' present values."""
        return {c for each in self.campuses.values() for c in each.open if value(each.workload_mw(c)) > 1e-6}

    @staticmethod
    def _add_workloads(campuses: Campuses) -> None:
        model, inputs = campuses.model, campuses.inputs
        for options in model.horizon.jobs[model.tree_node].values():
            places = [(each.job, campus) for each in options.sized.values() for campus in each.campuses]
            shares = {place: model.continuous("share", 1) for place in places}
            model.require("units_add_up", total(shares.values()) == 1)
            for (job, campus), share in shares.items():
                campuses.hosts[job.id][campus] = campuses.opened(campus)
                campuses.use_gpus(job, campus, job.gpus * share)
        for work in inputs.scenario.preemptible:
            campuses.add_preemptible(work, inputs.allowed(work))
        for service in inputs.services:
            RelaxedService(
                campuses, service, [(campus,) for campus in inputs.allowed(service)], {}, partners=0
            )
        for load in inputs.scenario.loads:
            campuses.add_load(load, inputs.allowed(load))
        campuses.assume_any_network(draws_power=False)

    @staticmethod
    def _add_crowding(campuses: Campuses, share: float) -> None:
        model, inputs = campuses.model, campuses.inputs
        dearest_usd = max(
            prices.it_mw_usd(inputs.scenario, each) + each.fixed_usd_per_year / max(inputs.it_mw(each.id), 1)
            for each in inputs.scenario.campuses
        )
        for campus in campuses.open:
            over_mw = model.continuous("crowded_mw")
            model.require("crowding", over_mw >= campuses.busiest_mw(campus) - share * inputs.it_mw(campus))
            model.pay("placement", dearest_usd * over_mw)
