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
	u64 max_depth;	   /* 0 for no limit, here and in @limit */
	u64 limit;
	double min_share;
	bool keeps_roots; /* show the named functions, however light */
};

#define ROW_NONE UINT32_MAX

struct row {
	const char *name;
	u32 key;	    /* see struct grouping */
	u32 parent;	    /* in a tree: an earlier row, or ROW_NONE */
	u32 depth;	    /* from 0 */
	bool is_last_child; /* of the rows that are shown */
	bool is_only_child;
	bool repeats_numbers; /* its tallies are those of the row before */
	struct tally self;
	struct tally total;    /* with callees; a sample counts once however often it recurses */
	struct tally *events;  /* the self tally of each event, if the report shows all events */
	struct spread *spread; /* of the self weight, if the report shows spreads */
};

/* What rows are made from. */
struct row_request {
	const struct profile *profile;
	const struct report_options *options;
	const struct row_context *context;
	u32 event; /* the event that rows are ranked by */
	struct tally all;
	bool with_events;
	u32 run_count; /* 0 unless rows get spreads */
};

/* Heaviest first; in a tree, each is followed by its children. */
struct row_list {
	GArray *rows;		  /* of a ranking */
	struct tree_rows *tree;	  /* otherwise */
	u64 hidden;		  /* the number of rows that --limit and --min-share leave out */
	struct tally hidden_self; /* the self tally of those rows, in a ranking */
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
