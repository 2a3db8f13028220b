"""The whole model, with every path and layout, for scenarios small enough."""

import math

from placer.solver.assembly.reading import read_designs
from placer.solver.candidates.candidate_hops import CandidateHops, TooLarge
from placer.solver.candidates.routers import FullRouter
from placer.solver.candidates.scope import full_scope
from placer.solver.candidates.shortcuts import Shortcut
from placer.solver.mip.highs import Outcome, Solver
from placer.solver.model.exact import ExactModel
from placer.solver.model.model import Expr
from placer.solver.search.incumbent import Search
from placer.solver.search.restricted.mip import tidy
from placer.solver.search.tuning import Budget


class Whole:
    """The exact model with every candidate. Raises TooLarge where the scenario is not small."""

    def __init__(self, search: Search) -> None:
        self._search, horizon = search, search.horizon
        inputs, tree_nodes = horizon.inputs.items(), len(horizon.tree_nodes)
        self._scopes = {
            m: full_scope(inputs, list(horizon.jobs[m].values()), Budget.MOST_LAYOUTS) for m, inputs in inputs
        }
        if (
            sum(len(pairs) for scope in self._scopes.values() for pairs in scope.kv_pairs.values())
            > Budget.MOST_STEPS / 20
        ):
            raise TooLarge
        self._candidate_hops = CandidateHops(horizon)
        self._routers = {
            tree_node: FullRouter(inputs, self._candidate_hops, Budget.MOST_STEPS)
            for tree_node, inputs in inputs
        }
        self._exact = self._model(inner=False)
        steps = sum(len(circuit.on_step) for circuit in self._exact.network.circuits)
        if steps > Budget.MOST_STEPS:
            raise TooLarge
        self.is_tiny = steps <= Budget.TINY_STEPS * tree_nodes or not Shortcut.RELAXATION.is_on
        integers = sum(v.is_integer() for each in self._exact.model.variables.values() for v in each)
        self.needs_a_start = not self.is_tiny or integers > Budget.FEW_INTEGERS

    def _model(self, inner: bool) -> ExactModel:
        return ExactModel(self._search.horizon, self._scopes, self._routers, self._candidate_hops, inner)

    def solve(self) -> None:
        """Solves and refines the outer approximation, for the bound, until a plan is within the gap."""
        search = self._search
        search.begin("solving the whole model")
        search.is_exhaustive = True
        for _ in range(Budget.MOST_REFINEMENTS):
            outcome, passed = self._solve(self._exact, proves=True)
            search.prove(outcome.bound_usd)
            if search.finished or outcome.values is None or not self._exact.refine():
                break
        if outcome.status == "optimal" and not search.finished and not passed:
            self._solve(self._model(inner=True), proves=False)
        if search.plan and search.horizon.worst_case and not search.goal:
            self._tidy_other_futures()

    def _tidy_other_futures(self) -> None:
        model = self._exact.model
        model.require("worst_future_kept", model.cost() <= self._search.usd + 1e-6 * model.unit_usd)
        self._run(self._exact, model.expected_cost(), math.inf, proves=False)

    def _solve(self, exact: ExactModel, proves: bool) -> tuple[Outcome, bool]:
        search = self._search
        objective_usd = search.objective_usd(exact, proves)
        return self._run(exact, objective_usd, search.usd * (1 - search.gap_asked / 2), proves)

    def _run(
        self, exact: ExactModel, objective_usd: Expr, cutoff_usd: float, proves: bool
    ) -> tuple[Outcome, bool]:
        search = self._search
        solver = Solver(exact.model, objective_usd, search.clock)
        # Half the gap is left for what the model approximates.
        gap = search.gap_asked / 2 if search.gap_asked < 1 else math.inf
        on_bound = search.prove if proves else None
        outcome = solver.search(math.inf, gap, cutoff_usd=cutoff_usd, on_bound=on_bound)
        if outcome.values is None:
            return outcome, False
        tidy(solver, outcome.values, exact.network.circuits, search.horizon.price_scale)
        return outcome, bool(search.offer(read_designs(exact)))
