# SPDX-License-Identifier: GPL-2.0-only
"""The guests' kernels: the image to boot and the tree to build modules against."""

import lzma
import re
from pathlib import Path

from .arch import Arch, host_arch
from .debian import Archive, make_links_relative
from .debug import debug_kernel
from .host import CACHE, cached, digest, say
from .newest import unpack_tools

METAPACKAGE_INFIXES = {"6.1": "", "6.12": "6.12-"}
KERNELS = (*METAPACKAGE_INFIXES, "debug", "newest")


class Kernel:
    def __init__(self, arch: Arch, version: str) -> None:
        self.arch = arch
        self.version = version
        fetched = CACHE / f"linux-{version}-{arch.name}-{digest(arch.modules)}"
        self.home = debug_kernel(arch) if version == "debug" else cached(fetched, self._fetch)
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
        """Adds those that few tests need to what modules() finds. Not for debug or newest."""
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
            unpack_tools(self.arch, archive, headers, home)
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
