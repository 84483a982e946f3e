# SPDX-License-Identifier: GPL-2.0-only
"""Python's frames: the walk at every instruction, its offsets, and recording without the module."""

import re
import shutil

import pytest
from harness import cpython, deep, heavy_share, require, share
from harness.cpython import DEBIAN, LOOP, SHARES, STEPS, VERSIONS, python
from harness.stacks import tool

ALL_VERSIONS = [DEBIAN, "3.9", "3.10", "3.12", "3.13", "3.14"]


@pytest.mark.deep
@pytest.mark.parametrize("form", ["executable", "library"])
@pytest.mark.parametrize("version", ALL_VERSIONS)
def test_every_instruction_has_its_true_python_stack(host, version, form):
    program, env = cpython.with_library(version) if form == "library" else (python(version), {})
    cpython.assert_true_python_stacks(
        host.run([cpython.stepper(host), program, STEPS, "stop"], env=env).stdout,
        host.run([program, STEPS, "trace"], env=env).stdout)


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS)
def test_layouts_are_those_of_the_headers(host, version):
    headers = cpython.installed(version, "include/{}/Python.h").parent
    checker = tool("../runtimes/python_layout", ("base", "capture", "unwind", "runtime"),
                   host.binary, more=("-O0", "-w", f"-I{headers}", f"-I{headers}/internal"))
    for binary in python(version), cpython.library(version):
        *differences, cold = host.run([checker, binary]).stdout.splitlines()
        assert not differences
        symbols = host.run([require("nm"), "-S", binary], status=None).stdout
        if piece := re.search(rf"(\w+) (\w+) t {LOOP}.cold$", symbols, re.M):
            start, size = (int(word, 0) for word in cold.split()[1:])
            assert start == int(piece[1], 16) and 0 <= size - int(piece[2], 16) < 16


@pytest.mark.parametrize("version", VERSIONS)
def test_without_the_module_the_report_says_how_to_get_names(host, version):
    host.blip("record", "-g", "--", python(version), SHARES, "work", 500)
    lacking = host.report()["trust"]["language_frames"]
    assert (lacking["language"], lacking["cause"]) == ("Python", "no_module")
    assert lacking["share"] == pytest.approx(share(host.folded(), LOOP), abs=0.1)
    assert "load the module" in lacking["remedy"]
    has_option = host.run([python(version), "-c", "import sys; sys.activate_stack_trampoline"],
                          status=None).status == 0
    assert ("-X perf" in lacking["remedy"]) == has_option
    assert "load the module" in host.blip("report").stdout


@pytest.mark.parametrize("version, offset, byte, cause", [
    ("3.12", ("Py_Version", 2), 15, "does not know Python 3.15"),
    ("3.12", ("Py_Version", 0), 0xa1, "this pre-release of Python 3.12"),
    deep("3.13", ("_PyRuntime", 23 * 8), 80, "this build of Python 3.13"),
])
def test_an_unknown_version_or_build_is_the_cause(host, version, offset, byte, cause):
    copy = shutil.copy(python(version), host.dir)
    place = int(re.search(rf"(\w+) . {offset[0]}$", host.run(["nm", "-D", copy]).stdout, re.M)[1],
                16) + offset[1]
    segments = re.findall(r"LOAD +(\w+) (\w+)", host.run(["readelf", "-lW", copy]).stdout)
    start, addr = max((int(start, 0), int(addr, 0)) for start, addr in segments
                      if int(addr, 0) <= place)
    with open(copy, "r+b") as file:
        file.seek(start + place - addr)
        file.write(bytes([byte]))
    host.blip("record", "-g", "--", copy, SHARES, "work", 300,
              env={"PYTHONHOME": str(python(version).parent.parent)})
    lacking = host.report()["trust"]["language_frames"]
    assert lacking["cause"] == "unknown_version" and cause in lacking["explanation"]
    assert "-X perf" in lacking["remedy"] and "module" not in lacking["remedy"]


@pytest.mark.parametrize("version", ["3.12", deep("3.13"), deep("3.14")])
def test_the_remedy_of_x_perf_gives_whole_stacks_with_plain_names(host, version):
    host.blip("record", "-g", "--", python(version), SHARES, "through_c", 3000,
              env={"PYTHONPERFSUPPORT": "1"})
    folded, report = host.folded(), host.report()
    assert heavy_share(folded) == pytest.approx(0.75, abs=0.06)
    assert share(folded, "[truncated]") < 0.01
    functions = "through_c", "builtin_sorted", "work", "heavy"
    assert {tuple(frame for frame in stack if frame in functions) for stack in folded
            if "heavy" in stack and "[truncated]" not in stack} == {functions}
    assert {row["module"] for row in report["rows"] if row["name"] == "heavy"} == {"[python]"}
    assert report["trust"]["language_frames"]["share"] == 0
