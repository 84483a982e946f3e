# SPDX-License-Identifier: GPL-2.0-only
"""The process that parses binaries for -g has no rights, and no fate of its harms a recording."""

import contextlib
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import Host, needs_root, needs_x86, require, until
from harness.elf import OFFSET, SIZE, Elf
from harness.recording import (STEPS, advance, assert_accounted, finish, has_ended, helpers_of,
                               proceed, reach, start_recording)
from harness.stacks import NO_UNWIND_TABLES, from_main, only_stack
from harness.twins import assert_twins_agree, decode, twins_binary

NOBODY = 65534
STRANGER = 4711
MAX_FILES = 4096


def start_with_finder(host: Host, *steps: str, options: tuple[object, ...] = (),
                      wrapper: tuple[object, ...] = ()) -> tuple[subprocess.Popen, int, int]:
    """The collector, the spawner and a finder in its sandbox. The steps have yet to begin."""
    blip = reach(start_recording(host, "-g", *options, "--", host.program(STEPS), "first=20",
                                 "await", *steps, wrapper=wrapper))
    until(lambda: len(helpers_of(blip.pid)) == 2)
    spawner, finder = helpers_of(blip.pid)
    until(lambda: status_of(finder)["Seccomp_filters"] != status_of(spawner)["Seccomp_filters"])
    return blip, spawner, finder


def status_of(pid: int) -> dict[str, list[str]]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def assert_whole(host: Host, leaf: str) -> None:
    info = host.info()
    assert_accounted(info)
    assert info["events"][0]["lost"] == 0
    assert from_main(only_stack(host.folded(), leaf, at_least=100)) == ("main", leaf)


@needs_root
def test_it_is_nobody_and_holds_nothing_but_binaries(host: Host) -> None:
    blip, _, finder = start_with_finder(host, wrapper=("setpriv", "--groups", STRANGER))
    status = status_of(finder)
    assert status["Uid"] == status["Gid"] == [str(NOBODY)] * 4 and not status["Groups"]
    assert not any(int(status[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb"))
    assert status["NoNewPrivs"] == ["1"]
    assert re.search(r"Max data size +\d+ ", Path(f"/proc/{finder}/limits").read_text())
    # The kernel gives these files to root where the process's own user may not trace it.
    assert os.stat(f"/proc/{finder}/mem").st_uid == 0
    with contextlib.suppress(PermissionError):  # in a container, root may not look either
        assert not re.search(r"^\S+ .w.s", Path(f"/proc/{finder}/maps").read_text(), re.MULTILINE)
        os.kill(finder, signal.SIGSTOP)
        until(lambda: status_of(finder)["State"][0] == "T")
        for link in Path(f"/proc/{finder}/fd").iterdir():
            if link.name != "0":
                assert link.read_bytes().startswith(b"\177ELF") and not link.lstat().st_mode & 0o200
        os.kill(finder, signal.SIGCONT)
    finish(blip)


@pytest.mark.full
def test_its_filter_refuses_nothing_that_an_answer_depends_on(host: Host) -> None:
    """Without sysinfo(), the C library would sort symbols in another way than for the reader."""
    program = host.program("stacks/markers", flags=f"-static -gz {NO_UNWIND_TABLES}")
    host.run([require("strace"), "-f", "-Z", "-o", "failed", "blip", "record", "-g", "--",
              "sh", "-c", f"{program} working 50; {host.program(STEPS)} first=50"])
    refused = re.findall(r"^\d+ +(\w+)\(.* ENOSYS", (host.dir / "failed").read_text(), re.MULTILINE)
    assert "sysinfo" not in refused and "futex" not in refused
    assert from_main(only_stack(host.folded(), "spin"))[-2:] == ("below_markers", "spin")


@pytest.mark.parametrize("victim, fate", [("finder", signal.SIGSTOP), ("finder", signal.SIGKILL),
                                          ("spawner", signal.SIGKILL)])
def test_its_end_costs_no_sample_and_no_frame(host: Host, victim: str, fate: int) -> None:
    blip, spawner, finder = start_with_finder(host, "second=100")
    os.kill(finder if victim == "finder" else spawner, fate)
    finish(proceed(blip))
    assert_whole(host, "second")
    assert has_ended(spawner) and has_ended(finder)
    is_replaced = (victim, fate) == ("finder", signal.SIGKILL)
    assert is_replaced or host.info()["pruned_stacks"] >= 100


def test_a_killed_one_is_replaced(host: Host) -> None:
    blip, _, finder = start_with_finder(host, "second=50", "await")
    os.kill(finder, signal.SIGKILL)
    advance(blip)
    until(lambda: helpers_of(blip.pid)[1:] not in ([], [finder]))
    assert "unwind rules" not in finish(blip)


def test_a_stopped_spawner_does_not_hold_up_the_end(host: Host) -> None:
    blip, spawner, finder = start_with_finder(host, "second=100")
    os.kill(spawner, signal.SIGSTOP)
    finish(proceed(blip))
    assert_whole(host, "second")
    assert has_ended(spawner) and has_ended(finder)


def test_a_notice_that_nobody_reads_does_not_hold_up_the_samples(host: Host) -> None:
    blip, spawner, _ = start_with_finder(host, "second=100", "await")
    with open(os.open(f"/proc/{blip.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
        while pipe.write(b"\n"):
            pass
    os.kill(spawner, signal.SIGKILL)
    advance(blip)
    until(lambda: ";second " in host.blip("export", "--format=folded", status=None).stdout)
    blip.stdin.close()
    assert blip.stderr.read().count("left for the report to unwind") == 1
    assert blip.wait() == 0


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_no_process_outlives_the_collector(host: Host, fate: int) -> None:
    blip, spawner, finder = start_with_finder(host)
    os.kill(finder, signal.SIGSTOP)
    (os.kill if fate == signal.SIGKILL else os.killpg)(blip.pid, fate)
    blip.wait(120)
    until(lambda: has_ended(spawner) and has_ended(finder))


@pytest.mark.parametrize("args", [["--", "./missing"], ["-o", "missing/out", "--", "true"],
                                  ["-p", 1 << 22]], ids=["command", "output", "process"])
def test_no_process_outlives_a_failed_start(host: Host, args: list[object]) -> None:
    blip = host.start(["blip", "record", "-g", *args])
    assert blip.wait(120)
    with pytest.raises(ProcessLookupError):
        os.killpg(blip.pid, 0)


def test_repeated_runs_share_it(host: Host) -> None:
    blip, spawner, finder = start_with_finder(host, options=("--repeat", 3))
    for _ in range(2):
        advance(blip)
        assert helpers_of(blip.pid) == [spawner, finder]
    finish(blip)
    assert has_ended(spawner) and has_ended(finder)


@pytest.mark.parametrize("change", ["rm steps", "mv other steps"])
def test_a_running_program_whose_path_has_changed_is_unwound(host: Host, change: str) -> None:
    shutil.copy(host.program(STEPS), host.dir / "steps")
    shutil.copy(host.program(STEPS, flags="-O0"), host.dir / "other")
    target = reach(host.start(["./steps", "await", "second=100", "await"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    host.run(change)
    blip = start_recording(host, "-g", "-p", target.pid)
    advance(target)
    blip.terminate()
    finish(blip)
    assert_whole(host, "second")
    assert host.info()["pruned_stacks"] < host.info()["events"][0]["samples"]


def test_a_library_that_is_rewritten_in_place_gets_its_new_rules(host: Host) -> None:
    small, large = (host.program("stacks/framed", flags=f"-shared -fPIC -DFRAME_SIZE={size}")
                    for size in (256, 1024))
    blip = start_recording(host, "-g", "--", "sh", "-c", f"""for build in {small} {large} {small}
        do cp $build lib.so; {host.program("stacks/swapper")} 30 ./lib.so; echo ready; read line
        done; exit 0""")
    for turn in range(3):
        reach(blip)
        host.blip("control", "mark", f"--name=turn{turn}")
        until(lambda: f"turn{turn}" in host.blip("info", status=None).stdout)
        proceed(blip)
    finish(blip)
    assert from_main(only_stack(host.folded(), "framed"))[-2:] == ("main", "framed")


@needs_x86
@pytest.mark.parametrize("depth, form", [(10, "unwound"), (3000, "pruned")])
def test_rules_that_are_slow_to_apply_are_left_to_the_reader(host: Host, depth: int,
                                                             form: str) -> None:
    host.run([twins_binary(), "record", "--source", "driverless", "-g", "--",
              host.program("stacks/costly"), depth, 50])
    assert_twins_agree(decode(host), form, at_least=1)
    assert only_stack(host.folded(), "work").count("descend") == depth


def damage(elf: Elf, kind: str) -> None:
    """Nothing that the program needs in order to run."""
    chance = random.Random(kind)
    name, _, how = kind.partition(":")
    header = elf.section(name)
    start, size = header[OFFSET], header[SIZE]
    if how == "noise":
        for _ in range(size // 6):
            elf.data[start + chance.randrange(size)] = chance.randrange(256)
    elif how == "count":
        struct.pack_into("<I", elf.data, start + 8, 2**31 - 1)
    elif how == "size":
        header[SIZE] = 2**62
    else:
        elf.data[start:start + size] = bytes(size)


@pytest.mark.parametrize("kind", [".eh_frame:noise", ".eh_frame:zeros", ".eh_frame:size",
                                  ".eh_frame_hdr:noise", ".eh_frame_hdr:count", ".symtab:noise",
                                  ".shstrtab:zeros"])
def test_a_damaged_binary_costs_its_own_stacks_at_most(host: Host, kind: str) -> None:
    elf = Elf(host.program("stacks/markers"))
    damage(elf, kind)
    elf.write(host.dir / "bad")
    (host.dir / "bad").chmod(0o755)
    host.run([twins_binary(), "record", "--source", "driverless", "-g", "-F", 2000, "--",
              "sh", "-c", f"./bad working 50 && {host.program(STEPS)} second=100"])
    stacks = decode(host)
    assert_twins_agree(stacks, "unwound", at_least=50)
    assert not [stack for stack in stacks if stack.form != "raw" and stack.foreign]
    assert from_main(only_stack(host.folded(), "second")) == ("main", "second")


@pytest.mark.full
def test_stacks_stay_whole_when_the_rules_of_too_many_files_are_dropped(host: Host) -> None:
    library = host.program("stacks/framed", flags="-shared -fPIC -g0 -DFRAME_SIZE=256 "
                                                  f"-Wl,--build-id=0x{b'many1234'.hex()}")
    host.run([twins_binary(), "record", "--source", "driverless", "-g", "--",
              host.program("stacks/many_files"), MAX_FILES + 400, library],
             env={"BLIP_STORE_SIZE": 0})
    stacks = decode(host)
    assert len({stack.frames[0].split("+")[0] for stack in stacks}) > MAX_FILES
    assert_twins_agree(stacks, "unwound")
