/* SPDX-License-Identifier: GPL-2.0-only */
/* Says what to record and how, as the command line has asked for it. */
#pragma once

#include "base/quantity.h"
#include "capture/types/record.h"
#include "preset/metric_plan.h"

#define RECORD_DEFAULT_FREQUENCY 4000
#define RECORD_MIN_INTERVAL_NS NS_PER_US
/* Where each sample takes an interrupt. */
#define RECORD_MIN_UNBATCHED_INTERVAL_NS (10 * NS_PER_US)

/* The first instruction of a function whose calls are counted, or of a copy of it. */
struct call_site {
	const char *function;
	const char *path;
	int fd; /* of the file at @path */
	u64 file_offset;
	u32 counter; /* from 0, in the order of their first sites */
	bool is_in_library;
};

/* Zero is the default of every field, but a target and @output are needed. */
struct record_settings {
	const char *output;	  /* the capture's path, taken literally */
	const char *command_line; /* blip's own, for the capture */

	char **command; /* NULL-terminated. With @system_wide or @cgroup it only sets the length */
	GArray *pids;	/* of u32 */
	bool system_wide;
	const char *cgroup;
	bool no_follow_child;
	const struct cpu_list *cpus;
	const char *working_dir;
	const char *user;
	u64 repeat;

	struct record_analysis analysis;
	const struct metric_plan *metrics; /* with an analysis; its events replace @events */
	const char *source;		   /* one of source_names(); NULL for auto */
	bool take_pmu;
	struct event_list events;
	u64 interval_ns;	 /* between two samples of an event that has no period of its own */
	const char *rate_option; /* the option that set @interval_ns, or NULL */
	enum call_graph call_graph;
	u32 stack_size;		    /* the most to copy of each stack; 0 for all of it */
	bool has_stack_size_option; /* as opposed to a size after --call-graph */
	bool context_switches;
	u64 min_wait_ns;	  /* shorter waits keep no stack */
	const GArray *call_sites; /* struct call_site */
	u64 buffer_size;
	u64 workers;

	bool start_paused;
	u64 duration_ns;
	u64 data_limit;
	u64 keep_last;
};

/* What to put before a number to limit the stacks, so that they stay of the same kind. */
static inline const char *stack_limit_option(const struct record_settings *settings)
{
	if (settings->has_stack_size_option)
		return "--stack-size ";
	return settings->call_graph == CALL_GRAPH_RAW ? "--call-graph raw," :
							"--call-graph unwind,";
}
