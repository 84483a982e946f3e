# SPDX-License-Identifier: GPL-2.0-only
"""The views of waits and concurrency, and --wall, on captures whose figures are known."""

import csv
import io

import pytest

from harness.forge import (BEGAN_EARLIER, BLOCKED, BY_INTERRUPT, CONTINUES, IO_WAIT, MS, PID, READY,
                           RUNNING, SHORT, STACK_LOST, START_NS, UNFINISHED, USER, Forge)

HELPER = 101
LOCK = "main update futex_wait schedule __schedule"


def start(events=None, **switches):
    forge = Forge(events) if events else Forge()
    forge.fact("switches", **{"cpu_count": 4, **switches})
    return forge.add("name", pid=PID, tid=HELPER, name="helper")


def two_threads():
    """100 ms. The main thread works alone for 20, waits for a lock, and then both work."""
    forge = start()
    forge.interval(RUNNING, 0, 20)
    forge.interval(BLOCKED, 20, 40, LOCK, argument=0x5000, flags=CONTINUES)
    forge.interval(BLOCKED, 40, 60, LOCK, argument=0x5000, ready_ns=10 * MS, waker_pid=PID,
                   waker_tid=HELPER)
    forge.interval(RUNNING, 60, 100)
    forge.interval(BLOCKED, 0, 20, "help do_nanosleep", HELPER, flags=BY_INTERRUPT)
    forge.interval(IO_WAIT, 20, 35, "help load", HELPER)
    forge.interval(BLOCKED, 35, 45, "help pipe_read", HELPER, waker_pid=7, waker_tid=8,
                   waker_name="=outsider")
    forge.interval(RUNNING, 45, 100, tid=HELPER)
    forge.run("main prepare", 20).wait(40).run("main work", 40)
    forge.now_ns = START_NS + 45 * MS
    return forge.run("help work", 55, tid=HELPER)


@pytest.fixture(scope="module")
def two(module_host):
    two_threads().write(module_host.dir / "capture.blip")
    return module_host


def waits(host, *args):
    return host.report("--view", "waits", *args)


def concurrency(host, *args):
    return host.report("--view", "concurrency", *args)


def in_ms(times):
    return {key[:-3]: value / MS for key, value in times.items() if key.endswith("_ns") and value}


def caveats(report):
    return " ".join(caveat["text"] for caveat in report["trust"]["caveats"])


def test_time_is_split_by_thread_and_kind(two):
    assert {row["name"]: in_ms(row) for row in waits(two, "--by", "thread")["rows"]} == {
        "app": {"running": 60, "lock": 30, "cpu": 10},
        "helper": {"running": 55, "sleep": 20, "io": 15, "event": 10},
    }


def test_a_wait_in_pieces_is_one_wait_with_its_waker(two):
    report = waits(two)
    assert [(row["kind"], row["time_ns"] // MS, row["waits"], row["waker"]["name"], row["stack"])
            for row in report["rows"]] == [
        ("lock", 30, 1, "helper", ["main", "update", "futex_wait"]),
        ("sleep", 20, 1, "[timer]", ["help", "do_nanosleep"]),
        ("io", 15, 1, None, ["help", "load"]),
        ("cpu", 10, 1, "helper", ["main", "update", "futex_wait"]),
        ("event", 10, 1, "=outsider", ["help", "pipe_read"]),
    ]
    lock, = report["locks"]
    waiter, = lock["waiters"]
    assert (lock["address"], lock["longest_ns"]) == ("0x5000", 30 * MS)
    assert (waiter["thread"]["tid"], waiter["waker"]["tid"]) == (PID, HELPER)


def test_text_and_csv(two):
    text = two.blip("report", "--view", "waits").stdout
    assert "200 ms in 2 threads: running 57.50%, lock 15.00%" in text
    assert "app 100, woken by helper 101" in text
    rows = list(csv.DictReader(io.StringIO(
        two.blip("report", "--view", "waits", "--format", "csv").stdout)))
    assert (rows[0]["stack"], rows[0]["lock"]) == ("main;update;futex_wait", "0x5000")
    assert rows[-1]["waker.name"] == "'=outsider"
    assert len(waits(two, "-n", "2")["rows"]) == 2
    assert len(waits(two, "--min-share", "15")["rows"]) == 3
    assert "25.00%: for 25 ms of 100 ms" in two.blip("report", "--view", "concurrency").stdout
    assert "prepare,[kernel],20,20000000,20000000,60000000," in two.blip(
        "report", "--view", "concurrency", "--format", "csv").stdout


@pytest.mark.parametrize("filters, expected", [
    ("--from 25ms --until 55ms", {"running": 10, "lock": 25, "io": 10, "event": 10, "cpu": 5}),
    ("--thread helper", {"running": 55, "sleep": 20, "io": 15, "event": 10}),
    ("--exclude-thread helper --until 30ms", {"running": 20, "lock": 10}),
    ("--cpus 3", {}),
])
def test_filters_cut_waits(two, filters, expected):
    assert in_ms(waits(two, *filters.split())["totals"]) == expected
    for view in ("waits", "concurrency"):
        for form in ("text", "csv"):
            two.blip("report", "--view", view, "--format", form, *filters.split())


def test_waits_stay_out_of_the_cpu_profile(two):
    assert +two.samples() == {"prepare": 20, "work": 95}
    assert two.info()["samples"] == 115


def test_wall_time_is_running_and_waiting(two):
    locking = "app", "main", "update", "futex_wait"
    assert two.folded("--wall") == {
        ("app", "main", "prepare"): 20 * MS,
        ("app", "main", "work"): 40 * MS,
        (*locking, "[woken by helper]", "[waiting for a lock]"): 30 * MS,
        (*locking, "[woken by helper]", "[waiting for a CPU]"): 10 * MS,
        ("helper", "help", "work"): 55 * MS,
        ("helper", "help", "do_nanosleep", "[woken by a timer]", "[sleeping]"): 20 * MS,
        ("helper", "help", "load", "[waiting for I/O]"): 15 * MS,
        ("helper", "help", "pipe_read", "[woken by =outsider]", "[waiting for an event]"): 10 * MS,
    }
    assert two.report("--wall", "--tree")["weight"] == 200 * MS
    threads = two.report("--wall", "--by", "thread")["rows"]
    assert [row["weight"] for row in threads] == [100 * MS] * 2
    few = {row["name"]: row["few_samples"] for row in two.report("--wall")["rows"]}
    assert few["prepare"] and not few["[waiting for a lock]"]


@pytest.mark.parametrize("form", ["script", "callgrind", "speedscope", "firefox"])
def test_exports_name_waits_only_on_request(two, form):
    assert "[waiting for I/O]" in two.blip("export", "--wall", "--format", form).stdout
    assert "futex_wait" not in two.blip("export", "--format", form).stdout


def test_wall_time_turns_cycles_into_time(host):
    forge = start([("cycles", 0)])
    forge.fact("event", index=0, name="cycles", frequency_hz=500, flags=USER)
    forge.run("main", 10, weight=3_000_000).interval(BLOCKED, 10, 15).wait(5)
    forge.write(host.dir / "capture.blip")
    assert host.folded("--wall") == {("app", "main"): 20 * MS, ("app", "[waiting]"): 5 * MS}


def test_concurrency(two):
    report = concurrency(two)
    assert [level["running_ns"] // MS for level in report["levels"]] == [25, 35, 40]
    assert [level["active_ns"] // MS for level in report["levels"]] == [25, 25, 50]
    assert (report["running"], report["ready"], report["serial_share"]) == (1.15, 0.1, 0.25)
    assert [(row["name"], in_ms(row)) for row in report["rows"]] == [
        ("work", {"time": 95, "serial": 5, "idle_cpu": 5 * 3 + 10 * 2 + 40 * 2}),
        ("prepare", {"time": 20, "serial": 20, "idle_cpu": 60}),
    ]
    running = {span["from_ns"] // MS: span["running"] for span in report["timeline"]}
    assert [running[ms] for ms in (0, 18, 20, 44, 46, 60, 98)] == [1, 1, 0, 0.5, 1, 2, 2]


def test_captures_add_up(two):
    assert waits(two, "capture.blip", "capture.blip")["totals"]["lock_ns"] == 60 * MS
    report = concurrency(two, "capture.blip", "capture.blip")
    assert (report["elapsed_ns"], report["serial_share"]) == (200 * MS, 0.25)


@pytest.mark.parametrize("pid", [0, PID])
def test_a_pause_is_cut_out_of_a_wait(host, pid):
    forge = start().interval(BLOCKED, 0, 100, LOCK)
    forge.wait(10).add("pause", pid=pid, paused=1).wait(60).add("pause", pid=pid, paused=0)
    forge.wait(30).write(host.dir / "capture.blip")
    assert in_ms(waits(host)["totals"]) == {"lock": 40}
    assert concurrency(host)["elapsed_ns"] == 40 * MS


def test_what_is_missing_is_said(host):
    forge = start(min_wait_ns=5 * MS, blind_spots=2)
    forge.interval(BLOCKED, 0, 10, LOCK, flags=BEGAN_EARLIER).interval(BLOCKED, 10, 14, flags=SHORT)
    forge.interval(BLOCKED, 14, 20, flags=STACK_LOST)
    forge.fact("switch_loss", time_ns=START_NS + 20 * MS, until_ns=START_NS + 50 * MS, count=77)
    forge.interval(READY, 50, 70, flags=UNFINISHED).wait(70).write(host.dir / "capture.blip")
    report = waits(host)
    assert in_ms(report["totals"]) == {"lock": 10, "short": 4, "other": 6, "cpu": 20}
    assert report["switches"] == host.info()["switches"] == {
        "min_wait_ns": 5 * MS, "wakers": False, "lost": 77, "lost_ns": 30 * MS}
    for words in ("77 scheduler events were lost", "are not mounted", "below 5 ms",
                  "15.0% of the waiting time has lost its stack",
                  "75.0% of the waiting time is in waits that began earlier or went on"):
        assert words in caveats(report)
    assert concurrency(host)["elapsed_ns"] == 40 * MS


def test_threads_that_never_ran_are_set_aside(host):
    forge = start().interval(RUNNING, 0, 90).interval(BLOCKED, 90, 100, "main pipe_read")
    forge.interval(BLOCKED, 0, 100, LOCK, HELPER).wait(100).write(host.dir / "capture.blip")
    busy, idle = host.blip("report", "--view", "waits").stdout.split("Waits of idle threads")
    assert "pipe_read" in busy and "futex_wait" not in busy and "futex_wait" in idle


@pytest.mark.parametrize("command", ["report --view waits", "report --view concurrency",
                                     "report --wall", "export --wall --format folded"])
def test_a_capture_without_switches_is_refused(host, command):
    Forge().run("main", 5).write(host.dir / "capture.blip")
    assert "--context-switches" in host.blip(*command.split(), status=1).stderr
