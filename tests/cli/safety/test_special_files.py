# SPDX-License-Identifier: GPL-2.0-only
"""Paths in captures and binaries that lead to pipes, devices and files of no sane size."""

import os
import shlex
import shutil
import struct
import sys

import pytest

from harness import require, share
from harness.forge import BASE, PID, Forge

GIB = 1 << 30
MAP_HUGE = ("import mmap, os, time; code = mmap.mmap(os.open('huge', os.O_RDONLY), 4096, "
            "prot=mmap.PROT_READ | mmap.PROT_EXEC); time.sleep(0.2)")


def opened_by(host, *args):
    """The log of what blip opens for more than a look at its kind."""
    host.run([require("strace"), "-fyo", "log", "-e", "trace=open,openat", "blip", *args],
             timeout=60)
    return "".join(line for line in (host.dir / "log").open() if "O_PATH" not in line)


@pytest.mark.parametrize("path", ["pipe", "/dev/zero", "/proc/uptime", "/sys/kernel/notes"])
def test_a_mapped_path_is_not_opened(host, path):
    os.mkfifo(host.dir / "pipe")
    path = host.dir / path
    forge = Forge().add("mapping", pid=PID, addr=BASE, size=4096, path=str(path),
                        id_of=str(host.program("ratio")))
    forge.samples(30, ip=BASE, mode=0).write(host.dir / "capture.blip")
    log = opened_by(host, "archive", "-o", "run.tar")
    assert "capture.blip>" in log and f"{path}>" not in log


def test_libdw_opens_no_shared_file_by_itself(host):
    """It takes a section of this name for the link too."""
    os.mkfifo(host.dir / "pipe")
    (host.dir / "work.c").write_text("static inline int inner(int x) { return 3 * x; }\n"
                                     "int work(int x) { return inner(x); }\n")
    host.run(f"gcc -O2 -g -shared -nostdlib work.c -o work; cp work twin; "
             f"{require('dwz')} -m shared -M $PWD/pipe work twin; "
             "objcopy --rename-section .gnu_debugaltlink=.zgnu_debugaltlink work")
    Forge().run_in(host.dir / "work", "work").write(host.dir / "capture.blip")
    assert "/pipe" not in opened_by(host, "report", "--by", "line")


def sections_multiply(image):
    table, = struct.unpack_from("Q", image, 40)
    struct.pack_into("H", image, 60, 0)
    struct.pack_into("Q", image, table + 32, 50_000_000)


def notes_inflate(image):
    table, = struct.unpack_from("Q", image, 40)
    note = next(at for at in range(table, len(image), 64) if image[at + 4] == 7)
    struct.pack_into("Q", image, note + 32, 3 * GIB)


def segments_multiply(image):
    table, = struct.unpack_from("Q", image, 40)
    struct.pack_into("H", image, 56, 0xffff)
    struct.pack_into("I", image, table + 44, 50_000_000)


def peak_kib(host, *args):
    # A child of this process would count this one's memory too.
    host.run([require("/usr/bin/time"), "-f", "%M", "-o", "peak", "blip", *args])
    return int((host.dir / "peak").read_text())


@pytest.mark.parametrize("build_id", ["none", "sha1"])
@pytest.mark.parametrize("spoil", [len, sections_multiply, segments_multiply, notes_inflate])
def test_a_huge_sparse_program_costs_no_memory(host, spoil, build_id):
    shutil.copy(host.program("ratio", flags=f"-Wl,--build-id={build_id}"), host.dir / "huge")
    image = bytearray((host.dir / "huge").read_bytes())
    spoil(image)
    (host.dir / "huge").write_bytes(image)
    os.truncate(host.dir / "huge", 4 * GIB)
    # No kernel runs a file with so many segments, but any program can map it.
    use = "./huge 1" if spoil != segments_multiply else shlex.join([sys.executable, "-c", MAP_HUGE])
    assert peak_kib(host, "record", "-g", "sh", "-c",
                    f"{use}; {host.program('ratio')} 100") < 300_000
    assert peak_kib(host, "report") < 300_000
    (host.dir / "huge").unlink()
    assert share(host.samples(), "heavy") > 0.4
