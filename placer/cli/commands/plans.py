"""The commands that study finished plans."""

import typer

commands = typer.Typer()
