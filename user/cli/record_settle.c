// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/analysis.h"
#include "event/processor_id.h"
#include "preset/builtin_presets.h"

static bool target_settle(struct record_settings *settings, GError **error)
{
	const char *launch_option = settings->working_dir ? "--working-dir" :
				    settings->user	  ? "--user" :
				    settings->repeat	  ? "--repeat" :
							    NULL;

	if (settings->pids && (settings->system_wide || settings->cgroup))
		return fail_usage(error, "-p and %s name different targets; give one of them",
				  settings->cgroup ? "--cgroup" : "-a");
	if (settings->pids && settings->command)
		return fail_usage(error,
				  "give -p or a command, not both; --duration sets the length");
	if (!settings->command && !settings->pids && !settings->cgroup && settings->cpus)
		settings->system_wide = true;
	if (!settings->command && !settings->pids && !settings->cgroup && !settings->system_wide)
		return fail_usage(error,
				  "nothing to record; give a command after --, or -p PID, or -a");
	if (launch_option && !settings->command)
		return fail_usage(error, "%s needs a command to run; give one after --",
				  launch_option);
	if (settings->no_follow_child && (settings->system_wide || settings->cgroup))
		return fail_usage(error,
				  "--no-follow-child contradicts %s, which samples every "
				  "process; give one of them",
				  settings->cgroup ? "--cgroup" : "-a");
	return true;
}

/* Thousands of samples from the shortest run, and tens of megabytes a day from the longest. */
static u64 interval_for(u64 duration_ns)
{
	static const struct {
		u64 up_to_ns;
		u64 interval_ns;
	} steps[] = {
		{ 200 * NS_PER_MS, 20 * NS_PER_US },  { NS_PER_S, 100 * NS_PER_US },
		{ 60 * NS_PER_S, 250 * NS_PER_US },   { 900 * NS_PER_S, NS_PER_MS },
		{ 10800 * NS_PER_S, 10 * NS_PER_MS }, { UINT64_MAX, 50 * NS_PER_MS },
	};
	size_t i = 0;

	while (duration_ns > steps[i].up_to_ns)
		i++;
	return steps[i].interval_ns;
}

static bool has_free_period(const struct event_list *events)
{
	for (u32 i = 0; i < events->count; i++)
		if (!events->events[i].period)
			return true;
	return !events->count;
}

static bool rate_settle(struct record_options *options, GError **error)
{
	struct record_settings *settings = &options->settings;
	int given = !!options->frequency_hz + !!settings->interval_ns + !!options->expected_ns;

	if (given > 1)
		return fail_usage(error, "-F, --interval and --expect-duration each set the rate; "
					 "give one of them");
	if (given && !has_free_period(&settings->events))
		return fail_usage(error,
				  "sa= fixes the period of every event; leave it out, or else "
				  "-F, --interval and --expect-duration");
	if (given)
		settings->rate_option = options->frequency_hz ? "-F" :
					options->expected_ns  ? "--expect-duration" :
								"--interval";
	if (options->frequency_hz)
		settings->interval_ns = frequency_interval_ns(options->frequency_hz);
	if (options->expected_ns)
		settings->interval_ns = interval_for(options->expected_ns);
	return true;
}

static bool stacks_settle(struct record_options *options, GError **error)
{
	struct record_settings *settings = &options->settings;

	if (settings->call_graph == CALL_GRAPH_FP && options->has_stack_size)
		return fail_usage(error, "--call-graph fp copies no stack, so --stack-size "
					 "contradicts it; give one of them");
	if (!settings->call_graph && (options->wants_stacks || options->has_stack_size))
		settings->call_graph = CALL_GRAPH_RAW;
	return true;
}

/* Outside a job there is one process, whose rank is 0. */
static const char *rank_find(void)
{
	static const char *const variables[] = {
		"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
		"MV2_COMM_WORLD_RANK",	"PALS_RANKID", "SLURM_PROCID",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *rank = getenv(variables[i]);

		if (rank && *rank && !rank[strspn(rank, G_CSET_DIGITS)])
			return rank;
	}
	return "0";
}

static bool output_settle(struct record_options *options, GError **error)
{
	const char *pattern = options->settings.output;
	g_autoptr(GString) path = g_string_new(NULL);

	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			g_string_append_c(path, *at);
		else if (*at == 'h')
			g_string_append(path, g_get_host_name());
		else if (*at == 'p')
			g_string_append_printf(path, "%d", getpid());
		else if (*at == 'r')
			g_string_append(path, rank_find());
		else
			return fail_usage(error,
					  "-o '%s': a %% takes h (host), p (PID), r (rank) or "
					  "another %%",
					  pattern);
	}
	options->settings.output = options->output = g_strdup(path->str);
	return true;
}

static bool analysis_settle(struct record_options *options, GError **error)
{
	g_autofree char *processor = NULL;

	if (!options->analysis)
		return true;
	options->preset = preset_load(options->analysis, NULL, error);
	processor = options->preset ? processor_id(options->settings.cpus, error) : NULL;
	return processor && analysis_apply(options, processor, error);
}

static bool calls_settle(struct record_options *options, GError **error)
{
	struct record_settings *settings = &options->settings;

	if (!options->counted)
		return true;
	if (settings->cgroup || settings->cpus)
		return fail_usage(error, "--count-calls counts whole processes; leave out %s",
				  settings->cgroup ? "--cgroup, and use -p" : "--cpus");
	if (!call_sites_init(&options->call_sites, options->counted, settings, error))
		return false;
	settings->call_sites = options->call_sites.sites;
	settings->analysis.view = "calls";
	return true;
}

bool record_options_settle(struct record_options *options, GError **error)
{
	if (options->settings.data_limit && options->settings.keep_last)
		return fail_usage(error, "--data-limit stops at its size and --keep-last goes on; "
					 "give one of them");
	return target_settle(&options->settings, error) && rate_settle(options, error) &&
	       stacks_settle(options, error) && output_settle(options, error) &&
	       analysis_settle(options, error) && calls_settle(options, error);
}
