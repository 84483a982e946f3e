/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up samples by a set of labels and a stack, for reports, waits, exports and the page. */
#pragma once

#include "analyze/labels.h"
#include "analyze/pass.h"
#include "analyze/summing_thread.h"

enum profile_stacks {
	STACKS_NONE, /* every cell has STACK_EMPTY */
	STACKS_OF_FRAMES,
	STACKS_OF_PHYSICAL_FRAMES,
};

struct cell_key {
	u32 labels; /* the id of a label set */
	u32 stack;
};

struct cell {
	u32 labels;
	u32 stack;
	struct tally tally;
	double squares; /* the sum of the squared weights, which is the variance of their sum */
};

/* A profile grows with the distinct keys, not the samples. */
struct profile {
	struct aggregator aggregator;
	struct dataset *data;
	enum profile_stacks stack_kind;
	struct labels labels;
	GArray *physical_frames; /* of the present sample */
	bool is_large;
	struct summing_thread *summing; /* if set, it owns the rest until profile_finish() */
	u8 apart[128];			/* keeps the two threads off each other's cache lines */

	struct stacks stacks;
	GArray *cells;		   /* in the order in which they were met */
	struct table cell_indexes; /* by key; freed by profile_finish() */
};

/* @labels has a LABEL_BIT() for each label to group by. */
struct profile *profile_new(struct dataset *data, u32 labels, enum profile_stacks stack_kind);
void profile_free(struct profile *profile);

typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/*
 * Adding a sample is profile_key() and then profile_count(), which returns the cell's index. They
 * are apart for the aggregators that join the pieces of a wait between the two. A profile that is
 * filled only in this way can be read during the pass.
 */
struct cell_key profile_key(struct profile *profile, const struct resolved_sample *resolved);
u32 profile_count(struct profile *profile, struct cell_key key, u64 weight);
void profile_finish(void *profile);

static inline u32 cell_label(const struct profile *profile, const struct cell *cell,
			     enum label label)
{
	return label_value(&profile->labels, cell->labels, label);
}
