"""Each scenario against its targets for time, gap and memory."""

from benchmarks.harness.bench import CASES, Bench, Case, Section, Solve
from benchmarks.harness.cells import Row, gigabytes, percent, seconds

OVERRUN_SHARE, OVERRUN_S = 0.1, 3


def measure(bench: Bench, name: str) -> list[Row]:
    case = CASES[name]
    solve = bench.solve(case)
    run = solve.run
    return [
        {
            "Scenario": name,
            "First plan": seconds(solve.first_plan_s),
            "`gap`": percent(solve.gap),
            "Target gap": f"{100 * case.gap:g}%",
            "Reached at": seconds(solve.gap_reached_s(case.gap)),
            "`network_gap`": percent(solve.plan.get("network_gap")),
            "Limit": f"{solve.limit_s:g} s",
            "Command": seconds(run.wall_s),
            "Overrun": seconds(max(0, run.wall_s - solve.limit_s)),
            "Cores used": f"{run.cpu_s / run.wall_s:.2f}",
            "Peak memory": gigabytes(run.peak_gb),
            "Targets missed": run.failure if run.code else ", ".join(missed(case, solve)) or "none",
        }
    ]


def missed(case: Case, solve: Solve) -> list[str]:
    against = {
        "first plan": (solve.first_plan_s, case.first_plan_s),
        "gap": (solve.gap, case.gap),
        "cost": (solve.cost("total"), case.cost_usd),
        "network gap": (solve.plan.get("network_gap"), case.network_gap),
        "time limit": (solve.run.wall_s, solve.limit_s + max(OVERRUN_S, OVERRUN_SHARE * solve.limit_s)),
        "memory": (solve.run.peak_gb, case.memory_gb),
    }
    return [name for name, (got, most) in against.items() if most is not None and (got is None or got > most)]


TARGETS = Section(
    "Targets",
    "`placer solve` with the target's time limit and otherwise the scenario's own settings. Times count from "
    "the start of the command. A plan that states no `network_gap` misses that target.",
    measure,
    tuple(CASES),
)
