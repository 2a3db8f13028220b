"""The choice of tensor and pipeline degrees, and of the GPU count where a deadline sets it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from placer.physics.parallelism import Layout, Run, estimated_step_s

# The step time has no term for narrow shards or for thin or uneven stages, so the choice keeps to what
# published runs use, unless memory or the batch rules that out.
USUAL_TENSOR = 8
USUAL_SHARD_WIDTH = 1024
USUAL_PIPELINE = 16
USUAL_STAGE_LAYERS = 4
USUAL_STAGE_IMBALANCE = 1.05
USUAL_HBM_GB = 180
"""Guides the choice where an accelerator gives no memory."""


@dataclass(frozen=True)
class Timing:
    microbatch_s: float
    step_s: float


@lru_cache(maxsize=512)
def layouts(run: Run) -> tuple[Layout, ...]:
    """The layouts worth choosing from, fastest on one campus first."""
    _check_experts(run)
    every = [Layout(run, tensor, pipeline, run.job.gpus) for tensor, pipeline in _degrees(run)]
    legal = [layout for layout in every if _cannot_run(layout) is None]
    if not legal:
        raise ValueError(_why_none(run, every))
    least = min(map(_strangeness, legal))
    usual = [layout for layout in legal if _strangeness(layout) == least]
    return tuple(sorted(usual, key=lambda layout: (_pace(layout), layout.replica_gpus)))


def fault(layout: Layout) -> str | None:
    """Why a job may not take these degrees."""
    if (layout.tensor, layout.pipeline) not in _degrees(layout.run):
        return (
            f"tensor_parallel {layout.tensor} and pipeline_parallel {layout.pipeline} must be the job's own, "
            f"where it gives them, and otherwise divide the heads and fit the layers of {layout.run.llm.id}"
        )
    return _cannot_run(layout)


def _cannot_run(layout: Layout) -> str | None:
    """Memory binds only on degrees that the job leaves open."""
    given = layout.run.job.tensor_parallel and layout.run.job.pipeline_parallel
    return layout.fault() or (None if given or layout.fits() else memory_shortfall(layout))


def memory_shortfall(layout: Layout, activations: float = 1) -> str:
    gpu = layout.run.accelerator
    return (
        f"tensor_parallel {layout.tensor} and pipeline_parallel {layout.pipeline} need about "
        f"{layout.memory_gb(activations):,.0f} GB a GPU, and {gpu.id} has {gpu.hbm_gb:g}"
    )


def timing(layout: Layout) -> Timing:
    """A measured step belongs to the best layout, and the others scale from it."""
    measured_s = layout.run.job.step_s
    if measured_s is None:
        return Timing(layout.microbatch_s, estimated_step_s(layout))
    step_s = measured_s * (_pace(layout) / _pace(layouts(layout.run)[0]))
    return Timing(step_s / layout.slots(layout.interleave), step_s)


def best_step_s(run: Run) -> float:
    return timing(layouts(run)[0]).step_s


def fewest_gpus(run: Run, step_s: float) -> int | None:
    """The fewest GPUs whose best step is this short; None if the batch is too small for any number."""
    _check_experts(run)
    found = (_smallest(Layout(run, tensor, pipeline, 0), step_s) for tensor, pipeline in _degrees(run))
    for layout in sorted(filter(None, found), key=lambda layout: (_strangeness(layout), layout.gpus)):
        sized = Run(run.job.model_copy(update={"gpus": layout.gpus}), run.llm, run.accelerator)
        if best_step_s(sized) <= step_s:
            return layout.gpus
    return None


def _smallest(shape: Layout, step_s: float) -> Layout | None:
    legal = (layout for layout in _growing(shape, step_s) if _cannot_run(layout) is None)
    return next((layout for layout in legal if estimated_step_s(layout) <= step_s), None)


def _growing(shape: Layout, step_s: float) -> Iterator[Layout]:
    """The counts at which a step loses a microbatch, or first fits memory, from the first that may do."""
    run = shape.run
    all_groups = run.microbatches / run.job.expert_parallel
    most = int(step_s / shape.microbatch_s - (shape.pipeline - 1) / shape.interleave)
    microbatches = min(most, math.ceil(all_groups))
    for_memory = shape.fewest_groups() or 1
    while microbatches >= 1:
        groups = math.ceil(all_groups / microbatches)
        for count in sorted({groups, max(groups, for_memory)}):
            yield Layout(run, shape.tensor, shape.pipeline, count * shape.group_gpus)
        microbatches = math.ceil(all_groups / groups) - 1


def _pace(layout: Layout) -> float:
    """In proportion to the step time. With a measured step it needs none of the accelerator's figures."""
    if layout.run.job.step_s is None:
        return estimated_step_s(layout)
    return layout.slots(layout.interleave) / layout.replica_gpus


def _degrees(run: Run) -> list[tuple[int, int]]:
    job, llm = run.job, run.llm
    tensors = [t for t in range(1, run.accelerator.domain_gpus + 1) if llm.heads % t == 0]
    return [
        (tensor, pipeline)
        for tensor in ([job.tensor_parallel] if job.tensor_parallel else tensors)
        for pipeline in ([job.pipeline_parallel] if job.pipeline_parallel else range(1, llm.layers + 1))
    ]


def _strangeness(layout: Layout) -> float:
    """How far the chosen degrees go beyond the usual ones: 1 if not at all."""
    job, llm = layout.run.job, layout.run.llm
    widest = min(USUAL_TENSOR, max(1, llm.hidden_size // USUAL_SHARD_WIDTH))
    deepest = min(USUAL_PIPELINE, math.ceil(llm.layers / USUAL_STAGE_LAYERS))
    imbalance = math.ceil(llm.layers / layout.pipeline) * layout.pipeline / llm.layers
    too_wide = max(1, layout.tensor / widest)
    too_deep = max(1, layout.pipeline / deepest) * (imbalance if imbalance > USUAL_STAGE_IMBALANCE else 1)
    too_full = 1 if layout.run.accelerator.hbm_gb else max(1, layout.memory_gb() / USUAL_HBM_GB)
    return (1 if job.tensor_parallel else too_wide) * (1 if job.pipeline_parallel else too_deep) * too_full


def _check_experts(run: Run) -> None:
    ways, llm = run.job.expert_parallel, run.llm
    if ways > 1 and not (llm.experts and llm.expert_parameters):
        raise ValueError(f"expert_parallel {ways} needs experts and expert_parameters, and {llm.id} has none")
    if llm.experts % ways:
        raise ValueError(f"expert_parallel {ways} does not divide the {llm.experts} experts of {llm.id}")


def _why_none(run: Run, every: list[Layout]) -> str:
    if len(every) == 1:
        return str(fault(every[0]))
    opening = f"no tensor and pipeline degrees suit {run.job.gpus:,} gpus"
    if runnable := [layout for layout in every if layout.fault() is None]:
        leanest = min(runnable, key=Layout.memory_gb)
        return (
            f"{opening}: at best, {memory_shortfall(leanest)}. Make gpus a larger multiple of "
            f"{USUAL_TENSOR * USUAL_PIPELINE}, raise context_parallel, or give both degrees"
        )
    whole = [layout for layout in every if layout.gpus % layout.group_gpus == 0]
    deep = [layout for layout in whole if layout.pipeline * layout.interleave <= run.llm.layers]
    nearest = max(deep, key=lambda layout: layout.replica_gpus) if deep else every[0]
    return f"{opening}: {nearest.fault()}"
