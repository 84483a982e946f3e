# SPDX-License-Identifier: GPL-2.0-only
"""blip with little memory and CPU time, for files that are made to take a lot of both."""

MEMORY_MIB = 256
CPU_S = 5


def capped(host, *args, **options):
    limits = ["prlimit", f"--as={MEMORY_MIB << 20}", f"--cpu={CPU_S}", "--core=0"]
    return host.run([*limits, host.binary, *args], **options)
