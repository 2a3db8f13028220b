"""The best network for a plan's placement and circuits, and its bound, side by side or in turn.

The bound comes from cutting planes on the network relaxation, and then from branch and bound.
"""

import logging
import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from placer.scenario.timeline import TreeNode
from placer.solver.assembly.design import Designs
from placer.solver.clock import Clock, Stop
from placer.solver.mip.highs import Values
from placer.solver.search.incumbent import Built, Search, relative_gap
from placer.solver.search.network.cuts import Cuts
from placer.solver.search.network.designer import Designer
from placer.solver.search.network.links import Commodity, Links, Routing
from placer.solver.search.network.relaxation import Relaxation
from placer.solver.search.tuning import Bounding, Rerouting


def circuits_of(designs: Designs) -> dict[TreeNode, list[Commodity]]:
    """Each tree node's circuits as commodities, under the scenario's own rules and no stricter ones."""
    return {
        tree_node: [
            Commodity(each.a, each.b, each.gbps, each.sla, frozenset([tree_node])) for each in design.circuits
        ]
        for tree_node, design in designs.tree_nodes.items()
    }


def _merged(commodities: Iterable[Commodity]) -> dict[Commodity, list[Commodity]]:
    """Circuits between the same ends, under the same rules, can be one."""
    alike: dict[object, list[Commodity]] = defaultdict(list)
    for each in commodities:
        sla = each.sla
        key = (sla.survive_fraction, sla.max_rtt_ms, sla.provider_diverse, sla.weight, sla.avoid_tags)
        alike[frozenset((each.a, each.b)), key].append(each)
    return {replace(parts[0], gbps=sum(each.gbps for each in parts)): parts for parts in alike.values()}


class TreeNodeBound:
    """The bound on one tree node's network. Its solutions are also starts for the local search."""

    def __init__(
        self,
        links: Links,
        tree_node: TreeNode,
        commodities: Sequence[Commodity],
        clock: Clock,
        typical_usd: float,
        on_bound: Callable[[], None] = lambda: None,
    ) -> None:
        self._parts, self._on_bound, self._clock = _merged(commodities), on_bound, clock
        self.relaxation = Relaxation(links, tree_node, list(self._parts), clock, typical_usd)
        self._program, self._cuts = self.relaxation.program, Cuts(self.relaxation)
        self.usd, self.has_flows, self._slow_solve_s = 0.0, False, 0.0
        self.solutions: deque[Values] = deque(maxlen=1)

    def _prove(self, usd: float) -> None:
        if usd > self.usd:
            self.usd = usd
            self._on_bound()

    def cut(self, stall: float, enough: Callable[[], bool]) -> None:
        """Rounds of cuts, until they add little."""
        history: list[float] = []
        while self.usd < math.inf and not enough():
            is_slow, began_s = self._program.is_large and self.has_flows, self._clock.spent_s
            outcome = self._program.relax_by_interior_point() if is_slow else self._program.relax()
            self._slow_solve_s = is_slow * (self._clock.spent_s - began_s)
            self._prove(outcome.bound_usd)
            if outcome.values is None:
                return
            history.append(outcome.usd)
            if is_slow:
                self.solutions.append(outcome.values)
            elif len(history) % Bounding.ROUNDS_A_CLEARING == 0:
                self._program.drop_slack_cuts()
            lazy = self._program.admit(outcome.values)
            rounds = 1 if is_slow else Bounding.STALL_ROUNDS
            stalled = len(history) > rounds and outcome.usd <= history[-1 - rounds] * (
                1 + stall * (1 + 9 * is_slow)
            )
            if stalled or not lazy + self._cuts.add(outcome.values):
                self.solutions.extend([outcome.values] if self.has_flows else [])
                break
        log.debug(
            "%.1f s: %d rounds of cuts bound the network at %.0f",
            self._clock.elapsed_s,
            len(history),
            self.usd,
        )

    def root(self, enough: Callable[[], bool]) -> None:
        self.cut(Bounding.STALL_WITHOUT_FLOWS, enough)
        if self.usd < math.inf and not enough():
            self._program.relax()
            self._program.drop_slack_cuts()
            self.has_flows = self.relaxation.add_flows()
            self.cut(Bounding.STALL, enough)

    def dive(self, enough: Callable[[], bool]) -> dict[int, float]:
        """Round up the count that is nearest to it, and again. Gives a start for branching."""
        program, counts, limits = self._program, self.relaxation.count, dict[int, float]()
        try:
            while not enough() and (values := program.relax().values) is not None:
                parts = np.where(
                    np.abs(values[counts] - np.round(values[counts])) > 1e-5, values[counts] % 1, 0
                )
                if not parts.any():
                    self._note(values)
                    return {int(column): round(float(values[column])) for column in counts}
                column = int(counts[parts.argmax()])
                before = program.limit(column, math.ceil(values[column]))
                limits.setdefault(column, before)
        finally:
            for column, least in limits.items():
                program.limit(column, least)
        return {}

    def branch(self, seconds: float, gap: float, enough: Callable[[], bool]) -> None:
        """HiGHS takes no cuts while it branches, so it starts again with those that its optimum violates."""

        def goes_on(usd: float) -> bool:
            self._prove(usd)
            return not enough()

        for _ in range(Bounding.MOST_SEARCHES):
            lacks_time = self._clock.left_s < Bounding.SOLVES_TO_BRANCH * self._slow_solve_s
            if self.usd == math.inf or lacks_time or enough():
                return
            start = {}
            if not self._program.is_large:
                self._program.relax()
                self._program.drop_slack_cuts()
                start = self.dive(enough) if self.has_flows else {}
            found = self._program.search(seconds, gap, start, goes_on, self._note)
            # With no solution in hand, presolve's word is not enough for `infeasible`.
            self._prove(found.bound_usd if found.status != "infeasible" else 0)
            log.debug("%.1f s: branching bounds the network at %.0f", self._clock.elapsed_s, self.usd)
            if found.status != "optimal" or found.values is None:
                return
            if not self._program.admit(found.values) + self._cuts.add(found.values):
                return

    def _note(self, values: Values) -> None:
        self.solutions.extend([values] if self.has_flows else [])

    def routing(self, values: Values) -> Routing:
        found = {}
        for merged, held in self.relaxation.routing(values).items():
            for each in self._parts[merged]:
                way = 1 if each.a == merged.a else -1
                found[each] = {path[::way]: gbps * each.gbps / merged.gbps for path, gbps in held.items()}
        return found


class NetworkBound:
    """The bound on the whole network: each tree node's, at the lowest prices so far. Like ones share it."""

    def __init__(
        self,
        links: Links,
        circuits: Mapping[TreeNode, Sequence[Commodity]],
        clock: Clock,
        typical_usd: float,
        on_bound: Callable[["NetworkBound"], None],
    ) -> None:
        self._links, self._circuits, self._clock = links, circuits, clock
        self._typical_usd, self._on_bound = typical_usd, on_bound
        self.tree_nodes: dict[TreeNode, TreeNodeBound] = {}

    def by_future(self) -> dict[str | None, float]:
        found = dict(self.tree_nodes)
        return self._links.horizon.by_future({m: found[m].usd if m in found else 0 for m in self._circuits})

    @property
    def usd(self) -> float:
        """Expected, and level over the periods."""
        usd = self.by_future()
        return math.inf if math.inf in usd.values() else self._links.horizon.expected(usd)

    def run(self, seconds: float, gap: float, enough: Callable[[], bool]) -> None:
        """Each step is taken for all tree nodes before the next, so that a time limit finds none left out."""
        distinct: dict[object, TreeNodeBound] = {}
        for tree_node, circuits in self._circuits.items():
            traffic = tuple((each.a, each.b, round(each.gbps, 9), each.sla) for each in circuits)
            shared_map = self._links.horizon.inputs[tree_node].map
            key = (tree_node.period, id(shared_map), traffic, tree_node.scenario.rules)
            if circuits and key not in distinct:
                distinct[key] = TreeNodeBound(
                    self._links,
                    tree_node,
                    circuits,
                    self._clock,
                    self._typical_usd,
                    lambda: self._on_bound(self),
                )
            if circuits:
                self.tree_nodes[tree_node] = distinct[key]
        for each in distinct.values() if len(distinct) > 1 else ():
            each.cut(Bounding.STALL_WITHOUT_FLOWS, enough)
        for each in distinct.values():
            each.root(enough)
        for each in distinct.values():
            each.branch(seconds / len(distinct), gap, enough)


log = logging.getLogger("placer.solve")


class Refining:
    """Improves and bounds one plan's network. `on_bound` gets each bound, which holds on any paths."""

    def __init__(
        self, search: Search, built: Built, on_bound: Callable[[NetworkBound], None] | None = None
    ) -> None:
        self._search, self._built, self._tell = search, built, on_bound
        self.designer = Designer(search, built.designs)
        self._can_route = self.designer.start()
        self._bound: NetworkBound | None = None
        self._circuits = circuits_of(built.designs)
        self._rounds, self._idle_rounds = 0, 0

    def is_close(self) -> bool:
        search = self._search
        assert search.best
        gap = relative_gap(search.best.network_usd, search.network_bound_usd, search.noise_usd)
        return gap <= search.gap_asked or bool(self._tell and search.finished)

    def round(self) -> None:
        """From the relaxation's latest solution if there is one, and else from the last round's."""
        designer, before_usd = self.designer, self._search.usd
        longest_s = min(
            Rerouting.LONGEST_ROUND_S, Rerouting.ROUND_S_A_CIRCUIT * (len(designer.commodities.all) + 2)
        )
        work_s, heat = (
            min(Rerouting.FIRST_ROUND_S * Rerouting.ROUND_GROWTH**self._rounds, longest_s),
            Rerouting.HEATS[self._rounds % len(Rerouting.HEATS)],
        )
        self._rounds += 1
        with designer.offering(same_circuits=True):
            if routing := self._suggestion():
                designer.try_from(routing, work_s / 2)
            designer.improve(min(work_s, self._search.clock.left_s / 2 + 0.01), heat)
        self._idle_rounds = 0 if self._search.usd < before_usd else self._idle_rounds + 1

    def _suggestion(self) -> dict | None:
        """The relaxation's latest routing, from the tree node with most traffic."""
        bounds = dict(self._bound.tree_nodes) if self._bound else {}
        tree_node = max(bounds, key=lambda each: bounds[each].relaxation.load_gbps.sum(), default=None)
        if not (tree_node and bounds[tree_node].solutions):
            return None
        paths = bounds[tree_node].routing(bounds[tree_node].solutions.pop())
        found = {}
        for circuit, routed in zip(
            self._circuits[tree_node], self._built.designs.tree_nodes[tree_node].circuits, strict=True
        ):
            each = self.designer.commodities.of[routed]
            found[each] = {
                path: gbps * each.gbps / circuit.gbps for path, gbps in paths.get(circuit, {}).items()
            }
        return found

    def improve(self, most_idle_rounds: int) -> None:
        self._idle_rounds = 0 if self._has_suggestion() else self._idle_rounds
        while self._can_route and self._idle_rounds < most_idle_rounds and not self.is_close():
            self._search.clock.tick()
            self.round()

    def _prove(self, bound: NetworkBound) -> None:
        self._search.prove_network(bound.usd)
        if self._tell:
            self._tell(bound)

    def _run_bound(self, clock: Clock, seconds: float) -> None:
        search = self._search
        self._bound = NetworkBound(search.links, self._circuits, clock, self._built.network_usd, self._prove)
        with suppress(Stop):
            self._bound.run(seconds, search.gap_asked / 2, self.is_close)

    def bound(self) -> None:
        self._run_bound(self._search.clock, math.inf)

    def solve(self, most_idle_rounds: int, has_second_core: bool) -> None:
        search, clock = self._search, self._search.clock
        search.begin("refining the network")
        if has_second_core:
            with self._bounding_meanwhile() as thread:
                while thread.is_alive() and not self.is_close():
                    self.improve(most_idle_rounds)
                    while thread.is_alive() and not (self.is_close() or self._has_suggestion()):
                        clock.tick()
                        thread.join(0.02)
        else:
            with clock.share(Bounding.SHARE_BEFORE):
                self.improve(1)
            with clock.share(Bounding.SHARE):
                self.bound()
        self.improve(most_idle_rounds)

    def _has_suggestion(self) -> bool:
        return bool(
            self._can_route
            and self._bound
            and any(each.solutions for each in list(self._bound.tree_nodes.values()))
        )

    @contextmanager
    def _bounding_meanwhile(self) -> Iterator[threading.Thread]:
        """A thread will do, as nearly all of its time is spent in HiGHS, outside Python's lock."""
        clock, faults = Clock(self._search.clock.left_s), list[Exception]()

        def run() -> None:
            try:
                self._run_bound(clock, clock.left_s)
            except Exception as fault:
                faults.append(fault)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            clock.interrupt()
            thread.join()
            if faults:
                raise faults[0]
