# SPDX-License-Identifier: GPL-2.0-only
"""No source holds what lay above a stack's first frame: the module's, and perf's on arm64."""

import re

import pytest

from harness import both_arches, compile_program, guests
from harness.snapshots import PADDED, assert_no_secret, bare32_flags, snapshots

PLACES = ["main", "forked", "thread", "forked_by_thread", "fiber", "fiber_of_thread", "signalled"]


def record(guest, host, options, script, *export):
    """The capture is quicker read on the host."""
    guest.run(f"SECRET={PADDED} blip record {options} -F 500 -- sh -c '{script}'")
    built = compile_program("stacks/secrets", arch=guest.arch).parent
    return list(snapshots(host, guest.get("capture.blip"), "--sysroot", guest.sysroot,
                          "--debug-dir", built, *export))


def is_forked(snapshot):
    """Without a hardware access flag, such a child's pages fault until it has touched them."""
    return " forked " in snapshot.text or "cut=fault" in snapshot.text


def assert_places_keep_their_secrets(guest, host, source):
    program = guest.program("stacks/secrets")
    bare = guest.put(compile_program("stacks/bare32", cc="clang", flags=bare32_flags(guest.arch)))
    script = "".join(f"{program} {place} 0 30; " for place in PLACES) + f"{program} spawns 0 2"
    taken = record(guest, host, f"--source {source} -g --context-switches", f"{script}; {bare}",
                   "--wall")
    assert_no_secret(taken, at_least=5 * len(PLACES))
    worked = [snapshot.text for snapshot in taken
              if " work " in snapshot.text and not is_forked(snapshot)]
    assert len(worked) >= 5 * (len(PLACES) - 2)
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
    assert_places_keep_their_secrets(guest, host, "timer")


@pytest.mark.guest(arch="arm64")
def test_driverless_on_arm64(guest, host):
    assert_places_keep_their_secrets(guest, host, "driverless")


@pytest.mark.deep
@guests({"arch": "arm64"}, {"arch": "arm64", "stock": True})
@pytest.mark.guest(insmod=True)
def test_the_counters(guest, host):
    assert_places_keep_their_secrets(guest, host, "shared" if guest.spec.stock else "pmu")
