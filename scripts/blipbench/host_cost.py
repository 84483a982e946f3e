# SPDX-License-Identifier: GPL-2.0-only
"""The collector's CPU time and the size of its captures, for real programs on the host."""

import os
import shlex
import tempfile
import time
from dataclasses import dataclass
from typing import Iterator, Sequence

from .checks import Profile, check_agreement, check_count
from .commands import shell_in, started
from .profilers import PERF, PERF_STACK_SIZE, PERF_Z, Blip, Profiler, Stored, by_tool, wanted
from .rows import Options, Row, Target, row_of
from .workloads import RATE_HZ, chosen

WHOLE_STACK = 1 << 20
COUNT_TOLERANCE = 0.1
PROFILE_DRIFT = 0.05
CPUCLOCK_SCHED = 2
# Runs a command and writes a line before and after it. First dd causes samples all over the
# kernel, and the profiler gets time to look up their names, which it does only once.
WRAPPER = 'dd if=/dev/zero of=/dev/null count=20000; sleep 0.5; echo; "$@" >/dev/null && echo'
# Without stacks, what a capture holds once would outweigh the samples of a shorter run.
PLAIN_SCALE = 2

BLIP = Blip("blip", "driverless")
BLIP_WHOLE = Blip("blip, whole stack", "driverless")
PROFILERS: Sequence[Profiler] = (BLIP, PERF, PERF_Z)


@dataclass(frozen=True)
class Run:
    collector_ns: int
    command_ns: int
    stored: Stored
    profile: Profile


def _cpu_times(options: Options, directory: str, argv: Sequence[str]) -> tuple[int, int]:
    """Nanoseconds of a profiler's threads between the wrapper's lines, and of all its children."""
    with started(options, *argv, directory=directory) as process:
        clock = ~process.pid << 3 | CPUCLOCK_SCHED
        marks_ns = [time.clock_gettime_ns(clock) for _ in process.stdout or ()]
        # Until it is reaped, its clock still tells its own time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        own_ns = time.clock_gettime_ns(clock)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return marks_ns[1] - marks_ns[0], round((usage.ru_utime + usage.ru_stime) * 1e9) - own_ns


def _record(options: Options, profiler: Profiler, stack_size: int, command: Sequence[str]) -> Run:
    recorder = shlex.split(profiler.command("cpu-clock", 10**9 // RATE_HZ, stack_size))
    with tempfile.TemporaryDirectory(dir=options.scratch) as directory:
        shell = shell_in(options, directory)
        argv = [*recorder, "--", "sh", "-c", WRAPPER, "sh", *command]
        return Run(*_cpu_times(options, directory, argv), profiler.stored(shell),
                   profiler.profile(shell))


def _check(name: str, runs: dict[str, list[Run]]) -> None:
    for tool, some in runs.items():
        for ours, theirs in zip(runs[BLIP.name], some):
            due = theirs.command_ns * RATE_HZ / 1e9
            # Among many threads perf's collector gets too few turns, and reports its losses.
            excused = tool in (PERF.name, PERF_Z.name) and theirs.stored.missed
            check_count(f"{name} under {tool}", theirs.stored.samples,
                        1 if excused else due * (1 - COUNT_TOLERANCE), due * (1 + COUNT_TOLERANCE))
            check_agreement(name, ours.profile, theirs.profile, PROFILE_DRIFT)


def _size_row(measure: str, runs: dict[str, list[Run]]) -> Row:
    return row_of(measure, "bytes", runs, lambda run: run.stored.size / run.stored.samples,
                  Target(0.7, [PERF_Z.name]))


def plain(options: Options) -> Iterator[Row]:
    for name, workload in chosen(options).items():
        command = workload(PLAIN_SCALE)
        # Plain perf's records all have one size, so one run tells it.
        runs = by_tool(options, PROFILERS, lambda profiler: [
            _record(options, profiler, 0, command)
            for _ in range(1 if profiler == PERF else options.repetitions)])
        _check(name, runs)
        yield _size_row(f"{name}: a sample without a stack", runs)


def _stack_runs(options: Options, command: Sequence[str]) -> dict[str, list[Run]]:
    """The tools take turns, so that a change in the machine's speed meets them all."""
    runs: dict[str, list[Run]] = {}
    for _ in range(options.repetitions):
        for profiler in [*wanted(options, PROFILERS), BLIP_WHOLE]:
            stack_size = WHOLE_STACK if profiler == BLIP_WHOLE else PERF_STACK_SIZE
            runs.setdefault(profiler.name, []).append(
                _record(options, profiler, stack_size, command))
    return runs


def stacks(options: Options) -> Iterator[Row]:
    for name, workload in chosen(options).items():
        runs = _stack_runs(options, workload(1))
        _check(name, runs)
        yield row_of(f"{name}: collector CPU time for a sample with 8,192 bytes", "µs", runs,
                     lambda run: run.collector_ns / run.stored.samples / 1e3,
                     Target(1 / 2, [PERF.name, PERF_Z.name]))
        runs[BLIP.name] = runs.pop(BLIP_WHOLE.name)
        yield _size_row(f"{name}: a sample with its whole stack, perf's with 8,192 bytes", runs)
