# SPDX-License-Identifier: GPL-2.0-only
"""Names of what only a guest has: containers, kernel modules, huge pages and arm64 code."""

import pytest

from harness import PROGRAMS, both_arches, share
from harness.loader import HUGE, PAYLOAD, assert_whole, record
from harness.recording import STEPS


@pytest.mark.guest(arch="arm64")
def test_a_container_that_is_gone_before_the_report(guest):
    """Its binary and its map are on private mounts, and it has a PID of its own."""
    guest.run(f"""
        mkdir inside
        blip record -F 500 -- unshare --mount --pid --fork sh -c '
            mount -t tmpfs none inside; cp {guest.program("ratio")} inside/app
            cp {guest.program("symbols/jit.c")} inside/jit; mount -t tmpfs none /tmp
            inside/app 100; inside/jit map; true'
        test ! -e inside/app""")
    counts = guest.samples()
    assert counts["heavy"] > counts["light"] > 0
    assert counts["second name"] > counts["first"] > 0


@pytest.mark.guest(arch="arm64")
def test_a_system_program_that_is_overwritten_in_place_gets_its_new_names(guest):
    first = guest.program("ratio", name="first")
    second = guest.program("ratio", flags="-Dheavy=impostor", name="second")
    guest.run(f"""blip record -F 500 -- sh -c '
        cp {first} /usr/bin/app; app 30; cp {second} /usr/bin/app; app 600'""")
    assert share(guest.samples(), "impostor") > 0.3


@pytest.mark.guest(arch="arm64")
def test_an_arm64_archive_resolves_on_the_host(guest, host):
    guest.run(f"""
        blip record -g -F 500 -- {guest.program(STEPS)} ratio=400
        blip archive -o run.tar""")
    stacks = host.folded(guest.get("run.tar"))
    hot = {stack: count for stack, count in stacks.items() if stack[-1] == "heavy"}
    assert sum(hot.values()) > 20 and all("main" in stack for stack in hot)


@pytest.mark.guest(arch="arm64")
def test_a_kernel_module_is_named(guest):
    guest.run("""
        mkdir layers both && mount -t tmpfs none layers && mkdir layers/low layers/up layers/work
        mount -t overlay none both -o lowerdir=layers/low,upperdir=layers/up,workdir=layers/work
        blip record -g -F 500 -- dd if=/dev/zero of=both/file bs=1 count=8000""")
    rows = guest.report()["rows"]
    assert {"name": "ovl_write_iter", "module": "[overlay]"} in \
        [{"name": row["name"], "module": row["module"]} for row in rows]
    assert share(guest.folded(), "vfs_write") > 0.05


@pytest.mark.deep
@pytest.mark.guest(arch="arm64", insmod=True)
def test_an_arm64_recording_is_annotated_alike_in_the_guest_and_on_the_host(guest, host):
    guest.run(f"""
        blip record -g -F 1000 --source pmu -- {guest.program("annotate/causes")} 5
        blip archive -o run.tar""")
    options = "--format", "json", "--function", "divide"
    here = host.blip("annotate", guest.get("run.tar"), *options,
                     f"--source-map={PROGRAMS}={PROGRAMS}").json()
    assert here["code"] == guest.blip("annotate", *options).json()["code"]
    assert here["unit"] == "events" and here["samples"] > 0
    assert any(row["text"].startswith("udiv") for row in here["code"][0]["instructions"])
    assert any("the division" in row["text"] for row in here["sources"][1]["lines"])


@pytest.mark.guest(arch="arm64", insmod=True)
def test_a_library_that_ran_amid_like_samples_is_stored(guest):
    """The collector takes such a run of one thread's samples in one step."""
    library = guest.program("record/plugin.c", flags="-shared -fPIC -DNAME=brief")
    guest.run(f"""
        cp {library} gone.so
        blip record --source pmu -e cycles:u:sa=1000000 -- {guest.program(STEPS)} \\
            plugin=./gone.so first=150 in_plugin=15 first=150""")
    samples = guest.samples()["brief"]
    guest.run("rm gone.so")
    assert guest.samples()["brief"] == samples > 0


@pytest.mark.deep
@both_arches
@pytest.mark.guest(insmod=True)
@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize("how", ["hugetlb", "hugetlbfs", "mapped", "unpacked"])
def test_code_without_a_plain_file_keeps_its_names(guest, how, attach):
    library = guest.program("symbols/payload.c", flags=f"{PAYLOAD} {HUGE}")
    guest.run("echo 8 >/proc/sys/vm/nr_hugepages && mkdir huge && mount -t hugetlbfs none huge && "
              f"cp {library} libpayload.so && dd if={library} of=pack bs=65536 seek=1")
    place = ("pack", 65536) if how == "mapped" else ()
    record(guest, how, *place, attach=attach, ms=1000, options="--source timer -F 200")
    assert_whole(guest.folded(), "memory:" if how == "unpacked" else "payload_static")
