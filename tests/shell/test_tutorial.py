"""The tutorial's commands run word for word, and what it says of them is so."""

import os
import re
import runpy
import shlex
import zipfile
from pathlib import Path

import openpyxl
import pytest

import placer


@pytest.fixture
def page(repo):
    return (repo / "docs/tutorial.md").read_text(encoding="utf-8")


def cells(folder):
    return list(openpyxl.load_workbook(folder / "sites.xlsx")["Sites"].values)


def kml(folder):
    with zipfile.ZipFile(folder / "fiber.kmz") as archive:
        return archive.read("doc.kml")


def follow(cli, page):
    """Runs each command, and finds each line of shown output in that of the command before it."""
    printed = ""
    for language, block in re.findall(r"^```(sh|text)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        for line in block.splitlines():
            if language == "text":
                assert " ".join(line.split()) in " ".join(printed.split())
                continue
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                os.chdir(*arguments)
                continue
            outcome = cli(*arguments)
            assert (program, outcome.code) == ("placer", int(line.endswith("exit code 1"))), line
            assert "warning" not in outcome.err
            printed = outcome.out


def hosts(plan):
    return {row.campus for row in plan.placements}


def test_the_tutorial_runs_and_shows_what_it_says(cli, page):
    follow(cli, page)
    named = re.findall(r"`(\w+/[\w/]+\.\w+)`", page)
    assert len(named) > 10 and [name for name in named if not Path(name).exists()] == []
    plan, short, blind = (placer.load_plan(f"{name}/plan.json") for name in ("out", "short", "blind"))
    assert (plan.status, hosts(plan), hosts(short)) == ("optimal", {"Alder", "Cedar"}, {"Cedar", "Dogwood"})
    assert round(sum(campus.power_mw for campus in plan.campuses)) == 77
    assert round(plan.cost.total_usd_per_year / 1e6) == 450
    assert round(plan.cost.items["accelerators"] / 1e6) == 410
    assert sorted(bool({"fiber-1.3", "fiber-3"} & set(hop.routes)) for hop in plan.hops) == [False, True]
    change = placer.studies.compare(plan, short)
    assert (round(change.difference_usd_per_year / 1e6), change.within_gaps) == (3, False)
    assert 0 < plan.cost.total_usd_per_year - blind.cost.total_usd_per_year < 100_000
    assert all(
        "Prairie Estates" in Path("out", name).read_text("utf-8")
        for name in ("report.html", "campuses.geojson")
    )


def test_the_page_shows_the_shipped_files(repo, page):
    folder = repo / "scenarios/tutorial"
    assert f"```yaml\n{(folder / 'scenario.yaml').read_text(encoding='utf-8')}```" in page
    rows = [f"| {' | '.join(map(str, row))} |" for row in cells(folder)[2:]]
    assert len(rows) == 5 and [row for row in rows if row not in page] == []


def test_the_shipped_files_are_current(repo, tmp_path):
    runpy.run_path(repo / "scenarios/build_tutorial.py")["build"](tmp_path)
    shipped = repo / "scenarios/tutorial"
    assert (cells(tmp_path), kml(tmp_path)) == (cells(shipped), kml(shipped))
