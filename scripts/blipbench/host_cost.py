# SPDX-License-Identifier: GPL-2.0-only
"""The collector's CPU time and the size of its captures, for real programs on the host."""

import json
import math
import os
import re
import shlex
import shutil
import tempfile
import time
from dataclasses import dataclass
from typing import Iterator, Mapping, Sequence

from .checks import Profile, check_agreement, check_count
from .commands import shell_in, started
from .profilers import PERF, PERF_Z, Blip, Profiler, Stored, by_tool, wanted
from .rows import Options, Row, Target, row_of
from .workloads import RATE_HZ, WITH_BUILD, WORKLOADS, Workload, chosen

COUNT_TOLERANCE = 0.1
PROFILE_DRIFT = 0.05
EXIT_SHARE = 0.06
CPUCLOCK_SCHED = 2
# Writes a line, runs a command, and writes the CPU time of it all. First dd causes samples all over
# the kernel, and the profiler gets time to look up their names, which it does only once.
WRAPPER = 'dd if=/dev/zero of=/dev/null count=20000; sleep 0.5; echo; "$@" >/dev/null && times'
# Without stacks, what a capture holds once would outweigh the samples of a shorter run.
PLAIN_SCALE = 2
# A workload's length is guessed from a shorter run.
SCALE_MARGIN = 1.05
MOST_CUT_PERCENT = 0.13
RULE_CACHE = "blip/rules"

BLIP = Blip("blip", "driverless")
COLD = Blip("blip, no rules cached", "driverless")
RAW = Blip("blip, raw", "driverless", "raw")
PROFILERS: Sequence[Profiler] = (BLIP, PERF, PERF_Z)


@dataclass(frozen=True)
class Run:
    collector_ns: int
    command_ns: int
    stored: Stored
    profile: Profile
    cut_share: float  # of blip's stacks


def _cpu_times(options: Options, directory: str, argv: Sequence[str]) -> tuple[int, int]:
    """Nanoseconds of a profiler from the wrapper's line on, with all of its other children, which
    are its helpers; and of the wrapper."""
    with started(options, *argv, directory=directory) as process:
        assert process.stdout
        clock = ~process.pid << 3 | CPUCLOCK_SCHED
        process.stdout.readline()
        starting_ns = time.clock_gettime_ns(clock)
        times = re.findall(r"(\d+)m([\d.]+)s", process.stdout.read())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    command_ns = round(sum(60 * int(minutes) + float(seconds) for minutes, seconds in times) * 1e9)
    return round((usage.ru_utime + usage.ru_stime) * 1e9) - command_ns - starting_ns, command_ns


def _record(options: Options, profiler: Profiler, has_stacks: bool, command: Sequence[str]) -> Run:
    recorder = shlex.split(profiler.command("cpu-clock", 10**9 // RATE_HZ, has_stacks))
    with tempfile.TemporaryDirectory(dir=options.scratch) as directory:
        shell = shell_in(options, directory)
        times = _cpu_times(options, directory,
                           [*recorder, "--", "bash", "-c", WRAPPER, "bash", *command])
        cut_share = 0.0
        if has_stacks and isinstance(profiler, Blip):
            report = json.loads(shell("blip report --limit 1 --no-inline --format json capture"))
            cut_share = report["trust"]["cut"]["share"]
        return Run(*times, profiler.stored(shell), profiler.profile(shell), cut_share)


def _check(name: str, runs: dict[str, list[Run]]) -> None:
    for tool, some in runs.items():
        is_perf = tool in (PERF.name, PERF_Z.name)
        # perf's events end before their process has exited, and a build has many exits.
        unseen = EXIT_SHARE if is_perf and name not in WORKLOADS else 0
        for ours, theirs in zip(runs[BLIP.name], some):
            due = theirs.command_ns * RATE_HZ / 1e9
            # Among many threads perf's collector gets too few turns, and reports its losses.
            fewest = 1 if is_perf and theirs.stored.missed else due * (1 - COUNT_TOLERANCE - unseen)
            check_count(f"{name} under {tool}", theirs.stored.samples, fewest,
                        due * (1 + COUNT_TOLERANCE))
            check_agreement(name, ours.profile, theirs.profile, PROFILE_DRIFT + unseen)


def _size_row(measure: str, runs: Mapping[str, Sequence[Run]], *targets: Target) -> Row:
    return row_of(measure, "bytes", runs, lambda run: run.stored.size / run.stored.samples,
                  *targets)


def plain(options: Options) -> Iterator[Row]:
    for name, workload in chosen(options).items():
        command = workload(PLAIN_SCALE)
        # Plain perf's records all have one size, so one run tells it.
        runs = by_tool(options, PROFILERS, lambda profiler: [
            _record(options, profiler, False, command)
            for _ in range(1 if profiler == PERF else options.repetitions)])
        _check(name, runs)
        yield _size_row(f"{name}: a sample without a stack", runs, Target(0.7, [PERF_Z.name]))


def _stack_runs(options: Options, workload: Workload) -> dict[str, list[Run]]:
    """One long recording by each. A short one comes first, and fills the store of binaries."""
    scale, run = 1, _record(options, BLIP, True, workload(1))
    while True:
        scale = math.ceil(scale * SCALE_MARGIN * options.recorded / run.stored.samples)
        shutil.rmtree(options.scratch / RULE_CACHE, ignore_errors=True)
        run = _record(options, COLD, True, workload(scale))
        if run.stored.samples >= options.recorded:
            break
    return {COLD.name: [run]} | {
        profiler.name: [_record(options, profiler, True, workload(scale))]
        for profiler in wanted(options, (BLIP, PERF_Z, PERF, RAW))}


def _time_row(measure: str, runs: Mapping[str, Sequence[Run]], *targets: Target) -> Row:
    return row_of(measure, "µs", runs, lambda run: run.collector_ns / run.stored.samples / 1e3,
                  *targets)


def _stack_rows(name: str, runs: dict[str, list[Run]]) -> Iterator[Row]:
    def beside_perf(ours: Blip) -> dict[str, list[Run]]:
        return {BLIP.name: runs[ours.name]} | {peer.name: runs[peer.name]
                                               for peer in (PERF, PERF_Z) if peer.name in runs}

    def size_targets(factor: float) -> list[Target]:
        return [Target(factor, [PERF_Z.name])] if name in WORKLOADS else []

    half = Target(1 / 2, [PERF.name, PERF_Z.name])
    yield _size_row(f"{name}: a -g sample", beside_perf(BLIP), *size_targets(1 / 10))
    yield _time_row(f"{name}: collector CPU time for a -g sample", beside_perf(BLIP), half)
    yield _time_row(f"{name}: the same with no rules cached", beside_perf(COLD), half)
    yield row_of(f"{name}: stacks that miss their root", "%",
                 {ours.name: runs[ours.name] for ours in (BLIP, COLD, RAW) if ours.name in runs},
                 lambda run: 100 * run.cut_share, Target(MOST_CUT_PERCENT))
    if RAW.name in runs:
        yield _size_row(f"{name}: a raw sample", beside_perf(RAW), *size_targets(0.7))
        yield _time_row(f"{name}: collector CPU time for a raw sample", beside_perf(RAW))


def stacks(options: Options) -> Iterator[Row]:
    for name, workload in chosen(options, WITH_BUILD).items():
        runs = _stack_runs(options, workload)
        _check(name, runs)
        yield from _stack_rows(name, runs)
