// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/text.h"
#include "output/export/export.h"
#include "perf/data.h"

static const struct exporter exporters[] = {
	{
		.name = "html",
		.write = html_write,
		.grain = GRAIN_SOURCE,
		.traits = EXPORTS_SOURCE,
	},
	{
		.name = "folded",
		.write = folded_write,
		.traits = EXPORTS_ONE_EVENT | EXPORTS_WEIGHTS_ON_REQUEST | EXPORTS_LINES_ON_REQUEST,
	},
	{
		.name = "script",
		.write = script_write,
		.traits = EXPORTS_RAW_STACKS,
	},
	{ .name = "pprof", .write = pprof_write, .grain = GRAIN_SOURCE, .traits = EXPORTS_BINARY },
	{ .name = "perf", .write = perf_write, .traits = EXPORTS_BINARY },
	{
		.name = "firefox",
		.write = firefox_write,
		.grain = GRAIN_SOURCE,
		.traits = EXPORTS_WEIGHTS_ON_REQUEST,
	},
	{ .name = "speedscope", .write = speedscope_write },
	{ .name = "callgrind", .write = callgrind_write, .grain = GRAIN_SOURCE },
};

GStrv exporter_names(void)
{
	GStrv names = g_new0(char *, G_N_ELEMENTS(exporters) + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(exporters); i++)
		names[i] = g_strdup(exporters[i].name);
	return names;
}

const struct exporter *exporter_find(const char *name, GError **error)
{
	g_auto(GStrv) names = exporter_names();
	g_autofree char *list = NULL;
	int index;

	if (!name) {
		list = g_strjoinv(", ", names);
		fail_usage(error, "--format is missing; choose one of: %s", list);
		return NULL;
	}
	index = text_choose(name, (const char *const *)names, "format", error);
	return index < 0 ? NULL : &exporters[index];
}

struct event_range export_events(const struct scan *scan)
{
	if (scan->event == SCAN_ALL_EVENTS)
		return (struct event_range){ 0, scan->summary.events->len };
	return (struct event_range){ (u32)scan->event, 1 };
}

const char *module_perf_path(const struct module *module)
{
	return g_str_equal(module->path, "[kernel]") ? PERF_DATA_KERNEL : module->path;
}
