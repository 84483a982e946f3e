# SPDX-License-Identifier: GPL-2.0-only
"""What tests import. docs/development.md describes it."""

import pytest

pytest.register_assert_rewrite("harness.machine", "harness.waits", "harness.wakers")

from blipvm.host import SOURCE, VmError  # noqa: E402

from .guest import Guest, both_arches, every_guest, guests  # noqa: E402
from .host import Host  # noqa: E402
from .machine import Result, parse_folded, samples_by_name, share  # noqa: E402
from .programs import PROGRAMS, compile_program, require  # noqa: E402

__all__ = ["PROGRAMS", "SOURCE", "Guest", "Host", "Result", "VmError", "both_arches",
           "compile_program", "every_guest", "guests", "parse_folded", "require",
           "samples_by_name", "share"]
