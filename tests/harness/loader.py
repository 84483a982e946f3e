# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of tests/programs/symbols/loader.c share."""

from collections import Counter

from .conditions import shell_until, shell_until_written

PAYLOAD = "-shared -fPIC -nostdlib -Wl,-Bsymbolic,-e,payload_run,-soname,libpayload.so"
HUGE = "-Wl,-z,separate-code,-z,max-page-size=0x200000"
STACK = ("main", "payload_run", "payload_work", "payload_static")


def record(machine, how, file="./libpayload.so", offset=0, attach=False, prefix="", ms=200,
           options=""):
    """The loader outlives its measurement, so a busy collector still finds its memory."""
    loader = f"{machine.program('symbols/loader.c')} {how} {file} {offset} 600000"
    start = f"{loader} & {shell_until('[ -e ready ]')}"
    if attach:
        machine.run(f"{prefix} sh -c '{start}; blip record -g {options} -p $! --duration {ms}ms; "
                    "status=$?; kill $!; exit $status'")
        return
    worked = shell_until(f'[ $(cut -d" " -f14 /proc/$!/stat) -ge {ms // 10} ]')
    machine.run(f"{prefix} blip record -g {options} -- sh -c '{start}; {worked}; "
                f"{shell_until_written()}; kill $!'")


def payload_stacks(folded):
    """The loader's stacks that reach the library, from the root on."""
    return Counter({stack[1:]: count for stack, count in folded.items()
                    if stack[0] == "loader" and "payload_work" in stack})


def assert_whole(folded, leaf="payload_static"):
    __tracebackhide__ = True
    stacks = payload_stacks(folded)
    (usual, _), = stacks.most_common(1) or [((), 0)]
    assert usual[-4:-1] == STACK[:-1] and usual[-1].startswith(leaf), folded.most_common(8)
    assert {stack[0] for stack in stacks} == {"_start"}
    assert not any("[jit]" in stack[-1] for stack in folded if stack[0] == "loader")
