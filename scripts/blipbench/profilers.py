# SPDX-License-Identifier: GPL-2.0-only
"""How to record with blip and with perf, and how to ask each what it stored."""

import json
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable, Sequence, TypeVar

from .checks import Profile
from .rows import Options

Result = TypeVar("Result")

# Runs a script in the directory of the capture, and returns its output.
Shell = Callable[[str], str]

PERF_STACK_SIZE = 8192
# Without these, perf would also read every binary at the end, and start a thread for BPF.
PERF_RECORD = "perf record --no-buildid --no-buildid-cache --no-bpf-event"


@dataclass(frozen=True)
class Stored:
    samples: int
    missed: int  # lost or throttled; of perf's throttling, only how often it began
    size: int


@dataclass(frozen=True)
class Blip:
    name: str
    source: str
    call_graph: str = "unwind"

    def command(self, event: str, period: int, has_stacks: bool) -> str:
        stacks = f" --call-graph {self.call_graph}" if has_stacks else ""
        return f"blip record -o capture --source {self.source} -e {event}:sa={period}{stacks}"

    def stored(self, shell: Shell) -> Stored:
        info = json.loads(shell("blip info --format json capture"))
        return Stored(info["samples"], info["lost"] + info["throttled"], _size(shell))

    def profile(self, shell: Shell) -> Profile:
        rows = json.loads(shell("blip report --by module --format json capture"))["rows"]
        return _by_module([(row["name"], row["samples"]) for row in rows])


@dataclass(frozen=True)
class Perf:
    name: str
    options: str = ""

    def command(self, event: str, period: int, has_stacks: bool) -> str:
        stacks = f" --call-graph dwarf,{PERF_STACK_SIZE} -m 8M" if has_stacks else ""
        return f"{PERF_RECORD} -o capture {self.options} -e {event} -c {period}{stacks}"

    def stored(self, shell: Shell) -> Stored:
        counts = re.findall(r" (\w+) events: +(\d+)", shell("perf report --stats -i capture"))
        totals = {name: int(count) for name, count in reversed(counts)}
        return Stored(totals["SAMPLE"], totals.get("LOST", 0) + totals.get("THROTTLE", 0),
                      _size(shell))

    def profile(self, shell: Shell) -> Profile:
        text = shell("perf script -i capture -G -F ip,dso")
        return _by_module(list(Counter(re.findall(r"\((.*)\)$", text, re.MULTILINE)).items()))


Profiler = Blip | Perf

PERF = Perf("perf")
PERF_Z = Perf("perf -z", "-z")


def wanted(options: Options, profilers: Sequence[Profiler]) -> list[Profiler]:
    """The first is the one that is measured, and the others are its peers."""
    ours, *peers = profilers
    return [ours, *(peer for peer in peers if options.tools.search(peer.name))]


def by_tool(options: Options, profilers: Sequence[Profiler],
            measure: Callable[[Profiler], Result]) -> dict[str, Result]:
    """Runs the profilers side by side, so it suits counts and sizes but not times."""
    chosen = wanted(options, profilers)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip((profiler.name for profiler in chosen), pool.map(measure, chosen)))


def _size(shell: Shell) -> int:
    return int(shell("stat -c %s capture"))


def _by_module(counts: list[tuple[str, int]]) -> Profile:
    profile: Counter[str] = Counter()
    for path, samples in counts:
        profile["kernel" if path.startswith("[kernel") else path.rpartition("/")[2]] += samples
    return profile
