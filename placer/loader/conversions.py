"""Values that wait for the whole input: money for its exchange rate, and days for the periods."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from placer.errors import Fault, ReadError
from placer.loader.checks.rows import flatten
from placer.loader.draft import Draft
from placer.readers.numbers import Foreign
from placer.readers.records import UNREADABLE, InputRecord
from placer.readers.units import SHARED_SIGNS
from placer.readers.values import Day
from placer.scenario.base import FrozenMap
from placer.scenario.periods import Period, containing, first_month
from placer.wording import listed


def converted(draft: Draft, periods: tuple[Period, ...], faults: list[Fault]) -> Draft:
    """A copy in USD and periods. The draft stays as typed, so that a change of a rate reaches every price."""
    copy = draft.copy()
    converter = _Converter(copy, periods)
    for rows in (copy.sections, *copy.tables.values()):
        for id, record in rows.items():
            if waiting := [key for key, value in record.values.items() if any(_waiting(value))]:
                rows[id] = record.setting({key: converter.field(record, key) for key in waiting})
    faults += converter.faults.values()
    copy.assumptions += [
        f"Money in {code} counts at {rate:g} USD each." for code, rate in converter.used.items()
    ]
    if converter.early:
        copy.warnings.append(
            f"A date in available_from counts from the start of its period: {listed(converter.early, 3)}."
        )
    return copy


def as_typed(value: Any) -> Any:
    """As a file would give it."""
    return _each(value, str) if any(_waiting(value)) else value


def _waiting(value: Any) -> Iterator[object]:
    if isinstance(value, Foreign | Day):
        yield value
    elif isinstance(value, dict):
        yield from (found for item in value.values() for found in _waiting(item))
    elif (
        isinstance(value, tuple) and value and not isinstance(value[0], tuple)
    ):  # Shapes are long, and hold none.
        yield from (found for item in value for found in _waiting(item))


def _each(value: Any, convert: Any) -> Any:
    if isinstance(value, dict):
        return FrozenMap({key: _each(item, convert) for key, item in value.items()})
    if isinstance(value, tuple):
        return tuple(_each(item, convert) for item in value)
    return convert(value) if isinstance(value, Foreign | Day) else value


class _Converter:
    def __init__(self, draft: Draft, periods: tuple[Period, ...]) -> None:
        economics = draft.sections.get("economics")
        given = economics.values if economics else {}
        self._rates = flatten({key: given[key] for key in given if key.startswith("usd_per")}).get(
            "usd_per", {}
        )
        self._like = periods[0] if periods else "quarters"
        self.faults: dict[object, Fault] = {}
        self.used: dict[str, float] = {}
        self.early: list[str] = []

    def field(self, record: InputRecord, key: str) -> Any:
        value = record.values[key]
        if isinstance(value, Day):
            month = 12 * int(value[:4]) + int(value[5:7]) - 1
            period = containing(month, self._like)
            if key == "available_from" and (month > first_month(period) or not value.endswith("-01")):
                self.early.append(f"{record.subject} ({value} as {period})")
            return period
        try:
            return UNREADABLE if self._rates is UNREADABLE else _each(value, self._usd)
        except ReadError as error:
            # What is wrong with a column is wrong in all its rows, and is said of the first.
            fault = record.fault(key, error.message, error.hint)
            self.faults.setdefault(replace(fault, row=None), fault)
            return UNREADABLE

    def _usd(self, money: Foreign) -> float:
        amount_usd, code = in_usd(money, self._rates)
        self.used[code] = self._rates[code]
        return amount_usd


def in_usd(money: Foreign, rates: Mapping[str, Any]) -> tuple[float, str]:
    """With the code of the rate that was used."""
    codes = SHARED_SIGNS.get(money.currency, (money.currency,))
    given = [code for code in codes if isinstance(rates.get(code), float)]
    if len(given) > 1:
        raise ReadError(f"its sign could be {' or '.join(given)}", "write the currency's code")
    if not given:
        named = "a dollar other than the US one" if codes == ("XXX",) else " or ".join(codes)
        hint = f"convert it, or give the rate as economics: {{usd_per: {{{codes[0]}: RATE}}}}"
        raise ReadError(f"it is in {named}, and all money here is in USD", hint)
    # In decimal arithmetic, so that 50 at 1.1 is the very number that 55 is.
    return float(Fraction(repr(money.amount)) * Fraction(repr(rates[given[0]]))), given[0]
