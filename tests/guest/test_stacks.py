# SPDX-License-Identifier: GPL-2.0-only
"""Stacks that only the module can copy, and arm64 code resolved on the host."""

import collections

import pytest

from blipvm.arch import ARCHES
from harness import SOURCE, both_arches, deep, share
from harness.guest import Guest, guests
from harness.recording import RAW, STACK_FORMS
from harness.stacks import (NO_UNWIND_TABLES, assert_true_stacks, from_main, judge, only_stack,
                            stepper)

SIGNED = "-mbranch-protection=standard"


def situation(guest, name, ms=400, options="-g -F 200", flags=""):
    program = guest.program("stacks/situations", flags=flags)
    guest.run(f"blip record --source timer {options} -- {program} {name} {ms}")
    return guest.folded("--no-inline")


@both_arches
@pytest.mark.guest(insmod=True)
@pytest.mark.parametrize("form", STACK_FORMS)
def test_deep_and_large_stacks(guest, form):
    stack = only_stack(situation(guest, "deep", options=f"{form} -F 50"), "work", at_least=3)
    assert [frame for frame in from_main(stack) if frame != "deep"] == (
        ["main"] + ["recurse"] * 20000 + ["work"])

    stack = only_stack(situation(guest, "large", options=f"{form} -F 200"), "work", at_least=10)
    assert from_main(stack) == ("main", "large", "work")


@pytest.mark.guest(arch="arm64", insmod=True, cpu_model="max,pauth-impdef=on")
@pytest.mark.parametrize("form", STACK_FORMS)
def test_arm64_situations_with_signed_returns(guest, form):
    def stack_of(name, leaf="work", options=f"{form} -F 200"):
        return only_stack(situation(guest, name, 200, options, SIGNED), leaf, at_least=10)

    stack = from_main(stack_of("signalled"))
    assert stack[:3] + stack[4:] == ("main", "signalled", "traps_at_once", "handler", "work")
    stack = stack_of("fiber")
    assert stack[1:] == ("in_fiber", "work") and stack[0] != "[truncated]"
    assert from_main(stack_of("jit_caller")) == ("main", "jit_caller", "[jit]", "work")
    assert from_main(stack_of("jit_leaf", "[jit]")) == ("main", "jit_leaf", "[jit]")
    stack = stack_of("jit_leaf", "[jit]", options="--call-graph fp -F 200")
    assert "main" in stack and "[truncated]" not in stack


@guests({"cpu_model": "cortex-a72"}, {"cpu_model": "max,pauth-impdef=on"})
@pytest.mark.guest(arch="arm64", insmod=True)
def test_copying_a_stack_leaves_the_vector_registers_alone(guest: Guest) -> None:
    """The copy borrows some, except with SVE, which the second processor has."""
    program = guest.program("module/vectors")
    guest.run(f"blip record --source timer {RAW} -F 500 -- {program} 400")
    stacks = guest.folded("--no-inline")
    assert share(stacks, "registers_survive") > 0.5
    assert 0.2 < share(stacks, "registers_survive_a_hole") < 0.8


@both_arches
def test_the_packer_finds_every_changed_word(guest: Guest) -> None:
    """The unit tests see only the host's instructions. The x86 guest has no AVX2."""
    libraries = guest.sysroot / "usr/lib" / ARCHES[guest.arch].triplet
    flags = [f"-I{SOURCE}/user", f"-I{guest.sysroot}/usr/include/glib-2.0",
             f"-I{libraries}/glib-2.0/include",
             # Named here, a change to it has the program built again.
             "-include", SOURCE / "user/capture/codec/difference.h"]
    program = guest.program("stacks/differences", flags=flags)
    assert int(guest.run(f"{program}").stdout) == 512 * 40


@both_arches
@pytest.mark.deep
@pytest.mark.guest(insmod=True)
def test_busy_tasks_reach_their_roots(guest):
    for name in ("threads", "processes", "clocks"):
        assert share(situation(guest, name, 500, "-g -F 1000"), "[truncated]") < 0.01


@pytest.mark.guest(arch="arm64", cpu_model="max,pauth-impdef=on")
@pytest.mark.parametrize("cc, flags", [
    deep("gcc", SIGNED),
    ("gcc", f"{NO_UNWIND_TABLES} -g0 {SIGNED}"),
    ("clang", f"{NO_UNWIND_TABLES} -mbranch-protection=pac-ret+b-key -fuse-ld=lld"),
    deep("gcc", f"{NO_UNWIND_TABLES} -DDEBUG_FRAME {SIGNED}"),
    deep("gcc", "-O0 -static"),
    deep("gcc", f"{NO_UNWIND_TABLES} -g0 -fomit-frame-pointer"),
])
def test_every_arm64_instruction(host, guest, cc, flags):
    program = guest.program("stacks/shapes", "stacks/by_hand.S", cc=cc, flags=flags)
    guest.run(f"{guest.put(stepper(host, 'arm64'))} steps.blip stop {program}")
    guest.run("blip archive steps.blip -o steps.tar")
    assert_true_stacks(judge(host, "chain", guest.get("steps.tar")))


@pytest.mark.guest(arch="arm64", cpu_model="max,pauth-impdef=on")
def test_the_first_arm64_instructions_are_roots(host, guest):
    program = guest.program("stacks/chain")
    guest.run(f"{guest.put(stepper(host, 'arm64'))} steps.blip 200 {program} 0")
    verdicts = judge(host, "chain", guest.get("steps.blip"), guest.sysroot)
    assert {(verdict.word, verdict.end) for verdict in verdicts} == {("same", "root")}


@pytest.mark.guest(arch="arm64", insmod=True)
def test_an_arm64_capture_resolves_on_the_host(host, guest):
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) "
             "select count(distinct hex(i * 7919 % 10007)) from n")
    for form in "-g", RAW:
        guest.run(["blip", "record", "--source", "timer", form, "-F", 2000, "--", "sqlite3",
                   ":memory:", query], env={"LD_BIND_NOW": 1})
        capture = guest.get("capture.blip")
        folded = host.folded(capture, "--sysroot", guest.sysroot, "--no-inline")
        assert share(folded, "[truncated]") <= 0.005
        assert share(folded, "sqlite3VdbeExec") > 0.5

    # arm64 stubs have no rules, and there libdwfl skips the caller.
    words = collections.Counter(
        verdict.word for verdict in judge(host, "libdwfl", capture, guest.sysroot)
        if "@plt" not in verdict.frames[0])
    assert words["same"] > max(100, 0.95 * sum(words.values())), words
    assert words["wrong"] + words["short"] <= 0.005 * sum(words.values()), words
