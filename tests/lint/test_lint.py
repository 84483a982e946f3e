# SPDX-License-Identifier: GPL-2.0-only
"""Each linter counts as a test."""

import subprocess

import pytest

from harness import SOURCE

EXIT_SKIPPED = 77


@pytest.mark.parametrize("linter", ["clang-format", "clang-tidy", "werror", "sparse",
                                    "clang-tidy-kmod", "shellcheck", "flake8", "mypy",
                                    "tsc", "werror-qemu", "clang-tidy-qemu", "layout"])
def test_linter_finds_nothing(linter):
    done = subprocess.run([SOURCE / "scripts/lint", "--only", linter], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode == EXIT_SKIPPED:
        pytest.skip(done.stdout.strip())
    if (done.returncode, done.stdout.splitlines()[-1:]) != (0, [f"{linter}: passed"]):
        pytest.fail(done.stdout, pytrace=False)


@pytest.mark.parametrize("files, fault", [
    ({"base/a.c": "// SPDX-License-Identifier: MIT\nint a;"}, "does not open with a sentence"),
    ({f"base/a{n}.c": "/* A. */" for n in range(41)}, "has 41 files"),
    ({"base/a.h": "/* A. */ struct s {", "cli/b.h": "/* B. */ struct s {"}, "each defines s"),
    ({"import/a.c": '/* A. */\n#include "record/b.h"', "record/b.h": "/* B. */"},
     "no earlier layer"),
    ({"misc/a.c": "/* A. */"}, "in no layer"),
    ({"base/a.c": '#include "base/b.h"', "base/a.h": "/* A. */",
      "base/b.h": '/* B. */\n#include "base/a.h"'}, "a circle of includes"),
])
def test_each_rule_of_layout_can_fail(tmp_path, files, fault):
    for name, text in files.items():
        (tmp_path / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "user" / name).write_text(text)
    done = subprocess.run([SOURCE / "scripts/lint-layout"], cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE)
    assert (done.returncode, done.stdout.count("\n")) == (1, 1) and fault in done.stdout
