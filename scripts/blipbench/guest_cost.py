# SPDX-License-Identifier: GPL-2.0-only
"""What a sample costs, and the highest rates, in the exact guests."""

import functools
from dataclasses import dataclass
from typing import Iterator, Sequence

from .checks import check_count
from .exact import ExactGuest, exact_guest
from .profilers import PERF, PERF_STACK_SIZE, PERF_Z, Blip, Profiler, Stored, by_tool, wanted
from .rows import CheckError, Options, Row, Target, row_of

PERIOD = 250_000
# Longer than a second, so that it holds the one-off work of blip's first flush too.
SHORT_SAMPLES = 6000
PEER_SAMPLES = 12_000
COUNT_TOLERANCE = 0.02
RATE_INSTRUCTIONS = 1_200_000_000
LEAST_FRAMES = 20

PMU = Blip("blip", "pmu", f"unwind,{PERF_STACK_SIZE}")
RAW = Blip("blip, raw", "pmu", f"raw,{PERF_STACK_SIZE}")
PROFILERS: Sequence[Profiler] = (PMU, PERF, PERF_Z)
# With the source that has precise samples there.
X86_PROCESSORS = {"icelake": ("Ice Lake", "pmu"), "skylake": ("Skylake", "shared"),
                  "zen4": ("Zen 4", "pmu")}
BATCHING_PMU = "icelake"
# Read, acknowledge and load. Intel also wants its counters stopped and started, and an unmask.
FEWEST_ACCESSES = {"icelake": 6, "skylake": 6, "zen4": 3}


@dataclass(frozen=True)
class Setup:
    event: str = "cycles"
    has_stacks: bool = False
    pmu: str = ""  # of an x86 guest


@dataclass(frozen=True)
class Cost:
    instructions: float
    accesses: float
    nmis: float


@dataclass(frozen=True)
class Run:
    cost: Cost
    stored: Stored


def _churn(instructions: int) -> str:
    return f"./churn {instructions}"


@functools.cache
def _bare_instructions(command: str, pmu: str = "") -> int:
    with exact_guest(True, pmu) as guest:
        return guest.time(command)[1]


def _record(guest: ExactGuest, profiler: Profiler, setup: Setup, period: int, command: str) -> Run:
    recorder = profiler.command(setup.event, period, setup.has_stacks)
    accesses, nmis = guest.pmu_count("accesses"), guest.pmu_count("nmis")
    cost = Cost(guest.time(f"{recorder} -a -- {command}")[1],
                guest.pmu_count("accesses") - accesses, guest.pmu_count("nmis") - nmis)
    return Run(cost, profiler.stored(guest.text))


def _check_samples(profiler: Profiler, samples: int, period: int, bare: int,
                   whole: float) -> None:
    # A profiler may stop the counter while it takes a sample, so its own share may go unsampled.
    check_count(profiler.name, samples, bare / period * (1 - COUNT_TOLERANCE),
                whole / period * (1 + COUNT_TOLERANCE))


def _check_depth(guest: ExactGuest, profiler: Blip) -> None:
    """A line of folded stacks starts with the thread's name, and may hold [truncated]."""
    deep = 0
    for line in guest.text("blip export capture --format folded --no-inline").splitlines():
        stack, count = line.rsplit(" ", 1)
        if sum(not frame.startswith("[") for frame in stack.split(";")[1:]) >= LEAST_FRAMES:
            deep += int(count)
    check_count(f"{profiler.name} with {LEAST_FRAMES} frames or more", deep,
                SHORT_SAMPLES * (1 - COUNT_TOLERANCE), profiler.stored(guest.text).samples)


def _marginal_cost(profiler: Profiler, setup: Setup, samples: int, repetitions: int) -> list[Cost]:
    """What a longer run adds to a short one, less the workload's own share of that."""
    short, long = _churn(SHORT_SAMPLES * PERIOD), _churn((SHORT_SAMPLES + samples) * PERIOD)
    bare = _bare_instructions(long, setup.pmu) - _bare_instructions(short, setup.pmu)
    costs = []
    with exact_guest(profiler not in (PMU, RAW), setup.pmu) as guest:
        # The first recordings fill caches that the later ones find full. With stacks, blip's store
        # takes every file that is mapped.
        if isinstance(profiler, Blip):
            _record(guest, profiler, Setup(setup.event, True, setup.pmu), PERIOD,
                    _churn(1000 * PERIOD))
        _record(guest, profiler, setup, PERIOD, _churn(100 * PERIOD))
        for _ in range(repetitions):
            second = _record(guest, profiler, setup, PERIOD, long)
            first = _record(guest, profiler, setup, PERIOD, short)
            if first.stored.missed or second.stored.missed:
                raise CheckError(f"{profiler.name} lost samples or was throttled")
            added = second.stored.samples - first.stored.samples
            whole = second.cost.instructions - first.cost.instructions
            _check_samples(profiler, added, PERIOD, bare, whole)
            costs.append(Cost((whole - bare) / added,
                              (second.cost.accesses - first.cost.accesses) / added,
                              (second.cost.nmis - first.cost.nmis) / added))
        most = max(cost.instructions for cost in costs)
        check_count(f"churn in the profile of {profiler.name}",
                    profiler.profile(guest.text)["churn"], SHORT_SAMPLES * (1 - COUNT_TOLERANCE),
                    SHORT_SAMPLES * (1 + COUNT_TOLERANCE + most / PERIOD))
        if setup.has_stacks and isinstance(profiler, Blip):
            _check_depth(guest, profiler)
    return costs


def marginal_costs(options: Options, profilers: Sequence[Profiler], setup: Setup,
                   samples: int) -> dict[str, list[Cost]]:
    return by_tool(options, profilers, lambda profiler: _marginal_cost(
        profiler, setup, samples if isinstance(profiler, Blip) else PEER_SAMPLES,
        options.repetitions))


def _instructions(measure: str, costs: dict[str, list[Cost]], *targets: Target) -> Row:
    return row_of(measure, "instructions", costs, lambda cost: cost.instructions, *targets)


def plain(options: Options) -> Iterator[Row]:
    # The one-off costs vary by a few million instructions, so cheap samples need the longest runs.
    costs = marginal_costs(options, PROFILERS, Setup(), 64_000)
    yield _instructions("Guest: a sample without a stack", costs,
                        Target(1 / 3, [PERF.name]))


def stacks(options: Options) -> Iterator[Row]:
    costs = marginal_costs(options, (PMU, RAW, PERF, PERF_Z), Setup(has_stacks=True), 64_000)
    raw = costs.pop(RAW.name, None)
    yield _instructions("Guest: a sample whose 8,192 bytes of stack are unwound", costs,
                        Target(1 / 5, [PERF.name]))
    if raw:
        yield _instructions("Guest: a sample whose 8,192 bytes of stack are stored raw",
                            costs | {PMU.name: raw}, Target(1 / 3, [PERF.name]))


def _x86_sample(options: Options, pmu: str) -> Iterator[Row]:
    measure = f"{X86_PROCESSORS[pmu][0]} guest: a sample"
    costs = marginal_costs(options, (PMU, PERF), Setup(pmu=pmu), 32_000)
    yield _instructions(measure, costs, Target(1 / 3, [PERF.name]))
    # Starting and stopping add a few hundredths.
    yield row_of(measure, "register accesses", costs, lambda cost: round(cost.accesses, 1),
                 Target(FEWEST_ACCESSES[pmu]), Target(0.99, [PERF.name]))


def _x86_precise_sample(options: Options, pmu: str) -> Iterator[Row]:
    name, source = X86_PROCESSORS[pmu]
    batches = pmu == BATCHING_PMU
    costs = marginal_costs(options, (Blip("blip", source), PERF), Setup("cycles:pp", pmu=pmu),
                           32_000)
    yield _instructions(f"{name} guest: a precise sample", costs,
                        *[Target(1 / 3, [PERF.name])] * batches)
    yield row_of(f"{name} guest: a precise sample", "register accesses", costs,
                 lambda cost: cost.accesses)
    yield row_of(f"{name} guest: 1,000 precise samples", "NMIs", costs,
                 lambda cost: 1000 * cost.nmis, *[Target(10)] * batches)


def x86(options: Options) -> Iterator[Row]:
    for pmu in X86_PROCESSORS:
        yield from _x86_sample(options, pmu)
        yield from _x86_precise_sample(options, pmu)


def _record_at(guest: ExactGuest, frequency: int) -> tuple[Stored, float]:
    """With the default event and source. Also the NMIs for 1,000 samples, in the whole run."""
    nmis = guest.pmu_count("nmis")
    _, instructions = guest.time(
        f"blip record -o capture -F {frequency} -a -- {_churn(RATE_INSTRUCTIONS)}")
    stored = PMU.stored(guest.text)
    check_count(PMU.name, stored.samples + stored.missed,
                RATE_INSTRUCTIONS * frequency / 1e9 * (1 - COUNT_TOLERANCE),
                instructions * frequency / 1e9 * (1 + COUNT_TOLERANCE))
    return stored, 1000 * (guest.pmu_count("nmis") - nmis) / stored.samples


def precise_rate(options: Options) -> Iterator[Row]:
    frequency = 500_000
    period, command = 10**9 // frequency, _churn(RATE_INSTRUCTIONS)
    with exact_guest(False, BATCHING_PMU) as guest:
        stored, nmis = _record_at(guest, frequency)
        missed = {PMU.name: [float(stored.missed)]}
        if wanted(options, [PERF]):
            peer = _record(guest, PERF, Setup("cycles:pp", pmu=BATCHING_PMU), period, command)
            missed[PERF.name] = [max(RATE_INSTRUCTIONS / period - peer.stored.samples,
                                     peer.stored.missed)]
    yield Row("Ice Lake guest: lost or throttled at 500 kHz, precise", "samples", missed,
              [Target(0)])
    yield Row("Ice Lake guest: 1,000 of those samples, with a moving period", "NMIs",
              {PMU.name: [nmis]}, [Target(10)])


def _missed(period: int, has_stacks: bool, repetitions: int, profiler: Profiler) -> list[float]:
    command = _churn(RATE_INSTRUCTIONS)
    bare = _bare_instructions(command)
    with exact_guest(stock=profiler != PMU) as guest:
        runs = [_record(guest, profiler, Setup(has_stacks=has_stacks), period, command)
                for _ in range(repetitions)]
    if profiler != PMU:
        return [max(bare / period - run.stored.samples, run.stored.missed) for run in runs]
    for run in runs:
        _check_samples(profiler, run.stored.samples + run.stored.missed, period, bare,
                       run.cost.instructions)
    return [run.stored.missed for run in runs]


def rates(options: Options) -> Iterator[Row]:
    for measure, period, has_stacks in (("200 kHz without stacks", 5000, False),
                                        ("20 kHz with stacks", 50_000, True)):
        missed = functools.partial(_missed, period, has_stacks, min(options.repetitions, 2))
        yield Row(f"Guest: lost or throttled at {measure}", "samples",
                  by_tool(options, (PMU, PERF), missed), [Target(0)])
