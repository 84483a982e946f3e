/* SPDX-License-Identifier: GPL-2.0-only */
/* Shares a capture's chunks among threads that decode them, and hands out the results in order. */
#pragma once

#include "capture/file/block_decoder.h"
#include "capture/unwinder_maker.h"

/* What these point to must stay as it is for as long as the pool lives. */
struct decoding {
	struct container *container;
	const struct read_plan *plan;
	u64 from_ns; /* from which the plan is selected */
	struct unwinder_maker unwinders;
};

/* For a small capture or one CPU, it has no threads, and decodes on request. */
struct decoder_pool;

struct decoder_pool *decoder_pool_new(const struct decoding *decoding);
void decoder_pool_free(struct decoder_pool *pool);

/* Do not call it after the last block's end. The result is valid until the next call. */
struct decoded *decoder_pool_next(struct decoder_pool *pool);
