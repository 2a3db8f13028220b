"""Campuses: opening them, their power and what it costs; and the loads, which need nothing else."""

from collections import defaultdict
from collections.abc import Sequence

from placer.candidates import prices
from placer.candidates.study import Study
from placer.milp.model import Expr, Model, Var, total
from placer.scenario.workloads import Load


class Campuses:
    def __init__(self, model: Model, study: Study) -> None:
        self.model, self.study = model, study
        self.open: dict[str, Var] = {}
        self.workload_mw: dict[str, list[Expr]] = defaultdict(list)
        self.optics_mw: dict[str, list[Expr]] = defaultdict(list)
        self.hosts: dict[str, dict[str, Expr]] = defaultdict(dict)
        """By workload and campus: 1 where any of it runs."""
        self.shares: dict[str, dict[str, Expr]] = defaultdict(dict)
        """By workload and campus: its share of the workload's IT MW."""
        self.rounding_mw: dict[str, float] = defaultdict(float)
        """What rounding up each stage's GPUs could add at a campus."""
        self.drawn_mw: dict[str, Expr] = {}
        self.has_traffic = {end for each in study.transfers for end in (each.source, each.target)}
        self.has_traffic.update(feed.workload for feed in study.feeds)

    def opened(self, campus: str) -> Var:
        if campus not in self.open:
            self.open[campus] = self.model.choice("campus_open")
        return self.open[campus]

    def host(self, workload: str, campus: str, hosted: Expr) -> None:
        """A campus that hosts a workload is open."""
        self.hosts[workload][campus] = hosted
        if hosted is not self.opened(campus):
            self.model.require("host_opens_campus", hosted <= self.opened(campus))

    def optional_host(self, workload: str, campus: str) -> Var:
        """Only traffic needs to know which open campuses a divisible workload uses."""
        hosted = self.model.choice("hosts") if workload in self.has_traffic else self.opened(campus)
        self.host(workload, campus, hosted)
        return hosted

    def shares_of(self, end: str) -> dict[str, Expr]:
        """Where one end of a transfer is: a node is all in one place."""
        return {end: 1} if end in self.study.scenario.index.nodes else self.shares[end]

    def hosts_of(self, end: str) -> dict[str, Expr]:
        return {end: 1} if end in self.study.scenario.index.nodes else self.hosts[end]

    def add_load(self, load: Load, campuses: Sequence[str]) -> None:
        model = self.model
        for campus in campuses:
            if load.splittable:
                share = model.amount("load_share", 1)
                model.require("share_needs_host", share <= self.optional_host(load.id, campus))
            else:
                share = model.choice("load_at")
                self.host(load.id, campus, share)
            self.shares[load.id][campus] = share
            self.workload_mw[campus].append(load.it_mw * share)
            model.pay("placement", load.usd_per_year_at.get(campus, 0) * share)
        model.require("load_placed", total(self.shares[load.id].values()) == 1)

    def add_power(self) -> None:
        """(workloads + optics) × PUE ≤ `power_mw`. It comes last, once all that draws power is known."""
        model, scenario = self.model, self.study.scenario
        # The search sets this to 1 while it treats GPUs as fractions.
        room = model.amount("room_to_round", 1)
        for campus in scenario.campuses:
            workload_mw = total(self.workload_mw[campus.id])
            it_mw = workload_mw + total(self.optics_mw[campus.id])
            self.drawn_mw[campus.id] = campus.pue * it_mw
            model.pay("power", sum(prices.it_mw_usd(scenario, campus).values()) * it_mw)
            rounding_mw = min(self.rounding_mw[campus.id], campus.power_mw / campus.pue) * room
            model.require("power", campus.pue * (it_mw + rounding_mw) <= campus.power_mw + 1e-9)
            if campus.id in self.open:
                model.pay("campus", campus.fixed_usd_per_year * self.open[campus.id])
                model.require(
                    "power_needs_open", campus.pue * workload_mw <= campus.power_mw * self.open[campus.id]
                )
