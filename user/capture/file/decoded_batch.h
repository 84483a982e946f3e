/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies what was decoded into a buffer, in few bytes, and takes it out again on another thread. */
#pragma once

#include "capture/file/block_decoder.h"

/* Both ends remember the last user chain, so batches must be taken in order. Zero it to start. */
struct batch_end {
	u64 *chain_end; /* the chain grows down from here */
	u32 chain_length;
	u32 capacity;
	struct sample_stack stack;
	struct decoded decoded;
};

void batch_end_deinit(struct batch_end *end);

void batch_put(struct batch_end *end, struct buffer *batch, const struct decoded *decoded);
/* Moves *@at past an entry. The result is valid until the next call, and while the batch is. */
struct decoded *batch_take(struct batch_end *end, u8 **at);
