# SPDX-License-Identifier: GPL-2.0-only
"""What a report must say of tests/programs/waits/calls.c and latches.c."""

from .waits import total

CALLS = "waits/calls.c"
LATCHES = "waits/latches.c"
BY_PEER = ("epoll", "poll", "select", "io_uring", "eventfd", "pipe", "full pipe", "unix", "tcp",
           "udp", "accept", "inotify")
KINDS_AND_WAKERS = {
    **{thread: ("event", "peer") for thread in BY_PEER},
    "epoll timeout": ("event", "[timer]"),
    "empty select": ("sleep", "[timer]"),
    "timerfd": ("sleep", "[timer]"),
}


def longest_blocks(report):
    """The kind and the waker of each thread's heaviest wait that is not for a CPU."""
    rows = sorted(report["rows"], key=lambda row: row["time_ns"])
    return {row["thread"]["name"]: (row["kind"], row["waker"]["name"]) for row in rows
            if row["kind"] != "cpu" and row["thread"]["name"] in {*KINDS_AND_WAKERS, "disk"}}


def assert_calls_found(report, has_wakers, **more):
    """Linux 6.1 may leave a packet to ksoftirqd, and its sender is then unknown."""
    found = longest_blocks(report)
    found |= {thread: ("event", "peer") for thread in ("tcp", "udp")
              if found[thread] == ("event", "[network]")}
    assert report["switches"]["wakers"] == has_wakers
    assert found == {
        thread: (kind, waker if has_wakers else None)
        for thread, (kind, waker) in (KINDS_AND_WAKERS | more).items()}


def assert_backends_lead(report):
    """They wait for each other, and the daemons, which wait longer, for a timer."""
    queueing = [row for row in report["rows"] if "lock_row" in row["stack"]]
    backends = {row["thread"]["tid"] for row in queueing}
    daemons = {row["thread"]["tid"] for row in report["rows"] if "keep_house" in row["stack"]}
    order = [thread["tid"] for thread in report["threads"]]
    assert (len(backends), len(daemons)) == (4, 6)
    assert daemons <= {thread["tid"] for thread in report["threads"] if thread["idle"]}
    assert max(map(order.index, backends)) < min(map(order.index, daemons))
    # Under emulation, starting the program is work enough for its main thread to count.
    first = next(row for row in report["rows"] if row["thread"]["tid"] != row["thread"]["pid"])
    assert first in queueing and first["kind"] == "event"
    assert report["totals"]["io_ns"] < report["totals"]["event_ns"] / 10
    if report["switches"]["wakers"]:
        by_backends = [row for row in queueing if row["waker"]["tid"] in backends]
        assert total(by_backends) > 0.8 * total(queueing)
        assert "[timer]" in {row["waker"]["name"] for row in report["rows"]
                             if row["thread"]["tid"] in daemons}
