"""The search for large scenarios: the relaxation proves the bound and proposes placements, which are then built."""

import logging
import math

from placer.milp.model import total
from placer.milp.relaxed import RelaxedModel, Sketch
from placer.solve.highs import Outcome, Solver
from placer.solve.incumbent import Search
from placer.solve.realise import realise

log = logging.getLogger("placer.solve")

MOST_CUT_ROUNDS = 40
FIRST_GAP = 0.02
FIRST_ROUND_S = 2.0
MOST_BREADTH = 3


class Staged:
    def __init__(self, search: Search) -> None:
        self._search = search
        search.begin("listing layouts")
        self._relaxed = RelaxedModel(search.study, search.jobs)
        objective_usd = search.objective_usd(self._relaxed.campuses, None)
        self._solver = Solver(self._relaxed.model, objective_usd, search.clock)
        self._built: set[tuple[object, ...]] = set()
        self._best: Sketch | None = None
        self._start: dict[int, float] | None = None
        self._start_usd = math.inf
        self._proves = True
        """Until a placement is ruled out for a reason that is not a proof."""

    def solve(self) -> None:
        search = self._search
        search.begin("bounding")
        self._prove(self._tighten(None, rounds=6).bound_usd)
        seconds, gap = FIRST_ROUND_S, max(FIRST_GAP, search.gap_asked / 2)
        while not search.finished:
            search.begin("placing")
            on_bound = search.prove if self._proves else None
            outcome = self._solver.search(
                seconds, gap, start=self._start, on_bound=on_bound, needs_solution=True
            )
            log.debug(
                "%.1f s: relaxation %s %.0f, bound %.0f",
                search.clock.elapsed_s,
                outcome.status,
                outcome.usd,
                outcome.bound_usd,
            )
            self._prove(outcome.bound_usd)
            if (
                outcome.values is None
                or search.finished
                or (not self._proves and outcome.bound_usd >= search.usd)
            ):
                return
            learnt = self._follow(outcome)
            final_gap = search.gap_asked / 4
            if outcome.status == "optimal" and gap <= final_gap and not learnt:
                self._exhaust()
            seconds, gap = min(2 * seconds, max(seconds, search.clock.left_s / 2)), max(gap / 4, final_gap)
            gap = final_gap if gap < 1e-4 else gap

    def _prove(self, bound_usd: float) -> None:
        if self._proves:
            self._search.prove(bound_usd)

    def _tighten(self, fixed: dict[int, float] | None, rounds: int = MOST_CUT_ROUNDS) -> Outcome:
        """Add the cuts that the linear relaxation violates, and leave its last solution loaded."""
        for number in range(rounds + 1):
            outcome = self._solver.relax(fixed)
            if outcome.values is None:
                break
            self._solver.load(outcome.values)
            if number < rounds:
                self._relaxed.connectivity.separate()
            if not self._solver.send_new_rows():
                break
        log.debug(
            "%.1f s: %d cut rounds, %.0f, %d rows",
            self._search.clock.elapsed_s,
            number,
            outcome.usd,
            len(self._relaxed.model.constraints),
        )
        return outcome

    def _follow(self, found: Outcome) -> bool:
        """Price a solution's network in full, and build it if it is promising. Says whether its price rose."""
        assert found.values is not None
        search, fixed = self._search, self._solver.integers(found.values)
        self._solver.load(found.values)
        for job in self._relaxed.jobs:
            job.price_choice()
        self._solver.send_new_rows()
        outcome = self._tighten(fixed)
        if outcome.values is None:
            return True
        if outcome.usd < self._start_usd:
            self._start, self._start_usd = fixed, outcome.usd
        self._latest = sketch = self._relaxed.sketch()
        if sketch.placement not in self._built and outcome.usd < search.usd:
            self._built.add(sketch.placement)
            self._build(sketch, range(1, MOST_BREADTH + 1))
        return outcome.usd > found.usd * (1 + 1e-6)

    def _build(self, sketch: Sketch, breadths: range) -> None:
        search = self._search
        search.begin("routing")
        before_usd = search.usd
        gap_usd = max(search.gap_asked / 10, 2e-4) * search.bound_usd
        for breadth in breadths:
            if realise(search, sketch, breadth, min(4.0 * breadth, search.clock.left_s / 2), gap_usd):
                break
        if search.usd < before_usd:
            self._best = sketch

    def _exhaust(self) -> None:
        """The relaxation has no more to prove. Widen the best plan once, then go through the next best placements."""
        if self._proves and self._best:
            self._build(self._best, range(2, 3))
        self._proves, self._start, self._start_usd = False, None, math.inf
        relaxed, sketch = self._relaxed, self._latest
        moved = [job.differs_from(sketch.job_campuses[job.job.id]) for job in relaxed.jobs]
        for workload, campuses in sketch.campuses.items():
            moved += [
                1 - hosted if c in campuses else hosted
                for c, hosted in relaxed.campuses.hosts[workload].items()
            ]
        relaxed.model.require("try_another", total(moved) >= 1)
        self._solver.send_new_rows()
