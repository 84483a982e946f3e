# SPDX-License-Identifier: GPL-2.0-only
"""Exports name the program without its arguments, unless --command-line is given."""

import struct

import pytest

from harness.exports import decoded, export_formats, exported
from harness.forge import Forge
from harness.other_tools import perf_record
from harness.perf_data import Stream, padded, words

MARK = "hunter2"
PASSWORD = f"--password={MARK}"
# folded and script have no place for a command.
WITH_A_COMMAND = {"html", "pprof", "perf", "firefox", "speedscope", "callgrind"}


def command(host):
    """Both the command and its child have the argument."""
    return ["sh", "-c", f"{host.program('ratio')} 10 & sh -c : {PASSWORD}; wait", PASSWORD]


def formats_with(host, text, *args):
    return {form for form in export_formats(host)
            if text.encode() in exported(host, form, *args)[0]}


def title(host, *args):
    return host.blip("export", "--format=speedscope", *args).json()["name"]


def assert_only_on_request(host, path):
    assert WITH_A_COMMAND < set(export_formats(host))
    assert formats_with(host, MARK, path) == set()
    assert formats_with(host, MARK, path, "--command-line") == WITH_A_COMMAND
    assert title(host, path) == "sh"
    page = ["diff", path, path, "--format=html"]
    assert MARK.encode() not in decoded(host.blip(*page).data)
    assert MARK.encode() in decoded(host.blip(*page, "--command-line").data)


def test_a_recording_and_its_archive(host):
    host.blip("record", "-g", "--context-switches", "--repeat=2", "--", *command(host))
    assert_only_on_request(host, "capture.blip")
    assert MARK in host.info()["command_line"]
    host.blip("archive", "-o", "run.tar")
    assert formats_with(host, MARK, "run.tar", "capture.blip", "--wall") == set()


def test_a_perf_data(host):
    perf_record(host, "-N", "-ge", "cpu-clock:u", *command(host))
    assert_only_on_request(host, "perf.data")


@pytest.mark.parametrize("line, target, shown", [
    (f"-- ./app {MARK}", None, "./app"),
    (f"-- './it'\\''s an app' {MARK}", None, "'./it'\\''s an app'"),
    (f"-- app '{MARK} cut off...", None, "app"),
    (f"-- cgroup {MARK}", None, "cgroup"),
    ("-- process 1234", None, "process"),
    (f"-a -- app {MARK}", "the whole system", "the whole system"),
    (f"--cgroup /web -- app {MARK}", "cgroup /web", "cgroup /web"),
    (f"-p 12,34 -o {MARK}", "processes 12 34", "processes 12 34"),
])
def test_every_kind_of_target(host, line, target, shown):
    Forge(command_line=f"blip record {line}", target=target or line[3:]).run("f", 5).write(
        host.dir / "capture.blip")
    assert title(host) == shown
    assert formats_with(host, MARK) == set()


@pytest.mark.parametrize("line, shown", [
    (f"record -g -- app {MARK}", "app"),
    (f"record app -- {MARK}", "app"),
    (f"record -F 99 -agz -c5 --call-graph dwarf --mmap-pages=8 app {MARK}", "app"),
    (f"record --buildid-mmap -e {{a,b}} app {MARK}", "app"),
    (f"record --all-user app {MARK}", "what perf recorded"),
    (f"record -X app {MARK}", "what perf recorded"),
    ("record -p 1", "what perf recorded"),
    (f"trace app record {MARK}", "what perf recorded"),
])
def test_the_program_in_the_line_of_perf(host, line, shown):
    texts = [padded(word) for word in ["/usr/bin/perf", *line.split()]]
    stream = Stream().add(80, words(11) + struct.pack("<I", len(texts)) + b"".join(
        struct.pack("<I", len(text)) + text for text in texts))
    (host.dir / "perf.data").write_bytes(stream.sample(0x1000).data)
    assert title(host, "perf.data") == shown
    assert line.split()[-1] in title(host, "perf.data", "--command-line")


@pytest.mark.parametrize("name", ["export", "diff"])
def test_help_and_completion_have_the_option(host, name):
    assert "--command-line" in host.blip(name, "--help").stdout
    assert "--command-line" in host.blip(name, "--complete", name).stdout
