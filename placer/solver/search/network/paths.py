"""The cheapest paths for one commodity that keep its rules: diversity, RTT limits, hubs and dates."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from placer.solver.clock import Clock
from placer.solver.graph.fiber import SLACK_MS
from placer.solver.graph.graph import Graph
from placer.solver.search.network.links import Commodity
from placer.solver.search.network.loading import Chain, Floats, Held, Loading
from placer.solver.search.tuning import Rerouting

TOLERANCE = 1e-8
# Work is counted, not timed, so that one thread repeats its plan. These make a unit about a second.
TREE_S, TREE_S_A_LINK = 1.9e-4, 1e-7


class Paths:
    def __init__(self, loading: Loading, clock: Clock | None = None) -> None:
        """Its work counts on the `clock` as it goes."""
        self._clock, self.work_s = clock, 0.0
        self._links, self._source, self._rtt_ms = loading.links, loading.source, loading.rtt_ms
        graph = self._source.graph
        used = sorted(set(loading.ends.ravel().tolist()))
        self.graph = Graph((link.ends for link in self._links), (graph.nodes[each] for each in used))
        self._node, self.graph.on_tree = self.graph.node_number, self.count_work
        self._tails, self._heads = self.graph.tails, self.graph.heads
        self._failures = [self._source.failures(link) for link in self._links]
        self._nodes = [link.simple_path.nodes for link in self._links]
        self._link_ms: list[float] = self._rtt_ms.tolist()
        self._cut: dict[int, list[int]] = defaultdict(list)
        for link, failures in enumerate(self._failures):
            for failure in failures:
                self._cut[failure].append(link)
        self._ever_closed = {number for number, link in enumerate(self._links) if link.closed}
        self._hubs = [hub for hub in self._source.scenario.policy.hubs if hub in self._node]
        self._barred: dict[object, Floats] = {}
        self._harmless: dict[object, frozenset[int]] = {}

    def count_work(self) -> None:
        """As much as one tree of shortest paths."""
        work_s = TREE_S + TREE_S_A_LINK * len(self._links)
        self.work_s += work_s
        if self._clock:
            self._clock.work_s += work_s

    def rtt_ms(self, chain: Chain) -> float:
        return sum(map(self._link_ms.__getitem__, chain))

    def working_rtt_ms(self, commodity: Commodity, held: Held) -> float:
        gbps, rtt_ms = 0.0, 0.0
        for rtt_ms, each in sorted((self.rtt_ms(chain), each) for chain, each in held.items()):  # noqa: B007
            if (gbps := gbps + each) >= commodity.gbps * (1 - TOLERANCE):
                break
        return rtt_ms

    def failures(self, commodity: Commodity, chain: Chain) -> frozenset[int]:
        if (key := (commodity.a, commodity.b, commodity.sla.provider_diverse)) not in self._harmless:
            self._harmless[key] = self._source.harmless(commodity)
        return frozenset().union(*map(self._failures.__getitem__, chain)) - self._harmless[key]

    def avoiding(self, usd: Floats, failures: Iterable[int]) -> Floats:
        usd = usd.copy()
        usd[[link for failure in failures for link in self._cut[failure]]] = np.inf
        return usd

    def barred(self, commodity: Commodity) -> Floats:
        """Infinite on the links that it cannot take, and 0 on the others."""
        if (
            key := (
                commodity.a,
                commodity.b,
                commodity.sla.max_rtt_ms,
                commodity.sla.avoid_tags,
                commodity.tree_nodes,
            )
        ) not in self._barred:
            closed = np.zeros(len(self._links), dtype=bool)
            closed[[k for k in self._ever_closed if self._links[k].closed & commodity.tree_nodes]] = True
            if avoided := self._source.avoided(commodity.sla):
                closed |= [any(not avoided.isdisjoint(line.routes) for line in k.lines) for k in self._links]
            if not {commodity.a, commodity.b} <= self._node.keys():
                closed[:] = True
            elif commodity.sla.max_rtt_ms:
                arc_ms = np.repeat(self._rtt_ms, 2)
                there, back = (
                    self.graph.tree(arc_ms, self._node[end])[0] for end in (commodity.a, commodity.b)
                )
                via_ms = (there[self._tails] + arc_ms + back[self._heads]).reshape(-1, 2).min(axis=1)
                closed |= via_ms > commodity.sla.max_rtt_ms + SLACK_MS
            self._barred[key] = np.where(closed, np.inf, 0)
        return self._barred[key]

    def _is_legal(self, commodity: Commodity, chain: Chain) -> bool:
        """It visits no node twice, not even inside a hop, and meets a hub if it must."""
        hubs, nodes = self._source.scenario.policy.hubs, [self._nodes[link] for link in chain]
        if hubs and not any(end in hubs for link in chain for end in self._links[link].ends):
            return False
        return len(frozenset().union(*nodes)) == sum(map(len, nodes)) - len(chain) + 1

    def keeps_rules(self, commodity: Commodity, held: Held) -> bool:
        sla, gbps = commodity.sla, commodity.gbps * (1 - TOLERANCE)
        rtt_ms = {chain: self.rtt_ms(chain) for chain in held}
        working_ms, most_ms = commodity.working_rtt_ms + SLACK_MS, (sla.max_rtt_ms or math.inf) + SLACK_MS
        if sum(held[chain] for chain, ms in rtt_ms.items() if ms <= working_ms) < gbps:
            return False
        if not all(commodity.least_rtt_ms - SLACK_MS <= ms <= most_ms for ms in rtt_ms.values()):
            return False
        used = {link for chain in held for link in chain} & self._ever_closed
        if any(self._links[link].closed & commodity.tree_nodes for link in used):
            return False
        return all(self._is_legal(commodity, chain) for chain in held) and not self.exposed(commodity, held)

    def exposed(self, commodity: Commodity, held: Held) -> list[int]:
        """The failures that cut these paths, and leave too little."""
        if not commodity.sla.survive_fraction:
            return []
        lost: dict[int, float] = defaultdict(float)
        for chain, gbps in held.items():
            for failure in self.failures(commodity, chain):
                lost[failure] += gbps
        spare_gbps = sum(held.values()) - commodity.sla.survive_fraction * commodity.gbps * (1 - TOLERANCE)
        return [failure for failure, gbps in lost.items() if gbps > spare_gbps]

    def _lightest(self, commodity: Commodity, usd: Floats) -> Chain | None:
        a, b, arc_usd = self._node.get(commodity.a), self._node.get(commodity.b), np.repeat(usd, 2)
        if a is None or b is None:
            return None
        if self._source.scenario.policy.hubs and not {commodity.a, commodity.b} & {*self._hubs}:
            ways = [self._via(arc_usd, a, self._node[hub], b) for hub in self._hubs]
            ways += [self._via(arc_usd, b, self._node[hub], a)[::-1] for hub in self._hubs]
            arcs = min(filter(None, ways), key=lambda each: arc_usd[each].sum(), default=[])
        else:
            arcs = self.graph.shortest_arcs(arc_usd, a, b)
        return tuple(arc // 2 for arc in arcs) or None

    def _via(self, arc_usd: Floats, a: int, hub: int, b: int) -> list[int]:
        early_usd = np.where(self._heads == b, np.inf, arc_usd)
        first = self.graph.shortest_arcs(early_usd, a, hub)
        late_usd = np.where(np.isin(self._heads, self._tails[first]), np.inf, arc_usd)
        second = self.graph.shortest_arcs(late_usd, hub, b)
        return first + second if first and second else []

    def cheapest(self, commodity: Commodity, usd: Floats, limit_ms: float) -> Chain | None:
        """Within an RTT, by a Lagrange multiplier on delay (Handler and Zang)."""
        limit_ms = min(limit_ms, commodity.sla.max_rtt_ms or math.inf) + SLACK_MS
        slow = self._lightest(commodity, usd)
        if not slow or self.rtt_ms(slow) <= limit_ms:
            return slow if slow and self._is_legal(commodity, slow) else None
        fast = self._lightest(commodity, np.where(usd < np.inf, self._rtt_ms, np.inf))
        if not fast or self.rtt_ms(fast) > limit_ms:
            return None
        for _ in range(Rerouting.MOST_LAGRANGE_STEPS):
            usd_per_ms = (usd[list(fast)].sum() - usd[list(slow)].sum()) / (
                self.rtt_ms(slow) - self.rtt_ms(fast)
            )
            between = self._lightest(commodity, usd + max(usd_per_ms, 0) * self._rtt_ms)
            if not between or between in (fast, slow):
                break
            fast, slow = (between, slow) if self.rtt_ms(between) <= limit_ms else (fast, between)
        return fast if self._is_legal(commodity, fast) else None

    def _disjoint(self, one: str, two: str, usd: Floats, count: int) -> list[Chain]:
        """The lightest paths with no link in common."""
        if any(len(self.graph.arcs_from.get(end, ())) < count for end in (one, two)):
            return []
        found = itertools.islice(self.graph.disjoint(usd, self._node[one], self._node[two]), count - 1, None)
        return [tuple(arc // 2 for arc in arcs) for arcs in next(found, ())]

    def diverse(self, commodity: Commodity, usd: Floats, count: int) -> list[Chain]:
        """So many paths that no one failure cuts two of, enough of them fast; none if it finds none."""
        chains = self._disjoint(commodity.a, commodity.b, usd, count)
        if not chains or self._suit(commodity, chains):
            return chains
        left_usd, seconds_work = usd, commodity.sla.survive_fraction < 1 or count > 2
        for _ in range(Rerouting.MOST_WAYS_OUT_OF_A_TRAP):
            firsts = dict.fromkeys(
                filter(None, (self.cheapest(commodity, left_usd, commodity.working_rtt_ms), *chains))
            )
            sets = [
                each
                for first in firsts
                for each in self._completed(commodity, usd, first, count, seconds_work)
            ]
            if sets or not firsts:
                return min(sets, key=lambda each: sum(usd[list(chain)].sum() for chain in each), default=[])
            # The lightest path can block all others. It gives way where it is in theirs.
            shared = Counter(f for chain in firsts for f in self.failures(commodity, chain))
            blocking = self.avoiding(np.zeros(len(usd)), (f for f, n in shared.items() if n > 1)) > 0
            worst = [link for link in next(iter(firsts)) if blocking[link]] or list(next(iter(firsts)))
            left_usd = left_usd.copy()
            left_usd[max(worst, key=lambda link: len(self._failures[link]))] = np.inf
            chains = self._disjoint(commodity.a, commodity.b, left_usd, count)
        return []

    def _completed(
        self, commodity: Commodity, usd: Floats, first: Chain, count: int, all_work: bool
    ) -> Iterator[list[Chain]]:
        chains = [first]
        for _ in range(count - 1):
            usd = self.avoiding(usd, self.failures(commodity, chains[-1]))
            usd[list(chains[-1])] = np.inf
            if not (
                chain := self.cheapest(commodity, usd, commodity.working_rtt_ms if all_work else math.inf)
            ):
                return
            chains.append(chain)
        if self._suit(commodity, chains):
            yield chains

    def _suit(self, commodity: Commodity, chains: Sequence[Chain]) -> bool:
        return self.keeps_rules(commodity, shares(commodity, chains))

    def patterns(self, commodity: Commodity, usd: Floats) -> Iterator[Held]:
        """The cheapest with one path, or with two and with three. Any may be empty."""
        if not commodity.sla.survive_fraction:
            chain = self.cheapest(commodity, usd, commodity.working_rtt_ms)
            yield shares(commodity, [chain] if chain else [])
        elif chains := self.diverse(commodity, usd, 2):
            yield shares(commodity, chains)
            if commodity.sla.survive_fraction > 0.5:
                yield shares(commodity, self.diverse(commodity, usd, 3))
        else:
            yield self.overlapping(commodity, usd)

    def overlapping(self, commodity: Commodity, usd: Floats) -> Held:
        """Where no two paths are diverse: one that works, and one round each failure that cuts them all."""
        held: Held = {}
        failures, gbps, limit_ms = list[int](), commodity.gbps, commodity.working_rtt_ms
        while len(held) < Rerouting.MOST_OVERLAPPING_PATHS:
            chain = self.cheapest(commodity, self.avoiding(usd, failures), limit_ms)
            if not chain or chain in held:
                break
            held[chain] = gbps
            if not (exposed := self.exposed(commodity, held)):
                return held
            gbps, limit_ms = commodity.sla.survive_fraction * commodity.gbps, math.inf
            around_all = self._lightest(commodity, self.avoiding(usd, exposed))
            failures = exposed if around_all else self._most_avoidable(commodity, usd, sorted(exposed))
        return {}

    def _most_avoidable(self, commodity: Commodity, usd: Floats, failures: Sequence[int]) -> list[int]:
        avoided = [failures[0]]
        for failure in failures[1:]:
            if self._lightest(commodity, self.avoiding(usd, [*avoided, failure])):
                avoided.append(failure)
        return avoided


def shares(commodity: Commodity, chains: Sequence[Chain]) -> Held:
    """The least that diverse paths hold. The last holds no more than the others."""
    survive, count = commodity.sla.survive_fraction, len(chains)
    if count <= 1:
        return dict.fromkeys(chains, commodity.gbps)
    if count == 2:
        return {chains[0]: max(survive, 1 - survive) * commodity.gbps, chains[1]: survive * commodity.gbps}
    return dict.fromkeys(chains, max(1 / count, survive / (count - 1)) * commodity.gbps)
