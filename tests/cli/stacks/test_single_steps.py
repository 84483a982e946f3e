# SPDX-License-Identifier: GPL-2.0-only
"""Unwinds from every instruction of a single-stepped program, and compares with the true stack."""

import random
import shutil

import pytest

from harness import deep, needs_x86, require
from harness.programs import i386_program
from harness.stacks import NO_UNWIND_TABLES, assert_true_stacks, judge, stepper

NO_EH_FRAME = f"{NO_UNWIND_TABLES} -fno-exceptions"
NO_TABLES = f"{NO_EH_FRAME} -g0"


def shapes(host, cc="gcc", flags=""):
    if "-fuse-ld=lld" in flags:
        require("ld.lld")
    return host.program("stacks/shapes", "stacks/by_hand.S", cc=cc, flags=flags)


def step(host, *command, start="stop"):
    host.run([stepper(host), "capture.blip", start, *command])
    return judge(host, "chain")


@pytest.mark.parametrize("cc, flags", [
    ("gcc", ""),
    ("gcc", "-O0"),
    ("gcc", "-static"),
    ("gcc", "-fno-omit-frame-pointer -fstack-clash-protection -fstack-protector-all -fno-plt"),
    ("gcc", "-Wl,--no-eh-frame-hdr -Wl,--no-ld-generated-unwind-info"),
    ("gcc", f"{NO_EH_FRAME} -DDEBUG_FRAME -gz"),
    ("gcc", NO_TABLES),
    ("gcc", f"{NO_TABLES} -O0"),
    ("gcc", f"{NO_TABLES} -Os"),
    ("clang", "-fuse-ld=lld"),
    ("clang", f"{NO_TABLES} -fuse-ld=lld"),
    pytest.param("gcc", "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt", marks=needs_x86),
])
def test_every_instruction(host, cc, flags):
    verdicts = step(host, shapes(host, cc, flags))
    assert_true_stacks(verdicts)
    leaves = {verdict.frames[0].split()[0] for verdict in verdicts}
    assert {"handler", "compare", "by_hand", "finish"} <= leaves


@pytest.mark.parametrize("flags", ["", "-s"])
def test_the_assembly_of_codecs(host, flags):
    assert_true_stacks(step(host, host.program("stacks/shapes", "stacks/codec.S", flags=flags)))


@pytest.mark.parametrize("flags", [deep(""), "-static -s"])
def test_musl(host, flags):
    assert_true_stacks(step(host, shapes(host, "musl-gcc", flags)))


@pytest.mark.deep
@pytest.mark.parametrize("command", [
    "x264 --quiet --threads 1 --input-res 320x240 -o /dev/null noise.yuv",
    "openssl speed -seconds 1 -bytes 1024 sha1 sha512",
    "openssl speed -seconds 1 rsa2048",
], ids=["x264", "hashes", "rsa"])
def test_real_assembly_has_no_wrong_caller(host, command):
    program, *arguments = command.split()
    (host.dir / "noise.yuv").write_bytes(random.Random(1).randbytes(320 * 240 * 3 // 2 * 60))
    verdicts = step(host, require(program), *arguments, start="bursts")
    assert len(verdicts) > 500
    assert not [verdict for verdict in verdicts if verdict.word == "wrong"]
    assert not [verdict for verdict in verdicts if (verdict.word, verdict.end) == ("short", "root")]
    if program == "x264":
        assert sum(verdict.end == "root" for verdict in verdicts) > 0.99 * len(verdicts)


def test_rules_in_a_separate_debug_file(host):
    shutil.copy(shapes(host, flags=f"{NO_EH_FRAME} -DDEBUG_FRAME"), host.dir)
    host.run("objcopy --only-keep-debug --compress-debug-sections shapes shapes.debug && "
             "objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes")
    assert_true_stacks(step(host, "./shapes"))


@pytest.mark.parametrize("flags", ["", "-O0", "-fno-omit-frame-pointer"])
def test_stripped_code_without_rules_may_stop_but_never_errs(host, flags):
    verdicts = step(host, shapes(host, flags=f"{NO_TABLES} -s {flags}"))
    assert not [verdict for verdict in verdicts if verdict.word == "wrong"]
    assert not [verdict for verdict in verdicts if (verdict.word, verdict.end) == ("short", "root")]
    assert sum(verdict.word != "short" for verdict in verdicts) > 0.98 * len(verdicts)


@pytest.mark.deep
def test_the_c_library_with_its_rules_hidden(host):
    host.run(["objcopy", "--rename-section=.eh_frame=.hidden",
              shapes(host, flags="-static -g0 -Wl,--no-eh-frame-hdr"), "shapes"])
    verdicts = step(host, "./shapes", "run-through", start="exec")
    whole = [verdict for verdict in verdicts if verdict.end == "root"]
    assert {verdict.word for verdict in whole} == {"same"} and len(whole) > 0.8 * len(verdicts)
    assert not [verdict for verdict in verdicts if verdict.word == "wrong"]


@pytest.mark.full
@pytest.mark.parametrize("flags", [deep(""), "-static-pie"])
def test_from_the_entry_point_to_the_exit(host, flags):
    verdicts = step(host, shapes(host, flags=flags), "run-through", start="exec")
    assert_true_stacks(verdicts)
    assert not [verdict for verdict in verdicts if verdict.word == "longer"]
    assert {"_init", "_fini"} <= {verdict.frames[0].split()[0] for verdict in verdicts}


@needs_x86
def test_32_bit_x86(host):
    assert_true_stacks(step(host, i386_program("stacks/shapes", "stacks/by_hand.S")))
