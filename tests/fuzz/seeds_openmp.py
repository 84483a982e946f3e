# SPDX-License-Identifier: GPL-2.0-only
"""A tiny OpenMP library for the target openmp, and a recording of it for those of captures."""

from harness import compile_program
from harness.forge import BASE, BLOCKED, READY, RUNNING, UNWOUND, Forge, address_of

FLAGS = "-g0 -fPIC -shared -nostdlib -Wl,--build-id,-z,noseparate-code,-z,max-page-size=16 "


def _library(flags="", **options):
    return compile_program("runtimes/tiny_openmp.c", flags=FLAGS + flags, **options)


def openmp(scratch):
    return [_library(flags, arch=arch).read_bytes() for arch in ("x86_64", "arm64")
            for flags in ("", "-fno-plt -Os")]


def openmp_recording():
    library = _library()
    forge = Forge(call_graph=3).fact("switches", cpu_count=2).map(library)

    def stack(functions, offset=4):
        leaf, *callers = (BASE + address_of(library, name) + offset for name in functions.split())
        return {"ip": leaf, "mode": 0, "has_stack": True, "form": UNWOUND, "register_set": 1,
                "user_pc": leaf, "user_chain": callers}

    forge.interval(RUNNING, 0, 20).interval(READY, 0, 1, tid=101).interval(RUNNING, 1, 18, tid=101)
    forge.interval(BLOCKED, 18, 20, tid=101, **stack("__kmpc_barrier __kmp_worker"))
    for tid, root in ((100, "GOMP_parallel start"), (101, "__kmp_worker")):
        forge.samples(2, tid=tid, **stack(f"start._omp_fn.0 {root}"))
        forge.samples(2, tid=tid, **stack(f"__kmp_yield __kmpc_barrier {root}", 1))
        forge.samples(2, tid=tid, **stack(f"__kmpc_critical {root}", 24))
    return forge.samples(2, **stack("start")).run("work", 2, tid=101).wait(4)
