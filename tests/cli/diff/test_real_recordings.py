# SPDX-License-Identifier: GPL-2.0-only
"""blip diff on real recordings, with and without a neighbour that keeps preempting them."""

import collections
import itertools
import os

import pytest

ROUNDS = 18
KINDS = {
    "five runs": (5, []), "two runs": (2, []), "one run": (1, []),
    "a tenth": (5, ["heavy", 10]), "a fifth": (5, ["heavy", 20]), "calls": (5, ["calls", 500_000]),
    "faults": (5, ["faults", 25_000]), "sleeps": (5, ["sleeps", 5000]),
}


def record(host, name, runs, extra, is_disturbed):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    neighbour = host.start([*pinned, host.program("fidget")] if is_disturbed else "true")
    host.blip("record", "-o", name, "--repeat", runs, "--", *pinned, host.program("regress"), 180,
              *extra)
    neighbour.kill()
    return name


def compare(host, before, after, limit):
    result = host.blip("diff", before, after, "--no-inline", "--format=json", "--fail-above", limit,
                       status=None)
    diff = result.json()
    changes = [diff["whole"], diff.get("kernel"), *diff["rows"]]
    return result.status, any(change and change["significant"] for change in changes)


def test_waits_that_a_program_adds_are_its_own(host):
    """Most of this one's time is in the scheduler, and only the recorded counts say why."""
    for name, sleeps in ("old", 0), ("new", 5000):
        host.blip("record", "-o", name, "--", host.program("regress"), 10, "sleeps", sleeps)
    diff = host.json("diff", "old", "new")
    assert diff["whole"]["load"] < 0.7 * diff["whole"]["change"]


@pytest.fixture(scope="module")
def pools(module_host):
    """Captures by their kind and by whether the neighbour ran, which it did for a third."""
    found = collections.defaultdict(list)
    for number in range(ROUNDS):
        for kind, (runs, extra) in KINDS.items():
            is_disturbed = number % 3 == 1
            found[kind, is_disturbed].append(
                record(module_host, f"{kind} {number}", runs, extra, is_disturbed))
    return found


@pytest.mark.deep
@pytest.mark.parametrize("kind", ["five runs", "two runs", "one run"])
def test_one_program_rarely_fails_against_itself(module_host, pools, kind):
    pairs = list(itertools.permutations(pools[kind, False] + pools[kind, True], 2))
    failed, marked = map(sum, zip(*(compare(module_host, *pair, 10) for pair in pairs)))
    print(f"{kind}: of {len(pairs)} pairs, {failed} fail and {marked} have a mark")
    assert failed <= 0.05 * len(pairs)


@pytest.mark.deep
@pytest.mark.parametrize("kind, limit, least", [
    ("a tenth", 5, 0.7), ("a fifth", 10, 0.9), ("calls", 10, 0.9), ("faults", 10, 0.9),
    ("sleeps", 10, 0.9)])
def test_a_regression_fails(module_host, pools, kind, limit, least):
    found, tried = collections.Counter(), collections.Counter()
    for old, new in itertools.product([False, True], repeat=2):
        for pair in itertools.product(pools["five runs", old], pools[kind, new]):
            found[old == new] += compare(module_host, *pair, limit)[0]
            tried[old == new] += 1
    print(f"{kind}: found in {found[True]} of {tried[True]} pairs under the same load, "
          f"and in {found[False]} of {tried[False]} others")
    assert found[True] >= least * tried[True]
