# SPDX-License-Identifier: GPL-2.0-only
"""Each flaw is provoked, its remedy is taken from the report, and following it helps."""

import os
import re
import shutil

import pytest

from harness import build_id, needs_root
from harness.forge import BASE, JIT_BASE, PID, PROCESS_START_NS, Forge, address_of
from harness.other_tools import perf_record
from harness.recording import STEPS, finish_pipe, start_recording_to_pipe
from harness.remedies import alternative_with, alternatives, caveat, flaw, options
from harness.stacks import NO_UNWIND_TABLES

SITUATIONS = "stacks/situations.c"
FRAME_POINTERS = "-fno-omit-frame-pointer"


def test_a_slow_reader_of_a_pipe_is_no_slow_disk(host):
    said = finish_pipe(host, *start_recording_to_pipe(host, None, "noise=250"))
    before = flaw(host, "lost")
    assert before["cause"] == "disk_slow" and before["remedy"] in said
    assert alternatives(before["remedy"])[0] == "record to a file"
    assert "disk" not in before["explanation"] + before["remedy"]
    assert "--buffer-size" not in said
    host.blip("record", "--call-graph=raw", "--", host.program(STEPS), "noise=250")
    assert flaw(host, "lost")["share"] < before["share"] / 2


def cut(host, program, record_options, *args):
    host.blip("record", "--source", "driverless", *record_options, "--", program, *args, 30)
    return flaw(host, "cut")


@pytest.mark.parametrize("situation, given, cause, words", [
    ("signalled", "--stack-size 64", "stack_size", "--stack-size"),
    ("signalled", "--call-graph raw,64", "stack_size", "--call-graph raw,"),
    ("signalled", "--call-graph unwind,64", "stack_size", "--call-graph unwind,"),
    ("signalled_aside", "-g", "other_stack", "frame pointers"),
    ("untouched", "--call-graph raw", "fault", "frame pointers")])
def test_cut_stacks(host, situation, given, cause, words):
    program = host.program(SITUATIONS, flags=FRAME_POINTERS)
    before = cut(host, program, given.split(), situation)
    assert before["cause"] == cause and before["share"] > 0.7
    assert "swap" not in before["remedy"]
    followed = given.split() + options(alternative_with(before["remedy"], words))
    assert cut(host, program, followed, situation)["share"] < 0.1
    assert sum(count for stack, count in host.folded().items() if "main" in stack) > 60


def test_code_without_unwind_tables(host):
    flags = f"-s {NO_UNWIND_TABLES} -fomit-frame-pointer"
    program = host.program(SITUATIONS, flags=flags)
    before = cut(host, program, ["-g"], "endless")
    assert (before["cause"], before["module"]) == ("no_rule", program.name)
    rebuilt = host.program(SITUATIONS, flags=f"{flags} {before['remedy'].split()[-1]}")
    assert cut(host, rebuilt, ["-g"], "endless")["share"] < 0.1 < 0.7 < before["share"]


def test_generated_code_is_not_told_to_be_rebuilt(host):
    before = cut(host, host.program(SITUATIONS), ["-g"], "bare_jit")
    assert before["cause"] == "jit_frame_pointer" and "keep frame pointers" in before["remedy"]
    assert cut(host, host.program(SITUATIONS), ["-g"], "jit_caller")["share"] < 0.1


def forge_run(host, program, machine="box"):
    """Returns the program's copy, whose 50 samples are in `heavy`."""
    copy = host.dir / "bin" / "app"
    copy.parent.mkdir()
    shutil.copy(program, copy)
    ip = BASE + address_of(host.program("ratio"), "heavy")
    Forge(host=machine).map(copy).samples(50, mode=0, ip=ip).write(host.dir / "capture.blip")
    return copy


def test_a_stripped_binary(host):
    program = host.program("ratio")
    host.run(["strip", "-o", "stripped", program])
    forge_run(host, host.dir / "stripped")
    before = flaw(host, "unresolved")
    assert before["remedy"].endswith("--debug-dir or DEBUGINFOD_URLS")
    servers = {"DEBUGINFOD_URLS": f"file://{host.dir}/none"}
    assert flaw(host, "unresolved", env=servers)["remedy"].endswith("--debug-dir")
    identity = build_id(program)
    host.run(f"mkdir -p debug/.build-id/{identity[:2]}; objcopy --only-keep-debug {program} "
             f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    assert host.samples("--debug-dir", "debug") == {"heavy": 50}


def test_a_binary_with_symbols_is_not_called_stripped(host):
    host.run(["strip", "-N", "heavy", "-o", "partly", host.program("ratio")])
    forge_run(host, host.dir / "partly")
    unresolved = flaw(host, "unresolved")
    assert unresolved["cause"] == "no_symbol" and "stripped" not in unresolved["explanation"]


def test_a_binary_that_has_moved(host):
    copy = forge_run(host, host.program("ratio"), os.uname().nodename)
    copy.parent.rename(host.dir / "moved")
    assert flaw(host, "unresolved")["remedy"] == "name the directory of that build with --debug-dir"
    assert "--debug-dir" in host.blip("annotate", status=1).stderr
    assert host.samples("--debug-dir", "moved") == {"heavy": 50}


def test_a_binary_of_another_machine(host):
    copy = forge_run(host, host.program("ratio"), "elsewhere")
    host.blip("archive", "-o", "whole.tar")
    host.run(f"mkdir -p root{host.dir} empty; mv {copy.parent} root{host.dir}")
    remedy = flaw(host, "unresolved")["remedy"]
    assert "--sysroot" in remedy and "blip archive" in remedy
    assert host.samples("--sysroot", "root") == host.samples("whole.tar") == {"heavy": 50}

    assert "--sysroot" not in flaw(host, "unresolved", "--sysroot", "empty")["remedy"]
    host.blip("archive", "-o", "bare.tar")
    assert "blip archive" not in flaw(host, "unresolved", "bare.tar")["remedy"]


@pytest.mark.parametrize("path", ["/gone/app", "[uprobes]"])
def test_no_search_is_advised_for_a_file_without_identity(host, path):
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=4096, path=path)
    forge.samples(50, mode=0, ip=JIT_BASE).write(host.dir / "capture.blip")
    said = str(flaw(host, "unresolved")) + host.blip("archive", "-o", "a.tar").stderr
    assert "no_binary" in said and "--sysroot" not in said and "--debug-dir" not in said
    assert ("unchanged at its path" in said) == path.startswith("/")


@pytest.mark.parametrize("has_map", [False, True])
def test_a_jit_is_told_to_write_names_only_if_it_writes_none(host, has_map):
    forge = Forge().add("mapping", pid=PID, addr=JIT_BASE, size=4096, path="")
    if has_map:
        forge.fact("jit_symbol", pid=PID, start_ns=PROCESS_START_NS, addr=JIT_BASE, size=16,
                   name="compiled")
    forge.samples(5, mode=0, ip=JIT_BASE).samples(50, mode=0, ip=JIT_BASE + 64)
    forge.write(host.dir / "capture.blip")
    unresolved = flaw(host, "unresolved")
    assert (unresolved["cause"], unresolved["samples"]) == ("no_jit_symbol", 55 - 5 * has_map)
    assert ("perf map" in str(unresolved["remedy"])) != has_map


def test_a_distorting_rate(host):
    def warning(*given):
        said = host.blip("record", *given, "--", "true").stderr
        return next((line for line in said.splitlines() if "distorts" in line), "")
    before = warning("--interval", "10us")
    assert "--repeat" in before and "--repeat" not in warning("--interval", "10us", "--repeat", 2)
    assert not warning(*options(before))


def test_a_paused_recording_is_not_told_to_run_for_longer(host):
    host.blip("record", "--start-paused", "--", "true")
    said = host.blip("annotate", status=1).stderr
    assert "paused" in said and "longer" not in said


def record_with_perf(host, given, *command):
    perf_record(host, "-e", "cpu-clock:u", *given, "--", *command)


@pytest.mark.parametrize("situation, given, cause", [
    ("signalled", "dwarf,64", "stack_size"), ("signalled_aside", "dwarf", "other_stack"),
    ("large", "dwarf,65528", None)])
def test_perf_data_gets_remedies_in_perfs_terms(host, situation, given, cause):
    command = host.program(SITUATIONS, flags=FRAME_POINTERS), situation, 30
    record_with_perf(host, ["--call-graph", given], *command)
    before = flaw(host, "cut", "perf.data")
    assert before["share"] > 0.7 and cause in (before["cause"], None)
    assert "give perf" in before["remedy"] and f"--call-graph {given}" not in before["remedy"]
    said = before["explanation"] + before["remedy"]
    assert not re.search("--stack-size|--buffer-size|module", said)
    record_with_perf(host, options(alternatives(before["remedy"])[0]), *command)
    assert flaw(host, "cut", "perf.data")["share"] < 0.1


def test_perf_data_that_lost_samples(host):
    def lost(*given):
        work = f"{host.program(STEPS)} first=100"
        record_with_perf(host, given, "sh", "-c", f"kill -STOP $PPID; {work}; kill -CONT $PPID")
        return flaw(host, "lost", "perf.data")
    before = lost("-m", 1, "-c", 250000)
    assert before["remedy"] == "give perf a larger -m, or give perf a larger -c"
    assert lost("-m", 16, "-c", 250000)["samples"] < before["samples"] / 4
    assert lost("-m", 1, "-c", 2500000)["samples"] < before["samples"] / 4


def test_perf_data_notes(host):
    command = host.program("ratio"), 5
    record_with_perf(host, ["--per-thread", "--no-timestamp"], *command)
    asked = re.findall(r"give it (\S+)", caveat(host, "note", "perf.data"))
    assert len(asked) == 2
    record_with_perf(host, ["--per-thread", *asked], *command)
    assert "give it" not in caveat(host, "note", "perf.data")


@needs_root
def test_diff_of_captures_that_saw_different_modes(host):
    def caveats(*before):
        for name, given in ("before", before), ("after", ["-e", "cpu-clock:u"]):
            host.blip("record", "-g", *given, "-o", name, "--", host.program(STEPS), "syscalls=20")
        return host.blip("diff", "before", "after").stdout
    remedy = re.search(r"only one capture saw.*", caveats("-e", "cpu-clock"))[0]
    assert "only one capture saw" not in caveats(*options(remedy))
