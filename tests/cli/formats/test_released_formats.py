# SPDX-License-Identifier: GPL-2.0-only
"""A capture in each released format, from a file that is never regenerated, still opens whole."""

import struct
from typing import Callable

import pytest

from harness import SOURCE
from harness.host import Host
from harness.forge import (BLOCKED, BY_INTERRUPT, IO_WAIT, JIT_BASE, MS, PID, READY, RUNNING,
                           SYMBOL_SIZE, TIME, Forge)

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


def format_1_waits() -> Forge:
    """Waits with chains and snapshots, and samples with chains by frame pointers."""
    forge = Forge().fact("switches", cpu_count=2).add("name", pid=PID, tid=PID + 1, name="other")
    code = [JIT_BASE + SYMBOL_SIZE * i for i in range(5)]
    for i, addr in enumerate(code):
        forge.jit(f"user {i}", addr)
    for turn in range(8):
        at_ms = 10 * turn
        chain = {"register_set": 1, "registers": [STACK_ADDR] * 16 + [code[0] + turn],
                 "user_chain": [addr + 9 for addr in code[1 + turn % 4:]]}
        forge.interval(RUNNING, at_ms, at_ms + 4).run("main work", 4, **chain).wait(6)
        forge.interval(BLOCKED, at_ms + 4, at_ms + 10, "main futex_wait", ready_ns=MS,
                       argument=turn, waker_pid=PID, waker_tid=PID + 1, **chain)
        forge.interval(READY, at_ms, at_ms + 1, tid=PID + 1)
        forge.interval(IO_WAIT, at_ms + 1, at_ms + 10, "main read submit", PID + 1,
                       flags=BY_INTERRUPT, waker_chain=[forge.address("bio_endio")],
                       register_set=4, registers=[STACK_ADDR + turn] * 16,
                       extents=[(STACK_ADDR, snapshot(turn))])
    return forge.add("loss", until_ns=forge.now_ns, count=7)


SCRIPT = ("export", "--format", "script", "--raw-stacks")
WAITS = [("report", "--view", "waits", "--format", "csv"), (*SCRIPT, "--wall")]


@pytest.mark.parametrize("name, contents, samples, views", [
    ("format-1.blip", format_1_contents, 60, [("report", "--by", "task", "--format", "csv")]),
    ("format-1-waits.blip", format_1_waits, 32, WAITS),
])
def test_a_released_capture_reads_like_a_new_one(host: Host, name: str,
                                                 contents: Callable[[], Forge], samples: int,
                                                 views: list[tuple[str, ...]]) -> None:
    old, new = SOURCE / "tests/fixtures" / name, contents().write(host.dir / "new.blip")
    info = host.info(old)
    assert (info["samples"], info["lost"], info["complete"]) == (samples, 7, True)
    for view in (SCRIPT, *views):
        assert host.blip(*view, old).stdout == host.blip(*view, new).stdout
