"""The commands that say why a plan is as it is."""

from pathlib import Path
from typing import Annotated

import typer

from placer.cli.options import Gap, PlanPath, TimeLimit

commands = typer.Typer()


@commands.command()
def explain(
    plan: PlanPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Write every table here.")
    ] = None,
    why_not: Annotated[
        list[str] | None,
        typer.Option(metavar="CAMPUS", help="Force this campus, and show the difference. Repeatable."),
    ] = None,
    workload: Annotated[
        str | None, typer.Option(metavar="ID", help="With --why-not: force a part of this workload there.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="No re-solves: only what holds with the plan's choices fixed.")
    ] = False,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scenario, in place of the one saved in the plan.")
    ] = None,
    time_limit: TimeLimit = None,
    gap: Gap = None,
) -> None:
    """Say what each limit is worth, or why a campus is not used.

    For a scenario with no plan, it lists the ways out.
    """
    if workload is not None and not why_not:
        raise typer.BadParameter("needs --why-not", param_hint="--workload")
    if quick and (why_not or gap is not None):
        raise typer.BadParameter(
            "solves nothing again, so it excludes --why-not and --gap", param_hint="--quick"
        )
    from placer.cli.explaining import Question, explain_command

    question = Question(why_not or [], workload, quick, time_limit, gap)
    raise typer.Exit(explain_command(plan, scenario, question, output))
