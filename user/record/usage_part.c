// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the kernel's exact counts of a command's task switches and page faults. */
#include <sys/resource.h>

#include "base/clock.h"
#include "record/state.h"
#include "record/usage_part.h"

struct usage_watch {
	struct recording *recording;
	struct record_usage at_start; /* of blip's helpers, and of whatever exec'd it */
};

static struct record_usage usage_of_reaped_children(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_CHILDREN, &usage);
	return (struct record_usage){
		.cpu_ns = (u64)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
			  (u64)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US,
		.waits = (u64)usage.ru_nvcsw,
		.preemptions = (u64)usage.ru_nivcsw,
		.faults = (u64)(usage.ru_minflt + usage.ru_majflt),
	};
}

static bool usage_open(struct recording *recording, void **part, GError **error)
{
	struct usage_watch *watch = *part = g_new0(struct usage_watch, 1);

	watch->recording = recording;
	return true;
}

static bool usage_start(void *part, GError **error)
{
	struct usage_watch *watch = part;

	watch->at_start = usage_of_reaped_children();
	return true;
}

static void usage_finish(void *part)
{
	struct usage_watch *watch = part;
	struct recording *recording = watch->recording;
	struct record_usage usage = usage_of_reaped_children();

	/* A run is counted only once it is reaped. */
	if (recording->target.scope != SCOPE_COMMAND || recording->command.pid)
		return;
	usage.cpu_ns -= watch->at_start.cpu_ns;
	usage.waits -= watch->at_start.waits;
	usage.preemptions -= watch->at_start.preemptions;
	usage.faults -= watch->at_start.faults;
	recording_submit(recording, &(struct record){ .type = RECORD_USAGE, .usage = usage });
}

const struct part_ops usage_part = {
	.open = usage_open,
	.start = usage_start,
	.finish = usage_finish,
	.close = g_free,
};
