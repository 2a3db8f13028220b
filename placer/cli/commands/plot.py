"""`placer plot`."""

import typer

commands = typer.Typer()
