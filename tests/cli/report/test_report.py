# SPDX-License-Identifier: GPL-2.0-only
"""The numbers of `blip report`, on captures whose contents are known exactly."""

import csv
import io
import statistics

import pytest

from harness import require
from harness.forge import JIT_BASE, MS, PID, PRECISE, START_NS, TIME, Forge


def figures(report):
    return [(row["name"], row["samples"], row["total_samples"]) for row in report["rows"]]


def outline(report):
    return [(" " * row["depth"] + row["name"], row["samples"], row["total_samples"])
            for row in report["rows"]]


@pytest.fixture
def capture(host):
    return host.dir / "capture.blip"


@pytest.fixture
def program(capture):
    (Forge().run("main parse libc!malloc", 100).run("main eval eval eval", 300)
     .run("main eval apply eval libc!malloc", 200).run("main eval apply", 390).run("main", 10)
     .write(capture))


def test_self_and_total_count_recursion_once(host, program):
    report = host.report()
    assert figures(report) == [("apply", 390, 590), ("eval", 300, 890), ("malloc", 300, 300),
                               ("main", 10, 1000), ("parse", 0, 100)]
    assert (report["samples"], report["weight"], report["unit"]) == (1000, 1000 * MS, "ns")
    assert [row["name"] for row in report["rows"] if row["few_samples"]] == ["main"]
    assert [row["name"] for row in host.report("--sort", " Total")["rows"]][:3] == [
        "main", "eval", "apply"]


def test_by_module(host, program):
    assert figures(host.report("--by", "MODULE")) == [("[kernel]", 700, 1000), ("[libc]", 300, 300)]


def test_shares_and_order_come_from_weights(host, capture):
    Forge().run("often", 300).run("seldom", 100, weight=9 * MS).write(capture)
    assert [(row["name"], row["samples"], row["share"]) for row in host.report()["rows"]] == [
        ("seldom", 100, 0.75), ("often", 300, 0.25)]


def test_namesakes_in_two_modules_stay_apart(host, capture):
    Forge().run("a!helper", 30).run("b!helper", 10).write(capture)
    assert [(row["name"], row["module"], row["samples"]) for row in host.report()["rows"]] == [
        ("helper", "[a]", 30), ("helper", "[b]", 10)]
    assert outline(host.report("--callees", "[b]:helper")) == [("helper", 10, 10)]
    assert host.blip("export", "--format", "folded").stdout == "app;helper 40\n"


def test_tree(host, program):
    report = host.report("--tree")
    assert outline(report) == [
        ("main", 10, 1000), (" eval", 0, 890), ("  apply", 390, 590), ("   eval", 0, 200),
        ("    malloc", 200, 200), ("  eval", 0, 300), ("   eval", 300, 300), (" parse", 0, 100),
        ("  malloc", 100, 100)]
    assert [row["parent"] for row in report["rows"]] == [None, 0, 1, 2, 3, 1, 5, 0, 7]
    assert outline(host.report("--tree", "--max-depth", 2)) == [
        ("main", 10, 1000), (" eval", 0, 890), (" parse", 0, 100)]
    assert len(host.report("--tree", "--min-share", "25%")["rows"]) == 5


def test_callers_and_callees(host, program):
    assert outline(host.report("--callers", "malloc")) == [
        ("malloc", 300, 300), (" eval", 200, 200), ("  apply", 200, 200), ("   eval", 200, 200),
        ("    main", 200, 200), (" parse", 100, 100), ("  main", 100, 100)]
    assert outline(host.report("--callers", "eval", "--max-depth", 1)) == [
        ("eval", 300, 890), (" main", 300, 690), (" apply", 0, 200)]
    assert outline(host.report("--callees", "eval")) == [
        ("eval", 300, 890), (" apply", 390, 590), ("  eval", 0, 200), ("   malloc", 200, 200)]
    for view in "--callers", "--callees":
        assert outline(host.report(view, "*a*l*", "--min-share", 80)) == [("eval", 300, 890)]
        assert not host.report(view, "malloc", "--min-share", 31)["rows"]
    assert "did you mean 'eval'" in host.blip("report", "--callers", "evla", status=1).stderr


@pytest.mark.parametrize("typed, found", [
    ("run", "run"), ("ns::Job::step", "ns::Job::step(int)"), ("step", "ns::Job::step(int)"),
    ("grow", "grow<int>"), ("run*r", "runner"), (" RUNNER ", "runner")])
def test_function_names_as_typed(host, capture, typed, found):
    Forge().run("run runner ns::Job::step(int) use(ns::step) grow<int>", 1).write(capture)
    assert [row["name"] for row in host.report("--callers", typed)["rows"]
            if not row["depth"]] == [found]


def test_max_depth_bounds_totals(host, program):
    assert ("main", 10, 10) in figures(host.report("--max-depth", 2))


def test_limit_counts_what_it_hides(host, program):
    report = host.report("--limit", 2)
    assert (len(report["rows"]), report["hidden_rows"]) == (2, 3)
    assert "3 more rows with 31.00%" in host.blip("report", "-n", 2).stdout


@pytest.mark.parametrize("view", [[], ["--tree"], ["--callers", "malloc"], ["--by", "line"],
                                  ["--by", "module"], ["--by", "thread"], ["--by", "process"],
                                  ["--by", "cpu"], ["--by", "task"]], ids=str)
def test_the_three_formats_agree(host, program, view):
    rows = host.report(*view)["rows"]
    table = list(csv.DictReader(io.StringIO(host.blip("report", "--format", "csv", *view).stdout)))
    assert [list(line) for line in table] == [list(row) for row in rows]
    assert [(line["name"], int(line["samples"])) for line in table] == [
        (row["name"], row["samples"]) for row in rows]
    lines = host.blip("report", *view).stdout.split("\n\n")[1].splitlines()[1:]
    for row, line in zip(rows, lines[:len(rows)], strict=True):
        assert row["name"] in line and f"{row['total_share']:.2%}" in line


def test_a_process_is_pid_start_and_exec_count(host, capture):
    forge = Forge().run("f", 40).add("exec", pid=PID, tid=PID, name="app").run("f", 30)
    forge.add("exit", pid=PID, tid=PID).wait(100)
    forge.add("fork", pid=PID, tid=PID, parent_pid=1, parent_tid=1).run("f", 20).write(capture)
    rows = host.report("--by", "process")["rows"]
    assert [(row["pid"], row["samples"], row["exec_count"]) for row in rows] == [
        (PID, 40, 0), (PID, 30, 1), (PID, 20, 0)]
    assert rows[0]["start_ns"] == rows[1]["start_ns"] < rows[2]["start_ns"]


@pytest.fixture
def crowd(capture):
    forge = Forge().add("name", pid=PID, tid=101, name="worker 1")
    forge.add("process", pid=200, tid=200, name="db").add("name", pid=200, tid=200, name="db")
    forge.run("main a", 100, cpu=0).run("main b libc!copy", 200, tid=101, cpu=1)
    forge.run("libc!start libdb!c", 400, pid=200, cpu=3).run("libc!start", 800, pid=200, cpu=3)
    forge.write(capture)


def test_by_thread_process_and_cpu(host, crowd):
    assert host.samples("--by", "thread") == {"db": 1200, "worker 1": 200, "app": 100}
    assert host.samples("--by", "process") == {"db": 1200, "app": 300}
    assert [(row["cpu"], row["samples"]) for row in host.report("--by", "cpu")["rows"]] == [
        (3, 1200), (1, 200), (0, 100)]


@pytest.mark.parametrize("options, expected", [
    (["--process", PID], {"a": 100, "copy": 200}),
    (["--exclude-process", "app"], {"c": 400, "start": 800}),
    (["--thread", "worker*"], {"copy": 200}),
    (["--thread", "100, 101", "--exclude-thread", "worker 1"], {"a": 100}),
    (["--cpus", "0,2-3"], {"a": 100, "c": 400, "start": 800}),
    (["--from", "50ms", "--until", "0.35 S"], {"a": 50, "copy": 200, "c": 50}),
    (["--exclude-module", "libc"], {"a": 100, "b": 200, "c": 400}),
    (["--module", "[kernel]"], {"a": 100, "b": 200}),
    (["--module", "lib*", "--exclude-module", "libdb"], {"copy": 200, "start": 1200}),
    (["--process", "nobody"], {}),
], ids=str)
def test_filters_hold_in_every_view_and_export(host, crowd, options, expected):
    total = sum(expected.values())
    assert +host.samples(*options) == +host.samples("--tree", *options) == expected
    assert host.samples("--by", "cpu", *options).total() == total
    assert {stack[-1]: count for stack, count in host.folded(*options).items()} == expected
    script = host.blip("export", "--format", "script", *options).stdout
    assert script.count("cpu-clock:") == total


def test_by_task(host, capture):
    forge = Forge().run("f", 5).add("span_begin", pid=PID, tid=PID, name="solve").run("f", 40)
    forge.add("span_begin", pid=PID, tid=0, name="step").run("g", 30)
    forge.add("span_end", pid=PID, tid=PID, name="").run("f", 20).write(capture)
    assert [(row["name"], row["task"], row["frame"], row["samples"])
            for row in host.report("--by", "task")["rows"]] == [
        ("solve", "solve", None, 40), ("solve", "solve", "step", 30), ("step", None, "step", 20),
        ("[no task]", None, None, 5)]
    assert host.samples("--task", "step") == {"g": 30, "f": 20}


@pytest.fixture
def two_events(capture):
    forge = Forge(events=[("cycles:u", PRECISE), ("branch-misses", 0)])
    forge.run("a", 300, exact=True).run("b", 100).run("b", 30, event=1).run("c", 10, event=1)
    forge.fact("totals", event=0, fired=400, stored=400, count=800 * MS)
    forge.fact("totals", event=1, fired=40, stored=40, count=40 * MS, enabled_ns=400 * MS,
               running_ns=100 * MS)
    forge.write(capture)


def test_events_stand_side_by_side(host, two_events):
    report = host.report()
    assert (report["event"], report["samples"], report["estimated"]) == ("cycles:u", 400, False)
    assert [(row["name"], row["samples"], row["events"]["branch-misses"]["share"])
            for row in report["rows"]] == [("a", 300, 0), ("b", 100, 0.75), ("c", 0, 0.25)]
    assert report["trust"]["exact_share"] == 0.75
    assert "branch-misses.share" in host.blip("report", "--format", "csv").stdout
    assert host.samples("--event", "CYCLES") == {"a": 300, "b": 100}
    assert "cycles:u, branch-misses" in host.blip("report", "-e", "cache", status=2).stderr
    assert host.folded().total() == host.samples("--tree").total() == 400
    assert "--event" in host.blip("export", "--format", "folded").stderr


def test_multiplexed_event_is_a_scaled_estimate(host, two_events):
    report = host.report("--event", "branch-misses")
    assert (report["samples"], report["weight"], report["estimated"]) == (40, 160 * MS, True)
    assert [caveat["kind"] for caveat in report["trust"]["caveats"]] == ["estimate"]
    assert "Est. Count" in host.blip("report", "--event", "branch-misses").stdout


def test_samples_short_of_the_exact_total(host, two_events):
    assert "account for 50% of the exact total of cycles:u" in host.blip("report").stdout
    assert "account for" not in host.blip("report", "--until", "10ms").stdout


def test_trust(host, capture):
    forge = Forge(blind_spots=1).run("main f", 700).run("g", 50, truncated=True)
    forge.add("loss", until_ns=forge.now_ns + 100 * MS, count=100, cause=1).wait(100)
    forge.add("throttle", until_ns=forge.now_ns + 100 * MS, count=100, cause=2).wait(100)
    forge.samples(40, mode=0, ip=0x1234).samples(10, mode=3, ip=0x1234)
    forge.fact("note", text="the rate distorts the run").write(capture)
    trust = host.report()["trust"]
    assert {key: (trust[key]["samples"], trust[key]["share"], trust[key]["cause"])
            for key in ("lost", "throttled", "unresolved", "cut")} == {
        "lost": (100, 0.1, "disk_slow"), "throttled": (100, 0.1, "kernel_throttle"),
        "unresolved": (50, 0.0625, "no_mapping"), "cut": (50, 0.0625, "register_set")}
    assert [caveat["kind"] for caveat in trust["caveats"]] == [
        "guest", "no_stacks", "blind_spot", "note"]
    assert host.samples("--by", "module")["[guest]"] == 10
    assert host.folded()["app", "[truncated]", "g"] == 50
    closing = host.blip("report").stdout.split("\n\n")[-1]
    for words in ("10.00% (100 samples) from 0.750 s to 0.850 s, because the output", "faster disk",
                  "interrupts masked", "KVM guest", "the rate distorts the run"):
        assert words in closing
    assert host.report("--until", "700ms")["trust"]["lost"]["samples"] == 0


def test_unfinished_capture_says_so_in_every_format(host, capture):
    Forge().run("f", 50).write(capture, reason=None)
    assert "is incomplete" in host.blip("report").stdout
    assert not host.report()["complete"] and host.samples() == {"f": 50}
    assert "is incomplete" in host.blip("report", "--format", "csv").stderr
    assert "is incomplete" in host.blip("export", "--format", "folded").stderr


@pytest.mark.parametrize("view", [[], ["--tree"], ["--callers", "f"], ["--by", "thread"],
                                  ["--by", "process"], ["--by", "task"]], ids=str)
def test_empty_capture(host, capture, view):
    Forge().write(capture)
    assert host.report(*view)["rows"] == []
    assert "No samples." in host.blip("report", *view).stdout
    assert host.blip("report", "--format", "csv", *view).stdout.count("\n") == 1
    assert not host.folded()


def test_captures_merge_by_event_name(host):
    Forge(host="n0").run("main f", 30).write(host.dir / "0")
    second = Forge(events=[("cycles", 0), ("cpu-clock", TIME)], host="n1")
    second.run("main g", 5).run("main g", 15, event=1).run("main f", 10, event=1)
    second.write(host.dir / "1")
    assert figures(host.report("0", "1")) == [("f", 40, 40), ("g", 15, 15), ("main", 0, 55)]
    assert host.folded("0", "1", "-e", "cycles") == {("app", "main", "g"): 5}
    assert [row["host"] for row in host.report("0", "1", "--by", "process")["rows"]] == ["n0", "n1"]
    assert host.samples("0", "1", "--until", "10ms").total() == 15
    assert "more than once" in host.blip("report", "0", "./0").stderr


def test_more_captures_than_descriptors(host):
    data = Forge().run("f", 3).write(host.dir / "0.blip").read_bytes()
    for number in range(1, 100):
        (host.dir / f"{number}.blip").write_bytes(data)
    assert host.run("ulimit -n 32; blip report --format json *.blip").json()["samples"] == 300


def test_spread_across_runs(host, capture):
    forge = Forge()
    for number, count in enumerate([30, 40, 50], 1):
        forge.add("run", number=number).run("steady", 100).run("varied", count)
    forge.run("once", 30).write(capture)
    report = host.report()
    spreads = {row["name"]: row["spread"] for row in report["rows"]}
    assert spreads["steady"]["stddev"] == 0
    assert spreads["varied"] == {"mean": 40 * MS, "stddev": 10 * MS, "min": 30 * MS, "max": 50 * MS}
    assert spreads["once"]["stddev"] == pytest.approx(statistics.stdev([0, 0, 30]) * MS)
    assert (report["runs"]["count"], report["runs"]["max"]) == (3, 180 * MS)
    assert "±25.0%" in host.blip("report").stdout
    assert "spread" not in host.report("--by", "process")["rows"][0]


def test_deep_stack_gives_linear_output(host, capture):
    depth = 20_000
    forge = Forge(call_graph=2)
    for number, name in enumerate(["main", "descend", "leaf"]):
        forge.jit(name, JIT_BASE + number * 0x100)
    for levels in (depth, depth // 2):
        forge.samples(30, mode=0, ip=JIT_BASE + 0x208, has_stack=True, register_set=1,
                      registers=[0] * 16 + [JIT_BASE + 0x208],
                      user_chain=[JIT_BASE + 0x108] * levels + [JIT_BASE + 8])
    forge.write(capture)
    assert figures(host.report()) == [("leaf", 60, 60), ("descend", 0, 60), ("main", 0, 60)]
    assert max(map(len, host.folded())) == depth + 3
    for view in ("--tree", "--callers leaf", "--callees main"):
        for form in ("text", "csv", "json"):
            out = host.run(f"ulimit -s 256; blip report {view} --format {form}").stdout
            assert depth < out.count("\n") < depth + 50 and len(out) < 300 * depth


@pytest.mark.parametrize("args, status, words", [
    ("--by colour", 2, "choose one of: function, line"),
    ("--format xml", 2, "text, csv, json"),
    ("--tree --callers f", 2, "only one of"),
    ("--tree --by cpu", 2, "functions or lines"),
    ("--by thread --max-depth 2", 2, "leave out --max-depth"),
    ("--from 2s --until 1s", 2, "later than --from"),
    ("--from 2", 2, "not a time"),
    ("--cpus x", 2, "not a list of CPUs"),
    ("--thread ,", 2, "is empty"),
    ("--min-share 101", 2, "not a percentage"),
    ("capture.blip missing", 1, "missing"),
    ("/etc/passwd", 1, "not a"),
    ("--sysroot missing", 1, "missing"),
])
def test_bad_input(host, program, args, status, words):
    result = host.blip("report", *args.split(), status=status)
    assert words in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.mark.deep
def test_a_hundred_million_samples_in_bounded_memory(host, capture):
    forge = Forge()
    first = [forge.address(f"f{number}") for number in range(5000)][0]
    for tid in range(1000, 2000):
        forge.add("name", pid=PID, tid=tid, name=f"t{tid % 10}")
        forge.samples(100_000, step_ns=10_000, tid=tid, cpu=tid % 4, ip=first, ip_count=5000,
                      stride=0x100)
    forge.write(capture)
    assert forge.now_ns - START_NS == 1_000_000 * MS

    def measured(options):
        report = host.run(f"/usr/bin/time -f '%M %U' -o used blip report --format json {options}")
        peak_kib, cpu_s = map(float, (host.dir / "used").read_text().split())
        print(f"blip report {options}: {peak_kib:.0f} KiB, {cpu_s:.2f} s")
        assert peak_kib < 256 * 1024
        return report.json(), cpu_s

    report, whole_s = measured("")
    assert [row["samples"] for row in report["rows"]] == [20_000] * 5000
    report, range_s = measured("--from 500s --until 501s --by thread")
    assert figures(report) == [("t0", 100_000, 100_000)]
    assert range_s < whole_s / 10
    shown = host.run([require("script"), "-qec", "blip info", "/dev/null"], env={"TERM": "xterm"})
    assert "Reading [=" in shown.stdout and "100,000,000 stored" in shown.stdout
