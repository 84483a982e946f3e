# SPDX-License-Identifier: GPL-2.0-only
"""Shares of cycles without the module, on emulated PMUs where one instruction is one cycle."""

import math

import pytest

from harness import guests
from harness.recording import RHYTHMS

ROW = "[not sampled]"
with_a_pmu = guests({"arch": "arm64", "exact": True, "stock": True},
                    {"arch": "x86_64", "pmu": "icelake", "exact": True, "stock": True})


def record(guest, shape, *options, user=False):
    """Returns the times that the program has measured, and the report's weight of each row."""
    truth = guest.blip("record", *options, "--", guest.program(RHYTHMS), *shape.split(),
                       user=user).json()
    report = guest.report("--no-inline", user=user)
    assert report["events"][0]["name"] == "cycles" and report["lost"] == 0
    return truth, {row["name"]: row["weight"] for row in report["rows"]}


def assert_fair(truth, rows, samples):
    true_share = truth["light"] / (truth["light"] + truth["heavy"])
    deviation = math.sqrt(true_share * (1 - true_share) / samples)
    assert rows["light"] / (rows["light"] + rows["heavy"]) == pytest.approx(true_share,
                                                                            abs=3 * deviation)


@with_a_pmu
def test_rhythms_and_brief_threads_as_root(guest):
    for shape in ("clocked 800 250", "ticking 800 1000", "brief 1500 60"):
        truth, rows = record(guest, shape)
        assert_fair(truth, rows, samples=600)
        assert sum(rows.values()) == pytest.approx(truth["all"], rel=0.1)
        assert guest.info()["events"][0]["count"] == pytest.approx(truth["all"], rel=0.1)


@pytest.mark.guest(exact=True, stock=True)
def test_brief_threads_of_an_ordinary_user_are_a_row(guest):
    guest.run("sysctl kernel.perf_event_paranoid=1")
    truth, rows = record(guest, "brief 1500 60", user=True)
    assert sum(rows.values()) == pytest.approx(truth["all"], rel=0.1)
    assert rows["heavy"] == pytest.approx(truth["heavy"], rel=0.1)
    assert rows[ROW] + rows.get("light", 0) > 0.9 * truth["light"]
