# SPDX-License-Identifier: GPL-2.0-only
"""Names from symbol tables, stubs and separate debug files."""

import functools
import http.server
import os
import re
import shutil
import threading

import pytest

from harness import build_id, needs_x86, require, share
from harness.forge import address_of
from harness.stacks import only_stack, stepper


def copy(host, program, name):
    (host.dir / name).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(program, host.dir / name)


def library(host):
    return host.program("symbols/library.c", flags="-shared -fPIC -fno-toplevel-reorder",
                        name="libwork.so")


def client(host, flags=""):
    return host.program("symbols/client.c", flags=f"{library(host)} {flags}")


def named_share(counts, prefix):
    return sum(count for name, count in counts.items() if name.startswith(prefix)) / counts.total()


@pytest.fixture
def stripped(host, request):
    """A capture of ./bin/app, stripped and linked to app.debug, which is left in ./kept."""
    copy(host, host.program("ratio", flags=getattr(request, "param", "")), "bin/app")
    host.run("mkdir kept && objcopy --only-keep-debug bin/app kept/app.debug && strip bin/app && "
             "objcopy --add-gnu-debuglink=kept/app.debug bin/app")
    host.blip("record", "--", "bin/app", 60)
    return host


def test_a_stripped_static_function_is_not_given_to_its_neighbour(host):
    host.run(["strip", "-o", "libwork.so", library(host)])
    program = host.program("symbols/client.c", flags=f"-L{library(host).parent} -lwork")
    host.blip("record", "--", program, "static", 100, env={"LD_LIBRARY_PATH": host.dir})
    counts = host.samples()
    assert named_share(counts, "libwork.so+0x") > 0.8
    assert counts["tiny_export"] <= 1


def test_stripped_code_has_a_row_for_each_function_and_by_line_for_each_address(stripped):
    heavy, light = (f"app+{address_of(stripped.dir / 'kept/app.debug', name):#x}"
                    for name in ("heavy", "light"))
    counts = stripped.samples()
    assert counts[heavy] > counts[light] > 0
    assert counts[heavy] + counts[light] > 0.8 * counts.total()
    assert share(stripped.folded(), heavy) == share(counts, heavy)
    by_line = stripped.samples("--by", "line")
    assert named_share(by_line, "app+0x") == named_share(counts, "app+0x")
    assert by_line[heavy] < counts[heavy] / 2


def test_folded_stacks_have_lines_on_request(host):
    host.blip("record", "-g", "--", host.program("ratio"), 60)
    text = host.blip("export", "--format", "folded", "--lines", "--no-inline").stdout
    counts = re.findall(r";main \(ratio.c:\d+\);heavy \(ratio.c:\d+\) (\d+)$", text, re.M)
    assert sum(map(int, counts)) == host.samples("--no-inline")["heavy"] > 0
    assert "needs --format folded" in host.blip("export", "--format", "script", "--lines",
                                                status=2).stderr


@pytest.mark.parametrize("flags", [
    "-Wl,-z,lazy", "-Wl,-z,now", "-no-pie -fuse-ld=gold", "-fuse-ld=lld",
    pytest.param("-fcf-protection -Wl,-z,ibtplt", marks=needs_x86),
    pytest.param("-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt", marks=needs_x86),
])
def test_a_stub_is_named_under_its_caller(host, flags):
    """In single steps, as a processor may never take an interrupt in so short a piece of code."""
    if "lld" in flags:
        require("ld.lld")
    host.run([stepper(host), "capture.blip", "stop", client(host, flags), "stubs", 200])
    stack = only_stack(host.folded("--no-inline"), "empty@plt", at_least=200)
    assert stack[0] == "_start" and stack[-3:] == ("main", "call_often", "empty@plt")
    # What all stubs share runs once, when a lazy symbol is bound.
    assert named_share(host.samples(), "client+") < 0.01


def test_minidebuginfo_names_static_functions(host):
    require("xz")
    copy(host, host.program("ratio"), "app")
    host.run("objcopy --only-keep-debug app mini && objcopy -S -K heavy -K light mini && xz mini &&"
             "strip app && objcopy --add-section .gnu_debugdata=mini.xz app")
    host.blip("record", "--", "./app", 60)
    assert share(host.samples(), "heavy") > 0.5


@pytest.mark.parametrize("stripped", ["", "-Wl,--build-id=none"], indirect=True)
def test_a_debug_link_is_followed_and_a_stale_file_refused(stripped):
    host = stripped
    other = host.program("ratio", flags="-Dheavy=impostor")
    host.run(["objcopy", "--only-keep-debug", other, "bin/app.debug"])
    assert host.blip("report").stderr.count("stale debug file") == 1
    assert named_share(host.samples(), "app+0x") > 0.8
    assert share(host.samples("--debug-dir", "kept"), "heavy") > 0.5

    copy(host, host.dir / "kept/app.debug", "bin/.debug/app.debug")
    assert "stale" not in host.blip("report").stderr
    assert any("ratio.c:" in name for name in host.samples("--by", "line"))
    assert share(host.samples(), "heavy") > 0.5


def test_a_sysroot_keeps_its_links_inside(stripped):
    host = stripped
    identity = build_id(host.dir / "bin/app")
    copy(host, host.dir / "kept/app.debug", "root/srv/symbols")
    link = host.dir / f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/../../srv/symbols")
    copy(host, host.dir / "bin/app", f"root/{host.dir}/bin/app")
    shutil.rmtree(host.cache)
    shutil.rmtree(host.dir / "bin")
    assert share(host.samples("--sysroot", "root"), "heavy") > 0.5
    assert "nowhere" in host.blip("report", "--sysroot", "nowhere", status=1).stderr


def test_a_pipe_in_place_of_a_file_blocks_nothing(stripped):
    os.mkfifo(stripped.dir / "bin/app.debug")
    assert named_share(stripped.samples(timeout=30), "app+0x") > 0.8


def test_debuginfod_is_asked_only_when_named(stripped):
    host, requests = stripped, []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    identity = build_id(host.dir / "bin/app")
    copy(host, host.dir / "kept/app.debug", f"www/buildid/{identity}/debuginfo")
    handler = functools.partial(Handler, directory=host.dir / "www")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
               "HOME": host.dir}
        assert share(host.samples(), "heavy") == 0 and not requests
        assert share(host.samples(env=env), "heavy") > 0.5 and requests
        server.shutdown()


@pytest.mark.parametrize("flags", [
    "", "-fno-ipa-icf -fno-ipa-vrp -ffunction-sections -fuse-ld=lld -Wl,--icf=all"])
def test_folded_functions_are_shown_as_either(host, flags):
    host.blip("record", "--", host.program("symbols/twins.c", flags=flags))
    assert share(host.samples(), "never or ran") > 0.8
    by_line = host.samples("--by", "line")
    assert sum(count for name, count in by_line.items() if "twins.c:" in name) <= 1


def test_fortran_modules(host):
    host.blip("record", "--", host.program("symbols/physics.f90", flags="-fno-inline"))
    assert share(host.samples(), "physics::integrate") > 0.7


@pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0"])
def test_rust(host, flags):
    host.blip("record", "--", host.program("symbols/engine.rs", flags=f"-O {flags}"))
    assert share(host.samples("--no-inline"), "engine::gears::turn") > 0.8
    assert share(host.folded(), "engine::gears::mesh") > 0.5
