# SPDX-License-Identifier: GPL-2.0-only
"""Captures in which nearly every stack is new: the rows of their trees, and the memory of views."""

import random
from collections import Counter

import pytest

from blipbench.views import CAPTURES, MOST_MB, STACKS, VIEWS
from harness.forge import Forge


def wander(host, seed, count, depths, functions, name="capture.blip"):
    """Writes a capture of random stacks, and returns their samples by stack, root first."""
    choose, forge, stacks = random.Random(seed), Forge(), Counter()
    names = [f"step_{number}" for number in range(functions)]
    for _ in range(count):
        stack, samples = choose.choices(names, k=choose.choice(depths)), choose.randint(1, 3)
        forge.run(stack, samples)
        stacks[tuple(stack)] += samples
    forge.write(host.dir / name)
    return stacks


def paths_of(stack, layout):
    """Each path of a stack, with whether it has the leaf."""
    if layout == "--tree":
        return [(stack, True)]
    frames = stack[::-1] if layout == "--callers" else stack
    paths = []
    for root in set(frames):
        start = rest = frames.index(root)
        while frames[rest:rest + 1] == (root,):
            rest += 1
        paths.append(((root, *frames[rest:]), layout == "--callees" or not start))
    return paths


def expected_rows(stacks, layout, max_depth):
    own, total = Counter(), Counter()
    for stack, samples in stacks.items():
        for path, has_leaf in paths_of(stack, layout):
            for length in range(1, min(len(path), max_depth + (layout != "--tree")) + 1):
                total[path[:length]] += samples
                if has_leaf and (layout == "--callers" or length == len(path)):
                    own[path[:length]] += samples
    return {path: (own[path], total[path]) for path in total}


def shown_rows(report):
    paths = []
    for row in report["rows"]:
        paths.append((*(() if row["parent"] is None else paths[row["parent"]]), row["name"]))
    return {path: (row["samples"], row["total_samples"])
            for path, row in zip(paths, report["rows"])}


@pytest.mark.parametrize("layout", ["--tree", "--callers", "--callees"])
@pytest.mark.parametrize("max_depth, limit", [(99, 0), (3, 0), (99, 150)])
def test_trees_of_random_stacks_have_the_heaviest_paths_in_order(host, layout, max_depth, limit):
    rows = expected_rows(wander(host, 1, 200, range(1, 16), 3), layout, max_depth)
    options = [layout, *["step_*"] * (layout != "--tree"), "--max-depth", max_depth, "-n", limit]
    report = host.report(*options)
    shown = shown_rows(report)

    def rank(path):
        return -rows[path][1], len(path), path[-1]

    assert shown.items() <= rows.items()
    assert sorted(map(rank, shown)) == sorted(map(rank, rows))[:limit or None]
    assert len(shown) + report["hidden_rows"] == len(rows)
    assert list(shown) == sorted(
        shown, key=lambda path: [rank(path[:length + 1]) for length in range(len(path))])


@pytest.mark.deep
def test_the_callers_of_everything_are_those_of_each_function(host):
    """There are too many paths to add up at once."""
    wander(host, 2, 60_000, [40], 16)
    together = host.report("--callers", "*", "--min-share", "0.2")
    apart = [host.report("--callers", f"step_{number}", "--min-share", "0.2")
             for number in range(16)]
    assert shown_rows(together) == {path: row for report in apart
                                    for path, row in shown_rows(report).items()}
    assert together["hidden_rows"] == sum(report["hidden_rows"] for report in apart)


@pytest.mark.deep
def test_every_view_of_many_stacks_takes_memory_in_proportion(host):
    for seed, name in enumerate(CAPTURES):
        wander(host, seed, STACKS // 3, [48], 16, name)
    # Forged functions have no code. The callers of everything take a fixed amount more.
    for view in (view for view in VIEWS if "annotate" not in view and "*" not in view):
        host.run(f"/usr/bin/time -f %M -o used blip {view.format(*CAPTURES)} >/dev/null")
        assert int((host.dir / "used").read_text()) * 1024 < MOST_MB * 1e6 / 3 + 20e6, view
