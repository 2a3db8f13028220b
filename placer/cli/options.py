"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be above 0")
    return value


def fraction(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("must be a fraction, such as 0.01 for 1%")
    return value


ScenarioPath = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A YAML or JSON scenario file.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="PATH=VALUE",
        help="Change a value, such as campuses.abilene.power_mw=600. Repeatable.",
    ),
]
PlanPath = Annotated[Path, typer.Argument(metavar="PLAN_JSON", help="A plan.json.")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="S", callback=positive, help="Seconds for the whole command.")
]
Gap = Annotated[
    float | None, typer.Option(metavar="G", callback=fraction, help="Stop at this proven gap: 0.01 is 1%.")
]
Threads = Annotated[int | None, typer.Option(metavar="N", callback=positive, help="The most cores to use.")]
