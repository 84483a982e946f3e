# SPDX-License-Identifier: GPL-2.0-only
"""Reads Intel's and AMD's events, and their map of processors, from perf's pmu-events."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

from .source import EVENTS

Entry = dict[str, str]

# The suffix of a table's name, by the unit of its events. Other units are outside the cores.
CORE_UNITS = {"cpu": "", "cpu_core": "", "cpu_atom": "/efficient", "cpu_lowpower": "/low-power"}
VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD"}
FLAG_SHIFTS = {"EdgeDetect": 18, "AnyThread": 21, "Invert": 23, "CounterMask": 24, "Equal": 36}
# By fixed counter: the code of a general counter that counts the same. Every kernel takes these;
# only recent ones also take event 0 with the fixed counter's number in the unit mask.
GENERAL_CODES = {0: 0x00c0, 1: 0x003c, 4: 0x0073, 5: 0x019c, 6: 0x02c2}


@dataclass(frozen=True)
class Event:
    name: str
    selector: int
    counters: Optional[int]  # general ones, a bit for each; None if the vendor names no limit
    counters_without_smt: Optional[int]
    extra: int
    second_register_codes: tuple[int, ...]  # event and unit mask, for each register that it can use
    is_precise: bool


def _numbers(entry: Entry, key: str) -> list[int]:
    return [int(word, 0) for word in entry.get(key, "0").split(",")]


def _counters(entry: Entry, key: str) -> Optional[int]:
    if key not in entry:
        return None
    return 0 if entry[key].startswith("Fixed") else sum(1 << n for n in _numbers(entry, key))


def _fixed_code(entry: Entry) -> int:
    """Old tables number the fixed counters from 1, and some of them have no unit mask."""
    umask = _numbers(entry, "UMask")[0] or int(entry["Counter"].split()[-1])
    if entry["EventName"].endswith(".PREC_DIST"):
        return umask << 8
    return GENERAL_CODES.get(umask - 1, umask << 8)


def _codes(entry: Entry) -> list[int]:
    if entry.get("Counter", "").startswith("Fixed"):
        return [_fixed_code(entry)]
    return [event & 0xff | event >> 8 << 32 | (umask & 0xff) << 8 | umask >> 8 << 40
            for event in _numbers(entry, "EventCode") for umask in _numbers(entry, "UMask")]


def _event(entry: Entry) -> Event:
    codes = _codes(entry)
    flags = sum(_numbers(entry, key)[0] << shift for key, shift in FLAG_SHIFTS.items())
    has_register = _numbers(entry, "MSRIndex")[0] != 0
    return Event(
        name=entry["EventName"].upper(),
        selector=codes[0] | flags,
        counters=_counters(entry, "Counter"),
        counters_without_smt=_counters(entry, "CounterHTOff"),
        extra=_numbers(entry, "MSRValue")[0] if has_register else 0,
        second_register_codes=tuple(code & 0xffff for code in codes if has_register),
        # Only a precise record has a data address.
        is_precise=any(_numbers(entry, "PEBS") + _numbers(entry, "Data_LA")))


def read_tables(source: Path) -> dict[str, list[Event]]:
    tables: dict[str, list[Event]] = {}
    for path in sorted((source / EVENTS).glob("*/*.json")):
        entries = json.loads(path.read_bytes())
        for entry in entries if isinstance(entries, list) else ():
            suffix = CORE_UNITS.get(entry.get("Unit", "cpu"))
            if "EventName" in entry and suffix is not None:
                tables.setdefault(path.parent.name + suffix, []).append(_event(entry))
    return tables


@dataclass
class Processors:
    table: str
    vendor: str
    family: int
    first_model: int
    last_model: int
    first_stepping: int
    last_stepping: int


def read_processors(source: Path) -> Iterator[Processors]:
    """In the order of perf's map, in which the first match holds."""
    for row in csv.DictReader((source / EVENTS / "mapfile.csv").read_text().splitlines()):
        vendor, family, rest = row["Family-model"].split("-", 2)
        pattern = re.compile(rest.replace("[:xdigit:]", "0-9A-F"))
        ranges: list[Processors] = []
        for model in range(256):
            steppings = [stepping for stepping in range(16) if pattern.fullmatch(f"{model:X}")
                         or pattern.fullmatch(f"{model:X}-{stepping:X}")]
            if steppings and ranges and ranges[-1].last_model == model - 1:
                ranges[-1].last_model = model
            elif steppings:
                ranges.append(Processors(row["Filename"], VENDORS[vendor], int(family), model,
                                         model, steppings[0], steppings[-1]))
        yield from ranges
