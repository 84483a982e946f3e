// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/record_settings.h"
#include "cli/view.h"
#include "event/processor_id.h"
#include "preset/builtin_presets.h"

enum key {
	KEY_NAME,
	KEY_DESCRIPTION,
	KEY_EVENTS,
	KEY_VIEW,
	KEY_CONTEXT_SWITCHES,
};

/* The keys of [analysis]. Those that enum key lacks are parsed by the option of their name. */
static const char *const keys[] = {
	[KEY_NAME] = "name",
	[KEY_DESCRIPTION] = "description",
	[KEY_EVENTS] = "events",
	[KEY_VIEW] = "view",
	[KEY_CONTEXT_SWITCHES] = "context-switches",
	"min-wait",
	"interval",
	"frequency",
	"stack-size",
	"call-graph",
	NULL,
};

static bool yes_or_no_parse(const char *value, bool *is_on, GError **error)
{
	static const char *const words[] = { "yes", "no", "true", "false", "on",
					     "off", "1",  "0",	  NULL };
	int index = text_choose(value, words, "value", error);

	*is_on = index % 2 == 0;
	return index >= 0;
}

static bool key_set(struct record_options *file, int key, const char *value, GError **error)
{
	const struct view *view;

	switch (key) {
	case KEY_NAME:
		file->settings.analysis.name = value;
		return true;
	case KEY_DESCRIPTION:
	case KEY_EVENTS:
		return true;
	case KEY_VIEW:
		view = view_choose(value, error);
		file->settings.analysis.view = view ? view->name : NULL;
		return view;
	case KEY_CONTEXT_SWITCHES:
		return yes_or_no_parse(value, &file->settings.context_switches, error);
	default:
		return record_option_set(file, keys[key], value, error);
	}
}

/* @dashes goes before each name: options have them, and the keys of an analysis file do not. */
static bool stacks_check(const struct record_options *options, const char *dashes, GError **error)
{
	const struct record_settings *settings = &options->settings;

	if (!settings->has_stack_size_option)
		return true;
	if (settings->call_graph == CALL_GRAPH_FP)
		return fail_usage(
			error,
			"%scall-graph fp copies no stack, so %sstack-size contradicts it; "
			"give one of them",
			dashes, dashes);
	if (settings->call_graph == CALL_GRAPH_UNWIND)
		return fail_usage(error,
				  "%sstack-size stores the stack's bytes, which contradicts "
				  "%scall-graph unwind; give one of them, or limit the unwinding "
				  "with unwind,%u",
				  dashes, dashes, settings->stack_size);
	if (options->has_call_graph_size && options->call_graph_size != settings->stack_size)
		return fail_usage(error,
				  "%scall-graph and %sstack-size give different sizes, %u and %u; "
				  "give one of them",
				  dashes, dashes, options->call_graph_size, settings->stack_size);
	return true;
}

static void stacks_settle(struct record_options *options)
{
	struct record_settings *settings = &options->settings;

	if (options->has_call_graph_size)
		settings->stack_size = options->call_graph_size;
	if (settings->has_stack_size_option)
		settings->call_graph = CALL_GRAPH_RAW;
	if (!settings->call_graph && options->wants_stacks)
		settings->call_graph = CALL_GRAPH_UNWIND;
}

static bool analysis_check(const struct record_options *file, GError **error)
{
	if (file->frequency_hz && file->settings.interval_ns)
		return fail_usage(error, "interval and frequency each set the rate; remove one");
	return stacks_check(file, "", error);
}

static bool analysis_read(struct record_options *file, const struct preset *preset, GError **error)
{
	array_for_each(const struct preset_entry, entry, preset->entries) {
		int key;

		if (entry->section != PRESET_ANALYSIS)
			continue;
		key = text_choose(entry->name, keys, "key", error);
		if (key < 0)
			return preset_blame(preset, entry, error);
		if (*entry->value && !key_set(file, key, entry->value, error)) {
			g_prefix_error(error, "%s: ", keys[key]);
			return preset_blame(preset, entry, error);
		}
		if (!analysis_check(file, error))
			return preset_blame(preset, entry, error);
	}
	stacks_settle(file);
	return true;
}

static void rate_merge(struct record_options *options, const struct record_options *file)
{
	struct event_list *events = &options->metrics->events;

	if (!options->settings.interval_ns) {
		options->settings.interval_ns = file->frequency_hz ?
							frequency_interval_ns(file->frequency_hz) :
							file->settings.interval_ns;
		return;
	}
	for (u32 i = 0; !options->settings.events.count && i < events->count; i++)
		events->events[i].period = 0;
}

static void stacks_merge(struct record_options *options, const struct record_options *file)
{
	struct record_settings *settings = &options->settings;

	if (settings->call_graph)
		return;
	settings->call_graph = file->settings.call_graph;
	settings->stack_size = file->settings.stack_size;
}

bool analysis_apply(struct record_options *options, const char *processor, GError **error)
{
	g_autofree struct record_options *file = g_new0(struct record_options, 1);
	struct record_settings *settings = &options->settings;

	if (!analysis_read(file, options->preset, error))
		return false;
	options->metrics = metric_plan_new(options->preset, processor, &settings->events, error);
	if (!options->metrics)
		return false;
	settings->metrics = options->metrics;
	rate_merge(options, file);
	stacks_merge(options, file);
	settings->context_switches |= file->settings.context_switches;
	if (!options->has_min_wait)
		settings->min_wait_ns = file->settings.min_wait_ns;
	settings->analysis.name = file->settings.analysis.name ?: options->preset->origin;
	settings->analysis.view =
		file->settings.analysis.view ?: (options->metrics->metrics->len ? "metrics" : NULL);
	return true;
}

static bool target_derive(struct record_settings *settings, GError **error)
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

/* Picks an interval that gives a short run thousands of samples, and a day tens of megabytes. */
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

static bool rate_derive(struct record_options *options, GError **error)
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

static bool stacks_derive(struct record_options *options, GError **error)
{
	if (!stacks_check(options, "--", error))
		return false;
	stacks_settle(options);
	return true;
}

/* The rank in an MPI or Slurm job, or "0" outside one. */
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

static bool output_derive(struct record_options *options, GError **error)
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

static bool analysis_derive(struct record_options *options, GError **error)
{
	g_autofree char *processor = NULL;

	if (!options->analysis)
		return true;
	options->preset = preset_load(options->analysis, NULL, error);
	processor = options->preset ? processor_id(options->settings.cpus, error) : NULL;
	return processor && analysis_apply(options, processor, error);
}

static bool calls_derive(struct record_options *options, GError **error)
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

bool record_settings_derive(struct record_options *options, GError **error)
{
	if (options->settings.data_limit && options->settings.keep_last)
		return fail_usage(error, "--data-limit stops at its size and --keep-last goes on; "
					 "give one of them");
	return target_derive(&options->settings, error) && rate_derive(options, error) &&
	       stacks_derive(options, error) && output_derive(options, error) &&
	       analysis_derive(options, error) && calls_derive(options, error);
}
