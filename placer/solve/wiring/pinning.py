"""A design's placement and circuits as constants of a model, which leaves only the network to choose."""

import math
from collections.abc import Iterator
from dataclasses import replace

from placer.candidates.horizon import least_fleet
from placer.candidates.router import Router
from placer.candidates.study import Study
from placer.milp.campuses import Campuses
from placer.milp.circuits import Circuit, route_circuit
from placer.network.trails import SLACK_MS
from placer.scenario.workloads import GpuWorkload
from placer.solve.assembly.design import Design, RoutedCircuit


def pin_placement(campuses: Campuses, design: Design) -> None:
    scenario = campuses.study.scenario
    for placed in design.placed:
        workload = scenario.index.workloads[placed.workload]
        campuses.open[placed.campus] = campuses.hosts[placed.workload][placed.campus] = 1
        if isinstance(workload, GpuWorkload):
            campuses.use_gpus(workload, placed.campus, placed.gpus)
            campuses.extra_gpus[workload.accelerator].append(placed.gpus)
        else:
            campuses.draw(workload, placed.campus, placed.it_mw)
    for accelerator, gpus in campuses.extra_gpus.items():
        gpus.append(-least_fleet(scenario, accelerator))


def pin_circuit(campuses: Campuses, design: Design, routed: RoutedCircuit, router: Router) -> Circuit:
    """Where speed counts, working paths stay as fast as they are; so do spares that a job limits."""
    rules, working_ms, fastest_ms = routed.rules, math.inf, 0.0
    if rules.kind == "kv":
        working_ms = max(routed.rtt_ms, min(_spare_ms(campuses.study, design, routed)))
    elif rules.kind == "training":
        job, working_ms = campuses.study.scenario.index.training[rules.owner or ""], routed.rtt_ms
        if job.min_efficiency_after_failure:
            kept_gbps = min(map(routed.gbps_after, (None, *routed.failures)))
            rules = replace(
                rules, survive_fraction=kept_gbps / routed.gbps, max_rtt_ms=routed.paths[-1].rtt_ms
            )
        if job.max_delay_spread_ms is not None:
            rules, fastest_ms = replace(rules, max_rtt_ms=routed.paths[-1].rtt_ms), routed.paths[0].rtt_ms
    lanes = router.lanes(routed.a, routed.b, rules, working_ms)
    usable = [lane for lane in lanes if lane.slowest_ms >= fastest_ms - SLACK_MS]
    circuit = Circuit(rules, routed.a, routed.b, usable, routed.gbps, routed.gbps, 1)
    route_circuit(campuses.model, circuit, working_ms)
    return circuit


def _spare_ms(study: Study, design: Design, routed: RoutedCircuit) -> Iterator[float]:
    """The RTT that the TTFT of each user of a KV circuit leaves room for."""
    service = study.scenario.index.inference[routed.rules.owner or ""]
    for row in design.served:
        if row.circuit is not None and design.circuits[row.circuit] is routed:
            yield study.spare_rtt_ms(service, study.user_rtt_ms[row.demand][row.decode], routed.gbps)
