"""A plan's decisions, free of any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from placer.candidates.lanes import Lane, Stretch
from placer.candidates.layouts import Layout
from placer.candidates.offers import Offer
from placer.scenario.traffic import Rules


@dataclass(frozen=True, eq=False)
class LitHop:
    stretch: Stretch
    offer: Offer
    wavelengths: int
    pairs: int

    @property
    def gbps(self) -> float:
        return self.wavelengths * self.offer.gbps


@dataclass(frozen=True)
class HeldPath:
    lane: Lane
    hops: tuple[LitHop, ...]
    gbps: float

    @property
    def rtt_ms(self) -> float:
        return sum(hop.stretch.rtt_ms for hop in self.hops)


@dataclass(frozen=True, eq=False)
class RoutedCircuit:
    rules: Rules
    a: str
    b: str
    gbps: float
    paths: tuple[HeldPath, ...]
    """Fastest first."""

    def working(self, failure: int | None = None) -> list[HeldPath]:
        """The fastest paths left that hold its rate, or all those left if they cannot."""
        paths, held_gbps = [], 0.0
        for path in self.paths:
            if failure not in path.lane.failures and held_gbps < self.gbps * (1 - 1e-7) - 1e-7:
                paths.append(path)
                held_gbps += path.gbps
        return paths

    def gbps_after(self, failure: int | None) -> float:
        return min(self.gbps, sum(path.gbps for path in self.paths if failure not in path.lane.failures))

    @cached_property
    def rtt_ms(self) -> float:
        return max((path.rtt_ms for path in self.working()), default=0)

    @cached_property
    def failures(self) -> frozenset[int]:
        return frozenset().union(*(path.lane.failures for path in self.paths))


@dataclass(frozen=True)
class Served:
    demand: str
    prefill: str
    decode: str
    requests_per_s: float
    circuit: int | None
    """Its place among the design's circuits."""


@dataclass(frozen=True)
class Placed:
    workload: str
    stage: str
    campus: str
    gpus: int
    it_mw: float


@dataclass(frozen=True)
class Design:
    placed: Sequence[Placed]
    layouts: Mapping[str, Layout]
    served: Sequence[Served]
    circuits: Sequence[RoutedCircuit]

    @cached_property
    def hops(self) -> list[LitHop]:
        return list(dict.fromkeys(hop for each in self.circuits for path in each.paths for hop in path.hops))

    @property
    def lit(self) -> dict[str, float]:
        return {route: 1 for hop in self.hops for route in hop.stretch.routes}

    def links_of(self, job: str) -> list[RoutedCircuit]:
        return [each for each in self.circuits if each.rules.kind == "training" and each.rules.owner == job]
