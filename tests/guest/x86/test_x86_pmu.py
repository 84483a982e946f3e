# SPDX-License-Identifier: GPL-2.0-only
"""Each source samples rightly on the emulated x86 PMUs, with the module that users get."""

import itertools

import pytest

from harness import abi, deep, guests, share
from harness.x86 import (ICELAKE, LOOP_LENGTH, PERF_RECORD, SKYLAKE, ZEN4, assert_one_to_three,
                         blip_shares, every_processor_and_kernel, exact, free_the_pmu, is_amd,
                         known)

SOURCES = ("pmu", "shared", "driverless")
WORK = "./ratio 30"
ROUNDS = 300_000

pytestmark = pytest.mark.usefixtures("ready")


@pytest.fixture
def ready(guest):
    guest.program("ratio")
    free_the_pmu(guest)
    guest.run("insmod blip.ko")


def record(guest, source, options):
    guest.run(f"blip record --source {source} {options}")
    info = guest.info()
    assert (info["source"], info["lost"]) == (source, 0)
    return info["events"]


@every_processor_and_kernel(ICELAKE)
def test_sources_follow_each_other_and_perf(guest):
    # Each of the four comes after each other one.
    order = "perf pmu shared driverless perf shared pmu driverless shared perf driverless pmu perf"
    assert len(set(itertools.pairwise(order.split()))) == 12
    for source in order.split():
        if source == "perf":
            guest.run(f"{PERF_RECORD} -a -e cycles:pp -e instructions -- ./ratio 1")
            continue
        is_precise = source != "pmu" or guest.spec.pmu != "skylake"
        # The CPUs take turns of 100 ms, for which a ring must hold the samples. The period is
        # fixed: on a busy host, the kernel would shorten it without end in pursuit of a rate.
        cycles = f"cycles{':p' * is_precise}:sa=700001"
        [event] = record(guest, source, f"-a -e {cycles} --stack-size 8192 -- {WORK}")
        assert_one_to_three(*blip_shares(guest, "-p", "ratio"))
        stacks = [stack for stack in guest.folded() if stack[-1] in ("light", "heavy")]
        assert event["exact_samples"] == event["samples"] * is_precise
        assert {(stack[1], stack[-2]) for stack in stacks} == {("_start", "main")}


@every_processor_and_kernel(ICELAKE, ZEN4)
def test_pmu_keeps_the_rules_and_restores_every_register(guest):
    guest.run(f"{PERF_RECORD} -a -e cycles:pp -e branches -- ./ratio 1")
    before = guest.pmu("registers")
    guest.pmu("broken-rules")
    for options in "-a", "-e cycles,instructions,branches:u", "-a -e ref-cycles":
        record(guest, "pmu", f"{options} -- ./ratio 5")
        assert guest.pmu("registers") == before
    assert guest.pmu("broken-rules") == ""


@guests(ZEN4, deep=[ICELAKE, SKYLAKE])
def test_shared_keeps_the_rules_over_many_switches(guest):
    record(guest, "shared", "-e cycles:p:sa=20000 -- "
                            "taskset -c 0 perf bench sched pipe -l 500 >/dev/null")
    assert guest.pmu("broken-rules") == ""


@guests(SKYLAKE)
def test_a_precise_event_that_is_rare_in_each_time_slice_is_sampled(guest):
    """The reader outside the target makes it leave the CPU after every byte."""
    guest.run("""mkfifo there back; (cat <there >back &)
        blip record --source shared -e branches:u:p:sa=1000 -- bash -c '
            exec 3>there 4<back; echo >&3; exec dd bs=1 count=5000 status=none <&4 >&3'""")
    [event] = guest.info()["events"]
    assert event["samples"] == pytest.approx(event["count"] / 1000, rel=0.05)


@guests(SKYLAKE, exact("zen4", "6.1", cpus=2), deep=[exact("icelake", "6.1", cpus=2)])
@pytest.mark.parametrize("source", SOURCES)
def test_counts_and_periods_are_exact(guest, source):
    """In real time these periods cost enough for the module to lengthen them on some machines."""
    known(guest, ROUNDS)
    periods = {"cycles:u": 100_000, "instructions:u": 210_000, "branches:u": 1_700}
    events = record(guest, source, "-e " + ",".join(f"{name}:sa={period}" for name, period in
                                                    periods.items()) + " -- ./known")
    counts = [ROUNDS * LOOP_LENGTH + 4] * 2 + [ROUNDS]
    for event, period, count in zip(events, periods.values(), counts):
        assert (event["count"], event["estimated"]) == (count, False)
        assert 0 <= event["count"] // period - event["samples"] < guest.spec.cpus


@guests(SKYLAKE, ZEN4)
def test_more_events_than_counters_take_turns(guest):
    counters = 6 if is_amd(guest) else 8
    names = [f"r{umask:02x}24" for umask in range(1, 2 * counters + 1)]
    events = record(guest, "pmu", f"-e {','.join(name + ':sa=200000' for name in names)} -- "
                                  "./ratio 100")
    assert sum(event["running_ns"] / event["enabled_ns"] for event in events) == \
        pytest.approx(counters, rel=0.01)
    assert all(event["estimated"] and event["samples"] for event in events)
    assert sum(event["weight"] for event in events) == \
        pytest.approx(sum(event["count"] for event in events), rel=0.1)


@guests(SKYLAKE, ICELAKE)
def test_events_get_a_counter_that_can_count_them(guest):
    names = ["MEM_LOAD_L3_MISS_RETIRED.LOCAL_DRAM", "MEM_LOAD_MISC_RETIRED.UC",
             "CYCLE_ACTIVITY.STALLS_MEM_ANY", "CYCLE_ACTIVITY.STALLS_L1D_MISS"]
    known(guest, ROUNDS)
    events = record(guest, "pmu", f"-e {','.join(name + ':u' for name in names)} -- ./known")
    # The model has one of any such event in four cycles.
    assert [event["count"] for event in events] == \
        [pytest.approx(ROUNDS * LOOP_LENGTH / 4, rel=0.001)] * len(names)


@guests(ZEN4)
@pytest.mark.guest(faults=["invalid=16", "skid=20", "late=5000"])
def test_ibs_beside_a_counter(guest):
    precise, plain = record(guest, "pmu", "-g -e cycles:u:p:sa=100000,instructions:u:sa=300000 "
                                          f"-- {WORK}")
    assert precise["exact_samples"] / precise["samples"] == pytest.approx(15 / 16, abs=0.02)
    assert plain["samples"] and not plain["exact_samples"]
    assert_one_to_three(*blip_shares(guest))
    # IBS samples every mode, so the module has to drop the kernel's share.
    assert precise["filtered"]
    assert not any("kernel" in name for name in guest.samples("--by", "module"))


@guests(ZEN4)
@pytest.mark.guest(faults=["discarded=50"])
def test_discarded_ops_do_not_enter_the_cycles_of_a_formula(guest):
    guest.run("blip record --analysis hotspots -- ./ratio 100")
    cycles, instructions = guest.info()["events"][:2]
    assert cycles["count"] == pytest.approx(instructions["count"], rel=0.01)


@pytest.mark.parametrize("guest, source", [(ICELAKE, "pmu"), (SKYLAKE, "shared")],
                         indirect=["guest"], ids=["icelake", "skylake"])
def test_precise_is_left_to_shared_before_ice_lake(guest, source):
    guest.run("blip record -e cycles:p -- true")
    assert guest.info()["source"] == guest.doctor()["checks"]["precise"]["detail"].split()[-1] \
        == source


@guests(ZEN4)
@pytest.mark.guest(faults=["defect=no-ibs-interrupt"])
def test_without_the_ibs_interrupt_the_default_is_a_counter(guest):
    [event] = record(guest, "pmu", f"-- {WORK}")
    assert event["samples"] and not event["precise"]


@pytest.mark.parametrize("guest, event, cause, source", [
    case({**processor, "faults": [f"defect={defect}"]}, event, cause, source,
         id=f"{processor['pmu']}-{defect}")
    for case, processor, tries_pmu in ((pytest.param, SKYLAKE, "-e cycles"),
                                       (deep, exact("icelake"), ""))
    for defect, event, cause, source in (
        ("not-counting", "", "do not count", "timer"),
        ("no-interrupt", "", "does not arrive", "timer"),
        ("firmware", tries_pmu, "the firmware", "shared"))], indirect=["guest"])
def test_auto_moves_on_from_a_broken_pmu(guest, event, cause, source):
    assert cause in guest.run(f"blip record {event} -- {WORK}").stderr
    assert guest.info()["source"] == source
    assert share(guest.samples(), "heavy") > 0.6


@guests(SKYLAKE)
@pytest.mark.parametrize("limit, least_seen", [
    (2000, 0.9), deep(500, 0.8), (250, 0.6)])
def test_shared_keeps_its_weights_under_the_kernels_limit(guest, limit, least_seen):
    """At 250, one sample in a tick, the kernel halts the counter after each: for half a tick."""
    known(guest, 30 * ROUNDS)
    guest.run(f"""cd /proc/sys/kernel
        echo 25 >perf_cpu_time_max_percent; echo {limit} >perf_event_max_sample_rate""")
    [event] = record(guest, "shared", "-F 10000 -e instructions:u -- ./known")
    instructions = 30 * ROUNDS * LOOP_LENGTH
    assert least_seen < event["weight"] / instructions <= 1
    assert event["samples"] > 0.35 * limit * instructions / 1e9
    assert "backed_off" in {loss["cause"] for loss in guest.info()["losses"]}


@guests(SKYLAKE, deep=[ICELAKE])
def test_a_period_shorter_than_the_handler_does_not_stop_the_sampling(guest):
    guest.run("""cd /proc/sys/kernel; echo 25 >perf_cpu_time_max_percent
        echo 10000000 >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent""")
    cases = [("pmu", "-e cycles:sa=2"), ("shared", "-e cycles:sa=2")]
    if guest.spec.pmu == "icelake":
        cases += [("pmu", "-e cycles:p:sa=3"), ("pmu", "-g -e cycles:p:sa=3")]
    for source, options in cases:
        [event] = record(guest, source, f"{options} -- {WORK}")
        assert event["weight"] == pytest.approx(event["count"], rel=0.1)


@guests(ICELAKE, deep=[{**SKYLAKE, "exact": False, "cpus": 2}, ZEN4])
@pytest.mark.guest(faults=["skid=23"])
def test_the_selftest_finds_the_planted_skid(guest):
    diagnosis = guest.doctor("--selftest")
    tests = diagnosis["selftests"]
    assert diagnosis["emulated"]
    for source in SOURCES:
        skid, precise = tests[source]["skid"], tests[source]["precise_skid"]
        assert (skid["median"], skid["percentile_90"]) == (23, 23)
        if (source, guest.spec.pmu) == ("pmu", "skylake") or is_amd(guest):
            assert precise["reason"]
        else:
            assert (precise["median"], precise["percentile_90"]) == (0, 0)


@guests(deep=[exact("zen4")])
def test_ibs_named_as_a_pmu_keeps_the_registers_of_a_sample_with_a_long_stack(guest):
    """Its driver makes registers up for `shared`, though nothing is precise."""
    abi.prepare(guest, load=False)
    ibs = int(guest.run("cat /sys/bus/event_source/devices/ibs_op/type").stdout)
    result = abi.record(guest, "shared", "dd if=/dev/zero of=/dev/null bs=1 count=60000",
                        abi.event((ibs, 0), 256000), follow=1, stack=8192, flags=abi.KERNEL_CHAIN)
    assert result["kernel"] > 100 and result["kernel_frames"][0] < result["kernel"] / 3
