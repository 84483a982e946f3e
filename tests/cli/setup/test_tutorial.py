# SPDX-License-Identifier: GPL-2.0-only
"""The commands of docs/tutorial.md run, and find what it says that they do."""

import re
import shutil

from harness import SOURCE

# Where the samples land in find()'s short loop depends on the processor.
IN_THE_LOOP = r"(libc.so|find \(inlined\)|strcmp@plt)"
# For each command that holds the first text, what its output must show.
FINDINGS = {
    "report slow.blip --limit": rf"Module\n.* {IN_THE_LOOP}",
    "--exclude-module": r"(?s)\A(?!.*libc.so).*% +([5-9]\d|100)\.\d+% [^\n]* find \(inlined\)",
    "annotate": r"\d+ m?s +\d+ +while \(entry && strcmp(.|\n)* <strcmp@plt>",
    "diff slow.blip hash.blip": rf"Whole +faster(.|\n)*\nfaster .* {IN_THE_LOOP}",
    "report threads.blip": r"on average 0\.\d+ running",
    "report waits.blip": r"called by\n.* sleep +tally .*sleep < show_progress < main",
    "--fail-above": r"the whole(.|\n)*regressions above 10%",
}


def test_the_tutorial(host):
    shutil.copy(SOURCE / "examples/tally.c", host.dir)
    text = (SOURCE / "docs/tutorial.md").read_text()
    unchecked = set(FINDINGS)
    for command, pasted in re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M):
        before = (host.dir / "tally.c").read_text()
        result = host.run(command)
        output = result.stderr + result.stdout
        assert ((host.dir / "tally.c").read_text() != before) == command.startswith("sed ")
        for label in re.findall(r"^[A-Z][a-z]+(?: [a-z]+)*(?=  |$)", pasted, re.M):
            assert label in output, f"'{command}' no longer prints '{label}'"
        for words in [words for words in unchecked if words in command]:
            assert re.search(FINDINGS[words], output), output
            unchecked.remove(words)
    assert not unchecked
