# SPDX-License-Identifier: GPL-2.0-only
"""How long the HTML page of a million samples takes to open."""

import sys
from typing import Iterator

from blipvm.host import SOURCE, run

from . import browser
from .checks import check_count
from .commands import BLIP, output_of
from .rows import CheckError, Options, Row, Target

SAMPLES = 1_000_000
LIMIT_MS = 2000
VIEWS = {"summary": "summary", "flame": "flame graph", "timeline": "timeline"}


def rows(options: Options) -> Iterator[Row]:
    if package := browser.missing():
        raise CheckError(f"{package} is not installed")
    capture, page = options.scratch / "million.blip", options.scratch / "million.html"
    run(sys.executable, SOURCE / "tests/bench/busy_capture.py", capture, SAMPLES)
    output_of(options, BLIP, "export", capture, "--format", "html", "-o", page)
    with browser.chromium() as driver:
        for view, title in VIEWS.items():
            times = [browser.show(driver, page, view) for _ in range(options.repetitions)]
            check_count("the page", driver.execute_script("return chosenSums().samples"),
                        SAMPLES, SAMPLES)
            yield Row(f"HTML of a million samples: opening the {title}", "ms", {"blip": times},
                      [Target(LIMIT_MS)])
