# SPDX-License-Identifier: GPL-2.0-only
"""The source pmu programs PEBS itself, and its batched samples are as right as single ones."""

import itertools
import math

import pytest

from harness import deep, guests, shell_until
from harness.guest import CPU1_ONLINE
from harness.recording import RHYTHMS, STEPS, assert_accounted
from harness.stints import assert_in_their_stints, samples_of
from harness.x86 import (ICELAKE, LOOP_LENGTH, PERF_RECORD, SKYLAKE, WATCHDOG, assert_one_to_three,
                         blip_shares, exact, free_the_pmu, known)

ONE_CPU = exact("icelake", "6.1", stock=True)
TWO_CPUS = exact("icelake", "6.1", cpus=2)
LATER_KERNELS = [exact("icelake"), exact("icelake", "newest")]
ISOLATED = {**ONE_CPU, "append": "pti=on"}
# Longer than the hot instruction of slow.S takes.
LONG_SKID = ["skid=2500"]
STINTS = "record/stints.c"
PAGE = 4096  # a sample with a stack is exported with its offset in the file
OWN_PIDS = "unshare --pid --fork --mount-proc"
FAST = "-F 20000"

pytestmark = pytest.mark.usefixtures("ready")
on_each_kernel = guests(ONE_CPU, deep=LATER_KERNELS)
on_one_cpu = guests(ONE_CPU)
deep_on_one_cpu = guests(deep=[ONE_CPU])


@pytest.fixture
def ready(guest):
    guest.program("ratio")
    guest.run("insmod blip.ko")
    free_the_pmu(guest)
    guest.pmu("broken-rules")


def record(guest, arguments, under=""):
    """Returns the output, the events, and the NMIs for each sample."""
    before = guest.pmu("nmis")
    output = guest.run(f"{under} blip record {arguments}").stdout
    nmis = guest.pmu("nmis") - before
    info = guest.info()
    assert (info["source"], info["lost"], info["throttled"]) == ("pmu", 0, 0)
    for event in info["events"]:
        assert event["exact_samples"] == event["samples"] * event["precise"]
    assert_accounted(info)
    assert guest.pmu("broken-rules") == ""
    return output, info["events"], nmis / info["samples"]


def record_batches(guest, arguments, under=""):
    """In a PID namespace, each sample of a task that exits takes an NMI: it may lose its IDs."""
    output, [event], nmis = record(guest, arguments, under)
    assert event["precise"] and nmis < (0.1 if under == OWN_PIDS else 0.05)
    return output


def hot_share(guest, options):
    """Of the samples in slow.S, which by its cycles would be 99.8%."""
    labels = known(guest, 15_000, "slow")
    guest.run(f"blip record -F 40000 {options} -- ./slow")
    addresses = [sample.address % PAGE for sample in samples_of(guest, "-p", "slow")
                 if sample.name in labels]
    assert len(addresses) > 1000
    return addresses.count(labels["hot"] % PAGE) / len(addresses)


@on_each_kernel
@pytest.mark.guest(faults=LONG_SKID)
@pytest.mark.parametrize("cases", [("", "-a -g"), deep(("-g", "-a"))], ids=",".join)
def test_the_default_puts_a_hot_instructions_samples_on_it(guest, cases):
    for options in cases:
        assert hot_share(guest, options) >= 0.99, options
        assert guest.info()["source"] == "pmu"
    assert hot_share(guest, "-e cycles") < 0.01


@on_each_kernel
@pytest.mark.guest(faults=["skid=17", "late=300"])
@pytest.mark.parametrize("event, options, is_exact", [
    ("cycles:u:p", "", True), deep("cycles:u:p", "-g", True), deep("instructions:u:p", "", True),
    deep("cycles:u", "", False)])
def test_the_weights_so_far_give_each_samples_instruction(guest, event, options, is_exact):
    """The period moves meanwhile. In known.S, 98 instructions of 3 bytes begin the loop."""
    labels = known(guest, 500_000)
    loop = [*range(labels["top"], labels["top"] + 3 * 99, 3), labels["branch"]]
    record(guest, f"{FAST} {options} -e {event} -- ./known")
    samples = samples_of(guest)
    assert len(samples) > 800 and len({sample.weight for sample in samples}) >= 4
    cycles = itertools.accumulate(sample.weight for sample in samples)
    right = sum(sample.address % PAGE == loop[(so_far - 2) % LOOP_LENGTH] % PAGE
                for sample, so_far in zip(samples, cycles))
    assert right == len(samples) if is_exact else right < 0.1 * len(samples)


@on_one_cpu
@pytest.mark.parametrize("options", ["", deep("-a")])
def test_the_default_meets_its_rate_with_ten_nmis_for_1000_samples(guest, options):
    _, [event], nmis = record(guest, f"{options} -- ./ratio 300")
    assert event["precise"] and nmis <= 0.01
    assert event["samples"] == pytest.approx(event["count"] / 1e9 * 4000, rel=0.03)
    assert event["weight"] == pytest.approx(event["count"], rel=0.005)
    assert len({sample.weight for sample in samples_of(guest)}) >= 4
    assert_one_to_three(*blip_shares(guest))


@deep_on_one_cpu
@pytest.mark.parametrize("hertz", [200, 4000, 50_000])
def test_the_period_follows_an_event_whose_rate_changes(guest, hertz):
    """One instruction in 100 is a branch in the first second, and one in five in the next."""
    known(guest, 10_000_000)
    record(guest, f"-F {hertz} -e branches:u:p -- sh -c './known; ./ratio 200'")
    for program in "known", "ratio":
        samples = samples_of(guest, "-p", program)
        middle_ns = (samples[0].time_ns + samples[-1].time_ns) // 2
        settled = [sample for sample in samples if sample.time_ns > middle_ns]
        assert len(settled) / (samples[-1].time_ns - middle_ns) * 1e9 == \
            pytest.approx(hertz, rel=0.1), program
    [event] = guest.info()["events"]
    assert 0 <= event["count"] - event["weight"] < 2 * samples[-1].weight


@on_each_kernel
@pytest.mark.parametrize("options", ["", deep("-a")])
def test_500_khz_without_loss_or_throttling(guest, options):
    _, [event], nmis = record(guest, f"{options} -F 500000 -- ./ratio 30")
    assert event["precise"] and nmis <= 0.01
    assert event["samples"] == pytest.approx(event["running_ns"] / 2000, rel=0.1)
    assert_one_to_three(*blip_shares(guest, "-p", "ratio"))


@pytest.mark.parametrize("guest, cases", [
    (ONE_CPU, ["-g", "-e cycles", "-e cycles:p,branches"]), deep(SKYLAKE, ["--source pmu"])],
    indirect=["guest"], ids=["icelake", "skylake"])
def test_500_khz_is_refused_where_each_sample_would_interrupt(guest, cases):
    for options in cases:
        refusal = guest.run(f"blip record -F 500000 {options} -- true", status=1).stderr
        assert "use -F 100000 or less" in refusal, options


@deep_on_one_cpu
@pytest.mark.parametrize("period", [23, 1009])
def test_every_nth_rare_event_is_a_sample(guest, period):
    labels = known(guest, 200_000)
    _, [event], _ = record(guest, f"-e branches:u:p:sa={period} -- ./known")
    assert (event["count"], event["samples"]) == (200_000, 200_000 // period)
    assert {(sample.address, sample.weight) for sample in samples_of(guest)} == \
        {(labels["branch"], period)}


@on_one_cpu
@pytest.mark.parametrize("period", [1000, deep(37)])
def test_an_event_that_is_rare_in_each_time_slice_is_sampled(guest, period):
    """The reader outside the target makes it leave the CPU after every byte."""
    guest.run("mkfifo there back; cat <there >back 2>/dev/null &")
    _, [event], _ = record(guest, f"""-e branches:u:p:sa={period} -- bash -c '
        exec 3>there 4<back; echo >&3; exec dd bs=1 count=3000 status=none <&4 >&3'""")
    assert event["samples"] == event["count"] // period > 100
    assert event["weight"] == event["samples"] * period


@deep_on_one_cpu
@pytest.mark.parametrize("shape", ["clocked 2400 250", "clocked 4800 125", "clocked 1200 500",
                                   "clocked 600 1000", "clocked 2400 257", "ticking 4000 1000"])
def test_batches_do_not_lock_on_to_a_periodic_program(guest, shape):
    truth = guest.blip("record", "--", guest.program(RHYTHMS), *shape.split()).json()
    shares, samples = blip_shares(guest, "--no-inline")
    assert guest.info()["source"] == "pmu"
    true_share = truth["light"] / (truth["light"] + truth["heavy"])
    deviation = math.sqrt(true_share * (1 - true_share) / (samples["light"] + samples["heavy"]))
    assert shares["light"] / (shares["light"] + shares["heavy"]) == \
        pytest.approx(true_share, abs=4 * deviation)


@on_each_kernel
@pytest.mark.parametrize("options, under", [
    deep("", ""), ("-a", ""), deep("", OWN_PIDS),
    deep("-a", OWN_PIDS), deep("--context-switches", "")])
def test_each_sample_has_its_own_task_time_and_mapping(guest, options, under):
    """The clock is 5% fast, and the last stint ends in an exec that maps over it."""
    program = guest.program(STINTS, flags="-no-pie")
    other = guest.program("ratio", flags="-no-pie", name="other")
    guest.run("busybox adjtimex -q -t 10500")
    output = record_batches(guest, f"{FAST} {options} -- {program} 12 {other} 2", under)
    assert_in_their_stints(guest, output, 60)
    assert_one_to_three(*blip_shares(guest, "-p", "other"))


@guests(deep=[ONE_CPU, TWO_CPUS])
@pytest.mark.parametrize("options", ["", "-a"])
def test_tasks_that_preempt_each_other_keep_their_samples(guest, options):
    program, fidget = guest.program(STINTS), guest.program("fidget")
    script = f"{fidget} & fidget=$!; {program} 6 & {program} 6; wait $!; kill $fidget"
    output, _, _ = record(guest, f"-F 100000 {options} -- sh -c '{script}'")
    # Each of some ten preemptions can move a period from one task to the other.
    assert_in_their_stints(guest, output, 60, periods=10)


@deep_on_one_cpu
def test_a_cgroup_has_only_its_tasks_samples(guest):
    program = guest.program(STINTS)
    guest.run("cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir job")
    inside = f"echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec {program} 8"
    output = record_batches(guest, f"""{FAST} --cgroup /sys/fs/cgroup/job -- \
        sh -c '{program} 8 >/dev/null & sh -c "$0"; wait' '{inside}'""")
    assert_in_their_stints(guest, output, 40)


@on_one_cpu
def test_code_that_is_replaced_within_a_batch_keeps_its_names(guest):
    for name in "one", "two":
        guest.program("record/plugin.c", name=f"{name}.so", flags=f"-shared -fPIC -DNAME={name}")
    overlays, jit = guest.program("x86/overlays"), guest.program("symbols/jit")
    for command in f"{overlays} 20 one two", f"{jit} stints 40":
        assert_in_their_stints(guest, record_batches(guest, f"{FAST} -- {command}"), 40)


@guests(ONE_CPU, deep=[TWO_CPUS])
@pytest.mark.parametrize("options", ["", deep("-a")])
def test_a_pause_loses_no_sample_and_takes_none(guest, options):
    program = guest.program(STINTS)
    script = f"""for i in 1 2 3; do
        blip control resume; {program} 3; blip control pause; {program} 1 >/dev/null; done"""
    output = record_batches(guest, f"{FAST} {options} --start-paused -- sh -c '{script}'")
    assert_in_their_stints(guest, output, 45)
    assert guest.info()["paused_samples"] == 0


@guests(deep=[TWO_CPUS])
@pytest.mark.parametrize("options", ["-F 100", "-e cycles:p:sa=10000000"])
def test_a_live_capture_is_a_second_fresh(guest, options):
    """The task never leaves its CPU, and would take seconds to fill a batch."""
    guest.run(f"""echo -1 >/proc/sys/kernel/sched_rt_runtime_us
        taskset -c 0 blip record {options} -- taskset -c 1 chrt -f 1 {guest.program(STEPS)} \
            first=60000 >/dev/null 2>&1 & blip=$!
        {shell_until("blip control mark --name=first 2>/dev/null")}; sleep 1
        taskset -c 0 sh -c 'for i in $(seq 40); do
            read now idle </proc/uptime; cp capture.blip at-$now; sleep 0.03; done'
        kill $blip; wait""")
    assert guest.info()["source"] == "pmu"
    # The copies that are worst off are the last ones before the file grows.
    by_size = dict(map(str.split, guest.run("stat -c '%s %n' $(ls -v at-*)").stdout.splitlines()))
    assert len(by_size) >= 2
    for copy in by_size.values():
        assert float(copy[3:]) - samples_of(guest, copy)[-1].time_ns / 1e9 < 1


@guests(deep=[ONE_CPU, *LATER_KERNELS])
def test_the_idle_loop_is_left_out_and_an_idle_cpus_interrupts_are_not(guest):
    _, [event], _ = record(guest, f"-a -e cycles:p:sa=20011 --duration 500ms -- sh -c "
                                  f"'timeout 0.5 {guest.program('fidget')} || true'")
    names = [sample.name for sample in samples_of(guest) if sample.tid == 0]
    assert event["idle"] > 100 and len(names) > 100
    assert {"try_to_wake_up", "__hrtimer_run_queues"} & set(names)
    assert not {"do_idle", "cpu_startup_entry", "schedule_idle", "tick_nohz_idle_enter",
                "tick_nohz_idle_exit", "tick_nohz_idle_stop_tick"} & set(names)


@on_each_kernel
@pytest.mark.guest(faults=["skid=17"])
@pytest.mark.parametrize("options", ["", deep("-g")])
def test_precise_events_work_together_and_beside_ordinary_ones(guest, options):
    rounds = 300_000
    labels = known(guest, rounds)
    periods = {"cycles:u:p": 100_003, "instructions:u:p": 70_001, "branches:u:p": 503,
               "r00c0:u": 1_000_003, "r00c4:u": 20_011}
    names = ",".join(f"{name}:sa={period}" for name, period in periods.items())
    _, events, nmis = record(guest, f"{options} -e {names} -- ./known")
    assert [event["precise"] for event in events] == [True, True, True, False, False]
    assert options or nmis < 0.05
    counts = [rounds * LOOP_LENGTH + 4] * 2 + [rounds, rounds * LOOP_LENGTH + 4, rounds]
    for event, period, count in zip(events, periods.values(), counts):
        assert (event["count"], event["samples"]) == (count, count // period)
    precise, plain = ({sample.address % PAGE for sample in samples_of(guest, "-e", event["name"])}
                      for event in (events[2], events[4]))
    assert precise == {labels["branch"] % PAGE} and not precise & plain


@deep_on_one_cpu
def test_more_precise_events_than_counters_take_turns(guest):
    labels = known(guest, 3_000_000)
    names = [f"r{umask:02x}c5:u{':p' * (umask % 3 > 0)}:sa=20011" for umask in range(1, 16)]
    _, events, _ = record(guest, f"-e branches:u:p:sa=503,{','.join(names)} -- ./known")
    assert sum(event["running_ns"] / event["enabled_ns"] for event in events) == \
        pytest.approx(8, rel=0.01)
    assert all(event["estimated"] for event in events)
    # The model has one of any such event in four cycles.
    assert [event["weight"] * event["enabled_ns"] / event["running_ns"] for event in events] == \
        [pytest.approx(3e6, rel=0.03)] + [pytest.approx(3e6 * LOOP_LENGTH / 4, rel=0.03)] * 15
    assert all(event["samples"] == event["count"] // event["period"] for event in events)
    assert {sample.address for sample in samples_of(guest, "-e", events[0]["name"])} == \
        {labels["branch"]}


def assert_perf_has_exact_samples(guest):
    labels = known(guest, 20_000)
    guest.run(f"{PERF_RECORD} -e branches:upp -c 101 -- ./known")
    addresses = guest.run("perf script -F ip").stdout.split()
    assert len(addresses) > 190 and {int(text, 16) for text in addresses} == {labels["branch"]}


@guests(ONE_CPU, deep=[ICELAKE, *LATER_KERNELS])
@pytest.mark.guest(faults=["skid=17"])
@pytest.mark.parametrize("options", ["-a", deep("-a -g"),
                                     deep("-e cycles:p,instructions:p,branches")])
def test_every_register_is_restored_however_a_recording_ends(guest, options):
    assert_perf_has_exact_samples(guest)
    before = guest.pmu("registers")
    guest.run(f"blip record --source pmu {options} -- ./ratio 2")
    assert guest.info()["events"][0]["exact_samples"]
    assert guest.pmu("registers") == before
    guest.run(f"""blip record --source pmu {options} -- sh -c './ratio 2; kill -KILL $PPID'
        [ $? = 137 ] || exit 1; {shell_until("rmmod blip 2>/dev/null")}""")
    assert guest.pmu("registers") == before
    assert_perf_has_exact_samples(guest)
    assert guest.pmu("broken-rules") == ""


@guests(deep=[TWO_CPUS])
def test_a_cpu_that_goes_offline_keeps_its_batch_and_batches_again(guest):
    program = guest.program(STINTS)
    away, back = f"echo 0 >{CPU1_ONLINE}", f"echo 1 >{CPU1_ONLINE}"
    guest.run(f"{away}; {back}")
    before = guest.pmu("registers")
    output = record_batches(guest, f"""-a {FAST} -- sh -c 'taskset -c 1 {program} 4
        {away}; {back}; taskset -c 1 {program} 4; {away}'; {back}""")
    assert_in_their_stints(guest, output, 40)
    assert guest.pmu("registers") == before
    assert_perf_has_exact_samples(guest)


@guests(SKYLAKE, deep=[ISOLATED, exact("skylake", stock=True)])
@pytest.mark.guest(faults=LONG_SKID)
def test_without_direct_pebs_auto_prefers_a_precise_source(guest):
    because = "source shared (not pmu: it has no precise samples on this machine)"
    guest.run(f"echo {int(guest.spec.stock)} >{WATCHDOG}")
    told = guest.run(f"blip record --take-pmu -- cat {WATCHDOG}")
    assert because in told.stderr and int(told.stdout) == guest.spec.stock
    assert hot_share(guest, "--take-pmu") >= 0.99

    free_the_pmu(guest)
    assert because in guest.run("blip record -- true").stderr
    assert hot_share(guest, "") >= 0.99
    sources = guest.doctor()["sources"]
    assert [(sources[name]["available"], sources[name]["precise"], sources[name]["default"])
            for name in ("pmu", "shared")] == [(True, False, False), (True, True, True)]

    assert hot_share(guest, "--source pmu") < 0.01
    [event] = guest.info()["events"]
    assert (event["precise"], event["exact_samples"]) == (False, 0)
    assert "after its cause; leave out --source" in " ".join(guest.blip("report").stdout.split())
    refusal = guest.run("blip record --source pmu -e cycles:p -- true", status=1).stderr
    assert "no precise samples" in refusal and "--source shared" in refusal
    assert guest.pmu("broken-rules") == ""
