"""A first plan, soon: a dive places the work, and repairs go on from there until it can be built."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace

from placer.candidates.survey import all_groups
from placer.milp.relaxed import Placed, Sketch
from placer.scenario.envelope import envelope
from placer.solve.incumbent import Search
from placer.solve.stages.placing import Placing
from placer.solve.stages.repacking import Repacking
from placer.solve.stages.shortlist import shortlisted
from placer.solve.wiring.building import Attempt, build
from placer.solve.wiring.realise import ANY_CAMPUS, realise

log = logging.getLogger("placer.solve")

NETWORK_S, REPAIR_S = 0.05, 0.4
STEPS_BEFORE_A_RESTART = 40
EVERY_FEW_FAILURES = 4
SHARE_FOR_THE_EXACT_MODEL = 0.1


class Construction:
    """At first the futures are taken as one. Each restart takes longer, and is more thorough."""

    def __init__(self, search: Search) -> None:
        self._search, self._steps, self._failures, self._restarts = search, 0, 0, 0
        self.sketch: Sketch | None = None
        """That of its plan."""
        self._master = (
            search.on(envelope(search.horizon.scenario)) if len(search.horizon.futures) > 1 else search
        )
        self._repacking = self._dive()

    def _dive(self) -> Repacking:
        search, master = self._search, self._master
        search.begin("placing")
        groups = all_groups(master.horizon)
        if not self._restarts:
            groups = shortlisted(master, groups, search.start.campuses if search.start else ())
        placing = self.placing = Placing(master, master.surveys(groups), hasty=not self._restarts)
        earlier = (
            list(search.start.placed.values())
            if search.start and master is search and not self._restarts
            else ()
        )
        return Repacking(master, placing.first(earlier), self._restarts)

    def step(self) -> None:
        search, self._steps = self._search, self._steps + 1
        if (
            self._steps
            > STEPS_BEFORE_A_RESTART
            * 2**self._restarts
            * len(search.horizon.jobs[search.horizon.moments[-1]] or [0]) ** 0.5
        ):
            self._restarts, self._master = self._restarts + 1, search
            self._repacking = self._dive()
        repacking = self._repacking
        if not repacking.best or repacking.best.overflows:
            search.begin("repairing the placement")
            repacking.move()
        if repacking.best and not repacking.best.overflows:
            search.begin("routing")
            if attempt := self.build(repacking.best):
                repacking.learn(attempt.short_mw, attempt.bottlenecks)

    def build(self, master: Sketch) -> Attempt | None:
        """Gives what went wrong, if anything did.

        The local search knows no protection switch, upgrade or budget. The exact model knows them all.
        """
        search, sketch, before_usd = self._search, self._in_every_future(master), self._search.usd
        attempt = build(search, sketch, 0, NETWORK_S, (1 + self._failures / 4) * REPAIR_S)
        self._failures += not attempt.built
        is_unexplained = not (attempt.short_mw or attempt.bottlenecks)
        if not search.plan and (is_unexplained or self._failures % EVERY_FEW_FAILURES == 0):
            with search.clock.share(SHARE_FOR_THE_EXACT_MODEL):
                realise(search, sketch, min(self._failures // 2, ANY_CAMPUS), math.inf)
        if search.usd < before_usd:
            self.sketch = sketch
        return None if search.plan else attempt

    def _in_every_future(self, sketch: Sketch) -> Sketch:
        if self._master is self._search:
            return sketch
        by_period = {moment.period: placed for moment, placed in sketch.moments.items()}
        studies = self._search.horizon.studies
        return replace(
            sketch, moments={m: _of(by_period[m.period], set(m.scenario.index.workloads)) for m in studies}
        )


def _of(placed: Placed, workloads: set[str]) -> Placed:
    return replace(
        placed, job_campuses={job: each for job, each in placed.job_campuses.items() if job in workloads}
    )
