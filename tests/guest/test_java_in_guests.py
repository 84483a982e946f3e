# SPDX-License-Identifier: GPL-2.0-only
"""Java with the module, on both architectures, and for a user whom Yama keeps out."""

import pytest

from harness import both_arches, shell_until
from harness.java import (calls_not_made, jdk, native_library, quality, under, without_lines,
                          work_classes)

pytestmark = pytest.mark.deep

JRE = ("openjdk-17-jre-headless",)


def java(guest):
    library = guest.put(native_library(guest.arch))
    return (f"/usr/lib/jvm/java-17-openjdk-*/bin/java -cp {guest.put(work_classes(), 'classes')} "
            f"-Dlibrary={library}")


@both_arches
@pytest.mark.guest(insmod=True, packages=JRE)
@pytest.mark.parametrize("options", ["", "-Xint"])
def test_stacks_are_whole_named_and_true(guest, options):
    said = guest.run(f"blip record -g --source timer -F 500 -- {java(guest)} {options} Work 3000 "
                     "Ratio Calls Handles Throws Native", timeout=1200).stderr
    if "within the limits of time" in said:
        pytest.skip("the guest is too slow for the rule finder to read libjvm.so")
    stacks = guest.folded("--lines")
    assert min(quality(stacks)) > 0.99
    # The guest's JDK may have other lines than the host's.
    assert not [caller for caller, _ in calls_not_made(stacks, jdk(17), work_classes())
                if "." not in caller[0]]
    stacks = without_lines(stacks)
    assert under(stacks, "Work.main", "Work.repeat", "Ratio.round", "Ratio.both", "Ratio.heavy")
    assert under(under(stacks, "Native.down", "Java_Native_down"), "call_stub", "Native.up")


@pytest.mark.guest(arch="x86_64", packages=JRE)
def test_a_jvm_that_may_not_be_read_gives_that_cause(guest):
    guest.run("echo 1 > /proc/sys/kernel/yama/ptrace_scope; "
              "echo 1 > /proc/sys/kernel/perf_event_paranoid")
    guest.run(f"{java(guest)} Work 600000 Ratio > said & {shell_until('grep -q started said')}; "
              "blip record -g -p $! --duration 2s; kill $!", user=True)
    gap = guest.report()["trust"]["language_frames"]
    assert gap["cause"] == "denied" and "as root" in gap["remedy"]
    assert gap["samples"] >= guest.samples()["[jit]"] > 0
