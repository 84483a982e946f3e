# SPDX-License-Identifier: GPL-2.0-only
"""The inputs that each target starts from, made of our own programs and forged recordings."""

import base64
import itertools
import random
import re
import shutil
import struct
from pathlib import Path
from typing import Iterable

from blipvm.build import BUILD, make
from blipvm.host import SOURCE, run
from harness import compile_program, perf_data
from harness.exports import tar_of
from harness.forge import (BLOCKED, HAS_RUNTIME, IO_WAIT, JIT_BASE, MS, NOT_A_CALL, PID,
                           PROCESS_START_NS, PRUNED, READY, RUNNING, RUNTIME_ENTRY, TIME, UNWOUND,
                           Forge)

from .seeds_cpython import cpython
from .seeds_go import go_table
from .seeds_heap_walk import heap_walk
from .seeds_hotspot import hotspot
from .seeds_loaded import MANGLED, in_containers, without_sections
from .seeds_openmp import openmp, openmp_recording

REPLAY = SOURCE / BUILD / "replay"
COMMANDS = 24
SMALL = ("-Os -fPIC -shared -nostdlib -fno-exceptions -fdebug-prefix-map={}=. "
         "-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16 ").format(SOURCE)
CODE_ADDR = 0x400000
STACK_ADDR = 0x7000000
PRUNE = 32  # a flag of the target `unwind`


def small(flags="", **options):
    return compile_program("small.cc", flags=SMALL + flags, **options)


def programs():
    """What the target `unwind` walks through."""
    return [*(compile_program("ratio", flags="-static", arch=arch) for arch in ("x86_64", "arm64")),
            small("-m32", arch="x86_64")]


def _stacks():
    forge = Forge([("cpu-clock", TIME), ("cycles", 0)])
    forge.fact("analysis", name="hotspots", view="metrics")
    forge.fact("metric", name="ratio", formula="{cycles} / {cpu-clock}")
    forge.fact("calls", function="work", path="[kernel]", calls=9, cost_ns=5)
    forge.fact("totals", event=1, fired=9, stored=8, lost=1, count=7, enabled_ns=9, running_ns=4)
    forge.add("run", number=1).run("main work lib!leaf", 6).run("main work", 3, event=1)
    forge.add("span_begin", pid=PID, tid=PID, name="task").run("main", 2, truncated=True)
    forge.add("span_end", pid=PID, tid=PID).add("mark", pid=PID, tid=PID, name="mark")
    forge.add("loss", until_ns=forge.now_ns + MS, count=2).add("throttle", count=1, cause=2)
    forge.add("run", number=2).add("pause", paused=1).run("main", 2).add("pause", paused=0)
    return forge.fact("note", text="a note").run("main work", 3, cpu=1)


def _processes():
    forge = Forge().map(small(), CODE_ADDR).jit("jit")
    forge.samples(2, ip=JIT_BASE, mode=0).add("fork", pid=7, tid=7, parent_pid=PID, parent_tid=PID)
    for i in range(4):
        ip = CODE_ADDR + 0x380 + 24 * i
        stack = perf_data.words(ip + 9, STACK_ADDR + 32, 5, i, ip + 9, 1 << 63 | i, 0, ip)
        forge.samples(2, pid=7, ip=ip, mode=0, has_stack=True, register_set=1,
                      registers=[STACK_ADDR] * 16 + [ip], extents=[(STACK_ADDR, stack)])
    forge.add("exec", pid=7, tid=7, name="child").add("gap", until_ns=forge.now_ns + MS)
    return forge.samples(2, pid=7, ip=1, mode=0).add("exit", pid=7, tid=7)


def _waits():
    forge = Forge().fact("switches", cpu_count=2).add("name", pid=PID, tid=101, name="helper")
    forge.interval(RUNNING, 0, 4).interval(BLOCKED, 4, 8, "main futex_wait", argument=8, flags=1)
    forge.interval(BLOCKED, 8, 12, "main futex_wait", ready_ns=MS, waker_pid=PID, waker_tid=101)
    forge.interval(READY, 0, 2, tid=101)
    forge.interval(IO_WAIT, 2, 6, "load", 101, flags=64, waker_chain=[forge.address("bio_endio")])
    forge.interval(RUNNING, 6, 12, tid=101).add("switch_loss", until_ns=forge.now_ns + MS, count=1)
    return forge.run("main work", 4).wait(8)


def _chains() -> Forge:
    """Stacks that were unwound while recording, and those left for the reader, of waits too."""
    forge = Forge(call_graph=3).fact("switches", cpu_count=1).map(small(), CODE_ADDR)
    code = [CODE_ADDR + 0x380 + 9 * i for i in range(20)]
    unwound = {"has_stack": True, "form": UNWOUND, "register_set": 1, "user_pc": code[0]}
    pruned = {"has_stack": True, "form": PRUNED, "register_set": 1, "user_chain": code[3:5],
              "registers": [0] * 6 + [STACK_ADDR] * 2 + [0] * 8 + [code[0]],
              "extents": [(STACK_ADDR, perf_data.words(code[1], 0, STACK_ADDR + 32, code[2], 0))]}
    for turn in range(10):
        forge.samples(1, ip=code[0], mode=0, user_chain=[code[turn], *code[10:12]], **unwound)
    forge.samples(2, ip=JIT_BASE, mode=0, tid=101, chain_end=2, cut=1, traits=2, exact=True,
                  user_chain=[code[1] | NOT_A_CALL, *code], **unwound)
    forge.run("main work", 2, user_chain=code[4:6], **unwound).run("main work", 1, **pruned)
    forge.run("work", 1, form=UNWOUND).samples(2, ip=code[0], mode=0, **pruned)
    forge.interval(BLOCKED, 0, 4, "main futex_wait", user_chain=code[:3], **unwound)
    return forge.interval(RUNNING, 4, 6).interval(BLOCKED, 6, 9, "main futex_wait", **pruned)


def _runtimes() -> Forge:
    """Generated code with its bytes, lines and inlined calls, and the frames of an interpreter."""
    code = base64.b64encode(bytes.fromhex("55 48ffcf 75fb e8f5ffffff 5d c3".replace(" ", "")))
    lines = base64.b64encode(b"\x0a\0a.js\0inl\0" + bytes([4, 1, 0, 1, 7, 9, 2, 6, 1, 3, 0, 1, 8]))
    owner = {"pid": PID, "start_ns": PROCESS_START_NS, "addr": JIT_BASE}
    forge = Forge(call_graph=3).jit("JS:*other /a.js:1:2")
    forge.fact("jit_symbol", **owner, size=13, name="work", runtime=3, tier="C2", lines=lines)
    forge.add("jit_code", **owner, bytes=code)
    forge.fact("runtime_frame", id=1, runtime=2, function="work", file="b.py", line=3)
    forge.fact("runtime_gap", id=2, runtime=2, key="key", cause="cause", remedy="remedy")
    stack = {"ip": JIT_BASE + 4, "mode": 0, "has_stack": True, "register_set": 1}
    chain = [JIT_BASE + 11, RUNTIME_ENTRY | 1, JIT_BASE + 20, RUNTIME_ENTRY | 2]
    for exact in (False, True):
        forge.samples(3, **stack, form=UNWOUND, user_pc=JIT_BASE + 1, user_chain=chain,
                      traits=HAS_RUNTIME, exact=exact)
    return forge.samples(2, **stack, form=PRUNED, registers=[STACK_ADDR] * 16 + [JIT_BASE + 4],
                         extents=[(STACK_ADDR, perf_data.words(0, JIT_BASE + 11, 0, 0))])


RECORDINGS = (_stacks, _processes, _waits, _chains, _runtimes, openmp_recording)


def _captures(scratch):
    return [forge().write(scratch / forge.__name__) for forge in RECORDINGS]


def _for_each_command(files):
    return [bytes([command]) + data for data in files for command in range(COMMANDS)]


def _bare(paths: Iterable[Path]) -> list[bytes]:
    make(BUILD, str(BUILD / "replay"))
    return _for_each_command(run(REPLAY, "--bare", path).stdout for path in paths)


def capture(scratch):
    return _bare(_captures(scratch))


def capture_1(scratch: Path) -> list[bytes]:
    return _bare(sorted((SOURCE / "tests/fixtures").glob("format-1*.blip")))


def extreme_captures(scratch):
    """Each number of each kind of record at its ends, which mutations are slow to reach."""
    for recording in RECORDINGS:
        lines = recording().add("end", reason=1).lines
        last_lines = {(line.split()[0], key): number for number, line in enumerate(lines)
                      for key in re.findall(r" ([\w.]+)=\d+(?= |$)", line)
                      if not key.endswith((".repeat", ".step_ns"))}
        for ((_, key), number), value in itertools.product(last_lines.items(),
                                                           (0, 2**63 - 1, 2**64 - 1)):
            forge = Forge()
            forge.lines = lines.copy()
            forge.lines[number] = re.sub(rf" {key}=\d+", f" {key}={value}", lines[number])
            path = forge.write(scratch / "extreme", reason=None)
            yield from _for_each_command([run(REPLAY, "--bare", path).stdout])


def capture_file(scratch):
    return [b"\0" + path.read_bytes() for path in _captures(scratch)]


def archive(scratch):
    members = [("capture.blip", _waits().write(scratch / "waits").read_bytes()),
               ("00" * 60 + "/executable", b"\177ELF")]
    return [b"\0" + tar_of(members).rstrip(b"\0") + bytes(2048)]


def _perf_stream():
    words = perf_data.words
    stream = perf_data.Stream(perf_data.CALLCHAIN | perf_data.PERIOD)
    stream.build_id("/app", b"\1" * 20).map("/app", CODE_ADDR)
    stream.map("[kernel.kallsyms]_text", 1 << 63, offset=1 << 63, mode=perf_data.KERNEL)
    stream.side(7, words(PID << 32 | 7, PID << 32 | 7, 5), 5).side(2, words(1, 3), 6)
    stream.side(5, words(7, 1, 1), 7).side(6, words(9, 1, 1), 9).end_round()
    stream.sample(CODE_ADDR, rest=words(1000, 3, 2**64 - 512, CODE_ADDR, CODE_ADDR + 9))
    return stream.add(81, perf_data.zstd_frame([stream.data[-80:]])).data


def _perf_file():
    """With a group's counts, branches, registers and a stack."""
    words = perf_data.words
    attr = struct.pack("<IIQQQQQ", 1, 96, 0, 1000, 0x3d77, 0xc, 1 << 18) + bytes(24)
    attr += words(0x800, 0x1c0, 16)
    sample = words(CODE_ADDR, PID << 32 | PID, 9, 1, 1000, 1, 50, 1, 1, CODE_ADDR, 4, 1, 2, 3, 0,
                   2, STACK_ADDR, STACK_ADDR, CODE_ADDR, 16, 1, 2, 16)
    data = perf_data.record(9, sample, perf_data.USER)
    arch = struct.pack("<I", 8) + perf_data.padded("x86_64")
    return (b"PERFILE2" + words(104, 112, 112, 112, 224, len(data), 0, 0, 1 << perf_data.ARCH,
                                0, 0, 0, 1)
            + attr + words(104, 8) + data + words(240 + len(data), len(arch)) + arch)


def perf_files(scratch):
    make(BUILD, "user")
    exported = run(SOURCE / BUILD / "blip", "export", "--format=perf",
                   _stacks().write(scratch / "stacks")).stdout
    return [b"\0" + data for data in (_perf_stream(), _perf_file(), exported)]


def elf(scratch):
    def after(script, binary, *companions):
        for path in binary.parent.glob("small*"):
            shutil.copy(path, scratch)
        run("sh", "-ec", script, cwd=scratch)
        return b"".join((scratch / name).read_bytes() for name in ("small", *companions))

    plain = [small(), small("-gdwarf-4 -fcf-protection -fno-asynchronous-unwind-tables"),
             small("-g0 -fno-asynchronous-unwind-tables"), small("-gz"), small(cc="clang++"),
             small("-m32", arch="x86_64"), small("-mbranch-protection=standard", arch="arm64")]
    return [
        *(path.read_bytes() for path in plain),
        *without_sections(plain[2].read_bytes()),
        *(after("llvm-dwp *.dwo -o packed && rm *.dwo",
                small(f"-gdwarf-{version} -gsplit-dwarf", cc="clang++"), "packed")
          for version in (4, 5)),
        after("objcopy --only-keep-debug small debug && strip small", small(), "debug"),
        after("objcopy --only-keep-debug small mini && xz -f -0 -C none mini && strip small && "
              "objcopy --add-section .gnu_debugdata=mini.xz small", small("-g0")),
    ]


def unwind(scratch):
    chance = random.Random(8)

    def word(kind):
        return kind << 56 | chance.randrange(1 << 20) & (0xf8 if kind == 2 else ~3)

    def sample(program, count, sp, pc):
        registers = [2 << 56 if i == sp else word(1 if i in (pc, 30) else 2) for i in range(count)]
        stack = [word(chance.choice([1, 1, 1, 2, 3])) for _ in range(48)]
        return (bytes([program, 0, chance.choice([0, 0, PRUNE]), 0]) + b"\xff" * 4
                + perf_data.words(*registers, *stack))

    return [sample(program, *shape) for _ in range(100)
            for program, shape in enumerate([(17, 7, 16), (33, 31, 32), (9, 4, 8)])]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _rule(kind: int, returns: int, flags: int,
          *registers: tuple[int, int, int, int | bytes]) -> bytes:
    """As user/record/rules/rule_answer.c has it. The first register is the CFA."""
    def last(value: int | bytes) -> bytes:
        if isinstance(value, bytes):
            return bytes([len(value) // 3]) + value
        return _varint(value << 1 ^ value >> 63)

    answer = bytes([0, kind, returns, len(registers) - 1, flags, 0]) + b"".join(
        bytes(head) + last(value) for *head, value in registers)
    return _varint(len(answer)) + answer


def rules(scratch: Path) -> list[bytes]:
    chance = random.Random(16)
    saved_at, in_register, is_expression, at_expression = 0, 3, 5, 6

    def sample(isa: int, count: int, sp: int, fp: int, returns: int, size: int) -> bytes:
        slots = [(saved_at, fp, 0, -2 * size), (saved_at, returns, 0, -size)]
        above_sp = bytes([0x70 + sp, 4 * size, 0])
        answers = [_rule(0, returns, 1, (in_register, 0, sp, 2 * size), *slots),
                   _rule(0, returns, 1, (in_register, 0, fp, 2 * size), *slots),
                   _rule(2, returns, 0, (in_register, 0, sp, 4 * size), slots[1]),
                   _rule(1, returns, 0, (is_expression, 0, 0, above_sp),
                         (at_expression, returns, 0, above_sp + b"\x30\0\0\x22\0\0")),
                   _rule(4, returns, 0, (0, 0, 0, 0)), _rule(5, returns, 0, (0, 0, 0, 0)),
                   b"\2\1\1", b"\1\2"]
        numbers = chance.choices(range(len(answers)), [20, 4, 2, 2, 1, 1, 1, 1], k=32)
        # One page of rows, which has the start of the code.
        saved = bytes([len(answers)]) + b"".join(answers) + bytes([4, 8]) + b"".join(
            struct.pack("<HHI", 0xf80 + 2 * i, 0xf81 + 2 * i, numbers[i]) for i in range(8))
        reply = b"".join(chance.choice([b"\0", b"\3\5"]) + answers[number]
                         for number in numbers[8:])
        words = [(2, 0) if i == sp else (2, 2 * size) if i == fp else (1, chance.randrange(32))
                 for i in range(count + 4)]
        words += [(1, chance.randrange(32)) if i % 2 else (2, (i + 2) * size) for i in range(24)]
        return b"".join(struct.pack("<H", len(part)) + part for part in (saved, reply)) + bytes(
            [isa, chance.randrange(3), *itertools.chain(*words)])

    return [sample(isa, *shape) for _ in range(20) for isa, shape in enumerate(
        [(17, 7, 6, 16, 8), (33, 31, 29, 30, 8), (9, 4, 5, 8, 4)])]


def jit_load(index, addr, name):
    return perf_data.words((56 + len(name) + 1) << 32, 1, PID, addr, addr, 16, index) + name + b"\0"


def jit_lines(addr, *files):
    entries = b"".join(perf_data.words(addr + 64 + 4 * number, number + 1) + file + b"\0"
                       for number, file in enumerate(files))
    return perf_data.words(2 | (32 + len(entries)) << 32, 1, addr, len(files)) + entries


JIT_HEADER = perf_data.words(0x4a695444 | 1 << 32, 40, PID << 32, 1, 0)


def analysis(scratch):
    return [bytes([processor]) + path.read_bytes()
            for path in sorted((SOURCE / "user/preset").glob("*.ini")) for processor in range(3)]


def _texts(*texts):
    return lambda scratch: [text.encode() for text in texts]


SEEDS = {
    "analysis": analysis,
    "archive": archive,
    "capture": capture,
    "capture_1": capture_1,
    "capture_file": capture_file,
    "cpython": cpython,
    "elf": elf,
    "events": _texts("cycles:sa=2M:u:p,instructions:k,r01c2", "{cycles,branches}",
                     "cpu/event=0xc2,umask=1,cmask=2,inv/u,cpu-clock:sa=1ms",
                     "INST_RETIRED.ANY_P:c=1,L1-dcache-load-misses"),
    "exports": lambda scratch: [small(f"-Wl,--hash-style={style}").read_bytes()
                                for style in ("gnu", "sysv")],
    "formula": _texts("max(a - 1e3, {b c}) / -min(x.y:u, .5) * (2 + branch-misses)"),
    "go_table": go_table,
    "heap_walk": heap_walk,
    "hotspot": hotspot,
    "jit_dump": lambda scratch: [JIT_HEADER + jit_load(1, 64, b"first")
                                 + perf_data.words(1 | 64 << 32, 2, PID, 96, 64, 96, 16, 1),
                                 JIT_HEADER + jit_lines(64, b"/a/b.js", b"\xff", b"\0\1\0b.js")
                                 + jit_load(1, 64, b"JS:*f /a/b.js:1:2")],
    "jit_map": _texts("1000 20 first\r\nnot a line\n0x2000 0x8 second name\n"),
    "loaded": lambda scratch: in_containers(small("-g0 -Wl,-soname,small").read_bytes()),
    "name": _texts(*MANGLED,
                   "_ZN5space5outerIiEET_S1_.part.0.cold@@V1", "_Z1fIJidEEDTclL_Z1gEspfp_EEDpT_",
                   "JS:*'get x file:///a%20b.js:1:2", "Builtin:Add", "py::f:/a.py",
                   "__physics_MOD_step", "_QMphysicsPstep",
                   "_ZN4core3fmt5write17h0123456789abcdefE",
                   "_RINvCs1_6engine3runTFG_RL0_hEuBe_EECs2_4main"),
    "openmp": openmp,
    "perf_data": perf_files,
    "quantity": _texts("1.5ms", "64 KiB", "5kHz", "0,2-5"),
    "rules": rules,
    "unwind": unwind,
}
