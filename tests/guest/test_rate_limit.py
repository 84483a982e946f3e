# SPDX-License-Identifier: GPL-2.0-only
"""No recording leaves the kernel's limit on the rate lowered, or another setting changed."""

import re

import pytest

from harness import guests, shell_until
from harness.guest import RATE_LIMIT
from harness.x86 import SKYLAKE

STOCK = {"exact": True, "stock": True}
SETTINGS = "cd /proc/sys/kernel; grep -s . perf_* *watchdog* kptr_restrict; cat /proc/mounts"
RECORD = "blip record --source driverless -g"
UNTIL_NO_KEEPER = shell_until("! busybox pidof rate-keeper")
WORK = "./equal_work deep 10000000"


def was_lowered(guest):
    return "lowering kernel.perf_event_max_sample_rate" in guest.run("dmesg").stdout


@pytest.fixture(autouse=True)
def settings(guest):
    guest.program("equal_work")
    guest.run("head /proc/kallsyms >few; mount --bind few /proc/kallsyms; chmod a+w .; "
              "echo 2 >/proc/sys/kernel/perf_event_paranoid")
    return guest.run(SETTINGS).stdout


def start_held(guest, name):
    """Starts a recording that lowers the limit, and then waits until the file NAME.go exists."""
    guest.run(f"setsid {RECORD} -o {name}.blip -- sh -c '{WORK}; echo $PPID >{name}.pid; "
              f"{shell_until(f'[ -e {name}.go ]')}' >{name}.log 2>&1 &\n" +
              shell_until(f"[ -s {name}.pid ]"))
    assert int(guest.run(f"cat {RATE_LIMIT}").stdout) < 100000


@guests(STOCK, deep=[SKYLAKE])
def test_the_limit_is_put_back_and_stays(guest, settings):
    assert guest.run(f"{RECORD} -- {WORK} && {SETTINGS}").stdout == settings
    assert was_lowered(guest) and guest.info()["events"][0]["name"] == "cycles"
    guest.run("perf record -q -o perf.data -e cycles -c 1000000 -- ./equal_work deep 1000000")
    assert guest.run(SETTINGS).stdout == settings


@guests(STOCK)
def test_it_is_put_back_after_sigkill_of_the_whole_group(guest, settings):
    start_held(guest, "one")
    guest.run("kill -KILL -$(cat one.pid); " + UNTIL_NO_KEEPER)
    assert guest.run(SETTINGS).stdout == settings


@guests(STOCK)
def test_the_last_of_two_recordings_leaves_what_the_first_found(guest, settings):
    start_held(guest, "one")
    start_held(guest, "two")
    guest.run("touch one.go; " + shell_until("[ ! -e /proc/$(cat one.pid) ]"))
    guest.run("touch two.go; " + UNTIL_NO_KEEPER)
    assert guest.run(SETTINGS).stdout == settings


@guests(STOCK)
def test_a_lower_limit_of_the_administrator_stays(guest):
    guest.run(f"echo 20000 >{RATE_LIMIT}; {RECORD} -- {WORK}")
    assert was_lowered(guest) and guest.run(f"cat {RATE_LIMIT}").stdout == "20000\n"
    guest.run(f"{RECORD} -- true; echo 3000 >{RATE_LIMIT}; " + UNTIL_NO_KEEPER)
    assert guest.run(f"cat {RATE_LIMIT}").stdout == "3000\n"


@guests(STOCK, deep=[SKYLAKE, {**STOCK, "kernel": "newest"}])
def test_a_limit_that_is_set_during_the_recording_stays(guest):
    told = guest.run(f"{RECORD} -- sh -c 'echo 3000 >{RATE_LIMIT}'").stderr
    assert guest.run(f"cat {RATE_LIMIT}").stdout == "3000\n" and "stays at 3000" in told


@guests(STOCK)
def test_the_keeper_too_leaves_a_limit_that_was_set(guest):
    start_held(guest, "one")
    guest.run(f"echo 500 >{RATE_LIMIT}; kill -KILL -$(cat one.pid); {UNTIL_NO_KEEPER}")
    assert guest.run(f"cat {RATE_LIMIT}").stdout == "500\n"


@guests(STOCK)
def test_a_keeper_with_nothing_to_put_back_waits_for_no_other_recording(guest):
    guest.run("echo 99 >/proc/sys/kernel/perf_cpu_time_max_percent")
    for name in "one", "two":
        guest.run(f"setsid blip record --source driverless -o {name}.blip -- "
                  f"sh -c 'echo $PPID >{name}.pid; sleep 1000' >{name}.log 2>&1 &\n" +
                  shell_until(f"[ -s {name}.pid ]"))
    guest.run("kill -KILL -$(cat one.pid); " +
              shell_until("[ $(busybox pidof rate-keeper | wc -w) = 1 ]"))
    assert not was_lowered(guest)


@guests(STOCK)
def test_a_write_lock_that_is_never_released_holds_up_no_recording(guest):
    """As that of a recording that was stopped while it put the limit back."""
    guest.run(f"{guest.program('record/locked')} {RATE_LIMIT} timeout -s KILL 20 {RECORD} -- true")


@guests(STOCK)
def test_a_user_who_could_not_put_it_back_does_not_lower_it(guest, settings):
    for options, event in ("-g", "cpu-clock"), ("", "cycles"), ("--call-graph fp", "cpu-clock"):
        guest.run(f"blip record {options} -- {WORK}", user=True)
        assert guest.info()["events"][0]["name"].startswith(event)
    assert not was_lowered(guest) and guest.run(SETTINGS).stdout == settings

    told = guest.run(f"blip record -g -e cycles -- {WORK}", user=True).stderr
    guest.run(re.search(r"`(sysctl .*)` as root", told)[1])
    assert guest.run(SETTINGS).stdout == settings
