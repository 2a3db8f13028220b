"""The ways in which a training job may run across campuses, and what each costs in time."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

from placer.physics import crossing, degrees
from placer.physics.parallelism import Layout, Run
from placer.physics.penalty import Delays, Penalty
from placer.scenario.model import Scenario
from placer.scenario.workloads import Schedule, Strategy, Training

NO_DELAY = Delays(0, 0, 0)
IDLE_WORTH_A_WARNING = 0.1


@dataclass(frozen=True)
class Mode:
    strategy: Strategy | Literal["single"]
    schedule: Schedule | None
    tensor_parallel: int
    pipeline_parallel: int
    unit_gpus: int
    """What a campus holds whole: a replica or expert group, a stage, or the whole job."""
    units: int
    min_units: int
    """The fewest on one campus, for their memory to hold the optimizer."""


def modes(scenario: Scenario, job: Training, *, beaten_too: bool = False) -> tuple[Mode, ...]:
    """The best mode on one campus, then each split mode that can meet `min_efficiency` and is not beaten."""
    return _modes(_run(scenario, job), beaten_too)


def mode_for(
    scenario: Scenario,
    job: Training,
    strategy: str,
    schedule: str | None,
    tensor_parallel: int,
    pipeline_parallel: int,
) -> Mode:
    run = _run(scenario, job)
    if (strategy, schedule) not in [("single", None), *_splits(job)]:
        named = f"strategy {strategy}" + (f" with schedule {schedule}" if schedule else "")
        raise ValueError(f"{named} is not one that the job's strategies and schedules allow")
    layout = Layout(run, tensor_parallel, pipeline_parallel, job.gpus)
    if fault := degrees.fault(layout):
        raise ValueError(fault)
    if schedule == "latency_hiding" and not layout.fits(crossing.HIDING_ACTIVATIONS):
        raise ValueError(_no_room_to_hide(layout))
    return _mode(layout, cast(Strategy, strategy), cast(Schedule | None, schedule))


def base_step_s(scenario: Scenario, job: Training) -> float:
    """T0, the best step time on one campus."""
    return degrees.best_step_s(_run(scenario, job))


def penalty(scenario: Scenario, job: Training, mode: Mode, campuses: int) -> Penalty:
    """The time X that a step takes beyond T0. Efficiency is T0 / (T0 + X)."""
    return _penalty(_run(scenario, job), mode, campuses)


def delays(links: Sequence[tuple[str, str, float]]) -> Delays:
    """From the (campus, campus, RTT) of each link of a tree."""
    neighbours: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for one, other, rtt_ms in links:
        neighbours[one].append((other, rtt_ms))
        neighbours[other].append((one, rtt_ms))
    rtts_ms = [rtt_ms for _, _, rtt_ms in links]
    chain_ms = max((_farthest_ms(neighbours, start, {start}) for start in neighbours), default=0)
    return Delays(chain_ms, sum(rtts_ms), max(rtts_ms, default=0))


def without_overlap(penalty: Penalty) -> Penalty:
    return dataclasses.replace(penalty, window_s=0)


def tail_step_s(
    t0_s: float,
    penalty: Penalty,
    delays: Delays,
    gbps: float,
    jitter_us: float,
    spread_ms: float,
    oversubscription: float,
) -> float:
    """A stated bad step, and no measured percentile.

    Each round trip takes the slowest path and meets the jitter both ways, and all sharers send at once.
    """
    late_ms = 2 * jitter_us / 1000 + spread_ms
    stretch = late_ms / delays.longest_ms if delays.longest_ms else 0
    late = Delays(
        delays.chain_ms + max(late_ms, delays.chain_ms * stretch),
        delays.total_ms + max(late_ms, delays.total_ms * stretch),
        delays.longest_ms + late_ms,
    )
    shared_gbps = gbps / oversubscription
    # Below the rate that a schedule needs, the link paces the whole pipeline.
    paced = penalty.min_gbps / shared_gbps if 0 < shared_gbps < penalty.min_gbps else 1
    return t0_s * paced + penalty.extra_s(late, shared_gbps)


def gpus_for_deadline(scenario: Scenario, job: Training) -> int:
    """The fewest GPUs that train on `tokens` within `deadline_days`, at `min_efficiency`."""
    assert job.tokens and job.deadline_days, "the loader requires both where gpus is left out"
    if job.step_s is not None:
        raise ValueError("step_s was measured on some number of GPUs: give that number as gpus")
    steps = math.ceil(job.tokens / job.batch_tokens)
    step_s = job.deadline_days * 86_400 * job.min_efficiency / steps
    gpus = degrees.fewest_gpus(_run(scenario, job), step_s)
    if gpus is None:
        raise ValueError(
            f"the deadline needs {steps:,} steps of {step_s:.3g} s, and no number of GPUs makes a step that "
            "short within their memory: raise batch_tokens, context_parallel or deadline_days"
        )
    return gpus


def days_to_train(scenario: Scenario, job: Training) -> float:
    """On all of `tokens`, on one campus."""
    assert job.tokens, "only a job with tokens has a length"
    return math.ceil(job.tokens / job.batch_tokens) * degrees.best_step_s(_run(scenario, job)) / 86_400


def warnings(scenario: Scenario, job: Training) -> list[str]:
    run = _run(scenario, job)
    found = doubts(degrees.layouts(run)[0])
    if ("pipeline", "latency_hiding") in _splits(job) and not _layouts_for(run, "latency_hiding"):
        found.append(_no_room_to_hide(degrees.layouts(run)[0]))
    by_data = [_mode(layout, "data", None) for layout in degrees.layouts(run)]
    if "data" in job.strategies and all(2 <= mode.units < 2 * mode.min_units for mode in by_data):
        found.append("half of the gpus cannot hold the optimizer, so a data split needs global sharding")
    if job.tokens and job.deadline_days:
        days = days_to_train(scenario, job)
        if days > job.deadline_days:
            found.append(
                f"{job.gpus:,} gpus take {days:,.1f} days on one campus, which is past deadline_days"
            )
    return found


def doubts(layout: Layout) -> list[str]:
    """Reasons to distrust a layout's step time."""
    run, found = layout.run, []
    if run.accelerator.hbm_gb is None:
        found.append(f"accelerator {run.accelerator.id} has no hbm_gb, so memory is not checked")
    if not layout.fits():
        found.append(f"{degrees.memory_shortfall(layout)}; they are taken as given")
    if run.llm.experts and run.job.step_s is None:
        found.append("the step time of a mixture of experts is optimistic: give a measured step_s")
    idle = 1 - run.microbatches / (layout.microbatches * layout.replicas)
    if idle > IDLE_WORTH_A_WARNING:
        found.append(
            f"batch_tokens divides unevenly among {layout.replicas:,} replicas, which are {idle:.0%} idle"
        )
    return found


def _run(scenario: Scenario, job: Training) -> Run:
    return Run(job, scenario.index.llms[job.llm], scenario.index.accelerators[job.accelerator])


def _splits(job: Training) -> list[tuple[Strategy, Schedule | None]]:
    return [
        (strategy, schedule)
        for strategy in dict.fromkeys(job.strategies)
        for schedule in (dict.fromkeys(job.schedules) if strategy == "pipeline" else [None])
    ]


def _no_room_to_hide(layout: Layout) -> str:
    shortfall = degrees.memory_shortfall(layout, crossing.HIDING_ACTIVATIONS)
    return f"latency_hiding is ruled out: with its doubled activations, {shortfall}"


@lru_cache(maxsize=4096)
def _penalty(run: Run, mode: Mode, campuses: int) -> Penalty:
    layout = Layout(run, mode.tensor_parallel, mode.pipeline_parallel, run.job.gpus)
    return crossing.penalty(layout, mode.strategy, mode.schedule, campuses)


@lru_cache(maxsize=512)
def _modes(run: Run, beaten_too: bool) -> tuple[Mode, ...]:
    found = [_mode(degrees.layouts(run)[0], "single", None)]
    for strategy, schedule in _splits(run.job) if run.job.max_campuses > 1 else []:
        alike = (_mode(layout, strategy, schedule) for layout in _layouts_for(run, schedule))
        viable = [mode for mode in alike if _is_viable(run, mode)]
        found += viable if beaten_too else _unbeaten(run, viable)
    return tuple(found)


def _layouts_for(run: Run, schedule: Schedule | None) -> list[Layout]:
    hiding = schedule == "latency_hiding"
    return [each for each in degrees.layouts(run) if not hiding or each.fits(crossing.HIDING_ACTIVATIONS)]


def _mode(layout: Layout, strategy: Strategy | Literal["single"], schedule: Schedule | None) -> Mode:
    units = {"single": 1, "pipeline": layout.pipeline}.get(strategy, layout.gpus // layout.group_gpus)
    min_units = _fewest_groups(layout) if crossing.has_own_optimizer(layout.run.job, strategy) else 1
    return Mode(strategy, schedule, layout.tensor, layout.pipeline, layout.gpus // units, units, min_units)


def _fewest_groups(layout: Layout) -> int:
    # Degrees taken on trust must save activations in some way, but they still hold the optimizer.
    activations = next((share for share in (1, 0) if layout.fits(share)), None)
    return 1 if activations is None else layout.fewest_groups(activations) or 1


def _is_viable(run: Run, mode: Mode) -> bool:
    """Whether it can be split at all, and meet `min_efficiency` on perfect links."""
    budget_s = degrees.best_step_s(run) * (1 / run.job.min_efficiency - 1)
    return (
        mode.units >= 2 * mode.min_units and _penalty(run, mode, 2).least_gbps(NO_DELAY, budget_s) < math.inf
    )


def _unbeaten(run: Run, alike: list[Mode]) -> list[Mode]:
    """Of one strategy and schedule, fastest first. Of two that tie in everything, the first stays."""
    kept: list[Mode] = []
    for mode in sorted(alike, key=lambda mode: _penalty(run, mode, 2).fixed_s):
        if not any(_beats(run, other, mode) for other in kept):
            kept = [other for other in kept if not _beats(run, mode, other)] + [mode]
    return kept


def _beats(run: Run, one: Mode, two: Mode) -> bool:
    """Whether `one` can take any split of the GPUs that `two` can, and lose no more time on any links."""
    if two.unit_gpus % one.unit_gpus or one.min_units * one.unit_gpus > two.min_units * two.unit_gpus:
        return False
    counts = range(2, min(run.job.max_campuses, two.units // two.min_units) + 1)
    return all(_no_worse(_penalty(run, one, count), _penalty(run, two, count)) for count in counts)


def _no_worse(one: Penalty, two: Penalty) -> bool:
    """A longer window hides more. Every other coefficient is a loss."""
    losses = zip(*(dataclasses.astuple(without_overlap(each)) for each in (one, two)), strict=True)
    return one.window_s >= two.window_s and all(mine <= theirs for mine, theirs in losses)


def _farthest_ms(neighbours: Mapping[str, list[tuple[str, float]]], node: str, seen: set[str]) -> float:
    onward = [(other, rtt_ms) for other, rtt_ms in neighbours[node] if other not in seen]
    return max((ms + _farthest_ms(neighbours, other, seen | {other}) for other, ms in onward), default=0)
