# SPDX-License-Identifier: GPL-2.0-only
"""Code that is no plain mapping of its own file, with a pool of huge pages and on both machines."""

import pytest

from harness import both_arches
from harness.loader import HUGE, PAYLOAD, assert_whole, record

pytestmark = pytest.mark.deep


@both_arches
@pytest.mark.guest(insmod=True)
@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize("how", ["hugetlb", "hugetlbfs", "mapped", "unpacked"])
def test_code_keeps_its_names(guest, how, attach):
    library = guest.program("symbols/payload.c", flags=f"{PAYLOAD} {HUGE}")
    guest.run("echo 8 >/proc/sys/vm/nr_hugepages && mkdir huge && mount -t hugetlbfs none huge && "
              f"cp {library} libpayload.so && dd if={library} of=pack bs=65536 seek=1")
    place = ("pack", 65536) if how == "mapped" else ()
    record(guest, how, *place, attach=attach, ms=1000, options="--source timer -F 200")
    assert_whole(guest.folded(), "memory:" if how == "unpacked" else "payload_static")
