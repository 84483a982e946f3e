# SPDX-License-Identifier: GPL-2.0-only
"""The time to read a large capture on all cores, beside that on one."""

import os
from operator import attrgetter
from typing import Iterator

from .commands import BLIP, output_of, shell_in, usage_of, usages_of
from .rows import CheckError, Options, Row, row_of
from .workloads import WORKLOADS

RATE_HZ = 20_000
FOLDED = "blip export cores --format folded --no-inline"


def rows(options: Options) -> Iterator[Row]:
    workload, shell = WORKLOADS["g++"], shell_in(options, ".")
    scale = max(round(options.samples / RATE_HZ / usage_of(options, *workload(1)).cpu_s), 1)
    alone = f"taskset -c {min(os.sched_getaffinity(0))} {FOLDED}"
    for name, call_graph in ("-g samples", "unwind"), ("raw snapshots", "raw"):
        output_of(options, BLIP, "record", "--call-graph", call_graph, "-F", RATE_HZ, "-o", "cores",
                  "--", *workload(scale))
        if shell(f"{FOLDED} | cksum") != shell(f"{alone} | cksum"):
            raise CheckError(f"one core folds the {name} differently")
        yield row_of(f"g++'s {name} on all cores: folded stacks", "s",
                     {"blip": usages_of(options, *FOLDED.split()),
                      "blip on one core": usages_of(options, *alone.split())},
                     attrgetter("wall_s"))
