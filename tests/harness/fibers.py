# SPDX-License-Identifier: GPL-2.0-only
"""What the stacks of tests/programs/stacks/fibers.c and starts.c have to be, on any machine."""

import itertools

from .machine import share

FIBER_SOURCES = ("stacks/fibers", "stacks/switches.S")
SWITCHES = ("pushes", "buffer")
STARTS = ("zero", "garbage", "function", "abort", "launcher")

FIBER_CALLS = {
    ("main", "resume"), ("launch_by_call", "in_fiber"), ("in_fiber", "work"), ("in_fiber", "yield"),
    *itertools.product(("resume", "yield"), ("switch_by_pushes", "switch_by_buffer")),
}


def assert_true_switches(verdicts, switch, start):
    """Each stepped instruction has the callers of the stack that it is on, up to its root."""
    __tracebackhide__ = True
    stacks = {(verdict.end, *(frame.split()[0] for frame in reversed(verdict.frames)))
              for verdict in verdicts}
    root = ("launch_by_call", "in_fiber") if start == "launcher" else ("in_fiber",)
    assert ("root", *root, "yield", f"switch_by_{switch}") in stacks
    for end, *frames in stacks:
        # On arm64 this switch has its return address in the context for two instructions.
        if frames in (["launch_by_jump"], ["switch_by_buffer"]):
            continue
        assert end == "root", frames
        if frames[0] == "_start":
            assert "main" in frames
            frames = frames[frames.index("main"):] if "resume" in frames else []
        else:
            assert frames[0] in (root[0], f"switch_by_{switch}"), frames
        assert FIBER_CALLS.issuperset(itertools.pairwise(frames)), frames


def assert_whole_starts(folded, places):
    """Without symbols, there are no @places to tell the stacks apart."""
    __tracebackhide__ = True
    assert share(folded, "[truncated]") < 0.02
    assert not [stack for stack in folded if len(stack) > 2 and stack[1] == stack[2]]
    for place in places:
        stacks = [stack for stack in folded if place in stack]
        assert share(folded, place) > 0.05, place
        whole = sum(folded[stack] for stack in stacks if "[truncated]" not in stack)
        assert whole > 0.9 * sum(folded[stack] for stack in stacks), place
        if place in ("in_thread", "in_clone"):
            assert not [stack for stack in stacks if "main" in stack]
