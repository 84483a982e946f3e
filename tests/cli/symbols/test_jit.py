# SPDX-License-Identifier: GPL-2.0-only
"""Names of compiled code, from perf maps and jitdumps."""

from pathlib import Path

import pytest

from harness import needs_root, require, share

SCRIPT = """
function crunchNumbers(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (Math.imul(x, x) + i) | 0;
  return x;
}
for (let i = 0; i < 300; i++) crunchNumbers(1e6);
console.log(`/tmp/perf-${process.pid}.map`);
"""


def record(host, *command):
    """Records a command that prints the path of its map, and removes the map before any report."""
    result = host.blip("record", "-F", 1000, "--", *command)
    Path(result.stdout.strip()).unlink(missing_ok=True)
    return result


def test_a_reused_page_has_the_name_of_its_time_in_a_map(host):
    record(host, host.program("symbols/jit.c"), "map")
    counts = host.samples()
    assert share(counts, "first") == pytest.approx(1 / 3, abs=0.1)
    assert share(counts, "second name") == pytest.approx(2 / 3, abs=0.1)


def test_a_reused_and_then_moved_page_in_a_dump(host):
    record(host, host.program("symbols/jit.c"), "dump")
    counts = host.samples()
    assert share(counts, "first") == pytest.approx(1 / 4, abs=0.06)
    assert share(counts, "second name") == pytest.approx(3 / 4, abs=0.06)
    assert not [name for name in counts if " or " in name]


@pytest.mark.parametrize("spoil, complaints", [
    ("touch -d '1 hour ago' $map", 0),
    ("mv $map elsewhere && ln -s $PWD/elsewhere $map && touch -hd '1 hour' $map", 1),
    pytest.param("chown 4711 $map && touch -d '1 hour' $map", 1, marks=needs_root),
])
def test_a_map_that_is_not_the_process_own_is_refused(host, spoil, complaints):
    """A map from before the exec would be stale, so the others are dated ahead."""
    result = record(host, "sh", "-c", f"""
        map=/tmp/perf-$$.map; echo 0 7fffffffffffffff impostor >$map; {spoil}
        exec {host.program("symbols/jit.c")} silent""")
    assert result.stderr.count("has no names") == complaints
    assert "impostor" not in host.samples()


@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(host, option):
    (host.dir / "work.js").write_text(SCRIPT)
    record(host, require("node"), option, "work.js")
    counts = host.samples()
    assert sum(n for name, n in counts.items() if "crunchNumbers" in name) > 0.4 * counts.total()
