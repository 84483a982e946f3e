# SPDX-License-Identifier: GPL-2.0-only
"""Runs one QEMU process, and talks to its monitor and to the agent in the guest."""

import contextlib
import enum
import json
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from .arch import ARCHES
from .emulator import FIRMWARE, emulator
from .host import VmError, tool

Sink = Callable[[bytes], object]

MEMORY = "2G"
ARM64_UEFI = "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"
FRAME_HEADER = struct.Struct("<II")
# Machine check, bad page, oops, warning, soft lockup.
TAINT_TROUBLE = 1 << 4 | 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14
KERNEL_TROUBLE = re.compile(
    r"WARNING:|BUG:|UBSAN:|Oops|Kernel panic|Call [Tt]race:|detected stall|unchecked MSR access"
    r"|NMI received for unknown reason|nobody cared|blocked for more than")


class Frame(enum.IntEnum):
    """enum frame_type of agent.c."""
    STDIN, SCRIPT, STDOUT, STDERR, EXIT = range(5)


@dataclass(frozen=True)
class Spec:
    """All that shapes a guest's boot."""
    arch: str = "arm64"
    kernel: str = "6.1"
    cpus: int = 1
    exact: bool = False
    stock: bool = False
    cpu_model: str = ""
    append: str = ""
    pmu: str = ""
    acpi: bool = False  # arm64: through UEFI, without a device tree
    threads: int = 1  # of the CPUs, how many share a core

    def kernel_args(self) -> str:
        args = [ARCHES[self.arch].kernel_args, "loglevel=5 panic=-1 oops=panic mitigations=off",
                "cryptomgr.notests printk.devkmsg=on", self.append]
        if self.arch == "arm64" and not self.stock:
            args.append("initcall_blacklist=armv8_pmu_driver_init")
        if self.pmu and not self.stock:
            args.append("nmi_watchdog=0")
        return " ".join(args)

    def qemu_args(self) -> list[str]:
        arch = ARCHES[self.arch]
        # With a thread for each CPU, QEMU 7.2 can keep a translation of the int3 that an x86
        # kernel plants while it patches its text, and trap on it for ever.
        accel = "tcg,thread=single" if self.arch == "x86_64" else "tcg"
        program, cpu = [tool(arch.qemu)], self.cpu_model or arch.cpu
        if self.pmu:
            program = [str(emulator()), *FIRMWARE,
                       "-device", f"blip-pmu,id=pmu,processor={self.pmu}"]
            cpu += ",-hypervisor"
        return [
            *program, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
            "-machine", f"{arch.board},memory-backend=ram", "-m", MEMORY, "-nic", "none",
            "-cpu", cpu, "-smp", str(self.cpus), "-accel", accel,
            *(("-icount", "shift=0,sleep=off") if self.exact else ()),
            *(("-bios", ARM64_UEFI) if self.acpi else ()),
            *(("-smp", f"threads={self.threads}") if self.threads > 1 else ()),
            "-device", arch.virtio_serial, "-device", "virtserialport,chardev=agent,nr=1",
        ]


class Machine:
    def __init__(self, spec: Spec, memory: Path, *, write_back: bool, args: Sequence[str]) -> None:
        self.spec = spec
        self._console = tempfile.TemporaryFile("a+b")
        self._console_checked = 0
        self._agent, agent_end = socket.socketpair()
        monitor, monitor_end = socket.socketpair()
        memory_path = str(memory).replace(",", ",,")
        with agent_end, monitor_end, monitor:
            self._monitor = monitor.makefile("rw")
            self._qemu = subprocess.Popen([
                tool("setpriv"), "--pdeathsig", "KILL", *spec.qemu_args(), *args,
                "-object", f"memory-backend-file,id=ram,size={MEMORY},mem-path={memory_path},"
                           f"share={'on' if write_back else 'off'}",
                "-chardev", f"socket,id=agent,fd={agent_end.fileno()}",
                "-chardev", f"socket,id=monitor,fd={monitor_end.fileno()}",
                "-mon", "monitor,mode=control", "-serial", "stdio",
            ], stdin=subprocess.DEVNULL, stdout=self._console, stderr=self._console,
                pass_fds=(agent_end.fileno(), monitor_end.fileno()), start_new_session=True)
        self.control("qmp_capabilities")
        # The memory is in its file already, so a saved state holds only the devices.
        self.control("migrate-set-capabilities",
                     capabilities=[{"capability": "x-ignore-shared", "state": True}])

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._agent.close()
        with contextlib.suppress(OSError):
            self._monitor.close()

    def is_running(self) -> bool:
        return self._qemu.returncode is None

    def console(self) -> str:
        self._console.seek(0)
        return self._console.read().decode(errors="replace").replace("\r", "")

    def control(self, command: str, **arguments: object) -> Any:
        """Runs a command of QEMU's monitor."""
        with contextlib.suppress(OSError):
            print(json.dumps({"execute": command, "arguments": arguments}), file=self._monitor,
                  flush=True)
            for reply in map(json.loads, self._monitor):
                if "error" in reply:
                    raise self._failure(f"QEMU refused {command}: {reply['error']['desc']}")
                if "return" in reply:
                    return reply["return"]
        raise self._failure("QEMU has stopped")

    def pmu_report(self, name: str) -> Any:
        """What an emulated x86 PMU has seen: accesses, nmis, broken-rules or registers."""
        self._qemu.send_signal(signal.SIGCONT)
        report = self.control("qom-get", path="pmu", property=name)
        self.idle()
        return report

    def run(self, script: str, stdin: bytes, stdout: Sink, stderr: Sink, timeout_s: float) -> int:
        """Runs a shell script and returns its status. Trouble in the kernel ends the guest."""
        with self._awake(timeout_s):
            self._agent.settimeout(timeout_s)
            self._send(Frame.STDIN, stdin)
            self._send(Frame.SCRIPT, script.encode(errors="surrogateescape"))
            return self._wait({Frame.STDOUT: stdout, Frame.STDERR: stderr}, timeout_s)

    def wait_until_booted(self, timeout_s: float) -> None:
        with self._awake(timeout_s):
            self._wait({}, timeout_s)

    def idle(self) -> None:
        """Stops an exact guest, which would use a whole host CPU to race through its idle time."""
        if self.spec.exact:
            self._qemu.send_signal(signal.SIGSTOP)

    def stall(self, seconds: float) -> None:
        """Takes the CPUs away while the guest's clock runs on, as a busy hypervisor does."""
        self._qemu.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._qemu.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def _awake(self, timeout_s: float) -> Iterator[None]:
        self._qemu.send_signal(signal.SIGCONT)
        try:
            yield
        except TimeoutError:
            raise self._failure(f"the guest hangs: no result after {timeout_s:g} s") from None

    def _wait(self, sinks: dict[Frame, Sink], timeout_s: float) -> int:
        deadline = time.monotonic() + timeout_s
        while True:
            kind, size = FRAME_HEADER.unpack(self._receive(FRAME_HEADER.size, deadline))
            data = self._receive(size, deadline)
            if kind == Frame.EXIT:
                self._check_kernel(int(data[1:]))
                return data[0]
            sinks[kind](data)

    def _check_kernel(self, taint: int) -> None:
        console = self.console()
        if taint & TAINT_TROUBLE or KERNEL_TROUBLE.search(console, self._console_checked):
            raise self._failure("the guest's kernel reported a fault")
        self._console_checked = len(console)

    def _send(self, kind: Frame, data: bytes) -> None:
        # A guest that has gone shows when its answer is read.
        with contextlib.suppress(ConnectionError):
            self._agent.sendall(FRAME_HEADER.pack(kind, len(data)) + data)

    def _receive(self, size: int, deadline: float) -> bytes:
        data = b""
        while len(data) < size:
            remaining_s = deadline - time.monotonic()
            if remaining_s <= 0:
                raise TimeoutError
            self._agent.settimeout(remaining_s)
            piece = b""
            with contextlib.suppress(ConnectionError):
                piece = self._agent.recv(size - len(data))
            if not piece:
                raise self._failure("the guest has stopped")
            data += piece
        return data

    def _failure(self, what: str) -> VmError:
        self.stop()
        return VmError(f"{what}\n{self.console()[self._console_checked:]}".rstrip())
