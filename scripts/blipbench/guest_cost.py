# SPDX-License-Identifier: GPL-2.0-only
"""Instructions per sample, and the highest rates, in the exact guest."""

import functools
from dataclasses import dataclass
from typing import Iterator, Sequence

from .checks import check_count
from .exact import exact_guest, time_in_guest
from .profilers import PERF, PERF_STACK_SIZE, PERF_Z, Blip, Profiler, Shell, Stored, by_tool
from .rows import CheckError, Options, Row, Target

PERIOD = 250_000
# Longer than a second, so that it holds the one-off work of blip's first flush too.
SHORT_SAMPLES = 6000
PEER_SAMPLES = 12_000
COUNT_TOLERANCE = 0.02
RATE_INSTRUCTIONS = 1_200_000_000

PMU = Blip("blip", "pmu")
PROFILERS: Sequence[Profiler] = (PMU, PERF, PERF_Z)


@dataclass(frozen=True)
class Run:
    instructions: int
    stored: Stored


def _churn(instructions: int) -> str:
    return f"./churn {instructions}"


@functools.cache
def _bare_instructions(command: str) -> int:
    with exact_guest(stock=True) as shell:
        return time_in_guest(shell, command)[1]


def _record(shell: Shell, profiler: Profiler, period: int, stack_size: int, command: str) -> Run:
    recorder = profiler.command("cycles", period, stack_size)
    return Run(time_in_guest(shell, f"{recorder} -a -- {command}")[1], profiler.stored(shell))


def _check_samples(profiler: Profiler, samples: int, period: int, bare: int, whole: int) -> None:
    # A profiler may stop the counter while it takes a sample, so its own share may go unsampled.
    check_count(profiler.name, samples, bare / period * (1 - COUNT_TOLERANCE),
                whole / period * (1 + COUNT_TOLERANCE))


def _marginal_cost(profiler: Profiler, stack_size: int, samples: int,
                   repetitions: int) -> list[float]:
    """What a longer run adds to a short one, less the workload's own share of that."""
    short, long = _churn(SHORT_SAMPLES * PERIOD), _churn((SHORT_SAMPLES + samples) * PERIOD)
    bare = _bare_instructions(long) - _bare_instructions(short)
    costs = []
    with exact_guest(stock=profiler != PMU) as shell:
        # The first recording fills caches that the later ones find full.
        _record(shell, profiler, PERIOD, stack_size, _churn(100 * PERIOD))
        for _ in range(repetitions):
            second = _record(shell, profiler, PERIOD, stack_size, long)
            first = _record(shell, profiler, PERIOD, stack_size, short)
            if first.stored.missed or second.stored.missed:
                raise CheckError(f"{profiler.name} lost samples or was throttled")
            added = second.stored.samples - first.stored.samples
            whole = second.instructions - first.instructions
            _check_samples(profiler, added, PERIOD, bare, whole)
            costs.append((whole - bare) / added)
        check_count(f"churn in the profile of {profiler.name}", profiler.profile(shell)["churn"],
                    SHORT_SAMPLES * (1 - COUNT_TOLERANCE),
                    SHORT_SAMPLES * (1 + COUNT_TOLERANCE + max(costs) / PERIOD))
    return costs


def _cost_row(options: Options, measure: str, stack_size: int, samples: int,
              targets: Sequence[Target]) -> Iterator[Row]:
    def costs(profiler: Profiler) -> list[float]:
        return _marginal_cost(profiler, stack_size, samples if profiler == PMU else PEER_SAMPLES,
                              options.repetitions)

    yield Row(measure, "instructions", by_tool(options, PROFILERS, costs), targets)


def plain(options: Options) -> Iterator[Row]:
    # The one-off costs vary by a few million instructions, so cheap samples need the longest runs.
    return _cost_row(options, "Guest: a sample without a stack", 0, 64_000,
                     [Target(1 / 3, [PERF_Z.name]), Target(1 / 2, [PERF.name])])


def stacks(options: Options) -> Iterator[Row]:
    return _cost_row(options, "Guest: a sample with 8,192 bytes of stack", PERF_STACK_SIZE, 16_000,
                     [Target(1 / 4, [PERF.name])])


def _missed(period: int, stack_size: int, repetitions: int, profiler: Profiler) -> list[float]:
    command = _churn(RATE_INSTRUCTIONS)
    bare = _bare_instructions(command)
    with exact_guest(stock=profiler != PMU) as shell:
        runs = [_record(shell, profiler, period, stack_size, command) for _ in range(repetitions)]
    if profiler != PMU:
        return [max(bare / period - run.stored.samples, run.stored.missed) for run in runs]
    for run in runs:
        _check_samples(profiler, run.stored.samples + run.stored.missed, period, bare,
                       run.instructions)
    return [run.stored.missed for run in runs]


def rates(options: Options) -> Iterator[Row]:
    for measure, period, stack_size in (("200 kHz without stacks", 5000, 0),
                                        ("20 kHz with stacks", 50_000, PERF_STACK_SIZE)):
        missed = functools.partial(_missed, period, stack_size, min(options.repetitions, 2))
        yield Row(f"Guest: lost or throttled at {measure}", "samples",
                  by_tool(options, (PMU, PERF), missed), [Target(0)])
