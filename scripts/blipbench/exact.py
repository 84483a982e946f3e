# SPDX-License-Identifier: GPL-2.0-only
"""The exact arm64 guest, where a nanosecond is an instruction."""

import contextlib
import functools
import io
import re
from pathlib import Path
from typing import Iterator

from blipvm.arch import ARCHES
from blipvm.build import BUILD, compiler
from blipvm.guest import WORK, Guest, products
from blipvm.host import SOURCE, VmError, locked, run
from blipvm.machine import Spec

from .profilers import Shell
from .workloads import PROGRAMS

TIMEOUT_S = 1800
CLOCKS = "grep -E '^now at|idle_sleeptime' /proc/timer_list"


@functools.cache
def _churn_program() -> Path:
    program = SOURCE / BUILD / "guest/churn"
    run(*compiler(ARCHES["arm64"]), "-O2", PROGRAMS / "churn.c", "-o", program)
    return program


@contextlib.contextmanager
def exact_guest(stock: bool) -> Iterator[Shell]:
    """Has the module loaded, and churn in its working directory."""
    spec = Spec("arm64", exact=True, stock=stock)
    with locked(SOURCE / BUILD / "guest/bench"):
        guest = Guest(spec, products(spec) | {WORK / "churn": _churn_program()})

    def shell(script: str) -> str:
        output, errors = io.BytesIO(), io.BytesIO()
        if guest.run(script, output.write, errors.write, TIMEOUT_S):
            raise VmError(f"this failed in the guest: {script}\n{errors.getvalue().decode()}")
        return output.getvalue().decode()

    try:
        shell("insmod blip.ko")
        yield shell
    finally:
        guest.machine.stop()


def time_in_guest(shell: Shell, command: str) -> tuple[int, int]:
    """Elapsed nanoseconds, and those of them that were not idle: the instructions."""
    clocks = shell(f"rm -f capture; {CLOCKS} && {command} >/dev/null 2>log && {CLOCKS} "
                   "|| { cat log >&2; false; }")
    start, idle_start, end, idle_end = map(int, re.findall(r"\d+", clocks))
    return end - start, end - start - (idle_end - idle_start)
