/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pairs the functions that a comparison knows by one name, by their files. A name that each side
 * has only once is one function, even if that has moved.
 */
#pragma once

#include "analyze/diff/diff.h"

struct diff_twins {
	struct table names; /* by key, an index of @groups + 1 */
	GArray *groups;
};

/* One function, of either side or both. */
struct diff_twin {
	const struct function *function; /* the first that was met, or NULL */
	const char *tag;		 /* the longest that a side needs, or NULL */
	u32 row;			 /* for the user of this: DIFF_NO_ROW at first */
};

void diff_twins_init(struct diff_twins *twins);
void diff_twins_deinit(struct diff_twins *twins);

/* First give it every frame. @key stands for the module and the name. */
void diff_twins_add(struct diff_twins *twins, u64 key, const struct diff *diff, int side,
		    const struct frame *frame);
/* Valid until the next call. */
struct diff_twin *diff_twins_get(struct diff_twins *twins, u64 key,
				 const struct function *function);
