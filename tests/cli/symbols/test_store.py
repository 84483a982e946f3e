# SPDX-License-Identifier: GPL-2.0-only
"""The store keeps the binaries of a recording, and an archive carries them elsewhere."""

import hashlib
import os
import pwd
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import build_id, needs_root, share, until
from harness.conditions import await_next_file_time, shell_until_written
from harness.elf import COUNT_AT, HEADERS_AT


def install(host, flags=""):
    """Overwrites ./app in place, as cp does, and returns its build ID if it has one."""
    shutil.copy(host.program("ratio", flags=flags), host.dir / "app")
    return build_id(host.dir / "app")


def stored(cache):
    return {path.name: path.stat() for path in (cache / "blip/binaries").iterdir()}


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_a_rebuild_never_lends_its_names(host, flags):
    install(host, flags)
    host.blip("record", "--", "./app", 60)
    install(host, f"{flags} -Dheavy=impostor")
    assert share(host.samples(), "heavy") > 0.5

    shutil.rmtree(host.cache)
    counts = host.samples()
    assert sum(n for name, n in counts.items() if name.startswith("app+0x")) > 0.8 * counts.total()
    assert host.blip("report").stderr.count("not the build that was recorded") == 1
    assert "the archive lacks" in host.blip("archive", "-o", "run.tar").stderr


@pytest.mark.parametrize("has_sections", [True, False])
def test_a_binary_is_kept_under_the_build_id_that_readelf_finds(host, has_sections):
    identity = install(host)
    if not has_sections:
        image = bytearray((host.dir / "app").read_bytes())
        image[HEADERS_AT:HEADERS_AT + 8] = bytes(8)
        image[COUNT_AT:COUNT_AT + 4] = bytes(4)
        (host.dir / "app").write_bytes(image)
    host.blip("record", "--", "./app", 60)
    assert identity in stored(host.cache)


@pytest.mark.parametrize("identity", ["01", "0102030405", "ab" * 32])
def test_a_build_id_may_have_any_length(host, identity):
    install(host, f"-Wl,--build-id=0x{identity}")
    host.blip("record", "--", "./app", 60)
    assert identity in stored(host.cache) and share(host.samples(), "heavy") > 0.5


def test_a_binary_that_has_lost_its_end_is_not_called_another_build(host):
    install(host)
    host.blip("record", "--", "./app", 60, env={"BLIP_STORE_SIZE": "0"})
    os.truncate(host.dir / "app", 5000)
    said = host.blip("report").stderr
    assert "app is cut short" in said and "not the build" not in said


def test_a_binary_deleted_before_attaching(host):
    install(host)
    process = host.start(["./app", 1e6])
    until(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("/app"))
    (host.dir / "app").unlink()
    install(host, "-Dheavy=impostor")
    host.blip("record", "-p", process.pid, "--duration", "300ms")
    process.kill()
    counts = host.samples()
    assert counts["heavy"] + counts["light"] > 0.8 * counts.total()


def test_a_short_lived_binary_that_is_deleted_soon_after(host):
    install(host)
    host.blip("record", "--", "sh", "-c", f"./app 30; {shell_until_written()}; rm app")
    assert host.samples()["heavy"]


def test_programs_that_run_just_before_a_flush_are_kept(host):
    """Their mappings reach the timeline only after their samples have been counted."""
    original = bytes.fromhex(install(host))
    program = (host.dir / "app").read_bytes()
    identities = {f"app{i}": hashlib.sha1(b"%d" % i).digest() for i in range(200)}
    for name, identity in identities.items():
        (host.dir / name).write_bytes(program.replace(original, identity))
        (host.dir / name).chmod(0o755)
    host.blip("record", "--", "sh", "-c", "for app in ./app?*; do $app 4; sleep 0.003; done")
    sampled = identities.keys() & host.samples("--by", "module").keys()
    assert len(sampled) > 100
    assert {identities[name].hex() for name in sampled} - stored(host.cache).keys() == set()


def test_the_least_recently_used_entry_goes_first(host):
    def record(name):
        identity = install(host, f"-static -Dheavy={name}")
        host.blip("record", "--", "./app", 20, env={"BLIP_STORE_SIZE": limit})
        await_next_file_time()
        return identity

    install(host, "-static -Dheavy=one")
    limit = (host.dir / "app").stat().st_size * 5 // 2
    first, second = record("one"), record("two")
    inode = stored(host.cache)[first].st_ino
    record("one")
    third = record("three")
    assert set(stored(host.cache)) == {first, third, f"{second}.outline"}
    assert stored(host.cache)[first].st_ino == inode


def test_a_store_that_cannot_be_written_is_one_notice(host):
    install(host)
    (host.dir / "file").touch()
    result = host.blip("record", "--", "./app", 60, env={"XDG_CACHE_HOME": host.dir / "file"})
    assert result.stderr.count("not all kept") == 1
    assert share(host.samples(), "heavy") > 0.5


def test_the_size_of_the_store_is_checked_and_may_be_0(host):
    install(host)
    refused = host.blip("record", "--", "./app", env={"BLIP_STORE_SIZE": "lots"}, status=2)
    assert "BLIP_STORE_SIZE" in refused.stderr
    host.blip("record", "--", "./app", 20, env={"BLIP_STORE_SIZE": "0"})
    assert not (host.cache / "blip").exists()


@needs_root
def test_under_sudo_the_store_is_written_with_the_rights_of_the_user(host):
    user, identity = pwd.getpwnam("nobody"), install(host)
    with tempfile.TemporaryDirectory() as name:
        cache = Path(name)
        os.chown(cache, user.pw_uid, user.pw_gid)
        env = {"SUDO_UID": user.pw_uid, "SUDO_GID": user.pw_gid, "XDG_CACHE_HOME": cache}
        host.blip("record", "--", "./app", 20, env=env)
        assert stored(cache)[identity].st_uid == user.pw_uid

        shutil.rmtree(cache / "blip")
        (cache / "roots").mkdir(0o755)
        (cache / "blip").symlink_to(cache / "roots")
        assert "not all kept" in host.blip("record", "--", "./app", 20, env=env).stderr
        assert not list((cache / "roots").iterdir())


def test_an_archive_resolves_without_the_files(host):
    identity = install(host)
    host.run("mkdir kept && objcopy --only-keep-debug app kept/app.debug && strip app")
    host.blip("record", "-g", "--", "./app", 60)
    stacks = host.folded("--debug-dir", "kept")
    lines = host.samples("--by", "line", "--debug-dir", "kept")
    host.blip("archive", "-o", "run.tar", "--debug-dir", "kept")
    assert (host.dir / "run.tar").stat().st_mode & 0o777 == 0o600
    with tarfile.open(host.dir / "run.tar") as archive:
        packed = archive.extractfile("capture.blip").read()
        assert packed == (host.dir / "capture.blip").read_bytes()
        assert {f"{identity}/executable", f"{identity}/debuginfo"} < set(archive.getnames())

    host.run(f"rm -r app kept capture.blip {host.cache}")
    assert share(stacks, "heavy") > 0.5 and host.folded("run.tar") == stacks
    assert host.samples("run.tar", "--by", "line") == lines
    assert host.info("run.tar")["samples"] == stacks.total()
    host.blip("archive", "run.tar", "-o", "again.tar")
    assert host.folded("again.tar") == stacks
    assert {path.name for path in host.dir.iterdir()} == {"run.tar", "again.tar"}

    os.truncate(host.dir / "again.tar", (host.dir / "again.tar").stat().st_size - 5000)
    assert "cut short" in host.blip("report", "again.tar").stderr


def test_bad_requests_for_an_archive_change_nothing(host):
    install(host)
    host.blip("record", "--", "./app", 5)
    before = (host.dir / "capture.blip").read_bytes()
    assert "-o FILE" in host.blip("archive", status=2).stderr
    assert "being read" in host.blip("archive", "-o", "capture.blip", status=2).stderr
    assert "one capture" in host.blip("archive", "a", "b", "-o", "run.tar", status=2).stderr
    assert "app" in host.blip("archive", "app", "-o", "run.tar", status=1).stderr
    assert "No space" in host.blip("archive", "-o", "/dev/full", status=1).stderr
    assert (host.dir / "capture.blip").read_bytes() == before
    assert not (host.dir / "run.tar").exists()
