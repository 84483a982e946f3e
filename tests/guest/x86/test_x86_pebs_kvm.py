# SPDX-License-Identifier: GPL-2.0-only
"""PEBS is off while a KVM guest runs, and only then. The model notes a record due in a guest."""

import os
import shutil

import pytest

from blipvm.arch import ARCHES
from blipvm.build import kbuild_arguments
from blipvm.host import run_make
from blipvm.kernel import Kernel
from harness import SOURCE, guests, shell_until
from harness.recording import assert_accounted
from harness.stints import assert_in_their_stints
from harness.x86 import blip_shares, exact, free_the_pmu

X86 = ARCHES["x86_64"]
RECORD = "blip record --source pmu -F 20000"
START_VCPU = "mkfifo ready; taskset -c 1 ./kvm_guest 600000 >ready & echo $!; read line <ready"

on_each_kernel = guests(deep=[exact("icelake", kernel, cpus=2) for kernel in ("6.1", "6.12",
                                                                              "newest")])
pytestmark = [pytest.mark.guest(cpu_model=f"{X86.cpu},+svm,+npt", insmod=True),
              pytest.mark.usefixtures("ready")]


@pytest.fixture(scope="module")
def as_amd(tmp_path_factory):
    """Builds kmod_as_amd.c by itself, so that blip.ko stays the one that users get."""
    def build(version):
        kernel, home = Kernel(X86, version), tmp_path_factory.getbasetemp() / f"as_amd-{version}"
        if not home.exists():
            home.mkdir()
            shutil.copy(SOURCE / "tests/guest/x86/kmod_as_amd.c", home / "as_amd.c")
            (home / "Kbuild").write_text("obj-m := as_amd.o\n")
            run_make("-C", str(kernel.headers), f"M={home}", *kbuild_arguments(kernel), "modules",
                     env={"PATH": f"{kernel.tools}:{os.environ['PATH']}"})
        return home / "as_amd.ko"
    return build


@pytest.fixture
def ready(guest, as_amd):
    guest.program("x86/kvm_guest")
    guest.program("record/stints.c")
    guest.run(f"insmod {guest.put(as_amd(guest.spec.kernel))}")
    free_the_pmu(guest)


def assert_guests_are_labelled_and_the_rest_is_exact(guest, output, stints, least_ms):
    assert guest.pmu("broken-rules") == ""
    info = guest.info()
    [event] = info["events"]
    # A sample can fall between a pause's request and the stop of the counters.
    assert_accounted({**info, "events": [
        {**event, "samples": event["samples"] + info["paused_samples"]}]})
    assert event["precise"] and info["lost"] == 0
    _, samples = blip_shares(guest, "-p", "kvm_guest", "--by", "module")
    assert samples["[guest]"] > 0.8 * sum(samples.values()) > least_ms * 10
    # PEBS goes off in the scheduler, while the task before a virtual CPU is still the current one.
    assert guest.report("-p", "stints")["trust"]["exact_share"] > 0.99
    if info["call_graph"] == "none":
        assert guest.report("-p", "stints", "-m", "stints")["trust"]["exact_share"] == 1
    assert guest.report("-p", "kvm_guest")["trust"]["exact_share"] < 0.2
    assert_in_their_stints(guest, output, stints, periods=4)


@on_each_kernel
@pytest.mark.parametrize("options", ["", "-a", "-a -g"])
def test_a_guest_that_starts_during_the_recording_and_shares_a_cpu(guest, options):
    guest.load("kvm-amd")
    before = guest.pmu("registers")
    output = guest.run(f"{RECORD} {options} -- taskset -c 1 sh -c "
                       "'./kvm_guest 150 & ./stints 10; wait'").stdout
    assert_guests_are_labelled_and_the_rest_is_exact(guest, output, 50, least_ms=50)
    assert guest.pmu("registers") == before


@on_each_kernel
def test_a_guest_that_runs_before_the_recording_and_through_a_pause(guest):
    guest.load("kvm-amd")
    pid = guest.run(START_VCPU).stdout
    output = guest.run(f"""taskset -c 0 {RECORD} -a -- sh -c './stints 3; blip control pause
        blip control resume; taskset -c 1 ./stints 3'; kill {pid}""").stdout
    assert_guests_are_labelled_and_the_rest_is_exact(guest, output, 30, least_ms=20)


@on_each_kernel
def test_kvm_is_loaded_and_unloaded_during_the_recording(guest):
    blip = guest.run(f"""{RECORD} -a >log 2>&1 & echo $!
        {shell_until("blip control mark --name=first 2>/dev/null")}""").stdout
    output = ""
    guest.load("kvm-amd")
    for again in "insmod kvm.ko; insmod kvm-amd.ko", "":
        output += guest.run(f"""set -e; ./kvm_guest 50; ./stints 2
            rmmod kvm_amd kvm; ./stints 2; {again}""").stdout
    guest.run(f"kill {blip}\n" + shell_until("grep -q 'blip: recorded' log"))
    assert_guests_are_labelled_and_the_rest_is_exact(guest, output, 40, least_ms=80)
