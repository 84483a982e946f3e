/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a scheduler interval its stack, and reads from that and its waker what it waited for. */
#pragma once

#include "analyze/waits/wakers.h"

#define WAIT_MAX_PSEUDO_FRAMES 2

struct wait_resolver {
	struct dataset *data;
	struct waker_finder wakers;
	struct table clues; /* by location; starts empty */
};

void wait_resolver_deinit(struct wait_resolver *resolver);

/*
 * Sets the stack, and all of the wait but its thread. The first of @pseudo_frames names the kind,
 * as in "[waiting for a lock]", and the second the waker, if that is known.
 */
void wait_resolve(struct wait_resolver *resolver, struct resolved_sample *resolved,
		  u32 *pseudo_frames);
