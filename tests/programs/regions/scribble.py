# SPDX-License-Identifier: GPL-2.0-only
"""Hands the recording that launched it what a program with a stray pointer might."""

import fcntl
import mmap
import os
import random
import socket
import struct
import subprocess

HEADER_SIZE, SLOT_SIZE, SLOTS = 128, 128, 8192
SIZE = HEADER_SIZE + SLOTS * SLOT_SIZE
HEAD_OFFSET = 64
noise = random.Random(1)


def let_the_collector_read():
    """It takes all offers and reads all queues before it answers."""
    subprocess.run(["blip", "control", "mark"], check=True)


def offer(fd):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
        channel.connect(f"\0blip/regions/{os.environ['BLIP_REGIONS']}")
        socket.send_fds(channel, [b"q"], [fd])


def queue(size=SIZE, seals=fcntl.F_SEAL_SHRINK):
    fd = os.memfd_create("queue", os.MFD_ALLOW_SEALING)
    os.write(fd, struct.pack("II", 1, os.getpid()))
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    offer(fd)
    return fd


offer(os.pipe()[0])
queue(size=4096)
shrinking = queue(seals=0)
memory = mmap.mmap(queue(), SIZE)
let_the_collector_read()
os.ftruncate(shrinking, 0)
memory[12:] = noise.randbytes(SIZE - 12)
for position in range(SLOTS):
    struct.pack_into("QQII", memory, HEADER_SIZE + position * SLOT_SIZE, position + 1,
                     noise.getrandbits(64), noise.getrandbits(noise.choice([2, 32])),
                     noise.randrange(12))
struct.pack_into("Q", memory, HEAD_OFFSET, 2**63)
let_the_collector_read()
