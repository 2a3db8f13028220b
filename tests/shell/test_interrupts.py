"""Real signals, each raised at a known step of a real command, so that no test depends on timing."""

import json
import signal

import pytest

from placer import interrupts

START = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # the test runner may ignore it
def ctrl_c():
    signal.raise_signal(signal.SIGINT)
"""
END = """
from placer.cli import main
main()
"""
WHILE_STARTING = """
import sys
sys.addaudithook(lambda event, details: event == "import" and details[0] == "pydantic" and ctrl_c())
"""
AT_THE_FIRST_PLAN = """
from placer.cli import progress
progress._Log.__call__ = lambda self, step: step.total_usd_per_year is None or ctrl_c()
"""
WHILE_WRITING = """
os.fsync = lambda descriptor: ctrl_c()
"""


def test_while_starting(python, tiny, tmp_path):
    outcome = python(START + WHILE_STARTING + END, "solve", tiny)
    assert outcome.code == 130 and "Traceback" not in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("moment", "cut_short"), [(AT_THE_FIRST_PLAN, True), (WHILE_WRITING, False)], ids=["search", "writing"]
)
def test_the_best_plan_is_still_written(python, cli, tiny, tmp_path, moment, cut_short):
    outcome = python(START + moment + END, "solve", tiny)
    assert outcome.code == 130 and "Traceback" not in outcome.err
    assert json.loads((tmp_path / "out/plan.json").read_text())["interrupted"] is cut_short
    assert cli("check", tiny, "out/plan.json").code == 0


def test_a_quick_second_ctrl_c_waits_but_a_later_one_does_not(monkeypatch):
    monkeypatch.setattr(interrupts, "_state", interrupts._State())
    stopped = []
    for now_s in (0, 1, 10):
        monkeypatch.setattr(interrupts, "monotonic", lambda now_s=now_s: now_s)
        try:
            interrupts._on_interrupt(signal.SIGINT)
        except KeyboardInterrupt:
            stopped.append(now_s)
    assert stopped == [0, 10]
