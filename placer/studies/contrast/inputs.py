"""How the inputs that two plans carry differ, by the paths that `--set` takes."""

import json
from collections.abc import Iterator, Mapping

from placer.plan.model import Plan
from placer.studies.contrast.rows import InputChange

_NO_PART_OF_THE_PROBLEM = {"name", "solver", "source", "assumed"}


def are_same(a: Plan, b: Plan) -> bool:
    return bool(a.provenance and b.provenance and a.provenance.input_sha256 == b.provenance.input_sha256)


def changes(a: Plan, b: Plan) -> list[InputChange]:
    if a.input is None or b.input is None or are_same(a, b):
        return []
    return list(_changes("", a.input, b.input))


def _changes(path: str, a: object, b: object) -> Iterator[InputChange]:
    if a == b:
        return
    one, other = _keyed(a), _keyed(b)
    # A table or a section that one side leaves out is empty. A row that it leaves out is one change.
    if "." not in path and None in (a, b):
        one, other = one if a is not None else {}, other if b is not None else {}
    if one is None or other is None:
        yield InputChange(path, _text(a), _text(b))
        return
    for key in {**one, **other}:
        if key not in _NO_PART_OF_THE_PROBLEM or isinstance(a or b, tuple):
            yield from _changes(f"{path}.{key}" if path else str(key), one.get(key), other.get(key))


def _keyed(value: object) -> Mapping[str, object] | None:
    if isinstance(value, tuple) and all(isinstance(row, Mapping) and "id" in row for row in value) and value:
        return {row["id"]: row for row in value}
    return value if isinstance(value, Mapping) else None


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return (
        f"{value:.15g}" if isinstance(value, float) else json.dumps(value, default=dict, ensure_ascii=False)
    )
