"""The search for large scenarios: one relaxation proves the bound while another proposes placements."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from placer.candidates.survey import Survey, all_groups, surveys
from placer.milp.relaxed import Placed, Sketch
from placer.scenario.timeline import Moment
from placer.solve.incumbent import Built, Search, relative_gap
from placer.solve.stages.placing import Placing
from placer.solve.stages.prover import Prover
from placer.solve.stages.second_core import RemoteProver
from placer.solve.stages.shortlist import shortlisted
from placer.solve.wiring.realise import ANY_CAMPUS, TooDear, realise
from placer.solve.wiring.rewire import Rewiring

MOST_WORKLOADS_FOR_A_CHOICE_OF_PATHS = 10
MOST_FAILURES = 20
# With no plan, the diagnosis needs time too. So it gives up once sketches that cannot be built, times the
# share of the time that has gone, come to this.
GIVE_UP_AT = 1 / 3
FAILURES_ON_A_SHORTLIST = 2
MOVES_BEFORE_BUILDING = 4
MOST_IDLE_MOVES = 12
NODES_TO_PROVE_INFEASIBLE = 200
LIKELY_SAVING = 0.15
"""The share of a first network's cost that solving it again alone may save."""
SHARE_TO_REWIRE = 0.5


class Staged:
    def __init__(self, search: Search, remote: RemoteProver | None = None) -> None:
        """Without a second process, proving and placing take turns."""
        self._search = search
        search.begin("listing layouts")
        groups = all_groups(search.horizon)
        shortlist = shortlisted(search, groups, search.start.campuses if search.start else ())
        self._is_shortlisted = shortlist != groups
        self._placing = Placing(
            search, surveys(search.horizon, shortlist) if self._is_shortlisted else self._all
        )
        self._prover = remote or Prover(search, self._all)
        self._waiting: dict[tuple[object, ...], Sketch] = {}
        self._built: set[tuple[object, ...]] = set()
        self._best: Sketch | None = None
        self._failures = self._unbuilt = 0
        workloads = sum(len(moment.scenario.index.workloads) for moment in search.horizon.moments)
        self._least_breadth = int(workloads <= MOST_WORKLOADS_FOR_A_CHOICE_OF_PATHS)

    @cached_property
    def _all(self) -> Mapping[Moment, Survey]:
        return surveys(self._search.horizon)

    def solve(self, most_moves: float = math.inf) -> None:
        search, idle_moves, moves = self._search, 0, 0
        if search.start and not search.finished:
            self._resume(list(search.start.placed.values()))
        while not search.finished and (search.plan or self._failures < MOST_FAILURES) and moves < most_moves:
            search.begin("placing")
            if moves and isinstance(self._prover, Prover):
                self._prover.take_turn()
            self._widen_if_stuck()
            before_usd = self._placing.usd
            for _ in range(min(len(self._prover.leaves), MOVES_BEFORE_BUILDING)):
                if sketch := self._placing.adopt(self._prover.leaves.popleft()):
                    self._note(sketch)
            if idle_moves < MOST_IDLE_MOVES or not self._prover.done:
                self._note(self._placing.move())
            elif not (self._waiting or self._prover.leaves):
                break
            improved = self._placing.usd < before_usd
            idle_moves, moves = 0 if improved else idle_moves + 1, moves + 1
            if self._waiting and (self._is_urgent() or not improved or moves % MOVES_BEFORE_BUILDING == 0):
                self._build_cheapest()
        if not search.plan and isinstance(self._prover, RemoteProver):
            self._prover.await_nodes(NODES_TO_PROVE_INFEASIBLE)
        if self._best and not search.finished:
            self._build_again(self._best, self._least_breadth + 2)

    def _resume(self, earlier: Sequence[Placed]) -> None:
        """Moves go on from the earlier placement, mended where it no longer fits."""
        if (sketch := self._placing.adopt(earlier)) and self._search.plan:
            self._best = sketch
            self._built.add(sketch.outline)
        else:
            self._note(sketch or self._placing.first(earlier))

    def _widen_if_stuck(self) -> None:
        """A shortlist may have no plan, or lack the campuses of the prover's solutions."""
        stuck = self._failures >= FAILURES_ON_A_SHORTLIST and not self._search.plan
        listed = self._placing.campuses
        beyond = (set(each.open_campuses) - listed for leaf in tuple(self._prover.leaves) for each in leaf)
        if self._is_shortlisted and (stuck or any(beyond)):
            self._placing, self._is_shortlisted = Placing(self._search, self._all), False

    def _note(self, sketch: Sketch | None) -> None:
        if sketch and sketch.outline not in self._built:
            self._waiting[sketch.outline] = sketch
        elif not self._search.plan:
            self._failures += 1

    def _is_urgent(self) -> bool:
        """There is no plan, or a sketch that could close the gap, or little time."""
        search = self._search
        closes = search.bound_usd >= self._placing.usd * (1 - search.gap_asked / 2)
        return not search.plan or closes or search.clock.left_s < 0.25 * search.clock.elapsed_s

    def _build_cheapest(self) -> None:
        search = self._search
        sketch = min(self._waiting.values(), key=lambda each: each.usd)
        del self._waiting[sketch.outline]
        self._built.add(sketch.outline)
        # A sketch's price is only an estimate, so one slightly dearer than the best plan's may still beat it.
        if self._best and sketch.usd > self._best.usd + 2 * abs(search.usd - self._best.usd):
            self._waiting.clear()
            return
        first, before_usd = not search.plan, search.usd
        with suppress(TooDear):
            if built := self._build(sketch):
                hoped_usd = built.usd - self._likely_saving_usd(built)
                closes = relative_gap(hoped_usd, search.bound_usd) <= search.gap_asked
                if (
                    built.network_usd
                    and not search.finished
                    and (closes or not first)
                    and hoped_usd < search.usd
                ):
                    with search.clock.share(SHARE_TO_REWIRE):
                        Rewiring(search, built).improve()
        if search.usd < before_usd:
            self._best = sketch
            if first and self._least_breadth:
                self._waiting[sketch.outline] = sketch  # the first plan is built in haste
            elif not (first or search.finished):
                self._build_again(sketch, self._least_breadth)

    def _likely_saving_usd(self, built: Built) -> float:
        goal = self._search.goal
        return LIKELY_SAVING * built.network_usd * (goal.network_weight if goal else 1)

    def _build(self, sketch: Sketch) -> Built | None:
        search = self._search
        search.begin("routing")
        cutoff_usd = search.usd + self._likely_saving_usd(search.best) if search.best else math.inf
        for breadth in (
            (self._least_breadth, self._least_breadth + 1) if search.best else range(ANY_CAMPUS + 1)
        ):
            if built := realise(search, sketch, breadth, cutoff_usd):
                return built
        self._failures += 1
        self._placing.give_up(sketch)
        self._unbuilt += 1
        spent_s = search.clock.elapsed_s
        if not search.plan and self._unbuilt * spent_s > GIVE_UP_AT * (spent_s + search.clock.left_s):
            self._failures = MOST_FAILURES
        return None

    def _build_again(self, sketch: Sketch, breadth: int) -> None:
        """Rewiring keeps each circuit's rate and speed, which its new paths may no longer suit."""
        search = self._search
        assert search.best
        search.begin("routing")
        with suppress(TooDear):
            realise(search, sketch, breadth, search.usd, search.best.designs.guide)
