# SPDX-License-Identifier: GPL-2.0-only
"""Linux and perf, without blip, judge the emulated x86 PMU."""

import collections
import re
import subprocess

import pytest

from harness import SOURCE, VmError, guests
from harness.x86 import (ICELAKE, KEEP_RATE_LIMIT, LOOP_LENGTH, PERF_RECORD, SKYLAKE, WATCHDOG,
                         ZEN4, assert_one_to_three, every_processor_and_kernel, exact, is_amd,
                         known, perf_shares)

pytestmark = pytest.mark.deep
GREETINGS = {
    "icelake": "PEBS fmt4+-baseline, Icelake events",
    "skylake": "PEBS fmt3+, Skylake events",
    "zen4": "Fam17h+ core perfctr, AMD PMU driver",
    "zen6": "Fam17h+ core perfctr, AMD PMU driver",
}
ROUNDS = 100_000
ADD_SIZE = 3
USER_END = 1 << 47


def stat(guest, events, command="./known"):
    lines = guest.run(f"perf stat -x, -e {events} {command} 2>&1").stdout.splitlines()
    return [int(line.split(",")[0]) for line in lines]


def all_samples(guest, options, fields="ip"):
    """The words of perf script's line for each sample of the known program."""
    # Each CPU has a period of its own, so a migration would move the samples.
    guest.run(f"{KEEP_RATE_LIMIT}; taskset -c 0 {PERF_RECORD} {options} ./known")
    lines = guest.run(f"perf script -i perf.data --comm known -F {fields}").stdout.splitlines()
    return [line.split() for line in lines]


def samples(guest, options, fields="ip"):
    return [words for words in all_samples(guest, options, fields) if int(words[0], 16) < USER_END]


def addresses(guest, options):
    return collections.Counter(int(words[0], 16) for words in samples(guest, options))


def nmis(guest):
    return sum(map(int, re.findall(r"\d+", guest.run("grep NMI: /proc/interrupts").stdout)))


@every_processor_and_kernel(ICELAKE, ZEN4)
def test_linux_accepts_it_and_perf_gives_known_answers(guest):
    log = guest.run("dmesg").stdout
    assert GREETINGS[guest.spec.pmu] in log
    assert ("AMD IBS detected" in log) == is_amd(guest)
    assert not re.search(r"Broken|Firmware Bug|corrupted|IBS APIC", log)
    assert ("NMI watchdog: Enabled" in log) == guest.spec.stock
    assert guest.run(f"cat {WATCHDOG}").stdout == f"{guest.spec.stock:d}\n"

    known(guest, ROUNDS)
    instructions = ROUNDS * LOOP_LENGTH + 4
    user, cycles, branches, kernel, both = stat(
        guest, "instructions:u,cycles:u,branches:u,instructions:k,instructions")
    assert (user, cycles, branches) == (instructions, instructions, ROUNDS)
    assert both == pytest.approx(user + kernel, rel=0.001) and 0 < kernel

    ratio = guest.program("ratio")
    # Before Linux 6.2, IBS samples only whole CPUs.
    for options in "-e cycles", "-a -e cycles:pp", "-a -e cycles:pp -c 100000":
        guest.run(f"{KEEP_RATE_LIMIT}; {PERF_RECORD} {options} {ratio} 30")
        assert_one_to_three(*perf_shares(guest, "ratio"))
    # Older kernels start IBS with periods that AMD's manual reserves.
    assert all("reserved period" in line and guest.spec.kernel != "newest"
               for line in guest.pmu("broken-rules").splitlines())


@guests(ICELAKE, SKYLAKE, ZEN4)
@pytest.mark.guest(faults=["skid=7"])
def test_interrupts_skid_and_precise_samples_do_not(guest):
    labels = known(guest, ROUNDS)
    found = [int(words[0], 16) for words in all_samples(guest, "-e branches:u -c 1000")]
    # The last NMI skids into the kernel, and so does any that another interrupt overtakes.
    in_program = [address for address in found if address < USER_END]
    assert len(found) == 100 and found[-1] >= USER_END and len(in_program) > 90
    assert set(in_program) == {labels["top"] + 6 * ADD_SIZE}
    if not is_amd(guest):
        # The event after the overflow is the one recorded, which makes each period one longer.
        assert addresses(guest, "-e branches:upp -c 999") == {labels["branch"]: 100}


@guests(ICELAKE, SKYLAKE)
def test_pebs_has_the_registers_after_the_instruction(guest):
    known(guest, ROUNDS)
    found = samples(guest, "-e instructions:upp -c 99999 -Ibx", "ip,iregs")
    # Instruction 100,000 is the cmp of round 1,000.
    assert [int(words[-1].removeprefix("BX:"), 16) for words in found] == \
        list(range(1000, ROUNDS + 1, 1000))


@guests(ICELAKE, SKYLAKE)
def test_pebs_reloads_itself_and_interrupts_at_the_threshold(guest):
    known(guest, ROUNDS)
    before = nmis(guest), guest.pmu("nmis")
    assert len(samples(guest, "-e instructions:upp -c 1999")) == 5000
    assert 1 <= guest.pmu("nmis") - before[1] == nmis(guest) - before[0] < 20


@guests(ZEN4)
@pytest.mark.guest(faults=["discarded=40", "skid=7"])
def test_ibs_drops_discarded_ops(guest):
    known(guest, 10 * ROUNDS)
    found = addresses(guest, "-a -e cycles:pp -c 100000")
    assert sum(found.values()) == pytest.approx(600, rel=0.03)


@guests(SKYLAKE)
@pytest.mark.guest(faults=["late=50"])
def test_some_nmis_come_late(guest):
    labels = known(guest, ROUNDS)
    found = addresses(guest, "-e branches:u -c 251")
    assert 0.65 < found[labels["top"]] / sum(found.values()) < 0.85
    assert len(found) > 20 and max(found) <= labels["top"] + 50 * ADD_SIZE


@guests(SKYLAKE)
def test_a_wide_exchange_keeps_the_flags(guest):
    guest.run([guest.program("x86/exchange.S", flags="-nostdlib -static")])


@guests(SKYLAKE)
@pytest.mark.guest(faults=["filter=fixed0", "filter=r00c5", "only=r00c4:0x2", "access-ns=2000"])
def test_a_hypervisors_filter_and_cost(guest):
    known(guest, ROUNDS)
    assert stat(guest, "instructions:u,cycles:u,branch-misses:u") == \
        [0, ROUNDS * LOOP_LENGTH + 4, 0]
    assert stat(guest, "branches:u,branches:u,branches:u") == [0, ROUNDS, 0]

    def measure(period):
        before = guest.pmu("accesses")
        script = (f"{KEEP_RATE_LIMIT}; {PERF_RECORD} -e cycles:u -c {period} -- "
                  "sh -c 'a=$(date +%s%N); ./known; echo $(($(date +%s%N) - a))'")
        return int(guest.run(script).stdout), guest.pmu("accesses") - before
    (slow_ns, many), (fast_ns, few) = measure(20_000), measure(10**9)
    assert many - few > 4000
    assert 2000 < (slow_ns - fast_ns) / (many - few) < 2500


@guests(deep=[exact(pmu, kernel, stock=True) for pmu, kernel in
              (("icelake", "6.1"), ("skylake", "6.12"), ("zen4", "newest"))])
@pytest.mark.guest(kmod_vars=["TEST_OBJECTS=../tests/guest/kmod_inspect.o"])
def test_the_watchdog_fires_on_time_and_finds_a_lockup(guest):
    known(guest, 45_000_000)
    guest.run("echo 1 >/proc/sys/kernel/watchdog_thresh")
    before = nmis(guest)
    guest.run("./known")
    assert nmis(guest) - before == 4
    with pytest.raises(VmError, match="hard LOCKUP"):
        guest.run("insmod blip.ko lock_up_ms=4000")


@pytest.mark.parametrize("options, message", [
    ("--pmu zen4", "--arch x86_64"),
    ("--arch x86_64 --pmu-fault skid=3", "need --pmu"),
    ("--arch x86_64 --pmu zen4 --pmu-fault skid=0", "from 1 to"),
    ("--arch x86_64 --pmu zen4 --pmu-fault filter=cycles", "raw code"),
    ("--arch x86_64 --pmu zen4 --pmu-fault skids=3", "none of these"),
    ("--arch x86_64 --exact --cpus 2", "add --pmu"),
])
def test_wrong_options_are_named(options, message):
    done = subprocess.run([SOURCE / "scripts/vm", *options.split(), "--", "true"],
                          capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
