# SPDX-License-Identifier: GPL-2.0-only
"""`blip export`: the formats, and the care for the output file."""

import os
import re

import pytest

from harness import needs_root
from harness.forge import MS, START_NS, Forge

FOLDED = "app;main;f 30\napp;main;g 10\n"


@pytest.fixture
def capture(host):
    return (Forge().run("main f", 30).run("main lib!g", 10, weight=5 * MS)
            .write(host.dir / "capture.blip"))


def test_folded(host, capture):
    assert host.blip("export", "--format", "Folded").stdout == FOLDED
    assert host.folded("--weights") == {("app", "main", "f"): 30 * MS,
                                        ("app", "main", "g"): 50 * MS}


def test_script(host):
    forge = Forge().wait(2).run("main lib!f", 1, cpu=3)
    forge.now_ns = START_NS + 1500
    forge.samples(1, ip=forge.address("main")).write(host.dir / "capture.blip")
    assert host.blip("export", "--format", "script").stdout == (
        "             app   100/100   [000]   100.000001:    1000000 cpu-clock: "
        "ffffffff81000008 main ([kernel.kallsyms])\n"
        "app   100/100   [003]   100.002000:    1000000 cpu-clock: \n"
        "\tffffffff81000108 f ([lib])\n"
        "\tffffffff81000007 main ([kernel.kallsyms])\n\n")


def test_raw_stacks_come_back_byte_for_byte(host):
    extents = [(0x7ffc0010, bytes(range(80))), (0x7ffc3000, b"\xff\x00" * 8)]
    Forge().samples(1, mode=0, ip=16, has_stack=True, register_set=1, registers=list(range(17)),
                    cut=1, extents=extents).write(host.dir / "capture.blip")
    host.blip("export", "--format", "script", "--raw-stacks", "-o", "out")
    text = (host.dir / "out").read_text()
    assert "# registers x86_64 rax=0x0 rdx=0x1 " in text and " rsp=0x7 " in text
    assert "# snapshot size=96 extents=2 cut=request\n" in text
    assert [(int(piece.split()[0], 16), bytes.fromhex("".join(re.findall(r"# 0x\w+:(.*)", piece))))
            for piece in text.split("# extent addr=")[1:]] == extents
    assert (host.dir / "out").stat().st_mode & 0o777 == 0o600


def test_output_replaces_through_a_link_and_keeps_the_mode(host, capture):
    host.run("echo old >real; chmod 640 real; ln -s real link; blip export --format folded -o link")
    assert (host.dir / "real").read_text() == FOLDED and (host.dir / "link").is_symlink()
    assert (host.dir / "real").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("script", [
    "blip export --format folded -o -", "blip export --format folded -o /dev/stdout",
    "mkfifo pipe; cat pipe & blip export --format folded -o pipe; wait"])
def test_output_to_streams(host, capture, script):
    assert host.run(script).stdout == FOLDED


@pytest.mark.parametrize("output", ["-o capture.blip", "-o soft", "-o hard", ">>capture.blip",
                                    "- -o capture.blip <capture.blip"])
def test_input_is_never_overwritten(host, capture, output):
    before = capture.read_bytes()
    result = host.run("ln -s capture.blip soft; ln capture.blip hard; "
                      f"blip export --format folded {output}", status=2)
    assert "being read" in result.stderr and capture.read_bytes() == before


@pytest.mark.parametrize("script, status, words", [
    ("blip export --format folded missing -o out", 1, "missing"),
    ("blip export --format svg -o out", 2, "folded, script"),
    ("blip export -o out", 2, "--format is missing"),
    ("blip export --format folded --raw-stacks -o out", 2, "needs --format script"),
    ("ulimit -f 1; blip export --format script -o out", 1, "cannot write out: File too large"),
    ("blip export --format folded -o nowhere/out", 1, "cannot write nowhere/out"),
    ("blip export --format folded -o .", 1, "directory"),
    ("blip export --format script >/dev/full", 1, "No space left"),
])
def test_failure_loses_nothing(host, capture, script, status, words):
    (host.dir / "out").write_text("old")
    result = host.run(script, status=status)
    assert words in result.stderr and result.stderr.count("\n") == 1
    assert (host.dir / "out").read_text() == "old"
    assert sorted(os.listdir(host.dir)) == ["capture.blip", "out"]


@needs_root
def test_planted_link_is_not_followed(host, capture):
    result = host.run("echo old >mine; mkdir -m 1777 tmp; ln -s ../mine tmp/out; "
                      "chown -h 12345 tmp/out; blip export --format folded -o tmp/out", status=1)
    assert "another user" in result.stderr and (host.dir / "mine").read_text() == "old\n"
