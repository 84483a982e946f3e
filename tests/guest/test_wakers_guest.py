# SPDX-License-Identifier: GPL-2.0-only
"""The kind and the waker of waits in each call, through every source."""

import pytest

from blipvm.arch import ARCHES
from blipvm.kernel import Kernel
from harness import every_guest, wakers
from harness.wakers import CALLS, LATCHES

# Not the usual place, where an administrator may not have put it.
TRACEFS = "mkdir trace; mount -t tracefs nodev trace"
SLOW_DISK = "irqmode=2 completion_nsec=100000000"
RECORD = "blip record --analysis waits --buffer-size 4M -F 200"


def record(guest, host, command, program, arguments, **keywords):
    guest.run(f"{command} -- {guest.program(program)} {arguments}", **keywords)
    return host.report(*guest.on_host(program))


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
@pytest.mark.parametrize("command", [
    f"{RECORD} --source timer", f"unshare -pf --mount-proc {RECORD} --source driverless",
], ids=["the module", "driverless in a PID namespace"])
def test_threads_and_timers_are_named(guest, host, command):
    guest.run(TRACEFS)
    report = record(guest, host, command, CALLS, 300)
    wakers.assert_calls_found(report, True)
    assert wakers.longest_blocks(report) == wakers.KINDS_AND_WAKERS


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_an_ordinary_user_gets_the_kinds(guest, host):
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    report = record(guest, host, "blip record --analysis waits", CALLS, 1500, user=True)
    wakers.assert_calls_found(report, False)


@pytest.mark.deep
@every_guest
@pytest.mark.guest(cpus=2, insmod=True)
@pytest.mark.parametrize("source", ["timer", "driverless"])
def test_the_disk_and_a_server_on_every_kernel(guest, host, source):
    command = f"{RECORD} --source {source}"
    Kernel(ARCHES[guest.arch], guest.spec.kernel).fetch_modules("drivers/block/null_blk",
                                                                "fs/configfs")
    guest.load("null_blk", SLOW_DISK)
    guest.run(f"{TRACEFS}; mknod /dev/slow b $(tr : ' ' </sys/block/nullb0/dev)")
    wakers.assert_calls_found(record(guest, host, command, CALLS, "300 /dev/slow"), True,
                              disk=("io", "[disk]"))
    wakers.assert_backends_lead(record(guest, host, command, LATCHES, 50))
