"""The relaxation's network: connectivity cuts on the contracted graph, and the price of the edges used.

There are far too many cuts to list, so they are added as solutions are found to violate them.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from pyomo.core import value

from placer.physics.traffic import ServiceLevel
from placer.solver.candidates.aggregation import ContractedGraph
from placer.solver.candidates.node_inputs import NodeInputs
from placer.solver.graph.graph import Graph, Place, Weights
from placer.solver.model.model import Constraint, Expr, Model, Var, total

NESTED_CUTS = 2
WORTH_A_MULTIPLIER = 0.004
LONGEST_PAUSE = 8
FAINT = 0.05
HEURISTIC_OVER_BOUND = 1.15
Side = frozenset[str]
JoinPrice = Callable[[str, str], float]


@dataclass(frozen=True)
class ConnectivityRequirement:
    """Where `strength` is 1, a circuit or a chain of them joins a node of `left` to one of `right`."""

    left: Sequence[str]
    right: Sequence[str]
    strength: Expr
    key: Hashable


class Demander(Protocol):
    """A job, a service or a transfer: anything whose circuits give connectivity requirements."""

    sla: ServiceLevel

    def requirements(self) -> Iterable[ConnectivityRequirement]:
        """The requirements that may be violated at the variables' present values."""

    def crossings(self, inside: Side) -> Iterable[Expr]:
        """Expressions that are 1 only if one of its circuits leaves this set of terminals."""

    def direct_usd(self, join_usd: JoinPrice) -> Expr:
        """The cost of its connectivity requirements if none of them shared any fiber."""


def unshared_usd(join_usd: Callable[..., float], demanders: Iterable[Demander]) -> Expr:
    """A guess at their fiber, from the price to join two terminals. It errs high, as it shares none."""
    return total(
        each.direct_usd(partial(join_usd, protected=each.sla.survive_fraction > 0)) for each in demanders
    )


class Connectivity:
    """The edge variables of one tree node's contracted graph, and the separation of their cuts."""

    def __init__(
        self, model: Model, inputs: NodeInputs, contracted: ContractedGraph, demanders: Sequence[Demander]
    ) -> None:
        self._model, self._demanders = model, demanders
        self._contracted, self._terminals = contracted, frozenset(inputs.terminals)
        self._graph = Graph([(edge.a, edge.b) for edge in contracted.edges])
        self.used = [model.continuous("edge_used", 1) for _ in contracted.edges]
        self._crossed: dict[tuple[Side, bool], Var] = {}
        self._added: set[Hashable] = set()
        self._fiber_kusd = model.continuous("fiber_kusd")
        self._traffic_kusd: Var | None = None
        self._multipliers_wait = self._multipliers_pause = 0

    def add_costs(self, traffic_fiber_usd: Expr, heuristic: bool) -> None:
        """Pairs cost at least one on each route used, and at least enough full ones for the traffic."""
        model, edges = self._model, self._contracted.edges
        if heuristic:
            model.pay(
                "fiber", HEURISTIC_OVER_BOUND * self._model.unit_usd * self._fiber_kusd + traffic_fiber_usd
            )
        else:
            self._traffic_kusd = model.continuous("fiber_kusd")
            model.require("fiber_bound", self._traffic_kusd >= traffic_fiber_usd / self._model.unit_usd)
            model.pay("fiber", self._model.unit_usd * self._fiber_kusd)
        self._add_price_bounds(
            "fiber_bound", [edge.usd for edge in edges], [edge.once_usd for edge in edges], 0
        )

    def least_usd(self) -> Expr:
        """With one pair on each route that is used. Nobody pays it."""
        self._add_price_bounds("fiber_bound", [edge.usd for edge in self._contracted.edges], [], 0)
        return self._model.unit_usd * self._fiber_kusd

    def _add_price_bounds(
        self, name: str, usd: Iterable[float], once_usd: Iterable[float], refund_usd: float
    ) -> None:
        for prices, more_kusd in ((usd, 0), (once_usd, self._traffic_kusd)):
            if more_kusd is not None:
                lit_usd = total(float(each) * used for each, used in zip(prices, self.used, strict=True))
                self._model.require(
                    name, self._fiber_kusd >= (lit_usd - refund_usd) / self._model.unit_usd + more_kusd
                )

    def _add_multipliers(self, used: Weights) -> None:
        """Adds a Lagrangian bound on the fiber's cost. It is slow, so each failed try delays the next."""
        lagrangian, paid_usd = (
            self._contracted.lagrangian(used),
            self._model.unit_usd * self._fiber_kusd.value,
        )
        if (
            lagrangian
            and lagrangian.usd @ used - lagrangian.refund_usd
            > paid_usd * (1 + WORTH_A_MULTIPLIER) + self._model.horizon.price_scale
        ):
            self._add_price_bounds(
                Constraint.LAGRANGIAN_BOUND, lagrangian.usd, lagrangian.once_usd, lagrangian.refund_usd
            )
            self._multipliers_pause = 0
        else:
            self._multipliers_pause = min(2 * self._multipliers_pause + 1, LONGEST_PAUSE)
        self._multipliers_wait = self._multipliers_pause

    def separate(self) -> None:
        """Add cuts that the variables' present values violate."""
        used, known = [variable.value for variable in self.used], len(self._added)
        self._add_cuts(used)
        self._multipliers_wait -= 1
        if self._multipliers_wait <= 0 or len(self._added) == known:
            self._add_multipliers(np.clip(used, 0, 1))

    def _add_cuts(self, used: Sequence[float]) -> None:
        for demander in self._demanders:
            protected = demander.sla.survive_fraction > 0
            for requirement in demander.requirements():
                if (strength := value(requirement.strength)) > FAINT:
                    for inside, routes in self._thin_cuts(requirement, strength, used, protected):
                        crossed = self._crossing(inside, protected)
                        self._once(
                            (id(crossed), id(demander), requirement.key),
                            "requirement_crosses",
                            crossed,
                            requirement.strength,
                        )
                        # No one route can make up for a missing second way.
                        rest = [route for route in routes if not protected or used[route] < strength]
                        ways = 2 if protected and len(rest) == len(routes) else 1
                        across = total(self.used[route] for route in rest)
                        self._once((id(crossed), frozenset(rest), ways), "route_cut", across, ways * crossed)

    def _thin_cuts(
        self, requirement: ConnectivityRequirement, strength: float, used: Sequence[float], protected: bool
    ) -> Iterator[tuple[frozenset[Place], list[int]]]:
        capacity = [min(each, strength) for each in used]
        needed = (2 if protected else 1) * strength * 0.99
        yield from self._graph.thin_cuts(capacity, requirement.left, requirement.right, needed, NESTED_CUTS)
        yield from self._graph.thin_cuts(capacity, requirement.right, requirement.left, needed, NESTED_CUTS)

    def _once(self, key: Hashable, name: str, larger: Expr, smaller: Expr) -> None:
        if key not in self._added:
            self._added.add(key)
            self._model.require(name, larger >= smaller)

    def _crossing(self, nodes: frozenset[Place], protected: bool) -> Var:
        """1 if a circuit crosses between these terminals and the others. Many cuts share it."""
        inside = self._terminals & nodes
        inside = min(inside, self._terminals - inside, key=lambda side: (len(side), sorted(side)))
        if (inside, protected) not in self._crossed:
            crossed = self._crossed[inside, protected] = self._model.continuous("crossed", 1)
            for demander in self._demanders:
                if (demander.sla.survive_fraction > 0) == protected:
                    for crossing in demander.crossings(inside):
                        self._model.require("requirement_crosses", crossed >= crossing)
        return self._crossed[inside, protected]
