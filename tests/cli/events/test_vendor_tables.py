# SPDX-License-Identifier: GPL-2.0-only
"""Every x86 event that blip lists, against the vendors' tables in Debian's kernel source.

Nothing here shares code with the script that makes blip's tables, except for the download.
"""

import csv
import functools
import json
import re

import pytest

from blipevents.source import EVENTS, kernel_source
from harness import deep

pytestmark = pytest.mark.full  # it downloads that source
# The tables of a stable series stay as they are, and those of sid do not.
every_series = pytest.mark.parametrize("series", ["6.12", deep("newest")])

UNITS = {"cpu_core": "performance", "cpu_atom": "efficiency", "cpu_lowpower": "low-power"}
ID_SUFFIXES = {None: "", "performance": "", "efficiency": "-E", "low-power": "-E-LP"}
VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD"}

# The patterns below are for "TABLE CORE NAME".
# What the vendors have changed or withdrawn since 6.12. The newest tables judge these.
CHANGED_SINCE = [
    r"alderlaken? (efficiency|None) OCR.DEMAND_(DATA_RD|RFO).L3_HIT",
    r"amdzen5 None LS_ANY_FILLS_FROM_SYS.ALL_DRAM_IO",
    r"graniterapids None FRONTEND_RETIRED.LATE_SWPF",
    r"lunarlake \w+ OCR.DEMAND_(DATA_RD|RFO).L3_MISS",
    r"lunarlake efficiency MEM_UOPS_RETIRED.LOAD_LATENCY_GT_(1024|2048)",
    r"lunarlake efficiency TOPDOWN_(FE_BOUND|RETIRING).ALL",
]
# Intel's table forgets their count mask.
LEFT_TO_LIBPFM = [r"bonnell None UOPS_RETIRED.STALL(S|ED_CYCLES)"]
# blip gives these names their architectural codes on every model.
ARCHITECTURAL = {"CPU_CLK_UNHALTED.REF": 0x300, "INST_RETIRED.ANY_P": 0xc0,
                 "BR_INST_RETIRED.ALL_BRANCHES": 0xc4, "BR_MISP_RETIRED.ALL_BRANCHES": 0xc5}
# Events of the fixed counters, as the kernel's driver takes them.
FIXED = {"INST_RETIRED.ANY": 0xc0, "INST_RETIRED.PREC_DIST": 0x100,
         "CPU_CLK_UNHALTED.THREAD": 0x3c, "CPU_CLK_UNHALTED.CORE": 0x3c,
         "CPU_CLK_UNHALTED.THREAD_ANY": 0x20003c, "CPU_CLK_UNHALTED.REF_TSC": 0x300,
         "TOPDOWN.SLOTS": 0x400, "TOPDOWN_BAD_SPECULATION.ALL": 0x73,
         "TOPDOWN_FE_BOUND.ALL": 0x19c, "TOPDOWN_RETIRING.ALL": 0x2c2}
# Where arch/x86/events/intel/core.c allows fewer counters than the vendor.
DRIVER_ALLOWS = {
    r"(sandybridge|jaketown) None L1D_PEND_MISS.FB_FULL": {2},
    r"novalake performance (EXE_RETIRED|IDQ|MEM_INST_RETIRED|UOPS_DECODED|UOPS_DISPATCHED)\..*":
        {0, 1, 2, 3},
    r"novalake efficiency SERIALIZATION.IQ_JEU_SCB": {0},
    r"novalake efficiency SERIALIZATION.NON_C01_MS_SCB": {1},
}
# Models that arch/x86/kernel/cpu/amd.c identifies otherwise than perf's map.
AMD_MODELS = {(0x17, range(0x50, 0x60)): "amdzen1", (0x19, range(0x30, 0x40)): "amdzen3",
              (0x1a, range(0xd0, 0xd8)): "amdzen5"}


def matches(patterns, label):
    return any(re.fullmatch(pattern, label) for pattern in patterns)


def numbers(entry, key):
    return [int(word, 0) for word in entry.get(key, "0").split(",")]


@functools.cache
def published(series):
    """{table: {(core, name): entry}}"""
    tables = {}
    for path in (kernel_source(series) / EVENTS).glob("*/*.json"):
        if path.name.startswith(("uncore", "metricgroups")) or path.name.endswith("-metrics.json"):
            continue
        for entry in json.loads(path.read_bytes()):
            if "EventName" in entry and entry.get("Unit") in (None, *UNITS):
                key = UNITS.get(entry.get("Unit")), entry["EventName"].upper()
                tables.setdefault(path.parent.name, {})[key] = entry
    return tables


@functools.cache
def processors(series):
    """{ID: table}, for the first and last stepping and the two where Cascade Lake starts."""
    found = {}
    with open(kernel_source(series) / EVENTS / "mapfile.csv") as rows:
        for pattern, _, table, _ in list(csv.reader(rows))[1:]:
            vendor, family, rest = pattern.replace("[:xdigit:]", "0-9A-F").split("-", 2)
            for model in range(256):
                by_model = re.fullmatch(rest, f"{model:X}")
                for stepping in [0] if by_model else [0, 4, 5, 15]:
                    if by_model or re.fullmatch(rest, f"{model:X}-{stepping:X}"):
                        name = f"{VENDORS[vendor]}-{int(family):X}-{model:02X}-S{stepping:X}"
                        found.setdefault(name, table)
    for (family, models), table in AMD_MODELS.items():
        found.update({f"AMD-{family:X}-{model:02X}-S0": table for model in models})
    return found


def examples(series):
    """{table: the ID of its first processor}"""
    return {table: name for name, table in reversed(processors(series).items())}


def listing(host, processor, *pattern):
    return host.json("list", "--processor", processor, *pattern)


def is_fixed(entry):
    return entry.get("Counter", "").startswith("Fixed")


def selector_of(entry):
    name = entry["EventName"]
    if name in ARCHITECTURAL or is_fixed(entry):
        return {**FIXED, **ARCHITECTURAL}[name]
    event_high, event = divmod(numbers(entry, "EventCode")[0], 256)
    umask_high, umask = divmod(numbers(entry, "UMask")[0], 256)
    fields = {0: event, 8: umask, 18: int(entry.get("EdgeDetect", 0)),
              21: int(entry.get("AnyThread", 0)), 23: int(entry.get("Invert", 0)),
              24: numbers(entry, "CounterMask")[0], 32: event_high, 40: umask_high}
    return sum(value << shift for shift, value in fields.items())


def obstacle_of(table, entry):
    """A word of the reason why the direct driver must not get the event, or None."""
    selector, name = selector_of(entry), entry["EventName"]
    if numbers(entry, "MSRIndex")[0] or name == "OFFCORE_RESPONSE":
        return "second register"
    if selector >> 40:
        return "filter bits"
    if re.match("sandy|jake|ivy|haswell", table) and 0xd0 <= selector & 0xff <= 0xd3:
        return "sibling"
    if table.startswith("amd") and selector & 0xf000000ff == 3:
        return "pair"
    # Intel allows it counters 0, 2 and 3, and the kernel only counter 1.
    if re.match("skylake|cascade", table) and name == "INST_RETIRED.TOTAL_CYCLES_PS":
        return "no counter"
    return None


def counter_fault(label, entry, got, widest):
    if "Counter" not in entry:
        return got is not None
    if is_fixed(entry) or entry["EventName"] in ARCHITECTURAL:
        return False
    allowed = set(numbers(entry, "Counter"))
    # The code of INST_RETIRED.ANY_P: only its precise form is limited.
    if got is None:
        return allowed != widest and entry["EventName"] != "INST_RETIRED.ANY_PS"
    # Counters beyond the table's own exist only without SMT, and have their own test.
    got = set(got) & widest if len(widest) == 4 else set(got)
    return got != allowed and got not in [counters for pattern, counters in DRIVER_ALLOWS.items()
                                          if re.fullmatch(pattern, label)]


def faults(table, entry, code, label, widest):
    obstacle = obstacle_of(table, entry)
    if int(code["selector"], 16) != selector_of(entry):
        yield f"selector {code['selector']}"
    if int(code["extra"], 16) != numbers(entry, "MSRValue")[0]:
        yield f"second register {code['extra']}"
    if obstacle not in (code["obstacle"] or "") if obstacle else code["obstacle"]:
        yield f"obstacle {code['obstacle']}"
    if not code["obstacle"] and counter_fault(label, entry, code["counters"], widest):
        yield f"counters {code['counters']}"
    if int(entry.get("PEBS", 0)) and not code["precise"]:
        yield "not precise"


def listed_codes(host, processor):
    return {(code["core"], event["name"]): {**code, "precise": event["precise"]}
            for event in listing(host, processor)["events"] for code in event["codes"]}


@every_series
def test_every_event(host, series):
    wrong, count = {}, 0
    for table, entries in published(series).items():
        codes = listed_codes(host, examples(series)[table])
        widest = {core: set(numbers(entry, "Counter")) for (core, name), entry in entries.items()
                  if name == "INST_RETIRED.ANY_P"}
        for (core, name), entry in entries.items():
            label, code = f"{table} {core} {name}", codes.get((core, name))
            found = [*faults(table, entry, code, label, widest.get(core))] if code else "missing"
            excused = LEFT_TO_LIBPFM + CHANGED_SINCE * (series != "newest")
            if found and not matches(excused, label):
                wrong[label] = found
            count += 1
    assert wrong == {}, "after a change in Debian's kernel source, run scripts/event-tables"
    assert count > 15_000


@pytest.mark.deep
def test_every_event_without_smt(host):
    """Only 6.1 still has the column."""
    wrong, widened = {}, 0
    for table, entries in published("6.1").items():
        limits = {}
        for entry in entries.values():
            if "CounterHTOff" in entry and not is_fixed(entry):
                limits.setdefault(selector_of(entry), []).append(numbers(entry, "CounterHTOff"))
        codes = listed_codes(host, examples("newest")[table]) if limits else {}
        for key, code in codes.items():
            upper = {counter for counter in code["counters"] or () if counter > 3}
            known = limits.get(int(code["selector"], 16))
            if not all(upper <= set(counters) for counters in known or ()) or (
                    upper and not known and key in published("newest")[table]):
                wrong[table, key] = code["counters"]
            widened += bool(upper)
    assert wrong == {} and widened > 2500


@every_series
def test_every_processor_has_its_table(host, series):
    # Of AMD's 768 models, those at the borders are enough for the quick run.
    wanted = {name: table for name, table in processors(series).items()
              if series == "newest" or name.startswith("Intel") or name in (
                  "AMD-17-2F-S0", "AMD-17-30-S0", "AMD-17-50-S0", "AMD-19-0F-S0", "AMD-19-10-S0",
                  "AMD-19-30-S0", "AMD-19-60-S0", "AMD-1A-44-S0", "AMD-1A-D0-S0")}
    assert {name: listing(host, name, "cycles")["table"] for name in wanted} == wanted
    assert listing(host, "Intel-6-FE", "cycles")["table"] is None


# The vendor's other names for events of exploration.ini.
SYNONYMS = {
    "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE": ["CPU_CLK_THREAD_UNHALTED.ONE_THREAD_ACTIVE"],
    "IDQ_UOPS_NOT_DELIVERED.CORE": ["IDQ_BUBBLES.CORE"],
}


@every_series
def test_the_built_in_analysis_has_the_vendors_codes(host, series):
    models = set()
    for table, entries in published(series).items():
        for core in {core for core, _ in entries}:
            for smt in "", "-SMT":
                processor = examples(series)[table].rpartition("-S")[0] + ID_SUFFIXES[core] + smt
                planned = host.json("list", "--analysis", "exploration", "--processor", processor)
                models.add(planned["model"])
                for event in planned["events"]:
                    assert event["direct"], (processor, event["name"])
                    names = [event["name"], *SYNONYMS.get(event["name"], ())]
                    assert event["name"].islower() or event["config"] in [
                        selector_of(entries[core, name]) for name in names
                        if (core, name) in entries], (processor, event["name"])
    assert models == {None, "snb", "snb-smt", "skl", "skl-smt", "icl", "grt", "cmt", "glc", "zen4",
                      "zen5"}
