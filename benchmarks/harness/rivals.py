"""HiGHS and SCIP on the exported model, against `placer solve` on the scenario."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

from benchmarks.harness.bench import CASES, Bench, Section, Solve
from benchmarks.harness.cells import Row, gigabytes, millions, percent, seconds, times_sooner
from benchmarks.harness.process import Run

RIVAL_S = 600
EXPORT_S = 900
RIVALS = {"HiGHS": "highspy", "SCIP": "pyscipopt"}
# Each solver has its own figure for infinity.
NO_BOUND = -1e19


def measure(bench: Bench, name: str) -> list[Row]:
    case, limit_s = CASES[name], bench.limit_s(RIVAL_S)
    own, path = bench.solve(case), bench.place(f"{name}/export") / "model.mps"
    command = ("export-model", bench.scenario(case), "-o", path, "--memory-gb", bench.memory_gb)
    export = bench.run(f"{name}/export", EXPORT_S, "-m", "placer", *command)
    rows = [_own_row(own)]
    if export.code:
        rows.append({"Solver": "`export-model`", "Outcome": export.failure} | _use(export))
        return [{"Scenario": name} | row for row in rows]
    size = re.search(r"Size: (\S+ variables).* (\S+ constraints)", export.out)
    assert size
    rows.append({"Solver": "`export-model`", "Outcome": ", ".join(size.groups())} | _use(export))

    def race(rival: str) -> Row:
        if not find_spec(RIVALS[rival]):
            return {"Solver": rival, "Outcome": f"not run: {RIVALS[rival]} is not installed"}
        done = bench.run(f"{name}/{rival}", limit_s, "-m", "benchmarks.rival", rival.lower(), path, limit_s)
        return {"Solver": rival} | rival_row(done, export.out, own) | _use(done)

    with ThreadPoolExecutor(len(RIVALS)) as pool:
        rows += pool.map(race, RIVALS)
    path.unlink()
    return [{"Scenario": name} | row for row in rows]


def _use(run: Run) -> Row:
    return {"Command": seconds(run.wall_s), "Peak memory": gigabytes(run.peak_gb)}


def _own_row(own: Solve) -> Row:
    found_s = min(own.costs, key=lambda each: each[1])[0] if own.costs else None
    return {
        "Solver": "placer",
        "Outcome": own.run.failure if own.run.code else own.plan["status"],
        "Best cost": millions(own.cost("total")),
        "Own gap": percent(own.gap),
        "Found at": seconds(found_s),
        "placer as cheap at": seconds(None),
        "Sooner": times_sooner(None, None),
    } | _use(own.run)


def rival_row(run: Run, header: str, own: Solve) -> Row:
    found: list[tuple[float, dict[str, Any]]] = [
        (s, json.loads(x)) for s, x in run.lines if x.startswith("{")
    ]
    last = found[-1][1] if found else {}
    outcome = last.get("status") or run.failure
    plans = [(each["objective"], s) for s, each in found if "objective" in each]
    if not plans:
        return {"Outcome": f"no plan; {outcome}"}
    scale = re.search(r"a year = (\d+) x objective \+ ([\d.]+)", header)
    assert scale
    objective = min(plans)[0]
    found_s = min(s for each, s in plans if each <= objective + 1e-9 * abs(objective))
    total_usd = float(scale[1]) * objective + float(scale[2])
    own_s, bound = own.cost_reached_s(total_usd), last.get("bound", NO_BOUND)
    return {
        "Outcome": outcome,
        "Best cost": millions(total_usd),
        "Own gap": percent(max(0, 1 - bound / objective) if bound > NO_BOUND and objective else None),
        "Found at": seconds(found_s),
        "placer as cheap at": seconds(own_s) if own_s else "never",
        "Sooner": times_sooner(found_s, own_s),
    }


AGAINST_RIVALS = Section(
    "Against general solvers",
    f"HiGHS and SCIP get the file from `placer export-model` and {RIVAL_S} s, with default settings, "
    "side by side. Their times include reading the file but not writing it. Their gaps are over that model's "
    "limited candidates, and their solutions are not checked. placer has its target's time limit.",
    measure,
    ("small", "medium", "large", "huge"),
)
