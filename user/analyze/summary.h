/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps what a set of captures says of its machines, set-up, events and losses. */
#pragma once

#include "analyze/capture_events.h"
#include "analyze/tally.h"
#include "capture/reader.h"

#define SUMMARY_MAX_EVENTS SAMPLE_MAX_EVENTS

/* One event, over all the captures that have it. */
struct event_summary {
	const char *name; /* unique: a second event of one name is "NAME#2" */
	struct record_event record;
	struct record_totals totals; /* summed over CPUs and captures */
	struct tally read;	     /* before filters other than time, and before scaling */
	struct tally not_sampled;    /* the records of [not sampled], counted like @read */
	u64 exact_samples;
};

struct capture_summary {
	const char *path;
	struct record_machine machine;
	struct record_setup setup;
	struct record_switches switches;
	struct record_analysis analysis;
	struct record_steal steal;
	struct record_usage usage;
	struct record_end end;
	struct capture_state state;
	GPtrArray *notes;
	GArray *metrics; /* struct record_metric */
	GArray *calls;	 /* struct record_calls */
	GArray *advice;	 /* struct record_advice */
	struct capture_events capture_events;
	u64 samples;
	u64 pruned_stacks; /* of those samples */
	u64 lost;
	u64 throttled;
	u64 unwritten_ns; /* the time of the first sample whose names are not in the file */
	u8 events[SAMPLE_MAX_EVENTS]; /* for each event of the capture, its index in the summary */
};

/* A summary has its own copies of all strings, so the readers may be closed. */
struct summary {
	GArray *events;
	GPtrArray *captures;
	GStringChunk *storage;
};

/* The sums over a summary's captures. */
struct summary_totals {
	u64 samples;
	u64 lost;
	u64 throttled;
	u64 file_size;
	u64 duration_ns; /* the time for which at least one capture was recording */
	u64 runs;
	bool complete;
};

void summary_init(struct summary *summary);
void summary_deinit(struct summary *summary);

/* Copies a capture's facts. Its events merge with those of other captures by name and kind. */
bool summary_add(struct summary *summary, const char *path, const struct capture_reader *reader,
		 GError **error);
/* Call after the capture's last record. @is_whole is true if no time range was selected. */
void capture_summary_finish(struct capture_summary *capture, const struct capture_reader *reader,
			    bool is_whole);

struct summary_totals summary_totals(const struct summary *summary);
/* The start of the earliest capture that knows its date, or 0 if none does. */
u64 summary_start_unix_ns(const struct summary *summary);
/* The name of the captures' source, or "mixed" if they differ. */
const char *summary_source(const struct summary *summary);
/* The struct record_metric of the first capture that has any. */
GArray *summary_metrics(const struct summary *summary);
/* The CPU time that @weight stands for; negative if the event does not tell. */
double event_time_ns(const struct event_summary *event, u64 weight);
/* The running time that a sample adds to wall time: an estimate, unless the event is a clock. */
u64 event_running_ns(const struct event_summary *event, u64 weight);
/* Fails with the name of the first capture that has no context switches. */
bool summary_check_switches(const struct summary *summary, GError **error);
/* The event's index, or -1 with a usage error. */
int summary_find_event(const struct summary *summary, const char *typed, GError **error);

static inline struct event_summary *summary_event(const struct summary *summary, u32 index)
{
	return &g_array_index(summary->events, struct event_summary, index);
}

static inline struct capture_summary *summary_capture(const struct summary *summary, u32 index)
{
	return summary->captures->pdata[index];
}

static inline u64 capture_duration_ns(const struct capture_summary *capture)
{
	return capture->state.last_ns - MIN(capture->state.first_ns, capture->state.last_ns);
}

/* The time from the start of the recording to @time_ns, or 0 if that is before the start. */
static inline u64 capture_elapsed_ns(const struct capture_summary *capture, u64 time_ns)
{
	return time_ns - MIN(time_ns, capture->capture_events.start_ns);
}

static inline bool capture_is_complete(const struct capture_summary *capture)
{
	return capture->state.closed && !capture->state.damaged_blocks &&
	       capture->end.reason != END_FAILURE;
}

/* Ignores a difference of under a thousandth, which is the skew between reading the two clocks. */
static inline bool totals_are_multiplexed(const struct record_totals *totals)
{
	return totals->running_ns < totals->enabled_ns - totals->enabled_ns / 1000;
}

static inline bool event_is_time(const struct event_summary *event)
{
	return event->record.flags & EVENT_IS_TIME;
}
