# SPDX-License-Identifier: GPL-2.0-only
"""What a benchmark yields: rows of repeated measurements, and the targets that they are held to."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Mapping, Optional, Sequence, TypeVar

Run = TypeVar("Run")


class CheckError(Exception):
    """A figure is worthless, because the run that gave it was not accurate."""


@dataclass(frozen=True)
class Options:
    repetitions: int
    scratch: Path  # lasts for the whole run
    tools: "re.Pattern[str]"
    workloads: "re.Pattern[str]"
    samples: int  # in a capture that is read
    recorded: int  # samples in each recording with stacks on the host


@dataclass(frozen=True)
class Target:
    """At most factor times the best of the named peers, or without any at most factor itself."""
    factor: float
    peers: Sequence[str] = ()


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    # The repetitions by tool, blip's first. Less is better.
    figures: Mapping[str, Sequence[float]]
    targets: Sequence[Target] = ()

    def median(self, tool: str) -> float:
        return statistics.median(self.figures[tool])

    def spread(self, tool: str) -> float:
        """Half the range of the repetitions, as a share of their median."""
        values = self.figures[tool]
        return (max(values) - min(values)) / 2 / (self.median(tool) or 1)

    def limit(self) -> Optional[float]:
        """The most that all targets allow. None if there are none, or a peer was left out."""
        if not all(peer in self.figures for target in self.targets for peer in target.peers):
            return None
        return min((target.factor * min(map(self.median, target.peers), default=1)
                    for target in self.targets), default=None)

    def is_met(self) -> Optional[bool]:
        limit = self.limit()
        return None if limit is None else self.median(next(iter(self.figures))) <= limit


def row_of(measure: str, unit: str, runs: Mapping[str, Sequence[Run]],
           figure: Callable[[Run], float], *targets: Target) -> Row:
    return Row(measure, unit, {tool: [*map(figure, runs[tool])] for tool in runs}, targets)


Benchmark = Callable[[Options], Iterable[Row]]
