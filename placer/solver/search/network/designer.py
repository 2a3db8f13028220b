"""The search for a network: first over routes, where fiber is chosen, and then over hops along them."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from placer.solver.assembly.costing import pinned
from placer.solver.assembly.design import Designs
from placer.solver.candidates.cut_sets import Bottleneck
from placer.solver.graph.fiber import SimplePath
from placer.solver.search.incumbent import Built, Search
from placer.solver.search.network.commodities import Commodities
from placer.solver.search.network.congestion import fit
from placer.solver.search.network.links import (
    Commodity,
    Link,
    Links,
    Path,
    Routing,
    module_usd,
    simple_path_of,
)
from placer.solver.search.network.loading import Loading
from placer.solver.search.network.local_search import LocalSearch
from placer.solver.search.network.rules import network_rules
from placer.solver.search.tuning import Rerouting

log = logging.getLogger("placer.solve")


class Designer:
    """The network search for some designs' placement and circuits. It starts from any hops that they have."""

    def __init__(self, search: Search, designs: Designs, earlier: "Designer | None" = None) -> None:
        self._earlier = earlier.routes.loading.routing() if earlier else {}
        self._search, self._links, self._given = search, search.links, designs
        self.commodities = Commodities(self._links, designs)
        self._spare_watts = _spare_watts(designs)
        self._unpowered = {
            c for c, watts in self._spare_watts.items() if watts < Rerouting.LEAST_WATTS_FOR_TRANSIT
        }
        self._unpowered |= self._links.powerless.keys()
        self._rules = network_rules(search.horizon, designs)
        self._seeds, self._allows_for_optics = 0, False
        self.routes: LocalSearch = self._search_over([*self._links.fixed, *self._links.routes.values()], {})
        self.hops: LocalSearch | None = None
        """The best so far."""
        self.built: Built | None = None
        """The last that passed the checker."""
        self.bottlenecks: list[Bottleneck] = []
        """What the traffic overfills, however it is routed."""
        self.unroutable: list[Commodity] = []

    def _search_over(self, links: list[Link], spare_watts: Mapping[str, float]) -> LocalSearch:
        self._seeds += 1
        loading = Loading(self._links, links, spare_watts, self._rules)
        return LocalSearch(loading, self.commodities.all, self._search.clock, self._seeds)

    def start(self, routing: Routing | None = None) -> bool:
        """Routes every commodity, and says whether each has paths that keep its rules. Links may overflow."""
        if routing is None and self._given.hops and not self.hops:
            own = self.commodities.routing(over_hops=True)
            self._keep(
                self._over_hops(own, [link for held in own.values() for path in held for link in path])
            )
        self.unroutable = self.routes.start(routing or self._first_routing())
        return not self.unroutable

    def _first_routing(self) -> Routing:
        """An earlier search's paths for a like circuit are better than estimated ones."""
        earlier = {(each.a, each.b, each.sla): (each.gbps, held) for each, held in self._earlier.items()}
        routing = dict(self.commodities.routing(over_hops=False))
        for each in routing:
            if like := earlier.get((each.a, each.b, each.sla)):
                routing[each] = {path: gbps * each.gbps / like[0] for path, gbps in like[1].items()}
        return routing

    def repair(self, search: LocalSearch, work_s: float) -> None:
        """Improves a routing until it is within its limits, or stops getting nearer."""
        for _ in range(Rerouting.REPAIR_STEPS):
            if not (excess := search.loading.excess):
                return
            search.improve(work_s / Rerouting.REPAIR_STEPS, until_within_limits=True)
            is_near = 0 < search.loading.overload <= Rerouting.NEAR_PAIRS
            if search.loading.excess > Rerouting.PROGRESS * excess and not is_near:
                return

    def groom(self, express: bool, repair_s: float) -> LocalSearch | None:
        """The routing over routes, on hops. Where hops cannot follow it, it is changed."""
        for _ in range(Rerouting.MOST_GROOMINGS):
            grooming = Grooming(self._links, self.routes.loading.routing(), self._unpowered)
            links = grooming.candidates(
                Rerouting.MOST_EXPRESS_HOPS if express else Rerouting.EXPRESS_HOPS_IN_HASTE
            )
            hops = self._over_hops(grooming.routing(), links)
            if not (express or (hops and not hops.loading.excess)):
                links += [*grooming.candidates(Rerouting.MOST_EXPRESS_HOPS), *self._single_hops()]
                hops = self._over_hops(grooming.routing(), links)
            if hops:
                hops.sweep(Rerouting.CIRCUITS_TO_SWEEP)
                self.repair(hops, repair_s)
                return hops
            if grooming.out_of_reach:
                self._ban(grooming)
            elif self._allows_for_optics:
                return None
            else:
                self._allow_for_optics()
            if self.unroutable:
                return None
        return None

    def _single_hops(self) -> Iterator[Link]:
        """Each route beside those in use, as a hop by itself."""
        loading = self.routes.loading
        reached = set(loading.ends[loading.load[0] > 0].ravel().tolist())
        for link, ends in zip(loading.links, loading.ends.tolist(), strict=True):
            if not (link.transmissions or reached.isdisjoint(ends)):
                yield from self._links.hops(link.simple_path)

    def _ban(self, grooming: "Grooming") -> None:
        """Bans the longest route of each section that no hops can light."""
        index, routing = self._links.scenario.index, self.routes.loading.routing()
        longest = (
            max(each.routes, key=lambda route: index.routes[route].length_km)
            for each in grooming.out_of_reach
        )
        banned = {(route,) for route in longest}
        self.routes = self._search_over(
            [
                link
                for link in self.routes.loading.links
                if link.transmissions or link.simple_path.routes not in banned
            ],
            {},
        )
        self.unroutable = self.routes.start(routing)

    def _allow_for_optics(self) -> None:
        """A path that is just in time over routes is late on hops, so each route gets the delay of one."""
        loading = self.routes.loading
        slower = {link: self._links.with_optics(link) for link in loading.links}
        routing = {
            each: {tuple(map(slower.__getitem__, path)): gbps for path, gbps in held.items()}
            for each, held in loading.routing().items()
        }
        routes, self._allows_for_optics = self._search_over(list(slower.values()), {}), True
        self.unroutable = routes.start(routing)
        self.routes = self.routes if self.unroutable else routes

    def _over_hops(self, routing: Routing, links: list[Link]) -> LocalSearch | None:
        hops = self._search_over([*self._links.fixed, *links], self._spare_watts)
        self.unroutable = hops.start(routing)
        return None if self.unroutable else hops

    def _keep(self, hops: LocalSearch | None) -> None:
        if hops and not (self.hops and self.hops.usd <= hops.usd):
            self.hops = hops

    def construct(self, work_s: float, repair_s: float, within_power: bool, is_tight: bool = False) -> None:
        """A first network, soon. Unless `within_power`, its optics may need more than a campus has left.

        When pairs are tight, every route may need a hop of its own.
        """
        spare_watts = self._spare_watts
        if not within_power:
            self._spare_watts = {
                c: 0 for c, watts in spare_watts.items() if watts <= 0 and c not in self._given.campuses
            }

        if self.start():
            if is_tight:
                self._allow_for_optics()
            if self.routes.loading.overload:
                self.bottlenecks = fit(self.routes.loading, self.routes.paths, self._search.clock)
            if not self.bottlenecks:
                self.repair(self.routes, repair_s)
                self.routes.improve(work_s, heat=0.3)
                self._keep(self.groom(False, repair_s))
        self._spare_watts = spare_watts

    def improve(self, work_s: float, heat: float = 1) -> None:
        """One round, from the routing over routes as it stands."""
        self.routes.improve((1 - Rerouting.SHARE_FOR_HOPS) * work_s, heat)
        hops = self.groom(True, work_s)
        self._keep(hops)
        if hops and self.hops and hops.usd < Rerouting.MAY_CATCH_UP * self.hops.usd:
            try:
                hops.improve(Rerouting.SHARE_FOR_HOPS * work_s, heat / 2)
            finally:
                self._keep(hops)
        if self.hops and self.hops is not hops:
            self.hops.improve(Rerouting.SHARE_FOR_HOPS * work_s / 2, heat / 4)
        log.debug(
            "%.1f s: a network at about %.0f, and %.0f on hops",
            self._search.clock.elapsed_s,
            self.routes.usd,
            hops.usd if hops else math.inf,
        )

    def try_from(self, routing: Routing, work_s: float) -> None:
        """A round from another routing over routes, which it then keeps unless its own was better."""
        own, own_usd = self.routes.loading.routing(), self.routes.usd
        try:
            if self.start({each: routing.get(each, held) for each, held in own.items()}):
                self.improve(work_s, heat=0.1)
        finally:
            if self.unroutable or own_usd < self.routes.usd:
                self.routes.loading.adopt(own)

    def designs(self) -> Designs | None:
        """The best so far, whether or not it is within its limits."""
        return self.commodities.designs(self.hops.loading) if self.hops else None

    def offer(self, same_circuits: bool = False) -> Built | None:
        """Power is left to the checker where the last period's optics were held to an earlier one's."""
        loading = self.hops.loading if self.hops else None
        grows = len(self._given.tree_nodes) > 1
        designs = loading and (not loading.excess or (grows and loading.lacks_only_power)) and self.designs()
        built = self._search.offer(designs, same_circuits) if designs else None
        self.built = built or self.built
        return built

    @contextmanager
    def offering(self, same_circuits: bool) -> Iterator[None]:
        """What the block finds is offered, also if time runs out."""
        before_usd = self.hops.usd if self.hops else math.inf
        try:
            yield
        finally:
            if self.hops and self.hops.usd < before_usd:
                self.offer(same_circuits)


def _spare_watts(designs: Designs) -> dict[str, float]:
    """By campus: the least power left for optics in any tree node in which the network is used."""
    spare: dict[str, float] = defaultdict(lambda: math.inf)
    for tree_node, design in designs.tree_nodes.items():
        slices = pinned(tree_node, design).slices
        mw = {
            c.id: c.power_mw / c.pue - max(each.peak_it_mw(c.id) for each in slices)
            for c in tree_node.scenario.campuses
        }
        ends = {end for each in design.circuits for end in (each.a, each.b)}
        later = {end for each in designs.circuits for end in (each.a, each.b)} - ends
        for campus, each in mw.items():
            # One whose own circuits come later will get its optics later, too.
            if design.circuits and not (campus in later and each <= 0):
                spare[campus] = min(spare[campus], 1e6 * each)
    return dict(spare)


class Grooming:
    """Turns a routing over routes into one over hops, by choosing where to regenerate.

    A section is a run of routes between two stations: nodes where circuits end, or lit fiber branches. Hops
    end at `unpowered` campuses only if they must.
    """

    def __init__(self, links: Links, routing: Routing, unpowered: Collection[str]) -> None:
        self._links, self._routing, self._unpowered = links, routing, set(unpowered)
        paths = [(each, path, gbps) for each, held in routing.items() for path, gbps in held.items()]
        degree: dict[str, int] = defaultdict(int)
        for link in dict.fromkeys(link for _, path, _ in paths for link in path):
            for end in link.ends:
                degree[end] += 3 if link.transmissions else 1
        self._stations = {node for node, count in degree.items() if count > 2}
        self._stations |= {end for each in routing for end in (each.a, each.b)}
        self._stations -= links.graph.splices | self._unpowered
        self._stations |= set(links.scenario.policy.hubs)
        self._gbps: dict[SimplePath, float] = defaultdict(float)
        """By section."""
        self._runs: dict[SimplePath, float] = defaultdict(float)
        """Whole runs of dark routes."""
        for each, path, gbps in paths:
            for part in self._parts(each.a, path):
                if isinstance(part, SimplePath):
                    self._runs[_one_way(part)] += gbps
                    for section in self._sections(part):
                        self._gbps[_one_way(section)] += each.sla.weight * gbps
        self._chains = {section: self._cheapest(section, gbps) for section, gbps in self._gbps.items()}

    @staticmethod
    def _parts(start: str, path: Path) -> Iterator[SimplePath | Link]:
        for is_hop, alike in itertools.groupby(path, key=lambda link: bool(link.transmissions)):
            links = tuple(alike)
            simple_path = simple_path_of(start, links)
            yield from links if is_hop else [simple_path]
            start = simple_path.nodes[-1]

    def _sections(self, run: SimplePath) -> Iterator[SimplePath]:
        inner = (place for place, node in enumerate(run.nodes[1:-1], start=1) if node in self._stations)
        return (run.part(*ends) for ends in itertools.pairwise([0, *inner, len(run.routes)]))

    def _within_reach(self, simple_path: SimplePath, places: list[int]) -> Iterator[tuple[int, int]]:
        graph = self._links.graph
        km = [0, *itertools.accumulate(graph.km[graph.route_number[route]] for route in simple_path.routes)]
        for number, first in enumerate(places):
            for last in places[number + 1 :]:
                if km[last] - km[first] > self._links.market.longest_km + 1e-9:
                    break
                yield first, last

    def _stops(self, section: SimplePath, most: int) -> list[int]:
        """The places where a section may be regenerated: about `most` of them, evenly spread."""
        stops = [place for place, node in enumerate(section.nodes) if node not in self._links.graph.splices]
        return list(dict.fromkeys([*stops[:: math.ceil(len(stops) / most) or 1], *stops[-1:]]))

    def _cheapest(
        self, section: SimplePath, gbps: float, most_stops: int = Rerouting.MOST_STOPS
    ) -> Path | None:
        """By dynamic programming over the places to regenerate: all of them, if a few leave it overfull."""
        index = self._links.scenario.index
        best: dict[int, tuple[tuple[int, int, int, float], Path]] = {0: ((0, 0, 0, 0), ())}
        for first, last in self._within_reach(section, self._stops(section, most_stops)):
            part, end = section.part(first, last), section.nodes[last]
            pairs = min(
                (n for r in part.routes if (n := index.routes[r].fiber_pairs) is not None), default=math.inf
            )
            for hop in self._links.hops(part) if first in best else ():
                (late, overfull, unpowered, usd), path = best[first]
                hop_usd = min(module_usd(each, gbps, pairs) for each in hop.modules)
                score = (
                    max(late, len(hop.closed)),
                    overfull + (hop_usd == math.inf) * (last - first) ** 2,
                    unpowered + (end in self._unpowered),
                    usd + index.nodes[end].site_usd_per_year + (hop_usd if hop_usd < math.inf else 0),
                )
                if last not in best or score < best[last][0]:
                    best[last] = score, (*path, hop)
        found = best.get(len(section.routes))
        if most_stops < len(section.nodes) and (not found or found[0][1]):
            return self._cheapest(section, gbps, len(section.nodes))
        return found and found[1]

    @property
    def out_of_reach(self) -> list[SimplePath]:
        """The sections that no hops can light."""
        return [section for section, chain in self._chains.items() if chain is None]

    def routing(self) -> Routing:
        """Regenerated at every station. It lacks the paths on sections out of reach."""
        found: dict = {each: defaultdict(float) for each in self._routing}
        for each, held in self._routing.items():
            for path, gbps in held.items():
                pieces = [piece for part in self._parts(each.a, path) for piece in self._lit(part)]
                if None not in pieces:
                    found[each][tuple(hop for piece in pieces for hop in piece or ())] += gbps
        return found

    def _lit(self, part: SimplePath | Link) -> Iterator[Path | None]:
        if isinstance(part, Link):
            yield (part,)
            return
        for section in self._sections(part):
            chain = self._chains[_one_way(section)]
            yield chain if chain is None or _one_way(section) == section else chain[::-1]

    def candidates(self, most_express: int) -> list[Link]:
        """The hops in use, leases and existing hops, and the busiest of the hops that would pass stations."""
        found = [*self._links.fixed, *(hop for chain in self._chains.values() for hop in chain or ())]
        through = self._through_gbps()
        for simple_path in sorted(through, key=lambda simple_path: -through[simple_path])[:most_express]:
            found += self._links.hops(simple_path)
        return found

    def _through_gbps(self) -> dict[SimplePath, float]:
        ends = {end for chain in self._chains.values() for hop in chain or () for end in hop.ends}
        through: dict[SimplePath, float] = defaultdict(float)
        for run, gbps in self._runs.items():
            places = [place for place, node in enumerate(run.nodes) if node in ends]
            for first, last in self._within_reach(run, places):
                through[_one_way(run.part(first, last))] += gbps
        return through


def _one_way(simple_path: SimplePath) -> SimplePath:
    return simple_path if simple_path.nodes[0] < simple_path.nodes[-1] else simple_path.reversed()
