# SPDX-License-Identifier: GPL-2.0-only
"""Marks that keep a test for the deep run, or skip it where this machine cannot run it."""

import os
import platform

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
needs_uprobes = pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists("/sys/bus/event_source/devices/uprobe"),
    reason="needs root and a kernel with uprobes")


def deep(*values, **options):
    """A case of a parametrized test that only `make test-deep` runs."""
    return pytest.param(*values, marks=pytest.mark.deep, **options)
