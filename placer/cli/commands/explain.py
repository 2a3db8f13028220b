"""The commands that say why a plan is as it is."""

import typer

commands = typer.Typer()
