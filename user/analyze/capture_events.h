/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the marks, pauses and losses of one recording, in bounded memory. */
#pragma once

#include "capture/types/record.h"

/* Marks and pauses past this many in a capture are counted but not listed. */
#define CAPTURE_EVENTS_MAX 10000
#define LOSS_CAUSE_COUNT (LOSS_HARDWARE + 1)

/* Times here count from the start of the recording. */
struct mark {
	u64 time_ns;
	const char *name;
};

struct pause_span {
	u64 from_ns;
	u64 until_ns;
	u32 pid; /* 0 for the whole recording */
};

struct loss_span {
	u64 from_ns;
	u64 until_ns;
	u64 samples;
	enum loss_cause cause;
};

struct capture_events {
	u64 start_ns;
	GArray *marks;
	GArray *pauses;
	GArray *losses; /* by time once finished; nearby spans of one cause are joined */
	u64 mark_count;
	u64 pause_count;
	u64 missing[LOSS_CAUSE_COUNT]; /* the samples lost or throttled, by cause */
	u64 gap_ns;		       /* the time for which mapping records were lost */
	u64 runs;
	u64 exits; /* of threads */
	u64 lost_switches;
	u64 lost_switches_ns;	   /* the time for which the states of threads are unknown */
	bool output_lost_switches; /* some switches were lost to a slow output, not a full ring */

	u64 join_ns;		 /* losses this close are joined; grows to bound the spans */
	GHashTable *open_pauses; /* PID to 1 + the index in @pauses, which may be past its end */
	GStringChunk *storage;
};

void capture_events_init(struct capture_events *events, u64 start_ns);
void capture_events_deinit(struct capture_events *events);
void capture_events_add(struct capture_events *events, const struct record *record);
void capture_events_finish(struct capture_events *events, u64 end_ns);

struct loss_text {
	const char *key;
	const char *cause;
};

const struct loss_text *loss_text(enum loss_cause cause);

static inline bool loss_is_throttle(enum loss_cause cause)
{
	return cause == LOSS_KERNEL_THROTTLE || cause == LOSS_BACKED_OFF;
}
