"""A design written out as a plan, with every figure worked out from its decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from placer.candidates.layouts import JobOptions
from placer.candidates.study import Study
from placer.physics import serving
from placer.plan.model import Plan
from placer.plan.rows import CampusUse, Circuit, Cost, Hop, Path, Placement, Serving
from placer.scenario.catalog import Transport
from placer.solve.costing import ITEMS_OF_NETWORK, cost_items, it_mw_by_campus
from placer.solve.design import Design, LitHop, RoutedCircuit
from placer.solve.hops import hop_row
from placer.solve.runs import training_run


def assemble(study: Study, jobs: Mapping[str, JobOptions], design: Design) -> Plan:
    """The plan has no bound or gap yet."""
    scenario = study.scenario
    runs = [training_run(jobs[job], layout, design.links_of(job)) for job, layout in design.layouts.items()]
    items = cost_items(scenario, design, runs)
    hop_names = (f"{hop.stretch.trail.nodes[0]}~{hop.stretch.trail.nodes[-1]}" for hop in design.hops)
    hop_ids = dict(zip(design.hops, _numbered(hop_names), strict=True))
    circuit_ids = _numbered(
        f"{each.rules.owner or each.rules.kind}:{each.a}~{each.b}" for each in design.circuits
    )
    return Plan(
        scenario=scenario.name,
        status="feasible",
        cost=Cost(
            total_usd_per_year=sum(items.values()),
            committed_usd_per_year=study.committed_usd,
            network_usd_per_year=sum(items[item] for item in ITEMS_OF_NETWORK),
            items=items,
        ),
        campuses=tuple(_campuses(study, design)),
        placements=tuple(Placement.model_validate(vars(placed)) for placed in design.placed),
        training=tuple(runs),
        serving=tuple(_serving(study, design, circuit_ids)),
        hops=tuple(_hops(study, design, hop_ids)),
        circuits=tuple(
            _circuit(each, name, hop_ids) for each, name in zip(design.circuits, circuit_ids, strict=True)
        ),
    )


def _numbered(names: Iterable[str]) -> list[str]:
    """The names made unique: a repeat gets its count."""
    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in taken:
            repeats[name] += 1
            unique = f"{name}#{repeats[name] + 1}"
        taken[unique] = None
    return list(taken)


def _campuses(study: Study, design: Design) -> Iterator[CampusUse]:
    for campus_id, it_mw in it_mw_by_campus(study.scenario, design).items():
        campus = study.scenario.index.campuses[campus_id]
        yield CampusUse(
            id=campus.id,
            power_mw=it_mw * campus.pue,
            offered_mw=campus.power_mw,
            it_mw=it_mw,
            lon=campus.lon,
            lat=campus.lat,
            tags=campus.tags,
        )


def _serving(study: Study, design: Design, circuit_ids: list[str]) -> Iterator[Serving]:
    for row in design.served:
        service = study.scenario.index.demand[row.demand].service
        profile, user_rtt_ms = study.profiles[service], study.user_rtt_ms[row.demand][row.decode]
        circuit = None if row.circuit is None else design.circuits[row.circuit]
        crossing = (circuit.rtt_ms, circuit.gbps) if circuit else (None, None)
        yield Serving(
            demand=row.demand,
            service=service,
            prefill_campus=row.prefill,
            decode_campus=row.decode,
            requests_per_s=row.requests_per_s,
            user_rtt_ms=user_rtt_ms,
            ttft_ms=serving.ttft_ms(profile, user_rtt_ms, *crossing),
            tail_ttft_ms=serving.tail_ttft_ms(profile, user_rtt_ms, *crossing),
            tpot_ms=profile.tpot_ms,
            circuit=None if row.circuit is None else circuit_ids[row.circuit],
        )


def _hops(study: Study, design: Design, hop_ids: Mapping[LitHop, str]) -> Iterator[Hop]:
    held_gbps: dict[LitHop, float] = defaultdict(float)
    transports: dict[LitHop, list[Transport | None]] = defaultdict(list)
    for circuit in design.circuits:
        layout = design.layouts[circuit.rules.owner or ""] if circuit.rules.kind == "training" else None
        for path in circuit.paths:
            for hop in path.hops:
                held_gbps[hop] += path.gbps
                transports[hop].append(layout.variant.transport if layout else None)
    for hop, hop_id in hop_ids.items():
        yield hop_row(study.scenario, hop, hop_id, held_gbps[hop], transports[hop])


def _circuit(circuit: RoutedCircuit, circuit_id: str, hop_ids: Mapping[LitHop, str]) -> Circuit:
    working = circuit.working()
    paths = [
        Path(
            hops=tuple(hop_ids[hop] for hop in path.hops),
            gbps=path.gbps,
            rtt_ms=path.rtt_ms,
            role="working" if path in working else "spare",
        )
        for path in circuit.paths
    ]
    rules = circuit.rules
    return Circuit.model_validate(
        {
            "id": circuit_id,
            "workload": rules.owner,
            "kind": rules.kind,
            "traffic_class": rules.traffic_class,
            "from": circuit.a,
            "to": circuit.b,
            "gbps": circuit.gbps,
            "survive_fraction": rules.survive_fraction,
            "paths": paths,
        }
    )
