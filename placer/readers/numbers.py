"""Numbers from text: with either decimal mark, with a unit or a currency sign, or as an angle."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from placer.errors import ReadError
from placer.readers.units import (
    COUNT,
    DOLLARS,
    LATITUDE,
    LONGITUDE,
    PERCENT,
    SOUTH,
    WEST,
    Unit,
    currency_in,
    parse_unit,
    split_name,
)

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_UNGROUPED = re.compile(rf"[+-]?(?:[0-9]+|(?=.?[0-9])[0-9]*(?P<decimal>[.,])[0-9]*){_EXPONENT}")
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?P<group>[.,_' ])[0-9]{3}(?:(?P=group)[0-9]{3})*"
    r"(?:(?!(?P=group))(?P<decimal>[.,])[0-9]+)?"
)
_TYPESET = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
)
PLACEHOLDERS = frozenset({"-", "--", "–", "—", "?", "n/a", "#n/a", "na", "nan", "none", "null", "tbd"})


class Exact(str):
    """A number that a program wrote, whose point marks decimals whatever the text around it does."""


@dataclass(frozen=True)
class Notation:
    """The marks that a file is known to use for decimals and for thousands."""

    decimals: frozenset[str] = frozenset(".")
    groups: frozenset[str] = frozenset()
    unit: Unit | None = None
    """Of a column's bare numbers, where its header gives one."""
    currency: str | None = None
    """Of the row, where a column gives it."""

    @classmethod
    def shown_by(cls, cells: Iterable[str], delimiter: str) -> Self:
        """Learn from the cells that can be read in only one way."""
        decimals, groups = set(), set()
        for cell in cells:
            readings = _readings(cell.translate(_TYPESET))
            if len(readings) == 1:
                decimals.add(readings[0][0])
                groups.add(readings[0][1])
        decimals.discard("")
        # With semicolons, points may have been pasted into a sheet that has decimal commas.
        if decimals == {","} or (decimals == {"."} and delimiter != ";"):
            groups |= {".", ","} - decimals
        # Spreadsheets put semicolons between cells where the comma is the decimal mark.
        if not decimals and delimiter != ";" and "." not in groups:
            decimals.add(".")
        return cls(frozenset(decimals), frozenset(groups - {""}))


POINT = Notation()


@dataclass(frozen=True)
class Foreign:
    """Money in another currency, and otherwise in its field's unit. The loader has the exchange rates."""

    amount: float
    currency: str

    def __str__(self) -> str:
        return f"{self.amount!r} {'kr' if self.currency == 'KR' else self.currency}"


def parse_number(text: str, notation: Notation = POINT) -> float:
    text = text.translate(_TYPESET)
    readings = _readings(text)
    if not readings:
        raise ReadError(f"{text!r} is not a number", _hint(text))
    decimal, group = readings[0] if len(readings) == 1 else _settle(text, readings[0][0], notation)
    if decimal == "," and "," not in notation.decimals:
        raise ReadError(f"{text!r} is not a number", "the decimal mark here is a point")
    return float((text.replace(group, "") if group else text).replace(",", "."))


def _readings(text: str) -> list[tuple[str, str]]:
    """Each way to read the text, as its decimal mark and its thousands mark."""
    matches = (_UNGROUPED.fullmatch(text), _GROUPED.fullmatch(text))
    return [(match["decimal"] or "", match.groupdict().get("group", "")) for match in matches if match]


def _settle(text: str, mark: str, notation: Notation) -> tuple[str, str]:
    if notation.decimals == {mark} and mark not in notation.groups:
        return mark, ""
    if mark in notation.groups and mark not in notation.decimals:
        return "", mark
    fraction = text.replace(mark, "," if notation.decimals == {","} else ".")
    if fraction == text:
        fraction += "0"
    raise ReadError(
        f"{text!r} is ambiguous: {mark!r} may mark thousands or decimals",
        f"write {text.replace(mark, '')} or {fraction}",
    )


def _hint(text: str) -> str | None:
    if text.casefold() in PLACEHOLDERS or text.startswith("#"):
        return "leave it empty where there is no value"
    if parse_unit(text):
        return "a unit goes after its number, or in its column's header"
    if re.search("[0-9]", text):
        return "write one number, bare or with its unit"
    return None


_QUANTITY = re.compile(
    r"(?P<sign>[-+−]?)(?P<before>(?:US ?|[A-Z]{1,2})?[$€£¥₹₩₽₺₪₦₱฿]|[A-Z]{3}|kr|)\s*"
    r"(?P<figure>[-+−]?[.,]?[0-9](?:[0-9.,_'’]|\s(?=[0-9]))*(?:[eE][-+]?[0-9]+)?)\s*(?P<after>.*)",
    re.DOTALL,
)
_PART = r"[0-9]{1,3}(?:[.,][0-9]+)?"
_ANGLE = re.compile(
    rf"(?P<first>[NSEW])? ?(?P<sign>[-+]?)(?P<degrees>{_PART})"
    rf"(?:(?: ?[°:] ?| )(?P<minutes>{_PART})(?:(?: ?[':] ?| )(?P<seconds>{_PART})(?: ?\")?| ?')?| ?°)?"
    r" ?(?P<last>[NSEW])?"
)
_ANGLE_MARKS = str.maketrans("º˚′’‘´″”“−–", "°°''''\"\"\"--")
_HEMISPHERES = {LONGITUDE: "EW", LATITUDE: "NS"}
# Optics are sold as 400G and 1.6T.
_SHORT_RATES = {"G": "Gbps", "T": "Tbps"}
_LONGEST = 200
_MOST_MILLIONS = 50_000


def figure_in(text: str) -> str:
    """The digits of a quantity, which show how a file marks decimals and thousands."""
    match = _QUANTITY.fullmatch(text[:_LONGEST])
    return match["figure"] if match else text


def unit_text(text: str) -> str:
    """What stands round the digits of a quantity."""
    match = _QUANTITY.fullmatch(text[:_LONGEST])
    return f"{match['before']} {match['after']}".strip() if match else ""


def has_unit(text: str) -> bool:
    """More than a currency, which does not say what the money is for."""
    match = _QUANTITY.fullmatch(text[:_LONGEST])
    return bool(match and match["after"]) and parse_unit(unit_text(text)) != Unit("money")


def parse_quantity(text: str, notation: Notation, measure: Unit | str) -> float | Foreign:
    """In the field's unit, which `measure` is, or ends in."""
    marks = POINT if isinstance(text, Exact) else notation
    if isinstance(measure, str) and not (notation.unit or notation.currency) and _readings(text):
        return parse_number(text, marks)
    unit = split_name(measure)[1] if isinstance(measure, str) else measure
    if unit in _HEMISPHERES:
        degrees = _angle(text, marks, unit)
        is_reversed = notation.unit in (WEST, SOUTH) and not re.search("[NEne]", text)
        return -abs(degrees) if is_reversed else degrees
    figure = _in_unit(text, marks, notation.unit, unit)
    currency = _currency(text, notation) if unit and unit.kind == "money" else "USD"
    return figure if currency == "USD" else Foreign(figure, currency)


def _currency(text: str, notation: Notation) -> str:
    """The cell's own, else its header's or its row's. A bare $ is whichever dollar those name."""
    header, row = notation.unit and notation.unit.currency, notation.currency
    if header and row and header != row and not ("$" in (header, row) and {header, row} & {*DOLLARS}):
        if currency_in(text) in (None, "$"):
            raise ReadError(f"its header says {header}, and its row {row}", "name the currency in one place")
        header = None
    named = [each for each in (currency_in(text), header, row) if each] or ["USD"]
    return next((each for each in named if each in DOLLARS), "USD") if named[0] == "$" else named[0]


def _in_unit(text: str, marks: Notation, usual: Unit | None, unit: Unit | None) -> float:
    """`usual` is the unit of the bare numbers in this column, where it is not `unit`."""
    match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST else None
    if not match or not (match["before"] or match["after"]):
        return _bare(text, parse_number(text, marks), usual, unit)
    written = f"{match['before']} {match['after']}".strip()
    if unit is None:
        raise ReadError(f"{text!r} is not a number", "write one bare number, as this field has no unit")
    figure = parse_number(match["sign"] + match["figure"], marks)
    if not match["after"]:
        _refuse_whole_dollars(text, figure, usual)
    return _unit_of(text, written, usual or unit).convert(figure, unit)


def _bare(text: str, figure: float, usual: Unit | None, unit: Unit | None) -> float:
    if usual == PERCENT and 0 < figure <= 1:
        hint = f"write {figure:g}% or {100 * figure:g}%"
        raise ReadError(f"{text!r} is ambiguous in a column of percentages", hint)
    _refuse_whole_dollars(text, figure, usual)
    converted = usual.convert(figure, unit or COUNT) if usual else figure
    # An odd strand makes no pair.
    return converted // 1 if usual and usual.kind == "pairs" and figure % 1 == 0 else converted


def _refuse_whole_dollars(text: str, figure: float, usual: Unit | None) -> None:
    if usual and usual.kind == "money" and usual.size >= 10**6 and figure >= _MOST_MILLIONS:
        message = f"{text!r} looks like whole dollars, in a column of millions or billions"
        raise ReadError(message, f"write ${figure / 1000:g}k, or ${figure:g}M if that is meant")


def _unit_of(text: str, written: str, usual: Unit) -> Unit:
    if written.casefold() in (usual.kind, usual.kind.removesuffix("s")) and written.isalpha():
        return Unit(usual.kind)
    if usual.kind == "bit rate":
        written = _SHORT_RATES.get(written, written)
    found = parse_unit(written)
    if usual.kind == "money" and not (found and found.kind == "money") and written[0].isalpha():
        found = parse_unit(f"$ {written}") or found
    if found is None:
        hint = "write one number, bare or with a usual unit"
        raise ReadError(f"{text!r} is not a number: {written!r} is not a unit that is known", hint)
    # Under a header such as $M, a cell's own $ says nothing new.
    if found == Unit("money") and usual.kind == "money" and usual.size > 1:
        found = replace(found, size=usual.size)
    if meant := found.meant_as(usual):
        return meant
    raise ReadError(f"{text!r} is {measured(found)}, and this field is {measured(usual)}")


def measured(unit: Unit) -> str:
    per = f" per {' and '.join(unit.per)}" if unit.per else ""
    return {"share": "a share", "count": "a bare number"}.get(unit.kind, f"in units of {unit.kind}{per}")


def _angle(text: str, marks: Notation, axis: Unit) -> float:
    """No angle reaches 1,000, so a point or a comma in one always marks decimals."""
    plain = " ".join(text.translate(_ANGLE_MARKS).replace("''", '"').upper().split())
    match = _ANGLE.fullmatch(plain)
    if not match:
        if re.search("[°'\"NSW]", plain) and re.search("[0-9]", plain):
            raise ReadError(f"{text!r} is not a {axis.kind}", "write -97.25, or 97°15'00\"W")
        return parse_number(text, marks)
    letter = (match["first"] or "") + (match["last"] or "")
    if len(letter) > 1 or (letter in ("N", "E") and match["sign"] == "-"):
        raise ReadError(f"{text!r} gives two directions")
    if letter not in _HEMISPHERES[axis]:
        raise ReadError(f"{text!r} is not a {axis.kind}", "are lon and lat swapped?")
    parts = [float(part.replace(",", ".")) for part in match.group("degrees", "minutes", "seconds") if part]
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        hint = "minutes and seconds are below 60, and only the last part has decimals"
        raise ReadError(f"{text!r} is not a {axis.kind}", hint)
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    # To about a centimetre, so that 32°30'36" is the very number that 32.51 is.
    degrees = round(degrees, 7) if parts[1:] else degrees
    return -degrees if letter in ("S", "W") or match["sign"] == "-" else degrees
