"""The lower bound of a large scenario: branch and cut on the relaxation."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property

from placer.candidates.survey import Survey
from placer.milp.relaxed import RelaxedModel
from placer.scenario.timeline import Moment
from placer.solve.clock import Stop
from placer.solve.highs import Outcome, Solver
from placer.solve.incumbent import Search
from placer.solve.linear import Linear
from placer.solve.tree import Tree

log = logging.getLogger("placer.solve")

DECISIVE = ("load_at", "in_catchment")
LESS_DECISIVE = ("kv_joined", "campus_open", "other_family", "gateway")
LEAST_DECISIVE = ("hosts", "units", "campus_used", "power_blocks")


class Prover:
    def __init__(self, search: Search, surveys: Mapping[Moment, Survey]) -> None:
        self._search, self._surveys = search, surveys
        self._clock = search.clock.apart()
        self.leaves: deque[dict[str, list[int]]] = deque()
        """The whole-number solutions that it came across."""
        self.done = False
        self._fault: BaseException | None = None

    @cached_property
    def _tree(self) -> Tree:
        relaxed = RelaxedModel(self._search.horizon, self._surveys, likely=False)
        solver = Solver(
            relaxed.model,
            self._search.objective_usd(relaxed.model, relaxed.campuses, None, True),
            self._clock,
        )

        def keep(leaf: Outcome) -> None:
            assert leaf.values is not None
            solver.load(leaf.values)
            self.leaves.append(relaxed.model.choices())

        groups = [solver.numbers(used for _, used in job.groups_used.values()) for job in relaxed.jobs]
        tiers = [
            [*map(solver.named, DECISIVE), *groups, *map(solver.named, LESS_DECISIVE)],
            [*map(solver.named, LEAST_DECISIVE)],
        ]
        return Tree(Linear(solver, relaxed.separate), tiers, keep, self._search.prove)

    def advance(self, nodes: int) -> None:
        search = self._search
        for _ in range(nodes):
            if not (self.done or search.finished):
                self._tree.step(search.usd * (1 - 0.99 * min(search.gap_asked, 0.5)))
                self.done = self._tree.exhausted
                if self._tree.nodes % 50 == 1:
                    log.debug(
                        "%.1f s: node %d, bound %.0f",
                        self._clock.elapsed_s,
                        self._tree.nodes,
                        search.bound_usd,
                    )

    def raise_any_fault(self) -> None:
        if self._fault:
            raise self._fault

    @contextmanager
    def in_background(self, linger: bool) -> Iterator[None]:
        """HiGHS lets go of the interpreter while it works, so a thread is enough to use a second core.

        With `linger`, the end of the block waits while the thread has time and a gap to close.
        """
        thread = threading.Thread(target=self._run, name="placer-bound", daemon=True)
        thread.start()
        try:
            yield
            while linger and thread.is_alive() and self._search.plan and self._search.clock.left_s:
                thread.join(0.05)
        finally:
            self._clock.stop()
            thread.join()
        self.raise_any_fault()

    def _run(self) -> None:
        try:
            with suppress(Stop):
                while not (self.done or self._search.finished):
                    self.advance(1)
        except BaseException as fault:
            self._fault = fault
        finally:
            self.done = True
