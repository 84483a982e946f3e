# SPDX-License-Identifier: GPL-2.0-only
"""`shared` with IBS named as a PMU: its driver makes registers up, though nothing is precise."""

from harness import abi
from harness.x86 import KEEP_RATE_LIMIT, exact, machines


@machines(deep=[exact("zen4")])
def test_a_sample_with_a_long_stack_keeps_its_registers(guest):
    abi.prepare(guest).run(KEEP_RATE_LIMIT)
    ibs = int(guest.run("cat /sys/bus/event_source/devices/ibs_op/type").stdout)
    result = abi.record(guest, "shared", "dd if=/dev/zero of=/dev/null bs=1 count=60000",
                        abi.event((ibs, 0), 256000), follow=1, stack=8192, flags=abi.KERNEL_CHAIN)
    assert result["kernel"] > 100 and result["kernel_frames"][0] < result["kernel"] / 3
