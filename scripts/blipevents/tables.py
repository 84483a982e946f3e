# SPDX-License-Identifier: GPL-2.0-only
"""Rewrites user/event/tables/ from the newest kernel source in Debian's sid and experimental."""

import argparse
import sys
from pathlib import Path
from typing import Iterable, Iterator, Optional

from blipvm.host import SOURCE, VmError

from .driver import SECOND_REGISTER, Rule, read_limits
from .source import DRIVER, EVENTS, kernel_source
from .vendor import Event, Processors, read_processors, read_tables

OUTPUT = SOURCE / "user/event/tables"
# Later kernels dropped two columns: the counters without SMT, and from Ice Lake on the PEBS marks.
OLDER_SERIES = ("6.1", "6.12")
COUNTERS_WITH_SMT = 0xf
# perf's map gives these models a later core than arch/x86/kernel/cpu/amd.c does.
MAP_CORRECTIONS = [
    Processors("amdzen1", "AMD", 0x17, 0x50, 0x5f, 0, 0xf),
    Processors("amdzen3", "AMD", 0x19, 0x30, 0x3f, 0, 0xf),
    Processors("amdzen5", "AMD", 0x1a, 0xd0, 0xd7, 0, 0xf),
]
# Intel's table has no count mask for these, so that they would count all uops. libpfm has them.
LEFT_OUT = {"bonnell": ("UOPS_RETIRED.STALLED_CYCLES", "UOPS_RETIRED.STALLS")}

HEAD = """\
# SPDX-License-Identifier: GPL-2.0-only
# {job}
# Made by scripts/event-tables: do not edit. Numbers are hexadecimal.
"""
PROCESSORS_HEAD = HEAD.format(job="Which table of events an x86 processor has.") + """\
# From {events}/mapfile.csv in Debian's {newest},
# after the models that the kernel itself identifies otherwise.
#
# TABLE VENDOR FAMILY FIRST_MODEL LAST_MODEL FIRST_STEPPING LAST_STEPPING; the first match holds.
"""
EVENTS_HEAD = HEAD.format(job="The events of Intel's and AMD's cores.") + """\
# The facts are those that Intel and AMD publish, from {events} in
# Debian's {newest}. The counters without SMT and some precise marks are from
# {older}.
#
# [TABLE...] heads the events that just those tables have.
# NAME SELECTOR COUNTERS [SECOND_REGISTER] [p]
# COUNTERS has a bit for each general counter, or is * for all. p marks a precise event.
"""
RULES_HEAD = HEAD.format(job="Limits on Intel's event codes, named or not.") + """\
# From {driver} and the vendor's tables in Debian's {newest}.
#
# [TABLE...] heads the rules of those tables, of which the first match holds.
# MASK FIRST LAST VERDICT: for selectors whose bits under MASK are from FIRST to LAST.
# VERDICT has a bit for each general counter, or says why only the kernel can count the event.
"""


def _counters(event: Event, older: list[Event]) -> Optional[int]:
    """Counters 4 to 7 of the cores before Ice Lake exist only without SMT: one mask serves both."""
    masks = [old.counters_without_smt for old in older if old.counters_without_smt]
    if event.counters != COUNTERS_WITH_SMT or not masks:
        return event.counters
    return COUNTERS_WITH_SMT | min(masks)


def _event_lines(events: list[Event], older: list[Event]) -> Iterator[str]:
    precise = {event.name for event in events + older if event.is_precise}
    by_selector: dict[int, list[Event]] = {}
    for event in older:
        by_selector.setdefault(event.selector, []).append(event)
    for event in events:
        counters = _counters(event, by_selector.get(event.selector, []))
        words = [event.name, f"{event.selector:x}", "*" if counters is None else f"{counters:x}"]
        words += [f"{event.extra:x}"] if event.extra else []
        words += ["p"] if event.name in precise else []
        yield " ".join(words)


def _rule_lines(source: Path, table: str, events: list[Event]) -> tuple[str, ...]:
    constraints, codes = read_limits(source, table)
    codes |= {code for event in events for code in event.second_register_codes}
    registers = [Rule(0xffff, code, code, SECOND_REGISTER) for code in sorted(codes)]
    return tuple(f"{rule.mask:x} {rule.first:x} {rule.last:x} {rule.verdict}"
                 for rule in registers + constraints)


def _sections(sections: Iterable[tuple[list[str], Iterable[str]]]) -> str:
    return "".join(f"\n[{' '.join(tables)}]\n" + "".join(f"{line}\n" for line in lines)
                   for tables, lines in sorted(sections, key=lambda section: section[0]))


def _events_text(tables: dict[str, list[Event]], older: list[dict[str, list[Event]]]) -> str:
    owners: dict[str, list[str]] = {}
    for table, events in sorted(tables.items()):
        kept = [event for event in events if event.name not in LEFT_OUT.get(table, ())]
        for line in _event_lines(kept, [event for old in older for event in old.get(table, ())]):
            owners.setdefault(line, []).append(table)
    lines: dict[tuple[str, ...], list[str]] = {}
    for line, names in sorted(owners.items()):
        lines.setdefault(tuple(names), []).append(line)
    return _sections((list(names), section) for names, section in lines.items())


def _rules_text(source: Path, tables: dict[str, list[Event]], intel: set[str]) -> str:
    owners: dict[tuple[str, ...], list[str]] = {}
    for table, events in sorted(tables.items()):
        if table.partition("/")[0] in intel:
            owners.setdefault(_rule_lines(source, table, events), []).append(table)
    return _sections((names, lines) for lines, names in owners.items() if lines)


def _write() -> None:
    newest = kernel_source("newest")
    older = [kernel_source(series) for series in OLDER_SERIES]
    tables, processors = read_tables(newest), [*MAP_CORRECTIONS, *read_processors(newest)]
    texts = {
        "processors.txt": PROCESSORS_HEAD + "".join(
            f"{p.table} {p.vendor} {p.family:x} {p.first_model:x} {p.last_model:x} "
            f"{p.first_stepping:x} {p.last_stepping:x}\n" for p in processors),
        "events.txt": EVENTS_HEAD + _events_text(tables, [read_tables(old) for old in older]),
        "rules.txt": RULES_HEAD + _rules_text(
            newest, tables, {p.table for p in processors if p.vendor == "Intel"}),
    }
    for name, text in texts.items():
        (OUTPUT / name).write_text(text.format(
            events=EVENTS, driver=DRIVER, newest=newest.name,
            older=" and ".join(old.name for old in older)))


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        _write()
    except VmError as error:
        print(f"event-tables: {error}", file=sys.stderr)
        return 1
    return 0
