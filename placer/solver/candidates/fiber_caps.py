"""Users' rules that limit lit routes or pair-km, as a model with no hops sees them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from placer.limits import Inequality, Summand
from placer.scenario.model import Scenario
from placer.solver.graph.distances import Distances
from placer.solver.graph.fiber import FiberGraph
from placer.solver.graph.graph import Weights


@dataclass(frozen=True, eq=False)
class FiberCap:
    inequality: Inequality
    route_usd: Weights
    """The least that using each route counts against the rule, at `usd_per_unit`."""
    usd_per_unit: float
    """Makes those amounts as large as the routes' prices, for the solver's tolerances."""
    _distances: Callable[[Weights], Distances]

    @cached_property
    def _usd(self) -> Distances:
        return self._distances(self.route_usd)

    def join_usd(self, a: str, b: str, protected: bool) -> float:
        """About what a circuit between two terminals counts, if nothing else shares its fiber."""
        usd = self._usd.shortest(a, b) + (self._usd.after_failure(a, b) if protected else 0)
        return min(usd, float(self.route_usd.sum()))


def fiber_caps(
    scenario: Scenario,
    sides: Iterable[tuple[Inequality, Mapping[Summand, float]]],
    graph: FiberGraph,
    all_routes_usd: float,
    distances: Callable[[Weights], Distances],
) -> Iterator[FiberCap]:
    """A rule that rewards some fiber or lease is left out, as idle ones may offset the rest."""
    existing = (route for each in scenario.existing_hops for route in (*each.routes, *each.protection_routes))
    with_no_new_pair = {*existing, *(route for each in scenario.leases for route in each.routes)}
    needs_a_pair = np.array([route.id not in with_no_new_pair for route in graph.routes])
    for inequality, factors in sides:
        if all(factor > 0 for each, factor in factors.items() if each.is_of_the_network):
            lit, km = (
                np.array([factors.get(Summand(quantity, route.id), 0.0) for route in graph.routes])
                for quantity in ("lit_routes", "pair_km")
            )
            if (units := (lit + km * graph.km) * needs_a_pair).any():
                usd_per_unit = (all_routes_usd or 1) / float(units.sum())
                yield FiberCap(inequality, usd_per_unit * units, usd_per_unit, distances)
