# SPDX-License-Identifier: GPL-2.0-only
"""scripts/blip-load, which must only ever be tested in a guest."""

import pytest

from harness import SOURCE


@pytest.fixture
def load(guest):
    script = guest.put(SOURCE / "scripts/blip-load")
    return lambda arguments="", **options: guest.run(f"{script} {arguments}", **options).stderr


def test_loading_and_what_a_user_gets_wrong(guest, load):
    assert "run this with sudo" in load("blip.ko", user=True, status=1)
    assert "sudo apt install linux-headers-6.1" in load(status=1)
    assert "no file missing.ko" in load("missing.ko", status=1)
    assert "it has: " in load("blip.ko stack=1", status=1)
    assert "must be from 1 to 75" in load("blip.ko max_cpu_percent=99", status=1)
    guest.run("sed 's/vermagic=6.1/vermagic=6.0/; s/ SMP / SMQ /' blip.ko >other.ko")
    assert "was built for Linux 6.0.0" in load("other.ko", status=1)
    no_capability = guest.run("setpriv --bounding-set -sys_module ./blip-load blip.ko", status=1)
    assert "CAP_SYS_MODULE" in no_capability.stderr

    assert "CAP_PERFMON" in load("blip.ko max_stack_size=8192")
    assert guest.run("cat /sys/module/blip/parameters/max_stack_size").stdout == "8192\n"
    assert "loaded already" in load()
    assert "rmmod" in load("max_stack_size=4096", status=1)


def test_an_installed_module_is_found(guest, load):
    guest.run("mkdir -p /lib/modules/$(uname -r)/updates && "
              "mv blip.ko /lib/modules/$(uname -r)/updates && depmod")
    load()
    guest.run("test -c /dev/blip")


def test_signing_is_explained(guest, load):
    guest.run("echo 1 >/sys/module/module/parameters/sig_enforce")
    assert "mokutil --import" in load("blip.ko", status=1)
    guest.run("echo 1 >/proc/sys/kernel/modules_disabled")
    assert "modules_disabled" in load("blip.ko", status=1)
