// SPDX-License-Identifier: GPL-2.0-only
#include "capture/metric.h"

GStrv metric_obstacles_describe(const GArray *metrics)
{
	g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();

	array_for_each(const struct record_metric, metric, metrics) {
		g_autoptr(GString) line = g_string_new(metric->name);

		if (!metric->obstacle || !*metric->obstacle ||
		    !g_hash_table_add(told, (void *)metric->obstacle))
			continue;
		array_for_each(const struct record_metric, other, metrics)
			if (other > metric && !g_strcmp0(other->obstacle, metric->obstacle))
				g_string_append_printf(line, ", %s", other->name);
		g_string_append_printf(line, ": %s", metric->obstacle);
		g_strv_builder_add(lines, line->str);
	}
	return g_strv_builder_end(lines);
}
