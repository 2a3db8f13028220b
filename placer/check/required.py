"""The traffic that must have circuits: flows, checkpoints and telemetry, feeds, and uplinks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from placer.check.facts import Facts
from placer.check.result import Violation
from placer.check.tolerance import at_least
from placer.scenario import traffic

Rates = Mapping[tuple[str, str], float]

# Max-flow is exact only in whole numbers.
_STEPS_PER_GBPS = 10**9


def violations(facts: Facts) -> Iterator[Violation]:
    for transfer in traffic.transfers(facts.scenario):
        yield from _transfer(facts, transfer)
    for feed in traffic.feeds(facts.scenario):
        yield from _feed(facts, feed)
    yield from _uplinks(facts)


def _rates(facts: Facts, rules: traffic.Rules) -> Rates:
    rates: dict[tuple[str, str], float] = defaultdict(float)
    for circuit in facts.circuits_of(rules.kind, rules.owner):
        rates[circuit.row.from_, circuit.row.to] += circuit.row.gbps
    return rates


def _either_way(rates: Rates, one: str, other: str) -> float:
    return rates.get((one, other), 0) + rates.get((other, one), 0)


def _shares(facts: Facts, end: str, gbps: float) -> dict[str, float]:
    """An end's traffic by node, in proportion to IT MW."""
    if end in facts.scenario.index.nodes:
        return {end: gbps}
    total_mw = sum(facts.placed_mw(row) for row in facts.placements[end])
    shares: dict[str, float] = defaultdict(float)
    for row in facts.placements[end]:
        shares[row.campus] += gbps * facts.placed_mw(row) / total_mw
    return shares


def _transfer(facts: Facts, transfer: traffic.Transfer) -> Iterator[Violation]:
    sources, targets = (_shares(facts, end, transfer.gbps) for end in (transfer.source, transfer.target))
    if not sources or not targets:
        return
    rules = transfer.rules
    rates = {**_rates(facts, rules), **{(node, node): transfer.gbps for node in sources}}
    name = f"flow {rules.owner}" if rules.kind == "flow" else f"the {rules.kind} traffic of {rules.owner}"
    what = f"From {', '.join(sources)} to {', '.join(targets)}, {name} has room for"
    carried = _most_carried(sources, targets, rates)
    yield from at_least("flow", rules.owner or "", what, carried, transfer.gbps, "Gb/s")


def _most_carried(sources: Mapping[str, float], targets: Mapping[str, float], rates: Rates) -> float:
    """The most Gb/s that gets through, however the two ends' shares pair up."""
    rates = {
        (one, other): gbps for (one, other), gbps in rates.items() if one in sources and other in targets
    }
    if len(sources) == 1 or len(targets) == 1:
        return sum(min(gbps, sources[one], targets[other]) for (one, other), gbps in rates.items())

    import networkx  # Slow to import, and needed only where both ends are split.

    edges: list[tuple[object, object, float]] = [("start", ("from", n), gbps) for n, gbps in sources.items()]
    edges += [(("to", node), "end", gbps) for node, gbps in targets.items()]
    edges += [(("from", one), ("to", other), gbps) for (one, other), gbps in rates.items()]
    graph: networkx.DiGraph = networkx.DiGraph()
    graph.add_weighted_edges_from(((a, b, round(gbps * _STEPS_PER_GBPS)) for a, b, gbps in edges), "capacity")
    return networkx.maximum_flow_value(graph, "start", "end") / _STEPS_PER_GBPS


def _feed(facts: Facts, feed: traffic.Feed) -> Iterator[Violation]:
    rates = _rates(facts, feed.rules)
    for campus in sorted({row.campus for row in facts.placements[feed.workload]} - {feed.source}):
        what = f"From {feed.source} to {campus}, the expert shards of {feed.workload} have"
        yield from at_least(
            "feed", feed.workload, what, _either_way(rates, feed.source, campus), feed.gbps, "Gb/s"
        )


def _uplinks(facts: Facts) -> Iterator[Violation]:
    scenario, policy = facts.scenario, facts.scenario.policy
    rates = _rates(facts, traffic.uplink_rules(scenario))
    gateways = [node.id for node in scenario.index.nodes.values() if node.gateway]
    for campus, it_mw in facts.hosted_mw.items():
        if campus not in gateways:
            gbps = max((_either_way(rates, campus, gateway) for gateway in gateways), default=0)
            need = policy.uplink_gbps + policy.background_gbps_per_mw * it_mw
            what = f"Campus {campus} hosts a workload, and its uplink to one gateway has"
            yield from at_least("uplink", campus, what, gbps, need, "Gb/s")
