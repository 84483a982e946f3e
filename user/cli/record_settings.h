/* SPDX-License-Identifier: GPL-2.0-only */
/* Derives a recording's settings from the options as a whole, and from an analysis file. */
#pragma once

#include "cli/record_options.h"

/* Checks @options against each other, and completes their settings. */
bool record_settings_derive(struct record_options *options, GError **error);
/* Fills in what @options leave open from their analysis file, as it applies to @processor. */
bool analysis_apply(struct record_options *options, const char *processor, GError **error);

static inline u64 frequency_interval_ns(u64 hz)
{
	return (NS_PER_S + hz / 2) / hz;
}
