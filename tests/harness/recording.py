# SPDX-License-Identifier: GPL-2.0-only
"""Starts recordings and their targets, and keeps them in step with a test."""

import contextlib
import os
import pathlib
import re
import signal
import subprocess

import pytest

STEPS = "record/steps.c"
RHYTHMS = "record/rhythms.c"
SAMPLES_PER_MS = 4
RAW = "--call-graph=raw"
STACK_FORMS = ["-g", RAW]


def samples_for(cpu_ms):
    """What that much CPU time gives at the default rate."""
    return pytest.approx(cpu_ms * SAMPLES_PER_MS, rel=0.3)


def start(host, *command):
    return host.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                      stderr=subprocess.PIPE, text=True)


def start_recording(host, *args, wrapper=()):
    """Returns once sampling has begun, which is when blip names its source."""
    process = start(host, *wrapper, "blip", "record", *args)
    lines = []
    while not lines or not lines[-1].startswith("blip: source "):
        lines.append(process.stderr.readline())
        assert lines[-1], "".join(lines)
    return process


def reach(process):
    """Waits for a program such as steps.c to come to its next `await`."""
    assert process.stdout.readline() == "ready\n"
    return process


def proceed(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process


def advance(process):
    """Lets it run from one `await` to the next."""
    reach(proceed(process))


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    yield
    process.send_signal(signal.SIGCONT)


def advance_unseen(blip, target=None):
    """Advances blip's command, or another target, while the collector stands still."""
    with stopped(blip):
        advance(target or blip)


def forbidding(host, call):
    """What to put before a command so that it is refused io_uring or perf, or nothing for None."""
    return [host.program("record/forbid.c"), call] if call else []


def start_recording_to_pipe(host, forbidden, *steps, name="pipe"):
    """Returns at the first `await`, with the reading end of a pipe that nobody has read yet."""
    os.mkfifo(host.dir / name)
    pipe = open(os.open(host.dir / name, os.O_RDONLY | os.O_NONBLOCK), "rb")
    os.set_blocking(pipe.fileno(), True)
    return reach(start_recording(host, RAW, "-o", name, "--", host.program(STEPS), *steps, "await",
                                 wrapper=forbidding(host, forbidden))), pipe


def finish_pipe(host, blip, pipe):
    """Ends such a recording while the pipe is copied to capture.blip."""
    copier = host.start("cat >capture.blip", stdin=pipe)
    told = finish(blip)
    assert copier.wait() == 0
    return told


def finish(process, status=0):
    """Returns the rest of standard error."""
    process.stdin.close()
    assert process.wait(120) == status
    return process.stderr.read()


def interrupt(blip):
    blip.terminate()
    return finish(blip)


def _read_while_alive(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _helper_children(pid: int) -> list[int]:
    lists = pathlib.Path(f"/proc/{pid}/task").glob("*/children")
    children = " ".join(map(_read_while_alive, lists))
    return [int(child) for child in children.split()
            if _read_while_alive(pathlib.Path(f"/proc/{child}/comm")).startswith("blip")]


def helpers_of(pid: int) -> list[int]:
    """The PIDs of the collector's own processes, as opposed to its command. Parents come first."""
    return [each for child in _helper_children(pid) for each in (child, *helpers_of(child))]


def has_ended(pid: int) -> bool:
    status = _read_while_alive(pathlib.Path(f"/proc/{pid}/status"))
    return not re.search(r"^State:\s*[^Z\s]", status, re.MULTILINE)


def anonymous_kib(pid):
    """The memory of a collector and its helpers, without rings and mapped files."""
    status = pathlib.Path(f"/proc/{pid}/status").read_text() + "".join(
        _read_while_alive(pathlib.Path(f"/proc/{helper}/status")) for helper in helpers_of(pid))
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status)))


def assert_accounted(info):
    """Every sample that fired is stored, lost or filtered, and the capture has what it claims."""
    for event in info["events"]:
        assert event["fired"] == event["stored"] + event["lost"] + event["filtered"]
        assert event["stored"] == event["samples"]
    assert info["lost"] == sum(event["lost"] for event in info["events"])
