import json
import warnings

import pytest

import placer

CORE_KEYS = {
    "campuses": "id power_mw",
    "placements": "workload stage campus gpus it_mw",
    "training": "id strategy schedule tensor_parallel pipeline_parallel campuses efficiency "
    "worst_efficiency step_s",
    "serving": "demand prefill_campus decode_campus requests_per_s user_rtt_ms ttft_ms",
    "hops": "id from to routes length_km gbps lease optic line_system fiber_pairs wavelengths",
    "circuits": "id workload from to gbps survive_fraction paths",
}


def holds(whole, part):
    """Whether `whole` has all that `part` has. A later release may add keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def faults(path):
    with pytest.raises(placer.ScenarioError) as caught:
        placer.load_plan(path)
    assert {fault.file for fault in caught.value.faults} == {str(path)}
    return caught.value.faults


@pytest.mark.parametrize(
    ("scenario", "name"), [("scenario.yaml", "plan.json"), ("buildout.yaml", "buildout-plan.json")]
)
def test_a_saved_version_1_scenario_and_plan_open_whole(repo, tmp_path, scenario, name):
    folder = repo / "tests/shell/v1"
    with warnings.catch_warnings(action="error"):
        plan = placer.load_plan(folder / name)
    plan.save(tmp_path / "again.json")
    assert holds(json.loads((tmp_path / "again.json").read_text()), json.loads((folder / name).read_text()))
    assert placer.load_plan(tmp_path / "again.json") == plan
    assert placer.check(placer.load(folder / scenario), plan).violations == ()


def test_every_core_key_is_written(plan, tmp_path):
    plan.save(tmp_path / "plan.json")
    written = json.loads((tmp_path / "plan.json").read_text())
    top = "format_version scenario status gap network_gap solve_s first_plan_s cost diagnosis"
    assert written.keys() >= set(top.split())
    for table, keys in CORE_KEYS.items():
        assert written[table] and all(row.keys() >= set(keys.split()) for row in written[table])


def test_unknown_keys_warn_and_are_kept_frozen(foreign, saved, tmp_path):
    foreign["made_by"] = {"tool": ["x"]}
    with pytest.warns(UserWarning, match="'made_by'"):
        plan = placer.load_plan(saved(foreign))
    with pytest.raises(TypeError):
        plan.made_by["tool"] = 1
    plan.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["made_by"] == {"tool": ["x"]}


def test_every_fault_names_its_row_and_field(foreign, saved):
    foreign["hops"][0] |= {"gbps": "1600", "wavelengths": True, "length_km": float("nan"), "fiber_pairs": 1.5}
    del foreign["circuits"][0]["paths"][0]["role"]
    foreign["cost"]["total_usd_per_year"] = None
    foreign["campuses"] = [3]
    assert {(fault.row, fault.field) for fault in faults(saved(foreign))} == {
        *(("hops row 1 (h)", field) for field in ("gbps", "wavelengths", "length_km", "fiber_pairs")),
        ("circuits row 1 (c)", "paths item 1 role"),
        (None, "cost total_usd_per_year"),
        ("campuses row 1", None),
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not valid JSON"),
        (b'{\n"status": }', "line 2, column 11"),
        (b"\xff\xfa\x00", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "not a plan"),
        (b'{"type": "FeatureCollection"}', "must give format_version"),
        (b'{"format_version": 2, "status": "new"}', "upgrade placer"),
        (b'{"format_version": 1, "gap": 1, "gap": 0}', "'gap' is given twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_plan_gets_one_clear_fault(tmp_path, content, words):
    (tmp_path / "plan.json").write_bytes(content)
    (fault,) = faults(tmp_path / "plan.json")
    assert words in str(fault)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_by_a_windows_tool_opens(foreign, tmp_path, encoding):
    (tmp_path / "plan.json").write_text(
        json.dumps(foreign | {"scenario": "Zürich"}, ensure_ascii=False), encoding
    )
    assert placer.load_plan(tmp_path / "plan.json").scenario == "Zürich"
