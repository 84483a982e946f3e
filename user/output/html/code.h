/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the functions, the tree of stacks and its totals into the payload. */
#pragma once

#include "analyze/pruned_tree.h"
#include "output/html/payload.h"

struct code_function {
	const char *name;
	const char *module;
	bool inlined;
	bool unnamed;
};

/* What a frame of the page's stacks stands for. */
struct code_site {
	u32 function;
	u32 file; /* 1 + its index in the payload's "files", or 0 */
	u32 line;
};

/* The code that a page names. */
struct code {
	GArray *functions;
	GArray *sites;		 /* by frame */
	struct pruned_tree tree; /* set by code_put() */
};

void code_init(struct code *code);
void code_deinit(struct code *code);

/* Sets "functions", "sites" and "tree", and the "totals" of each element of "series". */
void code_put(struct payload *payload, struct code *code, const struct profile *profile);
