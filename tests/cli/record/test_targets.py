# SPDX-License-Identifier: GPL-2.0-only
"""blip record: whom it samples, for how long and how often."""

import os
import pathlib
import re
import socket

import pytest

from harness import heavy_share, until
from harness.recording import (STEPS, advance, finish, interrupt, proceed, reach, samples_for,
                               start, start_recording)


def test_attaching_follows_threads_and_children_and_leaves_them_running(host):
    program = host.program(STEPS)
    one = start(host, program, "sleepers=20", "await", "first=50", "thread=50", "child=50",
                "await", "exit=3")
    two = start(host, program, "await", "second=50", "await")
    bystander = start(host, program, "await", "ratio=50", "await")
    for process in one, two, bystander:
        reach(process)
    blip = start_recording(host, "-p", f"{one.pid}, {two.pid},{one.pid}")
    for process in one, two, bystander:
        advance(process)
    interrupt(blip)
    samples = host.samples()
    for name in "first", "second", "in_thread", "in_child":
        assert samples[name] == samples_for(50)
    assert samples["heavy"] == 0
    finish(proceed(one), status=3)


@pytest.mark.parametrize("options, expected", [([], samples_for(50)), (["--no-follow-child"], 0)])
def test_attaching_takes_in_children_from_before_and_ends_with_the_target(host, options, expected):
    shell = reach(start(host, "sh", "-c", f"{host.program(STEPS)} await first=50; true"))
    blip = start_recording(host, "-p", shell.pid, *options)
    proceed(shell)
    finish(blip)
    assert host.samples()["first"] == expected
    assert host.info()["end_reason"] == "target_exited"


def test_threads_that_start_during_the_attaching_count_once(host):
    target = reach(start(host, host.program(STEPS), "sleepers=300", "chain", "await"))

    def cpu_ms():
        fields = pathlib.Path(f"/proc/{target.pid}/stat").read_text().rsplit(")")[1].split()
        return (int(fields[11]) + int(fields[12])) * 1000 // os.sysconf("SC_CLK_TCK")

    blip = start_recording(host, "-p", target.pid)
    before = cpu_ms()
    until(lambda: cpu_ms() > before + 500)
    blip.terminate()
    used = cpu_ms() - before
    finish(blip)
    assert host.info()["samples"] == samples_for(used)


def test_more_threads_than_the_soft_limit_on_descriptors(host):
    target = reach(start(host, host.program(STEPS), "sleepers=300", "await"))
    host.run(["prlimit", "--nofile=100:", "blip", "record", "-p", target.pid, "--duration", "10ms"])


def test_no_follow_child_keeps_the_threads(host):
    host.blip("record", "--no-follow-child", "--", host.program(STEPS), "thread=50", "child=50")
    assert (host.samples()["in_thread"], host.samples()["in_child"]) == (samples_for(50), 0)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_cpus(host):
    here, there = sorted(os.sched_getaffinity(0))[:2]
    program = host.program(STEPS)
    script = f"taskset -c {here} {program} first=50; taskset -c {there} {program} second=50"
    host.blip("record", "--cpus", there, "--", "sh", "-c", script)
    assert (host.samples()["first"], host.samples()["second"]) == (0, samples_for(50))
    host.blip("record", "--workers", 2, "-g", "--", "sh", "-c", script)
    assert (host.samples()["first"], host.samples()["second"]) == (samples_for(50),) * 2


def test_working_dir_moves_the_command_and_not_the_capture(host):
    (host.dir / "there").mkdir()
    result = host.blip("record", "--working-dir", "there", "--", "sh", "-c", "pwd -P; echo $PWD")
    assert result.stdout.split() == [str(host.dir / "there")] * 2
    assert host.info()["complete"]


def test_duration_ends_the_recording_and_not_the_command(host):
    blip = start_recording(host, "--duration", "0.3 S", "--", host.program(STEPS), "await",
                           "first=20", "exit=4")
    while "the command runs on" not in (line := blip.stderr.readline()):
        assert line
    info = host.info()
    assert (info["complete"], info["end_reason"]) == (True, "duration")
    assert info["duration_ns"] >= 300_000_000
    finish(proceed(blip), status=4)
    assert host.info() == info


def test_the_output_name_is_expanded(host):
    blip = host.start(["blip", "record", "-o", "%h-%p-%r-100%%", "true"], env={"PMIX_RANK": "12"})
    assert blip.wait() == 0
    assert os.listdir(host.dir) == [f"{socket.gethostname()}-{blip.pid}-12-100%"]


def test_a_70_ms_program(host):
    """A virtual machine's timer may skip periods, so an exact guest checks the stored count."""
    host.blip("record", "--interval", "20us", "--", host.program(STEPS), "ratio=70")
    info, samples = host.info(), host.samples()
    assert info["samples"] + info["throttled"] >= 3000 and info["lost"] == 0
    assert heavy_share(samples) == pytest.approx(0.75, abs=0.06)


def test_a_rate_that_distorts_gets_a_warning_with_its_cost(host):
    result = host.blip("record", "--interval", "10 µs", "true")
    assert 10 <= int(re.findall(r"warning: .* estimated (\d+)%", result.stderr)[0]) <= 100
    assert len(host.info()["notes"]) == 1
    assert "warning" not in host.blip("record", "true").stderr


@pytest.mark.parametrize("options, period", [
    ([], 250_000), (["-F", "2kHz"], 500_000), (["--interval", "1.5ms"], 1_500_000),
    (["--expect-duration", "70ms"], 20_000), (["--expect-duration", "15m"], 1_000_000),
    (["--expect-duration", "3d"], 50_000_000)])
def test_rates(host, options, period):
    host.blip("record", "-e", "cpu-clock", *options, "true")
    assert host.info()["events"][0]["period"] == period


def test_repeat(host):
    result = host.blip("record", "--repeat", 5, "--", host.program(STEPS), "first=20", "await",
                       "exit=9", stdin="\n", status=9)
    assert result.stdout == "ready\n" * 5
    assert host.info()["runs"] == 5
    assert host.samples()["first"] == samples_for(100)
    assert len(host.report("--by", "process")["rows"]) == 5


def test_repeat_stops_when_a_run_is_killed(host):
    host.blip("record", "--repeat", 5, "--", "sh", "-c", "kill -KILL $$", status=137)
    assert host.info()["runs"] == 1
