# SPDX-License-Identifier: GPL-2.0-only
"""CPI on the emulated PMU, where an instruction takes a cycle, and calls with every source."""

import pytest

from harness import guests
from harness.calls import LIBRARY_CALLS, calls_program, counted
from harness.forge import MS


def assert_cpi_is_one(guest, analysis, source):
    guest.run(f"blip record --analysis {analysis} --source {source} -- ./ratio 100")
    report = guest.report("--no-inline")
    cpi = {row["name"]: row["metrics"]["cpi"]["value"] for row in report["rows"]}
    assert [cpi["heavy"], cpi["light"]] == pytest.approx([1, 1], abs=0.12), (analysis, source)
    assert report["metrics"]["cpi"]["value"] == pytest.approx(1, abs=0.01)
    return report["metrics"]


def assert_counts(guest, sources):
    for path in calls_program(guest.arch):
        guest.put(path)
    for source in sources:
        guest.blip("record", "--source", source, "--count-calls",
                   "./calls:brief,./libcalls.so:area,libcalls:library_l*", "--", "sh", "-c",
                   "./calls family 50; ./calls plain 3")
        assert counted(guest) == {"brief": 303, **LIBRARY_CALLS}, source
    guest.run("blip record -g --count-calls slow -- ./calls plain 0")
    assert guest.report()["rows"][0]["total_per_call"] == pytest.approx(20 * MS, rel=0.1)


@pytest.mark.guest(arch="arm64", kernel="6.1", exact=True, insmod=True)
def test_with_the_modules_pmu(guest):
    guest.program("ratio")
    assert_cpi_is_one(guest, "hotspots", "pmu")
    metrics = assert_cpi_is_one(guest, "exploration", "auto")
    assert "cannot" in metrics["branch-miss"]["obstacle"]
    assert "no formula for this processor (Arm-41-D08-r0p3)" in metrics["retiring"]["obstacle"]
    said = guest.blip("record", "--analysis", "hotspots", "--source", "timer", "--", "true").stderr
    assert "cannot measure CPI: --source timer counts no hardware events" in said
    assert_counts(guest, ["pmu", "timer"])


@pytest.mark.deep
@pytest.mark.guest(arch="arm64", kernel="6.1", exact=True, stock=True, insmod=True)
def test_with_the_kernels_pmu(guest):
    guest.program("ratio")
    for source in ("shared", "driverless"):
        assert_cpi_is_one(guest, "hotspots", source)
        assert_cpi_is_one(guest, "exploration", source)
    assert_counts(guest, ["shared", "driverless"])


@pytest.mark.deep
@guests({"arch": "x86_64", "kernel": "6.12"})
@pytest.mark.guest(exact=True, insmod=True)
def test_counts_between_users_and_namespaces(guest):
    assert_counts(guest, ["timer", "driverless"])
    record = "blip record --count-calls brief"
    for command in [f"{record} --user user -- ./calls family 9", f"{record} -a -- ./calls family 9",
                    f"unshare --pid --fork --mount-proc {record} -- ./calls family 9"]:
        guest.run(command)
        assert counted(guest) == {"brief": 54}, command
    refused = guest.run(f"{record} -o /tmp/c.blip -- ./calls plain 1", user=True, status=1)
    assert "uprobes need root" in refused.stderr
