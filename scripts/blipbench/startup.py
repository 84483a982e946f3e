# SPDX-License-Identifier: GPL-2.0-only
"""How long it takes to start and to finish a recording."""

import time
from typing import Iterator

from .commands import BLIP, output_of
from .exact import exact_guest
from .profilers import PERF_RECORD
from .rows import Options, Row, Target

HOST_RUNS = 11
LIMIT_MS = 250


def _host_ms(options: Options, *recorder: object) -> float:
    start = time.monotonic()
    output_of(options, *recorder, "-o", "capture", "--", "true")
    return (time.monotonic() - start) * 1e3


def _guest_ms(options: Options, recorder: str, stock: bool) -> list[float]:
    with exact_guest(stock) as guest:
        return [guest.time(f"{recorder} -o capture -- true")[0] / 1e6
                for _ in range(options.repetitions)]


def rows(options: Options) -> Iterator[Row]:
    yield Row("Host: recording `true`", "ms", {
        "blip": [_host_ms(options, BLIP, "record") for _ in range(HOST_RUNS)],
        "perf": [_host_ms(options, *PERF_RECORD.split()) for _ in range(HOST_RUNS)],
    }, [Target(LIMIT_MS)])
    yield Row("Guest: recording `true`", "ms", {
        "blip": _guest_ms(options, "blip record --source pmu", stock=False),
        "perf": _guest_ms(options, PERF_RECORD, stock=True),
    }, [Target(LIMIT_MS)])
