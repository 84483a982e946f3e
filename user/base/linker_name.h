/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes apart what compilers and linkers add to the name of a function. */
#pragma once

#include "base/types.h"

struct linker_name {
	const char *text;
	size_t stem_length; /* without a symbol version, and the suffixes of pieces and copies */
	u64 piece;	    /* a hash of the suffixes, as of .isra.0; 0 for a whole function */
	bool is_cold;
	bool was_static; /* and was renamed for link-time optimization */
};

struct linker_name linker_name_parse(const char *text);

/* False if the mangling shows that the name means one function in all compilation units. */
bool linker_name_may_be_static(const struct linker_name *name);
/* The same for all pieces of a function, and whether or not it is static. */
u64 linker_name_hash(const struct linker_name *name);
