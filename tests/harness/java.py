# SPDX-License-Identifier: GPL-2.0-only
"""Finds JDKs, compiles the Java test program, and checks recorded calls against class files."""

import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from blipvm.build import BUILD
from blipvm.host import SOURCE, cached, digest, run
from harness.programs import PROGRAMS, compile_program, from_conda, require

WORK = PROGRAMS / "runtimes/java/Work.java"
STUB = re.compile("Blob|_blob|_Java|Runtime|barrier|adapters|chunks|arraycopy")


def jdk(version):
    """Its directory. Debian's is called 17 here, whichever it is."""
    if version == 17:
        return Path(require("javac")).resolve().parents[1]
    return from_conda(f"openjdk-{version}", "java").resolve().parents[1]


def work_classes():
    home = SOURCE / BUILD / "programs" / digest(["javac"], WORK)
    javac = jdk(17) / "bin/javac"
    return cached(home, lambda home: run(javac, "--release", "17", "-d", home, WORK))


def native_library(arch=None):
    include = jdk(17) / "include"
    return compile_program("runtimes/java/native_calls", arch=arch, name="libnative_calls.so",
                           flags=f"-shared -fPIC -I{include} -I{include}/linux")


def work_command(home, options, ms, *cases):
    return [home / "bin/java", *options.split(), "-cp", work_classes(),
            f"-Dlibrary={native_library()}", "Work", ms, *cases]


def name_of(frame):
    return re.sub(r" \(\S+:\d+\)$", "", frame)


def without_lines(stacks):
    plain = Counter()
    for stack, count in stacks.items():
        plain[tuple(map(name_of, stack))] += count
    return plain


def under(stacks, *calls):
    """The stacks that have these frames in a row."""
    return Counter({stack: count for stack, count in stacks.items()
                    if any(stack[at:at + len(calls)] == calls for at in range(len(stack)))})


def quality(stacks):
    """The shares of whole stacks and of named frames, among those that have Java's frames."""
    whole = named = samples = frames = 0
    for stack, count in without_lines(stacks).items():
        unnamed = sum(frame in ("Interpreter", "[jit]") for frame in stack)
        known = sum(place_of(frame) is not None for frame in stack)
        # A stack that is cut in a stub has lost its Java frames.
        if unnamed or known or STUB.search("".join(stack[2:3])):
            samples += count
            whole += count * (stack[1] != "[truncated]")
            frames += count * (known + unnamed)
            named += count * known
    return whole / samples, named / frames


def place_of(frame):
    """(class, method, line) of a Java frame of a folded stack with lines, or None."""
    found = re.fullmatch(r"([\w.$]+)\.([\w$<>]+)(?:\([^)]*\))?(?: \(\S+:(\d+)\))?", frame)
    return found and (found[1], found[2], int(found[3] or 0))


def calls_in(listing):
    """From javap's listing, the names of the methods that each (class, method, line) calls."""
    calls = defaultdict(set)
    for owner, members in re.findall(r"^[\w -]*(?:class|interface) ([\w.$]+).*?\{$(.*?)^\}",
                                     listing, re.M | re.S):
        for member in re.split(r"^  (?=\S)", members, flags=re.M):
            if "Code:" not in member:
                continue
            name = re.match(r"(?:[^(\n]*?([\w.$]+)\()?", member)[1] or "<clinit>"
            name = "<init>" if name == owner else name
            starts = sorted((int(at), int(line))
                            for line, at in re.findall(r"line (\d+): (\d+)", member))
            for at, callee in re.findall(r'(\d+): invoke.*?([\w$<>]+)"?:\(', member):
                line = [0, *(line for start, line in starts if start <= int(at))][-1]
                calls[owner, name, line].add(callee)
            calls[owner, name, None] = set()
    return calls


def calls_not_made(stacks, home, class_path="."):
    """Counts the samples of each call between Java methods that the caller's line does not make."""
    pairs = Counter()
    for stack, count in stacks.items():
        places = list(map(place_of, stack))
        for pair in set(zip(places, places[1:])):
            pairs[pair] += count
    pairs = {pair: count for pair, count in pairs.items() if all(pair)}
    owners = {caller[0] for caller, _ in pairs if not re.search(r"\$\$|\$[DB]?MH$", caller[0])}
    # It fails for classes that were made at run time, and lists the others.
    javap = [home / "bin/javap", "-p", "-c", "-l", "-cp", class_path, *owners]
    calls = calls_in(subprocess.run(javap, capture_output=True, text=True).stdout)
    # What a method handle calls is data, not code.
    return Counter({(caller, callee): count for (caller, callee), count in pairs.items()
                    if (*caller[:2], None) in calls and callee[1] not in calls[caller]
                    and not any(owner.startswith("java.lang.invoke.")
                                for owner in (caller[0], callee[0]))})
