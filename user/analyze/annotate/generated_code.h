/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the samples of a function that a runtime has compiled or interpreted on its code
 * and lines. */
#pragma once

#include "analyze/annotate/code_range.h"
#include "analyze/dataset.h"

struct generated_request {
	struct dataset *data;
	const GArray *all_counts; /* struct address_counts */
	u32 frame;
	bool in_intel_syntax;
	GStringChunk *texts;
};

/* Adds a struct code_range for each compiled version, and one for all that was interpreted. */
void generated_ranges_add(const struct generated_request *request, GArray *ranges);
