# SPDX-License-Identifier: GPL-2.0-only
"""The whole path, from the interrupt to a report, judged by perf and by known answers."""

import collections

import pytest

from harness import PROGRAMS, guests, share
from harness.x86 import ICELAKE, KEEP_RATE_LIMIT, PERF_RECORD, WATCHDOG, blip_shares, perf_shares

SQLITE = ["sqlite3", ":memory:", ".parameter set @rows 200000", ".read query.sql"]
ANSWER = "1009|39643382\n"
PERIOD = 200_000


def record_sqlite(guest, *recorder):
    guest.put(PROGRAMS / "query.sql")
    assert guest.run([*recorder, "--", *SQLITE]).stdout == ANSWER


def assert_names_sqlite(stacks):
    own = collections.Counter({stack: n for stack, n in stacks.items() if stack[0] == "sqlite3"})
    assert sum(own.values()) > 200
    assert share(own, "sqlite3_step") > 0.7
    leaves = collections.Counter()
    for stack, count in own.items():
        leaves[stack[-1]] += count
    assert "sqlite3VdbeExec" in dict(leaves.most_common(3))


@pytest.mark.parametrize("arch, source", [("arm64", "pmu"), ("x86_64", "timer")])
def test_system_wide_stacks_name_sqlite(boot, arch, source):
    guest = boot(arch, cpus=2, insmod=True)
    record_sqlite(guest, "blip", "record", "-a", "-g", "--source", source)
    info = guest.info()
    assert (info["source"], info["complete"]) == (source, True)
    assert "sqlite3VdbeExec" in guest.blip("report").stdout
    assert_names_sqlite(guest.folded())
    guest.run("rmmod blip")


@pytest.fixture(scope="module")
def exact(module_boot):
    """A guest whose shares do not depend on the host's load, with a capture of SQLite."""
    guest = module_boot(exact=True, insmod=True)
    record_sqlite(guest, "blip", "record", "-a", "-g", "--source", "pmu",
                  "-e", f"cycles:sa={PERIOD}")
    return guest


def test_shares_agree_with_perf(exact, boot):
    stock = boot(exact=True, stock=True)
    record_sqlite(stock, "perf", "record", "-o", "perf.data", "-e", "cycles", "-c", PERIOD)
    theirs = perf_shares(stock, "sqlite3")[1]
    ours = exact.samples("--no-inline", "--process", "sqlite3")

    assert sum(ours.values()) == pytest.approx(sum(theirs.values()), rel=0.15)
    hot = [name for name, _ in theirs.most_common() if name.startswith("sqlite3")][:8]
    assert hot[0] == ours.most_common(1)[0][0] == "sqlite3VdbeExec"
    for name in hot:
        # Five standard deviations of the difference between two independent sets of samples.
        margin = 5 * (2 * theirs[name]) ** 0.5 / sum(theirs.values())
        assert share(ours, name) == pytest.approx(share(theirs, name), abs=margin), name


@guests(ICELAKE, deep=[{**ICELAKE, "pmu": pmu} for pmu in ("skylake", "zen4")])
def test_x86_shares_agree_with_perf_in_the_same_guest(guest):
    # The first reader of random bytes, which SQLite would be, has to gather the kernel's entropy.
    guest.run(f"insmod blip.ko; {KEEP_RATE_LIMIT}; head -c1 /dev/urandom")
    record_sqlite(guest, *PERF_RECORD.split(), "-a", "-c", PERIOD)
    record_sqlite(guest, "blip", "record", "-a", "-g", "--take-pmu", "--source", "pmu")
    assert guest.info()["source"] == "pmu" and guest.run(f"cat {WATCHDOG}").stdout == "1\n"
    theirs, their_samples = perf_shares(guest, "sqlite3")
    ours, our_samples = blip_shares(guest, "-p", "sqlite3", "--no-inline")

    hot = [name for name, _ in theirs.most_common() if name.startswith("sqlite3")][:8]
    assert hot[0] == ours.most_common(1)[0][0] == "sqlite3VdbeExec"
    for name in hot:
        # Five standard deviations again, each from the samples that the function got.
        margin = 5 * theirs[name] * (1 / their_samples[name] + 1 / our_samples[name]) ** 0.5
        assert ours[name] == pytest.approx(theirs[name], abs=margin), name
    assert_names_sqlite(guest.folded())


def test_arm64_capture_resolves_on_the_host(exact, host):
    capture = exact.get("capture.blip")
    there, here = exact.folded(), host.folded(capture, "--sysroot", exact.sysroot)
    assert_names_sqlite(here)
    assert ({stack: n for stack, n in here.items() if stack[0] == "sqlite3"}
            == {stack: n for stack, n in there.items() if stack[0] == "sqlite3"})


@pytest.mark.guest(exact=True, insmod=True)
def test_samples_add_up_to_the_cycles_and_split_one_to_three(guest):
    timed = f"a=$(date +%s%N); {guest.program('ratio')} 250; echo $(($(date +%s%N) - a))"
    cycles = int(guest.blip("record", "-a", "--source", "pmu", "-e", f"cycles:sa={PERIOD}",
                            "--", "sh", "-c", timed).stdout)
    assert guest.info()["samples"] * PERIOD == pytest.approx(cycles, rel=0.02)
    samples = guest.samples()
    assert samples["heavy"] / samples["light"] == pytest.approx(3, rel=0.03)
