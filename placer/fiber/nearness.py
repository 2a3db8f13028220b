"""Exactly where each line is within a distance of another."""

from collections.abc import Sequence
from math import cos, radians
from typing import NamedTuple

import numpy as np

from placer.fiber.index import LineIndex, Numbers, dot
from placer.fiber.lines import SAME_KM, Points

_PARALLEL = cos(radians(30))
_TINY = 1e-12
_PAIRS_AT_ONCE = 200_000


class Run(NamedTuple):
    """An unbroken part of `line` that is near `other`. What lies beyond an end of `other` is not near it."""

    line: int
    other: int
    start_km: float
    end_km: float
    parallel_km: float
    """How much of it has about the direction of `other`."""

    @property
    def km(self) -> float:
        return self.end_km - self.start_km


def near_runs(index: LineIndex, distances_km: Sequence[float]) -> list[list[Run]]:
    """The runs for each of these distances."""
    one, other = index.close_chords(max(distances_km))
    batches = [slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(one) + 1, _PAIRS_AT_ONCE)]
    return [
        _merged(np.concatenate([_parts(index, one[batch], other[batch], km) for batch in batches]))
        for km in distances_km
    ]


def _parts(index: LineIndex, one: Numbers, other: Numbers, within_km: float) -> Points:
    """Rows like a Run's: where one chord is in the tube round another, or in the ball round a bend."""
    way, other_way = ((index.head[at] - index.tail[at]) / index.km[at, None] for at in (one, other))
    offset = index.tail[one] - index.tail[other]
    ahead_km, cosine = dot(offset, other_way), dot(way, other_way)
    tube = _within(offset - ahead_km[:, None] * other_way, way - cosine[:, None] * other_way, within_km)
    rate = np.where(np.abs(cosine) < _TINY, _TINY, cosine)
    abreast = np.sort([-ahead_km / rate, (index.km[other] - ahead_km) / rate], axis=0)
    shapes = (
        (np.maximum(tube[0], abreast[0]), np.minimum(tube[1], abreast[1]), True, np.abs(cosine) >= _PARALLEL),
        (*_within(offset, way, within_km), index.start_km[other] > _TINY**0.5, False),
    )
    rows = []
    for enter_km, leave_km, counts, is_parallel in shapes:
        start_km, end_km = (
            index.start_km[one] + np.clip(km, 0, index.km[one]) for km in (enter_km, leave_km)
        )
        columns = (index.line[one], index.line[other], start_km, end_km, (end_km - start_km) * is_parallel)
        rows.append(np.column_stack(columns)[(end_km > start_km) & counts])
    return np.concatenate(rows)


def _within(offset: Points, way: Points, radius_km: float) -> tuple[Points, Points]:
    """The range of t in which |offset + t·way| is at most the radius; it is empty where there is none."""
    square = np.maximum(dot(way, way), _TINY**2)
    nearest = -dot(offset, way) / square
    closest = offset + nearest[:, None] * way
    half = np.sqrt(np.maximum(radius_km**2 - dot(closest, closest), 0) / square)
    return nearest - half, nearest + half


def _merged(parts: Points) -> list[Run]:
    runs: list[Run] = []
    for line, other, start_km, end_km, parallel_km in parts[np.lexsort(parts.T[2::-1])].tolist():
        last = runs[-1] if runs else None
        if last and (last.line, last.other) == (line, other) and start_km <= last.end_km + SAME_KM:
            runs[-1] = Run(*last[:3], max(last.end_km, end_km), last.parallel_km + parallel_km)
        else:
            runs.append(Run(int(line), int(other), start_km, end_km, parallel_km))
    return runs
