"""What a program may rely on. `python -m release.surface`, run in `tests`, prints it to pin a release.

`shell/test_api.py` pins the signatures of `placer` and `placer.studies`, so they are not here.
"""

import dataclasses
import inspect
import typing
from pathlib import Path

from pydantic import BaseModel
from shell.command_reference import commands

import placer

SAVED = Path(__file__).parent / "0.1.0"
TABLES = (
    *("placements", "training", "serving", "circuits", "bursts", "periods", "futures", "orders"),
    *("requirements", "burst_options", "diagnosis", "campuses", "hops", "paths", "channels", "costs"),
)
LAYERS = ("campuses", "junctions", "routes", "hops", "paths", "amplifiers", "demand")
ESTIMATES = ("training", "inference", "line")


def names():
    """By owner, to which a later release may add: attributes, columns, keywords and flags."""
    scenario, plan = placer.load(SAVED / "network.yaml"), placer.load_plan(SAVED / "network-plan.json")
    found = {"placer": placer.__all__, "placer.studies": placer.studies.__all__}
    found |= {"placer.estimate": placer.estimate.__all__}
    found |= _attributes("Scenario", placer.Scenario) | _attributes("Plan", placer.Plan)
    found |= _attributes("check()", type(placer.check(scenario, plan)))
    found |= {f"plan.table({name})": plan.table(name).columns for name in TABLES}
    found |= {f"plan.geotable({name})": plan.geotable(name).columns for name in LAYERS}
    for module in (placer.studies, placer.estimate):
        for name in filter(str.islower, module.__all__):
            result = inspect.signature(getattr(module, name)).return_annotation
            found |= _attributes(f"{name}()", result, nested=False)
    answers = {
        "audit": placer.studies.audit(scenario),
        "drill": placer.studies.drill(scenario, plan),
        "compare": placer.studies.compare(plan, plan),
    }
    for study, answer in answers.items():
        parts = {name: getattr(answer, name) for name in found[f"{study}()"]}
        found |= {
            f"{study}().{name}": part.columns for name, part in parts.items() if hasattr(part, "columns")
        }
    for name in ESTIMATES:
        parameters = inspect.signature(getattr(placer.estimate, name)).parameters.values()
        found[f"estimate.{name}"] = [_with_default(each.name, each.default) for each in parameters]
    for name, command in commands().items():
        found[f"placer {name}"] = [word for each in command.params for word in _spellings(command, each)]
    return {owner: list(each) for owner, each in found.items()}


def required():
    """By owner, from which a later release may only take: what every call must give."""
    found = {
        f"placer {name}": [_spellings(command, each)[-1] for each in command.params if each.required]
        for name, command in commands().items()
    }
    for name in ESTIMATES:
        parameters = inspect.signature(getattr(placer.estimate, name)).parameters.values()
        found[f"estimate.{name}"] = [each.name for each in parameters if each.default is each.empty]
    return found


def _with_default(name, default):
    return name if default in (None, False, inspect.Parameter.empty) else f"{name}={default}"


def _spellings(command, parameter):
    if parameter.param_type_name == "argument":
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        return [f"argument {arguments.index(parameter) + 1}"]
    return [_with_default(flag, parameter.default) for flag in (*parameter.opts, *parameter.secondary_opts)]


def _attributes(owner, kind, *, nested=True, within=()):
    """Of a record, or of the records in a container's type, by their path from the owner."""
    if inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind):
        fields = {field.name: field.type for field in dataclasses.fields(kind) if field.name[0] != "_"}
    else:
        inner = (_attributes(owner, each, nested=nested, within=within) for each in typing.get_args(kind))
        return {path: each for found in inner for path, each in found.items()}
    fields.pop("snapshots", None)  # internal: the manual does not list it
    found = {owner: list(fields)}
    for name, each in fields.items() if nested and kind not in within else ():
        found |= _attributes(f"{owner}.{name}", each, within=(*within, kind))
    return found


if __name__ == "__main__":
    import json

    parts = (
        f'"{part.__name__}": {{\n'
        + ",\n".join(f"  {json.dumps(owner)}: {json.dumps(each)}" for owner, each in part().items())
        + "\n}"
        for part in (names, required)
    )
    print("{" + ",\n".join(parts) + "}")
