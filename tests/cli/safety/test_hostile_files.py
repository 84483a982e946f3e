# SPDX-License-Identifier: GPL-2.0-only
"""Captures, archives and perf.data that claim more than they are."""

import ctypes
import io
import json
import os
import shutil
import signal
import struct
import tarfile

import pytest

from harness import require, samples_by_name, until
from harness.forge import JIT_BASE, PID, PROCESS_START_NS, Forge
from harness.perf_data import Stream, zstd_frame
from harness.recording import start

HEADER = b"\211BLIP\r\n\032" + struct.pack("<HHI", 1, 16, 0)
FACTS, TIMELINE, SAMPLES, INDEX, INTERVALS = range(1, 6)
MIB = 1 << 20
ZSTD_BLOCK = 128 << 10
EVENT = b"\3\3\0e\0"


def xxh3(data, seed=0):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    function.restype = ctypes.c_uint64
    return function(data, len(data), seed)


def with_block(file, kind, plain=b"", frame=b"", frame_size=0, stream=0, number=0):
    payload = frame + plain + struct.pack("<I", len(plain))
    fields = struct.pack("<3Q2H5I", xxh3(payload), 0, 0, kind, stream, number, number,
                         len(payload), frame_size + len(plain), 0)
    return file + b"\261BLK" + struct.pack("<I", xxh3(fields, len(file)) % 2**32) + fields + payload


def zeros(size):
    return {"frame": zstd_frame([(b"\0", ZSTD_BLOCK)] * (size // ZSTD_BLOCK)), "frame_size": size}


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def refusal(host, data, *command):
    (host.dir / "input").write_bytes(data)
    line, = host.capped(*(command or ["report"]), "input", status=1).stderr.splitlines()
    return line


@pytest.mark.parametrize("kind", [FACTS, TIMELINE, SAMPLES, INDEX, INTERVALS])
def test_a_bomb_in_a_capture_is_refused_unopened(host, kind):
    data = with_block(with_block(HEADER, FACTS, EVENT), kind, number=1, **zeros(3071 * MIB))
    assert "past the limits of a capture" in refusal(host, data)


def test_so_are_more_streams_than_any_machine_has(host):
    assert "past the limits" in refusal(host, with_block(HEADER, SAMPLES, stream=2048))


def test_a_snapshot_that_its_block_cannot_hold_is_damage(host):
    size = 2**31 - 4096
    columns = [b"\x80", *[b"\0"] * 4, b"", b"", b"\0",
               b"\1\0\0\0\0\1" + varint(2 * size) + varint(size)]
    fields = b"".join(varint(len(column)) + column for column in columns) + varint(size // 4096)
    start = b"\x40" + varint(len(fields) + size // 4096 + 6) + fields
    frame = zstd_frame([start, *[(b"\0", ZSTD_BLOCK)] * 4, bytes(512)])
    (host.dir / "input").write_bytes(with_block(
        with_block(HEADER, FACTS, EVENT), SAMPLES, frame=frame,
        frame_size=len(start) + 4 * ZSTD_BLOCK + 512))
    assert "damaged" in host.capped("report", "input").stdout


def test_a_recording_that_packs_better_than_the_limits_is_still_read(host):
    forge = Forge().run("main", 1).samples(300_000, ip=1)
    for _ in range(20_000):
        forge.fact("totals", fired=300_002, stored=300_002)
    forge.samples(1, ip=1, has_stack=True, extents=[(4096, bytes(24 * MIB))])
    forge.write(host.dir / "capture.blip")
    assert sum(host.samples().values()) == 300_002
    assert "damaged" not in host.blip("report").stdout


@pytest.mark.parametrize("kind, record", [(FACTS, b"\6\0"), (TIMELINE, None)],
                         ids=["one large array", "many small pieces"])
def test_running_out_of_memory_is_one_message(host, kind, record):
    records = record * (8 * MIB) if record else b"".join(
        b"\x20\4\0" + varint(pid) for pid in range(1 << 14, 1 << 20))
    data = with_block(with_block(HEADER, FACTS, EVENT), kind, records, number=kind == FACTS)
    assert refusal(host, data).startswith("blip: out of memory; ")


def test_a_bomb_in_a_perf_data_is_refused(host):
    # 0x1010 is a record's size and a type to ignore, so the bytes stay a stream of records.
    frame = zstd_frame([(b"\x10", ZSTD_BLOCK)] * 16_000)
    assert "grows more than" in refusal(host, Stream().sample(1).add(81, frame).data)


def test_an_archive_is_never_unpacked(host):
    capture = Forge().run("main", 3).write(host.dir / "capture.blip").read_bytes()
    (host.dir / "inside").mkdir()
    with tarfile.open(host.dir / "inside/run.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, link in [("capture.blip", ""), ("../escaped", ""), (f"{host.dir}/absolute", ""),
                           ("link", ".."), ("link/through", "")]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
            member.size = 0 if link else len(capture)
            tar.addfile(member, io.BytesIO(capture))
    before = {*host.dir.rglob("*"), *host.cache.rglob("*")}
    shown = host.run("cd inside && blip archive run.tar -o again.tar >&2 && "
                     "blip report run.tar --format json", env={"TMPDIR": str(host.dir)})
    assert json.loads(shown.stdout)["rows"][0]["samples"] == 3
    assert {*host.dir.rglob("*"), *host.cache.rglob("*")} - before == {
        host.dir / "inside/again.tar"}
    with tarfile.open(host.dir / "inside/again.tar") as tar:
        assert tar.getnames() == ["capture.blip"]


def test_a_binary_that_shrinks_while_it_is_read_is_one_message(host):
    binary, trace = host.dir / "binary", host.dir / "trace"
    shutil.copy(host.program("ratio"), binary)
    forge = Forge().map(binary, 1 << 30).samples(1, ip=(1 << 30) + 0x1100, mode=0)
    forge.write(host.dir / "capture.blip")
    reader = start(host, require("strace"), "-D", "-o", trace, "-P", binary, "-e",
                   "inject=mmap:signal=STOP", "blip", "report")
    until(lambda: trace.exists() and "stopped by SIGSTOP" in trace.read_text())
    os.truncate(binary, 0)
    reader.send_signal(signal.SIGCONT)
    line, = reader.communicate()[1].splitlines()
    assert reader.returncode == 1 and "was cut short" in line


def test_an_address_may_have_had_any_number_of_names(host):
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=MIB, path="//anon")
    for number in range(60_000):
        forge.add("jit_symbol", pid=PID, start_ns=PROCESS_START_NS, addr=JIT_BASE + number % 100,
                  size=200 + number % 77, name=f"f{number % 3}", flags=1)
        forge.samples(1 + number % 3, ip=JIT_BASE + 100, mode=0)
    report = host.capped("report", "--format=json", forge.write(host.dir / "capture.blip")).json()
    assert samples_by_name(report) == {"f0": 20_000, "f1": 40_000, "f2": 60_000}
