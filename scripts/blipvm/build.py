# SPDX-License-Identifier: GPL-2.0-only
"""Builds blip, its module and other programs for a guest."""

import os
import platform
import shlex
from pathlib import Path
from typing import Mapping, Sequence

from .arch import Arch, host_arch
from .host import SOURCE, digest, locked, run, run_make
from .kernel import Kernel
from .root import sysroot

BUILD = Path("build")


def _host_builds_fit(arch: Arch) -> bool:
    release = platform.freedesktop_os_release()
    return arch == host_arch() and (release["ID"], release.get("VERSION_ID")) == ("debian", "12")


def compiler(arch: Arch, name: str = "gcc") -> list[str]:
    """The command that makes a compiler (gcc, g++, clang, ...) build for the guest."""
    if _host_builds_fit(arch):
        return [name]
    clang = name.startswith("clang")
    command = [name, f"--target={arch.triplet}"] if clang else [f"{arch.triplet}-{name}"]
    # A cross compiler prefers its own C library, which may be newer, to the sysroot's.
    root = sysroot(arch)
    libraries = root / "usr/lib" / arch.triplet
    command += [f"--sysroot={root}", f"-B{libraries}", f"-L{libraries}",
                f"-Wl,-rpath-link,{libraries}"]
    if "++" in name:
        return command
    return command + [f"-isystem{root}/usr/include/{arch.triplet}", f"-isystem{root}/usr/include"]


def make(build: Path, *arguments: str, env: Mapping[str, str] = {}) -> str:
    """Runs make with a build directory, one process at a time, and returns its warnings."""
    with locked(SOURCE / build / "make"):
        return run_make(f"BUILD={build}", *arguments, env=env)


def build_user(arch: Arch, *others: str) -> list[Path]:
    """Builds blip and other programs in its directory. Returns blip and its libraries."""
    build = BUILD
    if _host_builds_fit(arch):
        make(build, "user", *(str(build / name) for name in others))
    else:
        root = sysroot(arch)
        build = BUILD / "guest" / root.name
        targets = ["user", *(str(build / name) for name in others)]
        make(build, *targets, f"CC={shlex.join(compiler(arch))}", env={
            "PKG_CONFIG_SYSROOT_DIR": str(root),
            "PKG_CONFIG_PATH": "",
            "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{arch.triplet}/pkgconfig:"
                                 f"{root}/usr/share/pkgconfig",
        })
    return [SOURCE / build / "blip", *sorted((SOURCE / build).glob("*.so"))]


def without_debug_info(arch: Arch, program: Path) -> Path:
    """A copy that is a quarter of the size, since a guest takes in some 25 MB a second."""
    copy = program.parent / "for-guests" / program.name
    with locked(copy):
        if not copy.exists() or copy.stat().st_mtime_ns <= program.stat().st_mtime_ns:
            run(f"{arch.triplet}-objcopy", "--strip-debug", program, f"{copy}.new")
            os.replace(f"{copy}.new", copy)
    return copy


def kbuild_arguments(kernel: Kernel) -> list[str]:
    # Debian's trees ask for gcc-12 and pahole, which the host need not have.
    triplet = kernel.arch.triplet
    return [f"KDIR={kernel.headers}", f"ARCH={kernel.arch.linux}", f"CROSS_COMPILE={triplet}-",
            f"CC={triplet}-gcc", "CONFIG_DEBUG_INFO_BTF_MODULES="]


def build_module(kernel: Kernel, variables: Sequence[str] = ()) -> Path:
    """Builds blip.ko. Each set of make variables has a build directory of its own."""
    build = BUILD / "guest" / (kernel.name + (f"-{digest(*variables)}" if variables else ""))
    make(build, f"{build}/blip.ko", *kbuild_arguments(kernel), "KCFLAGS=-g0", *variables,
         env={"PATH": f"{kernel.tools}:{os.environ['PATH']}"})
    return SOURCE / build / "blip.ko"
