# SPDX-License-Identifier: GPL-2.0-only
"""`--format html` in headless Chromium, where no page may raise an error or ask for anything."""

import itertools
import re
import shutil
import sys

import pytest

from blipbench import browser
from harness import PROGRAMS, SOURCE
from harness.forge import BLOCKED, CONTINUES, MS, PID, START_NS, TIME, Forge
from harness.page import BACKSPACE, DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, TAB, UP, Page
from harness.server import server

WORKER = 101
LOCK, SLEEP = 1, 3
BOX_HEIGHT = 20
VIEWS = ["summary", "flame", "functions", "timeline", "source"]
MARKUP = "</script><img src=x onerror=alert(1)><!--\"'&amp;"


@pytest.fixture(scope="module")
def chromium():
    if package := browser.missing():
        pytest.skip(f"{package} is not installed")
    with browser.chromium(browser="ALL", performance="ALL") as driver:
        page = Page(driver)
        driver.get("about:blank")
        page.requests()
        yield page


@pytest.fixture
def page(chromium):
    yield chromium
    assert (chromium.errors(), chromium.requests()) == ([], set())


def export(host, *args):
    host.blip("export", "--format", "html", "-o", "page.html", *args)
    return host.dir / "page.html"


@pytest.fixture(scope="module")
def story(module_host):
    """A second in tenths: parse, parse, walk, walk, copy, paused, waiting, waiting, emit, cut."""
    forge = Forge(events=(("cpu-clock", TIME), ("cache-misses", 0)))
    worker = {"tid": WORKER, "cpu": 1}
    forge.fact("switches", cpu_count=2).add("name", pid=PID, tid=WORKER, name="worker")
    forge.add("span_begin", pid=PID, tid=PID, name="load")
    forge.run("main parse", 50).run("main parse lib!copy", 50).wait(50).run("main parse", 50)
    forge.add("span_end", pid=PID, tid=PID, name="")
    forge.run("work walk walk walk", 150, **worker).run("work walk copy", 50, **worker)
    forge.run("work lib!copy", 50, step_ns=2 * MS, weight=2 * MS, **worker)
    forge.add("pause", paused=True).wait(100).add("pause", paused=False).add("mark", name="go")
    for tid, kind, function, flags in ((WORKER, LOCK, "take", CONTINUES), (WORKER, LOCK, "take", 0),
                                       (PID, SLEEP, "nap", 0)):
        forge.fact("interval", time_ns=START_NS + (600 if flags else 700) * MS, pid=PID, tid=tid,
                   event=BLOCKED, kind=kind, flags=flags, weight=100 * MS, mode=1,
                   ip=forge.address(function), has_stack=True, kernel_chain=[forge.address("work")])
    forge.wait(200).run("main emit", 100)
    forge.add("loss", until_ns=forge.now_ns + MS, count=20, cause=0)
    forge.run("main emit", 7, event=1, weight=1000, step_ns=0).run("rare", 10, truncated=True)
    forge.wait(90).write(module_host.dir / "capture.blip")
    return export(module_host)


def percent(share):
    return f"{share:.2%}" if share else ""


def assert_table_is_report(page, host, *options):
    report = host.report(*options)
    assert report["rows"]
    shown = [(name, module, self, total, int(re.sub(r"\D", "", samples) or 0))
             for self, total, _, samples, name, module in page.rows("Functions")
             if name != "[truncated]"]
    assert sorted(shown) == sorted(
        (row["name"], row["module"] or "", percent(row["share"]), percent(row["total_share"]),
         row["samples"]) for row in report["rows"])
    assert re.search(r"in ([\d,]+) ", page.text("#amount"))[1] == f"{report['samples']:,}"


def assert_functions_are_the_reports(page, host):
    """Also those that are out of sight."""
    shown = page.script("""const {self, total} = chosenSums().functions();
        return profile.names.map((name, fn) => [name, self.samples[fn], total.samples[fn]])""")
    assert sorted(row for row in shown if row[2] and row[0] != "[truncated]") == sorted(
        [row["name"], row["samples"], row["total_samples"]] for row in host.report()["rows"])


def chosen_range(page):
    return [f"{page.script('return state.range')[end]}us" for end in ("from", "until")]


def test_totals_are_the_reports_for_each_event(page, story, module_host):
    assert_table_is_report(page.open(story, "functions"), module_host, "-e", "cpu-clock")
    assert page.text("#amount") == "560 ms in 510 samples"
    assert_table_is_report(page.press("e"), module_host, "-e", "cache-misses")
    assert page.text("#amount") == "7.00 k in 7 samples"
    page.driver.find_element("css selector", "#event option").click()
    assert_table_is_report(page.press("13"), module_host, "-e", "cpu-clock")


def test_summary_has_the_reports_trust_figures(page, story, module_host):
    trust = module_host.report()["trust"]
    text = module_host.blip("report").stdout.partition("How far this can be trusted")[2]
    assert page.open(story).texts(".prose .items")[0] == " ".join(text.split())
    assert page.texts("#trust > span") == [
        f"Lost {percent(trust['lost']['share'])}", "Throttled none", "Unresolved none",
        f"Cut stacks {percent(trust['cut']['share'])}"]
    assert page.texts(".card strong")[:2] == ["560 ms", "1.00 s"]
    page.click(".rank", "parse")
    assert page.text("aside h2") == "parse"


def test_a_typed_range_filters_as_the_report_does(page, story, module_host):
    page.open(story, "functions").press("r", "75 MS", TAB, " .37", ENTER)
    assert_table_is_report(page, module_host, "--from", "75ms", "--until", "370ms")
    page.press(BACKSPACE * 9, "soon", ENTER)
    assert "such as 250ms" in page.text("#amount")
    assert page.press(ESCAPE, "x").text("#amount") == "560 ms in 510 samples"


@pytest.mark.parametrize("ruler", [".strip", ".plot"])
def test_a_dragged_range_filters_the_other_views(page, story, module_host, ruler):
    page.open(story, "timeline")
    page.mouse(page.point(ruler, 0.45), page.point(ruler, 0.25), pressed=True)
    begin, end = chosen_range(page)
    assert [int(begin[:-2]), int(end[:-2])] == pytest.approx([250_000, 450_000], abs=2000)
    assert_table_is_report(page.press("3"), module_host, "--from", begin, "--until", end)
    assert page.press("2", UP).text(".status").startswith("work [kernel] 100.00%")
    page.mouse(page.point(".strip"), pressed=True)
    assert page.text("#amount") == "560 ms in 510 samples"


def test_the_keys_select_and_zoom_in_time(page, story, module_host):
    page.open(story, "timeline").press(HOME, RIGHT * 5).press(RIGHT * 12, LEFT * 2, shift=True)
    assert chosen_range(page) == ["50000us", "150000us"]
    page.press("z", HOME, RIGHT * 10).press(END, shift=True)
    assert chosen_range(page) == ["60000us", "150000us"]
    assert_table_is_report(page.press("3"), module_host, "--from", "60ms", "--until", "150ms")
    page.press("4", ESCAPE, "+", HOME)
    assert page.script("return app.view().window.until - app.view().window.from") == 500_001


@pytest.mark.parametrize("label, options", [("worker", ["-t", WORKER]), ("CPU 0", ["-C", 0]),
                                            ("load", ["--task", "load"])])
def test_a_track_filters_as_the_report_does(page, story, module_host, label, options):
    page.open(story, "timeline").click(".track", label).press("3")
    assert_table_is_report(page, module_host, "-e", "cpu-clock", *options)
    assert page.click(".chip").text("#amount") == "560 ms in 510 samples"


def test_a_process_filters_as_the_report_does(page, host):
    forge = Forge().add("process", pid=200, tid=200, name="other").run("main f", 30)
    forge.run("main g", 20, pid=200).run("main h", 10, pid=200, tid=201)
    page.open(export(host, forge.write(host.dir / "capture.blip"))).click(".rank", "other")
    assert_table_is_report(page.press("3"), host, "--process", "other")


def test_timeline_tells_what_a_thread_did(page, story):
    page.open(story, "timeline")
    assert page.texts(".track") == [
        "Threads", "app 100 260 ms", "worker 101 300 ms", "Tasks", "[no task] 410 ms",
        "load 150 ms", "CPUs", "CPU 0 260 ms", "CPU 1 300 ms"]
    assert page.press(HOME, RIGHT * 7).text(".status") == "app 100 0.070 s Running copy Task load"
    assert page.press(DOWN, "m").text(".status").endswith("Recording paused")
    assert "Mark go" in page.press("m").text(".status")
    assert page.press(RIGHT * 5).text(".status") == "worker 101 0.650 s Waiting: lock, 200 ms"
    assert "the ring was full" in page.press("m").text(".status")
    assert page.press(ENTER).text(".chip") == "worker 101"
    assert page.press("gg").texts(".track.group") == ["Tasks"]
    assert page.press("gg/", "cpu 1").texts(".track") == ["CPUs", "CPU 1 300 ms"]


def test_timeline_draws_running_waits_tasks_and_pauses(page, story):
    def colour(track, seconds, down=24):
        top = page.point(f".track:nth-child({track + 1})", down=down)[1]
        return page.pixel(".plot canvas", (page.point(".plot", seconds)[0], top))

    page.open(story, "timeline")
    running, lock, sleep = colour(1, 0.03), colour(2, 0.75), colour(1, 0.75)
    task = colour(1, 0.13, 4)
    assert len({tuple(each) for each in (running, lock, sleep, task) if each[3] == 255}) == 4
    assert colour(2, 0.33) == colour(8, 0.33) == running and colour(2, 0.65) == lock
    # The thread was off the CPU for a while, but stayed in its task.
    assert colour(1, 0.13)[3] == colour(1, 0.23, 4)[3] == colour(7, 0.33)[3] == 0
    assert any(colour(1, 0.55, down)[3] for down in range(10, 17))


def test_waits_are_an_event_and_a_range_takes_its_share_of_them(page, story):
    page.open(story, "flame").press("ee")
    assert page.text("#amount") == "300 ms in 2 waits"
    assert page.press(UP * 3).text(".status").startswith("[waiting for a lock] 66.67% · 200 ms")
    page.press("r", "650ms", TAB, "720ms", ENTER, ESCAPE)
    assert page.text("#amount") == "90.0 ms in 2 of 2 waits"
    assert page.press("1").click(".rank", "sleep").text("#amount") == "20.0 ms in 1 of 2 waits"


def test_wall_time_and_the_filters_of_the_command(page, story, module_host, host):
    for options in (["--wall"], ["-e", "cache-misses"], ["--until", "0.3s", "--module", "kernel"]):
        options.append(module_host.dir / "capture.blip")
        page.open(export(host, *options), "functions")
        folded = host.folded("--weights", *options)
        assert page.script("return chosenSums().weight") == sum(folded.values())
        assert {row[4] for row in page.rows("Functions")} == {
            name for stack in folded for name in stack[1:]}
        page.press("12345")


def test_flame_graph_by_mouse(page, story):
    def box(across, depth):
        return page.point(".flame .extent", across, -depth * BOX_HEIGHT - BOX_HEIGHT // 2)

    page.open(story, "flame").mouse(box(0.1, 2))
    assert page.text("#tip") == "walk [kernel] 35.71% · 200 ms · 200 samples"
    assert page.pixel(".flame canvas", box(0.2, 4))[3] == 255
    assert page.pixel(".flame canvas", box(0.4, 4))[3] == 0
    page.mouse(box(0.6, 2), pressed=True).mouse(box(0.3, 3))
    assert page.text("#tip") == "copy [lib] 8.93% · 50.0 ms · 50 samples self 8.93%"
    assert page.click("button", "Reset zoom").mouse(box(0.9, 1)).text("#tip").startswith("main ")
    page.click("button", "Inverted").mouse(page.point(".flame .extent", 0.1, 30))
    assert "26.79% · 150 ms" in page.text("#tip")


def test_flame_graph_by_keys(page, story):
    def name(*keys):
        return page.press(*keys).text(".status strong")

    page.open(story, "flame")
    assert [name(key) for key in (UP, UP, RIGHT, RIGHT, DOWN, LEFT)] == [
        "work", "walk", "copy", "parse", "main", "work"]
    assert [name(ENTER, RIGHT), name(BACKSPACE, UP, RIGHT)] == ["work", "main"]
    page.press("/", "COPY", ENTER)
    assert page.text(".found") == "35.71% match"
    assert [page.press(key).text(".status").split()[2] for key in "nnn"] == [
        "8.93%", "8.93%", "17.86%"]
    assert page.press("/", "/^(walk|emit)$/").text(".found") == "53.57% match"
    assert page.press(ESCAPE, "/", "/(/").text(".found") == "No match"
    assert name(ESCAPE, UP, "f2") and page.press("3").text("aside h2") == name("2")


def test_inverted_graph_has_the_callers_of_each_leaf(page, story):
    page.open(story, "flame").press("i", "/", "copy", ENTER)
    assert page.text(".status") == "copy [lib] 26.79% · 150 ms · 100 samples"
    assert page.press(ENTER, DOWN).text(".status") == "work [kernel] 17.86% · 100 ms · 50 samples"
    assert page.press(RIGHT, DOWN).text(".status") == "main [kernel] 8.93% · 50.0 ms · 50 samples"


def test_table_sorts_and_leads_to_callers_and_callees(page, story):
    def names(page):
        return [row[4] for row in page.rows("Functions")]

    page.open(story, "functions")
    assert names(page.press("o"))[:3] == ["work", "main", "walk"]
    everything = sorted(names(page))
    assert names(page.click(".head button", "Function")) == everything
    assert names(page.press("O")) == everything[::-1]
    page.press(DOWN)
    assert page.rows("Callers") == [["100.00%", "200 ms", "work"], ["75.00%", "150 ms", "walk"]]
    assert page.rows("Callees") == [["75.00%", "150 ms", "walk"], ["25.00%", "50.0 ms", "copy"]]
    assert page.press(RIGHT, ENTER).text("aside h2") == "work"
    page.click('[aria-label="Callees"] .rows .row', "copy")
    assert [row[2] for row in page.rows("Callers")] == ["work", "parse"]
    assert names(page.press("/", "ars")) == ["parse"]
    assert page.press(ENTER, "g").text(".found") == "26.79% match"


def test_themes_key_help_and_a_narrow_window(page, story):
    def background(page):
        colour = page.script("return getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    page.open(story, scheme="dark", width=380)
    assert background(page) < 50 and background(page.press("t")) > 200
    for key in "12345":
        assert page.press(key).script("return document.documentElement.scrollWidth") == 380
    assert page.texts("dialog") == []
    assert "Invert" in page.press("?").text("dialog")
    assert page.press(ESCAPE).texts("dialog") == []


def test_hostile_names_stay_text(page, host):
    name = "<b>" + MARKUP[:45]
    forge = Forge(events=((name, TIME),), host=name, target=MARKUP, command_line=MARKUP)
    forge.add("name", pid=PID, tid=PID, name=name).add("span_begin", pid=PID, tid=PID, name=name)
    forge.add("mark", name=name).fact("note", text=MARKUP)
    forge.run([b"a\xff\x1b\n\xe2\x80\xaeb", f"{name}!{MARKUP.replace('!', '')}"], 50)
    path = export(host, forge.write(host.dir / "capture.blip"), "--command-line")
    assert "onerror" not in path.read_text()
    page.open(path)
    assert page.text("h1") == MARKUP and page.driver.title.startswith(MARKUP)
    assert page.texts(".rank .name")[2:] == [name, name]
    for key in "12345":
        page.press(key, UP, UP, "m").mouse(page.point("main", 0.5, -60))
        assert page.script("return [...document.querySelectorAll('img, b')].map((e) => e.innerText)"
                           ) == ["none"] * 4
    assert [row[4] for row in page.press("3").rows("Functions")] == [
        MARKUP.replace("!", ""), "a\ufffd\\x1b\\x0a\\u202eb"]
    assert f"Mark {name}" in page.press("4", HOME).text(".status")


def test_the_policy_forbids_markup_and_requests(page, story, host):
    policy = page.open(story).script("return document.querySelector('[http-equiv]').content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy
    assert page.script("try { document.body.innerHTML = '<b>' } catch (e) { return e.name }"
                       ) == "TypeError"
    assert "Trusted" in page.errors()[0]
    # That requests are noticed at all.
    (host.dir / "leaky.html").write_text("<img src=picture.png>")
    page.driver.get((host.dir / "leaky.html").as_uri())
    assert (host.dir / "picture.png").as_uri() in page.requests()
    assert "picture.png" in page.errors()[0]


def test_source_of_a_real_program(page, host):
    source = host.dir / "old/ratio.c"
    source.parent.mkdir()
    text = re.sub(r"(?m)$", f" // {MARKUP}", (PROGRAMS / "ratio.c").read_text())
    source.write_text(re.sub(r"(?m)^(\s*(/\*| \*).*) //.*", r"\1", text))
    host.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", source, "-o", "ratio"])
    host.blip("record", "-g", "--", "./ratio", 100)
    rows = host.report("--by", "line")["rows"]
    function = host.report()["rows"][0]["name"]
    lines = {row["line"]: percent(row["share"]) for row in rows
             if row["function"] == function and row["line"]}

    def listing(*options):
        page.open(export(host, *options), "functions").press(ENTER)
        return page.script("""return inSight(".code.hot").map((row) =>
            [...row.children].map((cell) => cell.textContent))""")

    shown = listing()
    assert {int(line): self for self, _, line, _ in shown} == lines
    expected = source.read_text().expandtabs().splitlines()
    assert all(code == expected[int(line) - 1] and MARKUP in code for _, _, line, code in shown)
    assert page.texts("img, .warning") == []
    assert page.text("[aria-current] > :first-child") == next(iter(lines.values()))
    assert {code for *_, code in listing("--no-source")} == {""}
    shutil.move(source.parent, host.dir / "new")
    assert listing() and "was not found" in page.text(".warning")
    assert listing("--source-map", f"{source.parent}={host.dir}/new") == shown
    (host.dir / "new/ratio.c").write_text("\n")
    assert listing("--source-map", f"{source.parent}={host.dir}/new")
    assert "match" in page.text(".warning")


def test_stripped_code_has_the_reports_functions(page, host):
    host.blip("record", "-g", "--", host.program("ratio", flags="-s"), 50)
    assert "+0x" in page.open(export(host), "functions").rows("Functions")[0][4]
    assert_functions_are_the_reports(page, host)
    assert "No lines are known" in page.press(ENTER).text(".listing")


def test_differential_flame_graph(page, host):
    before = Forge().run("main a shared", 2000).run("main b shared", 2000).run("main gone", 1000)
    after = Forge(target="app2").run("main a shared", 4000).run("main b shared", 2020)
    before.write(host.dir / "before"), after.run("main new", 500).write(host.dir / "after")
    host.blip("diff", "before", "after", "--format", "html", "-o", "page.html")
    page.open(host.dir / "page.html")
    assert page.texts(".card strong") == ["5.00 s", "6.52 s", "+1.52 s", "slower"]
    table = [re.split(r"\s{2,}", line.strip())[:6] for line in
             host.blip("diff", "before", "after").stdout.splitlines() if "[kernel]" in line]
    assert [(row[0], row[3].replace("−", "-"), row[5].replace("−", "-"))
            for row in page.press("3").rows("Changes")] == [
        (row[0], row[3], row[5]) for row in table if row[0] != "-"]

    assert page.press("2", UP * 3).text(".status").endswith("+2.00 s (+100.0%): slower")
    # The function has changed, but not on this path.
    assert page.press(RIGHT).text(".status").endswith("+20.0 ms (+1.0%): noise")
    assert page.press("b", "/", "gone", ENTER).text(".status").endswith("(−100.0%): faster")
    page.press("/", ESCAPE)
    grew, same, gone = (page.pixel(".flame canvas", page.point(".flame .extent", across, -50))
                        for across in (0.3, 0.7, 0.95))
    assert grew[0] > grew[2] + 50 and gone[2] > gone[0] + 50 and max(same[:3]) - min(same[:3]) < 3
    assert [page.press(*keys).text(".status").split()[-1] for keys in
            (["bi", DOWN], [DOWN], [RIGHT])] == ["slower", "slower", "noise"]


def test_a_comparison_does_not_blame_preemption_on_a_path(page, host):
    Forge().run("main f", 5000).write(host.dir / "before")
    after = Forge().run("main f", 5000).run("main f asm_sysvec_reschedule_ipi schedule", 2000)
    host.blip("diff", "before", after.write(host.dir / "after"), "--format=html", "-o", "page.html")
    assert page.open(host.dir / "page.html").texts(".card strong")[2:] == ["+2.00 s", "noise"]
    page.press("2")
    for name in "main", "f", "asm_sysvec_reschedule_ipi", "schedule":
        status = page.press(UP).text(".status")
        assert status.startswith(name) and "+2.00 s" in status and status.endswith("noise")


def test_comparisons_of_runs_modules_and_captures_without_stacks(page, host):
    runs, flat = Forge(), Forge()
    for number in (1, 2, 3):
        runs.add("run", number=number).run("main f lib!g", 1000)
    runs.write(host.dir / "runs")
    flat.samples(1000, ip=flat.address("lib!g")).write(host.dir / "flat")
    for operands, depth, name in ((["runs", "flat"], 1, "g"),
                                  (["runs", "runs", "--by", "module"], 2, "[lib]")):
        host.blip("diff", *operands, "--format", "html", "-o", "page.html")
        status = page.open(host.dir / "page.html").press("3m2", UP * depth).text(".status")
        assert status.startswith(name) and status.endswith("1.00 s → 1.00 s 0 ns (0.0%): noise")


def test_empty_flat_merged_and_unfinished_captures(page, host):
    Forge().write(host.dir / "empty")
    page.open(export(host, "empty"))
    for key in "12345":
        page.press(key, UP, DOWN, RIGHT, ENTER, "nmzi")
        assert page.text("#amount") == "0 ns in 0 samples"
    flat = Forge(call_graph=0)
    flat.samples(30, ip=flat.address("f")).write(host.dir / "flat", reason=None)
    Forge(host="other").run("main f", 40).write(host.dir / "deep")
    assert "record with -g" in page.open(export(host, "flat"), "flame").text(".found")
    assert "Incomplete" in page.text("#trust")
    page.open(export(host, "flat", "deep"), "functions")
    assert_table_is_report(page, host, "flat", "deep")


def test_a_page_that_is_cut_short_says_so(page, story, host):
    (host.dir / "cut.html").write_bytes(story.read_bytes()[:-200])
    assert "cut short" in page.open(host.dir / "cut.html").text("main")


def test_a_long_capture_of_many_threads_is_thinned(page, host):
    forge = Forge()
    for tid in range(1000, 2000):
        forge.run(["main", f"half{tid % 2}"], 2000, step_ns=10_000, weight=10_000, tid=tid)
    forge.run("main once", 1, weight=10_000).write(host.dir / "capture.blip")
    page.open(export(host), "functions")
    assert page.script("return chosenSeries().entries().count") <= 1_200_000
    assert [row[3] for row in page.rows("Functions")] == ["1,000,000", "1,000,000", "~1", ""]
    page.press("r", "5s", TAB, "6s", ENTER, ESCAPE)
    estimate = re.fullmatch(r"≈\S+ m?s in about (\S+) of 2,000,001 samples", page.text("#amount"))
    assert int(estimate[1].replace(",", "")) == pytest.approx(100_000, rel=0.02)
    assert "Thinned" in page.press("1").texts(".items dt")
    assert len(page.press("4").texts(".track")) < 30
    assert page.press("/", "1999").texts(".track .tag") == ["1999"]


@pytest.mark.deep
def test_too_many_stacks_and_threads_keep_their_totals(page, host):
    host.run([sys.executable, SOURCE / "tests/bench/busy_capture.py", "capture.blip",
              300_000, 150_000])
    page.open(export(host))
    assert "Trimmed" in page.texts(".items dt")
    assert page.script("return profile.tree.size") <= 400_000
    assert_functions_are_the_reports(page, host)

    forge = Forge()
    for tid, count in zip(range(1000, 13_000), itertools.chain([9], itertools.repeat(1))):
        forge.run("f", count, tid=tid)
    page.open(export(host, forge.write(host.dir / "threads")))
    assert page.texts(".panel:last-child .rank")[:2] == [
        "16.66% [other threads] 2.00 s", "0.07% [unknown] 1000 9.00 ms"]


def test_waits_lead_with_the_threads_that_work_and_name_their_wakers(page, host):
    server().write(host.dir / "capture.blip")
    working, idle = page.open(export(host)).texts(".stacks")
    assert re.search(r"^Waits by call .*ep_poll app \(2\), woken by each other 1.00 s$", working)
    assert re.search(r"^Waits of idle threads .*ep_poll app \(3\), woken by a timer 9.00 s$", idle)
    threads = next(text for text in page.texts(".panel") if text.startswith("Threads"))
    assert re.findall(r"app (\d+)( idle)?", threads) == [
        ("101", ""), ("102", ""), ("103", " idle"), ("104", " idle"), ("105", " idle")]
    page.click(".stacks .rank", "each other")
    assert page.text("#amount").startswith("1.00 s in 10 of 13 waits")
    page.click(".rank", "app102")
    assert page.text("#amount").startswith("500 ms in 5 of 13 waits")


def test_functions_of_one_name_have_their_own_rows_and_sources(page, host):
    program = host.program(*(f"twins/{unit}" for unit in ("main", "reader", "writer", "net/util",
                                                          "disk/util")))
    host.blip("record", "-g", "--", program, 30)
    page.open(export(host), "functions")
    assert_functions_are_the_reports(page, host)
    for unit in ("reader", "writer"):
        page.open(host.dir / "page.html", "functions")
        page.click(".row", f"step [{unit}.c]").press(ENTER)
        assert set(re.findall(r"MARK\(step_(\w+)", " ".join(page.texts(".code")))) == {unit}
