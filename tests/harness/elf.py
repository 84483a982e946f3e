# SPDX-License-Identifier: GPL-2.0-only
"""Edits the sections of a 64-bit ELF file, to damage it."""

import struct
from pathlib import Path

SECTION = struct.Struct("<IIQQQQIIQQ")
NAME, FLAGS, OFFSET, SIZE = 0, 2, 4, 5
HEADERS_AT, COUNT_AT = 0x28, 0x3c


class Elf:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        start, = struct.unpack_from("<Q", self.data, HEADERS_AT)
        count, names = struct.unpack_from("<HH", self.data, COUNT_AT)
        self.headers = [list(SECTION.unpack_from(self.data, start + i * SECTION.size))
                        for i in range(count)]
        self.names = self.headers[names]

    def section(self, name: str) -> list[int]:
        return next(header for header in self.headers if self.data.startswith(
            name.encode() + b"\0", self.names[OFFSET] + header[NAME]))

    def contents(self, header: list[int]) -> bytearray:
        return self.data[header[OFFSET]:][:header[SIZE]]

    def fill(self, header: list[int], contents: bytes) -> None:
        header[OFFSET], header[SIZE] = len(self.data), len(contents)
        self.data += contents + bytes(-len(contents) % 8)

    def put(self, name: str, contents: bytes, flags: int = 0) -> None:
        """Takes the place of a section of that name."""
        for header in self.headers:
            if self.contents(self.names).startswith(name.encode() + b"\0", header[NAME]):
                header[NAME] = 0
        self.headers.append([self.names[SIZE], 1, flags, 0, 0, 0, 0, 0, 1, 0])
        self.fill(self.names, self.contents(self.names) + name.encode() + b"\0")
        self.fill(self.headers[-1], contents)

    def write(self, path: Path) -> None:
        struct.pack_into("<Q", self.data, HEADERS_AT, len(self.data))
        struct.pack_into("<H", self.data, COUNT_AT, len(self.headers))
        path.write_bytes(self.data + b"".join(SECTION.pack(*header) for header in self.headers))
