# SPDX-License-Identifier: GPL-2.0-only
"""Debian 12's kernels: the image to boot and the tree to build modules against."""

import lzma
import re
from pathlib import Path

from .arch import Arch, host_arch
from .debian import Archive, make_links_relative
from .host import CACHE, cached, say

METAPACKAGE_INFIXES = {"6.1": "", "6.12": "6.12-"}
MODULE_DIRECTORIES = ("drivers/virtio", "drivers/char", "fs/overlayfs")


class Kernel:
    def __init__(self, arch: Arch, version: str) -> None:
        self.arch = arch
        self.version = version
        self.home = cached(CACHE / f"linux-{version}-{arch.name}", self._fetch)
        self.image = next(self.home.glob("boot/vmlinuz-*"))
        self.release = self.image.name.removeprefix("vmlinuz-")
        self.headers = self.home / "build"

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

    def _fetch(self, home: Path) -> None:
        say(f"fetching Debian's Linux {self.version} for {self.arch.name}")
        archive = Archive(self.arch)
        flavour = METAPACKAGE_INFIXES[self.version] + self.arch.debian
        headers = archive.dependency(f"linux-headers-{flavour}", r"linux-headers-\S+")
        common = archive.dependency(headers, r"linux-headers-\S+-common")
        kbuild = archive.dependency(headers, r"linux-kbuild-\S+")

        (home / "usr/lib").mkdir(parents=True)
        (home / "lib").symlink_to("usr/lib")
        archive.unpack([headers, common], home)
        Archive(host_arch()).unpack([kbuild], home)
        archive.unpack([headers.replace("headers", "image")], home,
                       members=["./boot", *(f"*/kernel/{name}" for name in MODULE_DIRECTORIES)])
        make_links_relative(home)

        makefile = home / "usr/src" / headers / "Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {home}/usr/src/"))
        (home / "build").symlink_to(makefile.parent.relative_to(home))
