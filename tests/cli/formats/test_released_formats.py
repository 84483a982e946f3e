# SPDX-License-Identifier: GPL-2.0-only
"""A capture in each released format, from a file that is never regenerated, still opens whole."""

import struct
from typing import Callable

import pytest

from harness import SOURCE
from harness.host import Host
from harness.forge import (BLOCKED, BY_INTERRUPT, IO_WAIT, JIT_BASE, MS, NOT_A_CALL, PID, PRUNED,
                           READY, RUNNING, SYMBOL_SIZE, TIME, UNWOUND, Forge)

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


def format_2_contents() -> Forge:
    """Each form of a stack, and each way in which a frame or a leaf is coded."""
    # Frames in a file that is not there are shown with their exact addresses.
    forge = format_1_waits().add("mapping", pid=PID, addr=0x400000, size=0x1000000, path="/gone")
    code, far = [0x410009 + 0x130 * i for i in range(40)], 0xd00000
    unwound = {"has_stack": True, "form": UNWOUND, "register_set": 1}
    for turn in range(60):
        # One call site has more callees than there are ranks, and two threads share a last chain.
        chain = [*code[10:10 + turn * 7 % 29], code[turn * turn % 19 % 9], code[9]]
        ip = far + turn if turn % 8 == 7 else code[turn % 3] + 16 * (turn % 5)
        forge.samples(1, tid=PID + (0, 1, 64)[turn % 3], ip=ip, mode=0, user_pc=ip,
                      user_chain=chain, **unwound)
    for turn in range(6):
        forge.run(["entry", f"call_{turn % 2}", "copy"], 1, user_pc=code[turn % 4],
                  user_chain=code[20:20 + turn % 3], **unwound)
    forge.samples(1, ip=code[0], mode=0, exact=True, user_pc=code[1], chain_end=2, cut=1,
                  user_chain=[code[2] | NOT_A_CALL, code[3]], **unwound)
    forge.samples(2, ip=code[0], mode=0, user_pc=code[0], user_chain=code[4:6] * 8200, **unwound)
    forge.run("kthread work", 2, form=UNWOUND)
    forge.samples(2, ip=code[0], mode=0, has_stack=True, form=PRUNED, register_set=1,
                  registers=[0] * 6 + [STACK_ADDR] * 2 + [0] * 8 + [code[0]], user_chain=code[7:9],
                  extents=[(STACK_ADDR, struct.pack("<4Q", STACK_ADDR + 16, code[7], 0, code[8]))])
    for turn in range(1, 4):
        wide = [(64 * turn + i) * 0x9e3779b97f4a7c15 % 2**64 for i in range(64)]
        narrow = [0x55d000000000 | word >> 40 for word in wide[:20]]
        forge.run("main work", 1, register_set=4, registers=[STACK_ADDR] * 16,
                  extents=[(STACK_ADDR + 0x100, struct.pack("<85Q", *wide, 0, *narrow))])
    forge.interval(BLOCKED, 80, 150, "main futex_wait", user_pc=code[0], user_chain=code[1:4],
                   form=UNWOUND, register_set=1)
    return forge.samples(4, ip=code[0], mode=0)


SCRIPT = ("export", "--format", "script", "--raw-stacks")
WAITS = [("report", "--view", "waits", "--format", "csv"), (*SCRIPT, "--wall")]


@pytest.mark.parametrize("name, contents, samples, views", [
    ("format-1.blip", format_1_contents, 60, [("report", "--by", "task", "--format", "csv")]),
    ("format-1-waits.blip", format_1_waits, 32, WAITS),
    ("format-2.blip", format_2_contents, 112, [*WAITS, ("export", "--format", "folded")]),
])
def test_a_released_capture_reads_like_a_new_one(host: Host, name: str,
                                                 contents: Callable[[], Forge], samples: int,
                                                 views: list[tuple[str, ...]]) -> None:
    old, new = SOURCE / "tests/fixtures" / name, contents().write(host.dir / "new.blip")
    info = host.info(old)
    assert (info["samples"], info["lost"], info["complete"]) == (samples, 7, True)
    for view in (SCRIPT, *views):
        assert host.blip(*view, old).stdout == host.blip(*view, new).stdout
