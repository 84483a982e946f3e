# SPDX-License-Identifier: GPL-2.0-only
"""Waits for a condition, in Python or in a shell script, and fails if it does not come."""

import inspect
import os
import re
import tempfile
import time
from pathlib import Path

PATIENCE_S = 120
POLLS_PER_S = 50


def until(condition):
    __tracebackhide__ = True
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for\n{inspect.getsource(condition)}"
        time.sleep(1 / POLLS_PER_S)


def shell_until(condition):
    """Shell code that waits until a command succeeds, or ends the script. It adds no quotes."""
    words = " ".join(re.findall(r"[\w./-]+", condition))
    return (f"polls=0; until {condition}; do [ $((polls += 1)) -le {10 * PATIENCE_S} ] || "
            f"{{ echo waited in vain for {words} >&2; exit 1; }}; sleep 0.1; done")


def shell_until_written(mark="now"):
    """Until the recording to capture.blip has read its rings and written all up to this moment."""
    return f"blip control mark --name={mark}; " + shell_until(f'blip info | grep -q "s: {mark}$"')


def is_asleep(pid):
    return all(") S " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))


def await_next_file_time():
    """The times of files advance in ticks, so two quick changes would have no order."""
    with tempfile.TemporaryFile() as file:
        before_ns = os.stat(file.fileno()).st_mtime_ns
        until(lambda: os.utime(file.fileno()) or os.stat(file.fileno()).st_mtime_ns > before_ns)
