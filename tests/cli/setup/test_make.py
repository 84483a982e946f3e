# SPDX-License-Identifier: GPL-2.0-only
"""The commands that a newcomer types first."""

import shutil

from harness import SOURCE, require


def test_demo_prints_a_report_of_sqlite(host):
    require("sqlite3")  # or else the target would install it
    done = host.run(["make", "-s", "-C", SOURCE, "demo"], env={"MAKEFLAGS": ""})
    assert "sqlite3VdbeExec" in done.stdout


def test_missing_packages_are_named(host):
    for name in "uname", "grep":
        (host.dir / name).symlink_to(shutil.which(name))
    done = host.run(["env", f"PATH={host.dir}", SOURCE / "scripts/deps", "--check", "demo"],
                    status=1)
    assert "command sqlite3 (Debian's sqlite3)" in done.stderr
    assert "library libdw (Debian's libdw-dev)" in done.stderr
    assert "qemu" not in done.stderr


def test_kmod_without_headers_says_what_to_do(host):
    done = host.run(["make", "-s", "-C", SOURCE, "kmod", f"KDIR={host.dir}", f"BUILD={host.dir}"],
                    env={"MAKEFLAGS": ""}, status=2)
    assert f"no kernel headers in {host.dir}; install them" in done.stderr
