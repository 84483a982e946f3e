# SPDX-License-Identifier: GPL-2.0-only
"""What the module's rings of context switches hold when time or room is short."""

import pytest

from harness.abi import MIB
from harness.guest import CPU1_ONLINE

NAPS = 2000


def record_naps(guest, ring_size, then="true", cpu=0):
    naps = f"taskset {1 << cpu} {guest.program('regress')} 0 sleeps {NAPS}"
    return guest.run(f"{guest.program('module/abi_switches')} {ring_size} '{naps}; {then}'").json()


@pytest.mark.guest(exact=True)
def test_the_stacks_of_wake_ups_keep_to_max_cpu_percent(guest):
    guest.run("insmod blip.ko")
    ample = record_naps(guest, 4 * MIB)
    guest.run("rmmod blip; insmod blip.ko max_cpu_percent=1")
    tight = record_naps(guest, 4 * MIB)
    assert ample["chains"] == ample["wakes"] >= NAPS
    assert tight["wakes"] >= NAPS and 0 < tight["chains"] < NAPS / 2


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
def test_a_cpu_that_has_gone_offline_tells_what_it_lost(guest):
    result = record_naps(guest, 65536, f"echo 0 >{CPU1_ONLINE}", cpu=1)
    assert result["lost"] > NAPS / 2
