/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Holds the facts that name code, which a wrapping capture must write again before they are
 * overwritten, and chooses those that it can or must do without.
 */
#pragma once

#include "capture/timeline/timeline.h"

struct kept_names {
	GArray *all;
	u64 size;	     /* of their stored forms */
	u64 freed_code_size; /* of the generated code that has gone so far */
	struct record_wrapping losses;
};

static inline bool fact_names_code(const struct record *fact)
{
	return fact->type == RECORD_KERNEL_SYMBOL || fact->type == RECORD_JIT_SYMBOL ||
	       fact->type == RECORD_JIT_CODE || fact->type == RECORD_RUNTIME_FRAME;
}

void kept_names_init(struct kept_names *names);
void kept_names_deinit(struct kept_names *names);

/* Copies @fact, whose stored form has @size bytes. */
void kept_names_add(struct kept_names *names, const struct record *fact, size_t size, u64 now_ns);
/*
 * Until @max_size are left, gives up the bytes of generated code, the names of processes that have
 * ended, and the other names of runtimes, each from the oldest on.
 */
void kept_names_fit(struct kept_names *names, const struct timeline *timeline, u64 max_size);
/*
 * Right after kept_names_fit(), which sorts them: emits all, oldest first, so that no name outlives
 * one that has replaced it. Then it forgets those that no sample after @settled_ns can need: the
 * copy in the file outlives all earlier samples.
 */
void kept_names_repeat(struct kept_names *names, const struct timeline *timeline, u64 settled_ns,
		       record_emitter *emit, void *context);
