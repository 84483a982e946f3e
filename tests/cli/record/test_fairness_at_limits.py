# SPDX-License-Identifier: GPL-2.0-only
"""Recording without the module amid pauses, namespaces and limits, and reading what it missed."""

import os
import sys

import pytest

from harness import needs_root
from harness.conditions import shell_until_written
from harness.host import ORDINARY
from harness.recording import RHYTHMS

ROW = "[not sampled]"

WORKS_THEN_RESUMES = """
import os, time
def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(10000))
work(0.6)
os.system("blip control resume capture.blip")
work(0.2)
"""


def weights(host, *options):
    return {row["name"]: row["weight"] for row in host.report("--no-inline", *options)["rows"]}


def require_namespace(host, wrapper):
    if host.run(["sh", "-c", '"$@" true; echo $?', "-", *wrapper]).stdout != "0\n":
        pytest.skip("no such namespace can be made here")


def test_what_a_child_did_in_a_pause_is_not_missed(host, ordinary):
    host.run([*ordinary, "blip", "record", "--start-paused", "--", "sh", "-c", '"$@"; :', "-",
              sys.executable, "-c", WORKS_THEN_RESUMES])
    rows = weights(host)
    assert rows.pop(ROW, 0) < 200e6
    assert sum(rows.values()) > 150e6


def test_nor_is_what_a_program_did_in_its_short_pauses(host, ordinary):
    host.run([*ordinary, "blip", "record", "--", host.program("regions/regions"),
              *"repeat 20 pause kernel 20 resume wanted 5 done".split()])
    rows = weights(host)
    assert rows["wanted"] > 50e6
    assert rows.get(ROW, 0) < rows["wanted"]


def test_the_row_has_no_code_and_keeps_its_name_in_a_perf_data(host, ordinary):
    host.run([*ordinary, "blip", "record", "--", host.program(RHYTHMS), "brief", 600, 60])
    rows = weights(host)
    assert max(rows, key=rows.get) == ROW
    assert f"{ROW} is hotter, but has no code" in host.blip("annotate").stdout
    assert "what no sample covers" in host.blip("annotate", "--function", ROW, status=1).stderr

    host.blip("export", "--format", "perf", "-o", "perf.data")
    assert weights(host, "perf.data")[ROW] == rows[ROW]


def test_runs_without_a_sample_count(host):
    host.blip("record", "--interval", "20ms", "--repeat", 4, "--", "sh", "-c",
              f"[ -e done ] && exit; : >done; {host.program(RHYTHMS)} brief 20 10000")
    assert "Runs        4, each" in host.blip("report", "--process", "rhythms").stdout


@needs_root
def test_each_run_has_the_same_timer_slack(host):
    """The crowd of the first run makes blip real-time, which takes its slack away."""
    slack = "cat /proc/self/timerslack_ns"
    result = host.blip("record", "--repeat", 2, "--", "sh", "-c",
                       f"{host.program(RHYTHMS)} crowd {20 * os.cpu_count()} 100 >out; {slack}")
    assert result.stdout == host.run(slack).stdout * 2


@needs_root
def test_no_thread_is_real_time_where_that_has_a_limit(host):
    script = (f"{host.program(RHYTHMS)} crowd {20 * os.cpu_count()} 1000 >out;"
              f" {shell_until_written()}; cut -d' ' -f41 /proc/$PPID/task/*/stat")
    result = host.run(["prlimit", "--rttime=1000", "blip", "record", "--", "sh", "-c", script])
    assert set(result.stdout.split()) == {str(os.SCHED_OTHER)}


@needs_root
@pytest.mark.parametrize("rights", [[], ORDINARY], ids=["root", "ordinary"])
@pytest.mark.parametrize("offset", [-10, 10])
def test_in_a_time_namespace(host, rights, offset):
    shifted = ["unshare", "--time", "--fork", f"--monotonic={offset}"]
    require_namespace(host, shifted)
    truth = host.run([*shifted, *rights, "blip", "record", "--source", "driverless", "--",
                      host.program(RHYTHMS), "crowd", 1, 200_000]).json()
    rows = weights(host, "--until", f"{host.info()['duration_ns']}ns")
    assert rows["heavy"] == pytest.approx(truth["heavy"], rel=0.25)
    assert sum(rows.values()) == pytest.approx(truth["all"], rel=0.25)
    assert host.info()["duration_ns"] < 9e9


@needs_root
def test_the_command_outlasts_lost_forks_where_proc_is_another_namespace(host):
    apart = ["unshare", "--pid", "--fork"]
    require_namespace(host, apart)
    rhythms, cpu = host.program(RHYTHMS), min(os.sched_getaffinity(0))
    unused = next(pid for pid in range(400, 30000, 20)
                  if not any(os.path.exists(f"/proc/{pid + i}") for i in range(20)))
    command = (f"kill -STOP $PPID; taskset -c {cpu} {rhythms} brief 4000 0 >out; kill -CONT $PPID;"
               f" {shell_until_written()}; exec {rhythms} crowd 1 100000")
    truth = host.run([*apart, "sh", "-c",
                      f"echo {unused} >/proc/sys/kernel/ns_last_pid;"
                      f" blip record --source driverless -- sh -c '{command}'; :"]).json()
    assert weights(host).get("heavy", 0) > truth["heavy"] / 2
