# SPDX-License-Identifier: GPL-2.0-only
"""Fetches Debian's packages for any architecture, with an apt that is apart from the host's."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Sequence

from .arch import Arch
from .host import CACHE, VmError, locked, run, tool

MIRROR = os.environ.get("BLIP_DEBIAN_MIRROR", "http://deb.debian.org")
RELEASES = {
    "bookworm": (("debian", "bookworm"), ("debian-security", "bookworm-security")),
    "newest": (("debian", "sid"), ("debian", "experimental")),
}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
LISTS_MAX_AGE_S = 3600
# Only how the host reaches its mirror applies here: its hooks would act on the host.
HOST_SETTINGS = ("Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until")


class Archive:
    def __init__(self, arch: Arch, release: str = "bookworm", *, sources: bool = False) -> None:
        self.arch = arch
        self.suites = RELEASES[release]
        self.kind = "deb-src" if sources else "deb"
        self.home = CACHE / f"apt-{release}-{'source' if sources else arch.debian}"
        self.env = {**os.environ, "APT_CONFIG": str(self.home / "apt.conf"), "LC_ALL": "C"}

    def dependency(self, package: str, pattern: str) -> str:
        """The package's first dependency that matches: the way to follow a metapackage."""
        listing = self._apt("apt-cache", "depends", package)
        match = re.search(rf"Depends: <?({pattern})>?$", listing, re.MULTILINE)
        if not match:
            raise VmError(f"Debian's {package} depends on nothing like {pattern}")
        return match[1]

    def unpack(self, packages: Sequence[str], into: Path, *, dependencies: bool = False,
               members: Sequence[str] = ()) -> None:
        """Unpacks the packages, or only their members that match the wildcards."""
        with tempfile.TemporaryDirectory(dir=into) as downloads:
            names = self._with_dependencies(packages) if dependencies else packages
            self._apt("apt-get", "download", *names, cwd=Path(downloads))
            for deb in sorted(Path(downloads).glob("*.deb")):
                _extract(deb, into, members)

    def unpack_source(self, package: str, into: Path) -> None:
        """Unpacks a source package as a new directory, with Debian's patches applied."""
        with tempfile.TemporaryDirectory(dir=into.parent) as downloads:
            self._apt("apt-get", "source", "--download-only", package, cwd=Path(downloads))
            run("dpkg-source", "--no-copy", "--extract", *Path(downloads).glob("*.dsc"), into)

    def unpack_linux(self, package: str, into: Path, *tar_arguments: str) -> None:
        """Unpacks the tarball in a linux-source package."""
        tarball = f"usr/src/{package}.tar.xz"
        self.unpack([package], into, members=[f"./{tarball}"])
        run("tar", "-xf", tarball, "--use-compress-program=xz -T0", "--no-same-owner",
            *tar_arguments, cwd=into)
        shutil.rmtree(into / "usr")

    def _with_dependencies(self, packages: Sequence[str]) -> list[str]:
        plan = self._apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def _update(self) -> None:
        stamp = self.home / "updated"
        if stamp.exists() and time.time() - stamp.stat().st_mtime < LISTS_MAX_AGE_S:
            return
        if not KEYRING.exists():
            raise VmError(f"{KEYRING} is missing; run scripts/deps vm")
        for directory in ("lists/partial", "archives/partial", "empty"):
            (self.home / directory).mkdir(parents=True, exist_ok=True)
        (self.home / "status").touch()
        (self.home / "sources.list").write_text("".join(
            f"{self.kind} [signed-by={KEYRING}] {MIRROR}/{path} {suite} main\n"
            for path, suite in self.suites))
        # Experimental ranks with the other suites, so that the highest version wins.
        (self.home / "preferences").write_text(
            "Package: linux-* src:linux\nPin: release a=experimental\nPin-Priority: 500\n")
        (self.home / "apt.conf").write_text(self._configuration())
        run("apt-get", "update", "--error-on=any", cwd=CACHE, env=self.env)
        stamp.touch()

    def _configuration(self) -> str:
        inherited = run("apt-config", "dump", "--no-empty", *HOST_SETTINGS)
        settings = {
            "APT::Architecture": self.arch.debian,
            "APT::Architectures": self.arch.debian,
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Dir::Cache": self.home,
            "Dir::State": self.home,
            "Dir::State::status": self.home / "status",
            "Dir::Etc": self.home,
            "Dir::Etc::parts": "empty",
            "Dir::Etc::sourceparts": "empty",
            "Dir::Etc::preferencesparts": "empty",
        }
        return inherited.stdout.decode() + "".join(f'{k} "{v}";\n' for k, v in settings.items())

    def _apt(self, *argv: str, cwd: Path = CACHE) -> str:
        with locked(self.home):
            self._update()
            return run(*argv, cwd=cwd, env=self.env).stdout.decode()


def _extract(deb: Path, into: Path, members: Sequence[str]) -> None:
    with subprocess.Popen([tool("dpkg-deb"), "--fsys-tarfile", deb],
                          stdout=subprocess.PIPE) as reader:
        tar = subprocess.run(["tar", "-x", "--no-same-owner", "--keep-directory-symlink",
                              "-C", into, "--wildcards", *members], stdin=reader.stdout)
    if tar.returncode or reader.returncode:
        raise VmError(f"cannot unpack {deb.name} into {into}")


def make_links_relative(root: Path) -> None:
    """Absolute links would lead the host's tools out of an unpacked tree."""
    for directory, subdirectories, files in os.walk(root):
        for path in (Path(directory, name) for name in subdirectories + files):
            if path.is_symlink() and path.readlink().is_absolute():
                target = root / path.readlink().relative_to("/")
                path.unlink()
                path.symlink_to(os.path.relpath(target, directory))
