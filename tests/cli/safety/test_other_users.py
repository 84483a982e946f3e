# SPDX-License-Identifier: GPL-2.0-only
"""What another user has left where root, or a user under sudo, reads or writes."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import needs_root, share
from harness.conditions import await_next_file_time
from harness.forge import BASE, Forge, address_of
from harness.perf_data import PID, Stream

pytestmark = needs_root

INVOKER, STRANGER = 4710, 4711
SUDO = {"SUDO_UID": INVOKER, "SUDO_GID": INVOKER}
BUILD_ID = "5a" * 20
WRITERS = {"record": ["record", "true"], "export": ["export", "--format", "folded"],
           "archive": ["archive"],
           "diff": ["diff", "--format", "html", "capture.blip", "capture.blip"]}

either_root = pytest.mark.parametrize("env", [{}, SUDO], ids=["root", "sudo"])
every_writer = pytest.mark.parametrize("writer", WRITERS)


def give(path, uid=STRANGER):
    os.chown(path, uid, uid, follow_symlinks=False)
    return path


def link(path, target, uid=STRANGER):
    path.symlink_to(target)
    return give(path, uid)


def write(host, writer, path, **options):
    command, *rest = WRITERS[writer]
    return host.blip(command, "-o", path, *rest, timeout=60, **options)


@pytest.fixture
def precious(host):
    """A file of root's, a directory of the stranger's, and a capture to read."""
    Forge().run("main work", 30).write(host.dir / "capture.blip")
    (host.dir / "theirs").mkdir()
    give(host.dir / "theirs")
    (host.dir / "etc").mkdir()
    (host.dir / "etc/out").write_text("precious")
    yield host.dir / "etc/out"
    assert os.listdir(host.dir / "etc") == ["out"]
    assert (host.dir / "etc/out").read_text() == "precious"


@either_root
@every_writer
def test_no_output_goes_through_their_link(host, precious, writer, env):
    link(host.dir / "theirs/results", precious.parent)
    assert "another user's link" in write(host, writer, "theirs/results/out", env=env,
                                          status=1).stderr

    link(host.dir / "theirs/out", precious)
    link(host.dir / "mine", "theirs/out", 0)
    write(host, writer, "mine", env=env, status=0 if writer == "record" else 1)
    assert (host.dir / "theirs" / ("out.old" if writer == "record" else "out")).is_symlink()


@every_writer
def test_their_pipe_is_not_waited_for(host, precious, writer):
    os.mkfifo(host.dir / "theirs/out")
    give(host.dir / "theirs/out")
    write(host, writer, "theirs/out", status=0 if writer == "record" else 1)


def test_their_link_in_place_of_the_old_capture_is_replaced(host, precious):
    (host.dir / "theirs/out").write_text("earlier")
    link(host.dir / "theirs/out.old", precious)
    write(host, "record", "theirs/out")
    assert (host.dir / "theirs/out.old").read_text() == "earlier"


@every_writer
def test_under_sudo_the_users_links_lead_to_a_result_of_the_users(host, precious, writer):
    (host.dir / "results").mkdir()
    link(host.dir / "short", "results", INVOKER)
    link(host.dir / "out", "short/latest", INVOKER)
    write(host, writer, "out", env=SUDO)
    result = (host.dir / "results/latest").stat()
    assert result.st_size and result.st_uid == INVOKER


def install(host, name, hot="heavy", uid=0, padding=0):
    """A build of ratio.c that claims BUILD_ID, whatever it calls its hot function."""
    path = host.dir / name
    shutil.copy(host.program("ratio", flags=f"-static -Wl,--build-id=0x{BUILD_ID} -Dheavy={hot}"),
                path)
    os.truncate(path, path.stat().st_size + padding)
    return give(path, uid)


@pytest.fixture
def cache():
    """One that the invoking user can reach."""
    with tempfile.TemporaryDirectory() as name:
        yield give(Path(name), INVOKER)


@either_root
@pytest.mark.parametrize("order", ["./real 40; ./fake 40", "./fake 40; ./real 40"])
def test_a_forged_build_id_names_only_the_forgers_code(host, cache, env, order):
    def check(*args):
        real, fake = (host.samples(*args, "--process", name, env=env) for name in ("real", "fake"))
        assert share(real, "heavy") > 0.4 and "impostor" not in real
        assert share(fake, "impostor") > 0.4

    env = {**env, "XDG_CACHE_HOME": cache} if env else env
    install(host, "real")
    install(host, "fake", "impostor", STRANGER, padding=4096)
    host.blip("record", "--", "sh", "-c", order, env=env)
    host.run("rm real fake")
    check()
    host.blip("archive", "-o", "run.tar", env=env)
    env = {"XDG_CACHE_HOME": host.dir / "empty"}
    check("run.tar")


def test_their_binaries_do_not_push_others_out_of_the_store(host):
    size = install(host, "real").stat().st_size
    install(host, "fake", "impostor", STRANGER, padding=size)
    env = {"BLIP_STORE_SIZE": size * 5 // 2}
    for program in "./fake", "./real", "./fake":
        await_next_file_time()
        host.blip("record", "--", program, 20, env=env)
    assert set(os.listdir(host.cache / "blip/binaries")) == {BUILD_ID,
                                                             f"{BUILD_ID}-{STRANGER}.outline"}


def test_the_store_is_not_made_through_their_link(host, precious):
    install(host, "real")
    env = {"XDG_CACHE_HOME": link(host.dir / "theirs/cache", precious.parent)}
    assert "another user's link" in host.blip("record", "./real", 20, env=env).stderr


@pytest.fixture
def stripped(host):
    """Samples in the hot function of a stripped binary of root's, which is in no store."""
    path = install(host, "real")
    addr = address_of(path, "heavy") - 0x400000
    host.run("strip real")
    Forge().map(path).samples(30, ip=BASE + addr, mode=0).write(host.dir / "capture.blip")
    (host.cache / "blip/binaries").mkdir(parents=True)
    return path


@pytest.mark.parametrize("how", ["owned", "writable", "linked"])
@pytest.mark.parametrize("name", ["real", "real.debug", f"store/{BUILD_ID}"])
def test_their_file_lends_no_names(host, stripped, name, how):
    link(host.dir / "store", host.cache / "blip/binaries", 0)
    path = host.dir / name
    path.unlink(missing_ok=True)
    install(host, "forged", "impostor", STRANGER if how == "owned" else 0)
    if how == "linked":
        link(path, host.dir / "forged")
    else:
        shutil.move(host.dir / "forged", path)
        give(path, STRANGER if how == "owned" else 0).chmod(0o755 if how == "owned" else 0o777)
    result = host.blip("report")
    assert "impostor" not in result.stdout
    assert result.stderr.count("another user could have put there") == 1
    if "/" not in name:
        assert host.samples("--debug-dir", ".") == {"impostor": 30}


def test_root_reads_the_capture_of_a_user_with_that_users_binaries(host):
    install(host, "real", uid=INVOKER)
    host.blip("record", "./real", 40, env={**SUDO, "BLIP_STORE_SIZE": 0})
    give(host.dir / "capture.blip", 0)
    assert share(host.samples(), "heavy") > 0.4


def build_with_source(host, source):
    """Samples in ./work, whose debug information says that it was made from `source`."""
    (host.dir / "work.c").write_text(f'#line 1 "{source}"\nint work(int x) {{ return 3 * x; }}\n')
    host.run("gcc -g -shared -nostdlib work.c -o work")
    return lambda: Forge().run_in(host.dir / "work", "work").write(host.dir / "capture.blip")


def shows(host, text, *args):
    return text in host.blip("annotate", *args).stdout


@pytest.mark.parametrize("theirs", ["work", "capture.blip"])
@pytest.mark.parametrize("file_mode, directory_mode, is_shown", [
    (0o644, 0o755, True), (0o600, 0o755, False), (0o644, 0o700, False)])
def test_they_cannot_have_a_secret_shown_as_source(host, cache, theirs, file_mode, directory_mode,
                                                   is_shown):
    secret = cache / "secret.c"
    secret.write_text("the password\n")
    secret.chmod(file_mode)
    cache.chmod(directory_mode)
    record = build_with_source(host, secret)
    give(host.dir / "work", STRANGER if theirs == "work" else 0)
    record()
    give(host.dir / theirs)
    assert shows(host, "the password") == is_shown
    assert shows(host, "the password", "--source-map", f"{cache}={cache}")


def test_a_source_is_not_read_through_their_link(host, precious):
    build_with_source(host, link(host.dir / "theirs/work.c", precious))()
    source, = host.json("annotate")["sources"]
    assert source["state"] == "withheld" and not shows(host, "precious")


@pytest.mark.parametrize("how, is_named", [("own", True), ("owned", False), ("linked", False)])
def test_the_jit_map_of_a_perf_data(host, how, is_named):
    (host.dir / "names").write_text(f"{BASE:x} 1000 compiled\n")
    stream = Stream(host=os.uname().nodename).map("//anon", BASE).sample(BASE + 8)
    plant = {"own": "cp names $map", "owned": f"cp names $map; chown {STRANGER} $map",
             "linked": f"cp names /tmp; ln -s names $map; chown -h {STRANGER} $map"}[how]
    # The working directory and blip outlive the mount, as they are open by then.
    script = (f"exec 3<{host.binary}; mount -t tmpfs none /tmp; map=/tmp/perf-{PID}.map; "
              f"{plant}; /proc/self/fd/3 report -")
    result = host.run(["unshare", "--mount", "sh", "-ec", script], stdin=stream.data)
    assert ("compiled" in result.stdout) == is_named
    assert ("another user's" in result.stdout) != is_named
