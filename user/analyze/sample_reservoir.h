/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a bounded, weighted choice of single samples and waits, for the page's timeline. */
#pragma once

#include "analyze/profile.h"

/* Over all series. */
#define RESERVOIR_MAX_ENTRIES 1200000

struct reservoir_entry {
	u64 time_ns; /* after the start of its recording */
	u64 weight;
	u32 stack;  /* in the profile */
	u32 thread; /* this and the next two: an id in the thread table */
	u32 task;
	u32 waker;
	u32 task_age_us; /* 1 + how long it had been in the task; 0 outside any */
	float priority;
	u16 cpu;
	u8 kind; /* enum wait_kind. A wait starts at its time */
};

/*
 * The samples of one event. Once there are too many, an entry is kept with the probability of its
 * weight over @threshold, and stands for as many as that leaves out. Sums stay unbiased.
 */
struct series {
	GArray *entries; /* by time, once finished */
	double threshold;
};

/*
 * There is a series for each event. With NEED_WAITS, which it has if a capture has waits that do
 * not count as wall time, there is one more for those.
 */
struct sample_reservoir {
	struct aggregator aggregator;
	struct profile *profile; /* the exact totals; the label LABEL_EVENT is the series */
	struct series *series;
	u32 series_count;

	u32 entry_count;
	GRand *random;
	GArray *open_waits; /* by thread: the pieces so far of a long wait, if it has weight */
	u32 wait_labels;    /* the label set of all those */
};

struct sample_reservoir *sample_reservoir_new(struct dataset *data);
void sample_reservoir_free(struct sample_reservoir *reservoir);
