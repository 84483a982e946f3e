/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file/block_decoder.h"

/* Runs a feed: where that pays, on a thread of its own and a few megabytes ahead. */
struct relay;

/* As for feed_new(). */
struct relay *relay_new(struct container *container, const GArray *steps);
void relay_free(struct relay *relay);

/* Only while the feed has items left. The result is valid until the next call. */
struct item *relay_next(struct relay *relay);
