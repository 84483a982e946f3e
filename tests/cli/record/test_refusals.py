# SPDX-License-Identifier: GPL-2.0-only
"""blip record: bad input gets one message, and nothing is run or overwritten."""

import os
import shlex

import pytest

RUN = "-- touch ran"


def assert_refused(host, command, status, *words):
    files = {"capture.blip": "the last one", "capture.blip.old": "the one before", "plain": ""}
    for name, content in files.items():
        (host.dir / name).write_text(content)
    result = host.run(command, status=status)
    assert len(result.stderr.splitlines()) == 1 and result.stdout == ""
    for word in words:
        assert word in result.stderr
    assert {path.name: path.read_text() for path in host.dir.iterdir()} == files


@pytest.mark.parametrize("arguments, words", [
    ("", "nothing to record"),
    ("-g --", "nothing to record"),
    (f"--durration 1s {RUN}", "did you mean '--duration'"),
    (f"--source turbo {RUN}", "driverless"),
    (f"-e cycels {RUN}", "cycles"),
    (f"--duration 5 {RUN}", "--duration"),
    (f"--duration 0 {RUN}", "more than 0"),
    (f"--interval 900ns {RUN}", "1us"),
    (f"-F 0 {RUN}", "1 to 1000000"),
    (f"-F 2M {RUN}", "1 to 1000000"),
    (f"--data-limit 100 {RUN}", "at least 32K"),
    (f"--data-limit lots {RUN}", "lots"),
    (f"--keep-last 64K {RUN}", "at least 256K"),
    (f"--buffer-size 2G {RUN}", "at most 1G"),
    (f"--stack-size 2147483648 {RUN}", "2147483647"),
    (f"--stack-size -1 {RUN}", "--stack-size"),
    (f"--call-graph lbr {RUN}", "fp"),
    (f"--repeat 0 {RUN}", "at least 1"),
    (f"--cpus 3-1 {RUN}", "--cpus"),
    (f"-o %x {RUN}", "h (host)"),
    (f"-o trailing% {RUN}", "h (host)"),
    ("-p 12a", "'12a' is not a PID"),
    ("-p 0", "'0' is not a PID"),
    ("-p ,", "no PID"),
    ("-p 1 -a", "-p and -a"),
    (f"-p 1 {RUN}", "not both"),
    ("-a --repeat 2", "--repeat needs a command"),
    ("-p 1 --working-dir /", "--working-dir needs a command"),
    (f"-a --no-follow-child {RUN}", "contradicts"),
    (f"-F 100 --interval 1ms {RUN}", "one of them"),
    (f"-F 100 -e cpu-clock:sa=100000 {RUN}", "sa="),
    (f"--data-limit 1M --keep-last 1M {RUN}", "one of them"),
    (f"--call-graph fp --stack-size 1K {RUN}", "contradicts"),
    (f"--call-graph unwind --stack-size 1K {RUN}", "unwind,1024"),
    (f"--stack-size 0 --call-graph unwind,0 {RUN}", "stores the stack's bytes"),
    (f"--call-graph raw,8K --stack-size 1K {RUN}", "8192 and 1024"),
    (f"--call-graph fp,32 {RUN}", "leave out ',32'"),
    (f"--call-graph raw, {RUN}", "'' is not a size"),
    (f"--call-graph ,8K {RUN}", "unwind, raw, dwarf, fp"),
    (f"--call-graph dwarf,8,192 {RUN}", "'8,192' is not a size"),
    (f"--call-graph unwind,2G {RUN}", "2147483647"),
])
def test_usage_errors(host, arguments, words):
    assert_refused(host, f"blip record {arguments}", 2, words)


@pytest.mark.parametrize("arguments, words", [
    ("-- no-such-command", "command not found"),
    ("-- ./plain", "Permission denied"),
    (f"--working-dir missing {RUN}", "cannot enter 'missing'"),
    (f"--user no-such-user {RUN}", "no user"),
    ("-p 2147483647", "no process 2147483647"),
    (f"--cpus 8000 {RUN}", "CPU 8000"),
    (f"--cgroup no/such {RUN}", "no cgroup"),
    (f"-o missing/capture {RUN}", "No such file"),
    (f"-o . {RUN}", "Is a directory"),
    (f"--keep-last 900000G {RUN}", "free"),
])
def test_failures(host, arguments, words):
    assert_refused(host, f"blip record {arguments}", 1, words)


@pytest.mark.skipif(os.path.exists("/dev/blip"), reason="the module is loaded")
def test_a_named_source_does_not_fall_back(host):
    assert_refused(host, f"blip record --source timer {RUN}", 1, "cannot use source timer")


def test_a_sandbox_without_perf_events(host):
    forbid = shlex.quote(str(host.program("record/forbid.c")))
    assert_refused(host, f"{forbid} perf blip record {RUN}", 1, "no permission")
