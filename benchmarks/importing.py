"""Times `placer import fiber` on made-up maps of 10,000 to 100,000 line segments.

    python -m benchmarks.importing [SEGMENTS]...

Each segment is a feature of its own, in no order. They form a grid of roads whose ends miss each other by
about 10 m. A second carrier runs 30 m beside every third road, which gives shared stretches to find.
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import count, islice, pairwise
from math import cos, pi, radians, sin
from pathlib import Path
from tempfile import TemporaryDirectory

from placer.cli import run
from placer.fiber.conduits import Conduit
from placer.fiber.trenches import shared_trenches

SIZES = (10_000, 20_000, 50_000, 100_000)
LIMIT_S = 60
_KM_PER_DEGREE = 111.2
_ROAD_KM, _ROAD_SEGMENTS, _MISS_KM, _BESIDE_KM = 5, 20, 0.01, 0.03

Point = tuple[float, float]


def _roads() -> Iterator[tuple[Point, Point]]:
    """Of a square grid that grows from one corner, so that any number of them are connected."""
    for side in count(1):
        for at in range(side):
            yield (side - 1, at), (side, at)
            yield (at, side - 1), (at, side)
            yield (side, at), (side, at + 1)
            yield (at, side), (at + 1, side)


def _drawn(road: tuple[Point, Point], bend_km: float, aside_km: float, chance: random.Random) -> list[Point]:
    (x, y), (x_end, y_end) = road
    points = []
    for step in range(_ROAD_SEGMENTS + 1):
        share = step / _ROAD_SEGMENTS
        off_km = aside_km + bend_km * sin(2 * pi * share)
        miss = [chance.uniform(-_MISS_KM, _MISS_KM) * (share in (0, 1)) for _ in "xy"]
        east = _ROAD_KM * (x + share * (x_end - x)) + off_km * (y_end - y) + miss[0]
        north = _ROAD_KM * (y + share * (y_end - y)) + off_km * (x_end - x) + miss[1]
        points.append(
            (round(-100 + east / _KM_PER_DEGREE / cos(radians(36)), 6), round(35 + north / _KM_PER_DEGREE, 6))
        )
    return points


def _features(chance: random.Random) -> Iterator[dict[str, object]]:
    for number, road in enumerate(_roads()):
        bend_km = chance.uniform(-0.3, 0.3)
        for provider, aside_km in (("one", 0), ("two", _BESIDE_KM))[: 1 + (number % 3 == 0)]:
            for segment in pairwise(_drawn(road, bend_km, aside_km, chance)):
                line = {"type": "LineString", "coordinates": segment}
                yield {"type": "Feature", "properties": {"provider": provider}, "geometry": line}


def write_map(path: Path, segments: int) -> None:
    chance = random.Random(1)
    features = list(islice(_features(chance), segments))
    chance.shuffle(features)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def measure(segments: int, folder: Path) -> dict[str, float]:
    write_map(folder / "map.geojson", segments)
    started = time.perf_counter()
    with redirect_stdout(StringIO()):
        code = run(["import", "fiber", str(folder / "map.geojson"), "-o", str(folder / "out")])
    import_s = time.perf_counter() - started
    if code:
        raise SystemExit(code)
    conduits = tuple(_conduits(folder / "out" / "routes.geojson"))
    started = time.perf_counter()
    trenches = shared_trenches(conduits, within_km=0.1, min_km=1)
    return {
        "routes": len(conduits),
        "import_s": import_s,
        "stretches": len(trenches),
        "risks_s": time.perf_counter() - started,
    }


def _conduits(path: Path) -> Iterator[Conduit]:
    for feature in json.loads(path.read_text())["features"]:
        fields, line = feature["properties"], tuple(map(tuple, feature["geometry"]["coordinates"]))
        yield Conduit(fields["id"], fields["from"], fields["to"], line[0], line[-1], line)


def main(sizes: list[int]) -> int:
    print("| Segments | Routes | Import, s | µs a segment | Shared stretches | Finding them, s |")
    print("|---|---|---|---|---|---|")
    slowest_s = 0.0
    with TemporaryDirectory() as folder:
        measure(1000, Path(folder))  # Loads the libraries.
        for size in sizes:
            found = measure(size, Path(folder))
            slowest_s = max(slowest_s, found["import_s"] * (size <= SIZES[-1]))
            figures = (
                f"{found['import_s']:.1f} | {found['import_s'] / size * 1e6:.0f} | {found['stretches']:,}"
            )
            print(f"| {size:,} | {found['routes']:,} | {figures} | {found['risks_s']:.1f} |", flush=True)
    return int(slowest_s >= LIMIT_S)


if __name__ == "__main__":
    sys.exit(main([int(size) for size in sys.argv[1:]] or list(SIZES)))
