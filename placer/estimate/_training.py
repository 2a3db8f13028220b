"""The step time and efficiency of one job, on one campus or on a chain of equal links."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from placer.estimate._arguments import catalog, checked, find, find_llm, refusal
from placer.physics import crossing, degrees
from placer.physics.parallelism import Layout, Run
from placer.physics.penalty import Delays, Penalty
from placer.physics.training import doubts, without_overlap
from placer.scenario.base import Amount, Positive, PositiveCount, Share
from placer.scenario.workloads import Precision, Schedule, Strategy, Training

Rate = Annotated[float, Field(gt=0, allow_inf_nan=True)]

# The strategies on which each switch has an effect.
SWITCHES = {
    "all_reduce": ("data", "local_sgd"),
    "gradient_bytes": ("data", "local_sgd"),
    "optimizer_sharding": ("data",),
    "overlap": ("data",),
    "chunks": ("data",),
    "inner_steps": ("local_sgd",),
    "min_efficiency": ("data", "local_sgd", "pipeline"),
}


@dataclass(frozen=True)
class TrainingEstimate:
    step_s: float
    """The sum of the six parts below."""
    efficiency: float
    """`single_campus_step_s` over `step_s`."""
    single_campus_step_s: float
    compute_s: float
    bubble_s: float
    """The pipeline's fill and drain."""
    local_sync_s: float
    """The exposed all-reduce inside a campus; part of `compute_s` where the step is measured."""
    layout_s: float
    """Interleaving given up, and degrees that are slower on one campus."""
    latency_s: float
    transfer_s: float
    strategy: str
    schedule: str | None
    tensor_parallel: int
    pipeline_parallel: int
    replicas: int
    microbatches: int
    memory_gb: float
    """On one GPU, with the job on one campus."""
    efficiency_no_overlap: float
    """If no transfer hides behind the backward pass."""
    least_gbps: float | None
    """The goodput that meets `min_efficiency`; None if none does, and 0 on one campus."""
    least_gbps_no_overlap: float | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Split:
    campuses: int = 1
    strategy: str = "single"
    schedule: Schedule | None = None
    rtt_ms: float = 0
    gbps: float = math.inf

    @property
    def delays(self) -> Delays:
        chain_ms = (self.campuses - 1) * self.rtt_ms
        return Delays(chain_ms, chain_ms, self.rtt_ms)

    def penalty(self, layout: Layout) -> Penalty:
        return crossing.penalty(layout, self.strategy, self.schedule, self.campuses)


@checked
def training(
    *,
    llm: str | Path,
    accelerator: str,
    gpus: PositiveCount,
    sequence_tokens: PositiveCount,
    batch_tokens: PositiveCount,
    tensor_parallel: PositiveCount | None = None,
    pipeline_parallel: PositiveCount | None = None,
    context_parallel: PositiveCount | None = None,
    expert_parallel: PositiveCount | None = None,
    interleave: PositiveCount | None = None,
    micro_batch: PositiveCount | None = None,
    precision: Precision | None = None,
    step_s: Positive | None = None,
    campuses: PositiveCount | None = None,
    strategy: Strategy | None = None,
    schedule: Schedule | None = None,
    rtt_ms: Amount | None = None,
    gbps: Rate | None = None,
    all_reduce: Literal["hierarchical", "flat"] | None = None,
    optimizer_sharding: Literal["campus", "global"] | None = None,
    overlap: bool | None = None,
    chunks: PositiveCount | None = None,
    gradient_bytes: Positive | None = None,
    inner_steps: PositiveCount | None = None,
    min_efficiency: Share | None = None,
) -> TrainingEstimate:
    """`rtt_ms` and `gbps` (goodput) are those of each campus boundary.

    The other arguments are the fields of a scenario's `training` row, and have its defaults.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    fields = {name: given[name] for name in given.keys() & Training.model_fields.keys() - {"campuses"}}
    job = Training(**{**fields, "id": "estimate", "llm": str(llm)})
    run = Run(job, find_llm(llm), find(catalog().accelerators, "accelerator", accelerator))
    split = _split(campuses, strategy, schedule, rtt_ms, gbps)
    best = min((_estimate(layout, split) for layout in _layouts(run, split)), key=lambda each: each.step_s)
    if not math.isfinite(best.step_s):
        raise OverflowError
    return replace(best, warnings=(*best.warnings, *_idle_arguments(set(given), split)))


def _split(
    campuses: int | None,
    strategy: Strategy | None,
    schedule: Schedule | None,
    rtt_ms: float | None,
    gbps: float | None,
) -> _Split:
    if campuses is None and any(value is not None for value in (strategy, schedule, rtt_ms, gbps)):
        raise refusal("campuses", "is needed with a strategy, a schedule, an RTT or a rate")
    if campuses is None or campuses == 1:
        return _Split()
    if rtt_ms is None or gbps is None:
        raise refusal("rtt_ms" if rtt_ms is None else "gbps", "is needed for more than one campus")
    strategy = strategy or ("pipeline" if schedule else "data")
    return _Split(campuses, strategy, (schedule or "1f1b") if strategy == "pipeline" else None, rtt_ms, gbps)


def _layouts(run: Run, split: _Split) -> list[Layout]:
    by_stage = split.strategy == "pipeline"
    units = {
        layout: layout.pipeline if by_stage else layout.gpus // layout.group_gpus
        for layout in degrees.layouts(run)
    }
    if max(units.values()) < split.campuses:
        kind = "pipeline stages" if by_stage else "replicas or expert groups"
        raise refusal("campuses", f"{split.campuses} exceed the job's {max(units.values())} {kind}")
    enough = [layout for layout, count in units.items() if count >= split.campuses]
    return [layout for layout in enough if not _short_of_memory(layout, split)] or enough


def _short_of_memory(layout: Layout, split: _Split) -> str | None:
    """What the split adds to the memory needed on one campus."""
    if split.schedule == "latency_hiding" and not layout.fits(crossing.HIDING_ACTIVATIONS):
        return f"for latency hiding, {degrees.memory_shortfall(layout, crossing.HIDING_ACTIVATIONS)}"
    share = replace(layout, gpus=layout.gpus // layout.group_gpus // split.campuses * layout.group_gpus)
    if crossing.has_own_optimizer(layout.run.job, split.strategy) and layout.fits() and not share.fits():
        return f"with an optimizer on each campus, {degrees.memory_shortfall(share)}"
    return None


def _estimate(layout: Layout, split: _Split) -> TrainingEstimate:
    notes = [*doubts(layout), *filter(None, [_short_of_memory(layout, split)])]
    penalty = split.penalty(layout)
    t0_s = degrees.best_step_s(layout.run)
    budget_s = t0_s * (1 / layout.run.job.min_efficiency - 1)
    least = [_least_gbps(each, split, budget_s) for each in (penalty, without_overlap(penalty))]
    if split.gbps < penalty.min_gbps:
        notes.append(f"latency hiding needs {penalty.min_gbps:,.1f} Gb/s, so this is the time of 1f1b")
        split = replace(split, schedule="1f1b")
        penalty = split.penalty(layout)
    fastest = degrees.layouts(layout.run)[0]
    microbatch_s = degrees.timing(fastest).microbatch_s
    step_s = t0_s + penalty.extra_s(split.delays, split.gbps)
    return TrainingEstimate(
        step_s=step_s,
        efficiency=t0_s / step_s,
        single_campus_step_s=t0_s,
        compute_s=fastest.microbatches * microbatch_s,
        bubble_s=(fastest.slots(fastest.interleave) - fastest.microbatches) * microbatch_s,
        local_sync_s=0 if layout.run.job.step_s else fastest.local_sync_s,
        layout_s=penalty.fixed_s,
        latency_s=penalty.latency_s(split.delays) - penalty.fixed_s,
        transfer_s=penalty.transfer_s(split.gbps),
        strategy=split.strategy,
        schedule=split.schedule,
        tensor_parallel=layout.tensor,
        pipeline_parallel=layout.pipeline,
        replicas=layout.replicas,
        microbatches=layout.microbatches,
        memory_gb=layout.memory_gb(),
        efficiency_no_overlap=t0_s / (t0_s + without_overlap(penalty).extra_s(split.delays, split.gbps)),
        least_gbps=least[0],
        least_gbps_no_overlap=least[1],
        warnings=tuple(notes),
    )


def _least_gbps(penalty: Penalty, split: _Split, budget_s: float) -> float | None:
    gbps = penalty.least_gbps(split.delays, budget_s) if split.campuses > 1 else 0
    return gbps if math.isfinite(gbps) else None


def _idle_arguments(given: set[str], split: _Split) -> list[str]:
    idle = {name for name, strategies in SWITCHES.items() if split.strategy not in strategies}
    idle |= set() if split.schedule else {"schedule"}
    if split.campuses == 1:
        idle |= {"strategy", "rtt_ms", "gbps"}
        return [f"{name} has no effect on one campus" for name in sorted(given & idle)]
    return [f"{name} has no effect with strategy {split.strategy}" for name in sorted(given & idle)]
