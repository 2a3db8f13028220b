"""Times a 100-run sweep of the starter example on one worker, on two and on Dask."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

STARTER = Path(__file__).parents[1] / "scenarios/starter/scenario.yaml"
GRID = ("--vary", "campuses.east.power_mw=32:50:2", "--vary", "campuses.west.energy_usd_per_mwh=40:85:5")
TARGET = 0.65
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

Table = list[dict[str, str]]


def sweep(folder: Path, *options: str) -> tuple[float, Table]:
    """The whole command's seconds, and its table without the times."""
    started_s = time.monotonic()
    command = [sys.executable, "-m", "placer", "sweep", str(STARTER), *GRID, "-o", str(folder), *options]
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.monotonic() - started_s
    with (folder / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        return seconds, [row | {"solve_s": ""} for row in csv.DictReader(file)]


@contextmanager
def dask(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def cluster(folder: Path) -> Iterator[str]:
    """A scheduler and two workers on loopback. Gives the address."""
    from distributed import Client

    file = folder / "scheduler.json"
    with ExitStack() as running:
        scheduler = running.enter_context(dask("scheduler", "--port", "0", "--scheduler-file", str(file)))
        while scheduler.poll() is None and not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            running.enter_context(dask("worker", address, "--nthreads", "1", "--no-nanny"))
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed = {
            "1 worker": sweep(folder / "one", "--workers", "1"),
            "2 workers": sweep(folder / "two", "--workers", "2"),
            "The same command again": sweep(folder / "two", "--workers", "2"),
        }
        if find_spec("distributed"):
            with cluster(folder) as address:
                timed["Dask, 2 workers"] = sweep(folder / "dask", "--scheduler", address)
    one_s, table = timed["1 worker"]
    print("| Sweep of the starter | Runs | Optimal | Seconds | Of one worker's time | Same table |")
    print("|---|---|---|---|---|---|")
    for title, (seconds, rows) in timed.items():
        optimal, same = sum(row["status"] == "optimal" for row in rows), "yes" if rows == table else "NO"
        print(f"| {title} | {len(rows)} | {optimal} | {seconds:.1f} | {seconds / one_s:.2f} | {same} |")
    is_met = timed["2 workers"][0] <= TARGET * one_s
    print(f"\nThe target for 2 workers, {TARGET} of one worker's time, is {'met' if is_met else 'MISSED'}.")


if __name__ == "__main__":
    main()
