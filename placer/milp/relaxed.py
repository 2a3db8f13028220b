"""The relaxation: every placement, with a network that is never dearer than a real one.

Its optimum is a true lower bound, and its solutions say where to look for plans.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pyomo.core import value

from placer.candidates.families import JobFamilies, group_campuses
from placer.candidates.layouts import JobOptions
from placer.candidates.scope import open_scope
from placer.candidates.study import Study
from placer.milp.campuses import Campuses
from placer.milp.connectivity import Connectivity
from placer.milp.model import Model, Var, total
from placer.milp.relaxed_traffic import RelaxedFeed, RelaxedKv, RelaxedTransfer, RelaxedUplinks
from placer.milp.relaxed_training import RelaxedJob
from placer.milp.serving import Service, Tier
from placer.scenario.traffic import kv_rules
from placer.scenario.workloads import Inference

FAMILIES_IN_ALL = 6000
FEWEST_FAMILIES_A_JOB = 300


@dataclass(frozen=True)
class Sketch:
    """A solution of the relaxation."""

    job_campuses: Mapping[str, tuple[str, ...]]
    campuses: Mapping[str, tuple[str, ...]]
    """By service or load."""
    open_campuses: tuple[str, ...]
    kv_pairs: Mapping[str, tuple[tuple[str, str], ...]]
    gateways: Mapping[str, str]
    lit: Mapping[str, float]

    @property
    def placement(self) -> tuple[object, ...]:
        """The same for two sketches that would lead to the same plan."""
        return (
            *self.job_campuses.values(),
            self.open_campuses,
            *self.kv_pairs.values(),
            *self.campuses.values(),
        )


class RelaxedModel:
    def __init__(self, study: Study, jobs: Mapping[str, JobOptions]) -> None:
        self._study, self.model = study, Model()
        campuses = self.campuses = Campuses(self.model, study)
        groups, scope = group_campuses(study), open_scope(study, {})
        most = max(FEWEST_FAMILIES_A_JOB, FAMILIES_IN_ALL // max(len(jobs), 1))
        self.jobs = [RelaxedJob(campuses, JobFamilies(options, groups, most)) for options in jobs.values()]
        self._services = [
            Service(
                campuses, each, scope.campuses[each.id], scope.kv_pairs[each.id], self._kv_tier(each), False
            )
            for each in study.services
        ]
        for load in study.scenario.loads:
            campuses.add_load(load, scope.campuses[load.id])
        self._uplinks = RelaxedUplinks(campuses)
        shared: dict[object, Var] = {}
        demanders: list[RelaxedJob | RelaxedKv | RelaxedTransfer | RelaxedFeed | RelaxedUplinks] = [
            *self.jobs,
            *(RelaxedKv(campuses, service, groups, shared) for service in self._services),
            *(RelaxedTransfer(campuses, transfer) for transfer in study.transfers),
            *(RelaxedFeed(campuses, feed) for feed in study.feeds),
            self._uplinks,
        ]
        self.connectivity = Connectivity(self.model, study, demanders)
        self.connectivity.add_costs(total(demander.fiber_usd for demander in demanders))
        campuses.add_power()

    def _kv_tier(self, service: Inference) -> Tier:
        floors, rules = self._study.floors, kv_rules(self._study.scenario, service)

        def tier(prefill: str, decode: str, spare_ms: float) -> bool | None:
            in_time = floors.rtt_ms.shortest(prefill, decode) < spare_ms
            return True if in_time and floors.reachable(prefill, decode, rules) else None

        return tier

    def sketch(self) -> Sketch:
        """At the variables' present values."""
        study = self._study
        used = {
            load.id: tuple(c for c, share in self.campuses.shares[load.id].items() if value(share) > 1e-9)
            for load in study.scenario.loads
        }
        kv_pairs = {}
        for each in self._services:
            used[each.service.id] = tuple(
                dict.fromkeys(c for (_, c), gpus in each.gpus.items() if gpus.value > 1e-6)
            )
            busy = (s for s in each.streams.values() if sum(requests.value for requests in s.requests) > 1e-6)
            kv_pairs[each.service.id] = tuple((stream.prefill, stream.decode) for stream in busy)
        job_campuses = {job.job.id: job.chosen_campuses() for job in self.jobs}
        hosting = {campus for campuses in (*used.values(), *job_campuses.values()) for campus in campuses}
        gateways = {
            campus: gateway
            for campus, options in self._uplinks.gateways.items()
            for gateway, chosen in options.items()
            if value(chosen) > 0.5
        }
        lit = {
            route.id: each.value
            for route, each in zip(study.graph.routes, self.connectivity.used, strict=True)
        }
        return Sketch(job_campuses, used, tuple(sorted(hosting)), kv_pairs, gateways, lit)
