# SPDX-License-Identifier: GPL-2.0-only
"""A capture that still grows, was killed or was cut is neither damaged nor short of mappings."""

import os
import signal

import pytest

from harness import until
from harness.forge import JIT_BASE, KERNEL_BASE, PID, Forge
from harness.recording import RAW, STEPS, advance, reach, start_recording
from harness.remedies import caveat, flaw, options


def assert_only_unfinished(report):
    trust = report["trust"]
    assert not {each["kind"] for each in trust["caveats"]} & {"damaged", "gap"}
    assert not {trust["unresolved"]["cause"], trust["cut"]["cause"]} & {
        "mappings_lost", "mappings_damaged", "overwritten"}
    assert report["samples"] > 0


@pytest.mark.parametrize("limit", ["256K", "8M"])
def test_keep_last_while_it_overwrites_and_after_a_kill(host, limit):
    blip = start_recording(host, RAW, "--keep-last", limit, "--", host.program(STEPS),
                           "noise=100000")
    until(lambda: host.info()["wrapped"])
    for _ in range(4):
        assert_only_unfinished(host.report())
    assert "is still being recorded;" in caveat(host, "incomplete")
    blip.kill()
    blip.wait()
    assert_only_unfinished(host.report())
    until(lambda: "was cut off" in caveat(host, "incomplete"))


def test_keep_last_keeps_its_facts_when_one_drain_fills_the_file(host):
    host.blip("record", RAW, "--keep-last", "256K", "--", host.program(STEPS), "noise=60")
    assert host.info()["complete"] and host.samples()["noise"] > 0


def test_names_that_are_not_written_yet(host):
    """The file is rolled back to before the timeline's last blocks, as a reader may find it."""
    blip = start_recording(host, RAW, "-e", "cpu-clock:u", "--", host.program(STEPS), "first=400",
                           "await", "noise=30", "await")
    reach(blip)
    until(lambda: host.samples()["first"] > 1000 and not flaw(host, "cut")["share"] > 0.01)
    path = host.dir / "capture.blip"
    whole_size = path.stat().st_size
    advance(blip)
    until(lambda: host.samples()["noise"] > 60)
    blip.send_signal(signal.SIGSTOP)
    os.waitpid(blip.pid, os.WUNTRACED)
    for size in range(path.stat().st_size, whole_size, -(1 << 18)):
        os.truncate(path, size)
        if flaw(host, "unresolved")["samples"] > 10:
            break
    for kind in "unresolved", "cut":
        live = flaw(host, kind)
        assert live["cause"] == "not_written" and "yet" in live["explanation"]
        assert "when the recording has ended" in live["remedy"]

    blip.kill()
    blip.wait()
    until(lambda: "yet" not in flaw(host, "unresolved")["explanation"])
    killed = flaw(host, "unresolved")
    assert killed["cause"] == "not_written" and "again" not in killed["remedy"]
    report = host.report(*options(killed["remedy"]))
    assert report["samples"] > 1000
    assert report["trust"]["unresolved"]["samples"] < killed["samples"] / 10


@pytest.mark.parametrize("reason, later_ms, cause", [
    (None, 0, "not_written"), (None, 5000, "no_kernel_symbol"), (1, 0, "no_kernel_symbol")])
def test_kernel_names_follow_their_samples(host, reason, later_ms, cause):
    forge = Forge().run("main", 100).samples(20, ip=KERNEL_BASE + (1 << 20))
    forge.wait(later_ms).run("main", 1).write(host.dir / "capture.blip", reason)
    unresolved = flaw(host, "unresolved")
    assert (unresolved["samples"], unresolved["cause"]) == (20, cause)
    assert "root" not in str(unresolved["remedy"])


def test_unknown_addresses_keep_their_own_causes(host):
    forge = Forge().samples(1, mode=0, ip=JIT_BASE)
    forge.add("gap", until_ns=forge.now_ns + 10**9).samples(30, mode=0, ip=JIT_BASE, pid=PID)
    forge.write(host.dir / "capture.blip")
    assert flaw(host, "unresolved")["cause"] == "mappings_lost"
