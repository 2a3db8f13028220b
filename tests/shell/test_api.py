import dataclasses
import inspect
import pickle
import re
from importlib import import_module

import pytest
from pydantic import ValidationError

import placer
from placer.loader import loading
from placer.plan.files import plan_json
from placer.plan.model import Plan

SOLVING = "time_limit_s=None, gap=None, threads=None, method='joint', start=None)"
STUDIES = {
    "alternatives": "(scenario, *, k=4, within=0.01, max_runs=None, **options)",
    "audit": "(scenario, *, within_m=None, min_km=None)",
    "batch": "(scenarios, **options)",
    "compare": "(a, b)",
    "drill": "(scenario, plan, *, rates=None, pairs=20)",
    "explain": "(scenario, plan, *, quick=False, time_limit_s=None, gap=None)",
    "fixes": "(source, *, time_limit_s=None)",
    "largest": "(scenario, workload, *, budget_usd_per_year=None, by=None, max_batch_tokens=None, " + SOLVING,
    "evaluate": "(scenario, decisions, *, " + SOLVING,
    "replan": "(scenario, plan, *, move_usd_per_it_mw=None, as_of=None, " + SOLVING,
    "pareto": "(scenario, against, *, points=None, levels=None, **options)",
    "sweep": "(scenario, vary, **options)",
    "tornado": "(scenario, *, swing=0.25, also=(), **options)",
    "why_not": "(scenario, plan, campus, *, workload=None, time_limit_s=None, gap=None)",
}


def signature(function):
    """Names, kinds and defaults: what callers depend on."""
    found = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return str(inspect.Signature(bare))


def test_the_public_names_are_pinned():
    assert set(placer.__all__) == {
        *("load", "solve", "check", "load_plan", "total", "estimate", "studies"),
        *("Scenario", "Plan", "ScenarioError", "__version__"),
    }
    assert all(hasattr(placer, name) for name in placer.__all__)


def test_the_signatures_are_pinned():
    assert signature(placer.load) == "(path, changes=None)"
    assert (
        signature(placer.solve)
        == "(scenario, *, time_limit_s=None, gap=None, threads=None, method='joint', start=None)"
    )
    assert signature(placer.check) == "(scenario, plan)"
    assert signature(placer.load_plan) == "(path)"
    assert signature(placer.Scenario.with_changes) == "(self, changes)"
    assert signature(placer.Scenario.with_rules) == "(self, rules, *, periods=None, usd_per_unit_year=None)"
    assert signature(placer.total) == (
        "(quantity, *, campuses=None, tags=None, workloads=None, stages=None, accelerators=None, "
        "routes=None, providers=None)"
    )
    assert signature(placer.Plan.table) == signature(placer.Plan.geotable) == "(self, name)"
    assert signature(placer.Plan.save) == "(self, path)"
    assert signature(placer.Plan.write) == "(self, folder)"
    assert signature(placer.Plan.plot) == "(self, *, period=None, future=None)"
    assert {name: signature(getattr(placer.studies, name)) for name in placer.studies.__all__} == STUDIES


@pytest.fixture
def page(repo):
    return (repo / "docs/python.md").read_text(encoding="utf-8")


def test_the_manual_gives_every_name_and_signature(page):
    assert [name for name in (*placer.__all__, *placer.estimate.__all__) if f"`{name}" not in page] == []
    functions = ("load", "solve", "check", "load_plan", "total")
    calls = [f"{name}{signature(getattr(placer, name))}" for name in functions]
    calls += [
        f"scenario.{name}{signature(getattr(placer.Scenario, name))}"
        for name in ("with_changes", "with_rules")
    ]
    calls += [f"{name}{arguments}" for name, arguments in STUDIES.items()]
    calls += [
        f"plan.{name}{signature(getattr(placer.Plan, name))}"
        for name in ("table", "geotable", "plot", "save", "write")
    ]
    assert [call for call in calls if f"`{call.replace('self, ', '')}`" not in page.replace('"', "'")] == []


@pytest.mark.parametrize("name", [*STUDIES, "training", "inference", "line"])
def test_the_manual_pins_each_results_attributes(page, name):
    function = getattr(placer.studies if name in STUDIES else placer.estimate, name)
    (gives,) = re.findall(rf"^\| `{name}(?:\(.*\)` \| .*|` \| `\w+Estimate`) \| (.*) \|$", page, re.MULTILINE)
    result = inspect.signature(function).return_annotation
    if gives in ("A DataFrame", "A Plan"):
        assert gives.removeprefix("A ") in str(result)
    else:
        public = {field.name for field in dataclasses.fields(result) if not field.name.startswith("_")}
        assert set(re.findall(r"`(\w+)`", gives)) == public


def test_a_notebook_shows_a_scenario_and_a_plan_as_tables(tiny, plan):
    assert "<table" in placer.load(tiny)._repr_html_() and "<table" in plan._repr_html_()


def test_solve_and_check_stay_functions_once_their_packages_are_imported():
    import_module("placer.solver.solve")
    import_module("placer.checker.results")

    assert inspect.isfunction(placer.solve) and inspect.isfunction(placer.check)
    assert pickle.loads(pickle.dumps(placer.solve)) is placer.solve


def test_import_and_help_load_nothing_heavy(python):
    outcome = python("import sys, placer.cli; placer.cli.run(['--help']); print(*sys.modules)")
    assert "validate" in outcome.out
    assert not re.findall(r"\b(pydantic|pandas|geopandas|pyomo|highspy|numpy|matplotlib)\b", outcome.out)


def test_a_solve_command_loads_scipys_statistics_only_on_use(python, tiny):
    outcome = python(
        "import sys, placer.cli; code = placer.cli.run(['solve', sys.argv[1]]); "
        "loaded = 'scipy.stats' in sys.modules; import scipy; print(code, loaded, scipy.stats.norm.cdf(0))",
        tiny,
    )
    assert outcome.out.endswith("0 False 0.5\n")


def test_each_study_stays_a_function_once_its_module_is_imported():
    for name in STUDIES:
        module = import_module(f"placer.studies.{name}")
        assert getattr(placer.studies, name) is getattr(module, name)


def test_load_solve_check(tiny):
    scenario = placer.load(tiny, {"flows.f.gbps": 800})
    plan = placer.solve(scenario, gap=0, time_limit_s=60)
    assert (plan.status, plan.gap_asked) == ("optimal", 0)
    assert placer.check(scenario, plan).total_usd_per_year == pytest.approx(468_000)
    assert not placer.check(scenario.with_changes({"flows.f.gbps": 900}), plan).ok


@pytest.mark.parametrize("setting", [{"gap": -1}, {"time_limit_s": 0}, {"threads": 1.5}])
def test_solve_refuses_a_bad_setting(tiny, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        placer.solve(placer.load(tiny), **setting)


def test_a_path_in_place_of_an_object_says_how_to_load_it(tiny):
    with pytest.raises(TypeError, match=r"placer\.load\(path\)"):
        placer.solve(tiny)
    with pytest.raises(TypeError, match=r"placer\.load_plan\(path\)"):
        placer.check(placer.load(tiny), "plan.json")


def test_a_plan_is_frozen_all_the_way_down(plan):
    with pytest.raises(ValidationError):
        plan.hops[0].gbps = 1
    for mapping in (plan.cost.items, *(hop.spectrum for hop in plan.hops)):
        with pytest.raises(TypeError):
            mapping["x"] = 1
    copy = pickle.loads(pickle.dumps(plan))
    assert copy == plan and hash(copy) == hash(plan)


def test_the_public_classes_equal_the_plain_data_and_keep_their_methods_through_a_pickle(tiny, plan):
    scenario = placer.load(tiny)
    for public, plain in ((scenario, loading.load(tiny)), (plan, Plan.model_validate_json(plan_json(plan)))):
        assert type(plain) is not type(public) and repr(public).startswith(f"{type(plain).__name__}(")
        assert public == plain and plain == public and hash(public) == hash(plain)
        assert public != public.model_copy(update={"warnings": ("other",)})
        assert type(pickle.loads(pickle.dumps(public))) is type(public)
    assert isinstance(plan, placer.Plan) and isinstance(scenario.with_changes({}), placer.Scenario)
