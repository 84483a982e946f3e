# SPDX-License-Identifier: GPL-2.0-only
"""Compiles the programs that tests profile, once for each source, compiler and set of flags."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from blipvm.arch import ARCHES
from blipvm.build import BUILD, compiler
from blipvm.host import CACHE, SOURCE, cached, digest, run

PROGRAMS = SOURCE / "tests/programs"
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".f90": "gfortran",
             ".rs": "rustc"}


def require(program):
    """The path of a program that a machine may lack; the test is skipped there."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def from_conda(directory, program):
    """A program that scripts/deps takes from conda-forge; the test is skipped without it."""
    path = CACHE / directory / "bin" / program
    return path if path.exists() else pytest.skip(f"conda-forge's {directory} is not installed")


def compile_program(*sources, flags="", cc=None, arch=None, name=None):
    """Returns the path of the result, which tests share: copy it before changing it."""
    paths = [PROGRAMS / source for source in sources]
    paths = [path if path.suffix else path.with_suffix(".c") for path in paths]
    cc = cc or COMPILERS[paths[0].suffix]
    command = compiler(ARCHES[arch], cc) if arch else [cc]
    require(command[0])
    if cc == "rustc":
        command += ["-g"]
    else:
        command += ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{SOURCE / 'include'}"]
    flags = shlex.split(flags) if isinstance(flags, str) else list(map(str, flags))
    command += [*map(str, paths), *flags, "-o", name or paths[0].stem]

    headers = sorted([*PROGRAMS.rglob("*.h"), *(SOURCE / "include").rglob("*.h")])
    inputs = [Path(flag) for flag in flags if flag.startswith("/") and Path(flag).is_file()]
    home = SOURCE / BUILD / "programs" / digest(command, *paths, *headers, *inputs)
    return cached(home, lambda home: run(*command, cwd=home)) / command[-1]


def bare_32_bit_program(source, arch):
    """For the 32-bit relative of an architecture, without a C library."""
    target = "armv7" if arch == "arm64" else "i386"
    return compile_program(source, cc="clang", flags=f"--target={target}-linux-gnueabi -nostdlib "
                                                     f"-static --ld-path={require('ld.lld')}")


def i386_program(*sources):
    """It runs on the cross compiler's own C library, so the host needs none of 32 bits."""
    libraries = "/usr/i686-linux-gnu/lib"
    return compile_program(*sources, cc="i686-linux-gnu-gcc",
                           flags=f"-Wl,-rpath,{libraries},-I,{libraries}/ld-linux.so.2")


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout.decode())
    return found and found[1]


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)
