"""A seeded scenario like `small`, `medium`, `large` or `huge`, with a home for each of its workloads.

Campuses come in metros of three on a ring. Each job is sized to fit one metro, and each city's requests to
fit what a metro within its reach has left, so there is power for everything.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import networkx as nx
import numpy as np

from benchmarks.backbone import Point, backbone, distance_km, moved
from benchmarks.planting import ACCELERATOR, Homes, Row

# The four files, and a tiny scenario below them. Other sizes lie on straight lines between these.
CAMPUSES = (3, 12, 30, 100, 300, 3000)
JUNCTIONS = (4, 25, 197, 197, 459, 4590)
JOBS = (1, 3, 6, 16, 30, 300)
CITIES = (2, 10, 20, 40, 80, 800)
WIDTH_KM = (1200, 2500, 4200, 4200, 4500, 4500)

CAMPUSES_A_METRO = 3
GPU_MW = 0.002
LAKE_MW = 8
# Of a metro's IT power. The rest is for the data lake, the optics and whole replicas.
MOST_FOR_A_JOB, MOST_FOR_SERVING = 0.75, 0.15
SERVING_SHARE = 0.1
CITY_REACH_KM = 1800  # 18 ms, of the 25 that users allow
FED_JOBS = 3
JOB_CAMPUSES = 4
LLMS = (("llama-3.1-405b", 16, 8192), ("nemotron-4-340b", 8, 4096))
SERVICES = (
    ("chat", "llama-3.1-70b", 2000, 500, 1000, 50, 12000, 3000),
    ("agents", "deepseek-v3", 12000, 600, 4000, 60, 9000, 2500),
)
SERVICE_FIELDS = (
    *("id", "llm", "prompt_tokens", "output_tokens", "ttft_ms", "tpot_ms"),
    *("prefill_tokens_per_s_per_gpu", "decode_tokens_per_s_per_gpu"),
)


@dataclass(frozen=True)
class Metro:
    junction: int
    campuses: list[Row]

    @property
    def it_mw(self) -> float:
        return sum(campus["power_mw"] / campus["pue"] for campus in self.campuses)


@dataclass(frozen=True)
class Draft:
    scenario: Row
    """With its tables inline."""
    homes: Homes
    metros: Sequence[Metro]


def ordinary(campuses: int, seed: int, junctions: int | None, jobs: int | None) -> Draft:
    if not CAMPUSES[0] <= campuses <= CAMPUSES[-1]:
        raise ValueError(f"campuses must be from {CAMPUSES[0]} to {CAMPUSES[-1]}")
    usual_junctions, usual_jobs, cities, width_km = (
        round(np.interp(campuses, CAMPUSES, each)) for each in (JUNCTIONS, JOBS, CITIES, WIDTH_KM)
    )
    metro_count = campuses // CAMPUSES_A_METRO
    junctions, jobs = (
        usual_junctions if junctions is None else junctions,
        usual_jobs if jobs is None else jobs,
    )
    if junctions < max(3, metro_count):
        raise ValueError(f"{campuses} campuses need at least {max(3, metro_count)} junctions")
    if not 1 <= jobs <= metro_count:
        raise ValueError(f"{campuses} campuses have room for 1 to {metro_count} jobs")
    random = Random(f"{campuses} {seed}")
    graph = backbone(random, junctions, width_km)
    metros = _metros(random, graph, campuses, metro_count)
    routes = [
        *_long_haul(random, graph),
        *(row for metro in metros for row in _laterals(random, graph, metro)),
    ]
    job_metros = random.sample(metros, jobs)
    training = [(_job(random, number, metro), metro) for number, metro in enumerate(job_metros)]
    lakes = random.sample([campus["id"] for metro in metros for campus in metro.campuses], 3)
    demand = list(_demand(random, graph, metros, cities))
    scenario = {
        "version": 1,
        "name": f"generated-{campuses}-seed-{seed}",
        "policy": {"survive_fraction": 1, "spectrum_reserve": 0.2},
        "campuses": sorted((c for metro in metros for c in metro.campuses), key=lambda campus: campus["id"]),
        "junctions": [{"id": _junction(n), "lon": p[0], "lat": p[1]} for n, p in graph.nodes(data="point")],
        "routes": [{"id": f"r{number:04}"} | row for number, row in enumerate(routes)],
        "demand": [row for row, _, _ in demand],
        "accelerators": [{"id": ACCELERATOR, "system_watts": 2000, "capex_usd": 45000}],
        "training": [job for job, _ in training],
        "inference": [
            dict(zip(SERVICE_FIELDS, each, strict=True)) | {"accelerator": ACCELERATOR, "max_user_rtt_ms": 25}
            for each in SERVICES
        ],
        "loads": [{"id": "data-lake", "it_mw": LAKE_MW, "campuses": sorted(lakes)}],
        "flows": [
            {"id": f"feed-{job}", "from": "data-lake", "to": job, "gbps": 800, "survive_fraction": 0.5}
            for job in (each["id"] for each, _ in training[:FED_JOBS])
        ],
    }
    return Draft(scenario, _homes(metros, lakes[0], demand, training), metros)


def _homes(
    metros: Sequence[Metro],
    lake: str,
    demand: Sequence[tuple[Row, Metro, float]],
    training: Sequence[tuple[Row, Metro]],
) -> Homes:
    """A demand goes to its metro's roomiest campus, and a job spreads over the room that is left."""
    room_mw = {each["id"]: each["power_mw"] / each["pue"] for metro in metros for each in metro.campuses}
    room_mw[lake] -= LAKE_MW
    homes = Homes({"data-lake": {lake: 1}})

    def roomiest(metro: Metro) -> list[str]:
        return sorted((campus["id"] for campus in metro.campuses), key=lambda campus: -room_mw[campus])

    for row, metro, it_mw in demand:
        campus = roomiest(metro)[0]
        homes.shares[row["id"]] = {campus: 1}
        room_mw[campus] -= it_mw
    for job, metro in training:
        homes.shares[job["id"]] = {each: room_mw[each] for each in sorted(roomiest(metro)[:JOB_CAMPUSES])}
    return homes


def _junction(number: int) -> str:
    return f"j{number:03}"


def _metros(random: Random, graph: nx.Graph, campuses: int, count: int) -> list[Metro]:
    metros = [Metro(junction, []) for junction in random.sample(sorted(graph), count)]
    prices = [random.uniform(52, 93) for _ in metros]
    for number in range(campuses):
        metro = metros[number % count]
        lon, lat = moved(graph.nodes[metro.junction]["point"], *(random.uniform(-35, 35) for _ in range(2)))
        campus = {
            "id": f"c{number:03}",
            "lon": lon,
            "lat": lat,
            "power_mw": random.choice((60, 80, 120, 150, 200, 300)),
            "energy_usd_per_mwh": round(prices[number % count] + random.uniform(-6, 6), 1),
            "pue": random.choice((1.15, 1.2, 1.25)),
            "fixed_usd_per_year": random.randint(4, 14) * 1_000_000,
            "carbon_kg_per_mwh": random.randrange(80, 600, 10),
        }
        metro.campuses.append(campus)
    return metros


def _route(a: str, b: str, km: float, pairs: int, pair_usd: int, fixed_usd_per_km: int) -> Row:
    return {
        "from": a,
        "to": b,
        "length_km": km,
        "fiber_pairs": pairs,
        "pair_usd_per_km_year": pair_usd,
        "fixed_usd_per_year": round(km * fixed_usd_per_km),
    }


def _long_haul(random: Random, graph: nx.Graph) -> Iterator[Row]:
    for a, b, edge in graph.edges(data=True):
        pairs, pair_usd = random.choice((12, 24, 48, 96)), random.randrange(200, 600, 10)
        row = _route(_junction(a), _junction(b), edge["km"], pairs, pair_usd, 1200)
        yield row | ({"srlg": f"trench-{_junction(edge['trench'])}"} if "trench" in edge else {})


def _laterals(random: Random, graph: nx.Graph, metro: Metro) -> Iterator[Row]:
    """Each campus reaches the metro's junction, and the campus before it or else the next junction."""
    points: dict[str, Point] = {campus["id"]: (campus["lon"], campus["lat"]) for campus in metro.campuses}
    beyond = min(graph[metro.junction], key=lambda other: graph.edges[metro.junction, other]["km"])
    names, centre = [_junction(beyond), *points], _junction(metro.junction)
    points |= {_junction(each): graph.nodes[each]["point"] for each in (metro.junction, beyond)}
    for before, campus in itertools.pairwise(names):
        for other in (centre, before):
            km = round(max(1.4 * distance_km(points[campus], points[other]), 1), 1)
            if other == names[0]:
                yield _route(campus, other, km, random.choice((24, 48)), random.randrange(300, 500, 10), 3000)
            else:
                pairs = random.choice((72, 144, 432))
                yield _route(campus, other, km, pairs, random.randrange(800, 1600, 10), 2500)


def _job(random: Random, number: int, metro: Metro) -> Row:
    llm, stages, sequence_tokens = random.choice(LLMS)
    room_mw = MOST_FOR_A_JOB * metro.it_mw - LAKE_MW
    gpus = min(int(random.uniform(0.75, 1) * room_mw / GPU_MW), 192_000) // 512 * 512
    return {
        "id": f"train{number:02}",
        "llm": llm,
        "accelerator": ACCELERATOR,
        "gpus": gpus,
        "tensor_parallel": 8,
        "pipeline_parallel": stages,
        "sequence_tokens": sequence_tokens,
        "batch_tokens": gpus * random.choice((1024, 2048)),
        "min_efficiency": random.choice((0.9, 0.95)),
        "max_campuses": JOB_CAMPUSES,
        "max_rtt_ms": random.choice((12, 20, 30)),
        "survive_fraction": random.choice((0.5, 1)),
    }


def _demand(
    random: Random, graph: nx.Graph, metros: Sequence[Metro], cities: int
) -> Iterator[tuple[Row, Metro, float]]:
    """Each row with its metro and its IT MW."""
    homes = [metros[number % len(metros)] for number in range(cities)]
    taken: set[int] = set()
    for metro in homes:
        near = nx.single_source_dijkstra_path_length(graph, metro.junction, CITY_REACH_KM, weight="km")
        if not (free := sorted(near.keys() - taken)):
            continue
        taken.add(city := random.choice(free))
        usual_mw = SERVING_SHARE * sum(each.it_mw for each in metros) / cities
        most_mw = MOST_FOR_SERVING * metro.it_mw / homes.count(metro)
        for name, _, prompt, output, _, _, prefill, decode in SERVICES:
            mw = min(usual_mw * random.uniform(0.5, 1.5), most_mw) / len(SERVICES)
            row = {
                "id": f"{name}-{_junction(city)}",
                "service": name,
                "node": _junction(city),
                "requests_per_s": math.floor(mw / GPU_MW / (prompt / prefill + output / decode)),
            }
            yield row, metro, mw
