# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark's headline figures hold in a guest."""

import json
import subprocess

import pytest

from harness import SOURCE

pytestmark = pytest.mark.deep
EMPTY_INTERRUPT = 500


def measure(directory, name, tools=""):
    subprocess.run([SOURCE / "scripts/bench", "--only", name, "--tools", tools, "--repetitions=1",
                    "--json", directory / "rows.json"], check=True)
    return json.loads((directory / "rows.json").read_text())["rows"]


def test_a_sample_costs_at_most_half_of_perfs(tmp_path):
    figures = measure(tmp_path, "plain")[0]["figures"]
    assert EMPTY_INTERRUPT < figures["blip"]["median"] <= figures["perf"]["median"] / 2


@pytest.mark.parametrize("name", ["rates", "startup"])
def test_the_targets_in_the_guest_are_met(tmp_path, name):
    rows = measure(tmp_path, name)
    assert {row["met"] for row in rows if row["measure"].startswith("Guest")} == {True}


def test_a_precise_sample_costs_a_third_of_perfs_and_an_ordinary_one_the_fewest_accesses(tmp_path):
    rows = [row for row in measure(tmp_path, "x86") + measure(tmp_path, "precise-rate")
            if not (row["measure"].endswith(": a sample") and row["unit"] == "instructions")]
    assert [row["met"] for row in rows if row["met"] is not None] == [True] * 7


def test_a_short_program_is_slowed_half_as_much_as_by_perf(tmp_path):
    assert {row["met"] for row in measure(tmp_path, "slowdown")} == {True}


def test_an_unwound_stack_costs_a_fifth_of_perfs_and_a_raw_one_a_third(tmp_path):
    assert [row["met"] for row in measure(tmp_path, "stacks", "^perf$|raw")] == [True, True]
