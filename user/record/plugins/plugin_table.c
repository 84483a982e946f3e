// SPDX-License-Identifier: GPL-2.0-only
#include "record/plugins/plugin_table.h"

extern const struct recorder_plugin take_pmu_plugin, rate_limit_plugin, jit_plugin, store_plugin,
	regions_plugin, call_counts_plugin, kernel_stats_plugin;

static const struct recorder_plugin *const all_plugins[] = {
	&take_pmu_plugin, &rate_limit_plugin,  &jit_plugin,	     &store_plugin,
	&regions_plugin,  &call_counts_plugin, &kernel_stats_plugin,
};

bool plugins_open(GArray *plugins, const struct plugin_host *host, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(all_plugins); i++) {
		struct open_plugin plugin = { .ops = all_plugins[i] };
		bool is_open = plugin.ops->open(host, &plugin.state, error);

		if (plugin.state)
			g_array_append_val(plugins, plugin);
		if (!is_open)
			return false;
	}
	return true;
}

bool plugins_start(const GArray *plugins, GError **error)
{
	array_for_each(const struct open_plugin, plugin, plugins)
		if (plugin->ops->start && !plugin->ops->start(plugin->state, error))
			return false;
	return true;
}
