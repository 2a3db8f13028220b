"""What a diagnosis minimises in place of cost: the amount by which one kind of limit is exceeded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from placer.milp.campuses import Campuses
from placer.milp.capacity import Capacity
from placer.milp.model import Expr, Model, total
from placer.milp.network import Network
from placer.scenario import timeline
from placer.scenario.model import Index, Scenario
from placer.scenario.timeline import Moment

Stock = Literal["power", "fiber_pairs", "hut_racks", "lease_count"]

EXCESS_USD = 1e6
"""For one MW, pair, rack or wavelength too many, in one moment."""
COST_WEIGHT = 1e-5
"""Cost still steers a diagnosis towards sensible placements, without outweighing any excess."""


@dataclass(frozen=True)
class LeastExcess:
    """The model is of a scenario with this limit lifted; `original` still has it."""

    limit: Stock
    original: Scenario

    def _uses(
        self, index: Index, campuses: Campuses, capacity: Capacity | None
    ) -> Iterator[tuple[Expr, float | None]]:
        if self.limit == "power":
            yield from (
                (each.pue * campuses.peak_mw(name), each.power_mw) for name, each in index.campuses.items()
            )
        elif capacity and self.limit == "fiber_pairs":
            yield from (
                (pairs, index.routes[name].fiber_pairs) for name, pairs in capacity.held.route_pairs.items()
            )
        elif capacity and self.limit == "hut_racks":
            yield from (
                (total(racks), index.routes[name].hut_racks) for name, racks in capacity.racks_on.items()
            )
        elif capacity:
            yield from ((count, index.leases[name].max_count) for name, count in capacity.held.leased.items())

    def objective_usd(
        self, model: Model, campuses: Mapping[Moment, Campuses], network: Network | None
    ) -> Expr:
        excesses = []
        for (moment, each), original in zip(campuses.items(), timeline.moments(self.original), strict=True):
            for used, most in self._uses(
                original.scenario.index, each, network.capacity[moment] if network else None
            ):
                if most is not None:
                    excesses.append(model.amount("excess"))
                    model.require("excess_over_limit", excesses[-1] >= used - most)
        return EXCESS_USD * total(excesses) + COST_WEIGHT * model.cost()
