/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/sample.h"

#define STACK_TOP_SLOTS 256

/* Where the stacks of recently sampled threads end. Zero it to start. */
struct stack_tops {
	struct stack_top {
		u32 tid;
		u64 addr; /* 0 if unknown */
		u64 expires_ns;
	} slots[STACK_TOP_SLOTS];
};

/*
 * perf copies until a page is missing, past the stack's top into whatever lies there. Shortens
 * @extent, and returns true, if the top is known to be inside it.
 */
bool stack_top_trim(struct stack_tops *tops, const struct sample *sample,
		    struct stack_extent *extent, size_t word_size);
