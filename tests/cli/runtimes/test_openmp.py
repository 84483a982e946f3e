# SPDX-License-Identifier: GPL-2.0-only
"""OpenMP's real libraries. Where loads are compared, all threads share one CPU: then no wall time
counts, however busy the host is. test_openmp_regions.py and the guests judge wall time."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, build_id, compile_program, deep, require, share, until
from harness.openmp import (LIBRARIES, PROGRAM, assert_mixed_regions, pragma_line, regions_of,
                            spin_share)
from harness.programs import line_of

TURNS = 3_000_000
ACTIVE = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active"}
# Without its yields, libomp spins as long as libgomp does on a CPU that is shared.
STUBBORN = ACTIVE | {"KMP_USE_YIELD": "0"}
both_libraries = pytest.mark.parametrize("cc", ["gcc", "clang"])

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2,
                                reason="the libraries hardly spin on a single CPU")


def program(cc, flags=""):
    if cc.startswith("clang") and not any(Path("/usr/lib").glob("llvm-*/lib/libomp.so")):
        pytest.skip("libomp is not installed")
    return compile_program(PROGRAM, cc=cc, flags=f"-fopenmp {flags}")


def record(host, path, case, *options, env=STUBBORN, rounds=6, turns=TURNS):
    host.blip("record", "--analysis", "concurrency", *options, "--", path, case, rounds, turns,
              "crowded", env=env)
    return host.report()


def samples(host):
    return host.samples("--view", "functions")


def assert_spinning_named(host, least=0.1):
    found = samples(host)
    assert spin_share(found) > least
    nameless = sum(count for name, count in found.items() if name.startswith(LIBRARIES))
    assert nameless < 0.03 * found.total()
    return found


def library_of(path):
    listing = subprocess.check_output(["ldd", path], text=True)
    return next(Path(line.split()[2]) for line in listing.splitlines()
                if line.split()[0].startswith(LIBRARIES))


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("clang", ""), ("gcc", "-static"),
                                       deep("g++", ""), deep("clang++", "-Wno-deprecated"),
                                       deep("gcc", "-O0"), deep("clang", "-O0"),
                                       deep("gcc", "-fno-plt")])
def test_spinning_is_told_from_work_and_regions_show_their_imbalance(host, cc, flags):
    report = record(host, program(cc, flags), "mixed", "-g")
    found = assert_spinning_named(host)
    work = {name.partition("(")[0]: count for name, count in found.items()}
    assert work["alone"] / work["evenly"] == pytest.approx(0.5, rel=0.2)
    report["parallel_regions"] = [row | {"function": row["function"].partition("(")[0]}
                                  for row in report["parallel_regions"]]
    assert_mixed_regions(report, margin=0.1)
    spin = report["spin"]
    assert (spin["barrier_ns"] + spin["idle_ns"]) / spin["cpu_ns"] == pytest.approx(
        spin_share(found), abs=0.05)
    assert not any("spinning" in row["name"] for row in report["rows"])


@both_libraries
@pytest.mark.parametrize("policy", ["active", deep("passive")])
def test_regions_are_found_without_stacks(host, cc, policy):
    report = record(host, program(cc), "loops", env=STUBBORN | {"OMP_WAIT_POLICY": policy})
    by_line = {row["line"]: row for row in report["parallel_regions"]}
    assert by_line[pragma_line("uneven loop")]["imbalance"] == pytest.approx(1 / 3, abs=0.1)
    assert by_line[pragma_line("even loop")]["imbalance"] < 0.1
    assert any("record with -g" in each["text"] for each in report["trust"]["caveats"])


@both_libraries
def test_threads_that_sleep_at_barriers_show_the_same_imbalance(host, cc):
    report = record(host, program(cc), "mixed", "-g", env=ACTIVE | {"OMP_WAIT_POLICY": "passive"})
    assert_mixed_regions(report, margin=0.1)
    skewed = regions_of(report)["skewed"]
    assert skewed["barrier_sleep_ns"] > 10 * skewed["barrier_spin_ns"]


@pytest.mark.parametrize("options", [deep(["-g"]), []])
def test_the_yields_of_libomp_are_spinning_in_the_kernel_too(host, options):
    """Twice as many threads as CPUs, of which one has work, make the others yield to each other."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    host.blip("record", "--analysis", "concurrency", *options, "--", "taskset", "-c", cpus,
              program("clang"), "one_task", 10, 4 * TURNS, env=ACTIVE | {"OMP_NUM_THREADS": "4"})
    found, report = samples(host), host.report()
    rest = found.total() - found["unevenly"]
    as_work = sum(row["samples"] for row in report["rows"]) - found["unevenly"]
    assert as_work < 0.2 * rest + 0.05 * found.total()


@both_libraries
def test_locks_are_told_from_barriers(host, cc):
    report = record(host, program(cc), "locks", "-g", rounds=3)
    assert spin_share(samples(host), "lock") > 0.02
    assert regions_of(report)["locks"]["lock_spin_ns"] > 0.7 * report["spin"]["lock_ns"] > 0


@both_libraries
def test_scheduling_and_making_tasks_is_no_spinning(host, cc):
    report = record(host, program(cc), "overhead", "-g", rounds=3, turns=1_000_000,
                    env={"OMP_NUM_THREADS": "1"})
    assert spin_share(samples(host)) < 0.03
    region = regions_of(report)["overhead"]
    assert region["overhead_ns"] > 0.3 * region["work_ns"]


@pytest.mark.parametrize("cc, flags", [deep("clang", ""), ("gcc", "-static"),
                                       ("gcc", "-static -s")])
def test_a_programs_own_loop_is_never_spinning(host, cc, flags):
    report = record(host, program(cc, flags), "own_spin", "-g", turns=300_000,
                    env={"OMP_NUM_THREADS": "1"})
    assert samples(host).total() > 20 and spin_share(samples(host)) == 0
    assert report["spinning"] == 0


@both_libraries
def test_a_task_that_runs_at_a_barrier_is_work(host, cc):
    report = record(host, program(cc), "one_task", "-g")
    stacks = host.folded()
    assert share(stacks, "unevenly") > 0.1
    assert not [stack for stack in stacks
                if "unevenly" in stack and any("spinning" in name for name in stack)]
    assert [row["function"] for row in report["parallel_regions"][:1]] == ["one_task"]


@both_libraries
def test_a_nested_region_counts_in_the_one_around_it(host, cc):
    report = record(host, program(cc), "nested", "-g", rounds=4, env=ACTIVE)
    outer = regions_of(report)["nested"]
    assert outer["line"] == pragma_line("outer") and "balanced" not in regions_of(report)
    assert outer["work_ns"] > 0.85 * samples(host)["evenly"] * 250_000
    assert 2.5 < outer["threads"] < 4.5


@both_libraries
def test_a_region_that_leaves_no_frame_is_named(host, cc):
    region = record(host, program(cc), "jumps", "-g")["parallel_regions"][0]
    assert (region["function"], region["line"]) == ("inlined", pragma_line("inlined"))
    assert region["imbalance"] == pytest.approx(1 / 3, abs=0.1)


def test_fortran(host):
    source = "runtimes/openmp.f90"
    host.blip("record", "--analysis", "concurrency", "--", "taskset", "-c",
              min(os.sched_getaffinity(0)), host.program(source, flags="-fopenmp"), env=ACTIVE)
    region = regions_of(host.report())["shapes::triangle"]
    assert region["line"] == line_of(PROGRAMS / source, "!$omp")
    assert region["imbalance"] == pytest.approx(1 / 3, abs=0.1)


def test_a_static_program_without_symbols(host):
    record(host, program("gcc", "-static -s"), "mixed")
    assert spin_share(samples(host)) > 0.1


@pytest.mark.parametrize("cc, name", [("gcc", "libgomp-a34b3233.so.1"), deep("gcc", "threads.so"),
                                      deep("clang", "libiomp5.so")])
def test_a_copy_under_another_name_that_is_left_only_as_an_outline(host, cc, name):
    path = program(cc)
    copy = shutil.copy(library_of(path), host.dir / name)
    os.truncate(copy, 8 << 20)
    record(host, path, "mixed", "-g",
           env=STUBBORN | {"LD_PRELOAD": str(copy), "BLIP_STORE_SIZE": "6M"})
    before = assert_spinning_named(host)
    assert any(row["module"] == name for row in host.report("--view", "functions")["rows"])
    assert (host.cache / f"blip/binaries/{build_id(copy)}.outline").exists()
    copy.unlink()
    assert samples(host) == before


@pytest.mark.deep
def test_gccs_code_on_libomp(host):
    library = library_of(program("clang"))
    report = record(host, program("gcc"), "mixed", "-g",
                    env=STUBBORN | {"LD_PRELOAD": str(library)})
    assert_spinning_named(host)
    assert_mixed_regions(report, margin=0.1)


@pytest.mark.parametrize("cc", ["gcc", deep("clang")])
def test_an_attached_process(host, cc):
    process = host.start([program(cc), "mixed", "100000", str(TURNS // 3), "crowded"],
                         env=os.environ | STUBBORN)
    until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 2)
    host.blip("record", "--analysis", "concurrency", "-g", "--duration", "1s", "-p", process.pid)
    assert_spinning_named(host)
    assert {"skewed", "balanced"} <= regions_of(host.report()).keys()


def test_annotate_shows_the_loop(host):
    record(host, program("gcc"), "mixed")
    name = max((name for name in samples(host) if "spinning" in name), key=samples(host).get)
    text = host.blip("annotate", "--function", name).stdout
    assert f"{samples(host)[name]:,} samples here" in text


@pytest.mark.deep
def test_graphicsmagick(host):
    host.blip("record", "--analysis", "concurrency", "-g", "--", require("gm"), "convert", "-size",
              "700x700", "plasma:", "-blur", "0x6", "-resize", "150%", "-median", "1", "-rotate",
              "30", "null:", env=ACTIVE)
    stacks = host.folded()
    assert share(stacks, "[truncated]") < 0.01
    in_library = [(stack[-1], count) for stack, count in stacks.items()
                  if stack[-1].startswith(("libgomp", "[spinning"))]
    named = sum(count for name, count in in_library if name.startswith("[spinning"))
    assert named > 10 and named > 0.9 * sum(count for _, count in in_library)
    assert "MedianFilterImage" in regions_of(host.report())
