# SPDX-License-Identifier: GPL-2.0-only
"""Boots each kind of guest once and saves it, so that later ones resume from a private copy."""

import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Sequence

from .arch import ARCHES, Arch
from .build import compiler
from .host import CACHE, HERE, VmError, cached, digest, locked, run, say
from .kernel import Kernel
from .machine import Machine, Spec
from .pmu_faults import device_options
from .root import cpio, sysroot

SNAPSHOTS = CACHE / "snapshots"
SNAPSHOTS_KEPT = 24
BOOT_TIMEOUT_S = 600
# A kernel has work left after its boot, which would show in instruction counts.
EXACT_SETTLE_S = 15


def resume(spec: Spec, pmu_faults: Sequence[str] = ()) -> Machine:
    kernel = Kernel(ARCHES[spec.arch], spec.kernel)
    qemu = Path(spec.qemu_args()[0]).stat()
    name = digest(spec.qemu_args(), spec.kernel_args(), qemu.st_size, qemu.st_mtime,
                  kernel.name, sysroot(kernel.arch).name, HERE / "agent.c", HERE / "init")
    home = cached(SNAPSHOTS / name, lambda home: _boot(spec, kernel, home))
    faults = device_options(pmu_faults) if spec.pmu else []
    machine = Machine(spec, home / "memory", write_back=False, args=["-incoming", "defer", *faults])
    machine.control("migrate-incoming", uri=f"exec:cat {shlex.quote(str(home / 'devices'))}")
    while machine.control("query-status")["status"] == "inmigrate":
        time.sleep(0.005)
    machine.control("cont")
    return machine


def _boot(spec: Spec, kernel: Kernel, home: Path) -> None:
    say(f"first boot of this kind of guest ({kernel.release})")
    _evict()
    with tempfile.NamedTemporaryFile(dir=home) as initramfs:
        initramfs.write(cpio(sysroot(kernel.arch)) + _boot_files(kernel.arch, kernel))
        initramfs.flush()
        machine = Machine(spec, home / "memory", write_back=True, args=[
            "-kernel", str(kernel.image), "-initrd", initramfs.name, "-append", spec.kernel_args()])
    try:
        machine.wait_until_booted(BOOT_TIMEOUT_S)
        if spec.exact:
            log = sys.stderr.buffer.write
            machine.run(f"sleep {EXACT_SETTLE_S}", b"", log, log, BOOT_TIMEOUT_S)
        _save(machine, home / "devices")
    finally:
        machine.stop()


def _boot_files(arch: Arch, kernel: Kernel) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        shutil.copy(HERE / "init", tree)
        run(*compiler(arch), "-O2", "-D_GNU_SOURCE", HERE / "agent.c", "-o", tree / "agent")
        (tree / "modules").mkdir()
        modules = kernel.modules(arch.virtio_bus, "virtio_console", "overlay")
        for order, (module, content) in enumerate(modules.items()):
            (tree / "modules" / f"{order:02}-{module}.ko").write_bytes(content)
        return cpio(tree)


def _save(machine: Machine, devices: Path) -> None:
    machine.control("stop")
    machine.control("migrate", uri=f"exec:cat >{shlex.quote(str(devices))}")
    while (status := machine.control("query-migrate").get("status")) != "completed":
        if status == "failed":
            raise VmError(f"cannot save the guest's state in {devices}")
        time.sleep(0.02)
    # This returns once the migration's clean-up has waited for the writer.
    machine.control("quit")


def _evict() -> None:
    with locked(SNAPSHOTS):
        newest_first = sorted(SNAPSHOTS.glob("*/.done"), key=lambda done: -done.stat().st_mtime)
        for done in newest_first[SNAPSHOTS_KEPT:]:
            done.unlink()
            shutil.rmtree(done.parent)
