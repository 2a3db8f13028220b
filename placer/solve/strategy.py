"""Which models a scenario gets, and for how long."""

import math
import os
from contextlib import ExitStack, closing, suppress

from placer.candidates.router import TooLarge
from placer.solve.incumbent import Search
from placer.solve.stages.second_core import RemoteProver
from placer.solve.stages.staged import Staged
from placer.solve.whole import Whole
from placer.solve.wiring.realise import rebuild

STAGED_SHARE_BEFORE_WHOLE = 0.3
MOVES_BEFORE_WHOLE = 24
# With fewer pairs of a workload and a campus, the bound is done before a second process has started.
LEAST_CHOICES_FOR_A_SECOND_CORE = 50


def optimise(search: Search, background: ExitStack | None = None) -> None:
    """Until the gap is reached, infeasibility is proven, nothing is left to try, or the clock stops it.

    Work on the bound may go on in another process until `background` closes.
    """
    search.begin("listing candidates")
    try:
        whole = Whole(search)
    except TooLarge:
        with ExitStack() as own:
            _in_stages(search, background or own, linger=bool(background))
        return
    rebuild(search)
    if not whole.is_tiny:
        with search.clock.share(STAGED_SHARE_BEFORE_WHOLE):
            Staged(search).solve(MOVES_BEFORE_WHOLE)
    if not search.finished:
        whole.solve()


def _in_stages(search: Search, background: ExitStack, linger: bool) -> None:
    remote = None
    if _wants_second_core(search):
        with suppress(OSError):
            remote = background.enter_context(closing(RemoteProver(search)))
    if remote and linger:
        background.push(lambda fault, *_: None if fault else remote.linger())
    rebuild(search)
    Staged(search, remote).solve()


def _wants_second_core(search: Search) -> bool:
    scenarios = (moment.scenario for moment in search.horizon.moments)
    choices = sum(len(each.campuses) * len(each.index.workloads) for each in scenarios)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(search.threads or math.inf, cores) > 1 and choices >= LEAST_CHOICES_FOR_A_SECOND_CORE
