# SPDX-License-Identifier: GPL-2.0-only
"""Finds the versions of CPython, and judges the stacks that blip gives while one is stepped."""

import collections
import itertools
import json
from pathlib import Path

import pytest

from blipvm.arch import ARCHES
from blipvm.build import build_user

from .marks import deep
from .programs import PROGRAMS, SOURCE, compile_program, from_conda, line_of, require
from .stacks import tool

DEBIAN = "debian"
VERSIONS = [DEBIAN, "3.12", deep("3.9"), deep("3.10"), deep("3.13"), deep("3.14")]
LOOP = "_PyEval_EvalFrameDefault"
SHARES = PROGRAMS / "runtimes/python_shares.py"
STEPS = PROGRAMS / "runtimes/python_steps.py"

Step = collections.namedtuple("Step", "count end frames")


def python(version):
    """Debian's, which is stripped, or conda-forge's. Both have the interpreter linked in."""
    if version == DEBIAN:
        return Path(require("/usr/bin/python3")).resolve()
    return from_conda(f"python-{version}", f"python{version}")


def installed(version, pattern):
    """A file that comes with that version: {} stands for python3.N."""
    found = python(version).parent.parent.glob(pattern.format(python(version).name))
    return next(found, None) or pytest.skip(f"Python {version} has no {pattern}")


def library(version):
    return installed(version, "lib/*/lib{}.so.1.0" if version == DEBIAN else "lib/lib{}.so.1.0")


def with_library(version):
    """A program that runs that version from libpython, and its environment."""
    path = library(version)
    program = compile_program("runtimes/python_embedded", flags=[
        f"-L{path.parent}", f"-l:{path.name}", f"-Wl,-rpath,{path.parent}"])
    return program, {"PYTHONHOME": str(python(version).parent.parent)}


def stepper(host, arch=None):
    """tests/programs/runtimes/python_stepper.c, built for the host or for a guest."""
    binary = build_user(ARCHES[arch])[0] if arch else host.binary
    return tool("../runtimes/python_stepper",
                ("base", "capture", "linux", "unwind", "runtime", "resolve"), binary, arch,
                (SOURCE / "tests/unit/support/walk_run.c",))


def parse_steps(text):
    return [Step(int(count), end, frames) for count, end, *frames in
            (line.split("\t") for line in text.splitlines())]


def python_frames(frames):
    """(function, file, line) for each, innermost first."""
    parts = (frame.split(":")[1:] for frame in frames if frame.startswith("py:"))
    return tuple((function, file, int(line)) for function, file, line in parts)


def visits(stacks):
    """For each time between two calls or returns in the scene: its functions and its stacks.

    Versions differ on whether the generator that throw() passes through is among the callers.
    """
    kept = (tuple(frame for frame in stack if frame[0] != "passing") for stack in stacks
            if any(frame[0] == "scene" for frame in stack))
    return [(functions, set(group)) for functions, group in
            itertools.groupby(kept, lambda stack: [frame[:2] for frame in stack])]


def native_callers(step):
    """The native frames between the innermost two Python frames."""
    frames = itertools.dropwhile(lambda frame: not frame.startswith("py:"), step.frames)
    return tuple(itertools.takewhile(lambda frame: not frame.startswith("py:"), list(frames)[1:]))


def assert_true_python_stacks(stepped, trace):
    """The stacks are those that the interpreter's own tracing gives, in the same order."""
    steps = parse_steps(stepped)
    named = [step for step in steps if not step.frames[-1].startswith("gap:")]
    assert {step.frames[-1] for step in steps} <= {named[0].frames[-1], "gap:half_built"}
    assert sum(step.count for step in named) > 0.97 * sum(step.count for step in steps)
    assert all([frame[0] for frame in python_frames(step.frames)[-2:]] == ["main", "<module>"]
               for step in named)

    seen = visits(python_frames(step.frames) for step in named)
    traced = visits(tuple(map(tuple, stack)) for stack in json.loads(trace))
    assert len(traced) > 80
    assert [functions for functions, _ in seen] == [functions for functions, _ in traced]
    for (_, stacks), (_, true_stacks) in zip(seen, traced):
        assert stacks <= true_stacks

    # A frame in the place of another call of the loop would have other native callers.
    for _, group in itertools.groupby(named, lambda step: python_frames(step.frames)[1:]):
        callers = {(python_frames(step.frames)[0][0], native_callers(step)) for step in group}
        assert len(callers) == len(dict(callers))
    by_sorted = ("scene", str(STEPS), line_of(STEPS, "sorted("))
    assert all(native_callers(step) for step in named
               if by_sorted in python_frames(step.frames)[1:])
