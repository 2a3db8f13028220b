"""`placer export`."""

import typer

commands = typer.Typer()
