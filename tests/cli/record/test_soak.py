# SPDX-License-Identifier: GPL-2.0-only
"""A recording of a live server, BLIP_SOAK_SECONDS long, loses nothing and does not grow."""

import os
import socket
import subprocess
import time

import pytest

from harness import require, until
from harness.recording import anonymous_kib, assert_accounted, interrupt, start_recording

SECONDS = int(os.environ.get("BLIP_SOAK_SECONDS", 900))
READINGS = 30


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.deep
def test_attached_to_redis(host):
    require("redis-server")
    address = ["-h", "127.0.0.1", "-p", free_port()]
    server = host.start(["redis-server", "--bind", "127.0.0.1", "--port", address[-1],
                         "--io-threads", 2, "--save", "5 1"], stdout=subprocess.DEVNULL)
    until(lambda: host.run(["redis-cli", *address, "ping"], status=None).stdout == "PONG\n")
    blip = start_recording(host, "-g", "-p", server.pid)
    used = []
    for _ in range(READINGS):
        end = time.monotonic() + SECONDS / READINGS
        while time.monotonic() < end:
            host.run(["redis-benchmark", *address, "-q", "-c", 8, "-n", 2000, "-r", 10000,
                      "-t", "set,get,sadd,zadd"])
            time.sleep(0.5)
        used.append(anonymous_kib(blip.pid))
    interrupt(blip)

    info = host.info()
    print(f"{info['samples']} samples, {info['size']} bytes; memory in KiB: {used}")
    assert info["complete"] and info["lost"] == 0
    assert info["samples"] > 50 * SECONDS
    assert_accounted(info)
    assert max(used) < 64 << 10
    assert max(used[READINGS // 2:]) < max(used[:READINGS // 2]) + (3 << 10)
    assert host.samples("--by", "module").keys() & {"redis-server", "redis-check-rdb"}
    assert host.run(["redis-cli", *address, "ping"]).stdout == "PONG\n"
