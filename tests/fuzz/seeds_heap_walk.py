# SPDX-License-Identifier: GPL-2.0-only
"""The first inputs of the target heap_walk: a short loop for each operation."""

import struct

STOP, ADD, THREAD_POINTER, THREAD_ID = 0, 2, 12, 13
JUMP_IF_BELOW, LOAD, EMIT, RECALL = 16, 18, 21, 25


def instruction(op, reg=0, base=0, size=0, target=0, value=0):
    return struct.pack("<BBBBIQ", op, reg, base, size, target, value)


def loop(op):
    operand = {} if op in (THREAD_POINTER, THREAD_ID) else {"base": 1, "value": 3}
    body = [instruction(ADD, 1, value=1), instruction(ADD, 2, value=5),
            instruction(op, 2 * (op != EMIT), size=8 * (op == LOAD), **operand),
            instruction(JUMP_IF_BELOW, 1, value=40), instruction(STOP)]
    return (256).to_bytes(3, "little") + len(body).to_bytes(2, "little") + b"".join(body)


def heap_walk(scratch):
    return [loop(op) for op in range(STOP + 1, RECALL + 1)]
