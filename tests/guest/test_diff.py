# SPDX-License-Identifier: GPL-2.0-only
"""blip diff tells the machine's work from the program's by the function names of real kernels."""

import pytest

from harness import guests


@pytest.mark.deep
@guests({"arch": "arm64"}, {"arch": "arm64", "kernel": "6.12"},
        {"arch": "x86_64", "pmu": "icelake"})
@pytest.mark.guest(exact=True, insmod=True)
def test_preemption_is_no_regression_and_system_calls_are(guest):
    regress, fidget = guest.program("regress"), guest.program("fidget")
    for options in "--source timer", "--source pmu", "--source pmu -g":
        record = f"blip record {options} -F 20000 -o"
        guest.run(f"""set -e
            {record} quiet -- {regress} 4
            {record} calls -- {regress} 4 calls 20000
            {fidget} & one=$!; {fidget} & two=$!
            {record} busy -- {regress} 4; kill $one $two""")
        diff = guest.json("diff", "--no-inline", "quiet", "busy", "--fail-above", 10)
        assert diff["kernel"]["change"] > 0.01 * diff["whole"]["before"], "nothing preempted it"
        assert not any(change["significant"]
                       for change in [diff["whole"], diff["kernel"], *diff["rows"]])
        assert "the kernel: +" in guest.blip("diff", "--no-inline", "quiet", "calls",
                                             "--fail-above", 10, status=1).stderr
