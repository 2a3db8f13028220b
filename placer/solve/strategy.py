"""Which models a scenario gets, and for how long."""

import itertools
import math
import os
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from placer.candidates.router import TooLarge
from placer.candidates.shortcuts import Shortcut
from placer.solve.clock import Stop
from placer.solve.incumbent import Search
from placer.solve.network_design.refining import Refining
from placer.solve.stages.construction import Construction
from placer.solve.stages.prover import Prover
from placer.solve.stages.second_core import RemoteProver
from placer.solve.stages.settled import Settled, is_settled
from placer.solve.stages.staged import Staged
from placer.solve.whole import Whole
from placer.solve.wiring.realise import rebuild
from placer.solve.wiring.rewire import polish, rewire_exhaustively

STAGED_SHARE_BEFORE_WHOLE = 0.3
MOVES_BEFORE_WHOLE = 24
CONSTRUCTION_STEPS_BEFORE_WHOLE = 4
SHARE_FOR_PLACEMENT = 0.85
SHARE_FOR_POLISH = 0.5
STEPS_BEFORE_PROVING, SHARE_OF_A_TURN_WITHOUT_A_PLAN = 8, 0.05
IDLE_NETWORK_ROUNDS = 3
# With fewer pairs of a workload and a campus, the bound is done before a second process has started.
LEAST_CHOICES_FOR_A_SECOND_CORE = 50


def optimise(
    search: Search, background: ExitStack | None = None, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Until the gap is reached, infeasibility is proven, nothing is left to try, or the clock stops it.

    With `background`, some time is kept for `finish`, and work on the bound goes on until that closes.
    `meanwhile` is called now and then while there is no plan.
    """
    search.begin("listing candidates")
    try:
        whole = Whole(search)
    except TooLarge:
        whole = None
    if not whole and is_settled(search) and _settled(search):
        return
    with (
        ExitStack() as own,
        search.clock.softly(SHARE_FOR_PLACEMENT if background else 1, lambda: bool(search.plan)),
    ):
        if whole:
            _small(search, whole)
        else:
            _large(search, background or own, bool(background), meanwhile)


def _small(search: Search, whole: Whole) -> None:
    rebuild(search)
    if not whole.is_tiny and Shortcut.RELAXATION.is_on:
        with search.clock.share(STAGED_SHARE_BEFORE_WHOLE):
            construction = Construction(search)
            for _ in range(CONSTRUCTION_STEPS_BEFORE_WHOLE):
                if not search.plan:
                    construction.step()
            if search.plan:
                Staged(search, Prover(search), construction.sketch).solve(MOVES_BEFORE_WHOLE)
    if not search.finished:
        whole.solve()


def _settled(search: Search) -> bool:
    """Says whether that was the end of it."""
    settled = Settled(search, optimise)
    rebuild(search)
    if not search.infeasible:
        settled.construct()
    if search.best:
        search.is_network_refined = True
        if search.best.needs_polish and not search.finished:
            with search.clock.share(STAGED_SHARE_BEFORE_WHOLE):
                settled.refine(_has_second_core(search))
            with search.clock.share(SHARE_FOR_POLISH):
                polish(search)
        settled.refine(_has_second_core(search))
    return bool(search.plan or search.infeasible)


def _large(search: Search, background: ExitStack, linger: bool, meanwhile: Callable[[], None]) -> None:
    remote = None
    scenarios = (moment.scenario for moment in search.horizon.moments)
    choices = sum(len(each.campuses) * len(each.index.workloads) for each in scenarios)
    if _has_second_core(search) and choices >= LEAST_CHOICES_FOR_A_SECOND_CORE and search.gap_asked < 1:
        with suppress(OSError):
            remote = background.enter_context(closing(RemoteProver(search)))
    if remote and linger:
        background.push(lambda fault, *_: None if fault else remote.linger())
    prover, sketch = remote or Prover(search), None
    rebuild(search)
    if not search.plan:
        steps = itertools.count(1)

        def between_steps() -> None:
            """The bound may yet show that there is no plan."""
            prover.take_turn(SHARE_OF_A_TURN_WITHOUT_A_PLAN * (next(steps) > STEPS_BEFORE_PROVING))
            meanwhile()

        construction = Construction(search)
        construction.run(between_steps)
        sketch = construction.sketch
    if not search.finished:
        Staged(search, prover, sketch).solve()


def finish(search: Search) -> None:
    """The best plan's network alone: a last search, and the bound for `network_gap`."""
    if search.is_network_refined or search.gap_asked >= 1 or not (search.best and search.best.network_usd):
        return
    with suppress(Stop):
        search.begin("refining the network")
        if not rewire_exhaustively(search):
            refining = Refining(search, search.best)
            with search.clock.share(0.7):
                refining.solve(IDLE_NETWORK_ROUNDS, has_second_core=False)
            if not refining.is_close():
                polish(search)


def _has_second_core(search: Search) -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(search.threads or math.inf, cores) > 1
