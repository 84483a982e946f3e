# SPDX-License-Identifier: GPL-2.0-only
"""Shares and times without the module, for programs whose shape sampling tends to get wrong."""

import math
import os

import pytest

from harness import needs_root
from harness.recording import RHYTHMS, assert_accounted

ROW = "[not sampled]"


def record(host, shape, *options, wrapper=()):
    """Returns the times that the program has measured, and the report's weight of each row."""
    result = host.run([*wrapper, "blip", "record", "--source", "driverless", *options, "--",
                       host.program(RHYTHMS), *shape.split()])
    only = ["--process", result.json()["pid"]] if "-a" in options else []
    rows = host.report("--no-inline", *only)["rows"]
    assert_accounted(host.info())
    return result.json(), {row["name"]: row["weight"] for row in rows}


def assert_time(seen_ns, true_ns, period_ns=250_000):
    """Within a tenth, beside four standard deviations of samples that come at random."""
    assert seen_ns == pytest.approx(true_ns, abs=true_ns / 10 + 4 * math.sqrt(true_ns * period_ns))


def assert_fair(truth, rows, period_ns=250_000):
    true_share = truth["light"] / (truth["light"] + truth["heavy"])
    both_ns = rows.get("light", 0) + rows.get("heavy", 0)
    assert_time(both_ns, truth["light"] + truth["heavy"], period_ns)
    deviation = math.sqrt(true_share * (1 - true_share) * period_ns / both_ns)
    assert rows.get("light", 0) / both_ns == pytest.approx(true_share, abs=0.02 + 4 * deviation)


@needs_root
@pytest.mark.parametrize("shape, options, period_ns", [
    ("ticking 1500 1000", ["-a"], 250_000),
    ("ticking 1500 1000", ["-F", "1000"], 1_000_000),
    ("ticking 6000 250", [], 250_000),
    ("napping 5000 180", ["-a"], 250_000),
    ("clocked 2000 250", [], 250_000),
    ("clocked 1000 500", ["--interval", "100us"], 100_000),
])
def test_a_periodic_program_gets_its_shares_and_its_time(host, shape, options, period_ns):
    assert_fair(*record(host, shape, *options), period_ns)


@pytest.mark.parametrize("shape, options, period_ns", [
    ("clocked 2000 250", [], 250_000),
    ("clocked 1000 1000", ["-F", "1000"], 1_000_000),
])
def test_so_it_does_for_an_ordinary_user(host, ordinary, shape, options, period_ns):
    assert_fair(*record(host, shape, *options, wrapper=ordinary), period_ns)


@needs_root
def test_a_low_rate_has_its_first_samples_on_time(host):
    cpu = min(os.sched_getaffinity(0))
    host.start(["taskset", "-c", cpu, host.program("ratio"), 100000])
    host.blip("record", "--cpus", cpu, "--interval", "200ms", "--duration", "700ms")
    assert host.info()["samples"] == 3


@needs_root
def test_threads_shorter_than_a_period_get_their_share(host):
    truth, rows = record(host, "brief 3000 60")
    assert_fair(truth, rows)
    assert ROW not in rows


@needs_root
def test_exits_get_their_time(host):
    truth, rows = record(host, "exits 30 20000")
    assert_time(sum(rows.values()), truth["all"])


@pytest.mark.parametrize("shape", ["brief 3000 60", "exits 30 20000"])
def test_what_an_ordinary_user_cannot_sample_is_a_row(host, ordinary, shape):
    truth, rows = record(host, shape, "-g", wrapper=ordinary)
    assert rows[ROW] > 0.3 * truth["all"]
    assert_time(sum(rows.values()), truth["all"])
    assert_time(rows.get("heavy", 0), truth["heavy"] + 1)

    assert host.info()["events"][0]["not_sampled_weight"] == rows[ROW]
    assert f"is in the row {ROW}" in host.blip("report").stdout
    for key in ("thread", "process", "module"):
        weights = {row["name"]: row["weight"] for row in host.report("--by", key)["rows"]}
        assert weights[ROW] == rows[ROW]
    assert ROW not in host.samples("--exclude-process", ROW)
    folded = host.folded()
    assert folded[ROW, ROW] == host.samples()[ROW]


def test_each_run_has_its_own_share_of_that_row(host, ordinary):
    host.run([*ordinary, "blip", "record", "--repeat", "2", "--", "sh", "-c",
              f"[ -e second ] && exec sleep 0.5; : >second; {host.program(RHYTHMS)} brief 1000 60"])
    last_ms = host.info()["duration_ns"] // 10**6 - 400
    assert host.samples()[ROW] > 200
    assert host.samples("--from", f"{last_ms}ms")[ROW] < 20


@needs_root
def test_root_loses_nothing_behind_a_crowd(host):
    truth, rows = record(host, "crowd 1200 1000", "-g")
    assert host.info()["lost"] == 0
    assert_fair(truth, rows)
    folded = host.folded()
    assert all("crowd_run" in stack for stack in folded if stack[-1] == "heavy")


@pytest.mark.full
def test_an_ordinary_user_keeps_the_shares_behind_a_crowd(host, ordinary):
    truth, rows = record(host, "crowd 600 4000", "-g", wrapper=ordinary)
    assert host.info()["lost"] <= host.info()["samples"] / 100
    assert_time(sum(rows.values()), truth["all"])
    assert rows["heavy"] / sum(rows.values()) == pytest.approx(truth["heavy"] / truth["all"],
                                                               abs=0.05)
    assert rows["light"] / sum(rows.values()) == pytest.approx(truth["light"] / truth["all"],
                                                               abs=0.05)


@needs_root
def test_each_run_of_the_command_is_scheduled_as_blip_was(host):
    """The crowd of the first run makes blip's own threads real-time."""
    script = f"{host.program(RHYTHMS)} crowd 200 100 >/dev/null; cut -d' ' -f19,41 /proc/$$/stat"
    for nice in (0, 5):
        result = host.run(["nice", f"-{nice}", "blip", "record", "--repeat", "2", "--", "sh", "-c",
                           script])
        assert result.stdout == f"{os.nice(0) + nice} {os.SCHED_OTHER}\n" * 2


@needs_root
def test_only_the_command_is_sampled_and_only_from_its_exec(host):
    host.start([host.program("ratio"), "100000"])
    host.blip("record", "-F", "20000", "--repeat", "20", "--", "true")
    assert {row["name"] for row in host.report("--by", "process")["rows"]} == {"true"}
    assert not [row for row in host.report("--by", "module")["rows"]
                if row["name"] in ("blip", "[unknown]")]
