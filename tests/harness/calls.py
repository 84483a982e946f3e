# SPDX-License-Identifier: GPL-2.0-only
"""Builds the program whose numbers of calls are known, and reads them from a report."""

from .programs import compile_program

LIBRARY = "libcalls.so"
LIBRARY_CALLS = {"shapes::area(int, int)": 11, "shapes::area(double)": 13, "library_leaf": 17}


def calls_program(arch=None):
    """The program and its library, which it also finds beside itself."""
    library = compile_program("calls_library.cc", arch=arch, name=LIBRARY,
                              flags=f"-shared -fPIC -Wl,--as-needed,-soname,{LIBRARY}")
    flags = [library, f"-Wl,-rpath,$ORIGIN:{library.parent}"]
    return compile_program("calls", arch=arch, flags=flags), library


def counted(machine, *args):
    return {row["name"]: row["calls"] for row in machine.report(*args)["rows"]}
