# SPDX-License-Identifier: GPL-2.0-only
"""Builds the Go program of the tests, and knows the true stacks of each of its modes."""

import collections
import itertools
import os
import re
import shutil

from blipvm.arch import ARCHES
from blipvm.build import BUILD, compiler
from blipvm.host import CACHE, SOURCE, cached, digest, run

from .programs import PROGRAMS, from_conda, require

WORK = PROGRAMS / "runtimes/go_work.go"
CGO_SOURCES = [PROGRAMS / "runtimes" / name for name in ("go_calls_c.go", "go_called_c.c")]
STRIPPED = "-ldflags=-s -w"
GO_ARCHES = {"x86_64": "amd64", "arm64": "arm64"}
UNKNOWN = ("[truncated]", "[unknown callers]")


def go(release):
    return require("go") if release == "debian" else from_conda("go", "go")


def go_env():
    return {"GOCACHE": str(CACHE / "go-build"), "GOFLAGS": "", "GOPROXY": "off",
            "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


def go_program(release, *flags, cgo=False, arch=None):
    """The result is shared. With `cgo` it has the modes that call C."""
    sources = [WORK, *(CGO_SOURCES if cgo else [])]
    env = {"GOARCH": GO_ARCHES[arch]} if arch else {}
    if cgo:
        cc = compiler(ARCHES[arch], "gcc") if arch else ["gcc"]
        env.update(CGO_ENABLED="1", CC=" ".join([require(cc[0]), *cc[1:]]))

    def build(home):
        for source in sources:
            shutil.copy(source, home)
        (home / "go.mod").write_text("module example.com/work\ngo 1.18\n")
        run(go(release), "build", "-buildvcs=false", *flags, "-o", "go_work", cwd=home,
            env={**os.environ, **go_env(), **env})

    key = digest(run(go(release), "version").stdout, flags, env, *sources)
    return cached(SOURCE / BUILD / "programs" / key, build) / "go_work"


MAIN = r"runtime\.goexit;runtime\.main;main\.main;"
CLOSURE = r"main\.[\w.]+func\d;"
SPIN = r"main\.spin\[\.\.\.\]"
INTO_C = r"main\._Cfunc_\w+;runtime\.cgocall;runtime\.asmcgocall;(_cgo_\w+;)?"
INTO_GO = (r"Visited;crosscall2;runtime\.cgocallback;runtime\.cgocallbackg;runtime\.cgocallbackg1;"
           r"_cgoexp_\w+;main\.Visited;")
VISIT = rf"main\.visit;{INTO_C}c_visit;"

# By mode: a frame, and all that is above it.
TRUE_STACKS = {
    "shares": ("main.heavy", MAIN + r"main\.shares"),
    "system": ("runtime.traceback1",
               MAIN + r"main\.system;runtime\.Stack;runtime\.systemstack;runtime\.Stack\.func1;"
               r"runtime\.traceback"),
    "clock": ("time.now", MAIN + r"main\.clock;time\.Now(;time\.runtimeNow)?"),
    "signals": ("runtime.sigtramp",
                MAIN + r"main\.signals;syscall\.Tgkill;(\S+Syscall6?;)*"
                r"[^;]+"),
    "grow": ("runtime.copystack",
             r"runtime\.goexit;main\.grow\.func1;main\.descend;runtime\.morestack;"
             r"runtime\.newstack"),
    "collect": ("runtime.gcDrain",
                r"runtime\.goexit;(\S+\.gowrap1;)?runtime\.gcBgMarkWorker;runtime\.systemstack;"
                r"runtime\.gcBgMarkWorker\.func2(;runtime\.gcDrainMarkWorker\w+)?"),
    "yield": ("runtime.gosched_m", r"runtime\.mcall"),
    "deep": ("main.heavy", MAIN + CLOSURE + r"main\.deep"),
    "faults": ("main.light",
               MAIN + r"main\.faults;main\.follow;runtime\.sigpanic;(runtime\.\w+;)+"
               r"main\.faults\.func1"),
    "c": ("c_spin", MAIN + r"main\.callC;" + INTO_C),
    "c-no-fp": ("c_spin_without_fp", MAIN + r"main\.callCWithoutFP;" + INTO_C),
    "callback": ("main.heavy", MAIN + CLOSURE + VISIT + INTO_GO + VISIT + INTO_GO),
    "c-thread": ("main.heavy", r"[^;]+;[^;]+;c_thread_main;" + INTO_GO),
}


def callers_of(folded, frame):
    """Counts by the frames above that one, with recursion and wrappers folded into one frame."""
    counts = collections.Counter()
    for (_, *stack), count in folded.items():
        if frame in stack:
            callers = tuple(name for name, _ in itertools.groupby(stack[:stack.index(frame)]))
            counts[callers] += count
    return counts


def is_true(callers, mode):
    return re.fullmatch(TRUE_STACKS[mode][1] + ";?", ";".join(callers) + ";")


def true_share(folded, mode, at_least=30):
    """Of the stacks with the mode's frame, the share that has all its true callers."""
    counts = callers_of(folded, TRUE_STACKS[mode][0])
    assert counts.total() >= at_least, folded
    return sum(counts[callers] for callers in counts if is_true(callers, mode)) / counts.total()


def assert_no_false_caller(folded, mode):
    """A stack with the mode's frame is the true one, except for what it says that it lacks."""
    __tracebackhide__ = True
    frame, truth = TRUE_STACKS[mode]
    for callers in callers_of(folded, frame):
        assert is_true(callers, mode) or not is_whole(callers), callers
        for name in set(callers) - set(UNKNOWN):
            if re.fullmatch(r"main\.(?!_Cfunc|.*func\d)\w+", name):
                assert re.escape(name) in truth, callers


def is_whole(stack):
    return not set(stack) & set(UNKNOWN)


def whole_share(folded):
    return sum(count for stack, count in folded.items() if is_whole(stack)) / sum(folded.values())
