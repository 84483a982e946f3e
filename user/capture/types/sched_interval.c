// SPDX-License-Identifier: GPL-2.0-only
#include "capture/types/sched_interval.h"

void sched_interval_split(struct record_sched_interval *rest, u64 until_ns,
			  struct record_sched_interval *first)
{
	u64 start_ns = rest->sample.time_ns, end_ns = sched_interval_end_ns(rest);
	u64 woken_ns = end_ns - MIN(rest->ready_ns, end_ns - start_ns);

	if (woken_ns == start_ns) {
		rest->sample.event = STATE_READY;
		rest->ready_ns = 0;
		woken_ns = end_ns;
	}
	until_ns = MIN(until_ns, woken_ns);
	*first = *rest;
	first->sample.weight = until_ns - start_ns;
	first->ready_ns = 0;
	if (until_ns < end_ns)
		first->flags &= ~(u32)(INTERVAL_CONTINUES | INTERVAL_UNFINISHED);
	if (until_ns < woken_ns)
		first->flags |= INTERVAL_CONTINUES;
	rest->sample.time_ns = until_ns;
	rest->sample.weight = end_ns - until_ns;
	rest->flags &= ~(u32)INTERVAL_BEGAN_EARLIER;
}

const char *wake_blindness_text(u32 blind_spots)
{
	if (blind_spots & (SWITCHES_NO_PERMISSION | SWITCHES_NO_TRACE_PERMISSION))
		return "for lack of permission";
	if (blind_spots & SWITCHES_NO_TRACEFS)
		return "because the kernel's tracepoints are not mounted";
	return blind_spots & SWITCHES_IN_NAMESPACE ? "because of a PID namespace" : NULL;
}
