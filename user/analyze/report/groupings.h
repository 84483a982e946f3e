/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of what `blip report --by` can group rows by, and what names a row of each. */
#pragma once

#include "analyze/labels.h"

enum grouping_id {
	BY_FUNCTION,
	BY_LINE,
	BY_MODULE,
	BY_THREAD,
	BY_PROCESS,
	BY_CPU,
	BY_TASK,
};

struct row_field {
	enum field_type {
		FIELD_TEXT,
		FIELD_NUMBER,
		FIELD_FLAG
	} type;
	const char *key;   /* in JSON and CSV; NULL leaves it out there */
	const char *title; /* of its column in text; likewise */
	const char *text;  /* may be NULL */
	u64 number;
};

/* What a row stands for. All rows of a report have the same fields. */
struct row_identity {
	const char *name;
	bool is_inlined;
	u32 count;
	struct row_field fields[8];
};

/* What all rows of a report are identified with. */
struct row_context {
	const struct dataset *data;
	const struct grouping *by;
	GStringChunk *storage; /* of the names that it makes */
	bool has_hosts;	       /* more than one */
	bool has_task_frames;
};

/* A row's key is the value of @label; or, without one, is found from each frame of the stack. */
struct grouping {
	const char *name;
	const char *title;
	/* Key 0 always works, so that a CSV without rows has a header. */
	void (*identify)(const struct row_context *context, u32 key, struct row_identity *row);
	enum label label;
	u32 (*frame_key)(const struct frames *frames, u32 frame); /* NULL for the frame itself */
	enum frame_grain grain;
	bool lasts_one_run; /* of --repeat, so it has no spread between runs */
};

extern const struct grouping groupings[];

GStrv grouping_names(void);
/* After the pass. */
void row_context_init(struct row_context *context, const struct dataset *data, enum grouping_id by);
void row_context_deinit(struct row_context *context);
struct row_identity row_identify(const struct row_context *context, u32 key);

/* Such rows have totals. */
static inline bool grouping_is_code(enum grouping_id by)
{
	return !groupings[by].label;
}

/* Such rows can form a tree, and depend on inlined calls. */
static inline bool grouping_is_frames(enum grouping_id by)
{
	return grouping_is_code(by) && !groupings[by].frame_key;
}
