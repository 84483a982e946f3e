# SPDX-License-Identifier: GPL-2.0-only
"""Binaries whose section table is gone, cut short or too long to read."""

import re
import struct

import pytest

from harness import build_id, compile_program, deep, require, share
from harness.elf import COUNT_AT, HEADERS_AT, SECTION
from harness.forge import BASE, Forge, address_of

LIBRARY = "-shared -fPIC -fno-toplevel-reorder"


def without_table(data):
    struct.pack_into("<Q", data, HEADERS_AT, 0)
    struct.pack_into("<HH", data, COUNT_AT, 0, 0)
    return data


def as_by_sstrip(data):
    start, = struct.unpack_from("<Q", data, 0x20)
    count, = struct.unpack_from("<H", data, 0x38)
    segments = struct.iter_unpack("<IIQQQQQQ", data[start:][:56 * count])
    return without_table(data[:max(segment[2] + segment[5] for segment in segments)])


def cut_short(data):
    return data[:-100]


def zeroed(data):
    start, = struct.unpack_from("<Q", data, HEADERS_AT)
    return data[:start] + bytes(len(data) - start)


def extended(data):
    """With more sections than the header can count."""
    start, = struct.unpack_from("<Q", data, HEADERS_AT)
    count, names = struct.unpack_from("<HH", data, COUNT_AT)
    SECTION.pack_into(data, start, 0, 0, 0, 0, 0, count + 70_000, names, 0, 0, 0)
    struct.pack_into("<HH", data, COUNT_AT, 0, 0xffff)
    return data + SECTION.pack(0, 1, 0, 0, 0, 0, 0, 0, 1, 0) * 70_000


def spoil(host, program, change):
    (host.dir / "app").write_bytes(change(bytearray(program.read_bytes())))
    (host.dir / "app").chmod(0o755)
    return host.dir / "app"


def names_at(host, path, *addresses):
    forge = Forge().map(path)
    for number, addr in enumerate(addresses):
        forge.samples(len(addresses) - number, ip=BASE + addr, mode=0)
    forge.write(host.dir / "capture.blip")
    return [name for name, _ in host.samples().most_common()]


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none -no-pie"])
def test_a_program_without_sections_has_exported_names_and_whole_stacks(host, flags):
    program = host.program("ratio", flags=f"-rdynamic {flags}")
    host.blip("record", "-g", "--", spoil(host, program, as_by_sstrip), 60)
    (host.dir / "app").unlink()
    heavy, stacks = f"app+{address_of(program, 'heavy'):#x}", host.folded()
    assert share(stacks, heavy) > 0.5
    assert {(stack[1], stack[-2]) for stack in stacks if stack[-1] == heavy} == {("_start", "main")}


def test_a_program_without_sections_has_its_debug_file(host):
    program = host.program("ratio")
    identity = build_id(program)
    host.blip("record", "--", spoil(host, program, as_by_sstrip), 60)
    host.run(f"mkdir -p debug/.build-id/{identity[:2]} && objcopy --only-keep-debug {program} "
             f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    assert share(host.samples("--debug-dir", "debug"), "heavy") > 0.5


@pytest.mark.parametrize("arch, flags", [
    ("x86_64", ""), ("x86_64", "-Wl,--hash-style=sysv,-z,now"), ("arm64", ""),
    ("x86_64", "-fcf-protection -Wl,-z,ibtplt")])
def test_exports_and_stubs_come_from_the_dynamic_section(host, arch, flags):
    library = compile_program("symbols/client.c", "symbols/library.c", arch=arch,
                              flags=f"{LIBRARY} {flags}")
    objdump = require("aarch64-linux-gnu-objdump" if arch == "arm64" else "objdump")
    listing = host.run([objdump, "-d", library]).stdout
    stubs = re.findall(r"^(\w+) <((?:empty|raise)@plt)>:", listing, re.M)
    exports = ["main", "tiny_export", "empty"]
    static = address_of(library, "hot_static")
    assert len(stubs) == 2
    assert names_at(host, spoil(host, library, as_by_sstrip), static,
                    *(address_of(library, name) for name in exports),
                    *(int(addr, 16) for addr, _ in stubs)) == [
        f"app+{static:#x}", *exports, *(name for _, name in stubs)]


@pytest.mark.parametrize("linker", ["bfd", deep("gold")])
@pytest.mark.parametrize("change", [without_table, cut_short, zeroed, extended])
def test_a_symbol_table_that_is_still_there_is_found(host, linker, change):
    program = host.program("ratio", flags=f"-fPIE -pie -fuse-ld={linker}")
    addresses = [address_of(program, name) for name in ("heavy", "light")]
    assert names_at(host, spoil(host, program, change), *addresses) == ["heavy", "light"]


def test_lld_puts_other_strings_after_the_symbols(host):
    require("ld.lld")
    program = host.program("ratio", flags="-fuse-ld=lld")
    host.blip("record", "--", spoil(host, program, cut_short), 60)
    assert share(host.samples(), "heavy") > 0.5


def test_the_symbols_of_an_appended_binary_are_not_taken(host):
    program, other = host.program("ratio"), host.program("ratio", flags="-Dheavy=impostor")
    data = as_by_sstrip(bytearray(program.read_bytes()))
    app = spoil(host, program, lambda _: data + bytes(-len(data) % 8) + other.read_bytes())
    addr = address_of(program, "heavy")
    assert names_at(host, app, addr) == [f"app+{addr:#x}"]


def test_lines_survive_an_extended_table(host):
    host.blip("record", "--", spoil(host, host.program("ratio"), extended), 60)
    (host.dir / "app").unlink()
    assert "ratio.c:" in host.samples("--by", "line").most_common(1)[0][0]
