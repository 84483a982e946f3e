# SPDX-License-Identifier: GPL-2.0-only
"""blip diff: what is matched with what, and what it prints."""

import csv
import io
import shutil

import pytest

from harness.forge import BASE, MS, TIME, Forge, address_of


def forged(host, name, stacks, weight=MS, **options):
    forge = Forge(**options)
    for stack, count in stacks.items():
        forge.run(stack, count, weight=weight)
    return forge.write(host.dir / name)


def diff(host, *args, **options):
    result = host.json("diff", *args, **options)
    return result, {row["name"]: row for row in result["rows"]}


def real(result):
    return [row["name"] for row in result["rows"] if row["significant"]]


@pytest.fixture
def pair(host):
    """parse got 20% slower, at a rate four times as high."""
    return (forged(host, "a", {"main parse": 5000, "main emit": 5000, "main old": 400}),
            forged(host, "b", {"main parse": 24000, "main emit": 20100, "main new": 40},
                   weight=MS // 4))


def test_amounts_are_absolute_whatever_the_rate(host, pair):
    result, rows = diff(host, *pair)
    parse = rows["parse"]
    assert (parse["before"], parse["after"], parse["change"]) == (5000 * MS, 6000 * MS, 1000 * MS)
    assert (parse["samples_before"], parse["samples_after"]) == (5000, 24000)
    assert parse["relative"] == pytest.approx(0.2)
    assert 0 < parse["low"] < parse["change"] < parse["high"]
    assert [(row["name"], row["verdict"]) for row in result["rows"][:2]] == [
        ("parse", "increase"), ("old", "decrease")]
    assert real(result) == ["parse", "old"]
    assert rows["new"]["relative"] is None
    assert (rows["main"]["change"], rows["main"]["total"]["change"]) == (0, 635 * MS)
    assert (result["unit"], result["whole"]["change"]) == ("ns", 635 * MS)


def test_text_and_csv_show_the_same(host, pair):
    lines = host.blip("diff", *pair).stdout.splitlines()
    row = next(line.split() for line in lines if " parse " in line)
    assert row[:8] == ["slower", "5.00", "s", "6.00", "s", "+1.00", "s", "+20.0%"]
    assert "Changed     1 up and 1 down, of 5 functions" in lines
    table = list(csv.DictReader(io.StringIO(host.blip("diff", "--format=csv", *pair).stdout)))
    assert [(row["name"], float(row["low"]), float(row["total.high"])) for row in table] == [
        (row["name"], row["low"], row["total"]["high"]) for row in diff(host, *pair)[0]["rows"]]


def test_limit_changes_no_interval_and_no_status(host, pair):
    few, _ = diff(host, *pair, "-n", 1)
    assert (few["rows"], few["hidden_rows"]) == (diff(host, *pair)[0]["rows"][:1], 4)
    host.blip("diff", pair[1], pair[0], "-n", 1, "--fail-above", 10, status=1)


@pytest.mark.parametrize("limit, status", [("0", 1), ("19.9", 1), (" 10 %", 1), ("20.1", 0),
                                           ("250", 0)])
def test_fail_above(host, pair, limit, status):
    result = host.blip("diff", *pair, "--fail-above", limit, status=status)
    assert ("parse: +1.00 s (+20.0%" in result.stderr) == bool(status)
    assert "parse" in result.stdout


def test_fail_above_passes_noise_gains_and_trifles(host):
    before = forged(host, "a", {"big": 90000, "gain": 2000, "noisy": 3, "trifle": 10})
    after = forged(host, "b", {"big": 90000, "gain": 90, "noisy": 9, "trifle": 800})
    assert sorted(real(diff(host, before, after, "--drift", 1)[0])) == ["gain", "trifle"]
    host.blip("diff", before, after, "--drift", 1, "--fail-above", 5)


def test_fail_above_sees_a_loss_that_is_spread_thin(host):
    before = forged(host, "a", {f"f{i}": 20 for i in range(300)})
    after = forged(host, "b", {f"f{i}": 26 for i in range(300)})
    assert not real(diff(host, before, after)[0])
    assert "the whole: +1.80 s" in host.blip("diff", before, after, "--fail-above", 20,
                                             status=1).stderr


def test_totals_count_a_sample_once_and_can_order_the_rows(host):
    before = forged(host, "a", {"main walk walk walk leaf": 1000, "main other leaf": 3000})
    after = forged(host, "b", {"main walk walk leaf": 3000, "main other leaf": 1000})
    assert not real(diff(host, before, after)[0])
    host.blip("diff", before, after, "--fail-above", 10)
    result, rows = diff(host, before, after, "--sort", "total", "--fail-above", 10, status=1)
    assert rows["walk"]["total"]["change"] == 2000 * MS
    assert [row["name"] for row in result["rows"][:2]] == ["walk", "other"]


def test_clones_match(host):
    before = forged(host, "a", {"f.isra.0": 500, "f.cold": 500, "nested.12": 300,
                                "work._omp_fn.0": 200, "work._omp_fn.1": 900})
    after = forged(host, "b", {"f.constprop.3.part.1": 1000, "nested.7": 300,
                               "work._omp_fn.0": 900, "work._omp_fn.1": 200})
    result, rows = diff(host, before, after)
    assert rows["f"]["change"] == rows["nested"]["change"] == 0
    assert real(result) == ["work._omp_fn.0", "work._omp_fn.1"]


def test_one_name_in_two_modules_is_two_rows(host):
    before = forged(host, "a", {"x!copy": 1000, "y!copy": 2000})
    after = forged(host, "b", {"x!copy": 2000, "y!copy": 1000})
    assert {row["module"]: row["change"] for row in diff(host, before, after)[0]["rows"]} == {
        "[x]": 1000 * MS, "[y]": -1000 * MS}
    assert diff(host, before, after, "--by", "module")[1]["[y]"]["verdict"] == "decrease"
    assert list(diff(host, before, after, "--module", "x")[0]["whole"].values())[2:4] == [
        1000 * MS, 2000 * MS]


def in_binary(host, name, program, copy_name, functions):
    forge = Forge().map(shutil.copy(program, host.dir / copy_name))
    for function in functions:
        forge.samples(500, ip=BASE + address_of(program, function), mode=0)
    return forge.write(host.dir / name)


@pytest.mark.parametrize("old, new", [("app-old", "app-new"), ("libw.so.1.2", "libw.so.1.10"),
                                      ("libw-2.31.so", "libw.so.6")])
def test_renamed_builds_match(host, old, new):
    functions = ["first", "suspect", "last"]
    before = in_binary(host, "a", host.program("slower"), old, functions)
    after = in_binary(host, "b", host.program("slower", flags="-DEXTRA=20"), new, functions)
    rows = diff(host, before, after)[0]["rows"]
    assert sorted((row["name"], row["module_before"], row["module"], row["change"])
                  for row in rows) == [(name, old, new, 0) for name in sorted(functions)]


def test_a_function_matches_its_inlined_self(host):
    for name, flags in ("a", ""), ("b", "-O0"):
        host.blip("record", "-o", name, "--", host.program("symbols/shapes.cpp", flags=flags), 3)
    step, = (row for row in diff(host, "a", "b")[0]["rows"] if "Ruler::step" in row["name"])
    assert step["samples_before"] and step["samples_after"]


def test_different_programs_do_not_match(host):
    before = in_binary(host, "a", host.program("slower"), "one", ["main", "first", "last"])
    after = in_binary(host, "b", host.program("ratio"), "two", ["main", "light", "heavy"])
    assert len(real(diff(host, before, after)[0])) == 6


def test_events_are_counted_where_there_is_no_time(host):
    events = [("instructions", 0), ("cycles", 0)]
    before = forged(host, "a", {"f": 1000}, weight=1000, events=events[::-1])
    after = Forge(events).run("f", 999).run("f", 1000, event=1, weight=2000).write(host.dir / "b")
    result, rows = diff(host, before, after)
    assert (result["unit"], result["after"]["event"]) == ("events", "cycles")
    assert rows["f"]["change"] == 1e6
    assert "more: +1.00 M" in host.blip("diff", before, after).stdout
    timed = forged(host, "c", {"f": 10})
    assert "no event in common" in host.blip("diff", before, timed, status=1).stderr
    other_clock = forged(host, "d", {"f": 10}, events=[("task-clock", TIME)])
    assert diff(host, timed, other_clock)[0]["whole"]["change"] == 0


def test_runs_are_averaged(host):
    forge = Forge()
    for run in range(1, 7):
        forge.add("run", number=run).run("f", 100).run("sometimes", 60 * (run % 2)).wait(1)
    result, rows = diff(host, forged(host, "a", {"f": 100}), forge.write(host.dir / "b"))
    assert (result["before"]["runs"], result["after"]["runs"]) == (1, 6)
    assert (rows["f"]["change"], rows["sometimes"]["after"]) == (0, 30 * MS)


def test_one_run_cannot_show_that_a_small_function_changed(host):
    """Address layout alone does this to a function, so it takes runs or a quiet machine."""
    before = forged(host, "a", {"big": 99000, "small": 100})
    after = forged(host, "b", {"big": 99000, "small": 800})
    assert not real(diff(host, before, after)[0])
    assert real(diff(host, before, after, "--drift", 0)[0]) == ["small"]


def test_lost_samples_are_no_gain(host):
    forge = Forge().run("f", 6000)
    forge.add("loss", until_ns=forge.now_ns + MS, count=4000, cause=0)
    result, rows = diff(host, forged(host, "a", {"f": 10000}), forge.write(host.dir / "b"))
    assert rows["f"]["change"] == -4000 * MS and not real(result)
    assert any("lacks 40.00%" in caveat for caveat in result["caveats"])


def test_names_stay_text(host):
    name = "=cmd\x1b[2J,\"x\""
    pair = [forged(host, path, {(name,): count}) for path, count in [("a", 100), ("b", 900)]]
    for form in "text", "csv", "json":
        result = host.blip("diff", *pair, "--format", form, "--fail-above", 1, status=1)
        assert "\x1b" not in result.stdout + result.stderr
    assert list(diff(host, *pair)[1]) == [name]


@pytest.mark.parametrize("args, status, words", [
    ("a", 2, "name two captures"),
    ("a b a", 2, "name two captures"),
    ("a absent", 1, "absent"),
    ("a empty", 1, "empty has no samples"),
    ("a flat --sort total", 1, "record with -g"),
    ("a b --fail-above -1", 2, "not a percentage"),
    ("a b --fail-above nan", 2, "not a percentage"),
    ("a b --confidence 0.95", 2, "from 50 to 99.999"),
    ("a b --thread typo --fail-above 5", 1, "nothing to judge"),
    ("a b -o a", 2, "being read"),
])
def test_refusals(host, pair, args, status, words):
    Forge().write(host.dir / "empty")
    Forge().run("f", 5, has_stack=False).write(host.dir / "flat")
    assert words in host.blip("diff", *args.split(), status=status).stderr


def test_a_limit_on_file_sizes_is_an_error(host, pair):
    result = host.run("ulimit -f 1; blip diff a b --format html -o page", status=1)
    assert "cannot write page: File too large" in result.stderr


@pytest.fixture(scope="module")
def recordings(module_host):
    """Each has seven runs, whose spread takes in what a loaded machine does to them."""
    host = module_host
    for name, flags, rate in [("old", "", 4000), ("same", "", 3001), ("new", "-DEXTRA=20", 5000)]:
        host.blip("record", "-o", name, "-F", rate, "--repeat", 7, "--",
                  host.program("slower", flags=flags, name=f"{name}-build"), 110)
    return host


@pytest.mark.full
def test_recordings_of_one_program_show_no_change(recordings):
    result, rows = diff(recordings, "old", "same", "--confidence", 99.9, "-m", "*-build")
    assert rows["suspect"]["samples_before"] > 500
    assert not real(result) and not result["whole"]["significant"]


@pytest.mark.full
def test_a_recorded_function_that_got_20_percent_slower_is_found(recordings):
    result, rows = diff(recordings, "old", "new", "--fail-above", 10, "-m", "*-build", status=1)
    assert result["rows"][0]["name"] == "suspect" and rows["suspect"]["verdict"] == "increase"
    # The machine's speed cancels out of this.
    ratio = (1 + rows["suspect"]["relative"]) / (1 + rows["first"]["relative"])
    assert ratio == pytest.approx(1.2, abs=0.06)
