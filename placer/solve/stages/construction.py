"""A first plan, soon: a quick master problem places the work, and learns from each placement that fails."""

import logging
from collections.abc import Callable
from dataclasses import replace

from placer.candidates.survey import all_groups
from placer.milp.relaxed import Placed, Sketch
from placer.scenario.envelope import envelope
from placer.solve.incumbent import Search
from placer.solve.stages.placing import Placing
from placer.solve.stages.shortlist import shortlisted
from placer.solve.wiring.building import Attempt, build
from placer.solve.wiring.realise import ANY_CAMPUS, realise

log = logging.getLogger("placer.solve")

NETWORK_S, REPAIR_S = 0.05, 0.6
REPAIRS_BEFORE_BUILDING = 3
FAILURES_BEFORE_WIDENING = 3
FAILURES_BEFORE_RESTARTING = 12
EVERY_FEW_FAILURES = 4


class Construction:
    """It starts on a shortlist of campuses, and with the futures as one. Each failure makes it more thorough."""

    def __init__(self, search: Search) -> None:
        self._search, self._failures, self._restarts = search, 0, 0
        self.sketch: Sketch | None = None
        """That of its plan."""
        self._start(narrow=True)

    def _start(self, narrow: bool) -> None:
        search = self._master = self._search
        if narrow and len(search.horizon.futures) > 1:
            self._master = search.on(envelope(search.horizon.scenario))
        groups = all_groups(self._master.horizon)
        listed = (
            shortlisted(self._master, groups, search.start.campuses if search.start else ())
            if narrow
            else groups
        )
        self._is_narrow = self._master is not search or listed != groups
        self.placing = Placing(self._master, self._master.surveys(listed), hasty=True, seed=self._restarts)
        self._repairs = 0

    def run(self, between_steps: Callable[[], None]) -> None:
        """Until there is a plan, or proof that there is none, or time is up."""
        search = self._search
        while not (search.plan or search.infeasible):
            self.step()
            if not search.plan:
                between_steps()

    def step(self) -> None:
        search, placing = self._search, self.placing
        search.begin("placing")
        placing.move()
        sketch, self._repairs = placing.best, self._repairs + 1
        if sketch and sketch.overflows and self._repairs <= REPAIRS_BEFORE_BUILDING:
            return
        self._repairs = 0
        if sketch and not sketch.is_ruled_out:
            search.begin("routing")
            attempt = self.build(sketch)
            if search.plan:
                return
            placing.learn(sketch, attempt)
        self._failures += 1
        if self._is_narrow and self._failures == FAILURES_BEFORE_WIDENING:
            self._start(narrow=False)
        elif self._failures % FAILURES_BEFORE_RESTARTING == 0:
            self._restarts += 1
            self._start(narrow=False)

    def build(self, master: Sketch) -> Attempt:
        search, effort = self._search, 1 + self._restarts
        sketch = self.sketch = self._in_every_future(master)
        # The routing heuristic knows no protection switch, upgrade or budget. The exact model knows all.
        thorough = self._failures % EVERY_FEW_FAILURES == EVERY_FEW_FAILURES - 1 or self._restarts
        attempt = build(search, sketch, 0 if not thorough else 2, NETWORK_S, effort * REPAIR_S)
        if not attempt.built and (thorough or not (attempt.short_mw or attempt.bottlenecks)):
            with search.clock.share(0.15):
                realise(search, sketch, min(self._failures // 2, ANY_CAMPUS), float("inf"))
        return attempt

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
