"""A person's decisions, completed. One MW costs 438,000 USD a year at a, and twice that at b."""

import json

import pandas as pd
import pytest
from builders import campus, flow, junction, route, scenario
from solve.support import demand, gpus, hosts, job, lit, service, split, world

import placer

SITES = [campus("a", power_mw=30), campus("b", power_mw=30, energy_usd_per_mwh=100)]


def evaluate(given, decisions):
    plan = placer.studies.evaluate(given, decisions, threads=1)
    assert placer.check(given, plan).ok, plan.diagnosis
    return plan


def causes(given, decisions):
    plan = placer.studies.evaluate(given, decisions, threads=1)
    assert plan.status == "infeasible"
    return [(row.limit, row.subject, row.shortfall) for row in plan.diagnosis]


def row(workload, campus, **fields):
    return {"workload": workload, "campus": campus, **fields}


def loads(**tables):
    rows = [{"id": "x", "it_mw": 20, "splittable": True}, {"id": "y", "it_mw": 10}]
    return scenario(**{"campuses": SITES, "loads": rows} | tables)


def serving(**tables):
    sites = {"campuses": SITES, "routes": [route("ab", "a", "b", 100)]}
    return world(**sites | {"inference": [service()], "demand": [demand("a", 10)]} | tables)


def test_what_is_not_named_is_placed_at_least_cost_and_the_best_plan_is_set_beside_it():
    plan = evaluate(loads(), [row("x", "b")])
    assert (hosts(plan, "x"), hosts(plan, "y"), plan.cost.total_usd_per_year) == ({"b"}, {"a"}, 50 * 438_000)
    best = plan.evaluation.best
    assert best.total_usd_per_year == plan.cost.bound_usd_per_year == pytest.approx(30 * 438_000)
    assert [(each.workload, each.from_, each.to, each.it_mw) for each in best.moves] == [("x", "b", "a", 20)]
    assert (plan.status, plan.gap, plan.rules) == ("feasible", pytest.approx(0.4), ())


def test_the_best_decisions_are_optimal():
    assert evaluate(loads(), [row("x", "a"), row("y", "a", it_mw=10)]).status == "optimal"


def test_a_blank_takes_the_rest_and_rounded_parts_make_a_whole():
    assert evaluate(
        loads(), [row("x", "b", it_mw=5), row("x", "a")]
    ).cost.total_usd_per_year == pytest.approx(35 * 438_000)
    plan = evaluate(loads(), [row("x", "b", it_mw=6.67), row("x", "a", it_mw=13.3)])
    assert sum(each.it_mw for each in plan.placements if each.workload == "x") == pytest.approx(20)


def test_a_campus_that_is_named_is_used():
    assert hosts(evaluate(loads(), [row("x", "a"), row("x", "b")]), "x") == {"a", "b"}


@pytest.mark.parametrize("amount", [{"gpus": 480}, {"it_mw": 0.48}, {"gpus": 480, "it_mw": 0.5}])
def test_a_jobs_gpus_are_kept(amount):
    assert gpus(evaluate(split(job()), [row("job", "a", **amount), row("job", "b")])) == {"a": 480, "b": 520}


def test_a_stage_runs_only_where_it_is_named_and_spare_gpus_are_bought():
    plan = evaluate(serving(), [row("chat", "b", stage="prefill", gpus=25), row("chat", "a", stage="decode")])
    assert (gpus(plan, "prefill"), gpus(plan, "decode")) == ({"b": 25}, {"a": 10})
    assert plan.cost.total_usd_per_year == pytest.approx(35 * 10_000 + 25 * 876 + 10 * 438 + 32_000)


def test_over_a_day_an_amount_is_that_of_the_busiest_slice():
    given = serving(day=[0, 12], demand=[demand("a", 10, hourly=[0.5] * 12 + [1] * 12)])
    plan = evaluate(given, [row("chat", "a", stage="prefill", gpus=24)])
    assert [each.gpus_by_slice for each in plan.placements if each.stage == "prefill"] == [(10, 24)]


def test_a_row_with_a_period_holds_only_then():
    plan = evaluate(
        loads(periods=[2027, 2028]), [row("y", "b", period=2027), row("y", "a", period="2028-03-01")]
    )
    assert [each.campus for each in plan.placements if each.workload == "y"] == ["b", "a"]


def ring(**policy):
    routes = [route("ab", "a", "b", 100), route("aj", "a", "j", 100), route("jb", "j", "b", 100)]
    return loads(junctions=[junction("j")], routes=routes, flows=[flow("f", "a", "b", 800)], policy=policy)


def test_only_the_named_routes_are_lit():
    plan = evaluate(ring(), {"routes": ["aj", "jb"]})
    assert lit(plan) == {"aj", "jb"} and plan.network_gap is None
    assert plan.cost.total_usd_per_year - plan.evaluation.best.total_usd_per_year == pytest.approx(15_000)
    assert (plan.evaluation.best.routes_added, plan.evaluation.best.routes_dropped) == (("ab",), ("aj", "jb"))


def test_too_few_routes_break_a_limit_or_else_the_decision():
    assert causes(ring(survive_fraction=1), {"routes": ["ab"]})[0][:2] == ("diversity", "f")
    assert causes(ring(), {"routes": ["aj"]}) == [("decision", "to light only the routes named", 1)]


def test_the_scenario_is_asked_to_give_and_not_the_decisions():
    small = loads(campuses=[campus("a", power_mw=30, pue=1.2), SITES[1]])
    assert causes(small, [row("x", "a"), row("y", "a")]) == [("power", "a", pytest.approx(6))]
    rules = [{"id": "not-b", "terms": [{"quantity": "it_mw", "campuses": ["b"]}], "at_most": 4}]
    assert causes(loads(rules=rules), [row("x", "b", it_mw=5), row("x", "a")]) == [("rule", "not-b", 1)]


@pytest.mark.parametrize(
    ("given", "rows", "cause"),
    [
        (loads, [row("y", "a"), row("y", "b")], ("placement", "y", None)),
        (
            lambda: split(job(campuses=["a"])),
            [row("job", "b"), row("job", "a")],
            ("allowed_campuses", "job", None),
        ),
        (lambda: split(job(max_campuses=1)), [row("job", "a"), row("job", "b")], ("max_campuses", "job", 1)),
        (
            lambda: split(job()),
            [row("job", "a", gpus=501), row("job", "b", gpus=499)],
            ("whole_units", "job", None),
        ),
        (serving, [row("chat", "a", stage="prefill", gpus=15)], ("serving_gpus", "chat", 5)),
    ],
)
def test_a_limit_that_the_rows_plainly_break_is_named(given, rows, cause):
    assert causes(given(), rows) == [cause]


def test_a_plans_own_placements_are_decisions(tmp_path):
    given = serving()
    plan = placer.solve(given)
    plan.save(tmp_path / "plan.json")
    for decisions in (
        plan,
        plan.table("placements"),
        tmp_path / "plan.json",
        pd.DataFrame([row("chat", "a", gpus=None)]),
    ):
        assert evaluate(given, decisions).cost.total_usd_per_year == pytest.approx(
            plan.cost.total_usd_per_year
        )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "d.csv",
            "Our plan\n\nJob;Site;IT power (kW);Owner\nx;b;5.000,0;Kim\nx;a;15.000,0;Lee\nTotal;;20.000,0;\n",
        ),
        ("d.csv", 'No.,Job,Site,IT load (MW)\n1,X,B,5\n2,x,A,15\nTotal,,,"20,000 kW"\n'),
        ("d.yaml", "placements:\n- {workload: x, campus: b, it_mw: 5}\n- {workload: x, campus: a}\n"),
        ("d.json", json.dumps([row("x", "b", it_mw=5), row("x", "a", it_mw=15)])),
    ],
)
def test_files_are_read_as_any_table_is(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    plan = evaluate(loads(), tmp_path / name)
    assert {each.campus: each.it_mw for each in plan.placements if each.workload == "x"} == pytest.approx(
        {"a": 15, "b": 5}
    )
    assert not any("is read with" in each for each in plan.warnings)


@pytest.mark.parametrize(
    ("text", "line", "field", "words"),
    [
        ("workload,campus\nx,a\nx,c\n", 3, "campus", "no campus 'c'"),
        ("workload,campus\nz,a\n", 2, "workload", "no workload 'z'"),
        ("workload,campus\nx,\n", 2, "campus", "is missing"),
        ("workload,it_mw\nx,20\n", 1, "campus", "this column is missing"),
        ("workload,campus,it_mw\nx,a,-1\n", 2, "it_mw", "must be at least 0"),
        ("workload,campus,it_mw\nx,a,lots\n", 2, "it_mw", "lots"),
        ("workload,campus,it_mw\nx,a,5\nx,b,5\n", 3, "it_mw", "come to 10 IT MW, and it has 20"),
        ("workload,campus,Share\nx,a,75%\nx,b,25%\n", 1, "Share", "may hold amounts"),
        ("workload,campus,MW\nx,a,15\nx,b,\n", 1, "MW", "may hold amounts"),
        ("workload,campus,gpus\nx,a,8\n", 2, "gpus", "is a load"),
        ("workload,campus,stage\nx,a,decode\n", 2, "stage", "no stage decode"),
        ("workload,campus,period\nx,a,2027\n", 2, "period", "not one of the periods"),
        ("workload,campus\nx,a\nx,a\n", 3, "campus", "another row has x at a too"),
        ("workload,campus\n", 1, "placements", "has no rows"),
    ],
)
def test_a_bad_decision_names_its_file_row_and_field(tmp_path, text, line, field, words):
    (path := tmp_path / "d.csv").write_text(text)
    with pytest.raises(placer.ScenarioError) as caught:
        placer.studies.evaluate(loads(), path)
    (fault,) = caught.value.faults
    assert (
        (fault.file, fault.field) == (str(path), field)
        and fault.row.startswith(f"line {line}")
        and words in fault.message
    )


@pytest.mark.parametrize(
    ("text", "field"),
    [("routes: [ax]", "routes"), ("placement: []", "placement"), ("placements: 3", "placements")],
)
def test_a_bad_document_names_its_key(tmp_path, text, field):
    (path := tmp_path / "d.yaml").write_text(text)
    with pytest.raises(placer.ScenarioError) as caught:
        placer.studies.evaluate(ring(), path)
    assert [(each.file, each.row, each.field) for each in caught.value.faults] == [
        (str(path), "line 1", field)
    ]
