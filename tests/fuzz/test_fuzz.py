# SPDX-License-Identifier: GPL-2.0-only
"""Each fuzz target on its seeds and on the inputs that once broke it; deep: on new ones."""

import subprocess

import pytest

from blipvm.build import BUILD, make
from fuzz.campaign import environment, first_inputs, fuzz
from fuzz.seeds import REPLAY, SEEDS, extreme_captures

every_target = pytest.mark.parametrize("target", SEEDS)
RUNS = {"capture": 20_000, "capture_1": 5000, "capture_file": 5000, "archive": 5000,
        "perf_data": 10_000, "elf": 20_000, "events": 500, "analysis": 20_000}


@every_target
def test_known_inputs_pass_the_sanitizers(host, target):
    make(BUILD, str(BUILD / "replay"))
    inputs = sorted(first_inputs(target, host.dir).iterdir())
    done = host.run([REPLAY, target, *inputs], env=environment(target))
    assert done.stderr.count("replaying ") == len(inputs) > 0
    if target in ("capture", "capture_1", "capture_file", "archive"):
        assert "work" in done.stdout


@pytest.mark.deep
def test_extreme_numbers_in_a_capture_pass_every_command(host):
    make(BUILD, str(BUILD / "replay"))
    names = []
    for number, data in enumerate(extreme_captures(host.dir)):
        (host.dir / str(number)).write_bytes(data)
        names.append(str(number))
    done = host.run(f"{REPLAY} capture {' '.join(names)} >/dev/null", timeout=3600,
                    env=environment("capture"))
    assert done.stderr.count("replaying ") == len(names) > 5000


@pytest.mark.deep
@every_target
def test_mutated_inputs_pass_the_sanitizers(target, tmp_path):
    runtime = subprocess.getoutput("ls $(clang --print-runtime-dir)")
    if "libclang_rt.fuzzer" not in runtime:
        pytest.skip("clang's libFuzzer is not installed")
    make(BUILD, str(BUILD / "fuzzer"))
    result = fuzz(target, f"-runs={RUNS.get(target, 200_000)}", "-seed=1", home=tmp_path)
    assert not result.fault, result.fault
    assert result.edges(1) > result.edges(0)
