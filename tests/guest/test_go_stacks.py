# SPDX-License-Identifier: GPL-2.0-only
"""With the module, Go's stacks are whole whichever stack a thread is on."""

import shutil

import pytest

from harness import both_arches, guests, require, shell_until
from harness.go import (TRUE_STACKS, assert_no_false_caller, go, go_env, go_program, true_share,
                        whole_share)

pytestmark = pytest.mark.guest(insmod=True, exact=True)
releases = pytest.mark.parametrize("release", ["debian", "newest"])


def attached(guest, host, command, capture):
    """Records a program from when it is ready. The guest's time is its count of instructions."""
    guest.run(f"{command} >{capture}.out & {shell_until(f'[ -s {capture}.out ]')}; "
              f"blip record -g --source timer --interval 400us --duration 150ms "
              f"-o {capture} -p $! && kill -9 $!")
    return host.folded(guest.get(capture), "--sysroot", guest.sysroot, "--debug-dir", host.dir)


def assert_whole(guest, host, release, modes):
    guest.put(shutil.copy(go_program(release, cgo=True, arch=guest.arch), host.dir))
    shares = {}
    for mode in modes:
        folded = attached(guest, host, f"./go_work {mode} 1000000", mode)
        assert_no_false_caller(folded, mode)
        shares[mode] = min(true_share(folded, mode, at_least=10), whole_share(folded))
    print(shares)
    assert min(shares.values()) > 0.97, shares


@guests({"arch": "x86_64", "kernel": "6.12"})
def test_c_without_frame_pointers_is_crossed_both_ways(guest, host):
    assert_whole(guest, host, "debian", ["callback"])


@pytest.mark.deep
@both_arches
@releases
def test_every_switch_is_crossed(guest, host, release):
    # Up to Go 1.20, frame pointers on arm64 do not follow a stack that moves.
    has_chain = (guest.arch, release) != ("arm64", "debian")
    modes = [mode for mode in TRUE_STACKS if mode != "deep" or has_chain]
    assert_whole(guest, host, release, modes)


@pytest.mark.deep
@guests({"arch": "x86_64", "kernel": "6.12"})
@releases
def test_gofmt_on_the_standard_library(guest, host, release):
    root = host.run([go(release), "env", "GOROOT"], env=go_env()).stdout.strip()
    host.run([require("strip"), "-o", "gofmt", f"{root}/bin/gofmt"])
    host.run(["tar", "-cf", "types.tar", "-C", f"{root}/src/go", "--exclude=testdata", "types"])
    guest.put(host.dir / "gofmt")
    guest.put(host.dir / "types.tar")
    guest.run("tar -xf types.tar")
    guest.run("blip record -g --source timer -F 1000 -- ./gofmt -l types")
    folded = host.folded(guest.get("capture.blip"), "--sysroot", guest.sysroot,
                         "--debug-dir", host.dir)
    print(folded.total(), whole_share(folded))
    assert folded.total() > 500 and whole_share(folded) > 0.99
    assert not any(frame.startswith("gofmt+") for stack in folded for frame in stack)
