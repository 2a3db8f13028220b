"""A diagnosis in the planner's own ids and units."""

from collections.abc import Iterator, Sequence

from placer.candidates.study import Study
from placer.check import Violation
from placer.network.graph import FiberGraph
from placer.network.trails import single_points_of_failure
from placer.plan.model import Plan
from placer.plan.rows import Finding
from placer.scenario.model import Scenario
from placer.solve.incumbent import Search
from placer.solve.lifts import Threshold

UNITS = {
    "efficiency": "fraction",
    "efficiency_after_failure": "fraction",
    "jitter": "us",
    "max_campuses": "campuses",
}
STOCKS = {
    "power": ("campus", "MW", "MW more at the meter"),
    "fiber_pairs": ("route", "pairs", "more of `fiber_pairs`"),
    "hut_racks": ("route", "racks", "more of `hut_racks`"),
    "lease_count": ("lease", "wavelengths", "more of `max_count`"),
}


def threshold(scenario: Scenario, limit: str, lift: Threshold, subject: str, excess: float) -> Finding:
    given = lift.limits(scenario)[subject]
    message = f"{subject} cannot meet its {lift.field} of {given:g}; at {given + lift.sign * excess:.6g} there is a plan"
    return Finding(
        limit=limit, subject=subject, shortfall=round(excess, 9), unit=UNITS.get(limit, "ms"), message=message
    )


def violated(scenario: Scenario, violation: Violation) -> Finding:
    limit, subject, excess = violation.rule, violation.subject, round(violation.excess or 0, 6)
    if limit not in STOCKS:
        message = f"there is a plan only if this is allowed: {violation.message}"
        return Finding(limit=limit, subject=subject, message=message)
    noun, unit, more = STOCKS[limit]
    message = f"{noun} {subject} needs {excess:,g} {more}"
    return Finding(limit=limit, subject=subject, shortfall=excess, unit=unit, message=message)


def no_diversity(scenario: Scenario, unprotected: Plan) -> Iterator[Finding]:
    """For each circuit of a plan without protection that could not be given any."""
    study, index = Study(scenario), scenario.index
    for circuit in unprotected.circuits:
        owner = index.flows.get(circuit.workload or "") or index.workloads.get(circuit.workload or "")
        survive = getattr(owner, "survive_fraction", None)
        if scenario.policy.survive_fraction if survive is None else survive:
            points = single_points_of_failure(study.graph, circuit.from_, circuit.to)
            if points:
                message = (
                    f"every path from {circuit.from_} to {circuit.to} is cut by the loss of {_any_of(points)}"
                )
                yield Finding(limit="diversity", subject=circuit.workload or circuit.from_, message=message)


def cut_off(study: Study) -> Iterator[Finding]:
    """Ends and users that no chain of routes reaches, whatever the limits."""
    scenario, graph = study.scenario, FiberGraph(study.scenario)
    index = scenario.index

    def places(end: str) -> Sequence[str]:
        return [end] if end in index.nodes else study.allowed(index.workloads[end])

    def joined(one: Sequence[str], two: Sequence[str]) -> bool:
        reached = graph.distances(graph.km, one)[:, [graph.node_number[node] for node in two]]
        return bool((reached < float("inf")).any())

    for transfer in study.transfers:
        if not joined(places(transfer.source), places(transfer.target)):
            message = f"no chain of routes joins {transfer.source} to {transfer.target}"
            yield Finding(limit="connectivity", subject=transfer.rules.owner or "", message=message)
    for service in study.services:
        for demand in study.demand[service.id]:
            if all(study.user_rtt_ms[demand.id][campus] == float("inf") for campus in study.allowed(service)):
                message = f"no chain of routes joins the users of {demand.id} to a campus where {service.id} may run"
                yield Finding(limit="connectivity", subject=demand.id, message=message)
    for workload in (*scenario.training, *study.services, *scenario.loads):
        if study.has_uplinks and not joined(places(workload.id), study.gateways):
            message = f"no chain of routes joins a gateway to a campus where {workload.id} may run"
            yield Finding(limit="connectivity", subject=workload.id, message=message)


def together_with(finding: Finding, others: Sequence[str]) -> Finding:
    if not others:
        return finding
    return finding.model_copy(
        update={"message": f"{finding.message} (together with a change to {', '.join(others)})"}
    )


def unexplained(search: Search) -> Finding:
    subject = search.study.scenario.name
    if not search.clock.left_s:
        outcome = (
            "there is no plan, but its cause was not found" if search.infeasible else "no plan was found"
        )
        return Finding(limit="time", subject=subject, message=f"{outcome} before the search was stopped")
    if search.infeasible:
        message = (
            "no plan exists even with every limit lifted: no equipment on offer can carry some of the traffic"
        )
        return Finding(limit="equipment", subject=subject, message=message)
    message = "no plan was found among the candidates, though none is ruled out"
    detail = f"; the nearest failed its check: {search.last_refusal}" if search.last_refusal else ""
    return Finding(limit="candidates", subject=subject, message=message + detail)


def _any_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"any of {', '.join(names)}"
