"""The state of a search: the best checked plan so far, and the best proven bounds."""

import logging
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from placer.checker import check
from placer.plan.model import Plan
from placer.scenario.model import Scenario
from placer.scenario.timeline import TreeNode
from placer.solver.assembly.design import Designs
from placer.solver.assembly.plans import assemble
from placer.solver.candidates.aggregated_layouts import Group
from placer.solver.candidates.aggregation import Aggregation, aggregations, all_groups
from placer.solver.candidates.horizon import Horizon
from placer.solver.clock import Clock
from placer.solver.errors import SolverFault
from placer.solver.model.formulation import Formulation
from placer.solver.model.goals import Goal, uncommitted_usd
from placer.solver.model.model import Expr, total
from placer.solver.search.network.links import Links
from placer.solver.search.start import WarmStart
from placer.solver.search.tuning import Stall


@dataclass(frozen=True)
class Progress:
    """Where a solve stands. The figures are None until there is a checked plan, or a bound."""

    elapsed_s: float
    stage: str
    total_usd_per_year: float | None
    bound_usd_per_year: float | None
    gap: float | None


log = logging.getLogger("placer.solve")

NOISE_USD = 0.01
# Solvers work to tolerances, so a bound may pass the plan's cost by a hair. More is a fault.
BOUND_TOLERANCE = 1e-6
# Minimising the worst future alone would leave the others careless.
WEIGHT_OF_OTHER_FUTURES = 0.01


@dataclass(frozen=True)
class Built:
    """Designs that have passed the checker."""

    designs: Designs
    plan: Plan
    usd: float

    @property
    def network_usd(self) -> float:
        return (self.plan.cost and self.plan.cost.network_usd_per_year) or 0

    @property
    def needs_polish(self) -> bool:
        """Whether the exact model has choices that the local search lacks."""
        tree_nodes = self.designs.tree_nodes
        return len(tree_nodes) > 1 or any(
            tree_node.scenario.policy.protection_switch for tree_node in tree_nodes
        )


class Search:
    """The incumbent and the bounds. Its USD leave out what is committed, as the models' objectives do."""

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        gap: float,
        progress: Callable[[Progress], None] | None = None,
        goal: Goal | None = None,
        threads: int | None = None,
        horizon: Horizon | None = None,
    ) -> None:
        self.clock, self.gap_asked, self.goal, self.progress = clock, gap, goal, progress
        self.threads = threads or scenario.solver.threads
        self._lock = threading.RLock()
        self.horizon = horizon or Horizon(scenario, clock.tick)
        if goal:
            goal.make_room(self.horizon)
        self.noise_usd = NOISE_USD * self.horizon.price_scale
        self.start: WarmStart | None = None
        self.pseudocosts: Mapping[str, tuple[float, float]] = {}
        """As `Plan.search_hints`: an earlier plan's, then what the bound's search has learnt."""
        self.best: Built | None = None
        self.bound_usd = 0.0
        self.network_bound_usd = 0.0
        """For the best plan's placement and circuits."""
        self.first_plan_s: float | None = None
        self.is_exhaustive = False
        """Whether a model with every path and layout has been solved."""
        self.is_network_refined = self.stalled = self.is_exhausted = False
        self._milestone = (0.0, math.inf, math.inf)
        self._aggregations: dict[tuple[Group, ...], Mapping[TreeNode, Aggregation]] = {}
        self.last_refusal: str | None = None
        self._stage = ""

    def towards(self, goal: Goal | None) -> "Search":
        """A fresh search on the same clock, whose designs this one can take."""
        search = Search(
            self.horizon.scenario, self.clock, self.gap_asked, None, goal, self.threads, self.horizon
        )
        search.start = self.start
        search.share_candidates(self)
        return search

    def share_candidates(self, other: "Search") -> None:
        """With a search on the same horizon."""
        self._aggregations, self.links = other._aggregations, other.links

    def on(self, scenario: Scenario) -> "Search":
        """A fresh search on the same clock, for a variant of the scenario."""
        horizon = Horizon(scenario, self.clock.tick, self.horizon.maps)
        return Search(scenario, self.clock, self.gap_asked, None, self.goal, self.threads, horizon)

    def aggregations(self, groups: list[Group] | None = None) -> Mapping[TreeNode, Aggregation]:
        """The relaxation's inputs. With only some `groups`, a model can suggest placements but no bound."""
        key = tuple(groups or all_groups(self.horizon))
        if key not in self._aggregations:
            self._aggregations[key] = aggregations(self.horizon, list(key))
        return self._aggregations[key]

    @cached_property
    def links(self) -> Links:
        return Links(self.horizon)

    @property
    def plan(self) -> Plan | None:
        return self.best.plan if self.best else None

    @property
    def usd(self) -> float:
        return self.best.usd if self.best else math.inf

    @property
    def infeasible(self) -> bool:
        return self.bound_usd == math.inf

    @property
    def gap(self) -> float:
        return relative_gap(self.usd, self.bound_usd, self.noise_usd) if self.plan else math.inf

    @property
    def finished(self) -> bool:
        return self.infeasible or self.gap <= self.gap_asked

    @property
    def cutoff_usd(self) -> float:
        """A bound this high would end the search."""
        return self.usd * (1 - 0.99 * min(self.gap_asked, 0.5))

    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        model = formulation.model
        if self.goal:
            return self.goal.objective_usd(formulation, proves) + total(model.penalties)
        return model.cost(0 if proves else WEIGHT_OF_OTHER_FUTURES) + total(model.penalties)

    def gap_and_bound(self, usd: float, bound_usd: float) -> tuple[float, float]:
        """The gap and the bound, as a plan states them. Raises if the bound is false."""
        if bound_usd > usd and not math.isclose(
            bound_usd, usd, rel_tol=BOUND_TOLERANCE, abs_tol=self.horizon.price_scale
        ):
            raise SolverFault(f"a bound of {bound_usd:,.0f} USD is above a checked plan's {usd:,.0f} USD")
        gap = relative_gap(usd, bound_usd, self.noise_usd)
        return gap, bound_usd if gap else usd

    def has_stalled(self) -> bool:
        """Whether neither the plan nor the gap has moved usefully for a good part of the search so far."""
        since_s = self._milestone[0]
        least_s = (
            Stall.LONG_PATIENCE_S if self.is_exhaustive or self.gap > Stall.WIDE_GAP else Stall.PATIENCE_S
        )
        patience_s = max(least_s, Stall.PATIENCE * min(1, self.gap / Stall.NARROW_GAP) * since_s)
        self.stalled = bool(self.plan and self.bound_usd) and self._spent_s - since_s > patience_s
        return self.stalled

    def _note_a_useful_step(self) -> None:
        _, usd, gap = self._milestone
        narrower = min(gap * (1 - Stall.USEFUL_NARROWING), gap - Stall.USEFUL_PROOF)
        if self.usd < usd * (1 - Stall.USEFUL_SAVING) or self.gap < narrower or not self.bound_usd:
            self._milestone = self._spent_s, self.usd, self.gap

    @property
    def _spent_s(self) -> float:
        """One thread counts work, so that it always stops at the same point."""
        return self.clock.work_s if self.threads == 1 else self.clock.elapsed_s

    def offer(self, designs: Designs, same_circuits: bool = False, wins_ties: bool = False) -> Built | None:
        """Keep designs if they pass the checker and are the best so far. Gives None if they fail."""
        plan = assemble(self.horizon, designs)
        if violations := check(self.horizon.scenario, plan).violations:
            self.last_refusal = str(violations[0])
            log.debug("%.1f s: a design fails the check: %s", self.clock.elapsed_s, self.last_refusal)
            return None
        usd = self.goal.score_usd(plan, self.horizon) if self.goal else uncommitted_usd(plan, self.horizon)
        log.debug("%.1f s: a plan at %.0f", self.clock.elapsed_s, usd)
        built = Built(designs, plan, usd)
        tidier = (
            self.plan
            and usd < self.usd + self.noise_usd
            and (wins_ties or _expected_usd(plan) < _expected_usd(self.plan))
        )
        if usd < self.usd - self.noise_usd or tidier:
            self.best = built
            self.first_plan_s = self.first_plan_s or self.clock.elapsed_s
            self.network_bound_usd = self.network_bound_usd if same_circuits else 0
            self._report()
        return built

    def prove(self, bound_usd: float) -> None:
        with self._lock:
            if bound_usd > self.bound_usd:
                self.bound_usd = bound_usd
                self._report()

    def prove_network(self, bound_usd: float) -> None:
        with self._lock:
            self.network_bound_usd = max(self.network_bound_usd, bound_usd)

    def begin(self, stage: str) -> None:
        log.debug("%.1f s: %s, plan %.0f, bound %.0f", self.clock.elapsed_s, stage, self.usd, self.bound_usd)
        self._stage = stage
        self._report()

    def _report(self) -> None:
        self._note_a_useful_step()
        if self.progress and not self.infeasible:
            committed_usd = self.horizon.committed_usd
            total_usd = committed_usd + self.usd if self.plan else None
            bound_usd = committed_usd + min(self.bound_usd, self.usd) if self.bound_usd else None
            gap = self.gap if self.plan and self.bound_usd else None
            with self._lock:
                self.progress(Progress(self.clock.elapsed_s, self._stage, total_usd, bound_usd, gap))


def _expected_usd(plan: Plan) -> float:
    return sum(future.probability * future.present_value_usd for future in plan.futures)


def relative_gap(usd: float, bound_usd: float, noise_usd: float = 0) -> float:
    return (usd - bound_usd) / usd if usd - bound_usd > noise_usd else 0
