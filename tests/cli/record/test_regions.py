# SPDX-License-Identifier: GPL-2.0-only
"""Pauses, tasks and frames from inside a program, and blip control from outside."""

import random
import re
import shlex
import socket
import time

import pytest

from blipvm.host import CACHE
from harness import PROGRAMS, SOURCE, require, share, until
from harness.conditions import shell_until_written
from harness.recording import (SAMPLES_PER_MS, advance, advance_unseen, finish, proceed, reach,
                               start, start_recording)


def about(milliseconds):
    return pytest.approx(milliseconds * SAMPLES_PER_MS, rel=0.35)


def assert_sampled(host, *args, **milliseconds):
    """Each function or task has about that much time, and unwanted() has none."""
    samples = host.samples(*args)
    assert {name: samples[name] for name in ("unwanted", *milliseconds)} == {
        "unwanted": 0, **{name: about(ms) for name, ms in milliseconds.items()}}


def steps(host, script):
    return [host.program("regions/regions"), *shlex.split(script)]


def record(host, script, *options):
    return host.blip("record", *options, "--", *steps(host, script))


def record_until_await(host, script, *options):
    return reach(start_recording(host, *options, "--", *steps(host, script)))


def test_a_pause_excludes_samples_exactly(host):
    record(host, "repeat 300 pause unwanted 1 resume wanted 1 done")
    assert_sampled(host, wanted=300)


def test_start_paused_until_the_program_resumes(host):
    record(host, "unwanted 50 resume wanted 150 fork other 50 done pause unwanted 50",
           "--start-paused")
    assert_sampled(host, wanted=150, other=50)


def test_a_pause_holds_for_its_process_alone(host):
    record(host, "spawn other 100 done pause thread unwanted 250 done fork wanted 100 done")
    assert_sampled(host, other=100, wanted=100)


def test_counters_stop_while_everything_is_paused(host):
    blip = record_until_await(host, "pause await unwanted 500 resume wanted 200")
    # Only a long pause stops them, and two writes of the capture are further apart than that.
    host.run(f"{shell_until_written('one')}; {shell_until_written('two')}")
    finish(blip)
    assert_sampled(host, wanted=200)
    assert host.info()["paused_samples"] < 100


def test_tasks_frames_marks_and_thread_names(host):
    long_name = "é" * 80
    record(host, f"name 'the main thread of all' close-all task outer wanted 50 task {long_name} "
                 "wanted 100 end mark 'so far' wanted 50 end frame step thread other 50 done "
                 "frame-end step")
    tasks = host.samples("--by", "task")
    assert tasks["outer"] == about(100)
    assert tasks["é" * 51] == about(100)
    assert sum(count for name, count in tasks.items() if "step" in name) == about(50)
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
    blip = record_until_await(host, "await wanted 100 repeat 20000 task flood end done "
                                    "pause unwanted 50 resume other 100 await")
    advance_unseen(blip)
    assert "are missing" in finish(blip)
    assert_sampled(host, wanted=100, other=100)
    assert host.samples("--by", "task")["flood"] < 40


def test_the_program_outlives_its_collector(host):
    blip = record_until_await(host, "pause await repeat 50000 resume task t end pause done await")
    blip.kill()
    blip.wait()
    advance(blip)


def test_an_attached_process_finds_the_recording(host):
    target = reach(start(host, *steps(host, "mark early await marking found pause unwanted 50 "
                                            "resume task late wanted 100 end "
                                            "fork task child other 100 done")))
    blip = start_recording(host, "-p", target.pid)
    proceed(target)
    until(lambda: "found" in [mark["name"] for mark in host.info()["marks"]])
    finish(target)
    finish(blip)
    assert_sampled(host)
    assert_sampled(host, "--by=task", late=100, child=100)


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
    program = host.program(SOURCE / "include/blip/blip.f90", "regions/solver.f90", name="solver",
                           flags="-std=f2008 -Wall -Wextra -Werror -fno-inline")
    assert host.run([program]).stdout == "done\n"
    host.blip("record", "--start-paused", "--", program)
    assert not [name for name in host.samples() if "setup" in name]
    assert host.samples("--by", "task")["solver"] == about(300)
    assert share(host.folded(), "rank 0") > 0.9
    assert "solving" in host.blip("info").stdout


def test_itt_with_two_real_stubs(host):
    ittapi = CACHE / "ittapi"
    if not (ittapi / "lib/libittnotify.a").exists():
        pytest.skip("conda-forge's ittapi-static is missing; run scripts/deps test")
    flags = [f"-I{ittapi}/include", ittapi / "lib/libittnotify.a"]
    program = host.program("regions/regions_itt", flags=flags)
    plugin = host.program("regions/regions_itt", flags=[*flags, "-DPLUGIN", "-shared", "-fPIC"])
    host.run([program, plugin])
    host.blip("record", "--", program, plugin)
    assert_sampled(host, other=200)
    tasks = host.samples("--by", "task")
    assert tasks["solve"] == about(300) and tasks["plugin task"] == about(100)
    assert sum(count for name, count in tasks.items() if "time step" in name) == about(100)
    assert share(host.folded(), "a name longer than the kernel keeps") > 0.9
    assert "halfway" in host.blip("info").stdout


def test_the_library_needs_only_libc(host):
    dynamic = host.run(["readelf", "-d", host.binary.parent / "libblip-itt.so"]).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]


def test_control_has_taken_effect_when_it_returns(host):
    blip = record_until_await(host, "unwanted 50 await wanted 100 await unwanted 50 resume "
                                    "unwanted 50 await other 100 await unwanted 50",
                              "--start-paused", "-o", "run.blip")
    host.blip("control", "resume", "run.blip")
    advance(blip)
    host.blip("control", "PAUSE", host.dir / "run.blip")
    advance(blip)
    host.blip("control", "resume", "run.blip")
    host.blip("control", "mark", "run.blip", "--name", "second\x1b half")
    advance(blip)
    host.blip("control", "stop", "run.blip")
    assert host.info("run.blip")["complete"]
    finish(blip)
    assert_sampled(host, "run.blip", wanted=100, other=100)
    assert "second\\x1b half" in host.blip("info", "run.blip").stdout


def test_control_leaves_a_programs_own_pause_alone(host):
    blip = record_until_await(host, "pause await unwanted 100 resume wanted 100")
    host.blip("control", "pause")
    assert "1 process stays paused" in host.blip("control", "resume").stderr
    finish(blip)
    assert_sampled(host, wanted=100)


def connect(name):
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    channel.settimeout(60)
    channel.connect("\0" + name)
    return channel


def test_garbage_on_the_control_channel(host):
    blip = record_until_await(host, "await wanted 100")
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
    finish(blip)
    for channel in silent:
        channel.close()
    assert host.info()["complete"]
    assert_sampled(host, wanted=100)


def test_a_scribbled_queue_harms_no_other_process(host):
    record_options = ["blip", "record", "--", "sh", "-c"]
    scribbler = shlex.join(["/usr/bin/python3", str(PROGRAMS / "regions/scribble.py")])
    host.run([*record_options, f"{scribbler} && {shlex.join(map(str, steps(host, 'wanted 100')))}"])
    assert host.info()["complete"]
    assert_sampled(host, wanted=100)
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
