"""Results are saved one by one, so that sections can be run apart and printed together."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from benchmarks.harness.bench import Section
from benchmarks.harness.cells import Row, table
from benchmarks.harness.process import REPO


def _path(folder: Path, section: str, name: str) -> Path:
    return folder / "results" / section / f"{name}.json"


def save(folder: Path, section: str, name: str, result: list[Row] | str, setting: str) -> None:
    path = _path(folder, section, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_suffix(".new")
    staged.write_text(json.dumps({"setting": setting, "result": result}, indent=1), encoding="utf-8")
    staged.replace(path)


def report(folder: Path, sections: Mapping[str, Section]) -> str:
    parts, settings = [], dict[str, list[str]]()
    for key, section in sections.items():
        paths = {name: path for name in section.names if (path := _path(folder, key, name)).exists()}
        saved = {name: json.loads(path.read_text(encoding="utf-8")) for name, path in paths.items()}
        if not saved:
            continue
        results = [each["result"] for each in saved.values()]
        rows = [row for result in results if isinstance(result, list) for row in result]
        parts += [f"## {section.title}", section.method, *([table(rows)] if rows else [])]
        parts += [result for result in results if isinstance(result, str)]
        if missing := [name for name in section.names if name not in saved]:
            parts.append(f"Not run: {', '.join(missing)}.")
        for name, each in saved.items():
            settings.setdefault(each["setting"], []).append(f"{key} {name}")
    if not parts:
        return f"There are no results in {folder}."
    lines = (
        f"- {s}" + (f" ({', '.join(names)})" if len(settings) > 1 else "") for s, names in settings.items()
    )
    return "\n\n".join([*parts, "## Measured with", "\n".join(lines)])


def setting() -> str:
    """The machine, the solvers and the commit."""
    machine = f"{os.cpu_count()} cores of {_processor()}, {psutil.virtual_memory().total / 1e9:.0f} GB"
    return ", ".join([machine, f"Python {platform.python_version()}", *_versions()])


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _versions() -> Iterator[str]:
    for package in ("highspy", "pyscipopt"):
        with suppress(metadata.PackageNotFoundError):
            yield f"{package} {metadata.version(package)}"
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty"]
        commit = subprocess.check_output(command, cwd=REPO, text=True, stderr=subprocess.DEVNULL)
        yield f"commit {commit.strip()}"
