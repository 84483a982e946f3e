# SPDX-License-Identifier: GPL-2.0-only
"""The links of the manual, and the files and functions that it names, exist."""

import re

from harness import SOURCE

PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_resolve():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not resolves(page, link)] == []


def test_named_files_exist():
    pattern = r"`((?:include|kmod|packaging|scripts|tests|user)/[a-z0-9_./*-]+)[` ]"
    paths = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    assert paths
    assert [path for path in sorted(paths) if not any(SOURCE.glob(path))] == []


def test_a_sample_passes_the_functions_that_the_architecture_names():
    steps = re.findall(r"(?m)^\| \d+ \|.*\|(.*\(\)`.*)\|(.*)\|$",
                       (SOURCE / "docs/architecture.md").read_text())
    assert steps
    for functions, paths in steps:
        code = "".join(file.read_text() for path in re.findall(r"`(.*?)`", paths)
                       for file in SOURCE.glob(f"{path}**/*.[ch]" if path[-1] == "/" else path))
        defined = re.findall(r"(?m)^\w.*?\b(\w+)\(", code)
        assert set(re.findall(r"(\w+)\(\)", functions)) - set(defined) == set()
