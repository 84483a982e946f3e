# SPDX-License-Identifier: GPL-2.0-only
"""The causes that tests/programs/waits/causes.c plants, and how a report must show them."""

import re
from pathlib import Path

import pytest

from .forge import MS

CAUSES = "waits/causes.c"
PLANTED_MS = 200
RECORD = ("--source", "driverless", "--analysis", "waits")


def all_causes(program):
    """A command that has each cause in turn, and prints the mutex's address."""
    return ["sh", "-c", "; ".join(f"{program} {cause} {PLANTED_MS}"
                                  for cause in ("mutex", "read", "sleep", "crowd"))]


def host_has_wakers():
    """Without the module, root learns of wake-ups from a tracepoint."""
    mounts = re.findall(r"^\S+ (\S+) tracefs ", Path("/proc/mounts").read_text(), re.M)
    return any(Path(mount, "events/sched/sched_waking").exists() for mount in mounts)


def rows_of(report, thread, kind, name=None):
    return [row for row in report["rows"] if (row["thread"]["name"], row["kind"]) == (thread, kind)
            and name in (None, row["name"])]


def total(rows, key="time_ns"):
    return sum(row[key] for row in rows)


def assert_planted(rows, call):
    """Load only makes waits longer, but a thread that comes late misses part of one."""
    assert total(rows) > PLANTED_MS * MS / 4
    assert any(call in function for function in rows[0]["stack"])


def assert_mutex_found(report, address, has_wakers):
    rows = rows_of(report, "victim", "lock", "update_account")
    assert_planted(rows, "pthread_mutex_lock")
    assert {row["lock"] for row in rows} == {address} and total(rows, "waits") <= 10
    lock, = (lock for lock in report["locks"] if lock["address"] == address)
    waiter = lock["waiters"][0]
    assert (lock["name"], waiter["thread"]["name"]) == ("update_account", "victim")
    assert waiter["waker"]["name"] == ("holder" if has_wakers else None)


def assert_read_found(report, has_wakers):
    rows = rows_of(report, "reader", "event", "read_reply")
    assert_planted(rows, "read")
    assert rows[0]["waker"]["name"] == ("writer" if has_wakers else None)


def assert_sleep_found(report, has_wakers):
    row, = rows_of(report, "napper", "sleep", "take_nap")
    assert row["waits"] == 1 and row["time_ns"] > PLANTED_MS * MS * 0.8
    assert row["waker"]["name"] == ("[timer]" if has_wakers else None)


def assert_crowd_found(report):
    """Two threads share a CPU, so that each waits while the other runs."""
    threads = [thread for thread in report["threads"] if thread["name"] == "jostler"]
    assert len(threads) == 2 and total(threads, "cpu_ns") > PLANTED_MS * MS * 0.8
    assert all(thread["running_ns"] > PLANTED_MS * MS * 0.9 for thread in threads)


def assert_causes_found(report, address, has_wakers):
    assert report["switches"]["wakers"] == has_wakers and report["switches"]["lost"] == 0
    assert_mutex_found(report, address, has_wakers)
    assert_read_found(report, has_wakers)
    assert_sleep_found(report, has_wakers)
    assert_crowd_found(report)


def assert_serial_phase_found(report):
    rows = {row["name"]: row for row in report["rows"]}
    alone, together = rows["prepare_alone"], rows["crunch"]
    assert alone["serial_ns"] == alone["time_ns"] > 0
    assert together["serial_ns"] < together["time_ns"] * 0.7
    assert 0 < report["serial_share"] < 1
    assert total(report["levels"], "running_ns") == report["elapsed_ns"]
    if report["cpus"] > 1:
        assert alone["idle_cpu_ns"] == pytest.approx((report["cpus"] - 1) * alone["time_ns"])


def assert_hang_found(report):
    """The waits of `causes hang`, which began before the recording and outlast it."""
    for thread, kind in (("stuck", "lock"), ("causes", "event")):
        row, = rows_of(report, thread, kind)
        assert row["waits"] == row["partial_waits"] == 1
        assert 0 < row["time_ns"] <= report["duration_ns"]
    assert report["totals"]["running_ns"] == 0
