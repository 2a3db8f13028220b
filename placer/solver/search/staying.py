"""The search for a plan that follows an earlier one: first the least moves, and then the least cost."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from placer.plan.slices import When
from placer.solver.assembly.design import Guide
from placer.solver.clock import Stop
from placer.solver.mip.highs import Solver
from placer.solver.model.siting import Siting
from placer.solver.model.stability import SAME_MW, Stability
from placer.solver.search.incumbent import Search
from placer.solver.search.restricted.building import build
from placer.solver.search.restricted.mip import TooDear, solve_restricted
from placer.solver.search.start import WarmStart
from placer.solver.search.strategy import finish, is_large, optimise
from placer.solver.search.tuning import FirstPlan, Stay


class Staying:
    """`search` has the best plan so far. `first` starts from the earlier plan, and lends its candidates."""

    def __init__(
        self, first: Search, goal: Stability, gap: float, may_stall: bool, show: Callable[[Search, str], None]
    ) -> None:
        self._first, self._clock, self._gap, self._may_stall, self._show = (
            first,
            first.clock,
            gap,
            may_stall,
            show,
        )
        self.search = first
        self._measured: tuple[object, float] = None, math.inf
        self._aim(goal)
        self.least_moved_mw = 0.0
        """No plan moves less."""

    def _aim(self, goal: Stability) -> None:
        best, first_plan_s = self.search.best, self.search.first_plan_s
        search = self.search = self._first.towards(goal)
        search.gap_asked, search.progress, self._goal = (
            self._gap,
            lambda step: self._show(search, step.stage),
            goal,
        )
        if best:
            search.offer(best.designs)
            search.start, search.first_plan_s = WarmStart(search.horizon, best.plan), first_plan_s

    @property
    def _moved_mw(self) -> float:
        return (
            self._goal.moved_mw(self.search.plan, self.search.horizon.scenario)
            if self.search.plan
            else math.inf
        )

    def solve(self) -> None:
        advice = self._bound_moves() if is_large(self._first) else None
        if self._goal.aim == "moves":
            self._aim(replace(self._goal, allowed_mw=self.least_moved_mw))
        with suppress(Stop):
            if advice:
                self._start(advice)
                self._use_the_earlier_hops()
        if self._goal.aim == "moves":
            with self._clock.share(1), self._clock.softly(Stay.FOR_MOVES, lambda: bool(self.search.plan)):
                self._optimise(self._moves_are_least)
            self._note_bound()
            if not self.search.plan:
                return
            self._aim(replace(self._goal, aim="cost", allowed_mw=self._moved_mw))
        with self._clock.share(1), self._clock.softly(Stay.FOR_COST, lambda: bool(self.search.plan)):
            self._optimise(lambda: False)
        with suppress(Stop):
            if self._goal.book:
                self._use_the_earlier_hops()
            finish(self.search, changes_plan=True)
        self._own_what_is_installed()

    def _own_what_is_installed(self) -> None:
        """Signed GPUs cost the same in a plan or out of it, so it lists only the installed ones as idle."""
        search, book = self.search, self._goal.book
        if not (book and search.best):
            return
        gpus = [each for each in book.commitments if each.thing.kind == "gpus" and each.thing.subject]
        tree_nodes = {
            tree_node: replace(
                design,
                fleets={
                    (each.thing.item or "", each.thing.subject or ""): round(
                        each.installed[When.of(tree_node)]
                    )
                    for each in gpus
                },
            )
            for tree_node, design in search.best.designs.tree_nodes.items()
        }
        search.offer(replace(search.best.designs, tree_nodes=tree_nodes), same_circuits=True, wins_ties=True)

    def _start(self, advice: WarmStart) -> None:
        """The relaxation's placement, or else a first plan near it."""
        search = self.search
        if advice.tentative:
            search.begin("routing")
            build(search, advice.tentative, FirstPlan.NETWORK_S, FirstPlan.REPAIR_S)
        if not search.plan:
            trial = search.towards(self._goal)
            trial.start, trial.gap_asked, trial.threads = advice, 1, 1
            optimise(trial)
            search.prove(math.inf if trial.infeasible else 0)
            if trial.best:
                search.offer(trial.best.designs)
        if search.plan:
            search.start = WarmStart(search.horizon, search.plan)

    def _optimise(self, is_done: Callable[[], bool]) -> None:
        with self._clock.until(lambda: is_done() or (self._may_stall and self.search.has_stalled())):
            optimise(self.search)
            self.search.is_exhausted = bool(self._clock.left_s) and not self.search.finished

    def _note_bound(self) -> None:
        if self._goal.aim == "moves" and not self.search.infeasible:
            least_mw = self._goal.least_moved_mw(self.search.bound_usd, self.search.horizon)
            self.least_moved_mw = max(self.least_moved_mw, least_mw)

    def _moves_are_least(self) -> bool:
        self._note_bound()
        return self._known_mw() <= self.least_moved_mw * (1 + self._gap) + 3 * SAME_MW

    def _known_mw(self) -> float:
        """The clock asks often, so the best plan's moves are worked out once."""
        if self._measured[0] is not self.search.plan:
            self._measured = self.search.plan, self._moved_mw
        return self._measured[1]

    def _bound_moves(self) -> WarmStart | None:
        """On the siting relaxation, which is far quicker than the search's own. Gives a placement to try."""
        first, goal = self._first, self._goal
        first.begin("bounding the moves")
        with self._clock.share(Stay.FOR_THE_BOUND):
            siting = Siting(self.search.on(first.horizon.scenario).horizon)
            moves = replace(goal, aim="moves")
            for proves in (True, False):
                usd = (moves if proves else goal).objective_usd(siting, proves)
                for _ in range(Stay.MOST_CUT_ROUNDS):
                    solver = Solver(siting.model, usd, self._clock)
                    found = solver.search(
                        Stay.BOUND_S, Stay.GAP, on_bound=(lambda _: None) if proves else None, patience=4
                    )
                    if proves and 0 < found.bound_usd < math.inf:
                        self.least_moved_mw = max(
                            self.least_moved_mw, moves.least_moved_mw(found.bound_usd, first.horizon)
                        )
                    if found.values is None:
                        break
                    solver.load(found.values)
                    if not siting.rule_out_jobs():
                        break
            return None if found.values is None else WarmStart(first.horizon, siting.advice(whole=True))
        return None

    def _use_the_earlier_hops(self) -> None:
        """The exact model, with those among its candidates. Unlike the local search, it knows of orders."""
        search, earlier = self.search, self._first.start
        if search.plan and earlier and not search.is_exhaustive:
            own = WarmStart(search.horizon, search.plan)
            lines = {m: [*each, *earlier.guide.lines[m]] for m, each in own.guide.lines.items()}
            with suppress(TooDear), self._clock.share(Stay.FOR_EARLIER_HOPS):
                if own.tentative:
                    solve_restricted(
                        search,
                        own.tentative,
                        0,
                        math.inf,
                        Guide([*own.guide.hops, *earlier.guide.hops], lines),
                    )
