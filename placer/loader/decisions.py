"""A person's decisions, read and checked against a scenario."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from placer import prices
from placer.errors import Fault, ReadError, ScenarioError, suggestion
from placer.loader.checks.rows import CheckedRow
from placer.loader.draft import Draft
from placer.loader.sources import is_file, open_table, table_file
from placer.physics import fleet
from placer.plan.slices import grouped
from placer.readers import values
from placer.readers.files import read_document
from placer.readers.grid import RawTable
from placer.readers.numbers import POINT
from placer.readers.records import InputRecord, Place, Source, read_row
from placer.readers.schema import specs
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.scenario.periods import containing
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Decided, Load, OnGpus, Training, Workload, stages_of
from placer.wording import in_series, significant, span

TABLE, KEYS = "placements", ("placements", "routes")
_DOCUMENTS = (".yaml", ".yml", ".json")


class DrawnRow(NamedTuple):
    row: Decided
    record: InputRecord


@dataclass(frozen=True)
class Drawn:
    """The plan that a person drew."""

    scenario: Scenario
    choices: Sequence[DrawnRow]
    routes: frozenset[str] | None
    """The only ones that hops may use."""
    warnings: Sequence[str]
    assumptions: Sequence[str]

    def in_force(self) -> Iterator[tuple[TreeNode, Workload, list[DrawnRow]]]:
        """Each named workload wherever it runs, with the rows that hold then."""
        named = grouped(self.choices, lambda each: each.row.workload)
        for tree_node in timeline.tree_nodes(self.scenario):
            for name, choices in named.items():
                workload = tree_node.scenario.index.workloads.get(name)
                if workload and fleet.least_it_mw(tree_node.scenario, workload):
                    yield (
                        tree_node,
                        workload,
                        [each for each in choices if each.row.period in (None, tree_node.period)],
                    )

    def campuses(self, workload: str) -> list[str]:
        return list(
            dict.fromkeys(
                row.campus for row, _ in self.choices if row.workload == workload and runs_there(row)
            )
        )


def runs_there(row: Decided) -> bool:
    return 0 not in (row.gpus, row.it_mw)


def read_decisions(scenario: Scenario, given: object) -> Drawn:
    """`given` is a file, a list of rows, or a mapping with `placements` and `routes`."""
    faults: list[Fault] = []
    source = Source(None, Path(), faults)
    if isinstance(given, str | PathLike) and Path(given).suffix.lower() in _DOCUMENTS:
        source, given = _document(Path(given), faults)
    document = given if isinstance(given, Mapping) and not is_file(given) else {TABLE: given}
    is_plan = "format_version" in document
    source.report_repeats(document, None)
    for key in (key for key in document if key not in KEYS and not is_plan):
        faults.append(
            source.place(document, key).fault(None, str(key), "unknown key", suggestion(str(key), KEYS))
        )
    records, warnings, assumptions = _records(document, source, is_plan)
    routes = _routes(scenario, document, source)
    choices = [choice for each in records if (choice := _choice(scenario, each, faults))]
    if not (records or faults) and routes is None:
        hint = "give a row for each campus of a workload"
        faults.append(source.place(document).fault(None, TABLE, "there are no decisions", hint))
    drawn = Drawn(scenario, choices, routes, warnings, assumptions)
    faults += () if faults else (*_repeats(choices), *_sums(drawn))
    if faults:
        raise ScenarioError(dict.fromkeys(faults))
    return drawn


def _document(path: Path, faults: list[Fault]) -> tuple[Source, object]:
    try:
        document = read_document(path)
    except ReadError as error:
        raise ScenarioError(
            [Place(str(path), error.line).fault(None, None, error.message, error.hint)]
        ) from None
    return Source(str(path), path.parent, faults), document


def _records(
    document: Mapping[Any, Any], source: Source, is_plan: bool
) -> tuple[list[InputRecord], list[str], list[str]]:
    """With the warnings and the assumptions."""
    value, place, defaults = document.get(TABLE) or [], source.place(document, TABLE), None
    if isinstance(value, list | tuple):
        # A plan's rows also say how its GPUs vary over the day.
        rows = [
            {k: v for k, v in row.items() if k in specs(TABLE)}
            if is_plan and isinstance(row, Mapping)
            else row
            for row in value
        ]
        content = RawTable(rows=rows)
    else:
        try:
            named = str(value) if isinstance(value, PathLike) else value
            if not (isinstance(named, str) or is_file(named)):
                raise ReadError(f"must be a list of rows or the path of a file, not {values.shown(value)}")
            file = table_file(Draft("", place), TABLE, named, source)
        except ReadError as error:
            source.faults.append(place.fault(None, TABLE, error.message, error.hint))
            return [], [], []
        if not (opened := open_table(TABLE, file, source, place)):
            return [], [], []
        (content, source, _), defaults = opened, file.defaults
        source.faults.extend(_unread_amounts(content, source))
    records = [
        read_row(TABLE, f"{TABLE} row {at + 1}", row, content.broken.get(at), source).with_defaults(defaults)
        for at, row in enumerate(content.rows)
    ]
    if not records and content.header:
        source.faults.append(
            Place(source.file, content.header.line).fault(None, TABLE, "the table has no rows")
        )
    warnings = [f"{source.file}: {each}" for each in content.warnings]
    return records, warnings, [f"{source.file} {each}" for each in content.assumptions]


def _unread_amounts(content: RawTable, source: Source) -> Iterator[Fault]:
    """Without its amounts, another plan than the one that was drawn would be priced as that one."""
    layout = source.layout
    if not layout or not {"gpus", "it_mw"}.isdisjoint({*layout.keys, *layout.lost}):
        return
    for name in layout.unknown:
        cells = [str(cell) for row in content.sound_rows if (cell := row.get(name))]
        is_numbering = cells[1:] and cells == [str(number) for number, _ in enumerate(cells, 1)]
        if cells and not is_numbering and all(cell[0].isdigit() and "-" not in cell for cell in cells):
            hint = (
                "give a row for each workload and campus, with its amount under GPUs or IT MW, or remove it"
            )
            place = Place(source.file, content.header.line if content.header else None)
            yield place.fault(TABLE, name, "this column may hold amounts, but is not read", hint)


def _routes(scenario: Scenario, document: Mapping[Any, Any], source: Source) -> frozenset[str] | None:
    """What is lit already stays so."""
    if (given := document.get("routes")) is None:
        return None
    place = source.place(document, "routes")
    try:
        names = values.converter(tuple[str, ...])(given, POINT)
    except ReadError as error:
        source.faults.append(place.fault(None, "routes", error.message, "give a list of the routes' ids"))
        return None
    for name in (name for name in names if name not in scenario.index.routes):
        hint = suggestion(name, scenario.index.routes)
        source.faults.append(place.fault(None, "routes", f"{name!r} is not in routes", hint))
    return frozenset(names).union(*((*hop.routes, *hop.protection_routes) for hop in scenario.existing_hops))


def _choice(scenario: Scenario, record: InputRecord, faults: list[Fault]) -> DrawnRow | None:
    own = {key: value for key, value in record.values.items() if not key.startswith("extra.")}
    row = CheckedRow(
        TABLE, InputRecord(record.subject, record.place, own, record.places, record.header), faults
    )
    if isinstance(row["period"], values.Day):
        row.fill("period", containing(values.month(row["period"]), (*scenario.periods, 0)[0]))
    for key in ("workload", "campus", "accelerator"):
        known = getattr(scenario.index, "campuses" if key == "campus" else f"{key}s")
        if row[key] and len(alike := [id for id in known if id.casefold() == row[key].casefold()]) == 1:
            row.fill(key, alike[0])
    row.validate(complete=True)
    for key, known in (("workload", scenario.index.workloads), ("campus", scenario.index.campuses)):
        if row[key] and row[key] not in known:
            row.fault(key, f"{scenario.name} has no {key} {row[key]!r}", suggestion(row[key], known))
    if row["future"]:
        row.fault("future", "decisions hold in every future", "keep one future's rows, without this field")
    if (period := row["period"]) and period not in scenario.periods:
        hint = (
            f"they are {span(scenario.periods)}"
            if scenario.periods
            else "the scenario has none, so leave it out"
        )
        row.fault("period", f"{period} is not one of the periods", hint)
    if workload := scenario.index.workloads.get(row["workload"]):
        _check_against(scenario, row, workload)
    return DrawnRow(row.model, record) if row.model else None


def _check_against(scenario: Scenario, row: CheckedRow, workload: Workload) -> None:
    name, stages, usable = workload.id, stages_of(workload), getattr(workload, "accelerators", ())
    if row["stage"] and row["stage"] not in stages:
        row.fault("stage", f"{name} has no stage {row['stage']}", f"it has {in_series(stages)}")
    if row["accelerator"] and row["accelerator"] not in usable:
        row.fault(
            "accelerator",
            f"{name} does not run on {row['accelerator']!r}",
            suggestion(row["accelerator"], usable),
        )
    then = [each.scenario for each in timeline.tree_nodes(scenario) if row["period"] in (None, each.period)]
    running = (each for each in then if name in each.index.workloads)
    if (
        row.model
        and runs_there(row.model)
        and not any(fleet.least_it_mw(each, each.index.workloads[name]) for each in running)
    ):
        when = f"does not run in {row['period']}" if row["period"] else "has no demand"
        row.fault("period" if row["period"] else "workload", f"{name} {when}")
    if not isinstance(workload, OnGpus):
        if row["gpus"]:
            row.fault("gpus", f"{name} is a load, which has no GPUs", "give it_mw")
        row.fill("gpus", None)
    elif row.model and row["gpus"] is not None and row["it_mw"] is not None:
        options = [workload.on(row["accelerator"])] if row["accelerator"] else workload.options
        drawn = [row["gpus"] * prices.gpu_mw(scenario, each) for each in options]
        if not min(drawn) - rounding(row["it_mw"]) <= row["it_mw"] <= max(drawn) + rounding(row["it_mw"]):
            message = (
                f"{row['gpus']:,} GPUs of {name} draw {significant(drawn[0])} IT MW, not {row['it_mw']:g}"
            )
            row.fault("it_mw", message, "give only one of gpus and it_mw")
        row.fill("it_mw", None)


def rounding(typed: float) -> float:
    """Half a unit in the last place that was typed."""
    return 0.5 * 10.0 ** min(0, int(Decimal(f"{typed:.7g}").normalize().as_tuple().exponent)) + 1e-9


def _repeats(choices: Sequence[DrawnRow]) -> Iterator[Fault]:
    for alike in grouped(choices, lambda each: (each.row.workload, each.row.campus)).values():
        for at, (row, record) in enumerate(alike):
            for other, first in alike[:at]:
                parts = (
                    (getattr(row, key), getattr(other, key)) for key in ("stage", "period", "accelerator")
                )
                if all(None in pair or pair[0] == pair[1] for pair in parts):
                    hint = f"the first is at {first.place if first.place.line else first.subject}"
                    yield record.fault("campus", f"another row has {row.workload} at {row.campus} too", hint)


def _sums(drawn: Drawn) -> Iterator[Fault]:
    """A job or a load has one size, and its rows must add up to that."""
    for tree_node, workload, choices in drawn.in_force():
        if not choices or not isinstance(workload, Training | Load):
            continue
        when, record = f" in {tree_node.period}" if tree_node.period else "", choices[-1].record
        options = workload.options if isinstance(workload, Training) else [workload]
        spans = [[_span(tree_node.scenario, each, row) for row, _ in choices] for each in options]
        sizes = [each.gpus if isinstance(each, Training) else each.it_mw for each in options]
        least, most = ([math.fsum(each[side] for each in rows) for rows in spans] for side in (0, 1))
        if not any(
            low - 1e-6 <= size <= high + 1e-6 for low, size, high in zip(least, sizes, most, strict=True)
        ):
            by_gpus = any(row.gpus is not None for row, _ in choices)
            first = options[0]
            scale = 1 if by_gpus or isinstance(first, Load) else prices.gpu_mw(tree_node.scenario, first)
            given = significant(scale * (least[0] if most[0] == math.inf else (least[0] + most[0]) / 2), 7)
            size, unit = significant(scale * sizes[0], 9), "GPUs" if by_gpus else "IT MW"
            message = f"the rows of {workload.id}{when} come to {given} {unit}, and it has {size}"
            hint = "correct them, or leave one blank to take the rest"
            yield record.fault("gpus" if by_gpus else "it_mw", message, hint)


def _span(scenario: Scenario, workload: Workload, row: Decided) -> tuple[float, float]:
    """The least and the most that a row stands for: GPUs on one accelerator, or a load's IT MW."""
    if row.gpus is not None:
        return row.gpus, row.gpus
    if row.it_mw is None:
        return (1 if isinstance(workload, OnGpus) else 0), math.inf
    room = rounding(row.it_mw) if row.it_mw else 0
    if not isinstance(workload, OnGpus):
        return row.it_mw - room, row.it_mw + room
    gpu_mw = prices.gpu_mw(scenario, workload)
    gpus = row.it_mw / gpu_mw
    return (gpus - max(room / gpu_mw, 0.5), gpus + max(room / gpu_mw, 0.5)) if gpus else (0, 0)
