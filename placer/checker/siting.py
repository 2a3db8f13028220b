"""Every workload placed, whole and where it may run; and what is required of campuses and routes."""

import math
from collections.abc import Callable, Iterator, Sequence

from placer.checker.facts import Facts, PeriodState
from placer.checker.results import Violation, amount, at_least, differs
from placer.physics import day, fleet
from placer.physics.fleet import least_it_mw
from placer.plan.model import Plan
from placer.plan.rows import Placement
from placer.scenario.model import Scenario
from placer.scenario.workloads import Inference, Load, OnGpus, Preemptible, Training, Workload, stages_of


def shape_violations(scenario: Scenario, plan: Plan) -> Iterator[Violation]:
    index, slices = scenario.index, len(day.slices(scenario))
    for row in plan.placements:
        if problem := _placement_problem(index.workloads[row.workload], row, slices):
            yield Violation("placement", row.workload, f"Workload {row.workload} at {row.campus} {problem}.")
    for served in plan.serving:
        service = index.inference[index.demand[served.demand].service]
        problem = (
            _accelerator_problem(service, served.prefill_accelerator)
            or _accelerator_problem(service, served.decode_accelerator)
            or _slices_problem(served.requests_per_s_by_slice, slices, served.requests_per_s, max)
        )
        if problem:
            yield Violation("demand", served.demand, f"The serving of {served.demand} {problem}.")


def _placement_problem(workload: Workload, row: Placement, slices: int) -> str | None:
    if row.stage not in (stages := stages_of(workload)):
        return f"has the stage {row.stage}; it must be {' or '.join(stages)}"
    if row.gpus_by_slice and isinstance(workload, Training | Load):
        return "differs between slices of the day, which only serving and preemptible work may"
    if row.gpus_by_slice and not any(row.gpus_by_slice):
        return "has no GPUs in any slice of the day"
    if not isinstance(workload, OnGpus):
        return "is a load, which has no GPUs" if row.gpus or row.accelerator else None
    return _accelerator_problem(workload, row.accelerator) or _slices_problem(
        row.gpus_by_slice, slices, row.gpus, lambda gpus: max(1, math.ceil(max(gpus) - 1e-6))
    )


def _accelerator_problem(workload: OnGpus, name: str | None) -> str | None:
    if name in workload.accelerators or (name is None and len(workload.accelerators) == 1):
        return None
    return f"has the accelerator {name or 'none'}; it must be {' or '.join(workload.accelerators)}"


def _slices_problem(
    by_slice: Sequence[float], slices: int, stated: float, most: Callable[[Sequence[float]], float]
) -> str | None:
    if by_slice and len(by_slice) != slices:
        return f"has figures for {len(by_slice)} slices of the day, and the scenario has {slices}"
    if by_slice and differs(stated, most(by_slice), "requests/s"):
        return f"states {stated:g}, and has {max(by_slice):g} in its busiest slice"
    return None


def placement_violations(facts: Facts) -> Iterator[Violation]:
    yield from _allowed(facts)
    for load in facts.scenario.loads:
        yield from _load(facts, load)
    for id_ in facts.scenario.index.training:
        yield from _job(facts, facts.job(id_))
    for service in facts.scenario.inference:
        if facts.placements[service.id] and not least_it_mw(facts.scenario, service):
            yield Violation("placement", service.id, f"Service {service.id} has GPUs, but no demand.")
    for work in facts.scenario.preemptible:
        by_slice = [sum(row.gpus_in(each) for row in facts.placements[work.id]) for each in facts.slices]
        if differs(hours := 24 * facts.over_the_day(by_slice), work.gpu_hours_per_day, "GPU-hours"):
            got, asked = amount(hours, "GPU-hours"), amount(work.gpu_hours_per_day, "GPU-hours")
            yield Violation(
                "placement", work.id, f"Workload {work.id} has {got} a day placed, not its {asked}."
            )


def _job(facts: Facts, job: Training) -> Iterator[Violation]:
    rows = facts.placements[job.id]
    if len(kinds := {job.on(row.accelerator).only_accelerator for row in rows}) > 1:
        yield Violation(
            "placement",
            job.id,
            f"Job {job.id} runs on {' and '.join(sorted(kinds))}; it takes one accelerator.",
        )
    elif (gpus := sum(row.gpus for row in rows)) != job.gpus:
        yield Violation("placement", job.id, f"Job {job.id} has {gpus:,} GPUs placed, not its {job.gpus:,}.")


def _allowed(facts: Facts) -> Iterator[Violation]:
    for id_, campus in dict.fromkeys((row.workload, row.campus) for row in facts.plan.placements):
        allowed = facts.scenario.index.workloads[id_].campuses
        if allowed and campus not in allowed:
            message = f"Workload {id_} runs at {campus}, but may run only at {', '.join(allowed)}."
            yield Violation("allowed_campuses", id_, message)


def housing_violations(state: PeriodState) -> Iterator[Violation]:
    for campus, accelerator in +state.now.gpus:
        if not state.scenario.index.campuses[campus].houses(accelerator):
            yield Violation(
                "housing", campus, f"Campus {campus} has {accelerator} GPUs, which it cannot house."
            )


def _load(facts: Facts, load: Load) -> Iterator[Violation]:
    rows = facts.placements[load.id]
    it_mw = sum(row.it_mw for row in rows)
    if not rows or differs(it_mw, load.it_mw, "MW"):
        message = f"Load {load.id} has {amount(it_mw, 'MW')} placed, not its {amount(load.it_mw, 'MW')}."
        yield Violation("placement", load.id, message)
    if len(rows) > 1 and not load.splittable:
        campuses = ", ".join(row.campus for row in rows)
        yield Violation(
            "placement", load.id, f"Load {load.id} is split over {campuses}, but is not splittable."
        )


def siting_violations(state: PeriodState, *, last: bool) -> Iterator[Violation]:
    facts, scenario = state.facts, state.scenario
    if running := [w for w in scenario.index.workloads.values() if least_it_mw(scenario, w)]:
        yield from _used_campuses(facts)
        for workload in running:
            yield from _required_campuses(facts, workload)
    if last:
        yield from _required_routes(state)


def _used_campuses(facts: Facts) -> Iterator[Violation]:
    least_mw = facts.scenario.policy.min_hosted_it_mw
    for campus in facts.scenario.campuses:
        if campus.use == "required" and campus.power_mw:
            what, hosted_mw = f"Campus {campus.id} is required, and hosts", facts.hosted_mw.get(campus.id, 0)
            yield from at_least("required_campus", campus.id, what, hosted_mw, least_mw, "MW")


def _required_campuses(facts: Facts, workload: Workload) -> Iterator[Violation]:
    scenario, id_ = facts.scenario, workload.id
    required = dict.fromkeys(workload.required_campuses)
    for campus in required:
        rows = [row for row in facts.placements[id_] if row.campus == campus]
        if isinstance(workload, Inference | Preemptible) or (
            isinstance(workload, Load) and workload.splittable
        ):
            need_mw = min(
                scenario.policy.min_hosted_it_mw, fleet.least_mean_it_mw(scenario, workload) / len(required)
            )
            what = f"At {campus}, where it is required, workload {id_} has"
            yield from at_least("required_campus", id_, what, sum(map(facts.mean_mw, rows)), need_mw, "MW")
        elif not rows:
            message = f"Workload {id_} is required at {campus}, but does not run there."
            yield Violation("required_campus", id_, message, 1, "campuses")


def _required_routes(state: PeriodState) -> Iterator[Violation]:
    for route in state.scenario.routes:
        if route.use == "required":
            what = f"Route {route.id} is required, and the plan lights"
            yield from at_least("required_route", route.id, what, state.now.route_pairs[route.id], 1, "pairs")
