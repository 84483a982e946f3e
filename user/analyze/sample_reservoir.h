/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a bounded, weighted choice of single samples and waits, for the page's timeline. */
#pragma once

#include "analyze/profile.h"

/* The limit for all series together. */
#define RESERVOIR_MAX_ENTRIES 1200000

struct reservoir_entry {
	u64 time_ns; /* after the start of its recording */
	u64 weight;
	u32 stack;  /* an id in the profile's stacks */
	u32 thread; /* @thread, @task and @waker are ids in the thread table */
	u32 task;
	u32 waker;
	u32 task_age_us; /* 1 + how long the thread had been in the task; 0 outside any */
	float priority;
	u16 cpu;
	u8 kind; /* enum wait_kind; for a wait, @time_ns is its start */
};

/*
 * The samples of one event. Once there are too many, an entry lighter than @threshold is kept with
 * the probability weight / @threshold, and then counts as @threshold, so sums stay unbiased.
 */
struct series {
	GArray *entries; /* by time, once finished */
	double threshold;
};

/*
 * There is a series for each event. If a capture has context switches and --wall is not given, the
 * reservoir also asks for NEED_WAITS, and has one more series for the waits.
 */
struct sample_reservoir {
	struct aggregator aggregator;
	struct profile *profile; /* the exact totals; the label LABEL_EVENT is the series */
	struct series *series;
	u32 series_count;

	u32 entry_count;
	GRand *random;
	GArray *open_waits; /* by thread: the wait that is being joined; weight 0 if none */
	u32 wait_labels;    /* the label set that all the open waits share */
};

struct sample_reservoir *sample_reservoir_new(struct dataset *data);
void sample_reservoir_free(struct sample_reservoir *reservoir);
