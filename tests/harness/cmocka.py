# SPDX-License-Identifier: GPL-2.0-only
"""Runs the cmocka programs of tests/unit, and shows each of their cases as a test."""

import concurrent.futures
import os
import re
import subprocess
import tempfile
import uuid

import pytest

from blipvm.build import BUILD, make
from blipvm.host import SOURCE, VmError, locked

TIMEOUT_S = 600
RUN_ID = os.environ.get("PYTEST_XDIST_TESTRUNUID", uuid.uuid4().hex)
RUNNERS = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
CASE_START = re.compile(r"^\[ RUN      \] (.*)$", re.MULTILINE)
CASE_END = re.compile(r"\[ +(OK|FAILED|SKIPPED|ERROR) +\] ")


class CmockaFile(pytest.File):
    """Only running a program tells its cases, so it runs here, once for all xdist workers."""

    def __init__(self, **node):
        super().__init__(**node)
        self._result = RUNNERS.submit(self._run_once)

    def collect(self):
        status, output = self._result.result()
        _, *pieces = CASE_START.split(output)
        cases = [(name, end[1] if (end := CASE_END.search(text)) else "DIED", text)
                 for name, text in zip(pieces[::2], pieces[1::2])]
        if not cases or (status and all(outcome in ("OK", "SKIPPED") for _, outcome, _ in cases)):
            cases.append(("program", "FAILED", f"status {status}\n{output}"))
        for name, outcome, text in cases:
            yield CmockaCase.from_parent(self, name=name, outcome=outcome, text=text)

    def _run_once(self):
        program = BUILD / "unit" / self.path.stem
        log = SOURCE / f"{program}.log"
        with locked(log):
            if not log.exists() or not log.read_text().startswith(RUN_ID):
                log.write_text("{}\n{}\n{}".format(RUN_ID, *_build_and_run(program)))
            _, status, output = log.read_text().split("\n", 2)
        return int(status), output


def _build_and_run(program):
    try:
        if "MAKELEVEL" not in os.environ:  # or else the Makefile has just built them all
            make(BUILD, str(program))
    except VmError as error:
        return 1, str(error)
    env = {name: value for name, value in os.environ.items()
           if not name.startswith(("CMOCKA_", "DEBUGINFOD_"))}
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(["timeout", str(TIMEOUT_S), SOURCE / program], cwd=scratch,
                              env={**env, "XDG_CACHE_HOME": scratch, "TMPDIR": scratch},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode(errors="replace")


class CmockaCase(pytest.Item):
    def __init__(self, *, outcome, text, **node):
        super().__init__(**node)
        self.outcome = outcome
        self.text = text

    def runtest(self):
        if self.outcome == "SKIPPED":
            pytest.skip(f"{self.nodeid}: {CASE_END.split(self.text)[0].strip()}")
        if self.outcome != "OK":
            pytest.fail(self.text, pytrace=False)

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}::{self.name}"
