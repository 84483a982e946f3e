# SPDX-License-Identifier: GPL-2.0-only
"""Mapped files are identified without the kernel's help, which would harm other profilers."""

import shutil

from harness import Host, needs_root, share
from harness.other_tools import perf, perf_record
from harness.recording import STEPS, interrupt, reach, start, start_recording, stopped


@needs_root
def test_perf_records_its_mappings_beside_blip(host: Host) -> None:
    program = host.program("ratio")
    blip = start_recording(host, "-a")
    perf_record(host, "--no-buildid", "-o", "perf.data", "-e", "cpu-clock", "--", program, 30)
    interrupt(blip)
    lines = perf(host, "script", "-i", "perf.data", "--show-mmap-events").stdout.splitlines()
    mapping, = (line for line in lines if "PERF_RECORD_MMAP2" in line and str(program) in line)
    assert f" {program.stat().st_ino} " in mapping
    assert any(" heavy+" in line for line in lines)


@needs_root
def test_a_perf_that_asks_for_build_ids_costs_blip_no_names(host: Host) -> None:
    perf_record(host, "-a", "--buildid-mmap", "-o", "perf.data", "-e", "dummy", "--",
                "blip", "record", "--", host.program("ratio"), 60)
    assert share(host.samples(), "heavy") > 0.5


@needs_root
def test_a_process_that_has_ended_in_a_container_is_named_through_its_neighbour(host: Host) -> None:
    (host.dir / "box").mkdir()
    shutil.copy(host.program(STEPS, flags="-static"), host.dir / "box/neighbour")
    shutil.copy(host.program("ratio", flags="-static"), host.dir / "box/brief")
    neighbour = reach(start(host, "chroot", "box", "/neighbour", "await"))
    blip = start_recording(host, "-a", "-F", 1000)
    with stopped(blip):
        host.run(["chroot", "box", "/brief", 60])
    interrupt(blip)
    assert share(host.samples("--process", "brief"), "heavy") > 0.5
    neighbour.kill()
