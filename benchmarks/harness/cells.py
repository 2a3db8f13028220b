"""Figures as the cells of a Markdown table."""

from collections.abc import Sequence

Row = dict[str, str]
"""By column."""
NONE = "–"


def seconds(value: float | None) -> str:
    return NONE if value is None else f"{value:.1f} s"


def percent(fraction: float | None) -> str:
    return NONE if fraction is None else f"{fraction:.3%}"


def millions(usd: float | None) -> str:
    return NONE if usd is None else f"{'-' * (round(usd, -4) < 0)}${abs(usd) / 1e6:,.2f}M"


def dollars(usd: float | None) -> str:
    return NONE if usd is None else f"${usd:,.0f}"


def gigabytes(value: float) -> str:
    return f"{value:.2f} GB"


def times_sooner(slow_s: float | None, fast_s: float | None) -> str:
    return f"{slow_s / fast_s:.1f}×" if slow_s and fast_s else NONE


def table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, NONE) for c in columns] for row in rows)]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
