# SPDX-License-Identifier: GPL-2.0-only
"""The memory and time of every view and export of a capture in which nearly all stacks differ."""

import re
import sys
from typing import Iterator

from blipvm.host import run

from .checks import check_count
from .commands import BLIP, output_of, shell_in, usage_of
from .rows import Options, Row, Target
from .workloads import PROGRAMS

STACKS = 390_000
MOST_MB = 500
RATE_HZ = 10_000
# How long to record is told from a trial, since not quite every sample is new.
TRIAL_S = 4
SPARE = 0.06
# A comparison gets two sets of stacks that have next to none in common.
CAPTURES = ("wandered", "wandered-again")
VIEWS = (
    *(f"report {{0}} {options}" for options in (
        "--by function", "--by line", "--by module", "--by thread", "--tree",
        "--tree --format json", "--tree --format csv", "--callers step_3", "--callees step_3",
        "--callers * --min-share 1")),
    "annotate {0}", "diff {0} {1}", "diff {0} {1} --format html",
    *(f"export {{0}} --format {name}" for name in (
        "html", "folded", "script", "pprof", "perf", "firefox", "speedscope", "callgrind")),
)


def _record(options: Options, capture: str, seconds: float) -> int:
    """Returns the number of distinct stacks."""
    output_of(options, BLIP, "record", "-g", "-F", RATE_HZ, "-o", capture, "--", "./wander",
              seconds)
    return int(shell_in(options, ".")(f"blip export {capture} --format folded | wc -l"))


def rows(options: Options) -> Iterator[Row]:
    run("gcc", "-O2", "-g", PROGRAMS / "wander.c", "-o", options.scratch / "wander")
    seconds = TRIAL_S * STACKS * (1 + SPARE / 2) / _record(options, CAPTURES[0], TRIAL_S)
    for capture in CAPTURES:
        check_count("the set of distinct stacks", _record(options, capture, seconds), STACKS,
                    STACKS * (1 + SPARE))
    usages = {re.sub(r" {.}", "", view): usage_of(options, BLIP, *view.format(*CAPTURES).split())
              for view in VIEWS}
    for what, unit, figures in (
            ("the most memory", "MB", {view: usages[view].peak_mb for view in usages}),
            ("the most time", "s", {view: usages[view].wall_s for view in usages})):
        worst = max(figures, key=figures.__getitem__)
        print(f"bench: `blip {worst}` takes {what}", file=sys.stderr)
        yield Row(f"{STACKS:,} distinct stacks: {what} of any view", unit,
                  {"blip": [figures[worst]]}, [Target(MOST_MB)] if unit == "MB" else [])
    for view in "report --tree", "export --format firefox":
        yield Row(f"Those in `{view}`: memory", "MB", {"blip": [usages[view].peak_mb]},
                  [Target(MOST_MB)])
        yield Row(f"Those in `{view}`: time", "s", {"blip": [usages[view].wall_s]})
