# SPDX-License-Identifier: GPL-2.0-only
"""Reports of a real recording: inlined calls, lines and binaries."""

import collections
import re

import pytest

from harness import build_id, share

THREAD = '=a; "b"\nc'


@pytest.fixture(scope="module")
def host(module_host):
    module_host.blip("record", "-g", "--", module_host.program("nested"), THREAD)
    return module_host


def test_inlined_call_is_a_row_unless_refused(host):
    rows = {row["name"]: row for row in host.report()["rows"]}
    assert rows["churn"]["share"] > 0.8 and rows["churn"]["inlined"]
    assert rows["grind"]["total_share"] > 0.8 > rows["grind"]["share"]
    assert "churn (inlined)" in host.blip("report").stdout
    assert share(host.samples("--no-inline"), "grind") > 0.8
    assert share(host.folded("--no-inline"), "churn") == 0


def test_callers(host):
    rows = host.report("--callers", "nested:grind", "--max-depth", 1)["rows"]
    assert [row["name"] for row in rows] == ["grind", "large", "small"]
    assert rows[1]["total_weight"] / rows[0]["total_weight"] == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("options, function, depth", [([], "churn", 0),
                                                      (["--no-inline"], "grind", -1)])
def test_lines(host, options, function, depth):
    """addr2line knows the line of whichever addresses have samples."""
    script = host.blip("export", "--format", "script", "--no-inline").stdout
    sampled = collections.Counter(re.findall(r": \n\t *(\w+) grind ", script))
    expected = collections.Counter()
    for address, count in sampled.items():
        answer = host.run(["addr2line", "-fie", host.program("nested"), address]).stdout
        name, line = re.findall(r"(\w+)\n.*nested.c:(\d+)", answer)[depth]
        if name == function:
            expected[int(line)] += count
    rows = host.report("--by", "line", *options)["rows"]
    assert rows[0]["name"] == f"nested.c:{rows[0]['line']}" and rows[0]["function"] == function
    assert expected == {row["line"]: row["samples"] for row in rows
                        if row["function"] == function and row["samples"]}


def test_module_and_its_filter(host):
    top = host.report("--by", "module")["rows"][0]
    assert top["name"] == "nested"
    assert top["build_id"] == build_id(top["path"])
    assert {row["module"] for row in host.report("--exclude-module", "nested,kernel,ld-*")["rows"]
            if row["share"] > 0.5} == {"libc.so.6"}


def test_every_view_has_every_sample(host):
    total = host.info()["samples"]
    for by in ("function", "line", "module", "thread", "process", "cpu", "task"):
        assert host.samples("--by", by).total() == total
    assert host.samples("--tree").total() == host.folded().total() == total
    assert host.blip("export", "--format", "script").stdout.count("\n\n") == total
    assert share(host.samples("--by", "thread"), THREAD) > 0.8
