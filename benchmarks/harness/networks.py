"""Scenarios where the network is the cost, with the textbook model beside placer."""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.harness.bench import HERE, OUTSIDE, Bench, Case, Section, Solve
from benchmarks.harness.cells import Row, dollars, gigabytes, percent, seconds
from benchmarks.harness.process import Run
from benchmarks.harness.rivals import NO_BOUND
from benchmarks.harness.targets import missed

SEEDS = (1, 2)
MEMORY_GB = 2
PROOF_GAP, PROOF_S, PROOFS = 0.0001, 5, 7
NEAR_OPTIMUM = 0.005


def _cases() -> Iterator[Case]:
    yield Case("germany50", OUTSIDE / "sndlib/germany50.json", 60, 0.035, first_plan_s=5, cost_usd=635_000)
    made_up = (
        Case("mesh-small", None, 60, 0.1, cost_usd=29.2e6, campuses=12, kind="mesh"),
        Case("mesh-medium", None, 120, 0.2, cost_usd=85e6, campuses=30, kind="mesh"),
        Case("petabit-small", None, 60, 0.01, campuses=12, kind="petabit"),
        Case("petabit-medium", None, 120, 0.025, campuses=30, kind="petabit"),
    )
    yield from (replace(case, path=HERE / case.name / "scenario.yaml") for case in made_up)
    yield Case("many-flows", HERE / "many-flows/scenario.json", 60, 0.2)
    yield Case("carriers", OUTSIDE / "carriers", 120, 0.1)
    yield from (case.generated(seed, case.kind) for case in made_up for seed in SEEDS)


CASES = {case.name: case for case in _cases()}


def measure(bench: Bench, name: str) -> list[Row] | str:
    path = OUTSIDE / name if name == "pace" else CASES[name].path
    if path and not path.exists():
        return f"`{name}` was skipped, as its files are not here."
    if name == "pace":
        return _steiner_graphs(bench)
    case = CASES[name]
    if name == "carriers":
        from benchmarks import carriers, generate

        case = replace(case, path=generate.write(carriers.scenario(), bench.folder / "scenarios" / name))
    return [_row(bench, case, bench.solve(case))]


def _steiner_graphs(bench: Bench) -> list[Row]:
    with (OUTSIDE / "pace/optima.csv").open(encoding="utf-8") as file:
        optima_usd = {row["file"]: float(row["optimum_usd_per_year"]) for row in csv.DictReader(file)}
    rows, proofs = [], 0
    for name, usd in optima_usd.items():
        path = OUTSIDE / "pace" / name
        case = Case(f"pace-{path.stem}", path, 60, PROOF_GAP, cost_usd=(1 + NEAR_OPTIMUM) * usd)
        solve = bench.solve(case)
        proofs += solve.plan.get("status") == "optimal" and solve.run.wall_s <= PROOF_S
        rows.append(_row(bench, case, solve) | {"Target": f"the optimum is {dollars(usd)}"})
    target, verdict = (
        f"{PROOFS} proven, each in {PROOF_S} s",
        "none" if proofs >= PROOFS else f"only {proofs}",
    )
    return [*rows, {"Scenario": "pace", "Target": target, "Targets missed": verdict}]


def _row(bench: Bench, case: Case, solve: Solve) -> Row:
    command = ("-m", "benchmarks.textbook", bench.scenario(case), solve.limit_s)
    misses = missed(replace(case, memory_gb=MEMORY_GB), solve)
    cost = f"{dollars(case.cost_usd)} and " if case.cost_usd else ""
    return {
        "Scenario": case.name,
        "Target": f"{cost}{100 * case.gap:g}% in {case.limit_s:g} s",
        "Cost": dollars(solve.cost("total")),
        "`gap`": percent(solve.gap),
        "First plan": seconds(solve.first_plan_s),
        "Command": seconds(solve.run.wall_s),
        "Peak memory": gigabytes(solve.run.peak_gb),
        "Targets missed": solve.run.failure if solve.run.code else ", ".join(misses) or "none",
    } | textbook_row(bench.run(f"{case.name}/textbook", solve.limit_s, *command))


def textbook_row(run: Run) -> Row:
    found = [(s, json.loads(line)) for s, line in run.lines if line.startswith("{")]
    if not found or not found[0][1]["model"]:
        return {"Textbook model": "not applicable" if found else run.failure}
    (built_s, first), (_, last) = found[0], found[-1]
    usd = min((each["objective"] for _, each in found if "objective" in each), default=None)
    bound_usd = last.get("bound", NO_BOUND)
    return {
        "Textbook model": first["model"],
        "Its cost": dollars(usd) if usd is not None else f"no plan; {last.get('status') or run.failure}",
        "Its gap": percent(max(0, 1 - bound_usd / usd) if usd and bound_usd > NO_BOUND else None),
        "Its time": seconds((found[-1][0] if "status" in last else run.wall_s) - built_s),
    }


NETWORKS = Section(
    "Network design",
    "placer has two cores, and its times are of the whole command. Then HiGHS has one thread and the same "
    "limit for the textbook model, and its time leaves out start-up and building the model. An *exact* model "
    "is the same problem as placer's. An *indicative* one has only short hops and two kinds of optic on "
    "each, leaves out the optics' power, and counts a path twice where two of its hops share a risk. So its "
    "solution is not a checked plan, and its gap says nothing of the true optimum. There is no such model "
    "where workloads must be placed. `mesh-12-1` is generated with 12 campuses and seed 1.",
    measure,
    ("pace", *CASES),
)
