# SPDX-License-Identifier: GPL-2.0-only
"""A forged recording of a server whose backends wait for each other while its daemons idle."""

from .forge import BLOCKED, BY_INTERRUPT, CONTINUES, PID, RUNNING, Forge

BACKENDS, DAEMONS = [101, 102], [103, 104, 105]


def with_switches():
    return Forge().fact("switches", cpu_count=4)


def server():
    """Three seconds, in the last of which the backends take turns. All threads are "app"."""
    forge = with_switches().fact("analysis", name="waits", view="waits")
    for tid in BACKENDS + DAEMONS:
        forge.add("name", pid=PID, tid=tid, name="app")
    for turn in range(10):
        holder, waiter = BACKENDS[::-1] if turn % 2 == 0 else BACKENDS
        span = 2000 + 100 * turn, 2100 + 100 * turn
        forge.interval(BLOCKED, *span, "lock_row ep_poll", waiter, waker_pid=PID, waker_tid=holder)
        forge.interval(RUNNING, *span, tid=holder)
    for tid in DAEMONS:
        forge.interval(BLOCKED, 0, 1500, "keep_house ep_poll", tid, flags=CONTINUES)
        forge.interval(BLOCKED, 1500, 2999, "keep_house ep_poll", tid, flags=BY_INTERRUPT,
                       waker_chain=[forge.address("hrtimer_wakeup")])
        forge.interval(RUNNING, 2999, 3000, tid=tid)
    return forge.wait(2000).run("update", 100, tid=102).run("update", 100, tid=101).wait(800)
