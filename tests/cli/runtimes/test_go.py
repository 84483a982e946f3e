# SPDX-License-Identifier: GPL-2.0-only
"""Go programs without the module: names and lines from their table, and stacks across switches."""

import collections
import json
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import deep, needs_x86, require, share, until
from harness.forge import PID, Forge
from harness.go import (STRIPPED, TRUE_STACKS, WORK, assert_no_false_caller, callers_of, go,
                        go_env, go_program, true_share, whole_share)
from harness.programs import line_of

releases = pytest.mark.parametrize("release", ["debian", deep("newest")])
BASE = 0x400000  # of a program that is not position-independent
SPIN = "main.spin[...]"


def record(host, program, mode, *options, ms=150):
    host.blip("record", "--source=driverless", *(options or ["-g"]), "--", program, mode, ms)
    return host.folded()


def assert_known_shares(folded):
    light, heavy = share(folded, "main.light"), share(folded, "main.heavy")
    assert heavy / (light + heavy) == pytest.approx(0.75, abs=0.08)
    assert true_share(folded, "shares") > 0.99
    assert ("main.heavy", SPIN, "main.step") in {stack[-3:] for stack in folded}


@pytest.mark.parametrize("release", ["debian", pytest.param("newest", marks=pytest.mark.full)])
def test_a_stripped_program_has_its_known_shares(host, release):
    assert_known_shares(record(host, go_program(release, STRIPPED), "shares", ms=400))


def without_section_headers(path):
    with open(path, "r+b") as file:
        file.seek(40)
        file.write(bytes(8))
        file.seek(60)
        file.write(bytes(4))


BUILDS = {
    "plain": ([], False, None),
    "strip": ([], False, lambda path: subprocess.run([require("strip"), path], check=True)),
    "no sections": ([STRIPPED], False, without_section_headers),
    "pie": ([STRIPPED, "-buildmode=pie"], False, None),
    "external": ([STRIPPED], True, None),
    "external pie": ([STRIPPED, "-buildmode=pie"], True, None),
    "external pie, no sections": ([STRIPPED, "-buildmode=pie"], True, without_section_headers),
    "lld": ([STRIPPED + " -extldflags=-fuse-ld=lld", "-buildmode=pie"], True, None),
}


def install(host, release, build):
    flags, cgo, change = BUILDS[build]
    if build == "lld":
        require("ld.lld")
    path = shutil.copy(go_program(release, *flags, cgo=cgo), host.dir)
    if change:
        change(path)
    return path


@releases
@pytest.mark.parametrize("build", [build if build == "no sections" else deep(build)
                                   for build in BUILDS])
def test_however_it_was_linked(host, release, build):
    assert_known_shares(record(host, install(host, release, build), "shares", ms=400))


@pytest.mark.deep
@releases
def test_a_library_that_c_loads(host, release):
    library = go_program(release, STRIPPED, "-buildmode=c-shared", cgo=True)
    caller = ("import ctypes, sys, time\nlibrary = ctypes.CDLL(sys.argv[1])\n"
              "while time.process_time() < 0.4: library.Visited(0)")
    host.blip("record", "--source=driverless", "-g", "--", require("/usr/bin/python3"), "-c",
              caller, library)
    stacks = callers_of(host.folded(), "main.step")
    assert stacks.total() > 100
    assert min(share(stacks, name) for name in ("crosscall2", "main.Visited", "main.heavy")) > 0.95


def test_an_attached_program(host):
    program = host.start([go_program("debian", STRIPPED), "shares", 1000000],
                         stdout=subprocess.PIPE)
    program.stdout.readline()
    blip = host.start(["blip", "record", "--source=driverless", "-g", "-p", program.pid])
    until(lambda: host.blip("report", status=None).status == 0 and host.samples().total() > 1000)
    program.kill()
    blip.wait()
    assert_known_shares(host.folded())


def frames_at(host, program, addresses):
    """By address, blip's frames as (function, file, line), the innermost first."""
    forge = Forge().map(program, BASE)
    for address in addresses:
        forge.add("name", pid=PID, tid=PID, name=str(address)).samples(1, ip=address, mode=0)
    forge.write(host.dir / "capture.blip")
    return {int(name): [re.fullmatch(r"(.*) \((.*):(\d+)\)", frame).groups()
                        for frame in reversed(frames)]
            for name, *frames in host.folded("--lines")}


def short(name):
    return re.sub(r"\[.*\]", "[...]", name)


@releases
def test_names_and_lines_are_those_of_the_runtime(host, release):
    program = go_program(release, STRIPPED)
    told = [line.split(" | ") for line in host.run([program, "names", 1000]).stderr.splitlines()]
    found = frames_at(host, program, [int(address) for row in told for address in (row[0], row[4])])
    assert len(told) > 1500
    # The runtime takes the name at the very start of its table for none.
    for address, function, file, line, entry in (row for row in told if row[1]):
        frames = found[int(address)]
        assert (frames[0][0], frames[0][2]) == (short(function).replace(";", ":"), line)
        assert file.endswith(frames[0][1]) and frames[-1][0] == found[int(entry)][-1][0]


@releases
def test_inlined_calls_are_those_of_dwarf(host, release):
    program = go_program(release)
    addresses = [int(line.split()[0])
                 for line in host.run([program, "names", 1000]).stderr.splitlines()]
    found = frames_at(host, program, addresses)
    answers = host.run([require("llvm-symbolizer"), "--output-style=JSON", "--obj", program],
                       stdin="\n".join(map(hex, addresses)).encode()).stdout.splitlines()
    told = {int(answer["Address"], 16): answer["Symbol"] for answer in map(json.loads, answers)}
    inlined = [address for address in addresses if len(told[address]) > 1]
    assert len(inlined) > 200
    for address in inlined:
        assert [(function, int(line)) for function, _, line in found[address]] == [
            (short(frame["FunctionName"]), frame["Line"]) for frame in told[address]]


def test_stripping_changes_no_row(host):
    program = install(host, "debian", "plain")
    addresses = [int(line.split()[0], 16) for line in host.run(["nm", program]).stdout.splitlines()
                 if re.search(r" [tT] (runtime|main)\.(?!e?text)", line)]
    before = frames_at(host, pathlib.Path(program), addresses)
    host.run([require("strip"), program])
    assert frames_at(host, pathlib.Path(program), addresses) == before
    names = collections.Counter(frames[-1][0] for frames in before.values())
    assert not any(".abi0" in name for name in names)
    assert names[SPIN] == names["runtime.mstart0"] == 2
    assert SPIN in host.samples() and not any(name.endswith(".go]") for name in host.samples())


@needs_x86
@releases
@pytest.mark.parametrize("mode, least", [("system", 0.95), ("clock", 0.95), ("collect", 0.9),
                                         ("yield", 0.99), ("faults", 0.99), ("c", 0.95)])
def test_stacks_cross_a_switch(host, release, mode, least):
    folded = record(host, go_program(release, cgo=True), mode)
    assert true_share(folded, mode) > least
    assert_no_false_caller(folded, mode)


@needs_x86
@releases
@pytest.mark.parametrize("mode", ["signals", "grow", "c-no-fp", "callback", "c-thread"])
def test_what_only_the_module_can_fetch_is_counted(host, release, mode):
    folded = record(host, go_program(release, cgo=True), mode)
    assert_no_false_caller(folded, mode)
    if mode in ("signals", "callback"):
        stacks = callers_of(folded, TRUE_STACKS[mode][0])
        assert share(stacks, "main.main") > 0.9 and share(stacks, "[unknown callers]") > 0.9
    cut = host.report()["trust"]["cut"]
    assert cut["cause"] in ("go_switch", "go_switch_gap")
    assert cut["share"] == pytest.approx(1 - whole_share(folded), abs=0.01)


@needs_x86
@releases
@pytest.mark.parametrize("graph, mode", [("fp", "system"), ("fp", "collect"), ("raw", "faults"),
                                         ("raw", "system")])
def test_other_kinds_of_stack(host, release, graph, mode):
    folded = record(host, go_program(release, cgo=True), mode, "--call-graph", graph, ms=100)
    if graph == "raw":
        assert_no_false_caller(folded, mode)
    if graph == "raw" and mode == "system":
        assert "-g" in host.report()["trust"]["cut"]["remedy"]
    else:
        assert true_share(folded, mode) > 0.7


def test_annotate_shows_the_lines_of_a_stripped_program(host):
    record(host, go_program("debian", STRIPPED), "shares")
    text = host.blip("annotate", "--function", "main.spin*").stdout
    assert "the line of spin" in text and "Instruction" in text


@pytest.mark.parametrize("release, build", [
    ("debian", "strip"), *(deep(release, build) for release in ("debian", "newest")
                           for build in ("plain", "pie", "lld"))])
def test_an_outline_and_an_archive_keep_it_all(host, release, build):
    program = install(host, release, build)
    with open(program, "ab") as file:
        file.truncate(16 << 20)
    host.blip("record", "--source=driverless", "--call-graph=raw", "--", program, "shares", 100,
              env={"BLIP_STORE_SIZE": "8M"})
    stacks = host.folded("--lines")
    assert share(stacks, f"main.step (go_work.go:{line_of(WORK, 'the line of step')})") > 0.1
    host.run(["rm", program])
    assert host.folded("--lines") == stacks
    assert "no lines" not in host.blip("report", "--by", "line").stderr
    host.blip("archive", "-o", "run.tar")
    shutil.rmtree(host.cache / "blip")
    assert host.folded("run.tar", "--lines") == stacks


@pytest.mark.deep
@needs_x86
@releases
def test_gofmt_on_the_standard_library(host, release):
    root = host.run([go(release), "env", "GOROOT"], env=go_env()).stdout.strip()
    host.run([require("strip"), "-o", "gofmt", f"{root}/bin/gofmt"])
    host.blip("record", "--source=driverless", "-g", "--", "./gofmt", "-l", f"{root}/src/net/",
              f"{root}/src/crypto/")
    folded = host.folded()
    frames = collections.Counter()
    for (_, *stack), count in folded.items():
        for frame in stack:
            frames[frame.startswith("gofmt+")] += count
    assert frames[True] / frames.total() < 0.001
    # Only the module sees which goroutine's stack is being enlarged.
    rest = {stack: count for stack, count in folded.items() if "runtime.morestack" not in stack}
    assert share(rest, "[truncated]") < 0.01 and whole_share(folded) > 0.9
