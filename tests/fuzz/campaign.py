# SPDX-License-Identifier: GPL-2.0-only
"""One run of libFuzzer on one target."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from blipvm.build import BUILD
from blipvm.host import CACHE, SOURCE

from .seeds import SEEDS, programs

REGRESSIONS = Path(__file__).parent / "regressions"
PROGRESS = re.compile(r"^#(\d+)\s+\w+\s+cov: (\d+)", re.MULTILINE)
MEMORY_MIB = 2048
HANG_S = 60


@dataclass
class Result:
    target: str
    curve: list  # of runs and the edges covered by then
    fault: str

    def edges(self, share):
        """After that share of the runs, or else after the seeds."""
        return max([self.curve[0][1], *(edges for runs, edges in self.curve
                                        if runs <= share * self.curve[-1][0])])

    def __str__(self):
        if self.fault:
            return f"{self.target}: FAILED\n{self.fault}"
        return (f"{self.target}: {self.curve[-1][0]:,} runs; edges at the start, after a half, "
                "after three quarters and at the end: "
                + ", ".join(str(self.edges(share)) for share in (0, 0.5, 0.75, 1)))


def environment(target):
    return {"FUZZ_TARGET": target, "G_SLICE": "always-malloc",
            "FUZZ_PROGRAMS": ":".join(map(str, programs())) if target == "unwind" else "",
            "ASAN_OPTIONS": "malloc_context_size=6:quarantine_size_mb=32:"
                            "allocator_release_to_os_interval_ms=-1",
            "UBSAN_OPTIONS": "print_stacktrace=1"}


def first_inputs(target, scratch):
    """Writes the seeds and the regressions into a new directory."""
    directory = scratch / "inputs"
    directory.mkdir()
    for number, data in enumerate(SEEDS[target](scratch)):
        (directory / f"seed-{number}").write_bytes(data)
    for path in (REGRESSIONS / target).glob("*"):
        (directory / path.name).write_bytes(path.read_bytes())
    return directory


def fuzz(target, *options, home=CACHE / "fuzz"):
    """The corpus grows in `home` from one run to the next. An input that fails is left there."""
    corpus = home / target
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="blip-fuzz-") as scratch:
        done = subprocess.run(
            [SOURCE / BUILD / "fuzzer", "-close_fd_mask=3", f"-rss_limit_mb={MEMORY_MIB}",
             f"-timeout={HANG_S}", "-print_funcs=0", "-entropic_scale_per_exec_time=1",
             f"-artifact_prefix={corpus}-", *options, corpus, first_inputs(target, Path(scratch))],
            env={**os.environ, **environment(target), "XDG_CACHE_HOME": scratch, "TMPDIR": scratch},
            cwd=scratch, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace")
    curve = [(int(runs), int(edges)) for runs, edges in PROGRESS.findall(done.stderr)]
    fault = "".join(line for line in done.stderr.splitlines(True) if not PROGRESS.match(line))
    return Result(target, curve, fault if done.returncode else "")
