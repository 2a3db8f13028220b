"""The network alone, for the best plan's placement and circuits. Its bound gives `network_gap`."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace

from placer.candidates.lanes import Lane
from placer.candidates.routers import FullRouter, GuidedRouter, Router, TooLarge
from placer.milp.campuses import Campuses
from placer.milp.circuits import Circuit, route_circuit
from placer.milp.exact import add_network
from placer.milp.model import Model
from placer.network.trails import SLACK_MS
from placer.solve.costing import ITEMS_OF_NETWORK
from placer.solve.design import Design, RoutedCircuit
from placer.solve.highs import Outcome, Solver
from placer.solve.incumbent import Search, relative_gap
from placer.solve.reading import read_circuits
from placer.solve.steps import buy, dive_then_buy, tidy
from placer.solve.whole import MOST_STEPS, MOST_STEPS_TO_START_WITH, MOST_TRAILS

log = logging.getLogger("placer.solve")

BUYING_S = 2.0
Start = dict[int, float]


def network_usd(search: Search) -> float:
    assert search.plan and search.plan.cost
    return search.plan.cost.network_usd_per_year or 0


class Rewiring:
    def __init__(self, search: Search) -> None:
        assert search.design
        self._search, self._design = search, search.design
        self.has_every_path = True
        try:
            self._build(FullRouter(search.study, MOST_TRAILS, MOST_STEPS // 4))
        except TooLarge:
            self.has_every_path = False
            self._build(_router_around(search, self._design))

    def _build(self, router: Router) -> None:
        self._model = Model()
        campuses = Campuses(self._model, self._search.study)
        for placed in self._design.placed:
            campuses.workload_mw[placed.campus].append(placed.it_mw)
        self._circuits = [self._pinned(circuit, router) for circuit in self._design.circuits]
        self._capacity = add_network(campuses, self._circuits)

    def _pinned(self, routed: RoutedCircuit, router: Router) -> Circuit:
        """Where speed counts, the working paths stay as fast as they are; where a job limits its spares, so do they."""
        rules, working_ms = routed.rules, math.inf
        if rules.kind == "training":
            working_ms = routed.rtt_ms
        elif rules.kind == "kv":
            working_ms = max(routed.rtt_ms, min(self._spare_ms(routed), default=0))
        job = (
            self._search.study.scenario.index.training[rules.owner or ""]
            if rules.kind == "training"
            else None
        )
        if job and job.min_efficiency_after_failure:
            kept_gbps = min(map(routed.gbps_after, (None, *routed.failures)))
            rules = replace(rules, survive_fraction=kept_gbps / routed.gbps)
        fastest_ms = 0.0
        if job and (job.min_efficiency_after_failure or job.max_delay_spread_ms is not None):
            rules = replace(rules, max_rtt_ms=routed.paths[-1].rtt_ms)
            fastest_ms = routed.paths[0].rtt_ms if job.max_delay_spread_ms is not None else 0
        lanes = router.lanes(routed.a, routed.b, rules, working_ms)
        usable: list[Lane] = [lane for lane in lanes if lane.slowest_ms >= fastest_ms - SLACK_MS]
        circuit = Circuit(rules, routed.a, routed.b, usable, routed.gbps, routed.gbps, 1)
        route_circuit(self._model, circuit, working_ms)
        return circuit

    def _spare_ms(self, routed: RoutedCircuit) -> Iterator[float]:
        """The RTT that the TTFT of each user of a KV circuit leaves room for."""
        assert self._search.plan
        limit_ms = self._search.study.scenario.index.inference[routed.rules.owner or ""].ttft_ms
        for served, row in zip(self._design.served, self._search.plan.serving, strict=True):
            if served.circuit is not None and self._design.circuits[served.circuit] is routed:
                yield routed.rtt_ms + 2 * (limit_ms - row.ttft_ms)

    def solve(self) -> None:
        search = self._search
        solver = Solver(self._model, self._model.cost(ITEMS_OF_NETWORK), search.clock)
        gap_usd, start = search.gap_asked / 2 * network_usd(search), None
        if sum(len(circuit.on_step) for circuit in self._circuits) > MOST_STEPS_TO_START_WITH:
            start = self._keep(solver, dive_then_buy(solver, self._capacity, BUYING_S, gap_usd, math.inf))
            if not self._is_close():
                start = self._search_roughly(solver, gap_usd, start) or start
        if not self._is_close():
            outcome = solver.search(search.clock.left_s, gap_usd=gap_usd, start=start, on_bound=self._prove)
            self._keep(solver, outcome)

    def _is_close(self) -> bool:
        return (
            relative_gap(network_usd(self._search), self._search.network_bound_usd) <= self._search.gap_asked
        )

    def _search_roughly(self, solver: Solver, gap_usd: float, start: Start | None) -> Start | None:
        """Whole wavelengths matter least and slow the search most, so they wait until the hops are chosen."""
        fine = solver.named("wavelengths", "pairs", "racks")
        seconds = 0.8 * self._search.clock.left_s
        rough = solver.search(seconds, gap_usd=gap_usd, fractional=fine, start=start, on_bound=self._prove)
        log.debug(
            "%.1f s: roughly %.0f, bound %.0f", self._search.clock.elapsed_s, rough.usd, rough.bound_usd
        )
        self._prove(rough.bound_usd)
        if rough.values is None or rough.usd > network_usd(self._search) - 1:
            return None
        bought = buy(solver, self._capacity, rough.values, BUYING_S, gap_usd)
        return self._keep(solver, replace(bought, bound_usd=rough.bound_usd))

    def _prove(self, bound_usd: float) -> None:
        if bound_usd < math.inf:
            self._search.network_bound_usd = max(self._search.network_bound_usd, bound_usd)

    def _keep(self, solver: Solver, outcome: Outcome) -> Start | None:
        self._prove(outcome.bound_usd)
        if outcome.values is not None and outcome.usd < network_usd(self._search) - 1:
            tidy(solver, outcome.values, self._circuits)
            routed = read_circuits(self._capacity, self._circuits)
            circuits = [
                replace(new, rules=old.rules) for new, old in zip(routed, self._design.circuits, strict=True)
            ]
            self._search.offer(replace(self._design, circuits=circuits), same_circuits=True)
        return None if outcome.values is None else solver.integers(outcome.values)


def _router_around(search: Search, design: Design) -> Router:
    """Its candidates include the design's own paths and hops."""
    ends = {end for circuit in design.circuits for end in (circuit.a, circuit.b)}
    known = dict.fromkeys(path.lane.lines for each in design.circuits for path in each.paths)
    most_gbps = 2 * max(hop.gbps for hop in design.hops)
    trails = search.study.scenario.solver.paths_per_circuit
    return GuidedRouter(
        search.study,
        design.lit,
        ends,
        trails,
        known,
        most_gbps,
        [(hop.stretch, hop.offer) for hop in design.hops],
    )
