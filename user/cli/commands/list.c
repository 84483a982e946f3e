// SPDX-License-Identifier: GPL-2.0-only
/* `blip list`: the events of a processor, and the analyses, as text or JSON. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/record_settings.h"
#include "event/catalog.h"
#include "event/processor_id.h"
#include "event/selector.h"
#include "output/json/json.h"
#include "output/printer.h"
#include "output/text/human.h"
#include "preset/builtin_presets.h"

#define NAME_WIDTH 44

static const struct {
	const char *key;
	const char *title;
} kinds[CATALOG_KIND_COUNT] = {
	[CATALOG_GENERIC] = { "generic", "Generic events" },
	[CATALOG_CACHE] = { "cache", "Generic cache events, where the kernel has a code for them" },
	[CATALOG_SOFTWARE] = { "software", "Software events, which need no PMU" },
	[CATALOG_ARCHITECTURAL] = { "architectural", "Architectural events" },
	[CATALOG_MODEL] = { "model" },
};

/* The cores that have the entry's event, one of each kind. Returns their number, 1 or more. */
static u32 entry_cores(const struct catalog_entry *entry, const struct model *model,
		       struct core cores[CORE_KIND_COUNT])
{
	u32 count = 0;

	for (int kind = 0; kind < CORE_KIND_COUNT; kind++) {
		cores[count] = model->core;
		cores[count].kind = kind;
		count +=
			(model->kinds >> kind & 1) && event_may_exist(&entry->event, &cores[count]);
	}
	if (!count)
		cores[count++] = model->core;
	return count;
}

static bool is_hybrid(const struct model *model)
{
	return model->kinds & (model->kinds - 1);
}

/* The raw code for -e, such as "r00c0", that counts the same event; NULL if there is none. */
static char *entry_raw(const struct catalog_entry *entry, const struct core *core)
{
	u64 selector = event_config(&entry->event, core);

	if (entry->kind == CATALOG_SOFTWARE || entry->kind == CATALOG_CACHE ||
	    entry->event.bits[core->kind].extra || core->vendor == PMU_VENDOR_UNKNOWN)
		return NULL;
	return g_strdup_printf("r%04" PRIx64, selector);
}

/* On a hybrid processor, appends which cores have the event, unless all have it under one code. */
static void cores_append(GString *line, const struct catalog_entry *entry,
			 const struct model *model, const struct core *cores, u32 count)
{
	bool is_uniform = count == (u32)__builtin_popcount(model->kinds);

	for (u32 i = 1; i < count; i++)
		is_uniform &= event_config(&entry->event, &cores[i]) ==
			      event_config(&entry->event, &cores[0]);
	for (u32 i = 0; i < count && !is_uniform; i++) {
		g_autofree char *raw = i ? entry_raw(entry, &cores[i]) : NULL;

		g_string_append_printf(line, "%s%s%s%s%s", i ? ", " : " [",
				       core_kind_name(cores[i].kind), raw ? " " : "", raw ?: "",
				       i + 1 < count ? "" : "]");
	}
}

static void entry_print(const struct catalog_entry *entry, const struct model *model)
{
	struct core cores[CORE_KIND_COUNT];
	u32 count = entry_cores(entry, model, cores);
	g_autofree char *raw = entry_raw(entry, &cores[0]);
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "  %-*s %-10s%s%s%s", NAME_WIDTH, entry->event.name, raw ?: "",
			*entry->description ? " " : "", entry->description,
			entry->is_precise ? " [precise]" : "");
	cores_append(line, entry, model, cores, count);
	puts(g_strchomp(line->str));
}

static void text_write(const GArray *entries, const struct model *model)
{
	const char *gap = "";

	for (enum catalog_kind kind = 0; kind < CATALOG_KIND_COUNT; kind++) {
		bool has_title = false;

		array_for_each(const struct catalog_entry, entry, entries) {
			if (entry->kind != kind)
				continue;
			if (!has_title && kind == CATALOG_MODEL && model->name)
				printf("%sEvents of %s (%s):\n", gap, model->description,
				       model->name);
			else if (!has_title && kind == CATALOG_MODEL)
				printf("%sEvents of %s:\n", gap, model->description);
			else if (!has_title)
				printf("%s%s:\n", gap, kinds[kind].title);
			has_title = true;
			gap = "\n";
			entry_print(entry, model);
		}
	}
}

static json_t *bits_json(u32 bits)
{
	json_t *numbers = json_array();

	for (; bits; bits &= bits - 1)
		json_array_append_new(numbers, json_integer(__builtin_ctz(bits)));
	return numbers;
}

static json_t *code_json(const struct catalog_entry *entry, const struct core *core,
			 const struct model *model)
{
	g_autofree char *selector =
		g_strdup_printf("0x%" PRIx64, event_config(&entry->event, core));
	g_autofree char *extra = g_strdup_printf("0x%" PRIx64, entry->event.bits[core->kind].extra);
	g_autoptr(GError) obstacle = NULL;
	struct event_code code;
	bool is_direct = event_to_direct(&entry->event, core, &code, &obstacle);

	return json_pack("{ss? ss ss so? ss?}", "core",
			 is_hybrid(model) ? core_kind_name(core->kind) : NULL, "selector", selector,
			 "extra", extra, "counters",
			 is_direct && code.general != UINT32_MAX ? bits_json(code.general) : NULL,
			 "obstacle", obstacle ? obstacle->message : NULL);
}

static json_t *entry_json(const struct catalog_entry *entry, const struct model *model)
{
	struct core cores[CORE_KIND_COUNT];
	u32 count = entry_cores(entry, model, cores);
	g_autofree char *raw = entry_raw(entry, &cores[0]);
	g_autofree char *description = g_utf8_make_valid(entry->description, -1);
	u64 config = event_config(&entry->event, &cores[0]);
	json_t *codes = json_array();
	struct event_code code;

	if (entry->event.perf_type == PERF_TYPE_RAW)
		config &= SELECTOR_EVENT | SELECTOR_UMASK | SELECTOR_AMD_EVENT_HIGH;
	for (u32 i = 0; i < count; i++)
		json_array_append_new(codes, code_json(entry, &cores[i], model));
	return json_pack("{ss sI ss? ss ss sb sb so}", "name", entry->event.name, "config",
			 (json_int_t)config, "raw", raw, "kind", kinds[entry->kind].key,
			 "description", description, "precise", entry->is_precise, "direct",
			 event_to_direct(&entry->event, &cores[0], &code, NULL), "codes", codes);
}

static void json_write(const GArray *entries, const struct model *model)
{
	json_t *events = json_array();
	json_auto_t *root = json_pack("{ss? ss? so}", "model", model->name, "table", model->table,
				      "events", events);

	array_for_each(const struct catalog_entry, entry, entries)
		json_array_append_new(events, entry_json(entry, model));
	json_dumpf(root, stdout, JSON_INDENT(2));
	putchar('\n');
}

static bool name_matches(const struct catalog_entry *entry, const char *pattern)
{
	if (strpbrk(pattern, "*?["))
		return !fnmatch(pattern, entry->event.name, FNM_CASEFOLD);
	return strcasestr(entry->event.name, pattern);
}

static bool description_matches(const struct catalog_entry *entry, const char *pattern)
{
	return strcasestr(entry->description, pattern);
}

static void entries_select(GArray *selected, const GArray *catalog, const char *pattern,
			   bool (*matches)(const struct catalog_entry *, const char *))
{
	array_for_each(const struct catalog_entry, entry, catalog)
		if (matches(entry, pattern))
			g_array_append_vals(selected, entry, 1);
}

static void no_match_explain(const GArray *catalog, const char *pattern)
{
	g_autofree char *nearest = catalog_nearest(catalog, pattern);

	if (nearest)
		message("no event matches '%s'; did you mean %s?", pattern, nearest);
	else
		message("no event matches '%s'", pattern);
}

static void events_list(const struct model *model, const char *typed, bool as_json)
{
	g_autofree char *pattern = g_strstrip(g_strdup(typed));
	g_autoptr(GArray) catalog = catalog_new(&model->core);
	g_autoptr(GArray) selected = g_array_new(FALSE, FALSE, sizeof(struct catalog_entry));

	entries_select(selected, catalog, pattern, name_matches);
	if (!selected->len)
		entries_select(selected, catalog, pattern, description_matches);
	(as_json ? json_write : text_write)(selected, model);
	fflush(stdout);
	if (!selected->len)
		no_match_explain(catalog, pattern);
	if (!model->description)
		message("there is no table for this processor; give its other events by their raw codes");
	if (!model->is_forced && !processor_has_perf_pmu())
		message("the kernel has no PMU here, so hardware events may not count; see 'blip doctor'");
}

static bool analyses_list(bool as_json, GError **error)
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
		json_print_document(stdout, root);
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
	json_auto_t *root = json_object();
	struct model model;

	if (!model_identify(&model, error))
		return false;
	json_set_text(root, "processor", processor);
	json_set_text(root, "model", settings->metrics->model);
	json_set_text(root, "view", settings->analysis.view ?: "functions");
	json_set_count(root, "interval_ns",
		       settings->interval_ns ?: frequency_interval_ns(RECORD_DEFAULT_FREQUENCY));
	json_set_text(root, "call_graph",
		      settings->call_graph ? call_graph_names(settings->call_graph)->key : NULL);
	json_set_count(root, "stack_size", settings->stack_size);
	json_set_flag(root, "context_switches", settings->context_switches);
	json_set_count(root, "min_wait_ns", settings->min_wait_ns);
	events_set(root, settings->metrics, &model.core);
	metrics_set(root, settings->metrics);
	json_print_document(stdout, root);
	return true;
}

/* Prints an analysis file, or as JSON its plan. @processor is NULL for this machine's. */
static bool analysis_print(const char *typed, const char *processor, bool as_json, GError **error)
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

struct settings {
	enum format format;
	bool analyses;
	const char *analysis;
	const char *processor;
};

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "analyses", 0, NULL, "List the built-in analyses instead", option_flag, FIELD(analyses) },
	{ "analysis", 0, "NAME|FILE",
	  "Print one, to copy and edit; as JSON, the events and\nformulas that it comes to on this processor",
	  option_string, FIELD(analysis), .choices_make = builtin_preset_names },
	{ "processor", 0, "ID", "Either list for another processor, such as Intel-6-8F",
	  option_string, FIELD(processor) },
	{ "format", 0, "FORMAT", "text (default) or json", option_format, FIELD(format),
	  text_or_json },
	{},
};

static const struct usage usage = {
	.synopsis = "blip list [PATTERN] [--processor ID] [--format text|json]\n"
		    "blip list --analyses | --analysis NAME|FILE",
	.description =
		"Lists the events that 'blip record -e' takes on this processor. PATTERN is a part\n"
		"of a name or a glob, in any letter case; if no name has it, descriptions are searched.",
	.examples = "blip list branch\n"
		    "blip list 'MEM_LOAD*.L3_*'\n"
		    "blip list --processor AMD-1A-02    # another model's events\n"
		    "blip list --analysis hotspots >mine.ini",
};

static bool list_run(const struct settings *settings, char **operands, GError **error)
{
	bool as_json = settings->format == FORMAT_JSON;
	struct model model;

	if (operands[0] && operands[1])
		return fail_usage(error, "list takes one pattern; quote one that has * or spaces");
	if (!!operands[0] + settings->analyses + !!settings->analysis > 1)
		return fail_usage(error, "give only one of a pattern, --analyses and --analysis");
	if (settings->processor && processor_id_parse(settings->processor, &model.core))
		setenv(FORCE_VARIABLE, settings->processor, 1);
	else if (settings->processor && !settings->analysis)
		return fail_usage(error,
				  "'%s' is no x86 processor's ID, such as Intel-6-8F or AMD-1A-02",
				  settings->processor);
	if (settings->analyses)
		return analyses_list(as_json, error);
	if (settings->analysis)
		return analysis_print(settings->analysis, settings->processor, as_json, error);
	if (!model_identify(&model, error))
		return false;
	events_list(&model, operands[0] ?: "", as_json);
	return true;
}

bool list_command(char **argv, int *status, GError **error)
{
	struct settings settings = {};
	const struct option_group groups[] = { { "Options", specs, &settings }, {} };
	char **operands = options_parse(argv, &usage, groups, error);

	return operands && list_run(&settings, operands, error);
}
