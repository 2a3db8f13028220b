"""`placer export-model` and `placer generate`."""

import typer

commands = typer.Typer()
