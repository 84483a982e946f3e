# SPDX-License-Identifier: GPL-2.0-only
"""blip record where it needs the module, a PMU, or a machine that a test may change."""

import pytest

from harness import deep, share, shell_until
from harness.recording import STEPS, assert_accounted

PREAMBLE = f"""
rm -rf capture.blip* out go; mkfifo go
soon() {{ {shell_until('"$@"')}; }}
is_recording() {{ blip control resume 2>/dev/null; }}
"""
every_source = pytest.mark.parametrize("source", ["pmu", "timer", "driverless"])


def with_steps(guest):
    guest.program(STEPS)
    return guest


@pytest.fixture(scope="module")
def arm(module_boot):
    return with_steps(module_boot(arch="arm64", kernel="6.1", cpus=2, insmod=True))


@pytest.fixture(scope="module")
def x86(module_boot):
    return with_steps(module_boot(arch="x86_64", kernel="6.12"))


def sampled(guest, script, **options):
    """The functions of steps.c that the script's recording has met."""
    guest.run(PREAMBLE + script, **options)
    return guest.samples().keys() & {"first", "second", "in_thread", "in_child"}


@every_source
def test_attaching(arm, source):
    assert sampled(arm, f"""
        ./steps await first=300 thread=200 child=200 <>go >out & target=$!
        soon test -s out
        blip record -F 500 --source {source} -p $target & soon is_recording
        ./steps second=100; echo >go; wait $!""") == {"first", "in_thread", "in_child"}
    assert_accounted(arm.info())


@every_source
def test_cgroup_and_cpus(arm, source):
    assert sampled(arm, f"""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p /sys/fs/cgroup/job/below
        blip record -F 500 --source {source} --cgroup /job --cpus 1 -- sh -c '
            taskset -c 1 ./steps second=100
            echo $$ >/sys/fs/cgroup/job/below/cgroup.procs
            taskset -c 0 ./steps thread=100
            taskset -c 1 ./steps first=100'""") == {"first"}


@every_source
def test_repeat_without_children(arm, source):
    assert sampled(arm, f"""
        blip record -F 500 --source {source} --repeat 2 --no-follow-child -- \
            ./steps thread=100 child=100""") == {"in_thread"}
    assert len(arm.report("--by", "process")["rows"]) == 2


@pytest.mark.parametrize("source", ["timer", "driverless"])
def test_a_pid_namespace_and_idle_time(arm, source):
    assert sampled(arm, f"""
        unshare --pid --fork --mount-proc blip record -F 500 -a --source {source} -- \
            sh -c 'echo $$ >out; exec ./steps first=100'""") == {"first"}
    pid = int(arm.run("cat out").stdout)
    assert pid < 20 and arm.samples("-p", pid)["first"] > 0
    assert arm.info()["events"][0]["idle"] > 0


@pytest.mark.guest(exact=True, insmod=True)
def test_a_stalled_collector_with_the_module(guest):
    with_steps(guest).run(PREAMBLE + """
        blip record -g --source timer --buffer-size 64K -- ./steps await first=300 await <>go >out &
        soon test -s out; kill -STOP $!; : >out; echo >go
        soon test -s out; kill -CONT $!; echo >go; wait $!""")
    assert guest.info()["lost"] > 100
    assert_accounted(guest.info())


def test_auto_says_what_ran_and_why(arm, x86):
    assert "source pmu\n" in arm.blip("record", "true").stderr
    line = x86.blip("record", "true").stderr.splitlines()[0]
    assert line.startswith("blip: source driverless (not pmu, shared, timer: ") and "module" in line


@pytest.mark.guest(arch="x86_64", kernel="6.1", pmu="zen4", cpus=2)
def test_a_cgroup_is_sampled_where_ibs_cannot_follow_one(guest):
    """Linux 6.1 takes IBS for a CPU, but neither for a cgroup nor for a task."""
    with_steps(guest).run("cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir job")
    guest.blip("record", "-F", 500, "-a", "true")
    assert guest.info()["events"][0]["precise"]
    guest.blip("record", "-F", 500, "--cgroup", "job", "--", "sh", "-c",
               "echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec ./steps first=200")
    event, = guest.info()["events"]
    assert (event["name"], event["precise"]) == ("cycles", False)
    assert share(guest.samples(), "first") > 0.5
    refusal = guest.blip("record", "--cgroup", "job", "-e", "cycles:p", "true", status=1).stderr
    assert "leave :p out" in refusal


@pytest.mark.guest(arch="x86_64", kernel="6.12", exact=True)
def test_an_ordinary_user_is_refused_and_then_allowed(guest):
    with_steps(guest).run("sysctl kernel.perf_event_paranoid=3")
    refusal = guest.blip("record", "true", user=True, status=1).stderr
    assert refusal.count("\n") == 1 and "sysctl kernel.perf_event_paranoid=2" in refusal
    guest.run("test ! -e capture.blip; sysctl kernel.perf_event_paranoid=2")

    result = guest.run("ulimit -l 0; blip record -F 200 -g ./steps first=200", user=True)
    assert "user code only" in result.stderr
    assert share(guest.folded(), "main") > 0.8 and not guest.info()["events"][0]["kernel"]
    for arguments, words in [("-a true", "perf_event_paranoid=0"), ("-p 1", "not yours"),
                             ("-e cpu-clock:k true", "in the kernel"), ("--user root true", "sudo"),
                             ("-o /capture true", "Permission denied")]:
        assert words in guest.run(f"blip record {arguments}", user=True, status=1).stderr


def test_a_cgroup_without_the_controller(x86):
    result = x86.run("mkdir /sys/fs/cgroup/job; blip record --cgroup job true", status=1)
    assert "cgroup.subtree_control" in result.stderr


def test_a_rate_above_the_kernels_limit_is_lowered(boot):
    guest = boot(arch="x86_64", kernel="6.12")
    guest.run("sysctl kernel.perf_event_max_sample_rate=900")
    assert "taking 900 samples a second" in guest.blip("record", "-e", "page-faults", "true").stderr
    assert guest.info()["events"][0]["frequency_hz"] == 900


def test_under_sudo(x86):
    result = x86.run("""
        rm -f capture.blip*; SUDO_UID=1000 SUDO_GID=1000 blip record --user 1000 -- id -u
        stat -c '%u %g %a' capture.blip""")
    assert result.stdout.split() == ["1000", "1000", "1000", "600"]


def test_a_planted_link_is_not_followed(x86):
    x86.run("echo precious >/root.txt")
    x86.run("ln -s /root.txt planted", user=True)
    assert x86.run("blip record -o planted true; cat /root.txt").stdout == "precious\n"


def test_recording_stops_before_the_disk_is_full(x86):
    result = x86.run("""
        mkdir small; mount -t tmpfs -o size=1m none small
        blip record -F 200 --call-graph raw -o small/capture -- ./steps noise=1000 &&
            stat -f -c %a small""")
    assert "nearly full" in result.stderr and int(result.stdout) > 0
    info = x86.info("small/capture")
    assert (info["complete"], info["end_reason"]) == (True, "disk_space")


def test_a_binary_without_a_build_id_in_a_container(x86):
    x86.program(STEPS, flags="-Wl,--build-id=none", name="inner")
    assert sampled(x86, """
        mkdir -p lower empty box; mv inner lower/steps; cp /bin/true box/steps
        blip record -F 200 -- unshare --mount sh -c '
            mount -t overlay -o lowerdir=lower:empty none box; box/steps first=400'""") == {"first"}


def test_code_that_is_loaded_into_the_kernel_later(x86):
    x86.run(PREAMBLE + """
        names() { blip export --format folded 2>/dev/null | grep -q "$1"; }
        blip record -F 200 -g -a & recorder=$!
        soon names do_syscall_64
        insmod blip.ko; ./steps bpf=300 await <>go &
        soon names 'bpf_prog_.*_sieve'
        blip record -o inner.blip --source timer --buffer-size 16M --repeat 5 true
        echo >go; kill $recorder; wait; rmmod blip""", timeout=120)
    assert any(row["module"] == "[blip]" for row in x86.report()["rows"])


@pytest.mark.guest(stock=True)
def test_driverless_on_a_pmu(guest):
    with_steps(guest)
    guest.run("blip record -F 500 -g ./steps first=300")
    (event,) = guest.info()["events"]
    assert event["name"] == "cycles" and not event["estimated"] and not event["precise"]
    # QEMU's interrupts come late on a busy host, and what is counted meanwhile is in no sample.
    assert 0.1 < event["weight"] / event["count"] < 1.1
    assert share(guest.folded(), "main") > 0.5
    assert "leave :p out" in guest.run("blip record --source driverless -e cycles:p true",
                                       status=1).stderr

    events = ",".join(f"cycles:sa={10_000_000 + i}" for i in range(9))
    guest.run(f"blip record -e {events} ./steps first=500")
    for event in guest.info()["events"]:
        assert event["estimated"]
        assert event["running_ns"] / event["enabled_ns"] == pytest.approx(7 / 9, abs=0.15)


SWEEP = """
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/few
for most in $(seq 12); do
    echo $most >/sys/fs/cgroup/few/pids.max
    timeout -s KILL 100 sh -c 'echo $$ >/sys/fs/cgroup/few/cgroup.procs
                               exec blip record -F 100 -g -- true' 2>log && exit
    echo $? $(cat log)
done
exit 1
"""


@pytest.mark.parametrize("kernel", ["6.1", deep("6.12")])
def test_a_recording_under_each_limit_on_tasks(boot, kernel):
    """The limit counts the threads that the kernel starts for an io_uring too."""
    guest = boot(kernel=kernel, insmod=True)
    refusals = guest.run(SWEEP).stdout.splitlines()
    assert len(refusals) > 3
    assert set(refusals) == {
        "1 blip: cannot start a thread or a process; raise the cgroup's pids.max"}
    assert guest.info()["complete"]
