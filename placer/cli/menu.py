"""The order in which `placer --help` and the manual list the commands."""

from typing import Any

from typer.core import TyperGroup

MENU = {
    "Prepare a scenario": ("init", "validate", "import", "audit", "schema"),
    "Make a plan": ("solve", "check", "export", "plot"),
    "Study a plan": ("explain", "drill", "compare"),
    "Solve many times": ("sweep", "batch", "pareto", "tornado", "alternatives"),
    "Other tools": ("estimate", "export-model"),
}


class Menu(TyperGroup):
    # Typer's releases differ in which package the context and the formatter come from.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in MENU.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(limit=200)) for name in names]
                )
