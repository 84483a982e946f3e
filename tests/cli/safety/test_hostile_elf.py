# SPDX-License-Identifier: GPL-2.0-only
"""A hostile binary costs its own names at most, and little time and memory."""

import lzma
import struct

import pytest

from harness import samples_by_name
from harness.elf import SIZE, Elf
from harness.forge import BASE, Forge, address_of
from harness.perf_data import words, zstd_frame

COMPRESSED = 0x800
# A unit with a range; a block with a sibling; a function with a list of ranges.
ABBREVIATIONS = bytes.fromhex("01 11 01 1101 1207 0000  02 0b 01 0113 0000  03 2e 00 5517 0000 00")
FIRST_CHILD = 28


def put_unit(elf: Elf, entries: bytes) -> None:
    unit = struct.pack("<HIBB", 4, 0, 8, 1) + words(0x1000, 0x1000) + entries
    elf.put(".debug_abbrev", ABBREVIATIONS)
    elf.put(".debug_info", struct.pack("<I", len(unit)) + unit)


@pytest.fixture
def program(host):
    return host.program("ratio", flags="-fPIE -pie -Wl,-z,separate-code,-z,max-page-size=4096")


def report(host, program):
    """The name that heavy() has in the file `bad`, and the warnings."""
    sound = host.program("ratio", flags="-O1 -fPIE -pie")
    forge = Forge().run_in(sound, "light", 7).map(host.dir / "bad", 2 * BASE)
    forge.samples(3, ip=2 * BASE + address_of(program, "heavy"), mode=0)
    done = host.capped("report", "--format=json", forge.write(host.dir / "capture.blip"))
    (sound_name, _), (name, count) = samples_by_name(done.json()).most_common()
    assert (sound_name, count) == ("light", 3)
    return name, done.stderr


def section_bomb(elf):
    frame = zstd_frame([(b"\0", 1 << 17)] * (1 << 15))
    elf.put(".debug_info", words(2, 1 << 32, 1) + frame, COMPRESSED)


def siblings_that_are_children(elf):
    put_unit(elf, b"".join(struct.pack("<BI", 2, FIRST_CHILD + 5 * (i + 1)) for i in range(200))
             + bytes(201))


def one_list_of_ranges_for_all(elf):
    elf.put(".debug_ranges", words(1, 2) * 20_000 + words(0, 0))
    put_unit(elf, struct.pack("<BI", 3, 0) * 20_000 + b"\0")


def one_symbol_table_many_times(elf):
    table = elf.section(".symtab")
    elf.fill(table, elf.contents(table) * 1000)
    elf.headers += [table] * 10_000


def one_long_name_for_all(elf):
    table, names = elf.section(".symtab"), elf.section(".strtab")
    start = names[SIZE]
    symbols = b"".join(struct.pack("<I20s", start, rest)
                       for rest, in struct.iter_unpack("4x20s", elf.contents(table)))
    elf.fill(names, elf.contents(names) + b"x" * 300_000 + b"\0")
    elf.fill(table, symbols * 5000)


@pytest.mark.parametrize("spoil, name, warning", [
    (section_bomb, "heavy", "would grow more than 128-fold"),
    (siblings_that_are_children, "heavy", ""),
    (one_list_of_ranges_for_all, "heavy", "more address ranges than bytes"),
    (one_symbol_table_many_times, "heavy", ""),
    (one_long_name_for_all, "x" * 65536, ""),
], ids=lambda value: getattr(value, "__name__", ""))
def test_sections_that_multiply(host, program, spoil, name, warning):
    elf = Elf(program)
    spoil(elf)
    elf.write(host.dir / "bad")
    found, warnings = report(host, program)
    assert found.startswith(name) and (warning in warnings if warning else not warnings)


@pytest.mark.parametrize("padding, name", [(0, "heavy"), (16 << 20, "bad+0x")])
def test_minidebuginfo_is_unpacked_only_so_far(host, program, padding, name):
    host.run(["strip", program, "-o", "bad"])
    elf = Elf(host.dir / "bad")
    elf.put(".gnu_debugdata", lzma.compress(program.read_bytes() + bytes(padding), preset=0))
    elf.write(host.dir / "bad")
    found, warnings = report(host, program)
    assert found.startswith(name) and ("128-fold" in warnings) == bool(padding)


@pytest.mark.parametrize("is_sound", [True, False])
def test_units_that_share_a_line_table_do_not_multiply_it(host, program, is_sound):
    """Each of 500 units has one byte of code, and the table has a million rows."""
    header = bytes([1, 1, 0, 1, 1, 0]) + b"shared.c\0\0\0\0\0"
    damage = b"" if is_sound else b"\0\x7f"
    code = b"\0\x09\x02" + words(0x1000) + b"\2" * 1_000_000 + b"\0\1\1" + damage
    table = struct.pack("<HI", 2, len(header)) + header + code
    elf = Elf(program)
    elf.put(".debug_line", struct.pack("<I", len(table)) + table)
    elf.put(".debug_abbrev", bytes.fromhex("01 11 00 1101 1207 1017 0000 00"))
    elf.put(".debug_info", b"".join(struct.pack("<IHIBBQQI", 28, 4, 0, 8, 1, 0x1001 + i, 1, 0)
                                    for i in range(500)))
    elf.write(host.dir / "bad")
    forge = Forge().map(host.dir / "bad", 1 << 30)
    forge.samples(500, ip=(1 << 30) + 0x1001, mode=0, ip_count=500, stride=1)
    done = host.capped("export", "--format=folded", "--lines", "-o", "-",
                       forge.write(host.dir / "capture.blip"))
    assert ("shared.c:1" in done.stdout) == is_sound != ("line table is damaged" in done.stderr)


DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
DOUBLINGS = "1aIiE" + "".join(f"S_IS{digit}_S{digit}_S{digit}_E" for digit in DIGITS)


def rust_doublings():
    digits = "0123456789abcdefghijklmnopqrstuvwxyz" + DIGITS[10:]
    name, last = "INvC1a1bTuuE", 8
    for _ in range(40):
        reference = f"B{digits[(last - 1) // 62]}{digits[(last - 1) % 62]}_"
        name, last = f"{name}T{reference * 2}E", len(name)
    return f"_R{name}E"


@pytest.mark.parametrize("name", [
    f"_Z1f{DOUBLINGS}", f"_Z1fDpFv{DOUBLINGS}E", f"_Z1f{'P' * 50_000}i", rust_doublings(),
    "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE",
], ids=["C++", "C++ pack", "C++ depth", "Rust", "Rust binder"])
def test_a_name_that_demangles_without_end_stays_as_it_is(host, program, name):
    host.run(["objcopy", f"--redefine-sym=heavy={name}", program, "bad"])
    assert report(host, program)[0] == name
