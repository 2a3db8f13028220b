"""Fitting traffic into the pairs and leases on offer, by column generation; or the reason why it cannot fit.

A column is a set of paths that keeps all of one commodity's rules, so any mix of its columns keeps them too.
Where traffic still overflows, the duals are lengths for a metric inequality (Iri; Onaga and Kakusho).
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import networkx as nx
import numpy as np

from placer.candidates.cut_sets import Bottleneck
from placer.scenario.traffic import Rules
from placer.solve.clock import Clock
from placer.solve.engine.program import Program
from placer.solve.network_design.links import Commodity
from placer.solve.network_design.loading import Floats, Held, Loading
from placer.solve.network_design.paths import Paths

MOST_ROUNDS = 40
# Against an overflow, cost only breaks ties.
WEIGHT_OF_COST = 1e-4
NOISE = 1e-7


def fit(loading: Loading, paths: Paths, clock: Clock) -> Bottleneck | None:
    """Reroute so that the least overflows. Gives what stands in the way, if anything does."""
    commodities, most_gbps = list(loading.held), loading.most_gbps()
    unit_gbps = max(each.gbps for each in commodities)
    most = np.minimum(most_gbps / unit_gbps, 4 * len(commodities))
    program, links = Program(clock, 1), np.arange(len(most))
    overflows = program.columns(np.ones(len(most)))
    program.at_least(-most, (links, overflows, 1))
    program.equal(np.ones(len(commodities)), (0, 0, 0))
    tie_break = WEIGHT_OF_COST * (loading.usd_per_gbps / max(loading.usd_per_gbps.max(), NOISE) + 0.01)
    tie_break *= np.where(loading.load[0] > 0, 1, 4)
    columns: list[tuple[Commodity, Held]] = []

    def offer(number: int, held: Held, length: Floats | None = None, worth: float = math.inf) -> None:
        load = np.zeros(len(most))
        for chain, gbps in held.items():
            load[list(chain)] += commodities[number].rules.weight * gbps / unit_gbps
        if held and (length is None or load @ length < worth - NOISE):
            used = np.flatnonzero(load)
            program.column(float(load @ tie_break), [*used, len(most) + number], [*-load[used], 1])
            columns.append((commodities[number], held))

    for number, each in enumerate(commodities):
        offer(number, dict(loading.held[each]))
    for _ in range(MOST_ROUNDS):
        values, duals, known = program.relax().values, program.duals(), len(columns)
        assert values is not None
        length, over = np.maximum(duals[: len(most)], 0), float(values[overflows].sum())
        for number, each in enumerate(commodities if over > NOISE else ()):
            if (worth := duals[len(most) + number]) > 20 * WEIGHT_OF_COST * each.gbps / unit_gbps:
                for held in paths.patterns(each, length + tie_break + paths.barred(each)):
                    offer(number, held, length + tie_break, worth - NOISE - 1e-3 * over)
        if len(columns) == known:
            break
    mixed: dict[Commodity, Held] = {each: defaultdict(float) for each in commodities}
    for (each, held), share in zip(columns, values[len(most) :].tolist(), strict=False):
        for chain, gbps in held.items() if share > NOISE / 100 else ():
            mixed[each][chain] += share * gbps
    for each, held in mixed.items():
        loading.put(each, held)
    import logging

    logging.getLogger("placer").debug(
        "fit %d rounds. over %.0f %s",
        _,
        over * unit_gbps,
        {loading.links[i].trail.routes[0]: round(length[i], 2) for i in np.flatnonzero(length > 0.003)},
    )
    if over <= NOISE:
        return None
    length = np.where(length > 30 * WEIGHT_OF_COST, length, 0)
    least = _metric(loading, paths, length)
    # The metric knows no RTT limits or shared risks. For the circuits at hand, their own paths do.
    own = {
        (*sorted((each.a, each.b)), each.rules): sum(
            gbps * length[list(chain)].sum() for chain, gbps in held.items()
        )
        * each.rules.weight
        / each.gbps
        for each, held in mixed.items()
    }
    return Bottleneck(
        lambda a, b, rules: own.get((*sorted((a, b)), rules)) or least(a, b, rules),
        float(length @ most) * unit_gbps,
    )


def _metric(loading: Loading, paths: Paths, length: Floats) -> Callable[[str, str, Rules], float]:
    """The least length that 1 Gb/s between two nodes takes up, spare paths included."""
    free = nx.MultiGraph(link.ends for link, each in zip(loading.links, length, strict=True) if not each)
    # Nodes that links of no length join twice over are as one.
    rings = nx.Graph(free)
    rings.remove_edges_from([each for each in nx.bridges(rings) if free.number_of_edges(*each) == 1])
    first = {node: min(part) for part in nx.connected_components(rings) for node in part}

    @cache
    def total(a: str, b: str, count: int) -> float:
        chains = paths.disjoint(a, b, length, count)
        return sum(length[list(chain)].sum() for chain in chains) if chains else math.inf

    def share(a: str, b: str, rules: Rules) -> float:
        survive, (a, b) = rules.survive_fraction, sorted((first.get(a, a), first.get(b, b)))
        if a == b:
            return 0
        least = total(a, b, 1)
        if survive and total(a, b, 2) < math.inf:
            least = max(0, 1 - 2 * survive) * least + survive * total(a, b, 2)
            least = min(least, max(1 / 3, survive / 2) * total(a, b, 3)) if survive > 0.5 else least
        return rules.weight * float(least) if least < math.inf else 0

    return share
