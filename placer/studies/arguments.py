"""Checking a study's arguments. A wrong type of input is a TypeError, and a bad value a ScenarioError."""

from collections.abc import Mapping
from numbers import Real
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from placer.errors import Fault, ReadError, ScenarioError
from placer.loader.conversions import in_usd
from placer.readers import values
from placer.readers.numbers import Foreign, Notation
from placer.scenario.base import from_numpy
from placer.scenario.model import Scenario
from placer.scenario.settings import SolverSettings

Section = TypeVar("Section", bound=BaseModel)


def refusal(
    name: str | None, message: str, hint: str | None = None, file: str | None = None
) -> ScenarioError:
    return ScenarioError([Fault(file, None, name, message, hint)])


def require_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise refusal(name, f"must be a whole number, {least} or more; found {value!r}")


def require_fraction(name: str, value: object, usual: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise refusal(name, f"must be from 0 to 1, such as {usual} for {usual:.0%}; found {value!r}")


def require_money(scenario: Scenario, name: str, value: object) -> float | None:
    """In the unit that `name` ends in, from a number or from text such as `€400M`."""
    if value is None:
        return None
    try:
        read = values.number(value, Notation(groups=frozenset(",")), name.replace("-", "_"))
        amount_usd: float = in_usd(read, scenario.economics.usd_per)[0] if isinstance(read, Foreign) else read
    except ReadError as error:
        raise refusal(name, error.message, error.hint or "write it as 2.5e9, $400M or €400M") from None
    if amount_usd < 0:
        raise refusal(name, f"must be a number, 0 or more; found {value!r}")
    return amount_usd


def solver_settings(time_limit_s: float | None, gap: float | None) -> dict[str, float]:
    """Those that are given."""
    asked = {"time_limit_s": time_limit_s, "gap": gap}
    given = {name: from_numpy(each) for name, each in asked.items() if each is not None}
    validated(SolverSettings, given)
    return {name: float(value) for name, value in given.items()}


def validated(section: type[Section], given: Mapping[str, object]) -> Section:
    """Arguments that stand for a section of the scenario, held to its rules."""
    try:
        return section.model_validate(given, strict=True)
    except ValidationError as error:
        detail = error.errors()[0]
        raise refusal(str(detail["loc"][0]), detail["msg"].removeprefix("Input ")) from None
