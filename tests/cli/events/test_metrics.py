# SPDX-License-Identifier: GPL-2.0-only
"""Formulas on counts with known answers, and when a metric is withheld."""

import csv
import math

import pytest

from harness.forge import Forge

SAMPLES = 20_000
TELLS_TIME = 16


def forge_counts(path, metrics, functions, events=None):
    """`functions` maps a name to {event: (samples, weight of each)}."""
    events = events or list(dict.fromkeys(name for rows in functions.values() for name in rows))
    forge = Forge(events=[(name, 0) for name in events]).fact("analysis", view="metrics")
    for metric in metrics:
        forge.fact("metric", name=metric["name"], formula=metric["formula"] or "",
                   flags=metric.get("percent", False), obstacle=metric.get("obstacle") or "")
    for function, counts in functions.items():
        for name, (samples, weight) in counts.items():
            forge.run(function, samples, event=events.index(name), weight=weight, step_ns=100)
    return forge.write(path)


def values(holder):
    return {name: metric["value"] for name, metric in holder["metrics"].items()}


COMMON = {"cycles": 1000, "instructions": 800, "branches": 200, "branch-misses": 10,
          "cache-references": 50, "cache-misses": 20}
SKYLAKE = {"UOPS_ISSUED.ANY": 1400, "UOPS_RETIRED.RETIRE_SLOTS": 1200,
           "IDQ_UOPS_NOT_DELIVERED.CORE": 600}
# A sibling that was idle for a fifth of the time leaves 4 * 500 * 1.2 = 2400 slots.
WITH_SMT = {**SKYLAKE, "UOPS_RETIRED.RETIRE_SLOTS": 960, "UOPS_ISSUED.ANY": 1200,
            "INT_MISC.RECOVERY_CYCLES_ANY": 60, "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE": 2,
            "CPU_CLK_UNHALTED.REF_XCLK": 10}
COVE = {"TOPDOWN.SLOTS_P": 5000, "TOPDOWN.BACKEND_BOUND_SLOTS": 1500, "UOPS_RETIRED.SLOTS": 1250,
        "IDQ_UOPS_NOT_DELIVERED.CORE": 1100, "INT_MISC.UOP_DROPPING": 100}
MONT = {"TOPDOWN_RETIRING.ALL": 1500, "TOPDOWN_FE_BOUND.ALL": 900, "TOPDOWN_BE_BOUND.ALL": 2100}
ZEN = {"EX_RET_OPS": 1200, "DE_SRC_OP_DISP.ALL": 1680,
       "DE_NO_DISPATCH_PER_SLOT.NO_OPS_FROM_FRONTEND": 720,
       "DE_NO_DISPATCH_PER_SLOT.BACKEND_STALLS": 2400,
       "DE_NO_DISPATCH_PER_SLOT.SMT_CONTENTION": 1200}
ARM = {"OP_RETIRED": 1500, "OP_SPEC": 2000, "STALL_SLOT": 3000, "STALL_SLOT_FRONTEND": 1000,
       "STALL_SLOT_BACKEND": 2000}
MISPREDICTS, FLUSHES = {**ARM, "BR_MIS_PRED": 10}, {**ARM, "STALL_FRONTEND_FLUSH": 20}

# Retiring, front end, bad speculation and back end for 1,000 cycles, worked out from the published
# formulas that exploration.ini cites.
TOP_DOWN = [
    ("Intel-6-3C", {**SKYLAKE, "INT_MISC.RECOVERY_CYCLES": 50}, (30, 15, 10, 45)),
    ("Intel-6-55", {**SKYLAKE, "INT_MISC.RECOVERY_CYCLES": 100}, (30, 15, 15, 40)),
    ("Intel-6-4F-SMT", WITH_SMT, (40, 25, 15, 20)),
    ("Intel-6-8E-SMT", WITH_SMT, (40, 25, 15, 20)),
    ("Intel-6-6A-SMT", {**COVE, "INT_MISC.CLEARS_COUNT": 20}, (25, 20, 23, 32)),
    ("Intel-6-8F", COVE, (25, 20, 25, 30)),
    ("Intel-6-97-SMT", COVE, (25, 20, 25, 30)),
    ("Intel-6-97-E", MONT, (30, 18, 10, 42)),
    ("Intel-6-AF", {**MONT, "TOPDOWN_BAD_SPECULATION.ALL": 1500}, (25, 15, 25, 35)),
    ("AMD-19-11-SMT", ZEN, (20, 12, 8, 40, 20)),
    ("AMD-1A-02", ZEN, (15, 9, 6, 30, 15)),
    ("Arm-41-D49-r0p3", MISPREDICTS, (30, 19, 14, 37)),
    ("Arm-41-D49-r0p0", {**MISPREDICTS, "STALL_SLOT": 4000, "STALL_SLOT_FRONTEND": 2000},
     (30, 19, 14, 37)),
    ("Arm-41-D40-r1p1", MISPREDICTS, (46.875, 8.5, 19.625, 25)),
    ("Arm-41-D4F-r0p1", MISPREDICTS, (46.875, 11.5, 19.625, 22)),
    ("Arm-41-D8E-r0p0", FLUSHES, (30, 18, 12, 40)),
    ("Arm-41-D84-r0p1", FLUSHES, (52.5, 8, 19.5, 20)),
]


def plan(host, *options):
    return host.json("list", "--analysis", "exploration", *options)


@pytest.mark.parametrize("processor, counts, shares", TOP_DOWN, ids=[row[0] for row in TOP_DOWN])
def test_exploration_on_known_counts(host, processor, counts, shares):
    counts, planned = {**COMMON, **counts}, plan(host, "--processor", processor)
    assert {event["name"] for event in planned["events"]} == set(counts)
    forge_counts(host.dir / "capture.blip", planned["metrics"],
                 {"f": {name: (SAMPLES, count) for name, count in counts.items()}})
    names = "retiring", "front-end", "bad-speculation", "back-end", "smt-contention"
    assert values(host.report()["rows"][0]) == pytest.approx(
        {"cpi": 1.25, "branch-miss": 5, "cache-miss": 40, **dict(zip(names, shares))})


def cycles_in(planned):
    """Whether each event of cycles is precise, and the first formula."""
    return ({event["name"]: event["precise"] for event in planned["events"]
             if event["name"].startswith("cycles")}, planned["metrics"][0]["formula"])


@pytest.mark.parametrize("analysis", ["hotspots", "exploration"])
@pytest.mark.parametrize("processor, precise", [
    ("AMD-19-11-SMT", False), ("amd-1a-02", False), ("AMD-17-31", False), ("Intel-6-6A", True)])
def test_no_formula_takes_ibs_samples_for_cycles(host, analysis, processor, precise):
    planned = host.json("list", "--analysis", analysis, "--processor", processor)
    assert cycles_in(planned) == ({"cycles": precise}, "{cycles} / {instructions}")


@pytest.mark.parametrize("events, formula, expected", [
    ("cycles:p", "cycles", ({"cycles": True, "cycles.counted": False}, "{cycles.counted}")),
    ("cycles, cycles:p", "cycles", ({"cycles": False, "cycles:p": True}, "{cycles}")),
    ("default", "instructions", ({"cycles": True}, "{instructions}"))])
def test_ibs_samples_stay_beside_the_counter(host, events, formula, expected):
    text = f"[analysis]\nevents = {events}\n[metrics]\nx = {formula}"
    assert cycles_in(host.json("list", "--analysis", "/dev/stdin", "--processor", "AMD-19-11",
                               stdin=text.encode())) == expected


@pytest.mark.parametrize("processor, reason", [
    ("AMD-19-21", "no formula for this processor (AMD-19-21)"),
    ("Arm-41-D0C-r3p1", "no formula for this processor"), ("mixed", "one kind with --cpus")])
def test_other_processors_say_why_they_have_no_top_down(host, processor, reason):
    metrics = plan(host, "--processor", processor)["metrics"]
    assert [metric["obstacle"] for metric in metrics[:3]] == [None] * 3
    assert [reason in metric["obstacle"] for metric in metrics[3:]] == [True] * 4


CPI = {"name": "CPI", "formula": "{cycles} / {instructions}"}
MISSES = {"name": "Miss", "formula": "100 * {misses} / {instructions}", "percent": True}
FUNCTIONS = {
    "stalls": {"cycles": (4000, 3000), "instructions": (1000, 3000), "misses": (600, 1000)},
    "clean": {"cycles": (1000, 3000), "instructions": (2000, 3000)},
    "lopsided": {"cycles": (900, 3000), "instructions": (3, 3000), "misses": (1, 1000)},
    "rare": {"cycles": (10, 3000), "instructions": (10, 3000)},
}


def test_metrics_on_too_few_samples_are_withheld(host):
    forge_counts(host.dir / "capture.blip", [CPI, MISSES], FUNCTIONS)
    report = host.report()
    nothing = {"cpi": None, "miss": None}
    assert {row["name"]: values(row) for row in report["rows"]} == {
        "stalls": {"cpi": 4, "miss": 20}, "clean": {"cpi": 0.5, "miss": 0}, "lopsided": nothing,
        "rare": nothing}
    assert report["rows"][0]["metrics"]["cpi"]["margin"] == pytest.approx(
        1.96 * 4 * math.sqrt(1 / 4000 + 1 / 1000), rel=0.05)
    assert values(report)["cpi"] == pytest.approx(5910 / 3013)
    lines = host.blip("report").stdout.splitlines()
    cells = {line.split()[-2]: line.split()[-4:-2] for line in lines if line.endswith("[kernel]")}
    assert cells == {"stalls": ["4.00", "20.0%"], "clean": ["0.50", "0.0%"],
                     "lopsided": ["?", "?"], "rare": ["?", "?"]}
    rows = list(csv.DictReader(host.blip("report", "--format", "csv").stdout.splitlines()))
    assert [row["metrics.cpi.value"] for row in rows] == ["4.0", "0.5", "", ""]


def test_options_choose_the_view(host):
    forge_counts(host.dir / "capture.blip", [CPI], FUNCTIONS)
    for options, view in [([], "metrics"), (["-n", 1], "metrics"), (["--by", "line"], "ranking"),
                          (["--tree"], "tree"), (["-e", "misses"], "ranking"),
                          (["--view", "Functions"], "ranking")]:
        assert host.report(*options)["view"] == view
    for by in ("line", "thread"):
        assert values(host.report("--view", "metrics", "--by", by)["rows"][0])["cpi"] > 1.9
    assert values(host.report("--until", "500us"))["cpi"] == 4
    for options in (["--view", "metrics", "--tree"], ["--view", "metrics", "-e", "misses"],
                    ["--view", "calls", "--by", "line"], ["--view", "none"]):
        host.blip("report", *options, status=2)


def test_a_capture_s_bad_formulas_and_obstacles_are_explained(host):
    metrics = [{"name": "a", "formula": "(" * 4000}, {"name": "b", "formula": "{gone} / 2"},
               {"name": "c\x1b[2J", "formula": "", "obstacle": "no counter\x1b[2J"}, CPI]
    capture = forge_counts(host.dir / "capture.blip", metrics, FUNCTIONS)
    text = host.blip("report").stdout
    assert "a: the formula is nested more than 32 deep" in text
    assert "b: gone was not sampled" in text and "no counter" in text and "\x1b" not in text
    other = forge_counts(host.dir / "other.blip", [], {"stalls": {"cycles": (4000, 3000)}})
    assert "other.blip does not measure it" in host.report(capture, other)["metrics"]["cpi"][
        "obstacle"]
    assert "has no metrics" in host.blip("report", other, "--view", "metrics", status=1).stderr


def test_cycles_are_told_as_time(host):
    forge = Forge(events=[("cycles", TELLS_TIME)]).fact("analysis", view="metrics")
    forge.fact("metric", name="half", formula="{cycles} / 2").run("f", 100, weight=3_000_000)
    forge.fact("totals", count=300_000_000, enabled_ns=120_000_000, running_ns=120_000_000)
    forge.write(host.dir / "capture.blip")
    assert ["100.00%", "100.00%", "120", "ms"] in [
        line.split()[:4] for line in host.blip("report").stdout.splitlines()]


def test_what_samples_miss_of_an_exact_total_does_not_skew_a_ratio(host):
    forge = Forge(events=[("cycles", 0), ("instructions", 0)]).fact("analysis", view="metrics")
    forge.fact("metric", **CPI).run("f", 400, weight=1000).run("f", 500, event=1, weight=1000)
    forge.fact("totals", fired=500, stored=400, lost=100, count=500_000)
    forge.fact("totals", event=1, fired=500, stored=500, count=1_000_000)
    forge.write(host.dir / "capture.blip")
    assert values(host.report()["rows"][0]) == {"cpi": 0.5}
