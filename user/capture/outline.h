/* SPDX-License-Identifier: GPL-2.0-only */
/* The format of an outline: a stored binary cut down to what names and unwinds its code. */
#pragma once

#include "base/types.h"

/*
 * A header is followed by one zstd frame with the table of pieces and then their bytes. Put at
 * their offsets among zeros, they make an ELF file in which all other sections are SHT_NOBITS.
 */
#define OUTLINE_MAGIC "BLIPOUT1"
/* Appended to the name that the whole file would have in the store. */
#define OUTLINE_SUFFIX ".outline"
#define OUTLINE_MAX_PIECES 8192
#define OUTLINE_MAX_FILE_SIZE (64 * GIB)

enum outline_flag {
	OUTLINE_HAD_DWARF = 1 << 0,
};

struct outline_header {
	char magic[8];
	u64 file_size;
	u32 piece_count;
	u32 flags;
};

/* Pieces ascend by offset, and do not overlap. */
struct outline_piece {
	u64 offset;
	u64 size;
};
