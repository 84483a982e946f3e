/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes the frames of interpreters out of a chain, and puts them among its native locations. */
#pragma once

#include "resolve/pc_cache.h"

struct language_frames {
	struct pc_cache *pc_cache;
	GArray *gaps; /* of struct language_gap, each distinct one once */
	u32 interpreter_gaps[RUNTIME_COUNT];

	/* Of the capture. */
	const struct capture_facts *facts;
	struct table known; /* by id: see enum known_kind */

	/* Of the sample. */
	GArray *natives; /* of u64 */
	GArray *spliced; /* of u32 */
};

void language_frames_init(struct language_frames *frames, struct pc_cache *pc_cache);
void language_frames_deinit(struct language_frames *frames);
void language_frames_begin_capture(struct language_frames *frames,
				   const struct capture_facts *facts);

/* A copy of @stack with only its native frames, valid until the next call. */
struct sample_stack language_frames_strip(struct language_frames *frames,
					  const struct sample_stack *stack);
/*
 * @backtrace ends with what became of that copy, from index @first on. With @may_differ, the frames
 * near its leaf need not be the copy's. Returns 0, or 1 + the index in @gaps of why some are
 * missing.
 */
u32 language_frames_splice(struct language_frames *frames, const struct sample_stack *stack,
			   struct backtrace *backtrace, u32 first, bool may_differ);

/* The same number, for a stack in which an interpreter's own function stands for the program's. */
u32 language_frames_check(struct language_frames *frames, const struct backtrace *backtrace);
