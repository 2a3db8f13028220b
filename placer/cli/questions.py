"""The commands that answer a planner's question with one plan: largest, evaluate and replan."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from placer.cli.options import ScenarioPath, grouped, option, positive, read_plan
from placer.cli.solve import Search, SolveOptions, solve_and_write
from placer.cli.terminal import Exit

if TYPE_CHECKING:
    from placer.scenario.model import Scenario

commands = typer.Typer()


@commands.command()
@grouped
def largest(
    scenario: ScenarioPath,
    workload: Annotated[
        str, typer.Argument(metavar="WORKLOAD", help="The id of a job, a service or a load.")
    ],
    budget_usd_per_year: Annotated[
        str | None, option("X", "The most that the whole plan may cost, such as 2.5e9 or €400M.")
    ] = None,
    by: Annotated[
        str | None, option("DATE", "The period, or a day in it, from which it has that size.")
    ] = None,
    max_batch_tokens: Annotated[
        int | None, option("B", "The most that a job's batch may grow to.", callback=positive)
    ] = None,
    *,
    options: SolveOptions,
) -> Exit:
    """Find the most of one workload that fits, and what stops more.

    That is a job's GPUs, a service's requests or a load's IT MW. --gap holds for the size too.
    """

    def prepare(read: "Scenario") -> Search:
        from placer.loader.resizing import Resizing

        resizing = Resizing(read, workload, by, max_batch_tokens)
        from placer.studies.arguments import require_money
        from placer.studies.largest import find_largest

        return partial(
            find_largest, resizing, require_money(read, "--budget-usd-per-year", budget_usd_per_year)
        )

    return solve_and_write(scenario, options, prepare)


@commands.command()
@grouped
def evaluate(
    scenario: ScenarioPath,
    decisions: Annotated[
        Path, typer.Argument(metavar="DECISIONS", help="A table of workload and campus, or YAML or JSON.")
    ],
    *,
    options: SolveOptions,
) -> Exit:
    """Complete your own decisions, and say what the best plan saves."""

    def prepare(read: "Scenario") -> Search:
        from placer.loader.decisions import read_decisions

        drawn = read_decisions(read, decisions)
        from placer.studies.evaluate import complete_drawn

        return partial(complete_drawn, drawn)

    return solve_and_write(scenario, options, prepare)


@commands.command()
@grouped
def replan(
    scenario: ScenarioPath,
    plan: Annotated[Path, typer.Argument(metavar="PLAN_JSON", help="The earlier plan.")],
    move_usd_per_it_mw: Annotated[
        str | None, option("X", "What moving one IT MW adds to a year's cost. If left out, moves come first.")
    ] = None,
    as_of: Annotated[str | None, option("DATE", "Keep what is signed or installed by then.")] = None,
    *,
    options: SolveOptions,
) -> Exit:
    """Change an earlier plan as little as possible, and price that."""

    def prepare(read: "Scenario") -> Search:
        earlier = read_plan(plan, "follow")
        from placer.studies.arguments import require_money
        from placer.studies.replan import follow, stability

        price = require_money(read, "--move-usd-per-it-mw", move_usd_per_it_mw)
        return partial(follow, read, stability(read, earlier, price, as_of, str(plan)))

    return solve_and_write(scenario, options, prepare)
