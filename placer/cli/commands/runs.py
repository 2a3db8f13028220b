"""The commands that solve many scenarios."""

import typer

commands = typer.Typer()
