/* SPDX-License-Identifier: GPL-2.0-only */
/* Draws the lines that lead to the rows of a call tree. */
#pragma once

#include "analyze/report/rows.h"
#include "base/buffer.h"

struct tree_guides {
	const struct strokes *strokes;
	bool is_compact;      /* the tree is deep, so an only child is not indented */
	u32 *levels;	      /* by depth: the indentation of the last row there */
	u32 *ends;	      /* by level: where its stroke ends in @passes */
	struct buffer passes; /* the strokes that pass the children of the last row */
	struct buffer prefix;
};

/* @depth is that of the deepest row. */
void tree_guides_init(struct tree_guides *tree, u32 depth, bool has_unicode);
void tree_guides_deinit(struct tree_guides *tree);
/*
 * Takes each row in turn, and returns the lines that stand before its name: only the innermost
 * levels of a deep row. They are valid until the next call.
 */
struct blob tree_guides_next(struct tree_guides *tree, const struct row *row, u32 *width);
