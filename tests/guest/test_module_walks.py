# SPDX-License-Identifier: GPL-2.0-only
"""Walks through a process's memory, through /dev/blip alone. The programs check each record."""

import pytest

from harness import deep, shell_until
from harness.abi import spin32

# The guest's options, and its sources.
MACHINES = {
    "arm64": ({}, ["pmu", "timer"]),
    "arm64-stock": ({"stock": True, "kernel": "6.12"}, ["shared-cycles", "shared"]),
    "icelake": ({"pmu": "icelake", "kernel": "6.12"}, ["pmu", "pmu-precise", "shared-cycles"]),
    "zen4": ({"pmu": "zen4"}, ["pmu", "timer"]),
}
CASES = ["results", "registers", "narrow_registers", "unreadable_memory", "budgets", "keys",
         "lifetime", "other_namespace", "refusals"]


def start(boot, machine, **changes):
    options, sources = MACHINES[machine]
    guest = boot(**{"cpus": 2, "insmod": True, **options, **changes})
    guest.program("module/abi_walk")
    guest.program("module/abi_walk_random")
    spin32(guest)
    return guest, sources


@pytest.fixture(scope="module", params=[deep(machine) for machine in MACHINES])
def rig(request, module_boot):
    return start(module_boot, request.param)


@pytest.mark.parametrize("machine", ["arm64", "zen4"])
def test_walks_in_short(boot, machine):
    guest = boot(cpus=2, insmod=True, **MACHINES[machine][0])
    guest.program("module/abi_walk")
    for case in ("results", "unreadable_memory", "keys", "lifetime", "refusals"):
        guest.run(["./abi_walk", "pmu", case])


@pytest.mark.parametrize("case", CASES)
def test_walks_with_every_source(rig, case):
    guest, sources = rig
    for source in sources:
        guest.run(["./abi_walk", source, case])


def test_only_so_many_processes_have_a_walk(rig):
    rig[0].run("./abi_walk timer most_processes")


def run_random_walks(guest, sources):
    ends = [map(int, guest.run(["./abi_walk_random", source, seed, 5]).stdout.split())
            for seed, source in enumerate(sources)]
    stop, _, budget, output, _ = map(sum, zip(*ends))
    assert stop and budget and output


def test_random_walks_in_changing_processes(rig):
    run_random_walks(*rig)


@pytest.mark.deep
@pytest.mark.parametrize("machine", ["icelake", "zen4"])
def test_random_walks_under_late_nmis(boot, machine):
    guest, sources = start(boot, machine, faults=["skid=17", "late=20000"])
    run_random_walks(guest, sources * 4)


def test_the_unload_may_follow_the_close_at_once(rig):
    guest, sources = rig
    for seed in range(5):
        guest.run(f"""set -e
            exec 3<>/dev/blip
            ./abi_walk_random {sources[0]} {seed} 1 &
            exec 3>&-
            {shell_until("rmmod blip 2>/dev/null")}
            wait $!
            insmod blip.ko""")


@pytest.mark.deep
@pytest.mark.parametrize("machine", ["arm64", "icelake"])
@pytest.mark.parametrize("kernel", ["debug", "newest"])
def test_walks_on_other_kernels(boot, machine, kernel):
    guest, sources = start(boot, machine, kernel=kernel)
    for case in CASES:
        guest.run(["./abi_walk", sources[0], case], timeout=1800)
    run_random_walks(guest, sources)
