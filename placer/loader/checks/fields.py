"""Ids that must be unique or exist, and fields of one row that need, exclude or bound each other."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from placer.errors import Fault, suggestion
from placer.loader.checks.rows import Checked, CheckedRow
from placer.loader.draft import built_in
from placer.loader.periods import runs
from placer.readers.schema import CATALOGS, MODELS, TABLES, Spec, marked, specs
from placer.scenario.base import NODES, WORKLOADS, AtMost, Needs, Ref

_ENDS = (*NODES, *WORKLOADS)
_JOIN_HINT = "list the nodes or, if this is a map whose lines are to be joined, give it join: true"


def check_references(checked: Checked) -> None:
    _check_shared_ids(checked)
    for part in MODELS:
        fields = {key: spec for key, spec in specs(part).items() if spec.nested or spec.mark(Ref)}
        for row in checked.rows(part) if part in TABLES else [checked.sections[part]]:
            named = [(key, *ref) for key, spec in fields.items() for ref in _references(spec, row[key])]
            for key, id, tables in named:
                if not checked.find(id, *tables) and checked.is_whole(*tables):
                    hint = _JOIN_HINT if _is_from_a_map(checked, row, key) else _hint(checked, id, tables)
                    row.fault(key, f"{id!r} is not in {_either(tables)}", hint)


def _references(spec: Spec, value: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each id in a field's value, with the tables that may have it."""
    items = value if isinstance(value, tuple | Mapping) else [value]
    if spec.nested and value:
        for key, inner in (pair for item in items for pair in item.items()):
            yield from _references(specs(spec.nested)[key], inner)
    elif ref := spec.mark(Ref):
        yield from ((id, ref.tables) for id in items if isinstance(id, str))


def _check_shared_ids(checked: Checked) -> None:
    for position, table in enumerate(_ENDS):
        for row in checked.rows(table):
            _refuse_twin(
                row, checked.find(row["id"], *_ENDS[:position]), "nodes and workloads share their ids"
            )
    for flow in checked.rows("flows"):
        twin = checked.find(flow["id"], *WORKLOADS)
        _refuse_twin(flow, twin, "a plan names both as the workload of a circuit")


def _refuse_twin(row: CheckedRow, twin: CheckedRow | None, reason: str) -> None:
    if twin:
        where = f" ({twin.record.place})" if twin.record.place.line else ""
        row.fault("id", f"a row of {twin.part} has this id too{where}", reason)


def _is_from_a_map(checked: Checked, row: CheckedRow, key: str) -> bool:
    """A carrier's line may have the names of towns as its From and To."""
    is_drawn = row.part == "routes" and row.has("geometry") and str(row.record.place.file).endswith("json")
    ends = (row.record.values.get(end) for end in ("from", "to"))
    return is_drawn and key in ("from", "to") and not any(checked.find(str(end), *NODES) for end in ends)


def _either(tables: tuple[str, ...]) -> str:
    return " or ".join(filter(None, (", ".join(tables[:-1]), tables[-1])))


def _hint(checked: Checked, id: str, tables: tuple[str, ...]) -> str | None:
    if id in built_in(tables[0]):
        return f"the built-in row is not in use here: add a row with base: {id}"
    if other := checked.find(id, *_ENDS, "flows"):
        return f"it is in {other.part}"
    return suggestion(id, [row["id"] for row in checked.rows(*tables) if row["id"]])


def check_accepted_risks(checked: Checked) -> None:
    routes = list(checked.rows("routes"))
    if not checked.is_whole("routes") or any(route.is_faulty("srlg", "along") for route in routes):
        return
    risks = dict.fromkeys(risk for route in routes for risk in route["srlg"])
    for risk in checked.policy["accepted_srlgs"] or ():
        if risk not in risks:
            checked.policy.fault("accepted_srlgs", f"no route has the srlg {risk!r}", suggestion(risk, risks))


# One field, or else two others that need each other.
_EITHER = {"training": ("gpus", "tokens", "deadline_days"), "demand": ("node", "lon", "lat")}
_AMPLIFIED_ONLY = ("bands", "required_osnr_db", "baud_gbd", "max_dispersion_ps_per_nm")
_NEEDS_EXPERTS = {"training": "expert_parallel", "inference": "expert_shards_from"}


def check_fields(checked: Checked) -> None:
    whole = [table for table in checked.tables if table not in checked.draft.unread]
    _check_rates(checked.sections["economics"])
    for row in (*checked.sections.values(), *checked.rows(*whole)):
        _check_needs(row)
        _check_bounds(row)
        if row.part in _EITHER:
            _check_either(row, *_EITHER[row.part])
        if row.part in _NEEDS_EXPERTS:
            _check_experts(row, _NEEDS_EXPERTS[row.part], checked.find(row["llm"], "llms"))
        if row.part == "training" and row.has("step_s") and row.has("tokens_per_s_per_gpu"):
            row.fault("tokens_per_s_per_gpu", "cannot be given with step_s", "give one of the two")
        if row.part == "training":
            _check_interval(row)
        if row.part == "llms":
            _check_attention(row)
        if row.part == "flows":
            _check_peak(row)
        if row.part == "optics":
            _check_optic(row)
        if row.part in CATALOGS:
            _check_assumed(row)


def _check_rates(economics: CheckedRow) -> None:
    rates, code = economics["usd_per"] or {}, economics["currency"]
    if rates.get("USD", 1) != 1:
        economics.fault("usd_per", "the rate of USD is 1", "give the USD that one of each other buys")
    if not economics.is_faulty("usd_per", "currency") and code not in ("USD", *rates):
        economics.fault(
            "currency", f"{code} has no rate", f"give it as economics: {{usd_per: {{{code}: RATE}}}}"
        )


def _check_interval(job: CheckedRow) -> None:
    uses = ("checkpoint_to", "interruptions_per_1000_gpu_days")
    is_used = job.is_faulty("checkpoint_interval_s", *uses) or any(
        job.has(key) or key in job.dated for key in uses
    )
    if job.has("checkpoint_interval_s") and not is_used:
        job.lacks(uses[0], f"checkpoint_interval_s needs it, or {uses[1]}")


def _check_needs(row: CheckedRow) -> None:
    for key, mark in unmet_needs(row):
        if not mark.is_harmless:
            row.lacks(mark.field, f"{key} needs it")


def unmet_needs(row: CheckedRow) -> Iterator[tuple[str, Needs]]:
    for key, mark in marked(row.part, Needs).items():
        needed = mark.field
        if row.has(key) and not row.is_faulty(key, needed) and not (row.has(needed) or needed in row.dated):
            yield key, mark


def _check_bounds(row: CheckedRow) -> None:
    for key, mark in marked(row.part, AtMost).items():
        limit = mark.field
        if row[key] and row[limit] and row[key] > row[limit]:
            row.fault(key, f"must be at most {limit}, which is {row[limit]:.12g}, not {row[key]:.12g}")


def _check_peak(flow: CheckedRow) -> None:
    peak, steady = flow["peak_gbps"], flow["gbps"]
    # In values by period, a peak of 0 means no bursts then.
    if peak is not None and steady and peak < steady and (peak or "peak_gbps" not in flow.dated):
        flow.fault("peak_gbps", f"must be at least gbps, which is {steady:.12g}, not {peak:.12g}")


def _check_either(row: CheckedRow, one: str, *both: str) -> None:
    if row.is_faulty(one, *both) or (row.part == "training" and row.has("gpus_by_accelerator")):
        return
    hint = f"give either {one}, or {' and '.join(both)}"
    if not row.has(one) and not row.has(both[0]):
        row.lacks(one, hint)
    elif row.part == "training" and not row.has(one) and not row.has(both[1]):
        row.lacks(both[1], hint)
    # A job may have both: its deadline is then tested against its GPUs.
    elif row.has(one) and row.has(both[0]) and row.part == "demand":
        row.fault(both[0], f"cannot be given with {one}", hint)


def _check_experts(row: CheckedRow, key: str, llm: CheckedRow | None) -> None:
    if row.has(key) and not row.is_faulty(key) and llm and llm["experts"] == 0:
        if row[key] == 1:  # The only degree that a dense model has.
            row.fill(key, None)
        else:
            row.fault(key, f"needs a mixture of experts, and {llm['id']!r} has no experts")


def _check_attention(llm: CheckedRow) -> None:
    window, linear, layers = (llm[key] or 0 for key in ("window_layers", "linear_layers", "layers"))
    if layers and window + linear > layers:
        message = f"the {window} window_layers and {linear} linear_layers exceed the {layers} layers"
        llm.fault("window_layers" if window else "linear_layers", message)


def check_measured_steps(tree_nodes: Iterable[Checked]) -> Iterator[Fault]:
    """A step time holds at one size, which a job may leave in another period or future."""
    first: dict[tuple[str, float, int], CheckedRow] = {}
    for checked in tree_nodes:
        for job in (job for job in checked.rows("training") if job["step_s"] and runs(checked, job)):
            gpus = first.setdefault((job["id"], job["step_s"], job["batch_tokens"]), job)["gpus"]
            if gpus != job["gpus"]:
                message = f"one step time cannot hold on both {gpus:,} and {job['gpus']:,} gpus"
                hint = "give tokens_per_s_per_gpu, which carries over to another size"
                yield job.record.fault("step_s", message, hint)


def _check_optic(optic: CheckedRow) -> None:
    if optic.is_faulty("spacing_ghz"):
        return
    if optic["spacing_ghz"]:
        keys, message = ["fiber_pairs"], "applies only to an unamplified optic, and this one has spacing_ghz"
    else:
        keys, message = [*_AMPLIFIED_ONLY], "applies only to an amplified optic, which has spacing_ghz"
    for key in keys:
        if optic.has(key) and not optic.is_faulty(key):
            optic.fault(key, message, "null unsets an inherited field")


def _check_assumed(row: CheckedRow) -> None:
    fields = specs(row.part)
    for key in row["assumed"] or ():
        if key not in fields:
            row.fault("assumed", f"{key!r} is not a field of {row.part}", suggestion(key, fields))
