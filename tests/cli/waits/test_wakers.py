# SPDX-License-Identifier: GPL-2.0-only
"""Events, wakers and idle threads, on captures whose figures are known."""

import gzip
import json
import re

import pytest

from harness.forge import (BLOCKED, BY_INTERRUPT, CONTINUES, FROM_PROC, IO_WAIT, JIT_BASE, MS, PID,
                           READY, RUNNING, UNFINISHED)
from harness.server import BACKENDS, DAEMONS, server, with_switches

LOCK, IO = 1, 2
EPOLL = "main ep_poll"


@pytest.fixture(scope="module")
def served(module_host):
    server().write(module_host.dir / "capture.blip")
    return module_host


def waits(host, forge, *args):
    forge.wait(1000).write(host.dir / "capture.blip")
    return host.report("--view", "waits", *args)


def test_the_text_leads_with_the_threads_that_work(served):
    text = served.blip("report").stdout
    assert "2 s in 2 working threads: running 50.00%, event 50.00%" in text
    assert "9 s in 3 more threads: running 0.03%, event 99.97%" in text
    assert re.search(r"Thread\n.* app 101\n.* app 102\n.* app 103 \(idle\)", text)
    assert re.search(r"by\n100.00% +1 s +10 +100 ms +event +app \(2\) +each other +ep_poll\n", text)
    assert re.search(r"idle threads\n.*\n100.00% .* event +app \(3\) +a timer +ep_poll\n", text)


def test_json_leads_with_them_too(served):
    report = served.report()
    assert [(thread["tid"], thread["idle"]) for thread in report["threads"]] == [
        (tid, tid in DAEMONS) for tid in BACKENDS + DAEMONS]
    assert [(row["thread"]["tid"], row["waker"]["tid"], row["idle"])
            for row in report["rows"][:2]] == [(101, 102, False), (102, 101, False)]
    assert (report["working"]["event_ns"], report["totals"]["event_ns"]) == (1000 * MS, 9997 * MS)
    assert [row["idle"] for row in served.report("--min-share", "10")["rows"]] == [True] * 3


def test_exports_lead_with_them_and_name_the_waker_of_every_piece(served):
    assert served.blip("export", "--wall", "--format", "folded").stdout.splitlines()[-1] == (
        f"app;[idle];keep_house;ep_poll;[woken by a timer];[waiting for an event] {8997 * MS}")
    profiles = served.blip("export", "--wall", "--format", "speedscope").json()["profiles"]
    assert [int(re.search(r"/(\d+)", each["name"])[1]) for each in profiles] == BACKENDS + DAEMONS
    threads = json.loads(served.blip("export", "--wall", "--format", "firefox").stdout)["threads"]
    assert [int(thread["tid"]) for thread in threads] == BACKENDS + DAEMONS
    pprof = gzip.decompress(served.blip("export", "--wall", "--format", "pprof").data)
    assert all(word in pprof for word in (b"activity", b"idle", b"working", b"[woken by app]"))
    for form in ("script", "callgrind"):
        assert "[woken by app]" in served.blip("export", "--wall", "--format", form).stdout


@pytest.mark.parametrize("state, stack, interrupt, kind, waker", [
    (BLOCKED, EPOLL, "hrtimer_interrupt hrtimer_wakeup", "event", "[timer]"),
    (BLOCKED, EPOLL, "irq_exit_rcu net_rx_action sock_def_readable", "event", "[network]"),
    (BLOCKED, EPOLL, "__local_bh_enable_ip process_backlog tcp_v4_rcv", "event", "sender"),
    (BLOCKED, EPOLL, "__local_bh_enable_ip __napi_poll tcp_v4_rcv", "event", "[network]"),
    (BLOCKED, EPOLL, "__local_bh_enable_ip irq_exit_rcu process_backlog udp_rcv", "event",
     "[network]"),
    (BLOCKED, EPOLL, "blk_mq_submit_bio common_interrupt gpu_irq", "event", "[interrupt]"),
    (BLOCKED, EPOLL, "nvme_irq bio_endio eventfd_signal", "io", "[disk]"),
    (IO_WAIT, "main io_cqring_wait", "net_rx_action", "event", "[network]"),
    (IO_WAIT, "main io_cqring_wait", "blk_update_request", "io", "[disk]"),
    # The first release kept no stack of an interrupt.
    (BLOCKED, EPOLL, "", "event", "[interrupt]"),
    (BLOCKED, "main vfs_read io_schedule", "", "io", "[disk]"),
    (BLOCKED, "main futex_wait", "", "lock", "[timer]"),
])
def test_an_interrupt_is_told_by_its_stack(host, state, stack, interrupt, kind, waker):
    forge = with_switches()
    forge.interval(state, 0, 10, stack, flags=BY_INTERRUPT, waker_pid=7, waker_tid=7,
                   waker_name="sender", waker_chain=[*map(forge.address, interrupt.split()[::-1])])
    row, = waits(host, forge)["rows"]
    assert (row["kind"], row["waker"]["name"]) == (kind, waker)


def test_a_waker_belongs_to_its_own_wait_only(host):
    forge = with_switches().interval(BLOCKED, 0, 100, EPOLL, flags=CONTINUES)
    forge.interval(BLOCKED, 100, 200, EPOLL, flags=UNFINISHED)
    forge.interval(BLOCKED, 300, 400, EPOLL, flags=CONTINUES)
    forge.interval(BLOCKED, 400, 450, EPOLL, waker_pid=7, waker_tid=7, waker_name="a;b")
    forge.interval(BLOCKED, 450, 490, EPOLL, flags=CONTINUES)
    forge.wait(500).write(host.dir / "capture.blip")
    assert host.folded("--wall", "capture.blip", "capture.blip") == {
        ("app", "main", "ep_poll", "[waiting for an event]"): 480 * MS,
        ("app", "main", "ep_poll", "[woken by a:b]", "[waiting for an event]"): 300 * MS}


def user_wait(forge, tid, from_ms, until_ms, function, **fields):
    """A wait as /proc shows it: with a kind, and in a function of user space."""
    addr = JIT_BASE + 0x100 * len(forge.lines)
    forge.jit(function, addr)
    return forge.interval(BLOCKED, from_ms, until_ms, tid=tid, ip=addr + 8, flags=FROM_PROC,
                          **fields)


@pytest.mark.parametrize("function, kind", [
    ("epoll_wait", "event"), ("__libc_recvfrom", "event"), ("__select", "event"),
    ("fdatasync", "io"), ("pread64", "io")])
def test_what_the_first_release_stored_as_io_is_sorted_by_its_call(host, function, kind):
    row, = waits(host, user_wait(with_switches(), PID, 0, 10, function, kind=IO))["rows"]
    assert row["kind"] == kind


def idlers(host, forge):
    return sorted(thread["tid"] for thread in waits(host, forge)["threads"] if thread["idle"])


def busy(until_ms=1000):
    return with_switches().interval(RUNNING, 0, until_ms)


def waits_after(state, ms):
    return busy().interval(state, 0, ms, tid=101).interval(BLOCKED, ms, 1000, EPOLL, 101)


@pytest.mark.parametrize("forge, is_idle", [
    (lambda: busy().interval(BLOCKED, 0, 1000, EPOLL, 101), True),
    (lambda: waits_after(RUNNING, 60), False),
    (lambda: waits_after(IO_WAIT, 200), False),
    (lambda: busy().interval(READY, 0, 1000, tid=101), False),
    (lambda: busy().interval(BLOCKED, 0, 1000, "main rwsem_down_read_slowpath", 101), False),
    (lambda: user_wait(busy(), 101, 0, 1000, "__lll_lock_wait", kind=LOCK), False),
    (lambda: user_wait(busy(), 101, 0, 1000, "pthread_cond_clockwait", kind=LOCK), True),
    (lambda: busy(500).interval(BLOCKED, 0, 1000, "main do_nanosleep", 101)
     .interval(BLOCKED, 500, 1000, "main futex_wait", waker_pid=PID, waker_tid=101), False),
    (lambda: busy(100).interval(BLOCKED, 0, 1000, EPOLL, 101), False),
    (lambda: busy(100).interval(BLOCKED, 0, 1000, EPOLL, 101, flags=UNFINISHED), True),
], ids=["stands by", "runs", "waits for the disk", "starves", "wants a lock of the kernel",
        "wants a mutex", "waits for a condition", "sleeps with a lock", "holds up the exit",
        "lives on"])
def test_which_threads_are_idle(host, forge, is_idle):
    threads = waits(host, forge())["threads"]
    assert {thread["tid"]: thread["idle"] for thread in threads} == {PID: False, 101: is_idle}


def test_many_threads_that_each_run_little_all_work(host):
    forge = busy(300).interval(BLOCKED, 300, 1000, EPOLL)
    for tid in range(200, 400):
        forge.interval(RUNNING, 0, 5, tid=tid).interval(BLOCKED, 5, 1000, EPOLL, tid)
    forge.interval(BLOCKED, 0, 1000, EPOLL, 101)
    assert idlers(host, forge) == [101]


def test_a_daemon_stays_idle_however_long_it_lives(host):
    forge = with_switches().interval(RUNNING, 0, 5, tid=101).interval(RUNNING, 0, 2)
    forge.interval(BLOCKED, 2, 10, EPOLL).interval(RUNNING, 0, 2, tid=102)
    forge.interval(BLOCKED, 2, 1000, EPOLL, 102, flags=UNFINISHED)
    assert idlers(host, forge) == [102]


def test_the_thread_that_runs_most_is_not_idle(host):
    forge = busy(20).interval(BLOCKED, 20, 1000, EPOLL, flags=UNFINISHED)
    for tid in range(101, 105):
        forge.interval(RUNNING, 0, 5, tid=tid)
    assert idlers(host, forge) == []


@pytest.mark.parametrize("function", ["sem_wait", "PyThread_acquire_lock_timed", "syscall"])
def test_a_semaphore_that_is_a_lock_is_told_from_one_of_an_idle_pool(host, function):
    forge, contenders, pool = busy(), range(101, 105), range(200, 208)
    for turn in range(20):
        span = 50 * turn, 50 * turn + 50
        for tid in contenders:
            if tid == contenders[turn % 4]:
                forge.interval(BLOCKED, *span, "main do_nanosleep", tid)
            else:
                user_wait(forge, tid, *span, function, kind=LOCK, argument=0x1000)
    for tid in pool:
        user_wait(forge, tid, 0, tid, function, kind=LOCK, argument=0x2000)
        forge.interval(RUNNING, tid, tid + 2, tid=tid)
        user_wait(forge, tid, tid + 2, 1000, function, kind=LOCK, argument=0x2000)
    assert idlers(host, forge) == [*pool]


def test_a_pool_stays_idle_while_one_of_its_threads_works(host):
    forge = user_wait(with_switches(), PID, 0, 10, "sem_wait", kind=LOCK, argument=0x2000)
    forge.interval(RUNNING, 10, 1000)
    for tid in (101, 102):
        user_wait(forge.interval(RUNNING, 0, 2, tid=tid), tid, 2, 1000, "sem_wait", kind=LOCK,
                  argument=0x2000)
    assert idlers(host, forge) == [101, 102]


@pytest.mark.parametrize("stack, is_idle", [(EPOLL, False), ("main do_nanosleep", True)],
                         ids=["serve", "poll"])
def test_threads_of_one_name_work_together_beside_busy_ones(host, stack, is_idle):
    forge, backends = busy(), range(200, 208)
    for tid in range(300, 305):
        forge.interval(RUNNING, 0, 1000, tid=tid)
    for tid in [101, *backends]:
        forge.add("name", pid=PID, tid=tid, name="server")
    for ms in range(0, 1000, 25):
        forge.interval(BLOCKED, ms, ms + 25, EPOLL, 101)
        for tid in backends:
            forge.interval(RUNNING, ms, ms + 1, tid=tid)
            forge.interval(BLOCKED, ms + 1, ms + 25, stack, tid)
    assert idlers(host, forge) == [101, *(backends if is_idle else [])]
