"""Many generated scenarios to a row: whether each gets a plan, and whether each reaches its gap."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from benchmarks.harness.bench import CASES, Bench, Case, Section, Solve
from benchmarks.harness.cells import Row, percent, seconds

KINDS = ("ordinary", "full", "few-pairs", "protected", "leases", "periods", "futures")
# By campuses: the case whose time limit and gap hold, the seeds of each kind, and the first plan's target.
SIZES = {12: ("small", 20, 5), 30: ("medium", 20, 10), 100: ("large", 10, 30)}
GAP_SEEDS = 10


def planted(bench: Bench, name: str) -> list[Row]:
    kind, _, campuses = name.rpartition("-")
    like, count, target_s = SIZES[int(campuses)]
    solves = _solves(bench, CASES[like], kind, count, gap=1)
    times_s = {seed: None if solve.run.code else solve.first_plan_s for seed, solve in solves.items()}
    return [{"Kind": kind, "Campuses": campuses} | tally("Plans found", times_s, target_s)]


def gaps(bench: Bench, name: str) -> list[Row]:
    case = CASES[name]
    solves = _solves(bench, case, "ordinary", GAP_SEEDS, gap=case.gap)
    times_s = {seed: solve.gap_reached_s(case.gap) for seed, solve in solves.items()}
    left = [solve.gap for solve in solves.values() if solve.gap is not None]
    row = {"Campuses": str(case.campuses), "Target gap": f"{100 * case.gap:g}%"}
    worst = percent(max(left)) if len(left) == len(solves) else "no plan or no bound"
    return [row | {"Widest gap": worst} | tally("Reached", times_s, case.limit_s)]


def _solves(bench: Bench, like: Case, kind: str, count: int, *, gap: float) -> dict[int, Solve]:
    own = replace(bench)  # or hundreds of plans would be kept for the other sections
    cases = (like.generated(seed, kind) for seed in range(1, count + 1))
    return {case.seed: own.solve(case, f"gap-{gap:g}", "--gap", gap) for case in cases}


def tally(heading: str, times_s: Mapping[int, float | None], target_s: float) -> Row:
    """By seed, with None for never. That counts as slower than any time."""
    ordered_s = sorted(float("inf") if each is None else each for each in times_s.values())
    missed = [seed for seed, each in times_s.items() if each is None or each > target_s]
    median, worst = (
        seconds(each) if each < float("inf") else "never"
        for each in (statistics.median(ordered_s), ordered_s[-1])
    )
    return {
        heading: f"{sum(each is not None for each in times_s.values())} of {len(times_s)}",
        "Median": median,
        "Worst": worst,
        "Target": f"{target_s:g} s",
        "In time": f"{len(times_s) - len(missed)} of {len(times_s)}",
        "Seeds that miss": ", ".join(map(str, missed)) or "none",
    }


PLANTED = Section(
    "A plan wherever one was planted",
    "The time to the first checked plan, with `--gap 1` and limits of 20, 60 and 120 s. The checker has "
    "accepted a plan for each scenario, so every seed should get one, and within the target.",
    planted,
    tuple(f"{kind}-{campuses}" for campuses in SIZES for kind in KINDS),
)
SEEDS = Section(
    "The gap on other seeds",
    f"The time to the target gap, at which each run stops, on seeds 1 to {GAP_SEEDS} of the ordinary kind. "
    "At least 9 of each size should be in time.",
    gaps,
    ("small", "medium", "large"),
)
