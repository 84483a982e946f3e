# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of OpenMP share: the program, and what reports must say of it."""

import pytest

from . import PROGRAMS
from .programs import line_of

PROGRAM = "runtimes/openmp.c"
LIBRARIES = ("libgomp", "libomp", "libiomp")


def regions_of(report):
    return {region["function"]: region for region in report["parallel_regions"]}


def pragma_line(comment):
    return line_of(PROGRAMS / PROGRAM, f"/* {comment} */")


def spin_share(samples, kind=""):
    """Of a Counter of samples by name."""
    return sum(count for name, count in samples.items()
               if name.startswith("[spinning") and kind in name) / samples.total()


def assert_mixed_regions(report, margin):
    """Two threads have 2:2 in one region and 1:3 in the other."""
    regions = regions_of(report)
    assert report["parallel_regions"][0]["function"] == "skewed"
    assert regions["skewed"]["imbalance"] == pytest.approx(1 / 3, abs=margin)
    assert regions["balanced"]["imbalance"] < margin
    for name in ("skewed", "balanced"):
        assert regions[name]["threads"] == pytest.approx(2, abs=0.05)
        assert regions[name]["file"].endswith(PROGRAM)
        assert regions[name]["line"] == pragma_line(name)
