# SPDX-License-Identifier: GPL-2.0-only
"""blip record: limits, crashes, stalls and slow disks."""

import os

import pytest

from harness import until
from harness.recording import (RAW, STACK_FORMS, STEPS, advance_unseen, anonymous_kib,
                               assert_accounted, finish, finish_pipe, proceed, reach, samples_for,
                               start_recording, start_recording_to_pipe)


def size(host):
    return (host.dir / "capture.blip").stat().st_size


@pytest.mark.parametrize("limit, work", [(32768, ["--interval=20us", "--", "syscalls=900"]),
                                         (1000003, [RAW, "--workers=2", "--", "noise=100"])])
def test_the_data_limit_closes_the_capture_and_the_command_runs_on(host, limit, work):
    result = host.blip("record", "--data-limit", limit, *work[:-1], host.program(STEPS), work[-1],
                       "exit=5", status=5)
    info = host.info()
    assert limit / 2 < size(host) <= limit
    assert (info["complete"], info["end_reason"]) == (True, "data_limit")
    assert "data limit" in result.stderr and f"recorded {info['samples']} samples" in result.stderr
    assert host.report()["trust"]["unresolved"]["share"] < 0.02


@pytest.mark.parametrize("kib", [64, 150, 200])
def test_the_data_limit_leaves_room_for_the_names_of_short_processes(host, kib):
    """Their mappings and the kernel's symbols outweigh the samples, and come later."""
    result = host.blip("record", "-g", "-F", 10000, "--data-limit", f"{kib}K", "--", "sh", "-c",
                       "for i in $(seq 2000); do /bin/true; done")
    info = host.info()
    assert (info["end_reason"], info["damaged_blocks"]) == ("data_limit", 0)
    assert f"recorded {info['samples']} samples" in result.stderr
    assert size(host) <= kib << 10
    assert host.report()["trust"]["unresolved"]["share"] < 0.1


def test_keep_last_keeps_the_newest_and_its_names(host):
    host.blip("record", "--keep-last", "2M", RAW, "--", host.program(STEPS), "first=50",
              "noise=200", "second=50")
    samples = host.samples()
    assert size(host) <= 2 << 20
    assert (samples["first"], samples["second"]) == (0, samples_for(50))
    assert host.info()["wrapped"] and host.info()["complete"]


def test_a_capture_is_readable_while_written_and_after_a_kill(host):
    blip = reach(start_recording(host, "-g", "--", host.program(STEPS), "first=100", "await"))
    until(lambda: host.samples()["first"] == samples_for(100))
    blip.kill()
    blip.wait()
    assert host.samples()["first"] == samples_for(100)
    assert not host.info()["complete"]


@pytest.mark.parametrize("stacks", ["--stack-size=8K", "--call-graph=unwind,8K"])
@pytest.mark.parametrize("after", [0, 50], ids=["at the end", "midway"])
def test_a_stalled_collector_counts_what_it_loses(host, after, stacks):
    blip = start_recording(host, stacks, "--buffer-size=1M", "--", host.program(STEPS),
                           "first=20", "await", "second=300", "await", f"first={after}")
    advance_unseen(reach(blip))
    assert "--buffer-size" in finish(proceed(blip))
    info = host.info()
    assert_accounted(info)
    assert info["lost"] > 500
    assert info["samples"] + info["lost"] == samples_for(320 + after)
    assert sum(loss["samples"] for loss in info["losses"]) == info["lost"]


def test_lost_mappings_give_no_wrong_names(host):
    old, new = (host.program("record/plugin.c", flags=f"-shared -fPIC -DNAME={name}")
                for name in ("old_code", "new_code"))
    blip = start_recording(host, "--", "taskset", "-c", min(os.sched_getaffinity(0)),
                           host.program(STEPS), f"plugin={old}", "in_plugin=50", "await",
                           "mappings=10000", f"plugin={new}", "in_plugin=200", "await",
                           "in_plugin=100")
    advance_unseen(reach(blip))
    until(lambda: host.info()["samples"] > 800)
    finish(proceed(blip))
    samples = host.samples()
    assert (samples["old_code"], samples["new_code"]) == (samples_for(50), samples_for(100))
    assert host.report()["trust"]["unresolved"]["samples"] == samples_for(200)


@pytest.mark.parametrize("forbidden", [None, "io_uring"])
def test_a_stuck_disk_does_not_stop_the_draining(host, forbidden):
    """A pipe takes 64 KiB at a time, so nearly every write is a short one too."""
    blip, pipe = start_recording_to_pipe(host, forbidden, "noise=500")
    assert anonymous_kib(blip.pid) < 64 << 10
    finish_pipe(host, blip, pipe)
    info = host.info()
    assert info["complete"] and info["damaged_blocks"] == 0
    assert_accounted(info)
    assert info["samples"] + info["lost"] == samples_for(500)
    assert any("disk" in loss["cause"] for loss in info["losses"])


def test_a_write_error_keeps_what_was_written(host):
    result = host.run(["prlimit", "--fsize=5000001", "blip", "record", RAW, "--",
                       host.program(STEPS), "first=50", "noise=100", "await"], status=1)
    assert "cannot write 'capture.blip': File too large" in result.stderr
    assert result.stdout == "ready\n"
    assert size(host) == 5000001
    assert not host.info()["complete"] and host.info()["samples"] > 100


@pytest.mark.deep
@pytest.mark.parametrize("form", STACK_FORMS)
def test_memory_stays_flat_through_many_threads_and_processes(host, form):
    blip = start_recording(host, form, "--", host.program(STEPS), *["churn=10000", "await"] * 8)
    used = []
    for _ in range(8):
        reach(blip)
        used.append(anonymous_kib(blip.pid))
        proceed(blip)
    finish(blip)
    assert max(used) < 64 << 10
    assert max(used[4:]) < max(used[:4]) + (8 << 10)
