# SPDX-License-Identifier: GPL-2.0-only
"""How time and memory grow with ten times as much in a perf.data, a JIT's log and the like."""

import json
import os
import struct
import tarfile
from pathlib import Path
from typing import Callable, Iterator

from blipvm.host import SOURCE, run

from .checks import check_count
from .commands import BLIP, Usage, output_of, usages_of
from .rows import Options, Row
from .scaling import FACTOR, LIBRARIES, PAGE, STEP_NS, growth
from .workloads import RATE_HZ

# Above any real one, so that no running process has its JIT map.
PID = 5_000_000 + os.getpid()
JIT_MAP = Path(f"/tmp/perf-{PID}.map")
SAMPLES_PER_MAPPING = 10
# Half of what the 10 ms of generated code call for.
JIT_SAMPLES = RATE_HZ // 200


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def _padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text) % 8)


def _perf_stream(mappings: int, path: str) -> bytes:
    """As `perf record -o -` writes it, with addresses, tasks and times."""
    host = _padded(os.uname().nodename)
    task = PID << 32 | PID
    records = [b"PERFILE2" + _words(16),
               _record(64, _words(64 << 32 | 1, 0, STEP_NS, 7, 0, 1 << 18, 0, 0, 1)),
               _record(80, _words(3) + struct.pack("<I", len(host)) + host),
               _record(3, _words(task) + _padded("app") + _words(task, 0))]
    for i in range(mappings):
        addr, time_ns = LIBRARIES + i * PAGE, (1 + i * SAMPLES_PER_MAPPING) * STEP_NS
        records.append(_record(1, _words(task, addr, PAGE, 0) + _padded(path)
                               + _words(task, time_ns)))
        records += [_record(9, _words(addr, task, time_ns + j * STEP_NS))
                    for j in range(SAMPLES_PER_MAPPING)]
    return b"".join(records)


def _check(options: Options, path: Path, samples: int, prefix: str,
           at_most: int = 0) -> list[object]:
    command: list[object] = ["report", "--format=json", path]
    rows = json.loads(output_of(options, BLIP, *command))["rows"]
    check_count(f"the report of {path.name}",
                sum(row["samples"] for row in rows if row["name"].startswith(prefix)),
                samples, at_most or samples)
    return command


def _perf_data(options: Options, path: Path, count: int) -> list[object]:
    path.write_bytes(_perf_stream(count // SAMPLES_PER_MAPPING, "/absent"))
    return _check(options, path, count, "absent")


def _jit_map(options: Options, path: Path, count: int) -> list[object]:
    """Its first line covers all the others, as that of a JIT's whole heap would."""
    JIT_MAP.unlink(missing_ok=True)
    with open(JIT_MAP, "x") as file:
        file.write(f"{LIBRARIES - 1:x} {count * PAGE:x} jitted\n")
        file.writelines(f"{LIBRARIES + i * PAGE + 16:x} 10 f{i}\n" for i in range(count))
    path.write_bytes(_perf_stream(count, "//anon"))
    return _check(options, path, count * SAMPLES_PER_MAPPING, "jitted")


def _jit_dump(options: Options, path: Path, count: int) -> list[object]:
    """Only the collector reads a dump, so this measures a recording, with the program in it."""
    program = options.scratch / "jit"
    run("gcc", "-O2", SOURCE / "tests/programs/symbols/jit.c", "-o", program)
    command: list[object] = ["record", "-F", RATE_HZ, "-o", path, "--", program, "dump", count]
    output_of(options, BLIP, *command)
    _check(options, path, JIT_SAMPLES, "last", at_most=10 * JIT_SAMPLES)
    return command


def _archive(options: Options, path: Path, count: int) -> list[object]:
    source = options.scratch / "source"
    source.write_bytes(_perf_stream(1, "/absent"))
    path.unlink(missing_ok=True)
    output_of(options, BLIP, "archive", source, "-o", path)
    with tarfile.open(path, "a", format=tarfile.USTAR_FORMAT) as tar:
        for i in range(count):
            tar.addfile(tarfile.TarInfo(f"{i:040x}/executable"))
    return _check(options, path, SAMPLES_PER_MAPPING, "absent")


def _analysis(options: Options, path: Path, count: int) -> list[object]:
    terms = "".join(f"t{i} = cycles * {i} + instructions\n" for i in range(count))
    path.write_text(f"[terms]\n{terms}[metrics]\nlast = t{count - 1} / cycles\n")
    return ["list", "--analysis", path, "--format=json"]


# Writes a file with so many things, checks what blip makes of it, and returns blip's arguments.
Writer = Callable[[Options, Path, int], list[object]]

CASES: tuple[tuple[str, int, Writer], ...] = (
    ("samples of a perf.data", 100_000, _perf_data),
    ("names of a JIT map", 10_000, _jit_map),
    ("names of a jitdump", 100_000, _jit_dump),
    ("members of an archive", 5000, _archive),
    ("terms of an analysis file", 99, _analysis),
)


def _measure(options: Options, write: Writer, count: int) -> list[Usage]:
    try:
        return usages_of(options, BLIP, *write(options, options.scratch / "input", count))
    finally:
        JIT_MAP.unlink(missing_ok=True)


def rows(options: Options) -> Iterator[Row]:
    for what, count, write in CASES:
        pairs = list(zip(_measure(options, write, count), _measure(options, write, FACTOR * count)))
        yield growth(what, count, "× CPU time", [b.cpu_s / a.cpu_s for a, b in pairs])
        yield growth(what, count, "× memory", [b.peak_mb / a.peak_mb for a, b in pairs])
