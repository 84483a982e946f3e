/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "cli/record_options.h"

/* Fills what @options leave open from the analysis that they hold, as it reads on @processor. */
bool analysis_apply(struct record_options *options, const char *processor, GError **error);

/* For "blip list". */
bool analyses_list(bool as_json, GError **error);
/* @processor may be NULL. */
bool analysis_print(const char *typed, const char *processor, bool as_json, GError **error);
