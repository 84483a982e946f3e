# SPDX-License-Identifier: GPL-2.0-only
"""-g stores the frames that the reader finds in a raw snapshot, and none of the program's data."""

import signal
from pathlib import Path

import pytest

from harness import Host, require, share
from harness.conditions import until
from harness.marks import needs_root
from harness.stacks import NO_UNWIND_TABLES, REAL_PROGRAMS, from_main, only_stack, stacks_in
from harness.twins import (MARKER, PRUNE_ALL, assert_no_data, assert_twins_agree, decode,
                           twins_binary)

FORMS = pytest.mark.parametrize("form", ["unwound", "pruned"])
FRAME_POINTERS = "-fno-omit-frame-pointer"


def record_twins(host, form, *command, options=()):
    host.run([twins_binary(), "record", "--source", "driverless", "-g", *options, "--", *command],
             env={"CCACHE_DISABLE": 1, **(PRUNE_ALL if form == "pruned" else {})})
    return decode(host)


@FORMS
@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.full] * (name == "g++"))
                                  for name in REAL_PROGRAMS])
def test_a_real_program_has_the_same_stacks_either_way(host, name, form):
    stacks = record_twins(host, form, *REAL_PROGRAMS[name](host), options=["-F", 2000])
    assert_twins_agree(stacks, form, at_least=50)
    assert not [stack for stack in stacks if stack.form != "raw" and stack.foreign]


@FORMS
@pytest.mark.parametrize("case", ["signalled", "signalled_aside", "fiber", "threads", "processes",
                                  "clocks", "deep", "untouched", "jit_caller", "bare_jit"])
def test_odd_stacks_are_the_same_either_way(host, case, form):
    program = host.program("stacks/situations", flags=FRAME_POINTERS * (case == "untouched"))
    assert_twins_agree(record_twins(host, form, program, case, 100, options=["-F", 1000]), form,
                       at_least=10)


def test_a_pruned_stack_tells_a_new_thread_from_its_parent(host):
    program = host.program("stacks/situations")
    stacks = record_twins(host, "pruned", program, "threads", 150, options=["--interval", "50us"])
    assert_twins_agree(stacks, "pruned")
    # A new thread's copy is empty, and so has no twin.
    assert share(host.folded(), "[truncated]") < 0.01


@FORMS
@pytest.mark.parametrize("case", ["working", "signalled"])
def test_no_marker_reaches_the_capture(host, case, form):
    stacks = record_twins(host, form, host.program("stacks/markers"), case, 100)
    assert_twins_agree(stacks, form, at_least=50)
    assert_no_data(stacks)


@needs_root
@FORMS
def test_no_marker_reaches_the_capture_from_a_wait(host, form):
    command = [require("taskset"), "-c", 0, host.program("stacks/markers"), "waiting", 200]
    options = ["--context-switches", "--min-wait", 0]
    stacks = record_twins(host, form, *command, options=options)
    assert sum(stack.key.startswith("wait") and stack.form == form for stack in stacks) > 50
    assert_no_data(stacks)

    host.blip("record", "--call-graph", "raw", *options, "--", *command)
    assert any(stack.key.startswith("wait") and stack.words[-1] == MARKER for stack in decode(host))


@needs_root
@FORMS
def test_no_marker_reaches_the_capture_from_proc(host: Host, form: str) -> None:
    """The thread never runs, so its stack is read from outside."""
    pid = host.start([host.program("stacks/markers"), "asleep", 0]).pid
    until(lambda: f"0x{MARKER}" in Path(f"/proc/{pid}/syscall").read_text())
    options = ["--context-switches", "--duration", "0.3s", "-p", pid]
    host.blip("record", "--call-graph", "raw", *options)
    raw = decode(host)
    host.run([twins_binary(), "record", "-g", *options], env=PRUNE_ALL if form == "pruned" else {})
    stacks = decode(host)
    assert_no_data(raw + stacks)
    assert form in {stack.form for stack in stacks}
    assert {(stack.end, *stack.frames) for stack in stacks} == {(raw[0].end, *raw[0].frames)}


def test_rules_in_a_debug_file_are_left_for_the_reader(host):
    built = host.program("stacks/markers", flags=NO_UNWIND_TABLES)
    host.run(f"objcopy --only-keep-debug {built} markers.debug && "
             f"objcopy --strip-all --add-gnu-debuglink=markers.debug {built} markers")
    stacks = record_twins(host, "unwound", "./markers", "working", 100)
    assert_twins_agree(stacks, "pruned", at_least=50)
    assert_no_data(stacks)
    assert from_main(only_stack(host.folded(), "spin")) == (
        "main", "working", "below_markers", "spin")


def test_a_stopped_collector_waits_for_the_mappings_of_what_its_rings_hold(host):
    program = host.program("stacks/markers")
    script = f"touch begun; until [ -e go ]; do sleep 0.01; done; {program} working 20; touch done"
    recorder = host.start(["blip", "record", "--call-graph", "unwind,4096", "-F", 2000,
                           "--buffer-size", "64M", "--", "sh", "-c", script])
    until((host.dir / "begun").exists)
    recorder.send_signal(signal.SIGSTOP)
    (host.dir / "go").touch()
    until((host.dir / "done").exists)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait() == 0
    assert from_main(only_stack(host.folded(), "spin", at_least=10))[:2] == ("main", "working")


def test_a_library_that_is_replaced_at_its_address_gets_its_own_rules(host):
    libraries = [host.program("stacks/framed", name=f"framed{size}.so",
                              flags=f"-shared -fPIC -DFRAME_SIZE={size}") for size in (256, 1024)]
    stacks = record_twins(host, "unwound", host.program("stacks/swapper"), 100, *libraries)
    assert_twins_agree(stacks, "unwound", at_least=100)
    assert from_main(only_stack(host.folded(), "framed"))[-2:] == ("main", "framed")


class TestPartialSnapshots:
    """Without the module, the copy ends at an untouched page or after 64 KB."""

    def stacks(self, host, case, flags, env=None, binary="blip"):
        program = host.program("stacks/situations", flags=flags)
        host.run([binary, "record", "--source", "driverless", "-g", "-F", 500, "--", program, case,
                  100], env=env)
        return stacks_in(host.folded("--no-inline"), "work")

    @FORMS
    @pytest.mark.parametrize("case", ["large", "untouched"])
    def test_frame_pointers_carry_on(self, host, case, form):
        program = host.program("stacks/situations", flags=FRAME_POINTERS)
        record_twins(host, form, program, case, 100, options=["-F", 500])
        stacks = stacks_in(host.folded("--no-inline"), "work")
        # Once the collector has read the untouched page, a copy goes on past it.
        assert 1 <= len(stacks) <= (2 if case == "untouched" else 1)
        for stack in stacks:
            assert stack[-3:] == ("main", case, "work") and stack[0] != "[truncated]"

    def test_a_chain_that_the_kernel_has_cut_stays_cut(self, host):
        for stack in self.stacks(host, "deep", FRAME_POINTERS):
            assert stack[0] == "[truncated]" and set(stack[1:]) == {"recurse", "work"}

    def test_a_function_without_a_frame_pointer_ends_the_stack(self, host):
        """The chain passes it by, and would give `large` the caller of its caller."""
        stacks = self.stacks(host, "large", f"{FRAME_POINTERS} -DLARGE_IS_FRAMELESS")
        assert stacks.keys() == {("[truncated]", "large", "work")}
