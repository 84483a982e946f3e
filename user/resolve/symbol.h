/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

/* Its strings live as long as whatever it was looked up in. They are any bytes, not only UTF-8. */
struct symbol {
	u64 addr;
	u64 end_addr;
	/*
	 * Readable: demangled, and the same for all pieces of a function (.cold, .part.0). Code
	 * that several functions share is "first or second", and a stub is "name@plt".
	 */
	const char *name;
	const char *linker_name;
	bool is_plt;	/* a stub; it has no frame of its own */
	bool is_folded; /* shared by several functions, so that no source line can be trusted */
};

/* Where a function is defined, which tells it from others of its name. Zero stands for unknown. */
struct origin {
	const char *file;
	u32 line;
	bool is_external;
};

/* One level of the calls that an address stands in. */
struct source_frame {
	const char *function; /* NULL if nothing names it */
	const char *file;     /* NULL if unknown */
	u32 line;	      /* 0 if unknown */
	/* One pointer for each entry of the debug information; NULL if there is none. */
	const struct origin *origin;
};

#define SOURCE_MD5_SIZE 16

/* What line tables say of a source file. Zero stands for unknown. */
struct source_stamp {
	const u8 *md5;
	u64 unix_s; /* when it was last changed */
	u64 size;
	u32 last_line; /* that has code */
};
