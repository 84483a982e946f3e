# SPDX-License-Identifier: GPL-2.0-only
"""The module through /dev/blip alone, with abi_record.c checking the form of every record."""

import errno

import pytest

from harness import both_arches, every_guest, guests
from harness.abi import (ARM_CYCLES, ARM_INSTRUCTIONS, BAD_PERIOD, CHILDREN, CONTEXT_SWITCHES,
                         CPU_CLOCK, CUT_FAULT, CUT_LIMIT, CUT_REQUEST, CUT_RING, CUT_UNKNOWN_TOP,
                         CYCLES, CYCLE_COUNTER, DITHER, HW_CYCLES, HW_INSTRUCTIONS, IDLE, KERNEL,
                         KERNEL_CHAIN, KERNEL_OWNS, LOCKDOWN, MIB, NOT_PRECISE, NO_COUNTER,
                         NO_EVENT, NO_PMU, PAGE_FAULTS, PRECISE, USER, USER_CHAIN, WHOLE,
                         WHOLE_STACK, event, prepare, record, spin32, usual)
from harness.guest import CPU1_ONLINE, LOCK_DOWN, RATE_LIMIT

# In an exact guest a cycle is a nanosecond, so each of these counts nanoseconds.
EXACT_SOURCES = [("pmu", ARM_CYCLES, False), ("timer", CPU_CLOCK, False),
                 ("shared", HW_CYCLES, True), ("shared", CPU_CLOCK, True)]


def sources(guest):
    direct = guest.arch == "arm64" and not guest.spec.stock
    return ["timer", "shared"] + ["pmu"] * direct


@pytest.fixture(params=EXACT_SOURCES, ids=lambda param: f"{param[0]}-{param[1][0]}")
def exact(request, boot):
    source, code, stock = request.param
    return prepare(boot(exact=True, stock=stock)), source, code


@every_guest
@pytest.mark.guest(cpus=2, insmod=True)
def test_misuse_is_harmless(guest):
    program = guest.program("module/abi_misuse")
    for source in sources(guest):
        guest.run([program, source])
    guest.run("rmmod blip")


@pytest.mark.guest(exact=True, insmod=True)
def test_the_capability_guards_the_device(guest):
    assert "not permitted" in guest.run("exec 3<>/dev/blip", user=True, status=None).stderr
    guest.run("setpriv --reuid 1000 --inh-caps +perfmon --ambient-caps +perfmon"
              " sh -c 'exec 3<>/dev/blip'")


@pytest.mark.guest(exact=True)
def test_bad_parameters_are_refused(guest):
    for parameter in ("max_stack_size=1", "max_stack_size=4000000000", "max_cpu_percent=0"):
        assert guest.run(f"insmod blip.ko {parameter}", status=None).status


def test_samples_add_up_to_the_elapsed_time(exact):
    guest, source, code = exact
    fixed = record(guest, source, "./target spin 60", event(code, 50000))
    assert set(fixed["periods"]) == {50000}
    assert fixed["fired"] * 50000 == pytest.approx(fixed["elapsed_ns"], rel=0.02)
    assert fixed["count"] == pytest.approx(fixed["elapsed_ns"], rel=0.02)
    assert fixed["lost"] == fixed["backed_off"] == 0

    dithered = record(guest, source, "./target spin 60",
                      event(code, 50000, flags=USER | KERNEL | DITHER))
    assert 4 <= len(dithered["periods"]) <= 8
    assert all(period == pytest.approx(50000, rel=0.25) for period in dithered["periods"])
    assert dithered["weight"] / dithered["stored"] == pytest.approx(50000, rel=0.02)
    assert dithered["weight"] == pytest.approx(dithered["elapsed_ns"], rel=0.02)

    idle = record(guest, source, "sleep 0.1", event(code, 250000))
    assert idle["idle"] > 380 and idle["stored"] < 40
    assert record(guest, source, "sleep 0.1", event(code, 250000), flags=IDLE)["stored"] > 380

    for flags, kernel_share in ((USER, 0), (KERNEL, 1)):
        one_mode = record(guest, source, "./target slices 20", event(code, 50000, flags=flags))
        assert one_mode["stored"] > 20 and one_mode["kernel"] == kernel_share * one_mode["stored"]


def test_only_the_target_is_interrupted(exact):
    guest, source, code = exact
    guest.run("./target spin 100000 >/dev/null 2>&1 &")
    result = record(guest, source, "./target spin 40", event(code, 100000), follow=1)
    assert result["elapsed_ns"] > 90e6
    assert set(result["pids"]) == {result["pid"]}
    assert result["fired"] == result["stored"] == pytest.approx(415, abs=20)


def test_short_time_slices_keep_their_period(exact):
    guest, source, code = exact
    result = record(guest, source, "./target slices 60", event(code, 500000), follow=1)
    assert set(result["pids"]) == {result["pid"]}
    assert result["weight"] == pytest.approx(60e6, rel=0.1)


@guests({"kernel": "6.12"}, {"stock": True})
@pytest.mark.guest(exact=True)
def test_the_period_adapts_to_a_frequency(guest):
    source, code = ("shared", HW_CYCLES) if guest.spec.stock else ("pmu", ARM_CYCLES)
    prepare(guest)
    measured = record(guest, source, "./target spin 50",
                      event(code, frequency=4000, flags=USER | KERNEL | CYCLES), follow=1)
    assert all(period == pytest.approx(250000, rel=0.04) for period in measured["periods"])
    for first_guess in (0, 4000000):
        result = record(guest, source, "./target spin 200", event(code, first_guess, 10000),
                        follow=1)
        assert usual(result["periods"]) == pytest.approx(100000, rel=0.05)
        assert result["weight"] == pytest.approx(result["count"], rel=0.02)


@pytest.mark.guest(exact=True)
def test_a_period_of_one_backs_off(guest):
    result = record(prepare(guest), "pmu", "./target spin 100", event(ARM_CYCLES, 1))
    assert result["backed_off"] > 0
    assert 2048 <= usual(result["periods"]) <= 8192
    assert result["weight"] == pytest.approx(result["count"], rel=0.15)

    fast = record(guest, "pmu", "./target spin 50", event(ARM_CYCLES, 5000))
    assert fast["backed_off"] == fast["lost"] == 0 and fast["wakeups"] <= 2

    dear = record(guest, "pmu", "./target deep 100", event(ARM_CYCLES, 30000), stack=WHOLE_STACK,
                  ring=8 * MIB)
    assert dear["backed_off"] > dear["stored"]
    assert dear["weight"] == pytest.approx(dear["count"], rel=0.05)


@pytest.mark.guest(exact=True)
def test_a_back_off_is_counted_up_to_the_last_sample(guest):
    prepare(guest)
    for milliseconds in 30, 31, 32:
        result = record(guest, "pmu", f"./target spin {milliseconds}", event(ARM_CYCLES, 2000),
                        follow=1)
        assert result["backed_off"] == result["weight"] // 2000 - result["stored"] > 0


@both_arches
@pytest.mark.guest(cpus=2)
def test_the_machine_survives_the_worst_request(guest):
    storm = "sh -c 'for i in $(seq 10); do ./target execs 1 & done; wait'"
    prepare(guest)
    for source, events in (("timer", [event(CPU_CLOCK, 1000)] * 32),
                           ("shared", [event(CPU_CLOCK, 10000), event(PAGE_FAULTS, 1),
                                       event(CONTEXT_SWITCHES, 1)]),
                           ("pmu", [event(ARM_CYCLES, 1)] * 9)):
        if source in sources(guest):
            result = record(guest, source, storm, *events, stack=WHOLE_STACK,
                            flags=KERNEL_CHAIN | USER_CHAIN)
            assert result["stored"]
            assert source == "shared" or result["backed_off"]


@pytest.mark.guest(exact=True, stock=True)
def test_the_kernels_throttling_is_counted(guest):
    prepare(guest).run(f"echo 5000 >{RATE_LIMIT}")
    for code in (HW_CYCLES, CPU_CLOCK):
        result = record(guest, "shared", "./target spin 100", event(code, 50000), follow=1)
        assert result["stored"] == pytest.approx(500, rel=0.15)
        assert result["stored"] + result["kernel_throttled"] == pytest.approx(2000, rel=0.1)


@guests({"stock": False}, {"stock": True})
@pytest.mark.guest(exact=True)
def test_two_events_have_their_own_periods(guest):
    source, cycles, instructions = (("shared", HW_CYCLES, HW_INSTRUCTIONS) if guest.spec.stock else
                                    ("pmu", ARM_CYCLES, ARM_INSTRUCTIONS))
    # In an exact guest, the interrupt of an event counter waits for the next tick.
    often, seldom = record(prepare(guest), source, "./target spin 150", event(cycles, 1000000),
                           event(instructions, 7000000), follow=1)["events"]
    assert often["count"] == pytest.approx(seldom["count"], rel=0.001)
    assert often["stored"] == often["count"] // 1000000 == pytest.approx(150, abs=3)
    assert seldom["stored"] == seldom["count"] // 7000000 == 21


@pytest.mark.guest(exact=True)
def test_counters_are_assigned_under_constraints(guest):
    prepare(guest)
    # First fit would give the first event the counter that the second needs.
    fitting = record(guest, "pmu", "./target spin 30", event(ARM_CYCLES, 10**7, counters=0b11),
                     event(ARM_INSTRUCTIONS, 10**7, counters=0b10), follow=1)
    for one in fitting["events"]:
        assert one["running_ns"] == one["enabled_ns"] == pytest.approx(one["count"], rel=0.01)

    three = [event(ARM_CYCLES, period, counters=CYCLE_COUNTER) for period in (10**5, 10**6, 70001)]
    for command in ("./target spin 120", "./target slices 120"):
        for one in record(guest, "pmu", command, *three, follow=1)["events"]:
            assert one["running_ns"] == pytest.approx(one["enabled_ns"] / 3, rel=0.1)
            assert one["weight"] == pytest.approx(one["running_ns"], rel=0.05)


@pytest.mark.guest(exact=True, stock=True)
def test_shared_reports_the_kernels_multiplexing(guest):
    result = record(prepare(guest), "shared", "./target spin 250",
                    *[event(HW_CYCLES, 10**7)] * 14, follow=1)
    for one in result["events"]:
        assert one["running_ns"] == pytest.approx(one["enabled_ns"] / 2, rel=0.2)
        assert one["count"] == pytest.approx(one["running_ns"], rel=0.1)


@pytest.mark.guest(exact=True)
def test_shared_samples_software_events(guest):
    switches, faults = record(prepare(guest), "shared", "./target slices 20",
                              event(CONTEXT_SWITCHES, 10), event(PAGE_FAULTS, 1), follow=1,
                              stack=4096, flags=KERNEL_CHAIN)["events"]
    assert switches["stored"] == switches["count"] // 10 > 30
    assert faults["stored"] == faults["count"] > 30


def test_refusals_give_their_reason(boot):
    def refusal(guest, source, *events):
        return record(guest, source, "true", *events)["refusal"]

    free = prepare(boot(exact=True))
    assert refusal(free, "shared", event(HW_CYCLES, 10**6)) == NO_PMU
    assert refusal(free, "pmu", event((4, 0x10), 1000)) == NO_EVENT
    assert refusal(free, "pmu", event(ARM_CYCLES, 1000, counters=1 << 30)) == NO_COUNTER
    assert refusal(free, "pmu", event(ARM_CYCLES, 2**40, counters=1)) == BAD_PERIOD
    assert refusal(free, "timer", event(HW_CYCLES, 10**6)) == NO_EVENT
    free.run(LOCK_DOWN)
    locked = record(free, "pmu", "true")
    assert (locked["refusal"], locked["errno"]) == (LOCKDOWN, errno.EPERM)
    user_only = record(free, "timer", "./target slices 50", event(CPU_CLOCK, 250000, flags=USER))
    assert user_only["filtered"] and not user_only["kernel"]

    stock = prepare(boot(exact=True, stock=True))
    assert refusal(stock, "pmu") == KERNEL_OWNS
    assert refusal(stock, "shared", event(HW_CYCLES, 10**6, flags=USER | PRECISE)) == NOT_PRECISE


@pytest.mark.deep
@pytest.mark.guest(cpu_model="cortex-a72,pmu=off")
def test_a_processor_without_a_pmu_is_refused(guest):
    assert record(prepare(guest), "pmu", "true")["refusal"] == NO_PMU


@guests({"kernel": "6.1"}, {"kernel": "6.12"}, {"arch": "x86_64", "kernel": "6.12"},
        deep=[{"arch": "x86_64", "kernel": "6.1"}])
@pytest.mark.guest(exact=True)
def test_snapshots_end_where_they_should(guest):
    def snapshots(case, stack=WHOLE_STACK, ms=15, **options):
        result = record(guest, sources(guest)[-1], f"./target {case} {ms}", follow=1, stack=stack,
                        **{"ring": 8 * MIB, **options})
        return {key: usual(result[key]) for key in ("cuts", "stack_kib", "extents")}, result

    def cut_and_size(*args, **options):
        typical = snapshots(*args, **options)[0]
        return typical["cuts"], typical["stack_kib"]

    prepare(guest)
    assert cut_and_size("spin") == (WHOLE, 0)
    assert cut_and_size("dense", stack=3072) == (CUT_REQUEST, 3)
    assert cut_and_size("fiber") == (CUT_FAULT, 0)
    assert cut_and_size("fiber_in_heap") == (CUT_UNKNOWN_TOP, 64)
    for case, least_kib, extents in (("deep", 312, 1), ("sparse", 512, 2), ("thread", 512, 2)):
        result = snapshots(case, ms=20)[1]
        assert set(result["cuts"]) == {WHOLE}
        assert least_kib <= max(result["stack_kib"]) <= 2 * least_kib + 2
        assert extents in result["extents"]

    short = snapshots("deep", ms=20, ring=65536)[1]
    assert short["cuts"][CUT_RING] and max(short["stack_kib"]) < 64
    assert usual(snapshots("wild_stack_pointers")[1]["extents"]) == 0
    assert usual(snapshots("wrapping_stack")[1]["extents"]) == 0

    calls = snapshots("system_calls", flags=KERNEL_CHAIN)[1]
    assert calls["kernel"] > calls["stored"] / 2 and 3 <= usual(calls["kernel_frames"]) <= 12
    assert calls["cuts"][WHOLE] > 0.9 * calls["stored"]

    execs = snapshots("execs", ms=40)[1]
    assert execs["register_sets"][0] > 10 and not execs["stale_registers"]

    chains = record(guest, "timer", "./target deep 20", follow=1, flags=USER_CHAIN, ring=8 * MIB)
    assert 20001 <= max(chains["user_frames"]) <= 20010 and set(chains["extents"]) == {0}

    guest.run("rmmod blip && insmod blip.ko max_stack_size=65536")
    assert cut_and_size("deep", ms=20) == (CUT_LIMIT, 64)


@both_arches
@pytest.mark.guest(exact=True)
def test_32_bit_tasks_have_their_own_registers(guest):
    register_set = spin32(guest)
    result = record(prepare(guest), "timer", "./spin32", follow=1, stack=WHOLE_STACK,
                    flags=USER_CHAIN)
    assert usual(result["register_sets"]) == register_set and usual(result["cuts"]) == WHOLE


@pytest.mark.guest(exact=True)
def test_a_stalled_reader_is_told_what_it_lost_and_when(guest):
    result = record(prepare(guest), "pmu", "./target spin 100", event(ARM_CYCLES, 20000), follow=1,
                    ring=65536, stall=1)
    assert result["stored"] == pytest.approx(65536 / 40, rel=0.01)
    assert result["stored"] + result["lost"] == result["fired"] == pytest.approx(5050, rel=0.02)
    assert result["last_lost_ns"] - result["first_lost_ns"] == pytest.approx(
        result["lost"] * 20000, rel=0.02)

    drained = record(guest, "pmu", "./target spin 100", event(ARM_CYCLES, 20000), ring=65536)
    assert drained["lost"] == 0 and 5 <= drained["wakeups"] <= 7


@both_arches
@pytest.mark.guest(cpus=2)
def test_targets(guest):
    source = sources(prepare(guest))[-1]
    family = "sh -c './target spin 50; ./target spin 50; true'"
    alone = record(guest, source, family, follow=1)
    assert set(alone["pids"]) <= {alone["pid"]}
    assert len(record(guest, source, family, follow=1, flags=CHILDREN)["pids"]) in (2, 3)

    one_cpu = record(guest, source, "taskset 2 ./target spin 50", cpu=1)
    assert set(one_cpu["cpus"]) == {1}

    pid = int(guest.run("mkfifo go; ./target late_thread 50 <>go >/dev/null 2>&1 & echo $!").stdout)
    wait = f"sh -c 'echo >go; while grep -qs \"^State:.[RSD]\" /proc/{pid}/status; do :; done'"
    attached = record(guest, source, wait, pid=pid)
    assert set(attached["pids"]) == {pid} and len(attached["tids"].keys() - {pid}) == 1

    guest.run("mkdir -p /sys/fs/cgroup/a/b")
    join = "echo $$ >/sys/fs/cgroup/a/b/cgroup.procs"
    grouped = record(guest, source, f"sh -c './target spin 50; {join}; exec ./target spin 50'",
                     cgroup="/sys/fs/cgroup/a")
    assert set(grouped["pids"]) == {grouped["pid"]}

    guest.run("./target spin 100000 >/dev/null 2>&1 &")
    inside = record(guest, source, "./target spin 100", prefix="unshare --pid --fork")
    assert inside["pid"] == 2 and {0, 2} <= set(inside["pids"]) <= {0, 1, 2}


@guests({}, {"arch": "x86_64"}, deep=[{"kernel": "6.12"}, {"kernel": "6.12", "stock": True}])
@pytest.mark.guest(cpus=2)
def test_cpus_may_come_and_go(guest):
    cycle = f"echo 1 >{CPU1_ONLINE}; echo 0 >{CPU1_ONLINE}; echo 1 >{CPU1_ONLINE}"
    prepare(guest)
    for source in sources(guest):
        events = [event(HW_CYCLES, 250000)] * (source == "shared" and guest.spec.stock)
        guest.run(f"echo 0 >{CPU1_ONLINE}")
        result = record(guest, source, f"sh -c '{cycle}; exec taskset 2 ./target spin 100'",
                        *events, follow=1)
        assert result["cpus"][1] > 20
        record(guest, source, f"sh -c 'echo 0 >{CPU1_ONLINE}'", *events)


@both_arches
@pytest.mark.guest(cpus=2)
def test_sampling_goes_on_after_a_suspend(guest):
    prepare(guest).run("echo 0 >/sys/module/suspend/parameters/pm_test_delay;"
                       "echo freezer >/sys/power/pm_test")
    for source in sources(guest):
        result = record(guest, source, "sh -c 'echo freeze >/sys/power/state &&"
                                       " exec ./target spin 100'", follow=1)
        assert result["stored"] - result["kernel"] > 20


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
