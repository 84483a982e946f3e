# SPDX-License-Identifier: GPL-2.0-only
"""Unwind rules are kept for later recordings, and used only for the very file that they are of."""

import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness import Host, build_id, needs_root, until
from harness.recording import finish, helpers_of, proceed, start_recording
from harness.stacks import from_main, only_stack
from harness.twins import twins_binary

INVOKER, STRANGER = 4710, 4711
BUILD_ID = "5a" * 20
QUOTA = 64 << 20
WORK = ("./markers", "working", 100)
SPIN = ("main", "working", "below_markers", "spin")


def rules_in(cache: Path) -> Path:
    return cache / "blip/rules"


@pytest.fixture
def saved(host: Host) -> Path:
    """Where the rules of ./markers will be."""
    program = shutil.copy2(host.program("stacks/markers"), host.dir)
    return rules_in(host.cache) / build_id(program)


def record(host: Host, *command: object, binary: object = "blip", **options: object) -> None:
    host.run([binary, "record", "-g", "--", *(command or WORK)], **options)


def is_unwound_without_finder(host: Host, *wrapper: object) -> bool:
    """Only saved rules can do that. With them or without, the reader has the whole stack."""
    blip = start_recording(host, "-g", "--", "sh", "-c", 'read line; exec "$@"', "sh", *WORK,
                           wrapper=wrapper)
    until(lambda: helpers_of(blip.pid))
    os.kill(helpers_of(blip.pid)[0], signal.SIGKILL)
    finish(proceed(blip))
    assert from_main(only_stack(host.folded(), "spin")) == SPIN
    info = host.info()
    return info["pruned_stacks"] < info["events"][0]["samples"] / 2


def test_a_later_recording_uses_them(host: Host, saved: Path) -> None:
    assert not is_unwound_without_finder(host)
    record(host)
    assert saved.stat().st_mode & 0o777 == 0o600 and saved.parent.stat().st_mode & 0o777 == 0o700
    assert is_unwound_without_finder(host)


def test_they_serve_a_copy_at_another_path(host: Host, saved: Path) -> None:
    record(host, host.program("stacks/markers"), *WORK[1:])
    assert is_unwound_without_finder(host)


def test_a_later_recording_adds_to_them(host: Host, saved: Path) -> None:
    record(host)
    size = saved.stat().st_size
    record(host, "./markers", "waiting", 100)
    assert saved.stat().st_size > size
    assert is_unwound_without_finder(host)


DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "flipped": lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
    "cut": lambda data: data[:-8],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_set_is_ignored_and_replaced(host: Host, saved: Path, damage: str) -> None:
    record(host)
    saved.write_bytes(DAMAGE[damage](saved.read_bytes()))
    assert not is_unwound_without_finder(host)
    record(host)
    assert is_unwound_without_finder(host)


def test_a_set_from_another_build_of_blip_is_ignored(host: Host, saved: Path) -> None:
    record(host, binary=twins_binary())
    assert saved.exists() and not is_unwound_without_finder(host)


def test_a_set_that_anyone_could_have_written_is_ignored(host: Host, saved: Path) -> None:
    record(host)
    saved.chmod(0o666)
    assert not is_unwound_without_finder(host)


@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_what_is_in_a_sets_place_is_not_opened(host: Host, saved: Path, kind: str) -> None:
    saved.parent.mkdir(parents=True)
    (host.dir / "precious").write_text("precious")
    if kind == "link":
        saved.symlink_to(host.dir / "precious")
    else:
        os.mkfifo(saved)
    record(host)
    assert (host.dir / "precious").read_text() == "precious"
    assert is_unwound_without_finder(host)


def test_the_sets_that_were_used_longest_ago_make_room(host: Host, saved: Path) -> None:
    saved.parent.mkdir(parents=True)
    old = [saved.with_name(name) for name in ("notes.txt", "aa", "bb-4711", "cc", "dd")]
    for age, path in enumerate(old):
        path.touch()
        os.truncate(path, QUOTA // 3)
        os.utime(path, (age, age))
    record(host)
    assert [path.name for path in old if path.exists()] == ["notes.txt", "cc", "dd"]
    assert saved.exists()


def test_without_a_store_none_are_saved_or_used(host: Host, saved: Path) -> None:
    record(host, env={"BLIP_STORE_SIZE": 0})
    assert not saved.parent.exists()
    record(host)
    assert not is_unwound_without_finder(host, "env", "BLIP_STORE_SIZE=0")


def test_a_cache_that_cannot_be_written_costs_no_stack(host: Host, saved: Path) -> None:
    saved.parent.parent.mkdir()
    saved.parent.touch()
    record(host)
    assert from_main(only_stack(host.folded(), "spin")) == SPIN


def build(host: Host, name: str, words: int) -> Path:
    """The builds differ only in the size of one frame, and all claim one build ID."""
    flags = f"-DWORDS={words} -Wl,--build-id=0x{BUILD_ID}"
    return Path(shutil.copy(host.program("stacks/markers", flags=flags), host.dir / name))


def assert_unwinds(host: Host, *programs: Path) -> None:
    record(host, "sh", "-c", "; ".join(f"{program} working 100" for program in programs))
    assert from_main(only_stack(host.folded(), "spin")) == SPIN


def test_a_file_that_was_edited_under_its_build_id_gets_its_own(host: Host) -> None:
    """As patchelf does, which can move all the code."""
    assert_unwinds(host, build(host, "first", 100))
    edited = build(host, "edited", 120)
    os.truncate(edited, edited.stat().st_size + 4096)
    assert_unwinds(host, edited)


def test_so_does_a_rebuild_of_the_same_size_with_a_fixed_build_id(host: Host) -> None:
    first = build(host, "program", 100)
    size = first.stat().st_size
    assert_unwinds(host, first)
    again = build(host, "program", 120)
    assert again.stat().st_size == size
    assert_unwinds(host, again)


@needs_root
def test_a_strangers_file_with_a_copied_build_id_lends_none(host: Host) -> None:
    real, fake = build(host, "real", 100), build(host, "fake", 120)
    os.chown(fake, STRANGER, STRANGER)
    assert real.stat().st_size == fake.stat().st_size
    assert_unwinds(host, fake)
    assert [path.name for path in rules_in(host.cache).glob(f"{BUILD_ID}*")] == [
        f"{BUILD_ID}-{STRANGER}"]
    assert_unwinds(host, fake, real)
    assert_unwinds(host, real)


@pytest.fixture
def invokers_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, INVOKER, INVOKER)
        yield Path(name)


@needs_root
def test_under_sudo_they_are_the_invokers(host: Host, saved: Path, invokers_cache: Path) -> None:
    env = {"SUDO_UID": INVOKER, "SUDO_GID": INVOKER, "XDG_CACHE_HOME": invokers_cache}
    record(host, env=env)
    assert (rules_in(invokers_cache) / saved.name).exists()
    assert {(path.stat().st_uid, path.stat().st_gid)
            for path in invokers_cache.rglob("*")} == {(INVOKER, INVOKER)}
    assert is_unwound_without_finder(host, "env", *(f"{name}={env[name]}" for name in env))
    # To a root whom that user has not invoked, they are a stranger's.
    assert not is_unwound_without_finder(host, "env", f"XDG_CACHE_HOME={invokers_cache}")
