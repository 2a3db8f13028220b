"""`placer plot`."""

from pathlib import Path
from typing import Annotated

import typer

from placer.cli.options import PlanPath

commands = typer.Typer()


@commands.command()
def plot(
    plan: PlanPath,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .png or .svg file.")],
    period: Annotated[
        str | None, typer.Option(metavar="P", help="Of a build-out; its last if left out.")
    ] = None,
    future: Annotated[str | None, typer.Option(metavar="ID", help="The likeliest if left out.")] = None,
) -> None:
    """Draw a plan's map as PNG or SVG."""
    from placer.cli.terminal import say
    from placer.export.atomic import write_together
    from placer.pictures.canvas import image_bytes
    from placer.plan.files import load_plan
    from placer.scenario.faults import Fault, ScenarioError

    suffix = output.suffix.lower()
    if suffix not in (".png", ".svg"):
        raise ScenarioError([Fault(str(output), None, None, "must end in .png or .svg")])
    figure = load_plan(plan).plot(period=period, future=future)
    try:
        write_together(
            output.parent, {output.name: image_bytes(figure, "png" if suffix == ".png" else "svg")}
        )
    except OSError as error:
        raise ScenarioError(
            [Fault(str(output), None, None, f"cannot be written: {error.strerror}")]
        ) from None
    say(f"Wrote {output}")
