"""Ruin and recreate (Schrimpf): take the traffic off a link, a node or a few circuits, and reroute it.

Opening a link is priced with noise, so that a ring is found which pays only once several circuits share it.
Slightly worse networks are accepted too, as in simulated annealing.
"""

import math
import random
from collections.abc import Iterable, Sequence, Set

import numpy as np

from placer.solver.clock import Clock
from placer.solver.search.network.links import Commodity, Routing
from placer.solver.search.network.loading import NOISE_GBPS, Chain, Floats, Held, Loading
from placer.solver.search.network.paths import Paths, shares
from placer.solver.search.tuning import Chances, Rerouting

Taken = tuple[Commodity, Chain | None, float]
"""So many Gb/s off one path, or with no path the whole commodity."""


class LocalSearch:
    def __init__(
        self, loading: Loading, commodities: Sequence[Commodity], clock: Clock, seed: int = 0
    ) -> None:
        self.loading, self.paths, self._commodities, self._clock = (
            loading,
            Paths(loading),
            commodities,
            clock,
        )
        loading.expect(commodities)
        self._hurried = [each for each in commodities if each.usd_per_rtt_ms]
        self._random, self._noise = random.Random(seed), np.random.default_rng(seed)
        self._opening: Floats | float = 1.0
        self._smooth = 0.3
        self._shunned: list[int] = []
        self._must_fit, self._move_ends_s = False, math.inf
        """Whether this move began within all limits, and the work at which it is given up."""
        self._before: dict[Commodity, Held] = {}
        """What the commodities that this move has touched held."""
        self._at: dict[int, list[int]] = {}
        for link, ends in enumerate(loading.ends.tolist()):
            for end in ends:
                self._at.setdefault(end, []).append(link)

    @property
    def usd(self) -> float:
        """The network, any excess, and the time that jobs lose on it."""
        held = self.loading.held
        return self.loading.usd + sum(
            each.usd_per_rtt_ms * self.paths.working_rtt_ms(each, held.get(each, {}))
            for each in self._hurried
        )

    def start(self, routing: Routing) -> list[Commodity]:
        """Keep what keeps its rules, and route the rest, largest first. Gives those that it cannot route."""
        loading = self.loading
        loading.adopt(routing)
        lacking = [
            each for each in self._commodities if not self.paths.keeps_rules(each, loading.held.get(each, {}))
        ]
        for each in lacking:
            loading.put(each, {})
        self._opening, self._smooth, self._shunned = 1.0, 0.5, []
        self._must_fit, self._move_ends_s = False, math.inf
        return [each for each in sorted(lacking, key=lambda each: -each.gbps) if not self._route(each)]

    def _prices_usd(self, commodity: Commodity, gbps: float) -> Floats:
        loading = self.loading
        usd = loading.prices_usd(commodity, gbps, self._opening, self._smooth)
        usd[self._shunned] += loading.excess_usd / 2
        # Of equal paths, the faster.
        usd_per_ms = commodity.usd_per_rtt_ms * gbps / commodity.gbps / 2 + 1e-12 * loading.excess_usd
        return usd + self.paths.barred(commodity) + usd_per_ms * loading.rtt_ms

    def _route(self, commodity: Commodity, share: float = 1, halvings: int = Rerouting.MOST_HALVINGS) -> bool:
        """A share that does not fit goes in halves, each of which is protected by itself."""
        self._clock.tick()
        held, usd = self._best_paths(commodity, share)
        if held and usd >= self.loading.excess_usd:
            if self.paths.work_s > self._move_ends_s or (self._must_fit and not halvings):
                return False
            if halvings:
                return all(self._route(commodity, share / 2, halvings - 1) for _ in range(2))
        for chain, gbps in held.items():
            self.loading.hold(commodity, chain, gbps)
        return bool(held)

    def _best_paths(self, commodity: Commodity, share: float) -> tuple[Held, float]:
        survive, gbps, paths = commodity.sla.survive_fraction, share * commodity.gbps, self.paths
        options: list[tuple[Held, float]] = []

        def note(held: Held, usd: Floats) -> None:
            options.append(
                ({c: share * each for c, each in held.items()}, sum(usd[list(c)].sum() for c in held))
            )

        if not survive:
            usd = self._prices_usd(commodity, gbps)
            if chain := paths.cheapest(commodity, usd, commodity.working_rtt_ms):
                note({chain: commodity.gbps}, usd)
        else:
            usd = self._prices_usd(commodity, max(survive, 0.5) * gbps)
            if chains := paths.diverse(commodity, usd, 2):
                note(shares(commodity, chains), usd)
            elif held := paths.overlapping(commodity, usd):
                note(held, usd)
            if chains and (options[0][1] >= self.loading.excess_usd or survive > 0.5 > self._random.random()):
                usd = self._prices_usd(commodity, max(survive / 2, 1 / 3) * gbps)
                if chains := paths.diverse(commodity, usd, 3):
                    note(shares(commodity, chains), usd)
        return min(options, key=lambda each: each[1], default=({}, math.inf))

    def _replace(self, commodity: Commodity, old: Chain, gbps: float) -> bool:
        """Find one path for what was taken off another, round the failures that the rest cannot bear."""
        loading, paths = self.loading, self.paths
        rest = loading.held[commodity]
        usd = paths.avoiding(self._prices_usd(commodity, gbps), paths.exposed(commodity, rest))
        working_ms = commodity.working_rtt_ms
        is_spare = (
            sum(each for chain, each in rest.items() if paths.rtt_ms(chain) <= working_ms) >= commodity.gbps
        )
        if not (chain := paths.cheapest(commodity, usd, math.inf if is_spare else working_ms)):
            return False
        loading.hold(commodity, chain, gbps)
        return chain == old or paths.keeps_rules(commodity, rest)

    def _reroute(self, commodity: Commodity) -> bool:
        self.loading.put(commodity, {})
        pieces = 1 if self._random.random() < Chances.IN_ONE_PIECE else self._random.choice(Chances.PIECES)
        return all(self._route(commodity, 1 / pieces) for _ in range(pieces)) and self.paths.keeps_rules(
            commodity, self.loading.held[commodity]
        )

    def _recreate(self, taken: Iterable[Taken]) -> bool:
        loading, chance = self.loading, self._random
        parts: dict[Commodity, list[tuple[Chain | None, float]]] = {}
        for commodity, chain, gbps in taken:
            parts.setdefault(commodity, []).append((chain, gbps))
        steps: list[Taken] = []
        for commodity, each in parts.items():
            self._before.setdefault(commodity, dict(loading.held[commodity]))
            chain, gbps = each[0]
            if chain is None or len(each) > 1:
                loading.put(commodity, {})
                steps.append((commodity, None, commodity.gbps))
            else:
                loading.hold(commodity, chain, -gbps)
                steps.append((commodity, chain, gbps))
        spread = chance.choice(Chances.DISORDER)
        steps.sort(key=lambda step: -step[2] * math.exp(spread * chance.gauss()))
        return all(
            (chain and self._replace(commodity, chain, gbps)) or self._reroute(commodity)
            for commodity, chain, gbps in steps
        )

    def _across(self, links: Sequence[int], whole: float, also: Set[int] | None = None) -> list[Taken]:
        """The paths on these links, and on one of those `also` given.

        With a chance of `whole`, each stands for all of its commodity.
        """
        loading, wanted = self.loading, set(links)
        users = dict.fromkeys(each for link in links for each in loading.users[link])
        found = [
            (each, None if self._random.random() < whole else chain, gbps)
            for each in users
            for chain, gbps in loading.held[each].items()
            if not (wanted.isdisjoint(chain) or (also and also.isdisjoint(chain)))
        ]
        return self._random.sample(found, min(len(found), Rerouting.MOST_PATHS_A_MOVE))

    def _drop(self, link: int) -> bool:
        self._shunned = [link] if self._random.random() < Chances.ON_TARGET else []
        return self._recreate(self._across([link], self._random.choice((0, *Chances.WHOLE))))

    def _trim(self, link: int) -> bool:
        """Take just enough off a link to save a pair or a wavelength."""
        loading = self.loading
        left_gbps, taken = loading.slack_gbps(link, self._random.random() < Chances.A_PAIR), []
        for commodity, chain, gbps in self._across([link], 0):
            if left_gbps > NOISE_GBPS:
                part_gbps = left_gbps / commodity.sla.weight
                taken.append((commodity, chain, part_gbps if part_gbps < gbps / 2 else gbps))
                left_gbps -= taken[-1][2] * commodity.sla.weight
        self._shunned, self._smooth = [link], self._smooth / 10
        return self._recreate(taken)

    def _clear_node(self, link: int) -> bool:
        links = self._at[self._random.choice(self.loading.ends[link].tolist())]
        return self._recreate(self._across(links, self._random.choice(Chances.WHOLE)))

    def _add(self, link: int) -> bool:
        """Open a link at no cost to the paths that pass both its ends: an express hop, or a chord."""
        loading, chance = self.loading, self._random
        commodity = chance.choice(list(loading.users[link]))
        chain = chance.choice([each for each in loading.held[commodity] if link in each])
        stops = set(loading.ends[list(chain)].ravel().tolist())
        beside = [k for k in self._at[chance.choice(loading.ends[link].tolist())] if k not in chain]
        chords = [k for k in beside if stops.issuperset(loading.ends[k].tolist())]
        if not beside:
            return False
        new = chance.choice(chords if chords and chance.random() < Chances.ON_TARGET else beside)
        self._opening = np.ones(len(loading.links))
        self._opening[new], self._smooth = 0, chance.choice(Chances.SMOOTH_TO_ADD)
        one, two = (set(self._at[end]) for end in loading.ends[new].tolist())
        passing = self._across(sorted(one), 0, two)
        return self._recreate(passing or self._across(sorted(one | two), 0))

    def _shuffle(self, _: int) -> bool:
        chosen = self._random.sample(
            self._commodities, min(len(self._commodities), self._random.randint(1, Chances.MOST_SHUFFLED))
        )
        return self._recreate((each, None, 0) for each in chosen)

    def _move(self) -> bool:
        loading, chance = self.loading, self._random
        # An existing hop may count against a limit with no traffic to move.
        weights = (loading.load[0] > 0) * (
            loading.link_excess if loading.excess and chance.random() < Chances.ON_TARGET else 1
        )
        if not weights.any():
            return False
        (link,) = chance.choices(range(len(weights)), weights.tolist())
        noise = self._noise.uniform(1 - chance.random(), 1, len(weights))
        self._opening = noise * chance.choice(Chances.OPENING)
        self._smooth, self._shunned = chance.choice(Chances.SMOOTH), []
        (move,) = chance.choices(
            (self._drop, self._trim, self._clear_node, self._add, self._shuffle), Chances.MOVES
        )
        return move(link)

    def _polish(self) -> bool:
        """Noise leaves links that one circuit alone uses. At true prices it may leave them."""
        self._opening, self._smooth, self._shunned = 1.0, Chances.SMOOTH[0], []
        return all(self._recreate([(each, None, 0)]) for each in list(self._before))

    def _begin_move(self) -> list[Floats]:
        """Gives the state to go back to."""
        self._before, self._must_fit = {}, not self.loading.excess
        self._move_ends_s = self.paths.work_s + Rerouting.LONGEST_MOVE_S
        return self.loading.snapshot()

    def sweep(self, most: int) -> None:
        """Give each of the largest commodities, and then each of its paths, the best way at true prices."""
        loading, began_s = self.loading, self.paths.work_s
        self._opening, self._smooth, self._shunned = 1.0, Chances.SMOOTH[0], []
        for each in sorted(self._commodities, key=lambda each: -each.gbps)[:most]:
            for chain in (None, *loading.held[each]):
                if chain is None or chain in loading.held[each]:
                    usd, snapshot, saves = self.usd, self._begin_move(), False
                    try:
                        saves = (
                            self._recreate([(each, chain, loading.held[each].get(chain or (), 0))])
                            and self.usd < usd
                        )
                    finally:
                        if not saves:
                            loading.restore(snapshot, self._before)
        self._clock.work_s += self.paths.work_s - began_s

    def improve(self, work_s: float, heat: float = 1, until_within_limits: bool = False) -> None:
        """It ends on the best routing that it met, also if time runs out."""
        loading, began_s = self.loading, self.paths.work_s
        usd = best_usd = self.usd
        best = {each: dict(held) for each, held in loading.held.items()}, loading.snapshot()
        typical_usd = (usd - loading.excess_usd * loading.excess) / max(
            1, int(np.count_nonzero(loading.load[0]))
        )
        try:
            while self._commodities and self.paths.work_s < began_s + work_s:
                done = (self.paths.work_s - began_s) / work_s
                if until_within_limits and not loading.excess:
                    break
                self._clock.tick()
                self.paths.count_work()
                snapshot = self._begin_move()
                bearable_usd = usd - heat * Rerouting.TEMPERATURE * (1 - done) * typical_usd * math.log(
                    1 - self._random.random()
                )
                moved = self._move()
                if (
                    moved
                    and bearable_usd < self.usd < bearable_usd + typical_usd / 2
                    and len(self._before) <= Rerouting.MOST_TO_POLISH
                ):
                    moved = self._polish()
                if not (moved and self.usd <= bearable_usd):
                    loading.restore(snapshot, self._before)
                elif (usd := self.usd) < best_usd * (1 - 1e-9):
                    best_usd, best = (
                        usd,
                        ({c: dict(held) for c, held in loading.held.items()}, loading.snapshot()),
                    )
        finally:
            loading.restore(best[1], best[0])
            self._clock.work_s += self.paths.work_s - began_s
