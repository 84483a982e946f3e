# SPDX-License-Identifier: GPL-2.0-only
"""The headline figures hold."""

import re
import subprocess

import pytest

from harness import SOURCE

EMPTY_INTERRUPT = 500


def table(name):
    text = subprocess.check_output([SOURCE / "scripts/bench", "--only", name], text=True)
    return {label: [float(cell.replace(",", "")) for cell in cells.split()]
            for label, cells in re.findall(r"^  (.*?)((?: +[\d,.]+)+)$", text, re.MULTILINE)}


def test_a_sample_costs_at_most_half_of_perfs():
    rows = table("plain")
    perf = min(rows["perf record -a"][0], rows["perf record -a --no-buildid"][0])
    assert EMPTY_INTERRUPT < rows["blip record -a --source pmu"][0] <= perf / 2


@pytest.mark.deep
def test_a_stack_costs_less_than_perfs_and_is_smaller():
    rows = table("stacks")
    instructions, size, _ = rows["blip record -a --source pmu"]
    assert instructions < rows["perf record -a"][0]
    assert size < rows["perf record -a -z"][1]


@pytest.mark.deep
def test_starting_and_finishing_take_under_250_ms():
    assert table("startup")["exact guest: blip record --source pmu"][0] < 250
