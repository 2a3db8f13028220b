"""A feature's attributes as the fields of a route or a junction.

Only a field's own name counts. A GIS layer's `Length` may be in feet, and its `Kind` may be anything.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from placer.fiber.parts import Origin
from placer.readers.maps.features import Feature, first_given
from placer.scenario.drafting.records import Source, field_key, read_record
from placer.scenario.faults import Fault
from placer.scenario.schema import specs

_PROVIDERS = ("provider", "carrier", "operator", "owner", "org")
_NOT_FIELDS = ("id", "from", "to", "lon", "lat", "geometry", "extra", "along")
_COMMON_WORDS = {
    "kind": ("lease", "iru", "build"),
    "use": ("optional", "required", "banned"),
    "fiber": ("g652", "g654e", "hollow-core"),
}
"""Fields whose names a layer may use for something else, with the values that show it does not."""
_SHAPEFILE_LETTERS = 10
_UNBUILT = ("planned", "proposed", "underconstruction")
_UNUSABLE = ("decommissioned", "inactive", "abandoned", "retired", "notfiber")


def text(value: object) -> str | None:
    """On one line, and fit to be written in any file."""
    if value is None or isinstance(value, dict | list | bytes):
        return None
    letters = normalize("NFC", str(int(value) if isinstance(value, float) and value.is_integer() else value))
    return " ".join("".join(each if each.isprintable() else " " for each in letters).split()) or None


def reason_to_leave_out(feature: Feature, *, planned: bool) -> str | None:
    status = text(first_given(feature.properties, ("status",))) or ""
    word = re.sub(r"[\W_]", "", status.casefold())
    return f"its status is {status}" if word in _UNUSABLE or (word in _UNBUILT and not planned) else None


def read_fields(
    table: str, feature: Feature, origin: Origin, faults: list[Fault]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The typed fields, and the other attributes as text."""
    read = ("id", "extra", *(("from", "to") if feature.ends else ()))
    nested = feature.properties.get("extra")
    given, extra = {}, _as_texts(nested) if isinstance(nested, dict) else {}
    for name, value in feature.properties.items():
        if value in (None, "", []):
            continue
        key = _field(table, name)
        if key and (key not in _COMMON_WORDS or value in _COMMON_WORDS[key]):
            given[key] = value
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
    cut_short = [field for field in fields if field[:_SHAPEFILE_LETTERS] == key]
    return cut_short[0] if len(cut_short) == 1 else None


def _typed(table: str, given: Mapping[str, Any], origin: Origin, faults: list[Fault]) -> dict[str, Any]:
    found: list[Fault] = []
    values = read_record(table, origin.where, given, Source(origin.file, Path(), found)).values
    for key, value in values.items():
        if isinstance(value, int | float) and (value < 0 or (value == 0 and key == "length_km")):
            found.append(Fault(origin.file, origin.where, key, f"cannot be {value:g}"))
    faults += found
    return {} if found else dict(values)
