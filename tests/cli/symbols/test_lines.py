# SPDX-License-Identifier: GPL-2.0-only
"""Lines and inlined calls, from each form that DWARF comes in."""

import collections
import random
import re
import shutil

import pytest

from harness import PROGRAMS, require, share
from harness.forge import BASE, Forge
from harness.programs import line_of

SHAPES = PROGRAMS / "symbols/shapes.cpp"
SURVEY = "geometry::survey(geometry::Shape<unsigned long> const&, long)"
MEASURE = "geometry::Shape<unsigned long>::measure(long) const"
STEP = "geometry::(anonymous namespace)::Ruler::step"


def lines(host, source, *args):
    """Samples by the number of their line in one source file."""
    counts = collections.Counter()
    for name, count in host.samples("--by", "line", *args).items():
        if found := re.search(rf"\b{re.escape(source)}:(\d+)", name):
            counts[int(found[1])] += count
    return counts


def assert_shapes_resolve(host, *args, **options):
    stacks = host.folded(*args, **options)
    inlined = sum(count for stack, count in stacks.items()
                  if stack[-3:-1] == (SURVEY, MEASURE) and stack[-1].startswith(STEP))
    assert inlined > 0.3 * stacks.total()
    assert lines(host, "shapes.cpp", *args).most_common(1)[0][0] == line_of(SHAPES, "1000003")


def shapes(host, cc="g++", flags=""):
    """A copy of the program as ./shapes, with the .dwo file that it may have."""
    program = host.program(SHAPES, cc=cc, flags=flags)
    shutil.copytree(program.parent, host.dir, dirs_exist_ok=True)


@pytest.mark.parametrize("cc, flags, treatment", [
    ("g++", "", "true"),
    ("g++", "-gdwarf-4", "true"),
    ("clang++", "", "! readelf -S shapes | grep debug_aranges"),
    ("g++", "", "objcopy --compress-debug-sections=zlib shapes"),
    ("g++", "", "objcopy --compress-debug-sections=zlib-gnu shapes"),
    ("g++", "", "objcopy --compress-debug-sections=zstd shapes"),
    ("g++", "", "cp shapes twin && dwz -m shared shapes twin"),
    ("g++", "", "cp shapes twin && dwz -5 -m shared shapes twin"),
])
def test_forms_of_dwarf(host, cc, flags, treatment):
    if "dwz" in treatment:
        require("dwz")
    shapes(host, cc, flags)
    host.run(treatment)
    host.blip("record", "--", "./shapes", 10)
    assert_shapes_resolve(host)


@pytest.mark.parametrize("cc, version, packer", [("g++", 4, "dwp"), ("clang++", 5, "llvm-dwp")])
def test_split_dwarf_alone_packaged_and_archived(host, cc, version, packer):
    host.run(f"{require(cc)} -O2 -gdwarf-{version} -gsplit-dwarf -c {SHAPES} && "
             f"{cc} shapes.o -o shapes")
    host.blip("record", "--", "./shapes", 10)
    assert_shapes_resolve(host)
    host.blip("archive", "-o", "run.tar")
    host.run(f"{require(packer)} -e shapes -o shapes.dwp && rm shapes.dwo")
    assert_shapes_resolve(host)

    host.run("rm shapes.dwp")
    assert host.blip("report").stderr.count("shapes.dwo is missing") == 1
    assert share(host.samples(), SURVEY) > 0.3
    assert_shapes_resolve(host, "run.tar")


@pytest.mark.parametrize("section", [".debug_info", ".debug_line", ".debug_abbrev"])
def test_damaged_debug_information_costs_only_the_lines(host, section):
    (host.dir / "noise").write_bytes(random.Random(1).randbytes(4000))
    host.run(["objcopy", f"--update-section={section}=noise", host.program("ratio"), "app"])
    host.blip("record", "--", "./app", 60)
    assert share(host.samples(), "heavy") > 0.5
    assert not lines(host, "ratio.c")
    assert host.blip("report", "--by", "line").stderr.count("cannot be read") == 1


def test_line_0_stays_unknown(host):
    host.blip("record", "--", host.program("symbols/lineless.c", cc="clang"))
    assert share(host.samples(), "main") > 0.8
    assert sum(count for line, count in lines(host, "lineless.c").items() if line) <= 1


def test_a_discarded_function_lends_no_lines(host):
    source = PROGRAMS / "symbols/discarded.c"
    host.blip("record", "--", host.program(source, flags="-ffunction-sections -Wl,--gc-sections"))
    assert share(host.samples(), "main") > 0.8 and share(host.folded(), "ghost") == 0
    assert min(lines(host, source.name)) >= line_of(source, "int main")


def sprawling_program():
    """C with thousands of instructions, in calls that are inlined several deep."""
    choose = random.Random(3)
    text = ["typedef unsigned long word;", "static volatile word sink = 77;"]
    for index in range(160):
        linkage = "inline __attribute__((always_inline))" if index < 40 else \
            "__attribute__((noinline))"
        text.append(f"static {linkage} word f{index}(word x) {{")
        for _ in range(4):
            if index >= 10 and choose.random() < 0.5:
                text.append(f"x += f{choose.randrange(min(index // 10, 4) * 10)}(x);")
            else:
                text.append(f"x = x * {choose.randrange(3, 9999)} + x / sink;")
        text.append("return x; }")
    text.append("int main(void) { word x = 1;")
    text += [f"x = f{index}(x);" for index in range(40, 160)]
    return "\n".join(text + ["return x == 1; }\n"])


def test_every_address_agrees_with_addr2line(host):
    (host.dir / "wide.c").write_text(sprawling_program())
    host.run("gcc -O1 -g wide.c -o wide")
    forge = Forge().map(host.dir / "wide")
    listing = host.run("objdump -d wide").stdout
    for code in re.findall(r"<(?:f\d+|main)>:\n(.*?)\n\n", listing, re.S):
        for address in re.findall(r"^ *(\w+):\t.*\t", code, re.M):
            forge.samples(1, ip=BASE + int(address, 16), mode=0, has_stack=True)
    forge.write(host.dir / "capture.blip")

    calls = {}
    for sample in host.blip("export", "--format", "script").stdout.split("\n\n"):
        frames = re.findall(r"^\t *(\w+) (.*) \((.*)\)$", sample, re.M)
        depth = next((n for n, frame in enumerate(frames, 1) if frame[2] != "inlined"), 0)
        if depth and re.fullmatch(r"f\d+|main", frames[0][1]):
            calls[frames[0][0]] = [frame[1] for frame in frames[:depth]]
    assert len(calls) == host.info()["samples"] > 2000

    answers = host.run("addr2line -afie wide", stdin="\n".join(calls)).stdout
    expected_lines = collections.Counter()
    for address, answer in zip(calls, re.split(r"^0x\w+\n", answers, flags=re.M)[1:], strict=True):
        assert calls[address] == answer.splitlines()[::2], address
        expected_lines[int(re.search(r"wide.c:(\d+)", answer)[1])] += 1
    assert lines(host, "wide.c") == expected_lines
