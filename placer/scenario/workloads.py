"""What must run, and the traffic between its parts."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field

from placer.scenario.base import (
    AcceleratorId,
    Amount,
    AtLeastOne,
    AtMost,
    ByPeriod,
    CampusId,
    Count,
    Derived,
    EndId,
    Fraction,
    Frozen,
    FrozenMap,
    Hourly,
    Id,
    Latitude,
    Longitude,
    Needs,
    NodeId,
    Positive,
    PositiveCount,
    Ref,
    Row,
    Share,
    Stage,
    WorkloadId,
)
from placer.scenario.catalog import Precision
from placer.scenario.periods import Period

KvPrecision = Literal["bf16", "fp8"]
Strategy = Literal["data", "pipeline", "local_sgd"]
Schedule = Literal["1f1b", "latency_hiding"]
TrafficClass = Literal["backend", "frontend"]
Measured = Positive | Mapping[AcceleratorId, Positive] | None
"""One rate, or one for each of some accelerators."""


class Workload(Row):
    campuses: Annotated[tuple[CampusId, ...], Field(min_length=1)] | None = None
    """Where it may run; anywhere if left out."""
    growth_factor: AtLeastOne = 1
    """The pairs and bands lit must have channels for this multiple of its traffic."""
    start: Period | None = None
    """Its first period."""
    end: Period | None = None
    """Its last period."""
    after: WorkloadId | None = None
    """The workload whose weights and data it takes over; it starts once that one has ended."""
    move_gb: Annotated[Amount | None, Needs("after")] = None
    """Taken over from `after`; 2 bytes for each parameter of that workload's LLM if left out."""
    move_deadline_hours: Annotated[Positive, Needs("after")] = 24
    average_draw: Share = 1
    """Its mean power over its peak: energy, carbon and water follow the mean."""
    campus_tags: tuple[str, ...] = ()
    """It may run only on campuses that have all of these tags."""
    required_campuses: tuple[CampusId, ...] = ()
    banned_campuses: tuple[CampusId, ...] = ()
    avoid_tags: tuple[str, ...] = ()
    """Its circuits, and flows to or from it, keep off the nodes and routes that have any of these tags."""


class OnGpus(Workload):
    accelerator: AcceleratorId | Annotated[tuple[AcceleratorId, ...], Field(min_length=1)]
    """A row of `accelerators`, or several to choose from: one for a job, and any mix for a service."""

    @property
    def accelerators(self) -> tuple[str, ...]:
        return (
            (self.accelerator,)
            if isinstance(self.accelerator, str)
            else tuple(dict.fromkeys(self.accelerator))
        )

    @property
    def only_accelerator(self) -> str:
        """Of a row that has no choice, such as `on` gives."""
        (only,) = self.accelerators
        return only

    def on(self, accelerator: str | None) -> Self:
        """The row on one of its accelerators. None, as in another tool's plan, stands for the first."""
        chosen = accelerator or self.accelerators[0]
        return self if chosen == self.accelerator else self.model_copy(update=self._on(chosen))

    def _on(self, accelerator: str) -> dict[str, object]:
        return {"accelerator": accelerator}

    @property
    def options(self) -> tuple[Self, ...]:
        return tuple(map(self.on, self.accelerators))

    def measured(self, rate: Measured) -> float | None:
        return rate.get(self.only_accelerator) if isinstance(rate, Mapping) else rate


class GpuWorkload(OnGpus):
    llm: Annotated[Id, Ref("llms")]
    """A row of `llms`."""
    survive_fraction: Fraction | None = None
    """Replaces the policy's."""
    telemetry_to: Annotated[EndId | None, Needs("telemetry_gbps_per_1000_gpus")] = None
    """The node or workload that collects its telemetry."""
    telemetry_gbps_per_1000_gpus: Annotated[Positive | None, Needs("telemetry_to")] = None
    provider_diverse: bool | None = None
    """Replaces the policy's."""


class Training(GpuWorkload):
    gpus: Annotated[PositiveCount, ByPeriod.ZERO, Derived()]
    """If left out: the fewest that train on `tokens` within `deadline_days` at `min_efficiency`."""
    gpus_by_accelerator: Mapping[AcceleratorId, PositiveCount] = Field(default_factory=FrozenMap)
    """Its size on each of several accelerators; worked out like `gpus` if left out."""
    tokens: Positive | None = None
    """To train on, in all. With `deadline_days`, it sizes the job, or tests given `gpus`."""
    deadline_days: Annotated[Positive | None, Needs("tokens")] = None
    batch_tokens: PositiveCount
    """In one step, over all replicas."""
    sequence_tokens: Annotated[PositiveCount, AtMost("batch_tokens")]
    tensor_parallel: PositiveCount | None = None
    """Chosen if left out."""
    pipeline_parallel: PositiveCount | None = None
    """Chosen if left out."""
    context_parallel: PositiveCount = 1
    """GPUs that share one sequence."""
    expert_parallel: PositiveCount | None = None
    """Replicas that share one set of experts, and so stay on one campus; chosen if left out."""
    step_s: Positive | None = None
    """Measured on one campus, on this many GPUs; replaces the estimate."""
    tokens_per_s_per_gpu: Measured = None
    """Measured on one campus; replaces the estimate. Unlike `step_s`, it carries over to another size."""
    strategies: tuple[Strategy, ...] = ("data", "pipeline")
    """Which parallelism may cross between campuses."""
    schedules: Annotated[tuple[Schedule, ...], Field(min_length=1)] = ("1f1b",)
    """Pipeline schedules to choose from."""
    all_reduce: Literal["hierarchical", "flat"] = "hierarchical"
    """`hierarchical` reduces inside each campus first; `flat` is one ring through all the replicas."""
    optimizer_sharding: Literal["campus", "global"] = "campus"
    """`global` saves memory, and sends the weights between campuses as well as the gradients."""
    overlap: bool = True
    """Send gradients in chunks while the backward pass runs."""
    chunks: PositiveCount = 64
    """The pieces in which gradients are sent."""
    inner_steps: PositiveCount = 100
    """Steps between synchronisations, for `local_sgd`."""
    min_efficiency: Share = 0.95
    """The best step time on one campus, over the step time as placed."""
    min_efficiency_after_failure: Share | None = None
    """On what its circuits have left after any one failure."""
    max_campuses: PositiveCount = 4
    max_rtt_ms: Positive | None = None
    """Of each path of its circuits."""
    gbps_per_gpu: Positive | None = None
    """Each of its links holds this for each GPU on its smaller side."""
    gpu_value_usd_per_year: Amount | None = None
    """Prices lost efficiency; one GPU's annuity if left out."""
    precision: Precision = "bf16"
    """Of the arithmetic."""
    interleave: PositiveCount = 1
    """Virtual pipeline stages on each GPU."""
    micro_batch: PositiveCount = 1
    """Sequences in one microbatch."""
    gradient_bytes: Positive = 2
    """For each parameter, between campuses."""
    transports: Annotated[tuple[Id, ...], Ref("transports")] = ()
    """Transports to choose from. With none, goodput is the circuit's rate."""
    max_jitter_us: Annotated[Positive | None, Needs("transports")] = None
    """Of its transport, on each circuit's working paths."""
    max_delay_spread_ms: Amount | None = None
    """Between the RTTs of the fastest and the slowest path of each circuit."""
    checkpoint_to: Annotated[EndId | None, Needs("checkpoint_interval_s")] = None
    """The node or workload that keeps a replica of each checkpoint."""
    checkpoint_gb: Annotated[Positive | None, Needs("checkpoint_to")] = None
    """14 bytes a parameter if left out."""
    checkpoint_interval_s: Positive | None = None
    """For `checkpoint_to` and for interruptions. With only those, the best interval if left out."""
    checkpoint_deadline_s: Annotated[
        Positive | None, Needs("checkpoint_to"), AtMost("checkpoint_interval_s")
    ] = None
    """The interval if left out."""
    interruptions_per_1000_gpu_days: Positive | None = None
    """Each stops the whole job, which goes back to its last checkpoint. Llama 3's H100s had 0.47."""
    restart_s: Annotated[Amount, Needs("interruptions_per_1000_gpu_days")] = 300
    """From an interruption until the job runs again."""
    checkpoint_stall_s: Annotated[Positive, Needs("interruptions_per_1000_gpu_days")] = 10
    """For which each checkpoint stops the job."""

    @property
    def is_measured(self) -> bool:
        return bool(self.step_s or self.measured(self.tokens_per_s_per_gpu))

    def _on(self, accelerator: str) -> dict[str, object]:
        return {"accelerator": accelerator, "gpus": self.gpus_by_accelerator.get(accelerator, self.gpus)}


class Inference(GpuWorkload):
    prompt_tokens: Positive
    """In a mean request."""
    output_tokens: Positive
    """In a mean request."""
    ttft_ms: Positive
    """The most mean time to the first token."""
    tpot_ms: Positive
    """The most time for each output token."""
    max_user_rtt_ms: Amount | None = None
    """From each user to the campus that decodes."""
    prefill_tokens_per_s_per_gpu: Measured = None
    """Measured; replaces the estimate."""
    decode_tokens_per_s_per_gpu: Measured = None
    """Measured; replaces the estimate."""
    precision: Precision | None = None
    """Of the weights; `fp8` where the accelerator has it."""
    kv_precision: KvPrecision = "bf16"
    """Of the KV cache."""
    gpus_per_instance: PositiveCount | None = None
    """For each stage that gives no size of its own."""
    prefill_instance_gpus: PositiveCount | None = None
    """Chosen if left out; 1 where the rate is measured."""
    decode_instance_gpus: PositiveCount | None = None
    """Chosen if left out; 1 where the rate is measured."""
    speculative_tokens: Annotated[int, Field(ge=0, le=16)] = 0
    """Drafted in each decode step, as by multi-token prediction."""
    speculative_acceptance: Annotated[Fraction, Needs("speculative_tokens")] = 0.7
    """The chance that a drafted token is kept, once those before it are."""
    min_gpus_per_campus: PositiveCount = 1
    """The fewest that a stage has wherever it runs, such as one instance."""
    prefix_cache_hit: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of prompt tokens that need no prefill."""
    utilisation: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Sizes GPUs and KV circuits with headroom, and adds the wait in the queue to TTFT."""
    expert_shards_from: Annotated[NodeId | None, Needs("expert_shard_deadline_s")] = None
    """The node from which every campus of the service fetches expert weights."""
    expert_shard_fraction: Annotated[Share, Needs("expert_shards_from")] = 1
    """The share of the experts in one fetch."""
    expert_shard_deadline_s: Annotated[Positive | None, Needs("expert_shards_from")] = None
    """The time allowed for one fetch."""
    survives_campus_loss: bool = False
    """After the loss of any one campus, the others have the GPUs to serve all demand within reach."""
    rollouts_for: Annotated[Id | None, Ref("training"), Needs("max_staleness_s")] = None
    """The job whose samples it makes, in reinforcement learning. Its demand then follows that job's rate."""
    rollouts_per_sample: Annotated[AtLeastOne, Needs("rollouts_for")] = 1
    """Made for each that the job trains on."""
    max_staleness_s: Annotated[Positive | None, Needs("rollouts_for")] = None
    """The time in which each of its campuses gets the job's whole weights."""


class Demand(Row):
    service: Annotated[Id, Ref("inference")]
    """A row of `inference`."""
    node: NodeId | None = None
    """Or give `lon` and `lat`, and users reach the nearest node first."""
    lon: Annotated[Longitude | None, Needs("lat")] = None
    lat: Annotated[Latitude | None, Needs("lon")] = None
    requests_per_s: Annotated[Amount, ByPeriod.ZERO]
    """It may be split between campuses."""
    hourly: Annotated[Id, Ref("daily_shapes")] | Hourly | None = None
    """A row of `daily_shapes`, or 24 factors on `requests_per_s` from local midnight."""
    utc_offset: Annotated[
        float, Field(ge=-12, le=14, multiple_of=0.25), Needs("hourly", is_harmless=True)
    ] = 0
    """Local time less UTC, in hours."""

    @property
    def is_anywhere(self) -> bool:
        """A job's rollouts have no users, and so no place."""
        return self.node is None and self.lon is None


class Load(Workload):
    it_mw: Annotated[Positive, ByPeriod.ZERO]
    splittable: bool = False
    """It may be divided between campuses."""
    usd_per_year_at: Mapping[CampusId, Amount] = Field(default_factory=FrozenMap)
    """The extra cost of hosting all of it at a campus; pro rata when split."""


class Preemptible(OnGpus):
    """Work that can stop at any time, on any owned GPU that is idle."""

    accelerator: AcceleratorId
    """A row of `accelerators`."""
    gpu_hours_per_day: Annotated[Positive, ByPeriod.ZERO]


def stages_of(workload: Workload) -> tuple[Stage, ...]:
    if isinstance(workload, Inference):
        return "prefill", "decode"
    return (
        ("train",)
        if isinstance(workload, Training)
        else ("load",)
        if isinstance(workload, Load)
        else ("preemptible",)
    )


class Decided(Frozen):
    """A row of a person's decisions: a workload runs at a campus."""

    workload: Id
    campus: Id
    gpus: Count | None = None
    it_mw: Amount | None = None
    stage: Stage | None = None
    period: Period | None = None
    accelerator: Id | None = None
    future: Id | None = None


class Flow(Row):
    from_: EndId = Field(alias="from")
    """A node or a workload."""
    to: EndId
    """A node or a workload."""
    gbps: Annotated[Amount, ByPeriod.ZERO]
    """In each direction."""
    each_campus: bool = False
    """Every campus of the workload `to` gets all of `gbps`, and not its share."""
    avoid_tags: tuple[str, ...] = ()
    """It keeps off the nodes and routes that have any of these tags."""
    max_rtt_ms: Positive | None = None
    """Of each path, spare ones too."""
    survive_fraction: Fraction | None = None
    """Replaces the policy's."""
    growth_factor: AtLeastOne = 1
    """The pairs and bands lit must have channels for this multiple of its traffic."""
    traffic_class: TrafficClass = "frontend"
    """Which of the policy's oversubscription limits applies."""
    provider_diverse: bool | None = None
    """Replaces the policy's."""
    peak_gbps: Annotated[Amount | None, ByPeriod.ZERO, Needs("peak_hours_per_month")] = None
    """The rate in its bursts; `gbps` is then the steady rate."""
    peak_hours_per_month: Annotated[float, Field(gt=0, le=730), Needs("peak_gbps")] | None = None
    start: Period | None = None
    """Its first period; it also needs both of its ends to be running."""
    end: Period | None = None
    """Its last period."""
