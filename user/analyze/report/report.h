/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/profile.h"
#include "analyze/report/metrics.h"
#include "analyze/report/spread.h"
#include "analyze/trust/trust.h"

enum report_view {
	VIEW_RANKING,
	VIEW_TREE,
	VIEW_CALLERS,
	VIEW_CALLEES,
};

/* What a row stands for. The views other than the ranking have the first two. */
enum row_kind {
	BY_FUNCTION,
	BY_LINE,
	BY_MODULE,
	BY_THREAD,
	BY_PROCESS,
	BY_CPU,
	BY_TASK,
};

extern const char *const report_view_names[];
extern const char *const row_kind_names[]; /* NULL-terminated */
extern const enum label row_kind_labels[]; /* for the kinds that are not code */

struct report_options {
	enum report_view view;
	enum row_kind by;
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
	u32 key;    /* the id of a frame, a module or the value of a label */
	u32 parent; /* in a tree: an earlier row, or ROW_NONE */
	u32 depth;  /* from 0 */
	struct tally self;
	struct tally total;    /* with callees; a sample counts once however often it recurses */
	struct tally *events;  /* where the report shows all: the self tally of each */
	struct spread *spread; /* where it shows spreads: of the self weight */
};

struct report {
	struct report_options options;
	const struct dataset *data;
	u32 event; /* that the rows are ranked by */
	struct tally all;
	bool has_stacks;
	bool shows_all_events;
	bool shows_spreads;
	struct spread runs; /* of all the weight; empty without two runs of --repeat */
	GArray *rows;	    /* heaviest first; in a tree, each is followed by its children */
	u32 hidden_rows;    /* by the limit and the least share */
	struct tally hidden_self;
	struct metrics *metrics; /* or NULL */
	struct trust trust;
	GStringChunk *storage;
};

/* The grain that the dataset needs. */
static inline enum frame_grain row_kind_grain(enum row_kind by)
{
	return by == BY_LINE ? GRAIN_LINE : GRAIN_FUNCTION;
}

static inline bool row_kind_is_code(enum row_kind by)
{
	return by <= BY_MODULE;
}

/* The profile that a report with @options needs. */
struct profile *report_profile_new(struct dataset *data, const struct report_options *options);
/* After the pass. The dataset must outlive the report, and the profile need not. */
struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error);
void report_free(struct report *report);

typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* Whether a figure rests on too few samples. Waits are measured, and count by their length. */
bool report_is_thin(const struct report *report, struct tally part);
/* The figure that gives the row its place. */
struct tally report_row_rank(const struct report *report, const struct row *row);

static inline struct row *report_row(const struct report *report, u32 index)
{
	return &g_array_index(report->rows, struct row, index);
}

/* Whether the limits let a row through, given its index and its share of the whole. */
static inline bool row_is_shown(const struct report_options *options, u32 index, double share)
{
	return (!options->limit || index < options->limit) && share >= options->min_share;
}
