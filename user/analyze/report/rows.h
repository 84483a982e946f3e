/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows of a ranking or a call tree, and the options that shape them. */
#pragma once

#include <string.h>

#include "analyze/profile.h"
#include "analyze/report/groupings.h"
#include "analyze/report/spread.h"

enum row_layout {
	LAYOUT_RANKING,
	LAYOUT_TREE,
	LAYOUT_CALLERS,
	LAYOUT_CALLEES,
};

struct report_options {
	enum row_layout layout;
	enum grouping_id by;
	const char *function; /* whose callers or callees are wanted */
	bool sorts_by_total;
	bool with_metrics; /* in a ranking of all events */
	u64 max_depth;	   /* this and the next: 0 for no limit */
	u64 limit;
	double min_share;
	bool keeps_roots; /* the named functions, however light */
};

#define ROW_NONE UINT32_MAX

struct row {
	const char *name;
	u32 key;    /* see struct grouping */
	u32 parent; /* in a tree: an earlier row, or ROW_NONE */
	u32 depth;  /* from 0 */
	struct tally self;
	struct tally total;    /* with callees; a sample counts once however often it recurses */
	struct tally *events;  /* where the report shows all: the self tally of each */
	struct spread *spread; /* where it shows spreads: of the self weight */
};

/* What rows are made from. */
struct row_request {
	const struct profile *profile;
	const struct report_options *options;
	const struct row_context *context;
	u32 event; /* that they are ranked by */
	struct tally all;
	bool with_events;
	u32 run_count; /* 0 unless they get spreads */
};

struct row_list {
	GArray *rows;		  /* heaviest first; in a tree, each is followed by its children */
	u32 hidden;		  /* by the limit and the least share */
	struct tally hidden_self; /* in a ranking */
};

/* Whether the limits let a row through, given its index and its share of the whole. */
static inline bool row_is_shown(const struct report_options *options, u32 index, double share)
{
	return (!options->limit || index < options->limit) && share >= options->min_share;
}

/* Orders rows that weigh the same. */
static inline int row_compare_names(const struct row *a, const struct row *b)
{
	return strverscmp(a->name, b->name) ?: COMPARE(a->key, b->key);
}
