"""Showing the first of a study's rows, for one period and future."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Group, RenderableType

from placer.export.blocks import MOST_ROWS, grid, line
from placer.scenario.faults import Fault, ScenarioError
from placer.studies.row_frames import Dated, When

Row = TypeVar("Row", bound=Dated)


def at(rows: Iterable[Row], when: When) -> list[Row]:
    return [row for row in rows if row.when == when]


def moment_name(when: When) -> str:
    period, future = when
    return f"{period} ({future})" if future else str(period)


def chosen(chances: dict[When, float], period: int | str | None, future: str | None) -> When | None:
    """Of moments in order of time. What is not asked for is the last period, and the likeliest future."""
    left = list(chances)
    for part, (noun, asked) in enumerate((("period", period), ("future", future))):
        if asked is not None:
            known = list(dict.fromkeys(str(when[part]) for when in left if when[part] is not None))
            if str(asked) not in known:
                hint = f"choose from {', '.join(known)}" if known else None
                raise ScenarioError([Fault(None, None, noun, f"there is no {noun} {asked!r} to show", hint)])
            left = [when for when in left if str(when[part]) == str(asked)]
    return [when for when in left if when[1] == max(left, key=chances.__getitem__)[1]][-1] if left else None


def excerpt(
    columns: Sequence[str], rows: Sequence[Sequence[str]], file: str, most: int = MOST_ROWS
) -> RenderableType:
    rest = [line(f"and {len(rows) - most:,} more, which -o writes to {file}", "dim")] * (len(rows) > most)
    return Group(grid(columns, rows[:most], most), *rest)
