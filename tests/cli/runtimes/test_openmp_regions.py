# SPDX-License-Identifier: GPL-2.0-only
"""The figures of parallel regions, on forged captures of a program with libgomp linked in."""

import csv
import functools
import io
import random
import re
import subprocess

import pytest

from harness import compile_program, needs_x86
from harness.forge import BLOCKED, MS, PID, READY, RUNNING, START_NS, UNWOUND, Forge
from harness.openmp import PROGRAM, pragma_line, regions_of

pytestmark = needs_x86
LOAD_ADDR = 0x400000


def program():
    return compile_program(PROGRAM, flags="-fopenmp -static")


@functools.cache
def after(function, instruction):
    """The address behind the first instruction of a function that matches, as objdump has it."""
    code = subprocess.check_output(["objdump", f"--disassemble={function}", "--no-show-raw-insn",
                                    program()], text=True)
    return int(re.search(rf":\t{instruction}.*\n +(\w+):", code)[1], 16)


def stack_of(doing, region, is_primary):
    """Leaf first. `doing` is a function of the program, or a way to wait."""
    root = [after("main", "call"), after("_start", "addr32 call")]
    if not is_primary:
        root = [after("gomp_thread_start", r"call +\*"), after("start_thread", r"call +\*")]
    elif region:
        root = [after("GOMP_parallel", r"call +\*"), after(region, "call"), *root]
    waits = {"barrier": ("gomp_team_barrier_wait_end", "pause"),
             "sleep": ("gomp_team_barrier_wait_end", "syscall"),
             "idle": ("gomp_barrier_wait_end", "pause"), "lock": ("gomp_mutex_lock_slow", "pause")}
    leaf = after(*waits.get(doing, (doing, "imul")))
    has_body = region and doing not in ("barrier", "sleep", "idle")
    return [leaf, *([after(f"{region}._omp_fn.0", "call")] if has_body else []), *root]


def fields(stack):
    return {"ip": stack[0], "mode": 0, "has_stack": True, "form": UNWOUND, "register_set": 1,
            "user_pc": stack[0], "user_chain": stack[1:]}


def start(threads):
    return Forge(call_graph=3).fact("switches", cpu_count=threads).map(program(), LOAD_ADDR)


def forged(host, *threads):
    """Each thread is a list of (milliseconds, what it does, region), and perhaps a state."""
    forge = start(len(threads))
    for number, steps in enumerate(threads):
        now = 0
        for ms, doing, region, *state in steps:
            stack = fields(stack_of(doing, region, not number))
            forge.now_ns = START_NS + now * MS
            if state:
                forge.interval(state[0], now, now + ms, tid=PID + number, **stack)
            else:
                forge.interval(RUNNING, now, now + ms, tid=PID + number)
                forge.samples(ms, tid=PID + number, **stack)
            now += ms
    forge.now_ns = START_NS + now * MS
    forge.write(host.dir / "capture.blip")
    return host.report("--view", "concurrency")


def in_ms(times):
    return {key[:-3]: round(value / MS) for key, value in times.items()
            if key.endswith("_ns") and round(value / MS)}


def four_threads(host):
    """After 100 ms of serial code, 100 in a balanced region and 300 in a skewed one."""
    start, short = [(100, "idle", None), (100, "evenly", "balanced")], (100, "unevenly", "skewed")
    return forged(
        host, [(100, "alone", None), start[1], short, (200, "barrier", "skewed")],
        [*start, short, (200, "barrier", "skewed")],
        [*start, short, (50, "barrier", "skewed"), (150, "sleep", "skewed", BLOCKED)],
        [*start, (300, "unevenly", "skewed")])


def test_spinning_is_no_parallel_work(host):
    report = four_threads(host)
    assert report["serial_share"] == pytest.approx(0.6, abs=0.005)
    levels = [round(level["running_ns"] / MS, -1) for level in report["levels"]]
    assert levels == [0, 300, 0, 0, 200]
    assert report["running"] == pytest.approx(1100 / 500, abs=0.01)
    assert report["spinning"] == pytest.approx(750 / 500, abs=0.01)
    assert in_ms(report["spin"]) == {"cpu": 1850, "barrier": 450, "idle": 300}
    assert {row["name"]: round(row["idle_cpu_ns"] / MS, -2) for row in report["rows"]} == {
        "unevenly": 600, "alone": 300, "evenly": 0}


def test_each_region_has_its_times_in_every_format(host):
    skewed, balanced = four_threads(host)["parallel_regions"]
    assert in_ms(skewed) == {"elapsed": 300, "work": 600, "barrier_spin": 450,
                             "barrier_sleep": 150, "gain": 150}
    assert (skewed["imbalance"], skewed["threads"], skewed["starved"]) == (0.5, 4, False)
    assert in_ms(balanced) == {"elapsed": 100, "work": 400}
    assert host.report("--view", "openmp")["rows"] == [skewed, balanced]
    table = host.blip("report", "--view", "openmp", "--format", "csv").stdout
    rows = csv.DictReader(io.StringIO(table))
    assert [(row["outlined"], int(row["gain_ns"])) for row in rows] == [
        ("skewed._omp_fn.0", 150 * MS), ("balanced._omp_fn.0", 0)]
    for view in ("concurrency", "openmp"):
        assert re.search(rf"150 ms +50.00% +300 ms +4.0 +600 ms +450 ms +150 ms +- +- +skewed "
                         rf"+openmp.c:{pragma_line('skewed')}\n",
                         host.blip("report", "--view", view).stdout)
    assert len(host.report("--view", "openmp", "--limit", 1)["rows"]) == 1


def test_an_imbalance_that_goes_from_thread_to_thread_is_seen(host):
    long = [(30, "unevenly", "skewed")]
    short = [(10, "unevenly", "skewed"), (20, "barrier", "skewed")]
    report = forged(host, (long + short) * 3, (short + long) * 3)
    assert regions_of(report)["skewed"]["imbalance"] == pytest.approx(1 / 3)


def test_waiting_for_a_lock_is_no_imbalance(host):
    turn, wait = (50, "guarded", "balanced"), (50, "lock", "balanced")
    report = forged(host, [turn, wait], [wait, turn])
    assert in_ms(regions_of(report)["balanced"]) == {"elapsed": 100, "work": 100, "lock_spin": 100}
    assert report["serial_share"] == pytest.approx(1, abs=0.01)


def test_workers_that_a_region_leaves_idle_are_not_its_threads(host):
    report = forged(host, [(100, "evenly", "balanced")], [(100, "idle", None)])
    region = regions_of(report)["balanced"]
    assert (region["threads"], region["imbalance"]) == (1, 0)
    assert in_ms(report["spin"]) == {"cpu": 200, "idle": 100}


def test_waiting_for_a_thread_without_a_cpu_is_no_imbalance(host):
    work = (50, "evenly", "balanced")
    report = forged(host, [work, (50, "barrier", "balanced")], [(50, "idle", None, READY), work])
    region = regions_of(report)["balanced"]
    assert region["starved"] and region["imbalance"] == pytest.approx(0, abs=0.001)
    assert any("wait for a CPU" in each["text"] for each in report["trust"]["caveats"])


def test_regions_that_are_shorter_than_a_sample(host):
    """Eight threads go through the phases of four_threads() many times between two samples."""
    forge, chance, ms = start(8), random.Random(1), 1500
    for number in range(8):
        forge.interval(RUNNING, 0, ms, tid=PID + number)
        phases = [("idle" if number else "alone", None), ("evenly", "balanced"),
                  ("unevenly", "skewed"),
                  *[("unevenly" if number == 7 else "barrier", "skewed")] * 2]
        order = phases * (ms // len(phases))
        chance.shuffle(order)
        forge.now_ns = START_NS + number * MS // 8
        for phase in order:
            forge.samples(1, tid=PID + number, **fields(stack_of(*phase, not number)))
    forge.write(host.dir / "capture.blip")
    report = host.report("--view", "concurrency")
    regions = regions_of(report)
    assert regions["skewed"]["imbalance"] == pytest.approx(14 / 24, abs=0.01)
    assert regions["balanced"]["imbalance"] < 0.01
    assert report["running"] == pytest.approx(19 / 5, abs=0.05)
    assert report["serial_share"] >= 0.2
    assert any("--interval" in each["text"] for each in report["trust"]["caveats"])


def test_a_capture_without_openmp_has_no_regions(host):
    forge = Forge().fact("switches", cpu_count=2).interval(RUNNING, 0, 9).run("main", 9)
    forge.write(host.dir / "capture.blip")
    assert "No thread was seen in a parallel" in host.blip("report", "--view", "openmp").stdout
    assert "Spinning" not in host.blip("report", "--view", "concurrency").stdout
