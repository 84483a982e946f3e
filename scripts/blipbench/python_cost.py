# SPDX-License-Identifier: GPL-2.0-only
"""What a sample with Python's frames costs, beside py-spy, in an exact x86-64 guest."""

import contextlib
import functools
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from blipvm.host import CACHE

from .checks import check_count
from .exact import ExactGuest, exact_guest
from .rows import Options, Row, Target
from .workloads import PROGRAMS

PY_SPY = CACHE / "py-spy/bin/py-spy"
DEBIANS = Path("/usr/bin/python3")
# Up to 3.11 the walk has to hash each code object's names, and later it has a number for it.
PYTHONS = {"3.11": DEBIANS, "3.12": CACHE / "python-3.12/bin/python3.12"}
WORKLOAD = PROGRAMS / "unparse.py"
SHORT_ROUNDS, LONG_ROUNDS = 2, 8
LEAST_NAMED = 0.97


@dataclass(frozen=True)
class Tool:
    name: str
    record: str
    fold: str


def _py_spy(option: str, rate: int) -> Tool:
    return Tool(f"py-spy {option}".strip(),
                f"{PY_SPY} record -f raw -o capture -r {rate} {option} --", "cat capture")


BLIP = Tool("blip", "blip record -o capture --source pmu -e cycles:sa=250000 -g --",
            "blip export capture --format folded")
# At rates that they keep up with.
PEERS = (_py_spy("--nonblocking", 500), _py_spy("", 500), _py_spy("--native", 250))


@contextlib.contextmanager
def _guest(python: Path) -> Iterator[ExactGuest]:
    with exact_guest(False, "icelake") as guest:
        guest.mirror([WORKLOAD, *[PY_SPY] * PY_SPY.exists()], [])
        if python == DEBIANS:
            guest.install(["python3"])
        else:
            guest.mirror([python, python.parent.parent / "lib" / python.name],
                         ["test", "site-packages", "config-*"])
        yield guest


def _run(guest: ExactGuest, python: Path, prefix: str, rounds: int) -> int:
    # py-spy's status tells nothing: it may fail to reap a program that it has seen end.
    return guest.time(f"{{ PYTHONHASHSEED=0 {prefix} {python} {WORKLOAD} {rounds}; true; }}")[1]


def _samples(guest: ExactGuest, tool: Tool) -> tuple[int, int]:
    """All, and those that have the workload's Python function."""
    stacks = [line.rsplit(" ", 1) for line in guest.text(tool.fold).splitlines()]
    return (sum(int(count) for _, count in stacks),
            sum(int(count) for stack, count in stacks if ";unparse" in stack))


def _marginal_cost(guest: ExactGuest, python: Path, tool: Tool, bare: int) -> float:
    run = functools.partial(_run, guest, python, tool.record)
    long, (long_samples, long_named) = run(LONG_ROUNDS), _samples(guest, tool)
    short, (short_samples, short_named) = run(SHORT_ROUNDS), _samples(guest, tool)
    added = long_samples - short_samples
    if tool == BLIP:
        check_count("blip with Python's frames", long_named - short_named, LEAST_NAMED * added,
                    added / LEAST_NAMED)
    check_count(f"{tool.name} in the workload", long_named - short_named, 50, float("inf"))
    return (long - short - bare) / added


def _costs(options: Options, python: Path) -> dict[str, list[float]]:
    peers = [peer for peer in PEERS if PY_SPY.exists() and options.tools.search(peer.name)]
    with _guest(python) as guest:
        # This fills Python's cache of compiled modules, and blip's caches.
        _run(guest, python, BLIP.record, LONG_ROUNDS)
        bare = _run(guest, python, "", LONG_ROUNDS) - _run(guest, python, "", SHORT_ROUNDS)
        return {tool.name: [_marginal_cost(guest, python, tool, bare)
                            for _ in range(options.repetitions)] for tool in (BLIP, *peers)}


def rows(options: Options) -> Iterator[Row]:
    if platform.machine() != "x86_64":
        print("python: left out, since the guest runs this host's programs", file=sys.stderr)
        return
    pythons = {version: path for version, path in PYTHONS.items()
               if path == DEBIANS or path.exists()}
    with ThreadPoolExecutor() as pool:
        costs = pool.map(functools.partial(_costs, options), pythons.values())
        for version, figures in zip(pythons, costs):
            yield Row(f"Ice Lake guest: a sample of Python {version}", "instructions", figures,
                      [Target(1 / 5, [peer.name for peer in PEERS])])
