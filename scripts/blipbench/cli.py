# SPDX-License-Identifier: GPL-2.0-only
"""Measures blip beside its peers, prints a table and writes it as JSON.

The exit status is 1 if a benchmark could not be measured or failed a check of its accuracy.
docs/performance.md explains the method.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from blipvm.build import BUILD, make
from blipvm.host import SOURCE, VmError

from . import (batches, cores, guest_cost, host_cost, html_page, inputs, output, python_cost,
               reading, scaling, slowdown, startup, views)
from .rows import Benchmark, CheckError, Options, Row

PAGE = Path("docs/performance.md")
BENCHMARKS: dict[str, Benchmark] = {
    "plain": guest_cost.plain,
    "stacks": guest_cost.stacks,
    "rates": guest_cost.rates,
    "x86": guest_cost.x86,
    "precise-rate": guest_cost.precise_rate,
    "slowdown": slowdown.rows,
    "batches": batches.rows,
    "python": python_cost.rows,
    "host-plain": host_cost.plain,
    "host-stacks": host_cost.stacks,
    "reading": reading.rows,
    "views": views.rows,
    "cores": cores.rows,
    "scaling": scaling.rows,
    "inputs": inputs.rows,
    "startup": startup.rows,
    "html": html_page.rows,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    option = parser.add_argument
    option("--only", choices=BENCHMARKS, action="append", help="run this benchmark")
    option("--repetitions", type=int, choices=range(1, 100), default=3, metavar="N",
           help="default: %(default)s")
    option("--tools", default="", metavar="REGEX",
           help="compare with only these peers, as in '^perf$'")
    option("--workloads", default="", metavar="REGEX",
           help="run only these on the host, as in 'SQLite'")
    option("--samples", type=int, default=300_000, metavar="N",
           help="in each capture that is read; default: %(default)s")
    option("--recorded", type=int, default=100_000, metavar="N",
           help="samples in each recording of host-stacks; default: %(default)s")
    option("--json", type=Path, default=SOURCE / BUILD / "bench.json", metavar="FILE",
           help=f"default: {BUILD}/bench.json")
    option("--update-docs", action="store_true", help=f"put the rows in the tables of {PAGE}")
    return parser.parse_args()


def _measure(name: str, options: Options, rows: list[Row]) -> bool:
    try:
        for row in BENCHMARKS[name](options):
            print(output.line(row), flush=True)
            rows.append(row)
    except (CheckError, VmError) as error:
        print(f"bench: {name}: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    args = _parse()
    rows: list[Row] = []
    make(BUILD, "user")
    print(output.HEADER, flush=True)
    with tempfile.TemporaryDirectory(prefix="blip-bench-") as scratch:
        options = Options(args.repetitions, Path(scratch), re.compile(args.tools),
                          re.compile(args.workloads), args.samples, args.recorded)
        measured = [_measure(name, options, rows) for name in args.only or BENCHMARKS]
    output.write_json(rows, args.json)
    if args.update_docs:
        output.update_page(rows, SOURCE / PAGE)
    return 0 if all(measured) else 1
