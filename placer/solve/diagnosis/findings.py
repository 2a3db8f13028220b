"""A diagnosis in the planner's own ids and units."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from placer.candidates.offers import Market
from placer.candidates.study import Study
from placer.check import Violation
from placer.network.graph import FiberGraph
from placer.network.trails import single_points_of_failure
from placer.plan.model import Plan
from placer.plan.rows import Finding
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.scenario.timeline import Moment
from placer.solve.diagnosis.lifts import LIFTS, Supply, Threshold, offered_it_mw, workload_it_mw
from placer.solve.diagnosis.remedies import REMEDIES, some_of, sooner
from placer.solve.incumbent import Search

UNITS = {
    "efficiency": "fraction",
    "efficiency_after_failure": "fraction",
    "jitter": "us",
    "max_campuses": "campuses",
    "max_open_campuses": "campuses",
    "min_used_campuses": "campuses",
    "burst_right": "Gb/s",
    "capital_budget": "USD",
    "carbon_cap": "tonnes",
    "water": "m3",
    "floor_space": "m2",
}
NOUNS = {"campuses": "campus", "routes": "route", "leases": "lease"}


def threshold(scenario: Scenario, limit: str, lift: Threshold, subject: str, excess: float) -> Finding:
    given = lift.limits(scenario)[subject]
    needed = _rounded(given + lift.sign * excess, lift.sign)
    message = f"{subject} needs {_change(lift.field, given, needed)}"
    if len({lift.limits(moment.scenario).get(subject) for moment in timeline.moments(scenario)}) > 1:
        way = "raised" if lift.sign > 0 else "lowered"
        message = f"{subject} needs {lift.field} {way} by {abs(needed - given):,.10g} in every period"
    if needed <= 0:
        message = f"{subject} needs its {lift.field} of {given:g} left out: no value can be met"
    shortfall, unit = round(abs(needed - given), 9), UNITS.get(limit, "ms")
    return Finding(limit=limit, subject=subject, shortfall=shortfall, unit=unit, message=message)


def violated(scenario: Scenario, plan: Plan, violations: Sequence[Violation]) -> list[Finding]:
    """What a plan that breaks these limits needs. They are all of one kind."""
    if violations and violations[0].rule in REMEDIES:
        return REMEDIES[violations[0].rule](scenario, violations)
    found, times = {}, defaultdict[str, list[str]](list)
    for violation in sorted(violations, key=lambda each: each.excess or 0):
        finding = _finding(scenario, plan, violation)
        found[finding.subject] = finding
        if when := " ".join(str(each) for each in (violation.period, violation.future) if each):
            times[finding.subject].append(when)
    return [_dated(finding, times[subject]) for subject, finding in found.items()]


def _finding(scenario: Scenario, plan: Plan, violation: Violation) -> Finding:
    lift, (then, part) = LIFTS[violation.rule], _moment_of(scenario, plan, violation)
    if isinstance(lift, Supply):
        return _short(then, part, lift, violation)
    if violation.rule == "reach":
        return _out_of_reach(part, violation)
    return _elsewhere(then.scenario, part, violation.subject)


def _dated(finding: Finding, times: Sequence[str]) -> Finding:
    """The finding is for the last of these times, which is the worst."""
    if not times:
        return finding
    others = sorted(set(times) - {times[-1]})
    also = f"; it also falls short in {some_of(others)}" if others else ""
    return finding.model_copy(update={"message": f"in {times[-1]}, {finding.message}{also}"})


def _moment_of(scenario: Scenario, plan: Plan, violation: Violation) -> tuple[Moment, Plan]:
    """The period and future of a violation, and the plan's placements and hops then."""
    when = (violation.period, violation.future)
    then = next(
        (each for each in timeline.moments(scenario) if (each.period, each.future) == when), Moment(scenario)
    )
    rows = {
        name: [row for row in getattr(plan, name) if (row.period, row.future) == when]
        for name in ("placements", "hops")
    }
    return then, plan.model_copy(update=rows)


def _short(moment: Moment, plan: Plan, lift: Supply, violation: Violation) -> Finding:
    scenario, subject = moment.scenario, violation.subject
    row = next(row for row in getattr(scenario, lift.table) if row.id == subject)
    given, excess = getattr(row, lift.field), _rounded(violation.excess or 0, 1)
    change = _change(lift.field, given, given + excess)
    if not moment.can_buy(row.available_from):
        change = f"{sooner(scenario, row)}, and {lift.field} of at least {excess:,.10g}"
    message = f"{NOUNS[lift.table]} {subject} needs {change}"
    if violation.rule == "power":
        message += _power_use(scenario, plan, subject)
    return Finding(limit=violation.rule, subject=subject, shortfall=excess, unit=lift.unit, message=message)


def _power_use(scenario: Scenario, plan: Plan, campus: str) -> str:
    """What the campus would hold, and why nothing else can."""
    needed_mw, offered_mw = workload_it_mw(scenario), offered_it_mw(scenario)
    held = list(dict.fromkeys(row.workload for row in plan.placements if row.campus == campus))
    use = f", to hold {some_of(held) if held else 'the optics that end there'}"
    if needed_mw > offered_mw:
        return (
            f"{use}: the workloads need {needed_mw:,.6g} IT MW and all campuses together offer "
            f"{offered_mw:,.6g}, and this is one place for the rest"
        )
    for workload in map(scenario.index.workloads.__getitem__, held):
        it_mw = sum(row.it_mw for row in plan.placements if row.workload == workload.id)
        allowed = (c for c in scenario.campuses if workload.campuses is None or c.id in workload.campuses)
        if it_mw > (most_mw := max(each.power_mw / each.pue for each in allowed)):
            whole = (
                ", and it splits only into whole replicas or stages, within its limits"
                if workload.id in scenario.index.training
                else ""
            )
            return (
                f"{use}: {workload.id} needs {it_mw:,.6g} IT MW and the largest campus open to it "
                f"offers {most_mw:,.6g}{whole}"
            )
    return use


def _out_of_reach(plan: Plan, violation: Violation) -> Finding:
    hop = next(hop for hop in plan.hops if hop.id == violation.subject)
    message = (
        f"the {hop.length_km:,g} km from {hop.from_} to {hop.to} over {some_of(hop.routes)} "
        "need an optic that reaches further, a place to regenerate or a lease"
    )
    return Finding(limit="reach", subject=hop.routes[0], message=message)


def _elsewhere(scenario: Scenario, plan: Plan, workload: str) -> Finding:
    allowed = scenario.index.workloads[workload].campuses or ()
    more = sorted({row.campus for row in plan.placements if row.workload == workload} - set(allowed))
    message = f"{workload} needs {some_of(more)} among its campuses, which are {', '.join(allowed)}"
    return Finding(limit="allowed_campuses", subject=workload, message=message)


def no_diversity(scenario: Scenario, unprotected: Plan) -> Iterator[Finding]:
    """For each circuit of a plan without protection that could not be given any."""
    found = {}
    for moment in timeline.moments(scenario):
        index, graph = (
            moment.scenario.index,
            FiberGraph(moment.scenario, Market(moment.scenario).unusable_routes()),
        )
        for circuit in (
            each
            for each in unprotected.circuits
            if (each.period, each.future) == (moment.period, moment.future)
        ):
            owner = index.flows.get(circuit.workload or "") or index.workloads.get(circuit.workload or "")
            survive, diverse = (
                getattr(owner, name, None) for name in ("survive_fraction", "provider_diverse")
            )
            if not (scenario.policy.survive_fraction if survive is None else survive):
                continue
            points = single_points_of_failure(graph, circuit.from_, circuit.to)
            if not points and (scenario.policy.provider_diverse if diverse is None else diverse):
                points = ["one provider"]
            if points:
                message = (
                    f"every path from {circuit.from_} to {circuit.to} is cut by the loss of {_any_of(points)}"
                )
                found[message] = Finding(
                    limit="diversity", subject=circuit.workload or circuit.from_, message=message
                )
    yield from found.values()


def cut_off(study: Study) -> Iterator[Finding]:
    """Ends and users that no chain of routes reaches, whatever the limits."""
    scenario, graph = study.scenario, FiberGraph(study.scenario)
    index = scenario.index

    def places(end: str) -> Sequence[str]:
        if end in index.workloads:
            return study.allowed(index.workloads[end])
        return [end] if end in index.nodes else list(index.campuses)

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
                message = (
                    f"no chain of routes joins the users of {demand.id} to a campus open to {service.id}"
                )
                yield Finding(limit="connectivity", subject=demand.id, message=message)
    for workload in (*scenario.training, *study.services, *scenario.loads):
        if study.has_uplinks and not joined(places(workload.id), study.gateways):
            message = f"no chain of routes joins a gateway to a campus open to {workload.id}"
            yield Finding(limit="connectivity", subject=workload.id, message=message)


def numbered(ways: Sequence[Sequence[Finding]]) -> list[Finding]:
    """Each message says which changes are alternatives, and which are needed together."""
    found = []
    for number, way in enumerate(ways, 1):
        for place, finding in enumerate(way, 1):
            labels = [f"way out {number} of {len(ways)}"] if len(ways) > 1 else []
            labels += [f"change {place} of {len(way)} needed together"] if len(way) > 1 else []
            message = f"{', '.join(labels)}: {finding.message}" if labels else finding.message
            found.append(finding.model_copy(update={"message": message}))
    return found


def unexplained(search: Search) -> Finding:
    subject = search.horizon.scenario.name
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


def _rounded(number: float, direction: int) -> float:
    """To six figures, up (+1) or down (−1), so that the figure shown is enough."""
    rounding = ROUND_CEILING if direction > 0 else ROUND_FLOOR
    # A solver's noise must not round 20 up to 20.0001.
    return float(Context(6, rounding).create_decimal(f"{number:.7f}"))


def _change(field: str, given: float, needed: float) -> str:
    return f"{field} {'raised' if needed > given else 'lowered'} from {given:,.10g} to {needed:,.10g}"
