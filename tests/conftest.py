# SPDX-License-Identifier: GPL-2.0-only
"""The fixtures of every test. docs/development.md describes them."""

import contextlib
import os

import pytest

from harness import Guest, Host
from harness.cmocka import CmockaFile


def pytest_collect_file(parent, file_path):
    if file_path.suffix == ".c" and file_path.parent.name == "unit":
        return CmockaFile.from_parent(parent, path=file_path)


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
def blip(host):
    return host.blip


@pytest.fixture
def ordinary():
    """What to put before a command so that it may not sample whole CPUs."""
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) < 1:
            pytest.skip("anybody may sample whole CPUs here")
    return [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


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
