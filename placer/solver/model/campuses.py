"""The variables for what runs on each campus in one tree node; and the loads, which need nothing more."""

import operator
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from pyomo.core import value

from placer.limits import AT_THE_METER, Inequality, Summand, WorkloadIds
from placer.physics import day
from placer.physics.traffic import Transfer
from placer.scenario.workloads import Load, OnGpus, Preemptible
from placer.solver.candidates.node_inputs import NodeInputs
from placer.solver.model.model import Constraint, Decision, Expr, Model, Var, total
from placer.solver.model.usage import Usage

OVERFLOW_USD_PER_MW = 1e9
"""The penalty for overflow, at usual prices: one replica too many costs more than opening a campus."""


class Campuses(Usage):
    """The variables of one tree node that say which campuses are open and what each hosts."""

    day: "Campuses"

    def __init__(self, model: Model, previous: "Campuses | None") -> None:
        super().__init__(model.tree_node, model.ledger)
        self.model, self.previous = model, previous
        self.inputs: NodeInputs = model.horizon.inputs[model.tree_node]
        self.shares: dict[str, dict[str, Expr]] = defaultdict(dict)
        """By workload and campus: its share of the workload's IT MW."""
        self.accelerators: dict[str, Mapping[str, Expr]] = {}
        """By job and accelerator: 1 if it takes that one, in a model with no layouts."""
        self.overflow_mw: dict[str, Var] = {}
        """IT MW beyond a campus's power, where that is allowed."""
        self.excesses: dict[tuple[str, str], Var] = {}
        """By limit and subject: the same for the other limits, each in its scale."""
        self.least_fiber: dict[object, Expr] = {}
        """By a rule's side, in a model with no hops: the least that the circuits' fiber counts against it."""
        self._is_soft = False
        self._busiest_mw: dict[str, Var] = {}
        self.preemptible: dict[tuple[str, str], list[Var]] = {}
        """By workload and campus: its GPUs in each slice of the day."""
        self._rounding: dict[str, Usage] = {}
        self._hosts_any: dict[tuple[str, WorkloadIds], Var] = {}

    def allow_overflow(self, of_every_limit: bool) -> None:
        """Makes power, or every limit, soft. A heuristic's model then stays feasible, at a penalty."""
        self._is_soft = of_every_limit
        for campus in self.open:
            self.overflow_mw[campus] = self.model.continuous(Decision.OVERFLOW_MW)
            self.model.penalise(OVERFLOW_USD_PER_MW * self.overflow_mw[campus])

    def slack(self, inequality: Inequality) -> Expr:
        if inequality.limit.name == "power":
            return inequality.row.pue * self.overflow_mw.get(inequality.subject, 0)
        if not self._is_soft or inequality.usd_per_unit is not None:
            return 0
        if inequality.key not in self.excesses:
            self.excesses[inequality.key] = self.model.continuous(Decision.EXCESS)
            self.model.penalise(OVERFLOW_USD_PER_MW * self.excesses[inequality.key])
        return inequality.scale * self.excesses[inequality.key]

    def keep_free(self, it_mw: Mapping[str, float]) -> None:
        """Reserves power for whole replicas and optics, at campuses where they have overflowed before."""
        for campus, mw in it_mw.items():
            if campus in self.overflow_mw and self.inputs.it_mw(campus):
                room_mw = self.inputs.it_mw(campus) - mw + self.overflow_mw[campus]
                self.model.require(Constraint.HEADROOM, self.busiest_mw(campus) <= room_mw)

    def busiest_mw(self, campus: str) -> Expr:
        """An upper bound on the workloads' IT MW at a campus in every slice of the day."""
        if len(slices := self.slices) == 1:
            return self.workload_mw(campus)
        if campus not in self._busiest_mw:
            self._busiest_mw[campus] = self.model.continuous("busiest_mw")
            for each in slices:
                self.model.require("busiest_slice", self._busiest_mw[campus] >= each.workload_mw(campus))
        return self._busiest_mw[campus]

    def busiest_mw_now(self, campus: str) -> float:
        """A campus's peak IT MW, with idle GPUs and without optics, at the variables' present values."""
        optics_mw = value(total(self.optics_mw[campus]))
        return float(max(value(each.peak_it_mw(campus)) for each in self.slices) - optics_mw)

    def may_round_up(self, workload: OnGpus, campus: str, gpus: int, stage: str) -> None:
        if campus not in self._rounding:
            self._rounding[campus] = Usage(self.tree_node)
        self._rounding[campus].use_gpus(
            workload, campus, min(gpus, self.inputs.most_gpus(workload, campus)), stage=stage
        )

    def rounding_up(self, inequality: Inequality) -> float:
        """What rounding up each stage's GPUs could take of a limit."""
        amounts = (inequality.limit.sign * (inequality.used(each) or 0) for each in self._rounding.values())
        rounding = sum(max(0, each) for each in amounts)
        return rounding if inequality.limit.name == "rule" else min(rounding, inequality.allowed)

    def chosen(self, workload: str) -> tuple[str, ...]:
        """Its hosts, at the variables' present values."""
        return tuple(campus for campus, hosted in self.hosts[workload].items() if value(hosted) > 0.5)

    def moves_from(self, workload: str, campuses: Collection[str]) -> Expr:
        """0 if it is on exactly these campuses, and at least 1 otherwise."""
        hosts = self.hosts[workload]
        lacking = sum(campus not in hosts for campus in campuses)
        return lacking + total(1 - each if campus in campuses else each for campus, each in hosts.items())

    def opened(self, campus: str) -> Var:
        if campus not in self.open:
            self.open[campus] = self.model.binary(Decision.CAMPUS_OPEN)
        return self.open[campus]

    def host(self, workload: str, campus: str, hosted: Expr) -> None:
        """A campus that hosts a workload is open."""
        self.hosts[workload][campus] = hosted
        if hosted is not self.opened(campus):
            self.model.require(Constraint.HOST_OPENS_CAMPUS, hosted <= self.opened(campus))

    def optional_host(self, workload: str, campus: str) -> Var:
        """Whether a divisible workload is at a campus. It gets a binary only for traffic or a rule."""
        is_watched = workload in self.inputs.has_traffic or workload in self.inputs.counted_hosts
        hosted = self.model.binary(Decision.HOSTS) if is_watched else self.opened(campus)
        self.host(workload, campus, hosted)
        return hosted

    def _hosts_at_least(self, campus: str, workloads: WorkloadIds, it_mw: float) -> Var:
        hosts = self.model.binary(Decision.CAMPUS_USED)
        self.model.require("used_hosts_enough", it_mw * hosts <= self.day.workload_mw(campus, workloads))
        return hosts

    def surely_hosts(self, campus: str, workloads: WorkloadIds = None) -> Expr:
        hosts = self._hosts_at_least(campus, workloads, self.inputs.least_hosted_mw)
        self.model.require("used_hosts_enough", hosts <= total(self._hosted(campus, workloads)))
        return hosts

    def _hosted(self, campus: str, workloads: WorkloadIds) -> list[Expr]:
        return [self.hosts[name][campus] for name in workloads or self.hosts if campus in self.hosts[name]]

    def hosts_any(self, campus: str, workloads: WorkloadIds) -> Expr:
        if not (hosted := self._hosted(campus, workloads)):
            return 0
        if (campus, workloads) not in self._hosts_any:
            is_rewarded = Summand("hosts", campus, workloads) in self.inputs.rewarded
            hosts = (
                self.surely_hosts(campus, workloads) if is_rewarded else self.model.continuous("hosts_any", 1)
            )
            for each in hosted if workloads else [self.open[campus]]:
                self.model.require("hosts_counted", hosts >= each)
            self._hosts_any[campus, workloads] = hosts
        return self._hosts_any[campus, workloads]

    def used_campuses(self) -> Expr | None:
        return self.day._used_campuses if self.inputs.running else None

    @cached_property
    def _used_campuses(self) -> Expr:
        least_mw = self.scenario.policy.min_hosted_it_mw
        return total(self._hosts_at_least(campus, None, least_mw) for campus in self.open)

    def assume_any_network(self, draws_power: bool) -> None:
        """For a model with no hops: gives a free variable to each network quantity that helps keep a rule.

        The power that it assumes for optics also stands for that of the GPUs that whole racks leave idle.
        """
        model, network = self.model, self.network
        for quantity, subject, *_ in self.inputs.rewarded:
            if quantity == "lit_routes":
                network.route_lit[subject] = model.continuous("assumed", 1)
            elif quantity == "pair_km":
                network.route_pairs[subject] = model.continuous("assumed")
            elif quantity == "leased_gbps":
                network.leased[subject] = model.continuous("assumed")
            elif quantity in AT_THE_METER and draws_power and self.inputs.gains_by_idle_power:
                self.optics_mw[subject].append(model.continuous("assumed"))

    def _where(self, workload: str) -> "Campuses":
        """The variables of the latest tree node in which a workload ran, where a move of its data starts."""
        if workload in self.scenario.index.workloads or not self.previous:
            return self
        return self.previous._where(workload)

    def shares_of(self, end: str) -> dict[str, Expr]:
        """By node: the share of one end of a transfer that is there. An end that is a node has 1."""
        return {end: 1} if end in self.scenario.index.nodes else self._where(end).shares[end]

    def hosts_of(self, end: str) -> dict[str, Expr]:
        return {end: 1} if end in self.scenario.index.nodes else self._where(end).hosts[end]

    def transfers(self) -> list[Transfer]:
        """This tree node's transfers, without moves from a service that had no demand."""
        return [
            each for each in self.inputs.transfers if not each.source_period or self.shares_of(each.source)
        ]

    def add_load(self, load: Load, campuses: Sequence[str]) -> None:
        model = self.model
        for campus in campuses:
            if load.splittable:
                share = model.continuous("load_share", 1)
                model.require("share_needs_host", share <= self.optional_host(load.id, campus))
            else:
                share = model.binary(Decision.LOAD_AT)
                self.host(load.id, campus, share)
            self.shares[load.id][campus] = share
            self.draw(load, campus, load.it_mw * share)
        model.require("load_placed", total(self.shares[load.id].values()) == 1)

    def add_preemptible(self, work: Preemptible, campuses: Sequence[str]) -> None:
        """Preemptible work may use a GPU for part of a slice, so its GPUs are continuous."""
        model, hours = self.model, [len(each) for each in day.slices(self.scenario)]
        for campus in campuses:
            gpus = self.preemptible[work.id, campus] = [model.continuous("preemptible_gpus") for _ in hours]
            share = self.shares[work.id][campus] = (
                total(map(operator.mul, hours, gpus)) / work.gpu_hours_per_day
            )
            model.require("share_needs_host", share <= self.optional_host(work.id, campus))
            for slice_, each in enumerate(gpus):
                self.use_gpus(work, campus, each, slice_)
        model.require("gpu_hours_done", total(self.shares[work.id].values()) == 1)
