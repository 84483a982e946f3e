# SPDX-License-Identifier: GPL-2.0-only
"""How the time to read a forged capture grows with ten times as much in it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from blipvm.build import BUILD, make
from blipvm.host import SOURCE, run

from .checks import check_count
from .commands import BLIP, output_of, usage_of
from .rows import Options, Row, Target

FACTOR = 10
LIMIT = 11
PID = 100
STEP_NS = 200_000
BURST = 20
PAGE = 4096
KERNEL = 0xffffffff81000000
LIBRARIES = 0x7f0000000000
FUNCTIONS = 1000
# The number of each record type, and its member of struct record, as tests/tools/forge.c has them.
RECORDS = {
    "setup": (2, "setup"), "event": (3, "event"), "symbol": (5, "kernel_symbol"),
    "jit": (6, "jit_symbol"), "end": (9, "end"), "fork": (33, "task"), "exec": (34, "task"),
    "exit": (36, "task"), "mapping": (37, "mapping"), "sample": (64, "sample"),
}


class Script:
    """The input from which tests/tools/forge.c makes a capture of process 100, at 5 kHz."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.now_ns = 10**9
        self.sample_count = 0
        self._put("setup", start_ns=self.now_ns, call_graph=1)
        self._put("event", name="cpu-clock", period=STEP_NS, flags=7)
        for i in range(FUNCTIONS):
            self._put("symbol", addr=KERNEL + i * PAGE, size=PAGE, name=f"f{i}", module="")
        self.add("exec", pid=PID, tid=PID, name="app")

    def _put(self, kind: str, **fields: object) -> None:
        number, member = RECORDS[kind]
        self.lines.append(" ".join([str(number),
                                    *(f"{member}.{key}={fields[key]}" for key in fields)]))

    def add(self, kind: str, **fields: object) -> None:
        self._put(kind, time_ns=self.now_ns, **fields)

    def fork(self, pid: int, tid: int) -> None:
        self.add("fork", pid=pid, tid=tid, parent_pid=PID, parent_tid=PID)

    def map(self, pid: int, number: int, path: str) -> int:
        """Maps a page, the lower the higher its number, as Linux would. Returns its address."""
        addr = LIBRARIES - number * PAGE
        self.add("mapping", pid=pid, addr=addr, size=PAGE, path=path)
        return addr

    def samples(self, count: int, ip: int, pid: int = PID, tid: int = 0, **more: object) -> None:
        self.add("sample", repeat=count, step_ns=STEP_NS, weight=STEP_NS, pid=pid, tid=tid or pid,
                 ip=ip, mode=int(ip >= KERNEL), **more)
        self.now_ns += count * STEP_NS
        self.sample_count += count

    def stacks(self, count: int, number: int, addresses: int = 1) -> None:
        """Samples with a kernel chain that no other number has: a frame for each digit."""
        chain = [KERNEL + 8 + (10 * level + int(digit)) * PAGE
                 for level, digit in enumerate(f"{number:020}")]
        self.samples(count, KERNEL, has_stack=1, kernel_chain=",".join(map(str, chain[::-1])),
                     places=addresses, stride=PAGE)


def _samples(script: Script, count: int) -> None:
    for i in range(count // FUNCTIONS):
        script.stacks(FUNCTIONS, i % 10, addresses=FUNCTIONS)


def _stacks(script: Script, count: int) -> None:
    for i in range(count):
        script.stacks(BURST, i * 7919 % 10**7)


def _threads(script: Script, count: int) -> None:
    for tid in range(PID + 1, PID + 1 + count):
        script.fork(PID, tid)
        script.samples(BURST, KERNEL, tid=tid)


def _processes(script: Script, count: int) -> None:
    for pid in range(PID + 1, PID + 1 + count):
        script.fork(pid, pid)
        script.add("exec", pid=pid, tid=pid, name="child")
        script.samples(BURST, script.map(pid, 0, "/child"), pid)
        if pid % 2:
            script.add("exit", pid=pid, tid=pid)


def _mappings(script: Script, count: int) -> None:
    for i in range(count):
        script.samples(BURST, script.map(PID, i, f"/lib{i % 100}"))


def _replacements(script: Script, count: int) -> None:
    """The replacements come all at once, right after the samples in the first mapping."""
    script.samples(BURST * count, script.map(PID, 0, "/first"))
    for i in range(count):
        script.map(PID, 0, f"/lib{i % 100}")


def _forks(script: Script, count: int) -> None:
    for i in range(count):
        script.map(PID, i, f"/lib{i % 100}")
    for pid in range(PID + 1, PID + 1 + count):
        script.fork(pid, pid)
        script.samples(BURST, script.map(pid, count, "/own"), pid)
        script.add("exit", pid=pid, tid=pid)


def _jit_names(script: Script, count: int) -> None:
    addr = script.map(PID, 0, "//anon")
    for i in range(count):
        script.add("jit", pid=PID, exec_count=1, addr=addr + i % 100, size=200 + i % 77,
                   name=f"f{i % FUNCTIONS}", flags=1)
        script.samples(BURST, addr + 100)


@dataclass(frozen=True)
class Case:
    what: str
    count: int
    write: Callable[[Script, int], None]
    command: str = "export --format folded"


CASES = (
    Case("samples", 300_000, _samples),
    Case("distinct stacks", 10_000, _stacks),
    Case("threads", 10_000, _threads, "report --by thread"),
    Case("processes", 10_000, _processes, "report --by process"),
    Case("mappings", 10_000, _mappings),
    Case("replaced mappings", 10_000, _replacements),
    Case("forks, of as many mappings", 3000, _forks),
    Case("JIT names of one address", 10_000, _jit_names),
)


def _forge(options: Options, case: Case, count: int) -> Path:
    script, path = Script(), options.scratch / f"forged-{count}"
    case.write(script, count)
    script.add("end", reason=1)
    run(SOURCE / BUILD / "forge", path, stdin="\n".join(script.lines).encode())
    report = output_of(options, BLIP, "report", "--by=module", "--format=json", path)
    named = sum(row["samples"] for row in json.loads(report)["rows"] if row["name"] != "[unknown]")
    check_count(f"the report of {count} {case.what}", named, script.sample_count,
                script.sample_count)
    return path


def growth(what: str, count: int, unit: str, ratios: list[float]) -> Row:
    return Row(f"Reading {FACTOR * count:,} {what}, against a tenth", unit, {"blip": ratios},
               [Target(LIMIT)])


def rows(options: Options) -> Iterator[Row]:
    make(BUILD, str(BUILD / "forge"))
    for case in CASES:
        paths = [_forge(options, case, count) for count in (case.count, FACTOR * case.count)]
        times = [[usage_of(options, BLIP, *case.command.split(), path).cpu_s for path in paths]
                 for _ in range(2 * options.repetitions + 1)]
        yield growth(case.what, case.count, "× CPU time", [large / small for small, large in times])
