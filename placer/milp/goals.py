"""What a model minimises: cost, or for a diagnosis the amount by which one kind of limit is exceeded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from placer.milp.campuses import Campuses
from placer.milp.capacity import Capacity
from placer.milp.model import Expr, total
from placer.scenario.model import Scenario

Stock = Literal["power", "fiber_pairs", "hut_racks", "lease_count"]

EXCESS_USD = 1e6
"""For one MW, pair, rack or wavelength too many."""
COST_WEIGHT = 1e-5
"""Cost still steers a diagnosis towards sensible placements, without outweighing any excess."""


@dataclass(frozen=True)
class LeastExcess:
    """The model is of a scenario with this limit lifted; `original` still has it."""

    limit: Stock
    original: Scenario

    def _uses(self, campuses: Campuses, capacity: Capacity | None) -> Iterator[tuple[Expr, float | None]]:
        index = self.original.index
        if self.limit == "power":
            yield from ((mw, index.campuses[campus].power_mw) for campus, mw in campuses.drawn_mw.items())
        elif capacity and self.limit == "fiber_pairs":
            yield from (
                (pairs, index.routes[route].fiber_pairs) for route, pairs in capacity.pairs_on.items()
            )
        elif capacity and self.limit == "hut_racks":
            yield from (
                (total(racks), index.routes[route].hut_racks) for route, racks in capacity.racks_on.items()
            )
        elif capacity:
            yield from (
                (total(counts), index.leases[lease].max_count) for lease, counts in capacity.leased.items()
            )

    def objective_usd(self, campuses: Campuses, capacity: Capacity | None) -> Expr:
        model, excesses = campuses.model, []
        for used, most in self._uses(campuses, capacity):
            if most is not None:
                excesses.append(model.amount("excess"))
                model.require("excess_over_limit", excesses[-1] >= used - most)
        return EXCESS_USD * total(excesses) + COST_WEIGHT * model.cost()
