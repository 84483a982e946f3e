# SPDX-License-Identifier: GPL-2.0-only
"""Different functions of one name are different rows, and the copies of one function are one."""

import collections
import json
import re
import shutil

import pytest

from harness import PROGRAMS, needs_uprobes, require
from harness.calls import counted
from harness.forge import BASE, MS, Forge
from harness.other_tools import callgrind_costs, perf_report, pprof_top
from harness.perf_data import KERNEL, Stream

UNITS = ["main.c", "reader.c", "writer.c", "net/util.c", "disk/util.c"]
# Samples at each copy of a mark. The sums say which marks a row has.
MARKS = {"step_reader": 100, "cold_reader": 1, "step_writer": 200, "cold_writer": 2,
         "step_main": 300, "cold_main": 3, "mix_reader": 40, "mix_writer": 50, "hide_reader": 6,
         "hide_writer": 7, "pack_net": 80, "pack_disk": 90, "copied": 1000, "pasted": 2000}
RIGHT = {"step [reader.c]": 101, "step [writer.c]": 202, "step [main.c]": 303,
         "mix [reader.c]": 40, "mix [writer.c]": 50, "hide [reader.c]": 6, "hide [writer.c]": 7,
         "pack [net/util.c]": 80, "pack [disk/util.c]": 90, "copied": 4000, "pasted": 8000}


def build(host, command="gcc -g", directory="src", treatment="true", units=UNITS):
    """Compiles each unit in its own directory, so that they reach the header by different paths."""
    require(command.split()[0])
    shutil.copytree(PROGRAMS / "twins", host.dir / directory, dirs_exist_ok=True)
    compiles = "".join(f"(cd $(dirname {unit}) && {command} -O2 -c $(basename {unit})); "
                       for unit in units)
    objects = " ".join(unit[:-1] + "o" for unit in units)
    link = command.replace("-x c++", "")
    host.run(f"set -e; cd {directory}; {compiles}{link} -O2 -pie {objects} -o app; {treatment}")
    return host.dir / directory / "app"


def forge(host, program, marks=MARKS, name="capture.blip"):
    capture = Forge(call_graph=0).map(program)
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E", host.run(["readelf", "-lW", program]).stdout)
    listing = host.run(["nm", program]).stdout
    for addr, mark in re.findall(r"^(\w+) t mark_(\w+)\.", listing, re.M):
        if mark in marks:
            offset = int(addr, 16) - int(segment[2], 16) + int(segment[1], 16)
            capture.samples(marks[mark], ip=BASE + offset, mode=0)
    return capture.write(host.dir / name)


def rows(host, *args):
    """Without what C++ adds to a name."""
    counts = collections.Counter()
    for row in host.report(*args, "--limit", 0)["rows"]:
        name = re.sub(r"\(anonymous namespace\)::|\((long)?\)", "", row["name"])
        assert name not in counts
        counts[name] = row["samples"]
    return +counts


@pytest.mark.parametrize("command, treatment", [
    ("gcc -g", "nm app | grep -c step.cold | grep -x 3"),
    ("gcc -gdwarf-4", "true"),
    ("gcc -g -ffile-prefix-map=$OLDPWD=.", "true"),
    ("gcc -g -gsplit-dwarf", "true"),
    ("gcc -g -flto", "nm app | grep lto_priv"),
    ("gcc -g", "cp app other && dwz -m shared -M $PWD/shared app other"),
    ("gcc -gdwarf-4", "dwz app"),
    ("g++ -g -x c++", "true"),
    ("clang -g -fuse-ld=lld", "true"),
    ("clang++ -g -x c++", "true"),
])
def test_told_apart_by_debug_information(host, command, treatment):
    for tool in {"dwz", "lld"} & set(re.findall(r"\w+", f"{command} {treatment}")):
        require("ld.lld" if tool == "lld" else tool)
    capture = forge(host, build(host, command, treatment=treatment))
    assert rows(host, capture) == RIGHT
    outer = rows(host, capture, "--no-inline")
    assert all(outer[name] == count for name, count in RIGHT.items()
               if not name.startswith(("mix", "pasted")))


@pytest.mark.parametrize("command", ["gcc -g", "clang -gline-tables-only"])
def test_header_is_one_file_for_units_that_were_built_apart(host, command):
    """As those of a static library are. The second has less debug information."""
    build(host, command, "first/twins")
    objects = " ".join([f"../../first/twins/{unit}.o" for unit in ("reader", "net/util")])
    program = build(host, "gcc -g", "second/twins",
                    f"gcc -pie main.o writer.o disk/util.o {objects} -o app")
    found = rows(host, forge(host, program, {"copied": 1, "pasted": 2, "step_reader": 3}))
    assert found == {"copied": 4, "pasted": 8, "step [reader.c]": 3}


@pytest.mark.parametrize("command", ["gcc", "g++ -x c++", "gcc -fuse-ld=gold"])
def test_told_apart_by_the_symbol_table(host, command):
    found = rows(host, forge(host, build(host, command)))
    assert {name: found[name] for name in found if name.startswith(("step", "hide", "pack"))} == {
        "step [reader.c]": 101, "step [writer.c]": 202, "step": 303, "hide [reader.c]": 6,
        "hide [writer.c]": 7, "pack [util.c#1]": 80, "pack [util.c#2]": 90}


@pytest.mark.parametrize("command, treatment", [
    ("gcc", "objcopy -w -N '*.c' app && ! readelf -s app | grep reader.c"), ("gcc -flto", "true")])
def test_numbered_where_no_file_is_known(host, command, treatment):
    marks = {mark: count for mark, count in MARKS.items() if mark.startswith(("hide", "pack"))}
    found = rows(host, forge(host, build(host, command, treatment=treatment), marks))
    assert sorted(found) == ["hide [#1]", "hide [#2]", "pack [#1]", "pack [#2]"]
    assert sorted(found.values()) == [6, 7, 80, 90]


@pytest.fixture(scope="module")
def program(module_host):
    return build(module_host)


@pytest.fixture(scope="module")
def forged(module_host, program):
    return forge(module_host, program, name="forged.blip")


def test_label_does_not_depend_on_what_was_sampled(host, program):
    first = forge(host, program, {"step_reader": 5, "pack_net": 6, "mix_reader": 7}, "first")
    second = forge(host, program, {"step_writer": 1, "pack_disk": 2, "mix_writer": 3}, "second")
    # Only reading every unit would show that a function that is always inlined has a twin.
    assert rows(host, first) == {"step [reader.c]": 5, "pack [net/util.c]": 6, "mix": 7}
    assert rows(host, first, second, first) == {
        "step [reader.c]": 10, "pack [net/util.c]": 12, "mix [reader.c]": 14,
        "step [writer.c]": 1, "pack [disk/util.c]": 2, "mix [writer.c]": 3}
    assert "mix" in host.blip("report", first, "--callers", "mix [reader.c]").stdout
    host.blip("report", first, "--callers", "mix [writer.c]", status=1)


def test_exports(module_host, forged):
    host = module_host

    def export(name):
        host.blip("export", forged, "--format", name, "-o", name)
        return host.dir / name

    assert {stack[-1]: count for stack, count in host.folded(forged).items()}.items() >= {
        name: count for name, count in RIGHT.items() if name != "pasted"}.items()
    assert pprof_top(host, export("pprof"), "samples")[0] == RIGHT
    assert callgrind_costs(host, export("callgrind"), "cpu_clock_samples") == RIGHT
    frames = json.loads(export("speedscope").read_text())["shared"]["frames"]
    assert {frame["name"] for frame in frames} >= RIGHT.keys()
    thread = json.loads(export("firefox").read_text())["threads"][0]
    assert {thread["stringArray"][name] for name in thread["funcTable"]["name"]} >= RIGHT.keys()
    assert host.samples(export("perf")) == host.samples(forged)


@pytest.mark.parametrize("name", [name for name in RIGHT if "[" in name])
def test_annotate_takes_what_the_report_prints(module_host, forged, name):
    for typed in (name, f"app:{name}"):
        found = module_host.json("annotate", forged, "--function", typed)
        assert (found["function"], found["samples"]) == (name, RIGHT[name])
        assert not found["other_matches"]
        assert found["sources"][0]["file"].endswith(name[name.index("[") + 1:-1])


def test_plain_name_fits_all_twins(module_host, forged):
    text = module_host.blip("annotate", forged, "--function", "step").stdout
    assert "step [main.c] in app" in text and "'app:step [writer.c]' (202 samples)" in text
    for typed, samples in [("step", 606), ("*tep", 606), ("step [src/reader.c]", 101)]:
        tree = module_host.report(forged, "--callers", typed)["rows"]
        assert sum(row["total_samples"] for row in tree) == samples


def diff_rows(host, before, after):
    found = host.json("diff", before, after, "--limit", 0)["rows"]
    pairs = [(row["name"], (row["samples_before"], row["samples_after"])) for row in found]
    assert len(dict(pairs)) == len(pairs)
    return {name: counts for name, counts in pairs if any(counts)}


def test_diff_pairs_twins_across_builds(host, program):
    before = forge(host, program, {"step_reader": 10, "pack_net": 20, "mix_reader": 30,
                                   "hide_reader": 40}, "before")
    other = build(host, directory="elsewhere", units=UNITS[::-1])
    after = forge(host, other, {"step_writer": 1, "pack_disk": 2, "pack_net": 3, "mix_writer": 4,
                                "mix_reader": 5, "hide_reader": 6}, "after")
    assert diff_rows(host, before, after) == {
        "step [reader.c]": (10, 0), "step [writer.c]": (0, 1), "pack [net/util.c]": (20, 3),
        "pack [disk/util.c]": (0, 2), "mix [reader.c]": (30, 5), "mix [writer.c]": (0, 4),
        "hide [reader.c]": (40, 6)}


def test_diff_of_inlined_twins_that_no_side_has_both_of(host, program):
    before = forge(host, program, {"mix_reader": 30}, "before")
    after = forge(host, build(host, directory="elsewhere"), {"mix_writer": 4}, "after")
    assert diff_rows(host, before, after) == {"mix [reader.c]": (30, 0), "mix [writer.c]": (0, 4)}


def test_diff_follows_a_move_and_a_new_twin(host):
    def capture(directory, change, marks):
        shutil.copytree(PROGRAMS / "twins", host.dir / directory)
        host.run(f"cd {directory} && {change} && gcc -O2 -g -pie *.c */*.c -o app")
        return forge(host, host.dir / directory / "app", marks, f"{directory}.blip")

    lone = "sed -i s/pack/other/ disk/util.c && sed -i 's/hide/other/; s/mix/blend/' writer.c"
    marks = {"pack_net": 5, "hide_reader": 6}
    before = capture("old", lone, {**marks, "mix_reader": 8})
    moved = capture("moved", f"{lone} && mv reader.c input.c", {**marks, "mix_reader": 9})
    assert diff_rows(host, before, moved) == {"pack": (5, 5), "hide": (6, 6), "mix": (8, 9)}
    # The directory of this build has the name of one inside it.
    nested = "sed s,../common,common, disk/util.c >util.c && rm disk/util.c"
    after = capture("net", nested, {**marks, "pack_disk": 7})
    assert diff_rows(host, after, after) == {"pack [net/util.c]": (5, 5), "pack [util.c]": (7, 7),
                                             "hide [reader.c]": (6, 6)}
    assert diff_rows(host, before, after) == {"pack [net/util.c]": (5, 5), "pack [util.c]": (0, 7),
                                              "hide [reader.c]": (6, 6), "mix": (8, 0)}


def test_stacks_of_a_recording(host, program):
    host.blip("record", "-g", "--", program, 60)
    stacks, own = host.folded(), host.samples()
    for unit in ("reader", "writer"):
        for name in (f"step [{unit}.c]", f"mix [{unit}.c]"):
            assert own[name] > 5
            assert {stack[-2] for stack in stacks if stack[-1] == name} == {unit}
            callers = host.blip("report", "--callers", name).stdout.split("Function")[1]
            assert set(re.findall(r" (reader|writer) ", callers)) == {unit}
    script = host.blip("export", "--format", "script").stdout
    leaves = collections.Counter(re.findall(r": \n\t +\w+ ((?:step|mix).*) \(", script))
    assert leaves == {name: own[name] for name in +own if name.startswith(("step", "mix"))}


def test_waits(host):
    sleeper = "#include <unistd.h>\nstatic __attribute__((noipa)) int nap(void) {{ return " \
              "usleep(30000) + 1; }}\nint {}(void) {{ return nap() + 1; }}\n"
    for unit in ("early", "late"):
        (host.dir / f"{unit}.c").write_text(sleeper.format(unit))
    (host.dir / "main.c").write_text("int early(), late(); int main() { early(); late(); }")
    host.run("gcc -O2 -g main.c early.c late.c -o app")
    host.blip("record", "--analysis", "waits", "--", "./app")
    names = {row["name"] for row in host.report()["rows"] if row["kind"] == "sleep"}
    assert names == {"nap [early.c]", "nap [late.c]"}


@needs_uprobes
def test_calls_are_counted_apart(host, program):
    own = shutil.copy(program, host.dir)
    host.blip("record", "--count-calls", "step,pack [net/util.c],copied", "--", own, 20)
    assert counted(host) == {"step [main.c]": 1, "step [reader.c]": 1, "step [writer.c]": 1,
                             "pack [net/util.c]": 1, "copied": 4}
    own_samples = host.samples("--view", "functions")
    assert host.samples()["step [reader.c]"] == own_samples["step [reader.c]"] > 0
    said = host.blip("record", "--count-calls", "pack [main.c]", "--", own, 1, status=None).stderr
    assert "no function 'pack' in 'main.c'" in said


KALLSYMS = ["_text", "show", "show.cold", "lone", "lone.part.0", "lone.cold", "scan.isra.0", "gap",
            "gap2", "gap3", "show.part.0", "show", "show.cold", "scan.isra.0", "_etext"]


@pytest.mark.parametrize("slide", [0, 0x3e00000])
def test_kernel_twins_are_numbered_by_address(host, slide):
    text, store = 0xffffffff81000000, host.dir / ".debug/.build-id/ab" / ("ab" * 19)
    store.mkdir(parents=True)
    (store / "kallsyms").write_text("".join(f"{text + index * 0x100:x} t {name}\n"
                                            for index, name in enumerate(KALLSYMS)))

    def samples(*indexes):
        stream = Stream().build_id("[kernel.kallsyms]", b"\xab" * 20, KERNEL)
        stream.map("[kernel.kallsyms]_text", text + slide, 0x10000, text + slide, mode=KERNEL)
        for index in indexes:
            stream.sample(text + slide + index * 0x100 + 8, mode=KERNEL)
        (host.dir / "perf.data").write_bytes(stream.data)
        return host.samples("perf.data", env={"HOME": host.dir})

    assert samples(1) == {"show": 1}
    assert samples(11) == {"show [#2]": 1}
    assert samples(1, 2, 3, 4, 5, 6, 10, 11, 12, 13, 13) == {
        "show": 2, "show [#2]": 3, "lone": 3, "scan": 1, "scan [#2]": 2}


def test_kernel_twins_in_other_views(host):
    capture = Forge()
    for name, twin, count in [("show", 0, 3), ("show.isra.0", 2, 4)]:
        addr = 0xffffffff90000000 + twin * 0x100
        capture.fact("kernel_symbol", addr=addr, size=0x100, name=name, module="", twin=twin)
        capture.samples(count, ip=addr + 8)
    path, right = capture.write(host.dir / "a.blip"), {"show": 3, "show [#2]": 4}
    assert host.samples(path) == right
    assert diff_rows(host, path, path) == {"show": (3, 3), "show [#2]": (4, 4)}
    found = host.json("annotate", path, "--function", "show")
    assert found["weight"] == 3 * MS
    assert host.blip("annotate", path, "--function", "show [#2]").stdout.count("4 samples")
    host.blip("export", path, "--format", "perf", "-o", "perf.data")
    assert perf_report(host, "perf.data")["cpu-clock"] == host.samples("perf.data") == right
