# SPDX-License-Identifier: GPL-2.0-only
"""Pauses, tasks and frames from inside a program, and blip control from outside."""

import platform
import random
import shlex
import signal
import socket
import subprocess
import time

import pytest

from blipvm.host import CACHE, VmError, cached, run
from harness import PROGRAMS, SOURCE, require, share

SAMPLES_PER_MS = 4


def about(milliseconds):
    return pytest.approx(milliseconds * SAMPLES_PER_MS, rel=0.35)


def steps(host, script):
    return [host.program("regions"), *shlex.split(script)]


def record(host, script, *options):
    return host.blip("record", *options, "--", *steps(host, script))


class Conversation:
    """A process whose "say" and "wait" steps keep it in step with the test."""

    def __init__(self, host, command):
        self.process = host.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE, text=True)

    def hear(self, word):
        assert self.process.stdout.readline() == f"{word}\n"

    def go(self, until=None):
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        if until:
            self.hear(until)

    def finish(self):
        _, errors = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, errors
        return errors


def converse(host, script, *options):
    talk = Conversation(host, ["blip", "record", *options, "--", *steps(host, script)])
    talk.hear("ready")
    return talk


def test_a_pause_excludes_samples_exactly(host):
    record(host, "repeat 300 pause unwanted 1 resume wanted 1 done")
    samples = host.samples()
    assert samples["unwanted"] == 0
    assert samples["wanted"] == about(300)


def test_start_paused_until_the_program_resumes(host):
    record(host, "unwanted 100 resume wanted 300 fork other 100 done pause unwanted 50",
           "--start-paused")
    samples = host.samples()
    assert samples["unwanted"] == 0
    assert samples["wanted"] == about(300)
    assert samples["other"] == about(100)


def test_a_pause_holds_for_its_process_alone(host):
    record(host, "spawn other 200 done pause thread unwanted 500 done fork wanted 200 done")
    samples = host.samples()
    assert samples["unwanted"] == 0
    assert samples["other"] == about(200)
    assert samples["wanted"] == about(200)


def test_counters_stop_while_everything_is_paused(host):
    talk = converse(host, "pause say ready wait unwanted 500 resume wanted 200")
    time.sleep(1)
    talk.go()
    talk.finish()
    assert host.samples()["wanted"] == about(200)
    assert host.info()["paused_samples"] < 100


def test_tasks_frames_marks_and_thread_names(host):
    long_name = "é" * 80
    record(host, f"name 'the main thread of all' close-all task outer wanted 100 task {long_name} "
                 "wanted 200 end mark 'so far' wanted 100 end frame step thread other 100 done "
                 "frame-end step")
    tasks = host.samples("--by", "task")
    assert tasks["outer"] == about(200)
    assert tasks["é" * 51] == about(200)
    assert sum(count for name, count in tasks.items() if "step" in name) == about(100)
    assert "so far" in host.blip("info").stdout
    assert share(host.folded(), "the main thread of all") > 0.9


def test_many_short_tasks(host):
    done = record(host, "repeat 5000 task one wanted 0.01 end task two other 0.01 end done")
    tasks, functions = host.samples("--by", "task"), host.samples()
    if "are missing" not in done.stderr:
        assert tasks["one"] >= functions["wanted"] and tasks["two"] >= functions["other"]
    assert share(tasks, "one") == pytest.approx(share(tasks, "two"), abs=0.1)
    assert share(tasks, "one") > 0.2


def test_a_stalled_collector_neither_blocks_nor_loses_a_pause(host):
    talk = converse(host, "say ready wait wanted 100 repeat 20000 task flood end done "
                          "pause unwanted 50 resume other 100 say through wait")
    talk.process.send_signal(signal.SIGSTOP)
    talk.go(until="through")
    talk.process.send_signal(signal.SIGCONT)
    assert "are missing" in talk.finish()
    samples = host.samples()
    assert samples["unwanted"] == 0
    assert samples["wanted"] == about(100) and samples["other"] == about(100)
    assert host.samples("--by", "task")["flood"] < 40


def test_the_program_outlives_its_collector(host):
    talk = converse(host, "pause say ready wait "
                          "repeat 50000 resume task t end pause done say alive")
    talk.process.kill()
    talk.process.wait()
    talk.go(until="alive")


def test_an_attached_process_finds_the_recording(host):
    talk = Conversation(host, steps(host, "mark early say ready wait pause unwanted 100 resume "
                                          "task late wanted 200 end "
                                          "fork task child other 200 done"))
    talk.hear("ready")
    recorder = host.start(["blip", "record", "-p", talk.process.pid])
    control_when_up(host, "mark")
    time.sleep(0.15)
    talk.go()
    talk.finish()
    assert recorder.wait(60) == 0
    assert host.samples()["unwanted"] == 0
    tasks = host.samples("--by", "task")
    assert tasks["late"] == about(200) and tasks["child"] == about(200)


def test_unprofiled_calls_make_few_system_calls(host):
    script = steps(host, "repeat 100000 pause resume task t end done")
    trace = [require("strace"), "-o", "trace", "-e", "trace=%network,memfd_create"]
    started = time.monotonic()
    host.run([*trace, *script])
    searches = (host.dir / "trace").read_text().count("connect(")
    assert 1 <= searches <= 2 + 11 * (time.monotonic() - started)
    assert "memfd_create" not in (host.dir / "trace").read_text()
    host.run([*trace, *script], env={"BLIP_REGIONS": "off"})
    assert "(" not in (host.dir / "trace").read_text()


@pytest.mark.parametrize("compiler", ["gcc -std=c89", "gcc -std=c11 -O2 -flto", "clang -std=c99",
                                      "g++ -x c++ -std=c++11 -Wold-style-cast",
                                      "clang++ -x c++ -std=c++17", "gcc -DBLIP_DISABLE"])
def test_the_header_alone_compiles_cleanly(host, compiler):
    require(compiler.split()[0])
    (host.dir / "one.c").write_text("#include <blip/blip.h>\n"
                                    "void two(void);\n"
                                    "int main(void) { blip_pause(); two(); return 0; }\n")
    (host.dir / "two.c").write_text("#include <blip/blip.h>\n"
                                    "void two(void);\n"
                                    "void two(void) { blip_mark(\"two\"); }\n")
    host.run(f"{compiler} -Wall -Wextra -pedantic -Wconversion -Wshadow -Werror "
             f"-I{SOURCE}/include one.c two.c && ./a.out")


def test_fortran(host):
    program = host.program(SOURCE / "include/blip/blip.f90", "regions_fortran.f90", name="solver",
                           flags="-std=f2008 -Wall -Wextra -Werror -fno-inline")
    assert host.run([program]).stdout == "done\n"
    host.blip("record", "--start-paused", "--", program)
    assert not [name for name in host.samples() if "setup" in name]
    assert host.samples("--by", "task")["solver"] == about(300)
    assert share(host.folded(), "rank 0") > 0.9
    assert "solving" in host.blip("info").stdout


@pytest.fixture(scope="module")
def ittapi():
    def fetch(home):
        run(require("micromamba"), "create", "--yes", "--quiet", "--no-rc", "--no-deps",
            "--root-prefix", home / "mamba", "--prefix", home / "root", "--always-copy",
            "--override-channels", "--channel", "conda-forge", "ittapi-static")
        run("rm", "-r", home / "mamba")

    try:
        return cached(CACHE / f"ittapi-{platform.machine()}", fetch) / "root"
    except VmError as error:
        pytest.skip(f"conda-forge's ittapi-static cannot be fetched: {str(error)[-200:]}")


def test_itt_with_two_real_stubs(host, ittapi):
    flags = [f"-I{ittapi}/include", ittapi / "lib/libittnotify.a"]
    program = host.program("regions_itt", flags=flags)
    plugin = host.program("regions_itt", flags=[*flags, "-DPLUGIN", "-shared", "-fPIC"])
    host.run([program, plugin])
    host.blip("record", "--", program, plugin)
    samples, tasks = host.samples(), host.samples("--by", "task")
    assert samples["unwanted"] == 0
    assert samples["other"] == about(200)
    assert tasks["solve"] == about(300) and tasks["plugin task"] == about(100)
    assert sum(count for name, count in tasks.items() if "time step" in name) == about(100)
    assert share(host.folded(), "a name longer than the kernel keeps") > 0.9
    assert "halfway" in host.blip("info").stdout


def test_the_library_needs_only_libc(host):
    dynamic = host.run(["readelf", "-d", host.binary.parent / "libblip-itt.so"]).stdout
    needed = [line.split("[")[1] for line in dynamic.splitlines() if "(NEEDED)" in line]
    assert all(name.startswith(("libc.so", "ld-linux")) for name in needed)


def control_when_up(host, *args):
    deadline = time.monotonic() + 60
    while host.blip("control", *args, status=None).status:
        assert time.monotonic() < deadline


def test_control_has_taken_effect_when_it_returns(host):
    talk = converse(host, "unwanted 50 say ready wait wanted 200 say worked wait "
                          "unwanted 50 resume unwanted 50 say worked wait other 200 "
                          "say worked wait unwanted 50", "--start-paused", "-o", "run.blip")
    host.blip("control", "resume", "run.blip")
    talk.go(until="worked")
    host.blip("control", "PAUSE", host.dir / "run.blip")
    talk.go(until="worked")
    host.blip("control", "resume", "run.blip")
    host.blip("control", "mark", "run.blip", "--name", "second\x1b part")
    talk.go(until="worked")
    host.blip("control", "stop", "run.blip")
    assert host.info("run.blip")["complete"]
    talk.finish()
    samples = host.samples("run.blip")
    assert samples["unwanted"] == 0
    assert samples["wanted"] == about(200) and samples["other"] == about(200)
    assert "second\\x1b part" in host.blip("info", "run.blip").stdout


def test_control_leaves_a_programs_own_pause_alone(host):
    talk = converse(host, "pause say ready wait unwanted 100 resume wanted 100")
    host.blip("control", "pause")
    assert "1 process stays paused" in host.blip("control", "resume").stderr
    talk.go()
    talk.finish()
    samples = host.samples()
    assert samples["unwanted"] == 0 and samples["wanted"] == about(100)


def connect(name):
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    channel.settimeout(60)
    channel.connect("\0" + name)
    return channel


def test_garbage_on_the_control_channel(host):
    talk = converse(host, "say ready wait wanted 200")
    status = (host.dir / "capture.blip").stat()
    name = f"blip/control/{status.st_dev}/{status.st_ino}"
    silent = [connect(name) for _ in range(300)]
    noise = random.Random(1)
    for garbage in [b"stop\0", b"pause now", b"mark " + b"x" * 300, b"stop" + b" " * 5000,
                    *(noise.randbytes(noise.randrange(1, 2000)) for _ in range(50))]:
        with connect(name) as channel:
            channel.send(garbage)
            assert channel.recv(100) == b""
    host.blip("control", "mark")
    talk.go()
    talk.finish()
    for channel in silent:
        channel.close()
    assert host.info()["complete"]
    assert host.samples()["wanted"] == about(200)


def test_a_scribbled_queue_harms_no_other_process(host):
    record_options = ["blip", "record", "--", "sh", "-c"]
    scribbler = shlex.join(["/usr/bin/python3", str(PROGRAMS / "regions_scribble.py")])
    host.run([*record_options, f"{scribbler} && {shlex.join(map(str, steps(host, 'wanted 200')))}"])
    assert host.info()["complete"]
    assert host.samples()["wanted"] == about(200)
    host.report("--by", "task")


def test_control_refuses_bad_input(host):
    assert "needs an action" in host.blip("control", status=2).stderr
    assert "pause, resume, mark, stop" in host.blip("control", "halt", status=2).stderr
    assert "--name" in host.blip("control", "mark", "a", "b", status=2).stderr
    assert "only with" in host.blip("control", "stop", "--name", "x", status=2).stderr
    assert "255" in host.blip("control", "mark", "--name", "x" * 256, status=2).stderr
    assert "cannot find the capture" in host.blip("control", "pause", status=1).stderr
    record(host, "wanted 1")
    assert "no recording" in host.blip("control", "pause", status=1).stderr
