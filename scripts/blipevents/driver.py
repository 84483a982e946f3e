# SPDX-License-Identifier: GPL-2.0-only
"""Reads the limits that the kernel's Intel driver puts on event codes."""

import re
from pathlib import Path
from typing import Iterator, NamedTuple

from blipvm.host import VmError

from .source import DRIVER

SECOND_REGISTER = "second-register"
SIBLING = "sibling"

# The driver's lists of constraints and of second registers, and the tables of the cores that
# intel_pmu_init() gives them to.
LISTS = {
    ("gen", ""): "bonnell",
    ("slm", "slm"): "silvermont",
    ("slm", "knl"): "knightslanding",
    ("slm", "glm"): "goldmont goldmontplus",
    ("slm", "tnt"): "elkhartlake snowridgex",
    ("grt", "grt"): "alderlaken alderlake/efficient",
    ("grt", "cmt"): "grandridge sierraforest meteorlake/efficient arrowlake/low-power",
    ("skt", "cmt"): "clearwaterforest lunarlake/efficient arrowlake/efficient "
                    "pantherlake/efficient",
    ("arw", "arw"): "novalake/efficient",
    ("nehalem", "nehalem"): "nehalemep nehalemex",
    ("westmere", "westmere"): "westmereep-dp westmereep-sp westmereex",
    ("snb", "snb"): "sandybridge jaketown",
    ("ivb", "snb"): "ivybridge ivytown",
    ("hsw", "snbep"): "haswell haswellx",
    ("bdw", "snbep"): "broadwell broadwellde broadwellx",
    ("skl", "skl"): "skylake skylakex cascadelakex",
    ("icl", "icl"): "icelake icelakex tigerlake rocketlake",
    ("glc", "glc"): "sapphirerapids emeraldrapids alderlake",
    ("glc", "rwc"): "graniterapids meteorlake",
    ("lnc", "lnc"): "lunarlake arrowlake pantherlake",
    ("pnc", "pnc"): "novalake",
}


class Rule(NamedTuple):
    """Holds for the selectors whose bits under the mask are from first to last."""
    mask: int
    first: int
    last: int
    verdict: str


def _macros(text: str, array: str) -> Iterator[tuple[str, list[str]]]:
    body = re.search(rf"\b{array}\[\][^=;]*=\s*{{(.*?)^}};", text, re.DOTALL | re.MULTILINE)
    if not body:
        raise VmError(f"{DRIVER} has no {array}; mend LISTS in {__file__}")
    for macro, arguments in re.findall(r"^\t(\w+)\((.*?)\),", body[1], re.MULTILINE):
        yield macro, arguments.split(",")


def _constraint(macro: str, numbers: list[int]) -> Rule:
    first, last, counters = numbers[0], numbers[-2], f"{numbers[-1]:x}"
    rules = {
        "INTEL_EVENT_CONSTRAINT": Rule(0xff, first, last, counters),
        "INTEL_EVENT_CONSTRAINT_RANGE": Rule(0xff, first, last, counters),
        "INTEL_UEVENT_CONSTRAINT": Rule(0xffff, first, last, counters),
        "INTEL_UBIT_EVENT_CONSTRAINT": Rule(0xff | first, first, last, counters),
        "INTEL_EXCLEVT_CONSTRAINT": Rule(0xff, first, last, SIBLING),
    }
    if macro not in rules:
        raise VmError(f"{DRIVER} has a new kind of constraint, {macro}; add it to {__file__}")
    return rules[macro]


def read_limits(source: Path, table: str) -> tuple[list[Rule], set[int]]:
    """The constraints, of which the first match holds, and the codes with a second register."""
    lists = [lists for lists, tables in LISTS.items() if table in tables.split()]
    if not lists:
        raise VmError(f"{table} is new; add it to LISTS in {__file__}")
    constraints, registers = lists[0]
    text = (source / DRIVER).read_text()
    rules = [_constraint(macro, [int(argument, 0) for argument in arguments])
             for macro, arguments in _macros(text, f"intel_{constraints}_event_constraints")
             if not macro.startswith(("FIXED_", "METRIC_"))]
    macros = _macros(text, f"intel_{registers}_extra_regs") if registers else ()
    return rules, {int(arguments[0], 0) for _, arguments in macros}
