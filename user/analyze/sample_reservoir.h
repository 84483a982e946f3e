/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/pruned_tree.h"
#include "analyze/scan.h"

/* Over all series. */
#define RESERVOIR_MAX_ENTRIES 1200000

struct reservoir_entry {
	u64 time_ns; /* after the start of its recording */
	u64 weight;
	u32 stack;
	u32 thread; /* this and the next: an id in the cast */
	u32 task;
	u32 waker;
	u32 task_age_us; /* 1 + how long it had been in the task; 0 outside any */
	float priority;
	u16 cpu;
	u8 kind; /* enum wait_kind. A wait starts at its time */
};

/*
 * The hits of one event. Once there are too many, an entry is kept with the probability of its
 * weight over @threshold, and stands for as many as that leaves out. Sums stay unbiased.
 */
struct series {
	GArray *entries; /* by time, once finished */
	double threshold;
};

/* Exact totals for each stack, and a bounded choice of the single hits behind them. */
struct sample_reservoir {
	struct stacks stacks;
	GArray *cells; /* struct pruned_cell */
	struct series *series;
	u32 series_count;

	struct table cell_numbers;
	u32 entry_count;
	GRand *luck;
	GArray *open_waits; /* by thread: the pieces so far of a long wait, if it has weight */
};

/*
 * Reads @scan to its end. There is a series for each of its events, and one more for the waits if
 * a capture has them and they are not part of wall time.
 */
void sample_reservoir_init(struct sample_reservoir *reservoir, struct scan *scan);
void sample_reservoir_deinit(struct sample_reservoir *reservoir);
