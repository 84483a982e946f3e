# SPDX-License-Identifier: GPL-2.0-only
"""For tests that act on a recording, or on its target, while it runs."""

import os
import pathlib
import re
import signal
import subprocess
import time

import pytest

STEPS = "record/steps.c"
SAMPLES_PER_MS = 4


def samples_for(cpu_ms):
    """What that much CPU time gives at the default rate."""
    return pytest.approx(cpu_ms * SAMPLES_PER_MS, rel=0.3)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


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
    """Waits for steps.c to come to its next `await`."""
    assert process.stdout.readline() == "ready\n"


def proceed(process):
    process.stdin.write("\n")
    process.stdin.flush()


def stalled(blip):
    """Lets the command run from one `await` to the next while the collector stands still."""
    reach(blip)
    blip.send_signal(signal.SIGSTOP)
    os.waitpid(blip.pid, os.WUNTRACED)
    proceed(blip)
    reach(blip)
    blip.send_signal(signal.SIGCONT)


def start_recording_to_pipe(host, forbidden, *steps):
    """Returns at the first `await`, with the reading end of a pipe that nobody has read yet."""
    os.mkfifo(host.dir / "pipe")
    pipe = os.open(host.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    wrapper = [host.program("record/forbid.c"), forbidden] if forbidden else []
    blip = start_recording(host, "-g", "-o", "pipe", "--", host.program(STEPS), *steps, "await",
                           wrapper=wrapper)
    reach(blip)
    return blip, pipe


def finish(process, status=0):
    """Returns the rest of standard error."""
    process.stdin.close()
    assert process.wait(120) == status
    return process.stderr.read()


def anonymous_kib(pid):
    """A process's own memory, without rings and mapped files."""
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0])


def assert_accounted(info):
    """Every sample that fired is stored, lost or filtered, and the capture has what it claims."""
    for event in info["events"]:
        assert event["fired"] == event["stored"] + event["lost"] + event["filtered"]
        assert event["stored"] == event["samples"]
    assert info["lost"] == sum(event["lost"] for event in info["events"])
