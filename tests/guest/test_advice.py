# SPDX-License-Identifier: GPL-2.0-only
"""A refusal advises what can help, and never what was done or tried already."""

import pytest

from harness.guest import LOCK_DOWN

free = pytest.mark.guest(exact=True, insmod=True)
stock = pytest.mark.guest(exact=True, stock=True, insmod=True)

NO_CAPABILITIES = "setpriv --bounding-set=-all"
OWN_NAMESPACE = "unshare --map-root-user"


def said(guest, options, status=0, under="", **keywords):
    return guest.run(f"{under} blip record {options} -- true", status=status, **keywords).stderr


def doctor_advice(guest, **keywords):
    """By the name of the check or the source."""
    found = guest.doctor(**keywords)
    return ({name: check["remedy"] or "" for name, check in found["checks"].items()} |
            {f"source {name}": source["reason"] or "" for name, source in found["sources"].items()})


@stock
def test_no_source_is_advised_that_was_tried(guest):
    for options in "", "-e cpu-clock":
        notice = said(guest, options)
        assert "source shared (not pmu: " in notice and "--source" not in notice
    refusal = said(guest, "-e cycles:p", 1)
    assert "no source can record this" in refusal and "--source" not in refusal
    assert "--source" not in " ".join(doctor_advice(guest).values())


@free
def test_a_named_source_is_told_one_that_works(guest):
    for named, events, other in [("pmu", "page-faults", "shared"), ("shared", "cycles", "pmu"),
                                 ("timer", "cycles", "pmu"), ("driverless", "cycles", "pmu")]:
        assert said(guest, f"--source {named} -e {events}", 1).endswith(f"--source {other}\n")
        said(guest, f"--source {other} -e {events}")
    assert "--source" not in said(guest, "--source shared -e cycles:p", 1)
    assert "--source shared without --take-pmu" in said(
        guest, "--source pmu --take-pmu -e page-faults", 1)


@free
def test_privileges_are_advised_to_those_who_lack_them(guest):
    guest.run("cd /proc/sys/kernel; echo 2 >perf_event_paranoid; echo 1 >kptr_restrict")
    for who, wanted, unwanted in [
            ({"user": True}, ["sudo", "CAP_PERFMON"], ["outside"]),
            ({"under": NO_CAPABILITIES}, ["CAP_PERFMON"], ["sudo", "root", "outside"]),
            ({"under": OWN_NAMESPACE}, ["outside"], ["sudo", "root", "CAP_PERFMON"])]:
        advice = doctor_advice(guest, **who)
        for text in (said(guest, "--source pmu", 1, **who), said(guest, "-a", 1, **who),
                     advice["module"], advice["permissions"]):
            assert all(word in text for word in wanted), text
            assert not any(word in text for word in unwanted), text
        assert "perf_event_paranoid=1" in advice["permissions"]
        assert "kptr_restrict" not in advice["kernel_symbols"]
        for text in (said(guest, "-e cpu-clock", **who), said(guest, "-e cpu-clock:k", 1, **who),
                     advice["kernel_symbols"]):
            assert ("sudo" in text) == ("user" in who), text


@free
def test_root_under_lockdown_is_not_sent_to_sudo(guest):
    guest.run(LOCK_DOWN)
    notice = said(guest, "")
    assert "user code only" in notice and "lockdown" in notice and "sudo" not in notice


@free
def test_the_module_is_advised_only_while_it_is_missing(guest):
    guest.run("rm /dev/blip; mknod /dev/blip c 10 7")
    assert "anew" in said(guest, "--source pmu", 1)
    assert not [text for text in doctor_advice(guest).values()
                if "blip-load" in text or "load the module" in text or "virtual PMU" in text]

    guest.run("rmmod blip; echo 2 >/proc/sys/kernel/perf_event_paranoid")
    advice = doctor_advice(guest)
    assert "blip-load" in advice["module"] and advice["pmu"] == "load the module"
    assert "sudo" not in said(guest, "--source pmu", 1) + advice["module"]
    assert "sudo blip-load" in said(guest, "--source pmu", 1, user=True)


@free
def test_the_least_rings_are_not_advised_to_shrink(guest):
    guest.run("rmmod blip; insmod blip.ko ring_memory_mib=1")
    refusal = said(guest, "--source pmu", 1,
                   under="blip record -o outer --source timer --buffer-size 1M --")
    assert "ring_memory_mib" in refusal and "--buffer-size" not in refusal
    assert "lower --buffer-size" in said(guest, "--source pmu --buffer-size 4M", 1)


@stock
def test_a_boot_option_that_was_given_is_not_advised(guest):
    for options, is_given in [("quiet initcall_blacklist=other,armv8_pmu_driver_init ro", True),
                              ("initcall_blacklist=armv8_pmu_driver_init", True),
                              ("initcall_blacklist=armv8_pmu_driver_init2", False),
                              ("initcall_blacklist=other x=armv8_pmu_driver_init", False)]:
        guest.run(f"echo {options} >cmdline; mount --bind cmdline /proc/cmdline")
        refusal = said(guest, "--source pmu", 1)
        assert ("initcall_blacklist" not in refusal) == is_given == ("/proc/interrupts" in refusal)
        guest.run("umount /proc/cmdline")


@pytest.mark.guest(arch="x86_64", pmu="icelake", stock=True, cpus=2, insmod=True)
def test_take_pmu_is_advised_only_against_the_watchdog(guest):
    notice = said(guest, "")
    assert "source shared (not pmu: the NMI watchdog" in notice and "add --take-pmu" in notice
    assert "--source" not in notice
    assert said(guest, "--source pmu", 1).endswith("use --source shared\n")

    perf = "perf stat -a -o counts -e cycles --"
    taken = said(guest, "--take-pmu", under=perf)
    guest.run("echo 0 >/proc/sys/kernel/nmi_watchdog")
    for notice in taken, said(guest, "", under=perf):
        assert "source shared (not pmu: perf" in notice
        assert "--take-pmu" not in notice and "watchdog" not in notice
