"""Small seeded scenarios with a pair of features turned on. Power is cheap, so that the network decides."""

import itertools
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

Row = dict[str, Any]
T = TypeVar("T")

OPTIC = {"id": "o800", "gbps": 800, "spacing_ghz": 150, "reach_km": 1000, "capex_usd": 5000}
# Eight channels a pair, so that a few wavelengths fill one.
LINE = {
    "id": "c",
    "bands_ghz": {"C": 1200},
    "max_span_km": 100,
    "terminal_capex_usd": 50_000,
    "amplifier_capex_usd": 25_000,
}
MAPS = (
    ("ab", "bc", "ac"),
    ("ab", "ab", "bc", "ac"),
    ("aj", "bj", "cj", "ab", "bc"),
    ("aj", "aj", "bj", "bj", "bj"),
    ("ab", "ab", "ab"),
    ("ab", "bc", "cj", "aj"),
)
"""The ends of each route. `j` is a junction."""
YEARS = (2027, 2028, 2029)


class Draft:
    """A scenario's input, as features change it."""

    def __init__(self, random: Random) -> None:
        self.random, self.on = random, list[str]()
        ends = self.pick(*MAPS)
        self.names = sorted({name for pair in ends for name in pair} - {"j"})
        self.policy: Row = {"survive_fraction": 0, "spectrum_reserve": 0, "min_hosted_it_mw": 0.05}
        self.economics: Row = {"discount_rate": self.pick(0, 0.1), "equipment_life_years": 5}
        self.campuses = [
            self._node(name) | {"power_mw": 0.9, "pue": 1, "energy_usd_per_mwh": self.pick(2, 5, 20, 60)}
            for name in self.names
        ]
        self.junctions = [self._node("j")] if "j" in "".join(ends) else []
        self.routes = [self._route(number, a, b) for number, (a, b) in enumerate(map(tuple, ends))]
        if self.pick(True, False):
            # Only routes that are alike share a load evenly, which is where price bounds are tight.
            first = {(route["from"], route["to"]): route for route in reversed(self.routes)}
            self.routes = [first[each["from"], each["to"]] | {"id": each["id"]} for each in self.routes]
        self.optics: list[Row] = [dict(OPTIC)]
        self.lines: list[Row] = [dict(LINE)]
        self.load: Row = {"id": "x", "it_mw": 0.1}
        self.flow: Row = {"id": "f", "from": "a", "to": self.pick("b", "b", "x"), "gbps": self.gbps()}
        self.job: Row = {}
        self.service: Row = {}
        self.data: Row = {
            "version": 1,
            "name": "claims",
            "policy": self.policy,
            "economics": self.economics,
            "campuses": self.campuses,
            "junctions": self.junctions,
            "routes": self.routes,
            "optics": self.optics,
            "line_systems": self.lines,
            "loads": [self.load],
            "flows": [self.flow],
        }

    def _node(self, name: str) -> Row:
        return {"id": name, "lon": -97 + 1e-4 * ord(name), "lat": 32}

    def _route(self, number: int, a: str, b: str) -> Row:
        km = self.pick(8, 8, 40) if a + b == "aj" else self.pick(8, 60, 90, 150, 320)
        return {
            "id": f"r{number}",
            "from": a,
            "to": b,
            "length_km": km,
            "pair_usd_per_km_year": self.pick(20, 100, 600),
        }

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def some(self, rows: Sequence[T]) -> list[T]:
        return self.random.sample(rows, self.random.randint(1, len(rows)))

    def gbps(self) -> int:
        return self.pick(500, 1600, 5000, 12_800)

    def add(self, table: str, row: Row) -> Row:
        self.data.setdefault(table, []).append(row)
        return row

    def by_period(self, *options: float) -> dict[int, float]:
        self.turn_on(periods)
        return {year: self.pick(*options) for year in self.data["periods"]}

    def turn_on(self, *features: "Feature") -> None:
        for each in features:
            if each.__name__ not in self.on:
                self.on.append(each.__name__)
                each(self)


Feature = Callable[[Draft], None]
FEATURES: list[Feature] = []


def feature(function: Feature) -> Feature:
    FEATURES.append(function)
    return function


def generate(seed: int, names: Sequence[str] = ()) -> tuple[Row, list[str]]:
    """A scenario's input and its features: those named, or else the seed's own pair and up to two more."""
    random = Random(seed)
    features = [each for each in FEATURES if each.__name__ in names]
    features = features or [*PAIRS[seed % len(PAIRS)], *random.sample(FEATURES, random.choice((0, 1, 2)))]
    draft = Draft(random)
    draft.turn_on(*sorted(features, key=FEATURES.index))
    return {key: value for key, value in draft.data.items() if value != []}, draft.on


# Time


@feature
def periods(d: Draft) -> None:
    d.data["periods"] = list(YEARS[: d.pick(2, 2, 2, 3)])
    d.flow["gbps"] = d.by_period(500, 1600, 5000, 12_800)


@feature
def futures(d: Draft) -> None:
    d.turn_on(periods)
    d.policy["objective"] = d.pick("expected", "expected", "worst_case")
    change = d.pick(
        {"flows.f.gbps.2028": d.gbps()}, {"flows.f.gbps.2028": 20_000}, {"flows.f.to": d.names[-1]}
    )
    d.add("futures", {"id": "one", "probability": 0.6, "changes": {}})
    d.add("futures", {"id": "two", "probability": 0.4, "changes": change})


@feature
def lead_times(d: Draft) -> None:
    d.turn_on(futures)
    for rows in d.some([d.routes, d.routes, d.campuses, d.optics, d.lines]):
        for row in d.some(rows):
            row["lead_time_months"] = 12


@feature
def late_offers(d: Draft) -> None:
    d.turn_on(periods)
    d.pick(*d.routes, d.campuses[-1])["available_from"] = 2028


@feature
def changing_prices(d: Draft) -> None:
    d.optics[0]["capex_usd"] = d.by_period(1000, 5000, 20_000)
    d.lines[0]["terminal_capex_usd"] = d.by_period(10_000, 50_000, 75_000)
    d.pick(*d.routes)["pair_usd_per_km_year"] = d.by_period(20, 900)
    d.pick(*d.campuses)["energy_usd_per_mwh"] = d.by_period(2, 80)


@feature
def budget(d: Draft) -> None:
    low, high = d.pick(0, 150_000, 400_000), 5e6
    d.economics["capital_budget_usd"] = {2027: high, 2028: low} if "periods" in d.on else d.pick(low, high)


# Equipment


@feature
def wider_line(d: Draft) -> None:
    wide = {"id": "cl", "bands_ghz": {"C": 1200, "L": 1200}, "terminal_capex_usd": d.pick(55_000, 80_000)}
    d.lines.append(LINE | wide | {"amplifier_capex_usd": d.pick(25_000, 45_000)})


@feature
def upgrades(d: Draft) -> None:
    d.turn_on(periods, wider_line)
    d.flow |= {"to": "b", "gbps": {2027: 800, 2028: d.pick(8000, 12_800)}}
    if d.pick(True, False):
        d.lines[1]["available_from"] = 2028
    for route in d.pick(d.routes, d.some(d.routes)):
        route["fiber_pairs"] = 1


@feature
def lives(d: Draft) -> None:
    d.turn_on(wider_line)
    for row in (*d.lines, *d.optics):
        row["life_years"] = d.pick(3, 5, 15)


@feature
def rival_optics(d: Draft) -> None:
    traits: tuple[Row, ...] = (
        {"gbps": 400, "spacing_ghz": 75, "capex_usd": 2000},
        {"gbps": 1600, "reach_km": 120, "capex_usd": 9000},
        {"capex_usd": 6000, "life_years": 10},
        {"capex_usd": 5500, "latency_us": 100},
    )
    d.optics.append(OPTIC | {"id": "c-only", "bands": ["C"], "capex_usd": d.pick(3000, 4900)})
    d.optics.append(OPTIC | d.pick(*traits) | {"id": "rival"})


@feature
def late_optic(d: Draft) -> None:
    d.turn_on(periods)
    when = d.pick({"available_from": 2028}, {"lead_time_months": 12})
    d.optics.append(OPTIC | {"id": "next", "capex_usd": 2500} | when)


@feature
def grey_optics(d: Draft) -> None:
    grey = {"id": "grey", "gbps": 800, "reach_km": d.pick(10, 100), "capex_usd": 1500}
    d.optics.append(grey | {"fiber_pairs": d.pick(1, 1, 4)})


@feature
def optic_power(d: Draft) -> None:
    for optic in d.optics:
        optic["watts"] = d.pick(30, 3000, 20_000)


@feature
def gsnr(d: Draft) -> None:
    for optic in (optic for optic in d.optics if "spacing_ghz" in optic):
        optic["required_osnr_db"] = d.pick(22, 25, 27)
    d.pick(*d.routes)["loss_db"] = d.pick(10, 24)


@feature
def reserve(d: Draft) -> None:
    d.policy["spectrum_reserve"] = d.pick(0.2, 0.5)


@feature
def huts(d: Draft) -> None:
    for line in d.lines:
        line["pairs_per_rack"] = d.pick(1, 2)
    d.lines.append(LINE | {"id": "long", "max_span_km": 160, "terminal_capex_usd": 90_000})
    for route in d.some(d.routes):
        route |= d.pick({"hut_racks": d.pick(0, 1, 2)}, {"rack_usd_per_year": 15_000})


# The map and its offers


@feature
def few_pairs(d: Draft) -> None:
    for route in d.routes:
        route["fiber_pairs"] = d.pick(1, 2, 3)


@feature
def route_charges(d: Draft) -> None:
    for route in d.some(d.routes):
        route["fixed_usd_per_year"] = d.pick(0, 30_000)
        route |= {
            "one_off_usd": d.pick(0, 100_000),
            "pair_one_off_usd_per_km": d.pick(0, 1500),
            "term_years": 10,
        }
        route["min_pairs"] = min(d.pick(1, 3), route.get("fiber_pairs", 3))


@feature
def measured_delay(d: Draft) -> None:
    route = d.pick(*d.routes)
    route["rtt_ms"] = route["length_km"] * d.pick(0.011, 0.03)


@feature
def splices(d: Draft) -> None:
    for junction in d.junctions:
        junction["terminates"] = False


@feature
def leases(d: Draft) -> None:
    chains = [[route["id"]] for route in d.routes] + [
        [one["id"], two["id"]]
        for one, two in itertools.combinations(d.routes, 2)
        if len({one["from"], one["to"], two["from"], two["to"]}) == 3
    ]
    for number, routes in enumerate(d.random.sample(chains, 2)):
        offer = {
            "gbps": d.pick(400, 1600),
            "usd_per_year": d.pick(3000, 15_000),
            "port_capex_usd": d.pick(0, 8000),
        }
        d.add("leases", {"id": f"w{number}", "routes": routes, "max_count": d.pick(4, 50), **offer})


@feature
def lease_terms(d: Draft) -> None:
    d.turn_on(leases)
    for lease in d.data["leases"]:
        lease |= {"term_years": d.pick(1, 2, 3), "one_off_usd": d.pick(0, 9000)}
        lease |= {"min_count": d.pick(1, 4, lease["max_count"]), "fixed_usd_per_year": d.pick(0, 20_000)}


@feature
def existing_hops(d: Draft) -> None:
    route = d.pick(*d.routes[:2])
    if "available_from" not in route:
        pairs = min(d.pick(1, 2, 24, 24), route.get("fiber_pairs", 24))
        hop = {"id": "old", "routes": [route["id"]], "fiber_pairs": pairs}
        if "grey_optics" in d.on and route["length_km"] < 10 and pairs >= 4:
            d.add("existing_hops", hop | {"optic": "grey", "wavelengths": 1})
        else:
            d.add(
                "existing_hops",
                hop | {"optic": "o800", "line_system": "c", "wavelengths": pairs * d.pick(1, 4, 8, 8)},
            )


@feature
def running_leases(d: Draft) -> None:
    d.turn_on(leases)
    until = {"until": d.pick(2026, 2027)} if "periods" in d.on else {}
    d.add("existing_hops", {"id": "signed", "lease": "w0", "wavelengths": d.pick(1, 4), **until})


@feature
def required_routes(d: Draft) -> None:
    for route in d.random.sample(d.routes, d.pick(1, 2)):
        route["use"] = "required"


@feature
def banned_route(d: Draft) -> None:
    d.routes[-1]["use"] = "banned"


@feature
def sites(d: Draft) -> None:
    for node in d.some([*d.campuses, *d.junctions]):
        node["site_usd_per_year"] = d.pick(8000, 60_000)


@feature
def providers(d: Draft) -> None:
    for row in (*d.routes, *d.data.get("leases", ())):
        row["provider"] = d.pick("p", "q", "r")


@feature
def handoffs(d: Draft) -> None:
    d.turn_on(providers)
    d.economics["handoff_usd_per_gbps_year"] = d.pick(2, 30)


@feature
def hubs(d: Draft) -> None:
    d.policy["hubs"] = [d.pick(*d.campuses, *d.junctions)["id"]]


# Failures


@feature
def protection(d: Draft) -> None:
    d.policy["survive_fraction"] = d.pick(0.5, 1, 1)


@feature
def protection_switch(d: Draft) -> None:
    d.turn_on(protection)
    d.add("switches", {"id": "sw", "loss_db": 3, "capex_usd": 1000})
    d.policy["protection_switch"] = "sw"
    # Where long routes are dear, it pays to share their spares and protect only the short ones.
    for route in (route for route in d.routes if route["length_km"] > 50 and "changing_prices" not in d.on):
        route["pair_usd_per_km_year"] *= 30
    if "periods" not in d.on:
        d.flow |= {"to": "b", "gbps": d.pick(5000, 12_800, 25_600)}


@feature
def node_diversity(d: Draft) -> None:
    d.turn_on(protection)
    d.policy["node_diverse"] = True


@feature
def provider_diversity(d: Draft) -> None:
    d.turn_on(protection, providers)
    d.policy["provider_diverse"] = True


@feature
def shared_risks(d: Draft) -> None:
    d.turn_on(protection)
    for route in d.random.sample(d.routes, 2):
        route["srlg"] = ["trench"]
    d.policy["accepted_srlgs"] = d.pick([], [], ["trench"])


# Traffic


@feature
def second_flow(d: Draft) -> None:
    ends = {"from": d.pick("b", "x"), "to": d.pick("a", d.names[-1])}
    if ends["from"] != ends["to"]:
        d.add("flows", {"id": "g", "gbps": d.gbps(), "survive_fraction": d.pick(0, 0, 1), **ends})


@feature
def growth(d: Draft) -> None:
    d.pick(d.flow, d.flow, d.load)["growth_factor"] = d.pick(1.5, 4)


@feature
def oversubscription(d: Draft) -> None:
    d.turn_on(second_flow)
    d.policy |= {"frontend_oversubscription": d.pick(2, 4), "backend_oversubscription": d.pick(1, 3)}


@feature
def rtt_limit(d: Draft) -> None:
    d.flow["max_rtt_ms"] = d.pick(1, 2, 4)


@feature
def bursts(d: Draft) -> None:
    d.flow |= {"peak_gbps": 20_000, "peak_hours_per_month": d.pick(5, 100)}
    for number, route in enumerate(d.routes[:2]):
        price = {"usd_per_gbps_year": d.pick(0.5, 6), "usd_per_gbps_hour": 0.002}
        d.add(
            "burst_rights",
            {"id": f"right{number}", "routes": [route["id"]], "max_gbps": d.pick(4000, 30_000), **price},
        )


@feature
def uplinks(d: Draft) -> None:
    for node in d.random.sample([*d.campuses, *d.junctions], d.pick(1, 2)):
        node["gateway"] = True
    d.policy |= d.pick({"uplink_gbps": 900}, {"background_gbps_per_mw": 8000})


@feature
def split_load(d: Draft) -> None:
    d.load |= {"splittable": True, "it_mw": d.pick(0.1, 0.4), "usd_per_year_at": {"a": d.pick(0, 200_000)}}


@feature
def moves(d: Draft) -> None:
    d.turn_on(periods)
    d.add("loads", {"id": "early", "it_mw": 0.1, "end": 2027})
    d.add(
        "loads", {"id": "late", "it_mw": 0.1, "after": "early", "move_gb": 2e7, "campuses": d.some(d.names)}
    )


# Training


def _hardware(d: Draft) -> None:
    d.add("accelerators", {"id": "gpu", "system_watts": 1000, "capex_usd": d.pick(500, 5000)})
    model = {"parameters": 125e9, "layers": 16, "hidden_size": 10_000, "heads": 10}
    d.add("llms", {"id": "llm", **model, "experts": 8, "expert_parameters": 1e11})


@feature
def training(d: Draft) -> None:
    """1 MW, so that it needs two campuses or three."""
    d.turn_on(_hardware)
    d.job |= {"id": "job", "llm": "llm", "accelerator": "gpu", "gpus": 1000, "step_s": 12}
    d.job |= {
        "tensor_parallel": 1,
        "pipeline_parallel": 4,
        "sequence_tokens": 1000,
        "batch_tokens": 1_750_000,
    }
    d.job |= {"min_efficiency": d.pick(0.9, 0.98), "gpu_value_usd_per_year": d.pick(0, 3000, 30_000)}
    d.job |= {"strategies": [d.pick("data", "data", "pipeline")], "overlap": d.pick(True, False)}
    d.add("training", d.job)
    for campus in d.campuses if len(d.campuses) > 2 and d.pick(True, False, False) else ():
        campus["power_mw"] = 0.49


@feature
def open_degrees(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {"pipeline_parallel": None, "max_campuses": 2, "strategies": ["data", "pipeline"]}


@feature
def transports(d: Draft) -> None:
    d.turn_on(training)
    d.add(
        "transports",
        {"id": "near", "capex_usd_per_gbps": 1, "goodput_fraction": 0.95, "half_goodput_rtt_ms": 2},
    )
    far = {"capex_usd_per_gbps": d.pick(5, 60), "goodput_fraction": 0.8, "jitter_us_per_rtt_ms": 10}
    d.add("transports", {"id": "far", **far})
    d.job |= {"transports": d.pick(["near"], ["near", "far"]), "max_jitter_us": d.pick(12, 100)}


@feature
def efficiency_after_failure(d: Draft) -> None:
    d.turn_on(training)
    d.job["min_efficiency_after_failure"] = d.pick(0.8, 0.9)


@feature
def delay_spread(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {"max_delay_spread_ms": d.pick(0.15, 0.5, 1.5), "survive_fraction": d.pick(0.5, 1)}


@feature
def checkpoints(d: Draft) -> None:
    d.turn_on(training)
    d.job |= {
        "checkpoint_to": d.pick("x", *d.names),
        "checkpoint_interval_s": 30,
        "checkpoint_deadline_s": d.pick(3, 30),
    }


@feature
def changing_job(d: Draft) -> None:
    d.turn_on(training, periods)
    d.job |= d.pick({"start": 2028}, {"end": 2027}, {"gpus": {2027: 500, 2028: 1000}})


# Inference


@feature
def inference(d: Draft) -> None:
    """Each request a second takes three GPUs."""
    d.turn_on(_hardware)
    d.service |= {
        "id": "chat",
        "llm": "llm",
        "accelerator": "gpu",
        "prompt_tokens": 2000,
        "output_tokens": 100,
    }
    d.service |= {"prefill_tokens_per_s_per_gpu": 1000, "decode_tokens_per_s_per_gpu": 100}
    d.service |= {"ttft_ms": d.pick(1000, 1000, 265), "tpot_ms": 50, "max_user_rtt_ms": d.pick(0.5, 2, 20)}
    d.add("inference", d.service)
    for name in d.random.sample(d.names, d.pick(1, 2)):
        d.add(
            "demand",
            {"id": f"at-{name}", "service": "chat", "node": name, "requests_per_s": d.pick(3.3, 10, 40)},
        )


@feature
def campus_loss(d: Draft) -> None:
    d.turn_on(inference)
    d.service |= {"survives_campus_loss": True, "max_user_rtt_ms": d.pick(4, 20)}


@feature
def instances(d: Draft) -> None:
    d.turn_on(inference)
    d.service["min_gpus_per_campus"] = d.pick(8, 48)


@feature
def utilisation(d: Draft) -> None:
    d.turn_on(inference)
    d.service |= {"utilisation": 0.5, "ttft_ms": 2000}


@feature
def service_traffic(d: Draft) -> None:
    d.turn_on(inference)
    telemetry = {"telemetry_to": d.pick(*d.names), "telemetry_gbps_per_1000_gpus": d.pick(1000, 200_000)}
    d.service |= d.pick(telemetry, telemetry, {"expert_shards_from": "b", "expert_shard_deadline_s": 1})


@feature
def required_for_a_service(d: Draft) -> None:
    d.turn_on(inference)
    d.service["required_campuses"] = d.pick(d.some(d.names), [d.pick(*d.names)])
    d.policy["min_hosted_it_mw"] = d.pick(0.05, 0.3)


@feature
def gpus_over_time(d: Draft) -> None:
    d.turn_on(inference)
    d.pick(*d.campuses)["installed_gpus"] = {"gpu": d.pick(20, 200)}
    d.data["demand"][0]["requests_per_s"] = d.by_period(0, 10, 40)
    d.data["accelerators"][0] |= {"capex_usd": d.by_period(500, 5000), "lead_time_months": d.pick(0, 12)}


@feature
def gpus_by_future(d: Draft) -> None:
    d.turn_on(futures, inference)
    d.service["start"] = 2028
    d.data["accelerators"][0]["available_from"] = d.pick(2028, 2029)
    for future in d.data["futures"]:
        future["changes"] = future["changes"] | {"accelerators.gpu.available_from": d.pick(2027, 2028)}


# Siting


@feature
def campus_charges(d: Draft) -> None:
    for campus in d.campuses:
        campus |= {"fixed_usd_per_year": d.pick(0, 40_000), "capacity_usd_per_it_mw_year": d.pick(0, 90_000)}
    d.campuses[0]["already_open"] = d.pick(True, False)


@feature
def take_or_pay(d: Draft) -> None:
    d.load["average_draw"] = d.pick(0.5, 1)
    for campus in d.some(d.campuses):
        campus |= {
            "take_or_pay_fraction": d.pick(0.6, 1),
            "contracted_mw": d.pick(0, 0.3),
            "block_mw": d.pick(None, 0.3),
        }


@feature
def zones(d: Draft) -> None:
    d.add("zones", {"id": "z", "power_mw": d.pick(0.95, 1.3) if d.job else d.pick(0.08, 0.15)})
    for campus in d.random.sample(d.campuses, 2):
        campus["zones"] = ["z"]


@feature
def water_and_floor(d: Draft) -> None:
    most_mw = 0.5 if d.job else 0.09
    d.pick(*d.campuses).update(water_l_per_kwh=1, water_m3_per_year=8760 * most_mw)
    d.pick(*d.campuses).update(floor_m2_per_it_mw=1000, floor_m2=1200 * most_mw)


@feature
def carbon(d: Draft) -> None:
    for campus in d.campuses:
        campus["carbon_kg_per_mwh"] = d.pick(50, 600)
    d.economics["carbon_usd_per_tonne"] = d.pick(0, 40)
    d.policy["carbon_cap_tonnes_per_year"] = 4500 if d.job else 700


@feature
def campus_counts(d: Draft) -> None:
    d.policy |= d.pick({"max_campuses": 2 if d.job else 1}, {"min_campuses": 2})
    d.load["splittable"] = d.pick(True, not d.service)


@feature
def pinned_campuses(d: Draft) -> None:
    d.pick(*d.campuses)["use"] = d.pick("required", "required", "banned")


@feature
def pinned_workloads(d: Draft) -> None:
    workload, campus = d.pick(*filter(None, (d.load, d.job))), d.pick(*d.campuses)
    campus["tags"] = ["eu"]
    workload[d.pick("required_campuses", "banned_campuses")] = [campus["id"]]
    if "banned_campuses" not in d.load and d.pick(True, False):
        d.load["campus_tags"] = ["eu"]


PAIRS = list(itertools.combinations(FEATURES, 2))
Random(0).shuffle(PAIRS)
