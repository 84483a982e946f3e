/* SPDX-License-Identifier: GPL-2.0-only */
/* Draws the lines that lead to the rows of a call tree. */
#pragma once

#include "analyze/report/rows.h"

struct tree_guides {
	const struct row *rows;
	bool has_unicode;
	bool is_compact; /* the tree is deep, so an only child is not indented */
	struct guide *guides;
};

void tree_guides_init(struct tree_guides *tree, const GArray *list, bool has_unicode);
void tree_guides_deinit(struct tree_guides *tree);
/* The lines that stand before the name of row @index; only the innermost levels of a deep row. */
char *tree_guides_prefix(const struct tree_guides *tree, u32 index);
