# SPDX-License-Identifier: GPL-2.0-only
"""Equal work gets equal shares whatever its depth, and no rhythm of a program skews its shares."""

import re
import statistics

import pytest

from harness.guest import RATE_LIMIT, guest_name
from harness.recording import RHYTHMS
from harness.x86 import SKYLAKE, exact

FREE = {"exact": True}
STOCK = {"exact": True, "stock": True}
ZEN4 = exact("zen4", "6.1", cpus=2)


def cases(*quick, deep=()):
    """Each is a guest's options, blip's options and the arguments of the program."""
    def case(guest, options, work, marks=()):
        return pytest.param(guest, options, work, marks=marks,
                            id=f"{guest_name(guest)} {options} {work}")
    return pytest.mark.parametrize("guest, options, work", [
        *(case(*one) for one in quick), *(case(*one, pytest.mark.deep) for one in deep)],
        indirect=["guest"])


def record(guest, options, program, work, wrapper=""):
    """No name in the kernel is needed, and reading them all takes longer than the recording."""
    guest.run("insmod blip.ko; head /proc/kallsyms >few; mount --bind few /proc/kallsyms")
    return guest.run(f"blip record --source {options} -- {wrapper} {guest.program(program)} {work}")


def rows(guest):
    return {row["name"]: row for row in guest.report("--no-inline")["rows"]}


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
    limit = guest.run(f"cat {RATE_LIMIT}").stdout
    record(guest, options, "equal_work", f"{work} 20000000", "taskset 1")
    first, second = map(rows(guest).get, ("first", "second"))
    assert second["samples"] > 100
    assert first["weight"] == pytest.approx(second["weight"], rel=0.1)
    assert guest.run(f"cat {RATE_LIMIT}; ! dmesg | grep lowering").stdout == limit


@cases((FREE, "pmu -g", "deep"), deep=[(FREE, "timer -g", "deep"), (STOCK, "shared -g", "deep"),
                                       (STOCK, "driverless -g", "deep")])
def test_copying_a_stack_is_not_in_the_time_of_any_function(guest, options, work):
    """A turn is three instructions, so three nanoseconds."""
    record(guest, options, "equal_work", f"{work} 20000000")
    [event] = guest.info()["events"]
    assert event["running_ns"] == pytest.approx(120e6, rel=0.05)
    assert event["count"] == pytest.approx(event["running_ns"], rel=0.03)


@cases((FREE, "timer -a --interval 50us", "ticking 700 200"),
       (FREE, "shared -a --interval 50us", "napping 700 100"),
       deep=[(FREE, "timer -a --interval 100us", "ticking 8000 100"),
             (FREE, "timer -a", "ticking 1000 1000"),
             (FREE, "timer", "ticking 3000 250"),
             (FREE, "pmu -a", "ticking 3000 250"),
             (STOCK, "shared", "ticking 2000 500"),
             ({"arch": "x86_64", "kernel": "6.12", "exact": True}, "timer -a --interval 50us",
              "ticking 700 200")])
def test_a_sleeper_that_a_sample_can_wake_gets_its_share(guest, options, work):
    """Within four standard deviations of as many independent samples."""
    truth = record(guest, options, RHYTHMS, work).json()
    [event], found = guest.info()["events"], rows(guest)
    for name in "light", "heavy":
        expected = truth[name] / (event["weight"] / event["samples"])
        assert found[name]["samples"] == pytest.approx(expected, abs=4 * expected ** 0.5)


@cases((FREE, "pmu -F 20000", "clocked 2500 50"),
       deep=[(FREE, "timer --interval 50us", "clocked 2500 50"),
             (STOCK, "shared --interval 50us", "clocked 2500 50"),
             (FREE, "pmu -a --interval 50us", "clocked 5000 25"),
             (FREE, "timer -a --interval 50us", "clocked 2500 50.5"),
             (FREE, "timer --interval 50us", "clocked 2200 57"),
             (FREE, "pmu -F 1000", "clocked 1500 1000")])
def test_samples_do_not_keep_step_with_the_program(guest, options, work):
    """Short stretches are judged too, or a slow drift through the program's period would pass."""
    truth = record(guest, options, RHYTHMS, work).json()
    odds = truth["light"] / (truth["light"] + truth["heavy"])
    script = guest.blip("export", "--format", "script").stdout
    in_light = [name == "light" for name in re.findall(r" (light|heavy) \(", script)]
    count, variance = len(in_light), odds * (1 - odds)  # of one independent sample
    assert count > 1200
    assert sum(in_light) == pytest.approx(count * odds, abs=6 * (count * variance) ** 0.5)
    stretches = [sum(in_light[at:at + 16]) for at in range(0, count - 16, 16)]
    assert statistics.pvariance(stretches, 16 * odds) < 5 * 16 * variance


@pytest.mark.guest(exact=True, insmod=True)
def test_naming_the_kernel_takes_no_time_from_a_sleeper(guest):
    """The scheduler charges a woken task for its wait, here for the collector to leave the CPU."""
    work = f"{guest.program(RHYTHMS)} ticking 2000 150"
    alone_ns = guest.run(work).json()["all"]
    naming_ns = guest.run(f"blip record -- {work}").json()["all"]
    assert guest.info()["events"][0]["weight"] == pytest.approx(alone_ns, rel=0.12)
    # Any perf event on a task, like the one for its mappings, makes each of its switches dearer.
    guest.run("grep -E ' _[se]?text$' /proc/kallsyms >few; mount --bind few /proc/kallsyms")
    nameless_ns = guest.run(f"blip record -- {work}").json()["all"]
    assert naming_ns == pytest.approx(nameless_ns, rel=0.08)
