"""`placer import fiber` and `placer audit`."""

import typer

commands = typer.Typer()
