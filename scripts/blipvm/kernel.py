# SPDX-License-Identifier: GPL-2.0-only
"""Fetches or builds a guest's kernel: the image to boot and the tree to build modules against."""

import lzma
import os
import re
import shlex
from pathlib import Path

from .arch import Arch, host_arch
from .debian import Archive, make_links_relative
from .host import CACHE, HERE, VmError, cached, digest, run_make, say

METAPACKAGE_INFIXES = {"6.1": "", "6.12": "6.12-"}
KERNELS = (*METAPACKAGE_INFIXES, "debug", "newest")
PROGRAM_DIRECTORIES = ("usr/bin", "usr/libexec/gcc*", "usr/lib/linux-kbuild-*")
DEBUG_SOURCE = "linux-source-6.12"
# Two thirds of that source's size, and the debug kernel includes none of them.
UNUSED = ("Documentation/devicetree", "arch/*/boot/dts/*/*.dts*", "drivers/gpu/*.[ch]",
          "drivers/net/*/*.[ch]", "drivers/media/*.[ch]", "sound/*.[ch]", "tools/testing",
          "tools/perf")
# Without IP the source does not link: code that only TCP can reach calls a function of TCP's.
WITHOUT_TCP = "CFLAGS_request_sock.o=-D__reqsk_free=sys_ni_syscall"


class Kernel:
    def __init__(self, arch: Arch, version: str) -> None:
        self.arch = arch
        self.version = version
        fetched = CACHE / f"linux-{version}-{arch.name}-{digest(arch.modules)}"
        self.home = _debug_kernel(arch) if version == "debug" else cached(fetched, self._fetch)
        self.image = next(self.home.glob("boot/vmlinuz-*"))
        self.release = self.image.name.removeprefix("vmlinuz-")
        self.name = self.home.name if version == "debug" else self.release
        self.headers = self.home / "build"
        self.tools = self.home / "usr/bin"

    def modules(self, *names: str) -> dict[str, bytes]:
        """The modules with those that they need, in loading order. Built-in ones are left out."""
        found: dict[str, bytes] = {}
        for name in names:
            for path in self.home.glob(f"lib/modules/**/{name}.ko*"):
                content = path.read_bytes()
                if path.suffix == ".xz":
                    content = lzma.decompress(content)
                needs = re.findall(rb"\0depends=([\w,-]*)\0", content)[0].decode()
                found.update(self.modules(*filter(None, needs.split(","))))
                found[name] = content
        return found

    def fetch_modules(self, *directories: str) -> None:
        """Fetches more of the kernel's modules, for modules() to find. Not for debug or newest."""
        cached(self.home / "lib/modules" / digest(directories),
               lambda into: Archive(self.arch).unpack(
                   [f"linux-image-{self.release}"], into,
                   members=[f"*/kernel/{name}" for name in directories]))

    def _fetch(self, home: Path) -> None:
        say(f"fetching Debian's Linux ({self.version}) for {self.arch.name}")
        newest = self.version == "newest"
        archive = Archive(self.arch, "newest" if newest else "bookworm")
        flavour = METAPACKAGE_INFIXES.get(self.version, "") + self.arch.debian
        headers = archive.dependency(f"linux-headers-{flavour}", r"linux-headers-\S+")
        common = archive.dependency(headers, r"linux-headers-\S+-common")
        modules = [f"*/kernel/{name}" for name in self.arch.modules]

        (home / "usr/lib").mkdir(parents=True)
        (home / "lib").symlink_to("usr/lib")
        archive.unpack([headers, common], home)
        if newest:
            _unpack_tools(self.arch, archive, headers, home)
            archive.unpack([headers.replace("headers", part) for part in ("base", "binary")], home)
            archive.unpack([headers.replace("headers", "modules")], home, members=modules)
            image = next(home.glob("lib/modules/*/vmlinuz"))
            (home / "boot").mkdir()
            image.rename(home / f"boot/vmlinuz-{image.parent.name}")
        else:
            Archive(host_arch()).unpack([archive.dependency(headers, r"linux-kbuild-\S+")], home)
            archive.unpack([headers.replace("headers", "image")], home,
                           members=["./boot", *modules])
        make_links_relative(home)

        makefile = home / "usr/src" / headers / "Makefile"
        makefile.write_text(makefile.read_text().replace("/usr/src/", f"{home}/usr/src/"))
        (home / "build").symlink_to(makefile.parent.relative_to(home))


def _unpack_tools(arch: Arch, archive: Archive, headers: str, home: Path) -> None:
    """Puts the compiler and kbuild of the newest kernel's suite in home, as usr/bin/TRIPLET-gcc."""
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


def _debug_kernel(arch: Arch) -> Path:
    """A small kernel with KASAN and other checkers: its image in boot/, its tree in build/."""
    wanted = [line for name in ("common", arch.name)
              for line in (HERE / "config" / name).read_text().splitlines()
              if line.startswith("CONFIG_")]
    return cached(CACHE / f"linux-debug-{arch.name}-{digest(DEBUG_SOURCE, wanted)}",
                  lambda home: _build_debug(arch, wanted, home))


def _fetch_debug_source(home: Path) -> None:
    say(f"fetching Debian's {DEBUG_SOURCE}")
    Archive(host_arch()).unpack_linux(DEBUG_SOURCE, home, "--anchored",
                                      *(f"--exclude={DEBUG_SOURCE}/{path}" for path in UNUSED))


def _build_debug(arch: Arch, wanted: list[str], home: Path) -> None:
    source = cached(CACHE / DEBUG_SOURCE, _fetch_debug_source) / DEBUG_SOURCE
    tree = home / "build"
    kbuild = ["-C", str(source), f"O={tree}", f"ARCH={arch.linux}",
              f"CROSS_COMPILE={arch.triplet}-"]

    (home / "wanted").write_text("\n".join(wanted) + "\n")
    run_make(*kbuild, f"KCONFIG_ALLCONFIG={home / 'wanted'}", "allnoconfig")
    dropped = set(wanted) - set((tree / ".config").read_text().splitlines())
    if dropped:
        raise VmError(f"{DEBUG_SOURCE} does not take these settings: {' '.join(sorted(dropped))}")

    say(f"building the debug kernel for {arch.name}, which takes about 20 CPU-minutes once")
    run_make(*kbuild, Path(arch.image).name, "modules", WITHOUT_TCP, env={"CCACHE_DEPEND": "1"})
    release = (tree / "include/config/kernel.release").read_text().strip()
    (home / "boot").mkdir()
    (home / f"boot/vmlinuz-{release}").symlink_to(f"../build/{arch.image}")
