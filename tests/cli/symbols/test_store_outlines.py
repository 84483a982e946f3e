# SPDX-License-Identifier: GPL-2.0-only
"""What the store takes in, and what it keeps of a binary when room is short."""

import os
import random
import shutil
import struct
import tarfile

import pytest

from harness import PROGRAMS, build_id, deep, needs_root, require, share
from harness.conditions import await_next_file_time
from harness.exports import tar_of
from harness.perf_data import zstd_frame
from harness.recording import STEPS
from harness.stacks import NO_UNWIND_TABLES, judge, stepper

MIB = 1 << 20
SHRUNK = "kept names and unwind rules but lost code and lines"


def stored(host):
    return {path.name: path.stat().st_size for path in (host.cache / "blip/binaries").iterdir()}


def install(host, hot, flags="", size=MIB):
    """Makes ./app a new build, of that size."""
    shutil.copy(host.program("ratio", flags=f"-Dheavy={hot} {flags}"), host.dir / "app")
    os.truncate(host.dir / "app", size)
    await_next_file_time()


def record(host, name, limit, *options):
    return host.blip("record", "-o", name, *options, "--", "./app", 20,
                     env={"BLIP_STORE_SIZE": limit}).stderr


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_an_older_capture_keeps_its_names_and_stacks(host, flags):
    install(host, "old", flags)
    assert "store" not in record(host, "old.blip", "1800K", "-g")
    stacks = host.folded("old.blip", "--no-inline")
    install(host, "new", flags)
    assert f"1 older binary {SHRUNK}" in record(host, "new.blip", "1800K", "-g")
    assert sum(stored(host).values()) <= 1800 << 10
    assert share(stacks, "old") > 0.5 and host.folded("old.blip", "--no-inline") == stacks
    assert "no lines or inlined calls" in host.blip("report", "old.blip", "--by", "line").stderr
    annotation = host.blip("annotate", "old.blip", "--function", "old").stdout
    assert "offsets into" in annotation and "Instruction" not in annotation

    install(host, "old", flags)
    assert "Instruction" in host.blip("annotate", "old.blip", "--function", "old").stdout
    host.run("rm app")
    host.blip("archive", "old.blip", "-o", "run.tar")
    shutil.rmtree(host.cache)
    assert host.folded("run.tar", "--no-inline") == stacks


def test_a_store_of_whole_files_only_is_read_and_shrunk(host):
    """As the first release left it."""
    install(host, "old")
    record(host, "old.blip", 0)
    (host.cache / "blip/binaries").mkdir(parents=True)
    shutil.move(host.dir / "app", host.cache / "blip/binaries" / build_id(host.dir / "app"))
    assert any("ratio.c" in line for line in host.samples("old.blip", "--by", "line"))
    install(host, "new")
    assert SHRUNK in record(host, "new.blip", "1500K")
    assert share(host.samples("old.blip"), "old") > 0.5


def test_outlines_go_last_and_oldest_first(host):
    def record_new(hot, limit):
        install(host, hot, "-static", size=2 * MIB)
        return build_id(host.dir / "app") + ".outline", record(host, "capture.blip", limit)

    first, told = record_new("one", "1M")
    assert "only names and unwind rules are kept" in told and "BLIP_STORE_SIZE" in told
    limit = stored(host)[first] * 5 // 2
    second, _ = record_new("two", limit)
    third, told = record_new("three", limit)
    assert "1 older binary went altogether" in told and set(stored(host)) == {second, third}
    _, told = record_new("four", 2 * MIB + limit // 2)
    assert "store was full" not in told and {second, third} < set(stored(host))


def test_a_binary_that_was_stripped_since_gets_its_names_back(host):
    install(host, "old")
    record(host, "capture.blip", "500K")
    host.run("strip app")
    assert share(host.samples(), "old") > 0.5


def test_a_library_without_samples_is_kept_only_for_stacks(host):
    def kept(library, *options):
        host.blip("record", *options, "--", host.program(STEPS), f"plugin={library}", "first=20")
        return [name[40:] for name in stored(host) if name.startswith(build_id(library))]

    # Without start files, loading it runs none of its code, so no sample can land there.
    shared = "-shared -fPIC -nostartfiles -DNAME=idle"
    bare, with_lines = (host.program("record/plugin.c", flags=f"{shared} {flags}")
                        for flags in ("-g0", "-g"))
    assert kept(bare) == [] == kept(with_lines)
    assert kept(bare, "-g") == [".outline"] and kept(with_lines, "-g") == [""]


def test_an_installed_program_is_copied_once_it_has_earned_the_space(host):
    program = os.path.realpath(require("/usr/bin/python3"))
    identity = build_id(program)
    host.blip("record", "--", program, "-c", "pass")
    assert stored(host)[identity + ".outline"] < os.path.getsize(program) / 5
    assert identity not in stored(host)
    host.blip("record", "--", "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
    assert build_id("/bin/sh") in stored(host)


@needs_root
@pytest.mark.parametrize("size, suffix", [(MIB, ""), (200 * MIB, ".outline")])
def test_a_large_bystander_leaves_its_outline(host, size, suffix):
    install(host, "bystander", size=size)
    identity = build_id(host.dir / "app")
    host.blip("record", "-a", "--", "./app", 20)
    host.run("rm app")
    assert [name for name in stored(host) if name.startswith(identity)] == [identity + suffix]
    assert host.samples()["bystander"]


def test_much_code_without_unwind_rules_is_left_out(host):
    (host.dir / "noise").write_bytes(random.Random(1).randbytes(4 * MIB))
    (host.dir / "noise.s").write_text(f'.text\n.incbin "{host.dir}/noise"\n')
    host.run(["gcc", "-O2", "-z", "noexecstack", "-o", "app", PROGRAMS / "ratio.c", "noise.s"])
    record(host, "capture.blip", "2M")
    assert stored(host)[build_id(host.dir / "app") + ".outline"] < MIB / 10


@pytest.mark.parametrize("flags", [
    "-static", "", f"{NO_UNWIND_TABLES} -g0", deep(f"{NO_UNWIND_TABLES} -DDEBUG_FRAME -gz"),
    deep("-fno-omit-frame-pointer -fno-plt")])
def test_an_outline_unwinds_every_instruction_as_the_binary_does(host, flags):
    shutil.copy(host.program("stacks/shapes", "stacks/by_hand.S", flags=flags), host.dir / "app")
    host.run([stepper(host), "capture.blip", "stop", "./app"])
    whole = judge(host, "chain")
    (host.cache / "blip/binaries").mkdir(parents=True)
    host.run(["truncate", "-s", "4M", "app"])
    shutil.move(host.dir / "app", host.cache / "blip/binaries" / build_id(host.dir / "app"))
    install(host, "new")
    assert SHRUNK in record(host, "new.blip", "4M")
    outlined = judge(host, "chain")
    worse = {(after.frames[0].split()[0], after.word, after.end == "root")
             for before, after in zip(whole, outlined, strict=True)
             if (after.word, after.end) != (before.word, before.end)}
    # Only its code shows that this one's rules are wrong. Its stack is cut, and said to be.
    assert len(whole) > 3000 and worse <= {("forgets_pushes", "short", False)}


def test_a_spoilt_outline_gives_no_names_and_takes_no_memory(host):
    install(host, "old")
    record(host, "capture.blip", "500K")
    host.run("rm app")
    host.blip("archive", "-o", "run.tar")
    shutil.rmtree(host.cache)
    with tarfile.open(host.dir / "run.tar") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    name = next(name for name in files if name.endswith("/outline"))
    sound, chance = files[name], random.Random(1)
    header = struct.pack("<8sQII", b"BLIPOUT1", 1 << 32, 1, 0)
    bomb = zstd_frame([struct.pack("<QQ", 0, 1 << 30), *[(b"\0", 1 << 17)] * 8192])
    flipped = [sound[:at] + bytes([sound[at] ^ 0xff]) + sound[at + 1:]
               for at in (0, 16, *chance.sample(range(32, len(sound)), 6))]
    for files[name] in (sound, b"", sound[:-1], header, header + bomb, *flipped):
        (host.dir / "run.tar").write_bytes(tar_of(files.items()))
        names = host.capped("export", "--format=folded", "run.tar").stdout
        assert (";old " in names) == (files[name] is sound)
