"""`placer drill` and `placer compare`."""

import sys
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console, Group

from placer.cli.terminal import complain, say
from placer.export.atomic import write_together
from placer.export.blocks import Blocks
from placer.export.summary import WIDTH
from placer.export.wording import counted
from placer.plan.files import load_plan, unknown_keys
from placer.plan.inputs import scenario_of
from placer.plan.model import WITH_A_PLAN, Plan
from placer.scenario.faults import Fault, ScenarioError
from placer.scenario.loading import load
from placer.scenario.model import Scenario
from placer.scenario.overrides import parse_settings
from placer.studies.row_frames import When, csv_files


def plan_and_scenario(path: Path, scenario_path: Path | None, settings: list[str]) -> tuple[Plan, Scenario]:
    plan, changes = _read(path), parse_settings(settings)
    if plan.status not in WITH_A_PLAN:
        raise ScenarioError([Fault(str(path), None, "status", f"is {plan.status}, so there is no plan")])
    if scenario_path:
        scenario = load(scenario_path, changes)
    elif saved := scenario_of(plan):
        scenario = saved.with_changes(changes) if changes else saved
    else:
        raise ScenarioError(
            [Fault(str(path), None, None, "does not carry its input", "give --scenario FILE")]
        )
    _warn_of_broken_rules(scenario, plan, path)
    return plan, scenario


def _warn_of_broken_rules(scenario: Scenario, plan: Plan, path: Path) -> None:
    from placer.check import check

    result = check(scenario, plan)
    # One that is too damaged to price is refused by the drill itself.
    if result.violations and result.total_usd_per_year is not None:
        found = counted(len(result.violations), "violation")
        complain(
            f"warning: {path} fails its check against this scenario, with {found}; it is drilled as it is."
        )
        complain(f"warning: the first is {result.violations[0]}")


def drill_command(
    plan: Plan, scenario: Scenario, rates: list[str], pairs: int, folder: Path | None, asked: When
) -> None:
    from placer.studies.outages import text
    from placer.studies.outages.findings import findings

    found = findings(scenario, plan, _rates(rates), pairs)
    _deliver(
        text.blocks(found, text.shown(found, *asked)), csv_files(found, "drill") if folder else {}, folder
    )


def compare_command(a: Path, b: Path, folder: Path | None, asked: When) -> None:
    from placer.studies.contrast import text
    from placer.studies.contrast.findings import findings, shown

    names = str(a), str(b)
    found = findings(_read(a), _read(b), names)
    pair, files = shown(found, *asked), {}
    if folder:
        from placer.pictures.canvas import image_bytes
        from placer.studies.contrast import picture

        files = csv_files(found.tables, "compare") | {
            "compare.png": image_bytes(picture.draw(found, pair), "png")
        }
    _deliver(text.blocks(found, pair, names), files, folder)


def _read(path: Path) -> Plan:
    plan = load_plan(path)
    for warning in unknown_keys(plan):
        complain(f"warning: {path}: {warning}")
    return plan


def _rates(texts: list[str]) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise ScenarioError(Fault("--rate", None, None, f"{text!r} is not NAME=VALUE") for text in bad)
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def _deliver(blocks: Blocks, files: Mapping[str, bytes], folder: Path | None) -> None:
    """Write before printing, so that a closed pipe cannot cost the files."""
    if folder:
        try:
            write_together(folder, files)
        except OSError as error:
            message = f"the outputs cannot be written here: {error.strerror}"
            raise ScenarioError([Fault(str(folder), None, None, message)]) from None
    console = Console(width=min(Console().width, WIDTH) if sys.stdout.isatty() else WIDTH)
    with console.capture() as page:
        console.print(Group(*blocks))
    print("\n".join(row.rstrip() for row in page.get().splitlines()))
    if folder:
        say(f"\nWrote to {folder}: {', '.join(files)}")
