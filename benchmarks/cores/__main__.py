"""Estimate the speed-up on many cores, and rewrite the table of docs/cores.md."""

import argparse
import re
import timeit
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.cores.cases import CASES
from benchmarks.cores.model import Costs, play
from benchmarks.cores.recorder import record

PAGE = Path(__file__).parents[2] / "docs" / "cores.md"
CORES = (2, 4, 16, 64)
REPEATS = 3
HEADINGS = ["Call", "Recorded, ms", "Serial", *(f"{cores} cores" for cores in CORES)]
CHECK_HEADINGS = ["Real 1 thread, ms", "Real 2 threads"]


def estimate(call):
    recording = record(call, REPEATS)
    total = recording.total
    speed_ups = [f"{total / play(recording, cores, Costs()):.1f}x" for cores in CORES]
    return [f"{1e3 * total:,.0f}", f"{recording.serial / total:.1%}", *speed_ups]


def check(call):
    """Time the call by the wall clock, which needs an idle machine."""
    seconds = {}
    for threads in 1, 2:
        with threadpool_limits(threads):
            seconds[threads] = min(timeit.repeat(call, number=1, repeat=REPEATS))
    return [f"{1e3 * seconds[1]:,.0f}", f"{seconds[1] / seconds[2]:.1f}x"]


def rows(names, with_check):
    headings = HEADINGS + CHECK_HEADINGS if with_check else HEADINGS
    yield headings
    yield ["---"] + ["---:"] * (len(headings) - 1)
    for name in names:
        call = CASES[name]()
        call()  # Kernels are loaded, or compiled, on first use.
        yield [name, *estimate(call), *(check(call) if with_check else [])]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cores", description=__doc__)
    parser.add_argument("-k", metavar="PATTERN", help="only print the cases whose names match")
    parser.add_argument("--no-check", action="store_true", help="do not time real threads")
    options = parser.parse_args()
    names = [name for name in CASES if re.search(options.k or "", name)]
    if not names:
        parser.error("no case matches. The cases are:\n" + "\n".join(CASES))

    table = ""
    for row in rows(names, not options.no_check):
        line = f"| {' | '.join(row)} |"
        print(line, flush=True)
        table += line + "\n"
    if not options.k:
        marks = r"(?s)(<!-- generated -->\n).*(<!-- end -->)"
        PAGE.write_text(re.sub(marks, rf"\g<1>{table}\g<2>", PAGE.read_text("utf-8")), "utf-8")


main()
