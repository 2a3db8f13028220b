"""A scenario in, a checked plan out."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress

from highspy import Highs

from placer.check import check
from placer.plan.inputs import stamped
from placer.plan.model import Plan, Status
from placer.plan.rows import frozen
from placer.procurement import complete
from placer.scenario.model import Scenario
from placer.scenario.settings import SolverSettings
from placer.solve.clock import Clock, Stop
from placer.solve.diagnosis import diagnose, rule_out
from placer.solve.errors import SolverFault
from placer.solve.incumbent import Search, relative_gap
from placer.solve.progress import Progress
from placer.solve.regret import with_regret
from placer.solve.sequential import in_sequence
from placer.solve.start import Start
from placer.solve.strategy import optimise
from placer.solve.wiring.rewire import Rewiring, paths_per_circuit

SHARE_FOR_PLACEMENT = 0.75
SHARE_BEFORE_REGRET = 0.7
NO_START = "The plan to start from has no campus or hop that this scenario can use, so it was of no help."
EVERYTHING = "The bound holds for every layout, simple path, hop and optic."
# Solvers work to tolerances, so a bound may pass the plan's cost by a hair. More is a fault.
BOUND_TOLERANCE = 1e-6


def solve(
    scenario: Scenario,
    *,
    time_limit_s: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    method: str = "joint",
    start: Plan | None = None,
    progress: Callable[[Progress], None] | None = None,
    spent_s: float = 0,
) -> Plan:
    """`spent_s` of the time limit has gone already, or is kept for later."""
    given = {"time_limit_s": time_limit_s, "gap": gap, "threads": threads}
    settings = SolverSettings.model_validate(
        dict(scenario.solver) | {k: each for k, each in given.items() if each is not None}
    )
    clock = Clock(settings.time_limit_s - spent_s, repeatable=settings.threads == 1)
    with clock.catching_interrupts():
        search = Search(scenario, clock, settings.gap, progress, threads=settings.threads)
        if start:
            search.start, search.hints = Start(search.horizon, start), start.search_hints
        with clock.softly(SHARE_BEFORE_REGRET if scenario.futures else 1, lambda: search.plan is not None):
            every_path = _plan(search, method)
        plan = _finished(search, every_path) if search.plan else _refusal(search)
    record = {
        "gap_asked": settings.gap,
        "solve_s": clock.elapsed_s,
        "interrupted": clock.interrupted,
        "warnings": (*scenario.warnings, *([NO_START] if search.start and search.start.is_empty else [])),
        "assumptions": scenario.assumptions,
    }
    used = dict(settings) | {"method": method, "start": bool(start)}
    plan = stamped(plan.model_copy(update=record), scenario, used, ("HiGHS", Highs().version()))
    if search.plan and (violations := check(scenario, plan).violations):
        raise SolverFault(f"the plan fails its check: {violations[0]}")
    return complete(scenario, plan) if search.plan else plan


def _plan(search: Search, method: str) -> bool | None:
    with suppress(Stop):
        rule_out(search)
    if search.infeasible:
        return None
    with ExitStack() as background:
        with suppress(Stop), search.clock.softly(SHARE_FOR_PLACEMENT, lambda: search.plan is not None):
            if method == "sequential":
                in_sequence(search)
            else:
                optimise(search, background)
        return _rewire(search)


def _rewire(search: Search) -> bool | None:
    """Says whether the network's bound is over every path; None if there was no time to find one."""
    if not (search.best and search.best.designs.hops):
        return True
    every_path = None
    with suppress(Stop):
        search.begin("refining the network")
        rewiring = Rewiring(search, search.best)
        every_path = rewiring.has_every_path
        rewiring.solve()
    return every_path if search.network_bound_usd or not search.best.network_usd else None


def _refusal(search: Search) -> Plan:
    search.begin("looking for the cause")
    status: Status = "infeasible" if search.infeasible else "no_plan"
    return Plan(scenario=search.horizon.scenario.name, status=status, diagnosis=tuple(diagnose(search)))


def _finished(search: Search, every_path: bool | None) -> Plan:
    assert search.best and search.plan and search.plan.cost
    gap, bound_usd = _gap_and_bound(search.usd, search.bound_usd)
    network_gap, network_bound_usd = _gap_and_bound(search.best.network_usd, search.network_bound_usd)
    level_usd = search.plan.cost.total_usd_per_year - (search.usd - bound_usd)
    bounds = {
        "bound_usd_per_year": level_usd,
        "bound_present_value_usd": level_usd * search.horizon.years if search.plan.periods else None,
        "network_bound_usd_per_year": None if every_path is None else network_bound_usd,
    }
    return search.plan.model_copy(
        update={
            "status": "optimal" if gap <= search.gap_asked else "feasible",
            "gap": gap,
            "network_gap": None if every_path is None else network_gap,
            "futures": with_regret(search, search.plan.futures),
            "first_plan_s": search.first_plan_s,
            "search_hints": frozen(dict(search.hints)),
            "candidates": _candidates(search, every_path) + _degrees(search),
            "cost": search.plan.cost.model_copy(update=bounds),
        }
    )


def _gap_and_bound(usd: float, bound_usd: float) -> tuple[float, float]:
    if bound_usd > usd and not math.isclose(bound_usd, usd, rel_tol=BOUND_TOLERANCE, abs_tol=1):
        raise SolverFault(f"a bound of {bound_usd:,.0f} USD is above a checked plan's {usd:,.0f} USD")
    gap = relative_gap(usd, bound_usd)
    return gap, bound_usd if gap else usd


def _candidates(search: Search, every_path: bool | None) -> str:
    if search.is_exhaustive and every_path:
        return "Every layout, simple path, hop and optic was a candidate."
    if every_path is None:
        return f"{EVERYTHING} There was no time to bound the network alone."
    if every_path:
        return "The bounds hold for every layout, simple path, hop and optic."
    return (
        f"{EVERYTHING} The network gap is over about "
        f"{max(2, paths_per_circuit(search))} paths a circuit, with hops that end where lit fiber "
        "branches or reach runs out, and the optics that are cheapest at some load."
    )


def _degrees(search: Search) -> str:
    jobs = search.horizon.scenario.training
    left_open = [job.id for job in jobs if not (job.tensor_parallel and job.pipeline_parallel)]
    return (
        f" Only the usual tensor and pipeline degrees count for {', '.join(left_open)}." if left_open else ""
    )
