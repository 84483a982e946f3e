/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the samples of a dataset once, and hands each to the aggregators that need it. */
#pragma once

#include "analyze/dataset.h"
#include "analyze/resolved_sample.h"

/* The first member of a struct that sums or writes samples. Its functions get that struct. */
struct aggregator {
	u32 needs; /* enum sample_need. The pass ends early once all aggregators have set it to 0 */
	void (*add)(void *aggregator, const struct resolved_sample *resolved);
	void (*finish)(void *aggregator); /* optional; the dataset is complete by then */
};

#define AGGREGATORS(...) ((struct aggregator *const[]){ __VA_ARGS__, NULL })

/*
 * A dataset gets one pass. Samples come in no strict order of time. This fails if a capture can no
 * longer be opened, and even then finishes each aggregator.
 */
bool pass_run(struct dataset *data, struct aggregator *const *aggregators, GError **error);
/* A pass that resolves nothing, and so completes only the summary. */
bool pass_skim(struct dataset *data, GError **error);
