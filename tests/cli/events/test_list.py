# SPDX-License-Identifier: GPL-2.0-only
"""`blip list`: the names of events, their codes on each processor, and the search."""

import pytest

from harness import needs_x86


def events(host, model, *args):
    listing = host.json("list", *args, env={"LIBPFM_FORCE_PMU": model})
    return {event["name"]: event for event in listing["events"]}


def test_this_machine(host):
    text = host.blip("list").stdout
    names = [event["name"] for event in host.blip("list", "--format", "JSON").json()["events"]]
    assert {"cycles", "cpu-clock", "CPU_CLK_UNHALTED.THREAD", "INST_RETIRED.ANY"} <= set(names)
    assert len(names) == len(set(names))
    assert all(f"  {name} " in text for name in names)


@needs_x86
@pytest.mark.parametrize("model", ["core", "slm", "hsw", "skl", "icl", "spr", "ix86arch"])
def test_fixed_counter_names_on_every_intel_model(host, model):
    listed = events(host, model)
    assert listed["CPU_CLK_UNHALTED.THREAD"]["config"] == 0x3c
    assert listed["CPU_CLK_UNHALTED.REF_TSC"]["config"] == 0x300
    assert listed["INST_RETIRED.ANY"]["config"] == 0xc0
    assert listed["LONGEST_LAT_CACHE.MISS"]["config"] == 0x412e


@needs_x86
def test_events_of_another_model(host):
    skylake = events(host, "skl")
    assert skylake["MEM_LOAD_RETIRED.L3_MISS"]["config"] == 0x20d1
    assert skylake["MEM_LOAD_RETIRED.L3_MISS"]["precise"]
    assert skylake["CYCLE_ACTIVITY.STALLS_TOTAL"]["config"] == 0x04a3
    assert skylake["CYCLE_ACTIVITY.STALLS_TOTAL"]["raw"] == "r40004a3"
    assert not skylake["FRONTEND_RETIRED.DSB_MISS"]["direct"]
    assert "TOPDOWN.SLOTS" not in skylake

    slots = {name: event["config"] for name, event in events(host, "spr", "TOPDOWN.*").items()}
    assert (slots["TOPDOWN.SLOTS"], slots["TOPDOWN.BAD_SPEC_SLOTS"]) == (0x0400, 0x04a4)

    zen2 = events(host, "amd64_fam17h_zen2")
    assert zen2["cycles"]["config"] == 0x76
    assert zen2["RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"]["config"] == 0xc3
    assert not {"ref-cycles", "LONGEST_LAT_CACHE.MISS"} & set(zen2)


def codes(host, processor, *names):
    """What -e makes of the names there."""
    planned = host.json("list", "--analysis", "/dev/stdin", "--processor", processor,
                        stdin=f"[analysis]\nevents = {', '.join(names)}".encode())
    return [event["config"] for event in planned["events"]]


@needs_x86
@pytest.mark.parametrize("processor, name, code", [
    # libpfm 4.13 has other codes for these, however they are spelt.
    ("Intel-6-7E", "MEM_LOAD_MISC_RETIRED.UC", 0x04d4),
    ("Intel-6-6A", "mem_load_misc_retired", 0x04d4),
    ("Intel-6-6A", "icx::MEM_LOAD_MISC_RETIRED:UC:c=2:i", 0x28004d4),
    ("Intel-6-8F", "MEM_TRANS_RETIRED:STORE_SAMPLE", 0x02cd),
    ("Intel-6-8F", "UOPS_RETIRED.MS", 0x04c2),
    ("Intel-6-8F", "INT_MISC.UNKNOWN_BRANCH_CYCLES", 0x40ad),
    ("Intel-6-8F", "ARITH.IDIV_ACTIVE", 0x10008b0),
    ("Intel-6-8F", "ARITH.IDIV_ACTIVE:i", 0x18008b0),
    ("Intel-6-8F", "ARITH.IDIV_ACTIVE:c=2", 0x20008b0),
    # Only libpfm has these.
    ("Intel-6-5E", "UOPS_ISSUED:0x3", 0x030e),
    ("Intel-6-5E", "UOPS_ISSUED:ANY:t", 0x20010e),
    ("Intel-6-1C", "UOPS_RETIRED.STALLED_CYCLES", 0x18010c2),
    ("AMD-19-11", "RETIRED_OPS", 0xc1),
    # And it lacks these.
    ("AMD-1A-02", "de_no_dispatch_per_slot.backend_stalls", 0x100001ea0),
    ("AMD-1A-02", "ex_ret_ops:C=0x10:i:e=1", 0x108400c1),
    ("Intel-6-AD", "CYCLE_ACTIVITY:STALLS_TOTAL:c=0", 0x04a3),
    ("Intel-6-97", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0x0e12),
    ("Intel-6-97-E", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0x0e08),
])
def test_a_name_has_the_vendors_code(host, processor, name, code):
    assert codes(host, processor, name) == [code]


@pytest.mark.parametrize("name, said", [
    ("ex_ret_opps", "did you mean EX_RET_OPS"), ("ls_dispatch", "needs a unit mask, as in LS_DISP"),
    ("ex_ret_ops:c=256", "does not take ':c=256'"), ("ex_ret_ops:c", "does not take ':c'"),
    ("ex_ret_ops:i=2", "does not take"), ("ex_ret_ops:t", "does not take"),
    ("ex_ret_ops:", "does not take")])
def test_slips_in_a_vendors_name(host, name, said):
    assert said in host.blip("record", "-e", name, "--", "true", status=2,
                             env={"LIBPFM_FORCE_PMU": "AMD-1A-02"}).stderr


def test_a_second_unit_mask_is_no_attribute(host):
    said = host.blip("record", "-e", "L2_LINES_IN.S:E", "--", "true", status=2,
                     env={"LIBPFM_FORCE_PMU": "Intel-6-2A"}).stderr
    assert "does not take ':E'" in said


def test_each_kind_of_core_has_its_code(host):
    def listed(*options):
        return host.blip("list", "--processor", "Intel-6-C5", *options)

    event, = listed("--format", "json", "DTLB_LOAD_MISSES.WALK_COMPLETE[D]").json()["events"]
    assert [(code["core"], code["selector"]) for code in event["codes"]] == [
        ("performance", "0xe12"), ("efficiency", "0xe08"), ("low-power", "0xe08")]
    assert listed("DTLB_LOAD_MISSES.WALK_COMPLETE[D]").stdout.split()[-6:] == [
        "r0e12", "[performance,", "efficiency", "r0e08,", "low-power", "r0e08]"]


@needs_x86
def test_descriptions_are_libpfms(host):
    zen4 = events(host, "AMD-19-11")
    assert zen4["EX_RET_OPS"]["description"] == zen4["RETIRED_OPS"]["description"] != ""


@needs_x86
def test_search(host):
    assert set(events(host, "skl", " unhalted.ref_t ")) == {"CPU_CLK_UNHALTED.REF_TSC"}
    assert set(events(host, "skl", "mem_load_retired.l[12]_miss")) == {
        "MEM_LOAD_RETIRED.L1_MISS", "MEM_LOAD_RETIRED.L2_MISS"}
    assert "ref-cycles" in events(host, "skl", "nominal frequency")


def test_bad_input(host):
    nothing = host.blip("list", "instrcutions")
    assert nothing.stdout == "" and "did you mean instructions" in nothing.stderr
    assert "one pattern" in host.blip("list", "a", "b", status=2).stderr
    assert "text, json" in host.blip("list", "--format", "xml", status=2).stderr
    assert "no x86 processor's ID" in host.blip("list", "--processor", "z80", status=2).stderr
    unknown = host.blip("list", env={"LIBPFM_FORCE_PMU": "z80"}, status=2)
    assert "unknown model 'z80'" in unknown.stderr
