/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses and orders the rows of a path tree, and spells them out one at a time. */
#pragma once

#include "analyze/report/path_tree.h"
#include "analyze/report/rows.h"

struct tree_rows {
	struct path_tree paths; /* the caller fills it */
	const struct row_context *context;
	const char **names; /* by frame, of those that were asked for */
	GArray *layout;	    /* the branches, depth first */
	u32 depth;	    /* of the deepest row */
};

/* Zero it to start. */
struct row_cursor {
	u32 count; /* of the rows so far */
	u32 branch;
	u32 index; /* in the branch */
	struct row row;
};

struct tree_rows *tree_rows_new(const struct row_request *request);
void tree_rows_free(struct tree_rows *tree);

/* Drops the rows of @paths that the limits of @request leave out, and returns their number. */
u64 tree_rows_prune(struct tree_rows *tree, struct path_tree *paths,
		    const struct row_request *request);
/* Once its paths are complete. */
void tree_rows_lay_out(struct tree_rows *tree);
/* Valid until the next call. NULL after the last row. */
const struct row *tree_rows_next(const struct tree_rows *tree, struct row_cursor *cursor);
