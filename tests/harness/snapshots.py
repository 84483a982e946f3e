# SPDX-License-Identifier: GPL-2.0-only
"""Reads the stack bytes of a capture, and looks in them for the secret of stacks/secrets.c."""

import collections
import re

SECRET = "s3cr3t!"
# The loader reads the ends of each variable into vector registers, which it may save in a frame.
PADDED = SECRET.center(512, "x")
ENVIRONMENT = {"SECRET": PADDED}

Snapshot = collections.namedtuple("Snapshot", "text bytes")


def snapshots(machine, *args):
    """Of each sample. Its bytes are those of its extents, and of its chain of return addresses."""
    script = machine.blip("export", "--format=script", "--raw-stacks", *args).stdout
    for text in script.split("\n\n"):
        chain = "".join(re.findall(r"^# user_chain (.*)", text, re.M)).split()
        yield Snapshot(text, bytes.fromhex("".join(re.findall(r"^# 0x\w+: (.*)", text, re.M)))
                       + b"".join(int(word, 16).to_bytes(8, "little") for word in chain))


def assert_no_secret(taken, inside="work", at_least=10):
    """A piece counts too, since an address in a chain has only eight bytes."""
    __tracebackhide__ = True
    taken = list(taken)
    assert sum(f" {inside}" in snapshot.text for snapshot in taken) >= at_least
    leaks = [snapshot.text[:1500] for snapshot in taken
             if any(piece in snapshot.bytes for piece in (b"s3cr3t", b"3t!s3c"))]
    assert not leaks, f"{len(leaks)} of {len(taken)} hold the secret:\n{leaks[0]}"
