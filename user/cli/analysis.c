// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/text.h"
#include "cli/analysis.h"
#include "cli/view.h"

enum key {
	KEY_NAME,
	KEY_DESCRIPTION,
	KEY_EVENTS,
	KEY_VIEW,
	KEY_CONTEXT_SWITCHES,
};

/* The keys of [analysis]. Those without a number go to the option of their name. */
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

static bool switch_parse(const char *value, bool *is_on, GError **error)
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
		return switch_parse(value, &file->settings.context_switches, error);
	default:
		return record_option_set(file, keys[key], value, error);
	}
}

static bool file_check(const struct record_options *file, GError **error)
{
	if (file->frequency_hz && file->settings.interval_ns)
		return fail_usage(error, "interval and frequency each set the rate; remove one");
	if (file->settings.call_graph == CALL_GRAPH_FP && file->has_stack_size)
		return fail_usage(error, "call-graph = fp copies no stack; remove stack-size");
	return true;
}

static bool file_read(struct record_options *file, const struct preset *preset, GError **error)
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
		if (!file_check(file, error))
			return preset_blame(preset, entry, error);
	}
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
	settings->call_graph = file->has_stack_size ? CALL_GRAPH_RAW : file->settings.call_graph;
	settings->stack_size = file->settings.stack_size;
}

bool analysis_apply(struct record_options *options, const char *processor, GError **error)
{
	g_autofree struct record_options *file = g_new0(struct record_options, 1);
	struct record_settings *settings = &options->settings;

	if (!file_read(file, options->preset, error))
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
