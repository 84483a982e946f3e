# SPDX-License-Identifier: GPL-2.0-only
"""Fetches the files of Debian's kernel source that describe x86 events."""

from pathlib import Path

from blipvm.arch import host_arch
from blipvm.debian import Archive
from blipvm.host import CACHE, cached, say

EVENTS = "tools/perf/pmu-events/arch/x86"
DRIVER = "arch/x86/events/intel/core.c"


def kernel_source(series: str) -> Path:
    """A tree with EVENTS and DRIVER, named after its package. The series is 6.1, 6.12 or newest."""
    if series == "newest":
        archive = Archive(host_arch(), "newest")
        package = archive.dependency("linux-source", r"linux-source-\S+")
    else:
        archive, package = Archive(host_arch()), f"linux-source-{series}"

    def fetch(home: Path) -> None:
        say(f"fetching the event tables of Debian's {package}")
        archive.unpack_linux(package, home, f"{package}/{EVENTS}", f"{package}/{DRIVER}")

    return cached(CACHE / f"events-{package}", fetch) / package
