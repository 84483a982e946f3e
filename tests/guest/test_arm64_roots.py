# SPDX-License-Identifier: GPL-2.0-only
"""The roots of fibers and of musl's stacks, and the assembly of codecs, on arm64."""

import pytest

from blipvm.arch import ARCHES
from blipvm.root import package_archive
from harness import PROGRAMS, deep, require
from harness.fibers import (FIBER_SOURCES, STARTS, SWITCHES, assert_true_switches,
                            assert_whole_starts)
from harness.recording import RAW, STACK_FORMS
from harness.stacks import assert_true_stacks, judge, only_stack, stepper


def step(host, guest, command):
    guest.run(f"{guest.put(stepper(host, 'arm64'))} steps.blip stop {command}")
    guest.run("blip archive steps.blip -o steps.tar")
    return judge(host, "chain", guest.get("steps.tar"))


@pytest.mark.deep
@pytest.mark.guest(arch="arm64")
def test_every_instruction_of_a_switch(host, guest):
    program = guest.program(*FIBER_SOURCES)
    for switch in SWITCHES:
        for start in STARTS:
            assert_true_switches(step(host, guest, f"{program} {switch} {start} 0"), switch, start)


@pytest.mark.deep
@pytest.mark.guest(arch="arm64")
@pytest.mark.parametrize("flags", ["", "-s"])
def test_the_assembly_of_codecs(host, guest, flags):
    assert_true_stacks(step(host, guest, guest.program("stacks/shapes", "stacks/codec.S",
                                                       flags=flags)))


@pytest.mark.guest(arch="arm64", insmod=True)
@pytest.mark.parametrize("form, case, stack", [
    ("-g", "pushes function", ("in_fiber", "work")),
    deep("-g", "clone -", ("raw_clone", "in_child", "work")),
    deep(RAW, "buffer unknown", ("[truncated]", "in_fiber", "work"))])
def test_sampled_roots(guest, form, case, stack):
    program = guest.program(*FIBER_SOURCES)
    guest.run(f"blip record --source timer {form} -F 200 -- {program} {case} 200")
    assert only_stack(guest.folded("--no-inline"), "work", at_least=5) == stack


@pytest.mark.deep
@pytest.mark.guest(arch="arm64", insmod=True, packages=("musl",))
@pytest.mark.parametrize("flags", ["-lc -Wl,-I,/lib/ld-musl-aarch64.so.1", "-lc -static -s"])
def test_musl(host, guest, flags):
    host.run(["tar", "-xf", package_archive(ARCHES["arm64"], ["musl-dev"])])
    lib = "usr/lib/aarch64-linux-musl"
    host.run(f"{require('aarch64-linux-gnu-gcc')} -O2 -D_GNU_SOURCE -no-pie -nostdinc -nostdlib "
             f"-Iusr/include/aarch64-linux-musl {lib}/crt1.o {lib}/crti.o "
             f"{PROGRAMS / 'stacks/starts.c'} -L{lib} {flags} -lgcc {lib}/crtn.o -o starts")
    places = ["in_constructor", "in_handler", "in_vfork", "at_exit", "in_thread", "in_clone"]
    for form in STACK_FORMS:
        guest.run(f"WORK_MS=400 blip record --source timer {form} -F 200 -- "
                  f"{guest.put(host.dir / 'starts')}")
        assert_whole_starts(guest.folded("--no-inline"), [] if "-s" in flags.split() else places)
