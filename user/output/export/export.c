// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/text.h"
#include "output/export/export.h"

static const struct exporter *const exporters[] = {
	&html_exporter, &folded_exporter,  &script_exporter,	 &pprof_exporter,
	&perf_exporter, &firefox_exporter, &speedscope_exporter, &callgrind_exporter,
};

GStrv exporter_names(void)
{
	GStrv names = g_new0(char *, G_N_ELEMENTS(exporters) + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(exporters); i++)
		names[i] = g_strdup(exporters[i]->name);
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
	return index < 0 ? NULL : exporters[index];
}
