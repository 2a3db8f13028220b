import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from builders import campus, flow, mapping, route

import placer
from placer.cli import run

SAVED = Path(__file__).parent / "v1"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def repo():
    return Path(__file__).parents[2]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return command


@pytest.fixture
def python(tmp_path):
    """Runs code in a fresh interpreter."""

    def run_code(code, *arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run_code


@pytest.fixture
def tiny(tmp_path):
    """Costs 32,000 for the link (optics 4,000, terminals 20,000, fiber 8,000) and 438,000 for 1 MW."""
    path = tmp_path / "tiny.json"
    data = mapping(
        campuses=[campus("a"), campus("b", energy_usd_per_mwh=60)],
        routes=[route("ab", "a", "b", 80)],
        flows=[flow("f", "a", "b", 1000)],
        loads=[{"id": "x", "it_mw": 1}],
    )
    path.write_text(json.dumps(data))
    return path


@pytest.fixture
def plan():
    return placer.load_plan(SAVED / "plan.json")


@pytest.fixture
def document():
    return json.loads((SAVED / "plan.json").read_text())


@pytest.fixture
def foreign():
    """The plan for `tiny` as another tool might write it: the format's core and nothing else."""
    hop = {"id": "h", "from": "a", "to": "b", "routes": ["ab"], "length_km": 80, "gbps": 1600}
    path = {"hops": ["h"], "gbps": 1000, "rtt_ms": 0.784, "role": "working"}
    circuit = {"id": "c", "workload": "f", "from": "a", "to": "b", "gbps": 1000, "survive_fraction": 0}
    return {
        "format_version": 1,
        "scenario": "test",
        "status": "feasible",
        "cost": {"total_usd_per_year": 470000},
        "campuses": [{"id": "a", "power_mw": 1}],
        "placements": [{"workload": "x", "stage": "load", "campus": "a", "gpus": None, "it_mw": 1}],
        "hops": [{**hop, "optic": "o800", "line_system": "c", "fiber_pairs": 1, "wavelengths": 2.0}],
        "circuits": [{**circuit, "paths": [path]}],
    }


@pytest.fixture
def saved(tmp_path):
    def save(document):
        path = tmp_path / "given.json"
        path.write_text(json.dumps(document))
        return path

    return save


@pytest.fixture
def contents():
    def read(folder):
        return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}

    return read
