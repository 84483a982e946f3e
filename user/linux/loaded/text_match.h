/* SPDX-License-Identifier: GPL-2.0-only */
/* Compares a process's memory with the code of a file, page by page. */
#pragma once

#include "base/ranges.h"

/* A part of a file, and where it would be in memory. */
struct text_span {
	u64 addr;
	u64 end_addr;
	u64 file_offset;
};

/* The program may be in the middle of filling its memory, or be out to waste time. Zero it to
 * start. */
struct patience {
	u32 pauses;
	u64 compared_size; /* by all matches together, which is bounded too */
};

/* Pauses for a moment. False if enough time has gone that way. */
bool patience_pause(struct patience *patience);

/*
 * Adds the runs of pages that are the file's to @runs, with their offsets as values. Returns true
 * if the rest may yet become so: it has only the file's bytes and zeros.
 */
bool text_match(int memory_fd, int file_fd, struct text_span span, struct patience *patience,
		struct ranges *runs);
