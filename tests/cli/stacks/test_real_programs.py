# SPDX-License-Identifier: GPL-2.0-only
"""Real programs reach their roots, through the frames that libdwfl's unwinder finds too."""

import collections

import pytest

from harness import share
from harness.recording import RAW
from harness.stacks import REAL_PROGRAMS, judge


def check(host, name):
    for form in "-g", RAW:
        host.blip("record", "--source", "driverless", form, "--", *REAL_PROGRAMS[name](host),
                  env={"CCACHE_DISABLE": 1})
        assert share(host.folded("--no-inline"), "[truncated]") <= 0.005

    verdicts = judge(host, "libdwfl")
    words = collections.Counter(verdict.word for verdict in verdicts)
    assert words["same"] > max(200, 0.9 * len(verdicts)), words
    # Where there are no rules, libdwfl trusts the frame pointer blindly and skips callers.
    differing = [verdict for verdict in verdicts if verdict.word in ("wrong", "short")]
    assert len(differing) <= 0.005 * len(verdicts), differing[:5]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.full] * (name == "g++"))
                                  for name in REAL_PROGRAMS])
def test_real_program(host, name):
    check(host, name)


@pytest.mark.deep
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_program_on_every_run(host, name):
    for _ in range(10):
        check(host, name)
