# SPDX-License-Identifier: GPL-2.0-only
"""The real programs that are profiled on the host."""

import functools
import os
from pathlib import Path
from typing import Callable, Mapping

from blipvm.build import BUILD
from blipvm.host import SOURCE, run

from .rows import Options

PROGRAMS = SOURCE / "tests/bench"
QUERY = SOURCE / "tests/programs/query.sql"
RATE_HZ = 5000

# From a scale to a command. A scale of 1 takes about two CPU-seconds.
Workload = Callable[[int], list[str]]


@functools.cache
def _threads_program() -> Path:
    program = SOURCE / BUILD / "bench-threads"
    run("gcc", "-O2", "-g", "-pthread", PROGRAMS / "threads.c", "-o", program)
    return program


WORKLOADS: dict[str, Workload] = {
    "CPython": lambda scale: ["/usr/bin/python3", str(PROGRAMS / "mixed.py"), str(60 * scale)],
    "g++": lambda scale: ["g++", "-O2", "-S", *[str(PROGRAMS / "regex.cc")] * scale],
    "SQLite": lambda scale: ["sqlite3", ":memory:", f".parameter set @rows {4_000_000 * scale}",
                             f".read '{QUERY}'"],
    "1,000 threads": lambda scale: [str(_threads_program()), "1000", str(10 * scale)],
}
# For what recording costs where processes are many and short.
WITH_BUILD: dict[str, Workload] = WORKLOADS | {
    "make -j": lambda scale: ["make", f"-j{len(os.sched_getaffinity(0))}", "-f",
                              str(PROGRAMS / "compile.mk"), f"COUNT={50 * scale}"],
}


def chosen(options: Options, workloads: Mapping[str, Workload] = WORKLOADS) -> dict[str, Workload]:
    return {name: workloads[name] for name in workloads if options.workloads.search(name)}
