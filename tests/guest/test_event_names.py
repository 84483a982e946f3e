# SPDX-License-Identifier: GPL-2.0-only
"""Event names on the emulated Arm PMU, programmed directly and through the kernel."""

import pytest

from harness import guests


@guests({"stock": False}, {"stock": True})
@pytest.mark.guest(arch="arm64", exact=True, insmod=True)
def test_every_spelling_counts_the_same(guest):
    listing = guest.json("list")
    configs = {event["name"]: event["config"] for event in listing["events"]}
    assert (configs["cycles"], configs["INST_RETIRED.ANY"], configs["STALL_BACKEND"]) == (
        0x11, 0x08, 0x24)

    ratio = guest.program("ratio")
    counts = []
    for event in ["cpu_clk_unhalted.thread", "Cpu_Cycles", "r11", "event=0x11"]:
        guest.blip("record", "-e", f"{event}:u:sa=100k", "--", ratio, 5)
        info = guest.info()
        assert info["source"] == ("shared" if guest.spec.stock else "pmu")
        counts.append(info["events"][0]["samples"])
    assert min(counts) > 100 and max(counts) - min(counts) <= 2

    # The kernel's driver takes any event number, also one that the processor does not list.
    for event in ["CPU_CLK_UNHALTED.REF_TSC"] + ["L1D_CACHE_REFILL"] * (not guest.spec.stock):
        assert event in guest.blip("record", "-e", event, "--", "true", status=1).stderr
