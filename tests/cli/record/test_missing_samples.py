# SPDX-License-Identifier: GPL-2.0-only
"""Samples that fall short of an event's exact total are put down to what was measured."""

import pytest

from harness.forge import KERNEL, MS, NOT_SAMPLED, PID, TIME, USER, Forge
from harness.remedies import caveat

CLOCK = TIME | USER | KERNEL
MASKED = "while interrupts were masked"
ENDED = "where a thread ended before its next sample"
STOLEN = "while a hypervisor had taken the CPU away ({}% of the time)"


def cause(host, flags=CLOCK, stolen=0, unreported=False, throttled=0, exits=0, source="timer"):
    """The cause that is given for the 120 ms that the samples of a second leave out."""
    forge = Forge(events=(), source=source, blind_spots=1)
    forge.fact("event", index=0, name="event", period=MS, flags=flags).run("main", 880)
    forge.fact("steal", stolen_ns=stolen * MS, all_ns=1000 * MS, is_unreported=unreported)
    forge.add("throttle", until_ns=forge.now_ns, count=throttled, cause=2)
    for tid in range(exits):
        forge.add("exit", pid=PID, tid=1000 + tid)
    forge.fact("totals", fired=880, stored=880, count=1000 * MS).write(host.dir / "capture.blip")
    amount, _, where = caveat(host, "shortfall").partition("; the rest fell ")
    assert amount == "samples account for 88% of the exact total of event"
    return where


@pytest.mark.parametrize("evidence, expected", [
    ({}, MASKED),
    ({"stolen": 10}, MASKED),
    ({"stolen": 110}, STOLEN.format(11)),
    ({"stolen": 70}, f"{STOLEN.format(7)}, and in part {MASKED}"),
    ({"stolen": 40}, f"{MASKED}, and in part {STOLEN.format(4)}"),
    ({"stolen": 110, "flags": USER | KERNEL}, MASKED),
    ({"flags": TIME | USER}, "in the kernel, which was not sampled"),
    ({"flags": TIME | KERNEL}, "in user code, which was not sampled"),
    ({"throttled": 1}, MASKED),
    ({"throttled": 80, "stolen": 40}, f"while sampling was throttled, and {STOLEN.format(4)}"),
    ({"exits": 240}, MASKED),
    ({"exits": 240, "source": "driverless"},
     "in threads that ended before their next sample (240 ended)"),
], ids=str)
def test_the_largest_measured_cause_comes_first(host, evidence, expected):
    assert cause(host, **evidence) == expected


def test_a_hypervisor_that_reports_nothing_comes_last(host):
    assert cause(host, unreported=True).startswith(f"{MASKED}, or while the CPU was with a hyperv")


@pytest.mark.parametrize("stolen, expected", [
    (0, ENDED), (100, f"{ENDED}, and in part {STOLEN.format(10)}"), (190, STOLEN.format(19))])
def test_the_row_that_no_sample_covers_may_be_stolen_time(host, stolen, expected):
    forge = Forge(source="driverless").run("main", 800).samples(200, mode=NOT_SAMPLED, pid=0)
    forge.fact("steal", stolen_ns=stolen * MS, all_ns=1000 * MS).write(host.dir / "capture.blip")
    assert caveat(host, "shortfall").endswith(f"[not sampled]: it fell {expected}")
