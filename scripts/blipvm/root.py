# SPDX-License-Identifier: GPL-2.0-only
"""Makes a guest's root file system, which is also the host's sysroot for that architecture."""

import os
import re
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from .arch import Arch
from .debian import Archive, make_links_relative
from .host import CACHE, cached, digest, run, say

PROGRAMS = """
    bash busybox coreutils dash diffutils findutils grep gzip jq kmod libc-bin libcap2-bin
    linux-perf mawk mount procps sed sqlite3 strace tar time util-linux xz-utils
""".split()
LIBRARIES = """
    libbpf-dev libc6-dev libcapstone-dev libdebuginfod-dev libdw-dev libelf-dev libglib2.0-dev
    libiberty-dev libinih-dev libjansson-dev liblzma-dev libpfm4-dev libprotobuf-c-dev liburing-dev
    libxxhash-dev libzstd-dev zlib1g-dev
""".split()
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n"
                  "user:x:1000:1000::/home/user:/bin/sh\n"
                  "nobody:x:65534:65534::/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
}
BUSYBOX_TOOLS = "bc cpio hexdump hostname ip killall less nc strings vi which xxd".split()

# The root lives in the guest's memory, so what only the host needs stays out of it.
HOST_ONLY = re.compile(r"""
    \.done | .*\.[ao] | usr/(include|share|libexec) | usr/bin/(perl|python).* |
    usr/lib/(python.*|apt|dpkg|gcc|systemd) | usr/lib/[^/]+/(gconv|perl.*|pkgconfig) |
    usr/lib/[^/]+/lib(apt|db-|gio-).*
""", re.VERBOSE)
MANUALS = re.compile(r"usr/share/(doc|info|lintian|locale|man)")


def sysroot(arch: Arch) -> Path:
    name = f"root-{arch.name}-{digest(PROGRAMS, LIBRARIES, FILES, BUSYBOX_TOOLS)}"
    return cached(CACHE / name, lambda root: _fetch(arch, root))


def package_archive(arch: Arch, packages: Sequence[str]) -> Path:
    """A tar archive of what the packages and their dependencies add to a guest's root."""
    root, names = sysroot(arch), sorted(set(packages))

    def fill(home: Path) -> None:
        say(f"fetching {', '.join(names)} for {arch.name}")
        with tempfile.TemporaryDirectory(dir=home) as tree:
            _unpack(arch, names, Path(tree))
            added = set(_paths(Path(tree), MANUALS)) - set(_paths(root, HOST_ONLY))
            run("tar", "-cf", home / "added.tar", "--owner=0", "--group=0", "--no-recursion",
                "--null", "--files-from=-", cwd=Path(tree), stdin=b"\0".join(sorted(added)))

    return cached(CACHE / f"packages-{arch.name}-{digest(root.name, names)}", fill) / "added.tar"


def _unpack(arch: Arch, packages: Sequence[str], root: Path) -> None:
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    Archive(arch).unpack(packages, root, dependencies=True)
    make_links_relative(root)


def _fetch(arch: Arch, root: Path) -> None:
    say(f"fetching a Debian root for {arch.name}")
    _unpack(arch, PROGRAMS + LIBRARIES, root)
    for name, content in FILES.items():
        (root / name).write_text(content)
    for name, target in {"awk": "mawk", **dict.fromkeys(BUSYBOX_TOOLS, "busybox")}.items():
        if not os.path.lexists(root / "usr/bin" / name):
            (root / "usr/bin" / name).symlink_to(target)


def _paths(tree: Path, left_out: re.Pattern[str]) -> Iterator[bytes]:
    for directory, subdirectories, files in os.walk(tree):
        base = Path(directory).relative_to(tree)
        subdirectories[:] = [n for n in subdirectories if not left_out.fullmatch(str(base / n))]
        files = [n for n in files if not left_out.fullmatch(str(base / n))]
        yield from (bytes(base / name) for name in sorted(subdirectories + files))


def cpio(tree: Path) -> bytes:
    """The tree as an initramfs archive."""
    return run("cpio", "--create", "--null", "--format=newc", "--owner=+0:+0", "--quiet",
               cwd=tree, stdin=b"\0".join(_paths(tree, HOST_ONLY)) + b"\0").stdout
