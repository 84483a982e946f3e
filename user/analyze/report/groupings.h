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
	const char *key;   /* its name in JSON and CSV, or NULL to leave it out */
	const char *title; /* the title of its column in text, or NULL to leave it out */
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

/* What row_identify() needs, which is the same for all rows of a report. */
struct row_context {
	const struct dataset *data;
	const struct grouping *by;
	GStringChunk *storage; /* holds the names that are made for rows */
	bool has_hosts;	       /* the captures are from more than one host */
	bool has_task_frames;
};

/* A row's key is the value of @label. Without a label, each frame of the stack gives a key. */
struct grouping {
	const char *name;
	const char *title;
	/* Must accept key 0 even without samples, so that a CSV without rows has a header. */
	void (*identify)(const struct row_context *context, u32 key, struct row_identity *row);
	enum label label;
	u32 (*frame_key)(const struct frames *frames, u32 frame); /* NULL for the frame's own id */
	enum frame_grain grain;
	bool lasts_one_run; /* a row lasts one run of --repeat, and so has no spread */
};

extern const struct grouping groupings[];

GStrv grouping_names(void);
/* After the pass. */
void row_context_init(struct row_context *context, const struct dataset *data, enum grouping_id by);
void row_context_deinit(struct row_context *context);
struct row_identity row_identify(const struct row_context *context, u32 key);

/* Whether rows come from the frames of stacks, and so have totals. */
static inline bool grouping_is_code(enum grouping_id by)
{
	return !groupings[by].label;
}

/* Whether each row is one frame. Such rows can form a tree, and depend on inlined calls. */
static inline bool grouping_is_frames(enum grouping_id by)
{
	return grouping_is_code(by) && !groupings[by].frame_key;
}
