# SPDX-License-Identifier: GPL-2.0-only
"""`blip annotate` with source files that have moved, have changed, or are hostile."""

import os
import time

import pytest

from harness import require
from harness.forge import Forge

TEXT = "int work(int x)\n{\n\treturn 3 * x + 1;\n}\n"


def prepare(host, cc="gcc", flags=(), text=TEXT, is_dated=True):
    """Builds old/work.c, which is a minute older than the binary, and forges samples in it."""
    source = host.dir / "old/work.c"
    source.parent.mkdir()
    source.write_text(text)
    os.utime(source, (time.time() - 60,) * 2)
    host.run([require(cc), "-g", "-gdwarf-5", "-shared", "-nostdlib", *flags, source, "-o", "work"])
    forge = Forge(start_unix_ns=time.time_ns() * is_dated)
    forge.run_in(host.dir / "work", "work").write(host.dir / "capture.blip")
    return source


def source_of(host, *args, **options):
    result = host.blip("annotate", "--format", "json", *args, timeout=60, **options)
    source, = result.json()["sources"]
    assert sum(line["samples"] for line in source["lines"]) == 30
    return source


def texts(source):
    return [line["text"] for line in source["lines"]]


def test_a_checksum_decides_whatever_the_time(host):
    path = prepare(host, "clang")
    path.touch()
    assert source_of(host)["state"] == "verified"
    path.write_text(TEXT.replace("3", "5"))
    os.utime(path, (0, 0))
    assert [source_of(host)[key] for key in ("state", "mismatch")] == ["different", True]
    assert "Mismatch    the file does not match the binary" in host.blip("annotate").stdout


def test_without_a_checksum_time_and_length_decide(host):
    path = prepare(host, flags=["-gdwarf-4"])
    assert [source_of(host)[key] for key in ("state", "mismatch")] == ["plausible", False]
    assert "Mismatch" not in host.blip("annotate").stdout
    os.utime(path, (time.time() + 60,) * 2)
    assert [source_of(host)[key] for key in ("state", "mismatch")] == ["newer", True]
    path.write_text("int work(int x);\n")
    os.utime(path, (0, 0))
    assert source_of(host)["state"] == "too_short"


def test_an_edit_between_build_and_recording_is_noticed(host):
    prepare(host, flags=["-gdwarf-4"])
    os.utime(host.dir / "work", (time.time() - 120,) * 2)
    assert source_of(host)["state"] == "newer"


def test_a_capture_without_a_date_accuses_no_file(host):
    prepare(host, flags=["-gdwarf-4"], is_dated=False)
    assert source_of(host)["state"] == "plausible"


def test_source_map(host):
    old = prepare(host).parent
    new = old.rename(host.dir / "new dir")
    assert [source_of(host)[key] for key in ("state", "found")] == ["missing", None]
    assert "--source-map OLD=NEW" in host.blip("annotate").stdout
    for typed in f"{old}={new}", f"{old}/=new dir/", f" {old}//. = ~/new dir", \
            f"{old}/work.c={new}/work.c":
        source = source_of(host, "--source-map", "/other=/", "--source-map", typed,
                           env={"HOME": str(host.dir)})
        assert "\treturn 3 * x + 1;" in texts(source), typed
    (host.dir / "d").mkdir()
    (host.dir / "d/work.c").write_text(TEXT)
    assert source_of(host, "--source-map", f"{str(old)[:-1]}=.")["state"] == "missing"


def test_relative_paths_of_a_reproducible_build(host):
    prepare(host, flags=[f"-fdebug-prefix-map={host.dir}=.",
                         f"-fdebug-prefix-map={host.dir}/old=./src"])
    assert source_of(host)["state"] == "missing"
    assert source_of(host, "--source-map", "./src=old")["state"] == "plausible"
    (host.dir / "tree").mkdir()
    (host.dir / "old").rename(host.dir / "tree/src")
    assert source_of(host, "--source-map", ".=tree")["state"] == "plausible"


def test_of_several_copies_the_one_with_the_checksum_wins(host):
    path = prepare(host, "clang")
    (host.dir / "work.c").write_text("/* edited */\n" + TEXT)
    assert source_of(host, "--source-map", f"{path.parent}=.")["found"] == str(path)


def test_line_ends_and_a_byte_order_mark(host):
    path = prepare(host, text="int work(int x) {\n\treturn 3 * x + 1;\n}\n")
    plain = texts(source_of(host))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert texts(source_of(host)) == plain == ["int work(int x) {", "\treturn 3 * x + 1;", "}"]


def test_source_text_stays_harmless(host):
    path = prepare(host)
    path.write_bytes(b"\n" + b"x" * 100_000 +
                     b"\n\x1b]0;title\x07\x00after\xc2\x9b\xff\xe2\x80\xae\n}\n")
    text = host.blip("annotate").stdout
    assert "\\x1b]0;title\\x07\ufffdafter\\x9b\ufffd\\u202e" in text and len(text) < 10_000
    assert host.blip("annotate", "--format", "json").stdout.isascii()


def sparse(path):
    with open(path, "wb") as file:
        file.truncate(65 << 20)


@pytest.mark.parametrize("make, state", [
    (os.mkfifo, "not_a_file"),
    (os.mkdir, "not_a_file"),
    (lambda path: path.symlink_to("/dev/zero"), "not_a_file"),
    (lambda path: path.symlink_to(path), "unreadable"),
    (sparse, "too_large"),
], ids=["pipe", "directory", "device", "loop", "huge"])
def test_what_is_no_source_file_is_left_alone(host, make, state):
    path = prepare(host)
    path.unlink()
    make(path)
    source = source_of(host)
    assert (source["state"], set(texts(source))) == (state, {None})
