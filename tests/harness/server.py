# SPDX-License-Identifier: GPL-2.0-only
"""A forged recording of a server whose backends wait for each other while its daemons idle."""

from harness.forge import BLOCKED, PID, RUNNING, Forge

CONTINUES, BY_INTERRUPT = 1, 64
BACKENDS, DAEMONS = [101, 102], [103, 104, 105]


def start():
    return Forge().fact("switches", cpu_count=4)


def server():
    """Three seconds, in the last of which the backends take turns. All threads are "app"."""
    forge = start().fact("analysis", name="waits", view="waits")
    for tid in BACKENDS + DAEMONS:
        forge.add("name", pid=PID, tid=tid, name="app")
    for turn in range(10):
        holder, waiter = BACKENDS[::-1] if turn % 2 == 0 else BACKENDS
        span = 2000 + 100 * turn, 2100 + 100 * turn
        forge.stint(BLOCKED, *span, "lock_row ep_poll", waiter, waker_pid=PID, waker_tid=holder)
        forge.stint(RUNNING, *span, tid=holder)
    for tid in DAEMONS:
        forge.stint(BLOCKED, 0, 1500, "keep_house ep_poll", tid, flags=CONTINUES)
        forge.stint(BLOCKED, 1500, 2999, "keep_house ep_poll", tid, flags=BY_INTERRUPT,
                    waker_chain=[forge.address("hrtimer_wakeup")])
        forge.stint(RUNNING, 2999, 3000, tid=tid)
    return forge.wait(2000).run("update", 100, tid=102).run("update", 100, tid=101).wait(800)
