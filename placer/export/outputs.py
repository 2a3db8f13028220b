"""The files of one run."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from placer.export import layers, sheets, summary
from placer.export.atomic import require_writable, write_together
from placer.plan.files import plan_json
from placer.plan.model import WITH_A_PLAN, Plan

PLAN_FILE = "plan.json"
PREVIOUS_FOLDER = "previous"

# The plan comes last: a script that waits for it then finds the other files in place.
OUTPUTS: Mapping[str, Callable[[Plan], str]] = {
    "campuses.geojson": lambda plan: layers.geojson(plan, "campuses"),
    "hops.geojson": lambda plan: layers.geojson(plan, "hops"),
    "orders.csv": sheets.orders_csv,
    "summary.txt": summary.text,
    PLAN_FILE: plan_json,
}


def write_outputs(plan: Plan, folder: Path) -> Path | None:
    """Write every output. Returns the folder that an earlier plan was moved to, if one was."""
    texts = sheets.requirement_sheets(plan) | {name: render(plan) for name, render in OUTPUTS.items()}
    files = {name: text.encode() for name, text in texts.items()}
    previous = _set_aside(folder) if plan.status not in WITH_A_PLAN and _holds_a_plan(folder) else None
    _replace_outputs(folder, files)
    return previous


def require_room(folder: Path) -> None:
    require_writable(folder, [*OUTPUTS, f"{sheets.FOLDER}/any.csv"])


def _outputs_in(folder: Path) -> list[str]:
    return [*sheets.written_in(folder), *(name for name in OUTPUTS if (folder / name).is_file())]


def _replace_outputs(folder: Path, files: Mapping[str, bytes]) -> None:
    stale = dict.fromkeys(name for name in _outputs_in(folder) if name not in files)
    write_together(folder, {**stale, **files})


def _holds_a_plan(folder: Path) -> bool:
    try:
        document = json.loads((folder / PLAN_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    return isinstance(document, dict) and document.get("status") in WITH_A_PLAN


def _set_aside(folder: Path) -> Path:
    previous = folder / PREVIOUS_FOLDER
    _replace_outputs(previous, {name: (folder / name).read_bytes() for name in _outputs_in(folder)})
    return previous
