# SPDX-License-Identifier: GPL-2.0-only
"""blip under a hypervisor that traps and filters the PMU, and on a host that runs KVM guests."""

import pytest

from harness import deep, guests
from harness.abi import CYCLES, HW_CYCLES, KERNEL, KVM_OWNS, PRECISE, USER, event, prepare, record
from harness.x86 import (SKYLAKE, ZEN4, assert_one_to_three, blip_shares, exact, free_the_pmu,
                         is_amd, known)

OTHER_EVENTS = [event((4, umask << 8 | 0x24), 10**9) for umask in range(1, 6)]
BATCHING = exact("icelake", "6.1", stock=True)
NEWEST_ZEN4 = {"pmu": "zen4", "kernel": "newest", "cpus": 2, "stock": True}


@guests(SKYLAKE, deep=[exact("icelake"), exact("zen4")])
@pytest.mark.guest(faults=["access-ns=2000"])
def test_the_limit_holds_when_each_access_costs_2_us(guest):
    """Without the kernel's own limit, which would cover for the module's with shared."""
    prepare(guest)
    free_the_pmu(guest)
    known(guest, 1_000_000)
    cycles = (4, 0x76 if is_amd(guest) else 0x3c)
    cases = [("pmu", cycles, 0, [], {}), ("pmu", cycles, 0, [], {"stack": 8192}),
             ("pmu", cycles, 0, OTHER_EVENTS, {}), ("shared", HW_CYCLES, 0, [], {}),
             ("shared", HW_CYCLES, PRECISE, [], {})]
    if is_amd(guest):
        cases.append(("pmu", cycles, PRECISE, [], {}))
    if guest.spec.pmu == "icelake":
        cases.append(("pmu", cycles, PRECISE, [], {"stack": 8192}))
    guest.run("cd /proc/sys/kernel; echo 25 >perf_cpu_time_max_percent; "
              "echo 10000000 >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent")

    def added_ns(source, *events, **options):
        """By a second and a third run, so that the 4 ms before the first back-off are left out."""
        one, three = (record(guest, source, f"sh -c '{'./known; ' * runs}'", *events, **options)
                      for runs in (1, 3))
        assert source == "timer" or three["backed_off"]
        return three["elapsed_ns"] - one["elapsed_ns"]

    alone_ns = added_ns("timer", period=10**10)
    for source, code, flags, others, options in cases:
        first = event(code, 12_000, 0, USER | KERNEL | flags)
        taken = 1 - alone_ns / added_ns(source, first, *others, **options)
        assert 0.08 < taken < 0.25, (source, flags, others, options)


@guests(SKYLAKE)
@pytest.mark.guest(faults=["access-ns=5000"], insmod=True)
def test_the_warning_knows_what_a_sample_costs(guest):
    for source in "pmu", "shared":
        assert "distorts the run" in guest.run(f"blip record --source {source} -- true").stderr


@guests(SKYLAKE)
@pytest.mark.guest(faults=["cold=10"], insmod=True)
@pytest.mark.parametrize("source", ["pmu", "shared"])
def test_slow_first_interrupts_do_not_lower_the_rate(guest, source):
    known(guest, 500_000)
    guest.run(f"blip record --source {source} -e cycles:u:sa=50000 -- ./known")
    info = guest.info()
    assert (info["samples"], info["throttled"]) == (1000, 0)


@pytest.mark.parametrize("processor, denied, events, source", [
    (SKYLAKE, ["fixed1"], "", "pmu"), (SKYLAKE, ["fixed1", "r003c"], "", "timer"),
    (BATCHING, ["fixed1"], "", "pmu"),
    deep(BATCHING, ["fixed1", "r003c"], "", "timer"), deep(BATCHING, ["r003c"], "", "pmu"),
    deep(SKYLAKE, ["r003c"], "", "shared"), deep(SKYLAKE, ["r003c"], "-e cycles", "pmu"),
    deep(SKYLAKE, ["fixed0"], "-e instructions", "pmu"),
    deep(BATCHING, ["fixed0"], "-e instructions:p", "pmu")])
def test_a_filtered_counter_is_not_used(boot, processor, denied, events, source):
    guest = boot(**processor, faults=[f"filter={name}" for name in denied], insmod=True)
    free_the_pmu(guest)
    guest.run(f"blip record {events} -- {guest.program('ratio')} 30")
    assert guest.info()["source"] == source
    assert_one_to_three(*blip_shares(guest))


@guests(SKYLAKE)
@pytest.mark.guest(faults=["filter=fixed2", "filter=r003c"], insmod=True)
def test_only_an_event_without_a_working_counter_is_refused(guest):
    guest.run("blip record --source pmu -e cycles,branches -- true")
    assert all(event["count"] for event in guest.info()["events"])
    refusal = guest.run("blip record --source pmu -e cycles,ref-cycles -- true", status=1).stderr
    assert "do not count" in refusal


@guests(SKYLAKE)
@pytest.mark.guest(faults=["defect=not-counting"])
def test_driverless_takes_cpu_time_where_cycles_are_filtered(guest):
    guest.run(f"blip record -- {guest.program('ratio')} 30")
    assert guest.info()["events"][0]["name"] == "cpu-clock"
    assert_one_to_three(*blip_shares(guest))


@guests(ZEN4)
@pytest.mark.guest(insmod=True)
def test_a_kvm_guests_addresses_are_not_taken_for_the_hosts(guest):
    free_the_pmu(guest)
    guest.load("kvm-amd")
    for options in "pmu -e cycles:p", "pmu -e cycles", "shared -e cycles:p":
        guest.run(f"blip record --source {options} -- {guest.program('x86/kvm_guest')} 500")
        assert blip_shares(guest, "--by", "module")[0]["[guest]"] > 0.7, options


@pytest.fixture
def mediated(guest):
    free_the_pmu(guest)
    prepare(guest)
    guest.program("ratio")
    guest.program("x86/kvm_guest")
    guest.load("kvm-amd", "enable_mediated_pmu=1")
    assert guest.run("cat /sys/module/kvm_amd/parameters/enable_mediated_pmu").stdout == "Y\n"
    return guest


@guests(deep=[NEWEST_ZEN4])
def test_pmu_and_a_guest_with_the_whole_pmu_exclude_each_other(mediated):
    cycles = event((4, 0x76), 100_000, 0, USER | KERNEL | CYCLES)
    assert record(mediated, "pmu", "sh -c '! ./kvm_guest 100 >/dev/null 2>error'", cycles)["stored"]
    assert "the CPU: Device or resource busy" in mediated.run("cat error").stdout

    mediated.run("mkfifo ready; ./kvm_guest 600000 >ready & read line <ready")
    assert record(mediated, "pmu", "true", cycles)["refusal"] == KVM_OWNS


@guests(deep=[NEWEST_ZEN4])
def test_guests_with_the_whole_pmu_run_beside_the_other_sources(mediated):
    assert "not pmu: KVM" in mediated.run("blip record -e cycles -- ./kvm_guest 100").stderr
    mediated.run("mkfifo ready; ./kvm_guest 600000 >ready & read line <ready")
    for source in "shared", "driverless":
        mediated.run(f"blip record -a --source {source} -e cycles -- ./ratio 60")
        assert_one_to_three(*blip_shares(mediated, "-p", "ratio"))
        assert "KVM guests was not sampled" in mediated.blip("report").stdout
