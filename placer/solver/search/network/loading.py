"""A routing over a set of links, with the whole wavelengths and pairs that it needs and their cost."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from placer import prices
from placer.solver.search.network.links import Commodity, Link, Links, Module, Routing
from placer.solver.search.network.rules import NetworkRule, RuleRows

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
Chain = tuple[int, ...]
"""A path, as the numbers of its links."""
Held = dict[Chain, float]
"""Gb/s by path."""

NOISE_GBPS = 1e-5
ROUNDING = 1e-8
SHARE_FOR_A_RULE, MOST_STEPS_OVER_A_RULE = 0.05, 3
"""Of the price of a pair too many. A later path may mend a rule, so breaking one only steers."""
RULES_LEAVE = 0.05
"""Of the price of a link that helps to keep a rule."""
_ABSENT = Module(1, math.inf)


class Equipped(NamedTuple):
    usd: Floats
    excess: Floats
    """Pairs and wavelengths beyond what is on offer, or what there is power for."""
    module: Numbers
    wavelengths: Floats
    pairs: Floats


class Loading:
    """A routing and its equipment. Each pair or wavelength over a limit costs more than any detour.

    `spare_watts` is the power that each campus has left for optics.
    """

    def __init__(
        self,
        source: Links,
        links: Sequence[Link],
        spare_watts: Mapping[str, float],
        rules: Sequence[NetworkRule] = (),
    ) -> None:
        self.source, self.links = source, list(dict.fromkeys(links))
        self.number = {link: number for number, link in enumerate(self.links)}
        graph, count = source.graph, len(self.links)
        width = max((len(link.modules) for link in self.links), default=1)
        rows = [(*link.modules, *[_ABSENT] * (width - len(link.modules))) for link in self.links]
        self._table = (
            np.array(rows, dtype=float).reshape(count, width, len(_ABSENT)).transpose(2, 0, 1).copy()
        )
        self._absent = np.where(np.isinf(self._table[1]), np.inf, 0)
        self._table[1][np.isinf(self._table[1])] = 0
        self._installed = np.array([(k.wavelengths, k.pairs) for k in self.links], float).reshape(count, 2).T
        self.ends = np.array([[graph.node_number[end] for end in k.ends] for k in self.links], int).reshape(
            -1, 2
        )
        self.rtt_ms = np.array([link.rtt_ms for link in self.links], dtype=float)
        self._index_resources(spare_watts)
        routes = {route.id: (number, route.length_km) for number, route in enumerate(graph.routes)}
        self._rules = RuleRows(rules, routes, len(self.limit), self.links) if rules else None
        # The rest of each link's state: its load, its load once grown, and its largest circuit.
        self.load = np.zeros((3, count))
        self.state = np.zeros((5, count))
        """As `Equipped`, with watts in place of the excess."""
        self.users: list[dict[Commodity, float]] = [{} for _ in self.links]
        self.held: dict[Commodity, Held] = {}
        self._stale = set(range(count))
        self._is_plain = True
        """Whether no commodity grows or is oversubscribed."""
        self.excess_usd = 1.0

    def _index_resources(self, spare_watts: Mapping[str, float]) -> None:
        """Routes, then nodes, then a last one that pads."""
        scenario, graph = self.source.scenario, self.source.graph
        dark = [
            [] if link.is_leased else [graph.route_number[r] for line in link.lines for r in line.routes]
            for link in self.links
        ]
        size, width = len(graph.routes) + len(graph.nodes) + 1, max(map(len, dark), default=0) or 1
        padded = [each + [size - 1] * (width - len(each)) for each in dark]
        self._routes = np.array(padded, dtype=int).reshape(-1, width)
        is_hop = np.array([bool(link.transmissions) for link in self.links], dtype=bool)[:, None]
        self._nodes = np.where(is_hop, self.ends + len(graph.routes), size - 1)
        self._charged = np.hstack([self._routes, self._nodes])
        self.limit, self.charge_usd = np.full(size, np.inf), np.zeros(size)
        for number, route in enumerate(graph.routes):
            self.limit[number] = math.inf if route.fiber_pairs is None else route.fiber_pairs
            unused_usd = (route.min_pairs - 1) * prices.pair_usd(scenario, route)
            self.charge_usd[number] = (route.use != "required") * (
                prices.route_usd(scenario, route) + unused_usd
            )
        for number, node in enumerate(graph.nodes, start=len(graph.routes)):
            self.limit[number] = max(0, spare_watts.get(node, math.inf))
            self.charge_usd[number] = scenario.index.nodes[node].site_usd_per_year
        self._used, self._sharers = np.zeros(size), np.zeros(size)
        self._first_node = len(graph.routes)
        self._watts_a_wavelength = max(self._table[5].max(initial=0), 1)

    def expect(self, commodities: Iterable[Commodity]) -> None:
        """Before any is routed."""
        commodities = list(commodities)
        self._is_plain = all(each.sla.weight == each.sla.growth_factor == 1 for each in commodities)
        gbps = np.full((3, len(self.links)), max((each.gbps for each in commodities), default=0) + 1)
        dearest_usd = self._equip(slice(None), gbps).usd.sum() + self.charge_usd.sum()
        self.excess_usd = dearest_usd + 1
        self.refresh()

    def _equip(self, which: slice | Numbers, load: Floats) -> Equipped:
        """The cheapest module of each link for a load, given what the other links use."""
        gbps, wavelength_usd, pair_usd, per_pair, channels, watts, most, billed, taken_usd = self._table[
            :, which
        ]
        need = load[0] if self._is_plain else np.maximum(load[0], load[2])
        count = np.ceil((need[:, None] - NOISE_GBPS) / gbps - ROUNDING)
        np.maximum(count, self._installed[0, which, None], out=count)
        pairs = np.ceil(count / per_pair - ROUNDING)
        if not self._is_plain:
            np.maximum(pairs, np.ceil(load[1, :, None] / gbps / channels - ROUNDING), out=pairs)
        np.maximum(pairs, self._installed[1, which, None], out=pairs)
        usd = pairs * pair_usd + (count > 0) * (np.maximum(count, billed) * wavelength_usd + taken_usd)
        free = self.limit - self._used
        free_pairs = np.maximum(free[self._routes[which]].min(axis=1) + self.state[4, which], 0)
        free_watts = np.maximum(free[self._nodes[which]].min(axis=1) + self.state[1, which], 0)
        excess = np.maximum(pairs - free_pairs[:, None], 0) + np.maximum(count - most, 0)
        excess += np.maximum(count * watts - free_watts[:, None], 0) / self._watts_a_wavelength
        module = (usd + self.excess_usd * excess + self._absent[which]).argmin(axis=1)
        best = (np.arange(len(module)), module)
        return Equipped(usd[best], excess[best], module, count[best], pairs[best])

    def hold(self, commodity: Commodity, chain: Chain, gbps: float) -> None:
        """Hold more on a path, or with a negative rate less. Costs follow at the next refresh."""
        held = self.held.setdefault(commodity, {})
        held[chain] = held.get(chain, 0) + gbps
        if held[chain] <= NOISE_GBPS / 10:
            del held[chain]
        for link in chain:
            users = self.users[link]
            users[commodity] = users.get(commodity, 0) + gbps
            if users[commodity] <= NOISE_GBPS / 10:
                del users[commodity]
        self._stale.update(chain)

    def put(self, commodity: Commodity, held: Held) -> None:
        """Gives a commodity these paths, in place of those that it holds."""
        for chain, gbps in list(self.held.get(commodity, {}).items()):
            self.hold(commodity, chain, -gbps)
        for chain, gbps in held.items():
            self.hold(commodity, chain, gbps)

    def refresh(self) -> None:
        if not self._stale:
            return
        which = np.array(sorted(self._stale))
        self._stale.clear()
        if self._is_plain:
            self.load[0, which] = [sum(self.users[link].values()) for link in which.tolist()]
        else:
            self.load[:, which] = np.array([_loads(self.users[link]) for link in which.tolist()]).T
        new = self._equip(which, self.load[:, which])
        watts, before = new.wavelengths * self._table[5, which, new.module], self.state[:, which]
        np.add.at(self._used, self._routes[which], (new.pairs - before[4])[:, None])
        np.add.at(self._used, self._nodes[which], (watts - before[1])[:, None])
        np.add.at(
            self._sharers, self._charged[which], (np.sign(new.wavelengths) - np.sign(before[3]))[:, None]
        )
        self.state[:, which] = new.usd, watts, new.module, new.wavelengths, new.pairs

    def prices_usd(self, commodity: Commodity, gbps: float, opening: Floats | float, smooth: float) -> Floats:
        """What holding so much more would cost on each link.

        Opening a link counts `opening` times. With `smooth`, spare room is not free (slope scaling).
        """
        self.refresh()
        sla, usd = commodity.sla, self.state[0]
        more = np.array([[sla.weight * gbps], [sla.weight * sla.growth_factor * gbps], [0]])
        load = self.load + more
        load[2] = np.maximum(load[2], gbps)
        after = self._equip(slice(None), load)
        closed = self.state[3] == 0
        charges_usd = (self.charge_usd * (self._sharers < 0.5))[self._charged].sum(axis=1)
        steady_usd = more[0] * self.usd_per_gbps
        added_usd = np.maximum(after.usd - usd, 0) + charges_usd
        added_usd = np.where(
            closed,
            steady_usd + opening * np.maximum(added_usd - steady_usd, 0),
            (1 - smooth) * added_usd + smooth * steady_usd,
        )
        # A link that is over a limit already must not look free to more traffic.
        more_excess = np.minimum(after.excess, np.maximum(1, after.wavelengths - self.state[3]))
        if self._rules:
            added_usd = np.maximum(added_usd + self._rules_usd(self._rules, after), RULES_LEAVE * added_usd)
        return added_usd + self.excess_usd * more_excess

    def _over_rules(self, rules: RuleRows) -> Floats:
        return rules.over(self._used, self._sharers > 0.5, self.state[3])

    def _rules_usd(self, rules: RuleRows, after: Equipped) -> Floats:
        """What equipping each link so would add to the rules' penalties, or take off."""
        more = rules.a_pair[:, self._routes].sum(axis=2) * (after.pairs - self.state[4])
        more += (rules.a_lit_route * (self._sharers < 0.5))[:, self._routes].sum(axis=2)
        more += rules.a_wavelength * (after.wavelengths - self.state[3])
        over = self._over_rules(rules)[:, None]
        change = np.maximum(over + more, 0) - np.maximum(over, 0)
        excess = np.minimum(rules.excess_per_unit @ change, MOST_STEPS_OVER_A_RULE)
        return rules.usd_per_unit @ change + SHARE_FOR_A_RULE * self.excess_usd * excess

    @cached_property
    def usd_per_gbps(self) -> Floats:
        """On full pairs."""
        gbps, wavelength_usd, pair_usd, per_pair = self._table[:4]
        return ((wavelength_usd + pair_usd / per_pair) / gbps + self._absent).min(axis=1)

    def slack_gbps(self, link: int, pairs: bool) -> float:
        """What must leave a link for it to do with a wavelength less, or a pair less."""
        gbps, _, _, per_pair = self._table[:4, link, int(self.state[2, link])]
        count = self.state[3, link] - 1
        if pairs and per_pair < math.inf:
            count = math.floor((self.state[4, link] - 1) * per_pair + ROUNDING)
        return float(self.load[0, link] - count * gbps)

    @property
    def link_excess(self) -> Floats:
        """By how much each link, or a route or campus that it uses, is over a limit."""
        self.refresh()
        excess = self._over()[self._charged].sum(axis=1) * (self.state[3] > 0) + self._over_count()
        if rules := self._rules:
            against = (rules.a_pair + rules.a_lit_route)[:, self._routes].sum(axis=2) + rules.a_wavelength > 0
            excess += (
                rules.excess_per_unit * np.maximum(self._over_rules(rules), 0) @ against * (self.state[3] > 0)
            )
        return excess

    def most_gbps(self) -> Floats:
        """Of each link, were it the only one to light more on its routes."""
        gbps, _, _, per_pair, _, _, most = self._table[:7]
        installed = np.zeros(len(self.limit))
        np.add.at(installed, self._routes, self._installed[1, :, None])
        pairs = np.where(
            self._installed[1] > 0, self._installed[1], (self.limit - installed)[self._routes].min(axis=1)
        )
        lit = np.where(np.isinf(per_pair), np.inf, np.maximum(pairs, 0)[:, None] * np.minimum(per_pair, 1e9))
        wavelengths = np.minimum(np.floor(lit + ROUNDING), most)
        return (gbps * np.where(self._absent, 0, np.maximum(wavelengths, self._installed[0, :, None]))).max(
            axis=1
        )

    def _over(self) -> Floats:
        over = np.maximum(self._used - self.limit - 1e-6, 0)
        over[self._first_node :] /= self._watts_a_wavelength
        return over

    def _over_count(self) -> Floats:
        most = self._table[6, np.arange(len(self.links)), self.state[2].astype(int)]
        return np.maximum(self.state[3] - most, 0)

    @property
    def overload(self) -> float:
        """Pairs and wavelengths beyond what is on offer, or what there is power for."""
        self.refresh()
        return float(self._over().sum() + self._over_count().sum())

    @property
    def lacks_only_power(self) -> bool:
        return math.isclose(self.excess, self._over()[self._first_node :].sum())

    @property
    def breaks_a_cap(self) -> bool:
        self.refresh()
        return bool((rules := self._rules) and (self._over_rules(rules)[rules.is_a_cap] > 0).any())

    @property
    def excess(self) -> float:
        overload, rules = self.overload, self._rules
        return overload + (
            float(rules.excess_per_unit @ np.maximum(self._over_rules(rules), 0)) if rules else 0
        )

    @property
    def usd(self) -> float:
        """The network's cost, with the penalty for any excess."""
        excess_usd = self.excess_usd * self.excess
        if rules := self._rules:
            excess_usd += rules.usd_per_unit @ np.maximum(self._over_rules(rules), 0)
        return float(self.state[0].sum() + self.charge_usd @ (self._sharers > 0.5) + excess_usd)

    def snapshot(self) -> list[Floats]:
        self.refresh()
        return [each.copy() for each in (self.load, self.state, self._used, self._sharers)]

    def restore(self, snapshot: Sequence[Floats], held: Mapping[Commodity, Held]) -> None:
        """`held` is what the commodities that have moved since held then."""
        for commodity, each in held.items():
            self.put(commodity, each)
        self.load, self.state, self._used, self._sharers = (each.copy() for each in snapshot)
        self._stale.clear()

    def adopt(self, routing: Routing) -> None:
        """Takes over a routing, without its paths on links that this loading lacks."""
        for commodity, paths in routing.items():
            known = (path for path in paths if all(link in self.number for link in path))
            self.put(commodity, {tuple(self.number[link] for link in path): paths[path] for path in known})

    def routing(self) -> Routing:
        return self.as_routing(self.held)

    def as_routing(self, chains: Mapping[Commodity, Held]) -> Routing:
        return {
            commodity: {tuple(self.links[link] for link in chain): gbps for chain, gbps in held.items()}
            for commodity, held in chains.items()
        }


def _loads(users: Mapping[Commodity, float]) -> tuple[float, float, float]:
    weighted = [(each.sla.weight * gbps, each.sla.growth_factor) for each, gbps in users.items()]
    grown_gbps = sum(gbps * growth for gbps, growth in weighted)
    return sum(gbps for gbps, _ in weighted), grown_gbps, max(users.values(), default=0)
