# SPDX-License-Identifier: GPL-2.0-only
"""scripts/vm passes arguments, streams and files unchanged, and fails on a kernel's trouble."""

import os
import random
import subprocess

import pytest

from harness import SOURCE, every_guest

pytestmark = pytest.mark.deep


def vm(*args, cwd=None):
    return subprocess.run([SOURCE / "scripts/vm", *args], capture_output=True, cwd=cwd)


@every_guest
def test_guest_has_the_kernel_and_the_tools(guest):
    release, machine = guest.run("uname -rm").stdout.split()
    assert release.startswith(f"{guest.spec.kernel}.")
    assert machine == {"arm64": "aarch64"}.get(guest.arch, guest.arch)
    guest.run("perf --version && sqlite3 --version && xz --version && test ! -e /dev/blip")
    assert guest.run("ls /sys/class/net").stdout == "lo\n"
    assert guest.run("id -un && touch file", user=True).stdout == "user\n"
    guest.run([guest.program("ratio"), 1])


def test_arguments_streams_and_status_pass_unchanged():
    words = ["a b", "", "'\"\\", "$HOME `id` *", "--cpus", "--", "line\nbreak", "é"]
    done = vm("--", "sh", "-c", r'printf "%s\0" "$@"; echo note >&2; exit 42', "sh", *words)
    assert done.stdout.decode().split("\0")[:-1] == words
    assert done.stderr.endswith(b"note\n")
    assert done.returncode == 42


@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
def test_a_package_comes_with_its_dependencies(arch):
    done = vm("--arch", arch, "--package", "python3", "--package", "dc", "--", "sh", "-c",
              "python3 -c 'import json; print(json.dumps([6 * 7]))' && dc -e '6 7 * p'")
    assert (done.returncode, done.stdout) == (0, b"[42]\n42\n")


def test_a_mirrored_directory_keeps_its_path_links_and_times(guest, tmp_path):
    for name in ("file", "file.a"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000, 1000))
    (tmp_path / "link").symlink_to("file")
    guest.mirror(tmp_path, left_out=["*.a"])
    listing = guest.run(f"cd {tmp_path} && ls && readlink link && stat -c %Y file")
    assert listing.stdout.split() == ["file", "link", "file", "1000"]


def test_binary_data_passes_in_and_out(tmp_path):
    data = random.Random(1).randbytes(1 << 20)
    (tmp_path / "in put").write_bytes(data)
    done = vm("--copy", "in put", "--copy-out", "copy", "--", "sh", "-c", "tee copy <'in put'",
              cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, data)
    assert (tmp_path / "copy").read_bytes() == data


@pytest.mark.parametrize("script, message", [
    ("echo '<4>WARNING: CPU: 0 PID: 1 at test' >/dev/kmsg", b"WARNING: CPU: 0"),
    ("echo c >/proc/sysrq-trigger", b"Kernel panic"),
    ("sleep 1000", b"hangs"),
], ids=["warning", "panic", "hang"])
def test_trouble_fails_the_run(script, message):
    done = vm("--timeout", "2" if message == b"hangs" else "300", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (125, b"")
    assert message in done.stderr


def test_only_a_stock_guest_has_the_kernel_pmu_driver(boot):
    sources = "ls /sys/bus/event_source/devices"
    assert "armv8" in boot(stock=True).run(sources).stdout
    assert "armv8" not in boot().run(sources).stdout


@pytest.mark.guest(exact=True)
def test_exact_time_counts_instructions(guest):
    script = f"a=$(date +%s%N); {guest.program('ratio')} 50; echo $(($(date +%s%N) - a))"
    first, second = (int(guest.run(script).stdout) for _ in range(2))
    assert first == pytest.approx(second, rel=0.01)
    assert 3 * 50e6 < first < 6 * 50e6
