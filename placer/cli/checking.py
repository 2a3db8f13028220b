"""`placer validate` and `placer check`: the commands that need no solver."""

from collections.abc import Iterator
from pathlib import Path

from placer.cli.exits import Exit
from placer.cli.terminal import complain, say
from placer.export.wording import counted
from placer.plan.files import load_plan, unknown_keys
from placer.scenario.loading import load
from placer.scenario.model import Scenario
from placer.scenario.overrides import parse_settings


def validate_command(path: Path, settings: list[str]) -> None:
    scenario = load(path, parse_settings(settings))
    say(f"{scenario.name}: valid input, with {', '.join(_contents(scenario)) or 'nothing to plan'}.")
    for assumption in scenario.assumptions:
        say(f"assumption: {assumption}")
    for warning in scenario.warnings:
        complain(f"warning: {warning}")


def check_command(scenario_path: Path, plan_path: Path, settings: list[str]) -> Exit:
    from placer.check import check

    scenario = load(scenario_path, parse_settings(settings))
    plan = load_plan(plan_path)
    for warning in unknown_keys(plan):
        complain(f"warning: {plan_path}: {warning}")
    result = check(scenario, plan)
    if result.ok:
        say(f"{plan_path} meets every rule of {scenario.name}, at ${result.total_usd_per_year:,.0f} a year.")
        return Exit.OK
    for violation in result.violations:
        say(str(violation))
    found = counted(len(result.violations), "violation")
    say(f"{plan_path} fails its check against {scenario.name}: {found}.")
    return Exit.FAULT


def _contents(scenario: Scenario) -> Iterator[str]:
    if scenario.campuses:
        offered_mw = sum(campus.power_mw for campus in scenario.campuses)
        yield f"{counted(len(scenario.campuses), 'campus', 'campuses')} ({offered_mw:,.1f} MW)"
    tables = {
        "junction": scenario.junctions,
        "route": scenario.routes,
        "lease": scenario.leases,
        "training job": scenario.training,
        "inference service": scenario.inference,
        "demand row": scenario.demand,
        "load": scenario.loads,
        "flow": scenario.flows,
    }
    yield from (counted(len(rows), noun) for noun, rows in tables.items() if rows)
