"""`placer solve`, and what any command shares with it that finds one plan and writes its outputs.

Such a command is declared as `solve` is: it takes its own arguments and `SolveOptions`, and gives
`solve_and_write` the function that finds its plan.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from placer import interrupts, setbacks
from placer.cli.options import (
    Gap,
    ScenarioPath,
    Settings,
    TimeLimit,
    grouped,
    option,
    output_option,
    positive,
    read_plan,
    read_scenario,
)
from placer.cli.terminal import Exit, complain, say, show

if TYPE_CHECKING:
    from placer.plan.model import Plan
    from placer.scenario.model import Scenario

commands = typer.Typer()

WRITING_S = 2.0
LEAST_SEARCH_S = 0.5
_EXITS = {"optimal": Exit.OK, "feasible": Exit.OK, "infeasible": Exit.INFEASIBLE, "no_plan": Exit.NO_PLAN}

Search = Callable[..., "Plan"]
"""It takes the keywords of `solver.solve.solve`."""


class Method(StrEnum):
    joint = "joint"
    sequential = "sequential"


@dataclass(frozen=True, kw_only=True)
class SolveOptions:
    output: Annotated[Path, output_option("DIR", "Where to write the plan and its report.")] = Path("out")
    time_limit: TimeLimit = None
    gap: Gap = None
    threads: Annotated[int | None, option("N", "The most cores to use.", callback=positive)] = None
    method: Annotated[
        Method, option("joint|sequential", "With sequential: the cheapest power first, and then the network.")
    ] = Method.joint
    start: Annotated[Path | None, option("PLAN_JSON", "An earlier plan to go on from.")] = None
    settings: Settings = None


@commands.command()
@grouped
def solve(scenario: ScenarioPath, *, options: SolveOptions) -> Exit:
    """Find the least-cost plan, check it and write it.

    Options left out come from the scenario's solver section. Ctrl-C keeps the best plan so far.
    """

    def prepare(read: "Scenario") -> Search:
        from placer.solver.solve import solve

        return partial(solve, read)

    return solve_and_write(scenario, options, prepare)


def solve_and_write(path: Path, options: SolveOptions, prepare: Callable[["Scenario"], Search]) -> Exit:
    """`prepare` reads the command's other input, which it may refuse, and imports the solver.

    Until it returns, a signal ends the command and nothing is written. After that it only ends the search.
    """
    started_s = monotonic()  # before the slow imports, which the time limit covers too
    from placer.cli.progress import keeping, reporting
    from placer.outputs.atomic import writing_to
    from placer.outputs.writing import require_room
    from placer.solver.preload import import_pyomo

    scenario, folder = read_scenario(path, options.settings), options.output
    with writing_to(folder):
        require_room(folder)
    start = read_plan(options.start, "start from") if options.start else None
    import_pyomo()
    search = prepare(scenario)
    limit_s = options.time_limit or scenario.solver.time_limit_s
    left_s = _search_time_s(limit_s, monotonic() - started_s)
    interrupts.defer()
    with (
        reporting(left_s, levelled=bool(scenario.periods)) as report,
        keeping(scenario, folder) as keep,
        setbacks.collected() as met,
    ):
        plan = search(
            time_limit_s=options.time_limit,
            gap=options.gap,
            threads=options.threads,
            method=options.method.value,
            start=start,
            progress=report,
            on_plan=keep,
            spent_s=limit_s - left_s,
        )
    for setback in met:
        complain(f"warning: {setback.message}")
    if not _deliver(plan, folder):
        return Exit.FAULT
    return Exit.INTERRUPTED if plan.interrupted else _EXITS[plan.status]


def _search_time_s(limit_s: float, spent_s: float) -> float:
    left_s = limit_s - spent_s - min(WRITING_S, limit_s / 10)
    # A brief overrun is better than no plan for a scenario that solves at once.
    least_s = min(LEAST_SEARCH_S, limit_s / 2)
    if left_s < least_s:
        complain(f"warning: start-up took {spent_s:.1f} s, and the time limit is {limit_s:g} s")
    return max(left_s, least_s)


def _deliver(plan: "Plan", folder: Path) -> bool:
    """Write before printing, so that a closed pipe cannot cost the plan."""
    from placer.cli.progress import BEST_SO_FAR
    from placer.outputs import summary
    from placer.outputs.writing import receipt, write_outputs

    kept, failures = folder / BEST_SO_FAR, dict[str, Exception]()
    try:
        previous = write_outputs(plan, folder, failures.__setitem__)
    except OSError as error:
        show([summary.renderable(plan)])
        but = f", but for {kept.name}" if kept.is_file() else ""
        where = error.filename or folder
        complain(f"error: {where}: {error.strerror}. The files in {folder} are unchanged{but}.")
        return False
    if plan.cost:
        with suppress(OSError):
            kept.unlink()
    for name, failure in failures.items():
        complain(f"warning: the plan is written, but not its {name} output: {setbacks.described(failure)}")
    if "summary" not in failures:
        show([summary.renderable(plan)])
    say("\n" + "\n".join(receipt(folder, previous)))
    return not failures
