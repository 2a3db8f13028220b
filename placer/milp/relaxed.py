"""The relaxation: every placement, with a network that is never dearer than a real one.

Its optimum is a true lower bound, and its solutions say where to look for plans.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pyomo.core import value

from placer.candidates.survey import Survey
from placer.milp.campuses import Campuses
from placer.milp.connectivity import LIKELY_OVER_FLOOR, Connectivity
from placer.milp.model import Model, total
from placer.milp.packing import add_packings
from placer.milp.relaxed_serving import RelaxedService, Switches
from placer.milp.relaxed_traffic import (
    Catchment,
    RelaxedFeed,
    RelaxedTraffic,
    RelaxedTransfer,
    RelaxedUplinks,
    catchments,
)
from placer.milp.relaxed_training import RelaxedJob


@dataclass(frozen=True)
class Sketch:
    """A solution of the relaxation."""

    usd: float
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
            *(campuses for workload, campuses in self.campuses.items() if workload not in self.kv_pairs),
        )


class RelaxedModel:
    """With `likely`, fiber has a realistic price in place of its floor: better for plans, and no bound."""

    def __init__(self, survey: Survey, likely: bool) -> None:
        study, groups = survey.study, survey.groups
        self._study, self._skeleton, self.model = study, survey.skeleton, Model()
        campuses = self.campuses = Campuses(self.model, study)
        self.jobs = {job: RelaxedJob(campuses, families) for job, families in survey.families.items()}
        self.whole_loads = [load.id for load in study.scenario.loads if not load.splittable]
        add_packings(campuses, list(self.jobs.values()), groups)
        switches: Switches = {}
        self._services = [RelaxedService(campuses, service, groups, switches) for service in study.services]
        for load in study.scenario.loads:
            campuses.add_load(load, study.allowed(load))
        self._uplinks = RelaxedUplinks(campuses)
        demanders: list[RelaxedJob | RelaxedTraffic | Catchment] = [
            *self.jobs.values(),
            *self._services,
            *(RelaxedTransfer(campuses, transfer, self.jobs) for transfer in study.transfers),
            *(RelaxedFeed(campuses, feed) for feed in study.feeds),
            *catchments(campuses, self.jobs, groups),
            self._uplinks,
        ]
        self._connectivity = Connectivity(self.model, study, self._skeleton, demanders)
        fiber_usd = total(demander.fiber_usd for demander in demanders[len(self.jobs) :])
        fiber_usd *= LIKELY_OVER_FLOOR if likely else 1
        self._connectivity.add_costs(fiber_usd + total(job.fiber_usd for job in self.jobs.values()), likely)
        campuses.add_power()

    def separate(self) -> None:
        """Add constraints that the variables' present values violate."""
        self._connectivity.separate()
        for job in self.jobs.values():
            job.price_choice()

    def forbid(self, sketch: Sketch) -> None:
        """At least one job, load or open campus must differ from the sketch."""
        places = {**sketch.job_campuses, **{load: sketch.campuses[load] for load in self.whole_loads}}
        choices = [(self.campuses.hosts[workload], campuses) for workload, campuses in places.items()]
        changes = (
            1 - chosen if campus in campuses else chosen
            for options, campuses in (*choices, (self.campuses.open, sketch.open_campuses))
            for campus, chosen in options.items()
        )
        self.model.require("not_buildable", total(changes) >= 1)

    def sketch(self, usd: float) -> Sketch:
        """At the variables' present values."""
        used = {
            load.id: tuple(c for c, share in self.campuses.shares[load.id].items() if value(share) > 1e-9)
            for load in self._study.scenario.loads
        }
        for each in self._services:
            used[each.service.id] = tuple(
                sorted({c for (_, c), gpus in each.gpus.items() if gpus.value > 1e-6})
            )
        kv_pairs = {each.service.id: each.busy_pairs() for each in self._services}
        job_campuses = {job: each.chosen_campuses() for job, each in self.jobs.items()}
        hosting = {campus for campuses in (*used.values(), *job_campuses.values()) for campus in campuses}
        gateways = {
            campus: gateway
            for campus, options in self._uplinks.gateways.items()
            for gateway, chosen in options.items()
            if value(chosen) > 0.5
        }
        lit: dict[str, float] = {}
        for edge, share in zip(self._skeleton.edges, self._connectivity.used, strict=True):
            lit |= {route: max(lit.get(route, 0), share.value) for route in edge.routes if share.value > 1e-6}
        return Sketch(usd, job_campuses, used, tuple(sorted(hosting)), kv_pairs, gateways, lit)
