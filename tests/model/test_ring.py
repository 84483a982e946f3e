# SPDX-License-Identifier: GPL-2.0-only
"""Has spin search every interleaving of the ring protocol in ring.pml."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import require

MODEL = Path(__file__).with_name("ring.pml")


def search(directory, *defines, levels=2, records=2):
    """Returns the first violation, or None after a search that was complete."""
    def run(*command):
        return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True)

    defines = (f"LEVELS={levels}", f"RECORDS={records}", *defines)
    run(require("spin"), *(f"-D{name}" for name in defines), "-a", MODEL)
    # Partial order reduction is not valid with `provided`.
    run("gcc", "-w", "-O1" if levels * records > 4 else "-O0", "-DSAFETY", "-DNOREDUCE",
        "-DMEMLIM=4096", "pan.c", "-o", "pan")
    report = run("./pan", "-n", "-m100000").stdout
    violation = re.search(r"^pan:1: (.*)", report, re.MULTILINE)
    if violation:
        return violation[1]
    assert "errors: 0" in report and not re.search("too small|not completed|MEMLIM", report)
    assert int(re.search(r"(\d+) states, stored", report)[1]) > 10000
    return None


@pytest.mark.parametrize("defines", [(), ("WILD_TAIL",)], ids=["reader", "wild_tail"])
def test_the_protocol_holds(tmp_path, defines):
    assert search(tmp_path, *defines) is None


@pytest.mark.deep
@pytest.mark.parametrize("levels, records", [(2, 3), (3, 1)])
def test_the_protocol_holds_for_longer_and_deeper_runs(tmp_path, levels, records):
    assert search(tmp_path, levels=levels, records=records) is None


@pytest.mark.deep
@pytest.mark.parametrize("defines", [
    ("BREAK_RECHECK",), ("BREAK_NESTING",), ("BREAK_ATOMIC_CLAIM",), ("BREAK_TRIM",),
    ("BREAK_EARLY_COMMIT",), ("BREAK_DISTRUST", "WILD_TAIL")], ids=lambda defines: defines[0])
def test_a_broken_protocol_fails(tmp_path, defines):
    assert "assertion violated" in search(tmp_path, *defines)
