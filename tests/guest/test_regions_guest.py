# SPDX-License-Identifier: GPL-2.0-only
"""Regions with the module's sources, and between users."""

import pytest

from harness import guests


@guests({"arch": "arm64", "kernel": "6.12"}, {"arch": "x86_64", "kernel": "6.1"})
@pytest.mark.guest(cpus=2, insmod=True)
def test_pauses_stop_the_modules_counters(guest):
    regions = guest.program("regions")
    source = "pmu" if guest.arch == "arm64" else "timer"
    guest.run(f"""
        mkfifo in out
        blip record --source {source} -F 1000 --start-paused -- {regions} unwanted 50 resume \\
            task short repeat 40 wanted 5 pause unwanted 2 resume done end pause say ready wait \\
            unwanted 600 resume task long other 300 end say worked wait unwanted 100 <in >out &
        exec 3>in 4<out
        read line <&4; sleep 1; echo >&3
        read line <&4; blip control pause; echo >&3
        wait $!""")
    samples, tasks = guest.samples(), guest.samples("--by", "task")
    assert samples["unwanted"] == 0
    assert tasks["short"] >= samples["wanted"] > 40
    assert tasks["long"] >= samples["other"] > 60
    assert guest.info()["paused_samples"] < samples["wanted"] + samples["other"]


@pytest.mark.guest(arch="x86_64", kernel="6.12", insmod=True)
def test_users_and_namespaces(guest):
    regions = guest.program("regions")
    work = "pause unwanted 100 resume thread task named wanted 600 end done"
    for command in [f"--user user -- {regions} {work}", f"-- {regions} setuid 1234 {work}",
                    f"-- unshare --pid --fork {regions} {work}", f"-a -- {regions} {work}"]:
        guest.run(f"blip record -F 500 {command}")
        samples = guest.samples()
        assert samples["unwanted"] == 0, command
        assert guest.samples("--by", "task")["named"] >= samples["wanted"] > 50, command

    guest.run("SUDO_UID=1000 SUDO_GID=1000 SUDO_USER=user blip record -a -o /tmp/sudo.blip &"
              "until blip control mark /tmp/sudo.blip; do :; done")
    stranger = guest.run("setpriv --reuid 1234 --regid 1234 --clear-groups "
                         "blip control stop /tmp/sudo.blip", status=1)
    assert "belongs to another user" in stranger.stderr
    guest.blip("control", "pause", "/tmp/sudo.blip", user=True)
    guest.blip("control", "stop", "/tmp/sudo.blip", user=True)
    assert guest.info("/tmp/sudo.blip")["complete"]
