"""Run the benchmarks, one command at a time, and print their tables as Markdown."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from benchmarks.harness import comparisons, networks, others, results, seeds
from benchmarks.harness.bench import Bench
from benchmarks.harness.cells import table
from benchmarks.harness.process import REPO
from benchmarks.harness.rivals import AGAINST_RIVALS
from benchmarks.harness.targets import TARGETS

SECTIONS = {
    "targets": TARGETS,
    "planted": seeds.PLANTED,
    "seeds": seeds.SEEDS,
    "networks": networks.NETWORKS,
    "stopping": comparisons.STOPPING,
    "rivals": AGAINST_RIVALS,
    "sequential": comparisons.SEQUENTIAL,
    "warm": comparisons.WARM,
    "paths": comparisons.PATHS,
    "bounds": others.BOUNDS,
    "repeat": comparisons.REPEATABILITY,
    "start": others.START,
    "scripts": others.SCRIPTS,
}
# Two rivals run at once.
SHARE_OF_MEMORY = 0.4


def _above_zero(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add, memory_gb = parser.add_argument, round(SHARE_OF_MEMORY * psutil.virtual_memory().total / 1e9, 1)
    add("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
    add("--only", action="append", metavar="NAME", help="such as medium or full-12; repeatable")
    add("--print", action="store_true", help="run nothing, and print what is saved")
    add("--time-limit", type=_above_zero, default=math.inf, metavar="S", help="shorten every longer limit")
    add(
        "--memory-gb",
        type=_above_zero,
        default=memory_gb,
        metavar="GB",
        help="stop a command that needs more",
    )
    add("-o", "--output", type=Path, default=REPO / "out/bench", metavar="DIR", help="for results and logs")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    if unknown := set(given.sections) - SECTIONS.keys():
        parser.error(f"no section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    sections = {key: SECTIONS[key] for key in given.sections or SECTIONS}
    names = dict.fromkeys(name for section in sections.values() for name in section.names)
    if unknown := set(given.only or ()) - names.keys():
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if given.print and given.only:
        parser.error("--print shows whole sections, so it takes no --only")
    bench = Bench(given.output.resolve(), given.memory_gb, given.time_limit)
    setting = results.setting() + (f", limits cut to {bench.most_s:g} s" if bench.most_s < math.inf else "")
    for key, section in () if given.print else sections.items():
        for name in (name for name in section.names if name in (given.only or names)):
            print(f"{key} {name}", file=sys.stderr, flush=True)
            result = section.measure(bench, name)
            results.save(bench.folder, key, name, result, setting)
            print(result if isinstance(result, str) else table(result), file=sys.stderr, flush=True)
    print(results.report(bench.folder, sections))


if __name__ == "__main__":
    main()
