# SPDX-License-Identifier: GPL-2.0-only
"""Nothing but the recording gets into its capture, and no blip command takes its file away."""

import fcntl
import os
import pty
import re
import signal
import socket
import subprocess
import termios

import pytest

from harness import needs_root, require, until
from harness.forge import Forge
from harness.recording import (STEPS, finish, proceed, reach, start, start_recording,
                               start_recording_to_pipe)

RUNNING = "a running recording is writing it"


def talker(host):
    return f"sh -c 'echo out; echo err >&2; {host.program(STEPS)} first=20; echo more'"


def assert_whole(host, name="f"):
    info = host.info(name)
    assert info["complete"] and not info["damaged_blocks"]
    assert host.samples(name)["first"] > 20


@pytest.mark.parametrize("output, redirection, where", [
    ("-", "| cat >f", "stderr"), ("/dev/stdout", "| cat >f", "stderr"),
    ("/proc/self/fd/1", "| cat >f", "stderr"), ("/dev/fd/3", "3>&1 | cat >f", "stderr"),
    ("-", ">f", "stderr"), ("/dev/stdout", ">>f", "stderr"), ("f", ">f", "stderr"),
    ("/dev/stderr", "2>f", "stdout"), ("/dev/fd/4", "4>f", "both"),
    ("/dev/stdout", "2>&1 | cat >f", "log"), ("f", ">f 2>&1", "log")])
def test_a_descriptor_gets_the_capture_alone(host, output, redirection, where):
    (host.dir / "f.old").write_text("earlier")
    result = host.run(f"blip record -o {output} -- {talker(host)} {redirection}")
    assert_whole(host)
    assert (host.dir / "f.old").read_text() == "earlier"
    if where == "log":
        log, = host.dir.glob("blip-*.log")
        assert str(log) in host.blip("report", "f").stdout
        text = log.read_text()
    else:
        text = result.stdout * (where != "stderr") + result.stderr * (where != "stdout")
    assert {"out", "err", "more"} < set(text.splitlines()) and "blip: recorded" in text
    assert "|" in redirection or (host.dir / "f").stat().st_mode & 0o777 == 0o600


def test_a_socket_and_a_pipe_that_does_not_block(host):
    ours, theirs = socket.socketpair()
    for reading, writing in ((ours.detach(), theirs.detach()), os.pipe2(os.O_NONBLOCK)):
        blip = host.start(f"blip record -o - -- {talker(host)}", stdout=writing,
                          stderr=subprocess.DEVNULL)
        os.close(writing)
        os.set_blocking(reading, True)
        with open(reading, "rb") as stream:
            (host.dir / "f").write_bytes(stream.read())
        assert blip.wait() == 0
        assert_whole(host)


def test_a_terminal_takes_no_capture_but_the_rest(host):
    terminal, device = pty.openpty()
    blip = host.start("blip record -o - -- touch ran; blip record -o /dev/stdout -- touch ran; "
                      f"blip record -o - -- {talker(host)} 2>&1 | cat >f",
                      stdin=device, stdout=device, stderr=device,
                      preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    shown = b""
    while b"recorded" not in shown:
        shown += os.read(terminal, 4096)
    assert blip.wait() == 0
    os.close(terminal)
    os.close(device)
    assert shown.count(b"is a terminal") == 2 and b"more" in shown
    assert os.listdir(host.dir) == ["f"]
    assert_whole(host)


def test_the_reader_sees_the_end_while_the_command_runs_on(host):
    blip = start(host, "blip", "record", "-o", "/dev/stdout", "--duration=50ms", "--", "cat")
    assert blip.stdout.buffer.read().endswith(b"BLIP END")
    finish(blip)


def test_data_that_is_there_already_is_kept(host):
    (host.dir / "f").write_text("earlier")
    assert "other data" in host.run("blip record -o - true >>f", status=1).stderr
    host.run(f"blip record -o f -- {talker(host)} >>f")
    assert (host.dir / "f.old").read_text() == "earlier"
    assert_whole(host)


def test_a_refusal_is_told_where_it_was_expected(host):
    host.run("blip record -o - ./missing >f 2>&1", status=1)
    assert re.fullmatch("blip: cannot run .*\n", (host.dir / "f").read_text())
    for unopened in range(3, 12):
        assert "cannot write" in host.blip("record", "-o", f"/dev/fd/{unopened}", "true",
                                           status=1).stderr
    assert "cannot write" in host.run("blip record -o - true >&-", status=1).stderr
    assert os.listdir(host.dir) == ["f"]


@pytest.fixture
def running(host):
    """A recording to f, whose command waits. There is a finished capture too."""
    Forge().run("main work", 30).write(host.dir / "capture.blip")
    return reach(start_recording(host, "-o", "f", "--", host.program(STEPS), "first=20", "await"))


def test_no_command_takes_a_running_recordings_file(host, running):
    os.symlink("f", host.dir / "link")
    for name in ("f", "link"):
        for writer in ("record -o {} touch ran", "record -o {} touch ran", "archive -o {}",
                       "export --format folded -o {}", "report >>{}",
                       "diff --format html -o {} capture.blip capture.blip",
                       "record -o - touch ran >>{}"):
            assert RUNNING in host.run("blip " + writer.format(name), status=1).stderr
    finish(running)
    assert_whole(host)
    assert sorted(os.listdir(host.dir)) == ["capture.blip", "f", "link"]


def test_nor_as_the_old_capture(host, running):
    host.run("mv f capture.blip.old")
    assert RUNNING in host.blip("record", "true", status=1).stderr
    assert f"to {host.dir}/capture.blip.old (" in finish(running)
    assert_whole(host, "capture.blip.old")


@needs_root
def test_nor_a_user_who_cannot_open_it(host, running):
    os.chown(host.dir / "f", 1, 1)
    powerless = "setpriv --bounding-set=-dac_override,-dac_read_search blip record -o f true"
    assert RUNNING in host.run(powerless, status=1).stderr
    finish(running)
    host.run(powerless)


def test_nor_an_export_that_began_earlier(host):
    Forge().run("main work", 30).write(host.dir / "capture.blip")
    # It is stopped after it has written all, and before it names the result.
    export = start(host, require("strace"), "-o", "log", "-e", "inject=fsync:signal=STOP", "blip",
                   "export", "--format=folded", "-o", "f")
    until(lambda: (host.dir / "log").exists() and "stopped" in (host.dir / "log").read_text())
    blip = start_recording(host, "-o", "f", "--", host.program(STEPS), "first=20", "await")
    host.run(f"kill -CONT -{export.pid}")
    assert RUNNING in finish(export, status=1)
    finish(blip)
    assert_whole(host)


def test_a_killed_recording_holds_nothing(host, running):
    running.kill()
    running.wait()
    host.blip("record", "-o", "f", "true")


@pytest.mark.parametrize("has_earlier", [False, True])
def test_of_recordings_that_start_together_one_gets_the_name(host, has_earlier):
    if has_earlier:
        (host.dir / "f").write_text("earlier")
    blips = [start(host, "blip", "record", "-o", "f", host.program(STEPS), "first=20", "await")
             for _ in range(8)]
    winner, = [blip for blip in blips if blip.stdout.readline()]
    assert all(RUNNING in finish(blip, status=1) for blip in blips if blip != winner)
    finish(winner)
    assert_whole(host)
    assert sorted(os.listdir(host.dir)) == ["f", "f.old"][:1 + has_earlier]
    assert not has_earlier or (host.dir / "f.old").read_text() == "earlier"


def test_two_recordings_do_not_mix_in_a_pipe(host):
    os.mkfifo(host.dir / "pipe")
    pipe = os.open(host.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    blip = start_recording(host, "-o", "pipe", "--", "cat")
    assert RUNNING in host.blip("record", "-o", "pipe", "true", status=1).stderr
    finish(blip)
    os.close(pipe)


@pytest.mark.parametrize("deed, word", [("rm f", "removed"), ("mv capture.blip f", "removed"),
                                        (": >f", "wrote to"), ("seq 99999 >>f", "wrote to")])
def test_a_file_that_another_program_spoils_is_a_failure(host, running, deed, word):
    host.run(deed)
    told, = finish(proceed(running), status=1).splitlines()
    assert word in told


def test_a_removal_ends_the_recording(host, running):
    host.run("rm f")
    assert re.search("was removed.*the command runs on", running.stderr.readline())
    assert finish(running, status=1) == ""


def test_a_file_that_keeps_another_link_is_not_lost(host, running):
    host.run("ln f g && rm f")
    finish(proceed(running))
    assert_whole(host, "g")


def test_a_signal_ends_the_wait_for_a_reader_that_never_reads(host):
    """Together, since each takes its time. The signal comes before the command's end, or after."""
    blips = []
    for forbidden in (None, "io_uring"):
        for has_ended in (False, True):
            blip, pipe = start_recording_to_pipe(host, forbidden, "noise=20", name=str(len(blips)))
            if has_ended:
                proceed(blip)
                until(lambda: not open(f"/proc/{blip.pid}/task/{blip.pid}/children").read())
            blip.send_signal(signal.SIGTERM)
            blips.append((blip, pipe))
    for blip, pipe in blips:
        assert blip.wait(60) == 1
        assert blip.stderr.read().count("its reader has stopped reading") == 1
        pipe.close()


@pytest.mark.parametrize("forbidden", [None, "io_uring"])
def test_a_slow_reader_gets_the_whole_capture_after_a_signal(host, forbidden):
    blip, pipe = start_recording_to_pipe(host, forbidden, "first=20", "noise=20")
    blip.send_signal(signal.SIGTERM)
    reader = host.start("for i in 1 2 3; do sleep 0.25; head -c 20000; done >f; cat >>f",
                        stdin=pipe)
    assert reader.wait(120) == 0
    finish(blip, status=128 + signal.SIGTERM)
    assert_whole(host)
