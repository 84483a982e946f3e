# SPDX-License-Identifier: GPL-2.0-only
"""Without the module, Intel's precise samples come in batches and are as right as single ones."""

import collections
import re

import pytest

from harness import deep, guests, shell_until
from harness.conditions import shell_until_written
from harness.guest import RATE_LIMIT
from harness.recording import STEPS, assert_accounted
from harness.x86 import KEEP_RATE_LIMIT, SKYLAKE, assert_one_to_three, blip_shares, exact

ICELAKE = exact("icelake", "6.1", stock=True)
TWO_CPUS = exact("icelake", "6.1", cpus=2)
PING_PONG = "perf bench sched pipe -T -l"
# On one CPU, the news of an exit would wake blip, which would have the buffer emptied in time.
UNWATCHED = """sh -c 'kill -STOP $PPID; "$@"; kill -CONT $PPID' sh"""
Sample = collections.namedtuple("Sample", "tid time_ns weight name")

pytestmark = pytest.mark.usefixtures("ready")
on_both = guests(ICELAKE, SKYLAKE, deep=[exact("icelake"), exact("skylake", "6.1")])
deep_on_both = guests(deep=[ICELAKE, SKYLAKE])


@pytest.fixture
def ready(guest):
    guest.program("ratio")
    guest.run("sysctl kernel.perf_event_paranoid=2")


def record(guest, arguments, user=False):
    """Returns the output, the first event, and the NMIs for each of its samples."""
    # A write to a pipe would wake its reader, and that switch would empty the buffer.
    command = f"rm -f capture.blip; blip record {arguments} >/tmp/out && cat /tmp/out"
    # About one recording in a hundred meets a stalled counter, which has a test of its own.
    for _ in range(2):
        before = int(guest.pmu("nmis"))
        output = guest.run(command, user=user).stdout
        nmis = int(guest.pmu("nmis")) - before
        info = guest.info()
        if not any(loss["cause"] == "hardware" for loss in info["losses"]):
            break
    event = info["events"][0]
    assert (info["source"], info["lost"], info["throttled"]) == ("driverless", 0, 0)
    assert event["exact_samples"] == event["samples"] > 0
    assert_accounted(info)
    return output, event, nmis / event["samples"]


def samples_of(guest):
    text = guest.blip("export", "--format", "script", "-o", "-").stdout
    return [Sample(int(tid), int(seconds + micros) * 1000, int(weight), name)
            for tid, seconds, micros, weight, name in re.findall(
                r"/(\d+) +\[\d+\] +(\d+)\.(\d+): +(\d+) \S+ +\w+ (\S+)", text)]


def assert_in_their_stints(guest, output, period):
    """Each stint has its samples, under its thread and at its time to the microsecond."""
    stints = [line.split() for line in output.splitlines() if line[:1].isdigit()]
    samples = [s for s in samples_of(guest) if s.name in {stint[1] for stint in stints}]
    counts = [sum(s.tid == int(tid) and s.name == name and
                  int(start) - 1000 <= s.time_ns <= int(end) for s in samples)
              for tid, name, start, end in stints]
    assert sum(counts) == len(samples)
    assert min(counts) > 500_000 // period and max(counts) - min(counts) <= 3


@on_both
@pytest.mark.parametrize("options, wrapper, user", [
    ("-a", UNWATCHED, False), ("", "", True), deep("", "", False),
    deep("-a", "perf stat -o /dev/null -e task-clock", False)], ids=lambda value: str(value)[:9])
def test_each_sample_has_its_own_task_time_and_mapping(guest, options, wrapper, user):
    """The clock is 5% fast. Under perf stat, some kernels keep a batch past a switch."""
    program = guest.program("record/stints.c", flags="-no-pie")
    other = guest.program("ratio", flags="-no-pie", name="other")
    guest.run(f"{KEEP_RATE_LIMIT}; busybox adjtimex -q -t 10500")
    output, _, nmis = record(guest, f"-F 20000 {options} -- {wrapper} {program} 12 {other} 2", user)
    assert nmis < 0.01
    assert_in_their_stints(guest, output, 50_000)
    assert_one_to_three(*blip_shares(guest, "-p", "other"))


@guests(SKYLAKE, deep=[ICELAKE])
@pytest.mark.parametrize("user", [deep(False), True])
def test_by_default_the_period_moves_and_the_kernels_limit_stays(guest, user):
    guest.run("echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent")
    limit = guest.run(f"cat {RATE_LIMIT}").stdout
    _, event, nmis = record(guest, "-- ./ratio 280", user)
    assert nmis < 0.01 and guest.run(f"cat {RATE_LIMIT}").stdout == limit
    assert len({sample.weight for sample in samples_of(guest)}) >= 2
    assert event["weight"] == pytest.approx(event["count"], rel=0.002)
    assert event["samples"] == pytest.approx(1.4 * 4000, rel=0.1)
    assert_one_to_three(*blip_shares(guest))


@guests(ICELAKE, deep=[SKYLAKE])
def test_every_nth_event_is_a_sample_far_above_the_kernels_limit(guest):
    guest.run(KEEP_RATE_LIMIT)
    _, event, nmis = record(guest, "-e cycles:u:p:sa=2000 -- ./ratio 10")
    assert 0 < nmis < 0.004
    assert event["samples"] == event["count"] // 2000


@guests(SKYLAKE, deep=[ICELAKE])
def test_an_ordinary_user_gets_no_batches_that_would_lower_the_limit(guest):
    _, _, nmis = record(guest, "-F 60000 -- ./ratio 4", user=True)
    assert nmis > 0.99


@deep_on_both
@pytest.mark.parametrize("user", [False, True])
def test_a_pause_loses_no_sample_and_leaves_none_to_another_task(guest, user):
    program = guest.program("record/stints.c")
    guest.run(KEEP_RATE_LIMIT)
    script = f"for i in 1 2 3; do blip control resume; {program} 3; blip control pause; done"
    output, _, nmis = record(guest, f"-F 20000 --start-paused -- sh -c '{script}'", user)
    assert nmis < 0.01
    assert_in_their_stints(guest, output, 50_000)


@deep_on_both
def test_batches_stop_while_tasks_switch_often(guest):
    """Of 5.6 s at 4 kHz, about 1.3 s are spent on switches; batches return within 1.8 s."""
    _, event, nmis = record(guest, f"-a -- sh -c '{PING_PONG} 100000; ./ratio 800'")
    assert 0.2 < nmis < 0.6
    # The idle task's cycles are counted, and its samples left out.
    assert event["weight"] * event["fired"] / event["stored"] == \
        pytest.approx(event["count"], rel=0.002)
    assert_one_to_three(*blip_shares(guest, "-p", "ratio"))


@guests(deep=[TWO_CPUS])
def test_many_switches_on_one_cpu_stop_the_batches_of_all(guest):
    """Once it has found out, even the quiet CPU takes NMIs, of which batches would need two."""
    guest.run(f"{KEEP_RATE_LIMIT}; taskset -c 1 {PING_PONG} 10000000 >/dev/null 2>&1 &")
    guest.run("taskset -c 0 blip record -a -- ./ratio 10000 >/dev/null 2>&1 &\n" +
              shell_until("[ -s capture.blip ]") + "; sleep 2")
    nmis = "awk '/NMI:/ {print $2}' /proc/interrupts"
    before, after = map(int, guest.run(f"{nmis}; sleep 1; {nmis}").stdout.split())
    assert after - before > 100


@guests(deep=[SKYLAKE, exact("icelake")])
@pytest.mark.parametrize("options", ["-a", "-a --call-graph fp"])
def test_a_counter_that_stalls_is_restarted_and_its_loss_counted(guest, options):
    """On 6.12, each switch of the counted task stops the PMU; one stop in 5,003 disarms PEBS."""
    guest.run(f"""echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
        echo 10000000 >{RATE_LIMIT}; {KEEP_RATE_LIMIT}
        blip record {options} -e cycles:p:sa=5003 -- sh -c '
            perf stat -o /dev/null -e branches {PING_PONG} 15000 >/dev/null; sleep 1; ./ratio 4'""")
    info = guest.info()
    [event] = info["events"]
    assert {loss["cause"] for loss in info["losses"]} == {"hardware"}
    assert event["fired"] == pytest.approx(event["count"] / 5003, rel=0.01)
    assert_one_to_three(*blip_shares(guest, "-p", "ratio"))


@deep_on_both
def test_a_process_that_has_switched_often_is_not_batched(guest):
    guest.run("sysctl kernel.perf_event_paranoid=1")
    for command, is_batched in (f"{PING_PONG} 1000000", False), ("./ratio 10000", True):
        pid = guest.run(f"{command} >/dev/null 2>&1 & echo $!; sleep 0.3", user=True).stdout.strip()
        _, _, nmis = record(guest, f"-p {pid} --duration 300ms", user=True)
        guest.run(f"kill {pid}")
        assert (nmis < 0.01) == is_batched


@deep_on_both
def test_a_steady_event_gets_batches_at_the_rate_asked_for(guest):
    """The kernel finds the period in the first two drains, and again after the sleep."""
    _, event, nmis = record(guest, "-e branches:u:p -- sh -c './ratio 800; sleep 1; ./ratio 200'")
    assert 0.2 < nmis < 0.65
    assert event["samples"] == pytest.approx(5 * 4000, rel=0.1)
    assert event["weight"] == pytest.approx(event["count"], rel=0.005)
    assert_one_to_three(*blip_shares(guest))


@deep_on_both
def test_several_events_batch_together_and_beside_a_plain_one(guest):
    guest.run(KEEP_RATE_LIMIT)
    _, _, nmis = record(guest, "-e cycles:u:p:sa=10007,branches:u:p:sa=3001,"
                               "instructions:u:sa=1000003 -- ./ratio 20")
    assert nmis < 0.03
    for event, period in zip(guest.info()["events"], (10007, 3001, 1000003)):
        assert event["samples"] == event["count"] // period


@guests(deep=[TWO_CPUS])
@pytest.mark.parametrize("options", ["-F 100", "-e cycles:p:sa=10000000"])
def test_a_live_capture_has_the_samples_of_a_task_that_never_leaves_its_cpu(guest, options):
    program = guest.program(STEPS)
    guest.run(f"""{KEEP_RATE_LIMIT}; echo -1 >/proc/sys/kernel/sched_rt_runtime_us
        taskset -c 0 blip record {options} -- taskset -c 1 chrt -f 1 {program} first=60000 \
            >/dev/null 2>&1 &
        {shell_until("blip control mark --name=first 2>/dev/null")}; sleep 1""")
    now_ns = int(guest.run("awk '/^now at/ {print $3; exit}' /proc/timer_list").stdout)
    guest.run(shell_until_written())
    assert samples_of(guest)[-1].time_ns > now_ns - 200_000_000


@deep_on_both
@pytest.mark.parametrize("options, user", [
    ("--cgroup /sys/fs/cgroup/job", False), ("--repeat 2", False), ("--repeat 2", True),
    ("--no-follow-child", False), ("--context-switches", False), ("--context-switches", True)])
def test_other_targets_are_batched_as_rightly(guest, options, user):
    program = guest.program("record/stints.c")
    guest.run(KEEP_RATE_LIMIT)
    guest.run("cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir job")
    if "cgroup" in options:
        program = f"sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec $0 $1' {program}"
    output, _, nmis = record(guest, f"-F 20000 {options} -- {program} 8", user)
    assert nmis < 0.01
    assert_in_their_stints(guest, re.sub(r".* in_child .*\n", "", output)
                           if "no-follow" in options else output, 50_000)


@guests(deep=[TWO_CPUS])
def test_a_cpu_that_comes_back_online_batches_again(guest):
    program = guest.program("record/stints.c")
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.run(KEEP_RATE_LIMIT)
    output, _, nmis = record(guest, f"""-a -F 20000 -- sh -c 'taskset -c 1 {program} 4
        echo 0 >{online}; sleep 1; echo 1 >{online}; sleep 1; taskset -c 1 {program} 4'""")
    assert nmis < 0.01
    assert_in_their_stints(guest, output, 50_000)


@guests(deep=[ICELAKE])
def test_batches_allow_500_khz(guest):
    _, event, nmis = record(guest, "-F 500000 -- ./ratio 20")
    assert nmis < 0.01 and event["samples"] == pytest.approx(50_000, rel=0.1)
