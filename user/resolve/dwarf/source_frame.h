/* SPDX-License-Identifier: GPL-2.0-only */
/* What debug information tells of an address, a function and a source file. */
#pragma once

#include "base/types.h"

/* Where a function is defined, which tells it from others of its name. Zero stands for unknown. */
struct function_origin {
	const char *file;
	u32 line;
	bool is_external;
};

/* One frame at an address: an inlined call, or the function that holds it. */
struct source_frame {
	const char *function; /* NULL if nothing names it */
	const char *file;     /* NULL if unknown */
	u32 line;	      /* 0 if unknown */
	/* The same pointer for all frames of one debug entry; NULL if there is no entry. */
	const struct function_origin *origin;
	u8 lead; /* how many lines earlier the first statement at this very address is */
};

#define SOURCE_MD5_SIZE 16

/* What line tables say of a source file. Zero stands for unknown. */
struct source_facts {
	const u8 *md5;
	u64 unix_s; /* when it was last changed */
	u64 size;
	u32 last_line; /* that has code */
};
