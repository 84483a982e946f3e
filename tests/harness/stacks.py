# SPDX-License-Identifier: GPL-2.0-only
"""Builds and runs the tools that compare blip's stacks with the truth and with libdwfl's."""

import collections
import functools
import itertools
import os
import re
import subprocess

from blipvm.arch import ARCHES
from blipvm.build import build_user
from blipvm.host import OUTER_MAKE, SOURCE
from blipvm.root import sysroot

from .programs import PROGRAMS, compile_program, require

NO_UNWIND_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"

QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000) "
         "select count(distinct hex(i * 7919 % 100003)), sum(length(printf('%f', i))) from n")

REAL_PROGRAMS = {
    "python": lambda host: [require("/usr/bin/python3"), PROGRAMS / "stacks/interpreter.py", 15],
    "g++": lambda host: [require("g++"), "-O2", "-c", PROGRAMS / "stacks/regex.cc"],
    "sqlite": lambda host: [require("sqlite3"), ":memory:", QUERY],
    "xz": lambda host: ["sh", "-c", f"head -c 2M {require('/usr/bin/python3')} | "
                                    f"{require('xz')} -T2 --block-size=1M >/dev/null"],
    "rust": lambda host: [host.program("stacks/words.rs", flags="-O"), 1000000],
    "fortran": lambda host: [host.program("stacks/matrices.f90")],
}

READER_LAYERS = ("base", "capture", "linux", "unwind", "runtime", "resolve")

Verdict = collections.namedtuple("Verdict", "word end frames")


@functools.cache
def tool(name, layers, binary, arch=None, more=()):
    env = {name: value for name, value in os.environ.items() if name not in OUTER_MAKE}
    if arch:
        root = sysroot(ARCHES[arch])
        env.update(PKG_CONFIG_SYSROOT_DIR=str(root), PKG_CONFIG_PATH="", PKG_CONFIG_LIBDIR=(
            f"{root}/usr/lib/{ARCHES[arch].triplet}/pkgconfig:{root}/usr/share/pkgconfig"))
    flags = subprocess.check_output(
        ["make", "-s", "--eval=flags:; @echo $(BLIP_CPPFLAGS) $(BLIP_LIBS)", "flags"],
        cwd=SOURCE, env=env, text=True).split()
    objects = [binary.parent / "obj" / source.relative_to(SOURCE).with_suffix(".o")
               for layer in layers for source in sorted((SOURCE / "user" / layer).rglob("*.c"))]
    return compile_program(f"stacks/{name}", arch=arch,
                           flags=[f"-I{SOURCE / 'user'}", *more, *objects, *flags])


def stepper(host, arch=None):
    """tests/programs/stacks/stepper.c, built for the host or for a guest."""
    binary = build_user(ARCHES[arch])[0] if arch else host.binary
    return tool("stepper", ("base", "capture"), binary, arch)


def judge(host, witness, capture="capture.blip", root=None):
    """A Verdict for each user-mode sample; see tests/programs/stacks/judge.c."""
    program = tool("judge", READER_LAYERS, host.binary)
    lines = host.run([program, witness, capture, *([root] if root else [])]).stdout.splitlines()
    return [Verdict(word, end, frames) for word, end, *frames in
            (line.split("\t") for line in lines)]


def assert_true_stacks(verdicts):
    """Every stepped instruction has its true callers, and a root."""
    __tracebackhide__ = True
    assert len(verdicts) > 3000
    faults = {verdict.frames[0]: verdict for verdict in verdicts
              if verdict.word not in ("same", "longer") or verdict.end != "root"}
    assert not faults, "\n".join(f"{word} {end} {frames}"
                                 for word, end, frames in list(faults.values())[:12])


def stacks_in(folded, leaf):
    """The stacks that end in a function, without their thread names."""
    stacks = collections.Counter()
    for stack, count in folded.items():
        if stack[-1] == leaf:
            stacks[stack[1:]] += count
    return stacks


def from_main(stack):
    assert stack[0] == "_start"
    return stack[stack.index("main"):]


def only_stack(folded, leaf, at_least=20):
    __tracebackhide__ = True
    stacks = stacks_in(folded, leaf)
    assert len(stacks) == 1, [(len(stack), stack[:8], stack[-8:]) for stack in stacks or folded]
    assert sum(stacks.values()) >= at_least
    return next(iter(stacks))


# Who calls whom in tests/programs/stacks/tiny.c. A tail call leaves no frame, so `landing` is
# seen under `main`.
TINY_CALLS = {
    "main": "first second decoy outer jumper landing recurse warm cool choose library enter_kernel",
    "choose": "first second outer enter_kernel library",
    "first": "shared", "second": "shared", "outer": "inner", "inner": "lone",
    "recurse": "recurse shared", "warm": "red green", "cool": "blue", "green": "shared",
    "library": "strlen ffs", "enter_kernel": "getppid",
}
TINY_EDGES = {(caller, callee) for caller, callees in TINY_CALLS.items()
              for callee in callees.split()}
TINY_FUNCTIONS = {name for edge in TINY_EDGES for name in edge}


def tiny_name(name):
    """One name for a library's function, its variants and its stub."""
    found = re.fullmatch(r"_*(strlen|ffs|getppid)(@plt|_\w+)?", name)
    return found[1] if found else name


def tiny_edges(stacks):
    """The calls between tiny.c's functions in some stacks, each of which starts at its root."""
    return {edge for stack in stacks for edge in itertools.pairwise(map(tiny_name, stack))
            if TINY_FUNCTIONS.issuperset(edge)}
