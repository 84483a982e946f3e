# SPDX-License-Identifier: GPL-2.0-only
"""Real programs that wait for events, recorded without the module."""

import os
import pathlib
import re
import signal
import sys
import tempfile

import pytest

from harness import SOURCE, needs_root, until, wakers
from harness.recording import interrupt, start_recording
from harness.waits import RECORD, host_has_wakers

pytestmark = needs_root
POSTGRES = sorted(pathlib.Path("/usr/lib/postgresql").glob("*/bin"))


def first_wait(host):
    return host.blip("report").stdout.split("Waits by call stack\n")[1].splitlines()[1]


def test_each_call_has_its_kind(host):
    host.blip("record", *RECORD, "--", host.program(wakers.CALLS), 200)
    wakers.assert_calls_found(host.report(), host_has_wakers())


def test_a_server_is_led_by_its_backends(host):
    host.blip("record", *RECORD, "--", host.program(wakers.LATCHES), 20)
    wakers.assert_backends_lead(host.report())
    assert re.search(r" event +\S+ \(4\) .*epoll_wait < \.\.\. < backend_sleep < lock_row < "
                     r"update_row < serve$", first_wait(host))


def test_pythons_lock_leads_and_its_idle_pool_does_not(host):
    script = f'"$@" & exec {sys.executable} -S {SOURCE}/tests/programs/waits/turns.py'
    output = host.blip("record", *RECORD, "--", "sh", "-c", script, "sh", "timeout", "0.8",
                       "sh", "-c", "while :; do :; done").stdout
    contenders, pool = ([*map(int, line.split())] for line in output.splitlines())
    is_idle = {thread["tid"]: thread["idle"] for thread in host.report()["threads"]}
    assert [is_idle[tid] for tid in contenders + pool] == [False] * 4 + [True] * 6
    assert re.search(r" lock +\S+ \(4\) ", first_wait(host))


@pytest.fixture
def postgres(host):
    """The PID of a server of this test's own, and the options by which a client reaches it."""
    if not POSTGRES:
        pytest.skip("postgresql is not installed")
    nobody = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        host.run([*nobody, POSTGRES[-1] / "initdb", "-N", "-A", "trust", "-U", "u", f"{home}/data"])
        server = host.start([*nobody, POSTGRES[-1] / "postgres", "-D", f"{home}/data", "-k", home,
                             "-c", "listen_addresses="])
        options = ["-h", home, "-U", "u"]
        try:
            until(lambda: host.run([POSTGRES[-1] / "pg_isready", *options],
                                   status=None).status == 0)
            yield server.pid, [*options, "postgres"]
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()


@pytest.mark.deep
@pytest.mark.parametrize("is_system_wide", [False, True], ids=["-p", "-a"])
def test_postgres_waits_for_row_locks(host, postgres, is_system_wide):
    pid, options = postgres
    host.run([POSTGRES[-1] / "pgbench", "-i", "-s", "1", *options])
    target = ["-a"] if is_system_wide else ["-p", str(pid)]
    recording = start_recording(host, "--analysis=waits", *target)
    host.run([POSTGRES[-1] / "pgbench", "-n", "-c", "8", "-T", "3", *options])
    interrupt(recording)
    report = host.report()
    locked = [row for row in report["rows"] if "XactLockTableWait" in row["stack"]]
    assert locked and not any(row["idle"] for row in locked)
    if is_system_wide:
        return  # what leads depends on the rest of the machine
    assert re.search(r" event +postgres \(8\) .* XactLockTableWait", first_wait(host))
    assert "frame pointers" not in str(report["trust"]["caveats"])
    assert sum(thread["idle"] for thread in report["threads"]) >= 5
    assert report["working"]["event_ns"] > report["working"]["io_ns"]
