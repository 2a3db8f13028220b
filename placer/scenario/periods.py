"""Planning periods: years or quarters."""

from typing import Annotated

from pydantic import Field

Year = Annotated[int, Field(ge=1900, le=2200)]
Quarter = Annotated[str, Field(pattern=r"^[0-9]{4}-Q[1-4]$")]
Period = Year | Quarter


def first_month(period: int | str) -> int:
    """Counted from January of the year 0."""
    return 12 * period if isinstance(period, int) else 12 * int(period[:4]) + 3 * (int(period[-1]) - 1)


def months(period: int | str) -> int:
    return 12 if isinstance(period, int) else 3


def last_month(period: int | str) -> int:
    return first_month(period) + months(period) - 1


def containing(month: int, like: int | str) -> int | str:
    """The period that holds a month: a year if `like` is one, else a quarter."""
    return month // 12 if isinstance(like, int) else f"{month // 12}-Q{month % 12 // 3 + 1}"


def following(period: int | str) -> int | str:
    return containing(last_month(period) + 1, period)


def from_text(text: str) -> int | str:
    return int(text) if text.isdigit() else text
