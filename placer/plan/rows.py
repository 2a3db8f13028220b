"""The rows of a plan. Fields beyond the format's core are optional, so that any tool's plan opens."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from placer.scenario.base import CircuitKind, FrozenMap, Stage
from placer.scenario.periods import Period

_PERIOD: TypeAdapter[Period | None] = TypeAdapter(Period | None)


def frozen(value: object) -> object:
    if isinstance(value, dict):
        return FrozenMap({key: frozen(item) for key, item in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, populate_by_name=True)

    @field_validator("*")
    @classmethod
    def _freeze_field(cls, value: object) -> object:
        return frozen(value)

    @model_validator(mode="after")
    def _freeze_unknown_keys(self) -> Self:
        if extra := self.model_extra:
            extra.update({key: frozen(value) for key, value in extra.items()})
        return self


class Provenance(Record):
    """What made the plan. Another tool gives what it can."""

    version: str | None = None
    solver: str | None = None
    solver_version: str | None = None
    settings: Mapping[str, Any] = Field(default_factory=FrozenMap)
    input_sha256: str | None = None


class Cost(Record):
    total_usd_per_year: float
    bound_usd_per_year: float | None = None
    committed_usd_per_year: float | None = None
    items: Mapping[str, float] = Field(default_factory=FrozenMap)
    network_usd_per_year: float | None = None
    network_bound_usd_per_year: float | None = None
    present_value_usd: float | None = None
    bound_present_value_usd: float | None = None
    committed_present_value_usd: float | None = None
    capex_usd: float | None = None
    """All one-off spending, over all periods and not discounted. With futures, it is the expected sum."""
    opex_usd_per_year: float | None = None
    """The cash that it takes to run: no annuity, lost efficiency or price of a broken rule."""


class Dated(Record):
    period: int | str | None = None
    future: str | None = None


class PeriodCost(Dated):
    total_usd_per_year: float
    items: Mapping[str, float] = Field(default_factory=FrozenMap)
    capital_usd: float | None = None
    """The part of `capex_usd` that a budget limits: all but transports and the one-off charges of leases."""
    capex_usd: float | None = None
    opex_usd_per_year: float | None = None


class FutureCost(Record):
    id: str
    probability: float
    present_value_usd: float
    hindsight_present_value_usd: float | None = None
    hindsight_bound_usd: float | None = None
    regret_usd: float | None = None


class CampusUse(Dated):
    id: str
    power_mw: float
    offered_mw: float | None = None
    it_mw: float | None = None
    lon: float | None = None
    lat: float | None = None
    tags: tuple[str, ...] = ()
    open: bool | None = None
    gpus: Mapping[str, int] | None = None
    contracted_mw: float | None = None
    built_it_mw: float | None = None
    """Where buildings have a price."""
    mean_power_mw: float | None = None
    power_mw_by_slice: tuple[float, ...] = ()


class Placement(Dated):
    workload: str
    stage: Stage
    campus: str
    gpus: Annotated[int, BeforeValidator(lambda gpus: 0 if gpus is None else gpus)] = 0
    it_mw: float
    accelerator: str | None = None
    gpus_by_slice: tuple[float, ...] = ()
    """Where they are not `gpus` all day, which is then the most. Preemptible work may use a GPU in part."""

    def gpus_in(self, slice_: int) -> float:
        return self.gpus_by_slice[slice_] if self.gpus_by_slice else self.gpus

    def it_mw_in(self, slice_: int) -> float:
        return self.it_mw * self.gpus_in(slice_) / self.gpus if self.gpus else self.it_mw


class TrainingRun(Dated):
    id: str
    accelerator: str | None = None
    strategy: str
    schedule: str | None = None
    tensor_parallel: int
    pipeline_parallel: int
    expert_parallel: int | None = None
    campuses: tuple[str, ...]
    efficiency: float
    worst_efficiency: float
    min_efficiency: float | None = None
    step_s: float
    tail_step_s: float | None = None
    transport: str | None = None
    jitter_us: float | None = None
    goodput_gbps: float | None = None
    least_goodput_gbps: float | None = None
    least_goodput_no_overlap_gbps: float | None = None
    megatron_efficiency: float | None = None
    tokens_per_s: float | None = None
    """While it runs, like `mfu`."""
    mfu: float | None = None
    useful_fraction: float | None = None
    """Of its time, where it has interruptions."""
    checkpoint_interval_s: float | None = None
    days: float | None = None
    usd_per_year: float | None = None
    """Its share of the plan's cost, with that of the services that make its rollouts."""
    run_usd: float | None = None

    @property
    def degrees(self) -> tuple[int, int, int | None]:
        return self.tensor_parallel, self.pipeline_parallel, self.expert_parallel

    @property
    def degrees_in_words(self) -> str:
        experts = f", EP {self.expert_parallel}" if (self.expert_parallel or 1) > 1 else ""
        return f"TP {self.tensor_parallel}, PP {self.pipeline_parallel}{experts}"


class Serving(Dated):
    demand: str
    service: str | None = None
    prefill_campus: str
    decode_campus: str
    requests_per_s: float
    user_rtt_ms: float
    ttft_ms: float
    tail_ttft_ms: float | None = None
    tpot_ms: float | None = None
    circuit: str | None = None
    prefill_accelerator: str | None = None
    decode_accelerator: str | None = None
    requests_per_s_by_slice: tuple[float, ...] = ()
    """Where the day has slices. Each is at the slice's busiest hour, and `requests_per_s` is the most."""

    def requests_per_s_in(self, slice_: int) -> float:
        return self.requests_per_s_by_slice[slice_] if self.requests_per_s_by_slice else self.requests_per_s


class ServiceCost(Dated):
    id: str
    tokens_per_s: float
    """Of prompts and output together, over the day."""
    usd_per_year: float
    usd_per_million_tokens: float
    usd_per_million_output_tokens: float


class BandUse(Record):
    lit_ghz: float
    reserved_ghz: float


class Channel(Record):
    pair: int
    band: str
    centre_thz: float
    width_ghz: float


class Hop(Dated):
    id: str
    from_: str = Field(alias="from")
    to: str
    routes: tuple[str, ...]
    length_km: float
    gbps: float
    lease: str | None = None
    optic: str | None = None
    line_system: str | None = None
    fiber_pairs: int | None = None
    wavelengths: int
    protection_routes: tuple[str, ...] = ()
    assumed_km: float | None = None
    held_gbps: float | None = None
    rtt_ms: float | None = None
    reach_class: Literal["campus", "metro", "regional"] | None = None
    amplifier_sites: int | None = None
    racks_per_site: int | None = None
    gsnr_db: float | None = None
    margin_db: float | None = None
    bdp_mb: float | None = None
    buffer_mb: float | None = None
    spectrum: Mapping[str, BandUse] = Field(default_factory=FrozenMap)
    channels: tuple[Channel, ...] = ()
    geometry: tuple[tuple[float, float], ...] = ()


class Path(Record):
    hops: tuple[str, ...]
    gbps: float
    rtt_ms: float
    role: Literal["working", "spare"]
    handoffs: int | None = None


class Circuit(Dated):
    id: str
    workload: str | None = None
    kind: CircuitKind | None = None
    traffic_class: Literal["backend", "frontend"] | None = None
    from_: str = Field(alias="from")
    to: str
    gbps: float
    survive_fraction: float
    paths: tuple[Path, ...]


class Burst(Dated):
    """Gb/s of a flow's peak that a burst right carries between two nodes."""

    flow: str
    right: str
    from_: str = Field(alias="from")
    to: str
    gbps: float


class RuleValue(Dated):
    id: str
    value: float
    at_most: float | None = None
    at_least: float | None = None
    unit: str | None = None
    usd_per_year: float | None = None
    """What breaking it costs, where it has a price."""


OfferKind = Literal["wavelength", "mofn", "dark_lease", "iru", "build", "burst_right"]
OrderKind = Literal[
    OfferKind,
    "campus",
    "power",
    "building",
    "gpus",
    "optics",
    "line_system",
    "switches",
    "ports",
    "transport",
    "racks",
    "site",
]


class Order(Dated):
    """What to add for a period. Its `future` is null where every future has it."""

    kind: OrderKind
    subject: str
    item: str | None = None
    routes: tuple[str, ...] = ()
    provider: str | None = None
    quantity: float
    unit: str
    lead_time_months: float
    order_by: str | None = None
    slack_months: float | None = None
    critical: bool = False
    one_off_usd: float | None = None
    usd_per_year: float | None = None
    note: str | None = None

    @field_validator("period")
    @classmethod
    def _in_the_calendar(cls, period: int | str | None) -> int | str | None:
        """The checker does not read orders, and the schedule counts their months."""
        try:
            return _PERIOD.validate_python(period, strict=True)
        except ValidationError:
            raise PydanticCustomError("period", "must be a year or a quarter such as 2027-Q3") from None


class Requirement(Dated):
    """A line of a request for quotes. It has no prices, so that it can be sent as it is."""

    provider: str
    kind: OfferKind
    offer: str
    from_: str = Field(alias="from")
    to: str
    routes: tuple[str, ...]
    length_km: float
    quantity: float
    unit: str
    wavelength_gbps: float | None = None
    order_by: str | None = None
    in_service_by: str | None = None
    needed_until: str | None = None
    in_use: tuple[str, ...] = ()
    lead_time_months: float | None = None
    term_years: float | None = None
    diversity: tuple[str, ...] = ()
    diverse_from: tuple[str, ...] = ()
    rtt_ms: float | None = None
    max_rtt_ms: float | None = None
    burst_hours_per_month: float | None = None
    avoid_tags: tuple[str, ...] = ()


class BurstOption(Dated):
    """How the plan carries a flow's peak, beside what 95th-percentile billing would do."""

    flow: str
    steady_gbps: float
    peak_gbps: float
    peak_hours_per_month: float
    owned_gbps: float
    owned_usd_per_year: float
    rights_gbps: float
    rights_usd_per_year: float
    p95_billed_gbps: float
    p95_usd_per_year: float | None = None
    p95_steady_usd_per_year: float | None = None
    p95_uncarried_tb_per_month: float


class Binding(Record):
    """A limit that stops a workload from being larger."""

    limit: str
    subject: str
    next_100_mw: float | None = None
    """What 100 MW more there added to the size, in a checked plan."""
    next_100_mw_bound: float | None = None
    """The most that they could add."""


class Largest(Record):
    """The size at which the plan runs one workload, in place of the scenario's."""

    workload: str
    size: float
    bound: float
    """No plan has more."""
    unit: str
    given: float | None = None
    """The scenario's own size."""
    by: int | str | None = None
    """The period that was asked about."""
    budget_usd_per_year: float | None = None
    batch_tokens: int | None = None
    given_batch_tokens: int | None = None
    max_batch_tokens: int | None = None
    changes: tuple[str, ...] = ()
    """Each is a PATH=VALUE for `--set`. Together they give the scenario this size."""
    binds: tuple[Binding, ...] = ()


class Relocation(Dated):
    """Work that runs elsewhere in another plan. With one end missing, it grew or shrank."""

    workload: str
    stage: str
    from_: str | None = Field(default=None, alias="from")
    to: str | None = None
    accelerator: str | None = None
    gpus: int = 0
    it_mw: float


class Unheld(Record):
    """The best plan found with nothing held, and how it differs from this one."""

    total_usd_per_year: float
    items: Mapping[str, float] = Field(default_factory=FrozenMap)
    moves: tuple[Relocation, ...] = ()
    routes_added: tuple[str, ...] = ()
    routes_dropped: tuple[str, ...] = ()


class Evaluation(Record):
    """A person's decisions, completed."""

    bound_usd_per_year: float | None = None
    """No plan that keeps them costs less."""
    best: Unheld | None = None


class OrderChange(Dated):
    """What becomes of an earlier plan's order, or one that it did not have."""

    action: Literal["keep", "change", "cancel", "add"]
    kind: OrderKind
    subject: str
    item: str | None = None
    routes: tuple[str, ...] = ()
    quantity: float
    unit: str
    order_by: str | None = None
    was: Literal["planned", "signed", "installed"] | None = None
    earlier_subject: str | None = None
    earlier_period: int | str | None = None
    cancellation_usd: float | None = None
    is_unused: bool = False
    """The plan has no use for it, and cancelling it is not offered or costs more."""
    late_months: int | None = None
    """By which a new order is overdue on the as-of date."""


class Replanning(Record):
    """How the plan stands to an earlier one."""

    moved_bound_it_mw: float | None = None
    """No plan moves less."""
    move_usd_per_it_mw: float | None = None
    moves: tuple[Relocation, ...] = ()
    as_of: str | None = None
    cancellation_usd: float = 0
    unused_usd_per_year: float = 0
    """For what is signed and not in the plan. Neither it nor the cancellations are in the plan's total."""
    orders: tuple[OrderChange, ...] = ()
    fresh: Unheld | None = None
    fresh_moved_it_mw: float | None = None
    fresh_owed_usd_per_year: float = 0
    """The fresh plan's cancellations and unused orders, as a level yearly amount."""
    owed_usd_per_year: float = 0
    """The same for this plan."""


class Finding(Record):
    """A limit that stands in the way of a plan."""

    limit: str
    subject: str
    shortfall: float | None = None
    unit: str | None = None
    message: str
    way: int | None = None
    """The `changes` of all the rows with one number, made together, gave a checked plan."""
    changes: tuple[str, ...] = ()
    """Each is a PATH=VALUE for `--set`."""
    alternatives: tuple["Finding", ...] = ()
    """Any one of them can take this row's place in its way out."""
