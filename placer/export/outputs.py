"""The files of one run."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from placer.export import layers, summary
from placer.export.atomic import write_together
from placer.plan.files import plan_json
from placer.plan.model import WITH_A_PLAN, Plan

PLAN_FILE = "plan.json"
PREVIOUS_FOLDER = "previous"

# The plan comes last: a script that waits for it then finds the other files in place.
OUTPUTS: Mapping[str, Callable[[Plan], str]] = {
    "campuses.geojson": lambda plan: layers.geojson(plan, "campuses"),
    "hops.geojson": lambda plan: layers.geojson(plan, "hops"),
    "summary.txt": summary.text,
    PLAN_FILE: plan_json,
}


def write_outputs(plan: Plan, folder: Path) -> Path | None:
    """Write every output. Returns the folder that an earlier plan was moved to, if one was."""
    files = {name: render(plan).encode() for name, render in OUTPUTS.items()}
    previous = _set_aside(folder) if plan.status not in WITH_A_PLAN and _holds_a_plan(folder) else None
    write_together(folder, files)
    return previous


def _holds_a_plan(folder: Path) -> bool:
    try:
        document = json.loads((folder / PLAN_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    return isinstance(document, dict) and document.get("status") in WITH_A_PLAN


def _set_aside(folder: Path) -> Path:
    previous = folder / PREVIOUS_FOLDER
    kept = {name: (folder / name).read_bytes() for name in OUTPUTS if (folder / name).is_file()}
    write_together(previous, kept)
    for name in OUTPUTS.keys() - kept.keys():
        (previous / name).unlink(missing_ok=True)  # it would belong to a still older plan
    return previous
