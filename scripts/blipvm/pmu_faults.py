# SPDX-License-Identifier: GPL-2.0-only
"""Turns the NAME=VALUE of --pmu-fault into options of the emulated x86 PMU."""

import re
from typing import Sequence

PROCESSORS = ("icelake", "skylake", "zen4", "zen6")
# Name: least, most and default.
NUMBERS = {
    "skid": (1, 10**6, 1),
    "late": (0, 10**8, 0),
    "access-ns": (0, 10**6, 0),
    "cold": (0, 10**6, 0),
    "discarded": (0, 99, 10),
    "invalid": (0, 10**6, 0),
}
# Of enum model_defect.
DEFECTS = {"not-counting": 3, "no-interrupt": 4, "firmware": 5, "no-ibs-interrupt": 6}
MOST_LIMITS = 12
RAW_CODE = re.compile(r"r([0-9a-f]{1,9})")

HELP = """\
skid=N             an NMI finds the Nth instruction after the one that caused it (default 1)
late=N             one NMI in four comes up to N instructions later still
access-ns=N        each register access takes N ns, in which nothing is counted, as under KVM
cold=N             in the first N NMIs each access takes 10 microseconds more, as with cold caches
filter=EVENT       a raw code such as r003c, or fixed0 to fixed3, counts nothing, as under KVM
only=EVENT:MASK    a raw code counts on these counters alone, as in r00c4:0x3
discarded=PERCENT  of the ops that IBS tags, those that do not retire (default 10)
invalid=N          one IBS sample in N has no address
defect=NAME        not-counting, no-interrupt, no-ibs-interrupt, or firmware (it uses a counter)
"""


def _limit(event: str, counters: int) -> str:
    if re.fullmatch(r"fixed[0-3]", event):
        return f"0:{int(event[-1]) + 1}:{counters:x}"
    if not RAW_CODE.fullmatch(event):
        raise ValueError(f"'{event}' is neither a raw code such as r003c, nor fixed0 to fixed3")
    code = int(event[1:], 16)
    return f"{code >> 32 << 8 | code & 0xff:x}:{code >> 8 & 0xff:x}:{counters:x}"


def _number(name: str, text: str) -> int:
    least, most, _ = NUMBERS[name]
    if not text.isdecimal() or not least <= int(text) <= most:
        raise ValueError(f"{name} takes a whole number from {least} to {most}, not '{text}'")
    return int(text)


def device_options(faults: Sequence[str]) -> list[str]:
    """QEMU's arguments for these faults. Raises ValueError with the cause."""
    options: dict[str, object] = {name: default for name, (_, _, default) in NUMBERS.items()}
    limits = []
    for name, _, value in (fault.partition("=") for fault in faults):
        if name in NUMBERS:
            options[name] = _number(name, value)
        elif name == "defect" and value in DEFECTS:
            options[name] = DEFECTS[value]
        elif name == "filter":
            limits.append(_limit(value, 0))
        elif name == "only" and (match := re.fullmatch(r"(\w+):0x([0-9a-f]{1,2})", value)):
            limits.append(_limit(match[1], int(match[2], 16)))
        else:
            raise ValueError(f"'{name}={value}' is none of these faults:\n{HELP}")
    if len(limits) > MOST_LIMITS:
        raise ValueError(f"filter and only can be given {MOST_LIMITS} times at most")
    options["limits"] = " ".join(limits)
    return [word for name, value in options.items()
            for word in ("-global", f"blip-pmu.{name}={value}")]
