"""A plan by workload: each one's colour, its share of each campus, and its traffic on each hop."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

from placer.pictures import palette
from placer.plan.model import Plan
from placer.plan.rows import Hop

_KINDS = {"train": "training", "prefill": "inference", "decode": "inference", "load": "load"}
_ORDER = ("training", "inference", "load")


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    colour: str


@dataclass(frozen=True)
class Strand:
    """One workload's traffic on one line of a hop. None stands for uplinks and for a hop that is idle."""

    hop: Hop
    routes: tuple[str, ...]
    workload: str | None
    gbps: float
    spare: bool


def layers_of(plan: Plan) -> dict[str | None, Layer]:
    """Over all periods, so that a workload keeps its colour."""
    kinds = {row.workload: _KINDS[row.stage] for row in plan.placements}
    size_mw: dict[str, float] = defaultdict(float)
    for row in plan.placements:
        size_mw[row.workload] += row.it_mw
    names = sorted(kinds, key=lambda name: (_ORDER.index(kinds[name]), -size_mw[name]))
    names += dict.fromkeys(
        row.workload for row in plan.circuits if row.workload and row.workload not in kinds
    )
    layers: dict[str | None, Layer] = {
        name: Layer(name, kinds.get(name, "flow"), colour)
        for name, colour in zip(names, cycle(palette.WORKLOADS))
    }
    return layers | {None: Layer("Uplinks and idle hops", "network", palette.MUTED)}


def hosted_mw(plan: Plan) -> dict[str, dict[str, float]]:
    """IT MW by campus and workload, in one period."""
    hosted: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for row in plan.placements:
        hosted[row.campus][row.workload] += row.it_mw
    return {campus: dict(shares) for campus, shares in hosted.items()}


def strands(plan: Plan) -> Iterator[Strand]:
    """In one period. A strand is spare if none of its workload's working paths uses the hop."""
    held: dict[str, Counter[str | None]] = defaultdict(Counter)
    working = set()
    for circuit in plan.circuits:
        for path in circuit.paths:
            for id in path.hops:
                held[id].update({circuit.workload: path.gbps})
                if path.role == "working":
                    working.add((id, circuit.workload))
    for hop in plan.hops:
        for workload, gbps in (held[hop.id] or {None: 0}).items():
            yield Strand(hop, hop.routes, workload, gbps, (hop.id, workload) not in working)
            if hop.protection_routes:
                yield Strand(hop, hop.protection_routes, workload, gbps, spare=True)
