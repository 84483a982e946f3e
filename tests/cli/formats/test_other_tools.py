# SPDX-License-Identifier: GPL-2.0-only
"""Each format for other tools, by the counts that those tools find in it."""

import re
from collections import Counter

import pytest

from harness import PROGRAMS, build_id, require
from harness.forge import MS, PID, TIME, Forge
from harness.other_tools import (PERF_REPORT, SCRIPT_FIELDS, callgrind_costs, firefox_functions,
                                 firefox_session, perf, perf_report, perf_rows, pprof, pprof_top,
                                 speedscope_stacks)

FORMATS = ["pprof", "perf", "callgrind", "speedscope", "firefox"]
# As a program has them, and as every format spells them.
HOSTILE = {b"new\nfn=line": r"new\x0afn=line", b"\x1b[2Jwipe": r"\x1b[2Jwipe",
           b"half\xe2\x82": "half\ufffd\ufffd", b'(1) "q" </script>': '(1) "q" </script>',
           "漢字".encode(): "漢字"}
ODD_THREAD = "a\\x0ab\ufffd"
FORGED = ["a.blip", "b.blip", "--exclude-module", "glue", "--exclude-thread", "noise"]
# What passes those filters.
CLOCK = Counter({("main", "walk", "walk", "leaf"): 30, ("main", "walk"): 12, ("main", "other"): 7,
                 ("[truncated]", "leaf"): 5,
                 **{("main", name): 2 for name in HOSTILE.values()}})
FAULTS = Counter({("main", "walk"): 4})
FAULT_WEIGHT = 25


def self_and_total(stacks):
    own, total = Counter(), Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack, count))
    return own, total


def scaled(counts, factor):
    return Counter({key: count * factor for key, count in counts.items()})


@pytest.fixture(scope="module")
def forged(module_host):
    """Two captures with the same times, PIDs and addresses, exported as forged.FORMAT."""
    first = Forge(events=[("cpu-clock", TIME), ("page-faults", 0)])
    first.run("main walk glue!shim walk lib!leaf", 30).run("main walk glue!shim", 12)
    first.add("mark", name="halfway").run("main walk", 4, event=1, weight=FAULT_WEIGHT)
    first.add("loss", until_ns=first.now_ns + MS, count=3).run("lib!leaf", 5, truncated=True)
    first.add("name", pid=PID, tid=101, name="noise").run("main", 9, tid=101)
    first.write(module_host.dir / "a.blip")
    second = Forge(host="other").add("name", pid=PID, tid=PID, name=b"a\nb\xff")
    second.run("main other", 7)
    for name in HOSTILE:
        second.run(["main", name], 2)
    second.write(module_host.dir / "b.blip")
    for name in FORMATS:
        module_host.blip("export", *FORGED, "--format", name, "-o", f"forged.{name}")
    return module_host


@pytest.fixture(scope="module")
def recorded(module_host):
    """A real program, exported as real.FORMAT. Its file offsets are not its addresses."""
    module_host.blip("record", "-g", "-e", "cpu-clock:u", "--",
                     module_host.program("nested", flags="-no-pie"))
    for name in FORMATS:
        module_host.blip("export", "--format", name, "-o", f"real.{name}")
    return module_host


def stacks_of(host, *args):
    stacks = Counter()
    for stack, count in host.folded(*args).items():
        stacks[stack[1:]] += count
    return stacks


def test_pprof_counts(forged):
    for kind, stacks in [("samples", CLOCK), ("cpu", scaled(CLOCK, MS)),
                         ("page-faults-samples", FAULTS),
                         ("page-faults", scaled(FAULTS, FAULT_WEIGHT))]:
        assert pprof_top(forged, "forged.pprof", kind) == self_and_total(stacks), kind


def test_pprof_labels(forged):
    own, _ = pprof_top(forged, "forged.pprof", "samples", "-tagfocus=host=other")
    assert set(own) == {"other", *HOSTILE.values()}
    assert f"thread_name:[{ODD_THREAD}]" in pprof(forged, "-raw", "forged.pprof")


def test_pprof_of_a_real_program(recorded):
    assert pprof_top(recorded, "real.pprof", "samples") == self_and_total(stacks_of(recorded))
    worker = stacks_of(recorded, "--thread", "worker")
    assert pprof_top(recorded, "real.pprof", "samples",
                     "-tagfocus=thread_name=worker") == self_and_total(worker)

    by_line, _ = pprof_top(recorded, "real.pprof", "samples", "-lines")
    lines = Counter()
    for name, count in by_line.items():
        lines[name.rsplit("/", 1)[-1]] += count
    expected = {name.rsplit("/", 1)[-1]: count
                for name, count in recorded.samples("--by", "line").items()
                if "nested.c:" in name and count}
    assert expected and expected.items() <= lines.items()

    identity = build_id(recorded.program("nested", flags="-no-pie"))
    listing = pprof(recorded, "-top", "real.pprof")
    assert f"File: nested\nBuild ID: {identity}\n" in listing and "churn (inline)" in listing
    assert re.search(r"ms +\S+ms +40[0-9a-f]{4}: [A-Z]+ ",
                     pprof(recorded, "-disasm", "grind", "real.pprof"))


def test_perf_counts(forged):
    expected = {"cpu-clock": self_and_total(CLOCK)[0], "page-faults": self_and_total(FAULTS)[0]}
    assert perf_report(forged, "forged.perf") == expected
    assert perf_report(forged, "forged.perf", "comm")["cpu-clock"] == {"app": 47, ODD_THREAD: 17}
    result = perf(forged, "report", "--stdio", "-i", "forged.perf")
    assert "Total Lost Samples: 3\n" in result.stdout and not result.stderr
    assert re.findall(r"Event count \(approx.\): (\d+)", result.stdout) == [
        str(CLOCK.total() * MS), str(FAULTS.total() * FAULT_WEIGHT)]

    piped = forged.run(["sh", "-c", 'blip export --format perf "$@" | cat', "sh", *FORGED]).data
    listing = perf(forged, *PERF_REPORT, "-i", "-", "--sort", "sym", stdin=piped).stdout
    assert perf_rows(listing) == expected


def test_perf_of_a_real_program(recorded):
    report = recorded.report("--no-inline")
    found = perf_report(recorded, "real.perf", "dso,sym")["cpu-clock:u"]
    ours = {row["name"]: row["samples"] for row in report["rows"]
            if row["module"] == "nested" and row["samples"]}
    theirs = {key.split()[-1]: count for key, count in found.items() if key.startswith("nested")}
    assert ours["grind"] > 100 and theirs == ours
    assert found.total() == recorded.info()["samples"]
    assert stacks_of(recorded, "real.perf") == stacks_of(recorded)


def script_lines(text):
    """Without what perf cannot know: which of a library's names for a function is the best, and
    the modules of kernel code and of labels."""
    lines = []
    for line in text.split("\n"):
        line = re.sub(r"\w+ \[truncated\] .*", "[truncated]", line)
        line = re.sub(r"(ffffffff\w{8} .*) \((\[\w+(\.kallsyms)?\])\)$", r"\1", line)
        line = re.sub(r"(ffffffff\w{8}) (.*) \(\2\)$", r"\1 \2", line)
        lines.append(re.sub(r"(\s[0-9a-f]+) [^:]* (\(\S+\.so\S*\))$", r"\1 \2", line).split())
    return lines


@pytest.mark.parametrize("args", [["capture.blip"], ["capture.blip", "--module", "nested"],
                                  ["a.blip"], ["b.blip"], ["flat.blip"]], ids=" ".join)
def test_script_is_what_perf_prints(recorded, forged, args):
    if args == ["flat.blip"]:
        recorded.blip("record", "-o", *args, "-e", "cpu-clock:u", "--",
                      recorded.program("ratio"), 30)
    recorded.blip("export", *args, "--format", "perf", "-o", "twin.data")
    theirs = perf(recorded, "script", "-i", "twin.data", "--no-inline", "-F", SCRIPT_FIELDS).stdout
    ours = recorded.blip("export", *args, "--format", "script", "--no-inline").stdout
    assert ours.count("cpu-clock") > 15 and script_lines(ours) == script_lines(theirs)


def test_stack_too_deep_for_a_perf_record(host):
    forge = Forge(call_graph=2).add("mapping", pid=PID, addr=0x1000, size=0x1000, path="/deep")
    forge.samples(1, mode=0, ip=0x1010, has_stack=True, register_set=1, registers=[0x1010] * 17,
                  user_chain=[0x1021] * 9000).write(host.dir / "capture.blip")
    host.blip("export", "--format", "perf", "-o", "perf.data")
    listing = perf(host, "script", "-i", "perf.data", "--max-stack", 9000, "-F", "ip,sym").stdout
    frames = listing.strip().split("\n")
    assert len(frames) == 7998 and frames[-1].endswith("[truncated]")


def test_callgrind_counts(forged):
    own, total = self_and_total(CLOCK)
    assert callgrind_costs(forged, "forged.callgrind", "cpu_clock_samples") == own
    assert callgrind_costs(forged, "forged.callgrind", "page_faults") == {"walk": 100}
    # walk calls itself, and still counts once.
    assert callgrind_costs(forged, "forged.callgrind", "cpu_clock", inclusive=True) == scaled(
        total + Counter({"[thread app]": 47, f"[thread {ODD_THREAD}]": 17}), MS)


def test_callgrind_of_a_real_program(recorded):
    own, _ = self_and_total(stacks_of(recorded))
    assert callgrind_costs(recorded, "real.callgrind", "cpu_clock_u_samples") == own
    listing = recorded.run(["callgrind_annotate", "--show-percs=no", "--show=cpu_clock_u_samples",
                            "real.callgrind"]).stdout
    source = (PROGRAMS / "nested.c").read_text().split("\n")
    name, count = recorded.samples("--by", "line").most_common(1)[0]
    text = source[int(name.rsplit(":")[-1]) - 1]
    assert re.search(rf"^ *{count:,} +{re.escape(text)}$", listing, re.M)


def test_speedscope(forged, recorded):
    profiles = speedscope_stacks(forged.dir / "forged.speedscope")
    assert profiles.pop("app 100/100 on box: page-faults") == scaled(FAULTS, FAULT_WEIGHT)
    assert list(profiles) == ["app 100/100 on box: cpu-clock",
                              f"{ODD_THREAD} 100/100 on other: cpu-clock"]
    assert sum(profiles.values(), Counter()) == scaled(CLOCK, MS)
    profiles = speedscope_stacks(recorded.dir / "real.speedscope")
    assert sum(profiles.values(), Counter()) == stacks_of(recorded, "--weights")


def test_firefox_counts(forged):
    with firefox_session(forged, "forged.firefox") as ask:
        threads = {row["name"]: row for row in ask("thread", "list")["threads"]}
        assert list(threads) == ["app", ODD_THREAD, "app: page-faults"]
        first, second, faults = (firefox_functions(ask, row["threadHandle"])
                                 for row in threads.values())
        assert (first[0] + second[0], first[1] + second[1]) == self_and_total(CLOCK)
        assert faults == self_and_total(FAULTS)
        assert len({row["tid"] for row in threads.values()}) == 3
        assert threads["app"]["cpuMs"] == pytest.approx(47, abs=1)
        markers = ask("thread", "markers", "--thread", threads["app"]["threadHandle"])
        assert {row["markerName"] for row in markers["byType"]} == {"halfway", "Lost samples"}


def test_firefox_weights_of_a_real_program(recorded):
    recorded.blip("export", "--format", "firefox", "--weights", "-t", "worker", "-o", "worker.json")
    expected = self_and_total(stacks_of(recorded, "--weights", "-t", "worker"))
    with firefox_session(recorded, "worker.json") as ask:
        for found, weights in zip(firefox_functions(ask, "t-0"), expected):
            assert scaled(found, MS) == pytest.approx(weights)


def test_one_chosen_event(forged):
    for name in ("pprof", "perf", "callgrind"):
        forged.blip("export", *FORGED, "--format", name, "-e", "page-faults", "-o", f"one.{name}")
    assert pprof_top(forged, "one.pprof", "samples") == self_and_total(FAULTS)
    assert perf_report(forged, "one.perf") == {"page-faults": {"walk": 4}}
    assert callgrind_costs(forged, "one.callgrind", "page_faults_samples") == {"walk": 4}


def test_wall_time(host):
    host.blip("record", "-g", "--context-switches", "-e", "cpu-clock", "--", "sh", "-c",
              f"sleep 0.05; {host.program('ratio')} 10")
    for name in FORMATS:
        host.blip("export", "--wall", "--format", name, "-o", name)
    stacks = stacks_of(host, "--wall", "--weights")
    own, total = self_and_total(stacks)
    waits = {name: weight for name, weight in own.items() if name == "[sleeping]"}
    assert sum(waits.values()) > 50 * MS and own["heavy"]
    assert pprof_top(host, "pprof", "wall-time") == (own, total)
    assert callgrind_costs(host, "callgrind", "wall_time") == own
    assert sum(speedscope_stacks(host.dir / "speedscope").values(), Counter()) == stacks
    found = Counter()
    for line in perf(host, "script", "-i", "perf", "-G", "-F", "period,ip,sym").stdout.splitlines():
        period, _, name = line.split(None, 2)
        found[name] += int(period)
    assert waits.items() <= found.items() and found.total() == own.total()


def test_no_sample_passes(forged):
    for name in FORMATS:
        result = forged.blip("export", "a.blip", "--format", name, "-t", "x", "-o", f"none.{name}")
        assert "no samples pass" in result.stderr
    assert "Samples:" in pprof(forged, "-raw", "none.pprof")
    assert not speedscope_stacks(forged.dir / "none.speedscope")
    assert forged.info("none.perf")["samples"] == 0


@pytest.mark.parametrize("options", ["--format pprof", "--format perf -o /dev/tty"])
def test_binary_formats_stay_off_a_terminal(forged, options):
    shown = forged.run([require("script"), "-qec", f"blip export b.blip {options}", "/dev/null"],
                       status=2).stdout
    assert "is no text" in shown and shown.count("\n") == 1
