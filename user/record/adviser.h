/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out what would improve this recording, given its options, rights and limits. */
#pragma once

#include "record/sampler.h"
#include "record/workers.h"

struct adviser {
	const struct record_settings *settings;
	const struct sampler *sampler;
	const struct source *source; /* the sampler's */
	const struct workers *workers;
	struct capture_output *output;
	bool has_kernel_names;
	GArray *advice; /* of struct record_advice, as written */
};

/* Writes the advice on each topic whose advice has changed since the last call. */
void adviser_update(struct adviser *adviser);

/* How to sample the kernel too. All three give a text for g_free(), or NULL if nothing helps. */
char *adviser_kernel(const struct adviser *adviser);
/* How to see who ends each wait. */
char *adviser_wakeups(const struct adviser *adviser);
/* How to take one sample in place of @factor. */
char *adviser_lower_rate(const struct adviser *adviser, u64 factor);
