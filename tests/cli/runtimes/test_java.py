# SPDX-License-Identifier: GPL-2.0-only
"""Java's methods, lines and stacks, from a JVM that was given no option for them."""

import signal
import subprocess
import zipfile

import pytest

from harness import deep, parse_folded, share, until
from harness.java import (WORK, calls_not_made, jdk, native_library, quality, under, without_lines,
                          work_classes, work_command)
from harness.programs import line_of

pytestmark = pytest.mark.full

C1 = "-XX:TieredStopAtLevel=1"
C2 = "-XX:-TieredCompilation -Xbatch"
MAP = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
CASES = ("Calls", "Intrinsics", "Handles", "Throws", "Native")
OTHER_VERSIONS = [deep(21), deep(25)]


def record(host, version, options, ms, *cases, how=("-g",)):
    host.blip("record", *how, "--", *work_command(jdk(version), options, ms, *cases))
    return without_lines(host.folded())


def gap(host):
    return host.report()["trust"]["language_frames"]


def assert_one_to_three(stacks):
    light, heavy = (under(stacks, "Work.repeat", "Ratio.round", "Ratio.both", name).total()
                    for name in ("Ratio.light", "Ratio.heavy"))
    assert heavy / (light + heavy) == pytest.approx(0.75, abs=0.05)
    assert light + heavy > 0.8 * under(stacks, "Ratio.round").total()


@pytest.mark.parametrize("version, options", [
    (17, "-Xint"), (25, ""), deep(17, ""), deep(21, ""), deep(21, "-Xint"), deep(25, "-Xint"),
    *(deep(version, options) for version in (17, 21, 25) for options in (C1, C2))])
def test_methods_get_their_shares_and_lines(host, version, options):
    stacks = record(host, version, options, 500, "Ratio")
    assert_one_to_three(stacks)
    assert [row["module"] for row in host.report()["rows"] if row["name"] == "Ratio.heavy"] == [
        "[java]"]
    lines = host.folded("--lines")
    assert under(lines, f"Ratio.both (Work.java:{line_of(WORK, '+ heavy(')})",
                 f"Ratio.heavy (Work.java:{line_of(WORK, 'i != turns; i++) x = x * x + 5')})"
                 ).total() > 0.8 * under(stacks, "Ratio.heavy").total()


@pytest.mark.parametrize("version, options", [
    (17, ""), deep(21, ""), deep(25, ""), deep(17, MAP),
    *(deep(version, options) for version in (17, 21, 25)
      for options in ("-Xint", C1, "-XX:+UseZGC", "-XX:-Inline -XX:-UsePerfData"))])
def test_every_call_in_a_stack_was_made(host, version, options):
    stacks = record(host, version, options, 300, *CASES)
    assert not calls_not_made(host.folded("--lines"), jdk(version), work_classes())
    assert min(quality(stacks)) > 0.99
    for calls in (("Calls.round", "Calls.byClass", "Calls$Line.area"),
                  ("Calls.round", "Calls.byInterface", "Calls$Box.take", "Calls.fib"),
                  ("Handles.target", "Ratio.heavy"),
                  ("Handles.round", "Handles$$Lambda.applyAsLong", "Handles.lambda$new$0"),
                  ("Throws.fail", "Throws.pass", "Throws.fail"),
                  ("Native.round", "Native.down", "Java_Native_down", "work_in_c"),
                  ("call_stub", "Native.up", "Ratio.light")):
        assert under(stacks, *calls), calls
    assert share(under(stacks, "Native.up"), "Java_Native_down") == 1
    assert under(stacks, "Native.up").total() == under(
        under(stacks, "Native.up"), "Work.main", "Work.repeat", "Native.round").total()
    assert any(stack[-1].endswith("_arraycopy") or "JVM_ArrayCopy" in stack
               for stack in under(stacks, "Intrinsics.copy"))


@pytest.mark.deep
def test_the_jvms_assembly_without_rules_has_java_callers(host):
    stacks = under(record(host, 17, "-Xint", 600, "Intrinsics"), "JVM_Clone")
    copies = {stack: count for stack, count in stacks.items() if "_Copy_" in stack[-1]}
    assert share(copies, "Intrinsics.duplicate") > 0.9


@pytest.mark.deep
def test_overloads_alone_show_their_parameters(host):
    stacks = record(host, 17, "-Xint", 300, "Calls")
    assert under(stacks, "Calls$Line.area", "Calls.mix(int)")
    assert under(stacks, "Calls$Box.area", f"Calls.mix({', '.join(['long'] * 9)})")


@pytest.mark.parametrize("version", [deep(17), *OTHER_VERSIONS])
def test_a_frame_that_awaits_deoptimization_keeps_its_inlined_calls(host, version):
    options = f"{C2} -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Deoptimized::inner"
    stacks = under(record(host, version, options, 200, "Deoptimized"), "Ratio.round")
    assert stacks and stacks == under(stacks, "Deoptimized.repeat", "Deoptimized.round",
                                      "Deoptimized.inlined", "Deoptimized.inner", "Work.repeat")


@pytest.mark.parametrize("version, options", [
    (25, ""), deep(17, ""), deep(21, ""), deep(17, "-Xint")])
def test_classes_that_take_turns_at_one_address_keep_their_names(host, version, options):
    stacks = record(host, version, options, 600, "Unloaded")
    for own, other in (("Ping", "Pong"), ("Pong", "Ping")):
        frames = {frame for stack in under(stacks, f"Unloaded.run{own}") for frame in stack}
        assert f"Unloaded${own}.{own.lower()}" in frames
        assert not [frame for frame in frames if frame.startswith(f"Unloaded${other}.")]


@pytest.mark.parametrize("version", OTHER_VERSIONS)
def test_a_virtual_thread_has_its_mounted_frames_and_its_carrier(host, version):
    stacks = under(record(host, version, "", 600, "Virtual"), "Ratio.round")
    fresh, resumed = under(stacks, "Virtual.fresh"), under(stacks, "[frames on the heap]")
    assert share(fresh, "jdk.internal.vm.Continuation.enter") == 1
    assert share(resumed, "Virtual.resumed") == 1
    assert (fresh + resumed).total() > 0.99 * stacks.total()
    assert share(stacks, "java.util.concurrent.ForkJoinWorkerThread.run") > 0.99
    assert gap(host)["cause"] == "on_heap"


@pytest.mark.parametrize("version", [17, *OTHER_VERSIONS])
def test_attaching(host, version):
    java = host.start(work_command(jdk(version), "", 10**6, "Ratio"), stdout=subprocess.PIPE)
    java.stdout.readline()
    recorder = host.start([host.binary, "record", "-g", "-p", java.pid])
    until(lambda: under(parse_folded(host.blip("export", "--format", "folded", status=None).stdout),
                        "Ratio.round").total() > 1500)
    recorder.send_signal(signal.SIGINT)
    recorder.wait()
    stacks = without_lines(host.folded())
    assert_one_to_three(stacks)
    assert min(quality(stacks)) > 0.99


@pytest.mark.parametrize("version", [deep(17), *OTHER_VERSIONS])
def test_a_jvm_that_ends_at_once_has_names_or_says_why_not(host, version):
    stacks = record(host, version, "", 0)
    unnamed = under(stacks, "[jit]") + under(stacks, "Interpreter")
    assert any(frame.startswith("java.lang.") for stack in stacks for frame in stack)
    assert unnamed.total() <= gap(host)["samples"]


@pytest.mark.parametrize("how", [(), deep(("--call-graph", "fp")), deep(("--call-graph", "raw"))])
def test_compiled_methods_are_named_without_unwinding(host, how):
    record(host, 17, "-Xbatch", 400, "Ratio", how=how)
    samples = host.samples()
    assert samples["Ratio.heavy"] / (samples["Ratio.light"] + samples["Ratio.heavy"]
                                     ) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("options", ["", deep(MAP)])
def test_the_interpreter_is_unresolved_without_stacks(host, options):
    record(host, 17, f"-Xint {options}", 300, "Ratio", how=())
    unresolved = host.report()["trust"]["unresolved"]
    assert unresolved["share"] > 0.3
    assert "record with -g" in unresolved["remedy"]


@pytest.mark.deep
def test_a_perf_map_adds_no_second_row(host):
    assert_one_to_three(record(host, 17, MAP, 500, "Ratio"))
    assert [name for name in host.samples() if "heavy" in name] == ["Ratio.heavy"]


def test_an_unknown_version_gives_a_cause_and_no_names(host):
    record(host, 17, f"-agentpath:{native_library()}", 200, "Ratio")
    assert "[java]" not in {row["module"] for row in host.report()["rows"]}
    assert gap(host)["cause"] == "unknown_version"
    assert gap(host)["samples"] >= host.samples()["[jit]"] > 0


def record_javac(host, version, *options):
    with zipfile.ZipFile(jdk(25) / "lib/src.zip") as sources:
        names = [name for name in sources.namelist() if "base/java/util/concurrent/" in name]
        sources.extractall(host.dir, names)
    # With sources of another version it reports errors, which it finds by the same work.
    host.blip("record", "-g", *options, "--", jdk(version) / "bin/javac", "--patch-module",
              "java.base=java.base", "-d", "classes", "-XDshould-stop.ifError=FLOW",
              *(name for name in names if name.endswith(".java")), status=None)


@pytest.mark.deep
@pytest.mark.parametrize("version", [17, 21, 25])
def test_javac_is_whole_and_named(host, version):
    record_javac(host, version)
    stacks = host.folded("--lines")
    assert under(without_lines(stacks), "com.sun.tools.javac.comp.Attr.attribTree").total() > 100
    assert min(quality(stacks)) > 0.99
    assert not calls_not_made(stacks, jdk(version))


@pytest.mark.deep
def test_a_wrapping_capture_too_small_for_javacs_names_says_so(host):
    record_javac(host, 25, "--keep-last", "256K")
    unresolved = host.report()["trust"]["unresolved"]
    assert unresolved["cause"] == "overwritten" and "--keep-last" in unresolved["remedy"]
    assert any(name.startswith("com.sun.tools.javac.") for name in host.samples())
