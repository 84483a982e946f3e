/* SPDX-License-Identifier: GPL-2.0-only */
/* What is known of a set of captures besides their samples: the summary and the name tables. */
#pragma once

#include "analyze/frames.h"
#include "analyze/summary.h"
#include "analyze/thread_table.h"

#define ALL_EVENTS (-1)

/* Is told now and then what fraction of a pass is done, which is 1 only at the end. */
struct progress {
	void (*show)(void *context, double done, u64 samples);
	void *context;
};

/* What it points to must outlive the dataset. */
struct dataset_options {
	const char *const *paths; /* NULL-terminated */
	struct resolver_options resolver;
	const struct filter *filter;
	const char *event; /* or NULL for all */
	enum frame_grain grain;
	bool inlines;
	bool wall; /* samples and waits as one event of nanoseconds, which is then the chosen one */
	struct progress progress; /* optional */
};

/* The samples of one event that passed the filters, by what they lack. */
struct event_stats {
	struct tally all;
	struct tally ends[STACK_END_COUNT];
	struct tally leaves[UNNAMED_COUNT]; /* those without a name */
	/* From cause << 32 | the nameless or the outermost location, to samples. */
	struct table unnamed_locations;
	struct table cut_locations;
	/* For each cause, the last capture that had it. */
	u32 unnamed_captures[UNNAMED_COUNT];
	u32 cut_captures[STACK_END_COUNT];
	u64 exact_samples;
	u64 guest_samples;
};

/*
 * It has the captures' facts from the start. One pass over the samples (see pass.h) fills in the
 * counts and the names, which the ids in every aggregator refer to.
 */
struct dataset {
	struct dataset_options options;
	int event;	   /* the chosen one, or ALL_EVENTS; may be narrowed before the pass */
	u32 running_event; /* whose samples stand for running time: the user's choice, or a clock */
	struct summary summary;
	struct event_stats *stats; /* by event */

	struct resolver *resolver; /* names locations */
	struct frames frames;
	struct thread_table threads;

	struct capture_reader *first_reader; /* left open for the pass */
};

/* Fails at once if any capture cannot be opened. */
struct dataset *dataset_open(const struct dataset_options *options, GError **error);
void dataset_free(struct dataset *data);

typedef struct dataset Dataset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dataset, dataset_free)

/* A reader of the selected time in one capture. The caller closes it. */
struct capture_reader *dataset_read(struct dataset *data, u32 capture, GError **error);

/* After the pass: the chosen event, or else the first that has samples. */
u32 dataset_main_event(const struct dataset *data);

static inline bool dataset_selects(const struct dataset *data, u32 event)
{
	return data->event == ALL_EVENTS || (u32)data->event == event;
}

static inline bool dataset_has_stacks(const struct dataset *data, u32 event)
{
	return data->stats[event].ends[STACK_END_NOT_RECORDED].samples <
	       data->stats[event].all.samples;
}
