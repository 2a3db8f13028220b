"""The sizes that a workload can have: any fraction of a service or a load, and whole replicas of a job."""

import math
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property

from placer.loader.resizing import Resizing
from placer.physics import parallelism
from placer.physics.parallelism import JobSpec, ParallelLayout
from placer.scenario.workloads import Training
from placer.solver.search.tuning import Sizes

FIGURES = 7
"""Of a size that need not be whole."""
LEAST = 1e-3
"""IT MW or requests a second. Less counts as nothing."""


class Fractions:
    """The sizes that a service or a load can have."""

    least, step = LEAST, 0

    def at_most(self, size: float, direction: str = ROUND_FLOOR) -> float:
        # A solver's noise must not round 20 down to 19.99999.
        return float(Context(FIGURES, direction).create_decimal(f"{max(size, 0):.{FIGURES + 2}g}"))

    def bound(self, size: float) -> float:
        return self.at_most(size, ROUND_CEILING)


class Replicas:
    """The sizes that a job can have: the multiples of the degrees that it gives, where it can run at all."""

    def __init__(self, resizing: Resizing) -> None:
        job = resizing.row
        assert isinstance(job, Training)
        self._resizing, self._job = resizing, job
        given = (job.tensor_parallel, job.pipeline_parallel, job.expert_parallel, job.context_parallel)
        self.step = math.prod(filter(None, given))
        usual = self.layout(job.gpus)
        self._group = usual.group_gpus if usual else self.step
        self._must_fit = bool(usual and usual.fits())

    def layout(self, gpus: int) -> ParallelLayout | None:
        job, index = self._resizing.job(self._job, gpus), self._resizing.scenario.index
        with suppress(ValueError):
            return parallelism.layouts(
                JobSpec(job, index.llms[job.llm], index.accelerators[job.only_accelerator])
            )[0]
        return None

    def tokens_per_s(self, gpus: int) -> float:
        layout = self.layout(gpus) if gpus > 0 else None
        return layout.run.job.batch_tokens / parallelism.best_step_s(layout.run) if layout else 0

    def _is_sound(self, gpus: int) -> bool:
        layout = self.layout(gpus) if gpus > 0 else None
        return bool(layout and (layout.fits() or not self._must_fit))

    @cached_property
    def _strides(self) -> list[int]:
        return [each for each in range(self.step, self._group + 1, self.step) if self._group % each == 0]

    @cached_property
    def least(self) -> int:
        sizes = (*self._strides, *range(self._group, self._job.gpus, self._group))
        return next(filter(self._is_sound, sizes), self._job.gpus)

    def at_most(self, size: float) -> int:
        """Or 0. With open degrees, an odd size is passed over if a smaller round one trains faster."""
        gpus = min(self.bound(size), self.most_fed)
        rounds = range(gpus // self._group * self._group, 0, -self._group)
        round_gpus = next(filter(self._is_sound, rounds), 0)
        odd = (each for each in {gpus // stride * stride for stride in self._strides} if each > round_gpus)
        pace = self.tokens_per_s(round_gpus)
        return max(
            [round_gpus, *(each for each in odd if self._is_sound(each) and self.tokens_per_s(each) >= pace)]
        )

    def bound(self, size: float) -> int:
        return int(min(size * (1 + 1e-9) + 1e-4, self.most_fed)) // self.step * self.step

    @cached_property
    def most_fed(self) -> int:
        """Each replica needs a microbatch of its own."""
        job, index = self._job.on(None), self._resizing.scenario.index
        microbatches = math.ceil(
            self._resizing.batch_tokens(Sizes.MOST_GPUS) / (job.sequence_tokens * job.micro_batch)
        )
        tensor = job.tensor_parallel or index.accelerators[job.only_accelerator].domain_gpus
        return (
            microbatches
            * tensor
            * (job.pipeline_parallel or index.llms[job.llm].layers)
            * job.context_parallel
        )

    def least_pace(self, most: float) -> float:
        """Tokens a second for each GPU at its slowest size, over those at its own; 0 if unknown."""
        sizes, given = range(self.step, int(most) + 1, self.step), self._job.gpus
        has_degrees = self._job.tensor_parallel and self._job.pipeline_parallel
        if self._job.on(None).is_measured:
            return 1
        if not has_degrees or len(sizes) > Sizes.MOST_TO_TIME:
            return 0
        paces = (pace / gpus for gpus in sizes if (pace := self.tokens_per_s(gpus)))
        return min(paces, default=0) / (self.tokens_per_s(given) / given)
