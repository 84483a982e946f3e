# SPDX-License-Identifier: GPL-2.0-only
"""Remedies that need the module, another user or the kernel's settings help when followed."""

import re

import pytest

from blipvm.arch import ARCHES
from blipvm.kernel import Kernel
from harness.guest import LOCK_DOWN
from harness.recording import STEPS
from harness.remedies import alternative_with, alternatives, caveat, command, flaw, options

bare = pytest.mark.guest(exact=True)
loaded = pytest.mark.guest(exact=True, insmod=True)
SITUATIONS = "stacks/situations.c"


def record(guest, given, program, **keywords):
    return guest.run(f"blip record {given} -- {program}", **keywords).stderr


def reload_as_told(guest, remedy):
    guest.run(f"rmmod blip; insmod blip.ko {re.search(r'[a-z_]+=[0-9]+', remedy)[0]}")


def depths_around_remedy(guest, given, flags):
    """The most frames of a deep recursion, before and after the advised command."""
    def depth():
        record(guest, given, f"{guest.program(SITUATIONS, flags=flags)} deep 20")
        return max(map(len, guest.folded()))
    before = depth()
    guest.run(command(flaw(guest, "cut")["remedy"]))
    return before, depth()


def lost_in_stall(guest, given, program):
    """The collector stands still while the program runs."""
    said = record(guest, given, f"sh -c 'kill -STOP $PPID; {program}; kill -CONT $PPID'")
    lost = flaw(guest, "lost")
    assert not lost["samples"] or f"{lost['explanation']}; {lost['remedy']}" in said
    return lost


@loaded
def test_each_remedy_for_a_full_ring(guest):
    """The module cuts a stack that does not fit, where perf loses the sample."""
    def full(given, kind):
        lost_in_stall(guest, given, program)
        return flaw(guest, kind)
    steps = guest.program(STEPS)
    for source, work, kind, count in ("driverless", "first=20", "lost", 3), (
            "timer", "deep=10", "cut", 2):
        given, program = f"--source {source} -g --buffer-size 1M", f"{steps} {work}"
        before = full(given, kind)
        assert before["cause"] == "ring_full" and len(alternatives(before["remedy"])) == count
        for remedy in alternatives(before["remedy"]):
            after = full(" ".join([given, *options(remedy)]), kind)
            assert after["share"] < before["share"] - 0.1, remedy


@pytest.mark.deep
@bare
def test_a_lower_rate_is_advised_in_the_terms_that_set_it(guest):
    program = f"{guest.program(STEPS)} first=70"
    for rate, lower in [("-F 40000", "-F 10000"), ("--interval 25us", "--interval 100us"),
                        ("--expect-duration 100ms", "-F 12500 in place of --expect-duration"),
                        ("-e cpu-clock:sa=25000", "each sa= 4 times as large")]:
        before = lost_in_stall(guest, f"--buffer-size 64K {rate}", program)
        assert alternatives(before["remedy"]) == ["record with --buffer-size 256K",
                                                  f"record with {lower}"]
        followed = " ".join(options(lower)) or "-e cpu-clock:sa=100000"
        after = lost_in_stall(guest, f"--buffer-size 64K {followed}", program)
        assert after["share"] < before["share"] / 2


@loaded
def test_lost_mappings(guest):
    program = f"{guest.program(STEPS)} mappings=7000 first=100"
    lost_in_stall(guest, "", program)
    before = flaw(guest, "unresolved")
    assert before["cause"] == "mappings_lost" and caveat(guest, "gap")
    lost_in_stall(guest, " ".join(options(before["remedy"])), program)
    assert not caveat(guest, "gap") and guest.samples()["first"] > 300


@pytest.mark.deep
@bare
def test_the_module_is_advised_for_what_driverless_cannot_copy(guest):
    flags = "-fomit-frame-pointer"
    programs = {"source_limit": f"{guest.program(STEPS, flags=flags)} deep=20",
                "fault": f"{guest.program(SITUATIONS, flags=flags)} untouched 20"}

    def remedies(given):
        for cause, program in programs.items():
            record(guest, given, program)
            cut = flaw(guest, "cut")
            assert cut["cause"] == cause and cut["share"] > 0.7
            yield alternatives(cut["remedy"])[0]
    assert set(remedies("-g")) == {"load the module with `blip-load`"}
    guest.run("insmod blip.ko")
    assert set(remedies("-g --source driverless")) == {
        "leave out --source, to record with the module"}
    for program in programs.values():
        record(guest, "-g", program)
        assert flaw(guest, "cut")["share"] < 0.1


@pytest.mark.deep
@bare
def test_the_modules_limits(guest):
    guest.run("insmod blip.ko max_stack_size=32768 max_cpu_percent=1")
    program = f"{guest.program(STEPS)} deep=120"
    record(guest, "-g -F 20000", program)
    cut, throttled = flaw(guest, "cut"), flaw(guest, "throttled")
    assert (cut["cause"], throttled["cause"]) == ("source_limit", "backed_off")
    assert "load the module with `" not in cut["remedy"]
    assert len(alternatives(throttled["remedy"])) == 3
    for remedy in alternatives(throttled["remedy"]):
        if "module" in remedy:
            reload_as_told(guest, remedy)
        record(guest, " ".join(["-g -F 20000", *options(remedy)]), program)
        assert flaw(guest, "throttled")["share"] < throttled["share"] - 0.1, remedy
    reload_as_told(guest, cut["remedy"])
    record(guest, "-g", program)
    assert flaw(guest, "cut")["share"] < 0.1


@bare
def test_the_modules_rings(guest):
    guest.run("insmod blip.ko ring_memory_mib=1")
    program = f"{guest.program(STEPS)} deep=20"
    lost_in_stall(guest, "-g -F 1000", program)
    before = flaw(guest, "cut")
    larger = alternative_with(before["remedy"], "--buffer-size")
    assert "ring_memory_mib" in larger
    guest.run("rmmod blip; insmod blip.ko ring_memory_mib=16")
    lost_in_stall(guest, " ".join(["-g -F 1000", *options(larger)]), program)
    assert flaw(guest, "cut")["share"] < before["share"] - 0.1


@pytest.mark.deep
@bare
def test_a_users_rings_grow_only_with_the_limit_on_locked_memory(guest):
    def lost(given, limit):
        guest.run(f"""ulimit -l {limit}; setpriv --reuid=1000 --regid=1000 --clear-groups \
            blip record {given} -- sh -c 'kill -STOP $PPID; {program}; kill -CONT $PPID'""",
                  env={"XDG_CACHE_HOME": "/tmp/user"})
        return flaw(guest, "lost")
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid; chmod 777 .")
    program = f"{guest.program(STEPS)} first=400"
    before = lost("-F 50000", 64)
    larger = alternative_with(before["remedy"], "--buffer-size")
    limit = re.search(r"ulimit -l to (\d+)", larger)[1]
    assert lost(" ".join(["-F 50000", *options(larger)]), limit)["share"] < (before["share"] - 0.1)


@pytest.mark.deep
@bare
def test_the_kernels_limits(guest):
    before, after = depths_around_remedy(guest, "--call-graph fp", "-fno-omit-frame-pointer")
    assert after > 3 * before

    work = f"{guest.program(STEPS)} first=60"
    guest.run("sysctl kernel.perf_event_max_sample_rate=1000")
    record(guest, "-F 20000", work)
    before = flaw(guest, "throttled")
    assert before["cause"] == "kernel_throttle" and before["share"] > 0.3
    assert before["samples"] + guest.info()["samples"] == pytest.approx(20 * 60, rel=0.2)
    assert caveat(guest, "shortfall").endswith("the rest fell while sampling was throttled")
    lower, higher_limit = alternatives(before["remedy"])
    record(guest, " ".join(options(lower)), work)
    assert flaw(guest, "throttled")["share"] < before["share"] - 0.1
    guest.run(command(higher_limit))
    record(guest, "-F 20000", work)
    assert not flaw(guest, "throttled")["samples"]


@pytest.mark.deep
@bare
def test_the_kernels_time_and_names(guest):
    def blind_spots(given="", **who):
        record(guest, f"-o /tmp/c {given}", f"{program} syscalls=10", **who)
        lines = caveat(guest, "blind_spot", "/tmp/c").splitlines()
        guest.run("rm /tmp/c")
        return "".join(line for line in lines if "masked" not in line)

    def follow(remedy):
        guest.run(command(remedy).removeprefix("sudo "))
    program = guest.program(STEPS)
    guest.run("cd /proc/sys/kernel; echo 2 >perf_event_paranoid; echo 2 >kptr_restrict")
    said = blind_spots()
    assert "hid the addresses" in said and not re.search("sudo|root", said)
    follow(said)
    assert not blind_spots()

    said = blind_spots(user=True)
    assert "not sampled" in said and "use sudo" in said
    follow(said)
    said = blind_spots(user=True)
    assert "hid the addresses" in said and "use sudo" in said
    follow(said)
    assert not blind_spots(user=True)

    guest.run(f"insmod blip.ko; {LOCK_DOWN}")
    said = blind_spots()
    assert "not sampled" in said and "lockdown" in said and not re.search("sudo|root", said)
    assert not blind_spots(" ".join(options(said)))


@loaded
def test_a_kernel_that_loads_no_modules_is_not_told_to(guest):
    guest.run("rmmod blip; echo 1 >/proc/sys/kernel/modules_disabled")
    said = record(guest, "--call-graph raw", f"{guest.program(STEPS)} deep=20")
    said += flaw(guest, "cut")["remedy"] + guest.run("blip doctor").stdout
    assert "blip-load" not in said and "load the module" not in said
    assert "--call-graph unwind" in said


@pytest.mark.deep
@bare
def test_a_deep_recursion_gets_more_frames_without_the_module(guest):
    guest.run("echo 1 >/proc/sys/kernel/modules_disabled")
    before, after = depths_around_remedy(guest, "-g", "-O0")
    assert after > 1.5 * before


@pytest.mark.deep
@bare
def test_swap_is_named_only_where_it_is_used(guest):
    Kernel(ARCHES[guest.arch], guest.spec.kernel).fetch_modules("drivers/block/brd.ko")
    guest.load("brd", "rd_nr=1 rd_size=16384")
    program = f"{guest.program(SITUATIONS)} swapped 20"
    guest.run("insmod blip.ko")
    record(guest, "-g", program.replace("swapped", "dropped"))
    cut = flaw(guest, "cut")
    assert (cut["cause"], cut["remedy"]) == ("absent_page", None)

    guest.run("mkswap /dev/ram0; swapon /dev/ram0")
    record(guest, "-g", program)
    cut = flaw(guest, "cut")
    assert cut["cause"] == "absent_page" and cut["share"] > 0.7 and "swap" in cut["remedy"]
    record(guest, "-g", f"{program} locked")
    assert flaw(guest, "cut")["share"] < 0.1


@bare
def test_stolen_time_is_read_from_the_kernel(guest):
    """A clock that leaves the kernel out falls short, and /proc/stat is made to tell of theft."""
    def shortfall(stolen):
        guest.run("printf 'cpu 0\\ncpu0 0 0 0 0 0 0 0 5 0 0\\n' >stat")
        record(guest, "-e cpu-clock:u", f"""sh -c '{program} syscalls=40
            printf "cpu 0\\ncpu0 {100 - stolen} 0 0 900 0 0 0 {5 + stolen} 0 0\\n" >stat'""")
        return caveat(guest, "shortfall").partition("the rest fell ")[2]
    program = guest.program(STEPS)
    guest.run("touch stat; mount --bind stat /proc/stat")
    assert shortfall(0) == "in the kernel, which was not sampled"
    assert shortfall(90).startswith("while a hypervisor had taken the CPU away (90% of the time)")


@pytest.mark.deep
@pytest.mark.parametrize("source", ["driverless", "timer"])
@loaded
def test_lost_context_switches(guest, source):
    def warning(given):
        said = record(guest, f"--source {source} --context-switches {given}",
                      f"sh -c 'kill -STOP $PPID; {program}; kill -CONT $PPID'")
        return "".join(line for line in said.splitlines() if "context switches of" in line)
    program, given = f"{guest.program(STEPS)} churn=150", "--buffer-size 64K"
    assert warning(given)
    for _ in range(4):
        given = " ".join(options(warning(given))) or given
    assert not warning(given)


@pytest.mark.deep
@pytest.mark.guest(arch="x86_64", kernel="6.12", pmu="icelake", stock=True, insmod=True)
def test_the_commands_that_doctor_gives(guest):
    guest.run("cd /proc/sys/kernel; echo 3 >perf_event_paranoid; echo 2 >kptr_restrict;"
              "echo 2 >io_uring_disabled")
    names = "permissions", "kernel_symbols", "io_uring", "nmi_watchdog"
    after = guest.doctor(user=True, status=None)["checks"]
    assert not any(after[name]["ok"] for name in names)
    for _ in range(4):
        remedies = " ".join(after[name]["remedy"] or "" for name in names)
        for setting in re.findall(r"sudo (sysctl [\w.]+=\d+)", remedies):
            guest.run(setting)
        after = guest.doctor(user=True, status=None)["checks"]
    assert all(after[name]["ok"] for name in names), after


@pytest.mark.deep
@pytest.mark.guest(arch="x86_64", pmu="icelake", stock=True)
def test_counters_that_are_shared_out_or_imprecise(guest):
    program = f"{guest.program(STEPS)} first=100"
    many = ",".join(f"cpu/event=0xc0,cmask={mask}/:sa=5000000" for mask in range(12))
    record(guest, f"-e {many}", program)
    assert caveat(guest, "estimate").endswith("record fewer events at once")
    record(guest, "-e cycles", program)
    assert not caveat(guest, "estimate")
    assert "add :p to the event" in guest.run("blip report").stdout
    record(guest, "-e cycles:p", program)
    assert guest.report()["trust"]["exact_share"] > 0.9
    record(guest, "-e page-faults:sa=1", program)
    assert ":p" not in guest.run("blip report").stdout


@pytest.mark.deep
@bare
def test_the_row_that_no_sample_covers(guest):
    guest.run("echo 1 >/proc/sys/kernel/perf_event_paranoid")
    program = f"{guest.program(STEPS)} churn=100"
    record(guest, "-o /tmp/c", program, user=True)
    said = caveat(guest, "shortfall", "/tmp/c")
    assert "[not sampled]" in said and "hypervisor" not in said
    guest.run(command(said).removeprefix("sudo "))
    record(guest, "-o /tmp/c", program, user=True)
    assert not guest.samples("/tmp/c")["[not sampled]"]


@pytest.mark.deep
@loaded
def test_a_file_that_was_gone_before_it_was_identified(guest):
    copy = f"cp {guest.program(STEPS)} app"
    guest.run(copy)
    lost_in_stall(guest, "", "./app first=20; rm app")
    before = flaw(guest, "unresolved")
    assert "identify" in before["explanation"] and "--debug-dir" not in before["remedy"]
    assert "unchanged at its path" in before["remedy"]
    guest.run(copy)
    lost_in_stall(guest, "", "./app first=20")
    assert guest.samples()["first"] > 50
