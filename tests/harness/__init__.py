# SPDX-License-Identifier: GPL-2.0-only
"""The names that most tests import; docs/development.md describes them."""

import pytest

pytest.register_assert_rewrite("harness.cpython", "harness.recording", "harness.stacks",
                               "harness.stints", "harness.waits", "harness.wakers", "harness.x86")

from blipvm.host import SOURCE, VmError  # noqa: E402

from .conditions import shell_until, until  # noqa: E402
from .guest import Guest, both_arches, every_guest, guests  # noqa: E402
from .host import Host  # noqa: E402
from .machine import heavy_share, parse_folded, samples_by_name, share  # noqa: E402
from .marks import deep, needs_root, needs_uprobes, needs_x86  # noqa: E402
from .programs import PROGRAMS, build_id, compile_program, require  # noqa: E402

__all__ = ["PROGRAMS", "SOURCE", "Guest", "Host", "VmError", "both_arches", "build_id",
           "compile_program", "deep", "every_guest", "guests", "heavy_share", "needs_root",
           "needs_uprobes", "needs_x86", "parse_folded", "require", "samples_by_name", "share",
           "shell_until", "until"]
