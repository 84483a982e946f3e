# SPDX-License-Identifier: GPL-2.0-only
"""In hand-written assembly, a label is not a function."""

import re
import struct
from collections import Counter

import pytest

from harness import PROGRAMS, compile_program, needs_x86, require
from harness.elf import Elf
from harness.forge import BASE, Forge, address_of

LINK = "-shared -nostdlib -Wl,-Bsymbolic"


def assemble(host, assembler, flags):
    host.run(f"{require(assembler)} {flags} -f elf64 {PROGRAMS}/symbols/labels.asm -o labels.o && "
             f"gcc {LINK} labels.o -o labels.so")
    return host.dir / "labels.so"


def assert_marks_are_in_their_functions(host, library):
    elf, forge, expected = Elf(library), Forge().map(library), Counter()
    table = elf.contents(elf.section(".rela.dyn"))
    pointers = {slot: target for slot, _, target in struct.iter_unpack("<QQQ", table)}
    marks = re.findall(r"^(\w+) d in_(\w+)_\d$", host.run(["nm", library]).stdout, re.M)
    for number, (slot, function) in enumerate(marks):
        forge.samples(1 << number, ip=BASE + pointers[int(slot, 16)], mode=0)
        expected[function] += 1 << number
    forge.write(host.dir / "capture.blip")
    assert len(marks) > 3 and host.samples() == expected


@needs_x86
@pytest.mark.parametrize("assembler, flags", [("nasm", ""), ("yasm", "-g dwarf2")])
def test_labels_with_dots(host, assembler, flags):
    assert_marks_are_in_their_functions(host, assemble(host, assembler, flags))


@needs_x86
def test_a_function_whose_name_yasm_left_out_is_not_its_neighbour(host):
    named = assemble(host, "yasm", "-g dwarf2")
    row, helper = (address_of(named, name) for name in ("typed.row", "helper"))
    forge = Forge().map(assemble(host, "yasm", ""))
    forge.samples(2, ip=BASE + row, mode=0).samples(1, ip=BASE + helper, mode=0)
    forge.write(host.dir / "capture.blip")
    assert host.samples() == {"typed": 2, f"labels.so+{helper:#x}": 1}


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_labels_that_look_like_static_functions(host, arch):
    library = compile_program("symbols/labels.S", flags=LINK, arch=arch)
    assert_marks_are_in_their_functions(host, library)
