"""Every shortcut that a bound, `optimal` or `infeasible` rests on, and the scenario fields that bear on each.

A new field needs a place in `FIELDS`: read each assumption below, and mend those that the field breaks.
`benchmarks/claims` compares solves with and without the shortcuts.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Literal

from placer.scenario.base import Frozen, Row
from placer.scenario.catalog import (
    Accelerator,
    CatalogRow,
    DailyShape,
    Equipment,
    Fiber,
    LineSystem,
    Llm,
    Optic,
    Switch,
    Transport,
)
from placer.scenario.ground import CandidateRoutes, Hazard, Laterals, SharedRisk
from placer.scenario.model import Future, Handover, Scenario, Snapshot
from placer.scenario.rules import Rule, Term
from placer.scenario.settings import Economics, Policy, SolverSettings
from placer.scenario.sites import BurstRight, Campus, ExistingHop, Junction, Lease, Node, Route, Zone
from placer.scenario.workloads import (
    Demand,
    Flow,
    GpuWorkload,
    Inference,
    Load,
    OnGpus,
    Preemptible,
    Training,
    Workload,
)

# With its shortcut off, a cap is this many times as wide. None at all would leave the big-Ms without a size.
WIDER = 4


class Shortcut(Enum):
    """Its module, how it is switched off, and the assumption under which it loses no plan."""

    OPTIC_DOMINANCE = (
        "solver.candidates.transmissions",
        "dropped",
        "An optic that is no worse in rate, density, price, watts, delay and racks can stand in for another. "
        "It must do so in every period and on every line system that an upgrade links, at the same life "
        "under a capital budget, and at the same delay under a limit on delay spread. What exists stays.",
    )
    MODE_DOMINANCE = (
        "physics.training",
        "dropped",
        "Degrees that lose no more time on any links, in pieces that divide the other's, replace it.",
    )
    USUAL_DEGREES = (
        "physics.parallelism",
        "never",
        "A job that leaves its degrees open takes usual ones. This narrows the claim, and the plan says so. "
        "An open expert degree is any that gives each GPU whole experts; with a measured step, just one.",
    )
    REACH = (
        "solver.candidates.price_bounds",
        "dropped",
        "No path is faster than the shortest chain of routes, or after a failure than the shortest left. "
        "Pairs of ends, and layouts, that miss their limits even so are ruled out.",
    )
    POOLING = (
        "solver.candidates.candidate_hops",
        "dropped",
        "Hops on one path with the same delay and provider act as one, unless growth or oversubscription "
        "sets a limit on each.",
    )
    IDLE_HOPS = (
        "solver.candidates.candidate_hops",
        "never",
        "A hop that no circuit can use is lit only if it exists, or for required routes. It then ends at the "
        "first node where that is free, or goes on to another such route. So is one on a route or a lease "
        "that a rule rewards.",
    )
    GOODPUT_CAP = (
        "solver.model.training",
        "widened",
        "Goodput beyond what the limits need is bought only while it saves more than its optics cost, or is "
        "free: rounded up, there already, under a minimum commitment, lit for another period or future, or "
        "left by oversubscription. The limits need at most 1 Pb/s, or 50 times the least.",
    )
    FLEET_CAP = (
        "solver.model.fleet",
        "widened",
        "GPUs beyond a service's whole demand serve only to make a campus count as used, to spare it a site "
        "charge, to draw the share of a transfer, or to keep a rule. For the last two, only power "
        "limits them. Those of an earlier plan may also stay, so as not to move.",
    )
    EQUIPMENT_CAP = (
        "solver.model.network",
        "widened",
        "A hop needs no more than what exists, and what its circuits could hold and grow to in any period "
        "or future. It takes more only to match what another future orders before it is known, or to keep "
        "a rule: then as much as offsets all else that the rule counts, with what other rules add to that.",
    )
    IDLE_OPTICS = (
        "solver.model.network",
        "never",
        "No optic is lit or chosen, nor a GPU bought where no work can use it, only to draw power for a "
        "rule. "
        "This narrows the claim, and the plan says so.",
    )
    LEAST_HOSTED = (
        "solver.candidates.node_inputs",
        "never",
        "A host that keeps a rule, or is spared a site charge, has 0.1 kW of work, or less where one GPU or "
        "a workload is smaller. This narrows the claim, and the plan says so of a rule.",
    )
    KV_CAP = (
        "solver.model.traffic",
        "never",
        "A KV circuit needs no more than its caches' rate, or the rate that meets TTFT, up to 1 Pb/s. Users "
        "for whom the same paths are in time share one circuit.",
    )
    USER_POOLS = (
        "solver.candidates.users",
        "never",
        "Demand rows with the same choice of campuses act as one. For a bound, users at many distances count "
        "as the nearest of their band.",
    )
    TIGHTENING = (
        "solver.model.capacity",
        "dropped",
        "A circuit has one way through lit routes, and two disjoint ways if any of it must survive. Only a "
        "circuit with spare paths holds more than its rate on one route.",
    )
    CUT_CAPACITY = (
        "solver.candidates.cut_sets",
        "dropped",
        "A route holds no more than full pairs of its densest option, all its leases and what exists. What "
        "must survive fits a cut without its worst route or shared risk.",
    )
    RATE_PRICES = (
        "solver.candidates.price_bounds",
        "with the relaxation",
        "Each Gb/s pays for optics and full pairs over the shortest distance, at the lowest price so far. "
        "So does the spare capacity that the end with fewer routes needs. With a protection switch, spares "
        "pay for fiber only, cut by cut. With no switch and no leases, a short path pays for a whole hop.",
    )
    ROUTE_PRICES = (
        "solver.candidates.aggregation",
        "with the relaxation",
        "A route in use costs its fixed charge and one pair, or half of a lease. Routes in use join the ends "
        "of every circuit, twice if it is protected. Rules count that pair, unless the route has a "
        "lease or an existing hop.",
    )
    SUNK_CREDIT = (
        "solver.candidates.aggregation",
        "with the relaxation",
        "What exists saves at most its annuity as new, and an upgrade the old system's rise in price.",
    )
    LAYOUT_PRICES = (
        "solver.candidates.aggregated_layouts",
        "with the relaxation",
        "A layout costs no less than any of its subtrees, nor than the lightest tree between its groups.",
    )
    PACKING = (
        "solver.model.relaxed_training",
        "with the relaxation",
        "Jobs that lie wholly in a group fit the IT MW of the campuses that they open there. "
        "So do the whole jobs on a campus, and its parts of split ones.",
    )
    NETWORK_RELAXATION = (
        "solver.search.network.relaxation",
        "with the relaxation",
        "No hop is longer than its option's reach, so its routes can share its optics and terminals by the "
        "km; a protected hop's two lines pay half of its optics each. A circuit's paths contain a flow with "
        "no more than the larger of what must survive and what need not on any edge, unless a switch "
        "protects it. What exists is paid for, and is upgraded for nothing.",
    )
    SETTLED_CIRCUITS = (
        "solver.search.placement.decomposition",
        "with the relaxation",
        "Where each workload that could have traffic has one campus, and there are no uplinks, moves "
        "or burst rights, every plan has the same circuits. Unless a rule ties the two, its placement then "
        "costs no less than with no network.",
    )
    RELAXATION = (
        "solver.model.relaxed",
        "dropped",
        "Each period and future has a network of its own, and every rule or cost that is left out can only "
        "raise the cost. Off, it is still used where the whole model is too large.",
    )

    def __init__(
        self,
        module: str,
        switch: Literal["dropped", "widened", "with the relaxation", "never"],
        assumption: str,
    ) -> None:
        self.module, self.switch, self.assumption = module, switch, assumption

    @property
    def is_on(self) -> bool:
        return self not in _off

    def widened(self, cap: float) -> float:
        return cap if self.is_on else WIDER * cap


_off: set[Shortcut] = set()


@contextmanager
def switched_off(*shortcuts: Shortcut) -> Iterator[None]:
    """In this process only, so solve with `threads=1`."""
    added = set(shortcuts) - _off
    _off.update(added)
    try:
        yield
    finally:
        _off.difference_update(added)


S = Shortcut
NONE: tuple[Shortcut, ...] = ()
"""A label, a figure for the outputs, or a rule or cost that every model has in full."""
LOADED: tuple[Shortcut, ...] = ()
"""The loader turns it into other fields, which answer for it."""
_PRICE = (S.NETWORK_RELAXATION, S.RATE_PRICES, S.ROUTE_PRICES, S.LAYOUT_PRICES, S.SUNK_CREDIT, S.GOODPUT_CAP)
_EQUIPMENT_PRICE = (S.OPTIC_DOMINANCE, *_PRICE)
_CAPACITY = (
    S.NETWORK_RELAXATION,
    S.OPTIC_DOMINANCE,
    S.EQUIPMENT_CAP,
    S.CUT_CAPACITY,
    S.RATE_PRICES,
    S.GOODPUT_CAP,
)
_OPTICAL_REACH = (
    S.NETWORK_RELAXATION,
    S.OPTIC_DOMINANCE,
    S.CUT_CAPACITY,
    S.RATE_PRICES,
    S.ROUTE_PRICES,
    S.IDLE_HOPS,
)
_MAP = (
    S.NETWORK_RELAXATION,
    S.REACH,
    S.TIGHTENING,
    S.CUT_CAPACITY,
    S.RATE_PRICES,
    S.ROUTE_PRICES,
    S.LAYOUT_PRICES,
    S.IDLE_HOPS,
)
_DELAY = (S.NETWORK_RELAXATION, S.REACH, S.POOLING, S.RATE_PRICES, S.LAYOUT_PRICES, S.GOODPUT_CAP, S.KV_CAP)
_FAILURES = (
    S.NETWORK_RELAXATION,
    S.REACH,
    S.TIGHTENING,
    S.EQUIPMENT_CAP,
    S.CUT_CAPACITY,
    S.RATE_PRICES,
    S.ROUTE_PRICES,
)
_TRAFFIC = (S.SETTLED_CIRCUITS, S.EQUIPMENT_CAP, S.GOODPUT_CAP, S.FLEET_CAP, S.CUT_CAPACITY, S.ROUTE_PRICES)
_SHARING = (S.NETWORK_RELAXATION, S.POOLING, S.EQUIPMENT_CAP, S.GOODPUT_CAP, S.CUT_CAPACITY, S.RATE_PRICES)
_TIME = (
    S.NETWORK_RELAXATION,
    S.OPTIC_DOMINANCE,
    S.GOODPUT_CAP,
    S.EQUIPMENT_CAP,
    S.IDLE_HOPS,
    S.SUNK_CREDIT,
    S.RELAXATION,
)
_STEP = (S.MODE_DOMINANCE, S.USUAL_DEGREES, S.GOODPUT_CAP, S.LAYOUT_PRICES, S.REACH)
_SERVING = (S.FLEET_CAP, S.KV_CAP, S.USER_POOLS)
_POWER = (S.FLEET_CAP, S.KV_CAP, S.PACKING, S.LAYOUT_PRICES, S.IDLE_HOPS)
_EXISTING = (*_TIME, S.CUT_CAPACITY)
_RULES = (
    S.IDLE_OPTICS,
    S.LEAST_HOSTED,
    S.FLEET_CAP,
    S.EQUIPMENT_CAP,
    S.IDLE_HOPS,
    S.OPTIC_DOMINANCE,
    S.GOODPUT_CAP,
    S.ROUTE_PRICES,
    S.SETTLED_CIRCUITS,
    S.NETWORK_RELAXATION,
    S.RELAXATION,
)
_RESIDENCY = (S.REACH, S.RATE_PRICES, S.LAYOUT_PRICES, S.NETWORK_RELAXATION, S.RELAXATION)
_LEFT_OUT = (S.RELAXATION,)

FIELDS: Mapping[type[Frozen], Mapping[str, tuple[Shortcut, ...]]] = {
    Scenario: {
        "version name warnings assumptions": NONE,
        "periods futures future_known_from snapshots": _TIME,
        # Sections and tables, whose own fields follow.
        "economics policy solver laterals shared_risk campuses zones junctions routes hazards leases "
        "burst_rights existing_hops optics line_systems switches fibers transports accelerators llms "
        "candidate_routes training inference demand loads preemptible daily_shapes flows rules "
        "handovers": NONE,
        "day": (*_SERVING, S.PACKING),
    },
    Snapshot: {"future period scenario": _TIME},
    Future: {"probability": NONE, "changes": _TIME},
    Handover: {"source source_period target gbps": _TRAFFIC},
    Economics: {
        "discount_rate equipment_life_years": _EQUIPMENT_PRICE,
        "capital_budget_usd": (S.OPTIC_DOMINANCE, S.EQUIPMENT_CAP, S.GOODPUT_CAP, S.RELAXATION),
        "handoff_usd_per_gbps_year": (S.POOLING, S.RELAXATION),
        "orders_from usd_per": LOADED,
        "carbon_usd_per_tonne p95_usd_per_gbps_month currency": NONE,
    },
    Policy: {
        "survive_fraction node_diverse accepted_srlgs": _FAILURES,
        "protection_switch": (*_FAILURES, S.OPTIC_DOMINANCE, S.SUNK_CREDIT),
        "provider_diverse": (S.NETWORK_RELAXATION, S.POOLING, S.RELAXATION),
        "spectrum_reserve opt_in": _CAPACITY,
        "uplink_gbps background_gbps_per_mw": _TRAFFIC,
        "backend_oversubscription frontend_oversubscription": _SHARING,
        "margin_db": _OPTICAL_REACH,
        "hubs": _MAP,
        "min_campuses min_hosted_it_mw": (S.FLEET_CAP,),
        "whole_racks": _LEFT_OUT,
        "detour_factor": LOADED,
        "max_campuses carbon_cap_tonnes_per_year objective": NONE,
    },
    SolverSettings: {"time_limit_s gap threads paths_per_circuit": NONE},
    CandidateRoutes: {"backbone neighbours max_km": LOADED},
    Laterals: {
        "count count_at max_km separation_km longest_piece_only one_off_usd_per_km term_years "
        "fixed_usd_per_km_year pair_usd_per_km_year fiber_pairs lead_time_months provider": LOADED
    },
    SharedRisk: {"within_m min_km": LOADED},
    Hazard: {"geometry": LOADED},
    Row: {"id extra": NONE},
    Node: {
        "lon lat": _SERVING,
        "gateway": _TRAFFIC,
        "tags": _RESIDENCY,
        "site_usd_per_year": (S.FLEET_CAP, S.IDLE_HOPS, S.RELAXATION),
    },
    Junction: {"terminates": (S.IDLE_HOPS, S.RELAXATION)},
    Campus: {
        "power_mw pue available_from": _POWER,
        "use": (S.FLEET_CAP,),
        "energy_usd_per_mwh capacity_usd_per_it_mw_year carbon_kg_per_mwh take_or_pay_fraction block_mw "
        "contracted_mw water_l_per_kwh water_m3_per_year zones": (S.OPTIC_DOMINANCE, S.IDLE_HOPS),
        "accelerators": _POWER,
        "build_usd_per_it_mw build_life_years built_it_mw energy_hourly": (S.OPTIC_DOMINANCE, S.IDLE_HOPS),
        "fixed_usd_per_year lead_time_months already_open installed_gpus floor_m2_per_it_mw floor_m2": NONE,
        "cancellation_usd": NONE,
    },
    Zone: {
        "power_mw": (S.OPTIC_DOMINANCE, S.IDLE_HOPS),
        "energy_usd_per_mwh carbon_kg_per_mwh geometry": LOADED,
    },
    Route: {
        "from_ to length_km": (*_MAP, *_DELAY),
        "fiber_pairs available_from": (*_MAP, S.OPTIC_DOMINANCE),
        "pair_usd_per_km_year fixed_usd_per_year term_years one_off_usd pair_one_off_usd_per_km": _PRICE,
        "min_pairs": (S.NETWORK_RELAXATION, S.SUNK_CREDIT, S.RELAXATION),
        "srlg": _FAILURES,
        "tags": _RESIDENCY,
        "provider": (S.NETWORK_RELAXATION, *_LEFT_OUT),
        "rtt_ms": _DELAY,
        "fiber": (*_DELAY, *_OPTICAL_REACH),
        "loss_db amplifier_sites_km": _OPTICAL_REACH,
        "hut_racks rack_usd_per_year": (S.OPTIC_DOMINANCE, S.RELAXATION),
        "lead_time_months": (S.EQUIPMENT_CAP, S.IDLE_HOPS, S.RELAXATION),
        "use": (S.NETWORK_RELAXATION, S.SETTLED_CIRCUITS, S.IDLE_HOPS, S.GOODPUT_CAP, S.RELAXATION),
        "geometry along": LOADED,
        "kind assumption cuts_per_year repair_hours cancellation_usd": NONE,
    },
    Lease: {
        "routes gbps max_count available_from": (*_MAP, S.EQUIPMENT_CAP, S.GOODPUT_CAP),
        "usd_per_year port_capex_usd life_years one_off_usd": _PRICE,
        "term_years lead_time_months min_count": (*_PRICE, S.EQUIPMENT_CAP, S.RELAXATION),
        "provider": (S.NETWORK_RELAXATION, S.POOLING, S.RELAXATION),
        "watts fixed_usd_per_year": (S.NETWORK_RELAXATION, *_LEFT_OUT),
        "kind cancellation_usd": NONE,
    },
    BurstRight: {
        "routes max_gbps available_from": (S.SETTLED_CIRCUITS, S.REACH, S.CUT_CAPACITY, S.ROUTE_PRICES),
        "provider usd_per_gbps_year usd_per_gbps_hour": NONE,
    },
    ExistingHop: {
        "routes from_ protection_routes optic line_system fiber_pairs lease wavelengths until": _EXISTING
    },
    CatalogRow: {"source assumed": NONE},
    Equipment: {
        "life_years": _EQUIPMENT_PRICE,
        "available_from lead_time_months": _TIME,
        "cancellation_usd": NONE,
    },
    Optic: {
        "gbps spacing_ghz fiber_pairs bands on_sale": _CAPACITY,
        "reach_km required_osnr_db baud_gbd max_dispersion_ps_per_nm": _OPTICAL_REACH,
        "dispersion_penalty_db penalty_from_ps_per_nm": _OPTICAL_REACH,
        "capex_usd port_capex_usd": _EQUIPMENT_PRICE,
        "watts": (S.OPTIC_DOMINANCE, S.IDLE_HOPS, S.RELAXATION),
        "latency_us": (S.OPTIC_DOMINANCE, S.POOLING, S.GOODPUT_CAP, S.KV_CAP, S.RELAXATION),
    },
    LineSystem: {
        "bands_ghz": (*_CAPACITY, S.SUNK_CREDIT),
        "max_span_km max_spans noise_figure_db connectors_db max_output_dbm": _OPTICAL_REACH,
        "terminal_capex_usd amplifier_capex_usd": _EQUIPMENT_PRICE,
        "pairs_per_rack": (S.OPTIC_DOMINANCE, S.RELAXATION),
    },
    Switch: {"loss_db": (S.OPTIC_DOMINANCE,), "capex_usd": (S.SUNK_CREDIT, S.RELAXATION)},
    Fiber: {
        "delay_us_per_km": _DELAY,
        "loss_db_per_km dispersion_ps_per_nm_km gamma_per_w_km": _OPTICAL_REACH,
        "pair_usd_per_km_year": LOADED,
    },
    Transport: {
        "capex_usd_per_gbps goodput_fraction half_goodput_rtt_ms": (S.GOODPUT_CAP, S.LAYOUT_PRICES),
        "jitter_us jitter_us_per_rtt_ms": (S.REACH, S.LAYOUT_PRICES),
        "buffer_bdp_fraction": NONE,
    },
    Accelerator: {
        "system_watts idle_draw": (*_POWER, S.IDLE_OPTICS, S.RELAXATION),
        "rack_gpus": _LEFT_OUT,
        "capex_usd": (S.GOODPUT_CAP, S.LAYOUT_PRICES),
        "bf16_tflops fp8_tflops bf16_flops_fraction fp8_flops_fraction sync_gbps hbm_gb hbm_tb_per_s "
        "domain_gpus fp4_tflops fp4_flops_fraction scale_up_gb_per_s scale_out_gbps": (*_STEP, *_SERVING),
    },
    Llm: {
        "parameters active_parameters layers hidden_size heads kv_heads head_size kv_latent_size experts "
        "expert_parameters experts_per_token expert_layers expert_precision window_layers window_tokens "
        "linear_layers linear_state_bytes tied_embedding_parameters": (*_STEP, *_SERVING)
    },
    Workload: {
        "campuses": (S.SETTLED_CIRCUITS, S.CUT_CAPACITY, S.LAYOUT_PRICES),
        "required_campuses": (S.FLEET_CAP,),
        "growth_factor": (S.POOLING, S.OPTIC_DOMINANCE, S.EQUIPMENT_CAP, S.RELAXATION),
        "start end after move_gb move_deadline_hours campus_tags banned_campuses": LOADED,
        "average_draw": (S.FLEET_CAP,),
        "avoid_tags": _RESIDENCY,
    },
    OnGpus: {"accelerator": (*_STEP, *_POWER)},
    Preemptible: {"accelerator gpu_hours_per_day": NONE},
    DailyShape: {"factors": _SERVING},
    GpuWorkload: {
        "llm": (*_STEP, *_POWER),
        "survive_fraction": _FAILURES,
        "provider_diverse": (S.NETWORK_RELAXATION, S.POOLING, S.RELAXATION),
        "telemetry_to telemetry_gbps_per_1000_gpus": _TRAFFIC,
    },
    Training: {
        "gpus gpus_by_accelerator": (*_STEP, S.PACKING),
        "gbps_per_gpu": (S.GOODPUT_CAP, S.EQUIPMENT_CAP, S.LAYOUT_PRICES, S.CUT_CAPACITY, S.MODE_DOMINANCE),
        "batch_tokens sequence_tokens tensor_parallel pipeline_parallel context_parallel expert_parallel "
        "step_s strategies schedules all_reduce optimizer_sharding overlap chunks inner_steps min_efficiency "
        "max_campuses precision interleave micro_batch gradient_bytes tokens_per_s_per_gpu": _STEP,
        "min_efficiency_after_failure": (S.GOODPUT_CAP, S.TIGHTENING, S.EQUIPMENT_CAP, S.RELAXATION),
        "max_rtt_ms max_jitter_us": (S.REACH, S.LAYOUT_PRICES),
        "gpu_value_usd_per_year transports": (S.GOODPUT_CAP, S.LAYOUT_PRICES),
        "max_delay_spread_ms": (S.OPTIC_DOMINANCE, S.RELAXATION),
        "checkpoint_to checkpoint_gb checkpoint_interval_s checkpoint_deadline_s": (*_TRAFFIC, *_SHARING),
        "tokens deadline_days interruptions_per_1000_gpu_days restart_s checkpoint_stall_s": LOADED,
    },
    Inference: {
        "prompt_tokens output_tokens ttft_ms tpot_ms max_user_rtt_ms prefill_tokens_per_s_per_gpu "
        "decode_tokens_per_s_per_gpu precision kv_precision gpus_per_instance prefix_cache_hit": _SERVING,
        "prefill_instance_gpus decode_instance_gpus speculative_tokens speculative_acceptance": _SERVING,
        "utilisation": (*_SERVING, *_SHARING),
        "min_gpus_per_campus survives_campus_loss": (S.FLEET_CAP, S.RELAXATION),
        "expert_shards_from expert_shard_fraction expert_shard_deadline_s max_staleness_s": _TRAFFIC,
        "rollouts_for rollouts_per_sample": (*_TRAFFIC, *_SERVING),
    },
    Term: {"quantity factor campuses tags workloads stages accelerators routes providers": _RULES},
    Rule: {"terms at_most at_least periods slices usd_per_unit_year": _RULES, "firm": NONE},
    Demand: {"service node lon lat requests_per_s hourly utc_offset": _SERVING},
    Load: {"it_mw splittable usd_per_year_at": NONE},
    Flow: {
        "from_ to gbps peak_gbps each_campus": _TRAFFIC,
        "avoid_tags": _RESIDENCY,
        "max_rtt_ms": (S.REACH,),
        "survive_fraction": _FAILURES,
        "growth_factor": (S.POOLING, S.OPTIC_DOMINANCE, S.EQUIPMENT_CAP, S.RELAXATION),
        "traffic_class": _SHARING,
        "provider_diverse": (S.NETWORK_RELAXATION, S.POOLING, S.RELAXATION),
        "start end": LOADED,
        "peak_hours_per_month": NONE,
    },
}
"""By the class that declares them: fields, apart by spaces, and the shortcuts whose assumption they enter."""
