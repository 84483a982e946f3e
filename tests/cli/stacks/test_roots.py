# SPDX-License-Identifier: GPL-2.0-only
"""A whole stack is not marked as cut, whichever C library or switch of contexts began it."""

from pathlib import Path

import pytest

from harness import PROGRAMS, deep, require, share
from harness.fibers import (FIBER_SOURCES, STARTS, SWITCHES, assert_true_switches,
                            assert_whole_starts)
from harness.stacks import NO_UNWIND_TABLES, judge, only_stack, stepper
from harness.twins import PRUNE_ALL, assert_twins_agree, decode, twins_binary

PLACES = ["in_constructor", "in_handler", "in_vfork", "at_exit"]
THREADS = ["in_thread", "in_clone"]


def record(host, *command, env={}):
    """Returns the stacks of -g, once they have proved to be those of raw snapshots."""
    host.run([twins_binary(), "record", "--source", "driverless", "-g", "-F", 2000, "--", *command],
             env=env)
    assert_twins_agree(decode(host), "pruned", at_least=0)
    return host.folded("--no-inline")


@pytest.mark.parametrize("compiler, flags, places", [
    ("musl-gcc", "", PLACES + THREADS),
    ("musl-gcc", f"-static -s -Os {NO_UNWIND_TABLES}", []),
    deep("musl-gcc", "-static", PLACES + THREADS),
    deep("gcc", "-static -pthread", PLACES + THREADS),
    deep("gcc", "-static -pthread -s", []),
    deep("diet gcc", "-lpthread", PLACES + THREADS),
    deep("klcc", "", PLACES),
    deep("klcc", "-shared", PLACES),
])
def test_c_libraries(host, compiler, flags, places):
    require(compiler.split()[0])
    host.run(f"{compiler} -O2 -D_GNU_SOURCE {PROGRAMS / 'stacks/starts.c'} {flags} -o starts")
    assert_whole_starts(record(host, "./starts", env={"WORK_MS": 40}), places)


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("switch", SWITCHES)
def test_every_instruction_of_a_switch(host, switch, start):
    program = host.program(*FIBER_SOURCES)
    host.run([stepper(host), "capture.blip", "stop", program, switch, start, 0])
    assert_true_switches(judge(host, "chain"), switch, start)


@pytest.mark.parametrize("start", [*map(deep, STARTS[:-1]), STARTS[-1]])
@pytest.mark.parametrize("flags, env", [deep("-s", {}), deep("-s", PRUNE_ALL),
                                        (f"-s {NO_UNWIND_TABLES}", {})])
def test_stripped_fibers(host, flags, env, start):
    folded = record(host, host.program(*FIBER_SOURCES, flags=flags), "buffer", start, 60, env=env)
    assert share(folded, "[truncated]") < 0.02
    assert len(max(folded, key=folded.get)) == (4 if start == "launcher" else 3)


def test_a_caller_in_unknown_code_is_no_root(host):
    host.blip("record", "--source", "driverless", "--call-graph", "raw", "-F", 2000, "--",
              host.program(*FIBER_SOURCES), "pushes", "unknown", 40)
    assert only_stack(host.folded("--no-inline"), "work") == ("[truncated]", "in_fiber", "work")


def test_an_overwritten_return_address_is_no_root(host):
    folded = record(host, host.program(*FIBER_SOURCES), "overwritten", "-", 40)
    assert only_stack(folded, "work") == ("[truncated]", "overwrites_return", "work")


def test_clone_without_a_c_library(host):
    folded = record(host, host.program(*FIBER_SOURCES), "clone", "-", 40)
    assert only_stack(folded, "work") == ("raw_clone", "in_child", "work")


@pytest.mark.full
@pytest.mark.parametrize("flags", ["", deep("-static -s")])
def test_boost_context(host, flags):
    if not Path("/usr/include/boost/context/fiber.hpp").exists():
        pytest.skip("Boost.Context is not installed")
    folded = record(host, host.program("stacks/boost_fibers.cc", flags=f"-lboost_context {flags}"),
                    50)
    assert share(folded, "[truncated]") < 0.02
    assert not [stack for stack in folded if "make_fcontext" in stack[:-1]]
    if not flags:
        assert share(folded, "work") > 0.4 and share(folded, "jump_fcontext") > 0.05
        assert not [stack for stack in folded if "work" in stack and "main" in stack]


@pytest.mark.deep
@pytest.mark.parametrize("command", [
    ["ruby", "-e", "f = Fiber.new { loop { 50.times { |i| i * i }; Fiber.yield } }\n"
                   "150000.times { f.resume }"],
    ["perl", "-MCoro", "-e", "async { while (1) { $x += $_ for 1..20; cede } }; cede for 1..3e5"],
], ids=["ruby", "perl"])
def test_fibers_of_interpreters(host, command):
    require(command[0])
    if host.run([*command[:-1], "1"], status=None).status:
        pytest.skip("Perl's Coro is not installed")
    host.blip("record", "--source", "driverless", "-g", "-F", 2000, "--", *command)
    folded = host.folded("--no-inline")
    assert share(folded, "[truncated]") < 0.02 and share(folded, "_start") < 0.7


def test_a_copy_goes_on_past_an_untouched_page(host):
    program = host.program("stacks/situations")
    host.blip("record", "--source", "driverless", "-g", "--", program, "untouched", 400)
    assert share(host.folded(), "main") > 0.5
