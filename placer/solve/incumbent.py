"""The state of a search: the best checked plan so far, and the best proven bounds."""

import logging
import math
import threading
from collections.abc import Callable

from placer.candidates.layouts import JobOptions
from placer.candidates.study import Study
from placer.check import check
from placer.milp.campuses import Campuses
from placer.milp.capacity import Capacity
from placer.milp.goals import COST_WEIGHT, EXCESS_USD, LeastExcess
from placer.milp.model import Expr
from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.solve.assembly import assemble
from placer.solve.clock import Clock
from placer.solve.design import Design
from placer.solve.progress import Progress

log = logging.getLogger("placer.solve")

NOISE_USD = 0.01


class Search:
    """Amounts in USD leave out what is committed, as the models' objectives do."""

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        gap: float,
        progress: Callable[[Progress], None] | None = None,
        goal: LeastExcess | None = None,
        threads: int | None = None,
    ) -> None:
        self.clock, self.gap_asked, self.goal, self._progress = clock, gap, goal, progress
        self.threads = threads or scenario.solver.threads
        self._lock = threading.RLock()
        self.study = Study(scenario, clock.tick)
        self.jobs = {job.id: JobOptions(self.study, job) for job in scenario.training}
        self.design: Design | None = None
        self.plan: Plan | None = None
        self.usd, self.bound_usd = math.inf, 0.0
        self.network_bound_usd = 0.0
        """For the best plan's placement and circuits."""
        self.first_plan_s: float | None = None
        self.is_exhaustive = False
        """Whether a model with every path and layout has been solved."""
        self.last_refusal: str | None = None
        self._stage = ""

    @property
    def infeasible(self) -> bool:
        return self.bound_usd == math.inf

    @property
    def gap(self) -> float:
        return relative_gap(self.usd, self.bound_usd) if self.plan else math.inf

    @property
    def finished(self) -> bool:
        return self.infeasible or self.gap <= self.gap_asked

    def objective_usd(self, campuses: Campuses, capacity: Capacity | None) -> Expr:
        return self.goal.objective_usd(campuses, capacity) if self.goal else campuses.model.cost()

    def offer(self, design: Design, same_circuits: bool = False) -> bool:
        """Keep a design if it passes the checker and is the best so far. Says whether it passed."""
        plan = assemble(self.study, self.jobs, design)
        if violations := check(self.study.scenario, plan).violations:
            self.last_refusal = str(violations[0])
            log.debug("%.1f s: a design fails the check: %s", self.clock.elapsed_s, self.last_refusal)
            return False
        usd = self._score_usd(plan)
        log.debug(
            "%.1f s: a plan at %.0f, network %s",
            self.clock.elapsed_s,
            usd,
            plan.cost and plan.cost.network_usd_per_year,
        )
        if usd < self.usd - NOISE_USD:
            self.design, self.plan, self.usd = design, plan, usd
            self.first_plan_s = self.first_plan_s or self.clock.elapsed_s
            self.network_bound_usd = self.network_bound_usd if same_circuits else 0
            self._report()
        return True

    def _score_usd(self, plan: Plan) -> float:
        assert plan.cost
        usd = plan.cost.total_usd_per_year - self.study.committed_usd
        if not self.goal:
            return usd
        violations = check(self.goal.original, plan).violations
        return COST_WEIGHT * usd + EXCESS_USD * sum(
            v.excess or 0 for v in violations if v.rule == self.goal.limit
        )

    def prove(self, bound_usd: float) -> None:
        with self._lock:
            if bound_usd > self.bound_usd:
                self.bound_usd = bound_usd
                self._report()

    def begin(self, stage: str) -> None:
        log.debug("%.1f s: %s, plan %.0f, bound %.0f", self.clock.elapsed_s, stage, self.usd, self.bound_usd)
        self._stage = stage
        self._report()

    def _report(self) -> None:
        if self._progress and not self.infeasible:
            committed_usd = self.study.committed_usd
            total_usd = committed_usd + self.usd if self.plan else None
            bound_usd = committed_usd + min(self.bound_usd, self.usd) if self.bound_usd else None
            gap = self.gap if self.plan and self.bound_usd else None
            with self._lock:
                self._progress(Progress(self.clock.elapsed_s, self._stage, total_usd, bound_usd, gap))


def relative_gap(usd: float, bound_usd: float) -> float:
    return (usd - bound_usd) / usd if usd - bound_usd > NOISE_USD else 0
