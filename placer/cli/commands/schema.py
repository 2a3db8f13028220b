"""`placer schema`."""

import typer

commands = typer.Typer()
