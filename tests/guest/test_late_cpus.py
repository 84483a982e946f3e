# SPDX-License-Identifier: GPL-2.0-only
"""CPUs that come online during a recording, for the first time or again."""

import pytest

from harness import share, shell_until
from harness.guest import CPU1_ONLINE

# With -a, the moment before the collector has followed a CPU is a gap in the records of mappings.
UNTIL_FOLLOWED = shell_until("blip report --format json | grep -qw gap")


def assert_sampled_there(guest):
    """The program ran on CPU 1 alone, and only after that had come."""
    rows = guest.samples("--cpus", 1, "--process", "ratio")
    assert rows["heavy"] > 20 and rows["light"] > 0
    assert share(rows, "[unknown]") < 0.1


def work(guest):
    return f"taskset -c 1 {guest.program('ratio')} 200"


@pytest.mark.guest(cpus=2, insmod=True)
def test_a_cpu_that_was_offline_at_the_start(guest):
    for options in ("--source driverless", "--source driverless -a", "--source timer",
                    "--source timer -a"):
        guest.run(f"echo 0 >{CPU1_ONLINE}; blip record -F 1000 {options} --"
                  f" sh -c 'echo 1 >{CPU1_ONLINE}; {work(guest)}'")
        assert_sampled_there(guest)


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
def test_a_cpu_that_goes_and_comes_back(guest):
    for options in ("--source driverless", "--source timer -a"):
        guest.run(f"blip record -F 1000 {options} --"
                  f" sh -c 'echo 0 >{CPU1_ONLINE}; echo 1 >{CPU1_ONLINE}; {work(guest)}'")
        assert_sampled_there(guest)


@pytest.mark.guest(cpus=2, stock=True)
@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_with_the_pmu_of_the_kernel(guest, user):
    guest.run(f"echo 0 >{CPU1_ONLINE}; chmod 666 {CPU1_ONLINE};"
              " sysctl kernel.perf_event_paranoid=2")
    guest.run(f"blip record -F 1000 -- sh -c 'echo 1 >{CPU1_ONLINE}; {work(guest)}'", user=user)
    assert guest.info()["events"][0]["name"] == "cycles"
    assert_sampled_there(guest)


@pytest.mark.guest(cpus=2, insmod=True)
@pytest.mark.parametrize("source", ["driverless", "timer"])
def test_its_context_switches(guest, source):
    guest.run("cp /bin/sleep nap")
    guest.run(f"echo 0 >{CPU1_ONLINE}; blip record -a --context-switches --source {source} --"
              f" sh -c 'echo 1 >{CPU1_ONLINE}; {UNTIL_FOLLOWED}; taskset -c 1 ./nap 0.3'")
    rows = guest.report("--view", "waits", "--process", "nap")["rows"]
    assert 290e6 < max(row["time_ns"] for row in rows if row["kind"] == "sleep") < 1000e6


@pytest.mark.deep
@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2)
def test_after_a_suspend(guest):
    guest.run("echo processors >/sys/power/pm_test;"
              " echo 0 >/sys/module/suspend/parameters/pm_test_delay")
    guest.run("echo deep >/sys/power/mem_sleep; blip record -F 1000 -a --"
              f" sh -c 'echo mem >/sys/power/state || exit; {UNTIL_FOLLOWED}; {work(guest)}'")
    assert_sampled_there(guest)
