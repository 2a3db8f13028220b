"""Marginal values worked out on paper, and checked against solves that know nothing of the plan."""

import csv
import inspect
import json
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest
from builders import campus, flow, route, scenario
from buildout.worked import TWO, load
from pytest import approx
from solve.support import demand, job, service, split, world
from typer.testing import CliRunner

import placer
from placer.cli.app import app
from placer.studies import explain, why_not

AMPLE_S = 3600
# For one MW that moves from 50 to 40 USD a MWh.
MW_USD = 87_600
PAIR = {"campuses": [campus("a"), campus("b")]}


def sites(a=None, b=None, x=None, **tables):
    campuses = [
        campus("a", **{"power_mw": 10, "energy_usd_per_mwh": 40} | (a or {})),
        campus("b", **(b or {})),
    ]
    return scenario(
        campuses=campuses, loads=[load(**{"it_mw": 15, "splittable": True} | (x or {}))], **tables
    )


def worth(given, **options):
    found = explain(given, placer.solve(given), time_limit_s=AMPLE_S, **options)
    return found.worth.set_index(["limit", "subject"])


def two_routes(gbps, slow_km, **f):
    routes = [
        route("cheap", "a", "b", slow_km, fiber_pairs=1, pair_usd_per_km_year=10),
        route("dear", "a", "b", 80),
    ]
    return scenario(**PAIR, routes=routes, flows=[flow("f", "a", "b", gbps, **f)])


def inference():
    campuses = [campus("a", power_mw=2, energy_usd_per_mwh=40), campus("b")]
    users = {"inference": [service(ttft_ms=251)], "demand": [demand("a", 2000)]}
    return world(campuses=campuses, routes=[route("ab", "a", "b", 80, fiber_pairs=0)], **users)


def training():
    campuses = [campus("a", power_mw=0.6, energy_usd_per_mwh=40), campus("b", power_mw=2)]
    return split(job(required_campuses=["a", "b"]), campuses=campuses)


# A scenario, a limit, and what a step of it is worth with the choices fixed and in truth.
WORTH = {
    "power": (sites, ("power", "a"), MW_USD, MW_USD),
    "power at the meter": (lambda: sites({"pue": 1.1}), ("power", "a"), 8760 * 6 / 1.1, 8760 * 6 / 1.1),
    "spare power": (sites, ("power", "b"), 0, 0),
    "a campus that could then close": (
        lambda: sites(b={"fixed_usd_per_year": 1e6}, x={"it_mw": 10.5}),
        ("power", "a"),
        MW_USD,
        1e6 + MW_USD / 2,
    ),
    "full, with nothing more to take": (lambda: sites(x={"it_mw": 10}), ("power", "a"), 0, 0),
    "room for a whole load": (
        lambda: sites(x={"it_mw": 11, "splittable": False}),
        ("power", "a"),
        0,
        11 * MW_USD,
    ),
    "a zone": (
        lambda: sites({"zones": ["z"]}, zones=[{"id": "z", "power_mw": 5}]),
        ("zone_power", "z"),
        MW_USD,
        MW_USD,
    ),
    "floor space": (
        lambda: sites({"floor_m2": 500, "floor_m2_per_it_mw": 100}),
        ("floor_space", "a"),
        MW_USD,
        MW_USD,
    ),
    "water": (
        lambda: sites({"water_m3_per_year": 43_800, "water_l_per_kwh": 1}),
        ("water", "a"),
        10_000,
        10_000,
    ),
    "carbon": (
        lambda: sites(
            {"carbon_kg_per_mwh": 500}, {"carbon_kg_per_mwh": 0}, policy={"carbon_cap_tonnes_per_year": 8760}
        ),
        ("carbon_cap", "policy"),
        20_000,
        20_000,
    ),
    "one period of two": (
        lambda: sites({"power_mw": {2027: 10, 2028: 20}}, periods=TWO),
        ("power", "a"),
        MW_USD / 2,
        MW_USD / 2,
    ),
    "GPUs that serve": (inference, ("power", "a"), MW_USD, None),
    "replicas": (training, ("power", "a"), MW_USD, 0.396 * MW_USD),
    # The second pair moves from 8,000 to 800 USD a year.
    "a pair": (lambda: two_routes(51_200, 80), ("fiber_pairs", "cheap"), None, 7200),
    # The cheap route takes 0.98 ms.
    "a budget that does not bind": (lambda: two_routes(800, 100, max_rtt_ms=0.9), ("rtt", "f"), None, 7000),
}


@pytest.mark.parametrize(("build", "limit", "fixed_usd", "true_usd"), WORTH.values(), ids=WORTH)
def test_a_marginal_value_matches_a_solve_from_scratch(build, limit, fixed_usd, true_usd):
    given = build()
    row = worth(given, gap=0).loc[limit]
    before, after = (
        placer.solve(each, gap=0).cost.total_usd_per_year for each in (given, given.with_changes(row.changes))
    )
    assert row.re_solved_usd_per_year == approx(before - after, abs=1)
    assert row.least_usd_per_year - 1 <= before - after <= row.most_usd_per_year + 1
    assert row.trust == "proven"
    if fixed_usd is None:
        assert pd.isna(row.choices_fixed_usd_per_year)
    else:
        assert row.choices_fixed_usd_per_year == approx(fixed_usd, abs=1)
    assert before - after == (approx(fixed_usd, rel=0.01) if true_usd is None else approx(true_usd, abs=1))


def test_the_limits_say_what_is_used_and_what_binds():
    given = two_routes(51_200, 100, max_rtt_ms=0.98)
    limits = explain(given, placer.solve(given), quick=True).limits.set_index(["limit", "subject"])
    assert set(limits[limits.binds].index) == {("rtt", "f"), ("fiber_pairs", "cheap")}
    assert list(limits.loc["fiber_pairs", "dear"][["used", "allowed", "slack", "unit"]]) == [1, 8, 7, "pairs"]


@pytest.mark.parametrize(
    ("limit", "a", "tables"),
    [
        ("power", {"power_mw": 0.6}, {}),
        ("zone_power", {"zones": ["z"]}, {"zones": [{"id": "z", "power_mw": 0.6}]}),
        ("floor_space", {"floor_m2": 60, "floor_m2_per_it_mw": 100}, {}),
        ("water", {"water_m3_per_year": 0.6 * 8760, "water_l_per_kwh": 1}, {}),
    ],
)
def test_less_room_than_one_replica_binds(limit, a, tables):
    campuses = [campus("a", **{"power_mw": 2, "energy_usd_per_mwh": 40} | a), campus("b", power_mw=2)]
    given = split(
        job(gpus=1024, tensor_parallel=8, pipeline_parallel=16, required_campuses=["a", "b"]),
        campuses=campuses,
        **tables,
    )
    limits = explain(given, placer.solve(given), quick=True).limits.set_index("limit")
    (row,) = limits[limits.binds & (limits.index == limit)].itertuples()
    assert row.subject in "az" and row.slack > 0.005 * row.allowed
    assert not limits[limits.subject == "b"].binds.any()


@pytest.mark.parametrize("measured", [True, False])
def test_the_time_for_each_token_is_listed_only_where_it_is_modelled(measured):
    real = {"llm": "llama-3.1-8b", "accelerator": "b200"}
    chat = service(**real, decode_tokens_per_s_per_gpu=1000 if measured else None)
    given = world(campuses=[campus("a")], inference=[chat], demand=[demand("a", 100)])
    assert ("tpot" in set(explain(given, placer.solve(given), quick=True).limits.limit)) != measured


def test_a_least_is_measured_from_above():
    plan = placer.solve(training())
    row = explain(training(), plan, quick=True).limits.set_index("limit").loc["efficiency"]
    assert (row.used, row.allowed, row.binds) == (approx(plan.training[0].efficiency), 0.96, True)


def test_without_re_solves_only_the_fixed_figures_are_given():
    found = worth(sites(), quick=True)
    assert set(found.trust) == {"not re-solved"} and found.re_solved_usd_per_year.isna().all()
    assert found.choices_fixed_usd_per_year["power", "a"] == approx(MW_USD)


@pytest.mark.parametrize(("slack_usd", "trust"), [(50_000, "in a range"), (100_000, "within the gaps")])
def test_a_wide_gap_widens_the_range(slack_usd, trust):
    plan = placer.solve(sites())
    cost = plan.cost.model_copy(update={"bound_usd_per_year": plan.cost.total_usd_per_year - slack_usd})
    loose = {"cost": cost, "status": "feasible", "gap": slack_usd / cost.total_usd_per_year}
    row = explain(sites(), plan.model_copy(update=loose), time_limit_s=AMPLE_S).worth.iloc[0]
    assert (row.trust, row.least_usd_per_year) == (trust, approx(max(0, MW_USD - slack_usd)))


def test_a_poor_plan_is_not_mistaken_for_a_valuable_limit():
    made = placer.solve(sites(x={"campuses": ["b"]}))
    found = explain(sites(), made, time_limit_s=AMPLE_S)
    assert found.worth.set_index("subject").re_solved_usd_per_year.to_dict() == approx({"a": MW_USD, "b": 0})
    assert any("saves $876,000 a year with no limit changed" in note for note in found.notes)


def test_a_plan_of_another_scenario_is_refused():
    with pytest.raises(placer.ScenarioError, match="fails its check"):
        explain(sites({"power_mw": 5}), placer.solve(sites()))


def asked(given, name="b", **options):
    return why_not(given, placer.solve(given), name, time_limit_s=AMPLE_S, **options)


def test_a_forced_campus_has_its_price():
    answer = asked(sites({"power_mw": 20}, {"fixed_usd_per_year": 500_000}))
    assert answer.verdict == (
        "With at least 1 IT MW at b, the plan costs $587,600 a year more "
        "(campus +$500,000, energy +$87,600). That is more than the gaps can explain."
    )
    assert (answer.changes, answer.set_options) == (
        {"campuses.b.use": "required"},
        "--set campuses.b.use=required",
    )
    assert answer.comparison.moves[["from", "to", "it_mw"]].values.tolist() == [["a", "b", approx(1)]]


def test_a_barred_workload_is_let_in_and_the_answer_says_so():
    answer = asked(
        sites({"power_mw": 20}, x={"splittable": False, "banned_campuses": ["a"]}), "a", workload="x"
    )
    assert answer.verdict.startswith("x may not run at a; here it may. With x at a, the plan costs $1.31M")


def test_a_campus_that_cannot_be_forced_says_what_it_lacks():
    answer = asked(sites({"power_mw": 20}, {"power_mw": 12}, {"splittable": False}))
    assert answer.verdict.endswith("there is no plan. It would take the power limit of b loosened by 3 MW.")
    assert (answer.plan.status, answer.comparison) == ("infeasible", None)


def test_some_questions_need_no_solve():
    assert asked(sites()).verdict == "The plan does use b: it hosts x."
    assert asked(sites({"power_mw": 20}, {"power_mw": 0})).verdict == "b has no power on offer."
    with pytest.raises(placer.ScenarioError, match="no campus 'bb'"):
        asked(sites(), "bb")


def test_a_campus_is_forced_in_every_period():
    answer = asked(sites({"power_mw": 20}, periods=TWO))
    assert answer.comparison.difference_usd_per_year == approx(MW_USD)


def run(*words):
    return CliRunner().invoke(app, [*map(str, words)])


def test_names_stay_text_in_the_terminal_and_in_files(tmp_path):
    name = "=[red]../x"
    given = scenario(
        campuses=[campus("a", power_mw=10), campus(name, energy_usd_per_mwh=60)], loads=[load(10)]
    )
    placer.solve(given).save(tmp_path / "plan.json")
    assert run("explain", tmp_path / "plan.json", "--quick", "-o", tmp_path).exit_code == 0
    assert f"'{name}" in {row["subject"] for row in csv.DictReader((tmp_path / "explain_limits.csv").open())}
    assert f"Why not {name}?" in run("explain", tmp_path / "plan.json", "--why-not", name).output


@pytest.mark.parametrize(
    "flags", [("--workload", "x"), ("--quick", "--why-not", "a"), ("--quick", "--gap", "0")]
)
def test_a_flag_that_would_be_ignored_is_refused(flags, tmp_path):
    placer.solve(sites()).save(tmp_path / "plan.json")
    assert run("explain", tmp_path / "plan.json", *flags).exit_code == 2


def test_a_plan_that_breaks_a_limit_is_refused_and_not_drilled(tmp_path):
    placer.solve(sites()).save(tmp_path / "plan.json")
    (tmp_path / "less.json").write_text(json.dumps(dict(placer.solve(sites({"power_mw": 5})).input)))
    done = run("explain", tmp_path / "plan.json", "--scenario", tmp_path / "less.json")
    assert "fails its check" in str(done.exception) and "drilled" not in done.output


def test_a_quick_answer_shows_no_empty_columns(tmp_path):
    placer.solve(sites()).save(tmp_path / "plan.json")
    shown = run("explain", tmp_path / "plan.json", "--quick").output
    assert "87,600" in shown and "Re-solved" not in shown


def test_an_outage_with_no_price_is_not_shown_as_free(tmp_path):
    placer.solve(two_routes(800, 100)).write(tmp_path)
    for shown in (run("drill", tmp_path / "plan.json").output, (tmp_path / "report.html").read_text()):
        assert "Only idle GPUs have a price" in " ".join(shown.split())
        assert not re.search(r"outage.*\$0\b", shown)


def test_an_earlier_answers_files_do_not_outlive_it(tmp_path):
    placer.solve(sites({"power_mw": 20})).save(tmp_path / "plan.json")
    (tmp_path / "why_not_1_notes.txt").write_text("the user's own")
    run("explain", tmp_path / "plan.json", "--why-not", "b", "-o", tmp_path)
    again = run("explain", tmp_path / "why_not_1_plan.json", "--why-not", "a", "-o", tmp_path)
    assert "would be replaced" in str(again.exception)
    assert run("explain", tmp_path / "plan.json", "--why-not", "a", "-o", tmp_path).exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"plan.json", "why_not.csv", "why_not_1_notes.txt"}


def test_a_scenario_in_place_of_a_plan_is_named_as_such(tmp_path):
    (tmp_path / "sites.yaml").write_text("version: 1")
    assert "is not a plan; name the plan.json" in str(run("explain", tmp_path / "sites.yaml").exception)


def test_a_bad_value_is_refused_as_by_every_other_study():
    given, plan = sites(), placer.solve(sites())
    for name, call in [
        ("gap", lambda: explain(given, plan, gap=-1)),
        ("gap", lambda: explain(given, plan, gap=0.1, quick=True)),
        ("swing", lambda: placer.studies.tornado(given, swing="25%")),
        ("within", lambda: placer.studies.alternatives(given, within=None)),
        ("rates", lambda: placer.studies.drill(given, plan, rates=[24])),
        ("time_limit_s", lambda: why_not(given, plan, "b", time_limit_s=0)),
        ("time_limit_s", lambda: placer.studies.fixes(given, time_limit_s=0)),
        ("time_limit_s", lambda: placer.studies.fixes(plan, time_limit_s=1)),
    ]:
        with pytest.raises(placer.ScenarioError, match=f"^{name}: "):
            call()


def test_the_manual_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/explain.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            Path("sites.yaml").write_text(code)
        if language == "python":
            exec(code, names)
        for words in map(shlex.split, code.splitlines() if language == "console" else ()):
            assert run(*words[1:]).exit_code == (3 if "campuses.west.power_mw=5" in words else 0), words
    assert names["why"].worth.iloc[0][
        ["choices_fixed_usd_per_year", "re_solved_usd_per_year"]
    ].tolist() == approx([131_400, 131_400])
    written = {path.name for path in tmp_path.glob("*/*")}
    assert {"explain_fixes.csv", "explain_worth.csv", "why_not.csv", "why_not_1_compare.png"} <= written
    tables = (names["why"].limits, names["why"].worth, names["fixes"])
    assert [column for table in tables for column in table if f"`{column}`" not in page] == []


def test_what_is_public_stays():
    plan = placer.solve(sites())
    assert " ".join(inspect.signature(explain).parameters) == "scenario plan quick time_limit_s gap"
    assert " ".join(inspect.signature(why_not).parameters) == "scenario plan campus workload time_limit_s gap"
    assert [each.name for each in fields(why_not(sites(), plan, "a"))] == [
        "verdict",
        "changes",
        "set_options",
        "plan",
        "comparison",
    ]
    found = explain(sites(), plan, quick=True)
    assert " ".join(found.limits) == "period future limit subject used allowed slack unit binds"
    assert " ".join(found.worth) == (
        "limit subject binds step unit choices_fixed_usd_per_year re_solved_usd_per_year least_usd_per_year "
        "most_usd_per_year trust set_options changes"
    )
