# SPDX-License-Identifier: GPL-2.0-only
"""A perf.data with known contents, for what this machine's perf cannot be made to record."""

import struct

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, BRANCHES = 1, 2, 4, 0x20, 0x80, 0x100, 0x800
KERNEL, USER = 1, 2
HOST_NAME, RELEASE, ARCH = 3, 4, 6
PID = 100


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def zstd_frame(blocks):
    """Each block is bytes, or a byte and how often it repeats."""
    frame = struct.pack("<IBB", 0xfd2fb528, 0, 0x50)
    for block in blocks:
        data, size, kind = (block, len(block), 0) if isinstance(block, bytes) else (*block, 1)
        frame += struct.pack("<I", size << 3 | kind << 1)[:3] + data
    return frame


class Stream:
    """What `perf record -o -` writes for cpu-clock in process 100, "app"."""

    def __init__(self, fields=0, branch_type=0, arch="x86_64", host="elsewhere", release="6.1"):
        attr = struct.pack("<IIQQQQQ", 1, 80, 0, 1000, IP | TID | TIME | CPU | fields, 0, 1 << 18)
        self.data = b"PERFILE2" + words(16) + record(64, attr + bytes(24) + words(branch_type, 1))
        for feature, text in [(HOST_NAME, host), (RELEASE, release), (ARCH, arch)]:
            self.add(80, words(feature) + struct.pack("<I", len(padded(text))) + padded(text))
        self.side(3, words(PID << 32 | PID) + padded("app"), 0)

    def add(self, *args):
        self.data += record(*args)
        return self

    def side(self, kind, body, time_ns, misc=0):
        return self.add(kind, body + words(PID << 32 | PID, time_ns, 0), misc)

    def map(self, path, addr, size=0x1000, offset=0, time_ns=0, mode=USER):
        return self.side(1, words(PID, addr, size, offset) + padded(path), time_ns, mode)

    def build_id(self, path, identity, mode=USER):
        return self.add(67, bytes(4) + identity.ljust(24, b"\0") + padded(path), mode)

    def sample(self, ip, time_ns=1000, rest=b"", mode=USER):
        return self.add(9, words(ip, PID << 32 | PID, time_ns, 0) + rest, mode)

    def end_round(self):
        return self.add(68)
