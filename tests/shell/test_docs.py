"""The manual's commands and code run, and its lists are complete."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import placer
from placer.cli.app import app
from placer.export.tables import TABLES
from placer.plan import rows
from placer.plan.model import Plan


@pytest.fixture
def page(repo):
    return lambda name: (repo / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def run_all(cli, text):
    for command in "".join(blocks(text, "sh")).splitlines():
        program, *arguments = shlex.split(command, comments=True)
        assert (program, cli(*arguments).code) == ("placer", 0), command


@pytest.mark.parametrize("name", ["commands.md", "data.md"])
def test_the_commands_run(cli, page, name):
    run_all(cli, page(name))


def test_the_python_runs(cli, page):
    cli("init", "study", "--example", "starter")
    names = {}
    exec("".join(blocks(page("python.md"), "python")), names)
    assert names["plan"].status == "optimal" and names["short"].status == "infeasible"


def test_every_option_is_documented(repo):
    manual = "".join(path.read_text(encoding="utf-8") for path in repo.glob("docs/*.md"))
    commands = typer.main.get_command(app).commands
    options = {flag for command in commands.values() for option in command.params for flag in option.opts}
    assert {flag for flag in options if flag.startswith("-") and flag not in manual} == set()


def test_every_table_and_plan_field_is_documented(page):
    assert {name for name in TABLES if f"`{name}`" not in page("python.md")} == set()
    records = {Plan, *rows.Record.__subclasses__(), *rows.Dated.__subclasses__()}
    keys = {field.alias or name for record in records for name, field in record.model_fields.items()}
    assert {key for key in keys if f"`{key}`" not in page("plan.md")} == set()


def test_the_build_out_examples_run_and_show_what_they_say(cli, page):
    for text in blocks(page("buildout.md"), "yaml"):
        Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
    run_all(cli, page("buildout.md"))
    growth, later, bursts, unsure = (
        placer.load_plan(f"{name}/plan.json") for name in ("growth", "next", "bursts", "unsure")
    )
    assert [(row.period, row.campus) for row in growth.placements] == [(2027, "east"), (2028, "west")]
    assert {(order.period, order.kind) for order in later.orders} == {(2030, "optics")}
    assert bursts.burst_options[-1].rights_gbps == pytest.approx(3200)
    # Four wavelengths at 30,000 are signed for 2028 before anyone knows that west will slip.
    assert unsure.futures[1].regret_usd == pytest.approx(120_000 / 1.08)


@pytest.fixture
def readme(page):
    return page("../README.md")


def test_the_readme_shows_the_shipped_starter(repo, readme):
    assert blocks(readme, "yaml") == [(repo / "scenarios/starter/scenario.yaml").read_text(encoding="utf-8")]


def test_the_readmes_commands_and_python_run(cli, readme):
    commands = re.findall(r"^placer (.*)", "".join(blocks(readme, "sh")), re.MULTILINE)
    assert [cli(*shlex.split(command)).code for command in commands] == [0, 0]
    names = {}
    exec("".join(blocks(readme, "python")), names)
    assert names["plan"].cost.total_usd_per_year < names["dearer"].cost.total_usd_per_year


def test_the_readme_links_every_page_and_no_missing_file(repo, readme):
    linked = {repo / target for target in re.findall(r"\]\(([^)#]+)", readme)}
    assert set(repo.glob("docs/*.md")) <= linked
    assert [path for path in linked if not path.exists()] == []


def test_the_readmes_errors_are_the_validated_ones(page, readme):
    figures = re.findall(r"[\d.]+(?:%| dB)", readme.partition("## Accuracy")[2].partition("## ")[0])
    targets = page("validation.md").partition("## ")[0]
    assert figures and [figure for figure in figures if f" {figure}" not in targets] == []
