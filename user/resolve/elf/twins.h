/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds twins, which are different functions of one name, in a list of symbols. */
#pragma once

#include "base/types.h"

/* More twins than this count as one function, since comparing them takes quadratic time. */
#define TWINS_MAX 1024

/*
 * A compiler also makes several symbols of one function: its pieces, such as f.cold and f.isra.0.
 * The list of symbols alone tells pieces from twins, so the answer does not depend on what was
 * sampled.
 */
struct twins;

/* What a list says of one symbol. */
struct twin_symbol {
	const char *linker_name; /* must outlive the struct twins */
	u64 addr;
	u32 position; /* in the list, where the symbols of one unit are neighbours */
	u32 unit;     /* equal for the symbols of one source file; 0 if unknown */
	bool is_local;
};

/* One of the functions of a name. */
struct twin_function {
	u64 addr; /* of one of its pieces */
	u32 unit;
	bool is_global;
};

struct twins *twins_new(void);
void twins_free(struct twins *twins);

/* Add the local symbols first: a global one is kept only if a local one has its name. */
void twins_add(struct twins *twins, struct twin_symbol symbol);

/*
 * The struct twin_function of each function that has the name of the symbol at @addr, with @index
 * set to its own; or NULL if there is only one.
 */
const GArray *twins_find(struct twins *twins, const char *linker_name, u64 addr, u32 *index);
