# SPDX-License-Identifier: GPL-2.0-only
"""`blip info`, on captures whose contents are known exactly."""

import pytest

from harness.forge import MS, PID, PRUNED, TIME, UNWOUND, Forge


def subset(info, *keys):
    return [info[key] for key in keys]


def test_summary(host):
    forge = Forge(events=[("cpu-clock", TIME), ("cycles", 0), ("cycles", 0)])
    forge.run("f", 70).run("f", 20, event=1).run("f", 10, event=2)
    forge.fact("totals", event=0, fired=78, stored=70, lost=3, filtered=5, idle=5)
    forge.write(host.dir / "capture.blip", reason=4)
    info = host.info()
    assert subset(info, "source", "samples", "lost", "throttled", "duration_ns", "complete",
                  "end_reason") == ["timer", 100, 3, 0, 100 * MS, True, "data_limit"]
    assert [(event["name"], event["samples"]) for event in info["events"]] == [
        ("cpu-clock", 70), ("cycles", 20), ("cycles#2", 10)]
    text = host.blip("info").stdout
    assert "100 stored, 3 lost" in text and "--data-limit" in text and "5 more were idle" in text


def test_marks_pauses_and_losses(host):
    forge = Forge().run("f", 10).add("mark", name="warm").add("pause", pid=PID, paused=1)
    forge.run("f", 20).add("pause", pid=PID, paused=0)
    for _ in range(3):
        forge.add("loss", until_ns=forge.now_ns + 5 * MS, count=4, cause=0).wait(5)
    forge.wait(55).add("throttle", until_ns=forge.now_ns + MS, count=7, cause=3)
    forge.add("pause", pid=0, paused=1).wait(100).write(host.dir / "capture.blip")
    info = host.info()
    assert subset(info, "samples", "paused_samples", "lost", "throttled") == [10, 20, 12, 7]
    assert [subset(mark, "time_ns", "name") for mark in info["marks"]] == [[10 * MS, "warm"]]
    assert [subset(pause, "from_ns", "until_ns", "pid") for pause in info["pauses"]] == [
        [10 * MS, 30 * MS, PID], [100 * MS, 200 * MS, None]]
    assert [subset(loss, "from_ns", "until_ns", "samples", "cause") for loss in info["losses"]] == [
        [30 * MS, 45 * MS, 12, "ring_full"], [100 * MS, 101 * MS, 7, "backed_off"]]
    text = host.blip("info").stdout
    assert "0.010 s: warm" in text and "0.030 s to 0.045 s: 12 samples lost" in text


def test_merged_captures(host):
    start = 1_700_000_000_000 * MS
    Forge(start_unix_ns=start).run("f", 100).write(host.dir / "a")
    Forge(start_unix_ns=start + 50 * MS, source="pmu").run("f", 100).write(host.dir / "b")
    Forge(start_unix_ns=start + 900 * MS, host="far").run("f", 31).write(host.dir / "c", None)
    info = host.info("a", "b", "c")
    assert subset(info, "source", "samples", "duration_ns", "complete", "host", "target") == [
        "mixed", 231, 180 * MS, False, None, "app"]
    assert [subset(each, "path", "complete") for each in info["captures"]] == [
        ["a", True], ["b", True], ["c", False]]
    assert "c is incomplete" in host.blip("info", "a", "b", "c").stdout


def test_damage_is_shown(host):
    path = Forge().run("f", 5000).write(host.dir / "capture.blip")
    whole = path.read_bytes()
    for offset in range(len(whole) // 4, len(whole), 16):
        path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 1]) + whole[offset + 1:])
        info = host.info()
        if info["samples"] < 5000:
            break
    assert info["damaged_blocks"] and not info["complete"]
    assert "is damaged" in host.blip("report").stdout


def test_capture_cut_before_its_events(host):
    Forge(events=[]).write(host.dir / "capture.blip", reason=None)
    assert subset(host.info(), "samples", "events", "complete") == [0, [], False]
    assert "is incomplete" in host.blip("info").stdout
    assert "is incomplete" in host.blip("report", status=1).stderr


@pytest.mark.parametrize("command", ["info", "report", "export --format folded"])
def test_no_capture(host, command):
    assert "blip record" in host.run(f"blip {command}", status=1).stderr
    host.run(f"mkfifo pipe; blip {command} pipe", status=1, timeout=20)


def test_stacks_that_were_left_for_the_reader(host):
    forge = Forge(call_graph=3).run("main f", 30, form=UNWOUND)
    forge.samples(7, mode=0, ip=16, has_stack=True, form=PRUNED, register_set=1, registers=[0] * 17)
    forge.write(host.dir / "unwound.blip")
    Forge().run("main f", 5).write(host.dir / "raw.blip")
    assert "7 left for the reader" in host.blip("info", "unwound.blip").stdout
    assert "left for the reader" not in host.blip("info", "raw.blip").stdout
    info = host.info("raw.blip", "unwound.blip")
    assert (info["pruned_stacks"], info["call_graph"]) == (7, None)
    assert host.folded("raw.blip", "unwound.blip")["app", "main", "f"] == 35
    assert "unwound.blip holds only the callers" in host.blip(
        "export", "--format=script", "--raw-stacks", "raw.blip", "unwound.blip", status=1).stderr
