// SPDX-License-Identifier: GPL-2.0-only
#include "cli/analysis.h"
#include "event/model.h"
#include "event/processor_id.h"
#include "output/json/json.h"
#include "preset/builtin_presets.h"

static void document_print(json_t *root)
{
	json_print(stdout, root, 2);
	putchar('\n');
}

bool analyses_list(bool as_json, GError **error)
{
	json_auto_t *root = json_object();
	json_t *analyses = json_set_array(root, "analyses");

	for (const struct builtin_preset *item = builtin_presets; item->name; item++) {
		g_autoptr(Preset) preset = preset_load(item->name, NULL, error);
		json_t *analysis = json_add_object(analyses);
		const char *description;

		if (!preset)
			return false;
		description = preset_setting(preset, "description")->value;
		json_set_text(analysis, "name", item->name);
		json_set_text(analysis, "description", description);
		if (!as_json)
			printf("%-12s %s\n", item->name, description);
	}
	if (as_json)
		document_print(root);
	return true;
}

static void events_set(json_t *root, const struct metric_plan *plan, const struct core *core)
{
	json_t *events = json_set_array(root, "events");

	for (u32 i = 0; i < plan->events.count; i++) {
		const struct event *event = &plan->events.events[i];
		json_t *object = json_add_object(events);
		struct event_code code;

		json_set_text(object, "name", event->name);
		json_set_count(object, "config", event_config(event, core));
		json_set_count(object, "period", event->period);
		json_set_flag(object, "precise", event->precision != PRECISION_ANY);
		json_set_flag(object, "required", i < plan->required);
		json_set_flag(object, "direct", event_to_direct(event, core, &code, NULL));
	}
}

static void metrics_set(json_t *root, const struct metric_plan *plan)
{
	json_t *metrics = json_set_array(root, "metrics");

	array_for_each(const struct planned_metric, metric, plan->metrics) {
		json_t *object = json_add_object(metrics);

		json_set_text(object, "name", metric->record.name);
		json_set_flag(object, "percent", metric->record.flags & METRIC_IS_PERCENT);
		json_set_text(object, "formula", metric->record.formula);
		json_set_text(object, "obstacle", metric->record.obstacle);
	}
}

static bool plan_print(const struct record_settings *settings, const char *processor,
		       GError **error)
{
	static const char *const call_graphs[] = { NULL, "raw", "fp" };
	json_auto_t *root = json_object();
	struct model model;

	if (!model_identify(&model, error))
		return false;
	json_set_text(root, "processor", processor);
	json_set_text(root, "model", settings->metrics->model);
	json_set_text(root, "view", settings->analysis.view ?: "functions");
	json_set_count(root, "interval_ns",
		       settings->interval_ns ?: frequency_interval_ns(RECORD_DEFAULT_FREQUENCY));
	json_set_text(root, "call_graph", call_graphs[settings->call_graph]);
	json_set_count(root, "stack_size", settings->stack_size);
	json_set_flag(root, "context_switches", settings->context_switches);
	json_set_count(root, "min_wait_ns", settings->min_wait_ns);
	events_set(root, settings->metrics, &model.core);
	metrics_set(root, settings->metrics);
	document_print(root);
	return true;
}

bool analysis_print(const char *typed, const char *processor, bool as_json, GError **error)
{
	g_autofree char *id = processor ? g_strdup(processor) : processor_id(NULL, error);
	struct record_options options = {};
	g_autoptr(GBytes) text = NULL;
	bool succeeded;

	options.preset = id ? preset_load(typed, &text, error) : NULL;
	succeeded = options.preset && analysis_apply(&options, id, error) &&
		    (!as_json || plan_print(&options.settings, id, error));
	if (succeeded && !as_json)
		fwrite(g_bytes_get_data(text, NULL), 1, g_bytes_get_size(text), stdout);
	record_options_deinit(&options);
	return succeeded;
}
