# SPDX-License-Identifier: GPL-2.0-only
"""Each checker of the debug kernel can fail a test."""

import pytest

from harness import VmError


@pytest.mark.deep
@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
@pytest.mark.parametrize("fault, report", [
    ("leak", r"leaked memory\nunreferenced object"),
    ("use_after_free", "KASAN: slab-use-after-free"),
    ("shift", "UBSAN: shift-out-of-bounds"),
    ("lock_order", "circular locking dependency"),
    ("sleep_in_atomic", "sleeping function called from invalid context"),
], ids=lambda value: value if value.isidentifier() else "")
def test_a_planted_fault_is_found(boot, arch, fault, report):
    guest = boot(arch=arch, kernel="debug", cpus=2,
                 kmod_vars=["TEST_OBJECTS=../tests/guest/kmod_planted.o"])
    with pytest.raises(VmError, match=report):
        guest.run(f"insmod blip.ko plant={fault}")
        guest.close()
