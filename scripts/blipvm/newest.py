# SPDX-License-Identifier: GPL-2.0-only
"""The newest kernel of any Debian suite, with that suite's compiler and kbuild."""

import os
import shlex
from pathlib import Path

from .arch import Arch, host_arch
from .debian import Archive

PROGRAM_DIRECTORIES = ("usr/bin", "usr/libexec/gcc*", "usr/lib/linux-kbuild-*")


def unpack_tools(arch: Arch, archive: Archive, headers: str, home: Path) -> None:
    """Afterwards home/usr/bin has TRIPLET-gcc and its binutils."""
    gcc = archive.dependency(headers, r"gcc-\d+-for-host").removesuffix("-for-host")
    kbuild = archive.dependency(headers, r"linux-kbuild-\S+")
    compiler = f"{gcc}-{arch.triplet.replace('_', '-')}"
    Archive(host_arch(), "newest").unpack([compiler, kbuild], home, dependencies=True)
    for pattern in PROGRAM_DIRECTORIES:
        for path in list(home.glob(f"{pattern}/**/*")):
            if _is_program(path):
                _bind_to_libraries(path, home / "usr/lib" / host_arch().triplet)
    (home / f"usr/bin/{arch.triplet}-gcc").symlink_to(f"{arch.triplet}-{gcc}")


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and ".so" not in path.suffixes


def _bind_to_libraries(program: Path, libraries: Path) -> None:
    """The program needs a newer C library than the host's, and so that library's loader too."""
    binary = program.rename(f"{program}.elf")
    loader = next(libraries.glob("ld-linux-*"))
    start = shlex.join([str(loader), "--library-path", str(libraries)])
    program.write_text(f'#!/bin/sh\nexec {start} --argv0 "$0" {shlex.quote(str(binary))} "$@"\n')
    program.chmod(0o755)
