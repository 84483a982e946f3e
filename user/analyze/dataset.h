/* SPDX-License-Identifier: GPL-2.0-only */
/* What is known of a set of captures besides their samples: the summary and the name tables. */
#pragma once

#include "analyze/frames.h"
#include "analyze/summary.h"
#include "analyze/thread_table.h"

#define ALL_EVENTS (-1)

/* A pass calls @show now and then with the fraction that is done, which is 1 only at the end. */
struct progress {
	void (*show)(void *context, double done, u64 samples);
	void *context;
};

/* All that these options point to must outlive the dataset. */
struct dataset_options {
	const char *const *paths; /* NULL-terminated */
	struct resolver_options resolver;
	const struct filter *filter;
	const char *event; /* or NULL for all */
	enum frame_grain grain;
	bool inlines;
	bool wall; /* adds and chooses an event whose weights are the ns of samples and waits */
	struct progress progress; /* optional */
};

/* The samples of one event that passed the filters, by what they lack. */
struct event_stats {
	struct tally all;
	struct tally ends[STACK_END_COUNT];
	struct tally leaves[UNNAMED_COUNT]; /* samples whose leaf has no name, by cause */
	/* Sample counts by cause << 32 | location: the nameless leaf, or where a stack is cut. */
	struct table unnamed_locations;
	struct table cut_locations;
	/* For each cause, the last capture that had it. */
	u32 unnamed_captures[UNNAMED_COUNT];
	u32 cut_captures[STACK_END_COUNT];
	GArray *gaps; /* of struct tally: stacks that lack frames of a language, by their gap; or
			 NULL */
	u64 exact_samples;
	u64 guest_samples;
};

/*
 * Opening a dataset reads the captures' facts. One pass over the samples (see pass.h) then fills in
 * the counts, and the tables of names that the ids in every aggregator refer to.
 */
struct dataset {
	struct dataset_options options;
	int event;	      /* the chosen event, or ALL_EVENTS; may be narrowed before the pass */
	u32 running_event;    /* the event that measures running time: the user's, or a clock */
	bool keeps_snapshots; /* set it before the pass if an aggregator reads their bytes */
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

struct event_range {
	u32 first;
	u32 count;
};

/* The chosen event, or all events. */
struct event_range dataset_events(const struct dataset *data);

static inline bool dataset_selects(const struct dataset *data, u32 event)
{
	return data->event == ALL_EVENTS || (u32)data->event == event;
}

static inline bool dataset_has_stacks(const struct dataset *data, u32 event)
{
	return data->stats[event].ends[STACK_END_NOT_RECORDED].samples <
	       data->stats[event].all.samples;
}
