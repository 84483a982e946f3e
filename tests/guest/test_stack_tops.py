# SPDX-License-Identifier: GPL-2.0-only
"""No source holds what lay above a stack's first frame: the module's, and perf's on arm64."""

import re

import pytest

from harness import both_arches, guests
from harness.programs import bare_32_bit_program
from harness.snapshots import PADDED, assert_no_secret, snapshots

CASES = ["main", "forked", "thread", "forked_by_thread", "fiber", "fiber_of_thread", "signalled"]


def record(guest, host, options, script, *export):
    guest.run(f"SECRET={PADDED} blip record {options} -F 500 -- sh -c '{script}'")
    return list(snapshots(host, *guest.on_host("stacks/secrets"), *export))


def is_forked(snapshot):
    """Without a hardware access flag, such a child's pages fault until it has touched them."""
    return " forked " in snapshot.text or "cut=fault" in snapshot.text


def assert_secrets_are_kept(guest, host, source):
    program = guest.program("stacks/secrets")
    bare = guest.put(bare_32_bit_program("stacks/bare32", guest.arch))
    script = "".join(f"{program} {case} 0 30; " for case in CASES) + f"{program} spawns 0 2"
    taken = record(guest, host, f"--source {source} --call-graph raw --context-switches",
                   f"{script}; {bare}", "--wall")
    assert_no_secret(taken, at_least=5 * len(CASES))
    worked = [snapshot.text for snapshot in taken
              if " work " in snapshot.text and not is_forked(snapshot)]
    assert len(worked) >= 5 * (len(CASES) - 2)
    cut = [text for text in worked if "[truncated]" in text and " handler " not in text]
    assert not cut, cut[0]
    # An arm64 thread's descriptor begins with 24 empty words and two links.
    assert guest.arch != "arm64" or not any(
        re.search(rb"\0{184}(.{5}[^\0]\0\0){2}\Z", snapshot.bytes, re.S)
        for snapshot in taken if " thread_run " in snapshot.text)
    assert any(snapshot.text.startswith("bare32") and snapshot.bytes for snapshot in taken)

    assert_no_secret(record(guest, host, f"--source {source} --call-graph fp",
                            f"{program} false_frame 0 200"), inside="false_frame")


@both_arches
@pytest.mark.guest(insmod=True)
def test_the_timer(guest, host):
    assert_secrets_are_kept(guest, host, "timer")


@pytest.mark.guest(arch="arm64")
def test_driverless_on_arm64(guest, host):
    assert_secrets_are_kept(guest, host, "driverless")


@pytest.mark.deep
@guests({"arch": "arm64"}, {"arch": "arm64", "stock": True})
@pytest.mark.guest(insmod=True)
def test_the_counters(guest, host):
    assert_secrets_are_kept(guest, host, "shared" if guest.spec.stock else "pmu")
