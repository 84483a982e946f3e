# SPDX-License-Identifier: GPL-2.0-only
"""The intervals of blip diff, on seeded captures whose true amounts are known."""

import dataclasses
import random

import pytest

from harness import deep
from harness.forge import MS, Forge

# Milliseconds for each run: a few hot functions and a long cold tail.
TRUTH = {f"f{rank}": 1200 / rank ** 1.5 for rank in range(1, 41)}


@dataclasses.dataclass
class Recording:
    period_ms: float = 1
    runs: int = 1
    spread: float = 0  # of each function between runs
    drift: float = 0  # of the whole capture
    heavy_share: float = 0  # of the time is sampled with ten times the period


def poisson(rng, mean):
    if mean > 200:
        return round(rng.gauss(mean, mean ** 0.5))
    count = 0
    while (mean := mean - rng.expovariate(1)) > 0:
        count += 1
    return count


def forge(path, rng, truth, how):
    capture, speed = Forge(), rng.gauss(1, how.drift)
    for run in range(1, how.runs + 1):
        if how.runs > 1:
            capture.add("run", number=run)
        for name, ms in truth.items():
            ms *= speed * rng.gauss(1, how.spread)
            for share, period_ms in [(1 - how.heavy_share, how.period_ms),
                                     (how.heavy_share, 10 * how.period_ms)]:
                if count := poisson(rng, ms * share / period_ms):
                    capture.run(f"main {name}", count, weight=period_ms * MS, step_ns=1000)
        capture.wait(1)
    return capture.write(path)


def trials(host, count, before, after, changes, *args):
    rng = random.Random(1)
    changed = {name: ms * changes.get(name, 1) for name, ms in TRUTH.items()}
    for _ in range(count):
        result = host.json("diff", *args, forge(host.dir / "a", rng, TRUTH, before),
                           forge(host.dir / "b", rng, changed, after))
        true = {name: (changed[name] - TRUTH[name]) * MS for name in TRUTH}
        whole = sum(true.values())
        intervals = [(result["whole"], whole)]
        for row in result["rows"]:
            intervals += [(row, true.get(row["name"], 0)),
                          (row["total"], true.get(row["name"], whole))]
        yield result, all(row["low"] <= change <= row["high"] for row, change in intervals)


CASES = {
    "sampling": (Recording(), Recording(), "--drift=0"),
    "rates": (Recording(period_ms=20), Recording(period_ms=0.25), "--drift=0"),
    "weights": (Recording(heavy_share=0.5), Recording(), "--drift=0"),
    "runs": (Recording(runs=5, spread=0.1), Recording(runs=5, spread=0.1), "--drift=0"),
    "runs on one side": (Recording(spread=0.1), Recording(runs=5, spread=0.1), "--drift=0"),
    "drift": (Recording(period_ms=0.25, drift=0.02), Recording(period_ms=0.25, drift=0.02),
              "--drift=2"),
}
CHANGES = {"f2": 1.2, "f3": 0.5, "f20": 4, "f30": 0}


# At a true rate of 5%, these bounds are passed with a probability of 98%.
@pytest.mark.full
@pytest.mark.parametrize("count, most", [(20, 3), deep(200, 16)])
@pytest.mark.parametrize("changes", [{}, CHANGES], ids=["false alarms", "coverage"])
@pytest.mark.parametrize("case", CASES)
def test_all_intervals_hold_at_once(host, case, changes, count, most):
    before, after, option = CASES[case]
    misses = sum(not holds for _, holds in trials(host, count, before, after, changes, option))
    print(f"{case}: {misses} of {count} comparisons have an interval that misses")
    assert misses <= most


def found(host, count, how, *args):
    return sum(result["rows"][0]["name"] == "f1" and result["rows"][0]["verdict"] == "increase"
               for result, _ in trials(host, count, how, how, {"f1": 1.2}, *args))


@pytest.mark.parametrize("how", [Recording(period_ms=0.25),
                                 Recording(period_ms=0.25, runs=5, spread=0.02)],
                         ids=["one run", "five runs"])
def test_a_function_that_got_20_percent_slower_is_found(host, how):
    assert found(host, 20, how) >= 19


@pytest.mark.parametrize("runs_before", [1, 5])
def test_the_scatter_of_what_is_left_does_not_hide_a_large_gain(host, runs_before):
    for name, counts in ("a", [400] * runs_before), ("b", [2, 14, 3, 12, 4]):
        capture = Forge()
        for run, count in enumerate(counts, 1):
            capture.add("run", number=run).run("f", count).wait(1)
        capture.write(host.dir / name)
    assert host.json("diff", "a", "b")["rows"][0]["verdict"] == "decrease"


def test_an_interval_is_no_wider_than_it_must_be(host):
    """With one function and no stacks it has 4% of the risk: 2.054 standard deviations."""
    pair = [Forge().run("f", 10000, has_stack=False).write(host.dir / name) for name in "ab"]
    row = host.json("diff", "--drift=0", *pair)["rows"][0]
    assert row["high"] == -row["low"] == pytest.approx(2.054 * 20000 ** 0.5 * MS, rel=0.01)


def test_the_spread_of_runs_follows_students_t(host):
    """Four runs each: 6 degrees of freedom, whose two-sided 1% point is 3.707."""
    for name in "ab":
        capture = Forge()
        for run, ms in enumerate([800, 1200, 800, 1200], 1):
            capture.add("run", number=run).run("f", 20 * ms, weight=MS // 20, step_ns=1000).wait(1)
        capture.write(host.dir / name)
    whole = host.json("diff", "--drift=0", "a", "b")["whole"]
    assert whole["high"] == pytest.approx(3.707 * (2 * 200 ** 2 / 3) ** 0.5 * MS, rel=0.005)
