"""orders.csv and the providers' sheets, as files."""

import csv
import errno
from pathlib import Path

import pytest

import placer
from placer.procurement import complete


@pytest.fixture
def bought_from(plan, repo):
    whole = complete(placer.load(repo / "tests/shell/v1/scenario.yaml"), plan)

    def rename(*providers):
        rows = tuple(whole.requirements[0].model_copy(update={"provider": name}) for name in providers)
        orders = tuple(whole.orders[0].model_copy(update={"provider": name}) for name in providers)
        return whole.model_copy(update={"requirements": rows, "orders": orders})

    return rename


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_any_provider_gets_a_sheet_of_its_own_with_a_safe_name(bought_from, tmp_path):
    names = ["AT&T", "at t", "../up", "CON", "?", "x" * 400, "Türk Telekom", "中国电信", 'a,"b"\nc', "Zayo"]
    bought_from(*names).write(tmp_path)
    sheets = {rows(path)[0]["provider"]: path.name for path in (tmp_path / "requirements").iterdir()}
    assert sheets.keys() == set(names)
    assert [sheets[name] for name in ("Zayo", "../up", "CON", "?", "Türk Telekom")] == [
        *("zayo.csv", "up.csv", "provider-con.csv", "provider.csv", "türk-telekom.csv")
    ]
    bought_from().write(tmp_path)
    assert not (tmp_path / "requirements").exists()


@pytest.mark.parametrize("name", ["=SUM(A1)", "+1", "-1+2", "@x", " =1", "\tx"])
def test_a_formula_stays_text(bought_from, tmp_path, name):
    bought_from(name).write(tmp_path)
    (sheet,) = (tmp_path / "requirements").iterdir()
    assert rows(sheet)[0]["provider"] == rows(tmp_path / "orders.csv")[0]["provider"] == f"'{name}"
    assert placer.load_plan(tmp_path / "plan.json").orders[0].provider == name


def test_cells_are_plain(bought_from, tmp_path):
    bought_from("a").write(tmp_path)
    order, sheet = rows(tmp_path / "orders.csv")[0], rows(tmp_path / "requirements/a.csv")[0]
    assert [order[key] for key in ("period", "quantity", "critical", "one_off_usd")] == [
        "",
        "864",
        "true",
        "38880000",
    ]
    assert sheet["diverse_from"] == "east-city;highway"


def test_stale_sheets_go_and_the_users_files_stay(bought_from, tmp_path):
    bought_from("old", "kept").write(tmp_path)
    folder = tmp_path / "requirements"
    (folder / "old-quoted.csv").write_bytes((folder / "old.csv").read_bytes())
    (folder / "mine.csv").write_bytes(b"provider\nmine\n")
    (folder / "binary.csv").write_bytes(b"\xff\x00")
    bought_from("kept", "new").write(tmp_path)
    assert {path.stem for path in folder.iterdir()} == {"kept", "new", "old-quoted", "mine", "binary"}


def test_sheets_move_aside_with_their_plan(bought_from, tmp_path):
    for provider in ("first", "second"):
        bought_from(provider).write(tmp_path)
        earlier = {name: content for name, content in tree(tmp_path).items() if "previous" not in name}
        placer.Plan(scenario="none", status="infeasible").write(tmp_path)
        assert tree(tmp_path / "previous") == earlier
        assert rows(tmp_path / "orders.csv") == [] and not (tmp_path / "requirements").exists()


@pytest.mark.parametrize("before", [(), ("old",)])
def test_a_failure_on_the_plan_brings_back_the_earlier_sheets(bought_from, tmp_path, monkeypatch, before):
    bought_from(*before).write(tmp_path)
    earlier, real = tree(tmp_path), Path.replace

    def failing(path, target):
        if target.name == "plan.json":
            raise OSError(errno.EACCES, "Permission denied")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OSError, match="denied"):
        bought_from("new").write(tmp_path)
    assert tree(tmp_path) == earlier


def test_a_file_in_place_of_the_folder_is_refused_before_solving(cli, tiny):
    Path("out").mkdir()
    Path("out/requirements").touch()
    outcome = cli("solve", tiny)
    assert outcome.code == 2 and "requirements is not a folder" in outcome.err
