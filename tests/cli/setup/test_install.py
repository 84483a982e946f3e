# SPDX-License-Identifier: GPL-2.0-only
"""`make install`, and the man page, completions and headers that it installs."""

import os
import re

import pytest

from blipvm.arch import ARCHES
from blipvm.build import kbuild_arguments
from blipvm.kernel import Kernel
from harness import PROGRAMS, SOURCE, require, share

NO_JOBSERVER = {"MAKEFLAGS": ""}


def make(host, *arguments):
    return host.run(["make", "-s", "-C", SOURCE, *arguments], env=NO_JOBSERVER)


def files(tree):
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(module_host):
    make(module_host, "install", f"PREFIX={module_host.dir}/my prefix")
    return module_host.dir / "my prefix"


@pytest.fixture
def installed(host, prefix):
    host.env["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    return host


def test_destdir_stages_and_uninstall_takes_only_its_own(host):
    where = ["PREFIX=/opt/blip", f"DESTDIR={host.dir}/stage"]
    make(host, "install", *where)
    root = host.dir / "stage/opt/blip"
    assert {"bin/blip", "sbin/blip-load", "include/blip/blip.h", "share/man/man1/blip.1",
            "share/doc/blip/README.md"} <= files(root)
    assert (root / "share/pkgconfig/blip.pc").read_text().startswith("prefix=/opt/blip\n")

    (root / "lib/blip/foreign").touch()
    make(host, "uninstall", *where)
    assert files(host.dir / "stage") == {"opt/blip/lib/blip/foreign"}
    assert not (root / "include/blip").exists() and not list((root / "src").iterdir())


def test_nothing_of_the_checkout_is_needed(installed, prefix):
    require("strace")
    installed.run(["cp", installed.program("ratio"), "."])
    done = installed.run("strace -f -o trace -e %file blip record -g --analysis hotspots -- "
                         "sh -c 'echo $INTEL_LIBITTNOTIFY64; ./ratio 100'")
    assert os.path.samefile(done.stdout.splitlines()[0], prefix / "lib/blip/libblip-itt.so")
    assert str(SOURCE) not in (installed.dir / "trace").read_text()
    assert share(installed.folded(), "heavy") > 0.5


def test_pkg_config_finds_the_headers(installed, prefix):
    env = {"PKG_CONFIG_PATH": f"{prefix}/share/pkgconfig"}
    version = installed.run("pkg-config --modversion blip", env=env).stdout
    assert installed.blip("--version").stdout == f"blip {version}"
    installed.run(f"eval gcc -D_GNU_SOURCE -pthread $(pkg-config --cflags blip) "
                  f"{PROGRAMS}/regions/regions.c", env=env)


def commands(host):
    return re.findall(r"^  ([a-z]+) +[A-Z][a-z]", host.blip("--help").stdout, re.MULTILINE)


def test_every_command_has_examples_and_is_in_the_man_page(installed, prefix):
    require("groff")
    page = installed.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n",
                          prefix / "share/man/man1/blip.1"])
    assert not page.stderr
    assert {"record", "report", "export", "doctor"} <= set(commands(installed))
    for command in commands(installed):
        text = installed.blip(command, "--help").stdout
        assert f"blip {command}" in text.partition("\nExamples:\n")[2]
        section = page.stdout.partition(f"\n   blip {command}\n")[2]
        # Every word of the help, in its order.
        words = iter(word.rstrip(":") for word in section.split())
        assert all(word.rstrip(":") in words for word in text.split()[1:]), command


def bash_completes(host, prefix, line):
    if not os.path.exists("/usr/share/bash-completion/bash_completion"):
        pytest.skip("bash-completion is not installed")
    script = f"""
        . /usr/share/bash-completion/bash_completion
        . '{prefix}/share/bash-completion/completions/blip'
        COMP_LINE=$1 COMP_POINT=${{#1}}
        read -ra COMP_WORDS <<<"${{1//=/ = }}"
        [[ $1 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _blip blip
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return set(host.run(["bash", "-c", script, "-", line]).stdout.split())


def zsh_completes(host, prefix, line):
    """Types the line and a tab in an interactive shell, and returns what became of the line."""
    require("zsh")
    (host.dir / ".zshrc").write_text(f"""
        fpath=('{prefix}/share/zsh/site-functions' $fpath)
        autoload compinit && compinit -u
        show() {{ print -r -- $BUFFER >line; exit }}
        zle -N show && bindkey '^M' show && bindkey '^J' show
        PS1='ready> '
    """)
    script = """
        zmodload zsh/zpty && zpty shell zsh -d -i && zpty -r shell text '*ready> *'
        zpty -w shell "$1"$'\\t'
        while zpty -r shell text; do :; done
    """
    host.run(["zsh", "-f", "-c", script, "-", line], env={"ZDOTDIR": str(host.dir)}, status=None)
    return (host.dir / "line").read_text().strip()


@pytest.mark.parametrize("line, word", [
    ("blip rep", "report"),
    ("blip record --keep-l", "--keep-last"),
    ("blip record --source dr", "driverless"),
    ("blip record -ge cycles,branch-mi", "cycles,branch-misses"),
    ("blip record --analysis conc", "concurrency"),
    ("blip record -g -- sha512", "sha512sum"),
    ("blip report --by=mod", "module"),
    ("blip report --by line ol", "older.blip"),
    ("blip export --format spe", "speedscope"),
    ("blip control pa", "pause"),
])
def test_completion(installed, prefix, line, word):
    (installed.dir / "older.blip").touch()
    assert bash_completes(installed, prefix, line) == {word}
    assert zsh_completes(installed, prefix, line) == re.sub(r"[^ =]*$", word, line, count=1)


@pytest.mark.deep
def test_the_installed_module_source_builds(installed, prefix):
    [source] = (prefix / "src").iterdir()
    installed.run(["cp", "-r", source, "source"])
    kdir, *variables = kbuild_arguments(Kernel(ARCHES["x86_64"], "6.1"))
    installed.run(["make", "-s", "-j2", "-C", kdir.removeprefix("KDIR="), *variables,
                   f"M={installed.dir}/source/kmod", "modules"], env=NO_JOBSERVER)
    assert (installed.dir / "source/kmod/blip.ko").exists()
