# SPDX-License-Identifier: GPL-2.0-only
"""Node.js: one row for a function whatever its tier, whole stacks, and lines from its jitdump."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, SOURCE, require, share, until
from harness.forge import JIT_BASE, SYMBOL_SIZE, Forge
from harness.programs import line_of

SCRIPT = PROGRAMS / "runtimes/shares.js"
FLAGS = ["--perf-prof", "--interpreted-frames-native-stack"]
CALLERS = {"light": {"round"}, "heavy": {"round"}, "fib": {"fib", "round"}, "round": {"main"}}
# Inlining would leave it open which calls have frames.
NODE = ["node", "--no-turbo-inlining"]


@pytest.fixture(scope="module")
def recorded(module_host):
    require("node")
    module_host.blip("record", "-g", "-F", 4000, "--", *NODE, *FLAGS, SCRIPT, 1000)
    return module_host


def whole_share(folded):
    return 1 - share(folded, "[truncated]")


def test_each_function_is_one_row_with_its_share(recorded):
    counts = recorded.samples()
    assert [name for name in counts if "heavy" in name] == ["heavy"]
    assert counts["heavy"] / (counts["heavy"] + counts["light"]) == pytest.approx(0.75, abs=0.05)


def test_stacks_are_whole_and_have_only_calls_that_were_made(recorded):
    folded = recorded.folded()
    calls = Counter()
    for stack, count in folded.items():
        own = [name for name in stack if name in CALLERS or name == "main"]
        for caller, callee in zip(own, own[1:]):
            calls[caller, callee] += count
    assert calls["fib", "fib"] > 0
    assert not [call for call in calls if call[1] != "main" and call[0] not in CALLERS[call[1]]]
    assert whole_share(folded) >= 0.99


def test_lines_and_tiers(recorded):
    annotation = recorded.json("annotate", "--function", "heavy")
    hottest = max(annotation["sources"][0]["lines"], key=lambda line: line["samples"])
    assert hottest["line"] == line_of(SCRIPT, "the heavy loop")
    assert "the heavy loop" in hottest["text"]
    assert annotation["code"][0]["tier"] in ("optimized", "Maglev")
    assert annotation["code"][0]["instructions"][0]["text"]


def test_attached_with_a_map_for_the_names_that_the_dump_holds_back(host):
    require("node")
    node = host.start([*NODE, *FLAGS, "--perf-basic-prof", SCRIPT, "100000"])
    names = Path(f"/tmp/perf-{node.pid}.map")
    until(lambda: names.exists() and b"*heavy" in names.read_bytes())
    host.blip("record", "-g", "-p", node.pid, "--duration", "500ms")
    names.unlink()
    folded = host.folded()
    assert share(folded, "heavy") > share(folded, "light") > 0
    assert whole_share(folded) >= 0.98
    assert not [name for stack in folded for name in stack if " or " in name]


@pytest.mark.parametrize("flags, flaw", [([], "unresolved"), (["--perf-prof", "--no-opt",
                                                               "--no-sparkplug"],
                                                              "language_frames")])
def test_the_remedy_names_the_flags_that_are_missing(host, flags, flaw):
    node = require("node")
    if flaw == "language_frames" and "Builtins_" not in host.run(["nm", node], status=None).stdout:
        pytest.skip("this node has no symbols")
    host.blip("record", "-g", "--", node, *flags, SCRIPT, 300)
    found = host.report()["trust"][flaw]
    assert found["share"] > 0.5
    assert found["remedy"] == f"run node with {' '.join(FLAGS)}"


@pytest.mark.parametrize("logged, rows", [
    (["JS:*fib /a/b.js:1:13", "JS:^fib /a/b.js:1:13", "JS:~fib /a/b.js:1:13",
      "JS:+fib /a/b.js:1:13", "JS:*'fib /a/b.js:1:13"], ["fib"]),
    (["LazyCompile:*fib /a/b.js:1", "InterpretedFunction:fib /a/b.js:1"], ["fib"]),
    (["JS:*get size /a dir/b.js:1:2", "JS:~get size file:///a%20dir/b.js:1:2"], ["get size"]),
    (["JS:*run /a/b.js:1:1", "JS:*run /a/b.js:9:1", "JS:*run /a/c.js:1:1"],
     ["run [b.js:1]", "run [b.js:9]", "run [c.js:1]"]),
    (["JS:* node:fs:3:4", "Eval:~ node:fs:3:4"], ["(anonymous)"]),
    (["Builtin:LoadIC", "BytecodeHandler:Add", "RegExp:a b:1"],
     ["Builtins_AddHandler", "Builtins_LoadIC", "RegExp:a b:1"]),
])
def test_logged_names_become_rows(host, logged, rows):
    forge = Forge()
    for number, name in enumerate(logged):
        addr = JIT_BASE + number * SYMBOL_SIZE
        forge.jit(name, addr).samples(5, ip=addr, mode=0)
    forge.write(host.dir / "capture")
    assert sorted(host.samples("capture")) == rows


@pytest.mark.deep
def test_a_real_program_has_whole_and_named_stacks(host):
    tsc = Path(shutil.which("tsc") or pytest.skip("tsc is not installed")).resolve()
    host.blip("record", "-g", "-F", 2000, "--", require("node"), *FLAGS, tsc, "-p",
              SOURCE / "user/output/html/web")
    frames = Counter()
    for stack, count in host.folded("--module", "jit").items():
        for name in stack:
            frames[name] += count
    assert frames["checkSourceFile"] > 0
    assert share(frames, "[jit]") <= 0.01
    assert whole_share(host.folded()) >= 0.99
    assert host.report()["trust"]["language_frames"]["share"] <= 0.01
