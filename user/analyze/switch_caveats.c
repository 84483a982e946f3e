// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/switch_caveats.h"

void switch_caveats_add(struct trust *trust, const struct capture_summary *capture,
			bool shows_waits)
{
	const struct record_switches *switches = &capture->switches;
	const struct chronicle *chronicle = &capture->chronicle;
	g_autofree char *lost = time_format(chronicle->lost_switches_ns);
	g_autofree char *least = time_format(switches->min_wait_ns);

	if (chronicle->lost_switches || chronicle->lost_switches_ns)
		trust_add(
			trust, CAVEAT_SWITCHES,
			"the collector or the disk did not keep up: %" PRIu64
			" scheduler events were lost, and %s of %s is left out; record with a larger --buffer-size, or with --min-wait",
			chronicle->lost_switches, lost, capture->path);
	if (wake_blindness_text(switches->blind_spots))
		trust_add(
			trust, CAVEAT_SWITCHES,
			"%sa woken thread counts as blocked until it runs: wake-ups were not seen, %s",
			shows_waits ? "wakers are unknown, and " : "",
			wake_blindness_text(switches->blind_spots));
	if (shows_waits && switches->blind_spots & SWITCHES_NO_PERMISSION)
		trust_add(
			trust, CAVEAT_SWITCHES,
			"only waits of more than about 5 ms have a stack and a kind, which are from /proc; for the others, record as root or with kernel.perf_event_paranoid at 1");
	if (shows_waits && switches->min_wait_ns)
		trust_add(trust, CAVEAT_SWITCHES,
			  "waits below %s count as short, and have no stack or kind", least);
}
