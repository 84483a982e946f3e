# SPDX-License-Identifier: GPL-2.0-only
"""What differs between the guests' architectures."""

import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    debian: str
    machine: str
    board: str
    cpu: str
    virtio_bus: str
    virtio_serial: str
    kernel_args: str
    linux: str
    image: str
    modules: tuple[str, ...]

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-gnu"

    @property
    def qemu(self) -> str:
        return f"qemu-system-{self.machine}"


# The directories of the modules that a guest boots with, and of those that tests load.
BOOT_MODULES = ("drivers/virtio", "drivers/char", "fs/overlayfs")
KVM_MODULES = ("arch/x86/kvm", "virt", "drivers/crypto/ccp", "drivers/virt", "crypto")
ARCHES = {arch.name: arch for arch in (
    Arch(name="arm64", debian="arm64", machine="aarch64", board="virt,gic-version=3",
         cpu="cortex-a72", virtio_bus="virtio_mmio", virtio_serial="virtio-serial-device",
         kernel_args="console=ttyAMA0", linux="arm64", image="arch/arm64/boot/Image",
         modules=BOOT_MODULES),
    # The kernel's checks of its clocks fail at random when the host is busy.
    Arch(name="x86_64", debian="amd64", machine="x86_64", board="q35,sata=off,smbus=off",
         cpu="qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdtscp,+smep,+smap,+arat",
         virtio_bus="virtio_pci", virtio_serial="virtio-serial-pci",
         kernel_args="console=ttyS0 tsc=reliable no_timer_check", linux="x86",
         image="arch/x86/boot/bzImage", modules=BOOT_MODULES + KVM_MODULES),
)}


def host_arch() -> Arch:
    return ARCHES["arm64" if platform.machine() == "aarch64" else "x86_64"]
