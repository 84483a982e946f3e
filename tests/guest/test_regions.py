# SPDX-License-Identifier: GPL-2.0-only
"""Regions with the module's sources, and between users."""

import pytest

from harness import guests, shell_until


@guests({"arch": "arm64", "kernel": "6.12"}, {"arch": "x86_64", "kernel": "6.1"})
@pytest.mark.guest(exact=True, insmod=True)
def test_pauses_stop_the_modules_counters(guest):
    regions = guest.program("regions/regions")
    how = "pmu -e cycles:sa=200000" if guest.arch == "arm64" else "timer -e cpu-clock:sa=200us"
    guest.run(f"""
        mkfifo in out
        blip record --source {how} --start-paused -- {regions} unwanted 5 resume \\
            task short repeat 20 wanted 1 pause unwanted 0.5 resume done end pause await \\
            unwanted 40 resume task long other 20 end await unwanted 20 <in >out &
        exec 3>in 4<out
        read line <&4; sleep 1; echo >&3  # a long pause
        read line <&4; blip control pause; echo >&3
        wait $!""")
    samples, tasks = guest.samples(), guest.samples("--by", "task")
    assert samples["unwanted"] == 0
    assert tasks["short"] == pytest.approx(110, rel=0.25)
    assert tasks["long"] == pytest.approx(100, rel=0.1)
    # Only the short pauses were sampled and then left out.
    assert guest.info()["paused_samples"] < 100


@pytest.mark.guest(arch="x86_64", kernel="6.12", exact=True, insmod=True)
def test_users_and_namespaces(guest):
    regions = guest.program("regions/regions")
    # The thread must live until its queue is read, every 25 ms, for its number to be translated.
    work = "pause unwanted 5 resume thread task named wanted 60 end done"
    for command in [f"--user user -- {regions} {work}", f"-- {regions} setuid 1234 {work}",
                    f"-- unshare --pid --fork {regions} {work}", f"-a -- {regions} {work}"]:
        guest.run(f"blip record {command}")
        samples = guest.samples()
        assert samples["unwanted"] == 0, command
        assert guest.samples("--by", "task")["named"] >= samples["wanted"] > 50, command

    guest.run("SUDO_UID=1000 SUDO_GID=1000 SUDO_USER=user blip record -a -o /tmp/sudo.blip &"
              + shell_until("blip control mark /tmp/sudo.blip"))
    stranger = guest.run("setpriv --reuid 1234 --regid 1234 --clear-groups "
                         "blip control stop /tmp/sudo.blip", status=1)
    assert "belongs to another user" in stranger.stderr
    guest.blip("control", "pause", "/tmp/sudo.blip", user=True)
    guest.blip("control", "stop", "/tmp/sudo.blip", user=True)
    assert guest.info("/tmp/sudo.blip")["complete"]
