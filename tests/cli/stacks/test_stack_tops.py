# SPDX-License-Identifier: GPL-2.0-only
"""No stack snapshot from perf events holds what lay above the first frame, and all stay whole."""

import pytest

from harness import PROGRAMS, deep, needs_x86, until
from harness.conditions import is_asleep
from harness.go import go, go_env
from harness.other_tools import perf_record
from harness.programs import bare_32_bit_program
from harness.recording import RAW, reach, start
from harness.snapshots import ENVIRONMENT, PADDED, assert_no_secret, snapshots
from harness.stacks import stacks_in

CASES = ["main", "retitled", "forked", "thread", "forked_by_thread", "fiber", "fiber_of_thread",
         "signalled"]


def record(host, case, rounds=8, ms=2, options=(RAW,), **build):
    host.blip("record", "--source=driverless", *options, "--",
              host.program("stacks/secrets", **build), case, rounds, ms, env=ENVIRONMENT)
    return snapshots(host)


def assert_whole(host, case, *args):
    stacks = stacks_in(host.folded("--no-inline", *args), "work")
    assert stacks
    for stack in stacks:
        if case == "signalled":  # it ends at the interrupted function, two above the handler
            assert stack.index("handler") == 3
        else:
            assert stack[0] != "[truncated]"


def need_kernel_mode(host):
    if not host.samples("--by", "module")["[kernel]"]:
        pytest.skip("this user may not sample the kernel")


@pytest.mark.parametrize("case", CASES)
def test_short_processes(host, case):
    assert_no_secret(record(host, case))
    assert_whole(host, case)
    record(host, case, options=["-g"])
    assert_whole(host, case)


@pytest.mark.parametrize("case", CASES)
def test_a_perf_data_and_its_archive(host, case):
    perf_record(host, "-N", "-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf,32768", "--",
                "env", f"SECRET={PADDED}", host.program("stacks/secrets"), case, 4, 4)
    assert b"s3cr3t" in (host.dir / "perf.data").read_bytes()
    assert_no_secret(snapshots(host, "perf.data"))
    assert_whole(host, case, "perf.data")
    if case == "main":
        host.blip("archive", "perf.data", "-o", "run.tar")
        assert_no_secret(snapshots(host, "run.tar"))


@pytest.mark.parametrize("case", ["main", "thread", "fiber"])
def test_another_build_of_the_c_library(host, case):
    assert_no_secret(record(host, case, rounds=0, ms=300, flags="-static",
                            options=(RAW, "-F", 200, "--buffer-size=256K")))
    assert_whole(host, case)


def test_short_threads_of_another_build(host):
    assert_no_secret(record(host, "thread", flags="-static"))
    assert_whole(host, "thread")


def test_thread_variables_that_fill_the_copy(host):
    assert_no_secret(record(host, "thread", flags="-DTLS_SIZE=100000"))
    assert_whole(host, "thread")


@needs_x86
def test_32_bit_processes(host):
    program = bare_32_bit_program("stacks/bare32", "x86_64")
    if host.run(str(program), status=None).status:
        pytest.skip("this kernel runs no 32-bit programs")
    host.blip("record", "--source=driverless", RAW, "--", "sh", "-c", f"{program}; " * 40,
              env=ENVIRONMENT)
    assert_no_secret(snapshots(host))
    assert set(stacks_in(host.folded(), "work")) == {("_start", "run", "work")}


@needs_x86
@pytest.mark.parametrize("release", ["debian", deep("newest")])
def test_goroutines(host, release):
    host.run([go(release), "build", "-o", "secrets", PROGRAMS / "stacks/secrets.go"], env=go_env())
    host.blip("record", "--source=driverless", RAW, "--", "./secrets")
    assert_no_secret((snapshot for snapshot in snapshots(host) if " main.work" in snapshot.text),
                     inside="main.work")
    stacks = stacks_in(host.folded("--no-inline"), "main.work")
    assert stacks and all(stack[0].startswith("runtime.goexit") for stack in stacks)


def test_the_child_of_posix_spawn(host):
    assert_no_secret(record(host, "spawns", ms=20), inside="dup2")


def test_the_middle_of_an_exec(host):
    taken = list(record(host, "execs", rounds=4, ms=30, options=(RAW, "--interval=50us")))
    need_kernel_mode(host)
    assert_no_secret((snapshot for snapshot in taken if " load_elf_binary" in snapshot.text),
                     inside="load_elf_binary")


def test_a_copy_that_ends_among_the_arguments(host):
    # A sample in the lazy binder would have a deeper stack.
    program = host.program("stacks/secrets", flags="-Wl,-z,now")
    host.blip("record", "--source=driverless", "--stack-size=2K", "--", program, "main", 2, 10,
              *range(1000))
    sizes = {len(snapshot.bytes) for snapshot in snapshots(host) if " work" in snapshot.text}
    assert sizes and max(sizes) < 1024
    assert_whole(host, "main")


def test_a_false_frame_pointer(host):
    assert_no_secret(record(host, "false_frame", options=("--call-graph=fp",)),
                     inside="false_frame")


def test_the_stacks_of_waits(host):
    record(host, "thread", options=(RAW, "--context-switches"))
    need_kernel_mode(host)
    assert_no_secret(snapshots(host, "--wall"), inside="usleep", at_least=4)


@pytest.mark.parametrize("case", ["main", "thread", "fiber"])
def test_a_thread_that_was_blocked_before_the_recording(host, case):
    target = start(host, "env", f"SECRET={PADDED}", host.program("stacks/secrets"), case, "0", "0")
    reach(target)
    until(lambda: is_asleep(target.pid))
    host.blip("record", "--source=driverless", RAW, "--context-switches", "--duration=100ms",
              "-p", target.pid)
    assert_no_secret(snapshots(host, "--wall"), at_least=1)
