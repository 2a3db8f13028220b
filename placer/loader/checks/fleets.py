"""Jobs and services: that the physics can estimate each on its accelerators, and campuses can house them."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from placer.errors import suggestion
from placer.loader.checks.rows import Checked, CheckedRow
from placer.physics import fleet, serving, training
from placer.scenario.base import NODES, WORKLOADS, FrozenMap
from placer.scenario.model import Scenario
from placer.scenario.workloads import Inference, Training

_RATES = ("tokens_per_s_per_gpu", "prefill_tokens_per_s_per_gpu", "decode_tokens_per_s_per_gpu")


def complete_workloads(checked: Checked, scenario: Scenario) -> list[str]:
    """`scenario` holds the rows that have no fault. Returns the warnings."""
    warnings: list[str] = []
    for job in _sound(checked, scenario, "training"):
        sizes: dict[str, int] = {}
        if len(job.model.accelerators) > 1 and job.has("gpus") and not job.has("gpus_by_accelerator"):
            job.fault(
                "gpus", "cannot size a job that has a choice of accelerators", "give tokens and deadline_days"
            )
            continue
        warnings += _on_each(job, partial(_size, scenario, job, sizes))
        if job.model and len(sizes) > 1:
            job.fill("accelerator", _housed_first(scenario, job.model))
        if job.model:
            job.fill("gpus", sizes[job.model.accelerators[0]])
            job.fill("gpus_by_accelerator", FrozenMap(sizes if len(sizes) > 1 else {}))
    for service in _sound(checked, scenario, "inference"):
        warnings += _on_each(service, partial(_serve, scenario))
    return warnings


def _housed_first(scenario: Scenario, job: Training) -> tuple[str, ...]:
    """The first stands for the job wherever one must, as in the search for its largest size."""
    allowed = [each for each in scenario.campuses if each.id in (job.campuses or [each.id])]
    return tuple(sorted(job.accelerators, key=lambda name: not any(each.houses(name) for each in allowed)))


def _size(scenario: Scenario, row: CheckedRow, sizes: dict[str, int], job: Training) -> list[str]:
    name = job.only_accelerator
    if name not in job.gpus_by_accelerator and (job.gpus_by_accelerator or not row.has("gpus")):
        if not job.deadline_days:
            raise ValueError("gpus_by_accelerator has no size for it, and there is no deadline to size it by")
        job = job.model_copy(update={"gpus": training.gpus_for_deadline(scenario, job)})
    elif name in job.gpus_by_accelerator:
        job = job.model_copy(update={"gpus": job.gpus_by_accelerator[name]})
    training.modes(scenario, job)
    warnings = training.warnings(scenario, job)
    sizes[name] = job.gpus
    return warnings


def _serve(scenario: Scenario, service: Inference) -> list[str]:
    serving.profile(scenario, service)
    return serving.warnings(scenario, service)


def _on_each(row: CheckedRow, estimate: Callable[[Any], list[str]]) -> Iterator[str]:
    """An accelerator on which it cannot run is left out with a warning, unless it is the last."""
    options, refusals = row.model.options, dict[str, str]()
    for option in options:
        on = f" on {option.accelerator}" if len(options) > 1 else ""
        try:
            yield from (f"{row.record.subject}{on}: {each.removesuffix('.')}." for each in estimate(option))
        except ValueError as error:
            refusals[option.accelerator] = str(error).removesuffix(".")
        except ArithmeticError:
            refusals[option.accelerator] = "its figures are too far out of range to estimate"
    if len(refusals) == len(options):
        row.fault(
            None, "; ".join(f"on {name}, " * (len(options) > 1) + why for name, why in refusals.items())
        )
    elif refusals:
        row.fill("accelerator", tuple(name for name in row.model.accelerators if name not in refusals))
        yield from (f"{row.record.subject} cannot use {name}: {why}." for name, why in refusals.items())


def _sound(checked: Checked, scenario: Scenario, table: str) -> list[CheckedRow]:
    if table in checked.draft.unread or not checked.is_whole("llms", "accelerators"):
        return []
    index = scenario.index
    rows = [row for row in checked.rows(table) if row.model and not row.is_idle and row["llm"] in index.llms]
    return [row for row in rows if index.accelerators.keys() >= set(row.model.accelerators)]


def check_fleets(checked: Checked) -> None:
    for row in checked.rows("training", "inference"):
        for key in (*_RATES, "gpus_by_accelerator") if row.model else ():
            given = getattr(row.model, key, None)
            if isinstance(given, Mapping) and (others := given.keys() - set(row.model.accelerators)):
                row.fault(key, f"{min(others)!r} is not one of its accelerators", "add it to accelerator")
    for row in (row for row in checked.rows(*WORKLOADS) if row.model):
        for name in getattr(row.model, "accelerators", ()):
            found, draw = checked.find(name, "accelerators"), row.model.average_draw
            if found and found.model and draw < (idle := found.model.idle_draw):
                row.fault(
                    "average_draw",
                    f"must be at least the idle_draw of {name}, which is {idle:g}, not {draw:g}",
                )
    for campus in (row for row in checked.rows("campuses") if row.model):
        if others := {
            name for name, gpus in campus["installed_gpus"].items() if gpus and not campus.model.houses(name)
        }:
            campus.fault("installed_gpus", f"{min(others)!r} is not among the accelerators that it can house")
    for demand in checked.rows("demand"):
        if demand["id"] == fleet.rollouts_id(demand["service"] or ""):
            demand.fault("id", "is kept for the demand that follows a job", "give the row another id")
    for flow in (row for row in checked.rows("flows") if row["each_campus"]):
        if flow["to"] and checked.find(flow["to"], *NODES):
            flow.fault("each_campus", f"needs a workload as to, and {flow['to']!r} is a node")
        elif flow.has("peak_gbps"):
            flow.fault("each_campus", "cannot be given with peak_gbps", "give the peak as gbps")
    _check_avoided_tags(checked)


def _check_avoided_tags(checked: Checked) -> None:
    tagged = list(checked.rows(*NODES, "routes"))
    if checked.is_whole(*NODES, "routes") and not any(row.is_faulty("tags") for row in tagged):
        tags = dict.fromkeys(tag for row in tagged for tag in row["tags"])
        for row in checked.rows(*WORKLOADS, "flows"):
            for tag in (tag for tag in row["avoid_tags"] or () if tag not in tags):
                row.fault("avoid_tags", f"no node or route has the tag {tag!r}", suggestion(tag, tags))


def with_rollouts(scenario: Scenario) -> Scenario:
    """With the demand that follows each job's rate."""
    rollouts = fleet.rollouts(scenario)
    return scenario.model_copy(update={"demand": (*scenario.demand, *rollouts)}) if rollouts else scenario
