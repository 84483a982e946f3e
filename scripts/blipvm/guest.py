# SPDX-License-Identifier: GPL-2.0-only
"""Starts a guest with this checkout's blip in it, runs commands there and copies files."""

import io
import shlex
import tarfile
import time
from pathlib import Path
from typing import Mapping, Sequence

from .arch import ARCHES
from .build import build_module, build_user, without_debug_info
from .host import VmError, run
from .kernel import Kernel
from .machine import Sink, Spec
from .root import package_archive
from .snapshot import resume

WORK = Path("/work")
BIN = Path("/usr/local/bin")
AS_USER = "setpriv --reuid=user --regid=user --clear-groups env HOME=/home/user"
COPY_TIMEOUT_S = 300
# kmemleak reports only what is 5 s old and unchanged since the scan before. Once the kernel has
# been locked down, its file cannot be opened.
FIND_LEAKS = """
    rmmod blip 2>/dev/null
    grep -qs '^none ' /sys/kernel/security/lockdown && exit 0
    cd /sys/kernel/debug && echo scan >kmemleak && sleep 5 && echo scan >kmemleak && cat kmemleak
"""


def products(spec: Spec, module_variables: Sequence[str] = ()) -> dict[Path, Path]:
    """Builds what a guest needs of this checkout, and maps guest paths to host paths."""
    arch = ARCHES[spec.arch]
    files = {BIN / path.name: without_debug_info(arch, path) for path in build_user(arch)}
    files[WORK / "blip.ko"] = build_module(Kernel(arch, spec.kernel), module_variables)
    return files


class Guest:
    def __init__(self, spec: Spec, files: Mapping[Path, Path],
                 pmu_faults: Sequence[str] = ()) -> None:
        self.machine = resume(spec, pmu_faults)
        self.shell(f"date -s @{time.time():.0f} && tar -xmC /", _archive(files))

    def run(self, script: str, stdout: Sink, stderr: Sink, timeout_s: float, *,
            stdin: bytes = b"", user: bool = False) -> int:
        if user:
            script = f"exec {AS_USER} sh -c {shlex.quote(script)}"
        status = self.machine.run(script, stdin, stdout, stderr, timeout_s)
        self.machine.idle()
        return status

    def put(self, files: Mapping[Path, Path]) -> None:
        self.shell("tar -xmC /", _archive(files))

    def install(self, packages: Sequence[str]) -> None:
        """Unpacks Debian's packages and their dependencies. Their scripts do not run."""
        archive = package_archive(ARCHES[self.machine.spec.arch], packages)
        self.shell("tar -xC / --keep-directory-symlink && ldconfig", archive.read_bytes())

    def mirror(self, paths: Sequence[Path], left_out: Sequence[str] = ()) -> None:
        """Copies the host's files and directories to the same paths, with their links and times."""
        archive = run("tar", "-c", "--owner=0", "--group=0",
                      *(f"--exclude={pattern}" for pattern in left_out), *paths)
        self.shell("tar -xC / --keep-directory-symlink", archive.stdout)

    def get(self, path: Path, into: Path) -> Path:
        """Copies a file or directory of the guest into a directory of the host."""
        archive = self.shell(shlex.join(["tar", "-chC", str(path.parent), f"./{path.name}"]))
        run("tar", "-xm", "--no-same-owner", cwd=into, stdin=archive)
        return into / path.name

    def check_for_leaks(self) -> None:
        """On the debug kernel, unloads the module and fails if any kernel memory is lost."""
        leaks = self.shell(FIND_LEAKS) if self.machine.spec.kernel == "debug" else b""
        if leaks:
            raise VmError(f"the guest's kernel has leaked memory\n{leaks.decode()}")

    def shell(self, script: str, stdin: bytes = b"", timeout_s: float = COPY_TIMEOUT_S) -> bytes:
        """Runs a script that must succeed, and returns its output."""
        output, errors = io.BytesIO(), io.BytesIO()
        if self.run(script, output.write, errors.write, timeout_s, stdin=stdin):
            raise VmError(f"this failed in the guest: {script.strip()}\n"
                          + errors.getvalue().decode(errors="replace"))
        return output.getvalue()


def _archive(files: Mapping[Path, Path]) -> bytes:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        return member

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT,
                      dereference=True) as tar:
        for guest_path, host_path in files.items():
            tar.add(host_path, str(guest_path), filter=owned_by_root)
    return archive.getvalue()
