# SPDX-License-Identifier: GPL-2.0-only
"""What a perf.data says of kernel modules, events, its machine and lost samples."""

import pytest

from harness.forge import MS, Forge
from harness.other_tools import perf, perf_report
from harness.perf_data import (CACHE, CALLCHAIN, HARDWARE, KERNEL, RAW, SOFTWARE, TRACEPOINT,
                               Stream, attr, padded, words)

TEXT, MODULES = 0xffffffff81000000, 0xffffffffc0000000
KERNEL_CONTEXT = (1 << 64) - 128
LOST, LOST_SAMPLES, BY_FILTER = 2, 13, 1 << 15


def save(host, stream):
    (host.dir / "perf.data").write_bytes(stream.data)
    return "perf.data"


def exported(host, path):
    host.blip("export", path, "--format", "perf", "-o", "exported.data")
    return "exported.data"


def with_modules(fields=0):
    stream = Stream(fields)
    for path, addr, size in [
            # Old versions of perf let the kernel reach over everything.
            ("[kernel.kallsyms]_text", 0, (1 << 64) - 1),
            ("__entry_SYSCALL_64_trampoline", TEXT - 0x1000, 0x1000),
            # A module's size includes its data, so that it may reach over the next.
            ("/lib/modules/6.1/kernel/net/wifi.ko", MODULES, 0x3000),
            ("/lib/modules/6.1/kernel/sound/snd-pcm.ko.xz", MODULES + 0x2000, 0x2000),
            ("[tun]", MODULES + 0x8000, 0x1000)]:
        stream.map(path, addr, size, 0 if addr else TEXT, mode=KERNEL)
    return stream


def test_modules_without_names_are_modules(host):
    stream = with_modules().kernel_symbol("bpf_f", MODULES + 0x3000, 0x100, bpf=True)
    for addr, count in [(TEXT + 8, 7), (TEXT - 8, 1), (MODULES + 0x5000, 1), (MODULES + 8, 4),
                        (MODULES + 0x1ff8, 2), (MODULES + 0x2008, 3), (MODULES + 0x3008, 1),
                        (MODULES + 0x8008, 2)]:
        for _ in range(count):
            stream.sample(addr, mode=KERNEL)
    right = {"[kernel]": 9, "[wifi]": 6, "[snd_pcm]": 3, "[tun]": 2}
    for path in (save(host, stream), exported(host, "perf.data")):
        assert host.samples(path, "--by", "module") == {**right, "[bpf]": 1}
        assert host.samples(path) == {**right, "bpf_f": 1}
        assert host.samples(path, "--module", "wifi") == {"[wifi]": 6}
        assert host.report(path)["trust"]["unresolved"]["samples"] == 20


def test_modules_in_stacks_and_for_perf(host):
    chain = words(4, KERNEL_CONTEXT, TEXT + 8, MODULES + 0x10, MODULES + 0x8010)
    stream = with_modules(CALLCHAIN).sample(TEXT + 8, rest=chain, mode=KERNEL)
    stream.sample(MODULES + 8, rest=words(2, KERNEL_CONTEXT, MODULES + 8), mode=KERNEL)
    assert host.folded(save(host, stream)) == {("app", "[tun]", "[wifi]", "[kernel]"): 1,
                                               ("app", "[wifi]"): 1}
    assert perf_report(host, exported(host, "perf.data"), "dso")["cpu-clock"]["[wifi]"] == 1


def test_export_keeps_the_modules_of_named_functions(host):
    Forge().run("ext4!write ext4!map", 5).run("core", 3).run("tun!send", 2).write(host.dir / "a")
    path = exported(host, "a")
    assert perf_report(host, path)["cpu-clock"] == {"map": 5, "core": 3, "send": 2}
    assert host.samples(path, "--by", "module") == {"[ext4]": 5, "[kernel]": 3, "[tun]": 2}


def event_names(host, stream):
    return [event["name"] for event in host.info(save(host, stream))["events"]]


def test_generic_events_have_perfs_names(host):
    codes = [*((HARDWARE, config) for config in range(1, 10)),
             *((SOFTWARE, config) for config in range(9)),
             *((CACHE, cache | operation << 8 | result << 16)
               for cache, operations in enumerate([(0, 1, 2), (0, 2), (0, 1, 2), (0, 1, 2), (0,),
                                                   (0,), (0, 1, 2)])
               for operation in operations for result in range(2))]
    stream = Stream(kind=HARDWARE, old=True)
    stream.data += b"".join(attr(*code) for code in codes)
    listing = perf(host, "evlist", "-i", "-", stdin=stream.data).stdout.split()
    assert len(listing) == len(codes) + 1
    assert event_names(host, stream) == [name.split(":")[0] for name in listing]


def test_other_events_without_a_name(host):
    stream = Stream(kind=HARDWARE, config=8 << 32 | 5, old=True)
    stream.data += attr(RAW, 0x1c2) + attr(TRACEPOINT, 5) + attr(CACHE, 99) + attr(11, 1)
    stream.add(65, words(5) + padded("sched:sched_switch")).add(65, words(5) + padded("cycles"))
    assert event_names(host, stream) == ["branch-misses", "r1c2", "sched:sched_switch",
                                         "type=3,config=0x63", "type=11,config=0x1"]


def test_unknown_machine_is_left_out(host):
    stream = Stream(old=True).add(9, words(0x10, 100 << 32 | 100, 1000, 3), 2)
    path = save(host, stream)
    lines = dict(line.split(None, 1) for line in host.blip("info", path).stdout.splitlines())
    assert lines["Machine"] in ("x86_64", "arm64") and "Command" not in lines
    assert " on ," not in host.blip("report", path).stdout
    assert " on :" not in host.blip("export", path, "--format", "speedscope").stdout
    # The sample is from CPU 3, which perf would refuse on a machine with fewer.
    assert perf_report(host, exported(host, path))["cpu-clock"].total() == 1


def lossy(dropped=0, announced=0, total=0, filtered=0):
    stream = Stream(kind=HARDWARE, precise=2).sample(0x10, MS).sample(0x10, 900 * MS)
    if dropped:
        stream.side(LOST_SAMPLES, words(dropped), 100 * MS)
    if announced:
        stream.side(LOST, words(1, announced), 500 * MS)
    for count, misc in [(total, 0), (filtered, BY_FILTER)]:
        if count:
            stream.add(LOST_SAMPLES, words(count, 0, 0, 0), misc)
    return stream


@pytest.mark.parametrize("records, right", [
    ({"dropped": 2}, {"hardware": 2}),
    ({"announced": 30}, {"ring_full": 30}),
    ({"announced": 30, "total": 30}, {"ring_full": 30}),
    ({"dropped": 2, "total": 40}, {"hardware": 2, "ring_full": 40}),
    ({"dropped": 50, "announced": 30}, {"hardware": 50, "ring_full": 30}),
    ({"dropped": 35, "announced": 30, "total": 40, "filtered": 500},
     {"hardware": 35, "ring_full": 40}),
    ({"filtered": 500}, {}),
])
def test_each_loss_counts_once_for_its_cause(host, records, right):
    path = save(host, lossy(**records))
    assert host.info(path)["events"][0]["filtered"] == records.get("filtered", 0)
    for path in (path, exported(host, path)):
        info, causes = host.info(path), {}
        for loss in info["losses"]:
            causes[loss["cause"]] = causes.get(loss["cause"], 0) + loss["samples"]
        assert causes == right and info["lost"] == sum(right.values())
        lost = host.report(path)["trust"]["lost"]
        assert lost["cause"] == max(right, key=right.get, default=None)
        assert ("larger -m" in (lost["remedy"] or "")) == (lost["cause"] == "ring_full")


def test_hardware_drop_casts_no_doubt_on_mappings(host):
    text = " ".join(host.blip("report", save(host, lossy(dropped=2))).stdout.split())
    assert "the hardware dropped them" in text and "ring" not in text and "larger -m" not in text
