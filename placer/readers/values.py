"""One value, from what was typed to the type that its field has."""

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from placer.errors import ReadError, suggestion
from placer.readers import geometry
from placer.readers.numbers import Exact, Foreign, Notation, parse_quantity
from placer.readers.units import Unit
from placer.scenario.base import Frozen, FrozenMap
from placer.scenario.periods import Period, Quarter, first_month, from_text
from placer.scenario.sites import Area, Line

Converter = Callable[[object, Notation], Any]

# Far outside any real figure, and near enough to 1 that no product of a few of them overflows.
_SMALLEST, _LARGEST, _LARGEST_COUNT = 1e-18, 1e18, 1e12
# A row, its field and that field's items.
_DEEPEST = 2
_SHORT_PERIOD = re.compile(
    r"(?<![^\W_])(?:(?:Q([1-4])|([1-4])Q)[ _/'’-]{0,2}(?:FY)?|FY ?)((?:19|20|21)?[0-9]{2})(?![^\W_])",
    re.IGNORECASE,
)
_DATE_FORMS = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *(
        form.replace("b", letter)
        for form in ("%b %Y", "%b %y", "%d %b %Y", "%d %b %y", "%b %d %Y")
        for letter in "bB"
    ),
)
_DATE_SPELLINGS = (
    (r"[ T][0-9]{1,2}:[0-9:.]+(?: ?[AP]M|Z|[-+][0-9:]+)?$", ""),
    (r"(?<=[0-9])(?:st|nd|rd|th)\b|(?<=\bSep)t\b", ""),
    (r"^(?:H1|1H)\W*", "Jan "),
    (r"^(?:H2|2H|mid)\W*", "Jul "),
)
# A spreadsheet saves true and false in its user's language.
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "falsch", "faux", "falso"), False),
}
# Text pasted from a web page has these, and would look the same as an id that it does not equal.
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\u200e\u200f\u2060\ufeff")


def bare(annotation: Any) -> Any:
    """The type without its limits or `| None`."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        return bare(next(part for part in get_args(annotation) if part is not NoneType))
    return annotation


def is_period(annotation: Any) -> bool:
    return Quarter in get_args(annotation)


def is_model(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Frozen)


def alternatives(annotation: Any) -> list[Any]:
    """The types of a union, such as an id or a list of ids, without None."""
    if get_origin(annotation) is Annotated and len(found := alternatives(get_args(annotation)[0])) > 1:
        return found
    if get_origin(annotation) in (Union, UnionType) and not is_period(annotation):
        return [each for part in get_args(annotation) if part is not NoneType for each in alternatives(part)]
    return [annotation]


def converter(annotation: Any, unit: Unit | str = "") -> Converter:
    """`unit` is that of the field's numbers, or a name that ends in it."""
    if is_period(annotation):
        return period
    if annotation is Any:
        return _as_typed
    if len(kinds := alternatives(annotation)) > 1:
        return partial(_by_shape, {_shape_of(kind): converter(kind, unit) for kind in kinds})
    kind = bare(annotation)
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return partial(_choice, parts)
    if origin is Mapping:
        return partial(_mapping, converter(parts[0]), converter(parts[1], unit))
    if kind == Area:
        return lambda value, _: geometry.area(value)
    if kind == Line:
        return lambda value, _: geometry.line(value)
    if origin is tuple:
        # Free text is a bare `str`. Ids and choices are not, and in them a comma is a wrong separator.
        return partial(_list, converter(parts[0], unit), bare(parts[0]) is not float and parts[0] is not str)
    if kind in (float, int):
        return partial(number if kind is float else _whole, unit=unit)
    scalars: dict[type, Converter] = {str: text, bool: _truth}
    return scalars[kind]


def _shape_of(annotation: Any) -> object:
    origin = get_origin(bare(annotation))
    return origin if origin in (Mapping, tuple) else None


def _by_shape(converters: Mapping[object, Converter], value: object, notation: Notation) -> Any:
    """In a cell, a colon shows a mapping and a semicolon a list."""
    cell = value if isinstance(value, str) else ""
    shown_as = {
        Mapping: isinstance(value, Mapping) or ":" in cell,
        tuple: isinstance(value, list | tuple) or ";" in cell,
        None: True,
    }
    fitting = (converters[shape] for shape, fits in shown_as.items() if fits and shape in converters)
    return next(fitting, next(iter(converters.values())))(value, notation)


def shown(value: object) -> str:
    """A value as a message names it."""
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value) if len(repr(value)) <= 60 else f"{repr(value)[:57]}..."


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not _trim(value)


def _trim(value: str) -> str:
    return value.strip() if value.isascii() else value.translate(_INVISIBLE).strip()


def text(value: object, _: Notation | None = None) -> str:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        raise ReadError(f"must be text, not {shown(value)}")
    if not value.isascii() and any(unicodedata.category(letter) == "Cs" for letter in value):
        raise ReadError(f"{shown(value)} is not valid Unicode")
    # An accent may be saved as one character or two, and the ids would then look alike but differ.
    return unicodedata.normalize("NFC", _trim(value))


def number(value: object, notation: Notation, unit: Unit | str = "") -> Any:
    """A float, or Foreign."""
    if isinstance(value, str):
        read: Any = parse_quantity(value if isinstance(value, Exact) else _trim(value), notation, unit)
    elif isinstance(value, numbers.Number) and not isinstance(value, bool | complex):
        read = parse_quantity(Exact(value), notation, unit) if notation.currency else value
    else:
        raise ReadError(f"must be a number, not {shown(value)}")
    figure = read.amount if isinstance(read, Foreign) else read
    if figure != figure:
        raise ReadError("must be a number, not NaN", "leave the field out where there is no value")
    if abs(figure) > _LARGEST or 0 < abs(figure) < _SMALLEST:
        raise ReadError(f"{shown(value)} is too {'large' if abs(figure) > 1 else 'small'} to be meant")
    return read if isinstance(read, Foreign) else float(figure)


def _whole(value: object, notation: Notation, unit: Unit | str = "") -> int:
    if "," not in notation.decimals:
        notation = replace(notation, groups=notation.groups | {","})  # No count is 16.384.
    figure = number(value, notation, unit)
    if figure != math.floor(figure):
        raise ReadError(f"must be a whole number, not {figure}")
    if abs(figure) > _LARGEST_COUNT:
        raise ReadError(f"{shown(value)} is too large to be meant")
    return int(figure)


def _truth(value: object, _: Notation) -> bool:
    word = "" if isinstance(value, Mapping | list) else _trim(str(value)).lower()
    if word not in _TRUTHS:
        raise ReadError(f"must be true or false, not {shown(value)}")
    return _TRUTHS[word]


def spelt_out(text: str) -> str:
    """With quarters such as 3Q27 or Q3 '27, and fiscal years such as FY27, written as 2027-Q3 and 2027."""

    def written(match: re.Match[str]) -> str:
        quarter = match[1] or match[2]
        return f"{'20' * (len(match[3]) == 2)}{match[3]}{f'-Q{quarter}' if quarter else ''}"

    return _SHORT_PERIOD.sub(written, text)


def period(value: object, _: Notation | None = None) -> Period:
    # A column of years with an empty cell is written as 2027.0 by pandas.
    word = spelt_out(_trim(str(value))).upper() if isinstance(value, str | numbers.Real) else ""
    match = re.fullmatch(r"([0-9]{4})(?:[.,]0|[ _/-]?(Q[1-4]))?", word)
    if not match or not 1900 <= int(match[1]) <= 2200:
        raise ReadError(f"must be a year such as 2027 or a quarter such as 2027-Q3, not {shown(value)}")
    return from_text(match[1] + (f"-{match[2]}" if match[2] else ""))


class Day(str):
    """A date such as 2027-07-01. The loader, which knows the periods, finds the one that holds it."""


def period_or_day(value: object, _: Notation | None = None) -> Period | Day:
    word = _trim(str(value)[:40])
    for pattern, written in _DATE_SPELLINGS:
        word = re.sub(pattern, written, word, flags=re.IGNORECASE)
    found = set()
    for form in _DATE_FORMS if isinstance(value, str | date) and not word.isdecimal() else ():
        with suppress(ValueError):
            found.add(datetime.strptime(" ".join(re.findall(r"[^\W_]+", word)), form).date())
    days = sorted(day for day in found if 1970 <= day.year <= 2200 and not re.fullmatch(r"\d+[.,]\d+", word))
    if len(days) > 1 and "." in word:  # With points, the day comes first everywhere.
        days = [day for day in days if day.day == int(word.partition(".")[0])]
    if len(days) > 1:
        raise ReadError(f"{shown(value)} is ambiguous", f"write {' or '.join(map(str, days))}")
    return Day(days[0]) if days else period(value)


def month(value: object) -> int:
    """That holds a day, or in which a period starts."""
    read = period_or_day(value)
    return 12 * int(read[:4]) + int(read[5:7]) - 1 if isinstance(read, Day) else first_month(read)


def period_list(value: object, notation: Notation) -> tuple[Period, ...]:
    return _list(period, True, list(value) if isinstance(value, range) else value, notation)


def is_by_period(value: object) -> bool:
    return isinstance(value, Mapping) or (
        isinstance(value, str) and bool(re.match(r"\s*[0-9]{4}\S*?\s*:", value))
    )


def by_period(convert: Converter, value: object, notation: Notation) -> dict[Period, Any]:
    found = _mapping(period, convert, value, notation)
    if not found:
        raise ReadError("must not be empty", "write {2027: 100, 2029: 400}")
    return found


def _as_typed(value: object, notation: Notation, depth: int = 0) -> object:
    """A frozen copy, for a value that is converted once its field is known."""
    if depth > _DEEPEST:
        raise ReadError("this is nested too deeply", "write each change as a path, such as loads.x.it_mw: 5")
    inner = partial(_as_typed, depth=depth + 1)
    if isinstance(value, Mapping):
        return FrozenMap(_mapping(lambda key, _: str(key), inner, value, notation))
    if isinstance(value, list | tuple):
        return tuple(inner(item, notation) for item in value)
    return value


def _choice(choices: tuple[str, ...], value: object, _: Notation) -> str:
    word = text(value)
    for choice in choices:
        if choice.casefold() == word.casefold():
            return choice
    raise ReadError(f"{shown(word)} is not one of the choices", suggestion(word, choices))


def _parts(cell: str) -> list[str]:
    return [part for part in map(_trim, cell.split(";")) if part]


def _list(convert: Converter, holds_names: bool, value: object, notation: Notation) -> tuple[Any, ...]:
    if isinstance(value, str):
        if holds_names and any(mark in value for mark in ",|[\n"):
            raise ReadError(f"{shown(value)} is not a list", "separate the items with ; as in a;b")
        value = _parts(value)
    if isinstance(value, Mapping):
        raise ReadError("must be a list, not a mapping")
    items = tuple(convert(item, notation) for item in (value if isinstance(value, list | tuple) else [value]))
    refuse_repeats(item for item in items if not isinstance(item, float))
    return items


def _mapping(key: Converter, convert: Converter, value: object, notation: Notation) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        refuse_repeats(value)
        pairs = list(value.items())
    elif isinstance(value, str) and all(":" in part for part in _parts(value)):
        pairs = [part.rpartition(":")[::2] for part in _parts(value)]
    else:
        raise ReadError(f"must be a mapping, not {shown(value)}", "write {a: 1, b: 2}, or a:1;b:2 in a cell")
    names = [key(name, notation) for name, _ in pairs]
    refuse_repeats(names)
    return {name: convert(item, notation) for name, (_, item) in zip(names, pairs, strict=True)}


def refuse_repeats(items: Iterable[object]) -> None:
    """Of a list's items, or of the keys that a mapping had in its file."""
    for item, _ in getattr(items, "repeats", ()) or [
        pair for pair in Counter(iter(items)).items() if pair[1] > 1
    ]:
        raise ReadError(f"{shown(item)} is given twice")
