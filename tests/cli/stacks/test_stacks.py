# SPDX-License-Identifier: GPL-2.0-only
"""Sampled stacks in situations that have misled other profilers."""

import re
import shutil

import pytest

from harness import needs_x86, require, share
from harness.programs import i386_program
from harness.recording import RAW, STACK_FORMS, STEPS
from harness.stacks import from_main, only_stack, stacks_in


@pytest.fixture(params=STACK_FORMS)
def form(request):
    return request.param


def record(host, form, *command, rate=("-F", 2000), **options):
    return host.blip("record", "--source", "driverless", form, *rate, "--", *command, **options)


def situation(host, form, name, ms=100, flags="", **options):
    record(host, form, host.program("stacks/situations", flags=flags), name, ms, **options)
    return host.folded("--no-inline")


def truncated(folded):
    return share(folded, "[truncated]")


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static-pie", "library"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_every_linker_gives_the_same_stack(host, form, linker, kind):
    require(f"ld.{linker}")
    if (linker, kind) == ("gold", "-static-pie"):
        kind = "-static"  # gold cannot make static PIEs
    flags = [f"-fuse-ld={linker}", kind]
    if kind == "library":
        library = host.program("stacks/chain", name="libchain.so",
                               flags=[flags[0], "-DLIBRARY", "-shared", "-fPIC"])
        flags = [flags[0], "-DPROGRAM", library]
    record(host, form, host.program("stacks/chain", flags=flags), 50)
    stack = only_stack(host.folded("--no-inline"), "inner")
    assert from_main(stack) == ("main", "outer", "middle", "inner")


def test_plugins_at_one_address_keep_their_own_names(host, form):
    first, second = (host.program("record/plugin.c", name=f"{name}.so",
                                  flags=f"-shared -fPIC -DNAME={name}") for name in ("one", "two"))
    told = record(host, form, host.program(STEPS), f"plugin={first}", "in_plugin=200",
                  f"plugin={second}", "in_plugin=400").stderr
    first_address, second_address = re.findall(r"plugin at (\w+)", told)
    assert first_address == second_address
    folded = host.folded("--no-inline")
    assert from_main(only_stack(folded, "one")) == ("main", "in_plugin", "plugin_work", "one")
    assert from_main(only_stack(folded, "two")) == ("main", "in_plugin", "plugin_work", "two")
    assert share(folded, "two") / share(folded, "one") == pytest.approx(2, rel=0.2)
    modules = host.samples("--by", "module")
    assert modules["two.so"] / modules["one.so"] == pytest.approx(2, rel=0.2)


def twins(host):
    return [host.program("stacks/twin", name=name, flags=f"-no-pie -DNAME=in_{name}")
            for name in ("one", "two")]


def assert_twins_are_apart(host, output):
    first, second = output.splitlines()
    assert first == second, "the twins share a PID and an address"
    folded = host.folded("--no-inline")
    for name in ("one", "two"):
        assert from_main(only_stack(folded, f"in_{name}")) == ("main", f"in_{name}")
        assert {stack[0] for stack in folded if f"in_{name}" in stack} == {name}
    assert share(folded, "in_two") / share(folded, "in_one") == pytest.approx(2, rel=0.3)
    heavier, lighter = host.report("--by", "process")["rows"][:2]
    assert "two" in heavier["name"] and "one" in lighter["name"]


def test_exec_at_the_same_addresses_makes_two_processes(host, form):
    first, second = twins(host)
    assert_twins_are_apart(host, record(host, form, first, 150, second, 300).stdout)


def test_a_reused_pid_makes_two_processes(host, form):
    first, second = twins(host)
    result = record(host, form, host.program("stacks/same_pid"), first, 150, second, 300,
                    status=None)
    if result.status == 77:
        pytest.skip("choosing a PID needs CAP_CHECKPOINT_RESTORE")
    assert_twins_are_apart(host, result.stdout)


def test_vdso_frames_have_their_callers(host, form):
    folded = situation(host, form, "clocks", 600)
    assert truncated(folded) < 0.005
    assert share(folded, "reads_often") == pytest.approx(0.75, abs=0.06)
    assert share(folded, "reads_seldom") == pytest.approx(0.25, abs=0.06)
    inside = host.folded("--no-inline", "--module", "[vdso]")
    assert sum(inside.values()) > 0.3 * sum(folded.values())


def test_a_signal_at_a_first_instruction(host, form):
    stack = from_main(only_stack(situation(host, form, "signalled"), "work"))
    assert stack[:3] == ("main", "signalled", "traps_at_once")
    assert stack[4:] == ("handler", "work")


def test_a_signal_stack_ends_at_the_interrupted_function(host, form):
    stack = only_stack(situation(host, form, "signalled_aside"), "work")
    assert stack[:2] == ("[truncated]", "traps_at_once")
    assert stack[3:] == ("handler", "work")


def test_a_fiber_has_a_root_of_its_own(host, form):
    stack = only_stack(situation(host, form, "fiber"), "work")
    assert stack[1:] == ("in_fiber", "work") and stack[0] != "[truncated]"


def test_a_new_thread_does_not_inherit_its_parents_callers(host, form):
    folded = situation(host, form, "threads", 150, rate=("--interval", "50us"))
    assert truncated(folded) < 0.02
    assert not [stack for stack in folded
                if "threads" in stack and any("ret_from_fork" in frame for frame in stack)]


def test_processes_that_come_and_go(host, form):
    folded = situation(host, form, "processes", 30)
    # Without the module, a fault on a fresh stack page leaves nothing to copy.
    assert truncated(folded) < 0.03
    assert not [stack for stack in folded if "load_elf_binary" in stack and "_start" in stack]


def test_generated_code_with_a_frame_pointer(host, form):
    stack = only_stack(situation(host, form, "jit_caller"), "work")
    assert from_main(stack) == ("main", "jit_caller", "[jit]", "work")


def test_generated_code_without_a_frame_keeps_its_caller(host, form):
    stack = only_stack(situation(host, form, "jit_leaf", flags="-fno-omit-frame-pointer"), "[jit]")
    assert from_main(stack) == ("main", "jit_leaf", "[jit]")


@pytest.mark.parametrize("form, cause, remedy", [
    ("--stack-size=1K", "--stack-size", "--stack-size"),
    ("--call-graph=unwind,1K", "the size that was copied", "--call-graph unwind,0"),
    (RAW, "the source can copy", "module|frame pointers"),
    ("-g", "the source can copy", "module|frame pointers")])
def test_a_cut_stack_says_why(host, form, cause, remedy):
    stack = only_stack(situation(host, form, "deep", 50, rate=()), "work", at_least=5)
    assert stack[0] == "[truncated]" and set(stack[1:-1]) == {"recurse"}
    assert cause in " ".join(host.blip("report").stdout.split())
    cut = host.report()["trust"]["cut"]
    assert cut["share"] > 0.8 and re.search(remedy, cut["remedy"])


def test_frame_pointer_chains(host):
    program = host.program("stacks/chain", flags="-O0")
    record(host, "--call-graph=fp", program, 100)
    stack = only_stack(host.folded("--no-inline"), "inner")
    assert stack[-4:] == ("main", "outer", "middle", "inner") and "[truncated]" not in stack


def without_the_binary(host, form):
    """The folded stacks, and those of their leaves that are in the program."""
    shutil.copy(host.program("stacks/chain", flags="-O0"), host.dir)
    record(host, form, "./chain", 50)
    (host.dir / "chain").unlink()
    shutil.rmtree(host.cache)
    folded = host.folded("--no-inline")
    leaves = [stack[-1] for stack in folded if stack[-1].startswith("chain+0x")]
    assert leaves
    return folded, leaves


def test_a_missing_binary_is_not_walked_through(host):
    folded, leaves = without_the_binary(host, RAW)
    for leaf in leaves:
        assert list(stacks_in(folded, leaf)) == [("[truncated]", leaf)]


@needs_x86
def test_a_32_bit_program(host, form):
    record(host, form, i386_program("stacks/chain"), 50)
    stack = only_stack(host.folded("--no-inline"), "inner")
    assert from_main(stack) == ("main", "outer", "middle", "inner")
