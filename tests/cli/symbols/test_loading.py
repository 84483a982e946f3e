# SPDX-License-Identifier: GPL-2.0-only
"""Code that is no plain mapping of its own file: in a container, moved, or only in memory."""

import io
import shutil
import struct
import tarfile
import zipfile

import pytest

from harness import deep, require, share, shell_until
from harness.forge import address_of
from harness.host import ORDINARY
from harness.loader import HUGE, PAYLOAD, assert_whole, payload_stacks, record
from harness.other_tools import perf_record

ALIGNMENT = 1 << 16


def payload(host, flags=""):
    built = host.program("symbols/payload.c", flags=f"{PAYLOAD} {flags}")
    return host.dir / shutil.copy(built, host.dir / "libpayload.so")


def padded(data):
    return data + bytes(-len(data) % ALIGNMENT)


def as_zip(host, library):
    """As Android's zipalign leaves it, after another library."""
    other = host.program("symbols/payload.c", flags=f"{PAYLOAD} -Dpayload_static=impostor")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in ("lib/other.so", other.read_bytes()), ("lib/libinner.so", library):
            entry = zipfile.ZipInfo(name)
            room = -(file.tell() + 34 + len(name)) % ALIGNMENT
            entry.extra = struct.pack("<HH", 0xd935, room) + bytes(room)
            archive.writestr(entry, data)
    return file.getvalue()


def as_tar(host, library):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in ("filler", bytes(ALIGNMENT - 1024)), ("lib/libinner.so", library):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def as_bundle(host, library):
    return padded(b"bundle") + library + b"index"


def after_a_program(host, library):
    return padded(host.program("ratio").read_bytes()) + library


def record_member(host, pack, flags="", **options):
    library = payload(host, flags).read_bytes()
    (host.dir / "libpayload.so").unlink()
    (host.dir / "pack").write_bytes(data := pack(host, library))
    record(host, "mapped", "pack", data.index(library), **options)


@pytest.mark.parametrize("pack, flags, attach, module", [
    (as_zip, "", False, "libinner.so"), (as_tar, "-Wl,--build-id=none", True, "libinner.so"),
    deep(as_bundle, "", False, "libpayload.so"), (after_a_program, "", True, "libpayload.so")])
def test_a_member_is_read_from_its_container(host, pack, flags, attach, module):
    record_member(host, pack, flags, attach=attach, prefix="env BLIP_STORE_SIZE=0")
    assert_whole(host.folded())
    assert host.samples("--by", "module")[module]
    assert "payload.c" in host.blip("annotate", "--function", "payload_static").stdout


def test_a_member_is_unwound_while_recording_and_kept_in_the_store_and_in_archives(host):
    record_member(host, as_zip)
    host.blip("archive", "-o", "run.tar")
    (host.dir / "pack").unlink()
    assert_whole(host.folded())
    shutil.rmtree(host.cache)
    assert_whole(host.folded("run.tar"))
    # With no copy left, only what was unwound while recording has callers in the library.
    assert any([name.split("+")[0] for name in stack[-4:]] == ["main", *["libinner.so"] * 3]
               for stack in host.folded())


def test_a_member_in_a_perf_data(host):
    library = payload(host).read_bytes()
    (host.dir / "pack").write_bytes(data := as_zip(host, library))
    perf_record(host, "-e", "cpu-clock:u", "--", host.program("symbols/loader.c"), "mapped", "pack",
                data.index(library), 100)
    assert share(host.samples("perf.data"), "payload_static") > 0.5


def test_a_container_that_has_changed_names_nothing(host):
    record_member(host, as_bundle, prefix="env BLIP_STORE_SIZE=0")
    other = host.program("symbols/payload.c", flags=f"{PAYLOAD} -Dpayload_static=impostor")
    (host.dir / "pack").write_bytes(as_bundle(host, other.read_bytes()))
    said = host.blip("report")
    assert "is not the build" in said.stderr and "impostor" not in said.stdout


@pytest.mark.parametrize("how, flags, attach", [
    ("anonymous", "", False), ("transparent", HUGE, True), ("remapped", "", True),
    ("to_memfd", "-Wl,-z,noseparate-code,--build-id=none", False),
    deep("anonymous", "", True), deep("transparent", HUGE, False), deep("remapped", "", False),
    deep("to_memfd", "", True), deep("slowly", "", True)])
def test_text_that_was_moved_keeps_its_names(host, how, flags, attach):
    payload(host, flags)
    record(host, how, attach=attach)
    assert_whole(host.folded())
    assert host.samples("--by", "module")["libpayload.so"]


def test_text_that_arrives_long_after_its_mapping_gets_its_names(host):
    payload(host)
    record(host, "slowly", ms=700)
    assert payload_stacks(host.folded())


@pytest.mark.parametrize("attach", [False, deep(True)])
def test_other_code_in_the_place_of_a_library_does_not_get_its_names(host, attach):
    payload(host)
    record(host, "reused", attach=attach)
    names = {name for stack in host.folded() if stack[0] == "loader" for name in stack}
    assert any(name.startswith("[jit]") for name in names)
    assert not [name for name in names if name.startswith(("payload_", "libpayload"))]


@pytest.mark.parametrize("how, attach, leaf", [
    ("memfd_kept", False, "payload_static"), ("memfd_closed", True, "memfd:payload+0x"),
    ("deleted", True, "libpayload.so+0x"), ("unpacked", False, "memory:libpayload.so+0x"),
    deep("memfd_kept", True, "payload_static"), deep("unpacked", True, "memory:libpayload.so+0x")])
def test_a_library_that_an_ordinary_user_has_no_path_to(host, how, attach, leaf):
    """What memory has of it are the exported names."""
    library = payload(host)
    record(host, how, attach=attach, prefix=" ".join(ORDINARY))
    library.unlink(missing_ok=True)
    assert_whole(host.folded(), leaf)


@pytest.mark.deep
def test_a_library_that_is_only_in_memory_is_kept_for_late_samples(host):
    payload(host)
    loader = host.program("symbols/loader.c")
    late = shell_until('[ $(cut -d" " -f14 /proc/$!/stat) -ge 600 ]')
    host.blip("record", "-g", "--start-paused", "--", "sh", "-c",
              f"{loader} unpacked libpayload.so 0 7000 & {late}; blip control resume; wait")
    assert_whole(host.folded(), "memory:")


@pytest.mark.deep
@pytest.mark.parametrize("flags", ["", "-no-pie"])
def test_a_program_that_upx_has_packed(host, flags):
    program = host.program("ratio", flags=f"-rdynamic {flags}")
    host.run([require("upx"), "--force", "-o", "packed", program])
    host.blip("record", "-g", "--", "./packed", 600)
    stacks = host.folded()
    assert share(stacks, "_start") > 0.8 and share(stacks, "main") > 0.8
    assert share(stacks, f"memory:packed+{address_of(program, 'heavy'):#x}") > 0.5
