"""A feature's attributes as the fields of a route or a junction.

Only a field's own name counts. A GIS layer's `Length` may be in feet, and its `Kind` may be anything.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from placer.errors import Fault
from placer.fiber.network import FeatureRef, RawNetwork
from placer.readers import headers
from placer.readers.maps.features import MapFeature, first_given
from placer.readers.numbers import PLACEHOLDERS, Foreign
from placer.readers.records import Source, read_record
from placer.readers.schema import field_key, specs
from placer.readers.status import SAYS_BUILT, Status, examples, hints_unbuilt, status_of, statuses_of
from placer.wording import counted, listed

_PROVIDERS = ("provider", "carrier", "operator", "owner", "org")
_NOT_FIELDS = ("id", "from", "to", "lon", "lat", "geometry", "extra", "along")
_COMMON_WORDS = {"kind": ("lease", "iru", "build"), "use": ("optional", "required", "banned"), "fiber": ()}
"""Fields whose names a layer may use for something else, with the values that show it does not."""
_FIBER_TYPES = ("fibertype", "fibertyp", "fiberstandard")
_FIBERS = {
    "g652": r"(itut?)?g65[27][a-d]?[12]?|s?smf(28\w*)?|sm|singlemode|os2",
    "g654e": r"(itut?)?g654e?",
    "hollow-core": r"hollowcore(fiber)?|hcf",
}
_EMPTY: tuple[object, ...] = (None, "", [])
_FIBER_COUNT = re.compile(r"(fiber|strand|core)(s|count|cnt)")


def text(value: object) -> str | None:
    """On one line, and fit to be written in any file."""
    if value is None or isinstance(value, dict | list | bytes):
        return None
    letters = normalize("NFC", str(int(value) if isinstance(value, float) and value.is_integer() else value))
    return " ".join("".join(each if each.isprintable() else " " for each in letters).split()) or None


def attribute_warnings(lines: Sequence[MapFeature]) -> Iterator[str]:
    """A limit, a price or a type of fiber under another name would otherwise be lost without a word."""
    names = _given_names(lines)
    read = {_field("routes", name) for name in names}
    for name in names:
        if not _field("routes", name) and (meant := _resembles(name)) and meant not in read:
            yield f"Its attribute {name!r} looks like {meant}, but is only passed on."
    types = (
        value for line in lines for name, value in line.properties.items() if _names_a_fiber(name, value)
    )
    if others := dict.fromkeys(repr(str(each)[:40]) for each in types if not _fiber(each)):
        yield f"Fiber of a type that is not built in counts as the default: {listed(list(others), 5)}."


def passed_on(lines: Sequence[MapFeature]) -> list[str]:
    read = {"id", "name", "from", "to", "extra", *_PROVIDERS, *_FIBER_TYPES}
    read |= {headers.squashed(each.name) for line in lines if (each := status_of(line.properties))}
    return [
        name
        for name in _given_names(lines)
        if not _field("routes", name) and headers.squashed(name) not in read
    ]


def _given_names(lines: Iterable[MapFeature]) -> list[str]:
    return list(
        {name: None for each in lines for name, value in each.properties.items() if value not in _EMPTY}
    )


def _names_a_fiber(name: str, value: object) -> bool:
    is_type = isinstance(value, str) and (
        headers.squashed(name) in _FIBER_TYPES or re.match(r"(?i)(itu\W*t?\W*)?g\W?65\d", value)
    )
    return bool(is_type and value)


def _fiber(value: object) -> str | None:
    name = headers.squashed(str(value))
    return next((id for id, pattern in _FIBERS.items() if re.fullmatch(pattern, name)), None)


def _resembles(name: str) -> str | None:
    if _FIBER_COUNT.fullmatch(headers.squashed(name)):
        return "fiber_pairs"
    column = headers.column_for("routes", name)
    key = column.key if column else headers.slip_for("routes", name, ())
    key = key or next(
        (
            field
            for field, names in headers.RELATED["routes"].items()
            if headers.squashed(name) in names - {"count"}
        ),
        None,
    )
    key = key or headers.fitting_unit("routes", name, ())
    # Lengths are measured, and providers have their own synonyms.
    return None if key in (*_NOT_FIELDS, "length_km", "provider") else key


def read_fields(
    table: str, feature: MapFeature, origin: FeatureRef, raw: RawNetwork, faults: list[Fault]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The typed fields, and the other attributes as text."""
    read = ("id", "extra", *(("from", "to") if feature.ends else ()))
    nested = feature.properties.get("extra")
    given: dict[str, Any] = {}
    extra = _as_texts(nested) if isinstance(nested, dict) else {}
    for name, value in feature.properties.items():
        if value in _EMPTY:
            continue
        key = _field(table, name)
        if table == "routes" and (key == "fiber" or _names_a_fiber(name, value)) and _fiber(value):
            given.setdefault("fiber", _fiber(value))
        elif key == "length_km" and (
            str(value).casefold() in PLACEHOLDERS or re.fullmatch(r"-[0-9.]+|[0.]+", str(value))
        ):
            detail = f"its {text(name)} is {text(value)}, so its length is taken from the map"
            raw.note("repaired", "no length given", origin, detail)
        elif key and (key not in _COMMON_WORDS or str(value).strip().casefold() in _COMMON_WORDS[key]):
            if given.setdefault(key, value) != value:
                faults.append(Fault(origin.file, origin.where, name, f"another attribute is also {key}"))
        elif name.casefold() not in read:
            extra |= _as_texts({"name" if name.casefold() == "name" else name: value})
    if table == "routes" and (provider := text(first_given(feature.properties, _PROVIDERS))):
        given["provider"] = provider
    return _typed(table, given, origin, faults) if given else {}, extra


def _as_texts(values: Mapping[str, object]) -> dict[str, str]:
    return {
        column: shown for name, value in values.items() if (column := text(name)) and (shown := text(value))
    }


@cache
def _field(table: str, name: str) -> str | None:
    fields = [key for key in specs(table) if key not in _NOT_FIELDS]
    key = re.sub(r"-q([1-4])$", r"-Q\1", name.strip().lower())
    if field_key(table, key).partition(".")[0] in fields:
        return key
    spelt = (field for field in fields if headers.squashed(field) == headers.squashed(name))
    return next(spelt, None) or headers.cut_short(fields, key)


def _typed(table: str, given: Mapping[str, Any], origin: FeatureRef, faults: list[Fault]) -> dict[str, Any]:
    found: list[Fault] = []
    values = read_record(table, origin.where, given, Source(origin.file, Path(), found)).values
    for key, value in values.items():
        if isinstance(value, Foreign):
            message = f"it is in {value.currency}, and a map's own money must be in USD"
            found.append(
                Fault(origin.file, origin.where, key, message, "convert it, or give it under defaults")
            )
        elif isinstance(value, int | float) and (value < 0 or (value == 0 and key == "length_km")):
            found.append(Fault(origin.file, origin.where, key, f"cannot be {value:g}"))
    faults += found
    return {} if found else dict(values)


def reason_to_leave_out(feature: MapFeature, *, planned: bool) -> str | None:
    status = status_of(feature.properties)
    if status and (status.kind == "unusable" or (status.kind == "unbuilt" and not planned)):
        return f"its {text(status.name)} is {text(status.value)}"
    return None


def status_warnings(lines: Sequence[MapFeature], file: str, *, planned: bool) -> Iterator[str]:
    """Of the lines that are kept, though they may not be in service."""
    stated = statuses_of([line.properties for line in lines])
    statuses = [status or _hinted(line) for line, status in zip(lines, stated, strict=True)]
    if unclear := [
        each
        for each in statuses
        if each and each.kind == "doubtful" and not (planned and hints_unbuilt(each.value) == "unbuilt")
    ]:
        count = counted(len(unclear), "line")
        yield f"A status that is not clear is taken as in service, on {count}: {examples(unclear)}."
    unmarked = Counter(line.layer for line, status in zip(lines, statuses, strict=True) if not status)
    # Where one layer is called existing, the others may well not be.
    built = set(filter(SAYS_BUILT.search, unmarked))
    doubts = Counter[str]()
    for layer, number in unmarked.items():
        doubts[layer if hints_unbuilt(layer) or built else file] += number
    for layer, number in doubts.items():
        hint = hints_unbuilt(layer) or ("unbuilt" if built and layer not in built else None)
        if hint == "unusable" or (hint and not planned):
            yield (
                f"The layer {layer!r}, with {counted(number, 'line')}, is taken as in service: "
                "choose the layers to read with layer."
            )


def _hinted(line: MapFeature) -> Status | None:
    return Status("doubtful", "its description or style", line.notes) if hints_unbuilt(line.notes) else None
