"""What a search may minimise in place of the whole cost."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyomo.core import value

from placer.checker import check
from placer.limits import Inequality, during, inequalities
from placer.plan.model import Plan
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.ledger import CAMPUS_ITEMS
from placer.solver.model.exact import ExactModel
from placer.solver.model.formulation import Formulation
from placer.solver.model.model import Expr, Var, total

EXCESS_USD = 1e6
"""The penalty for 1 MW of excess in one tree node, or for as much of another limit in its scale."""
COST_WEIGHT = 1e-5
"""Cost still steers a diagnosis towards sensible placements, without outweighing any excess."""
# Whole GPUs and optics draw a little more than a tentative placement allows for.
POWER_TOLERANCE = 1e-4


class Goal(ABC):
    """An objective other than the whole cost, for a model and for a finished plan."""

    network_weight: float
    """What 1 USD of network counts for."""

    def make_room(self, horizon: Horizon) -> None:  # noqa: B027
        """Lets the horizon's models make choices that cost alone never would. Most goals need none."""

    @abstractmethod
    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        """Where the model `proves`, it is never above a plan's score."""

    @abstractmethod
    def score_usd(self, plan: Plan, horizon: Horizon) -> float:
        """The objective, for a finished plan."""


def uncommitted_usd(plan: Plan, horizon: Horizon) -> float:
    assert plan.cost
    return plan.cost.total_usd_per_year - horizon.committed_usd


def power_usd(plan: Plan, horizon: Horizon, items: Sequence[str] = CAMPUS_ITEMS) -> float:
    """A plan's expected level yearly cost of these items."""
    assert plan.cost
    books = {(row.future, row.period): row.items for row in plan.periods} or {(None, None): plan.cost.items}
    usd = {m: sum(books[m.future, m.period].get(item, 0) for item in items) for m in horizon.tree_nodes}
    return horizon.expected(horizon.by_future(usd))


@dataclass(frozen=True)
class CheapestPower(Goal):
    """The cost of campuses and power. GPUs count too, or jobs would chase cheap power from year to year."""

    network_weight: float = 1e-4

    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        model = formulation.model
        return model.expected_cost((*CAMPUS_ITEMS, "accelerators")) + self.network_weight * model.cost()

    def score_usd(self, plan: Plan, horizon: Horizon) -> float:
        committed_usd = horizon.expected(horizon.by_future(horizon.committed))
        sites_usd = power_usd(plan, horizon, (*CAMPUS_ITEMS, "accelerators")) - committed_usd
        return sites_usd + self.network_weight * uncommitted_usd(plan, horizon)


@dataclass(frozen=True)
class PowerSettled(Goal):
    """The whole cost, among the plans that pay no more than this for power."""

    usd: float
    network_weight = 1.0

    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        model = formulation.model
        most_usd = (
            self.usd * (1 + POWER_TOLERANCE * isinstance(formulation, ExactModel)) + model.horizon.price_scale
        )
        model.require(
            "power_settled", model.expected_cost(CAMPUS_ITEMS) / model.unit_usd <= most_usd / model.unit_usd
        )
        return model.cost()

    def score_usd(self, plan: Plan, horizon: Horizon) -> float:
        return uncommitted_usd(plan, horizon)


@dataclass(frozen=True)
class LeastExcess(Goal):
    """By how much one kind of limit is exceeded. The model has it relaxed; `original` still has it."""

    limit: str
    original: Scenario
    network_weight = COST_WEIGHT

    def _inequalities(self) -> Iterator[list[Inequality]]:
        for tree_node in timeline.tree_nodes(self.original):
            own = (each for each in inequalities(tree_node) if each.limit.name == self.limit)
            yield [each for each in own if each.usd_per_unit is None]

    def score_usd(self, plan: Plan, horizon: Horizon) -> float:
        scales = {each.subject: each.scale for found in self._inequalities() for each in found}
        violations = (each for each in check(self.original, plan).violations if each.rule == self.limit)
        excess = sum((each.excess or 0) / scales[each.subject] for each in violations)
        return COST_WEIGHT * uncommitted_usd(plan, horizon) + EXCESS_USD * horizon.price_scale * excess

    def objective_usd(self, formulation: Formulation, proves: bool) -> Expr:
        model, slacks = formulation.model, list[Var]()

        def slack(inequality: Inequality) -> Expr:
            slacks.append(model.continuous("slack"))
            return inequality.scale * slacks[-1]

        for campuses, own in zip(formulation.campuses.values(), self._inequalities(), strict=True):
            formulation.add_limits(campuses, own, slack)
        return EXCESS_USD * model.horizon.price_scale * total(slacks) + COST_WEIGHT * model.cost()

    def excesses(self, formulation: Formulation) -> dict[str, float]:
        """By subject, the most in any tree node, at the variables' present values."""
        found: dict[str, float] = {}
        for campuses, own in zip(formulation.campuses.values(), self._inequalities(), strict=True):
            for each in own:
                excess = (
                    max(value(each.excess(view)) for view in during(each.row, campuses.slices)) / each.scale
                )
                if excess > found.get(each.subject, 1e-6):
                    found[each.subject] = excess
        return found
