# SPDX-License-Identifier: GPL-2.0-only
"""Builds QEMU with an x86 PMU, from Debian's source and the files in pmu/ and qemu/."""

import contextlib
import functools
import shutil
from pathlib import Path
from typing import Iterator

from .arch import host_arch
from .debian import Archive
from .host import CACHE, HERE, cached, digest, locked, run, say
from .qemu_edits import EDITS, OWN_DIRECTORY, edited

PROGRAM = "qemu-system-x86_64"
DEVICES = ("Q35", "HPET", "VIRTIO_PCI", "VIRTIO_SERIAL")
CONFIGURE = """
    --meson=meson --with-git-submodules=ignore --target-list=x86_64-softmmu --enable-tcg
    --without-default-features --without-default-devices --with-devices-x86_64=blip --disable-fdt
    --disable-debug-info --disable-install-blobs --disable-docs --disable-werror
    --disable-qom-cast-debug --disable-stack-protector --enable-trace-backends=nop
""".split()
# It boots with the firmware of Debian's own build.
FIRMWARE = ("-L", "/usr/share/qemu", "-L", "/usr/share/seabios")
OWN_FILES = sorted(path for name in ("pmu", "qemu") for path in (HERE / name).glob("*.[ch]"))


@functools.cache
def emulator() -> Path:
    """The path of that QEMU. After a change in pmu/ or qemu/, the tree is built again."""
    return cached(CACHE / f"qemu-pmu-{digest(CONFIGURE, DEVICES, EDITS, *OWN_FILES)}",
                  _build) / PROGRAM


@contextlib.contextmanager
def built_tree() -> Iterator[Path]:
    """QEMU's build directory, while no other checkout can put its files there."""
    home = cached(CACHE / f"qemu-tree-{digest(CONFIGURE, DEVICES, list(EDITS))}", _fetch)
    source, tree = home / "source", home / "build"
    with locked(tree):
        _add_own_files(source)
        if not (tree / "build.ninja").exists():
            say("building QEMU with an x86 PMU, which takes about 3 CPU-minutes once")
            tree.mkdir(exist_ok=True)
            run(source / "configure", *CONFIGURE, cwd=tree)
        run("ninja", PROGRAM, cwd=tree)
        yield tree


def _build(home: Path) -> None:
    with built_tree() as tree:
        shutil.copy(tree / PROGRAM, home)


def _fetch(home: Path) -> None:
    say("fetching Debian's source of QEMU")
    Archive(host_arch(), sources=True).unpack_source("qemu", home / "source")
    for name in EDITS:
        shutil.copy(home / "source" / name, home / "source" / f"{name}.original")
    (home / "source/configs/devices/x86_64-softmmu/blip.mak").write_text(
        "".join(f"CONFIG_{name}=y\n" for name in DEVICES))


def _add_own_files(source: Path) -> None:
    names = [str(path.relative_to(HERE)) for path in OWN_FILES]
    files = {f"{OWN_DIRECTORY}/{name}": (HERE / name).read_text() for name in names}
    files[f"{OWN_DIRECTORY}/meson.build"] = (
        f"i386_ss.add(files({[name for name in names if name.endswith('.c')]}))\n")
    files |= {name: edited(name, (source / f"{name}.original").read_text()) for name in EDITS}
    for name, text in files.items():
        path = source / name
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
