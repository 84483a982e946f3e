# SPDX-License-Identifier: GPL-2.0-only
"""With the module and on both architectures, -g stores the reader's frames and no data."""

import pytest

from harness import both_arches, guests
from harness.stacks import only_stack
from harness.twins import PRUNE_ALL, assert_no_data, assert_twins_agree, decode, twins_binary
from harness.x86 import ICELAKE, SKYLAKE, ZEN4, free_the_pmu

QUERY = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) "
         "select count(distinct hex(i * 7919 % 10007)) from n")
SIGNED = "-mbranch-protection=standard"


def record_twins(host, guest, form, *arguments):
    binary = guest.put(twins_binary(guest.arch))
    guest.run([binary, "record", "-g", *arguments], env=PRUNE_ALL if form == "pruned" else {})
    guest.run("blip archive capture.blip -o capture.tar")
    return decode(host, guest.get("capture.tar"))


@both_arches
@pytest.mark.guest(insmod=True, exact=True)
@pytest.mark.parametrize("form", ["unwound", "pruned"])
def test_a_real_program_has_the_same_stacks_either_way(host, guest, form):
    stacks = record_twins(host, guest, form, "--source", "timer", "-F", 4000, "--", "sqlite3",
                          ":memory:", QUERY)
    assert_twins_agree(stacks, form, at_least=50)
    assert not [stack for stack in stacks if stack.form != "raw" and stack.foreign]


@guests(ICELAKE, deep=[SKYLAKE, ZEN4])
def test_precise_samples_have_the_same_stacks_and_no_marker(host, guest):
    free_the_pmu(guest)
    guest.run("insmod blip.ko")
    program = guest.program("stacks/markers")
    for source in "pmu", "shared":
        stacks = record_twins(host, guest, "unwound", "--source", source, "-F", 1000, "-a", "--",
                              program, "working", 200)
        assert_twins_agree(stacks, "unwound", at_least=20)
        assert_no_data(stacks)


@pytest.mark.guest(arch="arm64", insmod=True, cpu_model="max,pauth-impdef=on")
@pytest.mark.parametrize("source, form", [("timer", "unwound"), ("driverless", "pruned")])
def test_no_marker_or_signature_reaches_the_capture(host, guest, source, form):
    program = guest.program("stacks/markers", flags=SIGNED)
    for case, options in ("signalled", []), ("waiting", ["--context-switches", "--min-wait", 0]):
        stacks = record_twins(host, guest, form, "--source", source, "-F", 500, *options, "--",
                              program, case, 200)
        assert_twins_agree(stacks, form, at_least=20)
        assert_no_data(stacks)
    assert sum(stack.key.startswith("wait") and stack.end == "root" for stack in stacks) > 50


@pytest.mark.guest(arch="arm64", cpu_model="max,pauth-impdef=on")
def test_arm64_frame_pointers_carry_a_partial_copy_to_its_root(guest):
    program = guest.program("stacks/situations", flags=SIGNED)
    guest.run(f"blip record --source driverless -g -F 200 -- {program} large 300")
    stack = only_stack(guest.folded("--no-inline"), "work", at_least=10)
    assert stack[0] == "_start" and stack[-3:] == ("main", "large", "work")
