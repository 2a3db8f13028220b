"""`placer explain`."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import RenderableType

from placer.cli.exits import Exit
from placer.cli.plan_studies import _deliver as deliver
from placer.cli.plan_studies import plan_and_scenario
from placer.cli.terminal import complain
from placer.export import summary
from placer.export.blocks import line
from placer.export.cells import csv_text
from placer.plan.files import load_plan, plan_json
from placer.plan.model import WITH_A_PLAN, Plan
from placer.scenario.faults import Fault, ScenarioError
from placer.scenario.model import Scenario
from placer.studies.row_frames import csv_files


@dataclass(frozen=True)
class Question:
    campuses: list[str]
    workload: str | None
    quick: bool
    time_limit_s: float | None
    gap: float | None


def explain_command(path: Path, scenario_path: Path | None, question: Question, folder: Path | None) -> Exit:
    if (refused := load_plan(path)).status not in WITH_A_PLAN:
        if scenario_path or question != Question([], None, False, None, None):
            message = f"is {refused.status}, so there is no plan to ask about"
            raise ScenarioError(
                [Fault(str(path), None, "status", message, "give only -o to list its ways out")]
            )
        return _ways_out(refused, folder)
    plan, scenario = plan_and_scenario(path, scenario_path, [])
    if folder:
        _require_folder(folder)
    interrupted = (_why_not if question.campuses else _why)(scenario, plan, question, folder)
    return Exit.INTERRUPTED if interrupted else Exit.OK


def _require_folder(folder: Path) -> None:
    """Before the re-solves, rather than after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"the outputs cannot be written here: {error.strerror}"
        raise ScenarioError([Fault(str(folder), None, None, message)]) from None


def _ways_out(plan: Plan, folder: Path | None) -> Exit:
    from placer.studies.reasoning.fixes import fixes

    files = {"explain_fixes.csv": csv_text(fixes(plan).drop(columns="changes")).encode()}
    deliver(iter([summary.renderable(plan)]), files, folder)
    return Exit.OK


def _why(scenario: Scenario, plan: Plan, question: Question, folder: Path | None) -> bool:
    from placer.studies.reasoning import text
    from placer.studies.reasoning.findings import findings

    found = findings(scenario, plan, not question.quick, question.time_limit_s, question.gap, complain)
    deliver(text.blocks(plan, found), csv_files(found.tables, "explain"), folder)
    return found.interrupted


def _why_not(scenario: Scenario, plan: Plan, question: Question, folder: Path | None) -> bool:
    from placer.studies.reasoning.forced import force, require_names
    from placer.studies.reasoning.resolving import Resolver, require_plan_of

    campuses = list(dict.fromkeys(question.campuses))
    require_plan_of(scenario, plan)
    require_names(scenario, campuses, question.workload)
    resolver = Resolver(scenario, plan, question.time_limit_s, question.gap)
    blocks: list[RenderableType] = [line(f"{note}\n")] if (note := resolver.settle(len(campuses))) else []
    answers, files = [], dict[str, bytes]()
    for number, campus in enumerate(campuses, 1):
        found = force(scenario, resolver, campus, question.workload, len(campuses) - number + 1)
        blocks += [line("\n" * (number > 1) + f"Why not {campus}?", "bold"), line(found.verdict)]
        # A campus's id need not suit a file name.
        prefix = f"why_not_{number}"
        if found.plan:
            files[f"{prefix}_plan.json"] = plan_json(found.plan).encode()
        if found.plan and found.plan.cost:
            shown, written = _compared(resolver.plan, found.plan, campus, prefix, bool(folder))
            blocks, files = [*blocks, line(""), *shown], files | written
        answer = {"campus": campus, "workload": question.workload, "verdict": found.verdict}
        answers.append({"number": number, **answer, "changes": found.changes})
    deliver(iter(blocks), {"why_not.csv": csv_text(answers).encode(), **files}, folder)
    return resolver.interrupted


def _compared(
    plan: Plan, forced: Plan, campus: str, prefix: str, writes: bool
) -> tuple[list[RenderableType], dict[str, bytes]]:
    from placer.studies.contrast import text
    from placer.studies.contrast.findings import findings, shown

    names = ("the plan", f"with {campus}")
    found = findings(plan, forced, names)
    pair, files = shown(found, None, None), {}
    if writes:
        from placer.pictures.canvas import image_bytes
        from placer.studies.contrast import picture

        files = csv_files(found.tables, f"{prefix}_compare")
        files[f"{prefix}_compare.png"] = image_bytes(picture.draw(found, pair), "png")
    return list(text.blocks(found, pair, names)), files
