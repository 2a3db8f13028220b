"""From a user's files to a Scenario."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML

from placer.physics.geodesy import great_circle_km
from placer.resources import data_folder
from placer.scenario.faults import Fault, ScenarioError
from placer.scenario.model import Scenario

CATALOGS = ("optics", "line_systems", "switches", "fibers", "transports", "accelerators", "llms")
_parsed: dict[str, Any] = {}


def load(path: str | Path, changes: Mapping[str, object] | None = None) -> Scenario:
    path = Path(path)
    if changes:
        raise NotImplementedError("changes")
    return from_mapping({"name": path.stem, **YAML(typ="safe").load(path)}, path.parent)


def from_mapping(data: Mapping[str, Any], folder: Path | None = None) -> Scenario:
    data = {"name": "scenario", **data}
    for key, value in data.items():
        if isinstance(value, str) and value.endswith(".csv"):
            rows = csv.DictReader(((folder or Path()) / value).read_text().splitlines())
            lists = ("srlg", "tags", "routes", "campuses")
            data[key] = [{k: v.split(";") if k in lists else v for k, v in r.items() if v} for r in rows]
    for table in CATALOGS:
        file = data_folder("models") / f"{table}.yaml"
        if table not in _parsed and file.exists():
            _parsed[table] = YAML(typ="safe").load(file)
        known: dict[str, Any] = {}
        replaces = table in CATALOGS[:2] and table in data
        for row in [*_parsed.get(table, []), *data.get(table, [])]:
            known[row["id"]] = {**known.get(row.get("base", None if replaces else row["id"]), {}), **row}
            known[row["id"]].pop("base", None)
        data[table] = [known[row["id"]] for row in data[table]] if replaces else list(known.values())
    nodes = {
        n["id"]: (float(n["lon"]), float(n["lat"]))
        for t in ("campuses", "junctions")
        for n in data.get(t, [])
    }
    data["routes"] = [
        {
            "length_km": 1.3 * great_circle_km(*nodes[r["from"]], *nodes[r["to"]]),
            "pair_usd_per_km_year": 400,
            **r,
        }
        for r in data.get("routes", [])
    ]
    try:
        return Scenario.model_validate(data)
    except ValidationError as error:
        raise ScenarioError(Fault(None, None, str(e["loc"]), e["msg"]) for e in error.errors()) from None
