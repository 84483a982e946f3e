# SPDX-License-Identifier: GPL-2.0-only
"""A large capture is read on many cores, with the result that one core gives."""

import random
from collections import Counter

import pytest

from harness import SOURCE, share
from harness.forge import (BASE, JIT_BASE, MS, NOT_A_CALL, PID, PROCESS_START_NS, UNWOUND, Forge,
                           address_of)

VIEWS = ["report --format json", "report --tree --by line --format csv", "report --by thread",
         *(f"export --format {name}" for name in ("folded", "script", "pprof", "firefox", "html"))]


def read(host, cpus, view):
    """What blip prints when it sees that many CPUs, and its threads by their names."""
    threads = host.dir / "threads"
    threads.write_text("")
    library = host.program("cpu_count.c", flags="-shared -fPIC")
    result = host.run(["env", f"LD_PRELOAD={library}", f"CPUS={cpus}", "blip", *view.split()])
    return (result.data, result.stderr), Counter(threads.read_text().split())


def read_alike(host, view):
    """Returns the threads that eight CPUs get."""
    alone, threads = read(host, 1, view)
    assert not threads
    for cpus in 2, 8:
        output, threads = read(host, cpus, view)
        assert output == alone, (view, cpus)
    return threads


@pytest.fixture(scope="module")
def chunks(module_host):
    """Random stacks of five threads in six chunks."""
    choose, forge = random.Random(1), Forge()
    names = [f"step_{number}" for number in range(16)]
    for _ in range(5000):
        forge.run(choose.choices(names, k=choose.randint(1, 30)), choose.randint(1, 5),
                  step_ns=4 * MS, tid=PID + choose.randrange(5))
    return forge.write(module_host.dir / "capture.blip")


@pytest.mark.parametrize("view", VIEWS)
def test_chunks_of_chains(module_host, chunks, view):
    threads = read_alike(module_host, view)
    assert threads["blip-decode"] > 1
    if "folded" in view:
        assert threads["blip-sum"] == 1 and threads["blip-job"] >= 7


def test_a_part_of_the_time(module_host, chunks):
    threads = read_alike(module_host, "export --format script --from 8s --until 58s")
    assert threads["blip-decode"] > 1


@pytest.mark.parametrize("seed", range(3))
def test_damage_loses_the_same_samples(host, chunks, seed):
    content = bytearray(chunks.read_bytes())
    for offset in random.Random(seed).sample(range(len(content) // 10, len(content) // 2), 2):
        content[offset] ^= 1
    (host.dir / "capture.blip").write_bytes(content)
    assert 0 < sum(host.samples().values()) < sum(host.samples(chunks).values())
    for view in "report --format json", "export --format script":
        assert read_alike(host, view)["blip-decode"] > 1


def test_a_reader_that_stops_early_ends_its_threads(module_host, chunks):
    assert module_host.run("blip export --format script | head -1").stdout.count("\n") == 1


@pytest.mark.full
@pytest.mark.parametrize("options", ["--call-graph raw --keep-last 3M",
                                     "--stack-size 512 --keep-last 1500K"])
def test_snapshots_are_unwound_by_many_threads(host, options):
    """A capture that may wrap has many small chunks."""
    program = host.program(SOURCE / "tests/bench/wander.c")
    host.run(f"blip record {options} -e cpu-clock:sa=100000 -- "
             f"sh -c '{program} 1; {program} 1'")
    assert share(host.folded(), "main" if "raw" in options else "[truncated]") > 0.9
    for view in "report --format json", "export --format script", "export --format pprof":
        assert read_alike(host, view)["blip-decode"] > 3
    if "512" in options:
        read_alike(host, "export --format script --raw-stacks")


def test_a_chain_is_named_anew_when_its_code_changes(host):
    """Frames that a sample shares with the last are not looked up again, unless they must be."""
    program, forge = host.program("ratio.c"), Forge(call_graph=3)
    light, heavy, main = (BASE + address_of(program, name) for name in ("light", "heavy", "main"))

    def sample(*addresses):
        *callers, leaf = addresses
        forge.samples(1, ip=leaf, user_pc=leaf, mode=0, has_stack=True, register_set=1,
                      form=UNWOUND, user_chain=[addr | NOT_A_CALL for addr in callers[::-1]])

    forge.map(program).jit("first")
    sample(main, JIT_BASE, light, heavy)
    sample(main, JIT_BASE, light, light)
    forge.fact("jit_symbol", pid=PID, start_ns=PROCESS_START_NS, addr=JIT_BASE, size=16,
               name="second", time_ns=forge.now_ns)
    sample(main, JIT_BASE, light, light)
    sample(main, heavy)
    # The same addresses, but what was at `light` is now at `heavy`.
    forge.wait(2000).map(program, BASE + heavy - light)
    sample(heavy, heavy)
    forge.write(host.dir / "capture.blip")
    assert host.folded("--no-inline") == Counter(tuple(f"app {stack}".split()) for stack in (
        "main first light heavy", "main first light light", "main second light light",
        "main heavy", "light light"))
