# SPDX-License-Identifier: GPL-2.0-only
"""Seeds of binaries in containers and without their section tables, and of mangled names."""

import struct
import tarfile

from harness.elf import COUNT_AT, HEADERS_AT

MANGLED = ("camlDune__exe__Main.grow$27_270", "farm__Oadd__B_1__take_E10s.2", "_1ST__SUB_0__",
           "_D7orchard__T4TreeTmVAyaa1_61VHiiA1i1i2S_D1a1bFZvZQBi7harvestMxFNaiPFS1a1cZvZv",
           "base_GHCziShow_zdfShowZLz2cUZRZ3Tzuzdsgo1_con_info", "net_1http._627_7_u00e9..eq",
           "P$ORCH$_$TTREE_$_GROW$LONGINT_$$_NESTED$CHAR$$INT64", "X5BX5Deq___stdZmy95a_u7",
           "_i_My_Tree_Extra_grow_by_", "_M2_StrIO_init", "*Tree#grow<Int32>:Int32",
           "main.(*T[int]).run\0<a::B as c::D>::e [f.c]", "fib\0JS:*fib /f.js:1")


def without_sections(data):
    """With no table, one that is cut short, and one whose length is in its first entry."""
    start, = struct.unpack_from("<Q", data, HEADERS_AT)
    extended = bytearray(data)
    extended[start + 32:start + 34] = data[COUNT_AT:COUNT_AT + 2]
    extended[COUNT_AT:COUNT_AT + 2] = bytes(2)
    return [data[:start], data[:-100], bytes(extended)]


def in_containers(data):
    in_zip = b"PK\3\4" + bytes(22) + struct.pack("<HH", 6, 4) + b"lib.so" + bytes(4)
    return [*(header + data for header in (b"", in_zip, tarfile.TarInfo("lib.so").tobuf())),
            *without_sections(data)]
