"""The traffic that a scenario states or implies, each stream with the rules that its circuits follow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from placer.physics import fleet
from placer.physics.instance import precision_of, served_bytes
from placer.scenario.base import CircuitKind
from placer.scenario.model import Scenario
from placer.scenario.workloads import Flow, Inference, TrafficClass, Training, Workload

CHECKPOINT_BYTES_PER_PARAMETER = 14


@dataclass(frozen=True)
class ServiceLevel:
    kind: CircuitKind
    owner: str | None
    """The workload or flow; uplinks have none."""
    survive_fraction: float
    max_rtt_ms: float | None
    growth_factor: float
    traffic_class: TrafficClass
    provider_diverse: bool
    weight: float
    """What 1 Gb/s held counts against a hop: below 1 only where its class is oversubscribed."""
    avoid_tags: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Transfer:
    """Traffic between two ends, each a node or a workload, divided in proportion to IT MW."""

    sla: ServiceLevel
    source: str
    target: str
    gbps: float
    """At its peak."""
    burst_gbps: float = 0
    """The part of that which burst rights may carry."""
    burst_hours_per_year: float = 0
    source_period: int | str | None = None
    """For a move: the period whose placement of the source counts."""
    to_each: bool = False
    """Every campus of the target gets all of it. The source is divided as ever."""

    @property
    def has_steady_part(self) -> bool:
        return self.gbps > self.burst_gbps


def _rules(
    scenario: Scenario,
    kind: CircuitKind,
    owner: Workload | Flow | None,
    traffic_class: TrafficClass,
    *,
    max_rtt_ms: float | None = None,
    growth_factor: float = 1,
    busy_fraction: float = 0,
    ends: Iterable[str] = (),
) -> ServiceLevel:
    """`ends` may name other workloads whose data it carries."""
    policy, workloads = scenario.policy, scenario.index.workloads
    concerned = [*([owner] if owner else []), *(workloads[end] for end in ends if end in workloads)]
    survive = getattr(owner, "survive_fraction", None)
    diverse = getattr(owner, "provider_diverse", None)
    backend = traffic_class == "backend"
    ratio = policy.backend_oversubscription if backend else policy.frontend_oversubscription
    return ServiceLevel(
        kind=kind,
        owner=owner.id if owner else None,
        survive_fraction=policy.survive_fraction if survive is None else survive,
        max_rtt_ms=max_rtt_ms,
        growth_factor=max(growth_factor, owner.growth_factor if owner else 1),
        traffic_class=traffic_class,
        provider_diverse=policy.provider_diverse if diverse is None else diverse,
        # No sharing can squeeze a stream below its mean rate.
        weight=max(1 / ratio, busy_fraction),
        avoid_tags=frozenset(tag for each in concerned for tag in each.avoid_tags),
    )


def training_rules(scenario: Scenario, job: Training) -> ServiceLevel:
    return _rules(scenario, "training", job, "backend", max_rtt_ms=job.max_rtt_ms)


def kv_rules(scenario: Scenario, service: Inference) -> ServiceLevel:
    return _rules(scenario, "kv", service, "backend", busy_fraction=service.utilisation or 1)


def uplink_rules(scenario: Scenario) -> ServiceLevel:
    return _rules(scenario, "uplink", None, "frontend")


def transfers(scenario: Scenario) -> list[Transfer]:
    found = [_flow(scenario, flow) for flow in scenario.flows]
    found += [_checkpoint(scenario, job, job.checkpoint_to) for job in scenario.training if job.checkpoint_to]
    for workload in (*scenario.training, *scenario.inference):
        if workload.telemetry_to and workload.telemetry_gbps_per_1000_gpus:
            gbps = (
                workload.telemetry_gbps_per_1000_gpus
                * max(fleet.least(scenario, workload, lambda _: 1))
                / 1000
            )
            sla = _rules(scenario, "telemetry", workload, "frontend", ends=[workload.telemetry_to])
            found.append(Transfer(sla, workload.id, workload.telemetry_to, gbps))
    for each in scenario.handovers:
        sla = _rules(scenario, "move", scenario.index.workloads[each.target], "backend", ends=[each.source])
        found.append(Transfer(sla, each.source, each.target, each.gbps, source_period=each.source_period))
    found += [each for service in scenario.inference for each in _weights(scenario, service)]
    return [transfer for transfer in found if transfer.gbps > 0]


def without_transfers(scenario: Scenario) -> Scenario:
    """An unchecked copy with the same work, and none of the traffic that `transfers` lists."""
    jobs = dict.fromkeys(("checkpoint_to", "telemetry_to"))
    services = dict.fromkeys(("telemetry_to", "expert_shards_from", "max_staleness_s"))
    silent = scenario.model_copy(
        update={
            "flows": (),
            "handovers": (),
            "training": tuple(each.model_copy(update=jobs) for each in scenario.training),
            "inference": tuple(each.model_copy(update=services) for each in scenario.inference),
        }
    )
    assert not transfers(silent), "a bound would count a kind of transfer twice"
    return silent


def _weights(scenario: Scenario, service: Inference) -> Iterator[Transfer]:
    """What each campus of a service fetches: shards of experts, and a learner's latest weights."""
    llm = scenario.index.llms[service.llm]
    if service.expert_shards_from and service.expert_shard_deadline_s:
        weight_bytes = max(each.weight_bytes for each in fleet.profiles(scenario, service).values())
        gbit = llm.expert_parameters * service.expert_shard_fraction * weight_bytes * 8 / 1e9
        sla, gbps = (
            _rules(scenario, "expert_shards", service, "backend"),
            gbit / service.expert_shard_deadline_s,
        )
        yield Transfer(sla, service.expert_shards_from, service.id, gbps, to_each=True)
    if (job := service.rollouts_for or "") in scenario.index.training and service.max_staleness_s:
        accelerators = [scenario.index.accelerators[name] for name in service.accelerators]
        gbit = max(served_bytes(llm, precision_of(service, each)) for each in accelerators) * 8 / 1e9
        sla = _rules(scenario, "weights", service, "backend", ends=[job])
        yield Transfer(sla, job, service.id, gbit / service.max_staleness_s, to_each=True)


def _flow(scenario: Scenario, flow: Flow) -> Transfer:
    workloads = scenario.index.workloads
    # A workload's growth is that of all its traffic, so it reaches the flows at its ends.
    growth = max(
        (workloads[end].growth_factor for end in (flow.from_, flow.to) if end in workloads), default=1
    )
    sla = _rules(
        scenario,
        "flow",
        flow,
        flow.traffic_class,
        max_rtt_ms=flow.max_rtt_ms,
        growth_factor=growth,
        ends=(flow.from_, flow.to),
    )
    peak_gbps = max(flow.gbps, flow.peak_gbps or 0)
    return Transfer(
        sla,
        flow.from_,
        flow.to,
        peak_gbps,
        peak_gbps - flow.gbps,
        12 * (flow.peak_hours_per_month or 0),
        to_each=flow.each_campus,
    )


def _checkpoint(scenario: Scenario, job: Training, replica: str) -> Transfer:
    assert job.checkpoint_interval_s, "the loader requires it with checkpoint_to"
    size_gb = (
        job.checkpoint_gb or scenario.index.llms[job.llm].parameters * CHECKPOINT_BYTES_PER_PARAMETER / 1e9
    )
    deadline_s = job.checkpoint_deadline_s or job.checkpoint_interval_s
    sla = _rules(
        scenario,
        "checkpoint",
        job,
        "backend",
        busy_fraction=deadline_s / job.checkpoint_interval_s,
        ends=[replica],
    )
    return Transfer(sla, job.id, replica, size_gb * 8 / deadline_s)
