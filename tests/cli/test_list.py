# SPDX-License-Identifier: GPL-2.0-only
"""blip list."""

import platform

import pytest

x86_only = pytest.mark.skipif(platform.machine() != "x86_64",
                              reason="libpfm has its x86 tables only on x86")


def events(host, model, *args):
    listing = host.blip("list", "--format", "json", *args, env={"LIBPFM_FORCE_PMU": model}).json()
    return {event["name"]: event for event in listing["events"]}


def test_this_machine(host):
    text = host.blip("list").stdout
    names = [event["name"] for event in host.blip("list", "--format", "JSON").json()["events"]]
    assert {"cycles", "cpu-clock", "CPU_CLK_UNHALTED.THREAD", "INST_RETIRED.ANY"} <= set(names)
    assert len(names) == len(set(names))
    assert all(f"  {name} " in text for name in names)


@x86_only
@pytest.mark.parametrize("model", ["core", "slm", "hsw", "skl", "icl", "spr", "ix86arch"])
def test_fixed_counter_names_on_every_intel_model(host, model):
    listed = events(host, model)
    assert listed["CPU_CLK_UNHALTED.THREAD"]["config"] == 0x3c
    assert listed["CPU_CLK_UNHALTED.REF_TSC"]["config"] == 0x300
    assert listed["INST_RETIRED.ANY"]["config"] == 0xc0
    assert listed["LONGEST_LAT_CACHE.MISS"]["config"] == 0x412e


@x86_only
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


@x86_only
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
    unknown = host.blip("list", env={"LIBPFM_FORCE_PMU": "z80"}, status=2)
    assert "unknown model 'z80'" in unknown.stderr
