/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"
#include "analyze/stacks.h"

#define MAX_RUNS (1U << 24)

/* What keeps two hits of one stack apart, and so what a cell's group is. */
enum grouping {
	GROUP_NONE,
	GROUP_THREAD_NAME, /* an id in the cast's names: the one at the time of the sample */
	GROUP_THREAD,	   /* this and the next two: an id in the cast */
	GROUP_PROCESS,
	GROUP_TASK,
	GROUP_CPU,
	GROUP_ORIGIN, /* an enum sample_origin */
};

struct profile_options {
	enum grouping grouping;
	bool keeps_stacks; /* otherwise every cell has STACK_EMPTY */
	bool keeps_runs;
};

struct context {
	u32 event;
	u32 run; /* from 0 over all captures; one without --repeat counts as one run */
	u32 group;
};

struct cell {
	u32 context;
	u32 stack;
	struct tally tally;
	double squares; /* of the weights: the variance of their sum */
};

/* The hits of a scan, added up. Its size follows the distinct stacks, not the samples. */
struct profile {
	struct scan *scan;
	struct profile_options options;
	struct stacks stacks;
	GArray *contexts;
	GArray *cells;
	u32 run_count;
};

/* Reads @scan to its end. The scan, which has the names, must outlive the profile. */
struct profile *profile_new(struct scan *scan, const struct profile_options *options);
void profile_free(struct profile *profile);

typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

static inline const struct context *cell_context(const struct profile *profile,
						 const struct cell *cell)
{
	return &g_array_index(profile->contexts, struct context, cell->context);
}
