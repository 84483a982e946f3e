/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample or a scheduler interval that has passed the filters and has been given its frames. */
#pragma once

#include "resolve/resolver.h"

/* What an aggregator asks of a pass. */
enum sample_need {
	NEED_SAMPLES = 1 << 0,	       /* of the chosen event or of all; with wall, waits too */
	NEED_RUNNING_SAMPLES = 1 << 1, /* of the dataset's running event alone */
	NEED_WAITS = 1 << 2,	       /* every interval, running too, with kind and frames */
	NEED_THREAD_STATES = 1 << 3,   /* every interval, of which only the record is valid */
	NEED_SUMMARY = 1 << 4,	       /* no sample, but all records counted in the summary */
};

/* Valid until the next one. */
struct resolved_sample {
	const struct sample *sample;
	struct sample_context context;
	const struct capture_reader *reader;
	u32 capture;
	u32 needs;  /* those of enum sample_need that it meets */
	u32 event;  /* the summary's index; for an interval outside wall time, one past the last */
	u64 weight; /* scaled, if the event was multiplexed */
	struct call_stack stack;
	const u32 *frames; /* leaf first, at least one; a cut stack ends with FRAME_TRUNCATED */
	u32 depth;

	/* NULL for a sample. An interval lasts @weight nanoseconds from its sample's time on. */
	const struct record_sched_interval *interval;
	struct wait_details {
		enum wait_kind kind;
		u32 thread; /* this and the next: an id in the thread table */
		u32 waker;
		u64 lock_addr;	  /* of a futex, or 0 */
		u32 pseudo_count; /* of the frames at the leaf that name the kind and the waker */
		u32 hidden_count; /* of the scheduler's locations at the leaf, which get no frames
				   */
		bool is_held_up;  /* blocked with work to do: by the disk, or by a contended lock */
	} wait;			  /* all 0 for a sample */
};
