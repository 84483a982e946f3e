# SPDX-License-Identifier: GPL-2.0-only
"""blip doctor on machines whose state is known."""

import pytest

from harness import guests


def available(diagnosis):
    return [name for name, source in diagnosis["sources"].items() if source["available"]]


@pytest.mark.guest(arch="x86_64", kernel="6.12")
def test_findings_follow_the_machine(guest):
    plain = guest.doctor()
    assert plain["emulated"] and available(plain) == ["driverless"]
    assert "blip-load" in plain["checks"]["module"]["remedy"]
    assert not plain["checks"]["pmu"]["ok"] and not plain["checks"]["precise"]["ok"]
    assert all(plain["checks"][name]["ok"] for name in
               ("permissions", "kernel_symbols", "secure_boot", "lockdown", "io_uring"))

    guest.run("""
        insmod blip.ko
        cd /proc/sys/kernel; echo 3 >perf_event_paranoid; echo 2 >io_uring_disabled
        mountpoint -q /sys/kernel/security || mount -t securityfs none /sys/kernel/security
        echo integrity >/sys/kernel/security/lockdown""")
    root = guest.doctor()
    assert root["checks"]["module"]["ok"] and "timer" in available(root)
    assert "io_uring_disabled=0" in root["checks"]["io_uring"]["remedy"]
    assert "integrity" in root["checks"]["lockdown"]["detail"]

    user = guest.doctor(user=True)
    assert available(user) == []
    assert "sudo" in user["checks"]["module"]["remedy"]
    assert "perf_event_paranoid is 3" in user["checks"]["permissions"]["detail"]
    assert not user["checks"]["kernel_symbols"]["ok"]
    assert "nothing to test" in guest.blip("doctor", "--selftest", user=True, status=1).stderr


@guests({}, deep=[{"stock": True}])
@pytest.mark.guest(arch="arm64", exact=True, insmod=True)
def test_selftest_on_the_emulated_pmu(guest):
    diagnosis = guest.doctor("--selftest")
    tests = diagnosis["selftests"]
    counter = tests["shared" if guest.spec.stock else "pmu"]
    assert list(tests) == available(diagnosis) and len(tests) >= 3
    assert all(test["share"] == pytest.approx(0.75, abs=0.03) for test in tests.values())
    assert counter["event"] == "cycles" and counter["skid"]["reason"]  # it counts no branches
    # In this guest a nanosecond is an instruction, and the bare interrupt takes some 500.
    assert 400 < counter["cost_ns"] < 2500
    assert counter["cost_ns"] < tests["driverless"]["cost_ns"]
