# SPDX-License-Identifier: GPL-2.0-only
"""A capture in each released format, from a file that is never regenerated, still opens whole."""

import struct

import pytest

from harness import SOURCE
from harness.forge import PID, TIME, Forge

STACK_ADDR = 0x7ffd00000f00


def snapshot(turn):
    """Words of each kind that the format codes in its own way, across a page boundary."""
    words = [turn, STACK_ADDR + 8 * turn, 0x55d000001000 + 64 * (turn % 3), 0x7f12345678 + turn,
             (turn * 0x9e3779b97f4a7c15) % 2**64 >> 8 * (turn % 7), 0x1122334455667788]
    return struct.pack("<48Q", *(words * 8))


def format_1_contents():
    forge = Forge(events=(("cpu-clock", TIME), ("instructions", 0)))
    forge.fact("note", text="a note").add("mark", pid=PID, name="warm")
    for turn in range(12):
        forge.add("name", pid=PID, tid=PID + turn % 2, name=f"thread {turn // 6}")
        forge.add("span_begin", pid=PID, tid=PID, name=f"task {turn % 3}")
        forge.run("main work lib!leaf", 3, tid=PID + turn % 2, cpu=turn % 4, weight=1000 + turn % 5,
                  register_set=4, registers=[STACK_ADDR + turn * i for i in range(16)],
                  extents=[(STACK_ADDR, snapshot(turn)), (STACK_ADDR + 0x3001, b"odd")])
        forge.add("span_end", pid=PID, tid=PID).wait(1500).run("main count", 2, event=1)
    return forge.add("loss", until_ns=forge.now_ns, count=7)


@pytest.mark.parametrize("name, contents, samples", [("format-1.blip", format_1_contents, 60)])
def test_a_released_capture_reads_like_a_new_one(host, name, contents, samples):
    old, new = SOURCE / "tests/fixtures" / name, contents().write(host.dir / "new.blip")
    info = host.info(old)
    assert (info["samples"], info["lost"], info["complete"]) == (samples, 7, True)
    for view in (["export", "--format", "script", "--raw-stacks"],
                 ["report", "--by", "task", "--format", "csv"]):
        assert host.blip(*view, old).stdout == host.blip(*view, new).stdout
