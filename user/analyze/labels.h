/* SPDX-License-Identifier: GPL-2.0-only */
/* The properties that samples can be grouped by, and a number for each combination of values. */
#pragma once

#include "analyze/dataset.h"
#include "analyze/resolved_sample.h"

/* Runs past this many share the number of the last. */
#define MAX_RUNS (1U << 24)

/* label_readers has a function for each but the first. report/groupings.c offers some to --by. */
enum label {
	LABEL_EVENT, /* always chosen */
	LABEL_RUN,   /* from 0 over all captures; a capture without --repeat is one run */
	LABEL_CPU,
	LABEL_ORIGIN,	   /* an enum sample_origin */
	LABEL_WAIT_KIND,   /* an enum wait_kind */
	LABEL_THREAD,	   /* this label and all below: an id in the thread table */
	LABEL_THREAD_NAME, /* at the time of the sample */
	LABEL_PROCESS,
	LABEL_TASK,
	LABEL_WAKER,
	LABEL_LOCK,
	LABEL_COUNT
};

#define LABEL_BIT(name) (1U << LABEL_##name)

struct label_set {
	u32 values[LABEL_COUNT]; /* 0 for a label that is not chosen */
};

struct labels {
	struct dataset *data;
	u8 chosen[LABEL_COUNT]; /* the chosen labels; LABEL_EVENT, which is 0, ends the list */
	GArray *sets;		/* struct label_set, by id */
	u32 run_count;

	struct label_set last; /* the previous sample's set, which the next usually shares */
	u32 last_id;
	const char *last_name; /* the thread name in @last */
	struct table set_ids;  /* by hash */
	struct table runs;
	u64 last_run; /* the previous sample's key in @runs */
	struct table origin_roles;
};

/* @chosen has a LABEL_BIT() for each label to read. */
void labels_init(struct labels *labels, struct dataset *data, u32 chosen);
void labels_deinit(struct labels *labels);

typedef u32 label_reader(struct labels *labels, const struct resolved_sample *resolved);
extern label_reader *const label_readers[LABEL_COUNT];

/* The slow path of labels_read(). */
u32 labels_intern_last(struct labels *labels);

/* Returns the id of the sample's label set. */
static inline u32 labels_read(struct labels *labels, const struct resolved_sample *resolved)
{
	u32 *values = labels->last.values;
	u32 changes = values[LABEL_EVENT] ^ resolved->event;

	values[LABEL_EVENT] = resolved->event;
	for (const u8 *at = labels->chosen; *at; at++) {
		u32 value = label_readers[*at](labels, resolved);

		changes |= values[*at] ^ value;
		values[*at] = value;
	}
	if (changes)
		labels->last_id = labels_intern_last(labels);
	return labels->last_id;
}

static inline u32 label_value(const struct labels *labels, u32 set, enum label label)
{
	return g_array_index(labels->sets, struct label_set, set).values[label];
}
