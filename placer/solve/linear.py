"""A model's linear relaxation, solved again and again as bounds change and cuts come and go."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from pyomo.repn import generate_standard_repn
from scipy.sparse import csr_array, vstack

from placer.solve.highs import (
    INFEASIBLE,
    USD_A_UNIT,
    Outcome,
    Solver,
    Values,
    must_work,
    outcome_of,
    set_options,
)

Limits = Mapping[int, tuple[float, float]]
"""By column: its least and most."""

VIOLATION = 1e-3
STALL = 1e-4
# Steepest edge would work out its weights afresh after every change of rows.
DEVEX = "1"
UNTIL_NONE = 100
"""Rounds of cuts, where a solution must violate none."""
IDLE_SOLVES = 10
MOST_ADMITTED = 150
# The longest that Ctrl-C has to wait: a callback on every pivot would hold up the other thread.
SLICE_S = 0.5


class Linear:
    """Constraints added to the model later wait in a pool, and are in the LP only while they bind."""

    def __init__(self, solver: Solver, separate: Callable[[], None] | None = None) -> None:
        self.solver, self._lp, self._separate = solver, solver.lp, separate
        self._own_rows, self._seen = self._lp.getNumRow(), len(solver.model.constraints)
        self._limits: Limits = {}
        set_options(self._lp, simplex_dual_edge_weight_strategy=DEVEX)
        self._pool = csr_array((0, len(solver.columns)))
        self._most: Values = np.zeros(0)
        """Each pooled row is `row · x ≤ most`."""
        self._active = np.zeros(0, dtype=int)
        self._idle = np.zeros(0, dtype=int)

    def limits_of(self, column: int, limits: Limits) -> tuple[float, float]:
        most = self.solver.columns[column].ub
        return limits.get(column) or (0, math.inf if most is None else most)

    def solve(self, limits: Limits, cutoff_usd: float = math.inf, rounds: int = 0) -> Outcome:
        """With up to `rounds` of new cuts. Past the cutoff it gives only a bound."""
        if trivial := self.solver.trivial():
            return trivial
        self._limit(limits)
        self._retire()
        last_usd, thorough = -math.inf, rounds == UNTIL_NONE
        while True:
            outcome = self._run(cutoff_usd)
            if outcome.values is None:
                return outcome
            if outcome.usd - last_usd < STALL * outcome.usd and not thorough:
                return outcome
            last_usd = outcome.usd
            if self._admit(outcome.values):
                continue
            if not (rounds and self._separate):
                return outcome
            rounds -= 1
            self.solver.load(outcome.values)
            self._separate()
            if not (self.pool_new_rows() and self._admit(outcome.values)):
                return outcome

    def _limit(self, limits: Limits) -> None:
        changed = [
            column for column in {*limits, *self._limits} if limits.get(column) != self._limits.get(column)
        ]
        if changed:
            changed.sort()
            lower, upper = np.array(
                [self.limits_of(column, limits) for column in changed], dtype=float
            ).T.copy()
            self._lp.changeColsBounds(len(changed), np.array(changed, dtype=np.int32), lower, upper)
        self._limits = dict(limits)

    def _run(self, cutoff_usd: float) -> Outcome:
        lp, clock = self._lp, self.solver.clock
        set_options(lp, objective_bound=cutoff_usd / USD_A_UNIT)
        retried = False
        while True:
            clock.tick()
            warm = lp.getBasis().valid
            set_options(
                lp, time_limit=lp.getRunTime() + (min(SLICE_S, clock.left_s) if warm else clock.left_s)
            )
            lp.run()
            status = lp.getModelStatus().name
            if status == "kObjectiveBound":
                return Outcome("stopped", bound_usd=cutoff_usd)
            if status == "kInfeasible" and not warm and not retried:
                set_options(lp, presolve="off")  # presolve has been known to call feasible models infeasible
                retried = True
            elif status in ("kOptimal", "kInfeasible"):
                outcome = outcome_of(lp, whole=False)
                return (
                    outcome
                    if outcome.usd <= cutoff_usd or outcome is INFEASIBLE
                    else Outcome("stopped", bound_usd=outcome.usd)
                )
            elif status != "kTimeLimit":
                if retried:
                    return Outcome("stopped")
                lp.clearSolver()
                retried = True

    def pool_new_rows(self) -> bool:
        constraints = self.solver.model.constraints
        new, self._seen = constraints[self._seen :], len(constraints)
        most, starts, columns, coefficients = [], [0], list[int](), list[float]()
        for constraint in new:
            row = generate_standard_repn(constraint.body, quadratic=False)
            for sign, limit in ((1, constraint.ub), (-1, constraint.lb)):
                if limit is not None:
                    most.append(sign * (limit - row.constant))
                    columns += map(self.solver.column, row.linear_vars)
                    coefficients += (sign * each for each in row.linear_coefs)
                    starts.append(len(columns))
        if new:
            width = len(self.solver.columns)
            self._pool.resize((self._pool.shape[0], width))
            self._pool = vstack(
                [self._pool, csr_array((coefficients, columns, starts), (len(most), width))], "csr"
            )
            self._most = np.concatenate([self._most, most])
        return bool(new)

    def _admit(self, values: Values) -> bool:
        """Move the pooled rows that a solution violates into the LP."""
        excess = self._pool @ np.pad(values, (0, self._pool.shape[1] - len(values))) - self._most
        self._idle = np.where(excess[self._active] < -1e-6, self._idle + 1, 0)
        excess[self._active] = 0
        violated = np.flatnonzero(excess > VIOLATION)
        violated = violated[np.argsort(-excess[violated], kind="stable")[:MOST_ADMITTED]]
        if len(violated):
            rows, count = self._pool[violated], len(violated)
            lower, starts = np.full(count, -np.inf), rows.indptr[:-1]
            must_work(
                self._lp.addRows(
                    count, lower, self._most[violated], rows.nnz, starts, rows.indices, rows.data
                ),
                "add cuts",
            )
            self._active = np.concatenate([self._active, violated])
            self._idle = np.concatenate([self._idle, np.zeros(count, dtype=int)])
        return bool(len(violated))

    def _retire(self) -> None:
        idle = self._idle > IDLE_SOLVES
        if idle.sum() > 50:
            status = self._lp.getBasis().row_status
            # Only rows outside the basis's hold can go without losing it.
            rows = [
                row for row in np.flatnonzero(idle).tolist() if status[self._own_rows + row].name == "kBasic"
            ]
            self._lp.deleteRows(len(rows), np.array(rows, dtype=np.int32) + self._own_rows)
            self._active, self._idle = np.delete(self._active, rows), np.delete(self._idle, rows)
