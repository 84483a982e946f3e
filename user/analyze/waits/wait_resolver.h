/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a scheduler interval its stack, and reads from that and its waker what it waited for. */
#pragma once

#include "analyze/dataset.h"

#define WAIT_MAX_PSEUDO_FRAMES 2

/* @error is set later, if a capture cannot be opened for a second look. */
struct wait_resolver *wait_resolver_new(struct dataset *data, GError **error);
void wait_resolver_free(struct wait_resolver *resolver);

/*
 * Sets the members stack and wait. The first of @pseudo_frames names the kind, as in "[waiting for
 * a lock]", and the second the waker, if that is known.
 */
void wait_resolve(struct wait_resolver *resolver, struct resolved_sample *resolved,
		  u32 *pseudo_frames);
