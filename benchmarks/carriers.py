"""Flows over three US carriers' maps and their shared trenches: `python -m benchmarks.carriers DIR`.

The maps state no licence, so they are read from beside the repository. The campuses and flows are made up.
"""

import argparse
from pathlib import Path

from benchmarks.generate import write
from benchmarks.harness.bench import OUTSIDE
from benchmarks.planting import Row

CAMPUSES = {
    "abilene": (-99.79, 32.5),
    "ashburn": (-77.49, 39.04),
    "atlanta": (-84.52, 33.45),
    "omaha": (-96.1, 41.15),
    "phoenix": (-111.84, 33.35),
    "salt-lake": (-112.0, 40.6),
}
FLOWS = (
    ("abilene", "atlanta", 6400),
    ("abilene", "omaha", 3200),
    ("abilene", "phoenix", 3200),
    ("ashburn", "atlanta", 1600),
    ("ashburn", "phoenix", 800),
    ("omaha", "salt-lake", 1600),
)


def scenario() -> Row:
    return {
        "version": 1,
        "name": "three-carriers",
        "policy": {"survive_fraction": 1},
        "routes": [{"file": str(file)} for file in sorted(OUTSIDE.glob("carriers/*.geojson"))],
        "laterals": {"count": 2},
        "shared_risk": {"within_m": 100, "min_km": 1},
        "campuses": [
            {"id": name, "lon": lon, "lat": lat, "power_mw": 100, "energy_usd_per_mwh": 0}
            for name, (lon, lat) in CAMPUSES.items()
        ],
        "flows": [{"id": f"{a}~{b}", "from": a, "to": b, "gbps": gbps} for a, b, gbps in FLOWS],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.carriers")
    parser.add_argument("folder", type=Path, metavar="DIR")
    print(write(scenario(), parser.parse_args().folder))
