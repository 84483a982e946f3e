// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/text.h"
#include "output/export.h"

static const struct exporter exporters[] = {
	{
		.name = "html",
		.write = html_write,
		.grain = GRAIN_LINE,
		.traits = EXPORTS_SOURCE,
	},
	{
		.name = "folded",
		.write = folded_write,
		.traits = EXPORTS_ONE_EVENT | EXPORTS_WEIGHTS_ON_REQUEST,
	},
	{
		.name = "script",
		.write = script_write,
		.traits = EXPORTS_RAW_STACKS,
	},
};

const struct exporter *exporter_find(const char *name, GError **error)
{
	const char *names[G_N_ELEMENTS(exporters) + 1] = {};
	g_autofree char *list = NULL;
	int index;

	for (size_t i = 0; i < G_N_ELEMENTS(exporters); i++)
		names[i] = exporters[i].name;
	if (!name) {
		list = g_strjoinv(", ", (char **)names);
		fail_usage(error, "--format is missing; choose one of: %s", list);
		return NULL;
	}
	index = text_choose(name, names, "format", error);
	return index < 0 ? NULL : &exporters[index];
}
