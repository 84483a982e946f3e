# SPDX-License-Identifier: GPL-2.0-only
"""What one run of a command takes."""

import os
import shlex
import subprocess
import time
from dataclasses import dataclass
from typing import Optional

from blipvm.host import VmError

from .rows import Options
from .workloads import environment

STOPPED_STATUS = 124


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_mb: float
    stopped: bool


def usage_of(options: Options, *command: object, bound_s: Optional[float] = None) -> Usage:
    """Runs the command without its output, and stops it at the bound."""
    peak = options.scratch / "peak"
    # A child of this process would start with this process's peak as its own.
    argv = ["time", "-qf%M", f"-o{peak}", *(["timeout", str(bound_s)] if bound_s else []),
            *map(str, command)]
    with open(options.scratch / "log", "w+") as log:
        start = time.monotonic()
        process = subprocess.Popen(argv, cwd=options.scratch, env=environment(options),
                                   stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, STOPPED_STATUS):
            log.seek(0)
            raise VmError(f"this command failed: {shlex.join(argv)}\n{log.read()}")
    return Usage(wall_s, usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024 / 1e6,
                 process.returncode == STOPPED_STATUS)
