# SPDX-License-Identifier: GPL-2.0-only
"""What the view of waits says is missing has its true cause, and a remedy that helps."""

import os
import re
import sys

import pytest

from harness import needs_root, until
from harness.conditions import is_asleep
from harness.forge import BLOCKED, MS, START_NS
from harness.recording import (advance_unseen, finish, interrupt, proceed, reach, start,
                               start_recording)
from harness.remedies import alternative_with, caveat, options
from harness.server import with_switches
from harness.waits import RECORD

FRAMED = "waits/framed.c"
RING_FULL, DISK_SLOW = 0, 1


def said(host, words):
    """The one caveat with those words, or an empty string."""
    lines = caveat(host, "switches", "--view", "waits").splitlines()
    found, = [line for line in lines if words in line] or [""]
    return found


@pytest.mark.parametrize("cause, culprit, remedy", [
    (RING_FULL, "collector", "record with a larger --buffer-size"),
    (DISK_SLOW, "output", "record to a faster disk")])
def test_lost_switches_have_the_remedy_of_their_cause(host, cause, culprit, remedy):
    forge = with_switches().interval(BLOCKED, 0, 10, "main ep_poll")
    forge.fact("switch_loss", time_ns=START_NS + 10 * MS, until_ns=START_NS + 20 * MS, count=7,
               cause=cause).wait(20).write(host.dir / "capture.blip")
    text = said(host, "were lost")
    assert text.startswith(f"the {culprit} did not keep up") and text.endswith(f"out; {remedy}")


def nap_in_stall(host, naps, *given):
    """The collector stands still while the program takes its naps."""
    script = ("import time\nprint('ready', flush=True); input()\n"
              f"for _ in range({naps}): time.sleep(0.00001)\nprint('ready', flush=True); input()")
    recording = start_recording(host, "--analysis=waits", *given, "--", "taskset", "-c",
                                str(min(os.sched_getaffinity(0))), sys.executable, "-Sc", script)
    advance_unseen(reach(recording))
    finish(proceed(recording))
    return host.report()


@needs_root
def test_a_full_ring_of_switches(host):
    before = nap_in_stall(host, 3000, "--buffer-size", "128K")["switches"]["lost"]
    remedy = said(host, "were lost").split("; ")[1]
    assert re.fullmatch(r"record with --buffer-size \d+[KM]", remedy)
    assert nap_in_stall(host, 3000, *options(remedy))["switches"]["lost"] < before / 2


@needs_root
def test_lost_stacks(host):
    def naps_with_stacks(*given):
        rows = nap_in_stall(host, 200, "--buffer-size", "2M", *given)["rows"]
        return sum(row["waits"] for row in rows if row["kind"] == "sleep")
    before = naps_with_stacks()
    remedy = said(host, "lost its stack").split("; ")[1]
    for option in ("--buffer-size", "--call-graph unwind,"):
        assert naps_with_stacks(*options(alternative_with(remedy, option))) > 2 * before
    nap_in_stall(host, 200, "--buffer-size", "64K", "--call-graph", "fp", "-F", "10")
    assert not re.search("--stack-size|--call-graph", said(host, "lost its stack"))


@needs_root
def test_root_is_not_told_to_be_root_or_to_load_what_cannot_be_loaded(host):
    told = host.blip("record", "--analysis=waits", "--", "true").stderr
    if "loads no modules" not in told or "no wake-ups" not in told:
        pytest.skip("needs a kernel without modules and without tracefs")
    text = said(host, "wake-ups were not seen").split("not seen, ")[1]
    assert text in told and not re.search("module|sudo", text)


@needs_root
@pytest.mark.parametrize("call_graph", ["-g", "--call-graph=raw", "--call-graph=fp"])
def test_a_stack_from_proc(host, call_graph):
    def await_read():
        reach(program)
        until(lambda: is_asleep(program.pid))
    program = start(host, host.program(FRAMED, flags="-fno-omit-frame-pointer"))
    await_read()
    host.blip("record", *RECORD, call_graph, "--duration", "300ms", "-p", program.pid)
    assert re.search("read from /proc, .*; start recording before those waits begin$",
                     said(host, "cut stacks"))
    recording = start_recording(host, "--analysis=waits", call_graph, "-p", str(program.pid))
    for _ in range(2):
        proceed(program)
        await_read()
    interrupt(recording)
    assert any("main" in row["stack"] for row in host.report()["rows"] if row["kind"] == "event")
