/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a scheduling interval its stack, and finds from that and its waker what it waited for. */
#pragma once

#include "analyze/waits/wakers.h"

#define WAIT_MAX_PSEUDO_FRAMES 2

struct wait_resolver {
	struct dataset *data;
	struct waker_finder wakers;
	struct table clues; /* enum clue by location; starts empty */
};

void wait_resolver_deinit(struct wait_resolver *resolver);

/*
 * Sets the stack of @resolved, and all of its wait but the thread. The first of @pseudo_frames
 * names the kind, as in "[waiting for a lock]", and the second the waker, if that is known.
 */
void wait_resolve(struct wait_resolver *resolver, struct resolved_sample *resolved,
		  u32 *pseudo_frames);
/* Only its stack, which is valid until the resolver gives another. */
struct call_stack wait_stack_resolve(struct dataset *data, const struct resolved_sample *resolved);
