"""From a user's files to a complete, cross-checked Scenario, or to every fault in them."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from placer.scenario import advice, values
from placer.scenario.checks.fields import check_fields
from placer.scenario.checks.network import check_network
from placer.scenario.checks.references import check_references
from placer.scenario.checks.routes import complete_routes
from placer.scenario.checks.workloads import complete_workloads
from placer.scenario.draft import Draft, Origin, Place
from placer.scenario.faults import Fault, ScenarioError
from placer.scenario.layers import VERSION, make_draft, read_draft
from placer.scenario.model import Scenario
from placer.scenario.overrides import apply_changes
from placer.scenario.records import Source
from placer.scenario.rows import Checked
from placer.scenario.schema import TABLES


def load(path: str | PathLike[str], changes: Mapping[str, object] | None = None) -> Scenario:
    """Read a scenario file, or a folder's `scenario.yaml`. Raises ScenarioError with every fault."""
    faults: list[Fault] = []
    return _build(read_draft(Path(path), faults), changes or {}, faults)


def from_mapping(data: Mapping[str, Any], folder: Path | None = None) -> Scenario:
    """As `load`, from a scenario's keys and values. Files that it names are relative to `folder`."""
    if not isinstance(data, Mapping):
        message = f"a scenario must be a mapping, not {values.shown(data)}"
        raise ScenarioError([Place(None).fault(None, None, message)])
    faults: list[Fault] = []
    return _build(make_draft(data, "scenario", Source(None, Path(folder or ""), faults)), {}, faults)


def changed(scenario: Scenario, draft: Draft | None, changes: Mapping[str, object]) -> Scenario:
    """`draft` is what the scenario was built from; one that was made another way is read back as input."""
    faults: list[Fault] = []
    if draft is None:
        data = scenario.model_dump(by_alias=True, exclude={"warnings", "assumptions"})
        draft = make_draft(data, scenario.name, Source(None, Path(), faults))
    return _build(draft.copy(), changes, faults)


def _build(draft: Draft, changes: Mapping[str, object], faults: list[Fault]) -> Scenario:
    apply_changes(draft, changes, faults)
    checked = Checked(draft, faults)
    check_references(checked)
    check_fields(checked)
    complete_routes(checked)
    check_network(checked)
    _opt_in(checked)
    doubts = complete_workloads(checked, _assemble(checked))
    if faults:
        raise ScenarioError(_in_order(faults))
    scenario = _assemble(checked)
    notes = {
        "warnings": (*advice.warnings(scenario, checked), *doubts),
        "assumptions": tuple(advice.assumptions(scenario, checked)),
    }
    scenario = scenario.model_copy(update=notes)
    scenario._origin = Origin(draft)
    return scenario


def _opt_in(checked: Checked) -> None:
    """To build on an optic that is not on sale is to ask for it."""
    opted = checked.policy["opt_in"] or ()
    for id, row in checked.draft.tables.get("optics", {}).items():
        inherits = row.values.get("base") and "on_sale" not in row.values
        if inherits and checked.tables["optics"][id]["on_sale"] is False and id not in opted:
            opted += (id,)
            checked.policy.fill("opt_in", opted)


def _assemble(checked: Checked) -> Scenario:
    """The scenario, without the sections and rows that have a fault."""
    parts: dict[str, Any] = {part: row.model for part, row in checked.sections.items() if row.model}
    parts |= {table: tuple(row.model for row in checked.rows(table) if row.model) for table in TABLES}
    return Scenario(version=VERSION, name=checked.draft.name, **parts)


def _in_order(faults: list[Fault]) -> list[Fault]:
    """Once each, file by file and line by line."""
    files = list(dict.fromkeys(fault.file for fault in faults))

    def position(fault: Fault) -> tuple[int, int]:
        line = re.match(r"line ([0-9]{1,9})", fault.row or "")
        return files.index(fault.file), int(line[1]) if line else 0

    return sorted(dict.fromkeys(faults), key=position)
