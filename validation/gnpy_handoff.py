"""Propagate every line of a hand-off in GNPy, and set its GSNR beside the plan's.

Run it with a Python that has GNPy, which cannot share an environment with placer:

    python validation/gnpy_handoff.py DIR/gnpy/lines.csv
"""

# mypy: disable-error-code="import-not-found"
import csv
import sys
from pathlib import Path

from gnpy.core.parameters import SimParams
from gnpy.tools.json_io import load_equipment, load_initial_spectrum, load_network
from gnpy.tools.worker_utils import designed_network, transmission_simulation

RAMAN = {"flag": True, "result_spatial_resolution": 10e3, "solver_spatial_resolution": 1e3}


def worst_gsnr_db(index: Path, row: dict[str, str]) -> float:
    """Of any channel in either direction, in 0.1 nm."""
    prefix = index.name.removesuffix("lines.csv")
    spectrum = load_initial_spectrum(index.with_name(row["spectrum"]))
    # The planner counts Raman scattering only between bands.
    bands = {carrier.label for carrier in spectrum.values()}
    SimParams.set_params({"raman_params": RAMAN | {"flag": len(bands) > 1}})
    equipment = load_equipment(index.with_name(f"{prefix}equipment.json"))
    network = load_network(index.with_name(f"{prefix}topology.json"), equipment)
    network.remove_nodes_from([node for node in network if not node.uid.startswith(f"line {row['line']} ")])
    found = []
    for ends in ((row["source"], row["destination"]), (row["destination"], row["source"])):
        _, request, reference = designed_network(equipment, network, *ends, initial_spectrum=spectrum)
        path, *_ = transmission_simulation(equipment, network, request, reference)
        found.append(min(path[-1].snr_01nm))
    return min(found)


def main(index: Path) -> None:
    with index.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["line"]]
    print("line  GNPy dB  plan dB  plan less GNPy  hop")
    for row in rows:
        theirs, ours = worst_gsnr_db(index, row), float(row["gsnr_db"] or "nan")
        print(f"{row['line']:>4}  {theirs:7.2f}  {ours:7.2f}  {ours - theirs:+14.2f}  {row['hop']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
