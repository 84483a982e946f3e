# SPDX-License-Identifier: GPL-2.0-only
"""Waits, their kinds and their wakers: through the module, tracepoints and an ordinary user."""

import shlex

import pytest

from blipvm.arch import ARCHES
from blipvm.kernel import Kernel
from harness import every_guest, shell_until, waits, wakers
from harness.forge import MS
from harness.remedies import alternative_with, caveat, command as command_in
from harness.waits import CAUSES, rows_of, total
from harness.wakers import CALLS, LATCHES

TRACEFS = "mount -t tracefs nodev /sys/kernel/tracing"
SMALL = "--buffer-size 4M -F 200"
# An administrator may have mounted it elsewhere.
OTHER_TRACEFS = "mkdir trace; mount -t tracefs nodev trace"
SLOW_DISK = "irqmode=2 completion_nsec=100000000"
RECORD = f"blip record --analysis waits {SMALL}"


def record(guest, host, options, command="", **keywords):
    output = guest.run(f"blip record {options} {command and '-- ' + command}", **keywords).stdout
    return output.strip(), host.report(*guest.on_host(CAUSES))


def report_on(guest, host, command, program, arguments, **keywords):
    guest.run(f"{command} -- {guest.program(program)} {arguments}", **keywords)
    return host.report(*guest.on_host(program))


def find_causes(guest, host, options, has_wakers=True, **keywords):
    command = shlex.join(waits.all_causes(guest.program(CAUSES)))
    address, report = record(guest, host, f"--analysis waits {SMALL} {options}", command,
                             **keywords)
    waits.assert_causes_found(report, address, has_wakers)
    return report


def attach_to_hang(guest, host, options):
    guest.run(f"sleep 1000 | {guest.program(CAUSES)} hang 0 & echo $! >pid\n"
              + shell_until("grep -qs '(stuck) S' /proc/$!/task/*/stat"))
    return record(guest, host, f"--analysis waits {SMALL} --duration 2s {options}")[1]


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
def test_the_module_finds_planted_causes(guest, host):
    find_causes(guest, host, "--source timer")
    _, report = record(guest, host, f"--analysis concurrency {SMALL} --source timer",
                       f"{guest.program(CAUSES)} serial 400")
    waits.assert_serial_phase_found(report)


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_tracepoints_tell_wakers_without_the_module(guest, host):
    guest.run(TRACEFS)
    find_causes(guest, host, "--source driverless")


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_an_ordinary_user_gets_long_waits_and_is_told_the_rest(guest, host):
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    _, report = record(guest, host, "--analysis waits", f"{guest.program(CAUSES)} mutex 1500",
                       user=True)
    assert total(rows_of(report, "victim", "lock", "update_account")) > 500 * MS
    assert total(rows_of(report, "holder", "sleep", "hold_lock")) > 500 * MS
    assert any("lack of permission" in each["text"] for each in report["trust"]["caveats"])


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_the_remedies_for_wakers_and_stacks_help(guest):
    def told(words, **who):
        guest.run(f"blip record --analysis waits -o /tmp/c {SMALL} -- sleep 0.1", **who)
        lines = caveat(guest, "switches", "/tmp/c").splitlines()
        guest.run("rm /tmp/c")
        return "".join(line for line in lines if words in line)

    def follow(remedy, words):
        guest.run(command_in(alternative_with(remedy, words)).removeprefix("sudo "))
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    assert "sudo" not in told("wake-ups")
    follow(told("only waits", user=True), "sysctl")
    assert not told("only waits", user=True)
    remedy = told("wake-ups", user=True)
    assert "`sudo mount" in remedy and "then record with sudo" in remedy
    follow(remedy, "mount -t")
    assert not told("wake-ups")
    remedy = told("wake-ups", user=True)
    assert "use sudo" in remedy and "mount" not in remedy


@pytest.mark.deep
@every_guest
@pytest.mark.guest(cpus=2, insmod=True)
def test_every_kernel(guest, host):
    find_causes(guest, host, "")
    waits.assert_hang_found(attach_to_hang(guest, host, "-p $(cat pid)"))


@pytest.mark.deep
@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
@pytest.mark.parametrize("source", ["timer", "driverless"])
def test_the_whole_system_a_cgroup_and_a_namespace(guest, host, source):
    guest.run(TRACEFS)
    find_causes(guest, host, f"--source {source} -a")
    guest.run("cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir box")
    attach_to_hang(guest, host, f"--source {source} -p $(cat pid)")
    guest.run("cat pid >/sys/fs/cgroup/box/cgroup.procs")
    _, report = record(guest, host,
                       f"--analysis waits {SMALL} --source {source} --cgroup box --duration 1s")
    waits.assert_hang_found(report)
    address = guest.run(f"unshare -pf --mount-proc blip record --analysis waits {SMALL} "
                        f"--source {source} -- {guest.program(CAUSES)} mutex 200").stdout
    waits.assert_mutex_found(host.report(*guest.on_host(CAUSES)), address.strip(), has_wakers=True)


@pytest.mark.deep
@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
def test_the_module_counts_the_switches_that_it_loses(guest, host):
    script = f"kill -STOP $PPID; {guest.program(CAUSES)} rally 20; kill -CONT $PPID; sleep 2"
    _, report = record(guest, host, "--analysis waits --source timer --buffer-size 64K",
                       f"sh -c '{script}'")
    assert report["switches"]["lost"] > 1000 and report["switches"]["lost_ns"] > 0
    assert total(rows_of(report, "sleep", "sleep")) > 1000 * MS


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
@pytest.mark.parametrize("command", [
    f"{RECORD} --source timer", f"unshare -pf --mount-proc {RECORD} --source driverless",
], ids=["the module", "driverless in a PID namespace"])
def test_threads_and_timers_are_named(guest, host, command):
    guest.run(OTHER_TRACEFS)
    report = report_on(guest, host, command, CALLS, 300)
    wakers.assert_calls_found(report, True)
    assert wakers.longest_blocks(report) == wakers.KINDS_AND_WAKERS


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_an_ordinary_user_gets_the_kinds(guest, host):
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    report = report_on(guest, host, "blip record --analysis waits", CALLS, 1500, user=True)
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
    guest.run(f"{OTHER_TRACEFS}; mknod /dev/slow b $(tr : ' ' </sys/block/nullb0/dev)")
    wakers.assert_calls_found(report_on(guest, host, command, CALLS, "300 /dev/slow"), True,
                              disk=("io", "[disk]"))
    wakers.assert_backends_lead(report_on(guest, host, command, LATCHES, 50))
