# SPDX-License-Identifier: GPL-2.0-only
"""A capture from elsewhere gets no text of a file that it merely names."""

import re
import shlex
import shutil
import socket

import pytest

from harness import require
from harness.exports import decoded, export_formats
from harness.forge import Forge, address_of
from harness.other_tools import perf_record
from harness.perf_data import Stream

MARK = b"the combination is 7-21-42"
WORK = "int main(void)\n{\nfor (volatile long i = 0; i < 20000000; i++);\nreturn 0;\n}\n"


class Desk:
    """The user works in project/. Beside it lies private/notes.txt."""

    def __init__(self, host):
        self.host = host
        self.project = host.dir / "project"
        self.notes = host.dir / "private/notes.txt"
        self.project.mkdir()
        self.notes.parent.mkdir(0o700)
        self.notes.write_bytes((MARK + b"\n") * 20)

    def build(self, named=None):
        (self.project / "app.c").write_text(f'#line 2 "{named or self.notes}"\n{WORK}')
        self.host.run("cd project && gcc -g app.c -o app")

    def blip(self, *args, cwd=None):
        words = shlex.join(map(str, args))
        return self.host.run(f"cd {shlex.quote(str(cwd or self.project))} && blip {words}")

    def record(self, name="capture.blip"):
        self.blip("record", "-o", name, "--", self.project / "app")

    def receive(self, named=None):
        """Leaves sent.tar in project/."""
        self.build(named)
        self.record()
        self.blip("archive", "-o", "sent.tar")

    def page(self, *args, **options):
        return self.blip("export", "--format=html", *args, **options)

    def shows(self, *args, **options):
        return MARK in decoded(self.page(*args, **options).data)


@pytest.fixture
def desk(host):
    return Desk(host)


def test_no_output_has_the_text_and_the_advice_gets_it_in(desk):
    desk.receive()
    outputs = [("export", f"--format={form}") for form in export_formats(desk.host)]
    for args in [*outputs, ("annotate",), ("annotate", "--format=json"), ("archive", "-o", "-"),
                 ("report", "--by=line"), ("diff", "sent.tar", "--format=html")]:
        assert MARK not in decoded(desk.blip(*args, "sent.tar").data), args
    source, = desk.blip("annotate", "--format=json", "sent.tar").json()["sources"]
    assert source["state"] == "outside"
    for args in ("export", "--format=html"), ("annotate",):
        advice = re.search(f"left out {desk.notes}; .* add (.*)",
                           desk.blip(*args, "sent.tar").stderr)
        result = desk.blip(*args, "sent.tar", *shlex.split(advice[1]))
        assert MARK in decoded(result.data) and "left out" not in result.stderr


def test_only_the_file_that_was_recorded_into_is_of_this_machine(desk):
    desk.receive()
    assert desk.shows() and not desk.page().stderr
    desk.record()
    assert desk.shows("capture.blip.old")
    shutil.copy2(desk.project / "capture.blip", desk.project / "copy.blip")
    assert not desk.shows("copy.blip")
    assert not desk.shows("capture.blip", "copy.blip")
    assert MARK not in decoded(desk.host.run(
        "cd project && cat capture.blip | blip export --format=html -").data)


def test_a_capture_that_claims_this_host(desk):
    desk.build()
    Forge(host=socket.gethostname()).run_in(desk.project / "app", "main").write(
        desk.host.dir / "theirs.blip")
    shutil.copy2(desk.host.dir / "theirs.blip", desk.project / "capture.blip")
    assert not desk.shows()
    assert desk.shows("--source-map", f"{desk.notes}={desk.notes}")


def test_a_perf_data(desk):
    desk.build()
    perf_record(desk.host, "-N", "-e", "cpu-clock", "-o", "project/perf.data", desk.project / "app")
    assert not desk.shows("perf.data")
    assert desk.shows("perf.data", "--source-map=/other=../private")


def test_a_perf_data_gets_no_private_binary_by_its_path_alone(desk):
    desk.build()
    private = shutil.copy(desk.project / "app", desk.notes.parent)
    addr = address_of(private, "main")
    for path, is_named in (private, False), (desk.project / "app", True):
        stream = Stream(host=socket.gethostname()).map(str(path), 1 << 28, size=1 << 20)
        (desk.project / "perf.data").write_bytes(stream.sample((1 << 28) + addr).data)
        assert (";main " in desk.blip("export", "--format=folded", "perf.data").stdout) == is_named
        assert (b"\x7fELF" in desk.blip("archive", "perf.data", "-o", "-").data) == is_named


@pytest.mark.parametrize("named", [
    "../private/notes.txt", "{project}/../private/notes.txt", "link.txt", "linked/notes.txt",
    "linked/../private/notes.txt", "/proc/self/cwd/../private/notes.txt", "{project}s/notes.txt",
    "/build/link.txt", "/build/linked/notes.txt", ".env", ".git/config"])
def test_no_path_leads_out_of_the_project_or_a_map(desk, named):
    mapped = desk.host.dir / "mapped"
    for directory in desk.project / ".git", desk.host.dir / "projects", mapped:
        directory.mkdir()
    for directory in desk.project, mapped:
        (directory / "link.txt").symlink_to(desk.notes)
        (directory / "linked").symlink_to(desk.notes.parent)
    for copy in "projects/notes.txt", "project/.env", "project/.git/config":
        shutil.copy(desk.notes, desk.host.dir / copy)
    desk.receive(named.format(project=desk.project))
    assert not desk.shows("sent.tar", f"--source-map=/build={mapped}")
    assert not desk.shows("sent.tar", "--sysroot=/")


def test_a_file_of_the_project_is_shown_but_the_root_is_no_project(desk):
    desk.receive(shutil.copy(desk.notes, desk.project))
    assert desk.shows("sent.tar")
    assert not desk.shows(desk.project / "sent.tar", cwd="/")


def test_the_checksum_admits_a_file_from_anywhere(desk):
    source = desk.notes.with_name("app.c")
    source.write_bytes(b"// " + MARK + b"\n" + WORK.encode())
    desk.host.run([require("clang"), "-gdwarf-5", source, "-o", "project/app"])
    desk.record()
    desk.blip("archive", "-o", "sent.tar")
    assert desk.shows("sent.tar")
    source.write_bytes(source.read_bytes() + b"// changed\n")
    assert not desk.shows("sent.tar")


def test_the_page_does_not_tell_whether_a_file_exists(desk):
    desk.receive()
    with_file = desk.page("sent.tar").data
    desk.notes.unlink()
    assert desk.page("sent.tar").data == with_file
