# SPDX-License-Identifier: GPL-2.0-only
"""The fixtures of every test, the number of workers, and the last line of a run."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from harness import Guest, Host
from harness.cmocka import CmockaFile
from harness.host import ORDINARY, PARANOID


def pytest_collect_file(parent, file_path):
    if file_path.suffix == ".c" and file_path.parent.name == "unit":
        return CmockaFile.from_parent(parent, path=file_path)


def pytest_xdist_auto_num_workers(config):
    """One for each CPU that the memory allows: a worker may have two guests of 2 GiB."""
    free_kib = int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1])
    return max(1, min(len(os.sched_getaffinity(0)), free_kib // (4 << 20)))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(outcome, ()))
                                       for outcome in ("passed", "failed", "error", "skipped"))
    reporter.write_line(f"{passed} passed, {failed + errors} failed"
                        + (f", {skipped} skipped" if skipped else ""))


@contextlib.contextmanager
def _booter(tmp_path_factory):
    with contextlib.ExitStack() as running:
        yield lambda *args, **options: running.enter_context(
            Guest(tmp_path_factory.mktemp("guest"), *args, **options))


@pytest.fixture
def host(tmp_path, tmp_path_factory):
    with Host(tmp_path, tmp_path_factory.mktemp("cache")) as machine:
        yield machine


@pytest.fixture(scope="module")
def module_host(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("host"), tmp_path_factory.mktemp("cache")) as machine:
        yield machine


@pytest.fixture
def ordinary():
    """What to put before a command so that it may not sample whole CPUs."""
    return ORDINARY if PARANOID > 0 else pytest.skip("anybody may sample whole CPUs here")


@pytest.fixture
def boot(tmp_path_factory):
    with _booter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def module_boot(tmp_path_factory):
    with _booter(tmp_path_factory) as start:
        yield start


@pytest.fixture
def guest(request, boot):
    marker = request.node.get_closest_marker("guest")
    return boot(**{**(marker.kwargs if marker else {}), **getattr(request, "param", {})})
