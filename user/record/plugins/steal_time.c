// SPDX-License-Identifier: GPL-2.0-only
/* Measures how much of the sampled CPUs' time a hypervisor takes away. */
#include <stdlib.h>
#include <unistd.h>

#include "linux/platform.h"
#include "linux/proc.h"
#include "record/plugins/steal_time.h"

/* The first columns of a CPU's line in /proc/stat. */
enum column {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IOWAIT,
	IRQ,
	SOFTIRQ,
	STEAL,
	COLUMN_COUNT
};

struct steal {
	struct recording *recording;
	struct record_steal at_start; /* since boot */
};

/* The clock of a whole CPU runs in idle too; that of a task does not. */
static bool counts_idle(const struct record_settings *settings)
{
	return settings->system_wide;
}

static struct record_steal steal_since_boot(const struct record_settings *settings)
{
	g_autofree char *text = proc_read_text("/proc/stat");
	u64 tick_ns = NS_PER_S / (u64)sysconf(_SC_CLK_TCK);
	struct record_steal sum = {};

	for (char *at = text; at && (at = strstr(at, "\ncpu"));) {
		u32 cpu = (u32)strtoul(at + strlen("\ncpu"), &at, 10);

		if (settings->cpus && !cpu_list_has(settings->cpus, cpu))
			continue;
		for (enum column column = 0; column < COLUMN_COUNT; column++) {
			u64 ns = strtoull(at, &at, 10) * tick_ns;

			if ((column != IDLE && column != IOWAIT) || counts_idle(settings))
				sum.all_ns += ns;
			sum.stolen_ns += column == STEAL ? ns : 0;
		}
	}
	return sum;
}

static bool steal_open(struct recording *recording, void **part, GError **error)
{
	struct steal *steal = *part = g_new0(struct steal, 1);

	steal->recording = recording;
	return true;
}

static bool steal_start(void *part, GError **error)
{
	struct steal *steal = part;

	steal->at_start = steal_since_boot(recording_settings(steal->recording));
	return true;
}

static void steal_finish(void *part)
{
	struct steal *steal = part;
	struct record_steal sum = steal_since_boot(recording_settings(steal->recording));

	sum.is_unreported = !sum.stolen_ns && platform_detect() != PLATFORM_METAL;
	/* A CPU that has gone offline takes its line along. */
	sum.stolen_ns -= MIN(sum.stolen_ns, steal->at_start.stolen_ns);
	sum.all_ns -= MIN(sum.all_ns, steal->at_start.all_ns);
	recording_submit(steal->recording, &(struct record){ .type = RECORD_STEAL, .steal = sum });
}

const struct recorder_plugin steal_time_plugin = {
	.open = steal_open,
	.start = steal_start,
	.finish = steal_finish,
	.close = g_free,
};
