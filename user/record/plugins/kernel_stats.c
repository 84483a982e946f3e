// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the kernel's own counts of stolen time, interrupts, and the resources of a command. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "record/plugins/plugin.h"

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

struct reading {
	u64 time_ns;
	struct record_steal steal; /* since boot, as is @interrupts */
	u64 interrupts;
	struct rusage reaped; /* of children; at first, those from before the command */
};

struct kernel_stats {
	const struct plugin_host *host;
	struct reading first;
};

static struct reading reading_take(const struct record_settings *settings)
{
	g_autofree char *text = proc_read_text("/proc/stat");
	const char *interrupts = text ? strstr(text, "\nintr ") : NULL;
	u64 tick_ns = NS_PER_S / (u64)sysconf(_SC_CLK_TCK);
	struct reading reading = { monotonic_ns() };

	getrusage(RUSAGE_CHILDREN, &reading.reaped);
	reading.interrupts = interrupts ? strtoull(interrupts + strlen("\nintr "), NULL, 10) : 0;
	for (char *at = text; at && (at = strstr(at, "\ncpu"));) {
		u32 cpu = (u32)strtoul(at + strlen("\ncpu"), &at, 10);

		if (settings->cpus && !cpu_list_has(settings->cpus, cpu))
			continue;
		for (enum column column = 0; column < COLUMN_COUNT; column++) {
			u64 ns = strtoull(at, &at, 10) * tick_ns;

			/* The clock of a whole CPU runs in idle too; that of a task does not. */
			if ((column != IDLE && column != IOWAIT) || settings->system_wide)
				reading.steal.all_ns += ns;
			reading.steal.stolen_ns += column == STEAL ? ns : 0;
		}
	}
	return reading;
}

static u64 interrupt_rate(const struct reading *first, const struct reading *last)
{
	u64 count = last->interrupts - MIN(last->interrupts, first->interrupts);
	u64 cpu_ns = (last->time_ns - first->time_ns) * (u64)sysconf(_SC_NPROCESSORS_ONLN);

	return first->interrupts ? (u64)((double)count * NS_PER_S / (double)MAX(cpu_ns, 1)) : 0;
}

static struct record_usage usage_between(const struct rusage *first, const struct rusage *last)
{
	return (struct record_usage){
		.cpu_ns = rusage_cpu_ns(last) - rusage_cpu_ns(first),
		.waits = (u64)(last->ru_nvcsw - first->ru_nvcsw),
		.preemptions = (u64)(last->ru_nivcsw - first->ru_nivcsw),
		.faults = (u64)(last->ru_minflt + last->ru_majflt - first->ru_minflt -
				first->ru_majflt),
	};
}

static bool stats_open(const struct plugin_host *host, void **state, GError **error)
{
	*state = g_memdup2(&(struct kernel_stats){ host }, sizeof(struct kernel_stats));
	return true;
}

static bool stats_start(void *state, GError **error)
{
	struct kernel_stats *stats = state;

	stats->first = reading_take(stats->host->settings);
	return true;
}

static void stats_finish(void *state)
{
	const struct kernel_stats *stats = state;
	const struct plugin_host *host = stats->host;
	struct reading first = stats->first, last = reading_take(host->settings);
	bool is_virtual = platform_detect() != PLATFORM_METAL;
	struct record_steal steal = last.steal;
	struct record_usage usage = {};

	steal.is_unreported = !steal.stolen_ns && is_virtual;
	/* A CPU that has gone offline has no line any more, so the sums may have shrunk. */
	steal.stolen_ns -= MIN(steal.stolen_ns, first.steal.stolen_ns);
	steal.all_ns -= MIN(steal.all_ns, first.steal.all_ns);
	capture_output_add(host->output, &(struct record){ RECORD_STEAL, .steal = steal });

	/* A run is counted only once it is reaped. */
	if (host->sampler->target.scope == SCOPE_COMMAND && !host->command->pid)
		usage = usage_between(&first.reaped, &last.reaped);
	usage.interrupt_hz = interrupt_rate(&first, &last);
	usage.is_virtual = is_virtual;
	capture_output_add(host->output, &(struct record){ RECORD_USAGE, .usage = usage });
}

const struct recorder_plugin kernel_stats_plugin = {
	.open = stats_open,
	.start = stats_start,
	.finish = stats_finish,
	.close = g_free,
};
