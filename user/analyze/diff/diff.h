/* SPDX-License-Identifier: GPL-2.0-only */
/* Compares two captures row by row, and shares the risk of a false alarm among the rows. */
#pragma once

#include "analyze/diff/estimate.h"
#include "analyze/diff/match.h"

#define DIFF_DEFAULT_CONFIDENCE 0.95
#define DIFF_DEFAULT_DRIFT (-1) /* choose the drift from the runs, if there are any */
/* A function counts as a regression only if it gained this much of the whole. */
#define DIFF_LEAST_REGRESSION 0.01

enum diff_measure {
	DIFF_SELF,
	DIFF_TOTAL,
	DIFF_MEASURES
};

struct diff_options {
	bool by_module;
	enum diff_measure measure; /* orders the rows, and is where regressions are sought */
	double confidence;	   /* the probability that all the intervals hold at once */
	double drift;		   /* as for change_estimate() */
	u64 limit;		   /* 0 for none */
};

/* The self or the total amounts of a row, or those of the whole. */
struct diff_value {
	struct amount amounts[DIFF_SIDES];
	struct change change;
};

struct diff_row {
	struct matched_row match;
	u32 serial; /* its index before sorting */
	struct diff_value values[DIFF_MEASURES];
};

struct diff {
	struct diff_options options;
	struct diff_side sides[DIFF_SIDES];
	struct capture_noise noises[DIFF_SIDES];
	bool has_totals; /* both sides have stacks */
	struct diff_value whole;
	struct diff_value kernel; /* all samples in kernel mode */
	bool has_kernel;	  /* both sides sampled the kernel, and user code has samples too */
	GArray *rows;		  /* real changes first, and then by the size of the change */
	u32 comparable_rows;	  /* the later rows are callers that only one side has stacks for */
	u32 shown_rows;
	GPtrArray *caveats;	      /* of strings: why the captures may not be comparable */
	struct frame_matches matches; /* its frame_rows are indexes of the sorted @rows */
};

/* The datasets, of GRAIN_FUNCTION, must outlive the result. Each side's profile needs a pass. */
struct diff *diff_new(struct dataset *before, struct dataset *after,
		      const struct diff_options *options, GError **error);
/* Call after the passes over both datasets. */
bool diff_compare(struct diff *diff, GError **error);
void diff_free(struct diff *diff);

typedef struct diff Diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* Whether @change is real and, less what load explains, more than the fraction @growth. */
bool diff_is_regression(const struct diff *diff, const struct change *change, double growth);

static inline double diff_drift(const struct diff *diff, enum diff_side_index side)
{
	return MAX(diff->options.drift, diff->noises[side].run_drift);
}

static inline double diff_load(const struct diff *diff, enum diff_side_index side)
{
	return MAX(diff->noises[side].load, diff->noises[side].interrupted);
}

static inline void diff_cell_add(struct amount *amount, const struct diff *diff, int side,
				 const struct cell *cell)
{
	const struct profile *profile = diff->sides[side].profile;

	amount_add(amount, cell_label(profile, cell, LABEL_RUN), cell->tally, cell->squares,
		   &diff->noises[side].attributions[cell_label(profile, cell, LABEL_ORIGIN)]);
}

static inline struct diff_row *diff_row(const struct diff *diff, u32 index)
{
	return &g_array_index(diff->rows, struct diff_row, index);
}
