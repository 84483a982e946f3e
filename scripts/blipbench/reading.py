# SPDX-License-Identifier: GPL-2.0-only
"""The time and memory from a capture to folded stacks, beside samply and perf."""

import dataclasses
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from blipvm.host import CACHE, VmError

from .checks import Profile, check_agreement, check_count
from .commands import Usage, shell_in, started, usage_of, usages_of
from .profilers import PERF, PERF_RECORD, PERF_STACK_SIZE, Blip
from .rows import Options, Row, Target, row_of
from .workloads import RATE_HZ, Workload, chosen

PERIOD_NS = 10**9 // RATE_HZ
AT_ONCE = 2
COUNT_TOLERANCE = 0.02
PROFILE_DRIFT = 0.01
COMPARED_FRAMES = 3
# perf is stopped once it has taken this much more than its target asks.
BOUND_MARGIN = 1.1

BLIP = Blip("blip", "driverless")
SAMPLY = CACHE / "samply/bin/samply"  # where scripts/deps puts it
FOLDED = "blip export blip/capture --format folded"
SCRIPT = "perf script -i perf/capture -F comm,ip,sym"


def _record(options: Options, workload: Workload) -> None:
    """blip and perf record the same run. It has a low priority, so that they lose nothing."""
    scale = max(round(options.samples / RATE_HZ / usage_of(options, *workload(1)).cpu_s), 1)
    perf = (f"{PERF_RECORD} -o perf/capture -e cpu-clock -c {PERIOD_NS} -m 32M "
            f"--call-graph dwarf,{PERF_STACK_SIZE}")
    on_newline = ["sh", "-c", 'echo $$ && read -r _ && exec nice -n 19 "$@" >/dev/null', "sh"]
    blip = f"blip record -o blip/capture --source driverless -e cpu-clock:sa={PERIOD_NS} -g " \
           "--buffer-size 32M -p"
    shell = shell_in(options, ".")
    shell("mkdir blip perf")
    with started(options, *perf.split(), "--", *on_newline, *workload(scale)) as theirs:
        assert theirs.stdout
        with started(options, *blip.split(), theirs.stdout.readline().strip()) as ours:
            while ours.poll() is None and shell("blip control resume blip/capture || echo"):
                time.sleep(0.1)
            theirs.communicate("\n" if ours.poll() is None else "")


def _check_counts(what: str, count: int, due: int) -> None:
    check_count(what, count, due * (1 - COUNT_TOLERANCE), due * (1 + COUNT_TOLERANCE))


def _check_perf(options: Options, name: str) -> int:
    """Returns blip's samples."""
    ours, theirs = shell_in(options, "blip"), shell_in(options, "perf")
    samples, profile = BLIP.stored(ours).samples, PERF.profile(theirs)
    _check_counts(f"perf of {name}", sum(profile.values()), samples)
    check_agreement(f"{name} by perf", BLIP.profile(ours), profile, PROFILE_DRIFT)
    for flag in "--no-inline", "--lines":
        folded = shell_in(options, ".")(f"{FOLDED} {flag} | awk '{{ n += $NF }} END {{ print n }}'")
        check_count(f"{name} folded with {flag}", int(folded), samples, samples)
    return samples


def _samply_modules(profile: Any, thread: Any, stack: Any) -> Iterator[str]:
    for _ in range(COMPARED_FRAMES):
        if stack is None:
            return
        function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
        resource = thread["funcTable"]["resource"][function]
        name = profile["libs"][thread["resourceTable"]["lib"][resource]]["name"] \
            if resource >= 0 else "[unknown]"
        yield "kernel" if name.startswith("[kernel") else name
        stack = thread["stackTable"]["prefix"][stack]


def _check_samply(options: Options, name: str, samples: int) -> None:
    """Compares, for each module, the samples that have it among their innermost frames."""
    profile = json.loads((options.scratch / "samply.json").read_bytes())
    total = sum(len(thread["samples"]["stack"]) for thread in profile["threads"])
    theirs: Counter[str] = Counter()
    for thread in profile["threads"]:
        for stack, count in Counter(thread["samples"]["stack"]).items():
            theirs.update(dict.fromkeys(_samply_modules(profile, thread, stack), count))
    report = json.loads(shell_in(options, "blip")(
        f"blip report capture --by module --no-inline --max-depth {COMPARED_FRAMES} --format json"))
    ours: Profile = {row["name"].replace("[kernel]", "kernel"): row["total_samples"]
                     for row in report["rows"]}
    _check_counts(f"samply of {name}", total, samples)
    check_agreement(f"{name} by samply", ours, theirs, PROFILE_DRIFT)


def _perf_once(options: Options, flags: str, ours: Sequence[Usage],
               ratio: int) -> tuple[str, Usage]:
    bound_s = max(usage.wall_s for usage in ours) * ratio * BOUND_MARGIN
    usage = usage_of(options, *SCRIPT.split(), *flags.split(), bound_s=bound_s)
    return "perf, stopped at" if usage.stopped else "perf", usage


def _row(measure: str, unit: str, field: str, runs: Mapping[str, Sequence[Usage]],
         targets: Sequence[Target] = ()) -> Row:
    return row_of(measure, unit, runs, attrgetter(field),
                  *(target for target in targets if target.peers[0] in runs))


def _measure(options: Options, name: str) -> Iterator[Row]:
    """The rows of the two captures in the scratch directory. The checks bring them into memory."""
    samples = _check_perf(options, name)
    plain = {"blip": usages_of(options, *FOLDED.split(), "--no-inline")}
    lines = {"blip": usages_of(options, *FOLDED.split(), "--lines")}
    plain_targets = [Target(1 / 15, ["samply"])]
    lines_targets: list[Target] = []
    if SAMPLY.exists() and options.tools.search("samply"):
        plain["samply"] = usages_of(options, SAMPLY, "import", "--save-only",
                                    "--output=samply.json", "perf/capture")
        _check_samply(options, name, samples)
    if options.tools.search("perf"):
        for runs, targets, flags, ratio in ((plain, plain_targets, "--no-inline", 15),
                                            (lines, lines_targets, "--inline -F +srcline", 30)):
            try:
                tool, usage = _perf_once(options, flags, runs["blip"], ratio)
            except VmError as error:
                print(f"bench: {name}: perf is left out, because {error}", file=sys.stderr)
                continue
            runs[tool] = [usage]
            targets.append(Target(1 / ratio, [tool]))
    yield _row(f"{name}: folded stacks", "s", "wall_s", plain, plain_targets)
    yield _row(f"{name}: their CPU time", "s", "cpu_s", plain)
    yield _row(f"{name}: their peak memory", "MB", "peak_mb", plain, [Target(1, ["samply"])])
    yield _row(f"{name}: with inlines and lines", "s", "wall_s", lines, lines_targets)
    # That of perf would lack its addr2line processes.
    yield _row(f"{name}: the CPU time of that", "s", "cpu_s", {"blip": lines["blip"]})
    yield _row(f"{name}: the peak memory of that", "MB", "peak_mb", lines)


def rows(options: Options) -> Iterator[Row]:
    workloads = chosen(options)
    if not SAMPLY.exists():
        print("bench: samply is left out, because it is not installed; 'scripts/deps bench' gets "
              "it from conda-forge where micromamba is on the PATH", file=sys.stderr)
    for first in range(0, len(workloads), AT_ONCE):
        batch = {name: dataclasses.replace(options,
                                           scratch=Path(tempfile.mkdtemp(dir=options.scratch)))
                 for name in list(workloads)[first:first + AT_ONCE]}
        with ThreadPoolExecutor() as pool:
            list(pool.map(_record, batch.values(), map(workloads.__getitem__, batch)))
        for name, own_options in batch.items():
            yield from _measure(own_options, name)
            shutil.rmtree(own_options.scratch)
