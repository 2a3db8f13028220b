import re
import shlex
from pathlib import Path

import typer

import placer
from placer.cli import run
from placer.cli.scenarios import commands

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "maps.md").read_text(encoding="utf-8")


def test_the_examples_run_and_show_what_they_say(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(content)
    assert [
        run(shlex.split(line, comments=True)) for line in re.findall(r"^placer (.*)", PAGE, re.MULTILINE)
    ] == [0, 0, 0]
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    (risk,) = names["found"].stretches.risk
    assert f"`{risk}`" in PAGE
    lit = {id for hop in placer.load_plan("out/plan.json").hops for id in hop.routes}
    assert {"west-lateral-1", "west-lateral-2", "rival-1"} <= lit
    header = Path("network/changes.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert ", ".join(f"`{column}`" for column in header.split(",")) in PAGE


def test_every_option_of_the_import_is_on_the_page():
    command = typer.main.get_command(commands).commands["import"].commands["fiber"]
    flags = [option.opts[0] for option in command.params if option.opts[0].startswith("--")]
    assert len(flags) == 7 and all(f"`{flag}`" in PAGE for flag in flags)
