# SPDX-License-Identifier: GPL-2.0-only
"""--count-calls on this machine's kernel, and the view of calls."""

import csv
import os
import shutil

import pytest

from harness import needs_uprobes
from harness.calls import LIBRARY, LIBRARY_CALLS, calls_program, counted
from harness.forge import MS, PID, Forge
from harness.recording import advance, finish, reach, start, start_recording


@pytest.fixture
def program(host):
    """A copy, since a probe holds for every process that runs the file."""
    executable, library = calls_program()
    shutil.copy(library, host.dir)
    return shutil.copy(executable, host.dir)


@needs_uprobes
def test_counts_are_exact_and_time_per_call_is_the_planted(host, program):
    said = host.blip("record", "-g", "--count-calls", "brief, slow,never", "--count-calls",
                     "libcalls:area,library_*", "--", program, "plain", 1000).stderr
    assert counted(host) == {"brief": 1000, "slow": 10, "never": 0, "library_use": 1,
                             **LIBRARY_CALLS}
    assert "distorts" not in said
    slow = host.report()["rows"][0]
    assert (slow["name"], slow["module"], slow["distorted"]) == ("slow", "calls", False)
    assert slow["total_per_call"] == pytest.approx(20 * MS, rel=0.25)


@needs_uprobes
@pytest.mark.parametrize("options, calls", [([], 600), (["--no-follow-child"], 300),
                                            (["--repeat", 2], 1200)])
def test_threads_and_children(host, program, options, calls):
    host.blip("record", *options, "--count-calls", "brief", "--", program, "family", 100)
    assert counted(host) == {"brief": calls}


@needs_uprobes
def test_a_path_names_what_a_shell_runs_and_cxx_names_take_commas(host, program):
    host.blip("record", "--count-calls", f"./calls:brief,./{LIBRARY}:shapes::area(int, int)",
              "--", "sh", "-c", "./calls family 5; ./calls plain 7")
    assert counted(host) == {"brief": 37, "shapes::area(int, int)": 11}


@needs_uprobes
def test_attaching_leaves_out_other_processes_and_pauses(host, program):
    target, other = (reach(start(host, program, "serve", count)) for count in (100, 7))
    advance(target)
    os.unlink(program)
    recorder = start_recording(host, "--count-calls", "brief", "-p", target.pid)
    for command in ("resume", "pause", "resume"):
        host.blip("control", command)
        advance(target)
        advance(other)
    host.blip("control", "stop")
    finish(recorder)
    assert counted(host) == {"brief": 200}
    advance(target)


@needs_uprobes
def test_counting_a_tiny_function_warns(host, program):
    said = host.blip("record", "--count-calls", "brief", "--", program, "family", 10000).stderr
    assert "counting 60000 calls" in said and "distorts the run" in said
    assert "distorts the run" in host.blip("report").stdout


@pytest.mark.parametrize("wish, status, text", [
    ("breif", 1, "no function 'breif'; did you mean 'brief'?"),
    ("calls:library_leaf", 1, "no function 'library_leaf' in calls"),
    ("libnone:f", 1, "no module 'libnone'; give its path"),
    ("./missing.so:f", 1, "cannot read './missing.so'"),
    ("/etc/passwd:f", 1, "no function 'f' in /etc/passwd"),
    ("libc:*", 2, "more than 256 functions match"),
    ("strlen", 1, "strlen only picks one of its variants"),
    ("calls:", 2, "write FUNCTION or MODULE:FUNCTION"),
    (" , ", 2, "no function is named"),
])
def test_refusals_come_before_the_run(host, program, wish, status, text):
    result = host.blip("record", "--count-calls", wish, "--", program, "plain", 1, status=status)
    assert text in result.stderr
    assert not (host.dir / "capture.blip").exists()


def forged(path, reason=1, flags=0, pause=False):
    forge = Forge().fact("analysis", view="calls")
    for index, (name, calls) in enumerate([("outer", 1), ("outer", 4), ("inner", 100_000)]):
        forge.fact("calls", index=index // 2, function=name, path="[kernel]", calls=calls,
                   cost_ns=1000, flags=flags)
    if pause:
        forge.add("pause", pid=PID, paused=1).wait(5).add("pause", pid=PID, paused=0)
    return forge.run("main outer", 100).run("main outer inner", 300).write(path, reason)


def test_time_per_call(host):
    capture = forged(host.dir / "capture.blip")
    keys = "name", "calls", "self_per_call", "total_per_call", "distorted"
    for times, report in enumerate([host.report(), host.report(capture, capture)], 1):
        assert [tuple(row[key] for key in keys) for row in report["rows"]] == [
            ("inner", 100_000 * times, 3000, 3000, True),
            ("outer", 4 * times, 25 * MS, 100 * MS, False)]
    text = host.blip("report").stdout
    assert "!3 us" in text and " 25 ms" in text and "counting adds up to 1 us" in text
    rows = list(csv.DictReader(host.blip("report", "--format", "csv").stdout.splitlines()))
    assert [row["calls"] for row in rows] == ["100000", "4"]
    assert host.report("--by", "function")["view"] == "ranking"


@pytest.mark.parametrize("capture, options, text", [
    ({}, ["--until", "150ms"], "whatever the filters select"),
    ({"reason": None}, [], "the capture is incomplete"),
    ({"pause": True}, [], "a process paused its own sampling"),
    ({"flags": 1}, [], ">=100,000"),
])
def test_time_per_call_is_withheld_where_counts_and_samples_differ(host, capture, options, text):
    forged(host.dir / "capture.blip", **capture)
    assert [row["self_per_call"] for row in host.report(*options)["rows"]] == [None, None]
    assert text in host.blip("report", *options).stdout


def test_a_capture_without_counts(host):
    Forge().run("main", 5).write(host.dir / "capture.blip")
    assert "record with --count-calls" in host.blip("report", "--view", "calls", status=1).stderr
