/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks the instructions of a walk, and runs them. The tests also compile it for user space. */
#pragma once

#include <blip/abi.h>

#define SEEN_SET_BITS 11
#define SEEN_WAYS 4

struct seen_key {
	u64 owner;
	u64 words[2];
};

/* Starts as zeros. In each set, the newest key is the first. */
struct seen_cache {
	struct seen_key sets[1 << SEEN_SET_BITS][SEEN_WAYS];
};

struct walk_run {
	/* Valid ones, and zeros up to a power of two of them. @mask is that number less 1. */
	const struct blip_walk_instruction *instructions;
	u32 mask;

	struct seen_cache *seen; /* NULL to see nothing and remember nothing */
	u64 owner;		 /* of its keys: from 1 to 2^63 - 1 */

	u64 *to; /* moves on with the output, which is never read back */
	u64 *limit;
};

bool walk_is_valid(const struct blip_walk_instruction *instructions, u32 count);
/* Reaching @limit gives BLIP_WALK_END_OUTPUT. */
enum blip_walk_end walk_interpret(struct walk_run *run);

/* Its caller defines the rest. */
bool walk_read(struct walk_run *run, void *to, u64 addr, u32 size);
/* Of 1, 2, 4 or 8 bytes. A failure leaves @to alone. */
bool walk_read_number(struct walk_run *run, u64 *to, u64 addr, u8 size);
/* For the three operations that ask about the thread. */
u64 walk_ask(struct walk_run *run, enum blip_walk_op op, u64 operand);
