# SPDX-License-Identifier: GPL-2.0-only
"""Real programs reach their roots, through the frames that libdwfl's unwinder finds too."""

import collections

import pytest

from harness import PROGRAMS, require, share
from harness.recording import RAW
from harness.stacks import judge

QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000) "
         "select count(distinct hex(i * 7919 % 100003)), sum(length(printf('%f', i))) from n")

WORKLOADS = {
    "python": lambda host: [require("/usr/bin/python3"), PROGRAMS / "stacks/interpreter.py", 15],
    "g++": lambda host: [require("g++"), "-O2", "-c", PROGRAMS / "stacks/regex.cc"],
    "sqlite": lambda host: [require("sqlite3"), ":memory:", QUERY],
    "xz": lambda host: ["sh", "-c", f"head -c 2M {require('/usr/bin/python3')} | "
                                    f"{require('xz')} -T2 --block-size=1M >/dev/null"],
    "rust": lambda host: [host.program("stacks/words.rs", flags="-O"), 1000000],
    "fortran": lambda host: [host.program("stacks/matrices.f90")],
}


def check(host, name):
    for form in "-g", RAW:
        host.blip("record", "--source", "driverless", form, "--", *WORKLOADS[name](host),
                  env={"CCACHE_DISABLE": 1})
        assert share(host.folded("--no-inline"), "[truncated]") <= 0.005

    verdicts = judge(host, "libdwfl")
    words = collections.Counter(verdict.word for verdict in verdicts)
    assert words["same"] > max(200, 0.9 * len(verdicts)), words
    # Where there are no rules, libdwfl trusts the frame pointer blindly and skips callers.
    differing = [verdict for verdict in verdicts if verdict.word in ("wrong", "short")]
    assert len(differing) <= 0.005 * len(verdicts), differing[:5]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.full] * (name == "g++"))
                                  for name in WORKLOADS])
def test_real_program(host, name):
    check(host, name)


@pytest.mark.deep
@pytest.mark.parametrize("name", WORKLOADS)
def test_real_program_on_every_run(host, name):
    for _ in range(10):
        check(host, name)
