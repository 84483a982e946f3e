# SPDX-License-Identifier: GPL-2.0-only
"""The pmu source on arm64 machines unlike the usual guest: with ACPI, or with SMT."""

import re

import pytest

from harness import heavy_share

pytestmark = pytest.mark.deep

DRIVER_OFF = "initcall_blacklist=armv8_pmu_driver_init"
OLYMPUS = "cortex-a72,midr=0x4e0f0100"


def refusal(guest, *options):
    return guest.blip("record", "--source", "pmu", *options, "--", "true", status=1).stderr


def assert_pmu_records(guest):
    guest.blip("record", "--source", "pmu", "--", guest.program("ratio"), 300)
    samples = guest.samples()
    assert heavy_share(samples) == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_the_advised_boot_option_frees_the_pmu_under_acpi(boot, kernel):
    options = {"kernel": kernel, "acpi": True, "stock": True, "insmod": True}
    advised = re.search(r"boot with (\S+)\.", refusal(boot(**options)))[1]
    assert (advised == DRIVER_OFF) == (kernel != "6.1")
    assert_pmu_records(boot(**options, append=advised))


def test_half_of_the_boot_option_is_told_the_rest(boot):
    message = refusal(boot(kernel="6.1", acpi=True, insmod=True))
    assert "add arm_pmu_acpi_init" in message and "armv8_pmu_driver_init" not in message
    assert "--source shared" not in message


@pytest.mark.parametrize("machine, has_cycle_counter", [
    ({"cpus": 2}, True),
    ({"cpus": 2, "threads": 2}, False),
    ({"cpu_model": OLYMPUS}, False),
], ids=["plain", "smt", "olympus"])
def test_a_cycle_counter_that_runs_in_idle_is_avoided(boot, machine, has_cycle_counter):
    """QEMU's counters all count alike. Only the cycle counter takes a period of 2^31, though."""
    guest = boot(**machine, insmod=True)
    long_period = guest.run(f"blip record --source pmu -e cycles:sa={2**31} -- true",
                            status=0 if has_cycle_counter else 1)
    assert has_cycle_counter or f"sa={2**31 - 1} or less" in long_period.stderr
    assert_pmu_records(guest)
