# SPDX-License-Identifier: GPL-2.0-only
"""Builds blip for a QEMU guest and runs COMMAND there as root, without a network.

The working directory holds the copied files and blip.ko, not yet loaded. Standard output is
COMMAND's alone. The exit status is COMMAND's, or 125 after a kernel warning, a panic or a hang.

The kernels are Debian 12's 6.1 and 6.12, the newest of any Debian suite, and a debug kernel with
KASAN, UBSAN, lockdep and kmemleak, which is built on first use. On that one a leak fails too.
"""

import argparse
import os
import shlex
import signal
import sys
from pathlib import Path
from textwrap import indent
from typing import BinaryIO, Callable

from .arch import ARCHES
from .build import compiler
from .guest import WORK, Guest, products
from .host import VmError, say
from .kernel import KERNELS, Kernel
from .machine import Sink, Spec
from .pmu_faults import HELP, PROCESSORS, device_options
from .root import sysroot

EXIT_GUEST_FAILED = 125
PRINTABLE: dict[str, Callable[[Spec], object]] = {
    "sysroot": lambda spec: sysroot(ARCHES[spec.arch]),
    "kdir": lambda spec: Kernel(ARCHES[spec.arch], spec.kernel).headers,
    "cc": lambda spec: shlex.join(compiler(ARCHES[spec.arch])),
}


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _readable(text: str) -> Path:
    if not os.access(text, os.R_OK):
        raise argparse.ArgumentTypeError(f"cannot read '{text}'")
    return Path(os.path.abspath(text))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/vm", usage="%(prog)s [OPTIONS] -- COMMAND...",
                                     description=__doc__, allow_abbrev=False,
                                     epilog=f"faults of the PMU:\n{indent(HELP, '  ')}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    option = parser.add_argument
    option("--arch", choices=ARCHES, default=Spec.arch, help="default: %(default)s")
    option("--kernel", choices=KERNELS, default=Spec.kernel, help="default: %(default)s")
    option("--cpus", type=_positive, default=Spec.cpus, metavar="N", help="default: %(default)s")
    option("--exact", action="store_true", help="one instruction is one cycle and one nanosecond")
    option("--stock", action="store_true",
           help="leave the arm64 PMU to the kernel's driver, and the NMI watchdog on")
    option("--pmu", choices=PROCESSORS, default="", help="give an x86-64 guest this one's PMU")
    option("--pmu-fault", action="append", default=[], metavar="NAME=VALUE", help="see below")
    option("--pmu-counts", action="store_true",
           help="afterwards, say how many register accesses and NMIs the PMU has seen")
    option("--copy", type=_readable, action="append", default=[], metavar="FILE",
           help="copy a file or directory into the working directory")
    option("--package", action="append", default=[], metavar="NAME",
           help="unpack a Debian 12 package and its dependencies, without running their scripts")
    option("--copy-out", type=Path, action="append", default=[], metavar="FILE",
           help="afterwards, copy a file or directory of the guest into the current directory")
    option("--user", action="store_true", help="run COMMAND as an ordinary user")
    option("--append", default="", metavar="ARGS", help="more kernel arguments")
    option("--cpu-model", default="", metavar="MODEL", help="QEMU's -cpu")
    option("--kmod-var", action="append", default=[], metavar="NAME=VALUE",
           help="build blip.ko with this make variable")
    option("--timeout", type=_positive, default=600, metavar="SECONDS",
           help="when COMMAND counts as hung; default: %(default)s")
    option("--print", choices=PRINTABLE,
           help="run nothing; print the guest's root on the host, kernel tree or C compiler")
    option("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.command[:1] == ["--"]:
        del args.command[0]
    if bool(args.command) == bool(args.print):
        parser.error("give either a command, as in 'scripts/vm -- uname -a', or --print")
    if args.pmu and args.arch != "x86_64":
        parser.error("--pmu needs --arch x86_64; an arm64 guest has its PMU anyway")
    if (args.arch, args.kernel, args.exact, args.pmu) == ("x86_64", "6.1", True, "") \
            and args.cpus > 1:
        parser.error("on Debian's QEMU, an exact x86-64 guest with Linux 6.1 and several CPUs "
                     "hangs as it boots; add --pmu, or choose a newer --kernel")
    if (args.pmu_fault or args.pmu_counts) and not args.pmu:
        parser.error("--pmu-fault and --pmu-counts need --pmu")
    try:
        device_options(args.pmu_fault)
    except ValueError as error:
        parser.error(f"argument --pmu-fault: {error}")
    return args


def _passing_to(stream: BinaryIO) -> Sink:
    return lambda data: (stream.write(data), stream.flush())


def _run(spec: Spec, args: argparse.Namespace) -> int:
    copies = {WORK / path.name: path for path in args.copy}
    guest = Guest(spec, products(spec, args.kmod_var) | copies, args.pmu_fault)
    try:
        if args.package:
            guest.install(args.package)
        status = guest.run(f"exec {shlex.join(args.command)}", _passing_to(sys.stdout.buffer),
                           _passing_to(sys.stderr.buffer), args.timeout, user=args.user)
        if args.pmu_counts:
            say(f"{guest.machine.pmu_report('accesses')} register accesses, "
                f"{guest.machine.pmu_report('nmis')} NMIs")
        for path in args.copy_out:
            guest.get(WORK / path, Path.cwd())
        guest.check_for_leaks()
        return status
    finally:
        guest.machine.stop()


def main() -> int:
    args = _parse()
    spec = Spec(args.arch, args.kernel, args.cpus, args.exact, args.stock, args.cpu_model,
                args.append, args.pmu)
    try:
        if args.print:
            print(PRINTABLE[args.print](spec))
            return 0
        return _run(spec, args)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (VmError, OSError) as error:
        say(str(error))
        return EXIT_GUEST_FAILED
