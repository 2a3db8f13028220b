"""The fleets' fields as people type them."""

import pytest
from builders import campus, scenario
from solve.support import demand, job, service, world

import placer
from placer.readers.schema import TABLES, specs
from placer.readers.units import split_name

FLAT = [1] * 24


def serving(*demands, inference=None, **tables):
    tables.setdefault("campuses", [campus("a")])
    return world(inference=[service(**(inference or {}))], demand=list(demands or [demand("a", 1)]), **tables)


def test_lists_shapes_and_rates_are_read_from_cells():
    given = serving(
        demand("a", 1, hourly="; ".join(["0.5"] * 24), utc_offset="+5.5"),
        demand("a", 1, id="other", hourly="coding"),
        inference={"accelerator": "gpu; h100", "decode_tokens_per_s_per_gpu": "gpu: 100; h100: 200"},
    )
    assert [(row.hourly, row.utc_offset) for row in given.demand] == [((0.5,) * 24, 5.5), ("coding", 0)]
    assert given.inference[0].decode_tokens_per_s_per_gpu == {"gpu": 100, "h100": 200}
    assert given.inference[0].accelerator == ("gpu", "h100")


FAULTS = {
    "hourly: has 23 factors, and needs one for each of the 24 hours": lambda: serving(
        demand("a", 1, hourly=FLAT[1:])
    ),
    "hourly: must be at least 0, not -1": lambda: serving(demand("a", 1, hourly=[-1, *FLAT[1:]])),
    "hourly: 'codng' is not in daily_shapes; did you mean 'coding'?": lambda: serving(
        demand("a", 1, hourly="codng")
    ),
    "average_draw: must be at least the idle_draw of gpu, which is 0.3, not 0.2": lambda: serving(
        inference={"average_draw": 0.2}, gpu={"idle_draw": 0.3}
    ),
    "day: the hours must rise, such as [0, 8, 16]": lambda: serving(day=[8, 0]),
    "decode_tokens_per_s_per_gpu: must be above 0, not 0": lambda: serving(
        inference={"decode_tokens_per_s_per_gpu": 0}
    ),
    "decode_tokens_per_s_per_gpu: 'h100' is not one of its accelerators; add it to accelerator": lambda: (
        serving(inference={"decode_tokens_per_s_per_gpu": {"h100": 5}})
    ),
    "gpus: cannot size a job that has a choice of accelerators; give tokens and deadline_days": lambda: world(
        campuses=[campus("a")],
        training=[job(accelerator=["gpu", "h100"], step_s=None, tokens_per_s_per_gpu=100)],
    ),
    "installed_gpus: 'h100' is not among the accelerators that it can house": lambda: scenario(
        campuses=[campus("a", accelerators=["b200"], installed_gpus={"h100": 8})]
    ),
    "avoid_tags: no node or route has the tag 'abraod'; did you mean 'abroad'?": lambda: serving(
        inference={"avoid_tags": ["abraod"]}, campuses=[campus("a", tags=["abroad"])]
    ),
}


@pytest.mark.parametrize("ending", FAULTS)
def test_one_fault_names_the_field(ending):
    with pytest.raises(placer.ScenarioError) as caught:
        FAULTS[ending]()
    (line,) = str(caught.value).splitlines()
    assert line.endswith(ending)


WARNINGS = {
    "utc_offset has no effect without hourly: at-a": lambda: serving(demand("a", 1, utc_offset=2)),
    "build_life_years has no effect without build_usd_per_it_mw: a": lambda: serving(
        campuses=[campus("a", build_life_years=20)]
    ),
    "day has no effect with one hour": lambda: serving(day=3),
    "average over 3 for a": lambda: serving(campuses=[campus("a", energy_hourly=[50] * 24)]),
    "no rack_gpus: gpu": lambda: serving(policy={"whole_racks": True}),
}


@pytest.mark.parametrize("words", WARNINGS)
def test_what_is_likely_a_slip_gets_a_warning(words):
    assert any(words in each for each in WARNINGS[words]().warnings)


def test_an_inline_field_may_name_its_currency():
    site = {"id": "a", "lon": 0, "lat": 0, "power_mw": 9, "energy_eur_per_mwh": 50}
    load = {"id": "x", "it_mw": 1, "eur_per_year_at": {"a": 1000}}
    given = scenario(economics={"usd_per": {"EUR": 1.1}}, campuses=[site], loads=[load])
    assert (given.campuses[0].energy_usd_per_mwh, given.loads[0].usd_per_year_at) == (55, {"a": 1100})
    with pytest.raises(placer.ScenarioError, match="energy_eur_per_mwh: it is in EUR"):
        scenario(campuses=[site])


def test_every_price_may_be_in_other_money():
    prices = [name for table in TABLES for name in specs(table) if "usd" in name.split("_")]
    assert "usd_per_unit_year" in prices
    assert {getattr(split_name(name)[1], "kind", name) for name in prices} == {"money"}
