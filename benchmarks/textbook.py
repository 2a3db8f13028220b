"""The textbook arc-flow model, on HiGHS with one thread: `python -m benchmarks.textbook SCENARIO S`.

It takes the form that suits the scenario. It reports as `rival.py` does, once the model is built.
"""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import mean
from typing import Any, NamedTuple

import highspy

import placer
from benchmarks.rival import report, run_highs
from placer.physics import channel_plan, optics
from placer.scenario.model import Scenario
from placer.scenario.sites import Route

MOST_ROUTES_A_HOP = 4
# Hops times flows. On `mesh-small`, HiGHS soon has a fair plan at 1,300, but only a poor one at 4,800.
MOST_HOP_FLOWS = 3000


class Hop(NamedTuple):
    a: str
    b: str
    routes: tuple[Route, ...]


class Option(NamedTuple):
    gbps: float
    wavelengths_a_pair: float
    wavelength_usd: float
    pair_usd: float

    def usd(self, gbps: float) -> float:
        wavelengths = math.ceil(gbps / self.gbps)
        return (
            wavelengths * self.wavelength_usd
            + math.ceil(wavelengths / self.wavelengths_a_pair) * self.pair_usd
        )


def build(model: highspy.Highs, scenario: Scenario) -> str | None:
    """Words for the model that was built; None if workloads, periods or other rules leave none to build."""
    flows, policy = scenario.flows, scenario.policy
    if (
        scenario.index.workloads
        or scenario.periods
        or policy.node_diverse
        or any(f.max_rtt_ms for f in flows)
    ):
        return None
    is_protected = any(_survive_fraction(scenario, flow) for flow in flows)
    if scenario.leases:
        has_fiber = any(route.fiber_pairs != 0 for route in scenario.routes)
        if is_protected or has_fiber or any(len(lease.routes) > 1 for lease in scenario.leases):
            return None
        _whole_modules(model, scenario)
        return "exact: a commodity for each source"
    if not is_protected and len({flow.from_ for flow in flows}) == 1 and _is_capacity_free(scenario):
        _steiner_tree(model, scenario)
        return "exact: a directed Steiner tree"
    hops, most = _hops(scenario, 1), 1
    while (
        most < MOST_ROUTES_A_HOP and len(longer := _hops(scenario, most + 1)) * len(flows) <= MOST_HOP_FLOWS
    ):
        hops, most = longer, most + 1
    _survivable(model, scenario, hops)
    return f"indicative: {len(hops):,} hops of up to {most} route{'s' * (most > 1)}"


def _survive_fraction(scenario: Scenario, flow: Any) -> float:
    return scenario.policy.survive_fraction if flow.survive_fraction is None else flow.survive_fraction


def _is_capacity_free(scenario: Scenario) -> bool:
    total_gbps = sum(flow.gbps for flow in scenario.flows)
    return all(
        route.fiber_pairs is None and any(each.usd(total_gbps) == 0 for each in _options(scenario, hop))
        for hop in _hops(scenario, 1)
        for route in hop.routes
    )


def _commodity(model: highspy.Highs, hops: Sequence[Hop], supply: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """The flow each way on each hop, conserved at each node but for its supply."""
    flows = [(model.addVariable(), model.addVariable()) for _ in hops]
    leaving = defaultdict(list)
    for hop, (forth, back) in zip(hops, flows, strict=True):
        leaving[hop.a].append(forth - back)
        leaving[hop.b].append(back - forth)
    for node in dict.fromkeys([*leaving, *supply]):
        model.addConstr(model.qsum(leaving[node]) == supply.get(node, 0))
    return flows


def _steiner_tree(model: highspy.Highs, scenario: Scenario) -> None:
    hops = [Hop(route.from_, route.to, (route,)) for route in scenario.routes]
    lit = [[model.addBinary(route.fixed_usd_per_year) for _ in range(2)] for route in scenario.routes]
    for flow in scenario.flows:
        flows = _commodity(model, hops, {flow.from_: 1, flow.to: -1})
        for share, is_lit in zip(itertools.chain(*flows), itertools.chain(*lit), strict=True):
            model.addConstr(share <= is_lit)


def _whole_modules(model: highspy.Highs, scenario: Scenario) -> None:
    routes = [scenario.index.routes[lease.routes[0]] for lease in scenario.leases]
    hops = [Hop(route.from_, route.to, (route,)) for route in routes]
    supplies: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for flow in scenario.flows:
        supplies[flow.from_][flow.from_] += flow.gbps
        supplies[flow.from_][flow.to] -= flow.gbps
    commodities = [_commodity(model, hops, supply) for supply in supplies.values()]
    for lease, *flows in zip(scenario.leases, *commodities, strict=True):
        usd = lease.usd_per_year + 2 * lease.port_capex_usd * _annuity(scenario)
        count = model.addIntegral(ub=math.inf if lease.max_count is None else lease.max_count, obj=usd)
        model.addConstr(model.qsum(itertools.chain(*flows)) <= lease.gbps * count)


def _survivable(model: highspy.Highs, scenario: Scenario, hops: Sequence[Hop]) -> None:
    """A circuit sends F ≥ its rate, and at most F − `survive_fraction` × its rate through any one failure."""
    rates_gbps = [flow.gbps for flow in scenario.flows]
    pairs, capacities = [], []
    for hop in hops:
        options = list(_options(scenario, hop))
        # The cheapest for a usual flow, and for all the traffic.
        kept = [min(options, key=lambda each: each.usd(gbps)) for gbps in (mean(rates_gbps), sum(rates_gbps))]
        bought = {
            o: (model.addIntegral(obj=o.wavelength_usd), model.addIntegral(obj=o.pair_usd))
            for o in dict.fromkeys(kept)
        }
        for option, (wavelengths, count) in bought.items():
            model.addConstr(wavelengths <= option.wavelengths_a_pair * count)
        pairs.append(model.qsum(count for _, count in bought.values()))
        capacities.append(
            model.qsum(option.gbps * wavelengths for option, (wavelengths, _) in bought.items())
        )
    on_route = _hops_by((route.id for route in hop.routes) for hop in hops)
    risks = _hops_by({risk for route in hop.routes for risk in route.srlg} for hop in hops)
    lit = {route: model.addBinary(scenario.index.routes[route].fixed_usd_per_year) for route in on_route}
    for route, numbers in on_route.items():
        if (most := scenario.index.routes[route].fiber_pairs) is not None:
            model.addConstr(model.qsum(pairs[number] for number in numbers) <= most)
    held_gbps: list[list[Any]] = [[] for _ in hops]
    for flow in scenario.flows:
        sent = model.addVariable(lb=1)
        shares = [a + b for a, b in _commodity(model, hops, {flow.from_: sent, flow.to: -1 * sent})]
        for share, count, held in zip(shares, pairs, held_gbps, strict=True):
            model.addConstr(share <= count)
            held.append(flow.gbps * share)
        for route, numbers in on_route.items():
            model.addConstr(model.qsum(shares[number] for number in numbers) <= lit[route])
        if survive := _survive_fraction(scenario, flow):
            for failure in dict.fromkeys(map(tuple, [*on_route.values(), *risks.values()])):
                model.addConstr(model.qsum(shares[number] for number in failure) <= sent - survive)
    for held, capacity in zip(held_gbps, capacities, strict=True):
        model.addConstr(model.qsum(held) <= capacity)


def _hops_by(keys_of_hops: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for number, keys in enumerate(keys_of_hops):
        for key in sorted(keys):
            numbers[key].append(number)
    return numbers


def _hops(scenario: Scenario, most_routes: int) -> list[Hop]:
    """Those that some optic can light. Routes that meet at a splice point count as one."""
    splices = {junction.id for junction in scenario.junctions if not junction.terminates}
    onward = defaultdict(list)
    for route in scenario.routes:
        onward[route.from_].append((route, route.to))
        onward[route.to].append((route, route.from_))

    def extend(nodes: tuple[str, ...], routes: tuple[Route, ...], left: int) -> Iterator[Hop]:
        for route, node in onward[nodes[-1]] if left else ():
            if node not in nodes:
                if nodes[0] < node and node not in splices:
                    yield Hop(nodes[0], node, (*routes, route))
                yield from extend((*nodes, node), (*routes, route), left - (node not in splices))

    found = (hop for node in sorted(onward.keys() - splices) for hop in extend((node,), (), most_routes))
    return [hop for hop in found if any(_options(scenario, hop))]


def _options(scenario: Scenario, hop: Hop) -> Iterator[Option]:
    annuity, ids = _annuity(scenario), tuple(route.id for route in hop.routes)
    fiber_usd = sum(route.length_km * route.pair_usd_per_km_year for route in hop.routes)
    for optic, system in itertools.product(scenario.index.offered_optics, scenario.line_systems):
        channels = sum(channel_plan.channels(optic, system).values())
        if channels and not optics.assess(scenario, optic, system, hop.a, ids).refusal:
            sites = len(optics.site_routes(scenario, hop.a, ids, system))
            yield Option(
                optic.gbps,
                (1 - scenario.policy.spectrum_reserve) * channels,
                2 * (optic.capex_usd + optic.port_capex_usd) * annuity,
                fiber_usd + (2 * system.terminal_capex_usd + sites * system.amplifier_capex_usd) * annuity,
            )


def _annuity(scenario: Scenario) -> float:
    rate, years = scenario.economics.discount_rate, scenario.economics.equipment_life_years
    return rate / (1 - (1 + rate) ** -years) if rate else 1 / years


def main(path: str, seconds: float) -> None:
    model = highspy.Highs()
    words = build(model, placer.load(path))
    report(model=words)
    if words:
        model.setOptionValue("threads", 1)
        run_highs(model, seconds)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
