# SPDX-License-Identifier: GPL-2.0-only
"""Runs commands and reads blip's results, in the same way on the host and in a guest."""

import collections
import json
import shlex
from dataclasses import dataclass


@dataclass
class Result:
    status: int
    data: bytes
    stderr: str

    @property
    def stdout(self):
        return self.data.decode(errors="replace")

    def json(self):
        return json.loads(self.data.decode())


class Machine:
    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def run(self, command, *, status=0, stdin=b"", env=None, timeout=300, **options):
        """Runs a shell script (a string) or a program (a list). status=None accepts any status."""
        __tracebackhide__ = True
        if not isinstance(command, str):
            command = f"exec {shlex.join(map(str, command))}"
        if isinstance(stdin, str):
            stdin = stdin.encode()
        env = {name: str(value) for name, value in (env or {}).items()}
        result = self._execute(command, stdin, env, timeout, **options)
        if status is not None and result.status != status:
            raise AssertionError(f"status {result.status} instead of {status}: {command}\n"
                                 f"{result.stdout[-2000:]}{result.stderr[-4000:]}")
        return result

    def blip(self, *args, **options):
        __tracebackhide__ = True
        return self.run(["blip", *args], **options)

    def json(self, command, *args, **options):
        return self.blip(command, "--format", "json", *args, **options).json()

    def info(self, *args, **options):
        return self.json("info", *args, **options)

    def report(self, *args, **options):
        return self.json("report", *args, **options)

    def samples(self, *args, **options):
        return samples_by_name(self.report(*args, **options))

    def folded(self, *args, **options):
        return parse_folded(self.blip("export", "--format", "folded", *args, **options).stdout)


def samples_by_name(report):
    """A report's self samples, as a Counter of row names."""
    counts = collections.Counter()
    for row in report["rows"]:
        counts[row["name"]] += row["samples"]
    return counts


def parse_folded(text):
    """Folded stacks, as a Counter of (thread name, root, ..., leaf)."""
    counts = collections.Counter()
    for line in filter(None, text.split("\n")):
        stack, count = line.rsplit(" ", 1)
        counts[tuple(stack.split(";"))] += int(count)
    return counts


def share(counts, name):
    """The fraction of the samples in rows with that name, or in stacks with that frame."""
    found = sum(count for key, count in counts.items()
                if name in (key if isinstance(key, tuple) else (key,)))
    return found / sum(counts.values())


def heavy_share(counts):
    """The share of heavy() among the samples of light() and heavy(), which work 1:3."""
    return share(counts, "heavy") / (share(counts, "heavy") + share(counts, "light"))
