# SPDX-License-Identifier: GPL-2.0-only
"""--take-pmu turns a live NMI watchdog off, and on again however the recording ends."""

import pytest

from harness import guests, shell_until
from harness.x86 import ICELAKE, WATCHDOG, exact, known

pytestmark = pytest.mark.guest(insmod=True)


def watchdog_is(value):
    return f'[ "$(cat {WATCHDOG})" = {value} ]'


@pytest.fixture
def watched(guest):
    yield guest
    guest.run(shell_until("! busybox pidof watchdog-keeper"))


@guests(ICELAKE)
def test_take_pmu(watched):
    refused = watched.run("blip record --source pmu -- true", status=1)
    assert "NMI watchdog" in refused.stderr and "--take-pmu" in refused.stderr

    taken = watched.run(f"blip record --take-pmu -- cat {WATCHDOG}; cat {WATCHDOG}")
    assert taken.stdout == "0\n1\n" and "watchdog is off" in taken.stderr
    assert watched.info()["source"] == "pmu" and watched.info()["events"][0]["precise"]
    assert "NMI watchdog" in watched.run("blip record --source pmu -- true", status=1).stderr

    # It is not left off by a refusal, nor kept off for another source, nor turned on unasked.
    watched.run("blip record --take-pmu -- /missing", status=None)
    watched.run("blip record --take-pmu --source pmu -e page-faults -- true", status=1)
    assert watched.run(f"blip record --take-pmu -e cpu-clock -- cat {WATCHDOG}").stdout == "1\n"
    watched.run(f"echo 0 >{WATCHDOG}; blip record --take-pmu -- true && {watchdog_is(0)}")
    usage = watched.run("blip record --take-pmu --source timer -- true", status=2)
    assert "--take-pmu" in usage.stderr


@guests(ICELAKE)
def test_it_ends_with_the_recording_not_the_command(watched):
    watched.run(f"echo '{shell_until(watchdog_is(1))}' >wait.sh; "
                "blip record --take-pmu --duration 100ms -- sh wait.sh")


@guests(ICELAKE)
def test_it_survives_sigkill_of_the_whole_group(watched):
    watched.run("setsid blip record --take-pmu -- sh -c 'echo $PPID >pid; sleep 1000' "
                ">log 2>&1 &\n" + shell_until("[ -s pid ]"))
    watched.run(f"{watchdog_is(0)} && kill -KILL -$(cat pid)")
    watched.run(shell_until(watchdog_is(1)))
    assert "NMI watchdog" in watched.run("blip record --source pmu -- true", status=1).stderr


@guests(ICELAKE)
def test_it_needs_a_writable_setting(watched):
    watched.run(f"mount --bind -o ro {WATCHDOG} {WATCHDOG}")
    refused = watched.run("blip record --take-pmu -- true", status=1)
    assert "cannot turn the NMI watchdog off" in refused.stderr


@guests(deep=[exact("icelake", "6.1", stock=True), exact("skylake", stock=True),
              exact("zen4", "newest", stock=True)])
def test_the_watchdog_fires_again_afterwards(watched):
    known(watched, 25_000_000)
    watched.run("echo 1 >/proc/sys/kernel/watchdog_thresh; blip record -a --take-pmu -- true")
    before = watched.pmu("nmis")
    watched.run("./known")
    assert watched.pmu("nmis") - before == 2
