# SPDX-License-Identifier: GPL-2.0-only
"""perf limits the samples between two ticks, and a CPU under nohz_full may have no tick."""

import pytest


@pytest.mark.deep
@pytest.mark.guest(pmu="icelake", kernel="6.12", cpus=2, exact=True, append="nohz_full=1",
                   insmod=True)
@pytest.mark.parametrize("source", ["shared", "driverless"])
@pytest.mark.parametrize("event", ["cycles:sa=1000000", "cpu-clock:sa=2ms"])
def test_a_low_rate_is_not_throttled(guest, source, event):
    """The limit is 20 samples in a tick of 4 ms, and at most four come."""
    guest.run("cd /proc/sys/kernel; echo 5000 >perf_event_max_sample_rate; "
              "echo 0 >perf_cpu_time_max_percent")
    guest.run(f"taskset -c 0 blip record --source {source} -e {event} -- "
              f"taskset -c 1 {guest.program('ratio')} 200")
    info = guest.info()
    assert info["samples"] > 200 and not info["throttled"]
