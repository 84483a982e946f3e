# SPDX-License-Identifier: GPL-2.0-only
"""With the module, plain -g has Python's functions and lines among the C frames that they call."""

import collections
import itertools

import pytest
from blipbench.checks import check_agreement
from harness import SOURCE, cpython, deep, guests, heavy_share, needs_x86, share, shell_until
from harness.cpython import DEBIAN, LOOP, SHARES, STEPS
from harness.programs import from_conda, line_of

ARM64 = {"arch": "arm64", "exact": True}
X86 = {"arch": "x86_64", "kernel": "6.12", "exact": True, "pmu": "icelake"}
RECORD = "blip record -g -e cycles:sa=100003"
ROUNDS = 12
# What leads to work(), from the scene on. C stands for one or more native frames.
SCENES = {
    "through_c": ["C", "work"],
    "generators": ["generator", "work"],
    "coroutines": ["C", "awaiting", "coroutine", "work"],
    "größe_長さ": ["work"],
    # The last, since the module slows down after samples as dear as these.
    "deep": [*["recurse"] * 900, "work"],
}
REAL_PROGRAM = "-m pydoc argparse >/dev/null"
# Only the host's own architecture has these.
OTHERS = [pytest.param((X86, version), marks=[pytest.mark.deep, needs_x86], id=version)
          for version in ("3.9", "3.10", "3.12", "3.13", "3.14")]
DEBIANS = [pytest.param((ARM64, DEBIAN), id="arm64"), deep((X86, DEBIAN), id="x86_64")]


def start(boot, options, version):
    """A guest in which `python` is that version."""
    guest = boot(**options, insmod=True, packages=["python3"] * (version == DEBIAN))
    path = "/usr/bin/python3" if version == DEBIAN else cpython.python(version)
    if version != DEBIAN:
        libraries = path.parent.parent / "lib"
        guest.mirror(path, libraries / path.name, *libraries.glob("libz.so*"),
                     left_out=["test", "site-packages", "config-*", "idlelib", "ensurepip"])
    guest.put(SHARES)
    guest.run(f"ln -s {path} /usr/bin/python")
    return guest


@pytest.fixture(scope="module", params=DEBIANS + OTHERS)
def machine(request, module_boot):
    guest = start(module_boot, *request.param)
    guest.version = request.param[1]
    return guest


@pytest.fixture(scope="module")
def scenes(machine):
    machine.run(f"{RECORD} -o scenes -- python {SHARES.name} reborn,{','.join(SCENES)} {ROUNDS}")
    return machine.folded("scenes")


def under(folded, function):
    """The stacks that have a function, from its outermost frame on."""
    stacks = collections.Counter()
    for stack, count in folded.items():
        if function in stack:
            stacks[stack[stack.index(function):]] += count
    return stacks


def leaves(folded):
    counts = collections.Counter()
    for stack, count in folded.items():
        counts[stack[-1]] += count
    return counts


def python_functions(guest, capture):
    return {row["name"] for row in guest.report(capture)["rows"] if row["module"] == "[python]"}


def lacking(guest, capture="capture.blip"):
    return guest.report(capture)["trust"].get("language_frames") or {"share": 0}


def test_known_shares(scenes):
    assert heavy_share(scenes) == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("scene", SCENES)
def test_functions_have_their_true_callers(scenes, scene):
    stacks = under(scenes, scene)
    functions = {scene, "heavy", *SCENES[scene]}
    path, = {stack[:stack.index("heavy") + 1] for stack in stacks if "heavy" in stack}
    assert [frame for frame in path if frame in functions] == [
        scene, *(frame for frame in SCENES[scene] if frame != "C"), "heavy"]
    assert path[1] not in functions or SCENES[scene][0] != "C"
    assert LOOP not in path
    # The time is in the C that sum() and range() are.
    assert share(stacks, "heavy") > 2 * share(leaves(stacks), "heavy")


def test_lines(machine, scenes):
    rows = machine.report("scenes", "--by", "line")["rows"]
    totals = {row["name"]: row["total_samples"] for row in rows}
    light, heavy = (totals[f"{SHARES.name}:{line_of(SHARES, call)}"]
                    for call in ("light(10)", "heavy(30)"))
    assert heavy / (light + heavy) == pytest.approx(0.75, abs=0.04)


def test_a_function_at_the_address_of_a_freed_one_has_its_own_name(scenes):
    calls = {(stack[0][:5], name) for name in ("light", "heavy") for wrapper in ("light_", "heavy_")
             for stack in under(scenes, wrapper) if name in stack}
    assert calls == {("light", "light"), ("heavy", "heavy")}


@pytest.mark.deep
def test_a_real_program_is_whole_and_named(machine):
    machine.run(f"{RECORD} -- python {REAL_PROGRAM}")
    folded = machine.folded()
    functions = python_functions(machine, "capture.blip")
    named = sum(count * sum(frame in functions for frame in stack)
                for stack, count in folded.items())
    unnamed = sum(count * sum(frame.startswith(LOOP) for frame in stack)
                  for stack, count in folded.items())
    print(f"{sum(folded.values())} samples, {share(folded, '[truncated]'):.2%} cut, "
          f"{named / (named + unnamed):.2%} named, lacking {lacking(machine)}")
    assert share(folded, "render_doc") > 0.1
    assert share(folded, "[truncated]") < 0.01
    assert named / (named + unnamed) > 0.99 and lacking(machine)["share"] < 0.01


@pytest.mark.deep
def test_a_short_script_is_named_from_its_first_import(machine):
    machine.run(f"{RECORD} -- sh -c 'python {SHARES.name} work 20; true'")
    assert share(machine.folded(), "_find_and_load") > 0.02
    assert lacking(machine)["share"] < 0.01


@pytest.mark.deep
def test_threads_with_and_without_the_gil(machine):
    machine.run(f"{RECORD} -- python {SHARES.name} threads 60")
    folded = machine.folded()
    assert heavy_share(folded) == pytest.approx(0.75, abs=0.05)
    deflating = collections.Counter({stack: count for stack, count in folded.items()
                                     if "deflate" in stack})
    assert sum(deflating.values()) > 100
    assert share(deflating, "compress") == 1 and share(deflating, "work") == 0


@pytest.mark.deep
def test_a_forked_child(machine):
    """In the arm64 guest a walk cannot read the pages that the child has not touched."""
    machine.run(f"{RECORD} --buffer-size 256K -- python {SHARES.name} child 100")
    folded = machine.folded()
    assert heavy_share(under(folded, "child")) == pytest.approx(0.75, abs=0.05)
    assert lacking(machine)["share"] < 0.02


@pytest.mark.deep
def test_waits_have_python_frames(machine):
    machine.run(f"blip record --analysis waits -- python {SHARES.name} naps 100")
    assert share(under(machine.folded("--wall"), "naps"), "nap") > 0.9


@pytest.mark.deep
def test_attached_in_another_pid_namespace(machine):
    machine.run(f"""unshare --pid --fork --kill-child python {SHARES.name} forever 1 >out &
                    {shell_until('grep -qs ready out')}
                    {RECORD} -p $(cat /proc/$!/task/$!/children) --duration 100ms; kill -9 $!""")
    assert lacking(machine)["share"] < 0.01
    assert heavy_share(under(machine.folded(), "forever")) == pytest.approx(0.75, abs=0.05)


@pytest.mark.deep
def test_recursion_beyond_the_walk_keeps_its_innermost_frames(machine):
    if machine.version in ("3.9", "3.10"):
        pytest.skip("that depth overflows the C stack of this version")
    machine.run(f"{RECORD} -- python {SHARES.name} too_deep 300")
    stacks = collections.Counter({stack: count for stack, count in machine.folded().items()
                                  if "work" in stack})
    assert share(stacks, "heavy") > 0
    assert {stack[stack.index("recurse") - 1] for stack in stacks} == {LOOP}
    assert lacking(machine)["cause"] == "too_deep"


@pytest.mark.deep
def test_trampolines_do_not_double_the_frames(machine):
    if machine.version in (DEBIAN, "3.9", "3.10"):
        pytest.skip("this version has no -X perf")
    machine.run(f"{RECORD} -- python -X perf {SHARES.name} through_c 50")
    stacks = under(machine.folded(), "through_c")
    assert heavy_share(stacks) == pytest.approx(0.75, abs=0.06)
    assert {stack.count("work") for stack in stacks if "heavy" in stack} == {1}


@pytest.mark.deep
@needs_x86
@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_from_libpython(boot, version):
    guest = start(boot, X86, version)
    program, env = cpython.with_library(version)
    guest.mirror(cpython.library(version))
    guest.run(f"{RECORD} -- {guest.put(program)} {SHARES.name} through_c 50", env=env)
    assert heavy_share(under(guest.folded(), "through_c")) == pytest.approx(0.75, abs=0.06)
    assert lacking(guest)["share"] < 0.01


@pytest.mark.deep
@needs_x86
@pytest.mark.parametrize("version", [DEBIAN, "3.13"])
def test_shares_agree_with_py_spy(boot, version):
    guest = start(boot, X86, version)
    spy = guest.put(from_conda("py-spy", "py-spy"))
    # Steady work, since py-spy misses a program's start.
    work = f"python {guest.put(SOURCE / 'tests/bench/unparse.py')}"
    guest.run(f"blip record -g -e cycles:sa=250007 -- {work} 2")
    # It may fail to reap the program once it has written the profile.
    guest.run(f"{spy} record -f speedscope -r 400 -o spied -- {work} 6", status=None)
    spied = guest.run("cat spied").json()
    names = [frame["name"] for frame in spied["shared"]["frames"]]
    # Once it is behind, it samples in bursts between which the program does not move.
    theirs = collections.Counter(tuple(names[index] for index in stack) for stack, _ in
                                 itertools.groupby(spied["profiles"][0]["samples"]))
    ours = collections.Counter()
    for stack, count in guest.folded().items():
        ours[tuple(frame.split(" [")[0].rpartition(".")[2] for frame in stack)] += count
    ours, theirs = (under(folded, "unparse") for folded in (ours, theirs))
    assert sum(theirs.values()) > 100
    functions = {frame for stack in theirs for frame in stack if share(theirs, frame) > 0.05}
    print({name: f"{share(ours, name):.1%} {share(theirs, name):.1%}" for name in functions})
    assert len(functions) > 10
    for function in functions:
        counts = ({function: share(folded, function) * folded.total(),
                   "others": (1 - share(folded, function)) * folded.total()}
                  for folded in (ours, theirs))
        check_agreement("unparse", *counts, drift=0.01)


@pytest.mark.deep
@guests({"arch": "arm64", "packages": ["python3"]})
def test_every_instruction_on_arm64_has_its_true_python_stack(guest, host):
    stepper = guest.put(cpython.stepper(host, "arm64"))
    guest.mirror(STEPS)
    cpython.assert_true_python_stacks(
        guest.run([stepper, "/usr/bin/python3", STEPS, "stop"], timeout=1800).stdout,
        guest.run(["python3", STEPS, "trace"]).stdout)
