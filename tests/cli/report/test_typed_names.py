# SPDX-License-Identifier: GPL-2.0-only
"""Which functions a typed name means, and what is offered when it means none."""

import pytest

from harness.forge import Forge

NAMES = [
    "py::fib:/app/main.py", "LazyCompile:*fib /app/main.js:1:13", "JS:~walk file:///app/w.mjs:3:1",
    "java.util.HashMap.put", "java.util.TreeMap.put", "java.util.HashMap.putVal",
    "java.util.HashMap$TreeNode.find", "main.(*Tree).run", "main.(*Tree).run.func1",
    "net/http.(*conn).serve", "main.Map[go.shape.int].Keys", "Orchard.harvest",
    "ORCHARD.TTREE.GROW(LONGINT)", "Main.$wpick", "-[Basket fill:with:]", "step", "Solver.step",
    "std::vector<int, std::allocator<int> >::size() const", "area(int)", "area(double)",
    "<engine::Gear as core::fmt::Debug>::fmt", "orchard.prune [#1]", "orchard.prune [#2]",
    "int demo.Shop.price(java.lang.String)", "sum(std::pair<int, int>)",
]


@pytest.fixture(scope="module")
def host(module_host):
    forge = Forge()
    for name in NAMES:
        forge.run(["root", name], 4)
    forge.write(module_host.dir / "capture.blip")
    return module_host


@pytest.mark.parametrize("typed, parts", [
    ("fib", ["py::fib", "*fib"]), ("walk", ["~walk"]), ("put", ["HashMap.put", "TreeMap.put"]),
    ("HashMap.put", ["HashMap.put"]), ("HashMap::put", ["HashMap.put"]),
    ("TreeNode.find", ["find"]), ("run", [").run"]), ("Tree.run", [").run"]),
    ("main.(*Tree).run", [").run"]), ("http.conn.serve", ["serve"]), ("Map.Keys", ["Keys"]),
    ("harvest", ["harvest"]), ("ttree.grow", ["GROW"]), ("pick", ["pick"]),
    ("fill:with:", ["fill"]), ("step", ["step"]), ("py::Solver.step", ["Solver"]),
    ("LazyCompile:*harvest", ["harvest"]), ("vector::size", ["size"]),
    ("area", ["(int)", "(double)"]), ("area(int)", ["(int)"]), ("Gear::fmt", ["fmt"]),
    ("prune", ["#1", "#2"]), ("prune [#2]", ["#2"]), ("Shop.price", ["price"]),
])
def test_a_short_name_finds_its_functions(host, typed, parts):
    roots = [row["name"] for row in host.report("--callers", typed)["rows"] if not row["depth"]]
    assert len(roots) == len(parts) and all(any(part in root for root in roots) for part in parts)


@pytest.mark.parametrize("typed, offer", [
    ("harvset", "did you mean 'Orchard.harvest'?"),
    ("HashMap.pot", "did you mean 'java.util.HashMap.put'?"),
    ("Dict.put", "did you mean 'java.util.HashMap.put' or 'java.util.TreeMap.put'?"),
    ("fbi", "did you mean 'py::fib:/app/main.py' or 'LazyCompile:*fib /app/main.js:1:13'?"),
    ("putV", "'java.util.HashMap.putVal'"), ("area(char)", "'area(int)' or 'area(double)'"),
    ("pair", "no selected sample"), ("main", "'main.(*Tree).run'"), ("app", "no selected sample"),
    ("hardest_one", "nearer to it than 'Orchard.harvest', "),
])
def test_a_name_that_matches_nothing_gets_the_nearest(host, typed, offer):
    assert offer in host.blip("report", "--callees", typed, status=1).stderr
