// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the kernel's counts of a command's switches and faults, and of all interrupts. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "record/plugins/usage.h"
#include "record/state.h"

struct usage_watch {
	struct recording *recording;
	struct record_usage at_start; /* of blip's helpers, and of whatever exec'd it */
	u64 start_ns;
	u64 interrupts;
};

static struct record_usage usage_of_reaped_children(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_CHILDREN, &usage);
	return (struct record_usage){
		.cpu_ns = rusage_cpu_ns(&usage),
		.waits = (u64)usage.ru_nvcsw,
		.preemptions = (u64)usage.ru_nivcsw,
		.faults = (u64)(usage.ru_minflt + usage.ru_majflt),
	};
}

static u64 interrupts_since_boot(void)
{
	g_autofree char *text = proc_read_text("/proc/stat");
	const char *line = text ? strstr(text, "\nintr ") : NULL;

	return line ? strtoull(line + strlen("\nintr "), NULL, 10) : 0;
}

static u64 interrupt_rate(const struct usage_watch *watch)
{
	u64 now = interrupts_since_boot(), count = now - MIN(now, watch->interrupts);
	u64 cpu_ns = (monotonic_ns() - watch->start_ns) * (u64)sysconf(_SC_NPROCESSORS_ONLN);

	return watch->interrupts ? (u64)((double)count * NS_PER_S / (double)MAX(cpu_ns, 1)) : 0;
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
	watch->start_ns = monotonic_ns();
	watch->interrupts = interrupts_since_boot();
	return true;
}

static void usage_finish(void *part)
{
	struct usage_watch *watch = part;
	struct recording *recording = watch->recording;
	struct record_usage now = usage_of_reaped_children();
	struct record_usage usage = { .interrupt_hz = interrupt_rate(watch),
				      .is_virtual = platform_detect() != PLATFORM_METAL };

	/* A run is counted only once it is reaped. */
	if (recording->target.scope == SCOPE_COMMAND && !recording->command.pid) {
		usage.cpu_ns = now.cpu_ns - watch->at_start.cpu_ns;
		usage.waits = now.waits - watch->at_start.waits;
		usage.preemptions = now.preemptions - watch->at_start.preemptions;
		usage.faults = now.faults - watch->at_start.faults;
	}
	recording_submit(recording, &(struct record){ .type = RECORD_USAGE, .usage = usage });
}

const struct recorder_plugin usage_plugin = {
	.open = usage_open,
	.start = usage_start,
	.finish = usage_finish,
	.close = g_free,
};
