# SPDX-License-Identifier: GPL-2.0-only
"""Captures with exactly known contents, written by blip's own capture writer."""

import base64
import functools
import re
import subprocess
import urllib.parse

from blipvm.build import BUILD, make
from blipvm.host import SOURCE

MS = 1_000_000
START_NS = 100_000 * MS
PROCESS_START_NS = START_NS - 500 * MS
KERNEL_BASE = 0xffffffff81000000
BASE = 0x10000000
JIT_BASE = 0x7f0000000000
SYMBOL_SIZE = 0x100
TIME, USER, KERNEL, PRECISE = 1, 2, 4, 8
PID = 100
RUNNING, READY, BLOCKED, IO_WAIT = range(4)
# The flags of an interval.
CONTINUES, BEGAN_EARLIER, UNFINISHED, SHORT, STACK_LOST, FROM_PROC, BY_INTERRUPT = (
    1 << bit for bit in range(7))
NOT_SAMPLED = 5  # a sample's mode
AS_TAKEN, UNWOUND, PRUNED = range(3)  # a stack's form
NOT_A_CALL = 1 << 63
RUNTIME_ENTRY = 1 << 62
HAS_RUNTIME = 1 << 5  # a stack's trait

# The number of each record type, and its member of struct record.
RECORDS = {
    "machine": (1, "machine"), "setup": (2, "setup"), "event": (3, "event"),
    "kernel_symbol": (5, "kernel_symbol"), "jit_symbol": (6, "jit_symbol"),
    "totals": (7, "totals"), "note": (8, "note"), "end": (9, "end"),
    "analysis": (10, "analysis"), "metric": (11, "metric"), "calls": (12, "calls"),
    "steal": (20, "steal"), "usage": (25, "usage"), "runtime_frame": (26, "runtime_frame"),
    "runtime_gap": (27, "runtime_gap"), "jit_code": (28, "jit_code"),
    "process": (32, "task"), "fork": (33, "task"), "exec": (34, "task"), "name": (35, "task"),
    "exit": (36, "task"), "mapping": (37, "mapping"), "gap": (38, "gap"), "pause": (39, "pause"),
    "span_begin": (40, "task"), "span_end": (41, "task"), "mark": (42, "task"),
    "run": (43, "run"), "sample": (64, "sample"), "loss": (65, "loss"), "throttle": (66, "loss"),
    "switches": (15, "switches"), "interval": (70, "sample"), "switch_loss": (71, "loss"),
}


@functools.cache
def _built_forge():
    make(BUILD, str(BUILD / "forge"))
    return SOURCE / BUILD / "forge"


def _spell(value):
    if isinstance(value, (str, bytes)):
        return urllib.parse.quote(value, safe="")
    return ",".join(map(str, value)) if isinstance(value, list) else str(int(value))


def address_of(path, function):
    listing = subprocess.check_output(["nm", path], text=True)
    return int(re.search(rf"^(\w+) . {function}$", listing, re.M)[1], 16)


class Forge:
    """A recording in which process 100, "app", runs. Each sample takes a millisecond.

    Functions are kernel symbols, which need no binary: "f" is in [kernel] and "lib!f" in [lib].
    """

    def __init__(self, events=(("cpu-clock", TIME),), host="box", **setup):
        self.now_ns = START_NS
        self.lines = []
        self._addresses = {}
        self.fact("machine", elf_machine=62, cpu_count=4, host_name=host, kernel_release="6.1",
                  cpu_model="Model", blip_version="0.1.0")
        self.fact("setup", **{"start_ns": START_NS, "start_unix_ns": 1_700_000_000_000 * MS,
                              "source": "timer", "command_line": "blip record -- app",
                              "target": "app", "call_graph": 1, **setup})
        for index, (name, flags) in enumerate(events):
            self.fact("event", index=index, name=name, period=MS, flags=flags | USER | KERNEL)
        self.add("process", pid=PID, tid=PID, name="app", start_ns=PROCESS_START_NS)
        self.add("name", pid=PID, tid=PID, name="app")

    def fact(self, kind, /, extents=(), **fields):
        number, member = RECORDS[kind]
        pairs = [*fields.items(), *(("extent", f"{addr}:{base64.b64encode(data).decode()}")
                                    for addr, data in extents)]
        self.lines.append(" ".join([str(number), *(f"{member}.{key}={_spell(value)}"
                                                   for key, value in pairs)]))
        return self

    def add(self, kind, **fields):
        """A record at the present time."""
        return self.fact(kind, time_ns=self.now_ns, **fields)

    def wait(self, ms):
        self.now_ns += ms * MS
        return self

    def address(self, function):
        if function not in self._addresses:
            addr = self._addresses[function] = KERNEL_BASE + len(self._addresses) * SYMBOL_SIZE
            module, _, name = function.rpartition(b"!" if isinstance(function, bytes) else "!")
            self.fact("kernel_symbol", addr=addr, size=SYMBOL_SIZE, name=name, module=module)
        return self._addresses[function] + 8

    def map(self, path, addr=BASE):
        """Maps a whole binary, so that its byte N runs at addr + N."""
        return self.add("mapping", pid=PID, addr=addr, size=path.stat().st_size, path=str(path),
                        id_of=str(path))

    def run_in(self, path, function, count=30, addr=BASE):
        """Maps a position-independent binary, with samples at the start of one of its functions."""
        return self.map(path, addr).samples(count, ip=addr + address_of(path, function), mode=0)

    def jit(self, name, addr=JIT_BASE, size=SYMBOL_SIZE):
        """Maps generated code with a name."""
        self.add("mapping", pid=PID, addr=addr, size=size, path="//anon")
        return self.fact("jit_symbol", pid=PID, start_ns=PROCESS_START_NS, addr=addr, size=size,
                         name=name)

    def samples(self, count, step_ns=MS, **fields):
        self.add("sample", **{"pid": PID, "tid": fields.get("pid", PID), "weight": MS, "mode": 1,
                              "repeat": count, "step_ns": step_ns, **fields})
        self.now_ns += count * step_ns
        return self

    def run(self, stack, count, truncated=False, **fields):
        """Samples of a stack: a list of functions from the root on, or a string with spaces."""
        *callers, leaf = map(self.address, stack.split() if isinstance(stack, str) else stack)
        if truncated:
            # blip cannot unwind the user part of a 32-bit Arm task.
            fields.update(register_set=4, registers=[0] * 16)
        return self.samples(count, **{"ip": leaf, "has_stack": True,
                                      "kernel_chain": callers[::-1], **fields})

    def interval(self, state, from_ms, until_ms, stack="", tid=PID, **fields):
        """What a thread did between two moments after the start; `stack` as for run()."""
        if stack:
            *callers, leaf = map(self.address, stack.split())
            fields.update(ip=leaf, mode=1, has_stack=True, kernel_chain=callers[::-1])
        return self.fact("interval", time_ns=START_NS + from_ms * MS, pid=PID, tid=tid, event=state,
                         weight=(until_ms - from_ms) * MS, **fields)

    def write(self, path, reason=1):
        """With reason=None the capture is left unfinished."""
        if reason is not None:
            self.add("end", reason=reason)
        subprocess.run([_built_forge(), path], input="\n".join(self.lines) + "\n", text=True,
                       check=True)
        return path
