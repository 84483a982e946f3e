# SPDX-License-Identifier: GPL-2.0-only
"""blip record: samples, stacks, names, and the life of the command."""

import os
import pty
import re
import shutil
import signal
import stat

import pytest

from harness import heavy_share, needs_root, share, until
from harness.conditions import await_next_file_time
from harness.recording import (STEPS, advance, assert_accounted, finish, forbidding, interrupt,
                               reach, samples_for, start, start_recording, stopped)
from harness.snapshots import snapshots


def test_a_command_with_its_threads_and_children(host):
    result = host.blip("record", "--", host.program(STEPS), "ratio=200", "thread=100", "child=100")
    samples, info = host.samples(), host.info()
    assert samples["light"] + samples["heavy"] == samples_for(200)
    assert heavy_share(samples) == pytest.approx(0.75, abs=0.07)
    assert samples["in_thread"] == samples_for(100)
    assert samples["in_child"] == samples_for(100)
    assert host.samples("--by", "thread")["helper"] == samples_for(100)
    assert (info["complete"], info["end_reason"], info["lost"]) == (True, "target_exited", 0)
    assert_accounted(info)
    assert result.stdout == ""
    assert f"source {info['source']}" in result.stderr
    assert f"recorded {info['samples']} samples" in result.stderr
    assert "\r" not in result.stderr and "\033" not in result.stderr
    assert stat.S_IMODE((host.dir / "capture.blip").stat().st_mode) == 0o600


def test_nothing_of_blip_is_in_the_profile(host):
    host.blip("record", "--interval", "20us", "--", host.program(STEPS, name="steps"), "first=5")
    assert [row["name"] for row in host.report("--by", "process")["rows"]] == ["steps"]


def test_the_command_keeps_its_streams_signals_and_limits(host):
    probe = "cat; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ls /proc/self/fd; nice"
    script = 'ulimit -Sn 200; {} sh -c "{}"'
    plain = host.run(script.format("", probe), stdin="typed\n").stdout
    assert host.run(script.format("blip record --", probe), stdin="typed\n").stdout == plain


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_exit_status_is_passed_on(host, script, status):
    host.blip("record", "--", "sh", "-c", script, status=status)
    assert host.info()["complete"]


def test_the_earlier_capture_is_kept(host):
    for content in "older", "newer":
        (host.dir / "capture.blip").write_text(content)
        host.blip("record", "true")
    assert (host.dir / "capture.blip.old").read_text() == "newer"
    assert sorted(os.listdir(host.dir)) == ["capture.blip", "capture.blip.old"]


def test_a_device_is_written_to_and_not_replaced(host):
    (host.dir / "sink").symlink_to("/dev/null")
    host.blip("record", "-o", "sink", "true")
    assert os.listdir(host.dir) == ["sink"] and (host.dir / "sink").is_symlink()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_capture_and_reaches_the_command(host, number):
    blip = start_recording(host, "--", host.program(STEPS), "first=50", "await",
                           wrapper=["env", "--default-signal"])
    reach(blip)
    blip.send_signal(number)
    assert blip.wait(60) == 128 + number
    assert (host.info()["complete"], host.info()["end_reason"]) == (True, "interrupted")
    assert host.samples()["first"] == samples_for(50)


def test_a_terminal_shows_progress_and_ctrl_c_finishes(host):
    program = host.program(STEPS)
    terminal, device = pty.openpty()
    blip = host.start(["setsid", "--ctty", "--wait", "env", "--default-signal", "TERM=xterm",
                       "blip", "record", "--", program, "first=50", "await"],
                      stdin=device, stdout=device, stderr=device)
    shown = b""
    while not re.search(rb"recording 0:\d\d:\d\d, [1-9]\d* samples, \d[^,]+, 0 lost", shown):
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert blip.wait(60) == 130
    assert host.info()["end_reason"] == "interrupted"
    os.close(terminal)
    os.close(device)


def test_without_io_uring(host):
    result = host.run([*forbidding(host, "io_uring"), "blip", "record", "-g",
                       "--workers", 2, "--", host.program(STEPS), "first=100"])
    assert result.stderr.count("io_uring") == 1
    assert host.samples()["first"] == samples_for(100)
    assert_accounted(host.info())


@pytest.mark.parametrize("option, flags", [("-g", ""), ("--stack-size=2147483647", ""),
                                           ("--call-graph=FP", "-fno-omit-frame-pointer")])
def test_stacks(host, option, flags):
    program = host.program(STEPS, flags=f"{flags} -fno-optimize-sibling-calls")
    host.blip("record", option, "--", program, "first=50", "thread=50")
    stacks = host.folded()
    for leaf, caller in ("first", "main"), ("in_thread", "thread_run"):
        assert sum(n for stack, n in stacks.items() if stack[-2:] == (caller, leaf)) \
            == samples_for(50)
    if not flags:
        assert share(stacks, "[truncated]") < 0.03


@pytest.mark.parametrize("options, call_graph, stack_size", [
    (["-g"], "unwind", 0),
    (["--analysis=waits"], "unwind", 0),
    (["--analysis=waits", "--stack-size=1K"], "raw", 1024),
    (["-g", "--call-graph", " Unwind , 8 KB"], "unwind", 8192),
    (["--call-graph=raw,8K", "--call-graph=unwind"], "unwind", 0),
    (["--call-graph=dwarf", "-g"], "raw", 0),
    (["--call-graph=dwarf,8192", "--stack-size=8K"], "raw", 8192),
    (["-g", "--stack-size=512"], "raw", 512),
    (["--stack-size=0"], "raw", 0),
    (["-g", "--call-graph=fp"], "fp", 0)])
def test_kinds_of_stacks(host, options, call_graph, stack_size):
    host.blip("record", *options, "--", "true")
    info = host.info()
    assert (info["call_graph"], info["stack_size"]) == (call_graph, stack_size)
    result = host.blip("export", "--format=script", "--raw-stacks", "-o", "out",
                       status=int(call_graph == "unwind"))
    assert (host.dir / "out").exists() or "record with --call-graph raw" in result.stderr


def test_a_snapshot_ends_at_the_top_of_its_stack(host):
    secret = "in the environment"
    blip = start_recording(host, "--stack-size=0", "--", host.program(STEPS), "first=50", "await",
                           wrapper=["env", f"SECRET={secret}"])
    reach(blip)
    until(lambda: host.samples()["first"] == samples_for(50))
    finish(blip)
    stacks = [snapshot.bytes for snapshot in snapshots(host) if " first" in snapshot.text]
    assert len(stacks) == samples_for(50) and all(stacks)
    assert sum(secret.encode() in stack for stack in stacks) == 0


@needs_root
def test_kernel_frames_stand_on_user_frames(host):
    host.blip("record", "-g", "--", host.program(STEPS), "syscalls=100")
    stacks = [stack for stack in host.folded() if any("sys_getppid" in frame for frame in stack)]
    assert stacks and all("syscalls" in stack for stack in stacks)


def test_several_events_keep_their_own_periods(host):
    host.blip("record", "-e", "Page-Faults:sa=10, cpu-clock:sa=1000000", "--",
              host.program(STEPS), "faults=5000", "first=100")
    faults, clock = host.info()["events"]
    assert faults["count"] == pytest.approx(5100, abs=200)
    assert faults["samples"] == pytest.approx(faults["count"] / 10, abs=os.cpu_count())
    assert faults["weight"] == 10 * faults["samples"]
    assert not faults["estimated"] and not clock["estimated"]
    assert host.samples("-e", faults["name"])["faults"] == pytest.approx(500, abs=os.cpu_count())
    assert host.samples("-e", clock["name"])["first"] == pytest.approx(100, rel=0.3)


@needs_root
def test_the_whole_system_with_what_ran_before(host):
    target = reach(start(host, host.program(STEPS), "await", "thread=100", "await"))
    blip = start_recording(host, "-a", "--workers", 2)
    advance(target)
    interrupt(blip)
    assert host.samples("-p", target.pid)["in_thread"] == samples_for(100)
    assert not any(name.startswith("swapper") for name in host.samples("--by", "thread"))
    assert_accounted(host.info())


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_a_binary_that_was_replaced_before_attaching(host, flags):
    path = host.dir / "program"
    shutil.copy(host.program(STEPS, flags=flags), path)
    target = reach(start(host, path, "await", "first=50", "await"))
    path.unlink()
    shutil.copy(host.program("ratio.c", flags=flags), path)
    blip = start_recording(host, "-p", target.pid)
    advance(target)
    interrupt(blip)
    assert host.samples()["first"] == samples_for(50)


def test_a_file_that_was_written_over_before_blip_saw_it_gives_no_names(host):
    flags, path = "-Wl,--build-id=none", host.dir / "program"
    shutil.copy(host.program("ratio", flags=flags), path)
    blip = reach(start_recording(host, "--", host.program(STEPS), "await", "spawn=./program 20",
                                 "await"))
    with stopped(blip):
        advance(blip)
        await_next_file_time()
        shutil.copy(host.program("ratio", flags=f"{flags} -Dlight=wrong -Dheavy=wrong2"), path)
    finish(blip)
    assert not any("wrong" in name for name in host.samples())
    assert host.report()["trust"]["unresolved"]["samples"] > 20
