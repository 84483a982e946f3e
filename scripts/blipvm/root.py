# SPDX-License-Identifier: GPL-2.0-only
"""Makes a guest's root file system, which is also the host's sysroot for that architecture."""

import os
import re
from pathlib import Path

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


def sysroot(arch: Arch) -> Path:
    name = f"root-{arch.name}-{digest(PROGRAMS, LIBRARIES, FILES, BUSYBOX_TOOLS)}"
    return cached(CACHE / name, lambda root: _fetch(arch, root))


def _fetch(arch: Arch, root: Path) -> None:
    say(f"fetching a Debian root for {arch.name}")
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    Archive(arch).unpack(PROGRAMS + LIBRARIES, root, dependencies=True)
    make_links_relative(root)
    for name, content in FILES.items():
        (root / name).write_text(content)
    for name, target in {"awk": "mawk", **dict.fromkeys(BUSYBOX_TOOLS, "busybox")}.items():
        if not os.path.lexists(root / "usr/bin" / name):
            (root / "usr/bin" / name).symlink_to(target)


def cpio(tree: Path) -> bytes:
    """The tree as an initramfs archive."""
    names = []
    for directory, subdirectories, files in os.walk(tree):
        base = Path(directory).relative_to(tree)
        subdirectories[:] = [n for n in subdirectories if not HOST_ONLY.fullmatch(str(base / n))]
        files = [n for n in files if not HOST_ONLY.fullmatch(str(base / n))]
        names += [bytes(base / name) for name in sorted(subdirectories + files)]
    return run("cpio", "--create", "--null", "--format=newc", "--owner=+0:+0", "--quiet",
               cwd=tree, stdin=b"\0".join(names) + b"\0").stdout
