# SPDX-License-Identifier: GPL-2.0-only
"""The inputs that the target `cpython` starts from."""

import struct

from harness import compile_program
from harness.perf_data import words

BINARY, OUTPUT, MEMORY, NAME = range(4)
FRAME, CODE, THREAD, ANCHOR, SUSPENDED = (kind << 32 for kind in range(5))
RUNTIME_CPYTHON = 2
STACK_ADDR = 0x100000
# Their count less one, the end, and each one's address and size: two calls of the loop, of which
# the inner has a trampoline.
NATIVES = bytes([4, 0, 0x05, 32, 0x15, 64, 0x50, 16, 0x16, 64, 0x06, 32])
ANCHORS = STACK_ADDR + 40, STACK_ADDR + 120
LINES = {9: bytes([2, 1, 6, 255]), 10: bytes([2, 1, 6, 128, 4, 2])}
LOCATIONS = bytes([0x80, 0, 0xd9, 1, 2, 0xe9, 0x43, 1, 0xf1, 2, 0, 1, 1, 0xf8])


def _object(data):
    return words(len(data)) + data + bytes(-len(data) % 8)


def _string(minor, text):
    is_ascii = text.isascii()
    head = words(1, 0, len(text), 0, 0x64 if is_ascii else 0x28)
    size = (40 if is_ascii else 56) if minor >= 12 else (48 if is_ascii else 72)
    return _object(head.ljust(size, b"\0") + text.encode("ascii" if is_ascii else "utf-16-le"))


def _output(minor, end):
    lines = LINES.get(minor, LOCATIONS)
    instruction = 2 if minor < 11 else 184 + 8 * (minor - 11) + 4
    code = (words(CODE, 7, 0, 10, 0) + _string(minor, "work") + _string(minor, "長さ.py")
            + _object(words(1, 0, len(lines), 0) + lines))
    items = words(THREAD, 0) + code + b"".join(
        words(FRAME | instruction, 7, ANCHOR | anchor, anchor) for anchor in ANCHORS)
    items += words(SUSPENDED, 0) * (minor < 11)
    return struct.pack("<IHBB", len(items) // 8, RUNTIME_CPYTHON, end, 0) + items


def cpython(scratch):
    flags = ("-fPIC -shared -nostdlib -g0 -s -Wl,-z,noseparate-code,-z,norelro,"
             "-z,max-page-size=16 -DMINOR=")
    seeds = [bytes([NAME]) + b"py::Thing.work:/a:b/c.py"]
    for minor in range(9, 15):
        binary = compile_program("runtimes/python_exports", flags=f"{flags}{minor}", arch="x86_64")
        seeds.append(bytes([BINARY]) + binary.read_bytes())
        seeds += [bytes([OUTPUT, minor - 9]) + NATIVES + _output(minor, end) for end in (0, 2)]
        seeds.append(bytes([MEMORY, minor - 9]) + NATIVES + words(*[0, *[64] * 15] * 6))
    return seeds
