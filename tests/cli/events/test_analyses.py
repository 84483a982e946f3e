# SPDX-License-Identifier: GPL-2.0-only
"""Analysis files: their spellings, their errors, and recording with them."""

import codecs
import glob
import os

import pytest

from harness.forge import MS

NAMES = ["hotspots", "exploration", "concurrency", "waits"]
HAS_PMU = os.path.exists("/sys/bus/event_source/devices/cpu") or bool(
    glob.glob("/sys/bus/event_source/devices/*/cpus"))

FAULTS = """\
[analysis]
events = cpu-clock, page-faults:sa=10
interval = 2ms
stack-size = 4K

[terms]
seconds = cpu-clock / 1e9

[metrics]
faults-per-second = page-faults / seconds
minor % = 100 * minor-faults / page-faults
"""


def plan(host, content):
    (host.dir / "mine.ini").write_bytes(content.encode() if isinstance(content, str) else content)
    return host.json("list", "--analysis", "mine.ini")


def test_built_in_analyses_can_be_copied(host):
    listed = host.json("list", "--analyses")["analyses"]
    assert [analysis["name"] for analysis in listed] == NAMES
    lines = host.blip("list", "--analyses").stdout.splitlines()
    assert [line.split()[0] for line in lines] == NAMES
    for name, view in zip(NAMES, ["metrics", "metrics", "concurrency", "waits"]):
        built_in = host.json("list", "--analysis", name.upper())
        assert plan(host, host.blip("list", "--analysis", name).data) == built_in
        assert (built_in["view"], built_in["context_switches"]) == (view, view != "metrics")


SPELLINGS = {
    "crlf": FAULTS.replace("\n", "\r\n"),
    "cr": FAULTS.replace("\n", "\r"),
    "bom": "\ufeff" + FAULTS,
    "utf-16-le": codecs.BOM_UTF16_LE + FAULTS.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + FAULTS.encode("utf-16-be"),
    "latin-1-comment": ("# Müller\n" + FAULTS).encode("latin-1"),
    "upper-case": FAULTS.upper(),
    "no-last-line-end": FAULTS.rstrip(),
    "tight": FAULTS.replace(" = ", "=").replace(", ", ","),
    "loose": FAULTS.replace(" = ", "\t =\u00a0 ").replace("[", "[ ").replace("]", " ]  "),
    "indented": FAULTS.replace("\n", "\n    "),
    "colons": FAULTS.replace(" = ", ": "),
    "underscore": FAULTS.replace("stack-size", "Stack_Size"),
    "quotes": FAULTS.replace("2ms", '"2 ms"'),
    "single-quotes": FAULTS.replace("2ms", "'2\u202fms'"),
    "bom-comment": "\ufeff# so\n" + FAULTS,
    "comments": FAULTS.replace("\n", " # why = [not]\n; so\n"),
    "continued": FAULTS.replace(", ", ",\n  ").replace("/ seconds", "\n\t/ seconds"),
    "long-comment": "# " + "x = 1 " * 900 + "\n" + FAULTS,
    "long-gap": FAULTS.replace("= 2ms", "=" + " " * 500 + "2ms"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it(host, spelling):
    planned = plan(host, SPELLINGS[spelling])
    assert [(event["name"], event["period"]) for event in planned["events"]] == [
        ("cpu-clock", 0), ("page-faults", 10), ("minor-faults", 0)]
    assert (planned["interval_ns"], planned["stack_size"]) == (2 * MS, 4096)
    assert [(metric["name"].lower(), metric["percent"], metric["formula"].lower())
            for metric in planned["metrics"]] == [
        ("faults-per-second", False, "{page-faults} / ({cpu-clock} / 1e9)"),
        ("minor", True, "100 * {minor-faults} / {page-faults}")]


@pytest.mark.parametrize("keys, call_graph, stack_size", [
    ("interval = 1ms", None, 0), ("call-graph = unwind", "unwind", 0),
    ("call-graph = unwind, 16K", "unwind", 16384), ("call-graph = dwarf,8192", "raw", 8192),
    ("stack-size = 0", "raw", 0), ("call-graph = fp", "fp", 0)])
def test_kinds_of_stacks(host, keys, call_graph, stack_size):
    planned = plan(host, f"[analysis]\n{keys}")
    assert (planned["call_graph"], planned["stack_size"]) == (call_graph, stack_size)


@pytest.mark.parametrize("width", range(4))
def test_a_long_line_is_kept_whole(host, width):
    formula = " + ".join(map(str, range(500)))
    assert plan(host, f"[metrics]\n{'s' * width}um = {formula}")["metrics"][0]["formula"] == formula


def test_a_hyphen_is_a_minus_between_known_names(host):
    planned = plan(host, "[metrics]\nx = page-faults-minor-faults-1")
    assert planned["metrics"][0]["formula"] == "{page-faults}-{minor-faults}-1"


DOUBLING = "".join(f"t{n} = t{n + 1} + t{n + 1}\n" for n in range(30))
ERRORS = [
    ("", 1, "it sets nothing"),
    ("\x7fELF\0\0", 1, "this is no text"),
    ("[analysis]".encode("utf-16-le"), 1, "this is no text"),
    ("[analysis]".encode("utf-32"), 1, "this is no text"),
    ("[analysis]\ninterval = \u201c2ms\u201d", 2, "interval: '\u201c2ms\u201d'"),
    ("[analysis]\nstack\u2013size = 4K", 2, "unknown key 'stack\u2013size'"),
    ("[metrics]\nx = 1 \u2013 2", 2, "has '\u2013 2' where"),
    ("[analysis]\nview\n[analysys]\nview = waits", 2, "neither"),
    ("[analysis]\nview = waits\n\f\vpie", 2, "unknown view 'waits pie'"),
    ("[analysis] interval = 1ms", 1, "a line of its own"),
    ("interval = 1ms", 1, "in no section"),
    ("[analysis]\n\ninterval", 3, "neither '[section]', 'key = value' nor a comment"),
    ("[analysis\nview = waits", 1, "neither"),
    ("[analysys]\nview = waits", 2, "unknown section 'analysys'"),
    ("[analysis]\r\n# so\r\ninterwal = 1ms", 3, "unknown key 'interwal'"),
    ("[analysis]\ninterval = 1", 2, "interval: "),
    ("[analysis]\ninterval = 1ms\nInterval = 2ms", 3, "set in line 2 already"),
    ("[analysis]\ninterval = 1ms\nfrequency = 5", 3, "each set the rate"),
    ("[analysis]\ncall-graph = unwind\nstack-size = 0", 3, "contradicts call-graph unwind"),
    ("[analysis]\nstack-size = 4K\ncall-graph = fp", 3, "copies no stack"),
    ("[analysis]\ncontext-switches = maybe", 2, "unknown value 'maybe'"),
    ("[analysis]\nview = pie", 2, "unknown view 'pie'"),
    ("[analysis]\nevents = cyles", 2, "did you mean cycles?"),
    ("[metrics]\nx = a\n[terms]\na = cycles / instrucions", 4, "unknown event 'instrucions'"),
    ("[metrics]\nx = (cycles", 2, "ends where ')' should follow"),
    ("[metrics]\nx = 1,5 * cycles", 2, "has ',5 * cycles' where"),
    ("[metrics]\nx = sqrt(cycles)", 2, "unknown function 'sqrt'"),
    ("[metrics]\nx = y\ny = x", 3, "refers to itself"),
    ("[metrics zen]\nx = 1", 2, "'zen' is not in [models]"),
    (f"[metrics {'m ' * 30}]\nx = 1", 1, "at most 49 characters"),
    ("[metrics]\nx = " + "(" * 33 + "1" + ")" * 33, 2, "nested more than 32 deep"),
    ("[metrics]\nx = " + "1+" * 2048 + "1", 2, "longer than 4096 characters"),
    (f"[metrics]\nx = t0\n[terms]\n{DOUBLING}t30 = 1", 24, "longer than 4096 characters"),
    ("[metrics]\n" + "".join(f"m{n} = 1\n" for n in range(33)), 34, "at most 32 metrics"),
]


@pytest.mark.parametrize("content, line, cause", ERRORS, ids=range(len(ERRORS)))
def test_an_error_names_file_line_and_cause(host, content, line, cause):
    (host.dir / "bad.ini").write_bytes(content.encode() if isinstance(content, str) else content)
    said = host.blip("record", "--analysis", "bad.ini", "--", "touch", "ran", status=2).stderr
    assert said.startswith(f"blip: bad.ini:{line}: ") and cause in said and said.count("\n") == 1
    assert os.listdir(host.dir) == ["bad.ini"]


@pytest.mark.parametrize("name, status, cause", [
    ("hotspot", 2, "choose one of: hotspots, exploration"), ("none.ini", 1, "No such file"),
    (".", 1, "Is a directory"), ("/dev/zero", 2, "larger than 64 KiB")])
def test_what_is_no_analysis(host, name, status, cause):
    assert cause in host.blip("record", "--analysis", name, "--", "true", status=status).stderr


def test_a_custom_analysis_runs_and_its_capture_stands_alone(host):
    (host.dir / "mine.ini").write_text(FAULTS.replace("minor-faults", "{minor-faults:sa=20}"))
    host.blip("record", "--analysis", "mine.ini", "--", "dd", "if=/dev/zero", "of=/dev/null",
              "bs=1000", "count=0")
    events = host.info()["events"]
    assert [(event["name"], event["period"]) for event in events] == [
        ("cpu-clock", 2 * MS), ("page-faults", 10), ("minor-faults", 20)]
    host.blip("record", "--analysis", "mine.ini", "--", "/usr/bin/python3", "-c",
              "import mmap; m = mmap.mmap(-1, 20000 * 4096); m[::4096] = bytes(20000)")
    (host.dir / "mine.ini").unlink()
    assert host.report()["metrics"]["minor"]["value"] == pytest.approx(100, abs=5)


def test_options_win(host):
    (host.dir / "mine.ini").write_text(FAULTS)
    host.blip("record", "-F", 100, "--analysis", "mine.ini", "--stack-size", "1K", "--", "true")
    assert [event["period"] or 0 for event in host.info()["events"]] == [10 * MS, 0, 0]
    assert "raw stacks up to 1.0" in host.blip("report").stdout
    host.blip("record", "-g", "--analysis", "mine.ini", "--", "true")
    assert (host.info()["call_graph"], host.info()["stack_size"]) == ("unwind", 0)
    said = host.blip("record", "--analysis", "mine.ini", "-e", "task-clock:u,faults:u", "--",
                     "true").stderr
    assert "cannot measure minor: -e leaves out minor-faults" in said
    assert host.report()["metrics"]["faults-per-second"]["formula"] == (
        "{faults:u} / ({task-clock:u} / 1e9)")


@pytest.mark.skipif(HAS_PMU, reason="this machine has a PMU")
@pytest.mark.parametrize("name, metrics", [("hotspots", 1), ("exploration", 7)])
def test_without_a_pmu_time_is_shown_and_metrics_say_why_not(host, name, metrics):
    said = host.blip("record", "--analysis", name, "--", host.program("ratio"), 100).stderr
    assert "cannot measure CPI" in said and "finds no PMU" in said
    report = host.report()
    assert (report["event"], report["rows"][0]["name"]) == ("cpu-clock", "heavy")
    reasons = [metric["obstacle"] for metric in report["metrics"].values()]
    assert len(reasons) >= metrics and all("finds no PMU" in reason for reason in reasons)
    assert "finds no PMU" in host.blip("report").stdout


def test_spaces_inside_quotes_do_not_matter(host):
    assert plan(host, '[metrics]\nx = " by model "') == plan(host, "[metrics]\nx = by model")
