# SPDX-License-Identifier: GPL-2.0-only
"""Commands in a QEMU guest that no other test has touched."""

import contextlib
import functools
import io
import shlex
import threading
from pathlib import Path

import pytest

import blipvm.guest
from blipvm.arch import ARCHES
from blipvm.kernel import METAPACKAGE_INFIXES, Kernel
from blipvm.machine import Spec
from blipvm.root import sysroot

from . import marks
from .machine import Machine, Result
from .programs import compile_program

CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
RATE_LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"
LOCK_DOWN = ("mount -t securityfs none /sys/kernel/security &&"
             " echo confidentiality >/sys/kernel/security/lockdown")

_products = functools.cache(blipvm.guest.products)


class Guest(Machine):
    def __init__(self, directory, *spec, insmod=False, kmod_vars=(), faults=(), packages=(),
                 **spec_options):
        if spec_options.get("pmu"):
            spec_options["arch"] = "x86_64"
        self.spec = Spec(*spec, **spec_options)
        self.arch = self.spec.arch
        self.sysroot = sysroot(ARCHES[self.arch])
        self._directory = directory
        self._guest = blipvm.guest.Guest(self.spec, _products(self.spec, tuple(kmod_vars)), faults)
        if packages:
            self.install(*packages)
        if insmod:
            self.run("insmod blip.ko")

    def program(self, *sources, **options):
        return self.put(compile_program(*sources, arch=self.arch, **options))

    def put(self, path, name=None):
        """Copies a file or directory into the guest and returns its path there."""
        target = blipvm.guest.WORK / (name or Path(path).name)
        self._guest.put({target: Path(path)})
        return target

    def install(self, *packages):
        """Unpacks Debian's packages and their dependencies. Their scripts do not run."""
        self._guest.install(packages)

    def mirror(self, *paths, left_out=()):
        """Copies what the host has at those paths, but for tar's patterns, to the same paths."""
        self._guest.mirror(paths, left_out)

    def load(self, module, parameters=""):
        """Loads one of the kernel's own modules, after those that it needs."""
        for name, content in Kernel(ARCHES[self.arch], self.spec.kernel).modules(module).items():
            self.run(f"cat >{name}.ko && insmod {name}.ko {parameters * (name == module)}",
                     stdin=content)

    def get(self, name):
        """Copies a file or directory out of the guest and returns its path on the host."""
        return self._guest.get(blipvm.guest.WORK / name, self._directory)

    def on_host(self, program):
        """The arguments with which the host, which is quicker, reads a capture of that program."""
        return [self.get("capture.blip"), "--sysroot", self.sysroot,
                "--debug-dir", compile_program(program, arch=self.arch).parent]

    def doctor(self, *args, under="", **options):
        """Its JSON, with checks and sources by their names, and self-tests by their sources."""
        found = self.run(f"{under} blip doctor --format json {' '.join(args)}", **options).json()
        return found | {key: {each.get("name") or each["source"]: each for each in found[key] or ()}
                        for key in ("checks", "sources", "selftests") if key in found}

    def pmu(self, name):
        """What an emulated x86 PMU has seen: accesses, nmis, broken-rules or registers."""
        return self._guest.machine.pmu_report(name)

    def is_running(self):
        return self._guest.machine.is_running()

    @contextlib.contextmanager
    def stalling(self, seconds):
        """Lets the guest run and stalls it in turns, for so long each."""
        done = threading.Event()

        def stall():
            while not done.wait(seconds):
                self._guest.machine.stall(seconds)
        thread = threading.Thread(target=stall)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def close(self):
        try:
            # The kernel may have warned after the last command, or may warn on the unload.
            if self.is_running():
                self.run("rmmod blip", status=None)
                self._guest.check_for_leaks()
        finally:
            self._guest.machine.stop()

    def _execute(self, script, stdin, env, timeout, user=False):
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
        stdout, stderr = io.BytesIO(), io.BytesIO()
        status = self._guest.run(exports + script, stdout.write, stderr.write, timeout,
                                 stdin=stdin, user=user)
        return Result(status, stdout.getvalue(), stderr.getvalue().decode(errors="replace"))


def guest_name(options):
    return "-".join(value if isinstance(value, str) else key if value is True else f"{key}={value}"
                    for key, value in options.items() if key != "packages") or "default"


def guests(*quick, deep=()):
    """Runs a test once for each dictionary of options of its `guest` fixture."""
    return pytest.mark.parametrize("guest", [*quick, *map(marks.deep, deep)], ids=guest_name,
                                   indirect=True)


both_arches = guests({"arch": "arm64", "kernel": "6.1"}, {"arch": "x86_64", "kernel": "6.12"})
every_guest = guests(*({"arch": arch, "kernel": kernel}
                       for arch in ARCHES for kernel in METAPACKAGE_INFIXES))
