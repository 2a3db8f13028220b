"""The commands that study finished plans."""

from pathlib import Path
from typing import Annotated

import typer

from placer.cli.options import PlanPath, Settings

commands = typer.Typer()

Folder = Annotated[Path | None, typer.Option("-o", "--output", metavar="DIR", help="Write every table here.")]
Period = Annotated[str | None, typer.Option(metavar="P", help="The period to show; the last if left out.")]
Future = Annotated[
    str | None, typer.Option(metavar="ID", help="The future to show; the likeliest if left out.")
]


@commands.command()
def drill(
    plan: PlanPath,
    output: Folder = None,
    rate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Replace an assumption, such as repair_hours=24. Repeatable."
        ),
    ] = None,
    pairs: Annotated[int, typer.Option(metavar="N", min=0, help="How many pairs of failures to list.")] = 20,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scenario, in place of the one saved in the plan.")
    ] = None,
    settings: Settings = None,
    period: Period = None,
    future: Future = None,
) -> None:
    """Fail each part of a plan, and price a year of failures."""
    from placer.cli import plan_studies

    subject = plan_studies.plan_and_scenario(plan, scenario, settings or [])
    plan_studies.drill_command(*subject, rate or [], pairs, output, (period, future))


@commands.command()
def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A plan.json.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another. Differences are B less A.")],
    output: Folder = None,
    period: Period = None,
    future: Future = None,
) -> None:
    """Show what differs between two plans, and what it costs."""
    from placer.cli import plan_studies

    plan_studies.compare_command(a, b, output, (period, future))
