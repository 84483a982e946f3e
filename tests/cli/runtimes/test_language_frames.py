# SPDX-License-Identifier: GPL-2.0-only
"""Frames of an interpreted language in a capture: their place in stacks, views and exports."""

import pytest

from harness import needs_root
from harness.forge import (HAS_RUNTIME, JIT_BASE, PRUNED, RUNTIME_ENTRY, SYMBOL_SIZE, UNWOUND,
                           Forge)

PYTHON = 2
NATIVE = ("leaf", "eval", "start")
LEAF, EVAL, START = (JIT_BASE + number * SYMBOL_SIZE + 8 for number in range(len(NATIVE)))
INNER, OUTER, GAP, UNWRITTEN = (RUNTIME_ENTRY | number for number in range(1, 5))
ODD_NAME = '<b>"é\x1b[31m;x'


def forged(file="/a/b.py", inner="inner", claimant=0):
    forge = Forge(call_graph=3)
    for number, name in enumerate(NATIVE):
        forge.jit(name, JIT_BASE + number * SYMBOL_SIZE)
    for number, name in enumerate([inner, "outer"], 1):
        forge.fact("runtime_frame", id=number, runtime=PYTHON, function=name, file=file,
                   line=number, claimant=claimant)
    return forge.fact("runtime_gap", id=3, runtime=PYTHON, key="half_built", cause="it was so",
                      remedy="do this")


def sample(forge, count, pc, *chain, **fields):
    return forge.samples(count, **{"ip": pc, "mode": 0, "has_stack": True, "form": UNWOUND,
                                   "register_set": 1, "user_pc": pc, "user_chain": list(chain),
                                   "traits": HAS_RUNTIME, **fields})


def test_they_stand_in_for_the_native_frame_on_the_leafs_side(host):
    forge = sample(forged(), 3, LEAF, EVAL, INNER, OUTER, START)
    sample(forge, 2, EVAL, INNER, EVAL, OUTER, START)
    sample(forge, 1, LEAF, EVAL, START, traits=0).write(host.dir / "capture")
    assert {stack[1:]: count for stack, count in host.folded("capture").items()} == {
        ("start", "outer", "inner", "leaf"): 3, ("start", "outer", "inner"): 2,
        ("start", "eval", "leaf"): 1}
    rows = host.report("capture", "--by", "line")["rows"]
    assert [(row["function"], row["module"], row["line"]) for row in rows if row["line"]] == [
        ("inner", "[python]", 1), ("outer", "[python]", 2)]


@pytest.mark.parametrize("entry, cause, remedy, language", [
    (GAP, "half_built", "do this", "Python"), (UNWRITTEN, "not_written", None, "interpreted")])
def test_a_gap_keeps_the_native_frame_and_is_counted(host, entry, cause, remedy, language):
    forge = sample(forged(), 1, EVAL, entry, START)
    sample(forge, 3, EVAL, INNER, START).write(host.dir / "capture")
    assert +host.samples("capture") == {"eval": 1, "inner": 3}
    found = host.report("capture")["trust"]["language_frames"]
    assert (found["share"], found["cause"], found["remedy"], found["language"]) == (
        0.25, cause, remedy, language)
    assert f"25.00% (1 sample) lack {language} frames" in host.blip("report", "capture").stdout


def test_a_pruned_stack_has_only_its_gaps(host):
    registers = [0] * 16 + [EVAL]
    sample(forged(), 2, EVAL, INNER, GAP, form=PRUNED, registers=registers).write(
        host.dir / "capture")
    assert +host.samples("capture") == {"eval": 2}
    assert host.report("capture")["trust"]["language_frames"]["samples"] == 2


@pytest.mark.parametrize("kind", ["folded", "pprof", "speedscope", "firefox", "callgrind",
                                  "script", "perf", "html"])
def test_each_export_takes_them_and_keeps_their_names_as_text(host, kind):
    sample(forged(inner=ODD_NAME), 2, EVAL, INNER, OUTER, START).write(host.dir / "capture")
    host.blip("export", "capture", "--format", kind, "-o", "out")
    if kind in ("folded", "callgrind", "script"):
        text = (host.dir / "out").read_text()
        assert "outer" in text and "\x1b" not in text
    elif kind == "perf":
        samples = host.samples("out")
        assert +samples == {ODD_NAME.replace("\x1b", "\\x1b"): 2} and "outer" in samples


def annotated_lines(host, script, claimant):
    script.write_text("first line\nsecond line\n")
    script.chmod(0o600)
    sample(forged(str(script), claimant=claimant), 4, EVAL, INNER, START).write(host.dir / "c")
    source, = host.json("annotate", "c", "--function", "inner")["sources"]
    return [(line["line"], line["samples"], line["text"]) for line in source["lines"]]


def test_annotate_shows_the_script(host):
    assert annotated_lines(host, host.dir / "b.py", 0) == [(1, 4, "first line")]


@needs_root
def test_a_file_that_another_users_program_names_must_be_open_to_that_user(host):
    assert annotated_lines(host, host.dir / "b.py", 4711) == [(1, 4, None)]
    page = host.blip("export", "c", "--format", "html", "-o", "-").stdout
    assert "first line" not in page
