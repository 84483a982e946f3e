# SPDX-License-Identifier: GPL-2.0-only
"""Where scripts/deps puts samply, and what its profiles say."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

from .checks import Profile

SAMPLY = (Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") /
          "blip-dev/samply/bin/samply")


def _modules(profile: Any, thread: Any, stack: Any, depth: int) -> Iterator[str]:
    for _ in range(depth):
        if stack is None:
            return
        function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
        resource = thread["funcTable"]["resource"][function]
        name = profile["libs"][thread["resourceTable"]["lib"][resource]]["name"] \
            if resource >= 0 else "[unknown]"
        yield "kernel" if name.startswith("[kernel") else name
        stack = thread["stackTable"]["prefix"][stack]


def read(path: Path, depth: int) -> tuple[int, Profile]:
    """The samples, and for each module those that have it among their innermost frames."""
    profile = json.loads(path.read_bytes())
    total = 0
    counts: Counter[str] = Counter()
    for thread in profile["threads"]:
        for stack, count in Counter(thread["samples"]["stack"]).items():
            total += count
            counts.update(dict.fromkeys(_modules(profile, thread, stack, depth), count))
    return total, counts
