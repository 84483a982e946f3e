# SPDX-License-Identifier: GPL-2.0-only
"""Asks other people's programs (perf, pprof, viewers) what a file holds."""

import collections
import contextlib
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from blipvm.host import CACHE

from .conditions import until
from .programs import require

SCRIPT_FIELDS = "comm,pid,tid,cpu,time,period,event,ip,sym,dso"


def viewer_file(name):
    path = CACHE / "viewers/node_modules" / name
    return path if path.exists() else pytest.skip(f"npm's {name} is missing; run scripts/deps test")


def perf(host, *args, **options):
    """Runs perf with a ~/.debug and settings of the test's own."""
    env = {"HOME": host.dir, "PERF_CONFIG": Path(__file__).with_name("perf.config")}
    return host.run([require("perf"), *args], env=env, **options)


def perf_record(host, *args):
    result = perf(host, "record", "--no-bpf-event", *args, status=None)
    if result.status:
        pytest.skip(f"perf cannot record here: {' '.join(result.stderr.split())[:200]}")
    return result


def perf_rows(listing):
    """From `perf report -n -t '|'`, {event: Counter of the samples by the remaining columns}."""
    events = collections.defaultdict(Counter)
    for line in listing.split("\n"):
        if heading := re.match(r"# Samples: .* of events? '(.*)'", line):
            rows = events[heading[1]]
        elif line and line[0] != "#":
            _, count, rest = line.split("|", 2)
            rows[re.sub(r"^\[.\] ", "", rest.strip())] += int(count)
    return events


PERF_REPORT = ["report", "--stdio", "-n", "-t", "|", "--no-children", "-g", "none"]


def perf_report(host, path, key="sym"):
    return perf_rows(perf(host, *PERF_REPORT, "-i", path, "--sort", key).stdout)


def pprof(host, *args):
    return host.run([require("go"), "tool", "pprof", *args], env={"HOME": host.dir}).stdout


def pprof_top(host, path, kind, *options):
    """Counters of each function's self and total value."""
    listing = pprof(host, "-top", "-nodefraction=0", "-unit=ns", f"-sample_index={kind}", *options,
                    path)
    own, total = Counter(), Counter()
    for flat, cum, name in re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", listing,
                                      re.M):
        name = re.sub(r" \((partial-)?inline\)$", "", name)
        own[name] += int(flat)
        total[name] += int(cum)
    return +own, +total


def callgrind_costs(host, path, event, inclusive=False):
    """A Counter by function."""
    result = host.run([require("callgrind_annotate"), "--auto=no", "--threshold=100",
                       "--show-percs=no", f"--show={event}", f"--sort={event}",
                       f"--inclusive={'yes' if inclusive else 'no'}", path])
    assert not result.stderr
    costs = Counter()
    for cost, name in re.findall(r"^ *([\d,]+)  *[^:\n]+:(.*) \[.*\]$",
                                 result.stdout.split("file:function")[1], re.M):
        costs[name] += int(cost.replace(",", ""))
    return +costs


def speedscope_stacks(path):
    """Checks the schema, and returns {profile name: Counter of the weights by stack}."""
    jsonschema = pytest.importorskip("jsonschema")
    schema = viewer_file("speedscope/dist/release/file-format-schema.json")
    document = json.loads(path.read_bytes())
    jsonschema.validate(document, json.loads(schema.read_bytes()))
    names = [frame["name"] for frame in document["shared"]["frames"]]
    profiles = collections.defaultdict(Counter)
    for profile in document["profiles"]:
        assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            profiles[profile["name"]][tuple(names[frame] for frame in stack)] += weight
    return profiles


@contextlib.contextmanager
def firefox_session(host, path):
    """Loads a profile, and yields a function that gives the JSON of one of the tool's commands."""
    tool = [require("node"), viewer_file("@firefox-devtools/profiler-cli/dist/profiler-cli.js")]
    # The path of its socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        def run(*args, status=0):
            return host.run([*tool, *args], env={"PROFILER_CLI_SESSION_DIR": home}, status=status)

        try:
            # It gives its daemon half a second, which a busy machine exceeds.
            loaded = run("load", path, status=None)
            assert not loaded.status or "did not become ready" in loaded.stderr
            until(lambda: not loaded.status or not run("status", status=None).status)
            yield lambda *args: run(*args, "--json").json()
        finally:
            run("stop", status=None)


def firefox_functions(ask, thread):
    """Counters of each function's self and total samples."""
    own, total = Counter(), Counter()
    for row in ask("thread", "functions", "--limit", 0, "--thread", thread)["functions"]:
        own[row["name"]] += row["selfSamples"]
        total[row["name"]] += row["totalSamples"]
    return +own, +total
