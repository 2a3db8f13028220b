"""The commands that solve many scenarios."""

from pathlib import Path
from typing import Annotated

import typer

from placer.cli.options import Gap, ScenarioPath, Settings, positive

commands = typer.Typer()

Output = Annotated[
    Path,
    typer.Option(
        "-o", "--output", metavar="DIR", help="Where to write. Runs that it has are not solved again."
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="Runs at a time. By default one for each core, or each Dask thread."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786."),
]
RunLimit = Annotated[float | None, typer.Option(metavar="S", callback=positive, help="Seconds for each run.")]


@commands.command()
def batch(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Scenario files.")],
    output: Output,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: RunLimit = None,
    gap: Gap = None,
    settings: Settings = None,
) -> None:
    """Solve many scenario files, and list them in one table."""
    from placer.cli import studying

    options = studying.options(output, workers, scheduler, time_limit, gap)
    raise typer.Exit(studying.batch(files, settings or [], options))


@commands.command()
def sweep(
    scenario: ScenarioPath,
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="PATH=VALUES",
            help="A list (40,50,60), a range (40:80:10) or factors (x0.8,x1.2). "
            "A * in an id matches many rows. Repeat it for a grid.",
        ),
    ],
    output: Output,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: RunLimit = None,
    gap: Gap = None,
    settings: Settings = None,
) -> None:
    """Solve a scenario for every combination of some values."""
    from placer.cli import reading, studying

    options = studying.options(output, workers, scheduler, time_limit, gap)
    raise typer.Exit(studying.sweep(reading.read_scenario(scenario, settings), vary, options))


@commands.command()
def pareto(
    scenario: ScenarioPath,
    against: Annotated[str, typer.Option(metavar="GOAL", help="efficiency, carbon or protection.")],
    output: Output,
    points: Annotated[
        int | None, typer.Option(metavar="N", help="Levels to spread over the whole range; 7 by default.")
    ] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="VALUES", help="The levels to ask for instead, such as 0.95,0.99.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: RunLimit = None,
    gap: Gap = None,
    settings: Settings = None,
) -> None:
    """Price more efficiency, less carbon or more protection."""
    from placer.cli import reading, studying

    options = studying.options(output, workers, scheduler, time_limit, gap)
    raise typer.Exit(
        studying.pareto(reading.read_scenario(scenario, settings), against, points, levels, options)
    )


@commands.command()
def tornado(
    scenario: ScenarioPath,
    output: Output,
    swing: Annotated[float, typer.Option(metavar="F", help="How far each price moves: 0.25 is 25%.")] = 0.25,
    also: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Move this too, such as 'campuses.*.energy_usd_per_mwh'. Repeatable."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: RunLimit = None,
    gap: Gap = None,
    settings: Settings = None,
) -> None:
    """Show how much the plan rests on each assumed price."""
    from placer.cli import reading, studying

    options = studying.options(output, workers, scheduler, time_limit, gap)
    raise typer.Exit(studying.tornado(reading.read_scenario(scenario, settings), swing, also or [], options))


@commands.command()
def alternatives(
    scenario: ScenarioPath,
    output: Output,
    k: Annotated[int, typer.Option("-k", metavar="K", help="How many plans, the best among them.")] = 4,
    within: Annotated[
        float,
        typer.Option(metavar="F", help="The most extra cost: 0.01 is 1% of the cost without committed GPUs."),
    ] = 0.01,
    max_runs: Annotated[
        int | None, typer.Option(metavar="N", help="The most solves; 10 × K by default.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: RunLimit = None,
    gap: Gap = None,
    settings: Settings = None,
) -> None:
    """Find very different plans that cost nearly the least."""
    from placer.cli import reading, studying

    options = studying.options(output, workers, scheduler, time_limit, gap)
    raise typer.Exit(
        studying.alternatives(reading.read_scenario(scenario, settings), k, within, max_runs, options)
    )
