# SPDX-License-Identifier: GPL-2.0-only
"""The collector's CPU time and the size of its captures, for real programs on the host."""

import os
import shlex
import subprocess
import time
from dataclasses import dataclass
from typing import Iterator, Sequence

from blipvm.host import VmError, run

from .checks import check_agreement, check_count
from .profilers import PERF, PERF_Z, Blip, Profiler, Shell, Stored
from .rows import CheckError, Options, Row, Target
from .workloads import RATE_HZ, chosen, environment

WHOLE_STACK = 1 << 20
COUNT_TOLERANCE = 0.1
PROFILE_DRIFT = 0.05
CPUCLOCK_SCHED = 2

BLIP = Blip("blip", "driverless")
PROFILERS: Sequence[Profiler] = (BLIP, PERF, PERF_Z)


@dataclass(frozen=True)
class Run:
    collector_ns: int
    stored: Stored


def _shell(options: Options) -> Shell:
    return lambda script: run("sh", "-c", script, cwd=options.scratch,
                              env=environment(options)).stdout.decode(errors="replace")


def _cpu_times(options: Options, profiler: Profiler, stack_size: int,
               command: Sequence[str]) -> tuple[int, int]:
    """Records the command. Returns the nanoseconds of the profiler's threads and of the command."""
    (options.scratch / "capture").unlink(missing_ok=True)
    argv = [*shlex.split(profiler.command("cpu-clock", 10**9 // RATE_HZ, stack_size)), "--",
            *command]
    with open(options.scratch / "log", "w+") as log:
        process = subprocess.Popen(argv, cwd=options.scratch, env=environment(options),
                                   stdout=subprocess.DEVNULL, stderr=log)
        # Until it is reaped, its clock still tells its own time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        own_ns = time.clock_gettime_ns(~process.pid << 3 | CPUCLOCK_SCHED)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise VmError(f"this command failed: {shlex.join(argv)}\n{log.read()}")
    return own_ns, round((usage.ru_utime + usage.ru_stime) * 1e9) - own_ns


def _record(options: Options, profiler: Profiler, stack_size: int, command: Sequence[str]) -> Run:
    startup_ns, _ = _cpu_times(options, profiler, stack_size, ["true"])
    own_ns, command_ns = _cpu_times(options, profiler, stack_size, command)
    stored = profiler.stored(_shell(options))
    if stored.missed and profiler == BLIP:
        raise CheckError(f"blip missed {stored.missed} samples of {command[0]}")
    due = command_ns * RATE_HZ / 1e9
    check_count(f"{profiler.name} of {command[0]}", stored.samples, due * (1 - COUNT_TOLERANCE),
                due * (1 + COUNT_TOLERANCE))
    return Run(own_ns - startup_ns, stored)


def _runs(options: Options, name: str, command: Sequence[str],
          stack_size: int) -> dict[str, list[Run]]:
    profilers = [profiler for profiler in PROFILERS
                 if profiler == BLIP or options.tools.search(profiler.name)]
    runs: dict[str, list[Run]] = {profiler.name: [] for profiler in profilers}
    profiles = {}
    for _ in range(options.repetitions):
        for profiler in profilers:
            runs[profiler.name].append(_record(options, profiler, stack_size, command))
            if profiler.name not in profiles:
                profiles[profiler.name] = profiler.profile(_shell(options))
    for profile in profiles.values():
        check_agreement(name, profiles[BLIP.name], profile, PROFILE_DRIFT)
    return runs


def _size_row(measure: str, runs: dict[str, list[Run]]) -> Row:
    return Row(measure, "bytes", {tool: [run.stored.size / run.stored.samples for run in some]
                                  for tool, some in runs.items()}, [Target(0.7, [PERF_Z.name])])


def rows(options: Options) -> Iterator[Row]:
    for name, workload in chosen(options).items():
        yield _size_row(f"{name}: a sample without a stack", _runs(options, name, workload(1), 0))
        runs = _runs(options, name, workload(1), WHOLE_STACK)
        yield _size_row(f"{name}: a sample with its stack", runs)
        yield Row(f"{name}: the collector's CPU time for that", "µs", {
            tool: [run.collector_ns / run.stored.samples / 1e3 for run in some]
            for tool, some in runs.items()}, [Target(1 / 2, [PERF.name, PERF_Z.name])])
