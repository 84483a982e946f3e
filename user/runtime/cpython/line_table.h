/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes the three forms in which CPython has mapped a code object's instructions to lines. */
#pragma once

#include "base/cursor.h"

/* The instructions from the end of the row before, or from 0, up to @end_offset, in bytes. */
struct cpython_line {
	u32 end_offset;
	u32 line;     /* 0 if they have none */
	u32 frame_id; /* for the caller's use; 0 at first */
};

/* Returns the rows for @table, a code object's of Python 3.@minor. */
GArray *cpython_lines_decode(u32 minor, struct cursor table, u32 first_line);
