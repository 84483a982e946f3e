/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/diff/estimate.h"
#include "analyze/profile.h"
#include "analyze/sample_origin.h"
#include "analyze/trust/trust.h"

#define DIFF_DEFAULT_CONFIDENCE 0.95
#define DIFF_DEFAULT_DRIFT (-1) /* taken from the runs, if there are any */
/* A function counts as a regression only if it gained this much of the whole. */
#define DIFF_LEAST_REGRESSION 0.01
#define DIFF_NO_ROW UINT32_MAX

enum diff_side_index {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES
};

enum diff_measure {
	DIFF_SELF,
	DIFF_TOTAL,
	DIFF_MEASURES
};

struct diff_options {
	bool by_module;
	enum diff_measure measure; /* that orders the rows, and that regressions are sought in */
	double confidence;	   /* that all the intervals hold at once */
	double drift;		   /* as for change_estimate() */
	u64 limit;		   /* 0 for none */
};

struct diff_side {
	struct dataset *data;
	struct profile *profile; /* with stacks, runs and origins, of @event alone */
	u32 event;
	bool has_stacks;
	struct trust trust;
	struct blame blames[ORIGIN_COUNT];
	u32 *frame_rows;
};

struct diff_figure {
	struct amount amounts[DIFF_SIDES];
	struct change change;
};

struct diff_row {
	const char *name;
	const char *modules[DIFF_SIDES]; /* NULL where it has no counterpart */
	bool inlined;			 /* wherever it was met */
	u32 serial;
	struct diff_figure figures[DIFF_MEASURES];
};

/* Two captures, matched by name. */
struct diff {
	struct diff_options options;
	struct diff_side sides[DIFF_SIDES];
	struct survey surveys[DIFF_SIDES];
	bool has_totals; /* both have stacks */
	struct diff_figure whole;
	struct diff_figure kernel; /* all samples in kernel mode */
	bool has_kernel;	   /* on both sides, and not as all that there is */
	GArray *rows;		   /* real changes first, and then by the size of the change */
	u32 comparable_rows;	   /* the rest are callers that only one side has stacks for */
	u32 shown_rows;
	GPtrArray *caveats; /* of strings: why the two may not be comparable */
	GStringChunk *storage;
};

/* The datasets, of GRAIN_FUNCTION, must outlive the result. Each side's profile needs a pass. */
struct diff *diff_new(struct dataset *before, struct dataset *after,
		      const struct diff_options *options, GError **error);
/* After both passes. */
bool diff_compare(struct diff *diff, GError **error);
void diff_free(struct diff *diff);

typedef struct diff Diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* Whether @change is real and, without what load explains, more than the fraction @growth. */
bool diff_is_regression(const struct diff *diff, const struct change *change, double growth);

static inline bool diff_has_runs(const struct diff *diff)
{
	return diff->surveys[DIFF_BEFORE].runs > 1 || diff->surveys[DIFF_AFTER].runs > 1;
}

static inline double diff_drift(const struct diff *diff, enum diff_side_index side)
{
	return MAX(diff->options.drift, diff->surveys[side].unrest);
}

static inline double diff_load(const struct diff *diff, enum diff_side_index side)
{
	return MAX(diff->surveys[side].load, diff->surveys[side].interrupted);
}

static inline void diff_cell_add(struct amount *amount, const struct diff_side *side,
				 const struct cell *cell)
{
	amount_add(amount, cell_label(side->profile, cell, LABEL_RUN), cell->tally, cell->squares,
		   &side->blames[cell_label(side->profile, cell, LABEL_ORIGIN)]);
}

static inline struct diff_row *diff_row(const struct diff *diff, u32 index)
{
	return &g_array_index(diff->rows, struct diff_row, index);
}

/* The index of the row that a frame of one side belongs to; DIFF_NO_ROW for FRAME_TRUNCATED. */
static inline u32 diff_row_of(const struct diff *diff, enum diff_side_index side, u32 frame)
{
	return diff->sides[side].frame_rows[frame];
}

static inline const struct event_summary *diff_event(const struct diff *diff,
						     enum diff_side_index side)
{
	return summary_event(&diff->sides[side].data->summary, diff->sides[side].event);
}

static inline const struct capture_summary *diff_capture(const struct diff *diff,
							 enum diff_side_index side)
{
	return summary_capture(&diff->sides[side].data->summary, 0);
}

static inline bool diff_sees_kernel(const struct diff *diff, enum diff_side_index side)
{
	return diff_event(diff, side)->record.flags & EVENT_IN_KERNEL &&
	       !(diff_capture(diff, side)->setup.blind_spots & BLIND_KERNEL);
}
