"""The model whose solutions are plans: placement and network together, over a scope of choices."""

from collections.abc import Mapping, Sequence

from placer.candidates.layouts import JobOptions
from placer.candidates.routers import Router
from placer.candidates.scope import Scope
from placer.candidates.study import Study
from placer.milp.campuses import Campuses
from placer.milp.capacity import Capacity
from placer.milp.circuits import Circuit
from placer.milp.model import Model
from placer.milp.serving import Service
from placer.milp.tightening import tighten
from placer.milp.traffic import Traffic
from placer.milp.training import Job


def add_network(campuses: Campuses, circuits: Sequence[Circuit]) -> Capacity:
    capacity = Capacity(campuses, circuits)
    for circuit in circuits:
        campuses.study.tick()
        tighten(campuses.model, capacity, circuit)
    campuses.add_power()
    return capacity


class ExactModel:
    """`safe` rounds the few approximations towards feasibility; otherwise they favour the bound."""

    def __init__(
        self, study: Study, jobs: Mapping[str, JobOptions], scope: Scope, router: Router, safe: bool
    ) -> None:
        self.model = Model()
        campuses = self.campuses = Campuses(self.model, study)
        traffic = self.traffic = Traffic(campuses, router, safe)
        self.jobs = [
            Job(campuses, jobs[job], layouts, router, safe) for job, layouts in scope.layouts.items()
        ]
        self.services = [
            Service(
                campuses,
                each,
                scope.campuses[each.id],
                scope.kv_pairs[each.id],
                traffic.kv_tier(each),
                pools_users=safe,
            )
            for each in study.services
        ]
        for load in study.scenario.loads:
            campuses.add_load(load, scope.campuses[load.id])
        for service in self.services:
            traffic.add_kv(service)
        for transfer in study.transfers:
            traffic.add_transfer(transfer)
        for feed in study.feeds:
            traffic.add_feed(feed)
        traffic.add_uplinks(scope.gateways)
        self.circuits = [link.circuit for job in self.jobs for link in job.links.values()] + traffic.circuits
        self.capacity = add_network(campuses, self.circuits)

    def refine(self) -> bool:
        """Tighten a model that favours the bound around its loaded solution. Says whether it changed."""
        changes = [*(job.refine() for job in self.jobs), self.traffic.refine()]
        return any(changes)
