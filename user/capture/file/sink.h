/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the bytes of a capture go, and how many of them may. */
#pragma once

#include "base/types.h"

/*
 * Takes finished bytes, and owns them from then on. The writer does no I/O. With a single sink and
 * no wrapping, each offset is the end of the write before it.
 */
struct capture_sink {
	void (*write)(void *context, u64 offset, GBytes *bytes);
	void *context;
};

struct capture_limit {
	u64 size;  /* no byte is written at or past this offset; 0 for no limit */
	bool wrap; /* at the limit, overwrite the oldest data instead of stopping */
};
