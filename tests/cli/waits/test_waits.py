# SPDX-License-Identifier: GPL-2.0-only
"""Context switches of real programs, recorded without the module."""

import os
import pathlib
import time

import pytest

from harness import needs_root, until, waits
from harness.conditions import shell_until_written
from harness.forge import MS
from harness.recording import (STACK_FORMS, advance_unseen, anonymous_kib, finish, proceed, reach,
                               start, start_recording)
from harness.waits import CAUSES, RECORD, rows_of, total

pytestmark = needs_root
AWAIT = "echo ready; read go"


@pytest.fixture(scope="module", params=STACK_FORMS)
def causes(module_host, request):
    command = waits.all_causes(module_host.program(CAUSES))
    return module_host, module_host.blip("record", *RECORD, request.param, "--",
                                         *command).stdout.strip()


@pytest.fixture
def hung(host):
    """The PID of a program in which two threads wait for ever."""
    pid = start(host, host.program(CAUSES), "hang", "0").pid
    tasks = pathlib.Path(f"/proc/{pid}/task")
    until(lambda: sorted(path.read_text().split()[1:3] for path in tasks.glob("*/stat")) ==
          [["(causes)", "S"], ["(stuck)", "S"]])
    return pid


def test_planted_causes_are_found(causes):
    host, address = causes
    report = host.report()
    waits.assert_causes_found(report, address, waits.host_has_wakers())
    jostling = [row for row in rows_of(report, "jostler", "cpu") if "jostle" in row["stack"]]
    assert total(jostling) > waits.PLANTED_MS * MS / 2


def test_wall_time_has_the_waits_and_cpu_time_has_not(causes):
    host, _ = causes
    assert sum(count for stack, count in host.folded().items() if "take_nap" in stack) < 10
    assert sum(ns for stack, ns in host.folded("--wall").items()
               if "take_nap" in stack and stack[-1] == "[sleeping]") > 160 * MS


def test_a_serial_phase_is_found(host):
    host.blip("record", "--analysis", "concurrency", "--", host.program(CAUSES), "serial", 200)
    waits.assert_serial_phase_found(host.report())


def test_switches_are_recorded_only_when_asked_for(host):
    host.blip("record", "-g", "--", "true")
    assert host.info()["switches"] is None


def test_short_waits_keep_only_their_time(host):
    host.blip("record", *RECORD, "--min-wait", "1m", "--", host.program(CAUSES), "mutex", 50)
    report = host.report()
    assert report["rows"] == [] and report["totals"]["short_ns"] > 50 * MS


def test_each_run_is_followed(host):
    host.blip("record", *RECORD, "--repeat", 3, "--", host.program(CAUSES), "sleep", 50)
    assert total(rows_of(host.report(), "napper", "sleep", "take_nap"), "waits") == 3


def test_waits_from_before_an_attach_to_after_the_end(host, hung):
    host.blip("record", *RECORD, "--duration", "1700ms", "-p", hung)
    report = host.report()
    waits.assert_hang_found(report)
    assert rows_of(report, "stuck", "lock")[0]["name"] == "update_account"
    assert host.report("--from", "1100ms", "--until", "1600ms")["totals"]["lock_ns"] == 500 * MS


def test_paused_time_is_no_waiting_time(host, hung):
    recording = start_recording(host, "--analysis", "waits", "--start-paused", "-p", str(hung))
    for order in ("resume", "pause", "resume", "stop"):
        time.sleep(0.2)  # the length of each pause, and of each stretch between them
        host.blip("control", order)
    finish(recording)
    info, (row,) = host.info(), rows_of(host.report(), "stuck", "lock")
    paused_ns = sum(pause["until_ns"] - pause["from_ns"] for pause in info["pauses"])
    assert row["waits"] == 2 and 300 * MS < row["time_ns"] <= info["duration_ns"] - paused_ns


@pytest.mark.parametrize("pick", [min, max], ids=["on a CPU that goes on", "on one that is left"])
def test_lost_switches_are_counted_and_leave_no_false_wait(host, pick):
    """The kernel announces a loss only with the next record of its CPU."""
    cpus = os.sched_getaffinity(0)
    rally = f"taskset -c {pick(cpus)} {host.program(CAUSES)} rally 50"
    recording = start_recording(host, "--analysis", "waits", "--buffer-size", "64K", "--",
                                "taskset", "-c", str(min(cpus)), "sh", "-c",
                                f"{AWAIT}; {rally}; {AWAIT}; sleep 0.3")
    advance_unseen(reach(recording))
    host.run(shell_until_written())
    assert "context switches of" in finish(recording)
    report = host.report()
    assert report["switches"]["lost"] > 1000 and report["switches"]["lost_ns"] > 0
    known_ns = host.report("--view", "concurrency")["elapsed_ns"]
    assert known_ns <= report["duration_ns"] - report["switches"]["lost_ns"]
    assert total(rows_of(report, "sleep", "sleep")) > 200 * MS


@pytest.mark.parametrize("limit, size", [("--data-limit", 64), ("--keep-last", 256)])
def test_size_limits_hold(host, limit, size):
    host.blip("record", *RECORD, limit, f"{size}K", "--", host.program(CAUSES), "rally", size)
    assert (host.dir / "capture.blip").stat().st_size <= size * 1024
    report = host.report()
    assert report["complete"] and sum(row["waits"] for row in report["rows"]) > 500
    assert {caveat["kind"] for caveat in report["trust"]["caveats"]} & {"stopped", "wrapped"}


@pytest.mark.deep
def test_memory_stays_flat_while_threads_come_and_go(host):
    """--keep-last restarts chunks often, so that the writer's cache of stacks stays small."""
    batch = f"for i in $(seq 1500); do {host.program(CAUSES)} rally 1; done; {AWAIT}"
    recording = start_recording(host, "--analysis", "waits", "--keep-last", "256K", "--",
                                "sh", "-c", f"{batch}; {batch}")
    sizes_kib = []
    for _ in range(2):
        sizes_kib.append(anonymous_kib(reach(recording).pid))
        proceed(recording)
    finish(recording)
    assert sizes_kib[1] < sizes_kib[0] + 3072
