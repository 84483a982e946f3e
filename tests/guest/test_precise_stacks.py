# SPDX-License-Identifier: GPL-2.0-only
"""Exact samples show no call that was not made, with each source and under planted skid."""

import collections

import pytest

from harness import deep, guests
from harness.recording import STACK_FORMS
from harness.stacks import TINY_EDGES, TINY_FUNCTIONS, tiny_edges
from harness.x86 import ICELAKE, PERF_RECORD, SKYLAKE, ZEN4, exact, free_the_pmu, is_amd

SKID = {"faults": ["skid=17"]}
UNKNOWN = {"[truncated]", "[unknown callers]"}
# The program is made to defeat the proofs; under this skid the stepper gets 76% to 83%.
LEAST_WHOLE = 0.65
EVENT = "cycles:p:sa=30011"
ROUNDS = 60_000


@pytest.fixture
def tiny(guest):
    free_the_pmu(guest)
    guest.run("insmod blip.ko")
    return guest.program("stacks/tiny", flags="-fno-builtin -fno-omit-frame-pointer")


def assert_true_calls(guest, *capture):
    stacks = collections.Counter({stack[1:]: count for stack, count in
                                  guest.folded(*capture).items() if stack[0] == "tiny"})
    assert not [stack for stack in stacks if not tiny_edges([stack]) <= TINY_EDGES]
    own = {stack: count for stack, count in stacks.items()
           if stack[-1] in TINY_FUNCTIONS - {"strlen"}}
    whole = {stack: count for stack, count in own.items() if not UNKNOWN & set(stack)}
    assert all("main" in stack for stack in whole)
    assert sum(own.values()) > 200
    assert sum(whole.values()) > LEAST_WHOLE * sum(own.values())
    cut = guest.report(*capture, "-p", "tiny")["trust"]["cut"]["samples"]
    assert cut == sum(count for stack, count in stacks.items() if UNKNOWN & set(stack))
    return stacks


def assert_true_kernel_calls(stacks):
    """The way of getppid() into the kernel. Its wrappers differ between kernels."""
    callers = collections.defaultdict(set)
    for stack in stacks:
        if "getppid" in stack:
            callers[stack[-1]].update(stack[-2:-1])
    known = {name: callers[name] - UNKNOWN for name in ("__task_pid_nr_ns", "do_syscall_64")}
    assert any(known.values())
    assert not [name for name in known["__task_pid_nr_ns"] if not name.endswith("sys_getppid")]
    assert not [name for name in known["do_syscall_64"] if not name.startswith("entry_SYSCALL_64")]


@guests({**ZEN4, **SKID}, deep=[{**SKYLAKE, **SKID}, {**ICELAKE, **SKID}, exact("icelake", **SKID),
                                exact("zen4", **SKID)])
@pytest.mark.parametrize("call_graph", ["--call-graph unwind,4096", "--stack-size 4096",
                                        deep("--call-graph fp")])
def test_each_source(guest, tiny, call_graph):
    # Linux 6.1 has IBS only for whole CPUs.
    options = f"{'-a' * is_amd(guest)} {call_graph} -e {EVENT}"
    for source in ["shared", "driverless"] + ["pmu"] * (guest.spec.pmu != "skylake"):
        guest.run(f"blip record --source {source} {options} -- {tiny} {ROUNDS}")
        assert_true_kernel_calls(assert_true_calls(guest))


@guests(deep=[exact(pmu, **SKID) for pmu in ("icelake", "skylake", "zen4")])
def test_frame_pointers_in_a_perf_data(guest, tiny):
    guest.run(f"{PERF_RECORD} -g -e cycles:pp -c 30016 -- {tiny} {ROUNDS}")
    assert_true_kernel_calls(assert_true_calls(guest, "perf.data"))


@guests(deep=[exact("icelake")])
@pytest.mark.parametrize("form", STACK_FORMS)
def test_without_skid_pmu_has_every_stack(guest, tiny, form):
    """It sees that the interrupt came at once, which proves the callers that the code does not."""
    guest.run(f"blip record --source pmu {form} -e {EVENT} -- {tiny} {ROUNDS}")
    stacks = assert_true_calls(guest)
    assert_true_kernel_calls(stacks)
    # The interrupt for the instruction that makes the system call comes in the kernel.
    proved = TINY_FUNCTIONS - {"getppid"} | {"__task_pid_nr_ns", "__rcu_read_unlock"}
    assert not [stack for stack in stacks if UNKNOWN & set(stack) and stack[-1] in proved]
