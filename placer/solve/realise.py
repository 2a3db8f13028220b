"""Turning a sketch of a placement into a checked plan."""

import heapq
import itertools
import math

from placer.candidates.layouts import JobOptions, Layout
from placer.candidates.routers import GuidedRouter
from placer.candidates.scope import Scope
from placer.milp.exact import ExactModel
from placer.milp.relaxed import Sketch
from placer.solve.highs import Solver
from placer.solve.incumbent import Search
from placer.solve.reading import read_design
from placer.solve.steps import dive_then_buy, tidy

BUYING_S = 2.0
BUYING_GAP = 1e-4

# Pairs are never full, so real fiber costs more than its floor.
LIKELY_FIBER_WEIGHT = 2.0
MOST_GBPS_ON_A_HOP = 200_000


def realise(search: Search, sketch: Sketch, breadth: int) -> bool:
    """Solve the exact model near a sketch; `breadth` widens the choice of layouts, gateways and paths."""
    study = search.study
    scope = _scope(search, sketch, breadth)
    ends = {
        *sketch.open_campuses,
        *sketch.gateways.values(),
        *(set(study.terminals) - set(study.scenario.index.campuses) - set(study.gateways)),
    }
    trails = math.ceil(study.scenario.solver.paths_per_circuit * (breadth + 1) / 3)
    router = GuidedRouter(study, sketch.lit, ends, trails, most_gbps=MOST_GBPS_ON_A_HOP)
    exact = ExactModel(study, search.jobs, scope, router, safe=True)
    solver = Solver(exact.model, search.objective_usd(exact.campuses, exact.capacity), search.clock)
    gap_usd = BUYING_GAP * sketch.usd
    outcome = dive_then_buy(solver, exact.capacity, BUYING_S * breadth, gap_usd, search.usd)
    if outcome.values is None:
        return bool(search.plan) and outcome.bound_usd < math.inf
    tidy(solver, outcome.values, exact.circuits)
    return search.offer(read_design(exact))


def _scope(search: Search, sketch: Sketch, breadth: int) -> Scope:
    study = search.study
    layouts = {
        job: _layouts(search.jobs[job], campuses, sketch, breadth)
        for job, campuses in sketch.job_campuses.items()
    }
    campuses = dict(sketch.campuses)
    # Whole replicas and optics take a little more room than the sketch gave them; divisible work can make way.
    for workload in (*study.services, *(load for load in study.scenario.loads if load.splittable)):
        if breadth > 1 or not any(workload.id in (t.source, t.target) for t in study.transfers):
            campuses[workload.id] = tuple(c for c in study.allowed(workload) if c in sketch.open_campuses)
    gateways = {}
    for campus, gateway in sketch.gateways.items():
        nearest = sorted(study.gateways, key=lambda other: study.floors.rtt_ms.after_failure(campus, other))
        gateways[campus] = list(dict.fromkeys([gateway, *nearest]))[:breadth]
    return Scope(layouts, campuses, sketch.kv_pairs, gateways)


def _layouts(options: JobOptions, campuses: tuple[str, ...], sketch: Sketch, breadth: int) -> list[Layout]:
    """The cheapest by their floors, in each mode where there is room for more than one."""
    layouts = list(options.layouts_on(campuses))
    price = {layout: options.floor_usd(layout, LIKELY_FIBER_WEIGHT) for layout in layouts}
    best = heapq.nsmallest(breadth, layouts, key=price.__getitem__)
    if breadth > 1:
        for _, alike in itertools.groupby(layouts, key=lambda layout: layout.variant):
            best.append(min(alike, key=price.__getitem__))
    return list(dict.fromkeys(best))
