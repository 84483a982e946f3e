# SPDX-License-Identifier: GPL-2.0-only
"""blip record -p where an event for each thread and CPU would take too many descriptors."""

import os
import pathlib
import re
import resource

import pytest

from harness import heavy_share, until, waits
from harness.host import ORDINARY, PARANOID
from harness.recording import (STEPS, advance, advance_unseen, assert_accounted, finish, proceed,
                               reach, samples_for, start, start_recording)

privileged = pytest.mark.skipif(os.geteuid() and PARANOID > 0, reason="needs root")
ordinary = pytest.mark.skipif(
    PARANOID not in (1, 2) or os.cpu_count() < 2
    or resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != 8 << 20,
    reason="needs two CPUs and an ordinary user's usual limits")
both_users = pytest.mark.parametrize("user", [pytest.param([], marks=privileged, id="root"),
                                              pytest.param(ORDINARY, marks=ordinary, id="user")])


def attach(host, user, target, *args, events=2):
    """With enough descriptors for that many events on each thread, but not on two CPUs each."""
    files = 4 * (events * (220 + os.cpu_count()) + 2 * os.cpu_count() + 50) // 3
    return start_recording(host, "-p", target.pid, *args,
                           wrapper=[*user, "prlimit", f"--nofile={files}"])


def held(host, user, *steps):
    return reach(start(host, *user, host.program(STEPS), "sleepers=200", *steps))


def rings_of(blip):
    """The size of each."""
    maps = pathlib.Path(f"/proc/{blip.pid}/maps").read_text()
    return [int(end, 16) - int(begin, 16)
            for begin, end in re.findall(r"(\w+)-(\w+) .*perf_event", maps)]


def step(blip, user, target, new_tasks):
    """Lets the target run to its next `await`, and an ordinary user's blip reach its tasks."""
    advance(target)
    until(lambda: user is not ORDINARY or len(rings_of(blip)) == 201 + new_tasks)


@both_users
def test_threads_and_children_are_followed_and_nobody_else(host, user):
    """A thread's smallest ring holds all its samples, however late blip comes to read them."""
    target = held(host, user, "await", "hold", "ratio=300", "thread=100", "await", "child=100")
    bystander = reach(start(host, host.program(STEPS), "await", "second=50", "child=100"))
    blip = attach(host, user, target, "-F", 1000)
    finish(proceed(bystander))
    for new_tasks in 1, 0, 1:
        step(blip, user, target, new_tasks)
    proceed(target)
    finish(blip)
    samples = host.samples()
    assert_accounted(host.info())
    assert samples["in_thread"] == samples_for(100 / 4) == samples["in_child"]
    assert samples["heavy"] + samples["light"] == samples_for(300 / 4)
    assert heavy_share(samples) == pytest.approx(0.75, abs=0.1)
    assert {stack[0] for stack in host.folded() if "in_thread" in stack} == {"helper"}
    assert not samples["second"]


@pytest.mark.deep
@both_users
def test_no_follow_child_and_two_events(host, user):
    target = held(host, user, "await", "child=100", "faults=3000", "hold", "thread=100")
    blip = attach(host, user, target, "--no-follow-child", "-F", 1000, "-e", "cpu-clock",
                  "-e", "page-faults:sa=100", events=3)
    step(blip, user, target, 1)
    proceed(target)
    finish(blip)
    assert (host.samples()["in_thread"], host.samples()["in_child"]) == (samples_for(100 / 4), 0)
    assert host.samples("--event", "page-faults")["faults"] == pytest.approx(30, abs=2)


@pytest.mark.deep
@both_users
def test_programs_that_the_target_starts_get_their_names(host, user):
    program = host.program(STEPS)
    target = held(host, user, "await", f"spawn={program} await first=100; true", "await",
                  f"spawn=exec {program} await second=100")
    blip = attach(host, user, target, "-F", 1000)
    for new_tasks in 2, 0, 1:
        step(blip, user, target, new_tasks)
    proceed(target)
    finish(blip)
    assert (host.samples()["first"], host.samples()["second"]) == (samples_for(100 / 4),) * 2


@pytest.mark.deep
@ordinary
def test_what_began_while_blip_was_kept_from_running_is_found(host):
    program = host.program(STEPS)
    target = held(host, ORDINARY, "await", f"spawn={program} await first=100; true")
    blip = attach(host, ORDINARY, target, "-F", 1000)
    advance_unseen(blip, target)
    until(lambda: len(rings_of(blip)) == 203)
    proceed(target)
    finish(blip)
    assert host.samples()["first"] == samples_for(100 / 4)


@pytest.mark.deep
@ordinary
def test_what_a_full_ring_drops_is_counted(host):
    target = held(host, ORDINARY, "await", "first=200", "await", "second=200")
    blip = attach(host, ORDINARY, target, "-F", 1000, "-g")
    advance_unseen(blip, target)
    until(lambda: len(rings_of(blip)) == 201 and len(set(rings_of(blip))) > 1)
    proceed(target)
    finish(blip)
    info = host.info()
    assert_accounted(info)
    assert info["lost"] + info["samples"] == samples_for(400 / 4)
    assert info["lost"] > host.samples()["first"] and host.samples()["second"]


@pytest.mark.deep
@both_users
def test_waits_of_old_and_new_threads(host, user):
    script = " ".join(waits.all_causes(host.program(waits.CAUSES))[2:])
    target = held(host, user, "await", "sleepers=1", f"spawn={script}")
    blip = attach(host, user, target, "--analysis", "waits", events=4)
    proceed(target)
    finish(blip)
    report = host.report()
    address = target.stdout.readline().strip()
    waits.assert_causes_found(report, address, user is not ORDINARY and waits.host_has_wakers())
    sleepers = [thread for thread in report["threads"] if thread["pid"] == target.pid]
    assert len(sleepers) == 202
    assert all(thread["sleep_ns"] + thread["other_ns"] > thread["cpu_ns"] + thread["running_ns"]
               for thread in sleepers)


@pytest.mark.deep
@ordinary
def test_a_refusal_names_a_limit_that_works(host):
    target = held(host, ORDINARY, "await")
    record = ["blip", "record", "-g", "-p", target.pid, "--duration", "10ms"]
    refusal = host.run([*ORDINARY, "prlimit", "--nofile=100", *record], status=1).stderr
    files, = re.findall(r"^blip: 201 threads .* ulimit -n to (\d+)\n$", refusal)
    host.run([*ORDINARY, "prlimit", f"--nofile={files}", *record])


@pytest.mark.deep
@ordinary
def test_threads_for_which_there_is_no_room_are_counted(host):
    target = held(host, ORDINARY, "await", "sleepers=300", "await")
    blip = attach(host, ORDINARY, target)
    advance(target)
    for order in "pause", "resume":  # a pause waits for the records from before it
        host.blip("control", order)
    finish(proceed(target))
    missed, = re.findall(r"(\d+) of the new threads went unsampled .* ulimit -n", finish(blip))
    assert 0 < int(missed) < 300 and "went unsampled" in host.blip("report").stdout


@pytest.mark.deep
@ordinary
def test_threads_that_blip_may_not_open_are_counted(host):
    target = held(host, ORDINARY, "await", "undumpable", "sleepers=3", "await")
    blip = attach(host, ORDINARY, target)
    advance(target)
    host.blip("control", "stop")
    assert "3 of the new threads went unsampled for want of permission" in finish(blip)
