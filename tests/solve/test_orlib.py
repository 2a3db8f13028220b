"""OR-Library's capacitated warehouse location instances (J. E. Beasley), against their published optima."""

import csv
from pathlib import Path

import pytest
from builders import campus, scenario

import placer

FOLDER = Path(__file__).parents[3] / "shared/data/outside/orlib"
if not FOLDER.is_dir():
    pytest.skip("the OR-Library files are not here", allow_module_level=True)
OPTIMA = {
    row["instance"]: float(row["optimum"])
    for row in csv.DictReader((FOLDER / "optima.csv").read_text().splitlines())
}


def as_scenario(text):
    """A warehouse is a campus with free energy, and a customer a splittable load."""
    numbers = map(float, text.split())
    sites, customers = [f"w{n}" for n in range(int(next(numbers)))], int(next(numbers))
    campuses = [
        campus(id, power_mw=next(numbers), fixed_usd_per_year=next(numbers), energy_usd_per_mwh=0)
        for id in sites
    ]
    loads = [
        {
            "id": f"c{n}",
            "it_mw": next(numbers),
            "usd_per_year_at": {id: next(numbers) for id in sites},
            "splittable": True,
        }
        for n in range(customers)
    ]
    return scenario(campuses=campuses, loads=loads)


@pytest.mark.parametrize("name", OPTIMA)
def test_an_instance_has_its_published_optimum(name):
    plan = placer.solve(as_scenario((FOLDER / f"{name}.txt").read_text()), gap=1e-9)
    assert plan.status == "optimal"
    assert plan.cost.total_usd_per_year == pytest.approx(OPTIMA[name], abs=0.01)
