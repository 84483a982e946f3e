/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the name to show where several symbols start at one address. */
#pragma once

#include "base/types.h"

struct alias {
	const char *linker_name;
	char *name;	  /* readable */
	u8 binding;	  /* STB_ */
	bool is_obsolete; /* not the default version of its symbol */
};

/*
 * Tells other spellings of one function from distinct functions that were folded into one. Moves
 * the best name of each distinct function to the front, in order, and returns how many there are.
 */
size_t aliases_reduce(struct alias *aliases, size_t count);

/* "a", "a or b", "a or b or c or 5 more". */
char *aliases_join(const struct alias *aliases, size_t count);
