/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/frames.h"
#include "analyze/summary.h"
#include "analyze/thread_table.h"

#define SCAN_ALL_EVENTS (-1)

/* Is told now and then which part of the work is done, 1 only at the end. */
struct progress {
	void (*show)(void *context, double done, u64 samples);
	void *context;
};

/* What it points to must outlive the scan. */
struct scan_options {
	const char *const *paths; /* NULL-terminated */
	struct resolver_options resolver;
	const struct filter *filter;
	const char *event; /* or NULL for all */
	enum frame_grain grain;
	bool inlines;
	/* Stints are hits too, but of no event. May be set until the first scan_next(). */
	enum capture_content content;
	bool bare_intervals; /* their hits have no kind, weight or frames */
	bool wall; /* samples and waits as one event of nanoseconds, which is then the chosen one */
	struct progress progress; /* optional */
};

/* A sample that passed the filters. Valid until the next one. */
struct resolved_sample {
	const struct sample *sample;
	struct sample_context context;
	u32 capture;
	u32 event;  /* the summary's index */
	u64 weight; /* scaled, if the event was multiplexed */
	struct call_stack stack;
	const u32 *frames; /* leaf first, at least one; a cut stack ends with FRAME_TRUNCATED */
	u32 depth;

	/* Unless this is NULL, the hit lasts @weight nanoseconds from its sample's time on. */
	const struct record_sched_interval *interval;
	enum wait_kind wait_kind;
	u64 lock_addr;	 /* of a futex, or 0 */
	u32 waker;	 /* an id in the scan's wakers */
	u32 label_count; /* the frames at the leaf that name the kind and the waker */
	bool is_held_up; /* blocked with work to do: by the disk, or by a lock that another has */
};

/* What became of one event's hits. */
struct event_hits {
	struct tally all;
	struct tally ends[STACK_END_COUNT];
	struct tally leaves[UNNAMED_COUNT];
	/* By cause << 32 | the nameless or the outermost location, to samples. */
	struct table unnamed_places;
	struct table cut_places;
	/* For each cause, the last capture that had it. */
	u32 unnamed_captures[UNNAMED_COUNT];
	u32 cut_captures[STACK_END_COUNT];
	u64 exact_samples;
	u64 guest_samples;
};

/* One pass over a set of captures, one after the other: the source of every view and export. */
struct scan {
	struct scan_options options;
	int event; /* the chosen one's index, or SCAN_ALL_EVENTS */
	struct summary summary;
	struct frames frames;
	struct thread_table threads;
	struct event_hits *hits; /* by event */
	struct wakers *wakers;
	struct workload *workload;

	struct resolver *resolver;
	struct capture_reader *reader;
	struct capture_summary *capture; /* being read; NULL between two */
	u32 next_capture;
	struct table scales;	 /* event << 32 | CPU, to a fixed-point factor */
	struct table wait_clues; /* by location */
	u32 running_event;	 /* for wall time: the one whose samples stand for running */
	GArray *stack;
	struct resolved_sample resolved;
	u64 samples_read;
	GError *error;
};

/* Fails at once if any capture cannot be opened. The summary has its facts from here on. */
struct scan *scan_new(const struct scan_options *options, GError **error);
void scan_free(struct scan *scan);

typedef struct scan Scan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

/* NULL at the end. Hits come in no strict order of time. */
const struct resolved_sample *scan_next(struct scan *scan);
/* Reads to the end for the summary alone, resolving nothing. */
void scan_skim(struct scan *scan);
/* A second reader of the present capture and the selected time, or NULL. */
struct capture_reader *scan_open_again(struct scan *scan);
/* After the end: false if a capture could no longer be opened. */
bool scan_check(const struct scan *scan, GError **error);

/* After the end: the chosen event, or else the first that was hit. */
u32 scan_main_event(const struct scan *scan);
