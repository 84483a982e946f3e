# SPDX-License-Identifier: GPL-2.0-only
"""Decodes the stacks of a capture, and compares those that were unwound live with raw twins."""

import collections

from blipvm.arch import ARCHES, host_arch
from blipvm.build import build_user

from .stacks import READER_LAYERS, tool

Stack = collections.namedtuple("Stack", "key form end frames foreign words")

MARKER = "5ec2e75ec2e8"
PRUNE_ALL = {"TWINS_PRUNE": 1}


def twins_binary(arch=None):
    """blip with tests/tools/twins.c."""
    built = build_user(ARCHES[arch] if arch else host_arch(), "blip-twins")
    return built[0].with_name("blip-twins")


def decode(host, capture="capture.blip", root=None):
    """See tests/programs/stacks/decode.c."""
    program = tool("decode", READER_LAYERS, host.binary)
    lines = host.run([program, capture, *([root] if root else [])]).stdout.splitlines()
    return [Stack(key, form, end, frames.split(), int(foreign), words.split())
            for key, form, end, frames, foreign, words in (line.split("\t") for line in lines)]


def assert_twins_agree(stacks, form, at_least=200):
    """Each raw stack has a twin with the same frames and end, and so many or more are in a form."""
    __tracebackhide__ = True
    stored = {stack.key: stack for stack in stacks if stack.form != "raw"}
    pairs = [(stack, stored[stack.key]) for stack in stacks if stack.form == "raw"]
    differing = [(raw[1:4], twin[1:4]) for raw, twin in pairs
                 if (raw.frames, raw.end) != (twin.frames, twin.end)
                 and (raw.frames, raw.end, twin.end) != (twin.frames, "bad_frame", "pruned")]
    assert not differing, f"{len(differing)} of {len(pairs)} differ: {differing[:3]}"
    forms = collections.Counter(twin.form for _, twin in pairs)
    assert forms[form] >= at_least, forms


def assert_no_data(stacks):
    """Of the twins, the raw ones show the marker, and the others have nothing but addresses."""
    __tracebackhide__ = True
    assert any(MARKER in stack.words for stack in stacks if stack.form == "raw")
    leaks = [stack for stack in stacks
             if stack.form != "raw" and (stack.foreign or MARKER in stack.words)]
    assert not leaks, f"{len(leaks)} of {len(stacks)}: {leaks[0]}"
