// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/trust/switch_caveats.h"
#include "capture/advice.h"

/* "; " and the capture's advice, or nothing. */
static char *remedy_clause(const struct capture_summary *capture, enum advice_topic topic)
{
	g_autofree char *advice = advice_join(capture->advice, TOPICS(topic));

	return g_strconcat(advice ? "; " : "", advice, NULL);
}

static void loss_tell(struct trust *trust, const struct capture_summary *capture)
{
	const struct capture_events *capture_events = &capture->capture_events;
	bool by_output = capture_events->output_lost_switches;
	g_autofree char *lost = time_format(capture_events->lost_switches_ns);
	g_autofree char *remedy =
		remedy_clause(capture, by_output ? ADVICE_FASTER_OUTPUT : ADVICE_LARGER_RINGS);

	if (capture_events->lost_switches || capture_events->lost_switches_ns)
		trust_add(trust, CAVEAT_SWITCHES,
			  "the %s did not keep up: %" PRIu64
			  " scheduler events were lost, and %s of %s is left out%s",
			  by_output ? "output" : "collector", capture_events->lost_switches, lost,
			  capture->path, remedy);
}

void switch_caveats_add(struct trust *trust, const struct capture_summary *capture,
			bool shows_waits)
{
	const struct record_switches *switches = &capture->switches;
	g_autofree char *least = time_format(switches->min_wait_ns);
	g_autofree char *for_wakeups = remedy_clause(capture, ADVICE_WAKEUPS);
	g_autofree char *for_stacks = remedy_clause(capture, ADVICE_SWITCH_STACKS);

	loss_tell(trust, capture);
	if (wake_blindness_text(switches->blind_spots))
		trust_add(
			trust, CAVEAT_SWITCHES,
			"%sa woken thread counts as blocked until it runs: wake-ups were not seen, %s%s",
			shows_waits ? "wakers are unknown, and " : "",
			wake_blindness_text(switches->blind_spots), for_wakeups);
	if (shows_waits && switches->blind_spots & SWITCHES_NO_PERMISSION)
		trust_add(
			trust, CAVEAT_SWITCHES,
			"only waits of more than about 5 ms have a stack and a kind, which are from /proc%s",
			for_stacks);
	if (shows_waits && switches->min_wait_ns)
		trust_add(trust, CAVEAT_SWITCHES,
			  "waits below %s count as short, and have no stack or kind", least);
}
