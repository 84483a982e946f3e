# SPDX-License-Identifier: GPL-2.0-only
"""Generated code without frame pointers, with the module."""

import pytest

from harness import both_arches
from harness.generated_code import check_frameless


@pytest.mark.deep
@both_arches
@pytest.mark.guest(cpus=2, insmod=True)
def test_stacks_pass_through_it_and_annotate_shows_it(guest):
    guest.run(f"blip record -g --source timer -F 1000 -- {guest.program('runtimes/frameless.c')}"
              " early 3000")
    check_frameless(guest.folded())
    code, = guest.json("annotate", "--function", "light")["code"]
    assert any("mul" in insn["text"] for insn in code["instructions"])
