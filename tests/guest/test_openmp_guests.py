# SPDX-License-Identifier: GPL-2.0-only
"""OpenMP's libraries on both architectures, with the module.

The CPUs of an exact guest take turns, so the threads share one, and only their CPU times count.
"""

import pytest

from harness import compile_program, deep
from harness.openmp import LIBRARIES, PROGRAM, assert_mixed_regions, spin_share

PACKAGES = {"libgomp.so.1": "libgomp1", "libomp.so.5": "libomp5-14"}


@pytest.mark.parametrize("arch, library, policy", [
    deep(arch, library, policy) for arch in ("arm64", "x86_64") for library in PACKAGES
    for policy in ("active", "passive")])
def test_spinning_and_imbalance(boot, arch, library, policy):
    """libomp has libgomp's entry points too, so one program serves both."""
    guest = boot(arch=arch, kernel="6.12", cpus=2, exact=True, insmod=True,
                 packages=sorted(PACKAGES.values()))
    program = guest.put(compile_program(PROGRAM, flags="-fopenmp", arch=arch))
    guest.run(f"blip record --analysis concurrency -g -- env LD_PRELOAD={library} "
              f"OMP_WAIT_POLICY={policy} KMP_USE_YIELD=0 {program} mixed 4 2500000 crowded")
    report, samples = guest.report(), guest.samples("--view", "functions")
    assert_mixed_regions(report, margin=0.08)
    assert sum(count for name, count in samples.items()
               if name.startswith(LIBRARIES)) < 0.02 * samples.total()
    assert (spin_share(samples) > 0.05) == (policy == "active")
