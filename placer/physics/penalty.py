"""The time that a training step loses to the links between campuses, in one form for every strategy."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Delays:
    """The RTTs of a job's links, as far as step time depends on them."""

    chain_ms: float
    """Summed along the longest chain of links."""
    total_ms: float
    """Summed over all links."""
    longest_ms: float
    """Of the slowest link."""


@dataclass(frozen=True)
class Penalty:
    """Extra time = fixed + exposed round trips + max(burst / B − window, tail / B), at goodput B."""

    fixed_s: float = 0
    chain_trips: float = 0
    total_trips: float = 0
    longest_trips: float = 0
    burst_gbit: float = 0
    window_s: float = 0
    tail_gbit: float = 0
    min_gbps: float = 0
    """Below this goodput the schedule does not work."""

    def latency_s(self, delays: Delays) -> float:
        trips_ms = (
            self.chain_trips * delays.chain_ms
            + self.total_trips * delays.total_ms
            + self.longest_trips * delays.longest_ms
        )
        return self.fixed_s + trips_ms / 1000

    def transfer_s(self, gbps: float) -> float:
        if not (self.burst_gbit or self.tail_gbit):
            return 0
        if gbps <= 0:
            return math.inf
        return max(self.burst_gbit / gbps - self.window_s, self.tail_gbit / gbps)

    def extra_s(self, delays: Delays, gbps: float) -> float:
        return self.latency_s(delays) + self.transfer_s(gbps)

    def least_gbps(self, delays: Delays, budget_s: float) -> float:
        """The least goodput that keeps the extra time within the budget; infinite if none does."""
        left_s = budget_s - self.latency_s(delays)
        if left_s <= 0:
            return math.inf
        return max(self.min_gbps, self.burst_gbit / (left_s + self.window_s), self.tail_gbit / left_s)
