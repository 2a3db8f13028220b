"""Users' rules on lit routes, pairs and leases, as the local search sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from placer.limits import Summand, during
from placer.solver.assembly.costing import pinned
from placer.solver.assembly.design import Designs
from placer.solver.candidates.horizon import Horizon
from placer.solver.search.network.links import Link

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class NetworkRule:
    """Σ factor × summand ≤ `most`, once the placement's part is taken off."""

    factors: Mapping[Summand, float]
    most: float
    usd_per_unit: float | None
    is_a_cap: bool = False
    """Whether it is a `FiberCap` that must be kept, which a placement can foresee."""


def network_rules(horizon: Horizon, designs: Designs) -> list[NetworkRule]:
    """Those of the last period, as the local search designs one network for all that is ever needed."""
    found = []
    for *_, last in horizon.futures.values():
        slices = pinned(last, designs.tree_nodes[last]).slices
        inputs = horizon.inputs[last]
        caps = [each.inequality for each in inputs.fiber_caps if each.inequality.usd_per_unit is None]
        for side, factors in inputs.rule_sides:
            if own := {each: factor for each, factor in factors.items() if each.is_of_the_network}:
                most = -max(map(side.excess, during(side.row, slices)))
                found.append(NetworkRule(own, most, side.usd_per_unit, side in caps))
    return [each for number, each in enumerate(found) if each not in found[:number]]


class RuleRows:
    """A row for each rule. Its columns are a loading's resources, routes first, or its links."""

    def __init__(
        self,
        rules: Sequence[NetworkRule],
        routes: Mapping[str, tuple[int, float]],
        resources: int,
        links: Sequence[Link],
    ) -> None:
        """`routes` gives each one's number and km."""
        self.a_pair, self.a_lit_route = np.zeros((2, len(rules), resources))
        self.a_wavelength = np.zeros((len(rules), len(links)))
        leases = [
            (number, link.transmissions[0][1].lease) for number, link in enumerate(links) if link.is_leased
        ]
        for row, rule in enumerate(rules):
            for (quantity, subject, *_), factor in rule.factors.items():
                if quantity == "pair_km" and subject in routes:
                    self.a_pair[row, routes[subject][0]] = factor * routes[subject][1]
                elif quantity == "lit_routes" and subject in routes:
                    self.a_lit_route[row, routes[subject][0]] = factor
            for number, lease in leases:
                assert lease
                self.a_wavelength[row, number] = (
                    rule.factors.get(Summand("leased_gbps", lease.id), 0) * lease.gbps
                )
        self.most = np.array([rule.most for rule in rules])
        self.is_a_cap = np.array([rule.is_a_cap for rule in rules])
        self.usd_per_unit = np.array([rule.usd_per_unit or 0 for rule in rules])
        sizes = np.abs(np.hstack([self.a_pair, self.a_lit_route, self.a_wavelength]))
        usual = np.maximum(sizes.sum(axis=1), 1e-9) / np.maximum((sizes > 0).sum(axis=1), 1)
        self.excess_per_unit = np.array([rule.usd_per_unit is None for rule in rules]) / usual
        """A rule that must be kept counts as a pair too many for each usual step by which it is not."""

    def over(self, pairs: Floats, is_lit: NDArray[np.bool_], wavelengths: Floats) -> Floats:
        """By rule; negative where there is room."""
        value = self.a_pair @ pairs + self.a_lit_route @ is_lit + self.a_wavelength @ wavelengths
        return value - self.most - 1e-7 * (1 + np.abs(self.most))
