"""The commands that answer a planner's questions, as a user runs them."""

import json
import re
import shlex
from pathlib import Path

import pytest

import placer

SITES = """
version: 1
campuses:
  - {id: a, lon: -97, lat: 32, power_mw: 30, pue: 1, energy_usd_per_mwh: 50}
  - {id: b, lon: -97.1, lat: 32, power_mw: 40, pue: 1, energy_usd_per_mwh: 100}
loads: [{id: x, it_mw: 20, splittable: true}]
"""


@pytest.fixture
def sites(cli):
    Path("sites.yaml").write_text(SITES)
    Path("ours.csv").write_text("workload,campus\nx,b\n")
    assert cli("solve", "sites.yaml", "-o", "first").code == 0


@pytest.mark.parametrize(
    ("arguments", "changes", "answer", "key"),
    [
        ("largest sites.yaml x", "", "The most of x that fits is 70 IT MW, and no plan has more.", "largest"),
        (
            "largest sites.yaml x --budget-usd-per-year €2.19M",
            "--set economics.usd_per.EUR=2",
            "The most of x that fits within $4.38M a year is 10 IT MW",
            "largest",
        ),
        (
            "evaluate sites.yaml ours.csv",
            "",
            "Your decisions cost $17.52M a year, and the best plan saves $8.76M by running 20 IT MW of x",
            "evaluation",
        ),
        (
            "replan sites.yaml first/plan.json",
            "--set campuses.a.power_mw=15 --set campuses.b.energy_usd_per_mwh=40",
            "The new plan moves 5 IT MW, the least possible, and costs $8.32M a year, $1.31M more than",
            "moved_it_mw",
        ),
    ],
)
def test_each_opens_with_its_answer_and_its_plan_passes_the_check(
    cli, sites, arguments, changes, answer, key
):
    outcome = cli(*arguments.split(), *changes.split(), "-o", "out")
    assert outcome.code == 0 and " ".join(outcome.out.split()).startswith(answer)
    assert " ".join(Path("out/summary.txt").read_text().split()).startswith(answer)
    assert f'<p class="lead">{answer}' in Path("out/report.html").read_text(encoding="utf-8")
    assert json.loads(Path("out/plan.json").read_text())[key] and Path("out/campuses.geojson").is_file()
    assert cli("check", "sites.yaml", "out/plan.json", *changes.split()).code == 0
    assert cli("export", "out/plan.json", "-f", "xlsx").code == 0


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("largest sites.yaml y", 2, "has no workload 'y'"),
        ("largest sites.yaml x --budget-usd-per-year -5", 2, "--budget-usd-per-year"),
        ("largest sites.yaml x --budget-usd-per-year nan", 2, "--budget-usd-per-year"),
        ("largest sites.yaml x --budget-usd-per-year £4M", 2, "--budget-usd-per-year: it is in GBP"),
        ("largest sites.yaml x --budget-usd-per-year 0", 3, "There is no plan with x at any size within $0"),
        ("evaluate sites.yaml none.csv", 2, "none.csv"),
        ("evaluate sites.yaml ours.csv --set campuses.b.power_mw=15", 3, "In the way: power (b)"),
        ("replan sites.yaml sites.yaml", 2, "is not a plan"),
        ("replan sites.yaml first/plan.json --set loads.x.it_mw=80", 3, "power"),
    ],
)
def test_a_refusal_has_its_exit_code(cli, sites, arguments, code, words):
    outcome = cli(*arguments.split())
    assert outcome.code == code and words in " ".join((outcome.out + outcome.err).split())


def test_a_spreadsheet_in_euros_and_a_few_lines_give_a_report_and_a_replan(cli):
    Path("sites.csv").write_text(
        "City;Latitude;Longitude;Available capacity (MW);Price (€/MWh)\n"
        "Luleå;65,58;22,15;50;37,5\nBoden;65,82;21,69;50;40\nKajaani;64,23;27,73;40;46\n",
        encoding="utf-8",
    )
    Path("s.yaml").write_text(
        "version: 1\neconomics: {usd_per: {EUR: 1.1}, currency: EUR}\ncampuses: sites.csv\n"
        "candidate_routes: {neighbours: 1}\nloads: [{id: x, it_mw: 40}, {id: y, it_mw: 30}]\n"
        "flows: [{id: f, from: x, to: y, gbps: 400}]\n"
    )
    assert cli("solve", "s.yaml", "-o", "first").code == 0
    report = Path("first/report.html").read_text(encoding="utf-8")
    assert "All of the hops would use routes that are only assumed" in report and "It costs €" in report
    assert "Nothing is counted for buildings" in report
    assert cli("replan", "s.yaml", "first/plan.json", "--set", "campuses.Boden.power_mw=0").code == 0
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert all(f"Boden - Luleå via Luleå--Boden-{each}" in report for each in "ab")
    assert placer.load_plan("out/plan.json").stopped_by != "time_limit"


def test_compare_checks_a_total_before_it_believes_it(cli, sites):
    plan = json.loads(Path("first/plan.json").read_text())
    Path("by-hand.json").write_text(json.dumps(plan | {"input": None, "cost": {"total_usd_per_year": 0}}))
    found = placer.studies.compare(placer.load_plan("first/plan.json"), placer.load_plan("by-hand.json"))
    assert found.difference_usd_per_year == 0 and found.verdict.startswith(
        "B fails its check against A's input"
    )
    outcome = cli("compare", "by-hand.json", "by-hand.json")
    assert outcome.code == 2 and "is 0, and the plan cannot be priced" in outcome.err


def test_the_page_of_questions_runs(cli, repo):
    page = (repo / "docs/questions.md").read_text(encoding="utf-8")
    Path("ours.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    for command in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        _, *arguments = shlex.split(command)
        hurry = [] if arguments[0] in ("init", "check") else ["--gap", "1", "--time-limit", "600"]
        assert cli(*arguments, *hurry).code == 0, command
    first, largest, ours, replanned = (
        placer.load_plan(f"{name}/plan.json") for name in ("plan", "largest", "ours", "replanned")
    )
    summary = Path("plan/summary.txt").read_text(encoding="utf-8")
    assert "€" in summary and "What each run takes" in summary and "of capital" in summary
    assert "Nothing is counted for buildings" not in summary
    assert first.cost.capex_usd and first.training[0].run_usd and first.hops
    assert 13_824 < largest.largest.size <= largest.largest.bound and largest.largest.binds
    assert {row.campus: row.gpus for row in ours.placements if row.workload == "pretrain"} == {
        "lulea": 7680,
        "boden": 6144,
    }
    assert 0 < replanned.moved_it_mw < sum(row.it_mw for row in ours.placements) / 2
