"""`placer export-model`."""

import typer

commands = typer.Typer()
