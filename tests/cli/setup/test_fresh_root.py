# SPDX-License-Identifier: GPL-2.0-only
"""The README's ways to install work in a Debian root that has nothing and can load no module."""

import os
import shlex

import pytest

from blipvm.debian import MIRROR
from harness import SOURCE, parse_folded, require, share

pytestmark = pytest.mark.deep

HOUR = 3600
PROFILE = """
    cd /tmp && blip record -g --analysis hotspots -- sh -c '
        test -f "$INTEL_LIBITTNOTIFY64" && head -c 3M /dev/urandom | xz >/dev/null'
    blip export --format html -o profile.html
    blip export --format folded
"""


class Root:
    def __init__(self, host):
        self.host = host
        self.path = host.dir / "root"

    def run(self, script):
        """Its mounts end with it, and without CAP_SYS_MODULE nothing in it can load a module."""
        enter = ["setpriv", "--bounding-set=-sys_module", "chroot", self.path, "env", "-i",
                 "HOME=/root", "DEBIAN_FRONTEND=noninteractive",
                 "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "sh", "-ec", script]
        mounts = "".join(f"mount --rbind /{name} {self.path}/{name} && "
                         for name in ("proc", "sys", "dev"))
        return self.host.run(["unshare", "--mount", "sh", "-c",
                              mounts + shlex.join(map(str, enter))], timeout=HOUR).stdout


@pytest.fixture(scope="module")
def root(module_host):
    require("mmdebstrap")
    if os.geteuid():
        pytest.skip("a chroot takes root")
    root = Root(module_host)
    module_host.run(["mmdebstrap", "--variant=apt", "--include=git,make,man-db,xz-utils",
                     "bookworm", root.path, f"deb {MIRROR}/debian bookworm main",
                     f"deb {MIRROR}/debian-security bookworm-security main"], timeout=HOUR)
    module_host.run(["git", "clone", "--bare", "--no-local", SOURCE, root.path / "srv/blip.git"])
    return root


def assert_it_profiles(root):
    stacks = parse_folded(root.run(PROFILE))
    assert share(stacks, "lzma_code") > 0.5
    assert "--keep-last" in root.run("man blip")


def test_from_a_clone_and_as_packages(root):
    demo = root.run("git clone file:///srv/blip.git /src && cd /src && make demo")
    assert "sqlite3VdbeExec" in demo
    root.run("cd /src && make install && make deb && mv /src /gone")
    assert_it_profiles(root)
    root.run("cd /gone && make uninstall && mv build/*.deb /srv && cd / && rm -r /gone")
    assert not root.run("find /usr/local -type f")

    root.run("apt-get install -y --no-install-recommends /srv/*.deb "
             "linux-headers-$(dpkg --print-architecture) "
             "linux-headers-6.12-$(dpkg --print-architecture)")
    assert_it_profiles(root)
    built = root.run("ls /lib/modules/*/updates/dkms/blip.ko*")
    assert "/6.1." in built and "/6.12." in built
    root.run("apt-get purge -y blip blip-dkms")
    assert not root.run("find /usr /var/lib/dkms -iname '*blip*'")
