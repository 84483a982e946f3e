# SPDX-License-Identifier: GPL-2.0-only
"""Readable names from the compilers of many languages."""

import re
import shutil

import pytest

from harness import PROGRAMS, deep, require, share
from harness.forge import BASE, Forge, address_of

SOURCES = PROGRAMS / "symbols/languages"


def record(host, compiler, suffix, arguments):
    shutil.copy(SOURCES / f"orchard.{suffix}", host.dir)
    # gm2 would seek its modules along that path.
    host.run(f"env -u LIBRARY_PATH {require(compiler)} {arguments.format(f'orchard.{suffix}')}")
    host.blip("record", "-g", "--", "./orchard")
    return host.folded()


@pytest.mark.parametrize("compiler, suffix, arguments, name, typed", [
    deep("fpc", "pas", "-g {}", "ORCHARD.TTREE.HARVEST(LONGINT)", "TTree.Harvest"),
    deep("gdc", "d", "{} -o orchard", "orchard.Tree.harvest", "harvest"),
    deep("ldc2", "d", "-g {}", "orchard.Tree.harvest", "Tree.harvest"),
    deep("ghc", "hs", "-O {}", "Main.$wharvest'", "harvest'"),
    deep("gccgo", "go", "-g {} -o orchard", "main.Tree.récolte_all", "(*Tree).récolte_all"),
    deep("nim", "nim", "c --nimcache:cache {}", "orchard.*!", "*!"),
    deep("gm2", "mod", "-g -flibs=pim,iso {} -o orchard", "StrLib.StrLen", "StrLen"),
    deep("cobc", "cob", "-x {}", "APPLE-HARVEST", "apple-harvest"),
    deep("crystal", "cr", "build {}", "Tree#harvest<UInt64>", "harvest"),
])
def test_a_function_is_named_as_in_its_source(host, compiler, suffix, arguments, name, typed):
    assert share(record(host, compiler, suffix, arguments), name) > 0.5
    assert name in host.blip("report", "--callers", typed).stdout


@pytest.mark.deep
def test_objective_c(host):
    if host.run("gcc -x objective-c -fsyntax-only /dev/null", status=None).status:
        pytest.skip("gobjc is not installed")
    stacks = record(host, "gcc", "m", "-w {} -lobjc -o orchard")
    assert share(stacks, "+[Apple_Tree(Autumn) harvest:turns:]") > 0.5


def test_ocaml_with_two_functions_of_one_name(host):
    (stack, _), = record(host, "ocamlopt", "ml", "{} -o orchard").most_common(1)
    entry, harvest, outer, plant, inner, leaf = stack[-6:]
    assert {outer, inner} == {"Orchard.loop [#1]", "Orchard.loop [#2]"}
    assert (entry, harvest, plant, leaf) == ("Orchard.entry", "Orchard.harvest'", "Orchard.plant",
                                             "Orchard.*!")


@pytest.mark.deep
def test_ada_with_inlined_calls_and_c_beside_it(host):
    host.run(["gcc", "-c", SOURCES / "lookalikes.c"])
    (stack, _), = record(host, "gnatmake", "adb", "-g {} -largs lookalikes.o").most_common(1)
    assert stack[-4:] == ("orchard", "uv__run", "orchard.harvest", "orchard.pick")


def test_names_in_c_stay_as_they_are(host):
    library = host.program("symbols/languages/lookalikes.c", flags="-shared -fPIC")
    source = (SOURCES / "lookalikes.c").read_text()
    names = ["uv__run", *re.findall(r"^LOOKALIKE\((\w+)", source, re.M)]
    forge = Forge().map(library)
    for name in names:
        forge.samples(1, ip=BASE + address_of(library, name), mode=0)
    forge.write(host.dir / "capture.blip")
    assert sorted(host.samples()) == sorted(names)
