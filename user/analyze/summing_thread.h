/* SPDX-License-Identifier: GPL-2.0-only */
/* Has samples added up on a thread of its own, while the pass resolves the next ones. */
#pragma once

#include "analyze/stacks.h"

/* What a profile needs of a sample. */
struct summand {
	u64 weight;
	u32 labels;
	u32 depth;
	const u32 *frames; /* leaf first */
	struct likeness likeness;
};

typedef void summand_adder(void *context, const struct summand *summand);

struct summing_thread;

/* The thread calls @add for each summand, in their order. NULL without a CPU or a thread for it. */
struct summing_thread *summing_thread_start(summand_adder *add, void *context);
void summing_thread_add(struct summing_thread *summing, const struct summand *summand);
/* Waits until all are added, and frees @summing. */
void summing_thread_finish(struct summing_thread *summing);
