# SPDX-License-Identifier: GPL-2.0-only
"""What the stacks of tests/programs/runtimes/frameless.c must be."""

from collections import Counter

import pytest

CALLS = {("outer",), ("outer", "light"), ("outer", "heavy"), ("outer", "heavy", "callback")}


def check_frameless(folded):
    own = Counter()
    for stack, count in folded.items():
        names = tuple(name for name in stack if name in ("outer", "light", "heavy", "callback"))
        if names:
            assert names in CALLS and stack[stack.index("outer") - 1] == "main", stack
            assert "[truncated]" not in stack, stack
            own[names[-1]] += count
    assert own["callback"] > 0
    assert own["heavy"] / (own["heavy"] + own["light"]) == pytest.approx(0.75, abs=0.07)
