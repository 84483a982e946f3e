# SPDX-License-Identifier: GPL-2.0-only
"""Runs the host's tools, and keeps a cache that several checkouts can use at once."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "blip-dev"
# An outer make's variables and job server are meant for the host's build.
OUTER_MAKE = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "CC", "CFLAGS", "CPPFLAGS", "LDFLAGS")


class VmError(Exception):
    """A guest could not be prepared, or misbehaved."""


def say(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def tool(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise VmError(f"{name} is not installed; run scripts/deps vm")
    return path


def run(*argv: object, cwd: Optional[Path] = None, env: Optional[Mapping[str, str]] = None,
        stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    words = [str(word) for word in argv]
    done = subprocess.run([tool(words[0]), *words[1:]], cwd=cwd, env=env, input=stdin,
                          capture_output=True)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise VmError(f"this command failed: {shlex.join(words)}\n{output}")
    return done


def run_make(*arguments: str, env: Mapping[str, str] = {}) -> str:
    """Runs make on every CPU, and returns its warnings."""
    inherited = {key: value for key, value in os.environ.items() if key not in OUTER_MAKE}
    done = run("make", "-s", f"-j{len(os.sched_getaffinity(0))}", *arguments, cwd=SOURCE,
               env={**inherited, **env})
    return done.stderr.decode(errors="replace")


def digest(*inputs: object) -> str:
    """A short hash of the inputs of a cached result. A path stands for its file's content."""
    state = hashlib.sha256()
    for item in inputs:
        state.update(item.read_bytes() if isinstance(item, Path) else repr(item).encode())
    return state.hexdigest()[:12]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(directory: Path, fill: Callable[[Path], None]) -> Path:
    """Returns the directory, after one process has filled it to the end."""
    done = directory / ".done"
    with locked(directory):
        if not done.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
        done.touch()
    return directory
