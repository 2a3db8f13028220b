"""The time that each kind of parallelism loses when it crosses between campuses."""

from placer.physics.degrees import best_step_s, timing
from placer.physics.parallelism import WEIGHT_BYTES, Layout
from placer.physics.penalty import Penalty
from placer.scenario.workloads import Schedule, Training

FORWARD_SHARE = 1 / 3
ACTIVATION_WIRE_BYTES = 2
HIDING_ACTIVATIONS = 2
"""Latency hiding keeps this many times the activations in memory."""


def penalty(layout: Layout, strategy: str, schedule: Schedule | None, campuses: int) -> Penalty:
    if strategy == "single" or campuses == 1:
        return Penalty(fixed_s=_slower_s(layout, layout.interleave))
    if strategy == "pipeline":
        return _latency_hiding(layout, campuses) if schedule == "latency_hiding" else _1f1b(layout, campuses)
    return _local_sgd(layout) if strategy == "local_sgd" else _data(layout)


def has_own_optimizer(job: Training, strategy: str) -> bool:
    """Whether each campus holds all of the optimizer's state."""
    return strategy == "local_sgd" or (strategy == "data" and job.optimizer_sharding == "campus")


def _boundary_gbit(layout: Layout) -> float:
    """2·b·s·h·D bytes: the activations of one microbatch of every replica, at one stage boundary."""
    job, llm = layout.run.job, layout.run.llm
    values = job.micro_batch * job.sequence_tokens * llm.hidden_size * layout.replicas
    return ACTIVATION_WIRE_BYTES * values * 8 / 1e9


def _slower_s(layout: Layout, interleave: int) -> float:
    """What these degrees, and any interleaving given up, lose against the best step on one campus."""
    times = timing(layout)
    lost_slots = layout.slots(interleave) - layout.slots(layout.interleave)
    return max(0.0, times.step_s - best_step_s(layout.run) + lost_slots * times.microbatch_s)


def _1f1b(layout: Layout, campuses: int) -> Penalty:
    """X = m·max(d) + 2Σd, with d = one-way delay + transfer: 1F1B has no slack, so every microbatch waits.

    It follows CrossPipe's measurements (Chen et al. 2025) for d up to four forward times. Interleaving
    would cross each boundary v times, so it is given up.
    """
    gbit = (layout.microbatches + 2 * (campuses - 1)) * _boundary_gbit(layout)
    return Penalty(
        fixed_s=_slower_s(layout, 1),
        total_trips=1,
        longest_trips=layout.microbatches / 2,
        burst_gbit=gbit,
        tail_gbit=gbit,
    )


def _latency_hiding(layout: Layout, campuses: int) -> Penalty:
    """X = 2Σd: more microbatches in flight leave only fill and drain exposed (CrossPipe, GeoPipe).

    It holds while a transfer takes no longer than a forward pass. It is measured up to a one-way delay of
    two forward passes.
    """
    gbit = 2 * (campuses - 1) * _boundary_gbit(layout)
    return Penalty(
        fixed_s=_slower_s(layout, 1),
        total_trips=1,
        burst_gbit=gbit,
        tail_gbit=gbit,
        min_gbps=_boundary_gbit(layout) / (FORWARD_SHARE * timing(layout).microbatch_s),
    )


def _data(layout: Layout) -> Penalty:
    """X = max(V/B − W, V / (B·chunks)) + round trips: the last chunk can never hide behind compute."""
    job = layout.run.job
    gbit = _exchange_gbit(layout, sharded=job.optimizer_sharding == "global")
    chain_trips, longest_trips = _exchange_trips(layout)
    overlapped = job.overlap and job.chunks > 1
    return Penalty(
        fixed_s=_slower_s(layout, layout.interleave),
        chain_trips=chain_trips,
        longest_trips=longest_trips,
        burst_gbit=gbit,
        window_s=_window_s(layout) if overlapped else 0,
        tail_gbit=gbit / job.chunks if overlapped else gbit,
    )


def _local_sgd(layout: Layout) -> Penalty:
    """One exposed exchange in every H steps (DiLoCo: Douillard et al. 2023), with an optimizer a campus."""
    steps = layout.run.job.inner_steps
    gbit = _exchange_gbit(layout, sharded=False) / steps
    chain_trips, longest_trips = _exchange_trips(layout)
    return Penalty(
        fixed_s=_slower_s(layout, layout.interleave),
        chain_trips=chain_trips / steps,
        longest_trips=longest_trips / steps,
        burst_gbit=gbit,
        tail_gbit=gbit,
    )


def _exchange_gbit(layout: Layout, *, sharded: bool) -> float:
    """What one link carries each way.

    Reduced inside each campus first, the gradients go up the tree once and come down once. A flat ring passes
    (n − 1) / n of them through every link twice (Patarasuk and Yuan 2009). An optimizer sharded over all
    campuses scatters the gradients and gathers the weights; that is counted at the most unequal split.
    """
    job = layout.run.job
    others = 1 - layout.group_gpus / layout.gpus
    if sharded:
        per_parameter = others * (job.gradient_bytes + WEIGHT_BYTES)
    else:
        per_parameter = job.gradient_bytes * (2 * others if job.all_reduce == "flat" else 1)
    return per_parameter * layout.run.llm.parameters * 8 / 1e9


def _exchange_trips(layout: Layout) -> tuple[int, int]:
    """Round trips on the longest chain, and on the slowest link, for which a ring's 2(D − 1) steps wait."""
    return (0, layout.replicas - 1) if layout.run.job.all_reduce == "flat" else (1, 0)


def _window_s(layout: Layout) -> float:
    """W = min(m, p)·t_backward·(1 − 1/v), or ½ for v = 1: from the first finished gradient to the last.

    No published measurement pins this down.
    """
    backward_s = (1 - FORWARD_SHARE) * timing(layout).microbatch_s
    return min(layout.microbatches, layout.pipeline) * backward_s * max(0.5, 1 - 1 / layout.interleave)
