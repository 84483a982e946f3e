# SPDX-License-Identifier: GPL-2.0-only
"""busy_capture.py FILE SAMPLES [STACKS]: forges the capture of a large, busy server.

It has 1,000 threads on 64 CPUs and 20,000 functions. Its stacks, 50,000 by default, are about 30
frames deep, and the samples of different stacks alternate.
"""

import random
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(SOURCE / "scripts"), str(SOURCE / "tests/harness")]

from forge import MS, PID, Forge  # noqa: E402

THREADS, CPUS, FUNCTIONS, MODULES = 1000, 64, 20_000, 12
PERIOD_NS = MS // 4


def main(path, samples, stacks=50_000):
    samples, stacks = int(samples), int(stacks)
    luck, forge = random.Random(1), Forge()
    names = [f"lib{number % MODULES}!server::part{number // 50}::handle_{number}(Request const&)"
             for number in range(FUNCTIONS)]
    known = [[forge.address(name) for name in names[:10]]]
    addresses = [forge.address(name) for name in names]
    for tid in range(THREADS):
        forge.add("name", pid=PID, tid=PID + 1 + tid, name=f"worker-{tid}")
    start_ns, count = forge.now_ns, samples // stacks
    for number in range(stacks):
        # A new stack branches off near the top of an earlier one.
        stack = luck.choice(known)[:-luck.randint(1, 4)][:50]
        stack += luck.choices(addresses, k=luck.randint(3, 6))
        known.append(stack)
        forge.now_ns = start_ns + number * count * PERIOD_NS // 16
        forge.samples(count, step_ns=PERIOD_NS + luck.randrange(3000), weight=PERIOD_NS,
                      tid=PID + 1 + luck.randrange(THREADS), cpu=luck.randrange(CPUS),
                      ip=stack[-1], has_stack=True, kernel_chain=stack[-2::-1])
    forge.write(Path(path).resolve())


main(*sys.argv[1:])
