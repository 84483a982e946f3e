# SPDX-License-Identifier: GPL-2.0-only
"""A small kernel with the kernel's own checkers, built from Debian's source."""

import shutil
from pathlib import Path

from .arch import Arch, host_arch
from .debian import Archive
from .host import CACHE, HERE, VmError, cached, digest, run, run_make, say

PACKAGE = "linux-source-6.12"
# Two thirds of the source's size, and nothing here includes them.
UNUSED = ("Documentation/devicetree", "arch/*/boot/dts/*/*.dts*", "drivers/gpu/*.[ch]",
          "drivers/net/*/*.[ch]", "drivers/media/*.[ch]", "sound/*.[ch]", "tools/testing",
          "tools/perf")
# Without IP the source does not link: code that only TCP can reach calls a function of TCP's.
WITHOUT_TCP = "CFLAGS_request_sock.o=-D__reqsk_free=sys_ni_syscall"


def debug_kernel(arch: Arch) -> Path:
    """A directory with the image in boot/ and the tree for modules in build/."""
    wanted = [line for name in ("common", arch.name)
              for line in (HERE / "config" / name).read_text().splitlines()
              if line.startswith("CONFIG_")]
    return cached(CACHE / f"linux-debug-{arch.name}-{digest(PACKAGE, wanted)}",
                  lambda home: _build(arch, wanted, home))


def _fetch_source(home: Path) -> None:
    say(f"fetching Debian's {PACKAGE}")
    Archive(host_arch()).unpack([PACKAGE], home, members=[f"./usr/src/{PACKAGE}.tar.xz"])
    run("tar", "-xf", f"usr/src/{PACKAGE}.tar.xz", "--no-same-owner", "--anchored",
        *(f"--exclude={PACKAGE}/{path}" for path in UNUSED), cwd=home)
    shutil.rmtree(home / "usr")


def _build(arch: Arch, wanted: list[str], home: Path) -> None:
    source = cached(CACHE / PACKAGE, _fetch_source) / PACKAGE
    tree = home / "build"
    kbuild = ["-C", str(source), f"O={tree}", f"ARCH={arch.linux}",
              f"CROSS_COMPILE={arch.triplet}-"]

    (home / "wanted").write_text("\n".join(wanted) + "\n")
    run_make(*kbuild, f"KCONFIG_ALLCONFIG={home / 'wanted'}", "allnoconfig")
    dropped = set(wanted) - set((tree / ".config").read_text().splitlines())
    if dropped:
        raise VmError(f"{PACKAGE} does not take these settings: {' '.join(sorted(dropped))}")

    say(f"building the debug kernel for {arch.name}, which takes about 20 CPU-minutes once")
    run_make(*kbuild, Path(arch.image).name, "modules", WITHOUT_TCP, env={"CCACHE_DEPEND": "1"})
    release = (tree / "include/config/kernel.release").read_text().strip()
    (home / "boot").mkdir()
    (home / f"boot/vmlinuz-{release}").symlink_to(f"../build/{arch.image}")
