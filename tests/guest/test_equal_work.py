# SPDX-License-Identifier: GPL-2.0-only
"""Equal work gets equal shares, whatever its depth and its rhythm."""

import re
import statistics

import pytest
from harness.x86 import SKYLAKE, exact, machine

FREE = {"exact": True}
STOCK = {"exact": True, "stock": True}
ZEN4 = exact("zen4", "6.1", cpus=2)
LIMIT = "cat /proc/sys/kernel/perf_event_max_sample_rate"


def cases(*quick, deep=()):
    """Each is a guest's options, blip's options and the arguments of equal_work.c."""
    def case(guest, options, work, marks=()):
        return pytest.param(guest, options, work, marks=marks,
                            id=f"{machine(guest).id} {options} {work}")
    return pytest.mark.parametrize("guest, options, work", [
        *(case(*one) for one in quick), *(case(*one, pytest.mark.deep) for one in deep)],
        indirect=["guest"])


def prepare(guest):
    """No name in the kernel is needed, and reading them all takes longer than the recording."""
    guest.program("equal_work")
    guest.run("insmod blip.ko; head /proc/kallsyms >few; mount --bind few /proc/kallsyms")


def both_rows(guest):
    rows = {row["name"]: row for row in guest.report()["rows"]}
    return [rows.get(name, {"weight": 0, "samples": 0}) for name in ("first", "second")]


@cases((FREE, "pmu -g", "deep"), (FREE, "timer -g", "deep"), (STOCK, "shared -g", "deep"),
       (STOCK, "shared -g -e cpu-clock,page-faults:sa=1", "deep-faults"),
       (FREE, "timer -g --context-switches", "deep-switches"),
       (FREE, "driverless -g -F 12000", "deep"), (SKYLAKE, "shared -g", "deep-calls"),
       deep=[(SKYLAKE, "shared -g", "deep"), (ZEN4, "shared -g", "deep"),
             (ZEN4, "shared -g", "deep-calls"),
             (FREE, "pmu -g --context-switches", "deep-switches"),
             (STOCK, "shared -g -e cpu-clock", "deep"),
             (STOCK, "shared -g -e cycles,cpu-clock", "deep"),
             (STOCK, "shared -g -e cycles,page-faults:sa=1", "deep-faults"),
             (STOCK, "shared -g", "deep-calls"),
             (SKYLAKE, "pmu -g", "deep"), (SKYLAKE, "timer -g", "deep"),
             (SKYLAKE, "shared -g -e cycles,instructions", "deep"),
             (SKYLAKE, "pmu -g --context-switches", "deep-switches"),
             (ZEN4, "pmu -g", "deep"), (ZEN4, "shared -g -e instructions", "deep")])
def test_copying_a_stack_is_not_charged_to_its_function(guest, options, work):
    prepare(guest)
    limit = guest.run(LIMIT).stdout
    guest.run(f"blip record --source {options} -- taskset 1 ./equal_work {work} 20000000")
    first, second = both_rows(guest)
    assert second["samples"] > 100
    assert first["weight"] == pytest.approx(second["weight"], rel=0.1)
    assert guest.run(f"{LIMIT}; dmesg | grep -c lowering", status=1).stdout == limit + "0\n"


@cases((FREE, "pmu -g", "deep"), deep=[(FREE, "timer -g", "deep"), (STOCK, "shared -g", "deep"),
                                       (STOCK, "driverless -g", "deep")])
def test_copying_a_stack_is_not_in_the_time_of_any_function(guest, options, work):
    """A turn is three instructions, so three nanoseconds."""
    prepare(guest)
    guest.run(f"blip record --source {options} -- ./equal_work {work} 20000000")
    [event] = guest.info()["events"]
    assert event["running_ns"] == pytest.approx(120e6, rel=0.05)
    assert event["count"] == pytest.approx(event["running_ns"], rel=0.03)


def assert_is_even(first, second, expected):
    """Within four standard deviations of as many independent samples."""
    for one in first, second:
        assert one["samples"] == pytest.approx(expected, abs=4 * expected ** 0.5)


@cases((FREE, "timer -a --interval 50us", "wake 200000 700 4000"),
       (FREE, "shared -a --interval 50us", "nap 100000 700 4000"),
       deep=[(FREE, "timer -a --interval 100us", "wake 100000 4000 4000"),
             (FREE, "timer -a", "wake 1000000 1000 20000"),
             (FREE, "timer", "wake 250000 3000 6000"),
             (FREE, "pmu -a", "wake 250000 3000 6000"),
             (STOCK, "shared", "wake 500000 2000 10000"),
             ({"arch": "x86_64", "kernel": "6.12", "exact": True}, "timer -a --interval 50us",
              "wake 200000 700 4000")])
def test_a_sleeper_that_a_sample_can_wake_gets_its_share(guest, options, work):
    prepare(guest)
    printed = guest.run(f"blip record --source {options} -- ./equal_work {work}").stdout
    worked_ns = int(printed.split()[0])
    first, second = both_rows(guest)
    [event] = guest.info()["events"]
    assert_is_even(first, second, worked_ns / 2 / (event["weight"] / event["samples"]))


@cases((FREE, "pmu -F 20000", "busy 50000 2500"),
       deep=[(FREE, "timer --interval 50us", "busy 50000 2500"),
             (STOCK, "shared --interval 50us", "busy 50000 2500"),
             (FREE, "pmu -a --interval 50us", "busy 25000 5000"),
             (FREE, "timer -a --interval 50us", "busy 50500 2500"),
             (FREE, "timer --interval 50us", "busy 57000 2200"),
             (FREE, "pmu -F 1000", "busy 1000000 1500")])
def test_samples_do_not_keep_step_with_the_program(guest, options, work):
    """Short stretches are judged too, or a slow drift through the program's period would pass."""
    prepare(guest)
    guest.run(f"blip record --source {options} -- ./equal_work {work}")
    script = guest.blip("export", "--format", "script").stdout
    hits = [name == "first" for name in re.findall(r" (first|second) \(", script)]
    assert len(hits) > 1200
    assert sum(hits) == pytest.approx(len(hits) / 2, abs=3 * len(hits) ** 0.5)
    stretches = [sum(hits[at:at + 16]) for at in range(0, len(hits) - 16, 16)]
    independent_variance = 16 / 4
    assert statistics.pvariance(stretches, 8) < 5 * independent_variance


@pytest.mark.guest(exact=True, insmod=True)
def test_naming_the_kernel_takes_no_time_from_a_sleeper(guest):
    """The scheduler charges a woken task for its wait, here for the collector to leave the CPU."""
    work = f"{guest.program('equal_work')} wake 250000 2000 3000"
    alone_ns = int(guest.run(work).stdout.split()[1])
    naming_ns = int(guest.run(f"blip record -- {work}").stdout.split()[1])
    assert guest.info()["events"][0]["weight"] == pytest.approx(alone_ns, rel=0.12)
    # Any perf event on a task, like the one for its mappings, makes each of its switches dearer.
    guest.run("grep -E ' _[se]?text$' /proc/kallsyms >few; mount --bind few /proc/kallsyms")
    nameless_ns = int(guest.run(f"blip record -- {work}").stdout.split()[1])
    assert naming_ns == pytest.approx(nameless_ns, rel=0.08)
