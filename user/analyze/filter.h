/* SPDX-License-Identifier: GPL-2.0-only */
/* Says which samples and frames count: by name, CPU and time. */
#pragma once

#include "base/quantity.h"

/* Each list is NULL, or holds strings of patterns between commas. Exclusion wins. */
struct name_filter {
	GPtrArray *include;
	GPtrArray *exclude;
};

/* After filter_init(), a filter keeps everything. */
struct filter {
	struct name_filter processes;
	struct name_filter threads;
	struct name_filter modules;
	struct name_filter tasks;
	bool has_cpus;
	struct cpu_list cpus;
	u64 from_ns; /* after the start of each recording */
	u64 until_ns;
};

void filter_init(struct filter *filter);
void filter_deinit(struct filter *filter);

/* Whether something that goes by any of the NULL-terminated @names is kept. */
bool name_filter_keeps(const struct name_filter *filter, const char *const *names);

static inline bool name_filter_is_set(const struct name_filter *filter)
{
	return filter->include || filter->exclude;
}

static inline bool filter_has_time(const struct filter *filter)
{
	return filter->from_ns || filter->until_ns != UINT64_MAX;
}

bool filter_is_set(const struct filter *filter);
