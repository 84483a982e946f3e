# SPDX-License-Identifier: GPL-2.0-only
"""Tiny binaries with Go's table, since a real one has a megabyte. Each ends with a sample."""

import itertools
import struct

from harness.perf_data import words

TEXT, TABLE, DATA, STACK = 0x140, 0x440, 0xf00, 0x7000
SIZE = 48  # of each function
TOP, WRITES_SP, ASSEMBLY = 1, 2, 4
SWITCH = WRITES_SP | ASSEMBLY
FUNCTIONS = [("main.f[int]", 0), ("runtime.cgocall", 0), ("runtime.newstack", 0),
             ("runtime.systemstack", SWITCH), ("runtime.asmcgocall", SWITCH),
             ("runtime.cgocallback", SWITCH), ("runtime.morestack", SWITCH),
             ("gosave_systemstack_switch", ASSEMBLY), ("runtime.goschedImpl", 0),
             ("runtime.clone", SWITCH), ("runtime.asyncPreempt", ASSEMBLY),
             ("crosscall2", ASSEMBLY), ("time.now", SWITCH), ("syscall.rawVforkSyscall", ASSEMBLY),
             ("runtime.goexit", TOP | ASSEMBLY)]
CALL_END = 24  # function N calls function N + 3 up to here


def _code(index, is_x86, framed):
    if is_x86:
        start = (b"\x55\x48\x89\xe5" if framed else bytes(4)) + b"\x90" * 8 + b"\x48\x8d\x05"
        start += struct.pack("<iBi", -19 - SIZE, 0xe8, 3 * SIZE - CALL_END)
        return (start + b"\x0f\x05\xc3\x45\x0f\x57\xff\x49\xc7\xc6\xf8\xff\xff\xff\x64\x4d\x8b\x36"
                ).ljust(SIZE, b"\xcc")
    return struct.pack("<12I", 0, 0, 0xa90b7bfd, 0xd4000001, 0xd65f03c0,
                       0x94000000 | (3 * SIZE - CALL_END + 4) // 4, 0xd53bd040,
                       0x9000001b if index else 0xd280021b, 0xf940037b, 0xf87b681c, 0, 0)


def _table(is_new, is_x86, framed):
    unit = 1 if is_x86 else 4
    names = b"first\0" + b"".join(name.encode() + b"\0" for name, _ in FUNCTIONS)
    frame = 8 if is_x86 else 16
    maps = [bytes([2, SIZE // unit, 0]),  # always 0
            bytes([2, 1, 2 * frame, SIZE // unit - 2, 2 * frame - 1, 1, 0]),
            bytes([14, SIZE // unit, 0]),  # line 6
            bytes([0, 16 // unit, 2, 8 // unit, 2, 8 // unit, 3, 16 // unit, 0])]
    zero, sizes, lines, inlines = itertools.accumulate([1, *map(len, maps[:-1])])
    index, records = b"", b""
    for number, (name, flags) in enumerate(FUNCTIONS):
        index += struct.pack("<II", number * SIZE, 8 * len(FUNCTIONS) + 8 + len(records))
        records += struct.pack("<9I", number * SIZE, names.index(name.encode() + b"\0"), 0, 0,
                               sizes if framed or not flags else zero, zero, lines, 3, 0)
        records += bytes(4 * is_new) + bytes([0, flags, 0, 4])
        records += struct.pack("<7I", 0, 0, 0 if flags else inlines, 0, 0, 0, 0)
    parts = [names, bytes(4), b"/main.go\0", b"\0" + b"".join(maps),
             index + struct.pack("<II", len(FUNCTIONS) * SIZE, 0) + records]
    offsets = itertools.accumulate([72, *map(len, parts[:-1])])
    header = struct.pack("<IHBB", 0xfffffff0 + is_new, 0, unit, 8) + words(len(FUNCTIONS), 1, 0)
    return header + words(*offsets) + b"".join(parts), [*map(len, parts), len(FUNCTIONS) + 1]


def _sample(is_x86, leaf):
    returns = [TEXT + number * SIZE + CALL_END for number in (leaf - 3, 1, 0, 14)]
    registers = [STACK + 16] * 33
    registers[7 if is_x86 else 31], registers[16 if is_x86 else 32] = STACK, TEXT + leaf * SIZE + 8
    stack = [word for i in range(24) for word in (STACK + 16 * i + 16, returns[i % 4] + SIZE * 3)]
    walked = [0x8001 << 32, 0x9000, 0x9000, returns[0], returns[1], STACK + 16, returns[0], 0,
              0x9000, *(returns * 14)[:54]]
    return words(*registers, *returns * 4, *stack, *walked)


def _binary(is_new, is_x86, framed, leaf):
    table, lengths = _table(is_new, is_x86, framed)
    module = [TABLE, *(word for length in lengths for word in (0, length, length)), 0, 0, 0, TEXT,
              TEXT + len(FUNCTIONS) * SIZE, *[0] * 14, DATA + 16, 0, DATA + 16]
    calls = b"".join(struct.pack("<4I", 0, 6, at, 0) if is_new else
                     struct.pack("<5I", 0, 0, 0, 6, at) for at in (4, 16))
    data = b"\xff Go buildinf:\0\0" + calls.ljust(48, b"\0")
    # As some linkers do, this leaves the first pointer to a relocation.
    data += words(7, DATA + 112, 8, 24, 0, 0, DATA + 136, 8, TABLE)
    data += words(0 if framed else TABLE, *module[1:])
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQI6H", 3, 62 if is_x86 else 183, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0)
    for kind, flags, addr, size in ((1, 5, 0, DATA), (1, 6, DATA, len(data)),
                                    (2, 6, DATA + 64, 48)):
        header += struct.pack("<II", kind, flags) + words(addr, addr, addr, size, size, 8)
    code = b"".join(_code(index, is_x86, framed) for index in range(len(FUNCTIONS)))
    image = (header.ljust(TEXT, b"\0") + code).ljust(TABLE, b"\0") + table
    return image.ljust(DATA, b"\0") + data + _sample(is_x86, leaf)


def go_table(scratch):
    return [_binary(*choice) for choice in itertools.product((0, 1), (0, 1), (0, 1), (3, 5, 6))]
