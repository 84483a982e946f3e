# SPDX-License-Identifier: GPL-2.0-only
"""The constants of include/blip/abi.h, and recordings through the program abi_record.c."""

from collections import Counter

from .programs import bare_32_bit_program

USER, KERNEL, PRECISE, DITHER, CYCLES = (1 << bit for bit in range(5))
CHILDREN, IDLE, KERNEL_CHAIN, USER_CHAIN = (1 << bit for bit in range(4))
WHOLE, CUT_REQUEST, CUT_LIMIT, CUT_RING, CUT_FAULT, CUT_UNKNOWN_TOP = range(6)
(NO_PMU, UNKNOWN_PMU, KERNEL_OWNS, PERF_OWNS, FIRMWARE_OWNS, BLIP_OWNS, NOT_COUNTING, NO_INTERRUPT,
 NO_EVENT, NO_COUNTER, NOT_PRECISE, BAD_PERIOD, LOCKDOWN, RING_MEMORY, KVM_OWNS) = range(1, 16)
WHOLE_STACK = 0xffffffff
MIB = 1 << 20

HW_CYCLES, HW_INSTRUCTIONS = (0, 0), (0, 1)
CPU_CLOCK, PAGE_FAULTS, CONTEXT_SWITCHES = (1, 0), (1, 2), (1, 3)
ARM_CYCLES, ARM_INSTRUCTIONS = (4, 0x11), (4, 0x08)
CYCLE_COUNTER = 1 << 32


def event(code, period=0, frequency=0, flags=USER | KERNEL, counters=2**64 - 1):
    return f"event={code[0]}:{code[1]}:{period}:{frequency}:{flags}:{counters}"


def with_counters(result):
    return {key: Counter({int(number): count for number, count in value.items()})
            if isinstance(value, dict) else value for key, value in result.items()}


def record(guest, source, command, *events, prefix="", timeout=300, **options):
    """The first event's figures are also at the top level."""
    if "follow" in options:
        options["command"] = options.pop("follow")
    words = [*events, *(f"{key}={value}" for key, value in options.items())]
    result = guest.run(f"{prefix} ./abi_record {source} {' '.join(words)} -- {command}",
                       timeout=timeout).json()
    if "events" in result:
        result["events"] = [with_counters(one) for one in result["events"]]
        result = {**with_counters(result), **result["events"][0]}
    return result


def target(guest):
    flags = "-fno-omit-frame-pointer -fno-stack-clash-protection"
    return guest.program("module/target", flags=flags)


def prepare(guest, parameters="", load=True):
    guest.program("module/abi_record")
    target(guest)
    if load:
        guest.run(f"insmod blip.ko {parameters}")
    return guest


def usual(histogram):
    return histogram.most_common(1)[0][0]


def spin32(guest):
    """Puts a 32-bit program into the guest, and returns the number of its register set."""
    guest.put(bare_32_bit_program("module/spin32", guest.arch))
    return 4 if guest.arch == "arm64" else 3
