/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample or a scheduling interval that has passed the filters and has been given its frames. */
#pragma once

#include "analyze/stacks.h"
#include "resolve/resolver.h"

/* What an aggregator asks of a pass. */
enum sample_need {
	NEED_SAMPLES = 1 << 0, /* samples of the chosen event or of all; waits with --wall */
	NEED_RUNNING_SAMPLES = 1 << 1, /* samples of the dataset's running event alone */
	NEED_WAITS = 1 << 2,	       /* all scheduling intervals, with their kind and frames */
	NEED_THREAD_STATES = 1 << 3,   /* all scheduling intervals, not resolved */
	NEED_SUMMARY = 1 << 4,	       /* no sample, but all records counted in the summary */
};

/* Valid until the next call of sample_iterator_next(). */
struct resolved_sample {
	const struct sample *sample;
	struct sample_context context;
	const struct capture_reader *reader;
	u32 capture;
	u32 needs;  /* the bits of enum sample_need that it meets */
	u32 event;  /* an index in the summary; one past the last for a wait without --wall */
	u64 weight; /* scaled, if the event was multiplexed */
	struct call_stack stack;
	const u32 *frames; /* leaf first, at least one; a cut stack ends with FRAME_TRUNCATED */
	u32 depth;
	struct likeness likeness; /* of the frames */

	/* NULL for a sample. A scheduling interval lasts @weight ns from its sample's time. */
	const struct record_sched_interval *interval;
	struct wait_details {
		enum wait_kind kind;
		u32 thread; /* @thread and @waker are ids in the thread table */
		u32 waker;
		u64 lock_addr;	  /* of a futex, or 0 */
		u32 pseudo_count; /* how many frames at the leaf name the kind and the waker */
		u32 hidden_count; /* how many of the scheduler's locations at the leaf are hidden */
		bool is_held_up;  /* blocked with work to do: by the disk, or by a contended lock */
	} wait;			  /* all 0 for a sample */
};
