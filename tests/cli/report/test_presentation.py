# SPDX-License-Identifier: GPL-2.0-only
"""Reports on a terminal, and names that could break a format."""

import contextlib
import csv
import fcntl
import io
import os
import pty
import re
import struct
import termios
import unicodedata

import pytest

from harness.forge import PID, Forge

NAMES = [b"two words", b"semi;colon", b'say "hi", ok', b"new\nline", b"half\xe2\x82",
         b"\x1b[2Jwipe", b"=1+1", b"@SUM(A1)", b" -2", b"#hash",
         "\u202eflip".encode(), "漢字".encode(), b"tab\t9"]


def on_terminal(host, *args, columns=80, **env):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = host.start(["blip", *args], stdout=slave,
                         env={"TERM": "xterm", "NO_COLOR": "", **env})
    os.close(slave)
    data = b""
    with contextlib.suppress(OSError):  # a terminal's way to say that its other end is closed
        while chunk := os.read(master, 65536):
            data += chunk
    os.close(master)
    assert process.wait() == 0
    return data.decode().replace("\r\n", "\n")


def width(text):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in text)


@pytest.fixture
def wide(host):
    forge = Forge(target="app " + "argument " * 50, blind_spots=7)
    for number in range(50):
        forge.run(["main", f"lib!std::vector<{'漢T' * number}>::end{number}"], 100 + number)
    forge.write(host.dir / "capture.blip")


@pytest.mark.parametrize("columns", [60, 80, 133])
@pytest.mark.parametrize("args", [["report"], ["report", "--tree"], ["info"]], ids=" ".join)
def test_text_fits_the_terminal(host, wide, columns, args):
    lines = on_terminal(host, *args, columns=columns, NO_COLOR="1").splitlines()
    assert max(map(width, lines)) <= columns
    assert len({width(line.split("[lib]")[0]) for line in lines if "[lib]" in line}) <= 1


def test_long_event_names_fit(host):
    forge = Forge(events=[(f"CPU_CLK_UNHALTED.{name}", 0) for name in ("THREAD", "REF_TSC", "ANY")])
    forge.run("main lib!a_function_with_a_long_name", 100).write(host.dir / "capture.blip")
    assert max(map(width, on_terminal(host, "report", NO_COLOR="1").splitlines())) <= 80


def test_header_names_the_filters(host, wide):
    text = host.blip("report", "--from", "1s", "-t", "app", "-t", "x*", "--exclude-module", "lib",
                     "-C", "0-2,5,7,8").stdout
    assert "1.000 s to the end; threads app,x*; modules other than lib; CPUs 0-2,5,7-8\n" in text
    assert "5,225 samples" in text


def test_rows_are_limited_only_on_a_terminal(host, wide):
    text = on_terminal(host, "report")
    assert text.count("[lib]") == 30 and "21 more rows" in text and "::end49" in text
    assert on_terminal(host, "report", "--limit", "0").count("[lib]") == 50
    assert on_terminal(host, "report", "--format", "csv").count("[lib]") == 100
    assert host.blip("report").stdout.count("[lib]") == 50


def test_colour_only_where_wanted(host, wide):
    assert "\x1b[" in on_terminal(host, "report")
    assert "\x1b" not in on_terminal(host, "report", NO_COLOR="1")
    assert "\x1b" not in on_terminal(host, "report", TERM="dumb")
    assert "\x1b" not in host.blip("report").stdout


def test_tree_lines(host):
    (Forge().run("main a x", 40).run("main a y", 30).run("main b", 3)
     .write(host.dir / "capture.blip"))
    assert host.blip("report", "--tree").stdout.split("\n\n")[1] == """\
  Total    Self     Time  Samples  Function  Module
100.00%       -  73.0 ms       73  main      [kernel]
 95.89%       -  70.0 ms       70  ├ a       [kernel]
 54.79%  54.79%  40.0 ms       40  │ ├ x     [kernel]
 41.10%  41.10%  30.0 ms       30  │ └ y     [kernel]
 ~4.11%  ~4.11%  3.00 ms        3  └ b       [kernel]
~           fewer than 25 samples: too few to rank"""
    assert host.blip("report", "--tree", env={"LC_ALL": "C"}).stdout.isascii()


@pytest.fixture
def hostile(host):
    forge = Forge(target=NAMES[5], host=NAMES[3], events=[(NAMES[4], 0), (NAMES[6], 0)])
    for tid, name in enumerate(NAMES, 200):
        forge.add("name", pid=PID, tid=tid, name="before").run([name], 1, tid=tid)
        forge.add("name", pid=PID, tid=tid, name=name).add("mark", name=name)
        forge.add("span_begin", pid=PID, tid=tid, name=name).fact("note", text=name)
        forge.run([name, name + b"!" + name], 2, tid=tid)
    forge.write(host.dir / "capture.blip")
    return 3 * len(NAMES)


def assert_is_text(result):
    assert not [character for character in result.data.decode() + result.stderr
                if unicodedata.category(character) in ("Cc", "Cf") and character not in "\n\t"]
    return result.stdout


@pytest.mark.parametrize("view", ["--by=function", "--by=module", "--by=thread", "--by=task",
                                  "--tree"])
def test_hostile_names_in_reports(host, hostile, view):
    assert_is_text(host.blip("report", view))
    assert_is_text(host.blip("report", view, "--format", "json"))
    assert host.samples(view).total() == hostile
    header, *lines = csv.reader(io.StringIO(assert_is_text(
        host.blip("report", view, "--format", "csv"))))
    assert sum(int(line[header.index("samples")]) for line in lines) == hostile
    assert {len(line) for line in lines} == {len(header)}
    assert not [cell for line in [header, *lines] for cell in line if re.match(r"\s*[-=+@]", cell)]


def test_renamed_thread_is_one_row_with_its_last_name(host, hostile):
    counts = host.samples("--by", "thread")
    assert set(counts.values()) == {3} and {"new\nline", "semi;colon", "=1+1"} <= set(counts)
    assert host.samples("--thread", "before").total() == len(NAMES)


def test_hostile_names_in_exports_and_info(host, hostile):
    assert_is_text(host.blip("info"))
    assert host.info()["marks"][3]["name"] == "new\nline"
    assert_is_text(host.blip("export", "--format", "folded"))
    stacks = host.folded()
    assert stacks.total() == hostile
    assert all(len(stack) == (2 if stack[0] == "before" else 3) for stack in stacks)
    blocks = assert_is_text(host.blip("export", "--format", "script")).split("\n\n")[:-1]
    assert len(blocks) == hostile
    for head, *frames in (block.split("\n") for block in blocks):
        assert re.fullmatch(r"[^#\s].* +100/\d+ +\[000\] +[\d.]+: +\d+ .*: ", head)
        assert all(re.fullmatch(r"\t[0-9a-f]+ .+ \(.+\)", frame) for frame in frames)


@pytest.mark.parametrize("columns", [80, 132])
def test_diff_and_annotate_fit_the_terminal(host, columns):
    host.blip("record", "-g", "--", host.program("annotate/causes"), 3)
    for command in ["diff", "capture.blip", "capture.blip"], ["annotate", "-f", "divide"]:
        text = on_terminal(host, *command, columns=columns, NO_COLOR="1")
        assert max(map(width, text.splitlines())) <= columns and "divide" in text
    is_beside = any("div" in line.split("uint64_t quotient")[0] and "uint64_t quotient" in line
                    for line in text.splitlines())
    assert is_beside == (columns == 132)
