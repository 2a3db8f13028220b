"""A scenario in, a checked plan out."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress

from placer.check import check
from placer.plan.model import Plan
from placer.plan.rows import Finding
from placer.scenario.model import Scenario
from placer.scenario.settings import SolverSettings
from placer.solve.clock import Clock, Stop
from placer.solve.diagnosis import diagnose
from placer.solve.errors import SolverFault
from placer.solve.incumbent import Search, relative_gap
from placer.solve.progress import Progress
from placer.solve.rewire import Rewiring, network_usd
from placer.solve.strategy import optimise

SHARE_FOR_PLACEMENT = 0.75
# Solvers work to tolerances, so a bound may pass the plan's cost by a hair. More is a fault.
BOUND_TOLERANCE = 1e-6


def solve(
    scenario: Scenario,
    *,
    time_limit_s: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Plan:
    given = {"time_limit_s": time_limit_s, "gap": gap, "threads": threads}
    settings = SolverSettings(
        **dict(scenario.solver) | {key: each for key, each in given.items() if each is not None}
    )
    clock = Clock(settings.time_limit_s)
    findings: list[Finding] = []
    with clock.catching_interrupts():
        search = Search(scenario, clock, settings.gap, progress, threads=settings.threads)
        with ExitStack() as background:
            with suppress(Stop), clock.softly(SHARE_FOR_PLACEMENT, lambda: search.plan is not None):
                optimise(search, background)
            every_path = _rewire(search)
        if not search.plan:
            search.begin("looking for the cause")
            findings = diagnose(search)
        plan = _finished(search, every_path) if search.plan else _refusal(search, findings)
    record = {
        "gap_asked": settings.gap,
        "solve_s": clock.elapsed_s,
        "interrupted": clock.interrupted,
        "warnings": scenario.warnings,
        "assumptions": scenario.assumptions,
    }
    plan = plan.model_copy(update=record)
    if search.plan and (violations := check(scenario, plan).violations):
        raise SolverFault(f"the plan fails its check: {violations[0]}")
    return plan


def _rewire(search: Search) -> bool:
    """Says whether the network's bound is over every path."""
    if not (search.design and search.design.circuits):
        return True
    every_path = True
    with suppress(Stop):
        search.begin("refining the network")
        rewiring = Rewiring(search)
        every_path = rewiring.has_every_path
        rewiring.solve()
    return every_path


def _refusal(search: Search, findings: list[Finding]) -> Plan:
    status = "infeasible" if search.infeasible else "no_plan"
    return Plan(scenario=search.study.scenario.name, status=status, diagnosis=tuple(findings))


def _finished(search: Search, every_path: bool) -> Plan:
    assert search.plan and search.plan.cost
    gap, bound_usd = _gap_and_bound(search.usd, search.bound_usd)
    network_gap, network_bound_usd = _gap_and_bound(network_usd(search), search.network_bound_usd)
    total_usd = search.plan.cost.total_usd_per_year
    bounds = {
        "bound_usd_per_year": total_usd - (search.usd - bound_usd),
        "network_bound_usd_per_year": network_bound_usd,
    }
    return search.plan.model_copy(
        update={
            "status": "optimal" if gap <= search.gap_asked else "feasible",
            "gap": gap,
            "network_gap": network_gap,
            "first_plan_s": search.first_plan_s,
            "candidates": _candidates(search, every_path),
            "cost": search.plan.cost.model_copy(update=bounds),
        }
    )


def _gap_and_bound(usd: float, bound_usd: float) -> tuple[float, float]:
    if bound_usd > usd and not math.isclose(bound_usd, usd, rel_tol=BOUND_TOLERANCE, abs_tol=1):
        raise SolverFault(f"a bound of {bound_usd:,.0f} USD is above a checked plan's {usd:,.0f} USD")
    gap = relative_gap(usd, bound_usd)
    return gap, bound_usd if gap else usd


def _candidates(search: Search, every_path: bool) -> str:
    if search.is_exhaustive and every_path:
        return "Every layout, simple path, hop and optic was a candidate."
    if every_path:
        return "The bounds hold for every layout, simple path, hop and optic."
    return (
        "The bound holds for every layout, simple path, hop and optic. The network gap is over about "
        f"{search.study.scenario.solver.paths_per_circuit} paths a circuit, with hops that end where lit fiber "
        "branches or reach runs out, and the optics that are cheapest at some load."
    )
