"""The whole model, with every path and layout, for scenarios small enough."""

import math

from placer.candidates.routers import FullRouter, TooLarge
from placer.candidates.scope import full_scope
from placer.milp.exact import ExactModel
from placer.solve.highs import Outcome, Solver
from placer.solve.incumbent import Search
from placer.solve.reading import read_design
from placer.solve.steps import tidy

MOST_LAYOUTS = 600
MOST_TRAILS = 64
MOST_STEPS = 12_000
MOST_STEPS_TO_START_WITH = 400
MOST_REFINEMENTS = 12


class Whole:
    """Raises TooLarge where the scenario is not small."""

    def __init__(self, search: Search) -> None:
        self._search, study = search, search.study
        self._scope = full_scope(study, list(search.jobs.values()), MOST_LAYOUTS)
        if sum(map(len, self._scope.kv_pairs.values())) > MOST_STEPS / 20:
            raise TooLarge
        self._router = FullRouter(study, MOST_TRAILS, MOST_STEPS)
        self._exact = ExactModel(study, search.jobs, self._scope, self._router, safe=False)
        steps = sum(len(circuit.on_step) for circuit in self._exact.circuits)
        if steps > MOST_STEPS:
            raise TooLarge
        self.is_tiny = steps <= MOST_STEPS_TO_START_WITH

    def solve(self) -> None:
        """Only the model that favours the bound can prove one, so it is refined until its plan is as good."""
        search = self._search
        search.begin("solving the whole model")
        search.is_exhaustive = True
        for _ in range(MOST_REFINEMENTS):
            outcome, passed = self._solve(self._exact, proves=True)
            search.prove(outcome.bound_usd)
            if search.finished or outcome.values is None or not self._exact.refine():
                break
        if outcome.status == "optimal" and not search.finished and not passed:
            self._solve(
                ExactModel(search.study, search.jobs, self._scope, self._router, safe=True), proves=False
            )

    def _solve(self, exact: ExactModel, proves: bool) -> tuple[Outcome, bool]:
        search = self._search
        solver = Solver(exact.model, search.objective_usd(exact.campuses, exact.capacity), search.clock)
        # Half the gap is left for what the model approximates.
        gap = search.gap_asked / 2 if search.gap_asked < 1 else math.inf
        cutoff_usd = search.usd * (1 - min(gap, 1))
        on_bound = search.prove if proves else None
        outcome = solver.search(search.clock.left_s, gap, cutoff_usd=cutoff_usd, on_bound=on_bound)
        if outcome.values is None:
            return outcome, False
        tidy(solver, outcome.values, exact.circuits)
        return outcome, search.offer(read_design(exact))
