/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the plugins, and calls those that have joined a recording. */
#pragma once

#include "record/plugins/plugin.h"

struct open_plugin {
	const struct recorder_plugin *ops;
	void *state;
};

/* Calls one operation of each struct open_plugin in the array @plugins that has it. */
#define plugins_call(plugins, operation, ...)                                       \
	do {                                                                        \
		array_for_each(const struct open_plugin, each_, plugins)            \
			if (each_->ops->operation)                                  \
				each_->ops->operation(each_->state, ##__VA_ARGS__); \
	} while (0)

/* Opens every plugin, and appends to @plugins those that take part in this recording. */
bool plugins_open(GArray *plugins, const struct plugin_host *host, GError **error);
bool plugins_start(const GArray *plugins, GError **error);
