# SPDX-License-Identifier: GPL-2.0-only
"""Each linter counts as a test."""

import subprocess

import pytest

from harness import SOURCE

EXIT_SKIPPED = 77


@pytest.mark.parametrize("linter", ["clang-format", "clang-tidy", "werror", "sparse",
                                    "clang-tidy-kmod", "shellcheck", "flake8", "mypy",
                                    "tsc", "werror-qemu", "clang-tidy-qemu"])
def test_linter_finds_nothing(linter):
    done = subprocess.run([SOURCE / "scripts/lint", "--only", linter], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode == EXIT_SKIPPED:
        pytest.skip(done.stdout.strip())
    if (done.returncode, done.stdout.splitlines()[-1:]) != (0, [f"{linter}: passed"]):
        pytest.fail(done.stdout, pytrace=False)
