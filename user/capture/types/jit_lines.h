/* SPDX-License-Identifier: GPL-2.0-only */
/* The stored table of the source lines and inlined calls in one piece of generated code. */
#pragma once

#include "base/cursor.h"

#define JIT_MAX_INLINE_DEPTH 64

struct jit_line {
	const char *function; /* "" in the outermost, which is the symbol itself */
	const char *file;     /* "" if unknown */
	u32 line;	      /* 0 if unknown */
};

struct jit_lines_writer;

struct jit_lines_writer *jit_lines_writer_new(void);
/*
 * The code from the end of the row before, or from 0, up to @end_offset is at these @count lines:
 * the innermost inlined call first. With none, nothing is known of it. Offsets must ascend.
 */
void jit_lines_add(struct jit_lines_writer *writer, u32 end_offset, const struct jit_line *lines,
		   u32 count);
/* Frees @writer. The table is empty if no row was added. */
GBytes *jit_lines_finish(struct jit_lines_writer *writer);

/* Fills @lines, whose strings point into @table, for the byte at @offset. Returns their number. */
u32 jit_lines_find(struct cursor table, u64 offset, struct jit_line lines[JIT_MAX_INLINE_DEPTH]);
/* The same for the first row that has any. */
u32 jit_lines_first(struct cursor table, struct jit_line lines[JIT_MAX_INLINE_DEPTH]);
