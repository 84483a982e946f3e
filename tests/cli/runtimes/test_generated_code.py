# SPDX-License-Identifier: GPL-2.0-only
"""Generated code without frame pointers: its stacks, its instructions, and what a capture keeps."""

import base64
import re
from pathlib import Path

import pytest

from fuzz.seeds import REPLAY
from blipvm.build import BUILD, make
from harness import share
from harness.forge import JIT_BASE, MS, PID, PROCESS_START_NS, START_NS, Forge
from harness.generated_code import check_frameless


def record(host, names, *options, ms=400):
    done = host.blip("record", "-F", 4000, *options, "--", host.program("runtimes/frameless.c"),
                     names, ms)
    Path(done.stdout.strip()).unlink(missing_ok=True)


@pytest.mark.parametrize("names, options", [
    ("early", ["-g"]), ("late", ["-g"]), ("early", ["--call-graph", "raw"])])
def test_stacks_pass_through_it(host, names, options):
    record(host, names, *options)
    check_frameless(host.folded())


def test_stacks_need_no_names(host):
    record(host, "never", "-g")
    inside = {stack: count for stack, count in host.folded().items() if "callback" in stack}
    assert inside
    assert {stack[stack.index("main"):][:4] for stack in inside} == {
        ("main", "[jit]", "[jit]", "callback")}
    unresolved = host.report()["trust"]["unresolved"]
    assert (unresolved["cause"], unresolved["remedy"]) == (
        "no_jit_symbol", "have the JIT write a perf map or a jitdump")


@pytest.mark.parametrize("names, options", [("early", []), ("late", []), ("late", ["-g"])])
def test_annotate_shows_it_after_a_short_run(host, names, options):
    record(host, names, *options, ms=150)
    code, = host.json("annotate", "--function", "heavy")["code"]
    texts = [insn["text"].split()[0] for insn in code["instructions"]]
    assert re.fullmatch("push.* imul.* call.* ret.*|stp .* mul .* blr .* ret", " ".join(texts))
    assert code["samples"] == host.samples()["heavy"] > 0


def test_data_beside_the_code_stays_out_of_the_capture(host):
    make(BUILD, str(BUILD / "replay"))
    kept = {}
    for call_graph in ("unwind", "raw"):
        record(host, "early", "--call-graph", call_graph, "-o", call_graph, ms=150)
        kept[call_graph] = b"DATAMARK" in host.run([REPLAY, "--bare", call_graph]).data
        assert share(host.folded(call_graph), "heavy") > 0
    assert kept == {"unwind": False, "raw": True}


def test_annotate_shows_no_earlier_function_at_the_same_address(host):
    owner = {"pid": PID, "start_ns": PROCESS_START_NS, "addr": JIT_BASE}
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=4096, path="//anon")
    for name, code in (("first", b"\x90"), ("second", b"\xc3")):
        forge.add("jit_symbol", **owner, size=1, name=name, flags=1)
        forge.samples(5, ip=JIT_BASE, mode=0).wait(500)
        forge.add("jit_code", **owner, bytes=base64.b64encode(code)).wait(1)
    forge.write(host.dir / "capture")
    shown = [host.json("annotate", "capture", "--function", name)["code"][0]["instructions"][0]
             for name in ("first", "second")]
    assert [insn["bytes"] for insn in shown] == ["90", "c3"]


@pytest.mark.parametrize("sampled_ms, is_shown", [
    ((10, 40), True), ((40, 10), True), ((40,), False)])
def test_bytes_from_before_a_late_name_need_a_sample_from_before_them(host, sampled_ms, is_shown):
    owner = {"pid": PID, "start_ns": PROCESS_START_NS, "addr": JIT_BASE}
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=4096, path="//anon")
    forge.fact("jit_code", **owner, time_ns=START_NS + 20 * MS, bytes=base64.b64encode(b"\xc3"))
    forge.fact("jit_symbol", **owner, time_ns=START_NS + 60 * MS, size=1, name="late")
    for cpu, at_ms in enumerate(sampled_ms):
        forge.now_ns = START_NS + at_ms * MS
        forge.samples(5, ip=JIT_BASE, mode=0, cpu=cpu)
    forge.wait(100).write(host.dir / "capture")
    done = host.blip("annotate", "capture", "--function", "late", "--format", "json",
                     status=0 if is_shown else 1)
    if is_shown:
        code, = done.json()["code"]
        assert (code["samples"], code["instructions"][0]["bytes"]) == (10, "c3")
    else:
        assert "has only the name of late" in done.stderr


def test_annotate_shows_no_later_function_at_the_same_address(host):
    owner = {"pid": PID, "start_ns": PROCESS_START_NS, "addr": JIT_BASE}
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=4096, path="//anon")
    for name in ("first", "second"):
        forge.add("jit_symbol", **owner, size=1, name=name, flags=1).samples(5, ip=JIT_BASE, mode=0)
    forge.add("jit_code", **owner, bytes=base64.b64encode(b"\xc3")).write(host.dir / "capture")
    code, = host.json("annotate", "capture", "--function", "second")["code"]
    assert code["instructions"][0]["bytes"] == "c3"
    assert "has only the name" in host.blip("annotate", "capture", "--function", "first",
                                            status=1).stderr
