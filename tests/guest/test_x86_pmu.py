# SPDX-License-Identifier: GPL-2.0-only
"""The x86 driver under real NMIs, with the register models of tests/x86 in place of a PMU."""

import pytest
from harness import share
from harness.abi import MODEL_KMOD_VARS

# blip names events by the processor that it runs on, so QEMU's must match the model's.
INTEL = "max,vendor=GenuineIntel,family=6,model="
AMD = "max,vendor=AuthenticAMD,family="
MACHINES = {
    "skylake": ("6.1", INTEL + "94"),
    "alderlake": ("6.12", INTEL + "151"),
    "zen2": ("6.1", AMD + "23,model=113"),
    "zen4": ("6.12", AMD + "25,model=97"),
}

# enum model_defect
READS_ZERO, FAULTS, NOT_COUNTING, NO_INTERRUPT, FIRMWARE_COUNTER, NO_IBS_INTERRUPT = range(1, 7)

WATCHDOG = "/proc/sys/kernel/nmi_watchdog"
WORK = "./ratio 400"


@pytest.fixture
def machine(boot):
    """Unloading the module at the end checks that the models' registers were restored."""
    def start(model, load=True):
        kernel, cpu = MACHINES[model]
        guest = boot(arch="x86_64", kernel=kernel, cpus=2, cpu_model=cpu,
                     kmod_vars=MODEL_KMOD_VARS)
        guest.program("ratio", name="ratio")
        if load:
            guest.run(f"insmod blip.ko model={model}")
        return guest
    return start


def events_of(guest):
    info = guest.info()
    assert (info["source"], info["lost"]) == ("pmu", 0)
    return info["events"]


def assert_one_to_three(counts):
    """Within five standard deviations."""
    total = sum(counts.values())
    work = share(counts, "light") + share(counts, "heavy")
    assert total >= 100 and work > 0.6
    margin = 5 * (0.75 * 0.25 / (total * work)) ** 0.5
    assert share(counts, "heavy") / work == pytest.approx(0.75, abs=margin)


def deep(*values):
    """Each machine costs a boot, so `make test` has one of each vendor."""
    return pytest.param(*values, marks=pytest.mark.deep)


@pytest.mark.parametrize("model", ["skylake", "zen4", deep("alderlake"), deep("zen2")])
def test_from_nmi_to_stacks(machine, model):
    guest = machine(model)
    guest.run(f"blip record --source pmu -g -F 1000 -- {WORK}")
    stacks = guest.folded()
    assert_one_to_three(stacks)
    for stack in stacks:
        if stack[-1] in ("light", "heavy"):
            assert (stack[1], stack[-2]) == ("_start", "main")

    [event] = events_of(guest)
    exact = event["exact_samples"] / event["samples"]
    assert exact == (pytest.approx(15 / 16, abs=0.03) if model.startswith("zen") else 0)


@pytest.mark.parametrize("model, cycles", [("skylake", "CPU_CLK_UNHALTED.THREAD"),
                                           deep("alderlake", "CPU_CLK_UNHALTED.THREAD"),
                                           deep("zen2", "cycles")])
def test_two_events_have_their_periods(machine, model, cycles):
    guest = machine(model)
    periods = [1000000, 2100000]
    guest.run(f"blip record -a --source pmu -e {cycles}:sa={periods[0]},"
              f"instructions:sa={periods[1]} -- {WORK}")
    events = events_of(guest)
    assert events[1]["count"] / events[0]["count"] == pytest.approx(1.5, rel=0.01)
    for event, period in zip(events, periods):
        assert not event["estimated"]
        assert event["fired"] * period == pytest.approx(event["count"], rel=0.03)


@pytest.mark.parametrize("model, counters", [("skylake", 3), ("zen4", 6)])
def test_more_events_than_counters_take_turns(machine, model, counters):
    guest = machine(model)
    names = [f"r{umask:02x}24" for umask in range(1, 2 * counters + 1)]
    guest.run(f"blip record --source pmu -e {','.join(name + ':sa=200000' for name in names)} "
              f"-- {WORK}")
    events = events_of(guest)
    assert sum(event["running_ns"] / event["enabled_ns"] for event in events) == \
        pytest.approx(counters, rel=0.01)
    assert all(event["estimated"] and event["samples"] for event in events)
    assert sum(event["fired"] for event in events) * 200000 == \
        pytest.approx(sum(event["count"] for event in events), rel=0.1)


def test_precise_beside_a_counter(machine):
    guest = machine("zen4")
    guest.run("blip record -g -e cycles:u:p:sa=1000000,instructions:u:sa=3000000 "
              f"-- {WORK}")
    precise, plain = events_of(guest)
    assert precise["exact_samples"] > 0.9 * precise["samples"]
    assert plain["samples"] and not plain["exact_samples"]
    assert_one_to_three(guest.folded())
    # IBS samples every mode, so the module has to drop the kernel's share.
    assert precise["filtered"]
    assert not any("kernel" in name for name in guest.samples("--by", "module"))


def test_a_kvm_guests_addresses_are_not_taken_for_the_hosts(machine):
    guest = machine("zen4")
    guest.run("cp ratio vcpu; blip record -g -e cycles:p -- ./vcpu 100")
    assert share(guest.samples("--by", "module"), "[guest]") > 0.7


def test_precise_where_there_is_none(machine):
    guest = machine("skylake")
    named = guest.run("blip record --source pmu -e cycles:p -- true", status=1)
    assert "no precise samples" in named.stderr
    auto = guest.run("blip record -e cycles:p -- true", status=1)
    assert "no source can record this" in auto.stderr and "leave out :p" in auto.stderr
    guest.run("test ! -e capture.blip")


def test_without_the_ibs_interrupt_the_default_is_a_counter(machine):
    guest = machine("zen4", load=False)
    guest.run(f"insmod blip.ko defect={NO_IBS_INTERRUPT} model=zen4; blip record -- ./ratio 50")
    [event] = events_of(guest)
    assert event["samples"] and not event["precise"]


def test_auto_moves_on_from_a_broken_pmu(machine):
    guest = machine("skylake", load=False)
    for defect, cause in [(READS_ZERO, "offers no PMU"), (FAULTS, "offers no PMU"),
                          (NOT_COUNTING, "do not count"), (NO_INTERRUPT, "does not arrive"),
                          (FIRMWARE_COUNTER, "the firmware")]:
        guest.run(f"insmod blip.ko defect={defect} model=skylake")
        assert cause in guest.run("blip record -- true").stderr
        assert guest.info()["source"] == "timer"
        guest.run("rmmod blip")


def wait_for(condition):
    return f"for i in $(seq 1200); do {condition} && break; sleep 0.05; done; {condition}"


def watchdog_is(value):
    return f'[ "$(cat {WATCHDOG})" = {value} ]'


@pytest.fixture
def watched(machine):
    """A guest in which a stand-in for the NMI watchdog holds the kernel's real reservation."""
    guest = machine("zen4")
    guest.run(f"mount --bind /sys/module/blip/parameters/watchdog {WATCHDOG} && "
              f"echo 1 >{WATCHDOG}")
    yield guest
    guest.run(wait_for("! pidof watchdog-keeper"))


def test_take_pmu(watched):
    refused = watched.run("blip record --source pmu -- true", status=1)
    assert "NMI watchdog" in refused.stderr and "--take-pmu" in refused.stderr

    taken = watched.run(f"blip record --take-pmu -- cat {WATCHDOG}; cat {WATCHDOG}")
    assert taken.stdout == "0\n1\n" and "watchdog is off" in taken.stderr
    assert watched.info()["source"] == "pmu"

    # It is not left off by a refusal, nor kept off for another source, nor turned on unasked.
    watched.run("blip record --take-pmu -- /missing", status=None)
    watched.run("blip record --take-pmu --source pmu -e instructions:p -- true", status=1)
    assert watched.run(f"blip record --take-pmu -e cpu-clock -- cat {WATCHDOG}").stdout == "1\n"
    watched.run(f"echo 0 >{WATCHDOG}; blip record --take-pmu -- true && {watchdog_is(0)}")


def test_take_pmu_ends_with_the_recording_not_the_command(watched):
    watched.run(f"echo '{wait_for(watchdog_is(1))}' >wait.sh; "
                "blip record --take-pmu --duration 100ms -- sh wait.sh")


def test_take_pmu_survives_sigkill_of_the_whole_group(watched):
    watched.run("setsid blip record --take-pmu -- sh -c 'echo $PPID >pid; sleep 1000' "
                ">log 2>&1 &\n" + wait_for("[ -s pid ]"))
    watched.run(f"{watchdog_is(0)} && kill -KILL -$(cat pid)")
    watched.run(wait_for(watchdog_is(1)))


def test_take_pmu_needs_a_writable_setting(watched):
    watched.run(f"mount -o remount,bind,ro {WATCHDOG}")
    refused = watched.run("blip record --take-pmu -- true", status=1)
    assert "cannot turn the NMI watchdog off" in refused.stderr
    assert "--source shared" in refused.stderr


@pytest.mark.guest(arch="x86_64", kernel="6.12", cpus=2, insmod=True)
def test_the_released_module_has_no_model(guest):
    module = guest.get("blip.ko").read_bytes()
    assert b"x86_hw_write_msr" in module
    for trace in (b"model_run", b"model_intel", b"blip-model", b"wrong order", b"tests/x86"):
        assert trace not in module
    # QEMU reads the registers that it lacks as zero.
    assert "offers no PMU" in guest.run("blip record --source pmu -- true", status=1).stderr
    usage = guest.run("blip record --take-pmu --source timer -- true", status=2)
    assert "--take-pmu" in usage.stderr
