# SPDX-License-Identifier: GPL-2.0-only
"""A limit on tasks counts the threads that the kernel starts for an io_uring too."""

import pytest

from harness import deep

SWEEP = """
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/few
for most in $(seq 12); do
    echo $most >/sys/fs/cgroup/few/pids.max
    timeout -s KILL 100 sh -c 'echo $$ >/sys/fs/cgroup/few/cgroup.procs
                               exec blip record -F 100 -g -- true' 2>log && exit
    echo $? $(cat log)
done
exit 1
"""


@pytest.mark.parametrize("kernel", ["6.1", deep("6.12")])
def test_a_recording_under_each_limit_on_tasks(boot, kernel):
    guest = boot(kernel=kernel, insmod=True)
    refusals = guest.run(SWEEP).stdout.splitlines()
    assert len(refusals) > 3
    assert set(refusals) == {
        "1 blip: cannot start a thread or a process; raise the cgroup's pids.max"}
    assert guest.info()["complete"]
