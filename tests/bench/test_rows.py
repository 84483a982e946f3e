# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark judges its figures rightly, and refuses those of an inaccurate run."""

import json

import pytest

from blipbench import output
from blipbench.checks import check_agreement, check_count
from blipbench.rows import CheckError, Row, Target

pytestmark = pytest.mark.deep
PEERS = {"perf": [40, 44, 48], "perf -z": [30]}


@pytest.mark.parametrize("ours, targets, limit, met", [
    ([9, 15, 99], [Target(0.5, ["perf", "perf -z"])], 15, True),
    ([16], [Target(0.5, ["perf", "perf -z"])], 15, False),
    ([12], [Target(0.5, ["perf -z"]), Target(0.25, ["perf"])], 11, False),
    ([0], [Target(0)], 0, True),
    ([1], [Target(0.5, ["samply"])], None, None),
    ([1], [], None, None),
])
def test_a_median_is_held_to_the_best_peer(tmp_path, ours, targets, limit, met):
    output.write_json([Row("cost", "ms", {"blip": ours, **PEERS}, targets)], tmp_path / "json")
    row, = json.loads((tmp_path / "json").read_text())["rows"]
    assert (row["limit"], row["met"]) == (limit, met)
    assert row["figures"]["perf"] == {"median": 44, "spread": 4 / 44, "values": [40, 44, 48]}


def test_rows_are_replaced_in_their_tables_and_new_ones_follow(tmp_path):
    def table(*lines):
        return "\n".join(["", output.HEADER, *lines, ""])

    page = tmp_path / "page.md"
    kept = table("| aa (ms) | 1 |  |  |  |")
    page.write_text(kept + table("| a (ms) | 1 |  |  |  |"))
    output.update_page([Row("b", "ms", {"blip": [2]}),
                        Row("a", "ms", {"blip": [3000], **PEERS}, [Target(2, ["perf"])])], page)
    assert page.read_text() == (
        kept + table("| a (ms) | 3,000 | perf 44 ±9%; perf -z 30 | ≤ 88 (2 × perf) | **no** |")
        + table("| b (ms) | 2 |  |  |  |"))


def test_missing_samples_and_other_profiles_are_refused():
    check_count("blip", 100, 98, 102)
    check_agreement("work", {"a": 7000, "b": 3000}, {"a": 3450, "b": 1550})
    with pytest.raises(CheckError, match="97 samples where 98 to 102"):
        check_count("blip", 97, 98, 102)
    with pytest.raises(CheckError, match="blip gives c 0.0% of the samples and its peer 4.0%"):
        check_agreement("work", {"a": 500, "b": 500}, {"a": 480, "b": 480, "c": 40})
